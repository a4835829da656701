//! Waits for memory results, each as late and as weak as it can be.
//!
//! Operations of one queue complete in order. If `n` of them were issued after the one that is wanted, a count of `n`
//! proves it complete, whatever else shares the counter.

use super::flow::{self, Code, label_of};
use super::prefix::{COUNTERS, Counter, Fillers, NO_WAIT, Prefix, explicit_counts};
use super::usage::{EXEC, Span, Traits, Usage, VCC};
use crate::features::Generation::*;
use crate::features::{Chip, Features};
use crate::isa::{Arg, Control, Flags, Inst, Unit, op, reg, wait};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Queue {
    /// Before gfx10 with the stores, and before gfx12 with the samples.
    Loads,
    Samples,
    Lds,
    /// Loads of parameters.
    Parameters,
    /// gfx6's stores, until they have read their data.
    StoreData,
    /// These are in no order, and need a count of zero.
    OtherLoads,
    OtherLds,
    Exports,
}

const ORDERED_QUEUES: usize = 5;

impl Queue {
    fn counter(self) -> Counter {
        match self {
            Self::Loads | Self::OtherLoads => Counter::Load,
            Self::Samples => Counter::Sample,
            Self::Lds | Self::OtherLds => Counter::Lds,
            Self::Parameters | Self::StoreData | Self::Exports => Counter::Export,
        }
    }

    /// Whether its operations only read the registers that they hold.
    fn only_reads(self) -> bool {
        matches!(self, Self::StoreData | Self::Exports)
    }
}

/// Stands for the LDS that a vector load writes.
const LDS_MEMORY: Span = Span { start: reg::LIMIT, end: reg::LIMIT + 1 };

/// Registers that an operation in flight holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Hold {
    span: Span,
    queue: Queue,
    /// An image's result may arrive before or after that of another kind of load.
    is_image: bool,
    /// What `State::issued` was after it.
    stamp: i32,
}

#[derive(Default)]
pub struct State {
    holds: Vec<Hold>,
    /// A bit for each held register from v0, and perhaps for some more.
    held: [u64; 10],
    /// At a label they are zero.
    issued: [i32; ORDERED_QUEUES],
    /// The results of scalar loads.
    scalars: u128,
    /// What may be in flight, as the bits of `isa::wait` and those below.
    pending: u32,
}

const SAMPLES: u32 = 32;
/// As opposed to a message.
const SCALAR_LOADS: u32 = 64;
/// vccz may not reflect vcc.
const STALE_VCCZ: u32 = 128;
/// A message whose answer goes to SCC.
const SCC: u32 = 256;

/// The counter of each bit of `State::pending`.
fn counters(chip: &Chip) -> [(u32, Counter); 6] {
    let is_split = chip.generation == Gfx12;
    [
        (wait::LOADS, Counter::Load),
        (wait::STORES, if chip.generation >= Gfx10 { Counter::Store } else { Counter::Load }),
        (wait::LDS, Counter::Lds),
        (wait::SMEM | SCALAR_LOADS | SCC, if is_split { Counter::Scalar } else { Counter::Lds }),
        (wait::EXPORTS, Counter::Export),
        (SAMPLES, Counter::Sample),
    ]
}

impl flow::State for State {
    fn clear(&mut self) {
        self.holds.clear();
        (self.held, self.issued, self.scalars, self.pending) = Default::default();
    }

    /// The convention is that a function waits for all of its caller's operations but the stores.
    fn enter(&mut self, code: &mut Code) {
        if let Some(first) = code.prefixes.first_mut().filter(|_| !code.is_entry) {
            let count = if code.chip.generation == Gfx12 { COUNTERS } else { Counter::Store as usize };
            first.counts[..count].fill(0);
            first.counts[Counter::Store as usize] = NO_WAIT;
            self.pending = wait::STORES;
        }
    }

    fn merge(&mut self, other: &Self) -> bool {
        let mut is_new = other.scalars & !self.scalars != 0 || other.pending & !self.pending != 0;
        (self.scalars, self.pending) = (self.scalars | other.scalars, self.pending | other.pending);
        let known = self.holds.len();
        for hold in &other.holds {
            let hold = Hold { stamp: -other.age(hold), ..*hold };
            match self.holds[..known].binary_search_by_key(&Hold { stamp: 0, ..hold }, |old| Hold { stamp: 0, ..*old })
            {
                Ok(at) if self.holds[at].stamp >= hold.stamp => continue,
                Ok(at) => self.holds[at] = hold,
                Err(_) => self.holds.push(hold),
            }
            is_new = true;
        }
        if self.holds.len() > known {
            self.holds.sort_unstable();
            self.held.iter_mut().zip(other.held).for_each(|(word, other)| *word |= other);
        }
        is_new
    }

    #[inline]
    fn step(&mut self, index: usize, code: &mut Code) {
        let (usage, chip) = (&code.usages[index], code.chip);
        const MEMORY: Traits = Traits::SMEM.union(Traits::LDS).union(Traits::VMEM).union(Traits::EXPORT);
        let is_plain = !usage.has(MEMORY | Traits::LDS_DIRECT | Traits::SPECIAL | Traits::EMPTY);
        if self.pending & !wait::STORES != 0 || !is_plain || chip.has(Features::PRECISE_MEMORY) {
            self.require_operands(&code.insts[index], usage, chip, &mut code.prefixes[index]);
            if !is_plain {
                self.require_order(index, code);
            }
        }
        if code.prefixes[index].has_waits() {
            self.complete(code.prefixes[index].counts, chip);
        }
        if !is_plain {
            self.issue(&code.insts[index], usage, chip);
        }
        // Before gfx10 vccz ignores a write to half of vcc. On gfx6 and gfx7 a scalar load in flight corrupts it.
        if usage.scalars_written & VCC != 0 && chip.generation < Gfx10 {
            let is_stale = usage.scalars_written & VCC != VCC
                || usage.has(Traits::SMEM)
                || chip.generation < Gfx8 && self.pending & SCALAR_LOADS != 0;
            self.pending = self.pending & !STALE_VCCZ | if is_stale { STALE_VCCZ } else { 0 };
        }
    }
}

impl State {
    /// How many operations of its queue have followed it, or fewer.
    #[inline]
    fn age(&self, hold: &Hold) -> i32 {
        self.issued.get(hold.queue as usize).map_or(0, |issued| (issued - hold.stamp).min(63))
    }

    #[inline]
    fn may_hold(&self, span: Span) -> bool {
        let (at, count) = (usize::from(span.start - reg::V0), span.end - span.start);
        let window = (u128::from(self.held[at / 64 + 1]) << 64 | u128::from(self.held[at / 64])) >> (at % 64);
        count >= 64 || window as u64 & ((1 << count) - 1) != 0
    }

    fn mark(held: &mut [u64; 10], span: Span) {
        let at = usize::from(span.start - reg::V0);
        let bits = ((1u128 << (span.end - span.start).min(64)) - 1) << (at % 64);
        held[at / 64] |= bits as u64;
        held[at / 64 + 1] |= (bits >> 64) as u64;
    }

    fn require(&self, hold: &Hold, chip: &Chip, prefix: &mut Prefix) {
        // A count of all ones does not wait.
        let limit = match hold.queue.counter() {
            Counter::Export => 6,
            Counter::Load if chip.generation < Gfx9 => 14,
            Counter::Lds if chip.generation < Gfx10 => 14,
            _ => 62,
        };
        prefix.wait(hold.queue.counter(), self.age(hold).min(limit) as u8);
    }

    fn require_all(&self, kinds: u32, chip: &Chip, prefix: &mut Prefix) {
        let kinds = self.pending & (kinds | if kinds & wait::LOADS != 0 { SAMPLES } else { 0 });
        counters(chip)
            .into_iter()
            .filter(|&(bits, _)| kinds & bits != 0)
            .for_each(|(_, counter)| prefix.wait(counter, 0));
    }

    #[inline]
    fn require_operands(&self, inst: &Inst, usage: &Usage, chip: &Chip, prefix: &mut Prefix) {
        let needs_scc = self.pending & SCC != 0
            && (inst.row().has(Flags::READS_SCC | Flags::WRITES_SCC) || inst.args.contains(&Arg::Reg(reg::SCC)));
        if needs_scc || (usage.scalars_read | usage.scalars_written) & self.scalars != 0 {
            self.require_all(wait::SMEM, chip, prefix);
        }
        if self.pending & wait::EXPORTS != 0 && usage.scalars_written & EXEC != 0 {
            self.holds
                .iter()
                .filter(|hold| hold.queue == Queue::Exports)
                .for_each(|hold| self.require(hold, chip, prefix));
        }
        if chip.has(Features::PRECISE_MEMORY) && !usage.has(Traits::EMPTY) {
            self.require_all(wait::ALL, chip, prefix);
        }
        if self.holds.is_empty() || !usage.touched().iter().any(|&span| self.may_hold(span)) {
            return;
        }
        let overwrites_in_order =
            chip.generation < Gfx12 && inst.row().unit != Unit::Image && usage.has(Traits::VMEM) && !may_be_lds(inst);
        for hold in &self.holds {
            let is_read = !hold.queue.only_reads() && usage.read().iter().any(|span| span.overlaps(hold.span));
            let is_harmless = overwrites_in_order && hold.queue == Queue::Loads && !hold.is_image;
            if is_read || !is_harmless && usage.writes_any(&[hold.span]) {
                self.require(hold, chip, prefix);
            }
        }
    }

    /// What an instruction needs apart from its operands.
    fn require_order(&mut self, index: usize, code: &mut Code) {
        let (inst, usage, chip) = (&code.insts[index], &code.usages[index], code.chip);
        if let Some(label) = label_of(inst) {
            return self.require_before_loop(code.graph.places[label], code);
        }
        let prefix = &mut code.prefixes[index];
        let publishes_lds =
            matches!((inst.op, inst.args[0]), (op::WAIT_FOR, Arg::Imm(kinds)) if kinds & wait::LOADS_TO_LDS != 0);
        if (usage.has(Traits::LDS) || may_be_lds(inst) || publishes_lds) && self.may_hold(LDS_MEMORY) {
            self.holds.iter().filter(|hold| hold.span == LDS_MEMORY).for_each(|hold| self.require(hold, chip, prefix));
        }
        let kinds = match (inst.op, inst.args[0]) {
            (op::WAIT_FOR, Arg::Imm(kinds)) => kinds & wait::ALL,
            (op::ASSEMBLY, _) => wait::ALL & !wait::STORES,
            (op::S_BARRIER, _)
                if !chip.features.intersects(Features::BACK_OFF_BARRIER | Features::AUTO_WAIT_BEFORE_BARRIER) =>
            {
                wait::ALL
            }
            // A load in flight could put stale data back into the cache.
            (op::BUFFER_WBINVL1 | op::BUFFER_WBINVL1_VOL | op::BUFFER_WBINVL1_SC, _)
            | (op::BUFFER_GL0_INV | op::BUFFER_GL1_INV, _) => wait::LOADS,
            // A geometry shader's last message must follow its output.
            (op::S_SENDMSG | op::S_SENDMSGHALT, Arg::Imm(message)) if message & 15 == 3 && chip.generation < Gfx11 => {
                wait::LOADS | wait::STORES
            }
            (op::S_CBRANCH_VCCZ | op::S_CBRANCH_VCCNZ, _) if self.pending & STALE_VCCZ != 0 => {
                prefix.fillers |= Fillers::COPY_VCC;
                self.pending &= !STALE_VCCZ;
                if chip.generation < Gfx8 { SCALAR_LOADS } else { 0 }
            }
            _ if usage.has(Traits::RETURN) => wait::ALL & !if chip.generation >= Gfx10 { wait::STORES } else { 0 },
            // The scalar cache might otherwise fetch what this is about to store.
            _ if usage.traits.contains(Traits::VMEM | Traits::STORE) && inst.row().unit != Unit::Scratch => {
                SCALAR_LOADS
            }
            _ => return,
        };
        self.require_all(kinds, chip, prefix);
    }

    /// Waits once before a loop for what it would otherwise wait for on every round.
    fn require_before_loop(&self, place: flow::Place, code: &mut Code) {
        const WINDOW: usize = 1024;
        let Some(end) = place.last_jump.filter(|&end| end > place.at && self.pending & !wait::STORES != 0) else {
            return;
        };
        let body = &code.usages[place.at as usize..=end as usize];
        let (mut used, mut loaded, mut scalars) = (Self::default(), Self::default(), 0);
        for usage in body.iter().take(WINDOW) {
            scalars |= usage.scalars_read | usage.scalars_written;
            usage.touched().iter().for_each(|&span| Self::mark(&mut used.held, span));
            if !usage.has(Traits::VALU) {
                usage.written().iter().for_each(|&span| Self::mark(&mut loaded.held, span));
            }
        }
        let prefix = &mut code.prefixes[place.at as usize];
        if scalars & self.scalars != 0 {
            self.require_all(wait::SMEM, code.chip, prefix);
        }
        let is_invariant = |hold: &&Hold| used.may_hold(hold.span) && !loaded.may_hold(hold.span);
        self.holds.iter().filter(is_invariant).for_each(|hold| self.require(hold, code.chip, prefix));
    }

    fn complete(&mut self, counts: [u8; COUNTERS], chip: &Chip) {
        for (bits, counter) in counters(chip) {
            if counts[counter as usize] == 0 {
                self.pending &= !bits;
            }
        }
        if self.pending & wait::SMEM == 0 {
            self.scalars = 0;
        }
        let mut holds = std::mem::take(&mut self.holds);
        holds.retain(|hold| self.age(hold) < counts[hold.queue.counter() as usize].into());
        self.held = Default::default();
        holds.iter().for_each(|hold| Self::mark(&mut self.held, hold.span));
        self.holds = holds;
    }

    fn hold(&mut self, queue: Queue, is_image: bool, spans: &[Span]) {
        let stamp = self.issued.get_mut(queue as usize).map_or(0, |issued| {
            *issued += 1;
            *issued
        });
        for &span in spans {
            if self.may_hold(span) {
                self.holds.retain(|old| (old.span, old.queue, old.is_image) != (span, queue, is_image));
            }
            Self::mark(&mut self.held, span);
            self.holds.push(Hold { span, queue, is_image, stamp });
        }
    }

    fn issue(&mut self, inst: &Inst, usage: &Usage, chip: &Chip) {
        let row = inst.row();
        match row.unit {
            _ if usage.has(Traits::CALL) => {
                flow::State::clear(self);
                self.pending = if inst.op == op::ASSEMBLY { wait::ALL & !wait::EXPORTS } else { wait::STORES };
            }
            Unit::Salu if !row.has(Flags::MESSAGE) => {
                let counts = explicit_counts(inst, chip);
                if counts != [NO_WAIT; COUNTERS] {
                    self.complete(counts, chip);
                }
            }
            Unit::Salu | Unit::Smem => {
                self.scalars |= usage.scalars_written;
                self.pending |= if row.has(Flags::WRITES_SCC) { SCC } else { 0 };
                self.pending |= wait::SMEM | if row.unit == Unit::Smem { SCALAR_LOADS } else { 0 };
                self.pending |= if row.unit == Unit::Smem && chip.generation < Gfx8 { STALE_VCCZ } else { 0 };
            }
            Unit::Lds if inst.mods.control == Control::Gds => {
                self.pending |= wait::LDS | wait::EXPORTS;
                self.hold(Queue::OtherLds, false, usage.written());
                self.hold(Queue::Exports, false, usage.read());
            }
            Unit::Lds if inst.op != op::DS_NOP => {
                self.pending |= wait::LDS;
                self.hold(Queue::Lds, false, usage.written());
            }
            Unit::LdsDirect | Unit::Export => {
                self.pending |= wait::EXPORTS;
                self.hold(
                    if row.unit == Unit::Export { Queue::Exports } else { Queue::Parameters },
                    false,
                    usage.touched(),
                );
            }
            _ if row.unit.is_vmem() && row.has(Flags::LOAD | Flags::STORE) => self.issue_vector(inst, usage, chip),
            _ => {}
        }
    }

    fn issue_vector(&mut self, inst: &Inst, usage: &Usage, chip: &Chip) {
        let (row, is_flat) = (inst.row(), may_be_lds(inst));
        let is_load = !usage.written().is_empty() || !row.has(Flags::STORE);
        let is_sample = chip.generation == Gfx12 && row.has(Flags::SAMPLES | Flags::MSAA);
        self.pending |= if is_sample {
            SAMPLES
        } else if is_load {
            wait::LOADS
        } else {
            wait::STORES
        };
        // A cache operation is in no queue.
        if row.operands().is_empty() {
            return;
        }
        let goes_to_lds = row.has(Flags::TO_LDS) || inst.buffer_mode().lds;
        let spans = if goes_to_lds { &[LDS_MEMORY] } else { usage.written() };
        if is_load || chip.generation < Gfx10 {
            let queue = match () {
                _ if is_sample => Queue::Samples,
                _ if is_flat && chip.generation < Gfx10 => Queue::OtherLoads,
                _ => Queue::Loads,
            };
            self.hold(queue, row.unit == Unit::Image, spans);
        }
        if is_flat {
            self.pending |= wait::LDS;
            self.hold(Queue::OtherLds, false, spans);
        }
        if chip.generation == Gfx6 && row.has(Flags::STORE) {
            let data = Span::of(inst, usize::from(row.results) + if row.unit == Unit::Image { 1 } else { 3 }, chip);
            self.pending |= wait::EXPORTS;
            self.hold(
                Queue::StoreData,
                false,
                if data.end > reg::LIMIT || data.start == 0 { &[] } else { std::slice::from_ref(&data) },
            );
        }
    }
}

fn may_be_lds(inst: &Inst) -> bool {
    inst.row().unit == Unit::Flat && inst.mods.control != Control::Global
}
