//! Division by a constant, by shifts or by multiplying with the reciprocal (Granlund and Montgomery).

use lowr_ir::{Flags, Inst, IntCond, Op, Value};
use num_bigint::BigUint;

use super::narrow::{UNROLLED_WORDS, multiply_add};
use crate::legalize::{High, Query, Rewriter};

pub fn divide_by_constant(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ([dividend, divisor, _], ty) = (inst.args, inst.ty);
    let (is_signed, is_exact) = (matches!(inst.op, Op::SDiv | Op::SRem), inst.flags.contains(Flags::EXACT));
    let Some(bits) = cx.uniform_number(divisor) else { return divide_lanes(cx, inst) };
    let is_negative = is_signed && bits.bits() == ty.bits().into();
    let size = if is_negative { power(ty.bits()) - bits } else { bits };
    let twos = size.trailing_zeros()? as u32;
    let (word, is_quotient) = (cx.word().bits(), matches!(inst.op, Op::UDiv | Op::SDiv));
    let (is_long, needs_loop) = (cx.is_long(ty), 2 * ty.bits() > UNROLLED_WORDS as u32 * word);
    let is_short_divisor = 2 * size.bits() <= word.into();
    let quotient = match size.count_ones() {
        1 if inst.op == Op::URem => {
            let low = cx.ones(ty, twos);
            return Some(cx.op(Op::And, [dividend, low]));
        }
        1 if is_signed => shift_toward_zero(cx, dividend, twos, is_exact),
        1 => cx.op_with(Op::LShr, dividend, twos),
        _ if is_long && is_signed && !is_exact && (is_short_divisor || !needs_loop) => {
            let dividend_size = cx.op(Op::Abs, [dividend]);
            let unsigned = with_number(cx, if is_quotient { Op::UDiv } else { Op::URem }, dividend_size, &size);
            let mut sign = cx.sign_mask(dividend);
            if is_quotient && is_negative {
                let ones = cx.signed_constant(ty, -1);
                sign = cx.op(Op::Xor, [sign, ones]);
            }
            return Some(cx.with_sign(unsigned, sign));
        }
        _ if is_long && inst.op == Op::URem && is_short_divisor => return Some(short_remainder(cx, dividend, &size)),
        // A product in a loop is no better than a long division.
        _ if needs_loop => return None,
        _ if is_exact => exact(cx, if is_signed { Op::AShr } else { Op::LShr }, dividend, &size),
        _ if cx.preferences.smallest_code && !ty.is_vector() && cx.is_legal(Query::of_type(inst.op, ty)) => {
            return None;
        }
        _ => {
            let high = if is_signed { High::SIGN } else { High::ZERO };
            let wide = ty.with_int_bits(ty.bits().next_multiple_of(cx.carrier(ty).bits()));
            let dividend = cx.resize(dividend, wide, high);
            let quotient = if is_signed {
                signed(cx, dividend, &size, ty.bits())
            } else {
                unsigned(cx, dividend, &size, ty.bits())
            };
            cx.truncate(quotient, ty, high)
        }
    };
    if !is_quotient {
        let product = with_number(cx, Op::Mul, quotient, &size);
        return Some(cx.op(Op::Sub, [dividend, product]));
    }
    if !is_negative {
        return Some(quotient);
    }
    let zero = cx.constant(ty, 0);
    Some(cx.op(Op::Sub, [zero, quotient]))
}

/// Each lane has a divisor of its own, so all take the steps that serve any divisor.
fn divide_lanes(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ([dividend, divisor, _], ty) = (inst.args, inst.ty);
    let (bits, is_signed) = (ty.bits(), matches!(inst.op, Op::SDiv | Op::SRem));
    if cx.look(divisor).op != Op::ConstWords || bits > 64 || !cx.carrier(ty).is_vector() || cx.is_widened(ty) {
        return None;
    }
    let lanes = (0..ty.lanes() as usize).map(|lane| cx.constant_word(divisor, lane, 0));
    let lanes: Vec<i128> =
        lanes.map(|word| if is_signed { ty.sign_extend(word).into() } else { word.into() }).collect();
    let with = |cx: &mut Rewriter, op: Op, value: Value, number: &dyn Fn(i128) -> i128| {
        let constant = cx.constant_by(ty, |_, lane, _| number(lanes[lane]) as u64);
        cx.op(op, [value, constant])
    };
    let (twos, ceil_log) = (|lane: i128| lane.trailing_zeros().into(), |lane: i128| (2 * lane.abs() - 1).ilog2());
    let are_powers = !is_signed && lanes.iter().all(|lane| lane.count_ones() == 1);
    let quotient = match inst.op {
        _ if lanes.contains(&0) => return None,
        Op::URem if are_powers => return Some(with(cx, Op::And, dividend, &|lane| lane - 1)),
        _ if are_powers => with(cx, Op::LShr, dividend, &twos),
        _ if inst.flags.contains(Flags::EXACT) => {
            let shifted = with(cx, if is_signed { Op::AShr } else { Op::LShr }, dividend, &twos);
            with(cx, Op::Mul, shifted, &|lane| lowr_ir::eval::odd_inverse((lane >> twos(lane)) as u64).into())
        }
        _ if bits > 32 => return None,
        _ if is_signed => {
            let shift = |lane: i128| i128::from(ceil_log(lane).max(1) - 1);
            let high = with(cx, Op::SMulH, dividend, &|lane| (1 << (i128::from(bits) + shift(lane))) / lane.abs() + 1);
            let sum = cx.op(Op::Add, [high, dividend]);
            let (floor, is_negative) = (with(cx, Op::AShr, sum, &shift), cx.op_with(Op::LShr, dividend, bits - 1));
            let size = cx.op(Op::Add, [floor, is_negative]);
            let flipped = with(cx, Op::Xor, size, &|lane| lane >> 127);
            with(cx, Op::Sub, flipped, &|lane| lane >> 127)
        }
        _ => {
            let high = with(cx, Op::UMulH, dividend, &|lane| (1 << (bits + ceil_log(lane))) / lane + 1);
            let difference = cx.op(Op::Sub, [dividend, high]);
            let half = with(cx, Op::LShr, difference, &|lane| (lane > 1).into());
            let mean = cx.op(Op::Add, [half, high]);
            with(cx, Op::LShr, mean, &|lane| ceil_log(lane).saturating_sub(1).into())
        }
    };
    if matches!(inst.op, Op::UDiv | Op::SDiv) {
        return Some(quotient);
    }
    let product = cx.op(Op::Mul, [quotient, divisor]);
    Some(cx.op(Op::Sub, [dividend, product]))
}

fn power(exponent: u32) -> BigUint {
    BigUint::from(1u8) << exponent
}

fn with_number(cx: &mut Rewriter, op: Op, value: Value, number: &BigUint) -> Value {
    let constant = cx.number(cx.ty(value), number);
    cx.op(op, [value, constant])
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

/// Folds the words into one by Horner's rule, with the remainder of their base as its weight.
fn short_remainder(cx: &mut Rewriter, value: Value, divisor: &BigUint) -> Value {
    let word = cx.word();
    let (words, weight) = (cx.padded_words(value, word, High::ZERO), cx.number(word, &(power(word.bits()) % divisor)));
    let zero = cx.constant(word, 0);
    let folded = words.iter().rev().fold(zero, |folded, &next| {
        let (low, high) = multiply_add(cx, folded, weight, [next, zero]);
        let rest = cx.op(Op::Mul, [high, weight]);
        let (sum, carries) = (cx.op(Op::Add, [low, rest]), cx.test(Op::UAddO, [low, rest]));
        let carried = cx.select(carries, weight, zero);
        cx.op(Op::Add, [sum, carried])
    });
    let remainder = with_number(cx, Op::URem, folded, divisor);
    cx.cast(Op::ZExt, remainder, cx.ty(value))
}

/// Multiplies by the inverse of the divisor's odd part.
fn exact(cx: &mut Rewriter, shift: Op, value: Value, divisor: &BigUint) -> Value {
    let twos = divisor.trailing_zeros().unwrap_or(0);
    let inverse = (divisor >> twos).modinv(&power(cx.ty(value).bits())).expect("an odd number has an inverse");
    let shifted = cx.op_with(shift, value, twos);
    with_number(cx, Op::Mul, shifted, &inverse)
}

/// The least shift beyond `width`, and the reciprocal for it, that is exact for dividends of `significant` bits.
/// The divisor is no power of two.
fn reciprocal(divisor: &BigUint, width: u32, significant: u32) -> (BigUint, u32) {
    let (mut excess, mut shift) = (divisor - power(width) % divisor, 0);
    while excess.bits() > (width + shift - significant).into() {
        excess <<= 1;
        if excess >= *divisor {
            excess -= divisor;
        }
        shift += 1;
    }
    ((power(width + shift) + excess) / divisor, shift)
}

fn unsigned(cx: &mut Rewriter, value: Value, divisor: &BigUint, significant: u32) -> Value {
    let ty = cx.ty(value);
    if divisor.bits() >= significant.into() {
        let divisor = cx.number(ty, divisor);
        let fits = cx.compare(IntCond::Uge, value, divisor);
        return cx.cast(Op::ZExt, fits, ty);
    }
    let (factor, shift) = reciprocal(divisor, ty.bits(), significant);
    let (overflows, twos) = (factor.bits() > ty.bits().into(), divisor.trailing_zeros().unwrap_or(0) as u32);
    if overflows && twos != 0 {
        let shifted = cx.op_with(Op::LShr, value, twos);
        return unsigned(cx, shifted, &(divisor >> twos), significant - twos);
    }
    let high = with_number(cx, Op::UMulH, value, &factor);
    if !overflows {
        return cx.op_with(Op::LShr, high, shift);
    }
    let difference = cx.op(Op::Sub, [value, high]);
    let half = cx.op_with(Op::LShr, difference, 1u64);
    let mean = cx.op(Op::Add, [half, high]);
    cx.op_with(Op::LShr, mean, shift - 1)
}

fn signed(cx: &mut Rewriter, value: Value, divisor: &BigUint, significant: u32) -> Value {
    let bits = cx.ty(value).bits();
    let (factor, shift) = reciprocal(divisor, bits, significant - 1);
    let mut high = with_number(cx, Op::SMulH, value, &factor);
    if factor.bits() == bits.into() {
        high = cx.op(Op::Add, [high, value]);
    }
    let (floor, is_negative) = (cx.op_with(Op::AShr, high, shift), cx.op_with(Op::LShr, value, bits - 1));
    cx.op(Op::Add, [floor, is_negative])
}
