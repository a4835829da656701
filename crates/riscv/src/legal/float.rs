//! The rules for floats. Halves lie in float registers even without an extension that computes with them.

use lowr_codegen::legalize::Size::Exactly;
use lowr_codegen::legalize::{Condition, FLOAT, INT, Rewriter, Rules, SCALAR, Types, one_of, saturate_in_word};
use lowr_ir::Op::*;
use lowr_ir::{Flags, FloatCond, Inst, Kind, Type, Value};

use crate::features::Features;

const BFLOAT: Types = one_of(&[Type::BF16]);
const SINGLE: Types = one_of(&[Type::F32]);

pub fn describe(rules: &mut Rules, features: Features) {
    let (xlen, flen) = (features.xlen(), features.flen());
    let from =
        |feature: Features| SCALAR.of_kind(Kind::Float).bits(if features.contains(feature) { 16 } else { 32 }, flen);
    let (native, convertible, words) = (from(Features::ZFH), from(Features::ZFHMIN), INT.bits(32, xlen));
    let (has_zfa, has_bfloat) = (features.contains(Features::ZFA), features.contains(Features::ZFBFMIN));
    let fits_word = native.bits(if features.contains(Features::ZFH) { 16 } else { 32 }, flen.min(xlen));
    rules.on(&[FAdd, FSub, FMul, FDiv, Sqrt, Fma, FNeg, FAbs, CopySign, FCmp, IsFpClass]).legal(native);
    rules.on(&[MinNum, MaxNum, MinimumNum, MaximumNum, Canonicalize]).legal(native);
    rules.on(&[Minimum, Maximum]).provided(has_zfa).legal(native).custom(native, propagate_nan);
    rules.on(&[FMulAdd]).custom(native, |cx, inst| Some(cx.build(Inst { op: Fma, ..*inst })));
    rules.on(&[NearbyInt]).provided(has_zfa).legal(native);
    rules.on(&[Floor, Ceil, FTrunc, Rint, Round, RoundEven]).legal(if has_zfa { native } else { fits_word });
    rules.on(&[FpExt]).legal(convertible.with(convertible)).provided(has_bfloat).legal(SINGLE.with(BFLOAT));
    rules.on(&[FpTrunc]).legal(convertible.with(convertible)).provided(has_bfloat).legal(BFLOAT.with(SINGLE));
    rules.on(&[SiToFp, UiToFp]).legal(native.with(words)).widen_scalar(native.with(INT.narrower_than(32)), Exactly(32));
    rules.on(&[FpToSi, FpToUi, FpToSiSat, FpToUiSat, LRound, LRint]).legal(words.with(native));
    rules.on(&[FpToSiSat, FpToUiSat]).custom(INT.bits(2, xlen - 1).with(native), saturate_in_word);
    rules.on(&[Bitcast]).legal(SCALAR.with(SCALAR));
    rules.on(&[MinNum, MaxNum]).libcall(FLOAT.wider_than(flen.max(16)));
}

/// The instructions order the zeros, but pass over a NaN.
fn propagate_nan(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ([x, y, _], op) = (inst.args, if inst.op == Minimum { MinimumNum } else { MaximumNum });
    if inst.flags.contains(Flags::NO_NANS) {
        return Some(cx.build(Inst { op, ..*inst }));
    }
    let [x, y] = [[x, y], [y, x]].map(|[tested, other]| {
        let is_number = cx.build(Inst::new(FCmp, Type::I1, [tested, tested]).with_aux(FloatCond::Ord as u8));
        cx.select(is_number, other, tested)
    });
    Some(cx.op(op, [x, y]))
}
