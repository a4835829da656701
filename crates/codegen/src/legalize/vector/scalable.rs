//! Splits the operations on scalable vectors that are not lanewise. Such a vector has no list of elements, so whatever
//! depends on the place of a lane is computed from `vscale`.

use lowr_ir::{Flags, Inst, IntCond, Op, Type, Value};

use crate::legalize::memory::Place;
use crate::legalize::rewriter::Values;
use crate::legalize::{High, Lane, Rewriter, is_mask};

impl Rewriter<'_> {
    /// How many lanes a vector of the type has, as a word.
    pub fn lane_count(&mut self, ty: Type) -> Value {
        let word = self.rules.pointer;
        if !ty.is_scalable() {
            return self.constant(word, ty.lanes().into());
        }
        let vscale = self.build(Inst::new(Op::VScale, word, []));
        self.op_with(Op::Mul, vscale, ty.lanes())
    }

    /// How many elements lie before lane `start` of a vector like `ty`.
    pub fn lanes_before(&mut self, ty: Type, start: u32) -> Value {
        if start == 0 { self.constant(self.rules.pointer, 0) } else { self.lane_count(ty.with_lanes(start)) }
    }

    /// The vector whose lanes count from zero.
    pub fn steps(&mut self, ty: Type) -> Value {
        self.build(Inst::new(Op::StepVector, ty, []))
    }

    /// Lanes of `ty` that all hold an unsigned number of any width.
    pub fn splat_number(&mut self, number: Value, ty: Type) -> Value {
        let element = self.resize(number, ty.element(), High::ZERO);
        self.splat(element, ty)
    }

    /// Computes a slice anew where that is cheaper than moving its lanes.
    pub(super) fn slice_of_formula(&mut self, vector: Value, start: u32, ty: Type) -> Option<Value> {
        let inst = self.look(vector);
        match inst.op {
            Op::Splat => Some(self.splat(inst.args[0], ty)),
            Op::FirstLanes => Some(self.first_lanes_from(inst.args[0], start, ty)),
            _ => None,
        }
    }

    /// The part from `start` on of a longer mask that enables `count` lanes.
    pub(super) fn first_lanes_from(&mut self, count: Value, start: u32, ty: Type) -> Value {
        let (mut count, most) = (self.resize(count, self.rules.pointer, High::ZERO), self.lane_count(ty));
        if start != 0 {
            let before = self.lanes_before(ty, start);
            count = self.op(Op::USubSat, [count, before]);
        }
        let count = self.op(Op::UMin, [count, most]);
        self.cast(Op::FirstLanes, count, ty)
    }

    /// The vectors, of any lengths, one after the other.
    pub fn chain(&mut self, ty: Type, parts: &[Value]) -> Value {
        let lanes: Vec<Lane> =
            parts.iter().flat_map(|&part| (0..self.ty(part).lanes()).map(move |lane| (part, lane))).collect();
        self.assemble(ty, lanes)
    }
}

/// The first lane and the type of each register of a vector that needs several. The last may be shorter.
fn parts(cx: &mut Rewriter, ty: Type) -> Option<impl Iterator<Item = (u32, Type)> + use<>> {
    let count = cx.carrier(ty).lanes();
    let part = move |start: u32| (start, ty.with_lanes(count.min(ty.lanes() - start)));
    (count < ty.lanes()).then(|| (0..ty.lanes()).step_by(count as usize).map(part))
}

/// A `VectorLength` that takes all it may.
pub fn most_lanes(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let most = cx.lane_count(inst.ty.scalable_vector(inst.imm as u32));
    let most = cx.resize(most, inst.ty, High::ZERO);
    Some(cx.op(Op::UMin, [inst.args[0], most]))
}

/// The expansions for fixed lengths must not see what this cannot do.
pub fn expand_scalable(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ty = match inst.op {
        Op::Store | Op::Extract | Op::Reduce => cx.ty(inst.args[0]),
        Op::ReduceOrdered => cx.ty(inst.args[1]),
        _ => inst.ty,
    };
    let value = match inst.op {
        Op::Load | Op::Store => access(cx, inst, ty),
        Op::Bitcast => reinterpret_parts(cx, inst),
        Op::ReduceOrdered if is_mask(ty) => super::reduce(cx, inst),
        _ if cx.is_widened(ty) || is_mask(ty) && cx.is_register(ty) => in_wider_lanes(cx, inst, ty),
        Op::Reduce | Op::ReduceOrdered => reduce(cx, inst, ty),
        _ => move_lanes(cx, inst, ty),
    };
    let value = value.or_else(|| super::looped::loop_over_lanes(cx, inst, ty));
    Some(value.unwrap_or_else(|| cx.unsupported(inst.ty, format!("{} {ty}", inst.op.name()))))
}

fn access(cx: &mut Rewriter, inst: &Inst, ty: Type) -> Option<Value> {
    let (place, mut loaded) = (Place::like(inst, inst.args[inst.op.arity() - 1]), Values::new());
    let is_dense = !cx.is_widened(ty);
    for (start, part) in parts(cx, ty).filter(|_| is_dense)? {
        let place = place.at_lane(cx, ty, start);
        if inst.op == Op::Load {
            loaded.push(place.load(cx, part));
        } else {
            let slice = cx.slice(inst.args[0], start, part.lanes());
            place.store(cx, slice);
        }
    }
    Some(if inst.op == Op::Load { cx.chain(ty, &loaded) } else { Value::NONE })
}

/// A bit cast between vectors, for a target whose registers take any number of lanes up to a limit.
pub fn reinterpret_parts(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (source, from, ty) = (inst.args[0], cx.ty(inst.args[0]), inst.ty);
    if [from, ty].iter().any(|&each| cx.is_widened(each) || !cx.carrier(each).is_vector()) {
        return None;
    }
    let mut pieces = Values::new();
    let size = cx.carrier(from).total_bits().min(cx.carrier(ty).total_bits());
    if size < from.bits().max(ty.bits()).into() {
        return None;
    }
    for start in (0..ty.total_bits()).step_by(size as usize).filter(|_| size < ty.total_bits()) {
        let bits = size.min(ty.total_bits() - start) as u32;
        let slice = cx.slice(source, (start / u64::from(from.bits())) as u32, bits / from.bits());
        pieces.push(cx.bitcast(slice, ty.with_lanes(bits / ty.bits())));
    }
    (!pieces.is_empty()).then(|| cx.chain(ty, &pieces))
}

/// For masks, and for lanes of an odd width.
pub(super) fn in_wider_lanes(cx: &mut Rewriter, inst: &Inst, ty: Type) -> Option<Value> {
    let is_signed =
        matches!(inst.op, Op::Reduce | Op::ReduceOrdered) && matches!(inst.reduction(), Op::SMin | Op::SMax);
    let (bits, high) = (cx.carrier(ty).bits().max(8), if is_signed { High::SIGN } else { High::ZERO });
    let mut wide = Inst { ty: inst.ty.with_int_bits(bits), ..*inst };
    let data = match inst.op {
        Op::Insert | Op::Splice | Op::Append | Op::ReduceOrdered => 2,
        op => op.arity().min(1),
    };
    for operand in &mut wide.args[..data] {
        *operand = cx.resize(*operand, cx.ty(*operand).with_int_bits(bits), high);
    }
    if inst.op == Op::Interleave {
        let parts = Values::from_slice(cx.function.operands(inst));
        let parts: Values = parts.iter().map(|&part| cx.resize(part, cx.ty(part).with_int_bits(bits), high)).collect();
        wide = wide.with_list(cx.function.push_list(parts));
    }
    let value = cx.build(wide);
    let only_moves = !matches!(inst.op, Op::Reduce | Op::ReduceOrdered | Op::StepVector | Op::Extract);
    Some(cx.truncate(value, inst.ty, if only_moves && is_mask(ty) { High::ZERO } else { High::ANY }))
}

fn reduce(cx: &mut Rewriter, inst: &Inst, ty: Type) -> Option<Value> {
    let (op, vector) = (inst.reduction(), inst.args[inst.op.arity() - 1]);
    let is_ordered = inst.op == Op::ReduceOrdered;
    let flags = if ty.is_float() { inst.flags } else { Flags::empty() };
    let mut total = is_ordered.then_some(inst.args[0]);
    let mut slices = Values::new();
    for (start, part) in parts(cx, ty)? {
        let slice = cx.slice(vector, start, part.lanes());
        match slices.last_mut() {
            Some(last) if !is_ordered && cx.ty(*last) == part => {
                *last = cx.build(Inst::new(op, part, [*last, slice]).with_flags(flags));
            }
            _ => slices.push(slice),
        }
    }
    for slice in slices {
        total = Some(cx.build(match total {
            Some(total) => Inst { op: Op::ReduceOrdered, args: [total, slice, Value::NONE], ..*inst },
            None => Inst { args: [slice, Value::NONE, Value::NONE], ..*inst },
        }));
    }
    total
}

fn move_lanes(cx: &mut Rewriter, inst: &Inst, ty: Type) -> Option<Value> {
    let ([first, second, third], word) = (inst.args, cx.rules.pointer);
    if inst.op == Op::Insert {
        let numbers = ty.with_int_bits(32);
        let (steps, index) = (cx.steps(numbers), cx.splat_number(third, numbers));
        let (is_replaced, new) = (cx.compare(IntCond::Eq, steps, index), cx.splat(second, ty));
        return Some(cx.select(is_replaced, new, first));
    }
    let mut pieces = Values::new();
    for (start, part) in parts(cx, ty)? {
        let before = cx.lanes_before(ty, start);
        pieces.push(match inst.op {
            Op::Splat => cx.splat(first, part),
            Op::StepVector => {
                let (steps, before) = (cx.steps(part), cx.splat_number(before, part));
                cx.op(Op::Add, [steps, before])
            }
            _ if start != 0 && cx.small(second).is_some_and(|index| index < start.into()) => break,
            _ => {
                let (slice, index) = (cx.slice(first, start, part.lanes()), cx.resize(second, word, High::ZERO));
                let within = cx.op(Op::Sub, [index, before]);
                let element = cx.build(Inst::new(Op::Extract, inst.ty, [slice, within]));
                let is_earlier = cx.compare(IntCond::Ult, index, before);
                pieces.last().map_or(element, |&earlier| cx.select(is_earlier, earlier, element))
            }
        });
    }
    if inst.op == Op::Extract { pieces.pop() } else { Some(cx.chain(ty, &pieces)) }
}
