//! The target-independent stages of lowr.

pub mod allocate;
pub mod analysis;
pub mod assemble;
pub mod branches;
pub mod combine;
mod context;
pub mod debug;
pub mod edit;
pub mod emit;
pub mod features;
pub mod finish;
mod group;
pub mod legalize;
pub mod loops;
pub mod mir;
mod observe;
mod options;
mod pipeline;
pub mod protect;
pub mod select;
mod target;
mod tuning;

pub use context::{Context, Error};
pub use observe::{Observer, Snapshot};
pub use options::*;
pub use pipeline::{Compiler, Upkeep, Workspace};
pub use target::{Bodies, Processor, Target};
pub use tuning::Tuning;
