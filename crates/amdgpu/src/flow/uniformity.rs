//! Which values differ between lanes, and which edges therefore park their lanes. Each depends on the other.

use std::cmp::Reverse;

use lowr_ir::{Flags, Function, Inst, Op, Type, Value};

use super::{Flow, NOWHERE};
use crate::abi::space;
use crate::features::Features;
use crate::intrinsics::{self, Uniformity};
use crate::{Subtarget, select};

/// After this many passes all that could still change is taken to diverge, which keeps the work linear.
const MOST_PASSES: u32 = 12;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    #[default]
    Scalar,
    /// The same in all lanes, but likely to come from the vector unit. Only the quality of the code depends on this.
    Uniform,
    Divergent,
}

impl Flow {
    pub(super) fn propagate(&mut self, subtarget: &Subtarget, function: &Function) {
        self.early_exits.clear();
        for (param, abi) in function.params(self.places[0].block).zip(function.abi_params(function.signature.params)) {
            self.facts[param.index()].spread = if select::is_scalar(abi) { Spread::Scalar } else { Spread::Divergent };
        }
        let mut passes = 0;
        while self.pass(subtarget, function) {
            passes += 1;
            if passes == MOST_PASSES {
                self.places[1..].iter_mut().for_each(|place| (place.is_mixed, place.sheds_lanes) = (true, true));
            }
        }
    }

    /// Returns whether anything changed that an earlier block depends on.
    fn pass(&mut self, subtarget: &Subtarget, function: &Function) -> bool {
        let (mut is_stale, known_exits, mut next_exit) = (false, self.early_exits.len(), 0);
        self.early_exits.sort_unstable();
        self.waiting.clear();
        // The ends of the loops round the block that shed lanes.
        let mut ends: Vec<u32> = Vec::new();
        for position in 0..self.places.len() as u32 {
            let place = *self.place(position);
            while next_exit < known_exits && self.early_exits[next_exit].0 == position {
                self.waiting.push(Reverse(self.early_exits[next_exit].1));
                next_exit += 1;
            }
            while self.waiting.peek().is_some_and(|stop| stop.0 <= position) {
                self.waiting.pop();
            }
            self.places[position as usize].next_stop = self.waiting.peek().map_or(NOWHERE, |stop| stop.0);
            while ends.pop_if(|end| *end <= position).is_some() {}
            ends.extend((place.sheds_lanes && place.loop_end != 0).then_some(place.loop_end));

            let end = ends.last().copied().unwrap_or(NOWHERE);
            self.places[position as usize].shed_end = end;
            for value in function.values(place.block) {
                let spread = match function[value].op {
                    Op::Param if place.is_mixed => Spread::Divergent,
                    Op::Param => self.spread(value),
                    op if op.is_floating() => continue,
                    _ => self.spread_of(subtarget, function, &function[value]),
                };
                let fact = &mut self.facts[value.index()];
                fact.escapes_at = if fact.last_use >= end { end } else { NOWHERE };
                fact.spread = if fact.last_use >= end { Spread::Divergent } else { spread };
            }
            is_stale |= self.leave(function, position);
        }
        is_stale
    }

    fn leave(&mut self, function: &Function, position: u32) -> bool {
        let place = *self.place(position);
        let (terminator, edges) = (&function[function.terminator(place.block)], function.edges_of(place.block));
        let diverges = terminator.op == Op::Branch && self.is_divergent(terminator.args[0]);
        let nearest = edges.iter().map(|edge| self.position(edge.target)).min().unwrap_or(NOWHERE);
        // Where other lanes may be while those of an edge are parked.
        let others = if diverges { nearest.min(place.next_stop) } else { place.next_stop };
        self.places[position as usize].reach = others;
        let mut is_stale = false;
        for edge in edges {
            let target = self.position(edge.target);
            for (param, &arg) in function.params(edge.target).zip(function.edge_args(edge)) {
                if self.spread(arg) > self.spread(param) {
                    self.facts[param.index()].spread = self.spread(arg);
                    is_stale |= target <= position;
                }
            }
            if target > others {
                is_stale |= self.park(position, target, others);
            }
            self.places[target as usize].is_mixed |= self.place(target).awaited_from <= position;
        }
        is_stale
    }

    fn park(&mut self, position: u32, target: u32, others: u32) -> bool {
        let (mut is_stale, mut from, mut header) = (false, position + 1, self.place(position).header);
        while header != NOWHERE && !self.encloses(header, target) {
            if self.encloses(header, others) {
                is_stale |= !std::mem::replace(&mut self.places[header as usize].sheds_lanes, true);
                from = header;
            }
            header = self.place(header).outer;
        }
        if from < self.place(target).awaited_from {
            self.places[target as usize].awaited_from = from;
            if from <= position {
                self.early_exits.push((from, target));
                is_stale = true;
            }
        }
        self.waiting.push(Reverse(target));
        is_stale
    }

    fn spread_of(&self, subtarget: &Subtarget, function: &Function, inst: &Inst) -> Spread {
        let of = |value: &Value| self.spread(*value);
        let operands = function.operands(inst).iter().map(of).max().unwrap_or_default();
        let takes_floats = inst.ty.is_float() || inst.op.arity() > 0 && function.ty(inst.args[0]).is_float();
        let least = match inst.op {
            Op::Load if is_scalar_load(inst) => Spread::Scalar,
            Op::Load | Op::AtomicLoad => match inst.access().address_space {
                space::FLAT | space::PRIVATE => Spread::Divergent,
                _ => Spread::Uniform,
            },
            Op::AtomicRmw | Op::CmpXchg | Op::Call | Op::VaArg => Spread::Divergent,
            Op::InlineAsm => Spread::Scalar,
            Op::Result if function[inst.args[0]].op == Op::InlineAsm => return assembly_result(function, inst),
            Op::Intrinsic | Op::EffectIntrinsic => match intrinsics::uniformity(inst.imm as u32) {
                Uniformity::Uniform => return Spread::Scalar,
                Uniformity::Divergent => Spread::Divergent,
                Uniformity::FollowsOperands => Spread::Uniform,
            },
            Op::Result | Op::Freeze | Op::Select | Op::Bitcast | Op::FNeg | Op::FAbs => Spread::Scalar,
            Op::Extract | Op::Insert | Op::Shuffle | Op::Splat | Op::BuildVector => Spread::Scalar,
            _ if takes_floats && !subtarget.chip.has(Features::SALU_FLOAT) => Spread::Uniform,
            _ => Spread::Scalar,
        };
        match operands.max(least) {
            Spread::Uniform if inst.ty == Type::I1 => Spread::Scalar,
            spread => spread,
        }
    }
}

/// Whether the scalar unit, whose cache sees no writes, may do the load if the address is uniform.
pub fn is_scalar_load(load: &Inst) -> bool {
    let is_unchanged = match load.access().address_space {
        space::CONSTANT => true,
        space::GLOBAL => load.flags.intersects(Flags::INVARIANT | Flags::UNCLOBBERED),
        _ => false,
    };
    is_unchanged && load.align() >= 4 && !load.flags.contains(Flags::VOLATILE)
}

/// An output that must lie in scalar registers is uniform.
fn assembly_result(function: &Function, result: &Inst) -> Spread {
    let constraints = &function.pools.assembly[function[result.args[0]].imm as usize].constraints;
    let mut outputs = constraints.iter().filter(|each| each.role == lowr_ir::AsmRole::Output && !each.indirect);
    let is_scalar = |code: &String| code.trim_start_matches('{').starts_with('s');
    match outputs.nth(result.imm as usize) {
        Some(output) if result.ty != Type::I1 && output.codes.iter().all(is_scalar) => Spread::Scalar,
        _ => Spread::Divergent,
    }
}
