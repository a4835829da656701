//! Turns instructions into bytes.

pub mod blocks;
pub mod buffer;
pub mod entry;
mod stream;

pub use stream::{Stream, data_directive};
