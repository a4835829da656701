//! Short code for common idioms and for `optsize` and `minsize`, which must compute what clang's does.

use crate::{Folder, assert_has};

const X86: &str = "-march=x86-64";
const RISCV: &str = "--target=riscv64-linux-gnu -march=rv64gc";
const RISCV_VECTORS: &str = "--target=riscv64-linux-gnu -march=rv64gcv";

/// Holds the optimized program as `in.ll`, and what clang's own code prints as `expected`.
fn program(target: &str) -> Folder {
    let folder = Folder::with("");
    folder.write("in.c", include_str!("idioms.c"));
    folder.run(&format!("clang-22 {target} -O2 -S -emit-llvm in.c && clang-22 {target} -c in.c"));
    folder.write("expected", link_and_run(&folder, target));
    folder
}

fn link_and_run(folder: &Folder, target: &str) -> String {
    let emulator = if target == X86 { "" } else { "qemu-riscv64 -cpu rv64,v=true,vext_spec=v1.0" };
    folder.run(&format!("clang-22 {target} -fuse-ld=lld -static in.o && {emulator} ./a.out"))
}

/// Checks what the program prints, and gives its listing.
fn checked_listing(folder: &Folder, target: &str) -> String {
    folder.run("lowr -verify-machineinstrs -filetype=obj in.ll");
    assert_eq!(link_and_run(folder, target).as_bytes(), folder.read("expected"), "{target}");
    folder.run("lowr in.ll -o -")
}

/// How many instructions of `function` start with `mnemonic`.
fn count(listing: &str, function: &str, mnemonic: &str) -> usize {
    let lines = listing.lines().skip_while(|line| !line.starts_with(&format!("{function}:")));
    let body: Vec<_> = lines.map(str::trim).take_while(|line| !line.starts_with(".size")).collect();
    assert!(!body.is_empty(), "no {function} in:\n{listing}");
    body.iter().filter(|line| line.starts_with(mnemonic)).count()
}

#[test]
fn x86_keeps_carries_and_counts_in_the_flags() {
    let listing = checked_listing(&program(X86), X86);
    assert_eq!([count(&listing, "subtract", "sbb"), count(&listing, "subtract", "bt")], [6, 0]);
    assert_eq!(count(&listing, "release", "cmp"), 0);
    assert!(count(&listing, "alike", "call") <= 16, "{listing}");
}

#[test]
fn riscv_does_not_join_misaligned_bytes_to_copy_or_compare_them() {
    let listing = checked_listing(&program(RISCV), RISCV);
    assert_eq!([count(&listing, "copy_word", "slli"), count(&listing, "same_word", "slli")], [0, 0]);
    let listing = checked_listing(&program(RISCV_VECTORS), RISCV_VECTORS);
    assert_eq!([count(&listing, "copy_word", "vle8"), count(&listing, "copy_word", "lb")], [1, 0]);
    assert_has(&listing, "vwsubu");
}

#[test]
fn optsize_and_minsize_each_give_less_code() {
    for target in [X86, RISCV] {
        let folder = program(target);
        let module = String::from_utf8(folder.read("in.ll")).unwrap();
        let [plain, small, smallest] = ["", "optsize", "optsize minsize"].map(|attributes| {
            folder.write("in.ll", module.replace(" uwtable ", &format!(" uwtable {attributes} ")));
            let divisions = count(&checked_listing(&folder, target), "digits", "div");
            assert_eq!(divisions > 0, attributes.contains("minsize"), "{target}");
            folder.run("llvm-size-22 -A in.o | awk '/^.text/ { sum += $2 } END { printf sum }'").parse::<u32>().unwrap()
        });
        assert!(plain >= small && small > smallest, "{target}: {plain}, {small}, {smallest}");
        assert!(plain > small || target != X86, "{plain}, {small}");
    }
}
