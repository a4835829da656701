//! Reductions.

use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{Flags, Inst, Op, Type, Value};

use super::{Count, Lanes, Predicate};
use crate::isa::Opcode::{self, *};
use crate::select::Selector;
use crate::select::operand::Arg;
use crate::select::rvv::Source;
use crate::vector::Keeps;

/// The bits of a lane that changes nothing, where that is a constant.
fn neutral(op: Op, ty: Type) -> Option<u64> {
    match op {
        Op::Add | Op::Or | Op::Xor | Op::UMax => Some(0),
        Op::And | Op::UMin => Some(ty.mask()),
        Op::FAdd | Op::SMax => Some(ty.mask() ^ ty.mask() >> 1),
        Op::SMin => Some(ty.mask() >> 1),
        _ => None,
    }
}

fn opcode(root: &Inst) -> Opcode {
    match root.reduction() {
        Op::Add => VREDSUM_VS,
        Op::And => VREDAND_VS,
        Op::Or => VREDOR_VS,
        Op::Xor => VREDXOR_VS,
        Op::UMin => VREDMINU_VS,
        Op::SMin => VREDMIN_VS,
        Op::UMax => VREDMAXU_VS,
        Op::SMax => VREDMAX_VS,
        Op::FAdd if root.op == Op::Reduce || root.flags.contains(Flags::REASSOC) => VFREDUSUM_VS,
        Op::FAdd => VFREDOSUM_VS,
        Op::MinNum | Op::MinimumNum => VFREDMIN_VS,
        _ => VFREDMAX_VS,
    }
}

impl Selector<'_> {
    pub(super) fn reduce(&mut self, root: &Inst) -> VReg {
        let vector = root.args[root.op.arity() - 1];
        let mut whole = self.lanes(self.ty(vector), Count::Whole);
        if root.ty == Type::I1 {
            return whole.reduce_mask(root.reduction(), vector);
        }
        let (inst, function) = (whole.look(vector), whole.selector.selection.function);
        if root.op == Op::Reduce
            && root.reduction() == Op::Add
            && inst.op == Op::Select
            && !root.ty.is_vector()
            && [inst.args[1], inst.args[2]].map(|each| function.constant(each)) == [Some(1), Some(0)]
        {
            return whole.count_enabled(inst.args[0]);
        }
        let is_neutral = |filler: Value| {
            function.constant(filler).is_some_and(|bits| Some(bits) == neutral(root.reduction(), root.ty))
                || root.op == Op::ReduceOrdered
                    && !matches!(root.reduction(), Op::Add | Op::Xor | Op::FAdd)
                    && whole.scalar(filler) == Some(root.args[0])
        };
        let (Predicate { mask, count }, vector) = match inst.op {
            Op::Select if is_neutral(inst.args[2]) => (whole.predicate(inst.args[0]), inst.args[1]),
            _ => (Predicate::ALL, vector),
        };
        let result = whole.within(count).reduce_lanes(root, vector, mask);
        if root.ty.is_vector() { result } else { self.first_element(result, root.ty.vector(1)) }
    }
}

impl Lanes<'_, '_> {
    fn reduce_lanes(&mut self, root: &Inst, vector: Value, mask: Option<Value>) -> VReg {
        let (single, op, inst) = (root.ty.vector(1), root.reduction(), self.look(vector));
        let is_doubled = || self.look(inst.args[0]).ty.bits() * 2 == inst.ty.bits() && self.once(vector);
        let (opcode, vector) = match (opcode(root), inst.op) {
            (VREDSUM_VS, Op::SExt) if is_doubled() => (VWREDSUM_VS, inst.args[0]),
            (VREDSUM_VS, Op::ZExt) if is_doubled() => (VWREDSUMU_VS, inst.args[0]),
            (VFREDUSUM_VS, Op::FpExt) if self.promoted(vector).is_some() => (VFWREDUSUM_VS, inst.args[0]),
            (VFREDOSUM_VS, Op::FpExt) if self.promoted(vector).is_some() => (VFWREDOSUM_VS, inst.args[0]),
            (opcode, _) => (opcode, vector),
        };
        let lanes = self.read(vector);
        let repeats_first = mask.is_none() && self.count == Count::Whole && !matches!(op, Op::Add | Op::Xor | Op::FAdd);
        let start = match root.op {
            Op::ReduceOrdered if root.ty.is_vector() => self.selector.reg(root.args[0]),
            Op::Reduce if repeats_first => lanes,
            _ => {
                let first: Source = match root.op {
                    Op::ReduceOrdered => Arg::Value(root.args[0]).into(),
                    _ => self.number(root.ty.sign_extend(neutral(op, root.ty).unwrap_or(0))),
                };
                let op = self.selector.with_first_element(first, single);
                self.selector.vector(op)
            }
        };
        let mut op = self.machine(opcode, self.look(vector).ty, &[lanes.into(), start.into()]);
        op.mask = mask.map_or(VReg::NONE, |mask| self.exact(mask));
        // With a length of zero, the instruction writes nothing.
        self.step(if self.count == Count::Whole { op } else { op.with_passthru(start, Keeps::empty()) }, single)
    }

    pub(super) fn count_enabled(&mut self, condition: Value) -> VReg {
        let Predicate { mask, count } = self.predicate(condition);
        let mut inner = self.within(if mask.is_some() { count } else { Count::Whole });
        let vreg = inner.read(mask.unwrap_or(condition));
        inner.emit(VCPOP_M, inner.ty, &[vreg.into()])
    }

    fn reduce_mask(&mut self, op: Op, mask: Value) -> VReg {
        if matches!(op, Op::And | Op::Mul | Op::UMin | Op::SMax) {
            let vreg = self.read(mask);
            let clear = self.emit(VMNAND_MM, self.ty, &[vreg.into(), vreg.into()]);
            let count = self.emit(VCPOP_M, self.ty, &[clear.into()]);
            return self.selector.op(SLTIU, count, 1);
        }
        let count = self.count_enabled(mask);
        if matches!(op, Op::Add | Op::Xor) {
            self.selector.op(ANDI, count, 1)
        } else {
            self.selector.op(SLTU, 0, count)
        }
    }
}
