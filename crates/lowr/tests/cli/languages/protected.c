// With a number, writes past the end of that kind of variable. Without, stays inside them all.
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

static int excess;

APART void fill(void *start, int size) {
  for (int index = 0; index < size + excess; index++) ((volatile char *)start)[index] = 'x';
}
APART int leave(int code) { return code; }

APART int text(void) { char bytes[40]; fill(bytes, 40); return leave(bytes[0]); }
APART int dynamic(void) { char *bytes = alloca(leave(48)); fill(bytes, 48); return bytes[0]; }
APART int field(void) { struct { int count; char bytes[12]; } both; fill(&both, 16); return both.bytes[0]; }
APART int numbers(void) { int words[1]; fill(words, 4); return words[0]; }
APART int scalar(void) { long word; fill(&word, 8); return word; }

// The array lies above the other variable, and so cannot reach it.
APART void order(void) {
  long before = 1;
  char bytes[16];
  long after = 1;
  asm volatile("" : : "r"(&before), "r"(bytes), "r"(&after) : "memory");
  printf("%d\n", (char *)&before < bytes && (char *)&after < bytes);
}

void __stack_chk_fail(void) { puts("caught"), exit(0); }

int main(int count, char **arguments) {
  int (*const kinds[])(void) = {text, dynamic, field, numbers, scalar};
  if (count > 1) {
    excess = 64;
    return kinds[atoi(arguments[1])]() | 1;
  }
  for (int index = 0; index < 5; index++) kinds[index]();
  order();
}
