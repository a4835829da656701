//! The dependencies that gfx10 to gfx12 fail to interlock.

use smallvec::SmallVec;

use super::flow::{self, Code, Recent};
use super::prefix::{Counter, Fillers, Prefix, depctr, explicit_counts};
use super::usage::{EXEC, M0, Span, Traits, Usage, VCC};
use crate::features::Generation::*;
use crate::features::{Chip, Features};
use crate::isa::{Arg, Format, Inst, Kind, Unit, op};

/// The SGPRs and vcc.
const GENERAL: u128 = M0 - 1;

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    struct Events: u16 {
        /// The last VALU instruction wrote exec.
        const CMPX = 1;
        /// Another unit may still be reading exec.
        const EXEC_READ = 2;
        /// The kind of the last access, and the kinds that a branch has followed.
        const LDS = 4;
        const VMEM = 8;
        const LDS_THEN_BRANCH = 16;
        const VMEM_THEN_BRANCH = 32;
        /// A float atomic, with no VALU instruction since.
        const FLOAT_ATOMIC = 64;
        /// A memory access, with no VALU instruction since.
        const ACCESS = 128;
        const ACCESSES = 60;
    }
}

/// A VALU result that may still be on its way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Earlier {
    index: u32,
    /// The instructions since.
    valus: u8,
    transcendentals: u8,
    has_exec_changed: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Scalars {
    /// On gfx10.1, what vector and scalar memory instructions may still be reading.
    read_by_vmem: u128,
    read_by_smem: u128,
    /// What the VALU has read, on gfx11 as a mask; and which of those each unit has written since.
    tracked: u128,
    from_salu: u128,
    from_valu: u128,
}

#[derive(Default)]
pub struct State {
    events: Events,
    scalars: Scalars,
    recent: Recent<Earlier>,
}

impl flow::State for State {
    fn clear(&mut self) {
        (self.events, self.scalars) = Default::default();
        self.recent.clear();
    }

    /// A caller resolves the other hazards before the call, and assumes the worst after it.
    fn enter(&mut self, code: &mut Code) {
        if !code.is_entry {
            self.events = Events::EXEC_READ | Events::ACCESS;
            self.scalars.tracked = if code.chip.generation == Gfx12 { GENERAL } else { 0 };
        }
    }

    fn merge(&mut self, other: &Self) -> bool {
        let (before, new) = ((self.events, self.scalars), &other.scalars);
        self.events |= other.events;
        self.scalars.read_by_vmem |= new.read_by_vmem;
        self.scalars.read_by_smem |= new.read_by_smem;
        self.scalars.tracked |= new.tracked;
        self.scalars.from_salu |= new.from_salu;
        self.scalars.from_valu |= new.from_valu;
        self.recent.merge(&other.recent) || before != (self.events, self.scalars)
    }

    #[inline]
    fn step(&mut self, index: usize, code: &mut Code) {
        let (inst, usage, chip) = (&code.insts[index], &code.usages[index], code.chip);
        if usage.has(Traits::EMPTY) {
            return;
        }
        let own = match (inst.op, inst.args[0]) {
            (op::S_WAITCNT_DEPCTR, Arg::Imm(bits)) => !bits as u16,
            _ => 0,
        };
        if chip.generation == Gfx10 {
            self.gfx10(inst, usage, chip, &mut code.prefixes[index], own);
        } else {
            if chip.generation == Gfx12 || chip.is_wave64() {
                self.sgpr_results(inst, usage, chip, &mut code.prefixes[index], own);
            }
            self.vgpr_results(index, code, own);
        }
        let prefix = &mut code.prefixes[index];
        if usage.has(Traits::PERMLANE)
            && self.events.contains(Events::CMPX)
            && chip.has(Features::VCMPX_PERMLANE_HAZARD)
        {
            prefix.fillers |= Fillers::VALU;
        }
        if usage.has(Traits::VALU) {
            if inst.op != op::V_NOP {
                self.events -= Events::CMPX | Events::ACCESS | Events::FLOAT_ATOMIC;
                self.events.set(Events::CMPX, usage.scalars_written & EXEC != 0);
            }
        } else if usage.has(Traits::VMEM | Traits::LDS | Traits::CALL) {
            self.events |= Events::ACCESS;
            if usage.has(Traits::CALL) {
                self.events |= Events::CMPX | Events::EXEC_READ;
            }
        } else if usage.has(Traits::LDS_DIRECT) && self.events.contains(Events::ACCESS) && chip.generation == Gfx11 {
            // Its result could overtake a memory instruction's read of that register. gfx12 waits by default.
            prefix.depctr |= depctr::MEMORY_SOURCES;
            self.events -= Events::ACCESS;
        }
    }
}

#[inline]
fn awaits(fields: u16, field: u16) -> bool {
    fields & field == field
}

impl State {
    fn gfx10(&mut self, inst: &Inst, usage: &Usage, chip: &Chip, prefix: &mut Prefix, own: u16) {
        if inst.op == op::S_DENORM_MODE && self.events.contains(Events::FLOAT_ATOMIC) {
            prefix.nops = prefix.nops.max(3);
            self.events -= Events::FLOAT_ATOMIC;
        }
        if usage.has(Traits::FLOAT_ATOMIC) {
            self.events |= Events::FLOAT_ATOMIC;
        }
        if chip.has(Features::LDS_BRANCH_VMEM_WAR_HAZARD) {
            self.accesses_around_branch(inst, usage, prefix);
        }
        let (scalars, written, is_call) = (&mut self.scalars, usage.scalars_written, usage.has(Traits::CALL));
        let is_valu = usage.has(Traits::VALU);
        let counts = if usage.has(Traits::SPECIAL) { explicit_counts(inst, chip) } else { Prefix::NONE.counts };
        if [counts, prefix.counts].iter().any(|counts| counts[..3] == [0; 3]) {
            scalars.read_by_vmem = 0;
        }
        if [counts, prefix.counts].iter().any(|counts| counts[Counter::Lds as usize] == 0) {
            scalars.read_by_smem = 0;
        }

        let at_risk = if is_call { u128::MAX } else { written };
        if !is_valu && at_risk & scalars.read_by_vmem != 0 && chip.has(Features::VMEM_TO_SCALAR_WRITE_HAZARD) {
            prefix.depctr |= depctr::MEMORY_SOURCES;
        }
        if is_valu && written & scalars.read_by_smem != 0 && chip.has(Features::SMEM_TO_VECTOR_WRITE_HAZARD) {
            prefix.fillers |= Fillers::SALU;
        }
        let overwrites_exec = is_valu && written & EXEC != 0 || inst.op == op::ASSEMBLY;
        if overwrites_exec && self.events.contains(Events::EXEC_READ) && chip.has(Features::VCMPX_EXEC_WAR_HAZARD) {
            prefix.depctr |= depctr::SALU_SGPR;
        }

        if is_valu && inst.op != op::V_NOP || awaits(prefix.depctr | own, depctr::MEMORY_SOURCES) {
            scalars.read_by_vmem = 0;
        }
        let is_real_salu = usage.has(Traits::SALU) && (written != 0 || chip.format(inst.op) == Format::Sopc);
        if is_real_salu || prefix.fillers.contains(Fillers::SALU) {
            scalars.read_by_smem = 0;
        }
        if is_valu && written != 0 || awaits(prefix.depctr | own, depctr::SALU_SGPR) {
            self.events -= Events::EXEC_READ;
        }
        if usage.has(Traits::VMEM | Traits::LDS) || is_call {
            scalars.read_by_vmem |= if is_call { u128::MAX } else { usage.scalars_read | EXEC };
        } else if usage.has(Traits::SMEM) {
            scalars.read_by_smem |= usage.scalars_read;
        }
        if !is_valu && (usage.scalars_read & EXEC != 0 || usage.has(Traits::VMEM | Traits::LDS | Traits::EXPORT)) {
            self.events |= Events::EXEC_READ;
        }
    }

    /// An LDS access and a vector memory one, in either order, clash if a branch lies between them.
    #[inline]
    fn accesses_around_branch(&mut self, inst: &Inst, usage: &Usage, prefix: &mut Prefix) {
        let (kind, clashes) = match () {
            _ if usage.has(Traits::CALL) => (Events::ACCESSES, Events::ACCESSES),
            _ if usage.has(Traits::LDS) => (Events::LDS, Events::VMEM_THEN_BRANCH),
            _ if usage.has(Traits::VMEM) => (Events::VMEM, Events::LDS_THEN_BRANCH),
            _ => (Events::empty(), Events::empty()),
        };
        if self.events.intersects(clashes) {
            prefix.wait(Counter::Store, 0);
        }
        let is_wait = inst.op == op::S_WAITCNT_VSCNT && inst.args[0] == Arg::Imm(0);
        // A cache operation is not trusted to end the danger.
        let is_access = !kind.is_empty() && !inst.row().operands().is_empty();
        if is_access || is_wait || prefix.counts[Counter::Store as usize] == 0 {
            self.events -= Events::ACCESSES;
        }
        self.events |= kind;
        if usage.has(Traits::JUMP) {
            self.events |= Events::from_bits_retain((self.events & (Events::LDS | Events::VMEM)).bits() << 2);
        }
    }

    /// Once the VALU has read an SGPR, a later write and read of it need a wait between them. On gfx11 that holds only
    /// for the masks of a wave of 64, and on gfx12 for both registers of any pair.
    #[inline]
    fn sgpr_results(&mut self, inst: &Inst, usage: &Usage, chip: &Chip, prefix: &mut Prefix, own: u16) {
        let (scalars, is_gfx12, is_valu) = (&mut self.scalars, chip.generation == Gfx12, usage.has(Traits::VALU));
        if is_gfx12 && !usage.has(Traits::SALU | Traits::VALU | Traits::CALL) {
            if matches!(inst.row().unit, Unit::Smem | Unit::Buffer | Unit::Image) {
                (scalars.from_salu, scalars.from_valu) = (0, 0);
            }
            return;
        }
        let leaves = usage.has(Traits::CALL | Traits::RETURN);
        let read = if leaves { GENERAL } else { usage.scalars_read & GENERAL };
        if read | usage.scalars_written == 0 && own == 0 {
            return;
        }
        if read & scalars.from_salu != 0 {
            prefix.depctr |= depctr::SALU_SGPR;
        }
        for (registers, field) in [(VCC, depctr::VALU_VCC), (!VCC, depctr::VALU_SGPR)] {
            if (is_valu || leaves) && read & scalars.from_valu & registers != 0 {
                prefix.depctr |= field;
            }
            // The SALU waits by itself for all of the VALU's results.
            let is_interlocked =
                usage.has(Traits::SALU) && read & registers & (scalars.tracked | scalars.from_valu) != 0;
            if is_interlocked || awaits(prefix.depctr | own, field) {
                scalars.from_valu &= !registers;
            }
        }
        if awaits(prefix.depctr | own, depctr::SALU_SGPR) {
            scalars.from_salu = 0;
        }

        if is_gfx12 && (is_valu || usage.has(Traits::CALL)) {
            const EVEN: u128 = u128::MAX / 3;
            let pairs = (read | read >> 1) & EVEN;
            scalars.tracked |= pairs | pairs << 1;
        } else if usage.has(Traits::MASKED) {
            let masks = inst.row().sources().iter().zip(&inst.args[inst.row().results.into()..]);
            let mask = masks.filter(|(source, _)| source.kind == Kind::Mask).find_map(|(_, arg)| arg.reg());
            scalars.tracked |= mask.map_or(VCC, |mask| 3 << mask.min(126)) & GENERAL;
        }
        let written = usage.scalars_written & scalars.tracked;
        *(if is_valu { &mut scalars.from_valu } else { &mut scalars.from_salu }) |= written;
        if !is_gfx12 {
            scalars.tracked &= !written;
        }
    }

    /// The results of transcendental and matrix instructions, and on gfx11 those of both halves of a wave of 64.
    #[inline]
    fn vgpr_results(&mut self, index: usize, code: &mut Code, own: u16) {
        let (inst, usage, chip, usages) = (&code.insts[index], &code.usages[index], code.chip, code.usages);
        let is_forwarding_partial = chip.generation == Gfx11 && chip.is_wave64();
        let has_slow_results = chip.has(Features::VALU_TRANS_USE_HAZARD);
        if !self.recent.entries.is_empty() || self.recent.is_saturated {
            let prefix = &mut code.prefixes[index];
            if usage.has(Traits::VALU | Traits::CALL) {
                let is_unknown = std::mem::take(&mut self.recent.is_saturated);
                let is_call = usage.has(Traits::CALL);
                let (mut is_early, mut follows_wmma) = (is_unknown, is_unknown);
                // The sources written after the last change of exec, and before it.
                let mut halves = <[SmallVec<[Span; 8]>; 2]>::default();
                for earlier in &self.recent.entries {
                    let before = &usages[earlier.index as usize];
                    if !(is_call
                        || before.has(Traits::CALL) && !usage.read().is_empty()
                        || before.writes_any(usage.read()))
                    {
                        continue;
                    }
                    is_early |= has_slow_results
                        && before.has(Traits::TRANSCENDENTAL | Traits::CALL)
                        && earlier.valus <= 5
                        && earlier.transcendentals <= 1;
                    if is_forwarding_partial && (earlier.has_exec_changed || earlier.valus <= 4) {
                        let is_source = |span: &Span| before.has(Traits::CALL) || before.writes_any(&[*span]);
                        halves[usize::from(earlier.has_exec_changed)]
                            .extend(usage.read().iter().copied().filter(is_source));
                    }
                    follows_wmma |= earlier.valus == 0
                        && match (before.has(Traits::WMMA), usage.has(Traits::WMMA)) {
                            (true, true) => before.writes_any(&factors(inst, chip)),
                            (true, false) => is_call,
                            (false, is_wmma) => is_wmma && before.has(Traits::CALL),
                        };
                }
                if is_early || halves[0].iter().any(|span| halves[1].iter().any(|other| other != span)) {
                    prefix.depctr |= depctr::VALU_VGPR;
                }
                if follows_wmma {
                    prefix.fillers |= Fillers::V_NOP;
                }
            }
            let is_drained = usage.has(Traits::VMEM | Traits::LDS | Traits::EXPORT)
                || awaits(prefix.depctr | own, depctr::VALU_VGPR);
            self.recent.entries.retain_mut(|earlier| {
                earlier.valus += u8::from(usage.has(Traits::VALU));
                earlier.transcendentals += u8::from(usage.has(Traits::TRANSCENDENTAL));
                earlier.has_exec_changed |=
                    usage.has(Traits::SALU) && usage.scalars_written & EXEC != 0 && earlier.valus <= 2;
                let is_wmma = usages[earlier.index as usize].has(Traits::WMMA | Traits::CALL);
                is_wmma && earlier.valus == 0
                    || !is_drained && earlier.valus <= if is_forwarding_partial { 8 } else { 5 }
            });
        }
        let is_slow = usage.has(Traits::WMMA | Traits::CALL) || has_slow_results && usage.has(Traits::TRANSCENDENTAL);
        if is_slow || is_forwarding_partial && usage.has(Traits::VALU) {
            self.recent.entries.push(Earlier {
                index: index as u32,
                valus: 0,
                transcendentals: 0,
                has_exec_changed: false,
            });
        }
        if usage.has(Traits::CALL) {
            // Calls age only by VALU instructions, and one stands for any number of the same age.
            let as_call =
                |each: &Earlier| usages[each.index as usize].has(Traits::CALL).then_some(Earlier { index: 0, ..*each });
            self.recent.entries.dedup_by(|one, other| as_call(one).is_some() && as_call(one) == as_call(other));
        }
    }
}

/// The sources of a WMMA other than its addend.
fn factors(inst: &Inst, chip: &Chip) -> [Span; 3] {
    [1, 2, if inst.row().tied().is_some() { 3 } else { 2 }].map(|index| Span::of(inst, index, chip))
}
