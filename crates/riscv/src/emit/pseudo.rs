//! The code of the instructions that are no single row.

use lowr_codegen::Error;
use lowr_codegen::emit::buffer::CodeLabel;
use lowr_codegen::mir::{Anchor, InstFlags, MInst, Reg, opcode};
use lowr_ir::Type;

use super::Writer;
use crate::features::Features;
use crate::isa::{Branch, Inst, Opcode, rounding};
use crate::machine::{Mode, pseudo};
use crate::registers::{FLOAT, RA, SCRATCH, SP, VECTOR, ZERO};

impl Writer<'_> {
    /// `rest` is what follows `inst` in its block, and loses the instructions that are written with it.
    #[inline]
    pub(super) fn pseudo(&mut self, inst: &MInst, rest: &mut &[MInst]) -> Result<(), Error> {
        let ([first, second], edges) = (self.first(inst), self.function.edges_of(self.at.block));
        match inst.opcode {
            opcode::COPY | opcode::SPILL | opcode::RELOAD if VECTOR.contains(first) => {
                self.move_vector(inst, first, second)
            }
            opcode::COPY => self.copy(first, second),
            opcode::SPILL | opcode::RELOAD => self.move_slot(inst, first),
            opcode::DEFINE | opcode::UNREACHABLE => {}
            opcode::JUMP | opcode::INVOKE => self.jump(edges[0].target),
            pseudo::BRANCH => {
                let test = Branch { opcode: inst.test(), left: first, right: second };
                let inverts = self.at.inverts(edges);
                self.out.branch(
                    if inverts { test.inverted() } else { test },
                    CodeLabel(edges[usize::from(inverts)].target),
                );
                self.jump(edges[usize::from(!inverts)].target);
            }
            pseudo::SELECT => self.select(inst, rest),
            pseudo::JUMP_TABLE => {
                self.out.settle_table(inst.imm as usize, edges);
                self.out.access(Opcode::JALR, ZERO, first, 0);
            }
            pseudo::CALL => self.transfer(inst, RA, first),
            pseudo::RETURN | pseudo::TAIL_CALL => {
                if self.at.leaves_frame() {
                    self.frame.epilogue(&mut self.out);
                }
                self.transfer(inst, ZERO, if inst.opcode == pseudo::RETURN { RA } else { first });
            }
            pseudo::INTEGER => self.out.load_integer(first, inst.imm),
            pseudo::FLOAT => self.float(first, inst.imm, inst.offset),
            pseudo::ADDRESS => {
                let (base, offset, reference) = self.address(inst, second, first);
                self.out.inst(&Inst { reference, ..Inst::new(Opcode::ADDI, [first, base], offset) });
            }
            pseudo::ROUND => self.round(inst),
            pseudo::ALLOCATE => self.frame.allocate(&mut self.out, first, inst.imm),
            pseudo::SET_STACK => self.copy(SP, first),
            pseudo::READ => self.copy(first, Reg(inst.imm as u8)),
            pseudo::COMPARE_EXCHANGE => self.compare_exchange(inst),
            pseudo::UPDATE => self.update(inst),
            pseudo::ASSEMBLY => return self.assembly(inst),
            other => unreachable!("{other:#x} is no opcode"),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn copy(&mut self, to: Reg, from: Reg) {
        if FLOAT.contains(to) {
            self.out.op(Opcode::FSGNJ_S.in_format(Type::float(self.out.features.flen())), [to, from, from], 0);
        } else {
            self.out.op(Opcode::ADDI, [to, from], 0);
        }
    }

    #[inline]
    fn move_slot(&mut self, inst: &MInst, reg: Reg) {
        let (features, word) = (self.out.features, self.out.features.xlen() / 8);
        let general = [Opcode::load(word, true), Opcode::store(word)];
        let opcodes = if FLOAT.contains(reg) { Opcode::float_accesses(features.flen() / 8) } else { general };
        let (base, offset) = self.frame.reach(&mut self.out, inst.anchor, 0);
        self.out.access(opcodes[usize::from(inst.opcode == opcode::SPILL)], reg, base, offset);
    }

    #[inline]
    fn jump(&mut self, target: u32) {
        if self.at.next != Some(target) {
            self.out.jump(CodeLabel(target));
        }
    }

    fn transfer(&mut self, inst: &MInst, link: Reg, target: Reg) {
        match inst.anchor {
            Anchor::Symbol(symbol) if self.is_far(symbol) => {
                self.load_far_address(SCRATCH, symbol, 0);
                self.out.access(Opcode::JALR, link, SCRATCH, 0);
            }
            Anchor::Symbol(symbol) => self.out.call(link, if link == RA { RA } else { SCRATCH }, symbol, 0),
            _ => self.out.access(Opcode::JALR, link, target, 0),
        }
    }

    /// The test that skips the move of a select, and the registers of that move.
    fn skip_of(&self, inst: &MInst) -> (Branch, Reg, Reg) {
        let [result, _, source, left, right] = self.first(inst);
        let test = Branch { opcode: inst.test(), left, right };
        (if inst.flags.contains(InstFlags::COMMUTED) { test } else { test.inverted() }, result, source)
    }

    /// Selects in a row share a branch.
    fn select(&mut self, inst: &MInst, rest: &mut &[MInst]) {
        let ((skip, mut result, source), end) = (self.skip_of(inst), self.out.new_label());
        self.out.branch(skip, end);
        self.copy(result, source);
        while let Some(next) = rest.first().filter(|next| next.opcode == pseudo::SELECT)
            && let (test, to, from) = self.skip_of(next)
            && test == skip
            && result != skip.left
            && result != skip.right
        {
            self.out.mark();
            self.copy(to, from);
            (*rest, result) = (&rest[1..], to);
        }
        self.out.bind(end);
    }

    fn float(&mut self, reg: Reg, bits: i64, bytes: i32) {
        let opcode = match bytes {
            2 => Opcode::FMV_H_X,
            4 => Opcode::FMV_W_X,
            _ if self.out.features.contains(Features::RV64) => Opcode::FMV_D_X,
            _ => Opcode::FCVT_D_W,
        };
        if bits != 0 {
            self.out.load_integer(SCRATCH, bits);
        }
        self.out.op(opcode, [reg, if bits == 0 { ZERO } else { SCRATCH }], 0);
    }

    /// A number that may have a fraction goes through an integer. Any other is whole already, or a NaN.
    fn round(&mut self, inst: &MInst) {
        let ([result, value, limit], ty, end) =
            (self.first(inst), Type::float(8 * inst.imm as u32), self.out.new_label());
        let [to_integer, from_integer] =
            if ty == Type::F64 { [Opcode::FCVT_L_S, Opcode::FCVT_S_L] } else { [Opcode::FCVT_W_S, Opcode::FCVT_S_W] };
        self.out.op(Opcode::FSGNJX_S.in_format(ty), [result, value, value], 0);
        self.out.op(Opcode::FLT_S.in_format(ty), [SCRATCH, result, limit], 0);
        self.out.branch(Branch { opcode: Opcode::BEQ, left: SCRATCH, right: ZERO }, end);
        self.out.op(to_integer.in_format(ty), [SCRATCH, value], inst.variant());
        self.out.op(from_integer.in_format(ty), [result, SCRATCH], rounding::DYNAMIC as i32);
        self.out.bind(end);
        self.out.op(Opcode::FSGNJ_S.in_format(ty), [result, result, value], 0);
    }
}
