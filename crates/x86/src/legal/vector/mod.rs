//! The rules for vectors.

mod integer;
mod lowering;
mod masks;
mod permute;
mod range;
mod scattered;
mod strict;
mod transpose;
mod width;

use lowr_codegen::legalize::Size::{Exactly, Filling, NextPowerOfTwo};
use lowr_codegen::legalize::{
    ANY, Condition, FLOAT_VECTOR, Facts, High, INT, INT_VECTOR, MASK, Rules, SCALAR, Types, VECTOR,
};
use lowr_ir::Op::*;
use lowr_ir::{Flags, FloatCond, Inst, IntCond, Kind, Op, Type, Value};

use self::integer::shifted_byte;
use self::lowering::{Lowering, by, is_regular, viewed_as};
use self::width::{ROUND_AS_USUAL, range_of};
use crate::features::Features;
use crate::isa::Opcode;

include!(concat!(env!("OUT_DIR"), "/vector_idioms.rs"));
include!(concat!(env!("OUT_DIR"), "/vector_integers.rs"));
include!(concat!(env!("OUT_DIR"), "/vector_floats.rs"));

const DATA: Types = VECTOR.bits(8, 64);
const INTS: Types = INT_VECTOR.bits(8, 64);
const BYTES: Types = INT_VECTOR.bits(8, 8);
const WORDS: Types = INT_VECTOR.bits(16, 16);
const DWORDS: Types = INT_VECTOR.bits(32, 32);
const QWORDS: Types = INT_VECTOR.bits(64, 64);
const SMALL: Types = INT_VECTOR.bits(8, 16);
const LARGE: Types = INT_VECTOR.bits(32, 64);
const HALF: Types = ANY.of_kind(Kind::Float).bits(16, 16);
const SINGLES: Types = FLOAT_VECTOR.bits(32, 32);
const DOUBLES: Types = FLOAT_VECTOR.bits(64, 64);
const REALS: Types = FLOAT_VECTOR.bits(32, 64);

/// The operations on integers that need the integer unit.
#[rustfmt::skip]
const ARITHMETIC: &[Op] = &[
    Add, Sub, Mul, UMulH, SMulH, Shl, LShr, AShr, RotL, RotR, FShl, FShr, SMin, SMax, UMin, UMax, UAvg, UAddSat, SAddSat,
    USubSat, SSubSat, Abs, Ctlz, Cttz, Ctpop, BSwap, BitReverse, ICmp,
];

pub fn describe(rules: &mut Rules, features: Features) {
    types(rules, features);
    masks::describe(rules, features);
    lanes(rules, features);
    integers(rules, features);
    floats(rules, features);
    conversions(rules, features);
}

/// Those of `types` that the instructions of an extension of AVX-512 take.
fn evex(types: Types, features: Features, extension: Features) -> Types {
    match () {
        _ if !features.contains(extension) => types.total_bits(0, 0),
        _ if !features.contains(Features::AVX512VL) => types.total_bits(512, 512),
        _ => types,
    }
}

/// Up to this many bits, the high product of bytes is cheaper in words than for even and odd lanes apart.
fn widest_bytes_to_widen(features: Features) -> u32 {
    if features.contains(Features::AVX2) { 128 } else { 64 }
}

fn types(rules: &mut Rules, features: Features) {
    let longest = features.vector_bits();
    rules.most_result_lanes = 3;
    // These follow llc, which passes the lanes one by one unless a single step leads to a register type.
    let mask_lanes = if features.contains(Features::AVX512BW) { 64 } else { longest.min(256) / 8 };
    rules
        .arguments()
        .provided(features.contains(Features::AVX512F))
        .scalarize(MASK.of_irregular_length())
        .scalarize(MASK.more_lanes_than(mask_lanes))
        .widen_scalar(MASK.lanes(16, 64), Exactly(8))
        .provided(features.has_masks())
        .widen_scalar(MASK.lanes(2, 8), Filling(128))
        .scalarize(VECTOR.of_irregular_length().larger_than(longest))
        .scalarize(INT_VECTOR.of_irregular_length().total_bits(0, 64))
        .scalarize(INT_VECTOR.of_irregular_length().of_irregular_width())
        .scalarize(INT_VECTOR.of_irregular_width().larger_than(longest))
        .scalarize(INT_VECTOR.of_irregular_width().more_lanes_than(longest / 8));
    rules
        .values()
        .scalarize(VECTOR.lanes(1, 1))
        .scalarize(VECTOR.wider_than(64))
        .fewer_lanes(MASK, Exactly(if features.has_masks() { 64 } else { longest / 8 }))
        .more_lanes(MASK, NextPowerOfTwo)
        .provided(features.has_masks())
        .legal(MASK)
        .widen_scalar(INT_VECTOR.of_irregular_width(), Filling(128))
        .fewer_lanes(VECTOR, Filling(longest))
        .more_lanes(VECTOR, Filling(128))
        .more_lanes(VECTOR, NextPowerOfTwo)
        .legal(VECTOR);
}

fn lanes(rules: &mut Rules, features: Features) {
    rules.on(&[Select]).provided(!features.has_masks()).custom(INTS.with(VECTOR), by(features, selects));
    rules.on(&[Load, Store, Select]).legal(DATA);
    rules.on(&[Bitcast, Shuffle]).legal(DATA.with(DATA));
    rules.on(&[Shuffle]).provided(features.contains(Features::AVX2)).custom(DATA, by(features, transpose::transpose));
    rules.on(&[Permute]).provided(features.contains(Features::SSSE3)).custom(DATA, by(features, permute::permute));
    rules.on(&[Splat, BuildVector]).legal(DATA);
    rules.on(&[Extract, Insert]).legal(DATA.given(Facts::CONSTANT));
    rules.on(&[Trunc]).custom(INTS.with(INT_VECTOR.bits(16, 128)), move |rewriter, inst| {
        let is_plain = is_regular(inst.ty) && rewriter.ty(inst.args[0]).bits().is_power_of_two();
        is_plain.then(|| narrow_arithmetic(&mut Lowering::new(rewriter, features), inst))?
    });
    rules.on(&[Trunc]).custom(INTS.with(INTS), by(features, truncate));
    rules.on(&[ZExt, SExt]).custom(INTS.with(INTS), by(features, width::extend));
    rules.on(&[Reduce]).custom(INTS, by(features, reduce));
    memory(rules, features);
}

fn memory(rules: &mut Rules, features: Features) {
    let (large, has_masks) = (VECTOR.bits(32, 64), features.has_masks());
    let masked = if has_masks { DATA } else { large };
    rules
        .on(&[MaskedLoad, MaskedStore])
        .scalarize(VECTOR.of_irregular_width())
        .provided(features.contains(Features::AVX))
        .legal(masked)
        .provided(features.contains(Features::AVX))
        .fit_registers(masked);
    let packed = if features.contains(Features::AVX512VBMI2) { DATA } else { large };
    rules.on(&[ExpandLoad, CompressStore]).provided(has_masks).legal(packed);
    rules.on(&[Gather]).provided(features.contains(Features::AVX2)).custom(large, by(features, scattered::access));
    rules.on(&[Scatter]).provided(has_masks).custom(large, by(features, scattered::access));
    rules.on(&[MaskedLoad, MaskedStore, Gather, Scatter, ExpandLoad, CompressStore]).scalarize(VECTOR);
}

fn integers(rules: &mut Rules, features: Features) {
    let has = |feature| features.contains(feature);
    let evex = |types, extension| evex(types, features, extension);
    rules.on(&[And, Or, Xor]).legal(INTS);
    rules.on(&[Add, SAddSat]).custom(INT_VECTOR.bits(16, 64), by(features, sums));
    rules.on(&[Mul]).custom(LARGE, by(features, products));
    rules.on(&[UDiv, SDiv, URem, SRem]).custom(INT_VECTOR.bits(8, 32), by(features, quotients)).scalarize(VECTOR);
    rules
        .on(ARITHMETIC)
        .provided(!has(Features::AVX2))
        .fewer_lanes(INTS.total_bits(256, 256), Filling(128))
        .provided(!has(Features::AVX512BW))
        .fewer_lanes(SMALL.total_bits(512, 512), Filling(256));

    rules.on(&[Add, Sub]).legal(INTS);
    rules.on(&[UAddSat, SAddSat, USubSat, SSubSat, UAvg]).legal(SMALL);
    rules.on(&[UMin, UMax]).legal(BYTES);
    rules.on(&[SMin, SMax, Mul, UMulH, SMulH]).legal(WORDS);
    rules.on(&[UMin, UMax, SMin, SMax]).provided(has(Features::SSE4_1)).legal(INT_VECTOR.bits(8, 32));
    rules.on(&[Abs]).provided(has(Features::SSSE3)).legal(INT_VECTOR.bits(8, 32));
    rules.on(&[UMin, UMax, SMin, SMax, Abs, AShr]).legal(evex(QWORDS, Features::AVX512F));
    rules.on(&[Mul]).provided(has(Features::SSE4_1)).legal(DWORDS).legal(evex(QWORDS, Features::AVX512DQ));
    rules.on(&[Ctlz]).legal(evex(LARGE, Features::AVX512CD));
    rules.on(&[Ctpop]).legal(evex(LARGE, Features::AVX512VPOPCNTDQ)).legal(evex(SMALL, Features::AVX512BITALG));

    rules
        .on(&[Shl, LShr])
        .legal(INT_VECTOR.bits(16, 64).given(Facts::UNIFORM))
        .provided(has(Features::AVX2))
        .legal(LARGE);
    rules.on(&[AShr]).legal(INT_VECTOR.bits(16, 32).given(Facts::UNIFORM)).provided(has(Features::AVX2)).legal(DWORDS);
    rules.on(&[Shl, LShr, AShr]).legal(evex(WORDS, Features::AVX512BW));
    rules.on(&[RotL, RotR]).legal(evex(LARGE, Features::AVX512F));
    rules.on(&[FShl, FShr]).legal(evex(INT_VECTOR.bits(16, 64), Features::AVX512VBMI2));

    let (equal, greater) = (IntCond::Eq as u8, IntCond::Sgt as u8);
    rules
        .on(&[ICmp])
        .legal(if features.has_masks() { INTS } else { INTS.total_bits(512, 512) })
        .legal(INT_VECTOR.bits(8, 32).variants(&[equal, greater]))
        .provided(has(Features::SSE4_1))
        .legal(QWORDS.variants(&[equal]))
        .provided(has(Features::SSE4_2))
        .legal(QWORDS.variants(&[greater]))
        .provided(!features.has_masks())
        .custom(INTS, by(features, comparisons));
    rules.on(&[UMulH, SMulH]).widen_scalar(BYTES.total_bits(0, widest_bytes_to_widen(features)), Exactly(16));
    rules.on(&[UMulO, SMulO]).scalarize(QWORDS.lanes(1, if has(Features::AVX2) { 3 } else { u32::MAX }));
    rules.on(&[UMulH, SMulH]).scalarize(QWORDS.lanes(1, if has(Features::AVX2) { 3 } else { u32::MAX }));
    rules.on(&[UAddO, SAddO, USubO, SSubO, UMulO, SMulO]).custom(INTS, by(features, overflows));
    rules.on(ARITHMETIC).custom(
        INTS,
        by(features, |cx, inst| {
            let ty = cx.ty(inst.args[0]);
            cx.is_register(ty).then(|| shifts(cx, inst).or_else(|| arithmetic(cx, inst)))?
        }),
    );
}

fn floats(rules: &mut Rules, features: Features) {
    let has = |feature| features.contains(feature);
    rules.on(&[FAdd, FSub, FMul, FDiv, Sqrt, FNeg, FAbs]).legal(REALS);
    rules
        .on(&[FCmp])
        .provided(!has(Features::AVX))
        .lower(REALS.variants(&[FloatCond::One as u8, FloatCond::Ueq as u8]))
        .provided(!has(Features::AVX))
        .custom(REALS, by(features, strict::compare))
        .legal(REALS);
    rules.on(&[Fma]).provided(has(Features::FMA)).legal(REALS);
    rules
        .on(&[FMulAdd])
        .provided(has(Features::FMA))
        .custom(REALS, |cx, inst| Some(cx.build(Inst { op: Fma, ..*inst })));
    rules.on(&[Floor, Ceil, FTrunc, Rint, NearbyInt, RoundEven]).provided(has(Features::SSE4_1)).legal(REALS);
    rules.on(&[Round]).provided(!has(Features::SSE4_1)).scalarize(VECTOR);
    rules.on(&[IsFpClass]).provided(features.has_all_masks()).custom(REALS, by(features, masks::classify));
}

fn conversions(rules: &mut Rules, features: Features) {
    let evex = |types, extension| evex(types, features, extension);
    rules.on(&[SiToFp]).legal(SINGLES.with(DWORDS));
    rules.on(&[FpToSi]).legal(DWORDS.with(SINGLES));
    rules.on(&[UiToFp]).legal(evex(SINGLES, Features::AVX512F).with(DWORDS));
    rules.on(&[FpToUi]).legal(evex(DWORDS, Features::AVX512F).with(SINGLES));
    rules.on(&[SiToFp, UiToFp]).legal(evex(DOUBLES, Features::AVX512DQ).with(QWORDS));
    rules.on(&[FpToSi, FpToUi]).legal(evex(QWORDS, Features::AVX512DQ).with(DOUBLES));
    rules.on(&[SiToFp, UiToFp, FpToSi, FpToUi, FpExt, FpTrunc, LRint]).custom(
        VECTOR,
        by(features, |cx, inst| {
            if inst.flags.contains(Flags::VOLATILE) { Some(strict::convert(cx, inst)) } else { convert(cx, inst) }
        }),
    );
    rules.on(&[FpExt, FpTrunc]).provided(features.contains(Features::F16C)).custom(SCALAR, by(features, convert_half));
    rules.on(&[FpTrunc]).provided(!features.contains(Features::F16C)).scalarize(HALF);
    rules.on(&[FpToSiSat]).provided(!features.contains(Features::AVX2)).scalarize(QWORDS);
    rules.on(&[FpToSi, FpToUi]).scalarize(INT_VECTOR.wider_than(32));
    rules.on(&[SiToFp, UiToFp]).scalarize(ANY.with(INT_VECTOR.wider_than(64)));
}
