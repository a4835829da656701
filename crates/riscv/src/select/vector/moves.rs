//! Moves between lanes, and between lanes and scalars.

use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, Op, Type, Value};

use super::{Count, Input, Lanes, Made};
use crate::isa::Opcode::*;
use crate::select::Selector;
use crate::select::form::Form;
use crate::select::operand::Arg;
use crate::select::rvv::{Length, Source, VectorOp};
use crate::vector::Keeps;

impl Selector<'_> {
    pub(super) fn extract(&mut self, root: &Inst) -> VReg {
        let ([mut vector, index, _], mut ty) = (root.args, self.ty(root.args[0]));
        let lane = self.selection.function.constant(index).filter(|&lane| lane < ty.lanes().into());
        let (source, bytes) = (self.look(vector), root.ty.store_bytes());
        if source.op == Op::Bitcast && (self.once(vector) || self.ty(source.args[0]).bits() == 1) {
            vector = source.args[0];
        }
        if let Some(lane) = lane
            && self.selection.is_foldable_load(vector)
            && self.look(vector).align() >= bytes
            && (lane + 1) * bytes <= self.ty(vector).store_bytes()
        {
            let start = self.address(self.look(vector).args[0]);
            let address = self.beyond(start, (lane * bytes) as u32);
            return self.load_from(address, root.ty, Form::SIGN);
        }
        // No more registers need to slide than hold the lane.
        let least = lane.map(|lane| ty.vector((lane as u32 + 1).max(self.features.least_vlen() / ty.bits())));
        ty = least.filter(|&least| self.shape(least).registers() < self.shape(ty).registers()).unwrap_or(ty);
        let mut vreg = self.lanes(self.ty(vector), Count::Whole).read(vector);
        let mut first = self.lanes(ty, Count::Constant(1));
        if lane != Some(0) {
            vreg = first.emit(VSLIDEDOWN_VX, ty, &[vreg.into(), Arg::Value(index).into()]);
        }
        self.first_element(vreg, ty)
    }

    pub(super) fn first_element(&mut self, vreg: VReg, ty: Type) -> VReg {
        self.lanes(ty, Count::Constant(1)).emit(if ty.is_float() { VFMV_F_S } else { VMV_X_S }, ty, &[vreg.into()])
    }

    /// The instruction that writes the first lane of a vector like `ty`.
    pub(super) fn with_first_element(&mut self, element: Source, ty: Type) -> VectorOp {
        VectorOp::new(VMV_S_X, self.shape(ty), Length::Constant(1), ty, &[element])
    }
}

impl Lanes<'_, '_> {
    pub(super) fn insert_first(&mut self, vector: Value, element: Value) -> VectorOp {
        let op = self.selector.with_first_element(Arg::Value(element).into(), self.ty);
        if self.look(vector).op == Op::Undef { op } else { op.with_passthru(self.exact(vector), Keeps::TAIL) }
    }

    /// Matches a vector of which only the first lane matters, if that is a scalar.
    pub(super) fn leading_scalar(&self, value: Value) -> Option<Value> {
        let inst = self.look(value);
        let is_insertion = inst.op == Op::Insert && self.look(inst.args[0]).op == Op::Undef;
        if is_insertion { Some(inst.args[1]) } else { (inst.op == Op::Splat).then_some(inst.args[0]) }
    }

    pub(super) fn slide_in(&mut self, is_up: bool, vreg: VReg, element: Value) -> VectorOp {
        let opcodes =
            if self.ty.is_float() { [VFSLIDE1DOWN_VF, VFSLIDE1UP_VF] } else { [VSLIDE1DOWN_VX, VSLIDE1UP_VX] };
        let scalar = if self.ty.is_float() { Arg::Reg(self.selector.reg(element)) } else { element.into() };
        self.machine(opcodes[usize::from(is_up)], self.ty, &[vreg.into(), scalar.into()])
    }

    /// Whether the lane is the last that the present length reaches, and the last of the vector.
    pub(super) fn is_last(&self, lane: u64) -> bool {
        !self.ty.is_scalable() && lane + 1 == self.ty.lanes().into() && self.count == Count::Whole
    }

    pub(super) fn slide_up(&mut self, low: Value, high: Value, count: Value) -> VectorOp {
        let high = self.read(high);
        let op = self.machine(VSLIDEUP_VX, self.ty, &[high.into(), Arg::Value(count).into()]);
        if self.look(low).op == Op::Undef { op } else { op.with_passthru(self.exact(low), Keeps::empty()) }
    }

    /// The elements slide in from the top, which is where the whole length ends.
    pub(super) fn build_vector(&mut self, root: &Inst) -> VectorOp {
        let elements = self.selector.selection.function.operands(root);
        let is_undefined = |element: &&Value| self.selector.selection.function[**element].op == Op::Undef;
        let start = elements.iter().take_while(is_undefined).count().min(elements.len() - 1);
        let repeats =
            elements[start..].iter().take_while(|each| **each == elements[start] || is_undefined(each)).count();
        let mut whole = self.selector.lanes(self.ty, Count::Whole);
        let first = whole.machine(VMV_V_V, root.ty, &[Arg::Value(elements[start]).into()]);
        elements[start + repeats..].iter().fold(first, |op, &element| {
            let vreg = whole.selector.vector(op);
            whole.slide_in(false, vreg, element)
        })
    }

    pub(super) fn gather(&mut self, vector: Value, indices: Value) -> VectorOp {
        let (source, numbers) = (self.read_all(vector), self.look(indices));
        let index: Input = match numbers.op {
            Op::Const if numbers.imm <= i32::MAX as u64 => (numbers.imm as i64).into(),
            Op::Splat => self.index(numbers.args[0]).into(),
            _ => {
                let vreg = self.apart_from(indices, source.into());
                let opcode = if numbers.ty.bits() == self.ty.bits() { VRGATHER_VV } else { VRGATHEREI16_VV };
                return self.machine(opcode, self.ty, &[source.into(), vreg.into()]);
            }
        };
        self.machine(VRGATHER_VV, self.ty, &[source.into(), index])
    }

    /// A splat of a lane needs no scalar register.
    pub(super) fn broadcast_lane(&mut self, vector: Value, index: Value) -> VectorOp {
        let source = self.read_all(vector);
        self.machine(VRGATHER_VV, self.ty, &[source.into(), Arg::Value(index).into()])
    }

    pub(super) fn interleave(&mut self, root: &Inst) -> Made {
        let parts = self.selector.selection.function.operands(root);
        let (part, result) = (self.look(parts[0]).ty, self.ty);
        let &[even, odd] = parts else { return self.interleave_in_memory(parts).into() };
        if 2 * part.bits() > self.selector.features.elen() {
            return self.interleave_in_memory(parts).into();
        }
        // `even + odd + odd * (2^SEW - 1)` puts `odd` in the upper half.
        let mut half = self.selector.lanes(part, Count::Whole);
        let is_zero = |value: Value| {
            half.look(value).op == Op::Undef || half.look(value).op == Op::Const && half.look(value).imm == 0
        };
        if is_zero(odd) {
            let even = half.read(even);
            return VectorOp { result, ..half.machine(VWADDU_VV, part, &[even.into(), 0.into()]) }.into();
        }
        let (even, odd) = (half.read(even), half.read(odd));
        let sum = half.machine(VWADDU_VV, part, &[even.into(), odd.into()]);
        let sum = half.step(sum, result);
        VectorOp { result, ..half.machine(VWMACCU_VV, part, &[(-1).into(), odd.into()]) }
            .with_passthru(sum, Keeps::empty())
            .into()
    }

    pub(super) fn deinterleave(&mut self, whole: Value, field: u64) -> VectorOp {
        let factor = self.look(whole).ty.lanes() / self.ty.lanes();
        let vreg = self.selector.lanes(self.look(whole).ty, Count::Whole).read(whole);
        if factor == 2 && 2 * self.ty.bits() <= self.selector.features.elen() {
            return self.machine(VNSRL_WV, self.ty, &[vreg.into(), (field as i64 * i64::from(self.ty.bits())).into()]);
        }
        self.deinterleave_in_memory(vreg, factor, field as u32)
    }
}
