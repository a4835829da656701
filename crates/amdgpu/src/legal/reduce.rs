//! Reductions across a wave, as a uniform loop over its active lanes.

use lowr_codegen::legalize::{Format, High, IntrinsicExpansion, Rewriter, Rules};
use lowr_ir::{Flags, Inst, IntCond, Op, Type, Value};

use crate::features::Chip;
use crate::intrinsics::{How, entry, id};

pub(super) fn describe(rules: &mut Rules, chip: &Chip) {
    rules.intrinsics = Some(IntrinsicExpansion {
        applies: |number| entry(number as u32).is_some_and(|entry| entry.how == How::Legalized),
        expand: if chip.is_wave64() { reduce::<64> } else { reduce::<32> },
    });
}

fn convergent(cx: &mut Rewriter, number: u32, ty: Type, operands: &[Value]) -> Value {
    let list = cx.function.push_list(operands.iter().copied());
    cx.emit(Inst::new(Op::Intrinsic, ty, []).with_list(list).with_imm(number.into()).with_flags(Flags::CONVERGENT))
}

fn reduce<const LANES: u32>(cx: &mut Rewriter, inst: &Inst, operands: &[Value]) -> Value {
    let (ty, value, sign) = (inst.ty, operands[0], 1 << (inst.ty.bits() - 1));
    let nan = || (sign - 1) & u64::MAX << (Format::of(ty).stored - 1);
    let (op, start) = match inst.imm as u32 {
        id::WAVE_REDUCE_ADD => (Op::Add, 0),
        id::WAVE_REDUCE_SUB => (Op::Sub, 0),
        id::WAVE_REDUCE_AND => (Op::And, u64::MAX),
        id::WAVE_REDUCE_OR => (Op::Or, 0),
        id::WAVE_REDUCE_XOR => (Op::Xor, 0),
        id::WAVE_REDUCE_MIN => (Op::SMin, sign - 1),
        id::WAVE_REDUCE_MAX => (Op::SMax, sign),
        id::WAVE_REDUCE_UMIN => (Op::UMin, u64::MAX),
        id::WAVE_REDUCE_UMAX => (Op::UMax, 0),
        id::WAVE_REDUCE_FADD => (Op::FAdd, sign),
        id::WAVE_REDUCE_FSUB => (Op::FSub, 0),
        id::WAVE_REDUCE_FMIN => (Op::MinNum, nan()),
        _ => (Op::MaxNum, nan()),
    };
    let (mask, always, start) = (Type::int(LANES), cx.constant(Type::I1, 1), cx.constant(ty, start));
    let active = convergent(cx, id::BALLOT, mask, &[always]);
    if cx.is_constant(value) && ty.is_int() {
        return repeated(cx, op, value, active);
    }
    let [result, _] = cx.do_while([start, active], |cx, [result, left]| {
        let lane = cx.build(Inst::new(Op::Cttz, mask, [left]).with_flags(Flags::ZERO_POISON));
        let (lane, below) = (cx.cast(Op::Trunc, lane, Type::I32), cx.op_with(Op::Add, left, u64::MAX));
        let (next, left) = (convergent(cx, id::READLANE, ty, &[value, lane]), cx.op(Op::And, [left, below]));
        ([cx.op(op, [result, next]), left], cx.compare_with(IntCond::Ne, left, 0))
    });
    result
}

/// The result if every active lane has `value`.
fn repeated(cx: &mut Rewriter, op: Op, value: Value, active: Value) -> Value {
    if !matches!(op, Op::Add | Op::Sub | Op::Xor) {
        return value;
    }
    let (count, ty) = (cx.op(Op::Ctpop, [active]), cx.ty(value));
    let count = cx.resize(count, ty, High::ZERO);
    let times = if op == Op::Xor { cx.op_with(Op::And, count, 1u64) } else { count };
    let (zero, product) = (cx.constant(ty, 0), cx.op(Op::Mul, [times, value]));
    cx.op(op, [zero, product])
}
