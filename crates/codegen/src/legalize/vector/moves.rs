//! The operations that move lanes: shuffles, insertion and extraction, changes of width, and reductions.

use lowr_ir::{Flags, Inst, IntCond, Op, Type, Value};
use smallvec::SmallVec;

use crate::legalize::rewriter::Values;
use crate::legalize::{High, Lane, Rewriter, is_mask};

/// On register types, each operation falls back on the next: shuffle, build, insert, and last a stack slot.
pub fn move_lanes(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ([first, second, _], ty) = (inst.args, inst.ty);
    Some(match inst.op {
        Op::Extract | Op::Insert => index_lane(cx, inst),
        Op::StepVector => cx.constant_by(ty, |_, lane, index| if index == 0 { lane as u64 } else { 0 }),
        Op::Shuffle => {
            let count = cx.ty(first).lanes();
            let source = |&lane: &i32| match u32::try_from(lane) {
                Ok(lane) => (if lane < count { first } else { second }, lane % count),
                Err(_) => (Value::NONE, 0),
            };
            let mut lanes: SmallVec<[Lane; 16]> = cx.function.shuffle_mask(inst).iter().map(source).collect();
            if cx.is_register(ty) && cx.is_in_register(first) {
                if ty.is_scalable() {
                    return None;
                }
                lanes
                    .iter_mut()
                    .filter(|lane| lane.0.is_some())
                    .for_each(|lane| *lane = (cx.element(lane.0, lane.1), 0));
            }
            cx.assemble(ty, lanes)
        }
        Op::Splat if !cx.is_register(ty) => cx.splat(first, ty),
        Op::Splat => {
            let list = cx.function.push_list((0..ty.lanes()).map(|_| first));
            cx.build(Inst::new(Op::BuildVector, ty, []).with_list(list))
        }
        _ => {
            let (elements, empty) = (Values::from_slice(cx.function.operands(inst)), cx.undef(ty));
            (0..).zip(elements).fold(empty, |vector, (lane, element)| {
                let index = cx.constant(Type::I32, lane);
                cx.op(Op::Insert, [vector, element, index])
            })
        }
    })
}

fn index_lane(cx: &mut Rewriter, inst: &Inst) -> Value {
    let (vector, position) = (inst.args[0], inst.op.arity() - 1);
    let (ty, index) = (cx.ty(vector), inst.args[position]);
    let Some(lane) = cx.small(index) else { return index_in_memory(cx, inst) };
    let Some(lane) = u32::try_from(lane).ok().filter(|&lane| lane < ty.lanes()) else { return cx.undef(inst.ty) };
    if cx.is_register(ty) {
        if cx.ty(index) == Type::I32 {
            return index_in_memory(cx, inst);
        }
        let mut usual = *inst;
        usual.args[position] = cx.constant(Type::I32, lane.into());
        return cx.build(usual);
    }
    if inst.op == Op::Extract {
        return cx.element(vector, lane);
    }
    cx.with_lane(vector, lane, inst.args[1])
}

fn index_in_memory(cx: &mut Rewriter, inst: &Inst) -> Value {
    let (vector, index) = (inst.args[0], inst.args[inst.op.arity() - 1]);
    let from = cx.ty(vector);
    let high = if is_mask(from) { High::SIGN } else { High::ANY };
    let bits = if cx.is_widened(from) { cx.carrier(from).bits() } else { from.bits().next_multiple_of(8) };
    let in_bytes = |cx: &mut Rewriter, value: Value| {
        if from.is_int() { cx.resize(value, cx.ty(value).with_int_bits(bits), high) } else { value }
    };
    let wide = in_bytes(cx, vector);
    let (ty, padded) = (cx.ty(wide), cx.carrier(cx.ty(wide)).lanes());
    let whole = cx.slice(wide, 0, ty.lanes().next_multiple_of(padded));
    let slot = cx.spill(whole);

    // An index that is out of range gives poison, but must not reach beyond the slot.
    let index = cx.resize(index, cx.rules.stack_pointer, High::ZERO);
    let index = cx.op(Op::Freeze, [index]);
    let index = cx.op_with(if ty.lanes().is_power_of_two() { Op::And } else { Op::UMin }, index, ty.lanes() - 1);
    let address = cx.index(slot, index, ty.element().store_bytes());
    let result = if inst.op == Op::Extract {
        cx.load_aligned(ty.element(), address)
    } else {
        let element = in_bytes(cx, inst.args[1]);
        cx.store_aligned(element, address);
        let whole = cx.load_aligned(cx.ty(whole), slot);
        cx.slice(whole, 0, ty.lanes())
    };
    if from.is_int() { cx.truncate(result, inst.ty, high) } else { result }
}

/// Splits a `Trunc`, `ZExt` or `SExt` that more than halves or doubles its lanes.
pub fn resize_in_steps(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (from, to) = (cx.ty(inst.args[0]).bits(), inst.ty.bits());
    if from.max(to) <= 2 * from.min(to) {
        return None;
    }
    let between = inst.ty.with_int_bits(from.max(to) / 2);
    let halfway = cx.build(Inst { ty: between, ..*inst });
    Some(cx.build(Inst { args: [halfway, Value::NONE, Value::NONE], ..*inst }))
}

/// `Trunc`, `ZExt` and `SExt` between lanes that fill their registers: a shuffle of the narrow lanes.
pub fn change_lane_width(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (source, ty) = (inst.args[0], inst.ty);
    let from = cx.ty(source);
    if from.bits() == 1 {
        let (set, zero) = (cx.signed_constant(ty, if inst.op == Op::SExt { -1 } else { 1 }), cx.constant(ty, 0));
        return Some(cx.select(source, set, zero));
    }
    if let Some(value) = resize_in_steps(cx, inst) {
        return Some(value);
    }
    if ty.is_scalable() {
        return None;
    }
    if inst.op == Op::Trunc {
        let halves = cx.bitcast(source, ty.vector(2 * ty.lanes()));
        return Some(cx.assemble(ty, (0..ty.lanes()).map(|lane| (halves, 2 * lane))));
    }
    // With each lane doubled, a shift of the wide lanes extends it. Few targets have that shift for 64 bits.
    let by_shift = inst.op == Op::SExt && ty.bits() < 64;
    let upper = match inst.op {
        Op::ZExt => cx.constant(from, 0),
        _ if by_shift => source,
        _ => {
            let is_negative = cx.compare_with(IntCond::Slt, source, 0);
            cx.cast(Op::SExt, is_negative, from)
        }
    };
    let pairs =
        cx.assemble(from.vector(2 * ty.lanes()), (0..ty.lanes()).flat_map(|lane| [(source, lane), (upper, lane)]));
    let wide = cx.bitcast(pairs, ty);
    Some(if by_shift { cx.op_with(Op::AShr, wide, from.bits()) } else { wide })
}

pub fn reduce(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (op, vector) = (inst.reduction(), inst.args[inst.op.arity() - 1]);
    let ty = cx.ty(vector);
    let flags = if ty.is_float() { inst.flags } else { Flags::empty() };
    let combine = |cx: &mut Rewriter, x, y| cx.build(Inst::new(op, cx.ty(x), [x, y]).with_flags(flags));
    let again = |cx: &mut Rewriter, vector| cx.build(Inst { args: [vector, Value::NONE, Value::NONE], ..*inst });
    if inst.op == Op::ReduceOrdered && (flags.contains(Flags::REASSOC) || !matches!(op, Op::FAdd | Op::FMul)) {
        let rest = cx.build(Inst { op: Op::Reduce, args: [vector, Value::NONE, Value::NONE], ..*inst });
        return Some(combine(cx, inst.args[0], rest));
    }
    if inst.op == Op::ReduceOrdered
        || !cx.carrier(ty).is_vector()
        || ty.lanes() == 1
        || ty.lanes() == 2 && ty.bits() >= 64
    {
        let start = (inst.op == Op::ReduceOrdered).then_some(inst.args[0]);
        return start.into_iter().chain(cx.elements(vector)).reduce(|sum, element| combine(cx, sum, element));
    }
    if is_mask(ty) && ty.lanes() <= cx.carrier(ty).lanes() {
        return Some(reduce_mask(cx, op, vector));
    }
    let low_lanes = ty.lanes().next_power_of_two() / 2;
    if ty.lanes() == 2 {
        let high = cx.assemble(ty, [(vector, 1)]);
        let both = combine(cx, vector, high);
        return Some(cx.element(both, 0));
    }
    let [low, high] =
        [(0, low_lanes), (low_lanes, ty.lanes() - low_lanes)].map(|(start, count)| cx.slice(vector, start, count));
    Some(if ty.lanes().is_power_of_two() {
        let both = combine(cx, low, high);
        again(cx, both)
    } else {
        let (low, high) = (again(cx, low), again(cx, high));
        combine(cx, low, high)
    })
}

fn reduce_mask(cx: &mut Rewriter, op: Op, mask: Value) -> Value {
    let int = Type::int(cx.ty(mask).lanes());
    let bits = cx.bitcast(mask, int);
    match op {
        Op::And | Op::Mul | Op::UMin | Op::SMax => cx.compare_with(IntCond::Eq, bits, int.mask()),
        Op::Or | Op::UMax | Op::SMin => cx.compare_with(IntCond::Ne, bits, 0),
        _ => {
            let count = cx.op(Op::Ctpop, [bits]);
            cx.cast(Op::Trunc, count, Type::I1)
        }
    }
}
