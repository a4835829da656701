//! The patterns for vectors.

mod flags;
mod logic;
mod masks;
mod memory;

use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{Flags, FloatCond, Inst, Op, Type, Value};
use smallvec::SmallVec;

use self::logic::AND_NOT;
use super::operand::Arg;
use super::{Selector, size_of, wide};
use crate::isa::{Field, Opcode};

include!(concat!(env!("OUT_DIR"), "/select_vector.rs"));

/// One of four rows, which take lanes of 8, 16, 32 and 64 bits.
fn by_lane(ty: Type, opcodes: [Opcode; 4]) -> Opcode {
    opcodes[ty.bits().ilog2() as usize - 3]
}

impl Selector<'_> {
    /// Selects an operation that gives a vector, or whose first operand is one.
    pub(super) fn vector(&mut self, root: &Inst) -> Option<VReg> {
        vector(self, root)
    }

    /// An `Op::Intrinsic` whose number is an opcode. It has the operands that the row reads, and the size of the
    /// longest vector among them and the result.
    fn by_row(&mut self, root: &Inst) -> VReg {
        use Opcode::*;
        let (opcode, function) = (Opcode::from_index(root.imm as usize), self.selection.function);
        let operands = function.operands(root);
        let last = operands[operands.len() - 1];
        match opcode {
            KSHIFTRB_KKI | KSHIFTRW_KKI | KSHIFTRD_KKI | KSHIFTRQ_KKI if function[last].imm == 0 => {
                return self.reg(operands[0]);
            }
            KMOVW_KR | KMOVD_KR | KMOVQ_KR if !self.is_mask(root.ty) => return self.by_way_of_mask(root),
            KMOVW_RK | KMOVD_RK | KMOVQ_RK if !self.is_mask(self.ty(last)) => {
                let mask = self.mask_register(last);
                return self.machine(opcode, root.ty, &[mask.into()]);
            }
            KMOVB_KR | KMOVW_KR | KMOVD_KR | KMOVQ_KR if self.sole_load(last).is_some() => {
                return self.machine(
                    self.features.by_length(root.ty, [KMOVB_KM, KMOVW_KM, KMOVD_KM, KMOVQ_KM]),
                    root.ty,
                    &[last.into()],
                );
            }
            KUNPCKBW_KKK if root.ty.lanes() < 16 => return self.join_short_masks(last, operands[0]),
            _ => {}
        }
        let types = operands.iter().map(|&operand| function.ty(operand)).chain([root.ty]);
        let longest = types.max_by_key(|ty| ty.total_bits()).unwrap_or(root.ty);
        let mut args: SmallVec<[Arg; 4]> = operands.iter().map(|&operand| operand.into()).collect();
        if opcode.row().operands().last().is_some_and(|last| last.field == Field::Immediate) {
            args[operands.len() - 1] = Arg::Immediate(function[last].imm as i64);
        }
        self.machine(opcode, longest, &args)
    }

    /// Stores what an `Op::Intrinsic` gives, if its row can.
    pub(super) fn store_row(&mut self, address: super::address::Address, value: Value, bytes: u64) -> Option<()> {
        use Opcode::*;
        let (mut inst, function) = (self.look(value), self.selection.function);
        // The first lane, or the low bits, of a short result.
        while self.once(value) && matches!(inst.op, Op::Extract | Op::Bitcast | Op::Trunc) && self.once(inst.args[0]) {
            (inst.op != Op::Extract || function.constant(inst.args[1]) == Some(0)).then_some(())?;
            inst = self.look(inst.args[0]);
        }
        (inst.op == Op::Intrinsic && inst.imm < Opcode::COUNT as u64 && self.once(value)).then_some(())?;
        let (opcode, operands) = (Opcode::from_index(inst.imm as usize), function.operands(inst));
        let source = self.ty(operands[0]);
        let opcode = match opcode {
            KMOVB_RK | KMOVW_RK | KMOVD_RK | KMOVQ_RK if self.is_mask(source) => {
                self.features.by_length(source, [KMOVB_MK, KMOVW_MK, KMOVD_MK, KMOVQ_MK])
            }
            other => other,
        };
        let target = opcode.row().operands()[0];
        (target.may_be_memory() && u64::from(target.bytes(size_of(source))) == bytes && source.is_vector())
            .then_some(())?;
        let rounding = function[operands[operands.len() - 1]].imm as i64;
        self.machine(opcode, source, &[address.into(), operands[0].into(), rounding.into()]);
        Some(())
    }

    /// Whether an instruction would read `value` from memory if it could.
    pub(super) fn is_memory(&self, value: Value) -> bool {
        let inst = self.look(value);
        match inst.op {
            Op::Shuffle => self.part_of_load(value, inst.ty.store_bytes()).is_some(),
            Op::Splat => self.features.has_masks() && inst.ty.bits() >= 32 && self.splat_load(value).is_some(),
            _ => self.sole_load(value).is_some() || self.is_pooled(value),
        }
    }

    /// Whether a shift by a constant had best read `value` from memory, as only EVEX can.
    fn shifts_memory(&self, value: Value) -> bool {
        self.features.has_masks() && self.part_of_load(value, self.ty(value).store_bytes()).is_some()
    }

    /// A shift reads all 64 bits of its count.
    fn shift_count(&mut self, count: Value) -> VReg {
        let ty = self.ty(count);
        let extended = if ty.bits() < 32 { self.zero_extend(count).into() } else { Arg::Value(count) };
        self.machine(Opcode::MOVD_RM, wide(ty), &[extended])
    }

    /// Combines each lane with its sign bit, or with all the others.
    fn change_sign(&mut self, op: Op, value: Value) -> VReg {
        let ty = self.ty(value);
        let mask = self.sign_mask(ty, op == Op::And);
        self.machine(self.logic_opcode(op, ty, true), ty, &[value.into(), mask])
    }

    fn compare_lanes(&mut self, root: &Inst, opcodes: [Opcode; 2]) -> VReg {
        use FloatCond::*;
        let ([mut left, mut right, _], mut cond) = (root.args, root.float_cond());
        let is_free = self.vex || cond == cond.swapped();
        if if is_free { self.is_memory(left) && !self.is_memory(right) } else { matches!(cond, Ogt | Oge | Ult | Ule) }
        {
            (left, right, cond) = (right, left, cond.swapped());
        }
        if matches!(cond, Ord | Uno) && self.selection.function.constant(right) == Some(0) {
            right = left;
        }
        const PREDICATES: [i64; 16] = [11, 0, 14, 13, 1, 2, 12, 7, 3, 8, 6, 5, 9, 10, 4, 15];
        let mut predicate = PREDICATES[cond as usize];
        // Those that ask for an order raise an exception for a quiet NaN, and bit 4 turns that round.
        let signals = matches!(predicate & 3, 1 | 2);
        if root.flags.contains(Flags::VOLATILE) && signals != root.flags.contains(Flags::SIGNALING) {
            predicate |= 16;
        }
        let ty = self.ty(left);
        let opcode = opcodes[usize::from(ty.bits() == 64)];
        let right = if left == right { self.reg(right).into() } else { right.into() };
        self.machine(opcode, ty, &[left.into(), right, predicate.into()])
    }
}
