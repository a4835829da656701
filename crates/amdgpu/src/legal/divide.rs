//! Integer division of up to 64 bits. There is no divider, but there is a float reciprocal that is within one ulp.

use lowr_codegen::legalize::{High, Rewriter};
use lowr_ir::{Inst, IntCond, Op, Type, Value};

use super::Expander;
use super::float::single;
use crate::isa::op as Opcode;

include!(concat!(env!("OUT_DIR"), "/legal_divide.rs"));

/// Up to here a float quotient that errs upward on purpose never reaches the next integer.
const SHORT_BITS: u32 = 20;
/// Up to here the operands are exact as floats, and their quotient is within one.
const FLOAT_BITS: u32 = 24;

pub(super) fn expand(cx: &mut Expander, inst: &Inst) -> Option<Value> {
    let (is_signed, is_quotient) = (matches!(inst.op, Op::SDiv | Op::SRem), matches!(inst.op, Op::UDiv | Op::SDiv));
    let high = if is_signed { High::SIGN } else { High::ZERO };
    let bits = cx.significant_bits(inst.args[0], high).max(cx.significant_bits(inst.args[1], high)).min(inst.ty.bits());
    let ty = if bits <= 32 { Type::I32 } else { Type::I64 };
    let [x, y] = [0, 1].map(|index| cx.resize(inst.args[index], ty, high));
    let unsigned = if is_quotient { Op::UDiv } else { Op::URem };
    if bits <= SHORT_BITS || !is_signed {
        let result = cx.divide(inst.op, x, y, bits)?;
        return Some(cx.fitted(result, inst.ty, high));
    }
    let [x_size, y_size] = [x, y].map(|value| cx.op(Op::Abs, [value]));
    let size = cx.divide(unsigned, x_size, y_size, bits)?;
    // The quotient of the lowest number by -1 needs the full type.
    let size = if inst.ty.bits() > ty.bits() { cx.cast(Op::ZExt, size, inst.ty) } else { size };
    let signs = if is_quotient { cx.op(Op::Xor, [x, y]) } else { x };
    let sign = cx.sign_mask(signs);
    let ty = cx.ty(size);
    let sign = cx.resize(sign, ty, High::SIGN);
    let result = cx.with_sign(size, sign);
    Some(cx.fitted(result, inst.ty, high))
}

impl Expander<'_, '_> {
    fn divide(&mut self, op: Op, x: Value, y: Value, bits: u32) -> Option<Value> {
        let inst = Inst::new(op, self.ty(x), [x, y]);
        match bits {
            ..=SHORT_BITS => divide_short(self, &inst),
            _ if bits <= FLOAT_BITS => divide_as_floats(self, &inst),
            _ if bits <= 32 || self.preferences.small_code => divide_by_reciprocal(self, &inst),
            _ => Some(self.divide_by_size(&inst)),
        }
    }

    fn is_short(&mut self, value: Value, depth: u32) -> bool {
        const DEEPEST: u32 = 8;
        match self.look(value) {
            Inst { op: Op::Select, args: [_, x, y], .. } => {
                depth < DEEPEST && self.is_short(x, depth + 1) && self.is_short(y, depth + 1)
            }
            _ => {
                self.small(value).map_or_else(|| self.significant_bits(value, High::ZERO) <= 32, |bits| bits >> 32 == 0)
            }
        }
    }

    /// Most 64-bit operands fit 32 bits, where a division takes a fifth of the time.
    fn divide_by_size(&mut self, inst: &Inst) -> Value {
        let ([x, y, _], (chip, mode)) = (inst.args, (self.chip, self.mode));
        if self.is_short(x, 0) {
            let ([x_low, y_low], high) = ([x, y].map(|value| self.low(value)), self.high(y));
            let (result, zero) = (self.op(inst.op, [x_low, y_low]), self.constant(Type::I32, 0));
            let is_short = self.compare_with(IntCond::Eq, high, 0);
            let result = self.select(is_short, result, if inst.op == Op::UDiv { zero } else { x_low });
            return self.pair(result, zero);
        }
        let either = self.op(Op::Or, [x, y]);
        let (high, unknown) = (self.words(either, Type::I32)[1], self.undef(Type::I64));
        let [is_short, is_long] = [IntCond::Eq, IntCond::Ne].map(|cond| self.compare_with(cond, high, 0));
        let short = self.only_if(is_short, [unknown], |cx| {
            let operands = [x, y].map(|value| cx.cast(Op::Trunc, value, Type::I32));
            let result = cx.op(inst.op, operands);
            [cx.cast(Op::ZExt, result, Type::I64)]
        });
        let long = |cx: &mut Rewriter| {
            [divide_by_reciprocal(&mut Expander { rewriter: cx, chip, mode }, inst).expect("there is a rule")]
        };
        self.only_if(is_long, short, long)[0]
    }

    fn fitted(&mut self, value: Value, ty: Type, high: High) -> Value {
        if ty.bits() < self.ty(value).bits() { self.truncate(value, ty, high) } else { self.resize(value, ty, high) }
    }

    fn float_quotient(&mut self, x: Value, y: Value) -> Value {
        let [x, y] = [x, y].map(|value| self.cast(Op::UiToFp, value, Type::F32));
        let inverse = self.machine(Opcode::V_RCP_IFLAG_F32, Type::F32, &[y.into()]);
        let quotient = self.op(Op::FMul, [x, inverse]);
        self.cast(Op::FpToUi, quotient, Type::I32)
    }

    /// Slightly less than the inverse of `y` as a fraction of its width, refined by Newton's method.
    fn inverse(&mut self, y: Value) -> Value {
        let ty = self.ty(y);
        let (estimate, zero) = (estimate_inverse(self, &Inst::new(Op::Freeze, ty, [y])), self.constant(ty, 0));
        let negated = self.op(Op::Sub, [zero, y]);
        (0..ty.bits() / 32).fold(estimate.expect("the type has a rule"), |inverse, _| {
            let error = self.op(Op::Mul, [negated, inverse]);
            let correction = self.op(Op::UMulH, [inverse, error]);
            self.op(Op::Add, [inverse, correction])
        })
    }

    /// Takes `y` from the remainder if it fits.
    fn reduced(&mut self, remainder: Value, y: Value) -> Value {
        let less = self.op(Op::Sub, [remainder, y]);
        if self.ty(y) == Type::I32 {
            return self.op(Op::UMin, [remainder, less]);
        }
        let fits = self.compare(IntCond::Uge, remainder, y);
        self.select(fits, less, remainder)
    }
}
