.globl first, unused
.type first, @function
.p2align 4
first:
    .cfi_startproc
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %rbp, 0
    .cfi_remember_state
    lea table(%rip), %rax
    mov variable@GOTPCREL(%rip), %rcx
    mov %fs:local@TPOFF, %edx
1:  call helper
    jz 1b
    jnz first
    .cfi_register %rbx, %r10
    .cfi_undefined %rip
    pop %rbp
    .cfi_restore_state
    jmp elsewhere
    .cfi_endproc
.size first, .-first

.type helper, @function
helper: mov $length, %eax; ret
.size helper, . - helper
.weak second
.hidden second
.set second, helper
.symver first, first@@V2
.symver old, old@V1

.section .rodata
.globl table
.type table, @object
table: .long 1b - table, helper - table
    .quad text + 1, variable
.size table, 24
.section .rodata.str1.1, "aMS", @progbits, 1
text: .asciz "text"
length = . - text
.globl answer
answer = 42
.section .tbss, "awT", @nobits
local: .zero 4
.section .custom, "awG", @progbits, group, comdat
.weak group
group: .byte 1
.pushsection .note.mine, "a"
.long 2
.popsection
.byte 3
.section .init_array
.quad helper
.comm shared, 16, 8
.lcomm own, 4
.section .note.GNU-stack, "", @progbits
