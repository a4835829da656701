// Prints what each kind of handler sees. Needs C++14, which still has exception specifications.
#include <alloca.h>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <map>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <vector>

#define APART __attribute__((noinline))

struct Noisy {
  long id;
  APART ~Noisy() { printf("~%ld ", id); }
};
struct Base { virtual ~Base() {} int code = 1; };
struct Other { virtual ~Other() {} int extra = 2; };
struct Derived : Other, Base { Derived(int c) { code = c; } };
namespace { struct Local { double value; }; }

APART long fail(long kind) {
  switch (kind) {
    case 1: throw 42;
    case 2: throw Derived(7);
    case 3: throw Local{2.5};
    case 4: throw std::runtime_error("four");
    case 5: throw "five";
    default: return kind * 3;
  }
}

APART void clauses(long kind) {
  try {
    Noisy outer{kind};
    try {
      Noisy inner{kind + 100};
      printf("%ld ", fail(kind));
    } catch (int number) {
      printf("int %d ", number);
      fail(4);
    } catch (const Local &local) {
      printf("local %g ", local.value);
      throw;
    }
  } catch (const Base &base) {
    printf("base %d ", base.code);
  } catch (const std::exception &error) {
    printf("%s ", error.what());
  } catch (...) {
    printf("any ");
  }
}

// More values live into the pad than there are registers, and differ at each call.
APART double pressure(long kind, long seed) {
  long a = seed, b = a * 3, c = b ^ 5, d = c + a, e = d * b, f = e - 9, g = f * c, h = g + 1;
  double x = seed * 0.5, y = x * x;
  long double z = y / 3;
  __int128 wide = (__int128)g << 70;
  for (long round = 0; round < 9; round++) {
    try {
      a += fail(round == kind ? 1 : 10 + round), b += a, x += 1, wide += b;
      c ^= fail(round == kind + 2 ? 2 : 20), d -= c, y *= 1.5, z += y;
      e += fail(round == kind + 3 ? 1 : 30), f ^= e, g += f, h *= 3;
    } catch (int) {
      h += a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + (long)(wide >> 68), x -= y;
    } catch (Base &base) {
      a -= base.code, z *= 2;
    }
  }
  return (a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ (long)wide) % 100000 + x + y + z;
}

// The normal edge leaves the loop, and the pad stays in it.
APART long retry(long kind) {
  for (long tries = 0;; tries++) {
    try {
      return fail(kind + tries) + 1000 * tries;
    } catch (...) {
    }
  }
}

struct Big { long words[5]; };
APART Big many(long a, long b, long c, long d, long e, long f, long g, Big big) {
  big.words[4] += fail(g) + a + b + c + d + e + f;
  return big;
}
APART long double extended(long kind) { return fail(kind) / 4.0L; }
APART __int128 doubled(long kind) { return (__int128)fail(kind) << 65; }
APART void touch(char *bytes, long kind) { bytes[0] += 1, fail(kind); }
#ifdef __x86_64__
__attribute__((preserve_most))
#endif
APART void thrifty(long kind) { fail(kind); }

APART long frames(long kind, long size) {
  alignas(64) char aligned[64] = {3};
  char *dynamic = (char *)alloca(size);
  dynamic[0] = 5;
  long before = aligned[0], sum = size;
  try {
    touch(dynamic, 0);
    touch(aligned, kind == 1);
    sum += many(1, 2, 3, 4, 5, 6, kind == 2, Big{{1, 2, 3, 4, 5}}).words[4];
    sum += extended(kind == 3 ? 1 : 8);
    sum += doubled(kind == 4 ? 1 : 8) >> 64;
    thrifty(kind == 5);
  } catch (int) {
    return -(sum * 10000 + before * 100 + aligned[0] * 10 + dynamic[0]);
  }
  return sum;
}

// The load must not follow the call that changes the memory.
APART long stale(char *bytes, long kind) {
  long old = bytes[0];
  try {
    touch(bytes, kind);
  } catch (int) {
    return old;
  }
  return -1;
}

APART void specified(long kind) throw(int, Base) { Noisy guard{kind}; fail(kind); }
APART void promised(long kind) noexcept { fail(kind); }

template <class T> APART inline T shared(T kind) {
  std::map<T, std::vector<std::string>> table;
  table[kind].push_back(std::string(100, 'x'));
  try {
    return table.at(kind + 1).size();
  } catch (std::out_of_range &) {
    return table.size();
  }
}

void *leave(void *) {
  Noisy guard{999};
  pthread_exit(nullptr);
}

int main() {
  for (long kind = 0; kind < 6; kind++) {
    clauses(kind);
    char byte = 9;
    printf("| %.3f %ld %ld %ld\n", pressure(kind, 11 + kind), retry(kind), frames(kind, 40), stale(&byte, kind == 1));
  }
  std::set_unexpected([] { throw -1; });
  for (long kind = 1; kind < 5; kind++) {
    try {
      specified(kind);
    } catch (int number) {
      printf("int %d\n", number);
    } catch (Base &) {
      puts("base");
    }
  }
  pthread_t thread;
  pthread_create(&thread, nullptr, leave, nullptr);
  pthread_join(thread, nullptr);
  printf("%d %ld\n", shared(1), shared(2L));
  std::set_terminate([] { puts("terminated"), exit(0); });
  try {
    promised(1);
  } catch (...) {
  }
  return 1;
}
