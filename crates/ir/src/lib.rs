//! The intermediate representation of lowr, and its meaning.
//!
//! A [`Function`] is a few flat arrays. Its values are integers, floats and vectors of them: the readers turn
//! pointers into integers, `getelementptr` into arithmetic, aggregates into their leaves and phis into block parameters.

mod call;
mod cfg;
pub mod debug;
pub mod eval;
mod exceptions;
mod function;
mod header;
mod id;
mod inst;
pub mod interpret;
mod lineage;
mod module;
mod op;
mod print;
mod types;
mod verify;

pub use call::*;
pub use cfg::*;
pub use exceptions::*;
pub use function::*;
pub use header::*;
pub use id::Span;
pub use inst::*;
pub use lineage::*;
pub use module::*;
pub use op::*;
pub use print::{print, print_inst};
pub use types::*;
pub use verify::{Dominance, VerifyError, verify};
