//! The rules for integers.

use lowr_codegen::legalize::Size::Exactly;
use lowr_codegen::legalize::{ANY, Condition, Facts, INT, Rewriter, Rules, SCALAR};
use lowr_ir::Op::*;
use lowr_ir::{Inst, Value};

use crate::features::Features;

pub fn describe(rules: &mut Rules, features: Features) {
    let xlen = features.xlen();
    let (any, words, word) = (INT.bits(8, xlen), INT.bits(32, xlen), INT.bits(xlen, xlen));
    let (multiplies, has_zbb) = (features.contains(Features::ZMMUL), features.contains(Features::ZBB));
    let rotates = features.intersects(Features::ZBB | Features::ZBKB);
    rules.on(&[And, Or, Xor, Trunc, ZExt, SExt]).legal(INT);
    rules.on(&[Select]).legal(SCALAR.with(INT));
    rules.on(&[Add, Sub, Shl, LShr, AShr, ICmp]).legal(any);
    rules.on(&[Mul]).provided(multiplies).legal(any).provided(!multiplies).custom(any, multiply_by_shifts);
    rules.on(&[Mul]).provided(!multiplies).libcall(INT.bits(xlen, 2 * xlen));
    rules.on(&[UMulH, SMulH]).widen_scalar(INT.narrower_than(xlen), Exactly(xlen)).provided(multiplies).legal(word);
    rules
        .on(&[UDiv, SDiv, URem, SRem])
        .widen_scalar(INT.narrower_than(32), Exactly(32))
        .provided(features.contains(Features::M))
        .legal(words)
        .libcall(INT.bits(xlen, 2 * xlen));
    rules.on(&[SMin, SMax, UMin, UMax]).provided(has_zbb).legal(any);
    rules.on(&[Abs]).provided(has_zbb).custom(any, |cx, inst| {
        let zero = cx.constant(inst.ty, 0);
        let negated = cx.op(Sub, [zero, inst.args[0]]);
        Some(cx.op(SMax, [inst.args[0], negated]))
    });
    rules.on(&[Ctlz, Cttz, Ctpop]).provided(has_zbb).legal(words).provided(has_zbb).widen_scalar(any, Exactly(xlen));
    rules.on(&[RotL, RotR]).provided(rotates).legal(words);
    rules.on(&[BSwap]).provided(rotates).legal(word).provided(rotates).widen_scalar(any, Exactly(xlen));
    rules.on(&[BitReverse]).provided(features.contains(Features::ZBKB)).legal(word);
    rules.on(&[FShl, FShr]).lower(any.given(Facts::CONSTANT));
    rules.on(&[AddrSpaceCast]).lower(ANY);
}

/// A constant factor with few runs of ones needs no routine.
fn multiply_by_shifts(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    const MOST_TERMS: u32 = 8;
    let mut factor = inst.ty.sign_extend(cx.small(inst.args[1])?);
    if (factor ^ factor.wrapping_mul(3)).count_ones() > MOST_TERMS {
        return None;
    }
    let mut sum = cx.constant(inst.ty, 0);
    while factor.trailing_zeros() < inst.ty.bits() {
        let shift = factor.trailing_zeros();
        let (term, subtracts) = (cx.op_with(Shl, inst.args[0], shift), factor >> shift & 3 == 3);
        sum = cx.op(if subtracts { Sub } else { Add }, [sum, term]);
        factor = factor.wrapping_add(if subtracts { 1 << shift } else { -1 << shift });
    }
    Some(sum)
}
