//! The target-independent stages of lowr.

pub mod analysis;
pub mod branches;
mod context;
mod options;
mod pipeline;
mod target;

pub use context::{Context, Error};
pub use options::*;
pub use pipeline::Compiler;
pub use target::Target;
