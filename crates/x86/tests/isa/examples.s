# Comments and separators
nop; nop /* a ; b */ ; ret // c
.ascii "# ; /*" # d

MOVQ %RAX, %RBX
mov $1, %rax; mov $0x80000000, %rax; movq $-1, (%rax); movabsq $1, %rcx; mov $'a', %al
add $0xffffffff, %eax; andl $~15, %esp; subw $0xffff, %ax; test $1, %al

push $1; push $1000; pushq (%rax); pop (%rax); push %rbp; pushf; popfq; leaveq; retq; ret $8
call *%rax; callq *8(%rax); jmp *(%rax,%rcx,8); jmpq *%r11; call *16; notrack jmp *%rax

shl %eax; sall $3, %eax; sarq (%rax); shld %eax, %ebx; imul $3, %eax; rolw $8, %ax
movzx %al, %eax; movsx %ax, %rax; movsx %eax, %rax; movzbl (%rax), %eax; cdq; cqo; cwde; cltq
setz %al; setnc (%rax); setbb %al; cmovnzl %eax, %ebx; cmovl %eax, %ebx; cmovnbe (%rax), %rbx

xchg %eax, %eax; xchg %ax, %ax; xchgq %rbx, %rbx; xchg %rax, %rcx; xchgb %ah, %al; xchg (%rax), %ebx
int $3; int $0x80; ud2a; nopw 0(%rax,%rax); nopl (%rax)

lock; incl (%rax); lock xaddw %ax, (%rbx); lock
cmpxchg16b (%rdi); rep; nop; rep stosq; rep movsw; repz cmpsb; repnz scasb; rep bsf %eax, %ebx; rep ret
movsb (%rsi), %es:(%rdi); stos %eax, %es:(%rdi); data16; rex64; nop

inb %dx, %al; inl $0x60; outb %al, $0x80; outw %ax, (%dx); mov %cr3, %rax; mov %ds, %ax; mov %eax, %ds
mov %fs:0, %rax; mov %gs:(,%rax,8), %rax; mov (4*2)(%rax), %eax; mov (8), %eax; mov 4(%eax), %eax

fadd %st(1); faddp; fsubp; fsubrp %st, %st(2); fdiv %st, %st(1); fdivr %st(1), %st; fxch; fucomip %st(1)
fldt (%rax); fildq (%rax); fistpl (%rax); fnstsw; fstsw %ax; fstcw (%rax); finit; fstp %st; fwait; fmul %st(0), %st(0)

movd %rax, %xmm0; movd %xmm0, (%rax); movq (%rax), %xmm0; pmovmskb %xmm0, %rax; crc32b %al, %eax
cvtsi2sd (%rax), %xmm0; cvttsd2siq %xmm0, %rax; cmpltps %xmm1, %xmm0; vcmpge_oqpd %ymm1, %ymm2, %ymm3
blendvps %xmm0, %xmm1, %xmm2; sha256rnds2 %xmm1, %xmm2; pclmulhqlqdq %xmm1, %xmm0; vpcmpltuw %zmm0, %zmm1, %k1
vaddps {rz-sae}, %zmm1, %zmm2, %zmm3{%k1}{z}; {vex} vpdpbusd %ymm0, %ymm1, %ymm2; {evex} vaddps %xmm0, %xmm1, %xmm2

1: dec %ecx; jnz 1b; jz 1f; jmp 2f; 1: .zero 200; 2: jc 1b; 3: loop 3b; jrcxz 3b; jecxz 3b; jmp .+2; jmp .
call 4f; lea 4f(%rip), %rax; cmpl $5, 4f+4(%rip); 4: xbegin 4b; a: "b c": jmp a; jpe "b c"

.byte 1, -1, 0x7f, 0b101, 017, '\n'; .short 1+2*3; .long 1<<4|1, 7/2, -7%4, 1+2&2, !0, ~0^5; .quad -1>>1, 3>2, 1&&2, 2==2
.octa 0x0102030405060708090a0b0c0d0e0f10; .float 1.5, -2e3; .double 0.1; .uleb128 300, 0; .sleb128 -65, 64
.ascii "a\x41\101\"\\", "b"; .asciz "c"; .string "d", "e"; .zero 2; .skip 2, 7; .fill 2, 3, 0x10203; .fill 1, 8, -1

nop; .p2align 3; nop; .balign 8, 0xcc; nop; .align 4, 0x90; nop; .p2align 5,,2; .p2align 3,,7

a = 3; .set a, a+1; .equ b, a*2; mov $b, %eax; mov $later, %eax; .byte later; mov later(%rax), %eax; later = 9
text: .ascii "abc"; size = . - text; mov $size, %edx; mov $2f-1f, %ecx; 1: jmp 2f; nop; 2: .byte 2b-1b; .long 1b-.

.rept 3; nop; .rept 2; int3; .endr; .endr; .rept 0; ret; .endr
.irp r, ax, bx; push %r\r; .endr
.irpc n, 012; .byte \n; .endr
i = 0; .rept 4; .byte i; i = i + 1; .endr

.macro pair a, b=2 c:vararg
.Lat\@: .byte \a, \b\()0
.ifnb \c
.byte \c
.endif
.endm
pair 1; pair 1 + 1 3; pair b=4, a=5; pair 1, 2, 3, 4
.macro down n
.if \n == 0
.exitm
.endif
.byte \n
down (\n-1)
.endm
down 3; .purgem down

.if 0; .if 1; hlt; .else; hlt; .endif; .elseif 1; nop; .else; hlt; .endif
x: .ifdef x; ret; .endif; .ifndef y; int3; .endif; .ifc a,b; hlt; .endif; .ifgt 1; nop; .endif

nop; .pushsection .data; .byte 1; .section .rodata; .byte 2; .previous; .popsection; ret; .data; .byte 3; .text; nop

.intel_syntax noprefix
mov eax, [rbx + rcx*4 + 8]; mov rax, qword ptr fs:[0x28]; lea rax, [8*rcx]; lea rax, [rbx - 2*4]; mov eax, 8[rbx][rcx]
mov eax, [rax + rsp]; mov byte ptr [rax], 0xff; add rax, 1 << 3 | 2; movzx eax, byte ptr [rax]; movsxd rax, dword ptr [rax]
2: jmp 2b; jne short 2b; call qword ptr [rax]; jmp rax; lea rax, [rip + 2b]; push 5; rep movsd; stosd; cdqe
fld qword ptr [rax]; fistp word ptr [rax]; fsubp st(1), st; fsub st(1), st; fsub st, st(1); fdivrp
vaddps zmm0 {k1} {z}, zmm1, dword ptr [rax]{1to16}; vpgatherdd ymm0, [rax + 4*ymm1], ymm2
.att_syntax
mov %eax, %ebx
