//! The moves of lanes that no list describes. They come down to `Permute`, and that to single lanes.

use lowr_ir::{Inst, IntCond, Op, Type, Value};

use super::scalable::in_wider_lanes;
use crate::legalize::rewriter::Values;
use crate::legalize::{High, Lane, Rewriter, is_mask};

/// A `Permute` takes code for each pair of a register of its source and a lane of its result.
const MOST_PAIRS: u64 = 1 << 18;

pub fn move_by_index(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ([first, second, third], ty) = (inst.args, inst.ty);
    match inst.op {
        Op::FirstLanes => Some(first_lanes(cx, first, ty)),
        _ if ty.is_scalable() && (is_mask(ty) || cx.is_widened(ty)) => in_wider_lanes(cx, inst, ty),
        Op::Reshape => reshape(cx, first, ty),
        Op::Permute => permute(cx, first, second, ty),
        Op::Splice => Some(splice(cx, first, second, third)),
        Op::Append => Some(append(cx, first, second, third)),
        Op::Interleave => Some(interleave(cx, &Values::from_slice(cx.function.operands(inst)), ty)),
        _ => Some(deinterleave(cx, inst)),
    }
}

fn first_lanes(cx: &mut Rewriter, count: Value, ty: Type) -> Value {
    let lanes = cx.carrier(ty).lanes();
    if ty.is_scalable() && lanes < ty.lanes() {
        let piece = |start| cx.first_lanes_from(count, start, ty.with_lanes(lanes));
        let pieces: Values = (0..ty.lanes()).step_by(lanes as usize).map(piece).collect();
        return cx.join_pieces(ty, &pieces);
    }
    let numbers =
        ty.with_int_bits(if ty.is_scalable() { 32 } else { (ty.lanes().ilog2() + 2).next_power_of_two().max(8) });
    let (steps, count) = (cx.steps(numbers), cx.splat_number(count, numbers));
    cx.compare(IntCond::Sgt, count, steps)
}

fn reshape(cx: &mut Rewriter, source: Value, ty: Type) -> Option<Value> {
    let from = cx.ty(source);
    let lane = |cx: &mut Rewriter, lane: u32| cx.constant(Type::I32, lane.into());
    if !ty.is_scalable() {
        let extract = |index| {
            let index = lane(cx, index);
            cx.build(Inst::new(Op::Extract, ty.element(), [source, index]))
        };
        let elements: Values = (0..ty.lanes()).map(extract).collect();
        return Some(cx.build_vector(ty, &elements));
    }
    // An insertion beyond the end would poison every lane.
    let (empty, length) = (cx.undef(ty), cx.lane_count(ty));
    Some((0..from.lanes()).fold(empty, |vector, index| {
        let operands = [vector, cx.element(source, index), lane(cx, index)];
        let (inserted, fits) = (cx.op(Op::Insert, operands), cx.compare_with(IntCond::Ugt, length, index.into()));
        if index < ty.lanes() { inserted } else { cx.select(fits, inserted, vector) }
    }))
}

impl Rewriter<'_> {
    pub fn permute(&mut self, vector: Value, indices: Value) -> Value {
        self.build(Inst::new(Op::Permute, self.ty(indices).with_element(self.ty(vector)), [vector, indices]))
    }

    /// Picks lanes of two vectors as if they were one.
    fn permute_pair(&mut self, low: Value, high: Value, indices: Value) -> Value {
        let count = self.lane_count(self.ty(low));
        let count = self.splat_number(count, self.ty(indices));
        let (is_low, within) = (self.compare(IntCond::Ult, indices, count), self.op(Op::Sub, [indices, count]));
        let (low, high) = (self.permute(low, indices), self.permute(high, within));
        self.select(is_low, low, high)
    }

    /// Two slices, of which the first is a power of two long.
    fn halves(&mut self, vector: Value) -> [Value; 2] {
        let lanes = self.ty(vector).lanes();
        let low = lanes.next_power_of_two() / 2;
        [self.slice(vector, 0, low), self.slice(vector, low, lanes - low)]
    }
}

fn permute(cx: &mut Rewriter, vector: Value, indices: Value, ty: Type) -> Option<Value> {
    let from = cx.ty(vector);
    let pieces = u64::from(from.lanes().div_ceil(cx.carrier(from).lanes()));
    if pieces * u64::from(ty.lanes()) > MOST_PAIRS && !cx.is_constant(indices) {
        return Some(cx.unsupported(ty, format!("moving the lanes of {from} by variable distances")));
    }
    if !ty.is_scalable() {
        if cx.is_constant(indices) {
            let lane = |lane| (vector, cx.constant_word(indices, lane, 0).min(u32::MAX.into()) as u32);
            let lanes: Vec<Lane> = (0..ty.lanes() as usize).map(lane).collect();
            return Some(cx.assemble(ty, lanes));
        }
        let indices = cx.elements(indices);
        let pick = |index| cx.build(Inst::new(Op::Extract, ty.element(), [vector, index]));
        let elements: Values = indices.into_iter().map(pick).collect();
        return Some(cx.build_vector(ty, &elements));
    }
    let indices = cx.resize(indices, ty.with_int_bits(32), High::ZERO);
    if ty.lanes() > from.lanes() {
        let pieces = cx.halves(indices).map(|half| cx.permute(vector, half));
        return Some(cx.chain(ty, &pieces));
    }
    let [low, high] = (from.lanes() > 1).then(|| cx.halves(vector))?;
    Some(cx.permute_pair(low, high, indices))
}

fn splice(cx: &mut Rewriter, first: Value, second: Value, start: Value) -> Value {
    let ty = cx.ty(first);
    if let Some(start) = cx.small(start).filter(|_| !ty.is_scalable()) {
        let both = [first, second].into_iter().flat_map(|part| (0..ty.lanes()).map(move |lane| (part, lane)));
        return cx.assemble(ty, both.skip(start as usize));
    }
    let numbers = ty.with_int_bits(32);
    let (steps, start) = (cx.steps(numbers), cx.splat_number(start, numbers));
    let indices = cx.op(Op::Add, [steps, start]);
    cx.permute_pair(first, second, indices)
}

fn append(cx: &mut Rewriter, first: Value, second: Value, count: Value) -> Value {
    let (ty, numbers) = (cx.ty(first), cx.ty(first).with_int_bits(32));
    if let Some(count) = cx.small(count).filter(|_| !ty.is_scalable()) {
        let kept = (0..ty.lanes()).take(count as usize).map(|lane| (first, lane));
        return cx.assemble(ty, kept.chain((0..ty.lanes()).map(|lane| (second, lane))));
    }
    let (steps, count) = (cx.steps(numbers), cx.splat_number(count, numbers));
    let (is_first, indices) = (cx.compare(IntCond::Ult, steps, count), cx.op(Op::Sub, [steps, count]));
    let moved = cx.permute(second, indices);
    cx.select(is_first, first, moved)
}

fn interleave(cx: &mut Rewriter, parts: &[Value], ty: Type) -> Value {
    let (part, factor) = (cx.ty(parts[0]), parts.len() as u32);
    if !ty.is_scalable() {
        return cx.assemble(ty, (0..ty.lanes()).map(|lane| (parts[(lane % factor) as usize], lane / factor)));
    }
    if !cx.is_register(ty) && part.lanes() > 1 {
        let halves: Vec<[Value; 2]> = parts.iter().map(|&part| cx.halves(part)).collect();
        let pieces = [0, 1].map(|side| {
            let list = cx.function.push_list(halves.iter().map(|pair| pair[side]));
            let piece = ty.with_lanes(factor * cx.ty(halves[0][side]).lanes());
            cx.build(Inst::new(Op::Interleave, piece, []).with_list(list))
        });
        return cx.chain(ty, &pieces);
    }
    let numbers = ty.with_int_bits(32);
    let (whole, steps, length) = (cx.chain(ty, parts), cx.steps(numbers), cx.lane_count(part));
    let (which, lane) = (cx.op_with(Op::URem, steps, factor), cx.op_with(Op::UDiv, steps, factor));
    let length = cx.splat_number(length, numbers);
    let start = cx.op(Op::Mul, [which, length]);
    let indices = cx.op(Op::Add, [start, lane]);
    cx.permute(whole, indices)
}

fn deinterleave(cx: &mut Rewriter, inst: &Inst) -> Value {
    let (whole, ty) = (inst.args[0], inst.ty);
    let factor = cx.ty(whole).lanes() / ty.lanes();
    if !ty.is_scalable() {
        return cx.assemble(ty, (0..ty.lanes()).map(|lane| (whole, lane * factor + inst.imm as u32)));
    }
    if !cx.is_in_register(whole) && ty.lanes() > 1 {
        let low = ty.lanes().next_power_of_two() / 2;
        let pieces = [(0, low), (low, ty.lanes() - low)].map(|(start, count)| {
            let groups = cx.slice(whole, start * factor, count * factor);
            cx.build(Inst::new(Op::Deinterleave, ty.with_lanes(count), [groups]).with_imm(inst.imm))
        });
        return cx.chain(ty, &pieces);
    }
    let steps = cx.steps(ty.with_int_bits(32));
    let starts = cx.op_with(Op::Mul, steps, factor);
    let indices = cx.op_with(Op::Add, starts, inst.imm);
    cx.permute(whole, indices)
}
