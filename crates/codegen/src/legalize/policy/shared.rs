//! The rules that come before and after those of every target.

use lowr_ir::Op::*;
use lowr_ir::{FloatCond, Kind, Op, Type};

use super::Size::{Exactly, NextPowerOfTwo};
use super::{ANY, Condition, FLOAT, Facts, INT, MASK, Rules, SCALABLE, SCALAR, Types, VECTOR};
use crate::legalize::{bitcast, memory, resize, scalar, vector};

const HALF: Types = ANY.of_floats().bits(16, 16);
const BFLOAT: Types = ANY.of_kind(Kind::BFloat);

/// The float operations that libgcc or the C library has.
const LIBRARY: &[Op] = &[
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
    FCmp,
    Sqrt,
    Fma,
    Floor,
    Ceil,
    FTrunc,
    Rint,
    NearbyInt,
    Round,
    RoundEven,
    Powi,
    Ldexp,
    FrexpFraction,
    Pow,
    Atan2,
    Math,
];

pub fn leading(rules: &mut Rules) {
    rules.on(&[UDiv, SDiv, URem, SRem]).custom(ANY.given(Facts::CONSTANT), scalar::divide_by_constant);
    rules.on(&[FCmp]).lower(ANY.variants(&[FloatCond::False as u8, FloatCond::True as u8]));
}

pub fn trailing(rules: &mut Rules) {
    rules.on(&[Freeze, Intrinsic, EffectIntrinsic, InlineAsm, Jump, Branch, Return, Unreachable]).legal(ANY);
    rules.on(&[LifetimeStart, LifetimeEnd, Switch, Invoke, LandingPad]).legal(ANY);

    rules
        .on(&[Permute, Splice, Append, Interleave, Deinterleave, Reshape, FirstLanes])
        .custom(VECTOR, vector::move_by_index);
    rules.on(&[Load, Store, Bitcast, Extract, Insert, Splat, StepVector]).custom(SCALABLE, vector::expand_scalable);
    rules.on(&[VectorLength]).custom(ANY, vector::most_lanes);
    rules.on(&[Reduce, ReduceOrdered]).custom(SCALABLE, vector::expand_scalable);
    rules.on(&[Trunc, ZExt, SExt]).custom(ANY, resize::change_width);
    rules.on(&[Bitcast]).custom(ANY, bitcast::reinterpret);
    rules.on(&[Load]).custom(ANY, memory::load);
    rules.on(&[Store]).custom(ANY, memory::store);
    rules.on(&[MemCopy, MemMove, MemSet]).custom(ANY, memory::move_inline).libcall(ANY);
    rules.on(&[AtomicLoad, AtomicStore]).custom(ANY, memory::atomic_as_int);
    rules.on(&[AtomicRmw]).custom(ANY, memory::update_in_loop);
    rules.on(&[AtomicLoad, AtomicStore, CmpXchg]).libcall(ANY);

    rules.on(&[And, Or, Xor, Select, Freeze]).custom(MASK, vector::keep_mask_width);
    rules.on(&[Select]).lower(MASK.with(MASK));
    rules.on(&[Extract, Insert, Shuffle, Splat, BuildVector]).custom(MASK, vector::move_as_data);
    rules.on(&[Extract, Insert, BuildVector]).custom(VECTOR, vector::move_parts_of_lanes);
    rules.on(&[Extract, Insert, Shuffle, Splat, BuildVector, StepVector]).custom(VECTOR, vector::move_lanes);
    rules.on(&[Reduce, ReduceOrdered]).custom(VECTOR, vector::reduce);
    floats(rules);

    let pointer = rules.pointer.bits();
    let others: Vec<Op> = Op::ALL.iter().copied().filter(|op| !matches!(op, Param | Call)).collect();
    rules
        .on(&others)
        .custom(ANY.of_ints().bits(1, 1), scalar::lower_bool)
        .fit_registers(ANY)
        .widen_scalar(ANY.of_ints().bits(1, 1), NextPowerOfTwo)
        .lower(ANY)
        .widen_scalar(INT, Exactly(pointer))
        .libcall(SCALAR)
        .scalarize(VECTOR)
        .custom(SCALABLE, vector::compute_in_loop);
}

fn floats(rules: &mut Rules) {
    let double_word = 2 * rules.pointer.bits();
    let order = [FloatCond::Uno as u8, FloatCond::Ord as u8];
    rules.on(&[Fma]).lower(HALF);
    rules.on(&[FCmp]).lower(HALF.variants(&order)).lower(FLOAT.variants(&order));
    rules.on(LIBRARY).promote_float(HALF, Type::F32).libcall(FLOAT);
    rules.on(&[MinNum, MaxNum, Minimum, Maximum, MinimumNum, MaximumNum, Canonicalize]).promote_float(HALF, Type::F32);
    rules.on(&[FpExt]).promote_float(ANY.wider_than(32).with(HALF), Type::F32).lower(ANY.with(BFLOAT)).libcall(SCALAR);
    rules.on(&[FpTrunc]).lower(BFLOAT).libcall(SCALAR);
    rules
        .on(&[FpToSi, FpToUi, FpToSiSat, FpToUiSat, LRound, LRint, FrexpExponent])
        .promote_float(ANY.with(HALF), Type::F32);
    rules.on(&[LRound, LRint, FrexpExponent]).libcall(SCALAR);
    rules.on(&[FpToSiSat, FpToUiSat, AddrSpaceCast]).lower(ANY);
    rules.on(&[SCmp, UCmp]).lower(ANY);
    rules
        .on(&[FpToSi, FpToUi])
        .widen_scalar(ANY.narrower_than(32), Exactly(32))
        .widen_scalar(INT.narrower_than(128), NextPowerOfTwo)
        .libcall(INT.bits(32, double_word))
        .lower(INT);
    rules
        .on(&[SiToFp, UiToFp])
        .lower(BFLOAT.with(INT.wider_than(24)))
        .scalarize(BFLOAT.with(ANY.wider_than(24)))
        .promote_float(HALF, Type::F32)
        .widen_scalar(ANY.with(ANY.narrower_than(32)), Exactly(32))
        .widen_scalar(FLOAT.with(INT.narrower_than(128)), NextPowerOfTwo)
        .libcall(FLOAT.with(INT.bits(32, double_word)))
        .lower(FLOAT);
}
