//! The last resort for scalable vectors: a loop that takes one lane at a time.

use lowr_ir::{Flags, Inst, IntCond, Op, Traits, Type, Value};

use super::masked::{access_lane, masked_operands};
use crate::legalize::Rewriter;
use crate::legalize::memory::Place;

impl Rewriter<'_> {
    fn lane_at(&mut self, vector: Value, index: Value) -> Value {
        self.build(Inst::new(Op::Extract, self.ty(vector).element(), [vector, index]))
    }
}

/// Declines an operation with a vector that has no registers.
pub fn loop_over_lanes(cx: &mut Rewriter, inst: &Inst, ty: Type) -> Option<Value> {
    let types: Vec<Type> = cx.function.operands(inst).iter().map(|&operand| cx.ty(operand)).collect();
    if types.into_iter().chain([inst.ty]).any(|each| each.is_vector() && !cx.carrier(each).is_vector()) {
        return None;
    }
    match inst.op {
        Op::Load | Op::Store => Some(access_all(cx, inst, ty)),
        Op::Reduce | Op::ReduceOrdered => Some(reduce(cx, inst, ty)),
        op if op.has(Traits::LANEWISE) => Some(compute(cx, inst)),
        _ => masked_operands(inst).map(|operands| access(cx, inst, ty, operands)),
    }
}

pub fn compute_in_loop(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    if inst.op.has(Traits::LANEWISE) { loop_over_lanes(cx, inst, inst.ty) } else { None }
}

fn compute(cx: &mut Rewriter, inst: &Inst) -> Value {
    let (count, empty) = (cx.lane_count(inst.ty), cx.undef(inst.ty));
    cx.repeat(count, empty, |cx, index, vector| {
        let mut scalar = Inst { ty: inst.ty.element(), ..*inst };
        for operand in &mut scalar.args[..inst.op.arity()] {
            if cx.ty(*operand).is_vector() {
                *operand = cx.lane_at(*operand, index);
            }
        }
        let element = cx.build(scalar);
        cx.op(Op::Insert, [vector, element, index])
    })
}

fn reduce(cx: &mut Rewriter, inst: &Inst, ty: Type) -> Value {
    let (vector, is_ordered) = (inst.args[inst.op.arity() - 1], inst.op == Op::ReduceOrdered);
    let (count, zero) = (cx.lane_count(ty), cx.constant(cx.rules.pointer, 0));
    let start = if is_ordered { inst.args[0] } else { cx.lane_at(vector, zero) };
    let flags = if ty.is_float() { inst.flags } else { Flags::empty() };
    cx.repeat(count, start, |cx, index, total| {
        let element = cx.lane_at(vector, index);
        let next = cx.build(Inst::new(inst.reduction(), inst.ty, [total, element]).with_flags(flags));
        if is_ordered {
            return next;
        }
        let is_first = cx.compare(IntCond::Eq, index, zero);
        cx.select(is_first, total, next)
    })
}

/// A store clears the bits of its last byte that no lane has.
fn access_all(cx: &mut Rewriter, inst: &Inst, ty: Type) -> Value {
    let (address, mask) = (inst.args[inst.op.arity() - 1], cx.constant(ty.as_bool(), 1));
    if inst.op == Op::Store && !ty.total_bits().is_multiple_of(8) {
        let bits = cx.lane_count(Type::I1.scalable_vector(ty.total_bits() as u32));
        let last_bit = cx.op_with(Op::Sub, bits, 1u64);
        let (last, zero) = (cx.op_with(Op::LShr, last_bit, 3u64), cx.constant(Type::I8, 0));
        Place::like(inst, address).moved_to(cx.index(address, last, 1), 1).store(cx, zero);
    }
    let data = if inst.op == Op::Store { inst.args[0] } else { cx.undef(ty) };
    access(cx, inst, ty, [data, address, mask])
}

fn access(cx: &mut Rewriter, inst: &Inst, ty: Type, [data, address, mask]: [Value; 3]) -> Value {
    let (count, zero) = (cx.lane_count(ty), cx.constant(cx.rules.pointer, 0));
    let (is_store, is_packed) = (inst.ty.is_void(), matches!(inst.op, Op::ExpandLoad | Op::CompressStore));
    let [.., loaded] =
        cx.do_while([zero, zero, if is_store { zero } else { data }], |cx, [index, position, vector]| {
            let is_enabled = if cx.small(mask) == Some(1) { cx.constant(Type::I1, 1) } else { cx.lane_at(mask, index) };
            let [vector] = cx.only_if(is_enabled, [vector], |cx| {
                let stored = is_store.then(|| cx.lane_at(data, index));
                let (address, position) =
                    if cx.ty(address).is_vector() { (cx.lane_at(address, index), zero) } else { (address, position) };
                let element = access_lane(cx, Place::like(inst, address), position, ty.element(), inst.op, stored);
                [if is_store { vector } else { cx.op(Op::Insert, [vector, element, index]) }]
            });
            let next = cx.op_with(Op::Add, index, 1u64);
            let step = if is_packed { cx.cast(Op::ZExt, is_enabled, cx.ty(zero)) } else { cx.constant(cx.ty(zero), 1) };
            ([next, cx.op(Op::Add, [position, step]), vector], cx.compare(IntCond::Ne, next, count))
        });
    if is_store { Value::NONE } else { loaded }
}
