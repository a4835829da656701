//! The state in which a block starts.

use std::hint::select_unpredictable;

use lowr_ir::Span;

use super::forecast::{DEAD, Outlook, heat};
use super::state::Walk;
use crate::mir::{InstFlags, MEdge, NO_BLOCK, Reg, RegSet, VReg};

/// Where the edges seen so far bring a live-in value. The amounts are frequencies. It is all zero between uses.
#[derive(Clone, Copy)]
pub struct Tally {
    pub in_register: f32,
    pub dirty: f32,
    /// The register that most bring it in, by Boyer and Moore's vote.
    pub reg: Reg,
    lead: f32,
    /// How often the loop that is being entered uses it.
    pub uses: f32,
}

impl Default for Tally {
    fn default() -> Self {
        Self { in_register: 0.0, dirty: 0.0, reg: Reg::NONE, lead: 0.0, uses: 0.0 }
    }
}

impl Tally {
    #[inline]
    fn add(&mut self, reg: Reg, is_dirty: bool, frequency: f32) {
        self.in_register += frequency;
        self.dirty += f32::from(is_dirty) * frequency;
        if reg.is_some() {
            let lead = self.lead + f32::from_bits(frequency.to_bits() ^ u32::from(reg != self.reg) << 31);
            (self.reg, self.lead) = (select_unpredictable(lead < 0.0, reg, self.reg), lead.abs());
        }
    }
}

impl Walk<'_> {
    pub fn enter(&mut self, block: u32) {
        let data = self.function.blocks[block as usize];
        (self.block, self.frequency, self.position, self.clock) = (block, data.frequency, data.insts.start, 0);
        match *self.predecessors.of(block) {
            _ if self.liveness.live_in(block).is_empty() => self.release_everything(),
            [edge] if data.params.is_empty() => self.inherit(self.function.edges[edge as usize].source),
            _ => self.plan_entry(),
        }
        self.expected = RegSet::EMPTY;
        if data.header != NO_BLOCK {
            for resident in &self.buffers.residents[self.buffers.blocks[data.header as usize].entry.range()] {
                self.expected |= self.span(resident.vreg, resident.reg);
            }
        }
    }

    pub fn leave(&mut self, code: Span) {
        let exit = self.snapshot();
        let state = &mut self.buffers.blocks[self.block as usize];
        (state.code, state.exit) = (code, exit);
    }

    fn inherit(&mut self, source: u32) {
        if source + 1 != self.block {
            self.restore_exit(source);
        }
        let mut dead = self.firsts;
        for index in self.liveness.live_in(self.block) {
            let (reg, outlook) = (self.value(self.liveness.entries[index]).reg, self.forecast.at_entry[index]);
            if reg.is_some() && outlook.due != DEAD {
                self.outlooks[reg.index()] = outlook;
                dead -= reg;
            }
        }
        self.release_all(dead);
    }

    #[inline(never)]
    fn plan_entry(&mut self) {
        let data = self.function.blocks[self.block as usize];
        for index in self.liveness.live_in(self.block) {
            self.buffers.tallies[self.liveness.entries[index].index()] = Tally::default();
        }
        let (mut total, mut has_later_edges) = (0.0, false);
        for &edge in self.predecessors.of(self.block) {
            let edge = self.function.edges[edge as usize];
            if edge.source < self.block {
                total += self.tally(&edge);
            } else {
                has_later_edges = true;
            }
        }
        self.release_everything();
        if data.loop_end == 0 {
            self.follow_header(total);
            self.plan_merge(total, has_later_edges);
        } else {
            self.plan_loop(total);
        }
        for reg in self.firsts.iter() {
            let vreg = self.holders[reg.index()];
            self.prefer(vreg, reg);
            if data.params.range().contains(&vreg.index()) && self.dirty.contains(reg) {
                self.note_definition(vreg, reg);
            }
        }
        let entry = self.snapshot();
        let state = &mut self.buffers.blocks[self.block as usize];
        (state.entry, state.is_planned) = (entry, true);
    }

    /// Counts what the edge brings, and returns its frequency.
    fn tally(&mut self, edge: &MEdge) -> f32 {
        let frequency = self.function.edge_frequency(edge).max(f32::MIN_POSITIVE);
        let params = self.function.blocks[self.block as usize].params;
        for resident in &self.buffers.residents[self.buffers.blocks[edge.source as usize].exit.range()] {
            self.buffers.tallies[resident.vreg.index()].add(resident.reg, resident.is_dirty, frequency);
        }
        if !params.is_empty() {
            self.restore_exit(edge.source);
        }
        for (param, &arg) in (params.start..params.end).map(VReg).zip(&self.function.args[edge.args.range()]) {
            // An argument from another web passes through a register in any case.
            let (reg, is_foreign) = (self.value(arg).reg, self.webs.of(arg) != self.webs.of(param));
            if reg.is_some() || is_foreign {
                self.buffers.tallies[param.index()].add(reg, is_foreign || self.dirty.contains(reg), frequency);
            }
        }
        frequency
    }

    /// In a block that only leads back to a loop's header, the values that pass through lie where the header wants them.
    fn follow_header(&mut self, total: f32) {
        let &[edge] = self.function.edges_of(self.block) else { return };
        let insts = self.function.insts_of(self.block);
        if edge.target > self.block || insts.iter().any(|inst| inst.flags.contains(InstFlags::CONSTRAINED)) {
            return;
        }
        let wanted = &self.buffers.residents[self.buffers.blocks[edge.target as usize].entry.range()];
        for index in self.liveness.live_in(self.block) {
            let (vreg, outlook) = (self.liveness.entries[index], self.forecast.at_entry[index]);
            let tally = &mut self.buffers.tallies[vreg.index()];
            match wanted.iter().find(|resident| resident.vreg == vreg || resident.vreg == outlook.joins) {
                Some(resident) => *tally = Tally { reg: resident.reg, lead: 2.0 * total, in_register: total, ..*tally },
                None if outlook.due >= insts.len() as u32 => tally.in_register = 0.0,
                None => {}
            }
        }
    }

    /// A value stays in a register if reloading it on the edges that lack it costs less than doing so later.
    fn plan_merge(&mut self, total: f32, has_later_edges: bool) {
        let params = self.function.blocks[self.block as usize].params;
        let mut displaced = smallvec::SmallVec::<[(VReg, Outlook, bool); 16]>::new();
        for index in self.liveness.live_in(self.block) {
            let vreg = self.liveness.entries[index];
            let (tally, outlook) = (self.buffers.tallies[vreg.index()], self.forecast.at_entry[index]);
            if tally.in_register == 0.0 || outlook.due == DEAD || self.liveness.lives[vreg.index()].in_memory {
                continue;
            }
            let is_sheltered = self.function.registers.callee_saved.contains(tally.reg);
            let use_chance = heat(outlook.due) + if is_sheltered { outlook.crossings } else { 0.0 };
            let cost_of_dropping = use_chance.min(1.0) * tally.in_register + 0.5 * tally.dirty;
            let wasted_reloads = (total - tally.in_register) * (1.2 - use_chance.min(1.0));
            if wasted_reloads > cost_of_dropping + total * 1e-4 {
                continue;
            }
            // Where few edges bring it unstored, they store it, so that the others need not do so again.
            let is_dirty = tally.dirty > 0.2 * total
                || tally.dirty > 0.0 && self.value(vreg).spill_cost == 0.0 && tally.dirty >= tally.in_register
                || has_later_edges && params.range().contains(&vreg.index());
            let mut arrival = (vreg, outlook, is_dirty);
            if self.room(vreg, self.occupied).contains(tally.reg) {
                self.occupy(tally.reg, vreg, outlook, is_dirty);
                continue;
            }
            if self.firsts.contains(tally.reg) {
                let rival = self.holders[tally.reg.index()];
                let is_alike = self.value(rival).class == self.value(vreg).class || !self.has_groups;
                if is_alike
                    && self.buffers.tallies[rival.index()].lead < tally.lead
                    && self.room(vreg, RegSet::EMPTY).contains(tally.reg)
                {
                    arrival = (rival, self.outlooks[tally.reg.index()], self.dirty.contains(tally.reg));
                    self.release(tally.reg);
                    self.occupy(tally.reg, vreg, outlook, is_dirty);
                }
            }
            displaced.push(arrival);
        }
        displaced.sort_by_key(|(_, outlook, _)| outlook.due);
        for (vreg, outlook, is_dirty) in displaced {
            let free = self.room(vreg, self.occupied);
            if !free.is_empty() {
                self.occupy(self.best(vreg, &outlook, free), vreg, outlook, is_dirty);
            }
        }
    }
}
