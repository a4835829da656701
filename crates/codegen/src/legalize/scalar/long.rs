//! The operations on many words that need loops or stack slots, so that their code stays linear in the width.

use lowr_ir::{Flags, Inst, IntCond, Op, Type, Value};

use super::narrow::multiply_add;
use crate::legalize::rewriter::Values;
use crate::legalize::{Query, Rewriter};

/// The most words that a target without a divider divides in registers.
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
    let (count, zero) = (cx.constant(cx.rules.stack_pointer, x.len() as u64), cx.constant(cx.ty(x[0]), 0));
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
        return cx.with_sign(size, sign);
    }
    if cx.ty(x).bits() > REGISTER_WORDS.max(cx.rules.register_words) * word.bits()
        || cx.is_legal(Query::of_type(Op::UDiv, word))
    {
        return divide_by_digits(cx, op, x, y, word);
    }
    divide_by_bits(cx, x, y)[usize::from(op == Op::URem)]
}

/// Each round moves one bit of the dividend to the remainder, and puts one of the quotient in its place.
fn divide_by_bits(cx: &mut Rewriter, dividend: Value, divisor: Value) -> [Value; 2] {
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

/// The halves of the words of an array, so that a word holds the product of two. Each is read as a word.
#[derive(Clone, Copy)]
struct Digits {
    halves: Array,
    word: Type,
}

impl Digits {
    fn of(words: Array) -> Self {
        Self { halves: Array { word: Type::int(words.word.bits() / 2), ..words }, word: words.word }
    }

    fn from(self, cx: &mut Rewriter, index: Value) -> Self {
        Self { halves: self.halves.from(cx, index), ..self }
    }

    fn get(self, cx: &mut Rewriter, index: Value) -> Value {
        let digit = self.halves.get(cx, index);
        cx.cast(Op::ZExt, digit, self.word)
    }

    fn set(self, cx: &mut Rewriter, index: Value, value: Value) {
        let digit = cx.cast(Op::Trunc, value, self.halves.word);
        self.halves.set(cx, index, digit);
    }

    fn near(self, cx: &mut Rewriter, distance: i64) -> Value {
        let index = cx.signed_constant(cx.rules.stack_pointer, distance);
        self.get(cx, index)
    }

    /// The word whose low half is the digit at `distance`.
    fn pair(self, cx: &mut Rewriter, distance: i64) -> Value {
        let (low, high) = (self.near(cx, distance), self.near(cx, distance + 1));
        cx.deposit(low, high, self.halves.word.bits())
    }
}

/// Knuth's algorithm D. Only the leading digits are normalized, for the estimate, which is at most two too large.
fn divide_by_digits(cx: &mut Rewriter, op: Op, dividend: Value, divisor: Value, word: Type) -> Value {
    let (dividend, divisor) = (cx.words(dividend, word), cx.words(divisor, word));
    let (length, half, zero) = (dividend.len(), word.bits() / 2, cx.constant(word, 0));
    let remainder = Array::holding(cx, &[&[zero], &dividend, &[zero]]).skipping(cx, 1);
    let divisor = Digits::of(Array::holding(cx, &[&[zero], &divisor]).skipping(cx, 1));
    let quotient = (op == Op::UDiv).then(|| Array::holding(cx, &[&Values::from_elem(zero, length)]));

    let all = cx.constant(cx.rules.stack_pointer, 2 * length as u64);
    let [top] = cx.do_while([all], |cx, [above]| {
        let index = cx.op_with(Op::Sub, above, 1u64);
        let digit = divisor.get(cx, index);
        let go_on = [cx.compare_with(IntCond::Eq, digit, 0), cx.compare_with(IntCond::Ne, index, 0)];
        ([index], cx.op(Op::And, go_on))
    });
    let (count, rounds) = (cx.op_with(Op::Add, top, 1u64), cx.op(Op::Sub, [all, top]));
    let leading = divisor.from(cx, top).pair(cx, -1);
    let shift = cx.build(Inst::new(Op::Ctlz, word, [leading]).with_flags(Flags::ZERO_POISON));
    let leading = cx.op(Op::Shl, [leading, shift]);
    let leading = cx.op_with(Op::LShr, leading, half);

    cx.do_while([rounds], |cx, [above]| {
        let position = cx.op_with(Op::Sub, above, 1u64);
        let window = Digits::of(remainder).from(cx, position);
        let head = window.from(cx, top);
        let [upper, lower] = [head.pair(cx, 0), head.near(cx, -1)].map(|part| cx.op(Op::Shl, [part, shift]));
        let lower = cx.op_with(Op::LShr, lower, half);
        let both = cx.op(Op::Or, [upper, lower]);
        let estimate = cx.op(Op::UDiv, [both, leading]);
        let estimate = cx.op_with(Op::UMin, estimate, (1u64 << half) - 1);
        let digit = subtract_multiple(cx, window, divisor, count, estimate);
        if let Some(quotient) = quotient {
            Digits::of(quotient).set(cx, position, digit);
        }
        ([position], cx.compare_with(IntCond::Ne, position, 0))
    });
    let words = quotient.unwrap_or(remainder).first(cx, length);
    cx.join_words(&words)
}

/// Takes the greatest multiple of `count` digits, up to `estimate` times, from one more digit. Gives its factor.
fn subtract_multiple(cx: &mut Rewriter, window: Digits, divisor: Digits, count: Value, estimate: Value) -> Value {
    let (half, zero) = (window.halves.word.bits(), cx.constant(window.word, 0));
    let borrow = cx.repeat(count, zero, |cx, index, borrow| {
        let (old, factor) = (window.get(cx, index), divisor.get(cx, index));
        let product = cx.op(Op::Mul, [factor, estimate]);
        let product = cx.op(Op::Add, [product, borrow]);
        let new = cx.op(Op::Sub, [old, product]);
        window.set(cx, index, new);
        let low = cx.op_with(Op::And, new, (1u64 << half) - 1);
        let owed = cx.op(Op::Sub, [low, new]);
        cx.op_with(Op::LShr, owed, half)
    });
    let highest = window.get(cx, count);
    window.set(cx, count, zero);
    let (debt, is_negative) = (cx.op(Op::Sub, [borrow, highest]), cx.compare(IntCond::Ne, borrow, highest));
    let [digit] = cx.only_if(is_negative, [estimate], |cx| {
        let [digit, _] = cx.do_while([estimate, debt], |cx, [digit, debt]| {
            let carry = cx.repeat(count, zero, |cx, index, carry| {
                let addends = [window.get(cx, index), divisor.get(cx, index)];
                let sum = addends.iter().fold(carry, |sum, &addend| cx.op(Op::Add, [sum, addend]));
                window.set(cx, index, sum);
                cx.op_with(Op::LShr, sum, half)
            });
            let next = [cx.op_with(Op::Sub, digit, 1u64), cx.op(Op::Sub, [debt, carry])];
            (next, cx.compare_with(IntCond::Ne, next[1], 0))
        });
        [digit]
    });
    digit
}
