//! The assembler's syntax, beside llvm-mc.

use fastrand::Rng;

use crate::{assemble, assemble_by_llvm, assert_none};

/// Blank lines separate the examples.
const EXAMPLES: &str = include_str!("examples.s");

#[test]
fn the_examples_give_the_bytes_of_llvm() {
    assert_none(EXAMPLES.split("\n\n").enumerate().filter_map(|(index, text)| {
        let (ours, expected) = (assemble(text), assemble_by_llvm(format!("{text}\n").as_bytes()));
        (ours.as_ref() != Ok(&expected)).then(|| (index, format!("{text}\n{ours:02x?}, not\nOk({expected:02x?})")))
    }));
}

#[test]
fn errors_name_their_cause() {
    let cases = [
        ("frobnicate %eax", "the instruction 'frobnicate' is not known in 'frobnicate %eax'"),
        ("addl %rax, %ebx", "do not suit"),
        ("addb $256, %al", "do not suit"),
        ("addq $0x80000000, %rax", "do not suit"),
        ("movb %ah, %sil", "do not suit"),
        ("movzbq %ah, %rax", "do not suit"),
        ("addps %xmm16, %xmm0", "do not suit"),
        ("vmovaps %zmm0, (%rax) {%k1} {z}", "do not suit"),
        ("vaddps (%rax){1to4}, %zmm0, %zmm0", "do not suit"),
        ("inc (%rax)", "ambiguous"),
        ("fld (%rax)", "ambiguous"),
        ("stos", "ambiguous"),
        ("mov (%rax,%rsp), %eax", "cannot form an address"),
        ("mov (%rax,%ebx), %eax", "cannot form an address"),
        ("mov (%rax,%rbx,3), %eax", "the scale"),
        ("mov 0x100000000(%rax), %eax", "out of range"),
        ("movq %mm0, %rax", "the register 'mm0' is not supported"),
        ("lock vzeroupper", "no prefix"),
        ("mov a@PLT(%rax), %eax", "'@PLT' does not suit"),
        ("jmp 1f", "no label follows for '1f'"),
        ("jmp 1b", "no label precedes '1b'"),
        ("loop far", "local label"),
        ("call 16", "address of a symbol"),
        ("a: a:", "defined twice"),
        (".byte 256", "out of range"),
        (".byte 2f-1f; 1: jmp 2f; .zero 300; 2:", "may be out of range"),
        (".long a+b", "more symbols"),
        (".long a-b", "difference"),
        (".long 1/0", "division by zero"),
        ("a = b; b = a; .long a", "defined by itself"),
        (".p2align 40", "alignment"),
        (".zero 1<<40", "exceeds"),
        (".rept 1<<40; nop; .endr", "expand to more"),
        (".rept 2; nop", "'.endr' is missing"),
        (".if 1; nop", "'.endif' is missing"),
        (".macro m; m; .endm; m", "nested"),
        (".macro m a:req; .endm; m", "needs the argument 'a'"),
        (".ascii \"open", "not closed"),
        (".incbin \"file\"", "the directive is not supported in '.incbin \"file\"'"),
        (".code32", "not supported"),
        (".popsection", "no section was pushed"),
        (".cfi_def_cfa_offset 16", "no unwind table"),
        (".cfi_startproc", "'.cfi_endproc' is missing"),
        (&format!(".long {}", "(".repeat(100_000)), "nested"),
    ];
    assert_none(cases.iter().filter_map(|&(text, message)| {
        let result = assemble(text);
        (!result.as_ref().is_err_and(|error| error.contains(message))).then(|| (text, format!("{text}: {result:?}")))
    }));
}

#[test]
fn damaged_text_is_assembled_or_refused() {
    let examples: Vec<&str> = EXAMPLES.split("\n\n").collect();
    let words: Vec<&str> = EXAMPLES.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric()).collect();
    let mut rng = Rng::with_seed(1);
    let accepted = (0..10_000).filter(|_| {
        let example = examples[rng.usize(..examples.len())];
        let mut parts: Vec<&str> = example.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric()).collect();
        for _ in 0..rng.u8(1..3) {
            let at = rng.usize(..parts.len());
            parts[at] = if rng.bool() { words[rng.usize(..words.len())] } else { "" };
        }
        assemble(&format!("{}\nnop", parts.concat())).is_ok()
    });
    assert!((500..9500).contains(&accepted.count()));
}
