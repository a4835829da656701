//! Bad input and bad options.

use crate::{DATA, Folder, assert_has};

#[test]
fn an_error_in_text_shows_the_line_and_a_caret() {
    let folder = Folder::with("define i32 @f() {\r\n\tret i32 oops\r\n}\r\n");
    let message = folder.fail("lowr in.ll");
    assert!(message.starts_with("lowr: error: in.ll:2:10: "), "{message}");
    assert!(message.ends_with("\n\tret i32 oops\n\t        ^\n"), "{message}");
    assert_has(&folder.fail("lowr < in.ll"), "<stdin>:2:10: ");
    assert_eq!(folder.names(), ["in.ll"]);
}

#[test]
fn a_long_line_is_cut_and_control_characters_are_replaced() {
    let message = Folder::with(format!("{}oops ; \x1b[2J{}", " ".repeat(9000), "x".repeat(9000))).fail("lowr in.ll");
    assert!(message.len() < 500 && !message.contains('\x1b'), "{message}");
}

#[test]
fn a_no_break_space_is_pointed_at() {
    assert_has(&Folder::with("@a\u{a0}= global i8 0").fail("lowr in.ll"), "in.ll:1:3: expected a keyword");
}

#[test]
fn the_first_error_is_the_same_for_any_number_of_threads() {
    let function = |index| format!("define i32 @f{index}() {{\n{}ret i32 oops\n}}\n", "fence seq_cst\n".repeat(index));
    let folder = Folder::with((0..40).map(function).collect::<String>());
    for threads in [1, 2, 8] {
        assert_has(&folder.fail(&format!("lowr -j{threads} in.ll")), "in.ll:2:9: ");
    }
}

#[test]
fn usage_errors_have_status_one() {
    let folder = Folder::with(DATA);
    for (flags, part) in [
        ("in.ll -O4", "4"),
        ("in.ll -Os", "'s'"),
        ("in.ll -j0", "'0'"),
        ("in.ll -filetype=exe", "asm, obj, hsaco, null"),
        ("in.ll -print-after=parse", "legalize"),
        ("in.ll -function-section", "--function-sections"),
        ("in.ll -o", "value"),
        ("in.ll second.ll", "second.ll"),
        ("missing.ll", "cannot read missing.ll"),
        (".", "cannot read ."),
        ("in.ll -o missing/out.s", "cannot write missing/out.s"),
    ] {
        let message = folder.fail(&format!("lowr {flags}"));
        assert!(message.starts_with("lowr: error: "), "{message}");
        assert_has(&message, part);
    }
}

#[test]
fn what_is_not_supported_is_named() {
    for (module, flags, what) in [
        ("", "-mtriple=aarch64-linux-gnu", "the target 'aarch64-linux-gnu'"),
        ("", "-mtriple=x86_64-pc-windows-msvc", "the target 'x86_64-pc-windows-msvc'"),
        ("", "-mtriple=x86_64-linux-gnux32", "the target 'x86_64-linux-gnux32'"),
        ("target triple = \"i686-linux\"", "", "the target 'i686-linux'"),
        ("", "-march=x86", "the architecture 'x86'"),
        ("", "-target-abi=lp64d", "the ABI 'lp64d'"),
        ("", "-mtriple=riscv64-linux-gnu -code-model=kernel", "the kernel code model"),
        ("!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"Code Model\", i32 0}", "", "the tiny code model"),
    ] {
        assert_has(&Folder::with(module).fail(&format!("lowr {flags} in.ll")), &format!("not yet supported: {what}"));
    }
}

#[test]
fn a_use_that_its_definition_does_not_dominate_is_refused() {
    let across_blocks = "br i1 %c, label %a, label %b\na:\n%x = add i32 %n, 1\nbr label %b\nb:\nret i32 %x";
    let through_phi = "br i1 %c, label %a, label %b\na:\n%x = add i32 %n, 1\nbr label %b\nb:\n\
                       %y = phi i32 [%x, %0], [%x, %a]\nret i32 %y";
    let in_order = "%y = add i32 %x, 1\n%x = add i32 %y, 1\nret i32 %x";
    for body in [across_blocks, through_phi, in_order] {
        let folder = Folder::with(format!("define i32 @f(i1 %c, i32 %n) {{\n{body}\n}}"));
        for level in ["-O0", "-O2"] {
            let message = folder.fail(&format!("lowr {level} in.ll"));
            assert_has(&message, "in function 'f': an instruction (add i32) does not dominate all its uses");
        }
    }
}

#[test]
fn code_without_sse2_uses_no_vector_register() {
    let copy =
        "define void @f(ptr %a, ptr %b) {\ncall void @llvm.memcpy(ptr %a, ptr %b, i64 32, i1 false)\nret void\n}";
    assert!(!Folder::with(copy).run("lowr in.ll -mattr=-sse -o -").contains("xmm"));
    let sum = "define double @f(double %x) {\n%y = fadd double %x, %x\nret double %y\n}";
    assert_has(&Folder::with(sum).fail("lowr in.ll -mattr=-sse2"), "not yet supported: floats, vectors");
}
