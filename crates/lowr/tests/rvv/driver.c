// Runs each of `cases` on the same random bytes, and writes a checksum of its output and of `frm`.
enum { INPUT = 1 << 15, OUTPUT = 1 << 15, WRITE = 64, EXIT = 93 };

extern void (*const cases[])(const void *input, void *output);
static _Alignas(4096) unsigned input[INPUT / 4], output[OUTPUT / 4];

static void system_call(long number, long first, const void *second, long third) {
    register long a0 __asm__("a0") = first, a1 __asm__("a1") = (long)second, a2 __asm__("a2") = third;
    register long a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
}

// Leaves the vector state as badly as a call may.
void disturb(void) {
    __asm__ volatile("vsetvli t0, zero, e8, m8, ta, ma\n .irp r, v0, v8, v16, v24\n vmv.v.i \\r, 5\n .endr\n"
                     "csrwi vxrm, 3\n li t0, -1\n vsetvl zero, t0, t0"
                     :
                     :
                     : "t0");
}

void _start(void) {
    unsigned state = 1;
    for (int index = 0; index < INPUT / 4; index++) {
        state ^= state << 13, state ^= state >> 17, state ^= state << 5;
        // Some small and equal numbers give comparisons and conversions more to tell apart.
        input[index] = state % 4 ? state : state & 0x41010103;
    }
    for (int number = 0; cases[number]; number++) {
        __asm__ volatile("fsrmi 2");
        disturb();
        cases[number](input, output);
        unsigned sum;
        __asm__ volatile("frrm %0" : "=r"(sum));
        for (int index = 0; index < OUTPUT / 4; index++) {
            sum = (sum ^ output[index]) * 0x9e3779b1, sum ^= sum >> 15;
            output[index] = 0;
        }
        system_call(WRITE, 1, &sum, sizeof sum);
    }
    system_call(EXIT, 0, 0, 0);
}
