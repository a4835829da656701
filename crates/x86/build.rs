//! Compiles the rules, and the tables of instructions and intrinsics.

#[path = "build/generate.rs"]
mod generate;
#[path = "build/intrinsics.rs"]
mod intrinsics;
#[path = "build/table.rs"]
mod table;

use std::path::PathBuf;
use std::{env, fs};

fn main() {
    lowr_rules::build(&[
        "src/legal/vector/vector_idioms.rules",
        "src/legal/vector/vector_integers.rules",
        "src/legal/vector/vector_floats.rules",
        "src/select/select_scalar.rules",
        "src/select/vector/select_vector.rules",
    ]);
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let rows = table::read("src/isa/table");
    fs::write(out.join("table.rs"), generate::generate(&rows)).expect("OUT_DIR is writable");
    fs::write(out.join("intrinsics.rs"), intrinsics::generate("src/intrinsics/table.txt"))
        .expect("OUT_DIR is writable");
}
