//! Inline and module-level assembly.

mod fields;
mod instruction;
mod modifiers;
mod operands;

use lowr_codegen::Error;
use lowr_codegen::assemble::{self, Cursor, Expansion, Item, Result, Writer};
use lowr_codegen::emit::Stream;
use lowr_output::{Code, Names, Symbol};

use crate::features::Chip;
use crate::isa::print::words::PARTS;
use crate::isa::{Arg, Control, Inst, Part, Reference, Register, Unit, op};
use crate::stream::{GpuForms, write_inst};

type Program = assemble::Program<Syntax>;
type Value = assemble::Value<Part>;

/// What `$0`, `$1` and so on stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// The first register, and the dwords.
    Register(u16, u32),
    Immediate(i64),
    Symbol(Symbol, i64),
}

/// What a statement of inline assembly holds.
pub struct Statement {
    pub insts: Vec<Inst>,
    /// Whether it is nothing but these instructions, and others may come between them.
    pub is_plain: bool,
    /// In the function's section, at most.
    pub bytes: u64,
}

/// Reads one statement of inline assembly, whose `template` is in LLVM's notation.
pub fn read(chip: &Chip, template: &[u8], arguments: &[Argument]) -> std::result::Result<Statement, Error> {
    let program = assemble::read_inline(Syntax::new(chip), template, arguments, write_argument)?;
    let (section, insts) = (&program.sections[0], &program.syntax.insts);
    let stands_alone = |inst: &Inst| {
        inst.row().unit != Unit::Branch
            && inst.mods.control != Control::Dual
            && !matches!(inst.op, op::S_CLAUSE | op::S_DELAY_ALU | op::S_GETPC_B64)
    };
    let is_plain = program.sections.len() == 1
        && program.entries.is_empty()
        && section.items.iter().all(|(item, _)| matches!(item, Item::Bytes(_)))
        && section.end.offset == program.syntax.bytes
        && insts.iter().all(stands_alone);
    Ok(Statement { bytes: section.end.offset, is_plain, insts: program.syntax.insts })
}

/// Assembles one statement of inline assembly.
pub fn inline(
    out: &mut Stream,
    chip: &Chip,
    template: &[u8],
    arguments: &[Argument],
) -> std::result::Result<(), Error> {
    assemble::inline(out, Syntax::new(chip), template, arguments, write_argument)
}

/// Assembles module-level assembly for `Layout`, as text if `names` are given.
pub fn module(chip: &Chip, text: &[u8], names: Option<&Names>) -> std::result::Result<Code, Error> {
    assemble::module(Syntax::new(chip), text, names, None)
}

/// The first register and the dwords of a name such as `v[4:7]`.
pub fn named_register(chip: &Chip, name: &str) -> Option<(u16, u32)> {
    let mut cursor = Cursor(name.as_bytes());
    let found = operands::register(&mut Program::in_module(Syntax::new(chip)), &mut cursor).ok()?;
    found.filter(|_| cursor.is_at_end())
}

fn write_argument(out: &mut Expansion, argument: &Argument, modifier: &str) -> Option<()> {
    match (*argument, modifier) {
        (Argument::Register(first, dwords), "" | "r") => out.push(Register(first, dwords).to_string()),
        (Argument::Immediate(number @ -16..=64), "" | "r") | (Argument::Immediate(number), "c") => {
            out.push(number.to_string())
        }
        (Argument::Immediate(number), "" | "r") => out.push(format!("{number:#x}")),
        (Argument::Immediate(number), "n") => out.push(number.wrapping_neg().to_string()),
        (Argument::Symbol(symbol, addend), "" | "c") => out.symbol(symbol, "", addend),
        _ => return None,
    }
    Some(())
}

pub struct Syntax {
    chip: Chip,
    /// The instructions so far, and their size.
    insts: Vec<Inst>,
    bytes: u64,
}

impl Syntax {
    fn new(chip: &Chip) -> Self {
        Self { chip: *chip, insts: Vec::new(), bytes: 0 }
    }
}

impl assemble::Syntax for Syntax {
    type Modifier = Part;
    /// The value is its literal, or the target of its branch.
    type Deferred = (Inst, Chip);
    type Forms = GpuForms;

    const WORD_BYTES: u8 = 2;
    const SAVED_ALIGN: i32 = 4;
    const ALIGNS_BY_LOGARITHM: bool = false;
    const SEMICOLON_STARTS_COMMENT: bool = true;

    fn brackets(&self) -> [&'static str; 2] {
        ["", ""]
    }

    fn instruction(program: &mut Program, cursor: Cursor) -> Result<()> {
        instruction::read(program, cursor)
    }

    fn directive(_: &mut Program, _: &str, _: &mut Cursor) -> Result<bool> {
        Ok(false)
    }

    fn suffix(_: &mut Program, value: Value, cursor: &mut Cursor) -> Result<Value> {
        Ok(PARTS.iter().find(|(name, _)| cursor.eat(name)).map_or(value, |&(_, modifier)| Value { modifier, ..value }))
    }

    fn dwarf_number(_: &str) -> Option<u16> {
        None
    }

    fn data_relocation(part: Part, width: u8, is_relative: bool) -> Option<u32> {
        const ABS64: u32 = 3;
        const REL32: u32 = 4;
        const REL64: u32 = 5;
        match (part, width, is_relative) {
            (_, 4, false) => Some(part as u32),
            (Part::Absolute, 8, false) => Some(ABS64),
            (Part::Absolute, 4, true) => Some(REL32),
            (Part::Absolute, 8, true) => Some(REL64),
            _ => None,
        }
    }

    fn write(writer: &mut Writer<Self>, (mut inst, chip): (Inst, Chip), value: Value, out: &mut Stream) -> Result<()> {
        if let Arg::Block(_) = inst.args[0] {
            let is_near =
                value.constant == 0 && writer.largest_distance(value).is_some_and(|bytes| bytes < (1 << 17) - 8);
            let label = writer.local_label(value, out).filter(|_| is_near && value.minus.is_none());
            inst.args[0] = Arg::Block(label.ok_or("a branch must go to a local label of this text, within 128 KiB")?.0);
        } else if value.plus.is_some() && value.minus.is_none() {
            let symbol = writer.symbol(Value { modifier: Part::Absolute, ..value }, out)?;
            let addend = value.constant.try_into().map_err(|_| "the value is out of range")?;
            inst.reference = Some(Reference { part: value.modifier, symbol, addend });
        } else {
            let encoded = inst.encode(&chip)?;
            encoded.words().iter().rev().skip(1).rev().for_each(|word| out.bytes(&word.to_le_bytes()));
            return writer.store(value, 4, None, out);
        }
        Ok(write_inst(out, &inst, &chip)?)
    }
}
