//! The loops of `lr` and `sc`. Nothing else may touch memory inside them, so they are made after allocation.

use lowr_codegen::emit::buffer::CodeLabel;
use lowr_codegen::mir::{MInst, Reg};
use lowr_ir::RmwOp;

use super::Writer;
use crate::isa::{Branch, Opcode};
use crate::machine::Mode;
use crate::registers::{SCRATCH, ZERO};

impl Writer<'_> {
    /// The variant holds the ordering of the load, and above it that of the store.
    fn load_reserved(&mut self, inst: &MInst, old: Reg, address: Reg) -> CodeLabel {
        let again = self.out.here();
        self.out.op(Opcode::LR_W.plus(u32::from(inst.imm == 8)), [old, address], inst.variant() & 3);
        again
    }

    fn store_conditional(&mut self, inst: &MInst, new: Reg, address: Reg, again: CodeLabel) {
        self.out.op(Opcode::SC_W.plus(u32::from(inst.imm == 8)), [SCRATCH, new, address], inst.variant() >> 2);
        self.out.branch(Branch { opcode: Opcode::BNE, left: SCRATCH, right: ZERO }, again);
    }

    /// The register that holds `old` with the bits of `mask`, if there is one, taken from `new`.
    fn merge(&mut self, old: Reg, new: Reg, mask: Reg) -> Reg {
        if mask == ZERO {
            return new;
        }
        self.out.op(Opcode::XOR, [SCRATCH, old, new], 0);
        self.out.op(Opcode::AND, [SCRATCH, SCRATCH, mask], 0);
        self.out.op(Opcode::XOR, [SCRATCH, SCRATCH, old], 0);
        SCRATCH
    }

    fn field(&mut self, old: Reg, mask: Reg) -> Reg {
        if mask == ZERO {
            return old;
        }
        self.out.op(Opcode::AND, [SCRATCH, old, mask], 0);
        SCRATCH
    }

    pub(super) fn compare_exchange(&mut self, inst: &MInst) {
        let ([old, expected, new, address, mask], end) = (self.first(inst), self.out.new_label());
        let again = self.load_reserved(inst, old, address);
        let seen = self.field(old, mask);
        self.out.branch(Branch { opcode: Opcode::BNE, left: seen, right: expected }, end);
        let new = self.merge(old, new, mask);
        self.store_conditional(inst, new, address, again);
        self.out.bind(end);
    }

    /// A signed comparison of part of a word has the field's sign bit as a last operand, and flips it on both sides.
    pub(super) fn update(&mut self, inst: &MInst) {
        let ([old, operand, address, mask, sign], rmw) = (self.first(inst), RmwOp::from_byte(inst.offset as u8));
        let again = self.load_reserved(inst, old, address);
        let opcode = match rmw {
            RmwOp::Xchg => None,
            RmwOp::Add => Some(Opcode::ADD),
            RmwOp::Sub => Some(Opcode::SUB),
            RmwOp::And | RmwOp::Nand => Some(Opcode::AND),
            RmwOp::Or => Some(Opcode::OR),
            RmwOp::Xor => Some(Opcode::XOR),
            _ => return self.update_extreme(inst, rmw, [old, operand, address, mask, sign], again),
        };
        if let Some(opcode) = opcode {
            self.out.op(opcode, [SCRATCH, old, operand], 0);
        }
        if rmw == RmwOp::Nand {
            self.out.op(Opcode::XORI, [SCRATCH, SCRATCH], -1);
        }
        let new = self.merge(old, opcode.map_or(operand, |_| SCRATCH), mask);
        self.store_conditional(inst, new, address, again);
    }

    fn update_extreme(
        &mut self,
        inst: &MInst,
        rmw: RmwOp,
        [old, operand, address, mask, sign]: [Reg; 5],
        again: CodeLabel,
    ) {
        let (seen, [replace, store]) = (self.field(old, mask), [(); 2].map(|()| self.out.new_label()));
        if sign != ZERO {
            self.out.op(Opcode::XOR, [SCRATCH, SCRATCH, sign], 0);
        }
        let opcode = if matches!(rmw, RmwOp::Min | RmwOp::Max) && mask == ZERO { Opcode::BLT } else { Opcode::BLTU };
        let (left, right) = if matches!(rmw, RmwOp::Max | RmwOp::UMax) { (seen, operand) } else { (operand, seen) };
        self.out.branch(Branch { opcode, left, right }, replace);
        self.out.op(Opcode::ADDI, [SCRATCH, old], 0);
        self.out.jump(store);
        self.out.bind(replace);
        self.out.op(Opcode::XOR, [SCRATCH, operand, sign], 0);
        self.merge(old, SCRATCH, mask);
        self.out.bind(store);
        self.store_conditional(inst, SCRATCH, address, again);
    }
}
