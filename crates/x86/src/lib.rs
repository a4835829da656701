//! The x86-64 target of lowr.

pub mod elf;
pub mod features;
pub mod isa;
