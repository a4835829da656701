//! Inline and module-level assembly: all of an assembler but its instructions.
//!
//! The text is read into a [`Program`] of bytes, fields and labels, which then goes to a [`Stream`]. A listing gets
//! the text itself, once it has been checked in the same way.

mod cursor;
mod directives;
mod emit;
mod expression;
mod program;
mod source;
mod template;

use lowr_ir::GlobalId;
use lowr_output::{Code, Names};

pub use self::cursor::Cursor;
pub use self::emit::Writer;
pub use self::expression::{Value, fits};
pub use self::program::{Item, Position, Program};
pub use self::template::Expansion;
use crate::Error;
use crate::emit::Stream;
use crate::emit::buffer::{Buffer, Forms};

/// The error says what is wrong with the text.
pub type Result<T> = std::result::Result<T, String>;

/// A target's half of the assembler, and the state that its own directives change.
pub trait Syntax: Sized {
    /// Says which address of a symbol is meant. The default is the plain one.
    type Modifier: Copy + Default + PartialEq;
    /// An instruction, or a part of one, that waits for a value.
    type Deferred: Copy;
    type Forms: Forms;

    /// The bytes of `.word`.
    const WORD_BYTES: u8;
    /// What the offsets of saved registers must be multiples of.
    const SAVED_ALIGN: i32;
    /// Whether `.align` takes a logarithm.
    const ALIGNS_BY_LOGARITHM: bool;
    /// Otherwise it ends a statement.
    const SEMICOLON_STARTS_COMMENT: bool = false;

    /// Whether operators, `$$` and alternatives in templates are those of Intel's dialect.
    fn is_intel(&self) -> bool {
        false
    }

    /// The lines that enter, and that leave, this state in a listing.
    fn brackets(&self) -> [&'static str; 2];

    fn instruction(program: &mut Program<Self>, cursor: Cursor) -> Result<()>;

    /// Carries out a directive of the target's own and returns true, if `name` is one.
    fn directive(program: &mut Program<Self>, name: &str, cursor: &mut Cursor) -> Result<bool>;

    /// Reads what may follow a symbol in an expression.
    fn suffix(_: &mut Program<Self>, value: Value<Self::Modifier>, _: &mut Cursor) -> Result<Value<Self::Modifier>> {
        Ok(value)
    }

    /// The DWARF number of the register `name`.
    fn dwarf_number(name: &str) -> Option<u16>;

    /// The relocation that stores an address, or its distance from the field, in `width` bytes.
    fn data_relocation(modifier: Self::Modifier, width: u8, is_relative: bool) -> Option<u32>;

    fn write(
        writer: &mut Writer<Self>,
        deferred: Self::Deferred,
        value: Value<Self::Modifier>,
        stream: &mut Stream,
    ) -> Result<()>;
}

/// Assembles one statement of inline assembly, whose `template` is in LLVM's notation. `argument` writes the one of
/// `arguments` that it is given, unless the modifier does not suit it.
pub fn inline<S: Syntax, A>(
    stream: &mut Stream,
    syntax: S,
    template: &[u8],
    arguments: &[A],
    argument: impl Fn(&mut Expansion, &A, &str) -> Option<()>,
) -> std::result::Result<(), Error> {
    if template.trim_ascii().is_empty() {
        return Ok(());
    }
    // Cantor's pairing keeps the numbers of all statements of a module apart, and small.
    let (function, statement) = (u128::from(stream.code.function.0), u128::from(stream.new_label().0));
    let (uid, [opening, _]) = ((function + statement) * (function + statement + 1) / 2 + statement, syntax.brackets());
    let assembled = template::expand(template, syntax.is_intel(), uid, arguments, argument).and_then(|expansion| {
        let program = Program::in_function(syntax, stream.code, &expansion.symbols).read(&expansion.text)?;
        program.deliver(stream, &expansion, opening, &format!(".Lasm{uid}$"))
    });
    assembled.map_err(|problem| Error::Invalid(format!("inline assembly: {problem}")))
}

/// Only reads a statement of inline assembly, for a target that must know what it holds. Its symbols are unnamed.
pub fn read_inline<S: Syntax, A>(
    syntax: S,
    template: &[u8],
    arguments: &[A],
    argument: impl Fn(&mut Expansion, &A, &str) -> Option<()>,
) -> std::result::Result<Program<S>, Error> {
    let read = template::expand(template, syntax.is_intel(), 0, arguments, argument).and_then(|expansion| {
        let code = Code { unwind: Some(Vec::new()), ..Code::default() };
        Program::in_function(syntax, &code, &vec![lowr_output::Symbol::Null; expansion.symbols.len()])
            .read(&expansion.text)
    });
    read.map_err(|problem| Error::Invalid(format!("inline assembly: {problem}")))
}

/// Assembles module-level assembly for `Layout`, as text if `names` are given.
pub fn module<S: Syntax>(
    syntax: S,
    text: &[u8],
    names: Option<&Names>,
    linker_alignment: Option<lowr_output::LinkerAlignment>,
) -> std::result::Result<Code, Error> {
    let (mut code, mut buffer) = (Code::new(GlobalId(0)), Buffer::default());
    if text.trim_ascii().is_empty() {
        return Ok(code);
    }
    let (expansion, [opening, _]) = (Expansion { text: text.to_vec(), symbols: Vec::new() }, syntax.brackets());
    let assembled = Program::in_module(syntax).read(text).and_then(|program| {
        let mut stream = Stream::new(&mut buffer, &mut code, names, 0);
        stream.linker_alignment = linker_alignment;
        program.deliver(&mut stream, &expansion, opening, ".Lasm$")
    });
    assembled.map(|()| code).map_err(|problem| Error::Invalid(format!("module-level assembly: {problem}")))
}

/// A piece of the text, for a message.
pub fn quoted(text: &[u8]) -> String {
    const LIMIT: usize = 100;
    let shown = text.iter().take(LIMIT).map(|&byte| if byte == b'\t' { b' ' } else { byte });
    let shown: String = shown.map(|byte| if matches!(byte, b' '..=b'~') { char::from(byte) } else { '?' }).collect();
    format!("'{shown}{}'", if text.len() > LIMIT { "..." } else { "" })
}
