//! The reader of LLVM bitcode, versions 15 to 22.

mod abbreviation;
mod attributes;
mod bits;
mod body;
mod constants;
mod debug;
mod file;
mod instructions;
mod metadata;
mod module;
mod operators;
mod shortcuts;
mod stream;
mod types;

pub use body::Buffers;
pub use file::{is_bitcode, triple};
pub use module::{Index, read_module};

use crate::{Error, Result};

#[cold]
fn damaged(what: impl std::fmt::Display) -> Error {
    Error::new(format_args!("damaged bitcode: {what}"))
}

/// The entry of a table that a field names.
#[inline(always)]
fn look_up<'t, T>(table: &'t [T], number: u64, what: &'static str) -> Result<&'t T> {
    table.get(number as usize).ok_or_else(|| undefined(what, number))
}

/// As `look_up`, where the entries count from one and zero means none.
#[inline]
fn look_up_optional<'t, T>(table: &'t [T], number: u64, what: &'static str) -> Result<Option<&'t T>> {
    number.checked_sub(1).map(|number| look_up(table, number, what)).transpose()
}

#[cold]
fn undefined(what: &str, number: u64) -> Error {
    damaged(format_args!("there is no {what} {number}"))
}
