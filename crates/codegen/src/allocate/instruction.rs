//! Gives the operands of one instruction their registers.

use std::ops::Range;

use super::forecast::{DEAD, Outlook, duration};
use super::moves::Place;
use super::state::Walk;
use crate::mir::{Anchor, InstFlags, MInst, Operand, Reg, RegSet, Role, VReg};

/// A spilled value that is needed again within this many ticks is loaded, not read in place, if a register is free.
const SOON: u32 = 40;
/// How many more reloads a value must save than another to take its callee-saved register.
const TAKEOVER_MARGIN: f32 = 1.5;

/// The registers that the operands settled so far put out of reach.
#[derive(Default)]
struct Limits {
    /// Read by the instruction.
    read: RegSet,
    /// Closed to uses that are not fixed.
    closed: RegSet,
    /// Written by the instruction, or clobbered.
    written: RegSet,
    /// The web whose slot the instruction reads in place, if any.
    in_place: VReg,
}

impl Walk<'_> {
    pub fn instruction(&mut self, position: usize) {
        let mut inst = self.function.insts[position];
        self.position = position as u32;
        let mut limits = Limits::default();
        if inst.flags.contains(InstFlags::CONSTRAINED) {
            self.place_fixed(&inst, &mut limits);
        }
        let unreachable = self.function.registers.out_of_reach.map_or(RegSet::EMPTY, |registers| registers(&inst));
        if !unreachable.is_empty() {
            limits.closed |= unreachable;
            self.bring_within_reach(&inst, unreachable, &limits);
        }
        if self.has_groups {
            self.clear_the_way(&inst, &limits);
        }
        let (dying, results) = self.place_uses(&mut inst, &mut limits);

        let mut has_late_defs = false;
        for index in results.clone() {
            let operand = self.function.operands[index];
            let reg = match operand.role {
                Role::TiedDef => self.place_tied(&inst, index, &limits),
                Role::EarlyDef if !operand.reg.is_some() => {
                    let forbidden = limits.read | limits.closed | limits.written;
                    self.claim(operand.vreg, &{ self.forecast.after[index] }, forbidden)
                }
                role => {
                    has_late_defs |= role == Role::Def;
                    continue;
                }
            };
            self.function.operands[index].reg = reg;
            limits.written |= self.span(operand.vreg, reg);
            limits.read |= self.span(operand.vreg, reg);
        }
        self.release_all(dying | limits.written);
        if has_late_defs {
            for index in results.clone() {
                let operand = self.function.operands[index];
                if operand.role == Role::Def && !operand.reg.is_some() {
                    let outlook = self.forecast.after[index];
                    if self.firsts.contains(outlook.wanted_in) {
                        self.make_way(&outlook, limits.read | limits.closed | limits.written);
                    }
                    let reg = self.claim(operand.vreg, &outlook, limits.written | unreachable);
                    self.function.operands[index].reg = reg;
                    limits.written |= self.span(operand.vreg, reg);
                }
            }
        }

        if limits.in_place.is_some() {
            self.use_slot(limits.in_place);
        }
        self.buffers.code.push(inst);
        self.clock += duration(&inst);
        self.define(results);
    }

    #[inline]
    fn define(&mut self, results: Range<usize>) {
        for index in results {
            let (operand, outlook) = (self.function.operands[index], self.forecast.after[index]);
            if operand.is_use() {
                continue;
            }
            self.note_definition(operand.vreg, operand.reg);
            let in_memory = self.liveness.lives[operand.vreg.index()].in_memory;
            if in_memory {
                self.emit_spill(self.webs.of(operand.vreg), operand.vreg, operand.reg, InstFlags::empty());
            }
            if outlook.due == DEAD {
                self.note_written(operand.vreg, operand.reg);
                continue;
            }
            self.occupy(operand.reg, operand.vreg, outlook, !in_memory);
            if outlook.joins.is_some() && !self.value(self.webs.of(outlook.joins)).preferred.is_some() {
                self.prefer(outlook.joins, operand.reg);
            }
        }
    }

    /// Moves the operands that lie in `unreachable` to other registers.
    #[cold]
    fn bring_within_reach(&mut self, inst: &MInst, unreachable: RegSet, limits: &Limits) {
        for index in inst.operands() {
            let Operand { vreg, reg: fixed, .. } = self.function.operands[index];
            let from = self.value(vreg).reg;
            if !fixed.is_some() && unreachable.contains(from) {
                let holders = self.function.operands_of(inst).iter().map(|operand| self.value(operand.vreg).reg);
                let forbidden =
                    holders.filter(|reg| reg.is_some()).fold(limits.read | limits.closed, |regs, reg| regs | reg);
                let (outlook, is_dirty) = (self.outlooks[from.index()], self.dirty.contains(from));
                let to = self.claim(vreg, &outlook, forbidden);
                self.emit_copy(vreg, to, from);
                self.release(from);
                self.occupy(to, vreg, outlook, is_dirty);
            }
        }
    }

    /// Evicts the narrow operands that lie so scattered that the wide ones might find no room between them.
    fn clear_the_way(&mut self, inst: &MInst, limits: &Limits) {
        let flexible = || self.function.operands_of(inst).iter().filter(|operand| !operand.reg.is_some());
        let Some(widest) = flexible().map(|operand| operand.vreg).max_by_key(|&vreg| self.value(vreg).width) else {
            return;
        };
        let is_placed = |operand: &&Operand| operand.is_use() && self.value(operand.vreg).reg.is_some();
        let mut taken = limits.read | limits.closed | limits.written;
        let placed =
            flexible().filter(is_placed).fold(RegSet::EMPTY, |regs, operand| regs | self.value(operand.vreg).reg);
        taken |= self.spans(placed);
        // At worst, each operand that is still to be placed spoils a place for the widest.
        let is_rival = |operand: &&Operand| {
            !is_placed(operand)
                && operand.role != Role::TiedDef
                && self.value(operand.vreg).bank == self.value(widest).bank
        };
        let fits = flexible()
            .filter(is_rival)
            .all(|_| self.room(widest, taken).first().inspect(|&first| taken |= self.span(widest, first)).is_some());
        if !fits {
            let is_narrow = |&reg: &Reg| self.value(self.holders[reg.index()]).width < self.value(widest).width;
            let narrow =
                (placed & self.bank_of(widest)).iter().filter(is_narrow).fold(RegSet::EMPTY, |regs, reg| regs | reg);
            narrow.iter().for_each(|reg| self.evict(reg));
        }
    }

    /// Returns the registers whose values are not needed afterwards, and the operands from the first result to the last.
    #[inline]
    fn place_uses(&mut self, inst: &mut MInst, limits: &mut Limits) -> (RegSet, Range<usize>) {
        let (mut dying, mut any_missing, mut results) = (RegSet::EMPTY, false, inst.operands().end..0);
        for index in inst.operands() {
            let operand = self.function.operands[index];
            if !operand.is_use() {
                results = results.start.min(index)..index + 1;
                continue;
            }
            if operand.reg.is_some() {
                continue;
            }
            if operand.role == Role::CommutingUse {
                self.commute_if_better(inst, index);
            }
            match self.value(self.function.operands[index].vreg).reg {
                Reg::NONE => any_missing = true,
                reg => self.read_from(index, reg, limits, &mut dying),
            }
        }
        if any_missing {
            self.load_uses(inst, limits, &mut dying);
        }
        (dying, results)
    }

    #[inline]
    fn read_from(&mut self, index: usize, reg: Reg, limits: &mut Limits, dying: &mut RegSet) {
        self.function.operands[index].reg = reg;
        self.outlooks[reg.index()] = self.forecast.after[index];
        limits.read |= self.span(self.holders[reg.index()], reg);
        if self.forecast.after[index].due == DEAD {
            *dying |= reg;
        }
    }

    fn load_uses(&mut self, inst: &MInst, limits: &mut Limits, dying: &mut RegSet) {
        for index in inst.operands() {
            let (operand, after) = (self.function.operands[index], self.forecast.after[index]);
            if !operand.is_use() || operand.reg.is_some() {
                continue;
            }
            let (vreg, web) = (operand.vreg, self.webs.of(operand.vreg));
            if !self.value(vreg).reg.is_some() {
                if limits.in_place.is_none() && self.is_better_in_place(inst, index) {
                    limits.in_place = web;
                    self.function.operands[index].reg = Reg::SLOT;
                    continue;
                }
                let ahead = match self.tie_of(inst, index) {
                    Some(def) if after.due == DEAD => self.forecast.after[def],
                    _ => after,
                };
                let forbidden = limits.read | limits.closed;
                let reserved = if self.has_groups { self.reserve(inst, vreg, forbidden) } else { forbidden };
                let reg = self.claim(vreg, &ahead, reserved);
                self.emit_load(web, reg);
                self.occupy(reg, vreg, after, false);
            }
            self.read_from(index, self.value(vreg).reg, limits, dying);
        }
    }

    /// `forbidden`, and a place for each operand wider than `vreg` that has none yet, as far as that leaves room for it.
    fn reserve(&self, inst: &MInst, vreg: VReg, mut forbidden: RegSet) -> RegSet {
        for operand in self.function.operands_of(inst) {
            let is_waiting =
                !operand.reg.is_some() && !self.value(operand.vreg).reg.is_some() && operand.role != Role::TiedDef;
            if is_waiting && self.value(operand.vreg).width > self.value(vreg).width {
                let places = self.room(operand.vreg, forbidden).preferring(self.room(operand.vreg, self.occupied));
                let reserved = places.first().map_or(forbidden, |first| forbidden | self.span(operand.vreg, first));
                if !self.room(vreg, reserved).is_empty() {
                    forbidden = reserved;
                }
            }
        }
        forbidden
    }

    /// The definition that is tied to the use at `index`.
    fn tie_of(&self, inst: &MInst, index: usize) -> Option<usize> {
        inst.operands().find(|&def| {
            let operand = self.function.operands[def];
            operand.role == Role::TiedDef && inst.first_operand as usize + operand.detail as usize == index
        })
    }

    /// Whether the instruction should read the spilled operand at `index` from its slot.
    fn is_better_in_place(&self, inst: &MInst, index: usize) -> bool {
        let (operand, after) = (self.function.operands[index], self.forecast.after[index]);
        let slot_bytes = 1 << self.function.registers.info(self.function.class(operand.vreg)).size_log2;
        let can_fold = (1..=slot_bytes).contains(&operand.detail)
            && inst.anchor == Anchor::None
            && !self.value(operand.vreg).has_recipe;
        let distance = after.due.saturating_sub(self.clock);
        let has_room = (self.bank_of(operand.vreg) - self.occupied - self.unsaved()).len() > 1;
        can_fold && distance > if has_room { SOON } else { 3 }
    }

    /// The first operand is best one that dies, and the second one that is spilled.
    #[inline]
    fn commute_if_better(&mut self, inst: &mut MInst, index: usize) {
        let def = self.function.operands[inst.first_operand as usize];
        let goal = &self.forecast.after[inst.first_operand as usize];
        let merit = |index: usize| {
            let value = self.value(self.function.operands[index].vreg);
            let dies = self.forecast.after[index].due == DEAD;
            match value.reg {
                Reg::NONE if value.has_recipe => 2,
                Reg::NONE => 1,
                _ if def.role != Role::TiedDef => 3,
                reg if dies => 3 + u8::from(self.favourite(def.vreg, goal, reg.into()).is_some()),
                _ => 0,
            }
        };
        if merit(index + 1) > merit(index) {
            let operands = &mut self.function.operands;
            (operands[index].vreg, operands[index + 1].vreg) = (operands[index + 1].vreg, operands[index].vreg);
            self.forecast.after.swap(index, index + 1);
            inst.flags |= InstFlags::COMMUTED;
        }
    }

    /// The register for a result that overwrites an input. An input that lives on is copied first.
    #[inline]
    fn place_tied(&mut self, inst: &MInst, index: usize, limits: &Limits) -> Reg {
        let def = self.function.operands[index];
        let input_index = inst.first_operand as usize + def.detail as usize;
        let (input, goal) = (self.function.operands[input_index], self.forecast.after[index]);
        let is_shared = || {
            let uses = self.function.operands_of(inst).iter().filter(|each| each.is_use() && each.reg == input.reg);
            inst.flags.contains(InstFlags::STRICT) && uses.count() > 1
        };
        let is_taken = !self.room(def.vreg, limits.written).contains(input.reg) || is_shared();
        let dies = self.forecast.after[input_index].due == DEAD;
        if dies && !is_taken {
            return input.reg;
        }

        let forbidden = limits.read | limits.closed | limits.written;
        let free = self.room(input.vreg, forbidden | self.occupied);
        let is_full = free.is_empty();
        if !is_taken {
            let is_least_needed = || {
                let allowed = self.room(def.vreg, forbidden);
                self.residents(allowed).iter().all(|reg| self.idleness(reg) < self.idleness(input.reg))
            };
            if self.value(input.vreg).has_recipe && !self.expected.contains(input.reg) || is_full && is_least_needed() {
                self.clean(input.reg);
                return input.reg;
            }
            // A loop's next value takes the register of its present one, which moves aside.
            let joined = goal.joins.is_some() && self.value(self.webs.of(goal.joins)).preferred == input.reg;
            let is_passed_on = goal.end == self.function.blocks[self.block as usize].insts.end;
            if joined && is_passed_on && !is_full {
                let outlook = self.forecast.after[input_index];
                self.relocate(input.reg, self.best(input.vreg, &outlook, free));
                return input.reg;
            }
        }
        let reg = self.claim(def.vreg, &goal, forbidden);
        self.emit_copy(input.vreg, reg, input.reg);
        self.function.operands[input_index].reg = reg;
        reg
    }

    /// Moves the fixed uses into place, and values that must survive out of the way, in one parallel move.
    #[inline(never)]
    fn place_fixed(&mut self, inst: &MInst, limits: &mut Limits) {
        let (_, read, destroyed) = self.buffers.constraints[self.next_constraint];
        self.next_constraint += 1;
        let mut closed = if inst.flags.contains(InstFlags::STRICT) { destroyed } else { RegSet::EMPTY };
        // `settled` are the fixed registers that hold their operand already, and `flexible` hold other uses.
        let (mut settled, mut flexible, mut dying) = (RegSet::EMPTY, RegSet::EMPTY, RegSet::EMPTY);
        for index in inst.operands() {
            let (operand, after) = (self.function.operands[index], self.forecast.after[index]);
            if !operand.is_use() {
                if operand.role == Role::EarlyDef && operand.reg.is_some() {
                    closed |= self.span(operand.vreg, operand.reg);
                }
                continue;
            }
            let now = self.value(operand.vreg).reg;
            if now.is_some() {
                self.outlooks[now.index()] = after;
                if after.due == DEAD {
                    dying |= now;
                }
                if !operand.reg.is_some() {
                    flexible |= now;
                } else if operand.reg == now {
                    settled |= now;
                }
            }
            if operand.reg.is_some() && operand.reg != now {
                self.plan_move(self.place_of(operand.vreg), Place::Reg(operand.reg), operand.vreg);
            }
        }
        let overwritten = read - self.spans(settled);
        let survivors = self.firsts - dying;
        let misplaced = flexible & self.residents(overwritten | closed);
        let mut leaving = survivors & self.residents(destroyed | overwritten) | misplaced;
        let mut taken = self.spans((survivors - leaving) | (flexible - misplaced)) | read | closed;
        let mut arrivals = smallvec::SmallVec::<[(Reg, VReg, Outlook, bool); 8]>::new();

        let need = |walk: &Self, reg: Reg| walk.outlooks[reg.index()].crossings.to_bits();
        let mut lost = (dying - flexible) | misplaced;
        while let Some(reg) = leaving.iter().max_by_key(|&reg| need(self, reg)) {
            leaving -= reg;
            let (vreg, outlook) = (self.holders[reg.index()], self.outlooks[reg.index()]);
            let homes = match dying.contains(reg) {
                true => self.room(vreg, taken),
                false => self.refuges(inst, reg, self.room(vreg, taken | destroyed), &mut lost, flexible | read),
            };
            if homes.is_empty() {
                self.clean(reg);
                if !flexible.contains(reg) || misplaced.contains(reg) {
                    lost |= reg;
                }
                continue;
            }
            let home = self.best(vreg, &outlook, homes);
            self.plan_move(Place::Reg(reg), Place::Reg(home), vreg);
            arrivals.push((home, vreg, outlook, self.dirty.contains(reg)));
            taken |= self.span(vreg, home);
            lost |= reg;
        }

        self.resolve_moves(self.spans((self.firsts - lost) | settled));
        self.release_all(lost);
        for (reg, vreg, outlook, is_dirty) in arrivals {
            self.occupy(reg, vreg, outlook, is_dirty);
            self.prefer(vreg, reg);
        }
        self.function.frame.written |= self.function.clobbers[inst.clobbers as usize];
        *limits = Limits { read, closed, written: destroyed, in_place: VReg::NONE };
    }

    /// Where the value in `reg` could outlive `inst`: some of `free`, or a register taken from a value that needs it
    /// less, which joins `lost`.
    fn refuges(&mut self, inst: &MInst, reg: Reg, free: RegSet, lost: &mut RegSet, in_use: RegSet) -> RegSet {
        let (vreg, mut outlook) = (self.holders[reg.index()], self.outlooks[reg.index()]);
        if self.value(vreg).has_recipe {
            return RegSet::EMPTY;
        }
        if !inst.flags.contains(InstFlags::CALL) {
            return free.avoiding(self.unsaved());
        }
        // This call adds a reload, and perhaps a store.
        let is_unstored = self.dirty.contains(reg) && self.value(vreg).spill_cost == 0.0;
        outlook.crossings += if is_unstored { 1.0 } else { 0.0 };
        let shelters = free & self.shelters(&outlook);
        if !shelters.is_empty() || !free.is_empty() {
            return if outlook.crossings > 0.5 { shelters } else { RegSet::EMPTY };
        }
        let is_alike = |&rival: &Reg| self.value(self.holders[rival.index()]).width == self.value(vreg).width;
        let rivals = (self.starts(vreg, self.function.registers.callee_saved - in_use) & self.firsts) - *lost;
        let cost = |rival: Reg| {
            let is_expected =
                self.expected.contains(rival) && self.home_frequency(self.holders[rival.index()]) < self.frequency;
            self.outlooks[rival.index()].crossings + f32::from(self.dirty.contains(rival)) + f32::from(is_expected)
        };
        match rivals.iter().filter(is_alike).min_by_key(|&rival| cost(rival).to_bits()) {
            Some(rival) if outlook.crossings > cost(rival) + TAKEOVER_MARGIN => {
                self.clean(rival);
                *lost |= rival;
                rival.into()
            }
            _ => RegSet::EMPTY,
        }
    }
}
