//! Vector rows, and moves of whole vector registers.

use lowr_codegen::mir::{MInst, Reg, opcode};

use super::Writer;
use crate::isa::{Inst, Kind, Opcode};
use crate::machine::Mode;
use crate::registers::{SCRATCH, V0};
use crate::vector::Control;

impl Writer<'_> {
    pub(super) fn vector_row(&mut self, inst: &MInst, opcode: Opcode) {
        let (mut out, mut registers) = (Inst::new(opcode, [], 0), self.registers(inst));
        for (position, operand) in opcode.row().operands.iter().enumerate() {
            out.args[position] = match operand.kind {
                Kind::Mask => Control::of(inst).is_masked.into(),
                Kind::Carry => 0,
                Kind::Vector if inst.is_zero(position) => V0.0.into(),
                _ if operand.is_register() => registers.take(position).0.into(),
                _ => inst.imm as i32,
            };
        }
        self.out.inst(&out);
    }

    /// A copy, a spill or a reload.
    pub(super) fn move_vector(&mut self, inst: &MInst, reg: Reg, source: Reg) {
        let class = self.function.class(self.function.operands_of(inst)[0].vreg);
        let width_log2 = self.function.registers.info(class).width.ilog2();
        if inst.opcode == opcode::COPY {
            return self.out.op(Opcode::VMV1R_V.plus(width_log2), [reg, source], 0);
        }
        let (base, offset) = self.frame.reach(&mut self.out, inst.anchor, 0);
        if offset != 0 {
            self.out.add_offset(SCRATCH, base, offset);
        }
        let opcode = Opcode::whole_accesses(width_log2)[usize::from(inst.opcode == opcode::SPILL)];
        self.out.op(opcode, [reg, if offset == 0 { base } else { SCRATCH }], 0);
    }
}
