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
    let may_call = !inst.flags.contains(Flags::INLINE) && inst.access().address_space == 0;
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

/// The offset and type of each move. A rest that would take several moves is covered by one that overlaps.
fn plan(cx: &Rewriter, inst: &Inst, length: u64, limit: usize) -> Option<Moves> {
    let policy = &cx.rules.memory_moves;
    let is_allowed = |ty: &Type| {
        (policy.misaligned || ty.store_bytes() <= inst.align())
            && !(ty.is_vector() && cx.preferences.no_implicit_vectors)
    };
    let types = || policy.types.iter().copied().filter(is_allowed);
    let overlaps = policy.misaligned && !inst.flags.contains(Flags::VOLATILE);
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
    let (destination, source) = (Place::like(inst, inst.args[0]), Place::source_of(inst, inst.args[1]));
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
    cx.cast(Op::Trunc, all, ty)
}

fn in_loop(cx: &mut Rewriter, inst: &Inst) {
    let [destination, source, length] = inst.args;
    let length = cx.resize(length, cx.ty(destination), High::ZERO);
    let has_bytes = cx.compare_with(IntCond::Ne, length, 0);
    cx.only_if(has_bytes, [], |cx| {
        cx.repeat(length, length, |cx, mut index, rest| {
            let rest = cx.op_with(Op::Sub, rest, 1u64);
            if inst.op == Op::MemMove {
                let is_backward = cx.compare(IntCond::Ult, source, destination);
                index = cx.select(is_backward, rest, index);
            }
            let at = |cx: &mut Rewriter, base: Place| base.moved_to(cx.index(base.address, index, 1), 1);
            let byte =
                if inst.op == Op::MemSet { source } else { at(cx, Place::source_of(inst, source)).load(cx, Type::I8) };
            at(cx, Place::like(inst, destination)).store(cx, byte);
            rest
        });
        []
    });
}
