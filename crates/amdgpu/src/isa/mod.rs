//! Instructions with real registers: the table, what a processor allows, encoding and printing.

mod encode;
mod inst;
mod limits;
pub(crate) mod print;
pub mod reg;
mod row;
mod shorten;

pub use self::encode::{Encoded, Refusal, dual_number};
pub use self::inst::*;
pub use self::limits::*;
pub use self::print::{Listing, Register};
pub use self::row::*;
