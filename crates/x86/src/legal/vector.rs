//! The rules for vectors.

use lowr_codegen::legalize::Size::{Exactly, Filling, NextPowerOfTwo};
use lowr_codegen::legalize::{
    ANY, Condition, FLOAT_VECTOR, Facts, High, INT, INT_VECTOR, MASK, Rewriter, Rules, Types, VECTOR,
};
use lowr_ir::Op::*;
use lowr_ir::{FloatCond, Inst, IntCond, Type, Value};

use crate::isa::Opcode;

include!(concat!(env!("OUT_DIR"), "/legal_vector.rs"));

const FULL: Types = VECTOR.total_bits(128, 128);
const BYTES: Types = INT_VECTOR.bits(8, 8);
const WORDS: Types = INT_VECTOR.bits(16, 16);
const DWORDS: Types = INT_VECTOR.bits(32, 32);
const SINGLES: Types = FLOAT_VECTOR.bits(32, 32);
const REALS: Types = FLOAT_VECTOR.bits(32, 64);

pub fn describe(rules: &mut Rules) {
    types(rules);
    lanes(rules);
    integers(rules);
    floats(rules);
}

fn types(rules: &mut Rules) {
    // These follow llc, which passes the lanes one by one unless a single step leads to a register type.
    rules
        .arguments()
        .scalarize(VECTOR.of_irregular_length().larger_than(128))
        .scalarize(INT_VECTOR.of_irregular_length().total_bits(0, 64))
        .scalarize(INT_VECTOR.of_irregular_length().of_irregular_width())
        .scalarize(INT_VECTOR.of_irregular_width().larger_than(128))
        .scalarize(INT_VECTOR.of_irregular_width().more_lanes_than(16));
    rules
        .values()
        .scalarize(VECTOR.lanes(1, 1))
        .scalarize(VECTOR.wider_than(64))
        .more_lanes(MASK.narrower_than(8).lanes(3, 15), NextPowerOfTwo)
        .fewer_lanes(MASK, Exactly(16))
        .widen_scalar(INT_VECTOR.of_irregular_width(), Filling(128))
        .legal(FULL)
        .more_lanes(VECTOR, Filling(128))
        .fewer_lanes(VECTOR, Filling(128));
}

fn lanes(rules: &mut Rules) {
    rules.on(&[Load, Store]).legal(VECTOR);
    rules.on(&[Bitcast, Shuffle, Select]).legal(VECTOR.with(VECTOR));
    rules.on(&[Bitcast]).custom(INT.with(MASK.lanes(2, 16)), gather_signs);
    rules.on(&[Splat, BuildVector]).legal(VECTOR);
    rules.on(&[Extract, Insert]).legal(VECTOR.given(Facts::CONSTANT));
    rules.on(&[MaskedLoad, MaskedStore, Gather, Scatter, ExpandLoad, CompressStore]).scalarize(VECTOR);
}

fn integers(rules: &mut Rules) {
    rules.on(&[Add, Sub, And, Or, Xor]).legal(INT_VECTOR);
    rules.on(&[UAddSat, SAddSat, USubSat, SSubSat, UAvg]).legal(INT_VECTOR.bits(8, 16));
    rules.on(&[UMin, UMax]).legal(BYTES);
    rules.on(&[SMin, SMax, Mul, UMulH, SMulH]).legal(WORDS);
    rules.on(&[Mul, UMulH, SMulH]).widen_scalar(BYTES, Exactly(16));
    rules.on(&[UMulH, SMulH]).scalarize(INT_VECTOR.wider_than(31));
    rules.on(&[UDiv, SDiv, URem, SRem]).scalarize(VECTOR);
    rules.on(&[Shl, LShr]).legal(INT_VECTOR.bits(16, 64).given(Facts::UNIFORM));
    rules.on(&[AShr]).legal(INT_VECTOR.bits(16, 32).given(Facts::UNIFORM));
    rules.on(&[ICmp]).legal(INT_VECTOR.bits(8, 32).variants(&[IntCond::Eq as u8, IntCond::Sgt as u8]));
    rules.on(&[Shl, LShr, AShr, ICmp]).custom(FULL.of_ints().bits(8, 64), lower_sse2);
}

fn floats(rules: &mut Rules) {
    rules.on(&[FAdd, FSub, FMul, FDiv, Sqrt]).legal(REALS);
    rules.on(&[FCmp]).lower(REALS.variants(&[FloatCond::One as u8, FloatCond::Ueq as u8])).legal(REALS);
    rules.on(&[SiToFp]).legal(SINGLES.with(DWORDS));
    rules.on(&[FpToSi]).legal(DWORDS.with(SINGLES));
    rules.on(&[UiToFp]).scalarize(ANY.with(INT_VECTOR.wider_than(31)));
    rules.on(&[FpToUi]).scalarize(INT_VECTOR.wider_than(31));
    rules.on(&[Round]).scalarize(VECTOR);
}

const V4I32: Type = Type::I32.vector(4);

/// Copies half number `half` of each 64-bit lane over the other.
fn spread(cx: &mut Rewriter, halves: Value, half: u32) -> Value {
    let spread = cx.assemble(V4I32, [0, 0, 2, 2].map(|lane| (halves, lane + half)));
    cx.bitcast(spread, Type::I64.vector(2))
}

impl From<Opcode> for u64 {
    fn from(opcode: Opcode) -> Self {
        opcode as u64
    }
}

fn gather_signs(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let lanes = Some(inst.ty.bits()).filter(|lanes| lanes.is_power_of_two())?;
    let mut wide = cx.cast(SExt, inst.args[0], Type::int(128 / lanes).vector(lanes));
    if lanes == 8 {
        let zero = cx.constant(cx.ty(wide), 0);
        wide = cx.machine(Opcode::PACKSSWB_RM, Type::I8.vector(16), &[wide.into(), zero.into()]);
    }
    let opcode = match lanes {
        2 => Opcode::MOVMSKPD_RR,
        4 => Opcode::MOVMSKPS_RR,
        _ => Opcode::PMOVMSKB_RR,
    };
    let signs = cx.machine(opcode, Type::I32, &[wide.into()]);
    Some(cx.truncate(signs, inst.ty, High::ZERO))
}
