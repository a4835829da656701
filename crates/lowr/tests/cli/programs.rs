//! The options that act on functions.

use crate::{Folder, assert_has};

const PROGRAM: &str = r#"
int printf(const char *, ...);
static int calls;
__attribute__((constructor)) static void start(void) { calls = 100; }
__attribute__((noinline)) double scale(double x) { calls++; return x * 2.5; }
__attribute__((noinline)) int pick(int x) {
  switch (x) {
    case 0: return printf("zero ");
    case 1: return scale(x);
    case 2: return calls * 3;
    case 3: return printf("%d ", calls);
    case 4: return calls -= 7;
    default: return -1;
  }
}
int main(void) {
  int sum = 0;
  for (int x = 0; x < 6; x++) sum += pick(x);
  printf("%d\n", sum);
}
"#;

fn program() -> Folder {
    let folder = Folder::with("");
    folder.write("in.c", PROGRAM);
    folder.run("clang-22 -O1 -S -emit-llvm in.c && llvm-as-22 in.ll");
    folder
}

#[test]
fn objects_and_listings_run() {
    let folder = program();
    for flags in
        ["-O0 in.ll", "in.bc", "-function-sections -data-sections -frame-pointer=all -verify-machineinstrs in.bc"]
    {
        let lowr = format!("lowr -relocation-model=pic {flags}");
        for build in [format!("{lowr} -filetype=obj"), format!("{lowr} && llvm-mc-22 -filetype=obj in.s -o in.o")] {
            assert_eq!(folder.run(&format!("{build} && clang-22 -fuse-ld=lld in.o && ./a.out")), "zero 101 407\n");
        }
    }
}

#[test]
fn the_output_is_the_same_for_any_number_of_threads() {
    let folder = program();
    for flags in ["-filetype=obj", "-filetype=asm -print-after=read"] {
        let output = |threads| folder.run(&format!("lowr {flags} -j{threads} in.ll -o out 2>&1 && cksum out"));
        assert_eq!([output(2), output(16)], [output(1), output(1)]);
    }
}

#[test]
fn an_error_in_bitcode_names_the_function() {
    let folder = Folder::with("define void @broken() {\ncall void asm \"no_such_instruction\", \"\"()\nret void\n}");
    assert_has(
        &folder.fail("llvm-as-22 in.ll && lowr -filetype=obj in.bc"),
        "lowr: error: in.bc: in function 'broken': ",
    );
}
