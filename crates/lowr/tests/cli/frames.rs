//! What a function's frame holds.

use crate::Folder;

/// Three buffers of 4 KiB. `a` outlives the loop in which `b` and `c` take turns.
const SCOPES: &str = r#"
#include <string.h>
__attribute__((noinline)) static void fill(char *buffer, int byte) { memset(buffer, byte, 4096); }
__attribute__((noinline)) static int sum(volatile char *buffer) { return buffer[0] + buffer[4095]; }
int main(int count) {
  char a[4096];
  int total = 0;
  fill(a, 1);
  for (int round = 0; round < count + 2; round++) {
    { char b[4096]; fill(b, 2); total += sum(b); }
    { char c[4096]; fill(c, 3); total += sum(c); }
  }
  return total + sum(a) != 32;
}
"#;

#[test]
fn slots_share_memory_where_their_lifetimes_do_not_overlap() {
    let folder = Folder::with("");
    folder.write("in.c", SCOPES);
    folder.run("clang-22 -w -O2 -emit-llvm -c in.c && lowr -relocation-model=pic in.bc && clang-22 in.s && ./a.out");
    let listing = String::from_utf8(folder.read("in.s")).unwrap();
    let frame = listing.lines().find_map(|line| line.strip_prefix("\tsubq\t$")?.strip_suffix(", %rsp")?.parse().ok());
    assert!(matches!(frame, Some(8192..8256)), "{listing}");
}
