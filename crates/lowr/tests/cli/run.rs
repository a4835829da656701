//! `lowr -run`.

use crate::{Folder, assert_has};

/// Compares with clang's program, for code that assumes an executable and for code that does not.
fn compare(name: &str, source: &str, flags: &str) {
    let folder = Folder::with("");
    folder.write(name, source);
    let clang = if name.ends_with(".cpp") { "clang++-22 -w -std=c++14" } else { "clang-22 -w" };
    let expected = folder.run(&format!("{clang} -O1 {flags} {name} -lm && ./a.out"));
    assert!(!expected.is_empty());
    for (front, back) in [("-O2 -fno-pic", ""), ("-O0 -g -fpie -mcmodel=large", "-O0")] {
        folder.run(&format!("{clang} {front} {flags} -c -emit-llvm {name} -o in.bc"));
        assert_eq!(folder.run(&format!("lowr {back} -run in.bc")), expected, "{front}");
    }
}

#[test]
fn cpp_programs_throw_and_catch() {
    compare("in.cpp", include_str!("languages/exceptions.cpp"), "");
}

#[test]
fn programs_have_constructors_threads_and_the_c_library() {
    compare("in.cpp", include_str!("hosted.cpp"), "-lstdc++");
}

#[test]
fn rust_programs_run() {
    let folder = Folder::with("");
    folder.write("in.rs", include_str!("languages/panics.rs"));
    let expected = folder.run("rustc --edition 2021 -Copt-level=1 -Clto=fat --emit=llvm-bc,link in.rs && ./in");
    assert_eq!(folder.run("lowr -run in.bc"), expected);
}

#[test]
fn arguments_after_the_input_and_the_status_are_the_programs() {
    let folder = Folder::with("");
    let source = "int puts(const char *), more(void);\n\
        int main(int count, char **words) { while (*words) puts(*words++); return count + more(); }";
    folder.write("in.c", source);
    folder.write("more.c", "int more(void) { return 10; }");
    folder.run("clang-22 -S -emit-llvm in.c && clang-22 -shared more.c -o more.so");
    for (flags, name) in
        [("-run -O0 in.ll", "in.ll"), ("in.ll -run", "in.ll"), ("-run -- in.ll", "in.ll"), ("-run - <in.ll", "-")]
    {
        let printed = folder.run(&format!("lowr -dlopen ./more.so {flags} -O1 --help '' -- x; echo $?"));
        assert_eq!(printed, format!("{name}\n-O1\n--help\n\n--\nx\n16\n"));
    }
    assert_has(&folder.fail("lowr -run in.ll"), "in.ll: the symbol 'more' is not defined");
    assert_has(&folder.fail("lowr -dlopen ./absent.so -run in.ll"), "cannot load ./absent.so");
    assert_has(&folder.fail("lowr -run </dev/null"), "defines no 'main'");
    assert_has(&folder.fail("lowr -o out -run in.ll"), "cannot be used with");
}
