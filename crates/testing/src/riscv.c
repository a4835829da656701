// As driver.c, for RISC-V without a system library. It also has the routines that picolibc and libgcc 12 lack
// or get wrong. It may use F and D under any ABI.
#include <math.h>
#include <string.h>

typedef void Function(void *, void *);
#define X(index) __attribute__((weak)) Function f##index;
FUNCTIONS
#undef X

enum { READ = 63, WRITE = 64, EXIT = 93, MUNMAP = 215 };

static long system_call(long number, long first, void *second, long third) {
    register long a0 __asm__("a0") = first, a1 __asm__("a1") = (long)second, a2 __asm__("a2") = third;
    register long a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
    return a0;
}

typedef union { unsigned short bits; _Float16 number; } Half;
typedef union { unsigned bits; float number; } Single;

float __extendhfsf2(_Float16 x) {
    unsigned bits = (Half){.number = x}.bits, size = (bits & 0x7fff) << 13;
    Single wide = {size >= 0x7c00 << 13 ? size | 0x7f800000 : (Single){.number = (Single){size}.number * 0x1p112f}.bits};
    return (Single){wide.bits | bits >> 15 << 31}.number;
}

// Rounding to odd first makes the second rounding exact.
static unsigned to_odd(long double x) {
    Single near = {.number = x};
    return x != x || near.number == x ? near.bits : (near.bits - ((near.number > x) == (x > 0))) | 1;
}

_Float16 __trunctfhf2(long double x) {
    unsigned bits = to_odd(x), size = bits & 0x7fffffff, half;
    if (size >= 0x47800000) half = size > 0x7f800000 ? 0x7e00 : 0x7c00;
    else if (size < 0x38800000) half = (Single){.number = (Single){size}.number + 0.5f}.bits - 0x3f000000;
    else half = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
    return (Half){half | bits >> 31 << 15}.number;
}
_Float16 __truncsfhf2(float x) { return __trunctfhf2(x); }
_Float16 __truncdfhf2(double x) { return __trunctfhf2(x); }
double trunc(double x) { return copysign(floor(fabs(x)), x); }
// picolibc 1.8 loses a carry in floor and ceil, and spoils large numbers in truncf and llround.
double floor(double x) { return rint(x) > x ? copysign(rint(x) - 1, x) : rint(x); }
double ceil(double x) { return -floor(-x); }
float truncf(float x) { return trunc(x); }
long long llround(double x) { return round(x); }
double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
float roundevenf(float x) { return rintf(x); }
double roundeven(double x) { return rint(x); }

void __atomic_load_any(size_t, void *, void *) __asm__("__atomic_load");
void __atomic_load_any(size_t size, void *from, void *to) { memcpy(to, from, size); }
void __atomic_store_any(size_t, void *, void *) __asm__("__atomic_store");
void __atomic_store_any(size_t size, void *to, void *from) { memcpy(to, from, size); }
int __atomic_exchange_if(size_t, void *, void *, void *) __asm__("__atomic_compare_exchange");
int __atomic_exchange_if(size_t size, void *place, void *expected, void *desired) {
    int is_equal = !memcmp(place, expected, size);
    memcpy(is_equal ? place : expected, is_equal ? desired : place, size);
    return is_equal;
}

#if __riscv_xlen == 64
#define STORE "sd"
#define LOAD "ld"
#else
#define STORE "sw"
#define LOAD "lw"
#endif
#define EACH_SAVED(text) ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11\n" text "\n.endr\n"
#ifdef __riscv_float_abi_soft
#define EACH_SAVED_FLOAT(text)
#else
#define EACH_SAVED_FLOAT(text) EACH_SAVED(text)
#endif

// Returns whether the function changes a callee-saved register. The driver keeps nothing in the float ones.
long call_checked(void *in, void *out, Function *function);
__asm__(".globl _start\n_start: .option push; .option norelax; lla gp, __global_pointer$; .option pop; j start\n"
        "call_checked: addi sp, sp, -112\n" STORE " ra, 96(sp)\n"
        EACH_SAVED(STORE " s\\n, 8 * \\n(sp); li s\\n, 0x5a5a5a00 + \\n")
        EACH_SAVED_FLOAT("fmv.w.x fs\\n, s\\n")
        "jalr a2; li a0, 0\n"
        EACH_SAVED_FLOAT("fmv.x.w t0, fs\\n; xor t0, t0, s\\n; or a0, a0, t0")
        EACH_SAVED("li t0, 0x5a5a5a00 + \\n; xor t0, t0, s\\n; or a0, a0, t0;" LOAD " s\\n, 8 * \\n(sp)")
        LOAD " ra, 96(sp); addi sp, sp, 112; ret\n");

// Both ends of each buffer touch a page that faults.
static _Alignas(SIZE) char pages[5][SIZE];

static void run(Function *function) {
    static const char complaint[] = "callee-saved registers changed\n";
    for (int round = 0; round < ROUNDS; round++) {
        for (int page = 1; page < 5; page += 2)
            if (system_call(READ, 0, pages[page], SIZE) != SIZE) system_call(EXIT, 2, 0, 0);
        if (!function) memset(pages[3], 0, SIZE);
        if (function && call_checked(pages[1], pages[3], function)) {
            system_call(WRITE, 2, (void *)complaint, sizeof complaint - 1);
            system_call(EXIT, 1, 0, 0);
        }
        system_call(WRITE, 1, pages[3], SIZE);
    }
}

void start(void) {
    static _Alignas(64) char thread_locals[SIZE];
    __asm__ volatile("mv tp, %0" : : "r"(thread_locals));
    for (int page = 0; page < 5; page += 2) system_call(MUNMAP, (long)pages[page], (void *)SIZE, 0);
#define X(index) run(f##index);
    FUNCTIONS
    system_call(EXIT, 0, 0, 0);
}
