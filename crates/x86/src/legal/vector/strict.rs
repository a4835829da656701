//! Operations on floats that must raise just the exceptions of their own lanes.

use lowr_ir::{Flags, FloatCond, Inst, Op, Type, Value};

use super::Lowering;
use super::lowering::Values;
use super::width::ROUND_AS_USUAL;
use crate::isa::Opcode::{self, *};

/// Without AVX, just the comparisons that ask for an order signal a quiet NaN.
pub fn compare(cx: &mut Lowering, inst: &Inst) -> Option<Value> {
    use FloatCond::*;
    let signals = !matches!(inst.float_cond(), Oeq | Une | Ord | Uno);
    let is_native = !inst.flags.contains(Flags::VOLATILE) || signals == inst.flags.contains(Flags::SIGNALING);
    (!is_native).then(|| cx.on_each_lane(inst))
}

/// An expansion may raise exceptions that the conversion does not, so it takes one row or goes lane by lane.
pub fn convert(cx: &mut Lowering, inst: &Inst) -> Value {
    let (source, ty, from) = (inst.args[0], inst.ty, cx.ty(inst.args[0]));
    let again = |op: Op, ty: Type, source: Value| Inst::new(op, ty, [source]).with_flags(Flags::VOLATILE);
    match inst.op {
        Op::SiToFp | Op::UiToFp if from.bits() < 32 => {
            let wide = cx.cast(if inst.op == Op::SiToFp { Op::SExt } else { Op::ZExt }, source, from.with_int_bits(32));
            cx.build(again(Op::SiToFp, ty, wide))
        }
        Op::FpToSi | Op::FpToUi if from.bits() == 16 => {
            let wide = cx.build(again(Op::FpExt, from.with_element(Type::F32), source));
            cx.build(again(inst.op, ty, wide))
        }
        Op::FpToSi | Op::FpToUi if ty.bits() < 32 => {
            let wide = cx.build(again(Op::FpToSi, ty.with_int_bits(32), source));
            cx.cast(Op::Trunc, wide, ty)
        }
        _ => match row(cx, inst) {
            Some(opcode) => by_row(cx, opcode, source, ty),
            None => cx.on_each_lane(inst),
        },
    }
}

fn row(cx: &Lowering, inst: &Inst) -> Option<Opcode> {
    let opcode = match (inst.op, cx.ty(inst.args[0]).element(), inst.ty.element()) {
        (Op::SiToFp, Type::I32, Type::F32) => CVTDQ2PS_RM,
        (Op::FpToSi, Type::F32, Type::I32) => CVTTPS2DQ_RM,
        (Op::FpExt, Type::F32, Type::F64) => CVTPS2PD_RM,
        (Op::FpExt, Type::F16, Type::F32) => VCVTPH2PS_RM,
        (Op::FpTrunc, Type::F64, Type::F32) => CVTPD2PS_RM,
        (Op::FpTrunc, Type::F32, Type::F16) => VCVTPS2PH_MRI,
        _ => cx.converting_row(inst)?,
    };
    cx.has_row(opcode).then_some(opcode)
}

/// The lanes that fill a register are zeros, which convert without an exception.
fn by_row(cx: &mut Lowering, opcode: Opcode, source: Value, ty: Type) -> Value {
    let lane_bits = cx.ty(source).bits().max(ty.bits());
    let count = cx.length_for(opcode, u64::from(lane_bits) * u64::from(ty.lanes())) / lane_bits;
    let filled = cx.with_zeros(source, ty.lanes().next_multiple_of(count));
    let rounding = (opcode == VCVTPS2PH_MRI).then(|| cx.signed_constant(Type::I32, ROUND_AS_USUAL));
    let pieces = cx.pieces(filled, count);
    let on_piece = |piece: Value| {
        let operand = cx.padded(piece);
        let list = cx.function.push_list([operand].into_iter().chain(rounding));
        let inst = Inst::new(Op::Intrinsic, ty.vector(count.max(128 / ty.bits())), []).with_list(list);
        let register = cx.emit(inst.with_imm(opcode.into()).with_flags(Flags::VOLATILE));
        cx.slice(register, 0, count)
    };
    let pieces: Values = pieces.into_iter().map(on_piece).collect();
    cx.join_pieces(ty, &pieces)
}
