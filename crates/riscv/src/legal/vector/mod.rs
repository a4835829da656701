//! The rules for vectors. `vl` makes any number of lanes a register type, up to what eight registers hold.

mod lanes;
mod memory;
mod numbers;
mod shuffle;

use lowr_codegen::legalize::Size::{Exactly, Filling, NextPowerOfTwo};
use lowr_codegen::legalize::{
    ANY, Condition, FIXED, INT, INT_VECTOR, MASK, Rewriter, Rules, SCALABLE, SCALAR, Types, VECTOR, reinterpret_parts,
};
use lowr_ir::Op::*;
use lowr_ir::{FloatCond, Inst, Kind, Type, Value};

use crate::features::Features;
use crate::vector::BLOCK_BITS;

const INTS: Types = INT_VECTOR.wider_than(1);
const DATA: Types = VECTOR.wider_than(1);

impl Features {
    /// The widest float that vectors may have, or 0.
    const fn vector_flen(self) -> u32 {
        match () {
            _ if self.contains(Self::ZVE64D) => 64,
            _ if self.contains(Self::ZVE32F) => 32,
            _ => 0,
        }
    }

    /// Whether vector instructions compute with the lanes of `ty`, and take a scalar like one of them.
    pub(crate) fn computes_with(self, ty: Type) -> bool {
        ty.is_int() || ty.bits() > 16 || ty.kind() == Kind::Float && self.contains(Self::ZVFH)
    }
}

/// The floats of IEEE 754, with halves if the subtarget has `feature`.
fn floats(features: Features, feature: Features) -> Types {
    VECTOR.of_kind(Kind::Float).bits(if features.contains(feature) { 16 } else { 32 }, features.vector_flen())
}

fn with(
    features: Features,
    expand: fn(&mut Rewriter, &Inst, Features) -> Option<Value>,
) -> impl Fn(&mut Rewriter, &Inst) -> Option<Value> + Send + Sync + 'static {
    move |cx, inst| expand(cx, inst, features)
}

/// These come before the rules for scalars, which take apart any vector that is left.
pub fn describe(rules: &mut Rules, features: Features) {
    if features.elen() == 0 {
        return;
    }
    rules.has_scalable_vectors = true;
    values(rules, features);
    integers(rules, features);
    floating_point(rules, features);
    movement(rules, features);
}

fn values(rules: &mut Rules, features: Features) {
    let (ints, least_half) =
        (INTS.bits(2, features.elen()), if features.contains(Features::ZVFHMIN) { 16 } else { 32 });
    rules.values().widen_scalar(ints.of_irregular_width(), NextPowerOfTwo);
    for (shape, room) in [(FIXED, features.least_vlen()), (SCALABLE, BLOCK_BITS)] {
        let masks = shape.of_ints().bits(1, 1);
        rules.values().legal(masks.lanes(1, room)).fewer_lanes(masks, Exactly(room));
        let bfloats = shape.of_kind(Kind::BFloat).bits(if features.contains(Features::ZVFBFMIN) { 16 } else { 32 }, 16);
        let floats = shape.of_kind(Kind::Float).bits(least_half, features.vector_flen());
        for data in [shape.of_ints().bits(8, features.elen()), floats, bfloats] {
            rules.values().legal(data.total_bits(8, 8 * room)).fewer_lanes(data, Filling(8 * room));
        }
    }
}

fn integers(rules: &mut Rules, features: Features) {
    let (has_zvkb, has_zvbb) = (features.contains(Features::ZVKB), features.contains(Features::ZVBB));
    rules.on(&[And, Or, Xor]).legal(INT_VECTOR);
    rules.on(&[Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, SMin, SMax, UMin, UMax, UAvg]).legal(INTS);
    rules.on(&[UAddSat, SAddSat, USubSat, SSubSat, ICmp, StepVector]).legal(INTS);
    rules.on(&[UMulH, SMulH]).legal(INTS.bits(8, if features.contains(Features::V) { 64 } else { 32 }));
    rules.on(&[RotL, RotR, BSwap]).provided(has_zvkb).legal(INTS);
    rules.on(&[Ctlz, Cttz, Ctpop, BitReverse]).provided(has_zvbb).legal(INTS);
    rules.on(&[BitReverse]).provided(has_zvkb).legal(INTS);
    rules.on(&[Select]).legal(DATA.with(MASK)).custom(VECTOR, numbers::simplify);
    rules.on(&[UDiv, SDiv, URem, SRem]).custom(INTS, numbers::divide_parts);
    rules.on(&[ZExt, SExt]).custom(INTS.with(INTS), numbers::simplify).legal(INTS.with(INTS));
    for bits in [8, 16, 32] {
        rules.on(&[Trunc]).legal(INTS.bits(bits, bits).with(INTS.bits(2 * bits, 2 * bits)));
    }
    rules.on(&[Trunc, ZExt, SExt]).custom(VECTOR, numbers::resize_parts);
    rules
        .on(&[Abs, Ctlz, Cttz, Ctpop, SAddO, SSubO, SCmp, UCmp])
        .fit_registers(INTS)
        .custom(INTS, with(features, numbers::expand));
    let additive = [Add, And, Or, Xor, SMin, SMax, UMin, UMax].map(|op| op as u8);
    rules
        .on(&[Reduce, ReduceOrdered])
        .legal(INTS.variants(&additive))
        .custom(INTS.variants(&additive), lanes::reduce_long);
    rules.on(&[Reduce]).legal(MASK);
}

fn floating_point(rules: &mut Rules, features: Features) {
    use FloatCond::{Oeq, Oge, Ogt, Ole, Olt, Une};
    let (native, held) = (floats(features, Features::ZVFH), floats(features, Features::ZVFHMIN));
    let least = if features.contains(Features::ZVFH) { 16 } else { 32 };
    rules.on(&[FAdd, FSub, FMul, FDiv, Sqrt, Fma, FNeg, FAbs, CopySign, IsFpClass, Canonicalize]).legal(native);
    rules
        .on(&[MinNum, MaxNum, MinimumNum, MaximumNum, Floor, Ceil, FTrunc, Rint, NearbyInt, Round, RoundEven])
        .legal(native);
    rules.on(&[FCmp]).legal(native.variants(&[Oeq, Une, Olt, Ole, Ogt, Oge].map(|cond| cond as u8)));
    rules.on(&[FMulAdd, Minimum, Maximum, FCmp]).fit_registers(native).custom(native, with(features, numbers::expand));
    let reductions = [FAdd, MinNum, MaxNum, MinimumNum, MaximumNum].map(|op| op as u8);
    rules
        .on(&[Reduce, ReduceOrdered])
        .legal(native.variants(&reductions))
        .custom(VECTOR.of_floats(), with(features, numbers::reduce_floats));

    let (halves, singles, doubles) = (VECTOR.of_floats().bits(16, 16), held.bits(32, 32), held.bits(64, 64));
    rules.on(&[FpExt]).legal(singles.with(halves)).legal(doubles.with(singles));
    rules.on(&[FpTrunc]).legal(VECTOR.with(VECTOR));
    let to_int = [FpToSi, FpToUi, FpToSiSat, FpToUiSat, LRint, LRound];
    for bits in [16, 32, 64].into_iter().filter(|&bits| bits >= least) {
        let (float, near) = (native.bits(bits, bits), INTS.bits(bits / 2, 2 * bits));
        rules.on(&to_int).legal(near.with(float));
        rules.on(&[SiToFp, UiToFp]).legal(float.with(near));
    }
    rules.on(&to_int).custom(VECTOR, with(features, numbers::convert)).fit_registers(VECTOR);
    rules.on(&[SiToFp, UiToFp]).custom(VECTOR, with(features, numbers::convert)).fit_registers(VECTOR);
    rules.on(&[FpExt, FpTrunc]).fit_registers(VECTOR);
}

fn movement(rules: &mut Rules, features: Features) {
    let word = INT.bits(features.xlen(), features.xlen());
    if features.contains(Features::EXACT_VLEN) {
        let vscale = u64::from(features.least_vlen() / BLOCK_BITS);
        rules.on(&[VScale]).custom(INT, move |cx, inst| Some(cx.constant(inst.ty, vscale & inst.ty.mask())));
    }
    rules.on(&[VScale]).legal(word).custom(INT, lanes::in_word);
    rules.on(&[VectorLength]).custom(INT, with(features, lanes::vector_length)).legal(word);
    rules.on(&[FirstLanes]).legal(MASK.with(word)).custom(MASK, lanes::count_in_word);
    rules.on(&[Splice, Append]).custom(DATA, lanes::slide).legal(DATA.with(word));
    rules.on(&[Permute]).custom(DATA, lanes::permute).legal(DATA);
    rules.on(&[Interleave, Deinterleave]).custom(DATA, lanes::regroup).legal(DATA);
    rules.on(&[Reshape]).custom(VECTOR, with(features, lanes::reshape)).legal(VECTOR);
    rules.on(&[Splat, Insert, Extract, BuildVector]).custom(VECTOR, with(features, lanes::move_scalars));
    rules.on(&[Splat, Insert, Extract, BuildVector]).legal(DATA);
    rules.on(&[Shuffle]).custom(VECTOR, with(features, shuffle::lower)).legal(VECTOR);
    rules.on(&[Bitcast]).legal(VECTOR.with(VECTOR)).custom(VECTOR.with(VECTOR), reinterpret_parts);
    rules.on(&[Bitcast]).custom(SCALAR.with(FIXED), with(features, lanes::to_scalar));
    rules.on(&[Bitcast]).custom(FIXED.with(SCALAR), with(features, lanes::from_scalar));
    rules.on(&[MemCopy, MemMove, MemSet]).custom(ANY, with(features, memory::move_bytes));
    let accesses = [Load, Store, MaskedLoad, MaskedStore, Gather, Scatter, ExpandLoad, CompressStore];
    rules.on(&accesses).custom(VECTOR, with(features, memory::access)).legal(VECTOR);
}
