//! The AT&T spelling of an instruction.

use std::fmt;

use lowr_output::Text;

use super::inst::sign_extend;
use super::{Bank, Field, Inst, Mem, Operand, Prefix, Reference, Reg, Rounding, Scheme, Segment, Size, Traits};

/// Writes the line of `inst`.
pub(super) fn print(inst: &Inst, text: &mut Text) {
    let (opcode, size) = inst.shortest_row();
    let mut printer =
        Printer { inst: &Inst { opcode, size, ..*inst }, scheme: inst.encoded_scheme(), text, separator: "\t" };
    printer.mnemonic();
    printer.operands();
    text.push("\n");
}

/// Writes `symbol@modifier+addend`.
pub(super) fn print_reference(reference: Reference, addend: i64, text: &mut Text) {
    text.symbol(reference.symbol);
    text.push(reference.modifier.suffix());
    if addend != 0 {
        write!(text, "{addend:+}");
    }
}

impl Mem {
    pub(crate) fn has_registers(&self) -> bool {
        self.base.is_some() || self.index.is_some()
    }

    /// Spells `(base,index,scale)`, where a vector index has `vector_bytes`.
    pub(crate) fn registers(self, vector_bytes: u8) -> impl fmt::Display {
        let bytes = if self.narrow { 4 } else { 8 };
        fmt::from_fn(move |f| {
            f.write_str(if self.has_registers() { "(" } else { "" })?;
            if self.base.is_some() {
                write!(f, "%{}", self.base.name(bytes))?;
            }
            if self.index.is_some() {
                let index = self.index.name(if self.index.bank() == Bank::Vector { vector_bytes } else { bytes });
                write!(f, ",%{index}{}", ["", ",2", ",4", ",8"][usize::from(self.scale_log2)])?;
            }
            f.write_str(if self.has_registers() { ")" } else { "" })
        })
    }
}

struct Printer<'a, 't> {
    inst: &'a Inst,
    scheme: Scheme,
    text: &'a mut Text<'t>,
    separator: &'static str,
}

impl Printer<'_, '_> {
    fn mnemonic(&mut self) {
        let Inst { opcode, size, prefix, .. } = *self.inst;
        let row = opcode.row();
        self.text.push("\t");
        if prefix != Prefix::None {
            write!(self.text, "{} ", prefix.name());
        }
        let name = opcode.mnemonic(self.scheme, size);
        let looks_like_vex = || opcode.needs(Scheme::Vex, size).is_some() && name == opcode.mnemonic(Scheme::Vex, size);
        if self.scheme == Scheme::Evex && !self.inst.needs_evex() && looks_like_vex() {
            self.text.push("{evex} ");
        } else if self.scheme == Scheme::Vex && row.has(Traits::VEX_ON_REQUEST) {
            self.text.push("{vex} ");
        }
        name.into_iter().for_each(|part| self.text.push(part));
        if row.has(Traits::CONDITIONAL) {
            self.text.push(self.inst.cond.name());
        }
        if row.has(Traits::SIZE_SUFFIX) || self.needs_length() {
            self.text.push(size.suffix());
        }
    }

    /// Whether the operands leave the length of the vector in memory open.
    fn needs_length(&self) -> bool {
        let row = self.inst.opcode.row();
        row.has(Traits::LENGTH_SUFFIX)
            && self.scheme != Scheme::Legacy
            && self.inst.mem.is_some()
            && !self.inst.broadcast
            && (self.inst.size != Size::S512 || row.operands()[0].bank == Bank::Mask)
    }

    fn separate(&mut self) {
        self.text.push(std::mem::replace(&mut self.separator, ", "));
    }

    fn operands(&mut self) {
        let (inst, row) = (self.inst, self.inst.opcode.row());
        let mut rounding = inst.rounding;
        for (position, &operand) in row.operands().iter().enumerate().rev() {
            // The rounding follows an immediate or general source, and precedes the vectors.
            if rounding != Rounding::None && operand.bank == Bank::Vector {
                self.separate();
                write!(self.text, "{{{}}}", std::mem::replace(&mut rounding, Rounding::None).name());
            }
            if position == 0 && self.scheme != Scheme::Legacy && row.has(Traits::SPLITS) {
                self.operand(operand, inst.source);
            }
            self.operand(operand, inst.regs[position]);
        }
        if inst.mask.is_some() {
            write!(self.text, " {{%{}}}{}", inst.mask.name(8), if inst.zeroing { " {z}" } else { "" });
        }
    }

    fn operand(&mut self, operand: Operand, reg: Reg) {
        let (inst, row) = (self.inst, self.inst.opcode.row());
        self.separate();
        if row.has(Traits::INDIRECT) {
            self.text.push("*");
        }
        if let Some(bank) = operand.system_bank() {
            return write!(self.text, "%{}", bank.names()[usize::from(reg.0)]);
        }
        match (operand.field, &inst.mem) {
            (Field::Immediate | Field::Relative, _) => self.immediate(operand),
            (Field::Fixed(Reg::ST0), _) => self.text.push("%st"),
            (Field::Fixed(fixed), _) => self.register(fixed, operand.bytes(inst.size)),
            (_, Some(mem)) if operand.may_be_memory() => self.memory(mem, operand.bytes(inst.size)),
            _ => self.register(reg, row.register_bytes(operand, inst.size)),
        }
    }

    fn register(&mut self, reg: Reg, bytes: u8) {
        write!(self.text, "%{}", reg.name(bytes));
    }

    fn immediate(&mut self, operand: Operand) {
        let Inst { imm, size, .. } = *self.inst;
        if operand.field == Field::Immediate {
            self.text.push("$");
        }
        match (self.inst.imm_symbol, operand.bytes(size)) {
            (Some(reference), _) => print_reference(reference, imm, self.text),
            (None, 1) => write!(self.text, "{}", imm as u8),
            (None, bytes) => write!(self.text, "{}", sign_extend(imm, bytes)),
        }
    }

    fn memory(&mut self, mem: &Mem, bytes: u8) {
        if mem.segment != Segment::None {
            write!(self.text, "%{}:", mem.segment.name());
        }
        match mem.symbol {
            Some(reference) => print_reference(reference, mem.displacement.into(), self.text),
            None if mem.displacement != 0 || !mem.has_registers() => write!(self.text, "{}", mem.displacement),
            None => {}
        }
        write!(self.text, "{}", mem.registers(bytes));
        if self.inst.broadcast {
            write!(self.text, "{{1to{}}}", bytes / self.inst.opcode.element_bytes());
        }
    }
}
