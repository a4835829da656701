//! The start and the end of each block: parameters, branches and the exec mask. `flow` has planned them.

use lowr_codegen::Error;
use lowr_codegen::analysis::refill;
use lowr_ir::{Edge, IntCond, Op, Type};
use smallvec::SmallVec;

use super::words::Logic;
use super::{In, Selector, ins};
use crate::flow::{NOWHERE, Spread, Stop};
use crate::isa::op;
use crate::mir::{Bank, Life, Node, NodeFlags, Operand, Part, Parts, Role, pseudo};

#[derive(Default)]
pub struct Buffers {
    /// For each stop, its mask once it has one.
    masks: Vec<Parts>,
    /// For each parameter, the cells that its edges copy to.
    arrivals: Vec<Parts>,
    /// The stops, each after the block that begins its mask. The first is last.
    beginnings: Vec<(u32, u32)>,
}

/// Some of the active lanes: those in a mask, or those outside it.
#[derive(Clone, Copy)]
struct Lanes {
    mask: Parts,
    are_inside: bool,
}

impl Selector<'_> {
    pub(super) fn plan_control(&mut self) {
        let Buffers { masks, arrivals, beginnings } = &mut self.buffers.control;
        refill(masks, self.flow.places.len(), Parts::default());
        refill(arrivals, self.function.insts.len(), Parts::default());
        beginnings.clear();
        beginnings.extend((0..).zip(&self.flow.places).filter_map(|(position, place)| match place.stop {
            Stop::Rejoins(start) | Stop::Gathers { start, .. } => Some((start, position)),
            Stop::None => None,
        }));
        beginnings.sort_unstable_by(|one, other| other.cmp(one));
    }

    pub fn mask_operation(&mut self, [narrow, wide]: [u16; 2], result: Parts, inputs: &[In]) {
        self.emit_into(Node::barrier(self.for_wave(narrow, wide)), &[result], inputs);
    }

    pub fn set_exec(&mut self, mask: impl Into<In>) {
        let exec = self.exec();
        self.mask_operation([op::S_MOV_B32, op::S_MOV_B64], exec, &[mask.into()]);
    }

    pub fn copy_of_exec(&mut self) -> Parts {
        let (copy, exec) = (self.code.fresh(Bank::Scalar, self.mask_width), self.exec());
        self.emit_into(
            Node::new(self.for_wave(op::S_MOV_B32, op::S_MOV_B64)).with(NodeFlags::BARRIER),
            &[copy],
            ins![exec],
        );
        copy
    }

    /// Keeps the lanes of the mask active, and gives those that were.
    pub fn narrow_saving(&mut self, mask: Parts) -> Parts {
        let saved = self.code.fresh(Bank::Scalar, self.mask_width);
        self.mask_operation([op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64], saved, ins![mask]);
        saved
    }

    fn branch(&mut self, opcode: u16, target: u32) {
        self.emit_into(Node { target, ..Node::barrier(opcode) }, &[], &[]);
    }

    fn new_variable(&mut self, stop: u32) -> Parts {
        let mask = self.code.fresh(Bank::Scalar, self.mask_width);
        for index in 0..mask.len() {
            let cell = self.cell_at(mask, index);
            self.code[cell].life = Life::Variable;
        }
        self.buffers.control.masks[stop as usize] = mask;
        mask
    }

    fn targets(&self) -> impl Iterator<Item = u32> + use<'_> {
        self.function.edges_of(self.flow.place(self.position).block).iter().map(|edge| self.flow.position(edge.target))
    }

    pub(super) fn enter(&mut self) -> Result<(), Error> {
        let (position, place) = (self.position, self.flow.place(self.position));
        if position == 0 {
            self.receive_arguments();
            self.begin_pixels()?;
        }
        let beginnings = self.buffers.control.beginnings.iter().rev().take_while(|each| each.0 == position);
        for stop in beginnings.map(|each| each.1).collect::<SmallVec<[u32; 4]>>() {
            let is_sure_to_park = !matches!(place.stop, Stop::Gathers { .. })
                && stop > place.reach
                && self.targets().any(|target| target == stop);
            if matches!(self.flow.place(stop).stop, Stop::Gathers { .. }) && !is_sure_to_park {
                let mask = self.new_variable(stop);
                self.mask_operation([op::S_MOV_B32, op::S_MOV_B64], mask, ins![0]);
            }
        }
        let mask = self.buffers.control.masks[position as usize];
        match place.stop {
            Stop::None => {}
            _ if self.only_ends_wave() => {}
            Stop::Gathers { has_direct_edges: true, .. } => {
                let exec = self.exec();
                self.mask_operation([op::S_OR_B32, op::S_OR_B64], exec, ins![exec, mask]);
            }
            _ => self.set_exec(mask),
        }
        if matches!(place.stop, Stop::Gathers { .. }) && place.next_stop != NOWHERE {
            self.branch(op::S_CBRANCH_EXECZ, place.next_stop);
        }
        if position != 0 {
            self.receive_parameters();
        }
        Ok(())
    }

    fn only_ends_wave(&self) -> bool {
        let block = self.flow.place(self.position).block;
        self.interface.convention.is_entry()
            && self.function[block].edges.is_empty()
            && self
                .function
                .values(block)
                .all(|value| self.function[value].op.is_floating() || value == self.function.terminator(block))
            && self.function.signature.results.is_empty()
    }

    /// A truth value that lanes bring at different times is a number in each lane.
    fn arrives_by_lane(&self, position: u32, ty: Type) -> bool {
        ty == Type::I1 && self.flow.is_mixed(position)
    }

    fn receive_parameters(&mut self) {
        let params =
            || self.function.params(self.flow.place(self.position).block).filter(|&param| self.flow.uses(param) != 0);
        let params: SmallVec<[_; 16]> = params().collect();
        for &param in &params {
            let arrival = self.buffers.control.arrivals[param.index()];
            let own = self.code.fresh(self.code.bank(self.code.part(arrival, 0)), arrival.len());
            for index in 0..own.len() {
                let (cell, copy) = (
                    self.cell_at(own, index),
                    self.code.push_copy(self.cell_at(own, index), self.code.part(arrival, index)),
                );
                self.code[copy].flags |= NodeFlags::BARRIER;
                self.code[cell].is_opaque = true;
            }
            self.buffers.values[param.index()][0] = own;
        }
        if self.optimize && self.flow.place(self.position).loop_end != 0 {
            self.bound_variables(&params);
        }
        for param in params {
            let mut own = self.buffers.values[param.index()][0];
            if self.arrives_by_lane(self.position, self.function.ty(param)) {
                let number = self.learn(self.code.part(own, 0), 31, 0, 0);
                own = self.lanes_to_mask(number);
            }
            self.define(param, own);
        }
    }

    /// The cells that the edge copies to, and what it copies.
    fn arguments(&mut self, edge: &Edge, copies: &mut SmallVec<[(Parts, Parts); 16]>) {
        let target = self.flow.position(edge.target);
        for (param, &arg) in self
            .function
            .params(edge.target)
            .zip(self.function.edge_args(edge))
            .filter(|(param, _)| self.flow.uses(*param) != 0)
        {
            let (ty, mut parts) = (self.function.ty(param), self.parts(arg));
            let is_by_lane = self.arrives_by_lane(target, ty);
            if is_by_lane {
                let number = self.mask_to_lanes(parts);
                parts = self.code.list([number]);
            }
            let is_scalar = !is_by_lane && (ty == Type::I1 || self.flow.spread(param) == Spread::Scalar);
            if self.buffers.control.arrivals[param.index()].is_empty() {
                let bank = if is_scalar { Bank::Scalar } else { self.bank_of_parameter(edge.target, param) };
                let arrival = self.code.fresh(bank, parts.len());
                for index in 0..arrival.len() {
                    let cell = self.cell_at(arrival, index);
                    self.code[cell].life = Life::Param(target);
                }
                self.buffers.control.arrivals[param.index()] = arrival;
            }
            let parts = if is_scalar { self.in_bank(parts, Bank::Scalar) } else { parts };
            copies.push((self.buffers.control.arrivals[param.index()], parts));
        }
    }

    pub(super) fn leave(&mut self) -> Result<(), Error> {
        let (place, terminator) = (self.flow.place(self.position), &self.function[self.root]);
        let mut copies = SmallVec::new();
        self.function.edges_of(place.block).iter().for_each(|edge| self.arguments(edge, &mut copies));
        let targets: SmallVec<[u32; 2]> = self.targets().collect();
        let fork = (terminator.op == Op::Branch).then(|| self.fork(targets[0] < targets[1]));
        let start = self.code.order.len();
        // Later passes add nodes here, so no flag may be kept across.
        self.scc = None;
        for (arrival, parts) in copies {
            for index in (0..parts.len())
                .filter(|&index| self.code.part(parts, index) != Part::Undef)
                .collect::<SmallVec<[usize; 8]>>()
            {
                let copy = self.code.push_copy(self.cell_at(arrival, index), self.code.part(parts, index));
                self.code[copy].flags |= NodeFlags::BARRIER;
            }
        }
        let mut rejoining = None;
        while let Some((_, stop)) = self.buffers.control.beginnings.pop_if(|each| each.0 == self.position) {
            rejoining = rejoining.or(Some(stop).filter(|&stop| matches!(self.flow.place(stop).stop, Stop::Rejoins(_))));
        }
        match (&targets[..], fork) {
            ([], _) => self.select_return(terminator),
            (&[one, other], Some(nearer)) => self.take_sides(one.min(other), one.max(other), nearer, rejoining),
            _ => {
                self.save_for(rejoining);
                self.jump(targets[0]);
            }
        }
        for position in start..self.code.order.len() {
            let node = self.code.order[position];
            self.code[node].flags |= NodeFlags::ENDING;
        }
        Ok(())
    }

    /// The lanes that take the first edge if `is_first`, or else the second.
    fn fork(&mut self, mut is_first: bool) -> Lanes {
        let mut condition = self.function[self.root].args[0];
        if let Some(inner) = self.complemented(condition) {
            (condition, is_first) = (inner, !is_first);
        }
        let is_worth_negating = !is_first && self.once(condition) && self.flow.is_divergent(condition);
        match is_worth_negating.then(|| self.negated_comparison(condition)).flatten() {
            Some(mask) => Lanes { mask, are_inside: true },
            None => Lanes { mask: self.parts(condition), are_inside: is_first },
        }
    }

    fn save_for(&mut self, rejoining: Option<u32>) {
        if let Some(stop) = rejoining {
            self.buffers.control.masks[stop as usize] = self.copy_of_exec();
        }
    }

    fn jump(&mut self, target: u32) {
        if target <= self.flow.place(self.position).reach {
            return self.branch(op::S_BRANCH, target);
        }
        self.park(target, None);
        self.go_to_next_stop();
    }

    /// Once all lanes are parked.
    fn go_to_next_stop(&mut self) {
        let stop = self.flow.place(self.position).next_stop;
        if matches!(self.flow.place(stop).stop, Stop::Gathers { has_direct_edges: true, .. }) {
            self.set_exec(0);
        }
        self.branch(op::S_BRANCH, stop);
    }

    fn restrict(&mut self, result: Parts, lanes: Lanes) {
        let opcodes =
            if lanes.are_inside { [op::S_AND_B32, op::S_AND_B64] } else { [op::S_AND_NOT1_B32, op::S_AND_NOT1_B64] };
        let exec = self.exec();
        self.mask_operation(opcodes, result, ins![exec, lanes.mask]);
    }

    /// Adds some of the active lanes, or all, to the mask of a stop.
    fn park(&mut self, stop: u32, lanes: Option<Lanes>) {
        if matches!(self.flow.place(stop).stop, Stop::Rejoins(_)) {
            return;
        }
        let (mask, mut parked) = (self.buffers.control.masks[stop as usize], self.exec());
        let first = mask.is_empty().then(|| self.new_variable(stop));
        match (lanes, first) {
            (Some(lanes), _) => {
                parked = first.unwrap_or_else(|| self.code.fresh(Bank::Scalar, self.mask_width));
                self.restrict(parked, lanes);
            }
            (None, Some(first)) => self.mask_operation([op::S_MOV_B32, op::S_MOV_B64], first, ins![parked]),
            (None, None) => {}
        }
        if first.is_none() {
            self.mask_operation([op::S_OR_B32, op::S_OR_B64], mask, ins![mask, parked]);
        }
    }

    fn take_sides(&mut self, near: u32, far: u32, nearer: Lanes, rejoining: Option<u32>) {
        let place = self.flow.place(self.position);
        if far <= place.reach {
            self.save_for(rejoining);
            self.set_scc(nearer.mask);
            self.branch(if nearer.are_inside { op::S_CBRANCH_SCC1 } else { op::S_CBRANCH_SCC0 }, near);
            return self.branch(op::S_BRANCH, far);
        }
        self.park(far, Some(Lanes { are_inside: !nearer.are_inside, ..nearer }));
        if near > place.reach {
            self.save_for(rejoining);
            self.park(near, Some(nearer));
            return self.go_to_next_stop();
        }
        match rejoining {
            Some(stop) if nearer.are_inside => {
                self.buffers.control.masks[stop as usize] = self.narrow_saving(nearer.mask)
            }
            _ => {
                self.save_for(rejoining);
                let exec = self.exec();
                self.restrict(exec, nearer);
            }
        }
        let next_stop = place.next_stop.min(far);
        if near <= self.position {
            self.branch(op::S_CBRANCH_EXECNZ, near);
            return self.branch(op::S_BRANCH, next_stop);
        }
        if near != next_stop {
            self.branch(op::S_CBRANCH_EXECZ, next_stop);
        }
        self.branch(op::S_BRANCH, near);
    }

    /// Runs `body` once for each distinct value of `parts` among the active lanes, with the lanes that have that value
    /// and with the value in scalar registers. What it gives must lie in vector registers.
    pub fn for_each_distinct<T>(&mut self, parts: Parts, body: impl FnOnce(&mut Self, Parts) -> T) -> T {
        let (saved, start, first_cell) = (self.copy_of_exec(), self.code.order.len(), self.code.cells.len());
        let optimize = std::mem::replace(&mut self.optimize, false);
        self.push(Node::barrier(pseudo::REPEAT), &[]);
        let (scalars, mut same) = (self.in_bank(parts, Bank::Scalar), self.constant_mask(true));
        for index in (0..parts.len()).step_by(2) {
            let word = |parts, index| self.code.parts_of(parts).get(index).copied().unwrap_or(Part::ZERO);
            let [scalar, own] = [scalars, parts].map(|parts| [word(parts, index), word(parts, index + 1)]);
            if scalar != own {
                let equal = self.compare_pairs(IntCond::Eq, scalar, own);
                same = self.logic_on(Logic::And, same, equal);
            }
        }
        let remaining = self.narrow_saving(same);
        let result = body(self, scalars);
        let exec = self.exec();
        self.mask_operation([op::S_XOR_B32, op::S_XOR_B64], exec, ins![exec, remaining]);
        let mut needed = Vec::new();
        for position in start..self.code.order.len() {
            let node = self.code.order[position];
            self.code[node].flags |= NodeFlags::PINNED;
            needed.extend(
                self.code
                    .cells_of(node, true)
                    .filter(|&cell| cell.index() < first_cell && self.code[cell].bank == Bank::Scalar),
            );
        }
        let needed: Vec<Operand> = needed
            .into_iter()
            .map(|cell| Operand::new(Role::Use, Bank::Scalar, self.code.list([Part::Cell(cell)])))
            .collect();
        self.push(Node::barrier(pseudo::UNTIL_DONE), &needed);
        self.set_exec(saved);
        self.optimize = optimize;
        result
    }
}
