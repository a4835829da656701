//! Inline and module-level assembly, in AT&T and Intel syntax.
//!
//! The text is read into a [`Program`] of bytes, fields and labels, which then goes to the [`Emitter`]. A listing gets
//! the text itself, once it has been checked in the same way.

mod aliases;
mod cursor;
mod directives;
mod emit;
mod expression;
mod instruction;
mod matcher;
mod operands;
mod program;
mod source;
mod template;

use lowr_codegen::Error;
use lowr_ir::GlobalId;
use lowr_output::{Code, Names};

use self::program::Program;
use crate::isa::{Buffer, CodeLabel, Emitter, Mem, Reference, Reg, Size};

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

/// The error says what is wrong with the text.
type Result<T> = std::result::Result<T, String>;

/// Assembles one statement of inline assembly, whose `template` is in LLVM's notation.
pub fn inline(
    emitter: &mut Emitter,
    template: &[u8],
    dialect: Dialect,
    arguments: &[Argument],
) -> std::result::Result<(), Error> {
    if template.trim_ascii().is_empty() {
        return Ok(());
    }
    // Cantor's pairing keeps the numbers of all statements of a module apart, and small.
    let (function, statement) = (u128::from(emitter.code.function.0), u128::from(emitter.new_label().0));
    let uid = (function + statement) * (function + statement + 1) / 2 + statement;
    let assembled = template::expand(template, dialect, arguments, uid).and_then(|expansion| {
        let program = Program::in_function(emitter.code, &expansion.symbols, dialect).read(&expansion.text)?;
        program.deliver(emitter, &expansion, dialect, &format!(".Lasm{uid}$"))
    });
    assembled.map_err(|problem| Error::Invalid(format!("inline assembly: {problem}")))
}

/// Assembles module-level assembly for `Layout`, as text if `names` are given.
pub fn module(text: &[u8], names: Option<&Names>) -> std::result::Result<Code, Error> {
    let mut code = Code::new(GlobalId(0));
    if text.trim_ascii().is_empty() {
        return Ok(code);
    }
    let expansion = template::Expansion { text: text.to_vec(), symbols: Vec::new() };
    let assembled = Program::in_module().read(text).and_then(|program| {
        program.deliver(
            &mut Emitter::new(&mut Buffer::default(), &mut code, names, 0),
            &expansion,
            Dialect::Att,
            ".Lasm$",
        )
    });
    assembled.map(|()| code).map_err(|problem| Error::Invalid(format!("module-level assembly: {problem}")))
}

/// A piece of the text, for a message.
fn quoted(text: &[u8]) -> String {
    const LIMIT: usize = 100;
    let shown = text.iter().take(LIMIT).map(|&byte| if byte == b'\t' { b' ' } else { byte });
    let shown: String = shown.map(|byte| if matches!(byte, b' '..=b'~') { char::from(byte) } else { '?' }).collect();
    format!("'{shown}{}'", if text.len() > LIMIT { "..." } else { "" })
}
