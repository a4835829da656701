//! Arithmetic and conversions that take several instructions.

use lowr_codegen::legalize::{High, Rewriter, is_mask, resize_in_steps};
use lowr_ir::Op::*;
use lowr_ir::{Flags, FloatCond, Inst, IntCond, Kind, Type, Value};

use crate::features::Features;

include!(concat!(env!("OUT_DIR"), "/legal_vector.rs"));

pub fn simplify(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    by_operands(cx, inst)
}

pub fn expand(cx: &mut Rewriter, inst: &Inst, features: Features) -> Option<Value> {
    if matches!(inst.op, Ctlz | Cttz) { count_zeros(cx, inst, features) } else { arithmetic(cx, inst) }
}

/// Whether vector registers hold the lanes as they are.
fn is_dense(cx: &mut Rewriter, ty: Type) -> bool {
    let carrier = cx.carrier(ty);
    carrier.is_vector() && carrier.element() == ty.element()
}

/// Applies a lanewise operation to `count` lanes at a time, and to those that are left.
fn in_parts(cx: &mut Rewriter, inst: &Inst, count: u32) -> Option<Value> {
    let on_part = |start: u32| {
        let mut part = Inst { ty: inst.ty.with_lanes(count.min(inst.ty.lanes() - start)), ..*inst };
        (0..inst.op.arity()).for_each(|index| part.args[index] = cx.slice(inst.args[index], start, part.ty.lanes()));
        cx.build(part)
    };
    let starts = (count < inst.ty.lanes()).then(|| (0..inst.ty.lanes()).step_by(count as usize))?;
    let parts: Vec<Value> = starts.map(on_part).collect();
    Some(cx.chain(inst.ty, &parts))
}

pub fn divide_parts(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let count = is_dense(cx, inst.ty).then(|| cx.carrier(inst.ty).lanes())?;
    in_parts(cx, inst, count)
}

pub fn resize_parts(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (from, ty) = (cx.ty(inst.args[0]), inst.ty);
    if !is_dense(cx, from) || !is_dense(cx, ty) || is_mask(from) || is_mask(ty) {
        return None;
    }
    let count = cx.carrier(from).lanes().min(cx.carrier(ty).lanes());
    in_parts(cx, inst, count).or_else(|| resize_in_steps(cx, inst))
}

/// The exponent of a float tells where the highest one is.
fn count_zeros(cx: &mut Rewriter, inst: &Inst, features: Features) -> Option<Value> {
    let (mut value, ty) = (inst.args[0], inst.ty);
    let fits = |&float: &Type| cx.is_register(float) && features.computes_with(float);
    let float =
        [2 * ty.bits(), 32.max(ty.bits())].map(|bits| ty.with_element(Type::float(bits))).into_iter().find(fits)?;
    if cx.preferences.strict_floats && float.bits() == ty.bits() {
        return None;
    }
    if inst.op == Cttz {
        let zero = cx.constant(ty, 0);
        let negated = cx.op(Sub, [zero, value]);
        value = cx.op(And, [value, negated]);
    } else if float.bits() == ty.bits() {
        // With a zero after the highest one, no rounding reaches the next power of two.
        let halved = cx.op_with(LShr, value, 1u64);
        let inverted = cx.op_with(Xor, halved, u64::MAX);
        value = cx.op(And, [value, inverted]);
    }
    let (stored, bias) = [(10u64, 15), (23, 127), (52, 1023)][float.bits().ilog2() as usize - 4];
    let converted = cx.cast(UiToFp, value, float);
    let bits = cx.bits(converted);
    let exponent = cx.op_with(LShr, bits, stored);
    let exponent = cx.cast(Trunc, exponent, ty);
    let count = if inst.op == Cttz {
        cx.op_with(Sub, exponent, bias)
    } else {
        let most = cx.constant(ty, bias + u64::from(ty.bits()) - 1);
        cx.op(Sub, [most, exponent])
    };
    Some(if inst.flags.contains(Flags::ZERO_POISON) { count } else { cx.op_with(UMin, count, ty.bits()) })
}

/// An instruction at most halves or doubles the width.
pub fn convert(cx: &mut Rewriter, inst: &Inst, features: Features) -> Option<Value> {
    let (source, from, ty) = (inst.args[0], cx.ty(inst.args[0]), inst.ty);
    let (int, float) = if ty.is_int() { (ty, from) } else { (from, ty) };
    let is_signed = !matches!(inst.op, UiToFp | FpToUi | FpToUiSat);
    let high = if is_signed { High::SIGN } else { High::ZERO };
    let again = |cx: &mut Rewriter, value: Value, ty: Type| {
        cx.build(Inst { ty, args: [value, Value::NONE, Value::NONE], ..*inst })
    };
    let change = |cx: &mut Rewriter, op, value, ty| {
        cx.build(Inst::new(op, ty, [value]).with_flags(inst.flags & Flags::VOLATILE))
    };
    if !is_dense(cx, float) || !cx.carrier(int).is_vector() {
        return None;
    }
    if ty.kind() == Kind::BFloat && int.bits() > 24 {
        let double = Some(ty.with_element(Type::F64)).filter(|&double| is_dense(cx, double))?;
        let source = if int.bits() > 53 { round_to_odd(cx, source, is_signed) } else { source };
        let exact = again(cx, source, double);
        return Some(change(cx, FpTrunc, exact, ty));
    }
    if !features.computes_with(float) || int.bits() > 2 * float.bits() {
        let single = Some(float.with_element(Type::F32)).filter(|&single| is_dense(cx, single))?;
        if ty.is_float() {
            let wide = again(cx, source, single);
            return Some(change(cx, FpTrunc, wide, ty));
        }
        let wide = change(cx, FpExt, source, single);
        return Some(again(cx, wide, ty));
    }
    let near = int.with_int_bits(int.bits().next_power_of_two().max(float.bits() / 2));
    if near == int {
        return None;
    }
    if ty.is_float() {
        let extended = cx.resize(source, near, high);
        return Some(again(cx, extended, ty));
    }
    let mut value = again(cx, source, near);
    while cx.ty(value) != ty {
        let wide = cx.ty(value);
        let narrow = if wide.bits() > 2 * ty.bits().max(4) { wide.with_int_bits(wide.bits() / 2) } else { ty };
        if inst.op == FpToUiSat {
            value = cx.op_with(UMin, value, narrow.mask());
        } else if inst.op == FpToSiSat {
            let (lowest, below) =
                (cx.constant(wide, !(narrow.mask() >> 1)), cx.op_with(SMin, value, narrow.mask() >> 1));
            value = cx.op(SMax, [below, lowest]);
        }
        value = cx.cast(Trunc, value, narrow);
    }
    Some(value)
}

/// Folds the bits of a large integer that a double would drop into the lowest one that it keeps.
fn round_to_odd(cx: &mut Rewriter, value: Value, is_signed: bool) -> Value {
    const DROPPED: u64 = 0x7ff;
    let low = cx.op_with(And, value, DROPPED);
    let carried = cx.op_with(Add, low, DROPPED);
    let marked = cx.op(Or, [value, carried]);
    let (odd, size) = (cx.op_with(And, marked, !DROPPED), if is_signed { cx.op(Abs, [value]) } else { value });
    let is_large = cx.compare_with(IntCond::Ugt, size, 1 << 30);
    cx.select(is_large, odd, value)
}

pub fn reduce_floats(cx: &mut Rewriter, inst: &Inst, features: Features) -> Option<Value> {
    let (op, vector) = (inst.reduction(), inst.args[inst.op.arity() - 1]);
    let ty = cx.ty(vector);
    let is_extreme = !matches!(op, FAdd | FMul);
    if !is_dense(cx, ty) {
        return None;
    }
    if !features.computes_with(ty) && (is_extreme || inst.op == Reduce) {
        let mut wide = Inst { ty: Type::F32, ..*inst };
        for operand in &mut wide.args[..inst.op.arity()] {
            *operand = cx.cast(FpExt, *operand, cx.ty(*operand).with_element(Type::F32));
        }
        let value = cx.build(wide);
        return Some(cx.cast(FpTrunc, value, inst.ty));
    }
    if !cx.is_register(ty) && inst.op == ReduceOrdered && op == FAdd && features.computes_with(ty) {
        let count = cx.carrier(ty).lanes();
        return Some((0..ty.lanes()).step_by(count as usize).fold(inst.args[0], |total, start| {
            let part = cx.slice(vector, start, count.min(ty.lanes() - start));
            cx.build(Inst { args: [total, part, Value::NONE], ..*inst })
        }));
    }
    if !matches!(op, Minimum | Maximum) {
        return None;
    }
    let number = cx.build(inst.with_aux(if op == Minimum { MinimumNum } else { MaximumNum } as u8));
    if inst.flags.contains(Flags::NO_NANS) {
        return Some(number);
    }
    let unordered = cx.compare_floats(FloatCond::Une, vector, vector);
    let mut has_nan = cx.build(Inst::new(Reduce, Type::I1, [unordered]).with_aux(Or as u8));
    if inst.op == ReduceOrdered {
        let starts_with_nan = cx.compare_floats(FloatCond::Uno, inst.args[0], inst.args[0]);
        has_nan = cx.op(Or, [has_nan, starts_with_nan]);
    }
    let nan = cx.constant(inst.ty, inst.ty.mask() >> 1);
    Some(cx.select(has_nan, nan, number))
}
