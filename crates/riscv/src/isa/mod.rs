//! The instruction set: its table, and how an instruction becomes bytes or text.

mod compress;
mod emitter;
pub mod immediate;
mod inst;
mod print;
mod row;

pub use compress::compress;
pub use emitter::{Branch, Emitter, RiscVForms};
pub use inst::{Inst, Modifier, Reference};
pub use row::*;
