//! The rules of imagined processors, which use the actions that x86 does not.

use lowr_codegen::legalize::Size::{Exactly, Filling, NextMultipleOf, NextPowerOfTwo};
use lowr_codegen::legalize::{
    ANY, Condition, FLOAT, FLOAT_VECTOR, Facts, INT, INT_VECTOR, MASK, Rules, SCALAR, VECTOR, one_of,
};
use lowr_ir::Op::*;
use lowr_ir::{Op, Type};

/// One size of integer register, and the least that any processor does with it.
fn words(rules: &mut Rules, bits: u32) {
    let word = INT.bits(bits, bits);
    rules
        .values()
        .legal(word)
        .legal(INT.bits(1, 1))
        .widen_scalar(INT.not_a_multiple_of(bits), NextMultipleOf(bits))
        .narrow_scalar(INT, bits);
    rules.on(&[And, Or, Xor, Trunc, ZExt, SExt]).legal(INT);
    rules.on(&[Select]).legal(ANY.with(INT));
    rules.on(&[Add, Sub, Mul, Shl, LShr, AShr, ICmp, Load, Store]).legal(word);
    rules.on(&[Fence, DynAlloca, StackSave, StackRestore, Prefetch, Trap, IndirectJump]).legal(ANY);
    rules.on(&[AtomicLoad, AtomicStore]).legal(INT.bits(8, bits).given(Facts::ALIGNED));
    rules.on(&[CmpXchg]).legal(word.given(Facts::ALIGNED)).widen_scalar(INT.given(Facts::ALIGNED), Exactly(bits));
}

fn floats(rules: &mut Rules) {
    let native = FLOAT.bits(32, 64);
    rules.values().legal(native).bitcast_to_int(FLOAT);
    rules.on(&[Load, Store, FAdd, FSub, FMul, FDiv, FCmp, Sqrt, Fma, FpExt, FpTrunc]).legal(native);
    rules.on(&[Bitcast]).legal(SCALAR.with(SCALAR));
    rules.on(&[SiToFp]).legal(native.with(INT.wider_than(1)));
    rules.on(&[FpToSi]).legal(INT.wider_than(1).with(native));
}

/// Registers of 8 and 16 bits serve loads and stores alone.
fn narrow_accesses(rules: &mut Rules) {
    let narrow = one_of(&[Type::I8, Type::I16]);
    rules.values().legal(narrow);
    rules.on(&[Load, Store]).legal(narrow);
}

/// 32-bit words, no floats, no vectors, no division and no high product.
pub fn bare() -> Rules {
    Rules::new(Type::I32, |rules| {
        narrow_accesses(rules);
        words(rules, 32);
        rules.values().bitcast_to_int(FLOAT).scalarize(VECTOR);
        rules.on(&[UDiv, SDiv, URem, SRem]).libcall(INT.bits(32, 64));
    })
}

/// 32-bit words with carries, pairs of them, and vectors of two 16-bit lanes.
pub fn packed() -> Rules {
    Rules::new(Type::I32, |rules| {
        let pairs = VECTOR.bits(16, 16).lanes(2, 2);
        narrow_accesses(rules);
        rules
            .values()
            .legal(one_of(&[Type::I64, Type::F16, const { Type::I32.vector(2) }]))
            .legal(pairs)
            .fewer_lanes(VECTOR.bits(16, 16), Exactly(2))
            .scalarize(VECTOR);
        words(rules, 32);
        floats(rules);
        rules.on(&[Load, Store, Bitcast, Shuffle, Splat, BuildVector]).legal(ANY.wider_than(1));
        rules.on(&[Extract, Insert]).legal(VECTOR.given(Facts::CONSTANT));
        rules.on(&[Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr]).legal(pairs).legal(INT.bits(16, 16));
        rules.on(&[FAdd, FMul, Fma]).legal(one_of(&[Type::F16, const { Type::F16.vector(2) }]));
        rules.on(&[UMulH, SMulH, Carry, UBorrow, UAddO, USubO, Ctlz, Ctpop, FShr]).legal(INT.bits(32, 32));
        rules.on(Op::ALL).narrow_scalar(INT, 32);
    })
}

/// Vector registers of 128 to `size` bits. Masks have registers of their own, or are lanes of all ones or zeros.
pub fn simd(word: u32, size: u32, has_mask_registers: bool) -> Rules {
    Rules::new(Type::int(word), |rules| {
        narrow_accesses(rules);
        rules.values().legal(INT.bits(32, 32));
        rules.on(&[CmpXchg]).legal(INT.bits(8, word).given(Facts::ALIGNED));
        words(rules, word);
        floats(rules);
        rules.on(&[Load, Store]).legal(INT.bits(32, 32));
        rules.on(&[UDiv, SDiv, URem, SRem, UMulH]).legal(INT.bits(word, word));
        rules
            .values()
            .scalarize(VECTOR.lanes(1, 1))
            .scalarize(VECTOR.wider_than(64))
            .scalarize(FLOAT_VECTOR.bits(16, 16))
            .fewer_lanes(MASK, Exactly(size / 8))
            .more_lanes(MASK, NextPowerOfTwo)
            .provided(has_mask_registers)
            .legal(MASK)
            .widen_scalar(INT_VECTOR.of_irregular_width(), Filling(128))
            .fewer_lanes(VECTOR, Filling(size))
            .more_lanes(VECTOR, Filling(128))
            .more_lanes(VECTOR, NextPowerOfTwo)
            .legal(VECTOR);

        let (ints, data) = (INT_VECTOR.wider_than(1), VECTOR.wider_than(1));
        rules.on(&[Load, Store, Splat, BuildVector]).legal(data);
        rules.on(&[Bitcast, Shuffle]).legal(data.with(data));
        rules.on(&[Extract, Insert]).legal(data.given(Facts::CONSTANT));
        rules.on(&[And, Or, Xor]).legal(INT_VECTOR);
        rules.on(&[Add, Sub, Mul, Shl, LShr, AShr, ICmp]).legal(ints);
        rules.on(&[Select, MaskedLoad, MaskedStore, Gather, Scatter]).legal(data);
        rules.on(&[FAdd, FSub, FMul, FDiv, FCmp]).legal(FLOAT_VECTOR);
        rules.on(&[Trunc, ZExt, SExt]).provided(has_mask_registers).legal(ints.with(ints));
        rules.on(&[FpExt, FpTrunc, SiToFp, FpToSi]).legal(VECTOR.wider_than(16).with(VECTOR.wider_than(16)));
        rules.on(&[Bitcast]).legal(MASK.with(INT)).legal(INT.with(MASK));
    })
}
