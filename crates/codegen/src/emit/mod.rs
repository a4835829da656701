//! Turns instructions into bytes.

pub mod blocks;
pub mod buffer;
mod stream;

pub use stream::{Stream, data_directive};
