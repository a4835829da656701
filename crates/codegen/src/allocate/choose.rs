//! Which register a value should get, and which value should lose its own.

use super::forecast::Outlook;
use super::liveness::Life;
use super::state::Walk;
use crate::mir::{Reg, RegSet, VReg};

/// From this many expected reloads on, a value wants a register that survives calls.
const FEW_CROSSINGS: f32 = 0.3;
/// The reloads for each run of the function that are worth saving and restoring one more register.
const SAVE_COST: f32 = 0.2;
/// How many constrained instructions a choice looks ahead to, and how near a call must be for its arguments to count.
const CONSTRAINT_WINDOW: usize = 4;
const ARGUMENT_WINDOW: u32 = 16;
/// A value that is named less often than once in this many positions leaves the compact registers to others.
const SPAN_PER_MENTION: u32 = 48;

impl Walk<'_> {
    /// The callee-saved registers that are worth their cost to a value with this outlook.
    #[inline]
    pub fn shelters(&self, outlook: &Outlook) -> RegSet {
        let saved = self.function.registers.callee_saved;
        if outlook.crossings * self.frequency >= SAVE_COST { saved } else { saved - self.unsaved() }
    }

    /// The register in which the rest of the value's life would need the fewest moves, if `free` has it.
    #[inline]
    pub fn favourite(&self, vreg: VReg, outlook: &Outlook, free: RegSet) -> Option<Reg> {
        let preferred = |member: VReg| self.value(self.webs.of(member)).preferred;
        let joined = if outlook.joins.is_some() { preferred(outlook.joins) } else { Reg::NONE };
        [joined, outlook.wanted_in, preferred(vreg)].into_iter().find(|&reg| free.contains(reg))
    }

    /// The best of `free`, which are places to start at, and not none.
    #[inline]
    pub fn best(&self, vreg: VReg, outlook: &Outlook, mut free: RegSet) -> Reg {
        if outlook.crossings >= FEW_CROSSINGS {
            free = free.preferring(self.shelters(outlook));
        }
        if let Some(reg) = self.favourite(vreg, outlook, free) {
            return reg;
        }
        let mut soon_read = RegSet::EMPTY;
        free = free.avoiding(self.unsaved());
        for &(position, read, destroyed) in
            self.buffers.constraints[self.next_constraint..].iter().take(CONSTRAINT_WINDOW)
        {
            if position >= outlook.end {
                soon_read = if position < outlook.end + ARGUMENT_WINDOW { read } else { soon_read };
                break;
            }
            free = free.avoiding(read | destroyed);
        }
        if outlook.crossings < FEW_CROSSINGS / 8.0 {
            free = free.avoiding(self.function.registers.callee_saved);
        }
        free = free.avoiding(self.expected).avoiding(soon_read);
        let compact = self.function.registers.compact;
        if !(free & compact).is_empty() {
            free = if self.is_seldom_named(vreg) { free.avoiding(compact) } else { free & compact };
        }
        free.first().expect("a register is free")
    }

    /// Whether the value would keep a compact register for long, and shorten few instructions by it.
    #[inline]
    fn is_seldom_named(&self, vreg: VReg) -> bool {
        let length = |life: &Life| life.extent.last.saturating_sub(life.extent.first);
        self.liveness
            .lives
            .get(vreg.index())
            .is_some_and(|life| length(life) > SPAN_PER_MENTION * u32::from(self.value(vreg).mentions.max(2)))
    }

    /// A free register for `vreg` outside `forbidden`. Another value is evicted if need be.
    #[inline]
    pub fn claim(&mut self, vreg: VReg, outlook: &Outlook, forbidden: RegSet) -> Reg {
        let free = self.room(vreg, forbidden | self.occupied);
        if !free.is_empty() {
            return self.best(vreg, outlook, free);
        }
        let first = self.least_needed(vreg, self.room(vreg, forbidden));
        self.residents(self.span(vreg, first)).iter().for_each(|victim| self.evict(victim));
        first
    }

    /// Frees the register that a new value is wanted in, if its holder would have to leave it by then anyway.
    pub fn make_way(&mut self, newcomer: &Outlook, forbidden: RegSet) {
        let reg = newcomer.wanted_in;
        let (vreg, outlook) = (self.holders[reg.index()], self.outlooks[reg.index()]);
        let is_near = newcomer.end < self.function.blocks[self.block as usize].insts.end && newcomer.crossings == 0.0;
        if !is_near || outlook.end < newcomer.end || outlook.wanted_in == reg || self.value(vreg).has_recipe {
            return;
        }
        let mut free = self.room(vreg, forbidden | self.occupied);
        if outlook.crossings >= FEW_CROSSINGS {
            free &= self.shelters(&outlook);
        }
        if !free.is_empty() {
            self.relocate(reg, self.best(vreg, &outlook, free));
        }
    }

    /// Copies the value in `from` to a free register, which it then lives in.
    pub fn relocate(&mut self, from: Reg, to: Reg) {
        let (vreg, outlook, is_dirty) =
            (self.holders[from.index()], self.outlooks[from.index()], self.dirty.contains(from));
        self.emit_copy(vreg, to, from);
        self.release(from);
        self.occupy(to, vreg, outlook, is_dirty);
    }

    /// How little the value in `reg` would miss it.
    pub fn idleness(&self, reg: Reg) -> u32 {
        let value = self.value(self.holders[reg.index()]);
        let distance = self.outlooks[reg.index()].due.saturating_sub(self.clock).min(1 << 20) + 1;
        match () {
            _ if value.has_recipe => 3 * distance + 16,
            _ if !self.dirty.contains(reg) => 2 * distance + 16,
            // Its definition runs less often than this, or it is stored there anyway.
            _ if value.spill_cost > 0.0 || self.home_frequency(self.holders[reg.index()]) < self.frequency / 2.0 => {
                2 * distance + 8
            }
            _ => distance,
        }
    }

    pub fn home_frequency(&self, vreg: VReg) -> f32 {
        self.function.blocks[self.liveness.lives[vreg.index()].block as usize].frequency
    }

    /// The one of `starts` at which `vreg` displaces the least.
    fn least_needed(&self, vreg: VReg, starts: RegSet) -> Reg {
        let urgency =
            |victim: Reg| f32::from(self.value(self.holders[victim.index()]).width) / self.idleness(victim) as f32;
        let cost = |&first: &Reg| self.residents(self.span(vreg, first)).iter().map(urgency).sum::<f32>().to_bits();
        starts.iter().min_by_key(cost).expect("the operands of an instruction fit their bank")
    }
}
