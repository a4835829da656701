//! The dependencies that the hardware does not interlock, checked along the path that a wave takes.

use std::ops::RangeInclusive;

use crate::Result;
use crate::chip::Chip;
use crate::decode::Usage;
use crate::wave::{EXEC, M0, Register, SCC, V0, VCC, register_name};

bitflags::bitflags! {
    /// What an instruction is, as far as hazards go.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Traits: u32 {
        const SALU = 1;
        const VALU = 1 << 1;
        const SMEM = 1 << 2;
        const VMEM = 1 << 3;
        const LDS = 1 << 4;
        const BRANCH = 1 << 5;
        const NOP = 1 << 6;
        const DPP = 1 << 7;
        const READ_LANE = 1 << 8;
        const WRITE_LANE = 1 << 9;
        const PERMLANE = 1 << 10;
        const CMPX = 1 << 11;
        const DIV_FMAS = 1 << 12;
        const TRANSCENDENTAL = 1 << 13;
        /// Writes part of a register through SDWA or op_sel.
        const PARTIAL = 1 << 14;
        const DOT = 1 << 15;
        const MFMA = 1 << 16;
        /// An MFMA with inputs narrower than 32 bits.
        const NARROW_MFMA = 1 << 17;
        const WMMA = 1 << 18;
        /// Indexes registers by m0.
        const RELATIVE = 1 << 19;
        const SCALAR_BUFFER = 1 << 20;
        /// Stores more than 64 bits, and reads them late.
        const WIDE_STORE = 1 << 21;
        const HARDWARE_REGISTER = 1 << 22;
        const SETS_HARDWARE_REGISTER = 1 << 23;
        const AWAITS_SALU_SGPR = 1 << 24;
        const AWAITS_VALU_SGPR = 1 << 25;
        const AWAITS_VALU_VCC = 1 << 26;
        const AWAITS_VALU_VGPR = 1 << 27;
        const AWAITS_MEMORY_SOURCES = 1 << 28;
        const AWAITS_SCALAR_LOADS = 1 << 29;
        const AWAITS_STORES = 1 << 30;
        const CALL = 1 << 31;
    }
}

use Traits as T;

/// The registers of the later instruction to which a rule applies.
#[derive(Clone, Copy)]
enum Through {
    Sgprs,
    Vgprs,
    Special,
    One(Register),
}

/// An instruction that is a `reader` must come `states` wait states after a `writer` of its registers.
struct Rule {
    chips: RangeInclusive<u32>,
    writer: Traits,
    through: Through,
    reader: Traits,
    /// Readers that are exempt.
    unless: Traits,
    states: u64,
}

const fn rule(chips: RangeInclusive<u32>, writer: Traits, through: Through, reader: Traits, states: u64) -> Rule {
    Rule { chips, writer, through, reader, unless: T::empty(), states }
}

const GCN: RangeInclusive<u32> = 0x600..=0x950;
const CDNA3: RangeInclusive<u32> = 0x940..=0x950;
const ONE_LANE: Traits = T::READ_LANE.union(T::WRITE_LANE);

static RULES: [Rule; 17] = [
    rule(0x600..=0x6ff, T::VALU, Through::Sgprs, T::SMEM, 4),
    rule(0x600..=0x6ff, T::SALU, Through::Sgprs, T::SCALAR_BUFFER, 4),
    rule(0x800..=0x950, T::VALU, Through::Sgprs, T::VMEM, 5),
    rule(GCN, T::VALU, Through::Special, ONE_LANE, 4),
    rule(GCN, T::VALU, Through::One(VCC), T::DIV_FMAS, 4),
    rule(GCN, T::VALU, Through::Vgprs, T::DPP, 2),
    rule(GCN, T::VALU, Through::One(EXEC), T::DPP, 5),
    Rule { unless: T::VALU, ..rule(0x900..=0x950, T::SALU, Through::One(M0), T::RELATIVE, 1) },
    rule(GCN, T::VALU, Through::One(EXEC), T::MFMA, 4),
    rule(GCN, T::VALU, Through::Vgprs, T::MFMA, 2),
    rule(CDNA3, T::VALU, Through::Sgprs, T::VALU, 2),
    rule(CDNA3, T::VALU, Through::Vgprs, T::READ_LANE, 1),
    rule(CDNA3, T::VALU, Through::One(EXEC), ONE_LANE, 4),
    rule(CDNA3, T::VALU, Through::Vgprs, T::PERMLANE, 2),
    rule(CDNA3, T::PARTIAL, Through::Vgprs, T::VALU, 1),
    Rule { unless: T::TRANSCENDENTAL, ..rule(CDNA3, T::TRANSCENDENTAL, Through::Vgprs, T::VALU, 1) },
    Rule { unless: T::DOT, ..rule(CDNA3, T::DOT, Through::Vgprs, T::VALU.union(T::VMEM).union(T::LDS), 3) },
];

/// The last write to a register, or the last wide store from it.
#[derive(Clone, Copy, Default)]
struct Event {
    traits: Traits,
    passes: u64,
    half: Option<u32>,
    at: Clock,
}

#[derive(Clone, Copy, Default)]
struct Clock {
    states: u64,
    valus: u32,
    transcendentals: u32,
}

#[derive(Default)]
pub struct Hazards {
    chip: u32,
    now: Clock,
    writes: Vec<Event>,
    /// The data of recent wide stores, and when they were issued.
    wide_stores: [(std::ops::Range<Register>, u64); 2],
    hardware_register_set: Option<u64>,
    last_valu: Traits,
    /// When vector results were last known to have been written.
    drained: u64,
    /// Sets of scalar registers. gfx10 tracks those that memory instructions may still be reading.
    read_by_vector_memory: u128,
    read_by_scalar_memory: u128,
    exec_read_by_salu: bool,
    /// On gfx10: the kind of the last memory access, and the kinds that a branch has followed.
    last_access: Traits,
    access_before_branch: Traits,
    /// gfx12 tracks the pairs that the VALU has read, and which of those have been written since.
    read_by_valu: u128,
    written_by_salu: u128,
    written_by_valu: u128,
}

fn refuse(clash: u128, why: &str) -> Result<()> {
    match clash {
        0 => Ok(()),
        _ => Err(format!("hazard: {} {why}", register_name(clash.trailing_zeros() as usize))),
    }
}

impl Hazards {
    pub fn new(chip: Chip, registers: usize) -> Hazards {
        Hazards { chip: chip.0, writes: vec![Event::default(); registers], ..Hazards::default() }
    }

    /// Checks an instruction against those before it, and records it.
    pub fn step(&mut self, usage: &Usage) -> Result<()> {
        match self.chip {
            ..0x1000 => self.wait_states(usage)?,
            0x1000..0x1030 => self.gfx10(usage)?,
            0x1100..0x1150 => self.transcendental_use(usage)?,
            0x1200.. => self.gfx12(usage)?,
            _ => {}
        }
        let traits = usage.traits;
        if self.chip >= 0x1000 && traits.contains(T::VALU) {
            self.adjacent_valus(usage)?;
        }
        self.now.states += 1 + usage.idle;
        self.now.valus += u32::from(traits.contains(T::VALU));
        self.now.transcendentals += u32::from(traits.contains(T::TRANSCENDENTAL));
        for &register in &usage.writes {
            self.writes[register] = Event { traits, passes: usage.passes, half: usage.half_written, at: self.now };
        }
        Ok(())
    }

    fn require(&self, what: impl Fn() -> String, since: u64, needed: u64) -> Result<()> {
        match self.now.states - since {
            found if found < needed => Err(format!("hazard: {} needs {needed} wait states, and has {found}", what())),
            _ => Ok(()),
        }
    }

    fn wait_states(&mut self, usage: &Usage) -> Result<()> {
        let traits = usage.traits;
        for rule in &RULES {
            if !traits.intersects(rule.reader) || traits.intersects(rule.unless) || !rule.chips.contains(&self.chip) {
                continue;
            }
            let check = |register: Register| match self.writes[register] {
                write if write.traits.intersects(rule.writer) && !write.traits.contains(T::MFMA) => {
                    self.require(|| register_name(register), write.at.states, rule.states)
                }
                _ => Ok(()),
            };
            let mut reads = usage.reads.iter().copied();
            match rule.through {
                Through::Sgprs => reads.filter(|&register| register < SCC).try_for_each(check)?,
                Through::Vgprs => {
                    reads.try_for_each(|register| if register >= V0 { check(register) } else { Ok(()) })?
                }
                Through::Special => usage.special.clone().try_for_each(check)?,
                Through::One(register) => check(register)?,
            }
        }
        if self.chip >= 0x90a {
            self.matrix_results(usage)?;
        }
        if traits.contains(T::VALU) && self.chip >= 0x700 {
            for (data, at) in &self.wide_stores {
                if let Some(&register) = usage.writes.iter().find(|register| data.contains(register)) {
                    let what = || format!("overwriting the stored {}", register_name(register));
                    self.require(what, *at, 1 + u64::from(CDNA3.contains(&self.chip)))?;
                }
            }
        }
        if traits.contains(T::WIDE_STORE) {
            self.wide_stores.swap(0, 1);
            self.wide_stores[0] = (usage.special.clone(), self.now.states + 1);
        }
        if let Some(at) = self.hardware_register_set.filter(|_| traits.contains(T::HARDWARE_REGISTER)) {
            self.require(|| "the hardware register".into(), at, 1 + u64::from(self.chip >= 0x800))?;
        }
        if traits.contains(T::SETS_HARDWARE_REGISTER) {
            self.hardware_register_set = Some(self.now.states + 1);
        }
        Ok(())
    }

    /// An MFMA's result takes its passes to arrive, unless another MFMA accumulates onto it.
    fn matrix_results(&self, usage: &Usage) -> Result<()> {
        let chained = usage.traits.contains(T::MFMA);
        let reads = usage.reads.iter().filter(|register| !(chained && usage.special.contains(register)));
        let overwrites = usage.writes.iter().filter(|_| !chained);
        for &register in reads.chain(overwrites) {
            let write = self.writes[register];
            if write.traits.contains(T::MFMA) {
                let needed = write.passes + 2 + u64::from(write.traits.contains(T::NARROW_MFMA));
                self.require(|| format!("the matrix result {}", register_name(register)), write.at.states, needed)?;
            }
        }
        Ok(())
    }

    /// From gfx10, the pairs of vector instructions that need another between them.
    fn adjacent_valus(&mut self, usage: &Usage) -> Result<()> {
        let gfx10_3 = (0x1030..0x1100).contains(&self.chip);
        if usage.traits.contains(T::PERMLANE) && self.last_valu.contains(T::CMPX) && !gfx10_3 {
            return Err("hazard: a permlane follows v_cmpx with no vector instruction between".into());
        }
        if usage.traits.contains(T::WMMA) {
            for &register in usage.reads.iter().filter(|register| !usage.special.contains(register)) {
                let write = self.writes[register];
                if write.traits.contains(T::WMMA) && write.at.valus == self.now.valus {
                    return Err(format!("hazard: {} is a factor straight after its WMMA", register_name(register)));
                }
            }
        }
        if !usage.traits.contains(T::NOP) {
            self.last_valu = usage.traits;
        }
        Ok(())
    }

    fn gfx10(&mut self, usage: &Usage) -> Result<()> {
        let (traits, exec) = (usage.traits, 3 << EXEC);
        if traits.intersects(T::SALU | T::SMEM) {
            let clash = usage.scalars_written & self.read_by_vector_memory;
            refuse(clash, "is written while a vector memory or LDS instruction may still read it")?;
        }
        if traits.contains(T::VALU) {
            refuse(usage.scalars_written & self.read_by_scalar_memory, "is written while a scalar load may read it")?;
            if self.exec_read_by_salu {
                refuse(usage.scalars_written & exec, "is written by the VALU while the SALU may still read it")?;
            }
        }
        if traits.intersects(T::VALU | T::AWAITS_MEMORY_SOURCES) {
            self.read_by_vector_memory = 0;
        }
        if traits.intersects(T::SALU | T::AWAITS_SCALAR_LOADS) {
            self.read_by_scalar_memory = 0;
        }
        if traits.contains(T::AWAITS_SALU_SGPR) || traits.contains(T::VALU) && usage.scalars_written != 0 {
            self.exec_read_by_salu = false;
        }
        self.exec_read_by_salu |= traits.contains(T::SALU) && usage.scalars_read & exec != 0;
        if traits.contains(T::SMEM) {
            self.read_by_scalar_memory |= usage.scalars_read;
        }

        let access = traits & (T::VMEM | T::LDS);
        if !access.is_empty() {
            self.read_by_vector_memory |= usage.scalars_read;
            if !(self.access_before_branch - access).is_empty() {
                return Err("hazard: LDS and vector memory accesses around a branch need s_waitcnt_vscnt".into());
            }
            (self.last_access, self.access_before_branch) = (access, T::empty());
        } else if traits.contains(T::BRANCH) {
            self.access_before_branch = self.last_access;
        } else if traits.contains(T::AWAITS_STORES) {
            (self.last_access, self.access_before_branch) = (T::empty(), T::empty());
        }
        Ok(())
    }

    /// gfx11 does not forward a transcendental's result to the next few vector instructions.
    fn transcendental_use(&mut self, usage: &Usage) -> Result<()> {
        if usage.traits.intersects(T::VMEM | T::LDS | T::AWAITS_VALU_VGPR) {
            self.drained = self.now.states;
        } else if usage.traits.contains(T::VALU) {
            for &register in usage.reads.iter().filter(|&&register| register >= V0) {
                let Event { traits, at, half, .. } = self.writes[register];
                let only_other_half = || {
                    let other =
                        usage.halves_read.iter().filter(|&&read| Some(read) == half.map(|at| (register, at ^ 16)));
                    other.count() == usage.reads.iter().filter(|&&read| read == register).count()
                };
                let recent = self.now.valus - at.valus <= 5 && self.now.transcendentals - at.transcendentals <= 1;
                if traits.contains(T::TRANSCENDENTAL) && at.states > self.drained && recent && !only_other_half() {
                    let name = register_name(register);
                    return Err(format!("hazard: the transcendental result {name} needs a wait for va_vdst"));
                }
            }
        }
        Ok(())
    }

    /// Once the VALU has read an SGPR pair, gfx12 no longer orders later writes and reads of it.
    fn gfx12(&mut self, usage: &Usage) -> Result<()> {
        let (traits, vcc) = (usage.traits, 3 << VCC);
        if traits.intersects(T::VMEM | T::SMEM | T::AWAITS_SALU_SGPR) {
            self.written_by_salu = 0;
        }
        let read = usage.scalars_read & ((1 << M0) - 1);
        let scalar_reads = if traits.contains(T::VALU) { 0 } else { read };
        if traits.intersects(T::VMEM | T::SMEM | T::AWAITS_VALU_SGPR) || scalar_reads & !vcc != 0 {
            self.written_by_valu &= vcc;
        }
        if traits.intersects(T::VMEM | T::SMEM | T::AWAITS_VALU_VCC) || scalar_reads & vcc != 0 {
            self.written_by_valu &= !vcc;
        }
        if traits.intersects(T::SALU | T::VALU) {
            refuse(read & self.written_by_salu, "needs a wait for sa_sdst")?;
        }
        if traits.contains(T::VALU) {
            refuse(read & self.written_by_valu, "needs a wait for va_sdst or va_vcc")?;
            const EVEN: u128 = u128::MAX / 3;
            self.read_by_valu |= ((read | read >> 1) & EVEN) * 3;
        }
        let written = usage.scalars_written & self.read_by_valu;
        if traits.intersects(T::SALU | T::VALU) && !traits.contains(T::CALL) {
            let (this, other) = match traits.contains(T::VALU) {
                true => (&mut self.written_by_valu, &mut self.written_by_salu),
                false => (&mut self.written_by_salu, &mut self.written_by_valu),
            };
            *this |= written;
            *other &= !written;
        }
        Ok(())
    }
}
