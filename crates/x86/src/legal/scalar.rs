//! The rules for integers, floats and memory.

use lowr_codegen::legalize::Size::{Exactly, NextMultipleOf, NextPowerOfTwo};
use lowr_codegen::legalize::{ANY, Condition, FLOAT, Facts, High, INT, Rewriter, Rules, SCALAR, Types, one_of};
use lowr_ir::Op::*;
use lowr_ir::{Inst, RmwOp, Type, Value};

use super::{atomic, variadic};
use crate::features::Features;

const BYTES_UP: Types = INT.bits(8, 64);
const WORDS: Types = INT.bits(32, 64);
const NARROW: Types = INT.bits(2, 31);
const DOUBLE_WORD: Types = INT.bits(128, 128);
const HALF: Types = FLOAT.bits(16, 16);
const SSE: Types = FLOAT.bits(32, 64);
const NATIVE_FLOAT: Types = FLOAT.bits(32, 80);
const QUAD: Types = one_of(&[Type::F128]);

pub fn describe(rules: &mut Rules, features: Features) {
    rules
        .values()
        .legal(one_of(&[Type::I64, Type::I32, Type::I8, Type::I1, Type::I16]))
        .legal(FLOAT)
        .widen_scalar(INT.narrower_than(64), NextPowerOfTwo)
        .widen_scalar(INT.not_a_multiple_of(64), NextMultipleOf(64))
        .narrow_scalar(INT, 64);
    integers(rules, features);
    floats(rules, features);
    memory(rules, features);
}

fn integers(rules: &mut Rules, features: Features) {
    rules.on(&[And, Or, Xor, Trunc, ZExt, SExt]).legal(INT);
    rules.on(&[Select]).legal(ANY.with(INT));
    rules.on(&[Add, Sub, Mul, Shl, LShr, AShr, RotL, RotR, ICmp, SMin, SMax, UMin, UMax, Abs]).legal(BYTES_UP);
    rules.on(&[UAddO, SAddO, USubO, SSubO]).legal(BYTES_UP);
    rules.on(&[Carry, UBorrow, SBorrow, UMulO, SMulO, FShl, FShr, BSwap, Ctlz, Cttz]).legal(WORDS);
    rules.on(&[BSwap]).lower(INT.bits(16, 16));
    rules.on(&[Ctpop]).provided(features.contains(Features::POPCNT)).legal(WORDS);
    rules.on(&[Ctpop]).provided(!features.contains(Features::POPCNT)).lower(INT.bits(8, 8));
    rules.on(&[Ctpop]).widen_scalar(INT.bits(2, 7), Exactly(8));
    rules.on(&[UDiv, SDiv, URem, SRem]).legal(WORDS).libcall(DOUBLE_WORD);
    rules.on(&[UDiv, SDiv, URem, SRem, UMulO, SMulO, Ctlz, Cttz, Ctpop, FShl, FShr]).widen_scalar(NARROW, Exactly(32));
    // A multiplication in a wider register and a shift need no fixed registers.
    rules
        .on(&[UMulH, SMulH])
        .widen_scalar(INT.bits(2, 16), Exactly(32))
        .widen_scalar(INT.bits(17, 63), Exactly(64))
        .legal(WORDS);
    rules.on(&[AddrSpaceCast]).custom(ANY, extend_signed_pointer);
}

fn floats(rules: &mut Rules, features: Features) {
    let (has_fma, has_rounding) = (features.contains(Features::FMA), features.contains(Features::SSE4_1));
    rules.on(&[FAdd, FSub, FMul, FDiv, Sqrt, FNeg, FAbs, FCmp]).legal(NATIVE_FLOAT);
    rules.on(&[CopySign]).legal(SSE);
    rules.on(&[Fma]).provided(has_fma).legal(SSE);
    rules.on(&[FMulAdd]).provided(has_fma).custom(SSE, |cx, inst| Some(cx.build(Inst { op: Fma, ..*inst })));
    rules.on(&[Floor, Ceil, FTrunc, Rint, NearbyInt, RoundEven]).provided(has_rounding).legal(SSE);
    rules.on(&[Round]).provided(has_rounding).lower(SSE);
    rules.on(&[FpExt, FpTrunc]).legal(NATIVE_FLOAT.with(NATIVE_FLOAT));
    rules.on(&[SiToFp]).legal(NATIVE_FLOAT.with(WORDS));
    rules.on(&[FpToSi]).legal(WORDS.with(NATIVE_FLOAT));
    let has_unsigned = features.contains(Features::AVX512F);
    rules
        .on(&[UiToFp])
        .provided(has_unsigned)
        .legal(SSE.with(WORDS))
        .widen_scalar(NATIVE_FLOAT.with(INT.bits(32, 63)), Exactly(64))
        .lower(NATIVE_FLOAT.with(INT.bits(64, 64)));
    rules
        .on(&[FpToUi])
        .provided(has_unsigned)
        .legal(WORDS.with(SSE))
        .widen_scalar(INT.bits(32, 63).with(NATIVE_FLOAT), Exactly(64))
        .lower(INT.bits(64, 64).with(NATIVE_FLOAT));
    rules
        .on(&[Bitcast])
        .legal(SCALAR.bits(32, 64).with(SCALAR))
        .legal(HALF.with(INT))
        .legal(INT.with(HALF))
        .legal(QUAD.with(one_of(&[V2I64])))
        .legal(one_of(&[V2I64]).with(QUAD))
        .bitcast(QUAD, V2I64)
        .bitcast(ANY.with(QUAD), V2I64);
}

const V2I64: Type = Type::I64.vector(2);

fn memory(rules: &mut Rules, features: Features) {
    use RmwOp as Rmw;
    let atomic = BYTES_UP.given(Facts::ALIGNED);
    rules.on(&[Load, Store]).legal(INT).legal(FLOAT.wider_than(16));
    let (has_pairs, pair) = (features.contains(Features::CX16), DOUBLE_WORD.given(Facts::ALIGNED));
    rules
        .on(&[AtomicLoad])
        .provided(has_pairs && features.contains(Features::AVX))
        .custom(pair, atomic::load_double_word);
    rules
        .on(&[AtomicLoad, AtomicStore, CmpXchg])
        .legal(atomic)
        .provided(has_pairs)
        .custom(pair, atomic::access_double_word);
    rules
        .on(&[AtomicRmw])
        .legal(atomic.variants(&[Rmw::Xchg as u8, Rmw::Add as u8, Rmw::Sub as u8]))
        .legal(atomic.variants(&[Rmw::And as u8, Rmw::Or as u8, Rmw::Xor as u8]).given(Facts::UNUSED));
    rules.on(&[Fence, Prefetch, DynAlloca, StackSave, StackRestore, VaStart, Trap, JumpTable, IndirectJump]).legal(ANY);
    rules.on(&[FrameAddress, ReturnAddress, AddressOfReturnAddress, ThreadPointer, ReadCycleCounter]).legal(ANY);
    rules.on(&[VaCopy]).custom(ANY, variadic::copy_list);
    rules.on(&[VaArg]).custom(ANY, variadic::next_argument);
}

/// Address space 270 holds signed 32-bit pointers.
fn extend_signed_pointer(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    (inst.imm as u32 == 270).then(|| cx.resize(inst.args[0], inst.ty, High::SIGN))
}
