//! Turns instructions into bytes.

pub mod buffer;
