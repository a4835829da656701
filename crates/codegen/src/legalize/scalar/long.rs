//! The operations on many words that need loops or stack slots, so that their code stays linear in the width.

use lowr_ir::{IntCond, Op, Type, Value};

use super::narrow::{add_with_carry, multiply_add};
use crate::legalize::rewriter::Values;
use crate::legalize::{High, Rewriter};

/// The most words whose division is carried round its loop in registers.
const REGISTER_WORDS: u32 = 4;

/// Words in a stack slot.
#[derive(Clone, Copy)]
struct Array {
    base: Value,
    word: Type,
}

impl Array {
    fn holding(cx: &mut Rewriter, runs: &[&[Value]]) -> Self {
        let (word, count) = (cx.ty(runs[0][0]), runs.iter().map(|run| run.len()).sum::<usize>());
        let base = cx.stack_slot(count as u64 * word.store_bytes(), word);
        for (index, &value) in runs.iter().copied().flatten().enumerate() {
            let address = cx.offset(base, index as u64 * word.store_bytes());
            cx.store_aligned(value, address);
        }
        Self { base, word }
    }

    fn from(self, cx: &mut Rewriter, index: Value) -> Self {
        Self { base: cx.index(self.base, index, self.word.store_bytes()), ..self }
    }

    fn skipping(self, cx: &mut Rewriter, count: usize) -> Self {
        Self { base: cx.offset(self.base, count as u64 * self.word.store_bytes()), ..self }
    }

    fn get(self, cx: &mut Rewriter, index: Value) -> Value {
        let address = self.from(cx, index).base;
        cx.load_aligned(self.word, address)
    }

    fn set(self, cx: &mut Rewriter, index: Value, value: Value) {
        let address = self.from(cx, index).base;
        cx.store_aligned(value, address);
    }

    fn first(self, cx: &mut Rewriter, count: usize) -> Values {
        let load = |index| {
            let address = self.skipping(cx, index).base;
            cx.load_aligned(self.word, address)
        };
        (0..count).map(load).collect()
    }
}

/// Moves whole words by reading from another address.
pub fn shift(cx: &mut Rewriter, op: Op, words: &[Value], fill: Value, amount: Value) -> Values {
    let (word, count, padding) = (cx.ty(fill), words.len(), Values::from_elem(fill, words.len()));
    let amount = cx.op(Op::Freeze, [amount]);
    let (moved, last) = (cx.op_with(Op::LShr, amount, word.bits().ilog2()), cx.constant(word, count as u64 - 1));
    let moved = cx.op(if count.is_power_of_two() { Op::And } else { Op::UMin }, [moved, last]);
    let (array, start, funnel) = match op {
        Op::Shl => (Array::holding(cx, &[&padding, words]), cx.op(Op::Sub, [last, moved]), Op::FShl),
        _ => (Array::holding(cx, &[words, &padding]), moved, Op::FShr),
    };
    let window = array.from(cx, start).first(cx, count + 1);
    window.windows(2).map(|pair| cx.op(funnel, [pair[1], pair[0], amount])).collect()
}

pub fn multiply(cx: &mut Rewriter, x: &[Value], y: &[Value]) -> Values {
    let (count, zero) = (cx.constant(cx.rules.pointer, x.len() as u64), cx.constant(cx.ty(x[0]), 0));
    let [left, right, product] = [x, y, &Values::from_elem(zero, x.len())].map(|words| Array::holding(cx, &[words]));
    cx.repeat(count, count, |cx, row, columns| {
        let (factor, sums) = (left.get(cx, row), product.from(cx, row));
        cx.repeat(columns, zero, |cx, column, carry| {
            let (other, sum) = (right.get(cx, column), sums.get(cx, column));
            let (low, high) = multiply_add(cx, factor, other, [sum, carry]);
            sums.set(cx, column, low);
            high
        });
        cx.op_with(Op::Sub, columns, 1u64)
    });
    product.first(cx, x.len())
}

pub fn divide(cx: &mut Rewriter, op: Op, x: Value, y: Value, word: Type) -> Value {
    if matches!(op, Op::SDiv | Op::SRem) {
        let sizes = [x, y].map(|value| cx.op(Op::Abs, [value]));
        let (size, signs) = match op {
            Op::SDiv => (cx.op(Op::UDiv, sizes), cx.op(Op::Xor, [x, y])),
            _ => (cx.op(Op::URem, sizes), x),
        };
        let sign = cx.sign_mask(signs);
        let flipped = cx.op(Op::Xor, [size, sign]);
        return cx.op(Op::Sub, [flipped, sign]);
    }
    let [quotient, remainder] = if cx.ty(x).bits() <= REGISTER_WORDS * word.bits() {
        divide_in_registers(cx, x, y)
    } else {
        divide_in_memory(cx, x, y, word)
    };
    if op == Op::UDiv { quotient } else { remainder }
}

/// Each round moves one bit of the dividend to the remainder, and puts one of the quotient in its place.
fn divide_in_registers(cx: &mut Rewriter, dividend: Value, divisor: Value) -> [Value; 2] {
    let ty = cx.ty(dividend);
    let (zero, one, rounds) = (cx.constant(ty, 0), cx.constant(ty, 1), cx.constant(Type::I32, ty.bits().into()));
    let [quotient, remainder, _] = cx.do_while([dividend, zero, rounds], |cx, [quotient, remainder, rounds]| {
        let (remainder, quotient) = (cx.op(Op::FShl, [remainder, quotient, one]), cx.op(Op::Shl, [quotient, one]));
        let (reduced, fits) = (cx.op(Op::Sub, [remainder, divisor]), cx.compare(IntCond::Uge, remainder, divisor));
        let next =
            [cx.deposit(quotient, fits, 0), cx.select(fits, reduced, remainder), cx.op_with(Op::Sub, rounds, 1u64)];
        (next, cx.compare_with(IntCond::Ne, next[2], 0))
    });
    [quotient, remainder]
}

/// The same rounds, each of which is three loops over the words.
fn divide_in_memory(cx: &mut Rewriter, dividend: Value, divisor: Value, word: Type) -> [Value; 2] {
    let (low, subtrahend) = (cx.words(dividend, word), cx.words(divisor, word));
    let (length, zero, no, one) = (low.len(), cx.constant(word, 0), cx.constant(Type::I1, 0), cx.constant(word, 1));
    let (quotient, subtrahend) =
        (Array::holding(cx, &[&low, &Values::from_elem(zero, length)]), Array::holding(cx, &[&subtrahend]));
    let remainder = quotient.skipping(cx, length);
    let [count, both, rounds] =
        [1, 2, word.bits()].map(|factor| cx.constant(cx.rules.pointer, length as u64 * u64::from(factor)));
    cx.repeat(rounds, no, |cx, _, _| {
        cx.repeat(both, zero, |cx, index, below| {
            let old = quotient.get(cx, index);
            let new = cx.op(Op::FShl, [old, below, one]);
            quotient.set(cx, index, new);
            old
        });
        let is_less = cx.repeat(count, no, |cx, index, borrow| {
            let operands = [remainder.get(cx, index), subtrahend.get(cx, index), borrow];
            cx.test(Op::UBorrow, operands)
        });
        let fits = cx.op_with(Op::Xor, is_less, 1u64);
        let keep = cx.resize(fits, word, High::SIGN);
        cx.repeat(count, no, |cx, index, borrow| {
            let (left, right) = (remainder.get(cx, index), subtrahend.get(cx, index));
            let right = cx.op(Op::And, [right, keep]);
            let difference = add_with_carry(cx, Op::Sub, left, right, borrow);
            remainder.set(cx, index, difference);
            cx.test(Op::UBorrow, [left, right, borrow])
        });
        let lowest = cx.load_aligned(word, quotient.base);
        let lowest = cx.deposit(lowest, fits, 0);
        cx.store_aligned(lowest, quotient.base);
        no
    });
    [quotient, remainder].map(|array| {
        let words = array.first(cx, length);
        cx.join_words(&words)
    })
}
