//! What a target says about each operation and type, and how that is looked up.

mod condition;
mod query;
mod rules;
mod shared;
mod shortcuts;
mod table;

pub use condition::*;
pub use query::{Facts, Query, is_mask};
pub(super) use rules::Action;
pub use rules::{IntrinsicExpansion, MemoryMoves, Rules, Sentence};
pub(super) use shortcuts::Shortcuts;
pub(super) use table::{Step, Table};
