//! RISC-V's objects and listings link with both linkers, which relax them, and run.

use crate::{Folder, assert_has};

const CLANG: &str = "clang-22 --target=riscv64-linux-gnu -march=rv64gc -O1 -funwind-tables -S -emit-llvm -o in.ll";
const QEMU: &str = "qemu-riscv64 -L /usr/riscv64-linux-gnu";
const EXPECTED: &str = "zero two 13 4 12 21.75 8 -1 32 42 0 0\n";

fn program(options: &str) -> Folder {
    let folder = Folder::with("");
    folder.write("in.c", include_str!("riscv.c"));
    folder.run(&format!("{CLANG} {options} in.c"));
    folder
}

#[test]
fn static_programs_run() {
    let folder = program("-fno-pic");
    for (flags, linker) in [("", "bfd"), ("-code-model=medium -O0", "lld"), ("-mattr=-relax -function-sections", "lld")]
    {
        let link = format!("clang-22 --target=riscv64-linux-gnu -fuse-ld={linker} -static in.o && {QEMU} a.out");
        assert_eq!(folder.run(&format!("lowr {flags} -filetype=obj in.ll && {link}")), EXPECTED, "{flags}");
    }
}

#[test]
fn shared_objects_and_their_listings_run() {
    let folder = program("-fPIC -Dmain=inner -fno-semantic-interposition");
    folder.write("main.c", "int inner(void); int main(void) { return inner(); }");
    let listing = "&& llvm-mc-22 -triple=riscv64 -mattr=+d,+c,+relax -filetype=obj in.s -o in.o";
    for (build, linker) in [("-filetype=obj", "lld"), ("-filetype=obj", "bfd"), (listing, "lld")] {
        let clang = format!("clang-22 --target=riscv64-linux-gnu -fuse-ld={linker}");
        let link = format!("{clang} -shared -Wl,-Bsymbolic in.o -o in.so && {clang} main.c ./in.so && {QEMU} a.out");
        assert_eq!(
            folder.run(&format!("lowr -relocation-model=pic in.ll {build} && {link}")),
            EXPECTED,
            "{build} {linker}"
        );
    }
}

#[test]
fn flags_and_attributes_follow_the_features() {
    let folder = Folder::with("");
    let describe = |flags: &str| folder.run(&format!("lowr {flags} -filetype=obj in.ll && llvm-readelf-22 -hA in.o"));
    assert_has(&describe("-mtriple=riscv32"), "Value: rv32i2p1\n");
    let rich = describe("-march=riscv64 -mcpu=sifive-u54 -mattr=+zbb -target-abi=lp64f");
    assert_has(&rich, "RVC, single-float ABI");
    assert_has(
        &rich,
        "rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_zifencei2p0_zmmul1p0_zaamo1p0_zalrsc1p0_zca1p0_zcd1p0_zbb1p0\n",
    );
    assert_has(&folder.fail("lowr -mtriple=riscv32 -target-abi=lp64 in.ll"), "the ABI 'lp64' on RV32");
}

#[test]
fn a_listing_calls_any_name() {
    let folder = Folder::with("declare void @\"a b\"()\ndefine void @f() {\ncall void @\"a b\"()\nret void\n}");
    let listed = folder
        .run("lowr -mtriple=riscv64 in.ll && llvm-mc-22 -triple=riscv64 -filetype=obj in.s | llvm-readelf-22 -r -");
    assert_has(&listed, "a b + 0");
}
