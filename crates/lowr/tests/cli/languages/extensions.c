// GNU extensions that reach the code generator.
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline))

APART long jumps(long x) {
  long out, kept = x * 5;
  asm goto("lea 1(%1), %0; cmp $1, %1; je %l2; cmp $2, %1; je %l3" : "=&r"(out) : "r"(x) : "cc" : one, two);
  return out + kept;
one:
  return out * 100;
two:
  return kept - out;
}

APART long double x87(long double x, double y) {
  long double root, sine, cosine, power, sum;
  long rounded;
  asm("fsqrt" : "=t"(root) : "0"(x));
  asm("fsincos" : "=t"(cosine), "=u"(sine) : "0"(x));
  asm("fyl2x" : "=t"(power) : "0"(x), "u"(y) : "st(1)");
  asm("fadd %2, %0" : "=&t"(sum) : "0"(x), "f"(root));
  asm("fistpll %0" : "=m"(rounded) : "t"(y) : "st");
  return root + 2 * sine + 3 * cosine + 4 * power + 5 * sum + rounded;
}

APART unsigned __int128 pair(unsigned long a, unsigned long b) {
  unsigned __int128 product;
  asm("mulq %2" : "=A"(product) : "a"(a), "r"(b) : "cc");
  asm("add $1, %%rax; adc $2, %%rdx" : "+A"(product) : : "cc");
  return product;
}

__attribute__((naked)) long bare(long a, long b) { asm("lea (%rdi,%rsi,2), %rax; ret"); }

#pragma clang section bss="zeros" data="numbers"
int zero, number = 3;
#pragma clang section bss="" data=""
extern int __start_zeros[], __start_numbers[];

char huge[100000], filled[100000] = {1, 2, 3};
static const double table[20000] = {0.5, 1.5};
_Thread_local int own = 4;
static jmp_buf point;

APART double globals(int index) {
  static void *const labels[] = {&&even, &&odd};
  huge[99999 - index] += filled[index] + own++;
  switch (index) {
    case 0: huge[7] = puts("zero") > 0; break;
    case 1: own *= 3; break;
    case 2: filled[3] = 9; break;
    case 3: if (!setjmp(point)) longjmp(point, 1); break;
    case 4: return 0.25;
  }
  goto *labels[index % 2];
even:
  return table[index] * 2.75 + huge[99999];
odd:
  return table[index] + strlen(filled);
}

int main(void) {
  for (int x = 0; x < 12; x++) printf("%ld %.10Lf %g\n", jumps(x), x87(x + 2, 2.75), globals(x));
  unsigned __int128 product = pair(-3, 1000);
  printf("%lx %lx %ld\n", (long)(product >> 64), (long)product, bare(3, 4));
  int *volatile starts[] = {__start_zeros, __start_numbers};
  printf("%d %d\n", starts[0] == &zero, starts[1] == &number);
}
