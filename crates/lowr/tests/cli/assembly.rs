//! The sections and symbols of module-level and inline assembly.

use crate::summary::assert_equivalent;
use crate::{Folder, assert_has};

/// A module that holds `text` as its assembly.
fn module(text: &str) -> String {
    let escaped = text.lines().map(|line| line.replace('\\', "\\5C").replace('"', "\\22"));
    escaped.map(|line| format!("module asm \"{line}\"\n")).collect()
}

#[test]
fn module_level_assembly_gives_the_object_that_llc_does() {
    let globals = "@variable = global i32 1\n@user = global [2 x ptr] [ptr @table, ptr @old]\n\
                   @table = external global i8\ndeclare void @old()";
    let folder = Folder::with(format!("source_filename = \"in.c\"\n{}{globals}", module(include_str!("assembly.s"))));
    folder.run("lowr -filetype=obj in.ll -o ours.o && llc-22 -filetype=obj in.ll -o llc.o");
    folder.run("lowr in.ll && llvm-mc-22 -filetype=obj in.s -o listing.o");
    let rows = |file| folder.run(&format!("llvm-dwarfdump-22 --eh-frame {file} | grep CFA="));
    for file in ["llc.o", "listing.o"] {
        assert_equivalent(&folder.read("ours.o"), &folder.read(file));
        assert_eq!(rows("ours.o"), rows(file));
    }
}

#[test]
fn inline_assembly_reaches_other_sections_and_statements() {
    let folder = Folder::with("");
    folder.write("main.c", include_str!("assembly.c"));
    folder.run("clang-22 -O1 -S -emit-llvm main.c -o in.ll");
    let lowr = "lowr -relocation-model=pic in.ll";
    for build in [format!("{lowr} -filetype=obj"), format!("{lowr} && llvm-mc-22 -filetype=obj in.s -o in.o")] {
        assert_eq!(folder.run(&format!("{build} && clang-22 -fuse-ld=lld in.o && ./a.out")), "42 7 hello 11 3 9 5\n");
    }
}

#[test]
fn integers_pass_through_mask_registers() {
    let module = |ty: &str| {
        format!(
            "define {ty} @f({ty} %a, {ty} %b, <16 x i32> %v) {{
               %c = call {ty} asm \"kandw $1, $2, $0\", \"=&k,k,{{k5}}\"({ty} %a, {ty} %b)
               %d = call {ty} asm \"vptestmd $2, $2, $0 {{$1}}\", \"=k,^Yk,v,0\"({ty} %c, <16 x i32> %v, {ty} %a)
               ret {ty} %d
             }}"
        )
    };
    for (ty, cpu, mov) in
        [("i8", "knl", "kmovw"), ("i16", "skx", "kmovw"), ("i32", "skx", "kmovd"), ("i64", "skx", "kmovq")]
    {
        for level in ["-O0", "-O2"] {
            let build = format!("lowr {level} -mcpu={cpu} -verify-machineinstrs -filetype=obj in.ll");
            let code = Folder::with(module(ty)).run(&format!("{build} && llvm-objdump-22 -d in.o"));
            let row = |name: &str| code.lines().rfind(|line| line.contains(name)).unwrap();
            let masks = |name: &str| row(name).split("%k").skip(1).map(|rest| &rest[..1]).collect::<Vec<_>>();
            let (and, test) = (masks("kandw"), masks("vptestmd"));
            assert!(and[1] == "5" && and[0] != "5" && !and[..2].contains(&and[2]) && test[1] != "0", "{code}");
            assert_eq!(masks(mov), [test[0]], "{code}");
        }
    }
    for (ty, cpu) in [("i16", "haswell"), ("i32", "knl"), ("float", "skx")] {
        assert_has(
            &Folder::with(module(ty).replace("<16 x", "<4 x")).fail(&format!("lowr -mcpu={cpu} in.ll")),
            "constraint 'k' for this",
        );
    }
}

#[test]
fn a_symbol_with_several_values_stays_in_its_statements() {
    let calls = ["a = 1", "push $$a", "a = 2"].map(|text| format!("call void asm sideeffect \"{text}\", \"\"()\n"));
    let folder = Folder::with(format!("define void @f() {{\n{}ret void\n}}", calls.concat()));
    assert_has(&folder.fail("lowr in.ll -filetype=obj"), "'a' is used outside the statements");
}

#[test]
fn what_assembly_cannot_add_is_an_error() {
    for (text, message) in [
        ("a: nop", "'a' is defined twice"),
        (".bss; .byte 1", "can hold only zeros"),
        ("jmp .Lnowhere", "'.Lnowhere' is a local label that is not defined"),
        (".section .eh_frame; .byte 0", "assembly cannot add to"),
        (".globl b; b = elsewhere + 1", "'b' must stand for"),
    ] {
        let folder = Folder::with(module(text) + "@a = global i8 1");
        assert_has(&folder.fail("lowr in.ll -filetype=obj"), message);
    }
}
