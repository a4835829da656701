//! Instructions as text, which LLVM's assembler turns into the same bytes as the encoder.

mod memory;
pub(crate) mod words;

use std::fmt::{self, Write};

use lowr_output::Symbol;

use self::words::*;
use super::{Arg, Control, Flags, Format, Inst, Kind, Operand, Part, Reference, Role, Type, Unit, literal, op, reg};
use crate::features::Generation::*;
use crate::features::{Chip, Features};

/// Where text goes. `Symbol::Offset` is the label of a block.
pub trait Listing: Write {
    fn symbol(&mut self, symbol: Symbol);
}

impl Listing for String {
    fn symbol(&mut self, symbol: Symbol) {
        _ = match symbol {
            Symbol::Offset(label) => write!(self, ".L{label}"),
            _ => write!(self, "{symbol:?}"),
        }
    }
}

/// Shows a register or a tuple of so many dwords.
pub struct Register(pub u16, pub u32);

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let &Self(number, dwords) = self;
        let (prefix, first) = match number {
            0..reg::SGPRS => ("s", number),
            reg::TTMP0..reg::M0 => ("ttmp", number - reg::TTMP0),
            reg::V0..reg::A0 => ("v", number - reg::V0),
            reg::A0.. => ("a", number - reg::A0),
            _ => {
                let fits = |named: &&(&str, u16, u32)| named.1 == number && (named.2 == 0 || named.2 == dwords);
                return f.write_str(REGISTERS.iter().find(fits).map_or("?", |named| named.0));
            }
        };
        if dwords <= 1 {
            write!(f, "{prefix}{first}")
        } else {
            write!(f, "{prefix}[{first}:{}]", u32::from(first) + dwords - 1)
        }
    }
}

struct Printer<'a> {
    inst: &'a Inst,
    chip: &'a Chip,
    out: &'a mut dyn Listing,
    /// What goes before the next operand.
    separator: &'static str,
}

impl Inst {
    /// Writes the instruction, with no tab before it or newline after. `format` is the one that it is encoded in.
    pub fn print(&self, chip: &Chip, format: Format, out: &mut dyn Listing) {
        _ = Printer { inst: self, chip, out, separator: " " }.instruction(format);
    }

    /// Writes a dual instruction.
    pub fn print_dual(&self, second: &Inst, chip: &Chip, out: &mut dyn Listing) {
        for (inst, before) in [(self, ""), (second, " :: ")] {
            _ = write!(out, "{before}v_dual_{}", &inst.row().spelling(chip)[2..]);
            let mut printer = Printer { inst, chip, out, separator: " " };
            let is_shown = |(_, operand): &(usize, &Operand)| operand.role != Role::Tied && operand.kind != Kind::Mask;
            _ = inst
                .row()
                .operands()
                .iter()
                .enumerate()
                .filter(is_shown)
                .try_for_each(|(index, _)| printer.operand(index));
        }
    }

    /// The text, for a message, even if there is no encoding.
    pub fn describe(&self, chip: &Chip) -> String {
        let mut text = String::new();
        self.print(chip, self.encode(chip).map_or(Format::Absent, |encoded| encoded.format), &mut text);
        text
    }
}

impl Printer<'_> {
    fn instruction(&mut self, format: Format) -> fmt::Result {
        let (inst, row) = (self.inst, self.inst.row());
        let own = self.chip.format(inst.op);
        let has_two = own.is_short_valu()
            && !row.has(Flags::SHORT)
            && inst.op != op::V_NOP
            && !matches!(inst.op, op::V_READLANE_B32 | op::V_WRITELANE_B32);
        let suffix = match inst.mods.control {
            Control::Sdwa(_) => "_sdwa",
            Control::Dpp(_) | Control::Dpp8 { .. } if format.is_short_valu() => "_dpp",
            Control::Dpp(_) | Control::Dpp8 { .. } => "_e64_dpp",
            _ if own.is_short_valu() && format == Format::Vop3 => "_e64",
            _ if has_two && format == own => "_e32",
            _ => "",
        };
        write!(self.out, "{}{suffix}", row.spelling(self.chip))?;
        match row.unit {
            Unit::Pseudo | Unit::Salu | Unit::Branch => self.scalar(),
            Unit::Valu | Unit::Transcendental | Unit::Matrix | Unit::LdsDirect => self.vector(),
            _ => self.memory(),
        }
    }

    fn separate(&mut self) -> fmt::Result {
        self.out.write_str(std::mem::replace(&mut self.separator, ", "))
    }

    fn word(&mut self, word: impl fmt::Display) -> fmt::Result {
        self.separate()?;
        write!(self.out, "{word}")
    }

    fn flag(&mut self, is_set: bool, name: &str) -> fmt::Result {
        if is_set { write!(self.out, " {name}") } else { Ok(()) }
    }

    fn number(&mut self, name: &str, value: impl Into<i64>) -> fmt::Result {
        match value.into() {
            0 => Ok(()),
            value => write!(self.out, " {name}:{value}"),
        }
    }

    fn list(&mut self, name: &str, values: impl IntoIterator<Item = u32>) -> fmt::Result {
        write!(self.out, " {name}:")?;
        for (index, value) in values.into_iter().enumerate() {
            write!(self.out, "{}{value}", if index == 0 { '[' } else { ',' })?;
        }
        self.out.write_char(']')
    }

    /// The bits of `mask` at `positions`, unless it has the value `usual`.
    fn bits(&mut self, name: &str, mask: u8, usual: u8, positions: impl Iterator<Item = usize>) -> fmt::Result {
        if mask == usual { Ok(()) } else { self.list(name, positions.map(|at| u32::from(mask >> at & 1))) }
    }

    fn operand(&mut self, index: usize) -> fmt::Result {
        self.separate()?;
        self.value(index)
    }

    fn value(&mut self, index: usize) -> fmt::Result {
        let (arg, operand) = (self.inst.args[index], self.inst.row().operands()[index]);
        match (arg, operand.kind) {
            (Arg::None, _) => self.out.write_str("off"),
            (Arg::Reg(number), _) => write!(self.out, "{}", Register(number, self.inst.dwords(index, self.chip))),
            (Arg::Block(block), _) => {
                self.out.symbol(Symbol::Offset(block));
                Ok(())
            }
            (Arg::Literal(bits), _) => write!(self.out, "lit({bits:#x})"),
            (Arg::Symbol, _) => self.inst.reference.map_or(Ok(()), |reference| self.reference(reference)),
            (Arg::Imm(bits), Kind::Immediate | Kind::Label) => match operand.ty {
                Type::Attribute => write!(self.out, "attr{}.{}", bits >> 2, CHANNELS[bits as usize & 3]),
                Type::Slot => self.out.write_str(SLOTS[bits as usize % 3]),
                Type::B32 if operand.kind == Kind::Immediate && self.inst.row().operands()[0].ty != Type::F16 => {
                    write!(self.out, "{bits:#x}")
                }
                _ if bits < 10 => write!(self.out, "{bits}"),
                _ => write!(self.out, "{:#x}", bits & 0xffff),
            },
            _ => self.constant(arg.bits().unwrap_or(0), operand.ty),
        }
    }

    fn constant(&mut self, bits: u64, ty: Type) -> fmt::Result {
        match self.chip.inline_code(bits, ty) {
            Some(code @ 128..=192) => write!(self.out, "{}", code - 128),
            Some(code @ 193..=208) => write!(self.out, "-{}", code - 192),
            Some(248) if matches!(ty, Type::B64 | Type::F64) => self.out.write_str("0.15915494309189532"),
            Some(code) if ty != Type::PackedB16 => self.out.write_str(FLOATS[usize::from(code - 240)]),
            _ if ty == Type::F64 && f64::from_bits(bits).is_finite() => {
                write!(self.out, "{:.16e}", f64::from_bits(bits))
            }
            // llvm-mc would make some of these inline, although such a constant has 32 bits here.
            _ if ty == Type::F16 && self.chip.generation < Gfx8 => write!(self.out, "lit({:#x})", bits as u16),
            _ => write!(self.out, "{:#x}", literal(bits, ty).map_or(bits, u64::from)),
        }
    }

    fn reference(&mut self, Reference { part, symbol, addend }: Reference) -> fmt::Result {
        // The distance to a label needs no relocation.
        if matches!((symbol, part), (Symbol::Offset(_), Part::RelativeLow | Part::RelativeHigh)) {
            self.out.write_str("(")?;
            self.out.symbol(symbol);
            let half = if part == Part::RelativeLow { "&4294967295" } else { ">>32" };
            return write!(self.out, "-.{:+}){half}", i64::from(addend) - 4);
        }
        self.out.symbol(symbol);
        self.out.write_str(PARTS.iter().find(|named| named.1 == part).map_or("", |named| named.0))?;
        if addend == 0 { Ok(()) } else { write!(self.out, "{addend:+}") }
    }

    fn scalar(&mut self) -> fmt::Result {
        match (self.inst.op, self.inst.args[0]) {
            (op::S_WAITCNT, Arg::Imm(bits)) if self.chip.waitcnt(self.chip.waitcnt_fields(bits)) == bits => {
                let (counts, limits) = (self.chip.waitcnt_fields(bits), self.chip.waitcnt_fields(0xffff));
                for index in (0..3).filter(|&index| counts[index] != limits[index] || counts == limits) {
                    write!(self.out, " {}({})", COUNTERS[index], counts[index])?;
                }
                Ok(())
            }
            (op::S_WAITCNT_VSCNT..=op::S_WAITCNT_LGKMCNT, _) => self.word("null").and_then(|()| self.operand(0)),
            _ => {
                let count = self.inst.row().operands().iter().filter(|operand| operand.role != Role::Tied).count();
                (0..count).try_for_each(|index| self.operand(index))
            }
        }
    }

    fn vector(&mut self) -> fmt::Result {
        let (inst, row, mods) = (self.inst, self.inst.row(), self.inst.mods);
        let is_packed = self.chip.format(inst.op) == Format::Vop3p && !row.has(Flags::MIXES);
        let sext = if let Control::Sdwa(sdwa) = mods.control { sdwa.sext } else { 0 };
        let mut sources = 0;
        for (index, operand) in row.operands().iter().enumerate() {
            if operand.role == Role::Tied || inst.args[index] == Arg::None && operand.is_optional {
                continue;
            }
            if operand.ty == Type::B8 {
                self.number("bitop3", inst.args[index].bits().unwrap_or(0) as u32)?;
                continue;
            }
            let is_source = operand.role == Role::Source && operand.kind != Kind::Mask;
            let [neg, abs, sext] =
                [mods.neg, mods.abs, sext].map(|mask| is_source && !is_packed && mask >> sources & 1 != 0);
            sources += usize::from(is_source);
            // A minus sign would become part of a number.
            let (open, close) = match (neg, abs, inst.args[index]) {
                _ if sext => ("sext(", ")"),
                (true, true, _) => ("-|", "|"),
                (false, true, _) => ("|", "|"),
                (true, false, Arg::Reg(_)) => ("-", ""),
                (true, false, _) => ("neg(", ")"),
                _ => ("", ""),
            };
            self.word(open)?;
            self.value(index)?;
            self.out.write_str(close)?;
        }
        self.selections(sources, is_packed)?;
        self.flag(mods.clamp, "clamp")?;
        if self.chip.format(inst.op) == Format::Vinterp {
            self.bits("op_sel", mods.op_sel, 0, 0..4)?;
        }
        self.flag(mods.omod != 0, OUTPUT_MODIFIERS[usize::from(mods.omod & 3)])?;
        self.control()
    }

    /// `op_sel` in its many spellings, and the rest of a packed instruction's lists.
    fn selections(&mut self, sources: usize, is_packed: bool) -> fmt::Result {
        let (inst, row, mods) = (self.inst, self.inst.row(), self.inst.mods);
        let (count, is_sr) = (sources.min(3), matches!(inst.op, op::V_CVT_SR_FP8_F32 | op::V_CVT_SR_BF8_F32));
        match self.chip.format(inst.op) {
            Format::Vinterp => Ok(()),
            Format::Vop3p => {
                match row.has(Flags::WMMA) && row.tied().is_some() {
                    true => self.number("index_key", mods.op_sel)?,
                    false => self.bits("op_sel", mods.op_sel, 0, 0..count)?,
                }
                let usual = if row.has(Flags::MIXES) || row.unit == Unit::Matrix { 0 } else { 7 };
                self.bits("op_sel_hi", mods.op_sel_hi_flip ^ usual, usual, 0..count)?;
                if is_packed {
                    self.bits("neg_lo", mods.neg, 0, 0..count)?;
                    self.bits("neg_hi", mods.neg_hi, 0, 0..count)?;
                }
                Ok(())
            }
            _ if row.has(Flags::INTERPOLATES) => self.flag(mods.op_sel != 0, "high"),
            _ if is_sr && self.chip.generation < Gfx12 => self.bits("op_sel", mods.op_sel << 2, 0, 0..4),
            _ if is_sr || matches!(inst.op, op::V_CVT_F32_FP8 | op::V_CVT_F32_BF8) => {
                self.number("byte_sel", mods.op_sel)
            }
            _ if row.has(Flags::PERMUTES) && row.results == 2 => {
                self.number("bound_ctrl", mods.op_sel >> 1)?;
                self.number("fi", mods.op_sel & 1)
            }
            _ if row.has(Flags::PERMUTES) => self.bits("op_sel", mods.op_sel, 0, 0..2),
            _ => {
                let count = if self.chip.accepted(inst.op).op_sel & 4 != 0 { 3 } else { count };
                self.bits("op_sel", mods.op_sel, 0, (0..count).chain([3]))
            }
        }
    }

    fn control(&mut self) -> fmt::Result {
        let (row, format) = (self.inst.row(), self.chip.format(self.inst.op));
        match self.inst.mods.control {
            Control::Dpp(dpp) => {
                let control = u32::from(dpp.control);
                match LANE_PATTERNS.iter().rfind(|pattern| pattern.1 <= dpp.control) {
                    None => self.list("quad_perm", (0..4).map(|lane| control >> (2 * lane) & 3))?,
                    Some(&("row_share", ..)) if self.chip.generation < Gfx10 => {
                        write!(self.out, " row_newbcast:{}", control & 15)?
                    }
                    Some(&(name, _, None)) => self.flag(true, name)?,
                    Some(&(name, base, Some(least))) => write!(self.out, " {name}:{}", dpp.control - base + least)?,
                }
                write!(self.out, " row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask)?;
                self.number("bound_ctrl", dpp.bound_ctrl)?;
                self.number("fi", dpp.fetch_inactive)
            }
            Control::Dpp8 { lanes, fetch_inactive } => {
                self.list("dpp8", (0..8).map(|lane| lanes >> (3 * lane) & 7))?;
                self.number("fi", fetch_inactive)
            }
            Control::Sdwa(sdwa) => {
                if format != Format::Vopc && !row.has(Flags::BYTES) {
                    let (select, unused) = (SELECTS[sdwa.result as usize].0, UNUSED[sdwa.unused as usize].0);
                    write!(self.out, " dst_sel:{select} dst_unused:{unused}")?;
                }
                (0..1 + usize::from(format != Format::Vop1)).try_for_each(|index| {
                    write!(self.out, " src{index}_sel:{}", SELECTS[sdwa.sources[index] as usize].0)
                })
            }
            Control::Matrix { cbsz, abid, blgp } => {
                self.number("cbsz", cbsz)?;
                self.number("abid", abid)?;
                match row.has(Flags::DGEMM) && self.chip.has(Features::GFX940) {
                    true => self.bits("neg", blgp, 0, 0..3),
                    false => self.number("blgp", blgp),
                }
            }
            Control::Waits { count, .. } if format == Format::Vinterp => self.number("wait_exp", count),
            Control::Waits { count, .. } if self.chip.generation == Gfx11 => self.number("wait_vdst", count),
            Control::Waits { count, vm_vsrc } => {
                self.number("wait_va_vdst", count)?;
                self.number("wait_vm_vsrc", vm_vsrc)
            }
            _ => Ok(()),
        }
    }
}
