//! `lowr-cc` beside clang.

mod builds;

use crate::{Folder, assert_has};

const MAIN: &str = "int area(int, int);\nint main(void) { return area(5, 6) != 42; }\n";

/// A folder with a C library, a C++ program that uses it, and a `main.c` that does too.
fn project() -> Folder {
    let folder = Folder::with("");
    folder.run(&format!("rm in.ll && cp '{}'/tests/cli/cc/project/* .", env!("CARGO_MANIFEST_DIR")));
    folder.write("main.c", MAIN);
    folder
}

/// The status, the messages and the files of a command line, with `$CC` as the compiler.
fn outcome(compiler: &str, line: &str) -> (Option<i32>, String, String, Vec<String>) {
    let folder = project();
    let output = folder.attempt(&format!("mkdir tmp && export TMPDIR=$PWD/tmp CC={compiler} && {line}"));
    assert_eq!(folder.run("ls -A tmp"), "", "{line}");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace("clang-22:", "cc:").replace("lowr-cc:", "cc:");
    (output.status.code(), text(&output.stdout), text(&output.stderr), folder.names())
}

#[test]
fn command_lines_act_as_with_clang() {
    let succeeding = [
        "$CC -O2 main.c shape.c && ./a.out",
        "$CC -c -MD main.c shape.c && cat shape.d && $CC main.o shape.o -o out && ./out",
        "$CC -c -MMD -MP shape.c -o other.o && cat other.d",
        "$CC -c -MD -std=c99 $PWD/shape.c && grep -c '^shape.o: ' shape.d && $CC -c -MMD -MT t main.c -o .o && cat .d",
        "mkdir 'a $b' && $CC -c -MMD shape.c -o 'a $b/c.d.o' && cat a*/c.d.d && $CC -c -MMD -MF f -MQ t main.c && cat f",
        "$CC -MMD -MF deps -MT 'a b' shape.c main.c -o out && cat deps",
        "$CC -E -DMORE=1 shape.c && $CC -MM shape.c && $CC -fsyntax-only shape.c",
        "$CC -S -O1 shape.c && $CC shape.s main.c && ./a.out",
        "$CC -S shape.c -o - > upper.S && $CC -c upper.S && $CC upper.o main.c && ./a.out",
        "$CC -c shape.c -o /dev/stdout | cat > piped.o && $CC -c shape.c -o /dev/null && $CC piped.o main.c && ./a.out",
        "$CC -S -emit-llvm shape.c && cat shape.ll && $CC shape.ll main.c && ./a.out",
        "$CC -x c -c - -o in.o < shape.c && $CC in.o -x c - < main.c && ./a.out",
        r#"cp shape.c 'a "$b\.c' && printf %s '-c a\ \"$b\\.c -o x.o' > flags && $CC @flags && $CC x.o main.c"#,
        "$CC \"-DTEXT=$(printf 'a\\nb')\" -c shape.c",
        r#"seq -f -DN%g 9000 > flags && echo 'char q[] = Q;' > q.c && $CC @flags '-DQ="$\\"' -c q.c && nm -S q.o"#,
        "$CC -save-temps -gdwarf-4 -O2 main.c shape.c && ./a.out",
        "$CC -fno-integrated-as -gdwarf-4 -O2 main.c shape.c && ./a.out",
        "$CC -x c-header shape.h -o shape.pch && $CC -include-pch shape.pch -c shape.c",
        "$CC -dumpmachine && $CC -print-file-name=libc.a && $CC --version | head -1",
        "$CC -c shape.c -lm -Wall -Xlinker -E",
    ];
    let failing = [
        "echo 'int f(void) { int unused; }' > warn.c && $CC -Wall -c warn.c && $CC -Werror -c warn.c",
        "echo 'int f(' > bad.c && touch bad.o && $CC -c bad.c shape.c",
        "echo 'int f(' > bad.c && $CC bad.c shape.c main.c",
        "echo 'int f(' > bad.c && touch bad.o && $CC -c -MD bad.c",
        "touch absent.o && $CC -c absent.c",
        "$CC -fno-such-option -c shape.c",
        "$CC -c main.c shape.c -o both.o",
        "$CC",
        "$CC -c main.c && $CC main.o",
    ];
    for line in succeeding.into_iter().chain(failing) {
        let ours = outcome("lowr-cc", line);
        assert_eq!(ours, outcome("clang-22", line), "{line}");
        assert_eq!(ours.0, Some(failing.contains(&line).into()), "{line}: {ours:?}");
    }
}

#[test]
fn the_code_is_that_of_lowr_with_the_flags_that_the_ir_lacks() {
    let folder = project();
    let pic = "-relocation-model=pic";
    for (front, back) in [
        ("", &*format!("-O0 {pic}")),
        ("-O2 -O0 -fno-pic", "-O0"),
        ("-Os -fPIC -ffunction-sections -fdata-sections", &format!("{pic} -function-sections -data-sections")),
        ("-O3 -march=haswell -mcmodel=large -fno-pic", "-mcpu=haswell -code-model=large"),
        ("-O1 --target=riscv64-linux-gnu -mcmodel=medany", &format!("{pic} -mattr=+m,+a,+f,+d,+c,+zicsr,+relax")),
    ] {
        folder.run(&format!("clang-22 {front} -emit-llvm -c shape.c && lowr {back} -filetype=obj shape.bc -o lowr.o"));
        folder.run(&format!("lowr-cc {front} -c shape.c -o cc.o && cmp lowr.o cc.o"));
        // Unlike the plainest command lines, this one goes by clang's plan.
        folder.run(&format!("lowr-cc {front} -c -x c shape.c -o cc.o && cmp lowr.o cc.o"));
    }
    assert_has(&folder.run("lowr-cc --version"), concat!("lowr ", env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_function_keeps_its_own_features() {
    let folder = project();
    folder.write("in.c", "__attribute__((target(\"popcnt\"))) int f(int x) { return __builtin_popcount(x); }");
    assert_has(&folder.run("lowr-cc -O2 -mno-popcnt -S in.c -o -"), "popcnt");
}

#[test]
fn it_drives_cpp_and_other_targets() {
    let folder = project();
    folder.run("lowr-cc -c shape.c && ln -s \"$(command -v lowr-cc)\" c++");
    for driver in ["lowr-cxx", "./c++"] {
        assert_eq!(folder.run(&format!("{driver} -O2 main.cpp shape.o && ./a.out")), "area 42\n");
    }
    for more in ["", "-flto"] {
        folder.run(&format!(
            "lowr-cc --target=riscv64-linux-gnu -static -O2 {more} main.c shape.c && qemu-riscv64 a.out"
        ));
    }
}

#[test]
fn what_it_lacks_is_refused_by_name() {
    let folder = project();
    for (flags, name) in [
        ("-m32", "the target 'i386"),
        ("-femulated-tls", "-femulated-tls"),
        ("-g -gsplit-dwarf", "-gsplit-dwarf"),
        ("-fstack-usage", "-fstack-usage"),
        ("-MJ entry.json", "-MJ"),
        ("-fsplit-stack", "split-stack"),
    ] {
        let message = folder.fail(&format!("lowr-cc {flags} -c shape.c"));
        ["lowr-cc: error: ", "not yet supported: ", name].iter().for_each(|part| assert_has(&message, part));
        assert!(!folder.path("shape.o").exists());
    }
    assert_has(&folder.fail("LOWR_CLANG=absent lowr-cc -c shape.c"), "cannot find absent");
    let alone = "mkdir bin && ln -s \"$(command -v lowr-cc)\" bin/clang && PATH=$PWD/bin bin/clang -c shape.c";
    assert_has(&folder.fail(alone), "cannot find clang");
}

#[test]
fn as_a_linker_it_compiles_bitcode() {
    let folder = project();
    folder.write("unused.c", "int absent(void);\nint unused(void) { return absent(); }");
    folder.run("lowr-cc -O2 -fPIC -flto=thin -c main.c shape.c && lowr-cc -c unused.c && mkdir lib");
    folder.run("llvm-ar-22 rcs lib/libfat.a unused.o shape.o && llvm-ar-22 rcsT lib/libthin.a shape.o unused.o");
    for inputs in [
        "-flto main.o shape.o",
        "-flto -flto-jobs=2 -fuse-ld=lld -Wl,--gc-sections main.o lib/libfat.a",
        "-no-pie main.o -Llib -lthin -lthin",
        "-static main.o -Wl,-L,lib,-l,:libfat.a",
    ] {
        folder.run(&format!("lowr-cc {inputs} && ./a.out"));
    }
    // A shared library comes before an archive of the same name.
    folder.run("lowr-cc -shared shape.o -o lib/libfat.so && lowr-cc main.o -Llib -lfat && LD_LIBRARY_PATH=lib ./a.out");
    folder.fail("readelf --syms a.out | grep -w calls");
    folder.run("lowr-cc main.o -Llib -Wl,-Bstatic -lfat -Wl,-Bdynamic && ./a.out");

    folder.run("lowr-cc -flto -fsplit-stack -c shape.c && llvm-ar-22 rcs lib/libfat.a shape.o");
    assert_has(&folder.fail("lowr-cc -flto -fuse-ld=lld main.o lib/libfat.a"), "lib/libfat.a(shape.o): ");
    assert_has(&folder.fail("head -c 100 shape.o > cut.o && lowr-cc main.o cut.o"), "lowr-cc: error: cut.o: ");
}
