// Compiled twice, as the callees and as the callers, so that each side can come from another compiler.
#include <stdio.h>

#define MS __attribute__((ms_abi))
#define MOST __attribute__((preserve_most))
#define ALL __attribute__((preserve_all))
#define NONE __attribute__((preserve_none))
#define SWIFT __attribute__((swiftcall))
#define TAIL __attribute__((musttail))
#define APART __attribute__((noinline))

typedef float Floats __attribute__((vector_size(16)));
typedef struct { long words[5]; } Big;
typedef struct { long a, b, c, d; } Four;
typedef NONE long Step(long, long, long, long, long, long, long, long, long, long, long, long);

MS double mixed(int a, double b, long c, float d, Floats e, Big f, char g, double h);
MS Big returned(Floats a, long b);
MS double unnamed(int count, ...);
MOST long most(long a, long b);
ALL long all(long a, double b);
Step ping, pong;
SWIFT Four spread(long a, void *self __attribute__((swift_context)));
SWIFT void indirect(Big *result __attribute__((swift_indirect_result)), long a);
void disturb(void);

#ifdef CALLEES
APART void disturb(void) {
  asm volatile("xor %%esi, %%esi; xor %%edi, %%edi; xor %%ecx, %%ecx; xor %%r8d, %%r8d; xor %%r10d, %%r10d\n"
               ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n pxor %%xmm\\n, %%xmm\\n\n.endr"
               ::: "rsi", "rdi", "rcx", "r8", "r10", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
                 "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
}
MS double mixed(int a, double b, long c, float d, Floats e, Big f, char g, double h) {
  disturb();
  return a + 2 * b + 3 * c + 4 * d + 5 * e[3] + 6 * f.words[4] + 7 * g + 8 * h;
}
MS Big returned(Floats a, long b) { return (Big){{a[0], a[1], a[2], a[3], b}}; }
MS double unnamed(int count, ...) {
  __builtin_ms_va_list list;
  __builtin_ms_va_start(list, count);
  double sum = 0;
  while (count--) sum = 3 * sum + (count % 2 ? __builtin_va_arg(list, double) : __builtin_va_arg(list, long));
  return sum;
}
MOST long most(long a, long b) { disturb(); return a - b; }
ALL long all(long a, double b) { disturb(); return a * b; }
NONE long ping(long n, long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k) {
  if (n == 0) return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k;
  TAIL return pong(n - 1, b, c, d, e, f, g, h, i, j, k, a + 1);
}
SWIFT Four spread(long a, void *self __attribute__((swift_context))) { return (Four){a, *(long *)self, a * 2, a * 3}; }
SWIFT void indirect(Big *result __attribute__((swift_indirect_result)), long a) { result->words[2] = a; }
#else
NONE long pong(long n, long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k) {
  TAIL return ping(n, a, b, c, d, e, f, g, h, i, j ^ 1, k);
}

volatile double source = 1.5;

// Keeps values in every register that the callee has to preserve.
#define ACROSS(call) do { \
    double a = source, b = source + 1, c = source + 2, d = source + 3, e = source + 4, f = source + 5, g = source + 6; \
    long i = source * 2, j = source * 4, k = source * 6, l = source * 8, m = source * 10, n = source * 12; \
    long o = source * 14, p = source * 16, q = source * 18; \
    double result = call; \
    printf("%g %g %ld\n", result, a + b * c - d * e + f * g, i + j * k - l * m + n * o - p * q); \
  } while (0)

int main(void) {
  Floats floats = {1, 2, 3, 4};
  Big big = {{5, 6, 7, 8, 9}};
  long self = 77;
  ACROSS(mixed(1, 2.5, 3, 4.5f, floats, big, -7, 8.5));
  ACROSS(returned(floats, 9).words[3]);
  ACROSS(unnamed(6, 1.5, 2L, 3.5, 4L, 5.5, 6L));
  ACROSS(most(9, 4));
  ACROSS(all(9, 4));
  ACROSS(ping(1000000, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
  Four four = spread(5, &self);
  indirect(&big, 55);
  printf("%ld %ld %ld %ld %ld\n", four.a, four.b, four.c, four.d, big.words[2]);
}
#endif
