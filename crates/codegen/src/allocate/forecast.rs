//! A backward scan that tells, at each operand and block entry, what lies ahead of the value.
//!
//! Time is a clock that ticks once an instruction and many times a call. Where control forks, the distances to the
//! next use are averaged as *heat*, which halves every `1 << HALF_LIFE_LOG2` ticks, so that a use on an unlikely path
//! or beyond a loop's exit counts as far away.

use super::liveness::Liveness;
use crate::analysis::refill;
use crate::mir::{BANKS, InstFlags, MEdge, MFunction, MInst, NO_RECIPE, Reg, Role, VReg};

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

/// Counts of the registers that values need, by bank.
#[derive(Clone, Copy, Default)]
pub struct Pressure {
    pub peak: [u32; BANKS],
    pub across_calls: [u32; BANKS],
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
    bank: u8,
    /// 0 for a value with a recipe, which is made only when needed.
    pressure: u8,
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
    pub fn compute(&mut self, function: &MFunction, liveness: &Liveness) {
        self.after.resize(function.operands.len(), Outlook::default());
        refill(&mut self.at_entry, liveness.entries.len(), FAR_OFF);
        refill(&mut self.pressures, function.blocks.len(), Pressure::default());
        self.tracks.clear();
        self.tracks.extend(function.vregs.iter().map(|info| Track {
            bank: function.registers.info(info.class).bank,
            pressure: if info.recipe == NO_RECIPE { function.registers.info(info.class).width } else { 0 },
            ..Track::default()
        }));
        self.scan = 0;

        // Cycles are scanned twice, so that what follows their back edges is known.
        let back_edges = function.edges.iter().filter(|edge| edge.target <= edge.source);
        let count = function.blocks.len() as u32;
        let (first, end) = match liveness.entries.is_empty() {
            true => (count, count),
            false => back_edges
                .fold(None, |cycles, edge| {
                    let (first, end) = cycles.unwrap_or((count, 0));
                    Some((edge.target.min(first), end.max(edge.source + 1)))
                })
                .unwrap_or((count, count)),
        };
        for block in (first..count).rev().chain((0..end).rev()) {
            self.scan_block(function, liveness, block);
        }
    }

    fn scan_block(&mut self, function: &MFunction, liveness: &Liveness, block: u32) {
        self.scan += 1;
        let insts = function.insts_of(block);
        let mut clock: u32 = insts.iter().map(duration).sum();
        let mut live = self.gather_successors(function, liveness, block, clock);
        let mut pressure = Pressure { peak: live, ..Pressure::default() };

        let positions = function.blocks[block as usize].insts;
        for (position, inst) in (positions.start..positions.end).zip(insts).rev() {
            clock -= duration(inst);
            let operands = function.operands_of(inst);
            for (index, operand) in inst.operands().zip(operands) {
                let track = &mut self.tracks[operand.vreg.index()];
                let is_live = track.scan == self.scan;
                self.after[index] = if is_live { track.outlook_at(pressure.calls) } else { Outlook::default() };
                if !operand.is_use() && is_live {
                    track.scan = 0;
                    live[track.bank as usize % BANKS] -= u32::from(track.pressure);
                }
            }
            if inst.flags.contains(InstFlags::CALL) {
                pressure.calls += 1;
                pressure.across_calls = std::array::from_fn(|bank| pressure.across_calls[bank].max(live[bank]));
            }
            for (index, operand) in inst.operands().zip(operands).filter(|(_, operand)| operand.is_use()) {
                let track = &mut self.tracks[operand.vreg.index()];
                if track.scan == self.scan {
                    track.outlook = track.outlook_at(pressure.calls);
                } else {
                    // The result of a two-address instruction carries on the life of its input.
                    let first = inst.first_operand as usize;
                    let is_tied = operands[0].role == Role::TiedDef
                        && (index == first + operands[0].detail as usize
                            || index > first && operands[index - first - 1].role == Role::CommutingUse);
                    track.outlook =
                        Outlook { end: position, ..if is_tied { self.after[first] } else { Outlook::default() } };
                    let bank = track.bank as usize % BANKS;
                    live[bank] += u32::from(track.pressure);
                    pressure.peak[bank] = pressure.peak[bank].max(live[bank]);
                }
                if operand.reg.is_some() {
                    track.outlook.wanted_in = operand.reg;
                }
                (track.outlook.due, track.scan, track.certainty, track.calls) = (clock, self.scan, 1.0, pressure.calls);
            }
        }

        for index in liveness.live_in(block) {
            let vreg = liveness.entries[index];
            self.at_entry[index] = match self.tracks[vreg.index()] {
                track if track.scan == self.scan => track.outlook_at(pressure.calls),
                _ if liveness.lives[vreg.index()].in_memory => FAR_OFF,
                _ => Outlook::default(),
            };
        }
        let edges = function.edges_of(block);
        let leads_to_call = |edge: &MEdge| edge.target <= block || self.pressures[edge.target as usize].will_call;
        pressure.will_call = pressure.calls > 0 || !edges.is_empty() && edges.iter().all(leads_to_call);
        self.pressures[block as usize] = pressure;
    }

    /// Starts the tracks of the values that are live out of `block`, and counts them.
    fn gather_successors(&mut self, function: &MFunction, liveness: &Liveness, block: u32, clock: u32) -> [u32; BANKS] {
        self.live_out.clear();
        let end = function.blocks[block as usize].insts.end;
        for edge in function.edges_of(block) {
            let params = function.blocks[edge.target as usize].params;
            for index in liveness.live_in(edge.target) {
                let (mut vreg, mut ahead) = (liveness.entries[index], self.at_entry[index]);
                if ahead.due == DEAD {
                    continue;
                }
                if params.range().contains(&vreg.index()) {
                    ahead.joins = vreg;
                    vreg = function.args[(edge.args.start + vreg.0 - params.start) as usize];
                }
                let (track, warmth) = (&mut self.tracks[vreg.index()], edge.probability * heat(ahead.due));
                if track.scan != self.scan {
                    (track.scan, track.certainty, track.calls) = (self.scan, 0.0, 0);
                    track.outlook = Outlook { end, ..Outlook::default() };
                    self.live_out.push(vreg);
                }
                if warmth >= track.certainty {
                    track.outlook.wanted_in = ahead.wanted_in;
                }
                if ahead.joins.is_some() && (warmth >= track.certainty || track.outlook.joins.is_none()) {
                    track.outlook.joins = ahead.joins;
                }
                track.certainty += warmth;
                track.outlook.crossings += edge.probability * ahead.crossings;
            }
        }
        let mut live = [0; BANKS];
        for vreg in &self.live_out {
            let track = &mut self.tracks[vreg.index()];
            track.outlook.due = clock + ticks(track.certainty);
            track.certainty = (2.0 * track.certainty).min(1.0);
            live[track.bank as usize % BANKS] += u32::from(track.pressure);
        }
        live
    }
}

impl Track {
    /// The outlook at a point from which `calls` calls lie before the block's end.
    #[inline]
    fn outlook_at(&self, calls: u32) -> Outlook {
        if calls == self.calls {
            return self.outlook;
        }
        Outlook { crossings: self.outlook.crossings + self.certainty, wanted_in: Reg::NONE, ..self.outlook }
    }
}
