//! Atomic operations by the ones on integers, and by compare-and-swap.

use lowr_ir::{Access, Flags, Inst, IntCond, Op, Ordering, RmwOp, Type, Value};

use crate::legalize::{High, Rewriter};

fn int_of_size(ty: Type) -> Type {
    Type::int(ty.total_bits() as u32)
}

/// An `AtomicLoad`, an `AtomicStore` or an exchange, of something that is no integer.
pub fn atomic_as_int(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ty = if inst.op == Op::AtomicLoad { inst.ty } else { cx.ty(inst.args[0]) };
    (!ty.is_scalar_int()).then(|| crate::legalize::bitcast::move_as(cx, inst, ty, int_of_size(ty)))?
}

pub fn update_in_loop(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ([operand, address, _], access, int) = (inst.args, inst.access(), int_of_size(inst.ty));
    if access.rmw == RmwOp::Xchg && inst.ty != int {
        return atomic_as_int(cx, inst);
    }
    let like = |each: Inst, ordering| {
        each.with_aux(inst.aux)
            .with_flags(inst.flags & Flags::VOLATILE)
            .with_imm(Access { rmw: RmwOp::Xchg, ordering, ..access }.pack())
    };
    let first = cx.build(like(Inst::new(Op::AtomicLoad, int, [address]), Ordering::Monotonic));
    let [old] = cx.do_while([first], |cx, [expected]| {
        let old = cx.bitcast(expected, inst.ty);
        let new = updated(cx, access.rmw, old, operand);
        let new = cx.bitcast(new, int);
        let seen = cx.build(like(Inst::new(Op::CmpXchg, int, [expected, new, address]), access.ordering));
        ([seen], cx.compare(IntCond::Ne, seen, expected))
    });
    Some(cx.bitcast(old, inst.ty))
}

/// An aligned `CmpXchg` by one on the word around it, which is tried again while only the other bytes have changed.
pub fn exchange_within_word(cx: &mut Rewriter, inst: &Inst, word: Type) -> Value {
    let ([expected, new, address], last_byte) = (inst.args, word.store_bytes() - 1);
    let (base, byte) = (cx.op_with(Op::And, address, !last_byte), cx.op_with(Op::And, address, last_byte));
    let byte = cx.resize(byte, word, High::ZERO);
    let (shift, ones) = (cx.op_with(Op::Shl, byte, 3u64), cx.signed_constant(inst.ty, -1));
    let [expected, new, field] = [expected, new, ones].map(|value| {
        let wide = cx.cast(Op::ZExt, value, word);
        cx.op(Op::Shl, [wide, shift])
    });
    let (outside, guess) = (cx.op_with(Op::Xor, field, u64::MAX), cx.constant(word, 0));
    let [_, seen] = cx.do_while([guess, guess], |cx, [others, _]| {
        let [expected, new] = [expected, new].map(|value| cx.op(Op::Or, [others, value]));
        let seen =
            cx.build(Inst { ty: word, args: [expected, new, base], aux: word.store_bytes().ilog2() as u8, ..*inst });
        let seen_others = cx.op(Op::And, [seen, outside]);
        ([seen_others, seen], cx.compare(IntCond::Ne, seen_others, others))
    });
    let lowered = cx.op(Op::LShr, [seen, shift]);
    cx.cast(Op::Trunc, lowered, inst.ty)
}

/// The new value of an `AtomicRmw`.
pub fn updated(cx: &mut Rewriter, rmw: RmwOp, old: Value, operand: Value) -> Value {
    let ty = cx.ty(old);
    let op = match rmw {
        RmwOp::Xchg => return operand,
        RmwOp::Nand => {
            let (both, ones) = (cx.op(Op::And, [old, operand]), cx.signed_constant(ty, -1));
            return cx.op(Op::Xor, [both, ones]);
        }
        RmwOp::UIncWrap => {
            let (wraps, zero, next) =
                (cx.compare(IntCond::Uge, old, operand), cx.constant(ty, 0), cx.op_with(Op::Add, old, 1u64));
            return cx.select(wraps, zero, next);
        }
        RmwOp::UDecWrap => {
            let previous = cx.op_with(Op::Sub, old, 1u64);
            return cx.op(Op::UMin, [previous, operand]);
        }
        RmwOp::USubCond => {
            let (fits, difference) = (cx.compare(IntCond::Uge, old, operand), cx.op(Op::Sub, [old, operand]));
            return cx.select(fits, difference, old);
        }
        _ => rmw.operation().expect("the others are single operations"),
    };
    cx.op(op, [old, operand])
}
