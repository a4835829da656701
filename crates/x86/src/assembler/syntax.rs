//! What the shared assembler must know of x86.

use lowr_codegen::assemble::{self, Cursor, Result, Writer, quoted};
use lowr_codegen::emit::Stream;
use lowr_output::Code;

use super::{Dialect, Parser, Program, Value};
use crate::isa::{Bank, Branch, Buffer, Fixup, Modifier, Reg, X86Forms};

pub struct Syntax {
    pub dialect: Dialect,
    /// For encoding one instruction at a time.
    pub scratch: (Buffer, Code),
}

#[derive(Clone, Copy)]
pub enum Deferred {
    /// With the relocation type and addend that the encoder gives to a plain symbol.
    Field(Fixup, u32, i64),
    Branch(Branch),
}

impl Syntax {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, scratch: Default::default() }
    }
}

impl assemble::Syntax for Syntax {
    type Modifier = Modifier;
    type Deferred = Deferred;
    type Forms = X86Forms;

    const WORD_BYTES: u8 = 2;
    const SAVED_ALIGN: i32 = 8;
    const ALIGNS_BY_LOGARITHM: bool = false;

    fn is_intel(&self) -> bool {
        self.dialect == Dialect::Intel
    }

    fn brackets(&self) -> [&'static str; 2] {
        if self.is_intel() { ["\t.intel_syntax noprefix\n", "\t.att_syntax\n"] } else { [""; 2] }
    }

    fn instruction(program: &mut Program, cursor: Cursor) -> Result<()> {
        Parser(program).instruction(cursor)
    }

    fn directive(program: &mut Program, name: &str, cursor: &mut Cursor) -> Result<bool> {
        let (dialect, option) = match name {
            ".att_syntax" => (Dialect::Att, "prefix"),
            ".intel_syntax" => (Dialect::Intel, "noprefix"),
            _ => return Ok(name == ".code64"),
        };
        program.syntax.dialect = dialect;
        cursor.eat_keyword(option);
        Ok(true)
    }

    /// Reads a modifier such as `@PLT`, if one follows.
    fn suffix(program: &mut Program, value: Value, cursor: &mut Cursor) -> Result<Value> {
        if !cursor.eat("@") {
            return Ok(value);
        }
        let word = cursor.word();
        let found = Modifier::NAMES[1..].iter().find(|(_, name)| name.as_bytes()[1..].eq_ignore_ascii_case(word));
        let &(modifier, _) = found.ok_or_else(|| format!("the modifier {} is not supported", quoted(word)))?;
        program.modified(value, modifier, modifier.is_thread_local())
    }

    fn dwarf_number(name: &str) -> Option<u16> {
        Reg::parse(name).filter(|(reg, _)| matches!(reg.bank(), Bank::General | Bank::Vector))?.0.dwarf_number()
    }

    fn data_relocation(modifier: Modifier, width: u8, is_relative: bool) -> Option<u32> {
        modifier.r_type(match width {
            4 if is_relative || modifier == Modifier::GotPcRel => Fixup::PcRelative,
            _ if is_relative => Fixup::Distance(width),
            _ => Fixup::Absolute(width),
        })
    }

    fn write(writer: &mut Writer<Self>, deferred: Deferred, value: Value, stream: &mut Stream) -> Result<()> {
        match (deferred, value.known()) {
            (Deferred::Field(Fixup::PcRelative | Fixup::Branch, ..) | Deferred::Branch(_), _)
                if value.minus.is_some() =>
            {
                Err("the target is a difference".into())
            }
            (Deferred::Field(Fixup::Branch, ..), Some(_)) => Err("the value must be the address of a symbol".into()),
            (Deferred::Field(Fixup::Signed32 | Fixup::PcRelative, ..), Some(known))
                if i32::try_from(known).is_err() =>
            {
                Err("the value is out of range".into())
            }
            (Deferred::Field(fixup, r_type, addend), _) => {
                writer.store(value, fixup.bytes(), Some((r_type, addend)), stream)
            }
            (Deferred::Branch(branch), _) => write_branch(writer, branch, value, stream),
        }
    }
}

fn write_branch(writer: &mut Writer<Syntax>, branch: Branch, target: Value, stream: &mut Stream) -> Result<()> {
    let plain = if target.modifier == Modifier::Plt { Value { modifier: Modifier::None, ..target } } else { target };
    if let Some(label) = writer.local_label(plain, stream) {
        let addend = target.constant.try_into().map_err(|_| "the target is out of range")?;
        stream.buffer.branch(branch.kind(), label, addend);
        return Ok(());
    }
    stream.bytes(&branch.long_opcode().ok_or("the target must be a local label")?);
    let fixup = if target.constant == 0 { Fixup::Branch } else { Fixup::PcRelative };
    let r_type = target.modifier.r_type(fixup).ok_or("the modifier does not suit a branch")?;
    let symbol = writer.symbol(target, stream)?;
    stream.relocated(4, r_type, symbol, target.constant.wrapping_sub(4));
    Ok(())
}
