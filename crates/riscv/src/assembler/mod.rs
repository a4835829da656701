//! Inline and module-level assembly.

mod aliases;
mod instruction;
mod operands;

use lowr_codegen::Error;
use lowr_codegen::assemble::{self, Cursor, Expansion, Result, Writer, quoted};
use lowr_codegen::emit::Stream;
use lowr_codegen::mir::Reg;
use lowr_output::{Code, Names, Symbol};
use object::elf::*;

use crate::features::{FeatureSet, Features};
use crate::isa::immediate::{high_part, low_part};
use crate::isa::{Emitter, Inst, Modifier, Opcode, RiscVForms};
use crate::registers;

type Program = assemble::Program<Syntax>;
type Value = assemble::Value<Modifier>;

/// What `$0`, `$1` and so on stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Register(Reg),
    /// The register holds the address.
    Memory(Reg),
    Immediate(i64),
    Symbol(Symbol, i64),
}

/// Assembles one statement of inline assembly, whose `template` is in LLVM's notation.
pub fn inline(out: &mut Emitter, template: &[u8], arguments: &[Argument]) -> std::result::Result<(), Error> {
    let syntax = Syntax { features: out.features, saved: Vec::new() };
    assemble::inline(out, syntax, template, arguments, write_argument)
}

/// Assembles module-level assembly for `Layout`, as text if `names` are given.
pub fn module(features: Features, text: &[u8], names: Option<&Names>) -> std::result::Result<Code, Error> {
    assemble::module(Syntax { features, saved: Vec::new() }, text, names, crate::elf::linker_alignment(features))
}

fn write_argument(out: &mut Expansion, argument: &Argument, modifier: &str) -> Option<()> {
    match (*argument, modifier) {
        (Argument::Register(reg), "" | "z") => out.push(registers::name(reg)),
        (Argument::Register(reg), "N") => out.push((reg.0 % 32).to_string()),
        (Argument::Register(_), "i") => {}
        (_, "i") => out.push("i"),
        (Argument::Memory(reg), "") | (Argument::Register(reg), "a") => {
            out.push(format!("0({})", registers::name(reg)))
        }
        (Argument::Immediate(0), "z") => out.push("zero"),
        (Argument::Immediate(number), "" | "z" | "c") => out.push(number.to_string()),
        (Argument::Immediate(number), "n") => out.push(number.wrapping_neg().to_string()),
        (Argument::Symbol(symbol, addend), "" | "c" | "l") => out.symbol(symbol, "", addend),
        _ => return None,
    }
    Some(())
}

pub struct Syntax {
    features: Features,
    /// What `.option push` has saved.
    saved: Vec<Features>,
}

/// With the features at its place.
#[derive(Clone, Copy)]
pub struct Deferred(Waiting, Features);

#[derive(Clone, Copy)]
enum Waiting {
    /// The value is the immediate at this position.
    Immediate(Inst, usize),
    /// A branch or `jal`.
    Transfer(Inst),
    Call {
        link: Reg,
        through: Reg,
    },
}

impl assemble::Syntax for Syntax {
    type Modifier = Modifier;
    type Deferred = Deferred;
    type Forms = RiscVForms;

    const WORD_BYTES: u8 = 4;
    const SAVED_ALIGN: i32 = 4;
    const ALIGNS_BY_LOGARITHM: bool = true;

    fn brackets(&self) -> [&'static str; 2] {
        ["\t.option\tpush\n", "\t.option\tpop\n"]
    }

    fn instruction(program: &mut Program, mut cursor: Cursor) -> Result<()> {
        let name = cursor.keyword();
        instruction::read(program, &name, cursor)
    }

    fn directive(program: &mut Program, name: &str, cursor: &mut Cursor) -> Result<bool> {
        match name {
            ".option" => program.syntax.option(cursor)?,
            ".insn" => instruction::read_raw(program, std::mem::replace(cursor, Cursor(b"")))?,
            // The object's attributes follow from the features.
            ".attribute" | ".variant_cc" => cursor.0 = &[],
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn suffix(_: &mut Program, value: Value, cursor: &mut Cursor) -> Result<Value> {
        cursor.eat("@plt");
        Ok(value)
    }

    fn dwarf_number(name: &str) -> Option<u16> {
        registers::parse(name).map(registers::dwarf_number)
    }

    fn data_relocation(_: Modifier, width: u8, is_relative: bool) -> Option<u32> {
        match (width, is_relative) {
            (4, true) => Some(R_RISCV_32_PCREL),
            (4, false) => Some(R_RISCV_32),
            (8, false) => Some(R_RISCV_64),
            _ => None,
        }
    }

    fn write(
        writer: &mut Writer<Self>,
        Deferred(waiting, features): Deferred,
        value: Value,
        stream: &mut Stream,
    ) -> Result<()> {
        let mut out = Emitter::new(stream.reborrow(), features);
        if value.minus.is_some() {
            return Err("an instruction cannot hold a difference that is not yet known".into());
        }
        let symbol = match (waiting, value.known()) {
            (Waiting::Immediate(mut inst, position), Some(known)) => {
                inst.args[position] = immediate(&inst, position, known, value.modifier, features)?;
                out.bytes(&inst.encode().to_le_bytes());
                return Ok(());
            }
            (Waiting::Immediate(..), _) if value.is_plain() => {
                return Err("a symbol needs a modifier such as '%lo' here".into());
            }
            _ => writer.symbol(Value { modifier: Modifier::None, ..value }, &mut out)?,
        };
        match (waiting, symbol, i16::try_from(value.constant)) {
            (Waiting::Call { link, through }, ..) => out.call(link, through, symbol, value.constant),
            (Waiting::Transfer(inst), Symbol::Offset(label), Ok(addend))
                if inst.opcode != Opcode::JAL || inst.args[0] == 0 =>
            {
                out.transfer(inst, lowr_codegen::emit::buffer::CodeLabel(label), addend)
            }
            (Waiting::Transfer(inst) | Waiting::Immediate(inst, _), ..) => {
                out.inst(&inst.with(value.modifier.of(symbol, value.constant)))
            }
        }
        Ok(())
    }
}

/// The operand at `position` for a number, or for the part of it that `modifier` names.
fn immediate(inst: &Inst, position: usize, number: i64, modifier: Modifier, features: Features) -> Result<i32> {
    let number = match modifier {
        Modifier::None => number,
        Modifier::High => high_part(number).into(),
        Modifier::Low => low_part(number).into(),
        _ => return Err("the modifier needs a symbol".into()),
    };
    let number = if features.xlen() == 32 && u32::try_from(number).is_ok() { (number as i32).into() } else { number };
    let fits = inst.opcode.row().operands[position].holds(number, features.xlen());
    fits.then_some(number as i32).ok_or_else(|| "the value is out of range".into())
}

impl Syntax {
    fn option(&mut self, cursor: &mut Cursor) -> Result<()> {
        match cursor.keyword().as_str() {
            "push" => self.saved.push(self.features),
            "pop" => self.features = self.saved.pop().ok_or("no options were pushed")?,
            "rvc" => _ = self.features.apply("+c"),
            "norvc" => _ = self.features.apply("-zca"),
            // Code that the linker leaves alone is always right, and elsewhere nothing allows for its shrinking.
            "relax" => {}
            name @ ("pic" | "nopic") => self.features.set(Features::PIC, name == "pic"),
            "norelax" => self.features.remove(Features::RELAX),
            "arch" => {
                while cursor.eat(",") {
                    self.change_extensions(&cursor.field()?)?;
                }
            }
            other => return Err(format!("the option {} is not supported", quoted(other.as_bytes()))),
        }
        self.features = self.features.completed();
        Ok(())
    }

    /// Takes a change such as `+zbb`, or an ISA string.
    fn change_extensions(&mut self, text: &[u8]) -> Result<()> {
        let text = String::from_utf8_lossy(text);
        let changes = match text.strip_prefix(&format!("rv{}", self.features.xlen())) {
            Some(extensions) => {
                self.features &= Features::RV64 | Features::RELAX | Features::PIC;
                crate::features::extensions_of(extensions).join(",")
            }
            None => text.into_owned(),
        };
        self.features
            .apply(&changes)
            .first()
            .map_or(Ok(()), |name| Err(format!("{} is no extension", quoted(name.as_bytes()))))
    }
}
