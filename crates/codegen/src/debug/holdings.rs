//! Which register or slot holds each followed value, at each instruction of the allocated code.
//!
//! A value counts only where every path has put it, so it is never one from an earlier trip of a loop. It may be dead.

use std::ops::Range;

use lowr_ir::{Holder, SlotId, Span};

use super::Arrival;
use crate::analysis::refill;
use crate::mir::{Anchor, InstFlags, MEdge, MFunction, MInst, Operand, Reg, RegSet, Role, VReg, opcode};

/// Twice the position of an instruction, and one more for all but its first byte.
pub type Time = u32;
pub const NEVER: Time = u32::MAX - 1;

/// Beyond this many, the oldest are forgotten.
const MOST_FACTS: usize = 160;
/// After this many sweeps, blocks that are still in doubt start with nothing.
const MOST_SWEEPS: usize = 12;
const FIRST_SLOT: u32 = 256;
const FIRST_PSEUDO: u16 = 0xfe00;

/// A register or a slot.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(u32);

impl Place {
    pub fn get(self) -> Result<Reg, SlotId> {
        if self.0 < FIRST_SLOT { Ok(Reg(self.0 as u8)) } else { Err(SlotId(self.0 - FIRST_SLOT)) }
    }

    fn of(reg: Reg) -> Self {
        Self(reg.0.into())
    }
}

#[derive(Clone, Copy)]
struct Fact {
    /// The number of a virtual register. The registers on entry follow those.
    value: u32,
    place: Place,
    since: Time,
}

impl Fact {
    fn key(&self) -> (u32, Place) {
        (self.value, self.place)
    }
}

#[derive(Clone, Copy, Default)]
struct Stay {
    place: Place,
    start: Time,
    end: Time,
}

#[derive(Default)]
pub struct Holdings {
    is_followed: Vec<bool>,
    /// For each block, a sorted span of `entry_facts`, once a path has reached it.
    entries: Vec<Option<Span>>,
    entry_facts: Vec<Fact>,
    is_due: Vec<bool>,
    order: Vec<u32>,
    state: State,
    arriving: Vec<Fact>,
    /// The stays of a value are `stays[starts[value]..starts[value + 1]]`, in order and apart.
    starts: Vec<u32>,
    stays: Vec<Stay>,
}

#[derive(Default)]
struct State {
    facts: Vec<Fact>,
    /// At least the registers of the facts.
    registers: RegSet,
    keeps_log: bool,
    log: Vec<(u32, Stay)>,
}

impl State {
    #[inline]
    fn forget(&mut self, end: Time, mut is_lost: impl FnMut(&Fact) -> bool) {
        self.facts.retain(|fact| {
            let is_lost = is_lost(fact);
            if is_lost && self.keeps_log && fact.since < end {
                self.log.push((fact.value, Stay { place: fact.place, start: fact.since, end }));
            }
            !is_lost
        });
    }

    #[inline]
    fn overwrite(&mut self, end: Time, registers: RegSet) {
        if !(self.registers & registers).is_empty() {
            self.registers -= registers;
            self.forget(end, |fact| fact.place.get().is_ok_and(|reg| registers.contains(reg)));
        }
    }

    #[inline]
    fn add(&mut self, fact: Fact) {
        self.registers |= fact.place.get().map_or(RegSet::EMPTY, RegSet::from);
        self.facts.push(fact);
    }

    fn step(&mut self, function: &MFunction, is_followed: &[bool], inst: &MInst, now: Time) {
        let (operands, next) = (function.operands_of(inst), now + 2);
        let info = |vreg: VReg| function.registers.info(function.class(vreg));
        let span = |operand: &Operand| {
            if operand.reg.is_some() { info(operand.vreg).span(operand.reg) } else { RegSet::EMPTY }
        };
        let written =
            operands.iter().filter(|operand| !operand.is_use()).fold(RegSet::EMPTY, |all, def| all | span(def));
        let lost = written | function.clobbers[inst.clobbers as usize];
        let slot = if let Anchor::Slot(slot) = inst.anchor { Place(FIRST_SLOT + slot.0) } else { Place(u32::MAX) };
        let moved = match inst.opcode {
            opcode::COPY if operands[0].reg != operands[1].reg => {
                Some((Place::of(operands[1].reg), Place::of(operands[0].reg)))
            }
            opcode::SPILL => Some((Place::of(operands[0].reg), slot)),
            opcode::RELOAD => Some((slot, Place::of(operands[0].reg))),
            _ => None,
        };
        // Several instructions may stand for one, and change a register before the last.
        let is_compound = (FIRST_PSEUDO..opcode::COPY).contains(&inst.opcode)
            || inst.clobbers != 0
            || matches!(inst.anchor, Anchor::Symbol(_))
            || operands.iter().any(|operand| operand.role == Role::EarlyDef);
        match inst.opcode {
            _ if inst.flags.contains(InstFlags::EXIT) => self.forget(now + 1, |_| true),
            _ if inst.flags.contains(InstFlags::CALL) => self.overwrite(now + 1, lost),
            opcode::SPILL => self.forget(next, |fact| fact.place == slot),
            _ => self.overwrite(if is_compound { now } else { next }, lost),
        }
        if let Some((from, to)) = moved {
            let size = info(operands[0].vreg).size_log2;
            for index in 0..self.facts.len() {
                let Fact { value, place, .. } = self.facts[index];
                if place == from && value < function.vregs.len() as u32 && info(VReg(value)).size_log2 <= size {
                    self.add(Fact { value, place: to, since: next });
                }
            }
        }
        // The allocator's own moves name a value that they need not hold yet.
        if moved.is_none() || inst.opcode == opcode::COPY && operands[0].vreg != operands[1].vreg {
            for def in operands.iter().filter(|operand| !operand.is_use() && operand.reg.is_some()) {
                if is_followed[def.vreg.index()] {
                    self.add(Fact { value: def.vreg.0, place: Place::of(def.reg), since: next });
                }
            }
        }
        if self.facts.len() > MOST_FACTS {
            let mut excess = self.facts.len() - MOST_FACTS * 3 / 4;
            self.forget(next, |_| excess.checked_sub(1).map(|rest| excess = rest).is_some());
        }
    }

    /// Changes to the sorted `facts`. Those that hold already go on.
    fn enter(&mut self, facts: &[Fact], now: Time) {
        if self.keeps_log {
            self.forget(now, |fact| facts.binary_search_by_key(&fact.key(), Fact::key).is_err());
        } else {
            self.facts.clear();
        }
        let kept = self.facts.len();
        self.facts.extend(facts.iter().map(|&fact| Fact { since: now, ..fact }));
        for index in 0..kept {
            if let Ok(found) = facts.binary_search_by_key(&self.facts[index].key(), Fact::key) {
                self.facts[kept + found].since = self.facts[index].since;
            }
        }
        self.facts.drain(..kept);
        self.registers = RegSet(u128::MAX);
    }
}

impl Holdings {
    /// The number of what a register holds on entry.
    pub fn received(function: &MFunction, reg: u8) -> u32 {
        function.vregs.len() as u32 + u32::from(reg)
    }

    pub fn compute(&mut self, function: &MFunction) {
        self.state.log.clear();
        if self.choose_values(function) {
            self.find_entries(function);
            (self.state.keeps_log, self.state.registers) = (true, RegSet::EMPTY);
            self.state.facts.clear();
            function.block_numbers().for_each(|block| self.walk(function, block));
            self.state.forget(2 * function.insts.len() as u32, |_| true);
        }
        let values = Self::received(function, 0) as usize + Reg::COUNT;
        self.state.log.sort_unstable_by_key(|&(value, stay)| (value, stay.start, !stay.end, stay.place));
        self.stays.clear();
        self.starts.clear();
        for &(value, stay) in &self.state.log {
            let is_first = self.starts.len() <= value as usize;
            self.starts.resize(value as usize + 1, self.stays.len() as u32);
            let covered = self.stays.last().filter(|_| !is_first).map_or(0, |last| last.end);
            self.stays.extend((stay.end > covered).then_some(Stay { start: stay.start.max(covered), ..stay }));
        }
        self.starts.resize(values + 1, self.stays.len() as u32);
    }

    /// Marks the values that have links, and those that are passed to them. Tells whether there are any.
    fn choose_values(&mut self, function: &MFunction) -> bool {
        refill(&mut self.is_followed, function.vregs.len(), false);
        let mut any = false;
        for link in &function.lineage.links {
            any |= matches!(link.holder, Holder::Value(_) | Holder::Received(_));
            if let Some(value) = link.value() {
                let class = function.registers.info(function.class(VReg(value.0)));
                self.is_followed[value.index()] = class.width == 1 && !class.is_scalable;
            }
        }
        for _ in 0..if any { MOST_SWEEPS } else { 0 } {
            let mut is_changed = false;
            for edge in function.blocks.iter().rev().flat_map(|block| &function.edges[block.edges.range()]) {
                for (param, arg) in
                    function.blocks[edge.target as usize].params.range().zip(&function.args[edge.args.range()])
                {
                    is_changed |=
                        self.is_followed[param] && !std::mem::replace(&mut self.is_followed[arg.index()], true);
                }
            }
            if !is_changed {
                break;
            }
        }
        any
    }

    fn find_entries(&mut self, function: &MFunction) {
        self.order.clear();
        for block in 0..function.selected_blocks {
            self.order.push(block);
            let targets = function.edges_of(block).iter().map(|edge| edge.target);
            self.order.extend(targets.filter(|&target| target >= function.selected_blocks));
        }
        refill(&mut self.entries, function.blocks.len(), None);
        refill(&mut self.is_due, function.blocks.len(), false);
        self.entry_facts.clear();
        for &(_, arrival) in function.debug.iter().flat_map(|notes| &notes.arguments) {
            if let Arrival::Register(reg) = arrival {
                self.entry_facts.push(Fact { value: Self::received(function, reg.0), place: Place::of(reg), since: 0 });
            }
        }
        self.entry_facts.sort_unstable_by_key(Fact::key);
        (self.entries[0], self.is_due[0]) = (Some(Span::new(0, self.entry_facts.len())), true);
        self.state.keeps_log = false;
        for sweep in 0.. {
            if sweep == MOST_SWEEPS {
                // From nothing, no state can shrink.
                return self.entries.fill(None);
            }
            for index in 0..self.order.len() {
                let block = self.order[index];
                if std::mem::take(&mut self.is_due[block as usize]) {
                    self.walk(function, block);
                    self.state.facts.sort_unstable_by_key(Fact::key);
                    function.edges_of(block).iter().for_each(|edge| self.pass(function, edge));
                }
            }
            if !self.is_due.contains(&true) {
                return;
            }
        }
    }

    fn walk(&mut self, function: &MFunction, block: u32) {
        let start = function.blocks[block as usize].insts.start;
        self.state.enter(&self.entry_facts[self.entries[block as usize].unwrap_or_default().range()], 2 * start);
        for (position, inst) in (start..).zip(function.insts_of(block)) {
            self.state.step(function, &self.is_followed, inst, 2 * position);
        }
    }

    /// Narrows the state of the edge's target by the present one, which is sorted.
    fn pass(&mut self, function: &MFunction, edge: &MEdge) {
        let (params, mut facts) = (function.blocks[edge.target as usize].params.range(), &self.state.facts[..]);
        if !params.is_empty() {
            self.arriving.clear();
            self.arriving.extend(facts.iter().filter(|fact| !params.contains(&(fact.value as usize))));
            for (param, arg) in
                params.zip(&function.args[edge.args.range()]).filter(|&(param, _)| self.is_followed[param])
            {
                let own = facts[facts.partition_point(|fact| fact.value < arg.0)..]
                    .iter()
                    .take_while(|fact| fact.value == arg.0);
                self.arriving.extend(own.map(|&fact| Fact { value: param as u32, ..fact }));
            }
            self.arriving.sort_by_key(Fact::key);
            facts = &self.arriving[self.arriving.len().saturating_sub(MOST_FACTS)..];
        }
        let Some(known) = &mut self.entries[edge.target as usize] else {
            self.entries[edge.target as usize] = Some(Span::append(&mut self.entry_facts, facts.iter().copied()));
            return self.is_due[edge.target as usize] = true;
        };
        let (mut end, mut rest) = (known.start as usize, facts.iter().peekable());
        for index in known.range() {
            let fact = self.entry_facts[index];
            while rest.next_if(|other| other.key() < fact.key()).is_some() {}
            if rest.peek().is_some_and(|other| other.key() == fact.key()) {
                self.entry_facts[end] = fact;
                end += 1;
            }
        }
        self.is_due[edge.target as usize] |= std::mem::replace(&mut known.end, end as u32) != end as u32;
    }

    /// Where the value is at the time. Narrows `during` to the times for which the answer is the same.
    pub fn find(&self, value: u32, time: Time, during: &mut Range<Time>) -> Option<Place> {
        let stays = &self.stays[self.starts[value as usize] as usize..self.starts[value as usize + 1] as usize];
        let index = stays.partition_point(|stay| stay.end <= time);
        let (start, end, place) = match stays.get(index) {
            Some(stay) if stay.start <= time => (stay.start, stay.end, Some(stay.place)),
            next => (stays[..index].last().map_or(0, |stay| stay.end), next.map_or(Time::MAX, |stay| stay.start), None),
        };
        *during = during.start.max(start)..during.end.min(end);
        place
    }
}
