//! RISC-V's objects and listings link with both linkers, which relax them, and run.

use crate::{Folder, assert_has};

const CLANG: &str = "clang-22 --target=riscv64-linux-gnu -march=rv64gc -O1 -funwind-tables -S -emit-llvm -o in.ll";
pub const QEMU: &str = "qemu-riscv64 -L /usr/riscv64-linux-gnu";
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
    for (flags, linker) in [
        ("", "bfd"),
        ("-code-model=medium -O0", "lld"),
        ("-mattr=-relax -function-sections", "lld"),
        ("-code-model=large", "bfd"),
    ] {
        let link = format!("clang-22 --target=riscv64-linux-gnu -fuse-ld={linker} -static in.o && {QEMU} a.out");
        assert_eq!(folder.run(&format!("lowr {flags} -filetype=obj in.ll && {link}")), EXPECTED, "{flags}");
    }
}

#[test]
fn the_large_model_reaches_any_address() {
    let folder = Folder::with(
        "@data = global [2 x i64] [i64 1, i64 30], section \"far\"\n@absent = extern_weak global i8
        define i64 @callee(i64 %x) section \"farcode\" {\n%y = add i64 %x, 12\nret i64 %y\n}
        define void @_start() {
        %x = load i64, ptr getelementptr (i64, ptr @data, i64 1)\n%y = call i64 @callee(i64 %x)
        %z = add i64 %y, ptrtoint (ptr @absent to i64)
        call void asm sideeffect \"li a7, 93; ecall\", \"{a0}\"(i64 %z)\nunreachable\n}",
    );
    let link = "ld.lld-22 --section-start=far=0x200000000 --section-start=farcode=0x300000000 in.o";
    for build in ["-filetype=obj", "&& llvm-mc-22 -triple=riscv64 -mattr=+c -filetype=obj in.s -o in.o"] {
        let compile = "lowr -mtriple=riscv64 -mattr=+c,+relax -code-model=large in.ll";
        assert_eq!(folder.run(&format!("{compile} {build} && {link} && {QEMU} a.out; echo $?")), "42\n");
        let disassembly = folder.run("llvm-objdump-22 -dz --mattr=+c in.o");
        assert!(disassembly.contains(".word") && !disassembly.contains("<unknown>"), "{disassembly}");
    }
}

/// lowr's functions and clang's call each other.
#[test]
fn the_embedded_abis_agree_with_clang() {
    let folder = Folder::with("");
    folder.write("in.c", include_str!("embedded.c"));
    for (xlen, abi) in [(32, "ilp32e"), (64, "lp64e")] {
        let clang = format!("clang-22 --target=riscv{xlen} -march=rv{xlen}emc -mabi={abi} -O1 in.c");
        for (ours, theirs, level) in [("CALLER", "CALLEE", 2), ("CALLEE", "CALLER", 2), ("CALLEE", "CALLER", 0)] {
            let build = format!(
                "{clang} -D{ours} -S -emit-llvm -o in.ll && {clang} -D{theirs} -c -o other.o && lowr -O{level} in.ll \
                && llvm-mc-22 -triple=riscv{xlen} -mattr=+e in.s -o /dev/null && lowr -O{level} -filetype=obj in.ll"
            );
            let run = format!("ld.lld-22 in.o other.o && qemu-riscv{xlen} a.out; echo $?");
            assert_eq!(folder.run(&format!("{build} && {run}")), "0\n", "{abi} {ours}");
        }
    }
    assert_has(&folder.run("llvm-readelf-22 -hA in.o"), "RVE");
    folder.write("in.ll", "define void @f() {\nret void\n}");
    assert_has(&folder.fail("lowr -mtriple=riscv32 -mattr=+e,+d in.ll"), "the extension D");
    assert_has(&folder.fail("lowr -mtriple=riscv32 -mattr=+e -target-abi=ilp32 in.ll"), "needs the ABI ilp32e");
}

#[test]
fn vscale_range_tells_the_length_of_vectors() {
    let listing = |range: &str| {
        let folder = Folder::with(format!(
            "define i64 @f(ptr %p) vscale_range({range}) {{\n%v = load <8 x i32>, ptr %p\n%w = add <8 x i32> %v, %v
            store <8 x i32> %w, ptr %p\n%n = call i64 @llvm.vscale()\nret i64 %n\n}}"
        ));
        let flags = "-mtriple=riscv64 -mattr=+v -o -";
        let text = folder.run(&format!("lowr {flags} in.ll"));
        [text, folder.run(&format!("llvm-as-22 in.ll && lowr {flags} in.bc"))]
    };
    for (range, group, vscale) in [("2,1024", "e32, m2", "csrr"), ("4,0", "e32, m1", "csrr"), ("4", "e32, m1", "a0, 4")]
    {
        for text in listing(range) {
            assert_has(&text, group);
            assert_has(&text, vscale);
        }
    }
}

#[test]
fn segments_of_fixed_length_run() {
    let folder = Folder::with(
        "define void @swap(ptr %from, ptr %to, i64 %stride) {
        %p = call {<4 x i16>, <4 x i16>} @llvm.riscv.seg2.load.mask(ptr %from, <4 x i1> splat (i1 true), i64 4)
        %a = extractvalue {<4 x i16>, <4 x i16>} %p, 0\n%b = extractvalue {<4 x i16>, <4 x i16>} %p, 1
        call void @llvm.riscv.sseg2.store.mask(<4 x i16> %b, <4 x i16> %a, ptr %to, i64 %stride,
            <4 x i1> <i1 1, i1 0, i1 1, i1 1>, i64 3)\nret void\n}",
    );
    folder.write(
        "main.c",
        "int printf(const char *, ...); void swap(short *, short *, long); short a[] = {1, 2, 3, 4, 5, 6, 7, 8}, b[12];
        int main(void) { swap(a, b, 6); for (int i = 0; i < 12; i++) printf(\"%d\", b[i]); }",
    );
    let build = "lowr -mtriple=riscv64 -mattr=+v -filetype=obj in.ll && clang-22 --target=riscv64-linux-gnu -static";
    let run = format!("{build} -fuse-ld=lld main.c in.o && {QEMU} -cpu rv64,v=true,vext_spec=v1.0 a.out");
    assert_eq!(folder.run(&run), "210000650000");
}

#[test]
fn vectorized_loops_and_small_copies_take_the_cheap_accesses() {
    let folder = Folder::with("");
    folder.write(
        "in.c",
        "struct S { long a[8]; }; void copy(struct S *to, struct S *from) { *to = *from; }
        void fill(int *p, long n) { for (long i = 0; i < n; i++) p[5 * i] = 7; }",
    );
    let listing = folder.run(&format!("{CLANG} -march=rv64gcv -O2 in.c && lowr in.ll -o -"));
    assert_has(&listing, "vle64.v");
    assert_has(&listing, "vsse32.v");
    assert!(!listing.contains("vid.v"), "{listing}");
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

/// libgcc has no routines for 128 bits on RV32.
#[test]
fn wide_integers_call_nothing_that_rv32_lacks() {
    let operations = ["udiv", "sdiv", "urem", "srem", "mul", "shl", "lshr", "ashr"];
    let binary = operations.map(|name| format!("%r = {name} i128 %a, %b"));
    let converted =
        ["ui", "si"].map(|sign| format!("%f = {sign}tofp i128 %a to float  %r = fpto{sign} float %f to i128"));
    let function = |(index, body)| format!("define i128 @f{index}(i128 %a, i128 %b) {{ {body}  ret i128 %r }}\n");
    let folder = Folder::with(binary.iter().chain(&converted).enumerate().map(function).collect::<String>());
    let library = "$(riscv64-unknown-elf-gcc -march=rv32i -mabi=ilp32 -print-libgcc-file-name)";
    folder.run(&format!("lowr in.ll -mtriple=riscv32 -filetype=obj && ld.lld-22 -e f0 in.o {library}"));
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
