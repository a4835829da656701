#include <stdio.h>

__asm__(".text\n.globl twice\ntwice: lea (%rdi,%rdi), %eax\nret\n.data\nseven: .long 7\n.set ELEVEN, 11");
int twice(int);
extern int seven;

static const char *greeting(void) {
    const char *text;
    __asm__(".pushsection .rodata\n1: .asciz \"hello\"\n.popsection\nlea 1b(%%rip), %0" : "=r"(text));
    return text;
}

static int eleven(void) {
    int value;
    __asm__("mov $ELEVEN, %0" : "=r"(value));
    return value;
}

static int out_of_line(int value) {
    __asm__("jmp 1f\n2:\n.section .text.far, \"ax\"\n1: add $2, %0\njmp 2b\n.previous" : "+r"(value));
    return value;
}

__attribute__((noinline)) static int across(int value) {
    __asm__ volatile("jmp .Lacross\nud2");
    __asm__ volatile(".Lacross: inc %0" : "+D"(value));
    return value;
}

static int counted(void) {
    int value = 0;
    __asm__(".set step, 1\nadd $step, %0" : "+r"(value));
    __asm__(".set step, 4\nadd $step, %0" : "+r"(value));
    return value;
}

int main(int count, char **arguments) {
    printf("%d %d %s %d %d %d %d\n", twice(21), seven, greeting(), eleven(), out_of_line(count), across(count + 7),
           counted());
}
