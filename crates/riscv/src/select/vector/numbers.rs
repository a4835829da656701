//! The arithmetic that takes more than a line of the patterns.

use lowr_codegen::mir::{MInst, VReg};
use lowr_ir::{Flags, FloatCond, Inst, IntCond, Op, Type, Value};

use super::{Count, Input, Lanes, Made, Predicate};
use crate::features::Features;
use crate::isa::Opcode::{self, *};
use crate::isa::rounding;
use crate::machine::Mode;
use crate::select::operand::Arg;
use crate::select::rvv::{Source, VectorOp};
use crate::vector::Keeps;

const FFLAGS: i64 = 1;

impl Lanes<'_, '_> {
    /// The type with lanes of half the width.
    pub(super) fn narrow(&self) -> Type {
        self.ty.with_int_bits(self.ty.bits() / 2)
    }

    /// Whether a widening instruction would save an extension.
    pub(super) fn either_varies(&self, first: Value, second: Value) -> bool {
        self.varies(first) || self.varies(second)
    }

    pub(super) fn varies(&self, value: Value) -> bool {
        let inst = self.look(value);
        inst.ty.is_vector() && !self.is_uniform(value)
    }

    pub(super) fn extension(&mut self, is_signed: bool, source: Value, ty: Type) -> VectorOp {
        let (steps, vreg) = ((ty.bits() / self.look(source).ty.bits()).ilog2() - 1, self.read(source));
        self.machine(if is_signed { VSEXT_VF2 } else { VZEXT_VF2 }.plus(steps), ty, &[vreg.into()])
    }

    /// An instruction whose first operand is as wide as its result.
    pub(super) fn wide(&mut self, opcode: Opcode, first: Value, second: Source) -> VectorOp {
        let first = self.apart_from(first, second);
        self.machine(opcode, self.narrow(), &[first.into(), second.into()])
    }

    pub(super) fn narrowing(&mut self, opcode: Opcode, first: Value, amount: Source) -> VectorOp {
        let first = self.apart_from(first, amount);
        self.machine(opcode, self.ty, &[first.into(), amount.into()])
    }

    /// Matches the amount of a shift that is then truncated, if it needs no vector of the wide lanes.
    pub(super) fn short_amount(&self, value: Value) -> Option<Value> {
        let value = self.amount(value);
        (self.is_uniform(value) || self.signed(value).or(self.unsigned(value)).is_some()).then_some(value)
    }

    pub(super) fn as_amount(&mut self, value: Value) -> Source {
        self.scalar(value).map_or_else(|| self.half(value), |scalar| Arg::Value(scalar).into())
    }

    /// Matches a value that is clamped to the signed numbers of half its width.
    pub(super) fn clamped(&self, value: Value) -> Option<Value> {
        let (ty, mut inner) = (self.look(value).ty, value);
        let most = ty.mask() >> (ty.bits() / 2 + 1);
        let order = if self.look(value).op == Op::SMin { [Op::SMin, Op::SMax] } else { [Op::SMax, Op::SMin] };
        for op in order {
            let (inst, limit) = (self.look(inner), if op == Op::SMin { most } else { !most & ty.mask() });
            inner = (inst.op == op && self.selector.selection.function.constant(inst.args[1]) == Some(limit))
                .then_some(inst.args[0])?;
        }
        Some(inner)
    }

    pub(super) fn compare(&mut self, cond: IntCond, left: Value, right: Value) -> VectorOp {
        let opcode = match cond {
            IntCond::Eq => VMSEQ_VV,
            IntCond::Ne => VMSNE_VV,
            IntCond::Ult => VMSLTU_VV,
            IntCond::Ule => VMSLEU_VV,
            IntCond::Slt => VMSLT_VV,
            IntCond::Sle => VMSLE_VV,
            _ => return self.compare(cond.swapped(), right, left),
        };
        self.machine(opcode, self.look(left).ty, &[left.into(), right.into()])
    }

    /// The tests for equality are quiet and the others signal, so a constrained comparison may need help.
    pub(super) fn compare_floats(&mut self, inst: &Inst) -> VectorOp {
        let (cond, ty, [mut left, mut right, _]) = (inst.float_cond(), self.look(inst.args[0]).ty, inst.args);
        if matches!(cond, FloatCond::Ogt | FloatCond::Oge) {
            (left, right) = (right, left);
        }
        let opcode = match cond {
            FloatCond::Oeq => VMFEQ_VV,
            FloatCond::Une => VMFNE_VV,
            FloatCond::Olt | FloatCond::Ogt => VMFLT_VV,
            _ => VMFLE_VV,
        };
        let is_quiet = matches!(opcode, VMFEQ_VV | VMFNE_VV);
        if !inst.flags.contains(Flags::VOLATILE) || is_quiet != inst.flags.contains(Flags::SIGNALING) {
            return self.machine(opcode, ty, &[left.into(), right.into()]);
        }
        let (test, pairs) =
            if is_quiet { (VMFLE_VV, [[left, right], [right, left]]) } else { (VMFEQ_VV, [[left; 2], [right; 2]]) };
        let both = pairs.map(|pair| {
            let op = self.machine(test, ty, &pair.map(Input::from));
            self.step(op, self.ty).into()
        });
        let joined = self.machine(if opcode == VMFNE_VV { VMNAND_MM } else { VMAND_MM }, self.ty, &both);
        if is_quiet {
            return joined;
        }
        let ordered = self.selector.vector(joined);
        self.machine(opcode, ty, &[left.into(), right.into()]).with_mask(ordered).with_passthru(ordered, Keeps::MASKED)
    }

    pub(super) fn classify(&mut self, value: Value, classes: u64) -> VectorOp {
        let (ty, vreg) = (self.look(value).ty, self.read(value));
        let wanted = i64::from((classes as u16).rotate_right(2) & 0xff | (classes as u16 & 3) << 8);
        let class = self.emit(VFCLASS_V, ty, &[vreg.into()]);
        if wanted.count_ones() == 1 {
            return self.machine(VMSEQ_VV, ty, &[class.into(), wanted.into()]);
        }
        let found = self.emit(VAND_VV, ty, &[class.into(), wanted.into()]);
        self.machine(VMSNE_VV, ty, &[found.into(), 0.into()])
    }

    /// A division whose disabled lanes are divided by one.
    pub(super) fn guarded_division(
        &mut self,
        opcode: Opcode,
        dividend: Value,
        condition: Value,
        divisor: Value,
    ) -> VectorOp {
        let Predicate { mask, count } = self.predicate(condition);
        let has_tail = count != Count::Whole;
        let zeros = matches!(opcode, VREM_VV | VREMU_VV).then(|| self.emit(VMV_V_V, self.ty, &[0.into()]));
        let mut inner = self.within(count);
        let mut op = inner.machine(opcode, inner.ty, &[dividend.into(), divisor.into()]);
        let Some(zeros) = zeros else { return inner.keeping(op, mask, has_tail, dividend) };
        op.mask = mask.map_or(VReg::NONE, |mask| inner.exact(mask));
        op.with_passthru(zeros, Keeps::all())
    }

    /// `adds` overwrites the addend, and `multiplies` a factor. That operand is best which dies here.
    pub(super) fn multiply_add(&mut self, adds: Opcode, multiplies: Opcode, [x, y, z]: [Value; 3]) -> VectorOp {
        let selection = &self.selector.selection;
        let dies =
            |value: Value| selection.use_count(value) == 1 && !selection.is_outside_loop(value) && self.varies(value);
        // The first argument lies where the result is returned.
        let is_better = |factor: Value| match () {
            _ if self.kept == z || self.kept == factor => self.kept == factor && factor != z,
            _ => {
                dies(factor)
                    && (!dies(z)
                        || factor < z && self.look(z).op == Op::Param && !selection.is_edge_argument(selection.root))
            }
        };
        let order = if self.kept == y || y < x && self.kept != x { [(y, x), (x, y)] } else { [(x, y), (y, x)] };
        let (opcode, kept, inputs) = match order.into_iter().find(|&(factor, _)| is_better(factor)) {
            Some((factor, other)) => (multiplies, factor, [other.into(), self.read(z).into()]),
            None => (adds, z, [x.into(), y.into()]),
        };
        self.machine(opcode, self.ty, &inputs).with_passthru(self.exact(kept), Keeps::empty())
    }

    pub(super) fn accumulate(&mut self, opcode: Opcode, addend: Value, x: Source, y: Source) -> VectorOp {
        self.machine(opcode, self.narrow(), &[x.into(), y.into()]).with_passthru(self.exact(addend), Keeps::empty())
    }

    /// Matches a product that may join a sum with these flags.
    pub(super) fn is_contracted(&self, sum: &Inst, product: Value) -> bool {
        (sum.flags & self.look(product).flags).contains(Flags::CONTRACT) && self.once(product)
    }

    pub(super) fn fused(&mut self, mut operands: [Value; 3], mut negates: [bool; 2]) -> VectorOp {
        for (index, operand) in operands.iter_mut().enumerate() {
            if self.look(*operand).op == Op::FNeg {
                *operand = self.look(*operand).args[0];
                negates[index / 2] ^= true;
            }
        }
        let ([x, y, z], form) = (operands, [[0, 2], [3, 1]][usize::from(negates[0])][usize::from(negates[1])]);
        if let (Some(x), Some(y)) = (self.promoted(x), self.promoted(y))
            && self.either_varies(x, y)
        {
            let (x, y) = (self.short(x), self.short(y));
            return self.accumulate(VFWMACC_VV.plus(2 * form), z, x, y);
        }
        let bfloat = |value: Value| {
            let inst = self.look(value);
            (inst.op == Op::FpExt && self.look(inst.args[0]).ty.element() == Type::BF16).then_some(inst.args[0])
        };
        if let (Some(x), Some(y)) = (bfloat(x), bfloat(y))
            && form == 0
            && self.has(Features::ZVFBFWMA)
        {
            let (x, y) = (self.read(x), self.read(y));
            return self.accumulate(VFWMACCBF16_VV, z, x.into(), y.into());
        }
        self.multiply_add(VFMACC_VV.plus(2 * form), VFMADD_VV.plus(2 * form), operands)
    }

    /// Converts to an integer and back, in the lanes that are small enough to have a fraction.
    pub(super) fn round(&mut self, root: &Inst, mode: i64) -> Made {
        let (ty, mut value) = (self.ty, self.exact(root.args[0]));
        let limit = [0x6400, 0x4b00_0000, 0x4330 << 48][ty.bits().ilog2() as usize - 4];
        let limit = self.selector.float_constant(ty.element(), limit, self.selector.selection.scope());
        if root.has_effect() {
            // A signalling NaN must come out quiet.
            let is_nan = self.machine(VMFNE_VV, ty, &[value.into(), value.into()]);
            let is_nan = self.step(is_nan, ty.as_bool());
            let quiet = self.machine(VFADD_VV, ty, &[value.into(), value.into()]);
            value = self.step(quiet.with_mask(is_nan).with_passthru(value, Keeps::MASKED), ty);
        }
        let saved = (root.has_effect() && root.op == Op::NearbyInt)
            .then(|| self.selector.build(MInst::new(CSRRS as u16), CSRRS, &[FFLAGS.into(), 0.into()]));
        let size = self.emit(VFSGNJX_VV, ty, &[value.into(), value.into()]);
        let is_small = self.machine(VMFLT_VV, ty, &[size.into(), Arg::Reg(limit).into()]);
        let is_small = self.step(is_small, ty.as_bool());
        let (opcode, mode) =
            if mode == rounding::TO_ZERO { (VFCVT_RTZ_X_F_V, rounding::DYNAMIC) } else { (VFCVT_X_F_V, mode) };
        let whole = [opcode, VFCVT_F_X_V].into_iter().fold(value, |value, opcode| {
            let op = self.machine(opcode, ty, &[value.into()]).with_mask(is_small);
            self.step(VectorOp { rounding: mode as u8, ..op }, ty)
        });
        if let Some(saved) = saved {
            self.selector.build(MInst::new(CSRRW as u16).with_zero(0), CSRRW, &[FFLAGS.into(), saved.into()]);
        }
        let signed = self.machine(VFSGNJ_VV, ty, &[whole.into(), value.into()]);
        signed.with_mask(is_small).with_passthru(value, Keeps::MASKED).into()
    }

    /// `opcodes` narrow, keep the width, and widen.
    pub(super) fn convert(&mut self, opcodes: [Opcode; 3], source: Value) -> VectorOp {
        let (from, vreg) = (self.look(source).ty, self.read(source));
        let opcode = opcodes[(self.ty.bits().ilog2() + 1 - from.bits().ilog2()) as usize];
        self.machine(opcode, if from.bits() < self.ty.bits() { from } else { self.ty }, &[vreg.into()])
    }

    /// The instruction saturates, but takes a NaN for the greatest number.
    pub(super) fn without_nans(&mut self, converted: VectorOp, source: Value) -> VectorOp {
        let (converted, vreg) = (self.selector.vector(converted), self.read(source));
        let is_nan = self.machine(VMFNE_VV, self.look(source).ty, &[vreg.into(), vreg.into()]);
        let is_nan = self.step(is_nan, self.ty.as_bool());
        self.machine(VMERGE_VVM, self.ty, &[converted.into(), 0.into()]).with_mask(is_nan)
    }

    /// From a double to 16 bits, rounding to odd first makes it round once.
    pub(super) fn shorten(&mut self, source: Value) -> VectorOp {
        let mut vreg = self.read(source);
        if self.look(source).ty.bits() > 2 * self.ty.bits() {
            vreg = self.emit(VFNCVT_ROD_F_F_W, self.ty.with_element(Type::F32), &[vreg.into()]);
        }
        self.machine(
            if self.ty.element() == Type::BF16 { VFNCVTBF16_F_F_W } else { VFNCVT_F_F_W },
            self.ty,
            &[vreg.into()],
        )
    }
}

pub const TO_SIGNED: [Opcode; 3] = [VFNCVT_RTZ_X_F_W, VFCVT_RTZ_X_F_V, VFWCVT_RTZ_X_F_V];
pub const TO_UNSIGNED: [Opcode; 3] = [VFNCVT_RTZ_XU_F_W, VFCVT_RTZ_XU_F_V, VFWCVT_RTZ_XU_F_V];
pub const TO_ROUNDED: [Opcode; 3] = [VFNCVT_X_F_W, VFCVT_X_F_V, VFWCVT_X_F_V];
pub const FROM_SIGNED: [Opcode; 3] = [VFNCVT_F_X_W, VFCVT_F_X_V, VFWCVT_F_X_V];
pub const FROM_UNSIGNED: [Opcode; 3] = [VFNCVT_F_XU_W, VFCVT_F_XU_V, VFWCVT_F_XU_V];
