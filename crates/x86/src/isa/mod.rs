//! Machine instructions: their table, and their bytes and text.

mod emitter;
mod encode;
mod inst;
mod print;
mod reference;
mod registers;
mod row;
mod validity;

pub use emitter::{Branch, Emitter, X86Forms};
pub use inst::{Cond, Inst, Mem, Prefix, Rounding, Scheme, Segment, Size};
pub use lowr_codegen::emit::buffer::{Buffer, CodeLabel};
pub(crate) use reference::Fixup;
pub use reference::{Modifier, Reference};
pub use registers::{Bank, Reg, SystemBank};
pub use row::{Access, Field, Opcode, Operand, Row, Traits};
