// Idioms that have short code of their own, on operands that a wrong shortcut would trip over.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#define APART __attribute__((noinline))
#define REPEAT(step) step(0) step(1) step(2) step(3) step(4) step(5)

typedef unsigned long long word;

static word digest;

APART void show(word value) { digest = (digest ^ value) * 0x100000001b3 + (digest >> 29); }

APART void copy_word(char *to, const char *from) { memmove(to, from, 8); }

APART int same_word(const char *one, const char *other) {
    word words[2];
    memcpy(words, one, 8), memcpy(words + 1, other, 8);
    return words[0] == words[1];
}

APART void release(long *count) {
    if (__atomic_fetch_sub(count, 1, __ATOMIC_RELEASE) == 1) show(77);
}

APART void release_bytes(signed char *count) {
    if (__atomic_fetch_add(count, -128, __ATOMIC_RELEASE) == -128) show(78);
    if (__atomic_fetch_add(count, -3, __ATOMIC_RELEASE) != 3) show(79);
    show(__atomic_fetch_sub(count, 125, __ATOMIC_RELAXED));
}

APART unsigned char subtract(word *from, const word *what, unsigned char borrow) {
#ifdef __x86_64__
#define SUBTRACT(index) borrow = _subborrow_u64(borrow, from[index], what[index], from + index);
    REPEAT(SUBTRACT)
#endif
    return borrow;
}

APART void distances(int *restrict to, const uint8_t *one, const uint8_t *other, int count) {
    for (int index = 0; index < count; index++) to[index] = (one[index] - other[index]) * 70000;
}

APART int digits(unsigned number) { return number / 1000 + number % 7; }

// The cases end alike, over several blocks.
APART void alike(int kind, long *const *counts) {
    switch (kind) {
#define CASE(index)                                                       \
    case index:                                                           \
        show(index * index);                                              \
        if (*counts[0] > 2) show(*counts[1] * 3), release(counts[index & 1]); \
        if (*counts[1] & 1) show(*counts[0] + 5), show(9);                \
        break;
        REPEAT(CASE)
    }
    show(1);
}

int main(void) {
    for (int round = 0; round < 200; round++) {
        char text[32];
        word numbers[12];
        int results[16];
        for (int index = 0; index < 32; index++) text[index] = index % 8 * 37 + (index == round % 32) * 128;
        for (int index = 0; index < 12; index++) numbers[index] = (word[]){0, -1, digest}[(digest >> index * 4) % 3];
        show(same_word(text + round % 5, text + round % 5 + 8));
        copy_word(text + round % 7, text + round % 9);
        distances(results, (uint8_t *)text, (uint8_t *)text + 3 + round % 13, 16);
        for (int index = 0; index < 16; index++) show(results[index]), show(text[index]);
        show(subtract(numbers, numbers + 6, round % 3 * 64));
        for (int index = 0; index < 6; index++) show(numbers[index]);
        long counts[] = {round % 5, round % 3};
        signed char bytes = round;
        release(counts), release_bytes(&bytes), show(bytes), show(digits(digest));
        alike(round % 7, (long *[]){counts, counts + 1});
    }
    printf("%llx\n", digest);
}
