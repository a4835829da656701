//! Division by a constant, by shifts or by multiplying with the reciprocal (Granlund and Montgomery).

use lowr_ir::{Flags, Inst, IntCond, Op, Value};

use crate::legalize::{High, Rewriter};

pub fn divide_by_constant(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ([dividend, divisor, _], ty) = (inst.args, inst.ty);
    let is_signed = matches!(inst.op, Op::SDiv | Op::SRem);
    let is_exact = inst.flags.contains(Flags::EXACT);
    let is_quotient = matches!(inst.op, Op::UDiv | Op::SDiv);
    let power = exact_log2(cx, divisor).filter(|&log| !is_signed || log + 1 < ty.bits());
    let quotient = match power {
        Some(log) if inst.op == Op::URem => {
            let low = cx.ones(ty, log);
            return Some(cx.op(Op::And, [dividend, low]));
        }
        Some(log) if is_signed => shift_toward_zero(cx, dividend, log, is_exact),
        Some(log) => cx.op_with(Op::LShr, dividend, log),
        None => {
            let divisor = cx.small(divisor).filter(|&divisor| divisor != 0 && ty.bits() <= 64)?;
            let high = if is_signed { High::SIGN } else { High::ZERO };
            let wide = ty.with_int_bits(cx.carrier(ty).bits().max(ty.bits()));
            let dividend = cx.resize(dividend, wide, high);
            let quotient = match high {
                High::SIGN => signed(cx, dividend, ty.sign_extend(divisor), ty.bits(), is_exact),
                _ if is_exact => exact(cx, Op::LShr, dividend, divisor),
                _ => unsigned(cx, dividend, divisor, ty.bits()),
            };
            cx.truncate(quotient, ty, high)
        }
    };
    if is_quotient {
        return Some(quotient);
    }
    let product = cx.op(Op::Mul, [quotient, divisor]);
    Some(cx.op(Op::Sub, [dividend, product]))
}

/// The logarithm of a power of two that every lane holds.
fn exact_log2(cx: &Rewriter, constant: Value) -> Option<u32> {
    if let Some(value) = cx.small(constant) {
        return value.is_power_of_two().then(|| value.ilog2());
    }
    let ty = Some(cx.ty(constant)).filter(|ty| !ty.is_vector())?;
    let mut words =
        (0..ty.lane_words()).map(|index| (index, cx.constant_word(constant, 0, index))).filter(|word| word.1 != 0);
    let (index, word) = words.next()?;
    (word.is_power_of_two() && words.next().is_none()).then(|| 64 * index as u32 + word.ilog2())
}

fn shift_toward_zero(cx: &mut Rewriter, value: Value, log: u32, is_exact: bool) -> Value {
    if is_exact || log == 0 {
        return cx.op_with(Op::AShr, value, log);
    }
    let signs = if log == 1 { value } else { cx.sign_mask(value) };
    let bias = cx.op_with(Op::LShr, signs, cx.ty(value).bits() - log);
    let biased = cx.op(Op::Add, [value, bias]);
    cx.op_with(Op::AShr, biased, log)
}

/// Multiplies by the inverse of the divisor's odd part, which Newton's method finds.
fn exact(cx: &mut Rewriter, shift: Op, value: Value, divisor: u64) -> Value {
    let odd = divisor >> divisor.trailing_zeros();
    let inverse = (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse))));
    let shifted = cx.op_with(shift, value, divisor.trailing_zeros());
    cx.op_with(Op::Mul, shifted, inverse)
}

/// The least shift beyond `width`, and the reciprocal for it, that is exact for dividends of `significant` bits.
fn reciprocal(divisor: u64, width: u32, significant: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let candidate = |shift: u32| ((1u128 << (width + shift)).div_ceil(divisor), shift);
    let is_exact = |&(factor, shift): &(u128, u32)| {
        factor * divisor - (1 << (width + shift)) <= 1 << (width + shift - significant)
    };
    let enough = divisor.ilog2() + 1;
    (0..enough).map(candidate).find(is_exact).unwrap_or_else(|| candidate(enough))
}

fn unsigned(cx: &mut Rewriter, value: Value, divisor: u64, significant: u32) -> Value {
    let ty = cx.ty(value);
    if divisor >> (significant - 1) != 0 {
        let fits = cx.compare_with(IntCond::Uge, value, divisor);
        return cx.cast(Op::ZExt, fits, ty);
    }
    let (factor, shift) = reciprocal(divisor, ty.bits(), significant);
    let (overflows, twos) = (factor >> ty.bits() != 0, divisor.trailing_zeros());
    if overflows && twos != 0 {
        let shifted = cx.op_with(Op::LShr, value, twos);
        return unsigned(cx, shifted, divisor >> twos, significant - twos);
    }
    let high = cx.op_with(Op::UMulH, value, factor as u64);
    if !overflows {
        return cx.op_with(Op::LShr, high, shift);
    }
    let difference = cx.op(Op::Sub, [value, high]);
    let half = cx.op_with(Op::LShr, difference, 1u64);
    let mean = cx.op(Op::Add, [half, high]);
    cx.op_with(Op::LShr, mean, shift - 1)
}

fn signed(cx: &mut Rewriter, value: Value, divisor: i64, significant: u32, is_exact: bool) -> Value {
    let (ty, size) = (cx.ty(value), divisor.unsigned_abs());
    let quotient = if size.is_power_of_two() {
        shift_toward_zero(cx, value, size.ilog2(), is_exact)
    } else if is_exact {
        exact(cx, Op::AShr, value, size)
    } else {
        let (factor, shift) = reciprocal(size, ty.bits(), significant - 1);
        let mut high = cx.op_with(Op::SMulH, value, factor as u64);
        if factor >> (ty.bits() - 1) != 0 {
            high = cx.op(Op::Add, [high, value]);
        }
        let (floor, is_negative) = (cx.op_with(Op::AShr, high, shift), cx.op_with(Op::LShr, value, ty.bits() - 1));
        cx.op(Op::Add, [floor, is_negative])
    };
    if divisor > 0 {
        return quotient;
    }
    let zero = cx.constant(ty, 0);
    cx.op(Op::Sub, [zero, quotient])
}
