//! Turning a line of text into an action and a record of the registers that it uses.

use crate::chip::Chip;
use crate::float::{DOUBLE, SINGLE};
use crate::hazards::Traits;
use crate::image::Image;
use crate::listing::Line;
use crate::memory::Memory;
use crate::operations::Type;
use crate::syntax::{Syntax, Value};
use crate::waits::Queue;
use crate::wave::{A0, M0, Place, Register, SCC, SINK, V0, Wave, register_name};
use crate::{Result, access, alu, control, lanes, matrix, ones};

pub type Action = Box<dyn Fn(&mut Wave, &mut Memory) -> Result<()>>;

/// What a family's decoder returns: nothing for another family's instruction.
pub type Decoding = Result<Option<Action>>;

pub fn action(run: impl Fn(&mut Wave, &mut Memory) -> Result<()> + 'static) -> Decoding {
    Ok(Some(Box::new(run)))
}

pub struct Instruction {
    pub usage: Usage,
    pub action: Action,
}

pub enum Decoded {
    Fixed(Instruction),
    /// Its registers depend on m0, so it holds for this one execution.
    Indexed(Instruction),
}

/// What the checks need to know about an instruction. A vector instruction's use of exec is left implicit.
#[derive(Default)]
pub struct Usage {
    pub traits: Traits,
    pub reads: Vec<Register>,
    pub writes: Vec<Register>,
    pub scalars_read: u128,
    pub scalars_written: u128,
    /// The reads with hazards of their own: a lane selector, a store's data or a matrix accumulator.
    pub special: std::ops::Range<Register>,
    /// The reads and the write that touch only 16 bits, with the first of those.
    pub halves_read: Vec<(Register, u32)>,
    pub half_written: Option<u32>,
    /// The queue in whose order the results arrive.
    pub ordered_in: Option<Queue>,
    /// Wait states beyond the first that the instruction fills.
    pub idle: u64,
    /// The passes that a matrix instruction takes.
    pub passes: u64,
}

pub struct Decoder<'a> {
    pub chip: Chip,
    pub lanes: usize,
    pub syntax: Syntax<'a>,
    pub usage: Usage,
    /// The relocated encoding's first and last dwords.
    pub first_dword: u32,
    last_dword: u32,
    /// How far m0 displaces each operand's registers.
    displacements: [usize; 4],
}

impl Decoder<'_> {
    pub fn value(&self, index: usize) -> Result<Value> {
        Ok(match self.syntax.operand(index)?.value {
            Value::Registers(first, count) => {
                let moved = first + self.displacements.get(index).unwrap_or(&0);
                if first < SCC && moved + count > SCC {
                    return Err("m0 indexes beyond the SGPRs".into());
                }
                Value::Registers(moved, count)
            }
            Value::Symbolic => Value::Literal(self.last_dword.into()),
            value => value,
        })
    }

    pub fn immediate(&self, index: usize) -> Result<i64> {
        match self.value(index)? {
            Value::Integer(value) => Ok(value),
            Value::Literal(value) => Ok(value as i64),
            _ => Err("unknown instruction form".into()),
        }
    }

    pub fn reads(&mut self, first: Register, count: usize) -> Place {
        self.usage.reads.extend(first..first + count);
        Place::Registers(first, count)
    }

    pub fn writes(&mut self, first: Register, count: usize) -> Register {
        self.usage.writes.extend((first..first + count).filter(|_| first != SINK));
        first
    }

    /// The registers that an operand names, not yet noted as read or written.
    pub fn registers(&self, index: usize) -> Result<(Register, usize)> {
        match self.value(index)? {
            Value::Registers(first, 2..) if first >= V0 && first % 2 == 1 && self.chip.has_unified_registers() => {
                Err("a register tuple must start at an even register".into())
            }
            Value::Registers(first, count) => Ok((first, count)),
            Value::Null => Ok((SINK, 1)),
            _ => Err("unknown instruction form".into()),
        }
    }

    pub fn source_tuple(&mut self, index: usize) -> Result<(Register, usize)> {
        let (first, count) = self.registers(index)?;
        self.reads(first, count);
        Ok((first, count))
    }

    pub fn result(&mut self, index: usize, dwords: usize) -> Result<Register> {
        Ok(self.writes(self.registers(index)?.0, dwords))
    }

    /// An operand read as `ty`, which decides what a constant means.
    pub fn source(&mut self, index: usize, ty: Type) -> Result<Place> {
        let wide = ty.bits == 64;
        Ok(Place::Constant(match self.value(index)? {
            Value::Registers(..) => return Ok(self.reads(self.registers(index)?.0, ty.dwords())),
            Value::Integer(value) => value as u64 & ones(32 * ty.dwords() as u32),
            // LLVM prints 1/(2π) a little below the constant's value.
            Value::Float(value) if wide && (0.15..0.16).contains(&value) => 0x3fc4_5f30_6dc9_c882,
            Value::Float(value) => ty.format.unwrap_or(if wide { DOUBLE } else { SINGLE }).nearest(value),
            Value::Literal(value) if wide && ty.format.is_some() && value >> 32 == 0 => value << 32,
            Value::Literal(value) if wide && ty.format.is_some() => value,
            Value::Literal(value) if wide && ty.signed => value as i32 as u64,
            Value::Literal(value) => value & ones(32),
            Value::Null | Value::Symbolic => 0,
        }))
    }
}

pub fn decode(line: &Line, image: &Image, wave: &Wave) -> Result<Decoded> {
    let mut decoder = Decoder {
        chip: wave.chip,
        lanes: wave.lanes,
        syntax: Syntax::new(line.text.split("::").next().unwrap_or_default()),
        usage: Usage::default(),
        first_dword: image.dword(line.address)?,
        last_dword: image.dword(line.address + line.size - 4)?,
        displacements: [0; 4],
    };
    let indexed = displace(&mut decoder, wave)?;
    let action = match line.text.split_once("::") {
        Some((_, second)) => alu::decode_dual(&mut decoder, Syntax::new(second))?,
        None => [control::decode, lanes::decode, matrix::decode, access::decode, alu::decode]
            .into_iter()
            .find_map(|family: fn(&mut Decoder) -> Decoding| family(&mut decoder).transpose())
            .transpose()?,
    };
    let action = action.ok_or("unknown instruction")?;
    if let Some(modifier) = decoder.syntax.modifiers.first() {
        return Err(format!("unknown modifier {modifier}"));
    }

    let mut usage = decoder.usage;
    for &register in usage.reads.iter().chain(&usage.writes) {
        let (file, granted) = if register >= A0 { (A0, wave.budget.agprs) } else { (V0, wave.budget.vgprs) };
        if register >= file + granted {
            return Err(format!("{} is beyond the descriptor's count, {granted}", register_name(register)));
        }
    }
    let set = |list: &[Register]| list.iter().filter(|&&each| each < SCC).fold(0, |set, each| set | 1u128 << each);
    (usage.scalars_read, usage.scalars_written) = (set(&usage.reads), set(&usage.writes));
    let instruction = Instruction { usage, action };
    Ok(if indexed { Decoded::Indexed(instruction) } else { Decoded::Fixed(instruction) })
}

/// Applies m0 to the operands of a relative move, or of any vector instruction in indexing mode.
fn displace(decoder: &mut Decoder, wave: &Wave) -> Result<bool> {
    let (name, m0) = (decoder.syntax.name, wave.scalars[M0] as usize);
    if let Some(which) = name.get(2..).and_then(|name| name.strip_prefix("movrel")?.split('_').next()) {
        decoder.displacements[..2].copy_from_slice(&['d', 's'].map(|side| if which.contains(side) { m0 } else { 0 }));
        decoder.usage.traits |= Traits::RELATIVE;
    } else if wave.indexed_operands != 0 && name.starts_with("v_") {
        for (index, bit) in [3, 0, 1, 2].into_iter().enumerate().take(decoder.syntax.operands.len()) {
            if wave.indexed_operands >> bit & 1 == 1 && matches!(decoder.value(index)?, Value::Registers(V0.., _)) {
                decoder.displacements[index] = m0 & 0xff;
            }
        }
    } else {
        return Ok(false);
    }
    decoder.reads(M0, 1);
    Ok(true)
}
