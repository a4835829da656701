// Reads ROUNDS pairs of buffers for each of FUNCTIONS, calls it on them, and prints the second of each pair.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

typedef void Function(void *, void *);
#define X(index) __attribute__((weak)) Function f##index;
FUNCTIONS
#undef X

// libgcc has no routines for bfloat before version 13. Rounding to odd first makes the second rounding exact.
static _Float16 to_bfloat(__float128 x) {
    union { float number; unsigned bits; _Float16 halves[2]; } u = {x};
    if (x != x) return u.bits = 0x7fc00000, u.halves[1];
    if (u.number != x) u.bits = (u.bits - ((u.number > x) == (x > 0))) | 1;
    u.bits += 0x7fff + (u.bits >> 16 & 1);
    return u.halves[1];
}
_Float16 __truncsfbf2(float x) { return to_bfloat(x); }
_Float16 __truncdfbf2(double x) { return to_bfloat(x); }
_Float16 __truncxfbf2(long double x) { return to_bfloat(x); }
_Float16 __trunctfbf2(__float128 x) { return to_bfloat(x); }

static int running;

static void fail(const char *what, int number) {
    fprintf(stderr, "%s %d in @f%d\n", what, number, running);
    _exit(1);
}

static void report(int number) { fail("signal", number); }

// Both ends of the buffer touch a page that faults.
static char *guarded(void) {
    char *pages = mmap(0, 3 * SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + SIZE, SIZE, PROT_READ | PROT_WRITE)) _exit(2);
    return pages + SIZE;
}

// Returns how many callee-saved registers the function changes. It gets rubbish in the other registers.
int call_checked(void *in, void *out, Function *function);
__asm__(".text\n"
        "call_checked:\n"
        "  mov %rdx, %r11\n"
        "  .irp r, rbx, rbp, r12, r13, r14, r15\n"
        "    push %\\r\n"
        "    movabs $0x5a5a5a5a5a5a5a00 + \\+, %\\r\n"
        "  .endr\n"
        "  .irp r, rax, rcx, rdx, r8, r9, r10\n"
        "    mov %rbx, %\\r\n"
        "  .endr\n"
        "  push %rax\n"
        "  call *%r11\n"
        "  xor %eax, %eax\n"
        "  .irp r, rbx, rbp, r12, r13, r14, r15\n"
        "    movabs $0x5a5a5a5a5a5a5a00 + \\+, %rcx\n"
        "    xor %\\r, %rcx\n"
        "    neg %rcx\n"
        "    adc $0, %eax\n"
        "  .endr\n"
        "  .irp r, rcx, r15, r14, r13, r12, rbp, rbx\n"
        "    pop %\\r\n"
        "  .endr\n"
        "  ret\n");

static void check_x87(void) {
    struct { unsigned control, status, tags, rest[4]; } state;
    __asm__ volatile("fnstenv %0" : "=m"(state));
    if ((state.tags & 0xffff) != 0xffff) fail("the x87 stack is left with tags", state.tags & 0xffff);
    if ((state.control & 0xffff) != 0x37f) fail("the x87 control word is left as", state.control & 0xffff);
}

static void run(int index, Function *function) {
    char *in = guarded(), *out = guarded();
    running = index;
    for (int round = 0; round < ROUNDS; round++) {
        if (!fread(in, SIZE, 1, stdin) || !fread(out, SIZE, 1, stdin)) _exit(2);
        if (!function) memset(out, 0, SIZE);
        int changed = function ? call_checked(in, out, function) : 0;
        if (changed) fail("callee-saved registers changed:", changed);
        check_x87();
        fwrite(out, SIZE, 1, stdout);
    }
}

int main(void) {
    static char signal_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, 0);
    int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGVTALRM};
    for (unsigned i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = report, .sa_flags = SA_ONSTACK}, 0);
    // A limit on processor time holds on a busy machine too.
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 500000}, 0);
#define X(index) run(index, f##index);
    FUNCTIONS
}
