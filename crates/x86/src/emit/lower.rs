//! The instruction that a machine instruction with a row stands for.

use lowr_codegen::mir::{Anchor, InstFlags, MInst, Operand, Reg};

use super::Writer;
use crate::isa::{self, Access, Bank, Field, Inst, Mem, Modifier, Opcode, Prefix, Reference, Segment};
use crate::machine::{Form, Mode};
use crate::registers::physical;

impl Writer<'_> {
    #[inline]
    pub(super) fn lower(&self, inst: &MInst, opcode: Opcode) -> Inst {
        let (operands, form) = (self.function.operands_of(inst), inst.form());
        let mut out =
            Inst { cond: inst.test().cond, scheme: self.scheme, imm: inst.imm, ..Inst::new(opcode, inst.size()) };
        let (has_memory, mut next) = (form.contains(Form::MEMORY), 0);
        for (position, operand) in opcode.row().operands().iter().enumerate() {
            match operand.field {
                Field::Immediate | Field::Relative => continue,
                Field::Rm | Field::RmMemory | Field::VectorIndexed if has_memory => continue,
                _ if operand.bank == Bank::X87 => {
                    out.regs[position] = isa::Reg::st(inst.imm as u8);
                    continue;
                }
                _ => {}
            }
            match operands[next].reg {
                Reg::SLOT => out.mem = Some(self.address(inst, &[])),
                reg => out.regs[position] = physical(reg),
            }
            next += 1;
            if operand.access == Access::ReadWrite {
                if position == 0 {
                    out.source = physical(operands[next].reg);
                }
                next += 1;
            }
        }
        if has_memory {
            out.mem = Some(self.address(inst, &operands[next..]));
        }
        if form.intersects(Form::MASKED | Form::BROADCAST | Form::ROUNDS) {
            out.rounding =
                if form.contains(Form::ROUNDS) { isa::Rounding::ALL[inst.offset as usize] } else { out.rounding };
            (out.zeroing, out.broadcast) = (form.contains(Form::ZEROING), form.contains(Form::BROADCAST));
            out.mask = if form.contains(Form::MASKED) { physical(operands[operands.len() - 1].reg) } else { out.mask };
        }
        if form.intersects(Form::LOCK | Form::REP | Form::NO_TRACK) {
            out.prefix = match () {
                _ if form.contains(Form::LOCK) => Prefix::Lock,
                _ if form.contains(Form::REP) => Prefix::Rep,
                _ => Prefix::NoTrack,
            };
        }
        if let Anchor::Symbol(symbol) = inst.anchor
            && form.contains(Form::SYMBOLIC_IMMEDIATE)
        {
            out.imm_symbol = Some(Reference::new(symbol, inst.modifier()));
        }
        match opcode {
            Opcode::CMP_RM if operands[0].reg == Reg::SLOT => out.opcode = Opcode::CMP_MR,
            Opcode::CMP_MI if inst.imm == 0 && out.mem.is_none() => {
                (out.opcode, out.regs[1]) = (Opcode::TEST_MR, out.regs[0])
            }
            Opcode::CMOV_RM if inst.flags.contains(InstFlags::COMMUTED) => out.cond = out.cond.inverted(),
            Opcode::VPDPBUSD_RRM | Opcode::VPDPBUSDS_RRM | Opcode::VPDPWSSD_RRM | Opcode::VPDPWSSDS_RRM
                if !self.features.contains(crate::features::Features::AVXVNNI) =>
            {
                out.scheme = isa::Scheme::Evex
            }
            _ => {}
        }
        out
    }

    /// `registers` start with those of the address.
    #[inline]
    pub(super) fn address(&self, inst: &MInst, registers: &[Operand]) -> Mem {
        let (form, mut mem) = (inst.form(), Mem::at(isa::Reg::NONE, inst.offset));
        if form.contains(Form::BASE) {
            mem.base = physical(registers[0].reg);
        }
        if form.contains(Form::INDEX) {
            (mem.index, mem.scale_log2) =
                (physical(registers[usize::from(form.contains(Form::BASE))].reg), inst.scale_log2());
            // As a base, rbp and r13 need a displacement.
            if mem.base.number() & 7 == 5 && mem.scale_log2 == 0 && mem.index.bank() == Bank::General {
                (mem.base, mem.index) = (mem.index, mem.base);
            }
        }
        if form.intersects(Form::FS | Form::GS) {
            mem.segment = if form.contains(Form::FS) { Segment::Fs } else { Segment::Gs };
        }
        if let Anchor::Symbol(symbol) = inst.anchor {
            mem.symbol = Some(Reference::new(symbol, inst.modifier()));
            if !form.intersects(Form::BASE | Form::INDEX) && inst.modifier() != Modifier::TpOff {
                mem.base = isa::Reg::RIP;
            }
        } else if let Some((base, offset)) = self.frame.locate(inst.anchor) {
            (mem.base, mem.displacement) = (base, inst.offset.wrapping_add(offset));
        }
        mem
    }
}
