// Calls in ilp32e and lp64e, between a half that lowr compiles and one that clang does.
#include <stdarg.h>

#if __riscv_xlen == 32
typedef long long Pair;
#else
typedef __int128 Pair;
#endif
#define HIGH(x) ((Pair)(x) << __riscv_xlen)

long named(long a, Pair b, long c, long d, Pair e, Pair f, long g);
long unnamed(int count, ...);
long crowded(volatile long *values, long (*next)(long));
long is_aligned(void *address);

#ifdef CALLEE
long named(long a, Pair b, long c, long d, Pair e, Pair f, long g) {
    return a == 1 && b == HIGH(2) + 3 && c == 4 && d == 5 && e == HIGH(6) + 7 && f == HIGH(8) + 9 && g == 10;
}

long unnamed(int count, ...) {
    va_list list;
    va_start(list, count);
    long sum = 0;
    while (count--) {
        sum += va_arg(list, Pair) >> __riscv_xlen;
        sum += va_arg(list, long);
    }
    return sum;
}

#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
#define LOAD(n) long v##n = values[n];
#define ADD(n) sum = 3 * sum + v##n;
long crowded(volatile long *values, long (*next)(long)) {
    _Alignas(16) char local[16];
    EACH(LOAD)
    long sum = is_aligned(local);
    EACH(ADD)
    return next(sum);
}
#else
long is_aligned(void *address) { return ((long)address & 15) == 0; }
static long twice(long x) { return 2 * x; }

void _start(void) {
    static volatile long values[12] = {[9] = 1, 2, 3};
    long faults = !named(1, HIGH(2) + 3, 4, 5, HIGH(6) + 7, HIGH(8) + 9, 10);
    faults |= (unnamed(3, HIGH(1), 20L, HIGH(300), 4000L, HIGH(50000), 600000L) != 654321) << 1;
    faults |= (crowded(values, twice) != 2 * (531441 + 18)) << 2;
    // The number of the call goes in t0 or a7, by the flags of the executable. 0x05d00893 is `li a7, 93`.
    __asm__ volatile("mv a0, %0; li t0, 93; .word 0x05d00893; ecall" : : "r"(faults));
}
#endif
