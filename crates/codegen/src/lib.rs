//! The target-independent stages of lowr.

pub mod allocate;
pub mod analysis;
pub mod finish;
mod group;
pub mod mir;
pub mod select;
pub mod branches;
pub mod combine;
mod context;
pub mod edit;
pub mod emit;
pub mod legalize;
pub mod loops;
mod options;
mod pipeline;
mod target;
mod tuning;

pub use context::{Context, Error};
pub use options::*;
pub use pipeline::Compiler;
pub use target::Target;
pub use tuning::Tuning;
