// The ROM of an emulated PC. It runs one static Linux program, in ring 0, and serves the few system calls of a test.
// The program's output goes to the parallel port, followed by its exit status. A fault stops the machine without one.
#include <elf.h>
#include <errno.h>
#include <sys/syscall.h>

// The ROM ends at 4 GiB. It starts with the size of the standard input and that input, and has the program at PROGRAM.
#define ROM 0xffe00000ul
enum { PAGE = 4096, STATE = 0x8000, TABLES = 0x100000, BREAK = 0x2000000, MAPPINGS = 0x3000000, MEMORY = 0x4000000 };
#define state (*(struct { unsigned long read, end, mapped; } *)STATE)
#define pages ((unsigned long *)TABLES)

__asm__(".section .text.start, \"ax\"\n"
        ".code16\n"
        "start:\n"
        // Three levels of tables at 0x1000 map the first 2 MiB.
        "  movl $0x2003, 0x1000\n"
        "  movl $0x3003, 0x2000\n"
        "  movl $0x83, 0x3000\n"
        "  mov $0x1000, %eax; mov %eax, %cr3\n"
        // Long mode, `syscall`, SSE and XSAVE.
        "  mov $0x40620, %eax; mov %eax, %cr4\n"
        "  mov $0xc0000080, %ecx; mov $0x101, %eax; xor %edx, %edx; wrmsr\n"
        "  lgdtl %cs:descriptors - start\n"
        "  mov $0x80000023, %eax; mov %eax, %cr0\n"
        "  ljmpl $8, $long_mode\n"
        "descriptors: .short 15; .long descriptors; .short 0; .quad 0x00209b0000000000\n"
        ".code64\n"
        "long_mode:\n"
        "  mov $0x8000, %esp\n"
        "  push $0; push $0; lidt (%rsp)\n"
        "  xor %ecx, %ecx; mov $0xe7, %eax; xor %edx, %edx; xsetbv\n"
        "  fninit\n"
        "  mov $0xc0000081, %ecx; xor %eax, %eax; mov $8, %edx; wrmsr\n"
        "  inc %ecx; mov $system_call, %eax; xor %edx, %edx; wrmsr\n"
        "  call load\n"
        "system_call:\n"
        "  lea -128(%rsp), %rsp\n"
        "  .irp r, rcx, rdx, rsi, rdi, r8, r9, r10; push %\\r; .endr\n"
        "  mov %rax, %rcx; call serve\n"
        "  .irp r, r10, r9, r8, rdi, rsi, rdx, rcx; pop %\\r; .endr\n"
        "  lea 128(%rsp), %rsp\n"
        "  jmp *%rcx\n"
        ".text\n");

static void out(short port, char byte) { __asm__ volatile("outb %0, %1" : : "a"(byte), "d"(port)); }

static void print(char byte) {
    out(0x378, byte);
    out(0x37a, 0x0d);
    out(0x37a, 0x0c);
}

static void copy(void *to, const void *from, unsigned long size) {
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static void protect(unsigned long start, unsigned long size, int is_present) {
    for (unsigned long at = start; at < start + size; at += PAGE) pages[at / PAGE] = at | 2 | is_present;
    __asm__ volatile("mov %0, %%cr3" : : "r"(0x1000ul) : "memory");
}

long serve(long first, char *second, long third, long number) {
    switch (number) {
    case SYS_read: {
        unsigned long rest = *(unsigned long *)ROM - state.read, size = third < rest ? third : rest;
        copy(second, (char *)ROM + 8 + state.read, size);
        return state.read += size, size;
    }
    case SYS_write:
        for (long index = 0; index < third; index++) print(second[index]);
        return third;
    case SYS_brk:
        return state.end = first >= BREAK && first < MAPPINGS ? first : state.end;
    case SYS_mmap: {
        unsigned long start = state.mapped;
        state.mapped += (unsigned long)second + PAGE - 1 & -PAGE;
        return protect(start, (long)second, third != 0), start;
    }
    case SYS_mprotect:
        return protect(first, (long)second, third != 0), 0;
    case SYS_arch_prctl:
        __asm__ volatile("wrmsr" : : "c"(0xc0000100), "a"(second), "d"(0));
        return 0;
    case SYS_exit_group:
        print(first);
        for (const char *word = "Shutdown";; word++) out(0x8900, *word);
    default:
        return -ENOSYS;
    }
}

void load(void) {
    protect(0, MEMORY, 1);
    for (long index = 0; index < MEMORY / PAGE / 512; index++) ((long *)0x3000)[index] = TABLES + index * PAGE | 3;
    ((long *)0x2000)[3] = 0x4003, ((long *)0x4000)[511] = ROM | 0x83;
    protect(0, 0, 1);
    state.end = BREAK, state.mapped = MAPPINGS;

    Elf64_Ehdr *header = (void *)ROM + PROGRAM;
    Elf64_Phdr *segments = (void *)header + header->e_phoff;
    for (Elf64_Phdr *each = segments; each < segments + header->e_phnum; each++)
        if (each->p_type == PT_LOAD) copy((void *)each->p_vaddr, (void *)header + each->p_offset, each->p_filesz);

    // Two arguments, no environment, and what the C library needs of the auxiliary vector.
    long stack[] = {2, (long)"", (long)"0", 0, 0, AT_PHDR, (long)segments, AT_PHNUM, header->e_phnum,
                    AT_PAGESZ, PAGE, AT_RANDOM, ROM, AT_NULL, 0, 0};
    copy((char *)MEMORY - sizeof stack, stack, sizeof stack);
    __asm__ volatile("mov %0, %%rsp; xor %%edx, %%edx; jmp *%1" : : "r"(MEMORY - sizeof stack), "a"(header->e_entry) : "rdx");
}
