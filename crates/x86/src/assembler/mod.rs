//! Inline and module-level assembly, in AT&T and Intel syntax.

mod aliases;
mod instruction;
mod matcher;
mod operands;
mod syntax;
mod template;

use lowr_codegen::Error;
use lowr_codegen::assemble::{self, Cursor, Result, fits, quoted};
use lowr_output::{Code, Names};

use self::syntax::Syntax;
use crate::isa::{CodeLabel, Emitter, Mem, Modifier, Reference, Reg, Size};

type Program = assemble::Program<Syntax>;
type Value = assemble::Value<Modifier>;

/// Reads instructions into a program.
struct Parser<'a>(&'a mut Program);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Att,
    Intel,
}

/// What `$0`, `$1` and so on stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// The size is that of the value. It does not matter for mask and x87 registers.
    Register(Reg, Size),
    Memory(Mem),
    Immediate(i64),
    /// A constant address, with its addend.
    Symbol(Reference, i64),
    /// A destination of `callbr`.
    Label(CodeLabel),
}

/// Assembles one statement of inline assembly, whose `template` is in LLVM's notation.
pub fn inline(
    emitter: &mut Emitter,
    template: &[u8],
    dialect: Dialect,
    arguments: &[Argument],
) -> std::result::Result<(), Error> {
    let argument =
        |out: &mut _, argument: &Argument, modifier: &str| template::write(out, dialect, *argument, modifier);
    assemble::inline(emitter, Syntax::new(dialect), template, arguments, argument)
}

/// Assembles module-level assembly for `Layout`, as text if `names` are given.
pub fn module(text: &[u8], names: Option<&Names>) -> std::result::Result<Code, Error> {
    assemble::module(Syntax::new(Dialect::Att), text, names, None)
}
