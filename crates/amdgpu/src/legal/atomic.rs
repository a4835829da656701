//! The rules for atomic operations. What no instruction does becomes the shared loop of compare-and-swap.

use lowr_codegen::legalize::Size::Exactly;
use lowr_codegen::legalize::{ANY, Condition, Facts, High, INT, Place, Rewriter, Rules, update_in_loop, updated};
use lowr_ir::Op::*;
use lowr_ir::{Access, Flags, Inst, IntCond, Ordering, RmwOp, Type, Value};

use crate::Subtarget;
use crate::abi::space;
use crate::intrinsics::id;
use crate::model::atomics::{is_native, may_miss_stack};

pub(super) fn describe(rules: &mut Rules, subtarget: Subtarget) {
    let (atomic, words) = (INT.bits(8, 64).given(Facts::ALIGNED), INT.bits(32, 64).given(Facts::ALIGNED));
    let native =
        |is_used| move |cx: &mut Rewriter, inst: &Inst| is_native(&subtarget, inst, is_used).then(|| cx.emit(*inst));
    rules.on(&[AtomicLoad, AtomicStore]).legal(atomic);
    rules.on(&[AtomicRmw, CmpXchg]).custom(ANY, on_stack).custom(ANY, on_stack_or_elsewhere);
    rules.on(&[CmpXchg]).legal(words).widen_scalar(atomic, Exactly(32));
    rules
        .on(&[AtomicRmw])
        .custom(ANY.given(Facts::ALIGNED | Facts::UNUSED), native(false))
        .custom(ANY.given(Facts::ALIGNED), native(true))
        .custom(ANY.total_bits(8, 16).given(Facts::ALIGNED), within_word)
        .custom(ANY, update_in_loop);
    // No rule gets this far. It says that what `native` lets through is legal.
    rules.on(&[AtomicRmw]).legal(ANY.given(Facts::ALIGNED));
}

/// No other lane sees the stack.
fn on_stack(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    if inst.access().address_space != space::PRIVATE {
        return None;
    }
    let place = Place::like(&inst.with_flags(inst.flags & Flags::VOLATILE), inst.args[inst.op.arity() - 1]);
    let old = place.load(cx, inst.ty);
    let new = if inst.op == CmpXchg {
        let is_expected = cx.compare(IntCond::Eq, old, inst.args[0]);
        cx.select(is_expected, inst.args[1], old)
    } else {
        updated(cx, inst.access().rmw, old, inst.args[0])
    };
    place.store(cx, new);
    Some(old)
}

/// `prepare` has paired the address with whether it is on the stack.
fn on_stack_or_elsewhere(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let last = inst.op.arity() - 1;
    let pair = cx.look(inst.args[last]);
    if !may_miss_stack(inst) || (pair.op, pair.imm) != (Intrinsic, id::LOWR_TESTED_ADDRESS.into()) {
        return None;
    }
    let &[address, is_private] = cx.function.operands(&pair) else { return None };
    let at = |address, address_space| {
        let mut inst = inst.with_imm(Access { address_space, ..inst.access() }.pack());
        inst.args[last] = address;
        inst
    };
    let (unset, is_other) = (cx.undef(inst.ty), cx.op_with(Xor, is_private, 1u64));
    let shared = cx.only_if(is_other, [unset], |cx| [cx.build(at(address, space::FLAT))]);
    let [old] = cx.only_if(is_private, shared, |cx| {
        let low = cx.cast(Trunc, address, Type::I32);
        [cx.build(at(low, space::PRIVATE))]
    });
    Some(old)
}

/// An update of 8 or 16 bits, by one of the word around them or by one loop.
fn within_word(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ([operand, address, _], access) = (inst.args, inst.access());
    let int = Type::int(inst.ty.total_bits() as u32);
    let (base, byte) = match inst.align() >= 4 {
        true => (address, cx.constant(Type::I32, 0)),
        false => (cx.op_with(And, address, !3u64), cx.op_with(And, address, 3u64)),
    };
    let byte = cx.resize(byte, Type::I32, High::ZERO);
    let shift = cx.op_with(Shl, byte, 3u64);
    let raised = |cx: &mut Rewriter, value| {
        let bits = cx.bitcast(value, int);
        let word = cx.cast(ZExt, bits, Type::I32);
        cx.op(Shl, [word, shift])
    };
    let lowered = |cx: &mut Rewriter, word| {
        let word = cx.op(LShr, [word, shift]);
        let bits = cx.cast(Trunc, word, int);
        cx.bitcast(bits, inst.ty)
    };
    let on_word = |each: Inst, rmw, ordering| {
        each.with_aux(2).with_flags(inst.flags).with_imm(Access { rmw, ordering, ..access }.pack())
    };
    let ones = cx.signed_constant(int, -1);
    let inside = raised(cx, ones);
    let outside = cx.op_with(Xor, inside, u64::MAX);
    if matches!(access.rmw, RmwOp::And | RmwOp::Or | RmwOp::Xor) {
        let word = raised(cx, operand);
        let word = if access.rmw == RmwOp::And { cx.op(Or, [word, outside]) } else { word };
        let old = cx.build(on_word(Inst::new(AtomicRmw, Type::I32, [word, base]), access.rmw, access.ordering));
        return Some(lowered(cx, old));
    }
    let first = cx.build(on_word(Inst::new(AtomicLoad, Type::I32, [base]), RmwOp::Xchg, Ordering::Monotonic));
    let [old] = cx.do_while([first], |cx, [expected]| {
        let old = lowered(cx, expected);
        let new = updated(cx, access.rmw, old, operand);
        let (new, others) = (raised(cx, new), cx.op(And, [expected, outside]));
        let new = cx.op(Or, [others, new]);
        let swap = Inst::new(CmpXchg, Type::I32, [expected, new, base]);
        let seen = cx.build(on_word(swap, RmwOp::Xchg, access.ordering));
        ([seen], cx.compare(IntCond::Ne, seen, expected))
    });
    Some(lowered(cx, old))
}
