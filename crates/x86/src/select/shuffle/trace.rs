//! Follows each lane of a result back to its origin, through as many operations as it pays to.

use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::plan::{Kind, Known, Lane, Mask, Node, Planner};
use super::{Selector, is_lane_move};

/// How many operations one plan may cover beside its root, not counting a chain of insertions.
const MOST_MERGES: usize = 7;
/// On the way to a mask with two sources, one may have this many.
const MOST_SOURCES: usize = 4;

/// An input that is itself a lane move, and whether it is dead once the root does without it.
#[derive(Clone, Copy)]
struct Inner {
    node: Node,
    value: Value,
    is_owned: bool,
}

pub struct Tracer<'s, 'a> {
    selector: &'s Selector<'a>,
    pub planner: &'s mut Planner,
    inner: SmallVec<[Inner; 8]>,
}

/// A bit for each byte of a vector whose lanes have `width`, if it is one of the `bytes` of its lane.
fn in_each_lane(width: u32, bytes: std::ops::Range<u32>) -> u64 {
    ((1u64 << bytes.end) - (1 << bytes.start.min(bytes.end))) * (u64::MAX / ((1 << width) - 1))
}

impl<'s, 'a> Tracer<'s, 'a> {
    #[inline]
    pub fn new(selector: &'s Selector<'a>, planner: &'s mut Planner) -> Self {
        planner.is_hasty = !selector.selection.optimize;
        Self { selector, planner, inner: SmallVec::new() }
    }

    /// The cheapest plan for `mask`, which may do the work of its sources as well.
    pub fn plan(&mut self, mut mask: Mask) -> Option<Node> {
        let (mut best, mut cost) = self.planner.plan(&mask, u32::MAX)?;
        let mut source_count = usize::MAX;
        for _ in 0..if self.selector.selection.optimize { MOST_MERGES } else { 0 } {
            let Some(inner) = self.next_inner(&mask) else { break };
            source_count = source_count.min(mask.sources().len().max(2));
            let own = self.describe(self.selector.look(inner.value), inner.is_owned);
            let merged = mask.substitute(inner.node, &own);
            let merged_sources = merged.sources().len();
            if merged_sources > source_count.max(MOST_SOURCES) {
                continue;
            }
            mask = merged;
            // From here on, `cost` includes what the plans that do not cover it must leave to another root.
            if inner.is_owned {
                cost += self.planner.plan(&own, u32::MAX)?.1;
            }
            if let Some(better) = self.planner.plan(&mask, cost + u32::from(!inner.is_owned)) {
                (best, cost) = better;
            }
        }
        Some(best)
    }

    /// Follows a lane of `width` to its origin.
    pub fn origin(&mut self, vector: Value, width: usize, index: usize) -> Lane {
        let mut lane = self.input(vector, true).lane(index);
        for _ in 0..MOST_MERGES {
            let Some(inner) = self.next_inner(&Mask::from_fn(width, 1, |_| lane)) else { break };
            let own = self.describe(self.selector.look(inner.value), inner.is_owned);
            let Some(from) = Mask::from_fn(width, 1, |_| lane).substitute(inner.node, &own).at_width(width) else {
                break;
            };
            if from[0].is_source() && usize::from(self.planner[from[0].node()].bytes) < (from[0].index() + 1) * width {
                break;
            }
            lane = from[0];
        }
        lane
    }

    fn next_inner(&mut self, mask: &Mask) -> Option<Inner> {
        self.inner.retain(|inner| mask.iter().any(|lane| lane.node() == inner.node));
        (!self.inner.is_empty()).then(|| self.inner.remove(0))
    }

    /// The mask of a lane move that gives a vector, or of an operation that moves bytes.
    pub fn describe(&mut self, inst: &Inst, is_owned: bool) -> Mask {
        let function = self.selector.selection.function;
        let (width, count) = (inst.ty.bits() as usize / 8, inst.ty.lanes() as usize);
        let mut mask = Mask::undefined(width, count);
        match inst.op {
            Op::Shuffle => {
                let (lanes, length) = (function.shuffle_mask(inst), function.ty(inst.args[0]).lanes() as usize);
                let inputs = [0, 1].map(|side| self.input(inst.args[side], is_owned));
                for (lane, &index) in mask.iter_mut().zip(lanes).filter(|(_, index)| **index >= 0) {
                    *lane = inputs[usize::from(index as usize >= length)].lane(index as usize & (length - 1));
                }
                self.read_parts_of_loads(&mut mask, inputs);
            }
            Op::And | Op::Shl | Op::LShr => {
                let (source, constant) = (self.input(inst.args[0], is_owned), &function[inst.args[1]]);
                let (kept, distance) = (self.constant_bytes(constant), constant.imm as usize / 8);
                return Mask::from_fn(1, width * count, |at| {
                    let from = match inst.op {
                        Op::And => {
                            if kept[at] == 0 {
                                usize::MAX
                            } else {
                                at
                            }
                        }
                        Op::Shl => at.wrapping_sub(distance),
                        _ => at + distance,
                    };
                    if from ^ at < width { source.lane(from) } else { Lane::ZERO }
                });
            }
            Op::Splat => mask.fill(self.scalar(inst.args[0], is_owned)),
            Op::BuildVector => self.scalars(&mut mask, function.operands(inst).iter().copied().enumerate(), is_owned),
            _ => {
                let (mut link, mut elements, mut seen) = (inst, SmallVec::<[(usize, Value); 16]>::new(), 0u64);
                let base = loop {
                    let index = self.selector.lane_index(link);
                    if seen >> index & 1 == 0 {
                        elements.push((index, link.args[1]));
                    }
                    let (is_repeated, base) = (seen >> index & 1 != 0, link.args[0]);
                    (seen, link) = (seen | 1 << index, &function[base]);
                    if is_repeated || link.op != Op::Insert || !self.selector.once(base) {
                        break self.input(base, is_owned);
                    }
                };
                mask.iter_mut().enumerate().for_each(|(position, lane)| *lane = base.lane(position));
                elements.reverse();
                self.scalars(&mut mask, elements.into_iter(), is_owned);
            }
        }
        mask
    }

    /// Puts scalars in their places. The constants among them make one input, and so do loads of adjacent bytes.
    fn scalars(&mut self, mask: &mut Mask, elements: impl Iterator<Item = (usize, Value)>, is_owned: bool) {
        let (mut bytes, mut constants, width) = ([0; 64], 0u64, mask.width);
        for (position, value) in elements {
            match self.selector.selection.function.constant(value) {
                Some(bits) => {
                    bytes[position * width..][..width].copy_from_slice(&bits.to_le_bytes()[..width]);
                    constants |= 1 << position;
                }
                None => mask[position] = self.scalar(value, is_owned),
            }
        }
        let constant = self.planner.constant(bytes);
        (0..mask.len()).filter(|at| constants >> at & 1 != 0).for_each(|at| mask[at] = constant.lane(at));
        self.join_loads(mask);
    }

    /// The pointer and the distance from it, if `lane` is the whole of a scalar in memory.
    fn location(&self, lane: Lane, width: usize) -> Option<(Value, u64, u64)> {
        let entry =
            lane.is_source().then(|| self.planner[lane.node()]).filter(|entry| usize::from(entry.bytes) == width)?;
        let Kind::Memory { load, offset: 0, .. } = entry.kind else { return None };
        let (load, function) = (self.selector.look(load), self.selector.selection.function);
        let sum = &function[load.args[0]];
        Some(match (sum.op == Op::Add).then(|| function.constant(sum.args[1])).flatten() {
            Some(distance) => (sum.args[0], distance, load.imm),
            None => (load.args[0], 0, load.imm),
        })
    }

    /// Makes one load of each aligned run of lanes that starts and ends with one, and is in order.
    fn join_loads(&mut self, mask: &mut Mask) {
        let (width, mut start) = (mask.width, 0);
        while start < mask.len() {
            let first = self.location(mask[start], width);
            let is_in_order = |at: usize| {
                first.map(|(pointer, distance, access)| (pointer, distance.wrapping_add((at * width) as u64), access))
                    == self.location(mask[start + at], width)
            };
            let run = (1..mask.len() - start)
                .take_while(|&at| first.is_some() && (!mask[start + at].is_defined() || is_in_order(at)));
            let is_whole = |&at: &usize| (at + 1).is_power_of_two() && start % (at + 1) == 0 && is_in_order(at);
            let count = run.filter(is_whole).last().map_or(1, |last| last + 1);
            if count > 1 {
                let joined = self.planner.input(self.planner[mask[start].node()].kind, count * width, Known::default());
                (0..count).for_each(|at| mask[start + at] = joined.lane(at));
            }
            start += count;
        }
    }

    /// Of a load that has other users, at most half is worth reading again.
    fn read_parts_of_loads(&mut self, mask: &mut Mask, inputs: [Node; 2]) {
        for node in inputs.into_iter().filter(|node| node.is_source()) {
            let Some(memory) = self.shared_load(node) else { continue };
            let bytes = usize::from(self.planner[node].bytes);
            let halves = mask
                .taken()
                .filter(|(_, lane)| lane.node() == node)
                .map(|(_, lane)| lane.index() / mask.per(bytes / 2).max(1));
            if halves.fold(0, |set, half| set | 1 << half) != 3
                && (mask.bytes() < bytes || mask.taken().all(|(_, lane)| lane == mask[0]))
            {
                let memory = self.planner.input(memory, bytes, Known::default());
                *mask = mask.map(|_, lane| if lane.node() == node { memory.lane(lane.index()) } else { lane });
            }
        }
    }

    /// The memory that `node` is loaded from, if the root may read it and no later instruction needs the register.
    pub fn shared_load(&self, node: Node) -> Option<Kind> {
        let (Kind::Vector(load), selection) = (self.planner[node].kind, &self.selector.selection) else { return None };
        (selection.is_movable_load(load) && !selection.is_needed(load)).then(|| self.memory(load))
    }

    fn memory(&self, load: Value) -> Kind {
        Kind::Memory { load, offset: 0, align_log2: self.selector.look(load).aux }
    }

    fn scalar(&mut self, mut value: Value, is_owned: bool) -> Lane {
        let (selector, bits) = (self.selector, self.selector.ty(value).bits());
        let is_owned = is_owned && selector.once(value);
        let cast = selector.look(value);
        if matches!(cast.op, Op::Trunc | Op::Bitcast)
            && selector.look(cast.args[0]).op == Op::Extract
            && selector.once(value)
        {
            value = cast.args[0];
        }
        let inst = selector.look(value);
        if inst.op == Op::Extract && is_lane_move(inst) && selector.selection.is_in_block(value) {
            let index = selector.lane_index(inst);
            return self.input(inst.args[0], is_owned).lane(index * (inst.ty.bits() / bits) as usize);
        }
        self.input(value, is_owned).lane(0)
    }

    pub fn input(&mut self, mut value: Value, mut is_owned: bool) -> Node {
        let (selector, bytes) = (self.selector, self.selector.ty(value).store_bytes() as usize);
        let mut is_sole = selector.selection.use_count(value) == 1;
        let inst = loop {
            let inst = selector.look(value);
            is_owned &= selector.once(value);
            let from = if inst.op == Op::Bitcast { selector.ty(inst.args[0]) } else { Type::VOID };
            if !(8..=64).contains(&from.bits()) || !inst.ty.is_vector() && !selector.once(value) {
                break inst;
            }
            value = inst.args[0];
            is_sole &= selector.selection.use_count(value) == 1;
        };
        let kind = match (inst.op, selector.sole_load(value).filter(|_| is_sole)) {
            (Op::Undef, _) => return Node::ANY,
            (Op::Const | Op::ConstWords, _) => return self.planner.constant(self.constant_bytes(inst)),
            (_, Some(load)) => self.memory(load),
            _ if inst.ty.is_scalar_int() => Kind::General(value),
            _ => Kind::Vector(value),
        };
        let known = if inst.ty.is_vector() { self.known(inst, 2) } else { Known::default() };
        let node = self.planner.input(kind, bytes, known);
        if inst.ty.is_vector()
            && (is_lane_move(inst) || is_owned && self.moves_bytes(inst))
            && selector.selection.is_in_block(value)
            && self.inner.iter().all(|inner| inner.node != node)
        {
            self.inner.push(Inner { node, value, is_owned });
        }
        node
    }

    /// Whether `inst` only clears or shifts whole bytes.
    fn moves_bytes(&self, inst: &Inst) -> bool {
        let constant = || self.selector.look(inst.args[1]);
        match inst.op {
            Op::Shl | Op::LShr => constant().op == Op::Const && constant().imm % 8 == 0 && constant().imm < 64,
            Op::And if matches!(constant().op, Op::Const | Op::ConstWords) => {
                self.constant_bytes(constant()).iter().all(|&byte| byte == 0 || byte == 0xff)
            }
            _ => false,
        }
    }

    fn constant_bytes(&self, inst: &Inst) -> [u8; 64] {
        let (mut bytes, width) = ([0; 64], inst.ty.bits() as usize / 8);
        if inst.op != Op::Const || inst.imm != 0 {
            for (lane, slot) in bytes.chunks_exact_mut(width).take(inst.ty.lanes() as usize).enumerate() {
                slot.copy_from_slice(
                    &self.selector.selection.function.constant_word(inst, lane, 0).to_le_bytes()[..width],
                );
            }
        }
        bytes
    }

    fn known(&self, inst: &Inst, depth: u32) -> Known {
        let (function, width) = (self.selector.selection.function, inst.ty.bits() / 8);
        if !(1..=8).contains(&width) {
            return Known::default();
        }
        let whole = u64::MAX >> (64 - inst.ty.store_bytes());
        let from = |start: u32| in_each_lane(width, start..width) & whole;
        let shifted = || function.constant(inst.args[1]).map_or(0, |amount| (amount / 8).min(width.into()) as u32);
        let operand = |side: usize| self.known(&function[inst.args[side]], depth - 1);
        let (zeros, signs) = match inst.op {
            Op::LShr => (from(width - shifted()), 0),
            Op::AShr => (0, from((width - shifted()).max(1))),
            Op::ZExt => (from(function.ty(inst.args[0]).bits().div_ceil(8)), 0),
            Op::SExt => (0, from(function.ty(inst.args[0]).bits().div_ceil(8))),
            Op::ICmp | Op::FCmp => (0, from(1)),
            Op::Const | Op::ConstWords => (
                self.constant_bytes(inst).iter().rev().fold(0, |set, &byte| set << 1 | u64::from(byte == 0)) & whole,
                0,
            ),
            Op::And | Op::Or | Op::Xor if depth > 0 => {
                let (x, y) = (operand(0), operand(1));
                (if inst.op == Op::And { x.zeros | y.zeros } else { x.zeros & y.zeros }, x.signs & y.signs)
            }
            _ => (0, 0),
        };
        Known { zeros, signs }
    }
}
