//! Runs AMDGPU code objects on the CPU, and refuses code that breaks the hardware's rules.
//!
//! The simulator works from LLVM's disassembly, so it shares no code or table with a back end that it checks.

mod access;
mod alu;
mod chip;
mod control;
mod decode;
mod float;
mod hazards;
mod image;
mod kernel;
mod lanes;
mod launch;
mod listing;
mod matrix;
mod memory;
mod operations;
pub mod plan;
mod syntax;
mod waits;
mod wave;

pub use launch::{Argument, Launch, Program};

/// An error is one line for a person to read.
pub type Result<T> = std::result::Result<T, String>;

/// Bits `first..first + count` of `value`.
fn field(value: u64, first: u32, count: u32) -> u64 {
    value >> first & ones(count)
}

/// A mask of the low `count` bits, for counts up to 64.
fn ones(count: u32) -> u64 {
    u64::MAX.checked_shr(64 - count).unwrap_or(0)
}

fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// The number in up to eight little-endian bytes.
fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn read_file(path: &std::path::Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}
