//! Instructions with real registers: the table, what a processor allows, encoding and printing.

mod inst;
mod limits;
pub mod reg;
mod row;

pub use self::inst::*;
pub use self::limits::*;
pub use self::row::*;
