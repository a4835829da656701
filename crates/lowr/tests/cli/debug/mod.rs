//! Debug info, as gdb and LLVM's tools see it.

mod damage;
mod values;

use crate::{Folder, assert_has};

const SHAPES: &str = include_str!("shapes.c");
const CLASSES: &str = include_str!("classes.cpp");
const ENUMS: &str = include_str!("enums.rs.txt");
const LOWR: &str = "lowr -relocation-model=pic";

/// By its name in triples.
#[derive(Clone, Copy, PartialEq)]
struct Target(&'static str);

const X86: Target = Target("x86_64");
const RV64: Target = Target("riscv64");
const RV32: Target = Target("riscv32");

impl Target {
    fn clang(self) -> String {
        format!("clang-22 --target={}-linux-gnu", self.0)
    }

    /// What gdb prints for the commands, once `a.out` has reached the place.
    fn debug(self, folder: &Folder, place: &str, commands: &str) -> String {
        let (connect, start, gdb) = match self {
            X86 => ("", "run", "gdb".into()),
            _ => {
                let stub = format!("rm -f stub; timeout 120 qemu-{} -g stub a.out > /dev/null 2>&1 &", self.0);
                (
                    "target remote stub",
                    "continue",
                    format!("{stub} for _ in $(seq 600); do [ -S stub ] || sleep 0.05; done; gdb-multiarch"),
                )
            }
        };
        let settings = "set debuginfod enabled off\nset print entry-values no\nset width 0";
        folder.write("script", format!("{settings}\n{connect}\ntbreak {place}\n{start}\n{commands}\nkill\n"));
        folder.run(&format!("{gdb} -nx -batch -iex 'set auto-load off' -x script a.out"))
    }
}

fn folder(name: &str, source: &str) -> Folder {
    let folder = Folder::with("");
    folder.write(name, source);
    folder
}

/// The number of the line that holds the text.
fn line(source: &str, text: &str) -> usize {
    source.lines().position(|line| line.contains(text)).unwrap() + 1
}

#[track_caller]
fn verify(folder: &Folder, file: &str) {
    let report = folder.run(&format!("llvm-dwarfdump-22 --verify {file} 2>&1 || true"));
    assert!(report.ends_with("No errors.\n") && !report.contains("warning"), "{report}");
}

/// Checks that the parts come in this order.
#[track_caller]
fn assert_shows(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{text}")).1;
    }
}

fn inspect_shapes(folder: &Folder, target: Target, is_optimized: bool) {
    let [leaf, inlined, call, sized, listed] =
        ["// leaf", "leaf(of)", "{width(", "// sized", "// listed"].map(|text| line(SHAPES, text));
    let commands = format!(
        "break in.c:{leaf}\ncontinue\nbacktrace\nup\nprint span\nup\nprint *shape\nup\nprint big\ndelete\n\
         tbreak in.c:{sized}\ncontinue\nprint size\nprint calls\nprint primes\n\
         tbreak in.c:{listed}\ncontinue\nprint copy.corners\nprint numbers[1]\nptype total\n{}\n{}",
        if is_optimized { "" } else { "print numbers" },
        if target == X86 { "print depth" } else { "" },
    );
    let shown = target.debug(folder, "area", &commands);
    let frames = [format!("at in.c:{leaf}\n#1 "), format!("at in.c:{inlined}\n#2 "), format!("at in.c:{call}\n#3 ")];
    assert_shows(
        &shown,
        &["#0  leaf (anything=0x", &frames[0], "width (of=0x", &frames[1], "area (shape=0x", &frames[2], "main ("],
    );
    let shape = "\"box\", corners = {{x = 1, y = 2}, {x = 4, y = 7}}, color = BLUE, small = 5, {scale = 1.5, bits = 1069547520}";
    assert_shows(
        &shown,
        &["$1 = 3\n", shape, " <area>}", "$3 = 2.5\n", "$4 = {x = 3, y = 7}", "$5 = 42\n", "$6 = {2, 3, 5}"],
    );
    assert_shows(
        &shown,
        &["$7 = {{x = 1, y = 2}, {x = 4, y = 7}}", "$8 = 12\n", "type = int (struct shape, int, ...)"],
    );
    assert!(is_optimized || shown.contains("$9 = {11, 12}"), "{shown}");
    assert!(target != X86 || shown.contains(" = 9\n"), "{shown}");
}

#[test]
fn gdb_shows_a_c_program() {
    let folder = folder("in.c", SHAPES);
    for (target, level, version, output, link) in [
        (X86, 0, 4, "-filetype=obj", "-fuse-ld=lld"),
        (X86, 0, 5, "-filetype=asm", "-fno-integrated-as"),
        (X86, 2, 4, "-filetype=asm", ""),
        (X86, 2, 5, "-filetype=obj -function-sections", "-Wl,--gc-sections"),
        (RV64, 0, 5, "-filetype=obj", "-static"),
        (RV64, 2, 4, "-filetype=obj", "-static"),
        (RV64, 2, 5, "-filetype=asm", "-static -fuse-ld=lld"),
    ] {
        let (clang, file) = (target.clang(), if output.contains("asm") { "in.s" } else { "in.o" });
        folder
            .run(&format!("{clang} -O{level} -gdwarf-{version} -c -emit-llvm in.c && {LOWR} -O{level} {output} in.bc"));
        folder.run(&format!("{clang} {link} {file}"));
        assert_has(&folder.run("llvm-dwarfdump-22 a.out"), &format!("version = 0x000{version}"));
        verify(&folder, "a.out");
        inspect_shapes(&folder, target, level != 0);
    }
}

#[test]
fn gdb_shows_a_cpp_program() {
    let folder = folder("in.cpp", CLASSES);
    // The second copy of each inline function is dropped, and its debug info must do no harm.
    let twin = "-Dmain=twin -Dleaf=twin_leaf -Dlisten=twin_listen -Dcount=twin_count";
    for (level, version, linker) in [(0, 5, "bfd"), (0, 4, "lld"), (2, 4, "bfd"), (2, 5, "lld")] {
        for (name, flags) in [("in", ""), ("twin", twin)] {
            folder.run(&format!(
                "clang-22 -O{level} -gdwarf-{version} {flags} -c -emit-llvm in.cpp -o {name}.bc && {LOWR} -O{level} -filetype=obj {name}.bc"
            ));
        }
        folder.run(&format!("clang++-22 -fuse-ld={linker} in.o twin.o && ./a.out"));
        verify(&folder, "in.o");
        let commands = format!(
            "backtrace\nup\nprint product\nup\nprint *this\nprint legs\nprint zoo::Animal::eyes\nprint zoo::Animal::count\n\
             tbreak in.cpp:{}\ncontinue\nprint caught\nprint member\nset print object on\nwhatis animal\nprint (int)Diet::Meat",
            line(CLASSES, "// caught")
        );
        let shown = X86.debug(&folder, "leaf", &commands);
        assert_shows(
            &shown,
            &[
                "#0  leaf (",
                "#1 ",
                "operator()",
                "by=4)",
                "#2 ",
                "zoo::Herd<short, 2, char>::noise (this=0x",
                "times=5",
                "#3 ",
                "listen (",
            ],
        );
        assert_shows(
            &shown,
            &["$1 = 20\n", "<zoo::Animal> = {", "legs = 4}", "sizes = {1, 2}, diet = zoo::v1::Diet::Meat}"],
        );
        assert_shows(
            &shown,
            &[
                "$3 = 4\n",
                "$4 = 2\n",
                "$5 = 3\n",
                "$6 = 32\n",
                "$7 = &zoo::Animal::legs",
                "real type = ",
                "Herd<short, 2, char>",
                "= 200",
            ],
        );
    }
}

#[test]
fn gdb_shows_a_rust_program() {
    let folder = folder("in.rs", ENUMS);
    for (level, version) in [(0, 4), (2, 5)] {
        folder.run(&format!("rustc --crate-name e -g -Cdwarf-version={version} -Copt-level={level} -Ccodegen-units=1 --emit=llvm-bc in.rs"));
        folder.run(&format!("{LOWR} -O{level} -filetype=obj e.bc"));
        verify(&folder, "e.o");
        folder.run("lib=$(rustc --print target-libdir); clang-22 e.o $lib/libstd-*.so -Wl,-rpath,$lib && ./a.out");
        let commands =
            "backtrace\nup\nprint scaled\nup\nprint *named\nprint pair\nprint numbers.length\nprint e::LIMIT";
        let shown = X86.debug(&folder, "e::leaf<e::Shape>", commands);
        assert_shows(
            &shown,
            &[
                "#0  e::leaf<e::Shape> (",
                "#1 ",
                "e::measure (shape=",
                "times=2)",
                "#2 ",
                "e::describe (",
                "#3 ",
                "e::main (",
            ],
        );
        assert_shows(
            &shown,
            &[
                "$1 = 6\n",
                "name: \"crate\"",
                "Some(e::Shape::Box{wide: 4, high: -5})",
                "$3 = (7, true)",
                "$4 = 2\n",
                "$5 = 700",
            ],
        );
    }
}

/// The code and data of `in.o`, with their relocations.
fn loaded_parts(folder: &Folder) -> String {
    let is_loaded = "/^Contents|^RELOCATION/ { keep = $4 ~ /^.?\\.(text|rodata|data|gcc_except)/ } keep";
    let parts = folder.run(&format!("llvm-objdump-22 -s -r in.o | awk '{is_loaded}'"));
    assert_shows(&parts, &["RELOCATION RECORDS FOR [.text", "Contents of section .text"]);
    parts
}

#[test]
fn debug_info_never_changes_the_code_nor_depends_on_the_format_or_the_threads() {
    let programs =
        [("in.c", SHAPES), ("in.c", include_str!("values.c")), ("in.cpp", include_str!("../languages/exceptions.cpp"))];
    for (name, source) in programs {
        let folder = folder(name, source);
        for (target, level) in [(X86, 0), (X86, 2), (RV64, 2)] {
            let lowr = format!("{LOWR} -O{level} -verify-machineinstrs -filetype=obj -o in.o");
            let standard = if name == "in.c" { "" } else { "-std=c++14" };
            folder.run(&format!(
                "{} {standard} -w -O{level} -g -fstack-protector-strong -c -emit-llvm {name}",
                target.clang()
            ));
            assert_eq!(folder.run(&format!("{lowr} -j1 in.bc 2>&1")), "");
            verify(&folder, "in.o");
            let (object, code) = (folder.read("in.o"), loaded_parts(&folder));
            folder.run(&format!("llvm-dis-22 in.bc && {lowr} -j3 in.ll"));
            assert!(folder.read("in.o") == object, "text and bitcode differ for {} at -O{level}", target.0);
            folder.run(&format!("opt-22 -strip-debug in.bc | {lowr}"));
            assert_eq!(loaded_parts(&folder), code);
        }
    }
}

#[test]
fn llvm_15_has_calls_for_records() {
    let folder = Folder::with(include_str!("calls.ll"));
    folder.run(&format!(
        "{LOWR} -filetype=obj in.ll -o text.o && llvm-as-15 -opaque-pointers in.ll && {LOWR} -filetype=obj in.bc"
    ));
    assert!(folder.read("text.o") == folder.read("in.o"));
    verify(&folder, "in.o");
    let parts = [
        "\"first\"",
        "DW_OP_reg5 RDI",
        "\"sum\"",
        "DW_OP_plus, DW_OP_stack_value",
        "\"cell\"",
        "DW_OP_fbreg",
        "\"seven\"",
        "DW_OP_lit7",
        "\"again\"",
        "DW_AT_low_pc",
        "\"long\"",
        "(0x08)",
    ];
    assert_shows(&folder.run("llvm-dwarfdump-22 in.o"), &parts);
}

#[test]
fn lines_alone_give_inlined_frames_in_several_units() {
    let folder = folder("outer.c", "int inner(int);\nint outer(int n) {\n  return inner(n) + 1;\n}\n");
    folder.write(
        "inner.c",
        "int other(int);\n\nint inner(int n) {\n  return other(n * 3) * 5;\n}\nint far(int n) { return -n; }\n",
    );
    folder.write("other.s", ".globl other\nother: ret\n");
    for target in [X86, RV32] {
        let clang = format!("{} -O2 -gline-tables-only -fno-asynchronous-unwind-tables", target.clang());
        folder.run(&format!(
            "{clang} -c -emit-llvm inner.c outer.c && llvm-link-22 inner.bc outer.bc | opt-22 -O2 -o in.bc"
        ));
        for (output, file) in [("obj", "in.o"), ("asm", "in.s")] {
            folder.run(&format!(
                "lowr -filetype={output} in.bc && {clang} -g0 -fuse-ld=lld -nostdlib -static -e outer {file} other.s"
            ));
            verify(&folder, "a.out");
            let call =
                "llvm-objdump-22 --disassemble-symbols=outer a.out | sed -n 's/^ *\\([0-9a-f]*\\):.*<other>/0x\\1/p'";
            let frames = folder.run(&format!("llvm-symbolizer-22 --basenames --obj=a.out $({call})"));
            assert_eq!(frames, "inner\ninner.c:4:10\nouter\nouter.c:3:10\n\n");
            assert!(!folder.run("llvm-dwarfdump-22 a.out").contains("DW_TAG_formal_parameter"));
            // Without `.eh_frame`, a debugger still needs the rules, for just the bytes that the linker has left.
            assert!(!folder.run("llvm-readelf-22 -S a.out").contains(".eh_frame "));
            let symbol = folder.run("llvm-nm-22 -S a.out | grep ' outer'");
            let [start, size] =
                [0, 1].map(|index| u64::from_str_radix(symbol.split(' ').nth(index).unwrap(), 16).unwrap());
            assert_has(
                &folder.run("llvm-dwarfdump-22 --debug-frame a.out"),
                &format!("pc={start:08x}...{:08x}", start + size),
            );
        }
    }
}
