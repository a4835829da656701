// Compiled twice, as CALLER and as CALLEE, so that each side can come from another compiler.
#include <riscv_vector.h>

#define KEEPING __attribute__((riscv_vector_cc))
#define LOAD(group, at) __riscv_vle32_v_i32##group(in + 128 * (at), __riscv_vsetvlmax_e32##group())
#define STORE(group, at, value) __riscv_vse32(out + 128 * (at), value, __riscv_vsetvlmax_e32##group())

void disturb(void);
void touch(int *memory, int count);
vint32m8_t many(int *out, vint32m1_t a, vbool32_t first, vint32m4_t b, vint32mf2_t c, vbool4_t second, vint32m8_t d,
                vint32m8_t e, vint32m2_t f);
vint32m2x3_t tuples(int *out, vint32m1_t a, vint32m2x3_t b, vint32mf2x5_t c, vint32m4x2_t d);
KEEPING vint32m1_t keeps(const int *in, int *out, vint32m1_t a);
KEEPING void keeps_in_dynamic_frame(const int *in, int *out, int count);
void frames(const int *in, int *out, long a, long b, long c, long d, long e, long f, long g, long h);

#ifdef CALLEE
void touch(int *memory, int count) {
    while (count--) memory[count] = count;
    disturb();
}

vint32m8_t many(int *out, vint32m1_t a, vbool32_t first, vint32m4_t b, vint32mf2_t c, vbool4_t second, vint32m8_t d,
                vint32m8_t e, vint32m2_t f) {
    disturb();
    STORE(m1, 0, __riscv_vmerge(a, 7, first, __riscv_vsetvlmax_e32m1()));
    STORE(m4, 1, b), STORE(mf2, 2, c), STORE(m2, 3, f);
    return __riscv_vmerge(d, e, second, __riscv_vsetvlmax_e32m8());
}

vint32m2x3_t tuples(int *out, vint32m1_t a, vint32m2x3_t b, vint32mf2x5_t c, vint32m4x2_t d) {
    STORE(m1, 0, a);
    __riscv_vsseg5e32(out + 128, c, 2);
    STORE(m4, 2, __riscv_vget_i32m4(d, 1));
    return __riscv_vset(b, 0, __riscv_vget_i32m2(b, 2));
}

KEEPING vint32m1_t keeps(const int *in, int *out, vint32m1_t a) {
    vint32m2_t b = LOAD(m2, 9);
    disturb();
    STORE(m2, 9, b);
    return a;
}

KEEPING void keeps_in_dynamic_frame(const int *in, int *out, int count) {
    int dynamic[count], fixed[3];
    vint32m4_t a = LOAD(m4, 10);
    touch(dynamic, count), touch(fixed, 3);
    STORE(m4, 10, a);
    out[0] = dynamic[count - 1] + fixed[2];
}

#define FRAME(name, attributes, size, declarations)                                                                    \
    attributes __attribute__((noinline)) static void name(const int *in, int *out, int count) {                        \
        declarations;                                                                                                  \
        vint32m8_t a = LOAD(m8, 0);                                                                                    \
        vint32m2_t b = LOAD(m2, 1);                                                                                    \
        vint32m1_t c = LOAD(m1, 2), in_memory = LOAD(m1, 3);                                                           \
        touch(memory, size), touch((int *)&in_memory, 2);                                                              \
        STORE(m8, 0, a), STORE(m2, 1, b), STORE(m1, 2, c), STORE(m1, 3, in_memory);                                    \
        out[0] += memory[size - 1];                                                                                    \
    }
FRAME(large, , 5000, int memory[5000])
FRAME(aligned, , 9, _Alignas(256) int memory[9])
FRAME(dynamic, , count, int memory[count])
// llc 22 saves vector registers through the base pointer before it has set that.
#ifdef FOR_llc
#define KEEPING_IF_SOUND
#else
#define KEEPING_IF_SOUND KEEPING
#endif
FRAME(both, KEEPING_IF_SOUND, 9, _Alignas(256) int memory[9]; int more[count]; touch(more, count))

void frames(const int *in, int *out, long a, long b, long c, long d, long e, long f, long g, long h) {
    vint32m4_t held = LOAD(m4, 5);
    large(in, out + 1024, a), aligned(in, out + 2048, b), dynamic(in, out + 3072, c), both(in, out + 4096, d);
    STORE(m4, 1, held);
    out[0] = e + 3 * f + 5 * g + 7 * h;
}
#else
static void pass_many(const int *in, int *out) {
    vbool32_t first = __riscv_vlm_v_b32((const void *)in, __riscv_vsetvlmax_e32m1());
    vbool4_t second = __riscv_vlm_v_b4((const void *)(in + 1), __riscv_vsetvlmax_e32m8());
    STORE(m8, 4, many(out, LOAD(m1, 0), first, LOAD(m4, 1), LOAD(mf2, 2), second, LOAD(m8, 3), LOAD(m8, 4), LOAD(m2, 5)));
}

static void pass_tuples(const int *in, int *out) {
    vint32m4x2_t wide = __riscv_vcreate_v_i32m4x2(LOAD(m4, 3), LOAD(m4, 4));
    vint32m2x3_t result =
        tuples(out, LOAD(m1, 0), __riscv_vlseg3e32_v_i32m2x3(in, 7), __riscv_vlseg5e32_v_i32mf2x5(in + 9, 2), wide);
    __riscv_vsseg3e32(out + 512, result, 7);
}

static void rely_on_callee(const int *in, int *out) {
    vint32m8_t a = LOAD(m8, 0);
    vint32m4_t b = LOAD(m4, 1);
    vint32m1_t c = LOAD(m1, 2);
    for (int round = 1; round < 4; round++) {
        c = keeps(in, out, c);
        keeps_in_dynamic_frame(in, out, 5 * round);
    }
    STORE(m8, 1, a), STORE(m4, 2, b), STORE(m1, 3, c);
}

static void use_frames(const int *in, int *out) { frames(in, out, 1, 2, 33, 4, 5, 6, 7, 8); }

static void use_assembly(const int *in, int *out) {
    size_t most = __riscv_vsetvlmax_e32m2();
    vint32m2_t a = LOAD(m2, 0), b = LOAD(m2, 1);
    vbool16_t mask = __riscv_vmslt(a, b, most);
    __asm__("vsetivli zero, 3, e32, m2, tu, mu\n vneg.v %0, %1, %2.t\n vsetivli zero, 1, e8, m1, ta, ma"
            : "+&vd"(a)
            : "vr"(b), "vm"(mask)
            : "v2", "v3", "vl", "vtype");
    STORE(m2, 0, __riscv_vadd(a, b, most));
    out[200] = __riscv_vlenb();
}

void (*const cases[])(const int *, int *) = {pass_many, pass_tuples, rely_on_callee, use_frames, use_assembly, 0};
#endif
