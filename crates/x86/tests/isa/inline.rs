//! Templates of inline assembly, and symbols in operands.

use lowr_output::{Code, Symbol};
use lowr_x86::assembler::{Argument, Dialect, inline};
use lowr_x86::isa::{Emitter, Mem, Modifier, Reference, Reg, Size};

use crate::{assemble_by_llvm, emit, run_on};

/// Emits `template` after the label that is operand 5.
fn expand(as_text: bool, template: &str, dialect: Dialect) -> Result<Code, String> {
    let mut result = Ok(());
    let code = emit(as_text, |emitter: &mut Emitter| {
        let symbol = emitter.code.named(b"outside");
        let arguments = [
            Argument::Register(Reg::RBX, Size::S32),
            Argument::Register(Reg::xmm(1), Size::S32),
            Argument::Memory(Mem::indexed(Reg::RSP, Reg::R9, 2, -8)),
            Argument::Immediate(5),
            Argument::Symbol(symbol.into(), 4),
            Argument::Label(emitter.here()),
            Argument::Memory(Mem::rip(Reference::new(symbol, Modifier::GotPcRel), 0)),
            Argument::Register(Reg::RSI, Size::S64),
        ];
        result = inline(emitter, template.as_bytes(), dialect, &arguments).map_err(|error| error.to_string());
    });
    result.map(|()| code)
}

/// The offset, type and addend of each relocation.
fn relocations_by_llvm(text: &[u8]) -> Vec<(u32, u32, i64)> {
    let table = run_on(text, "llvm-mc-22 -triple=x86_64 -filetype=obj in.s -o in.o && llvm-readelf-22 -r in.o");
    let table = String::from_utf8(table).unwrap();
    let rows = table.lines().filter(|line| line.contains("R_X86_64")).map(|line| {
        let words: Vec<&str> = line.split_whitespace().collect();
        let hex = |text: &str| i64::from_str_radix(text, 16).unwrap();
        (hex(words[0]) as u32, hex(words[1]) as u32, hex(&words[5..].concat()))
    });
    rows.collect()
}

#[test]
fn templates_mean_what_llvm_makes_of_their_expansion() {
    use Dialect::{Att, Intel};
    for (dialect, template, expansion) in [
        (
            Att,
            "inc $0; inc ${0:b}; inc ${0:h}; inc ${0:w}; inc ${7:k}; inc ${0:q}",
            "inc %ebx; inc %bl; inc %bh; inc %bx; inc %esi; inc %rbx",
        ),
        (Att, "incl ${7:a}; jmp ${7:A}; push %${0:V}", "incl (%rsi); jmp *%rsi; push %rbx"),
        (
            Att,
            "sqrtss $1, ${1:x}; vsqrtps ${1:t}, ${1:t}; vsqrtps $2, ${1:g}",
            "sqrtss %xmm1, %xmm1; vsqrtps %ymm1, %ymm1; vsqrtps -8(%rsp,%r9,4), %zmm1",
        ),
        (
            Att,
            "incl 4+$2; incl ${2:H}; mov $6, $7; call *$6; add $6, $0",
            "incl -4(%rsp,%r9,4); incl (%rsp,%r9,4); mov outside@GOTPCREL(%rip), %rsi; call *outside@GOTPCREL(%rip); add outside@GOTPCREL(%rip), %ebx",
        ),
        (Att, "push $3; push $$${3:n}; .byte ${3:c}; push $$7", "push $5; push $-5; .byte 5; push $7"),
        (
            Att,
            "push $4; mov $4, $0; mov $4, $7; call ${4:P}; movl $3, ${4:a}; .quad ${4:c}",
            "push $outside+4; mov $outside+4, %ebx; mov $outside+4, %rsi; call outside+4; movl $5, outside+4(%rip); .quad outside+4",
        ),
        (Att, "nop; jne ${5:l}; lea $5(%rip), $7", "1: nop; jne 1b; lea 1b(%rip), %rsi"),
        (Att, "${:private}a${:uid}: jmp .La${:uid} ${:comment} $0", "jmp ."),
        (Att, "add$(l $3, $0$| $0, $3$)", "add $5, %ebx"),
        (
            Att,
            "jmp f; jz f@PLT; mov %fs:t@TPOFF, %eax; add t@gottpoff(%rip), %rax; .long f-.; .quad f-.",
            "jmp f; jz f; mov %fs:t@TPOFF, %eax; add t@GOTTPOFF(%rip), %rax; .long f-.; .quad f-.",
        ),
        (Intel, "add$(l $3, $0$| $0, $3$); add $0, $$2", "add $5, %ebx; add $2, %ebx"),
        (
            Intel,
            "inc dword ptr $2; mov $7, $6; mov $0, $4; call ${4:P}; jmp ${5:l}",
            "1: incl -8(%rsp,%r9,4); mov outside@GOTPCREL(%rip), %rsi; mov $outside+4, %ebx; call outside+4; jmp 1b",
        ),
    ] {
        let [code, listing] = [false, true].map(|as_text| expand(as_text, template, dialect).unwrap());
        let relocations: Vec<_> = code.relocations.iter().map(|it| (it.offset, it.r_type, it.addend)).collect();
        assert!(code.relocations.iter().all(|it| matches!(it.symbol, Symbol::Named(_))), "{template}");
        for text in [format!("{expansion}\n").as_bytes(), &listing.bytes] {
            assert_eq!(code.bytes, assemble_by_llvm(text), "{template}");
            assert_eq!(relocations, relocations_by_llvm(text), "{template}");
        }
    }
}

#[test]
fn a_faulty_template_is_refused_in_an_object_and_in_a_listing() {
    for (template, message) in [
        ("inc $8", "'8' after '$' names no operand"),
        ("inc $", "names no operand"),
        ("inc ${0", "not closed"),
        ("inc ${7:h}", "the modifier in '7:h'"),
        ("inc ${1:k}", "the modifier in '1:k'"),
        ("$($(", "nested"),
        ("incb $0", "do not suit the instruction in 'incb %ebx'"),
        (".data", "does not return"),
        (".long a-b", "difference"),
    ] {
        for as_text in [false, true] {
            let error = expand(as_text, template, Dialect::Att).unwrap_err();
            assert!(error.starts_with("inline assembly: ") && error.contains(message), "{template}: {error}");
        }
    }
}
