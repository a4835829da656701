//! A backward scan that tells, at each operand and block entry, what lies ahead of the value.
//!
//! Time is a clock that ticks once an instruction and many times a call. Where control forks, the distances to the
//! next use are averaged as *heat*, which halves every `1 << HALF_LIFE_LOG2` ticks, so that a use on an unlikely path
//! or beyond a loop's exit counts as far away.

use std::hint::select_unpredictable;

use super::liveness::Liveness;
use crate::analysis::refill;
use crate::mir::{BANKS, InstFlags, MEdge, MFunction, MInst, NO_BLOCK, NO_RECIPE, Reg, Role, VReg};

pub const DEAD: u32 = u32::MAX;
pub const CALL_TICKS: u32 = 48;
const HALF_LIFE_LOG2: u32 = 5;
const FARTHEST: u32 = 3000;
const ONE: u32 = 1f32.to_bits();

/// A float's bits are nearly its logarithm.
#[inline]
pub fn heat(ticks: u32) -> f32 {
    f32::from_bits(ONE - (ticks.min(FARTHEST) << (23 - HALF_LIFE_LOG2)))
}

#[inline]
fn ticks(heat: f32) -> u32 {
    ONE.saturating_sub(heat.to_bits()) >> (23 - HALF_LIFE_LOG2)
}

/// What lies ahead of a value.
#[derive(Clone, Copy, Debug)]
pub struct Outlook {
    /// The clock at its next use, or `DEAD`. The clock of a block starts at 0.
    pub due: u32,
    /// How many reloads it is expected to need if it is kept in a register that calls destroy.
    pub crossings: f32,
    /// The position of its last use in the block, or of the block's end.
    pub end: u32,
    /// The block parameter that it flows into.
    pub joins: VReg,
    /// The register that a later instruction wants it in.
    pub wanted_in: Reg,
}

const FAR_OFF: Outlook = Outlook { due: FARTHEST, crossings: 0.0, end: 0, joins: VReg::NONE, wanted_in: Reg::NONE };

impl Default for Outlook {
    fn default() -> Self {
        Self { due: DEAD, ..FAR_OFF }
    }
}

/// A number of registers for each bank, in 16 bits of one word. Past 15 bits they are wrong, which only costs speed.
#[derive(Clone, Copy, Default)]
pub struct Counts(u64);

impl Counts {
    const TOP_BITS: u64 = 0x8000_8000_8000_8000;

    #[inline]
    fn add(&mut self, other: Self) {
        self.0 = self.0.wrapping_add(other.0);
    }

    #[inline]
    fn remove(&mut self, other: Self) {
        self.0 = self.0.wrapping_sub(other.0);
    }

    #[inline]
    pub fn raise_to(&mut self, other: Self) {
        let not_lower = (other.0 | Self::TOP_BITS).wrapping_sub(self.0) & Self::TOP_BITS;
        self.0 ^= (self.0 ^ other.0) & (not_lower - (not_lower >> 15));
    }

    pub fn of(self, bank: usize) -> u32 {
        u32::from((self.0 >> (16 * bank)) as u16)
    }
}

const _: () = assert!(BANKS <= 4);

/// The registers that values need.
#[derive(Clone, Copy, Default)]
pub struct Pressure {
    pub peak: Counts,
    pub across_calls: Counts,
    pub calls: u32,
    /// Every path from the block's start to a return makes a call.
    pub will_call: bool,
}

#[derive(Clone, Copy, Default)]
struct Track {
    outlook: Outlook,
    /// The number of the scan for which the value is live.
    scan: u32,
    /// How likely the next use is to happen, and how many calls the scan had passed there.
    certainty: f32,
    calls: u32,
    /// None for a value with a recipe, which is made only when needed.
    pressure: Counts,
}

#[derive(Default)]
pub struct Forecast {
    /// Parallel to `MFunction::operands`: the outlook once the instruction has run.
    pub after: Vec<Outlook>,
    /// Parallel to `Liveness::entries`.
    pub at_entry: Vec<Outlook>,
    pub pressures: Vec<Pressure>,
    tracks: Vec<Track>,
    live_out: Vec<VReg>,
    scan: u32,
}

#[inline]
pub fn duration(inst: &MInst) -> u32 {
    if inst.flags.contains(InstFlags::CALL) { CALL_TICKS } else { 1 }
}

impl Forecast {
    #[inline(never)]
    pub fn compute(&mut self, function: &MFunction, liveness: &Liveness) {
        self.after.resize(function.operands.len(), Outlook::default());
        refill(&mut self.at_entry, liveness.entries.len(), FAR_OFF);
        refill(&mut self.pressures, function.blocks.len(), Pressure::default());
        self.tracks.clear();
        self.tracks.extend(function.vregs.iter().map(|info| {
            let class = function.registers.info(info.class);
            let width = u64::from(class.width) * u64::from(info.recipe == NO_RECIPE);
            Track { pressure: Counts(width << (16 * class.bank)), ..Track::default() }
        }));
        self.live_out.resize(function.vregs.len(), VReg::NONE);
        self.scan = 0;

        // Cycles are scanned twice, so that what follows their back edges is known.
        let mut cycles: Option<(u32, u32)> = None;
        for block in function.block_numbers().rev() {
            let earliest = self.scan_block(function, liveness, block);
            if earliest <= block && !liveness.entries.is_empty() {
                cycles = Some(cycles.map_or((earliest, block), |(first, last)| (first.min(earliest), last)));
            }
            if let Some((first, last)) = cycles.take_if(|&mut (first, _)| first == block) {
                (first..=last).rev().for_each(|block| _ = self.scan_block(function, liveness, block));
            }
        }
    }

    /// Returns the earliest of the block's successors.
    #[inline(never)]
    fn scan_block(&mut self, function: &MFunction, liveness: &Liveness, block: u32) -> u32 {
        self.scan += 1;
        let (insts, scan) = (function.insts_of(block), self.scan);
        let mut clock = insts.len() as u32 + (CALL_TICKS - 1) * liveness.calls[block as usize];
        let (mut live, mut earliest, mut leads_to_call) =
            (Counts::default(), NO_BLOCK, !function.edges_of(block).is_empty());
        let mut live_out = 0;
        for edge in function.edges_of(block) {
            earliest = earliest.min(edge.target);
            leads_to_call &= (edge.target <= block) | self.pressures[edge.target as usize].will_call;
            live_out = self.gather(function, liveness, edge, live_out);
        }
        let (tracks, after) = (&mut self.tracks[..], &mut self.after[..]);
        for vreg in &self.live_out[..live_out] {
            let track = &mut tracks[vreg.index()];
            track.outlook.due = clock + ticks(track.certainty);
            track.certainty = (2.0 * track.certainty).min(1.0);
            live.add(track.pressure);
        }
        let mut pressure = Pressure { peak: live, ..Pressure::default() };

        let positions = function.blocks[block as usize].insts;
        for (position, inst) in (positions.start..positions.end).zip(insts).rev() {
            clock -= duration(inst);
            let (operands, after) = (function.operands_of(inst), &mut after[inst.operands()]);
            for (after, operand) in after.iter_mut().zip(operands) {
                let track = &mut tracks[operand.vreg.index()];
                let is_live = track.scan == scan;
                *after = if is_live { track.outlook_at(pressure.calls) } else { Outlook::default() };
                if !operand.is_use() && is_live {
                    track.scan = 0;
                    live.remove(track.pressure);
                }
            }
            if inst.flags.contains(InstFlags::CALL) {
                pressure.calls += 1;
                pressure.across_calls.raise_to(live);
            }
            for (index, operand) in operands.iter().enumerate().filter(|(_, operand)| operand.is_use()) {
                let track = &mut tracks[operand.vreg.index()];
                if track.scan == scan {
                    track.outlook = track.outlook_at(pressure.calls);
                } else {
                    // The result of a two-address instruction carries on the life of its input.
                    let is_tied = operands[0].role == Role::TiedDef
                        && (index == operands[0].detail as usize
                            || index > 0 && operands[index - 1].role == Role::CommutingUse);
                    track.outlook = Outlook { end: position, ..if is_tied { after[0] } else { Outlook::default() } };
                    live.add(track.pressure);
                    pressure.peak.raise_to(live);
                }
                track.outlook.wanted_in =
                    select_unpredictable(operand.reg.is_some(), operand.reg, track.outlook.wanted_in);
                (track.outlook.due, track.scan, track.certainty, track.calls) = (clock, scan, 1.0, pressure.calls);
            }
        }

        let entries = liveness.live_in(block);
        for (vreg, outlook) in liveness.entries[entries.clone()].iter().zip(&mut self.at_entry[entries]) {
            *outlook = match &tracks[vreg.index()] {
                track if track.scan == scan => track.outlook_at(pressure.calls),
                _ if liveness.lives[vreg.index()].in_memory => FAR_OFF,
                _ => Outlook::default(),
            };
        }
        pressure.will_call = (pressure.calls > 0) | leads_to_call;
        self.pressures[block as usize] = pressure;
        earliest
    }

    /// Adds what lies beyond `edge` to the tracks. `live_out` has `count` values so far, and the result tells how many now.
    #[inline(always)]
    fn gather(&mut self, function: &MFunction, liveness: &Liveness, edge: &MEdge, mut count: usize) -> usize {
        let (tracks, live_out, scan) = (&mut self.tracks[..], &mut self.live_out[..], self.scan);
        let (end, params) =
            (function.blocks[edge.source as usize].insts.end, function.blocks[edge.target as usize].params);
        let (entries, probability) = (liveness.live_in(edge.target), edge.probability);
        for (&(mut vreg), ahead) in liveness.entries[entries.clone()].iter().zip(&self.at_entry[entries]) {
            if ahead.due == DEAD {
                continue;
            }
            let mut joins = ahead.joins;
            if vreg.0.wrapping_sub(params.start) < params.end - params.start {
                (joins, vreg) = (vreg, function.args[(edge.args.start + vreg.0 - params.start) as usize]);
            }
            let track = &mut tracks[vreg.index()];
            let (warmth, crossings) = (probability * heat(ahead.due), probability * ahead.crossings);
            if track.scan != scan {
                (track.scan, track.certainty, track.calls) = (scan, warmth, 0);
                track.outlook = Outlook { due: DEAD, crossings, end, joins, wanted_in: ahead.wanted_in };
                (live_out[count], count) = (vreg, count + 1);
                continue;
            }
            let (outlook, is_warmest) = (&mut track.outlook, warmth >= track.certainty);
            outlook.wanted_in = select_unpredictable(is_warmest, ahead.wanted_in, outlook.wanted_in);
            let follows = joins.is_some() & (is_warmest | outlook.joins.is_none());
            outlook.joins = select_unpredictable(follows, joins, outlook.joins);
            outlook.crossings += crossings;
            track.certainty += warmth;
        }
        count
    }
}

impl Track {
    /// The outlook at a point from which `calls` calls lie before the block's end.
    #[inline]
    fn outlook_at(&self, calls: u32) -> Outlook {
        let (Outlook { due, crossings, end, joins, wanted_in }, is_near) = (self.outlook, calls == self.calls);
        let crossings = crossings + f32::from_bits(select_unpredictable(is_near, 0, self.certainty.to_bits()));
        Outlook { due, crossings, end, joins, wanted_in: select_unpredictable(is_near, wanted_in, Reg::NONE) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bank_is_raised_by_itself() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let [one, other] = [(); 2].map(|()| Counts(random.u64(..) & random.u64(..) & !Counts::TOP_BITS));
            let mut raised = one;
            raised.raise_to(other);
            (0..BANKS).for_each(|bank| assert_eq!(raised.of(bank), one.of(bank).max(other.of(bank))));
        }
    }
}
