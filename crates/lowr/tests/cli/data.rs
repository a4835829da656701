//! Sections, symbols and relocations of data, beside llc's.

use crate::summary::assert_equivalent;
use crate::{Folder, assert_has};

#[test]
fn objects_and_listings_match_llc() {
    let folder = Folder::with(include_str!("data.ll"));
    for flags in ["", "-relocation-model=pic", "-relocation-model=pic -data-sections"] {
        folder
            .run(&format!("lowr {flags} -filetype=obj in.ll -o ours.o && llc-22 {flags} -filetype=obj in.ll -o llc.o"));
        assert_equivalent(&folder.read("ours.o"), &folder.read("llc.o"));
        folder.run(&format!("lowr {flags} in.ll && llvm-mc-22 -filetype=obj in.s -o listing.o"));
        assert_equivalent(&folder.read("ours.o"), &folder.read("listing.o"));
    }
}

#[test]
fn linked_data_has_its_values() {
    let folder = Folder::with(include_str!("linked.ll"));
    folder.write("main.c", include_str!("linked.c"));
    for (flags, link) in [("", "-no-pie"), ("-relocation-model=pic -data-sections", "-pie -Wl,--gc-sections")] {
        let lowr = format!("lowr {flags} in.ll");
        for build in [format!("{lowr} -filetype=obj"), format!("{lowr} && llvm-mc-22 -filetype=obj in.s -o in.o")] {
            for linker in ["lld", "bfd"] {
                let line = format!("{build} && clang-22 -fuse-ld={linker} {link} main.c in.o && ./a.out");
                assert_eq!(folder.run(&line), "first second one two wo 7 0 20 1 5 0 last\n");
            }
        }
    }
}

#[test]
fn more_sections_than_sixteen_bits_count() {
    let folder = Folder::with((0..66_000).map(|index| format!("@v{index} = global i32 {index}\n")).collect::<String>());
    folder.write("main.c", "extern int v65999; int main(void) { return v65999 != 65999; }");
    folder.run("lowr -data-sections -filetype=obj in.ll && clang-22 -fuse-ld=lld main.c in.o && ./a.out");
}

#[test]
fn two_globals_may_spell_one_symbol() {
    let folder = Folder::with("@a = global ptr @\"\\01a\"\n@\"\\01a\" = external global i8");
    assert_eq!(folder.run("lowr -filetype=obj in.ll && llvm-nm-22 -P in.o"), "a D 0 8\n");
}

#[test]
fn what_elf_cannot_hold_is_an_error() {
    let difference = "sub (i64 ptrtoint (ptr @a to i64), i64 ptrtoint (ptr @b to i64))";
    for (module, message) in [
        ("@a = global i32 1, section \".bss\"", "can hold only zeros"),
        ("$a = comdat largest\n@a = global i32 1, comdat", "comdat that ELF lacks"),
        ("@a = global i8 1\n@\"\\01a\" = global i8 2", "'a' is defined twice"),
        ("@a = appending global [1 x i8] [i8 1]", "appending"),
        ("@a = global i8 1, section \"a\\00b\"", "null"),
        ("module asm \"/* a */ nope\"", "module-level assembly: the instruction 'nope' is not known"),
        (&format!("@a = external global i8\n@b = external global i8\n@c = global i64 {difference}"), "cannot express"),
    ] {
        for file_type in ["asm", "obj"] {
            assert_has(&Folder::with(module).fail(&format!("lowr in.ll -filetype={file_type}")), message);
        }
    }
}

#[test]
fn associated_and_excluded_sections_go_as_the_linker_is_told() {
    let folder = Folder::with(
        r#"define void @used() { ret void }
        define void @unused() { ret void }
        @kept = private global [4 x i8] c"KEPT", section "counters", !associated !0
        @lost = private global [4 x i8] c"LOST", section "counters", !associated !1
        @loose = global i8 1, section "others", !associated !{ptr null}
        @hidden = private constant [4 x i8] c"GONE", section ".payload", !exclude !{}
        !0 = !{ptr @used}
        !1 = !{ptr @unused}"#,
    );
    for build in ["-filetype=obj in.ll", "-filetype=obj in.bc", "in.ll && llvm-mc-22 -filetype=obj in.s -o in.o"] {
        folder.run(&format!("llvm-as-22 in.ll && lowr -function-sections {build}"));
        assert_eq!(folder.run("ld.lld-22 -e used in.o && grep -aoE 'KEPT|LOST|GONE' a.out"), "KEPT\nLOST\n");
        assert_eq!(folder.run("ld.lld-22 -e used --gc-sections in.o && grep -aoE 'KEPT|LOST|GONE' a.out"), "KEPT\n");
    }
}
