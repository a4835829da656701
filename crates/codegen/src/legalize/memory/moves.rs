//! `MemCopy`, `MemMove` and `MemSet` without a call.

use lowr_ir::{Flags, Inst, IntCond, Op, Type, Value};
use smallvec::SmallVec;

use super::Place;
use crate::legalize::rewriter::Values;
use crate::legalize::{High, Rewriter};

/// The most moves of an operation that may make no call. Beyond it there is a loop.
const INLINE_LIMIT: usize = 64;

type Moves = SmallVec<[(u64, Type); 16]>;

pub fn move_inline(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let may_call = cx.rules.has_library && !inst.flags.contains(Flags::INLINE) && inst.access().address_space == 0;
    let usual = cx.rules.memory_moves.limit << u8::from(inst.op == Op::MemSet) >> u8::from(cx.preferences.small_code);
    let moves =
        cx.small(inst.args[2]).and_then(|length| plan(cx, inst, length, if may_call { usual } else { INLINE_LIMIT }));
    let plain = inst.with_flags(inst.flags & Flags::VOLATILE);
    match moves {
        Some(moves) => unrolled(cx, &plain, &moves),
        None if may_call => return None,
        None => in_loop(cx, &plain),
    }
    Some(Value::NONE)
}

fn allowed_types(cx: &Rewriter, inst: &Inst) -> impl DoubleEndedIterator<Item = Type> + use<> {
    let (policy, align, avoids_vectors) = (cx.rules.memory_moves, inst.align(), cx.preferences.no_implicit_vectors);
    let is_allowed =
        move |ty: &Type| (policy.misaligned || ty.store_bytes() <= align) && !(ty.is_vector() && avoids_vectors);
    policy.types.iter().copied().filter(is_allowed)
}

/// The destination and the source.
fn places(inst: &Inst) -> [Place; 2] {
    [Place::like(inst, inst.args[0]), Place::source_of(inst, inst.args[1])]
}

/// The offset and type of each move. A rest that would take several moves is covered by one that overlaps.
fn plan(cx: &Rewriter, inst: &Inst, length: u64, limit: usize) -> Option<Moves> {
    let (policy, types) = (&cx.rules.memory_moves, || allowed_types(cx, inst));
    let overlaps = policy.overlapping && !inst.flags.contains(Flags::VOLATILE);
    let (mut moves, mut done) = (Moves::new(), 0);
    while done < length {
        let covering = types().rfind(|ty| overlaps && (length - done..=length).contains(&ty.store_bytes()));
        let ty = covering
            .or_else(|| types().find(|ty| ty.store_bytes() <= length - done))
            .filter(|_| moves.len() < limit)?;
        moves.push((done.min(length - ty.store_bytes()), ty));
        done += ty.store_bytes();
    }
    Some(moves)
}

fn unrolled(cx: &mut Rewriter, inst: &Inst, moves: &[(u64, Type)]) {
    let [destination, source] = places(inst);
    // Loads that run ahead of the stores do not wait on them, and those of a `MemMove` must.
    for group in moves.chunks(if inst.op == Op::MemMove { INLINE_LIMIT } else { 4 }) {
        let get = |&(offset, ty): &(u64, Type)| match inst.op {
            Op::MemSet => repeated(cx, inst.args[1], ty),
            _ => source.plus(cx, offset).load(cx, ty),
        };
        let values: Values = group.iter().map(get).collect();
        for (&(offset, _), value) in group.iter().zip(values) {
            destination.plus(cx, offset).store(cx, value);
        }
    }
}

fn repeated(cx: &mut Rewriter, byte: Value, ty: Type) -> Value {
    if ty.is_vector() {
        return cx.splat(byte, ty);
    }
    let word = cx.word();
    let wide = cx.resize(byte, if ty == Type::I8 { ty } else { word }, High::ZERO);
    let all = cx.op_with(Op::Mul, wide, u64::MAX / 255);
    if ty.bits() > word.bits() {
        return cx.join_words(&Values::from_elem(all, (ty.bits() / word.bits()) as usize));
    }
    cx.cast(Op::Trunc, all, ty)
}

/// One loop makes the largest moves, and another moves the bytes that are left. A `MemMove` to a higher address runs
/// both backward, and in the other order.
fn in_loop(cx: &mut Rewriter, inst: &Inst) {
    let [destination, source] = places(inst);
    let counter = Type::int(cx.ty(destination.address).bits().min(cx.ty(inst.args[2]).bits()).max(32));
    let (length, zero) = (cx.resize(inst.args[2], counter, High::ZERO), cx.constant(counter, 0));
    let largest = allowed_types(cx, inst).next().unwrap_or(Type::I8);
    let whole = cx.op_with(Op::And, length, !(largest.store_bytes() - 1));
    let is_backward = (inst.op == Op::MemMove).then(|| cx.compare(IntCond::Ult, inst.args[1], inst.args[0]));
    let run = |cx: &mut Rewriter, ty: Type, [start, end]: [Value; 2], is_wanted: Value| {
        let (size, has_moves) = (ty.store_bytes(), cx.compare(IntCond::Ne, start, end));
        let runs = cx.op(Op::And, [has_moves, is_wanted]);
        cx.only_if(runs, [], |cx| {
            let bounds = cx.op(Op::Add, [start, end]);
            let filler = (inst.op == Op::MemSet).then(|| repeated(cx, inst.args[1], ty));
            cx.do_while([start], |cx, [done]| {
                let next = cx.op_with(Op::Add, done, size);
                let offset = is_backward.map_or(done, |is_backward| {
                    let mirrored = cx.op(Op::Sub, [bounds, next]);
                    cx.select(is_backward, mirrored, done)
                });
                let at = |cx: &mut Rewriter, base: Place| base.moved_to(cx.index(base.address, offset, 1), size);
                let value = filler.unwrap_or_else(|| at(cx, source).load(cx, ty));
                at(cx, destination).store(cx, value);
                ([next], cx.compare(IntCond::Ne, next, end))
            });
            []
        });
    };
    let (always, never) = (cx.constant(Type::I1, 1), cx.constant(Type::I1, 0));
    let rest_first = is_backward.unwrap_or(never);
    let rest_last = cx.op(Op::Xor, [rest_first, always]);
    run(cx, Type::I8, [whole, length], rest_first);
    run(cx, largest, [zero, whole], always);
    run(cx, Type::I8, [whole, length], rest_last);
}
