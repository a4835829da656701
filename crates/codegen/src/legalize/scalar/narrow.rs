//! The "narrow scalar" action: integer operations word by word, for any size of word.

use lowr_ir::{Flags, Inst, IntCond, Op, Type, Value};

use super::long;
use crate::legalize::rewriter::Values;
use crate::legalize::{High, Rewriter};

/// The most words that are multiplied without a loop.
pub(super) const UNROLLED_WORDS: usize = 8;

pub fn narrow(cx: &mut Rewriter, inst: &Inst, word: Type) -> Option<Value> {
    use Op::*;
    let [x, y, _] = inst.args;
    let words = match inst.op {
        And | Or | Xor | Freeze | Select => each_word(cx, inst, word),
        Add | Sub => add(cx, inst.op, x, y, word),
        Mul => multiply(cx, x, y, word),
        Shl | LShr | AShr => shift(cx, inst.op, x, y, word),
        FShl | FShr if inst.ty.bits().is_power_of_two() && inst.ty.bits() <= 4 * word.bits() => funnel(cx, inst, word),
        BSwap | BitReverse => cx.words(x, word).iter().rev().map(|&part| cx.op(inst.op, [part])).collect(),
        UDiv | URem | SDiv | SRem => return Some(long::divide(cx, inst.op, x, y, word)),
        Ctlz | Cttz | Ctpop => return Some(count(cx, inst, word)),
        ICmp => return Some(compare(cx, inst.int_cond(), x, y, word)),
        UAddO => return Some(chain(cx, [Carry; 2], x, y, word)),
        UMulO if cx.ty(x).bits() == 2 * word.bits() => return Some(product_overflows(cx, x, y, word)),
        _ => return None,
    };
    Some(cx.join_words(&words))
}

fn each_word(cx: &mut Rewriter, inst: &Inst, word: Type) -> Values {
    let first = usize::from(inst.op == Op::Select);
    let operands = [first, inst.op.arity() - 1].map(|index| (index, cx.words(inst.args[index], word)));
    let on_word = |index: usize| {
        let mut part = Inst { ty: word, ..*inst };
        operands.iter().for_each(|(position, words)| part.args[*position] = words[index]);
        cx.build(part)
    };
    (0..operands[0].1.len()).map(on_word).collect()
}

/// One word of a sum or difference.
fn add_with_carry(cx: &mut Rewriter, op: Op, x: Value, y: Value, carry: Value) -> Value {
    let (plain, carry) = (cx.op(op, [x, y]), cx.cast(Op::ZExt, carry, cx.ty(x)));
    cx.op(op, [plain, carry])
}

fn add(cx: &mut Rewriter, op: Op, x: Value, y: Value, word: Type) -> Values {
    let (x, y, mut carry) = (cx.words(x, word), cx.words(y, word), cx.constant(Type::I1, 0));
    let on_word = |index: usize| {
        if index > 0 {
            carry = cx.test(if op == Op::Add { Op::Carry } else { Op::UBorrow }, [x[index - 1], y[index - 1], carry]);
        }
        add_with_carry(cx, op, x[index], y[index], carry)
    };
    (0..x.len()).map(on_word).collect()
}

/// What is carried out of the last word, which has an operation of its own.
fn chain(cx: &mut Rewriter, [op, last]: [Op; 2], x: Value, y: Value, word: Type) -> Value {
    let (x, y, none) = (cx.words(x, word), cx.words(y, word), cx.constant(Type::I1, 0));
    (0..x.len())
        .fold(none, |carry, index| cx.test(if index + 1 == x.len() { last } else { op }, [x[index], y[index], carry]))
}

fn compare(cx: &mut Rewriter, cond: IntCond, x: Value, y: Value, word: Type) -> Value {
    use IntCond::*;
    let (left, right) = (cx.words(x, word), cx.words(y, word));
    let (top, zero) = (left.len() - 1, cx.constant(word, 0));
    if cond.is_equality() {
        let differences = left.iter().zip(&right).fold(zero, |differences, (&left, &right)| {
            let difference = cx.op(Op::Xor, [left, right]);
            cx.op(Op::Or, [differences, difference])
        });
        return cx.compare(cond, differences, zero);
    }
    let is_strictly_less = matches!(cond, Ult | Slt | Uge | Sge);
    let neutral = if is_strictly_less { 0 } else { word.mask() };
    if right[..top].iter().all(|&low| cx.small(low) == Some(neutral)) {
        return cx.compare(cond, left[top], right[top]);
    }
    let (x, y) = if is_strictly_less { (x, y) } else { (y, x) };
    let is_less = chain(cx, [Op::UBorrow, if cond.is_signed() { Op::SBorrow } else { Op::UBorrow }], x, y, word);
    cx.op_with(Op::Xor, is_less, matches!(cond, Uge | Sge | Ule | Sle))
}

/// The low and high words of `x * y` plus the addends.
pub(super) fn multiply_add(cx: &mut Rewriter, x: Value, y: Value, addends: [Value; 2]) -> (Value, Value) {
    let product = (cx.op(Op::Mul, [x, y]), cx.op(Op::UMulH, [x, y]));
    addends.iter().fold(product, |(low, high), &addend| {
        let (sum, carry) = (cx.op(Op::Add, [low, addend]), cx.test(Op::UAddO, [low, addend]));
        let carry = cx.cast(Op::ZExt, carry, cx.ty(high));
        (sum, cx.op(Op::Add, [high, carry]))
    })
}

fn multiply(cx: &mut Rewriter, x: Value, y: Value, word: Type) -> Values {
    let (x, y, zero) = (cx.words(x, word), cx.words(y, word), cx.constant(word, 0));
    if x.len() > UNROLLED_WORDS.max(cx.rules.register_words as usize) {
        return long::multiply(cx, &x, &y);
    }
    if is_signed_word(cx, &x) && is_signed_word(cx, &y) {
        return [Op::Mul, Op::SMulH].map(|op| cx.op(op, [x[0], y[0]])).into_iter().collect();
    }
    let (mut product, top) = (Values::from_elem(zero, x.len()), x.len() - 1);
    for (row, &factor) in x.iter().enumerate() {
        let mut carry = zero;
        for column in row..top {
            (product[column], carry) = multiply_add(cx, factor, y[column - row], [product[column], carry]);
        }
        let last = cx.op(Op::Mul, [factor, y[top - row]]);
        product[top] = [carry, last].iter().fold(product[top], |sum, &addend| cx.op(Op::Add, [sum, addend]));
    }
    product
}

/// For two words. Unless both high ones are set, at most one of the cross products is.
fn product_overflows(cx: &mut Rewriter, x: Value, y: Value, word: Type) -> Value {
    let (x, y) = (cx.words(x, word), cx.words(y, word));
    let are_long = [x[1], y[1]].map(|high| cx.compare_with(IntCond::Ne, high, 0));
    let (mut overflows, mut sum) = (cx.op(Op::And, are_long), cx.op(Op::UMulH, [x[0], y[0]]));
    for factors in [[x[0], y[1]], [x[1], y[0]]] {
        let product = cx.op(Op::Mul, factors);
        for reason in [cx.test(Op::UMulO, factors), cx.test(Op::UAddO, [sum, product])] {
            overflows = cx.op(Op::Or, [overflows, reason]);
        }
        sum = cx.op(Op::Add, [sum, product]);
    }
    overflows
}

/// Whether there are two words, and the high one extends the sign of the low one.
fn is_signed_word(cx: &Rewriter, words: &[Value]) -> bool {
    let &[low, high] = words else { return false };
    let (extension, word) = (cx.look(high), cx.ty(low));
    match cx.small(low) {
        Some(low) => cx.small(high) == Some((word.sign_extend(low) >> 63) as u64 & word.mask()),
        None => {
            let shifted = Some(cx.look(low)).filter(|low| low.op == Op::AShr).map(|low| low.args[0]);
            extension.op == Op::AShr
                && (extension.args[0] == low || Some(extension.args[0]) == shifted)
                && cx.small(extension.args[1]) == Some(u64::from(word.bits()) - 1)
        }
    }
}

fn shift(cx: &mut Rewriter, op: Op, value: Value, amount: Value, word: Type) -> Values {
    let (words, amount) = (cx.words(value, word), cx.resize(amount, word, High::ZERO));
    let fill = if op == Op::AShr { cx.sign_mask(words[words.len() - 1]) } else { cx.constant(word, 0) };
    match (cx.small(amount), &words[..]) {
        (Some(amount), _) => shift_by_constant(cx, op, &words, fill, amount),
        (None, &[low, high]) => {
            let (within, beyond) =
                (cx.op_with(Op::And, amount, word.bits() - 1), cx.op_with(Op::And, amount, word.bits()));
            let is_far = cx.compare_with(IntCond::Ne, beyond, 0);
            let (funnel, outer) = if op == Op::Shl { (Op::FShl, low) } else { (Op::FShr, high) };
            let (mixed, plain) = (cx.op(funnel, [high, low, amount]), cx.op(op, [outer, within]));
            let (receiving, leaving) = (cx.select(is_far, plain, mixed), cx.select(is_far, fill, plain));
            Values::from_slice(&if op == Op::Shl { [leaving, receiving] } else { [receiving, leaving] })
        }
        _ if words.len() <= cx.rules.register_words as usize => shift_by_selects(cx, op, words, fill, amount),
        _ => long::shift(cx, op, &words, fill, amount),
    }
}

/// Shifts within the words, and then moves them by each bit of the amount that counts whole ones.
fn shift_by_selects(cx: &mut Rewriter, op: Op, mut words: Values, fill: Value, amount: Value) -> Values {
    let (bits, count) = (cx.ty(fill).bits(), words.len());
    // From here on, words move toward the start.
    let mirror = |words: &mut Values| {
        if op == Op::Shl {
            words.reverse()
        }
    };
    mirror(&mut words);
    let within = cx.op_with(Op::And, amount, bits - 1);
    let on_word = |index: usize| match words.get(index + 1) {
        None => cx.op(op, [words[index], within]),
        Some(&next) if op == Op::Shl => cx.op(Op::FShl, [words[index], next, amount]),
        Some(&next) => cx.op(Op::FShr, [next, words[index], amount]),
    };
    words = (0..count).map(on_word).collect();
    for distance in (0..count.next_power_of_two().ilog2()).map(|log| 1 << log) {
        let bit = cx.op_with(Op::And, amount, distance as u32 * bits);
        let moves = cx.compare_with(IntCond::Ne, bit, 0);
        for index in 0..count {
            words[index] = cx.select(moves, words.get(index + distance).copied().unwrap_or(fill), words[index]);
        }
    }
    mirror(&mut words);
    words
}

/// Each bit of the amount that counts whole words selects among them, and halves the window that is left to choose.
fn funnel(cx: &mut Rewriter, inst: &Inst, word: Type) -> Values {
    let (mut words, amount) = (cx.words(inst.args[1], word), cx.resize(inst.args[2], word, High::ZERO));
    let steps = words.len().ilog2();
    words.extend(cx.words(inst.args[0], word));
    for distance in (0..steps).rev().map(|log| 1 << log) {
        let bit = cx.op_with(Op::And, amount, distance as u32 * word.bits());
        let takes_upper = cx.compare_with(if inst.op == Op::FShl { IntCond::Eq } else { IntCond::Ne }, bit, 0);
        words =
            words.iter().zip(&words[distance..]).map(|(&lower, &upper)| cx.select(takes_upper, upper, lower)).collect();
    }
    words.windows(2).map(|pair| cx.op(inst.op, [pair[1], pair[0], amount])).collect()
}

fn shift_by_constant(cx: &mut Rewriter, op: Op, words: &[Value], fill: Value, amount: u64) -> Values {
    let word = cx.ty(fill);
    let (bits, amount) = (i64::from(word.bits()), amount.min(u32::MAX.into()) as i64);
    let left = if op == Op::Shl { amount } else { -amount };
    let (moved, within) = (left.div_euclid(bits), cx.constant(word, left.rem_euclid(bits) as u64));
    let at = |index: i64| usize::try_from(index).ok().and_then(|index| words.get(index)).copied().unwrap_or(fill);
    let on_word = |index: i64| match [at(index - moved), at(index - moved - 1)] {
        [high, low] if high == fill && low == fill => fill,
        [high, low] => cx.op(Op::FShl, [high, low, within]),
    };
    (0..words.len() as i64).map(on_word).collect()
}

fn count(cx: &mut Rewriter, inst: &Inst, word: Type) -> Value {
    let mut words = cx.words(inst.args[0], word);
    if inst.op == Op::Cttz {
        words.reverse();
    }
    let first = cx.build(Inst::new(inst.op, word, [words[0]]).with_flags(inst.flags));
    let total = words[1..].iter().fold(first, |total, &part| {
        if inst.op == Op::Ctpop {
            let ones = cx.op(Op::Ctpop, [part]);
            return cx.op(Op::Add, [total, ones]);
        }
        let own = cx.build(Inst::new(inst.op, word, [part]).with_flags(Flags::ZERO_POISON));
        let (further, is_zero) = (cx.op_with(Op::Add, total, word.bits()), cx.compare_with(IntCond::Eq, part, 0));
        cx.select(is_zero, further, own)
    });
    cx.cast(Op::ZExt, total, inst.ty)
}
