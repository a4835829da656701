//! The rules for integers.

use lowr_codegen::legalize::Size::Exactly;
use lowr_codegen::legalize::{Condition, Facts, INT, Rewriter, Rules, Values};
use lowr_ir::Op::*;
use lowr_ir::{Inst, Op, Type, Value};

use super::{Expander, Processor, TUPLE_BITS, divide};
use crate::features::Generation;
use crate::isa::op as Opcode;

include!(concat!(env!("OUT_DIR"), "/legal_integer.rs"));

pub(super) fn describe(rules: &mut Rules, processor: Processor) {
    let (word, up_to_word, generation) = (INT.bits(32, 32), INT.bits(16, 32), processor.chip.generation);
    rules.on(&[Trunc, ZExt, SExt]).legal(INT);
    rules.on(&[Add, Sub, Mul, Shl, LShr, AShr, ICmp]).legal(INT.bits(16, 64));
    rules.on(&[SMin, SMax, UMin, UMax, Abs]).legal(up_to_word);
    rules.on(&[UMulH, SMulH, UAddO, USubO, Carry, UBorrow, FShr, BSwap]).legal(word);
    rules.on(&[Ctlz, Cttz, Ctpop, BitReverse]).legal(INT.bits(32, 64));
    rules.on(&[UAddSat, USubSat]).provided(generation >= Generation::Gfx8).legal(up_to_word);
    rules.on(&[SAddSat, SSubSat]).provided(generation >= Generation::Gfx9).legal(up_to_word);

    rules
        .on(&[FShl, RotL, RotR, BSwap, SCmp, UCmp, SAddO, SSubO, SAddSat, SSubSat, Abs])
        .custom(INT.wider_than(1), processor.expands(expand_integer));
    rules.on(&[FShl, FShr]).narrow_scalar(INT.bits(64, 64).given(Facts::CONSTANT), 32);
    rules.on(&[BSwap]).narrow_scalar(INT.bits(64, 64), 32);
    rules.on(&[Mul]).custom(INT.bits(96, TUPLE_BITS), multiply);
    rules.on(&[UDiv, SDiv, URem, SRem]).custom(INT.bits(2, 64), processor.expands(divide::expand));

    // Bytes and odd widths compute in a word, and so do the operations that have no 16-bit instruction.
    let arithmetic: Vec<Op> = Op::ALL[Add as usize..=ICmp as usize].to_vec();
    rules.on(&[UAddO, USubO, SAddO, SSubO, UAvg]).lower(INT.bits(16, 16));
    rules.on(&arithmetic).widen_scalar(INT.bits(2, 31), Exactly(32));
}

/// `addend + x * y` in 64 bits, which is one instruction from gfx7 on.
fn multiply_add(cx: &mut Rewriter, x: Value, y: Value, addend: Value) -> Value {
    let factors = [x, y].map(|factor| cx.cast(ZExt, factor, Type::I64));
    let product = cx.op(Mul, factors);
    cx.op(Add, [product, addend])
}

/// The two highest words may wrap, so one sum of 64 bits takes all their products. The others go row by row.
fn multiply(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    if !inst.ty.bits().is_multiple_of(32) {
        return None;
    }
    let [x, y] = [0, 1].map(|index| cx.words(inst.args[index], Type::I32));
    let (upper, zero, nothing) = (x.len() - 2, cx.constant(Type::I32, 0), cx.constant(Type::I64, 0));
    let column = |cx: &mut Rewriter, column: usize, start: Value| {
        (0..=column).fold(start, |sum, row| multiply_add(cx, x[row], y[column - row], sum))
    };
    let (mut product, mut carries) = (Values::from_elem(zero, upper), Values::new());
    for row in 0..upper {
        let mut carry = zero;
        for (index, sum) in product.iter_mut().enumerate().skip(row) {
            let addends = [*sum, carry].map(|addend| cx.cast(ZExt, addend, Type::I64));
            let both = multiply_add(cx, x[row], y[index - row], addends[0]);
            let both = cx.op(Add, [both, addends[1]]);
            let words = cx.words(both, Type::I32);
            (*sum, carry) = (words[0], words[1]);
        }
        carries.push(carry);
    }
    let top = column(cx, upper + 1, nothing);
    let top = cx.cast(Trunc, top, Type::I32);
    let start = cx.join_words(&[carries[0], top]);
    let sum = column(cx, upper, start);
    let sum = carries[1..].iter().fold(sum, |sum, &carry| {
        let carry = cx.cast(ZExt, carry, Type::I64);
        cx.op(Add, [sum, carry])
    });
    product.extend(cx.words(sum, Type::I32));
    Some(cx.join_words(&product))
}
