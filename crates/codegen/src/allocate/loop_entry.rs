//! Chooses the values that hold registers at a loop's header.

use super::forecast::{DEAD, Outlook, Pressure};
use super::state::Walk;
use crate::mir::{BANKS, Reg, RegSet, VReg};

/// Blocks that run less often than this, beside the header, do not shape the plan.
const RARE: f32 = 0.12;
/// A larger loop is judged by this many of its blocks, which keeps the work linear in deep nests.
const MOST_BLOCKS: u32 = 4096;
/// The registers of a bank that are always left for the loop's own values.
const WORKING_ROOM: i32 = 3;

#[derive(Clone, Copy)]
pub struct Candidate {
    vreg: VReg,
    outlook: Outlook,
    /// The loads and stores that a register saves.
    worth: f32,
    /// Its uses in one run of the header, where a parameter's count double.
    uses: f32,
    arrives_in: Reg,
    is_dirty: bool,
    needs_shelter: bool,
}

impl Walk<'_> {
    /// `entries` is how often the loop is entered.
    pub fn plan_loop(&mut self, entries: f32) {
        let header = self.function.blocks[self.block as usize];
        let blocks = self.block..header.loop_end.min(self.block + MOST_BLOCKS);
        for exposure in self.liveness.exposures(blocks.clone()) {
            // Passing a value round the loop in its own web costs nothing wherever it is.
            let weight = if exposure.reads == 0 { 0.3 } else { 0.75 + 0.25 * exposure.reads as f32 };
            self.buffers.tallies[exposure.vreg.index()].uses +=
                weight * self.function.blocks[exposure.block as usize].frequency;
        }
        let (mut pressure, mut calls) = (Pressure::default(), 0.0);
        for block in blocks {
            let (frequency, here) =
                (self.function.blocks[block as usize].frequency, self.forecast.pressures[block as usize]);
            calls += frequency * here.calls.min(1) as f32;
            if frequency >= RARE * header.frequency {
                pressure.peak.raise_to(here.peak);
                pressure.across_calls.raise_to(here.across_calls);
            }
        }

        let mut candidates = std::mem::take(&mut self.buffers.candidates);
        let carried = self.collect_candidates(&mut candidates, entries);
        self.select_candidates(&mut candidates, &pressure, carried, calls.min(header.frequency));
        self.seat_candidates(&candidates);
        self.buffers.candidates = candidates;
    }

    /// Lists the values that gain by a register, best first. Returns how many live-in values count as pressure.
    fn collect_candidates(&self, candidates: &mut Vec<Candidate>, entries: f32) -> [u32; BANKS] {
        let header = self.function.blocks[self.block as usize];
        let mut carried = [0; BANKS];
        candidates.clear();
        for index in self.liveness.live_in(self.block) {
            let (vreg, outlook) = (self.liveness.entries[index], self.forecast.at_entry[index]);
            if outlook.due == DEAD || self.liveness.lives[vreg.index()].in_memory {
                continue;
            }
            let (value, tally) = (self.value(vreg), self.buffers.tallies[vreg.index()]);
            carried[value.bank as usize] += if value.has_recipe { 0 } else { value.width.into() };
            let is_param = header.params.range().contains(&vreg.index());
            let uses = tally.uses
                * if is_param {
                    2.0
                } else if value.has_recipe {
                    0.6
                } else {
                    1.0
                };
            let worth = uses + 0.5 * (tally.in_register + tally.dirty) - (entries - tally.in_register);
            if worth > 0.0 {
                let (uses, is_dirty) = (uses / header.frequency, is_param || tally.dirty > 0.0);
                candidates.push(Candidate {
                    vreg,
                    outlook,
                    worth,
                    uses,
                    arrives_in: tally.reg,
                    is_dirty,
                    needs_shelter: false,
                });
            }
        }
        candidates.sort_unstable_by_key(|candidate| (!candidate.worth.to_bits(), candidate.vreg));
        carried
    }

    /// Keeps those for which there is room. `calls` is how often a run of the loop makes a call.
    fn select_candidates(
        &self,
        candidates: &mut Vec<Candidate>,
        pressure: &Pressure,
        carried: [u32; BANKS],
        calls: f32,
    ) {
        let registers = self.function.registers;
        let params = self.function.blocks[self.block as usize].params;
        let mut room = registers.banks.map(|bank| bank.len() as i32);
        let mut shelters = registers.banks.map(|bank| (bank & registers.callee_saved).len() as i32);
        let mut paid_shelters =
            registers.banks.map(|bank| ((bank & registers.callee_saved) - self.unsaved()).len() as i32);
        candidates.retain_mut(|candidate| {
            let bank = self.value(candidate.vreg).bank as usize;
            let own_values = |count: u32| count.saturating_sub(carried[bank]) as i32;
            let reserved = own_values(pressure.peak.of(bank)).max(1);
            let width = i32::from(self.value(candidate.vreg).width);
            if room[bank] - width < if candidate.uses >= 1.9 { reserved.min(WORKING_ROOM) } else { reserved } {
                return false;
            }
            let is_param = params.range().contains(&candidate.vreg.index());
            let reloads = if is_param { calls.min(candidate.outlook.crossings * self.frequency) } else { calls };
            let reserved_shelters = if candidate.uses >= 1.0 { 0 } else { own_values(pressure.across_calls.of(bank)) };
            let is_worth_a_save = paid_shelters[bank] > 0 || reloads.min(candidate.worth) > 1.5;
            candidate.needs_shelter = reloads > 0.0 && shelters[bank] - width >= reserved_shelters && is_worth_a_save;
            if candidate.needs_shelter {
                shelters[bank] -= width;
                paid_shelters[bank] -= width;
            } else if candidate.worth <= reloads * 1.1 {
                return false;
            }
            room[bank] -= width;
            true
        });
    }

    /// Those that need a callee-saved register go first, and within each kind those that can stay where they are.
    fn seat_candidates(&mut self, candidates: &[Candidate]) {
        for needs_shelter in [true, false] {
            let suitable = if needs_shelter { self.function.registers.callee_saved } else { RegSet(u128::MAX) };
            let group = candidates.iter().filter(|candidate| candidate.needs_shelter == needs_shelter);
            for candidate in group.clone() {
                if self.starts(candidate.vreg, suitable - self.occupied).contains(candidate.arrives_in) {
                    self.occupy(candidate.arrives_in, candidate.vreg, candidate.outlook, candidate.is_dirty);
                }
            }
            for candidate in group {
                let free = self.starts(candidate.vreg, suitable - self.occupied);
                if !self.value(candidate.vreg).reg.is_some() && !free.is_empty() {
                    let reg = self.best(candidate.vreg, &candidate.outlook, free);
                    self.occupy(reg, candidate.vreg, candidate.outlook, candidate.is_dirty);
                }
            }
        }
    }
}
