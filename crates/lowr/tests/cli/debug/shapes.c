#include <stdarg.h>

enum color { RED, GREEN = 5, BLUE = -2 };
typedef struct { int x, y; } point;
struct shape {
  const char *name;
  point corners[2];
  enum color color;
  unsigned small : 3;
  union { float scale; int bits; };
  int (*area)(const struct shape *);
};

static const short primes[] = {2, 3, 5};
__thread int depth = 9;
volatile long sink;

__attribute__((noinline)) void leaf(const void *anything) {
  sink = (long)anything + depth; // leaf
}

static inline __attribute__((always_inline)) int width(const struct shape *of) {
  int span = of->corners[1].x - of->corners[0].x;
  leaf(of);
  return span;
}

__attribute__((noinline)) int area(const struct shape *shape) {
  static int calls = 41;
  point size = {width(shape), shape->corners[1].y};
  sink = calls++ + primes[sink & 1];
  leaf(&calls); // sized
  return size.x * size.y + shape->small;
}

__attribute__((noinline)) int total(struct shape copy, int count, ...) {
  int numbers[count];
  va_list rest;
  va_start(rest, count);
  for (int index = 0; index < count; index++) numbers[index] = va_arg(rest, int);
  va_end(rest);
  leaf(numbers); // listed
  leaf(&copy);
  return numbers[count - 1];
}

int main(int count, char **arguments) {
  struct shape box = {"box", {{1, 2}, {count + 3, 7}}, BLUE, 5, {1.5f}, area};
  __attribute__((aligned(64))) long double big = 2.5;
  leaf(&big);
  return area(&box) + total(box, count + 1, 11, 12) != 38;
}
