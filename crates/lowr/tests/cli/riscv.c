// Leans on all that the linker fills in or moves. It prints what riscv.rs expects.
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <unwind.h>

#define APART __attribute__((noinline))

static __thread int local_counter = 3;
__thread long shared_counters[1000] = {[999] = 4};
extern int absent __attribute__((weak));
static struct { int first; char gap[5000]; long last; } spread = {1, {0}, 2};

APART static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *count) {
    return ++*(int *)count, _URC_NO_REASON;
}

APART static int frames(void) {
    int count = 0;
    _Unwind_Backtrace(count_frame, &count);
    return count;
}

APART static int nested(int depth) {
    _Alignas(64) volatile char fixed[5000];
    volatile char sized[depth + 1];
    fixed[4999] = sized[depth] = (uintptr_t)fixed % 64;
    if (depth == 0) return frames();
    return nested(depth - 1) + fixed[4999] + sized[depth];
}

APART __attribute__((aligned(64))) int pick(int x) {
    switch (x) {
    case 0: return printf("zero ");
    case 1: return frames() > 0;
    case 2: return local_counter += printf("%s ", "two");
    case 3: return shared_counters[999] += spread.last++;
    case 4: return spread.first -= 7;
    default: return &absent != 0;
    }
}

APART static int thread(int x) {
    static const int distances[] = {&&first - &&first, &&second - &&first, &&third - &&first};
    goto *(&&first + distances[x]);
first: x += pick(4);
second: x += pick(3);
third: return x;
}

APART static double total(int count, ...) {
    va_list list;
    va_start(list, count);
    double sum = 0;
    while (count--) sum += va_arg(list, int), sum += va_arg(list, long double);
    va_end(list);
    return sum;
}

__asm__(".text; .p2align 4; .globl doubled; doubled: tail .Ltwice; .p2align 5; .Ltwice: add a0, a0, a0; ret\n"
        ".section .rodata; .p2align 2; .globl doubled_at; doubled_at: .word .Ltwice - doubled; .text");
int doubled(int);
extern const int doubled_at;

APART static long assembly(long x) {
    long address, thread_pointer;
    register long scratch __asm__("t1") = 5;
    __asm__("add%i1 %0, %0, %1; addi %0, %0, %2" : "+r"(x) : "r"(scratch), "I"(-2));
    __asm__("lla %0, %2; amoadd.d zero, %z3, %1" : "=&r"(address), "+A"(spread.last) : "i"(pick), "rJ"(0) : "ra", "s3");
    __asm__("mv %0, tp" : "=r"(thread_pointer));
    __asm__ goto("beqz %0, %l1" : : "r"(x) : : zero);
    return x + (address == (long)pick) + (thread_pointer == (long)__builtin_thread_pointer());
zero:
    return -1;
}

// Each branch crosses more than a jump reaches.
APART static int far(int count) {
    int sum = 0;
    do {
        if (count & 1) {
            __asm__ volatile("jump .Lover%=, t0; .zero 1100000; .Lover%=:" : : : "t0");
            sum += pick(1);
        }
        __asm__ volatile("" : "+r"(sum));
        sum += 10;
    } while (--count);
    return sum;
}

int main(void) {
    int sum = 0;
    for (int x = 0; x < 6; x++) sum += pick(x);
    volatile int three = 3;
    printf("%d %d %d ", sum, nested(three) - frames(), thread(three - 2) + thread(three - 1));
    printf("%g %ld %ld %d ", total(3, 1, 2.5L, 3, 4.25L, 5, 6.0L), assembly(three), assembly(-three), far(three));
    int (*volatile aligned)(int) = pick;
    printf("%d %d %d\n", doubled(21), (int)((uintptr_t)aligned % 64), (int)(((uintptr_t)doubled + doubled_at) % 32));
    return 0;
}
