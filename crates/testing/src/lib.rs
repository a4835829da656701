//! Random programs, and the means to run them, for the tests of lowr.
//!
//! [`generate`] writes a module of LLVM text whose behaviour is fully defined. [`Program::interpret`] tells what it
//! must write for seeded inputs, and [`run_native`] what an object file does write. [`Compiler::check`] compares the
//! two, and [`shrink`] cuts down a module that fails.

mod check;
mod emulate;
mod generate;
mod gpu;
mod native;
mod profile;
mod riscv;
mod run;
mod shrink;

pub use check::{Compiler, Failure, Symptom};
pub use generate::generate;
pub use gpu::BEYOND_GPU;
pub use native::{run_emulated, run_native};
pub use profile::{Features, PROFILES, Profile};
pub use riscv::{BEYOND_RISCV, RISCV_ABIS, run_riscv};
pub use run::{Outputs, Program};
pub use shrink::shrink;

/// The size of each of the two buffers of `void @fN(ptr %in, ptr %out)`. Both are aligned to 64.
pub const BUFFER_BYTES: usize = 4096;

/// The `N` of every `@fN` is less than this.
pub const MOST_FUNCTIONS: usize = 16;
