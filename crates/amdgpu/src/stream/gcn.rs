//! The wait states that gfx6 to gfx9 need between dependent instructions.

use super::flow::{self, Code, Recent};
use super::prefix::{Fillers, Prefix, longest_nop};
use super::usage::{EXEC, M0, Span, Traits, Usage, VCC};
use crate::features::Generation::*;
use crate::features::{Chip, Features};
use crate::isa::{Arg, Control, Flags, Inst, Unit, op, reg};

/// The most wait states that any pair needs.
const LONGEST: u8 = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Earlier {
    index: u32,
    /// The wait states since, and the most that it can need.
    age: u8,
    reach: u8,
}

#[derive(Default)]
pub struct State(Recent<Earlier>);

#[derive(Clone, Copy)]
struct Side<'a> {
    inst: &'a Inst,
    usage: &'a Usage,
}

impl flow::State for State {
    fn clear(&mut self) {
        self.0.clear();
    }

    fn enter(&mut self, _: &mut Code) {}

    fn merge(&mut self, other: &Self) -> bool {
        self.0.merge(&other.0)
    }

    #[inline]
    fn step(&mut self, index: usize, code: &mut Code) {
        let side = |index: usize| Side { inst: &code.insts[index], usage: &code.usages[index] };
        let (later, chip) = (side(index), code.chip);
        if !self.0.entries.is_empty() || self.0.is_saturated {
            let prefix = &mut code.prefixes[index];
            let given = u8::from(prefix.has_waits()) + u8::from(prefix.fillers.contains(Fillers::COPY_VCC));
            if !later.usage.has(Traits::EMPTY) {
                let missing = |earlier: &Earlier| {
                    states(side(earlier.index as usize), earlier.reach, later, chip).saturating_sub(earlier.age)
                };
                let needed = self.0.entries.iter().map(missing).max().unwrap_or(0);
                let needed = if std::mem::take(&mut self.0.is_saturated) { LONGEST } else { needed };
                prefix.nops = prefix.nops.max(needed.saturating_sub(given));
            }
            let own = match (later.inst.op, later.inst.args[0]) {
                (op::S_NOP, Arg::Imm(count)) => count as u8 % longest_nop(chip) + 1,
                _ => u8::from(!later.usage.has(Traits::EMPTY)),
            };
            self.0.entries.retain_mut(|earlier| {
                earlier.age += given + prefix.nops + own;
                earlier.age < earlier.reach
            });
        }
        match reach(later, chip, code.all) {
            0 => {}
            reach => self.0.entries.push(Earlier { index: index as u32, age: 0, reach }),
        }
    }
}

/// The most wait states that can be needed after an instruction, in a function that has the traits `all`.
#[inline]
fn reach(Side { inst, usage }: Side, chip: &Chip, all: Traits) -> u8 {
    if usage.has(Traits::VALU) {
        match () {
            _ if usage.has(Traits::MFMA) => {
                (inst.row().passes(chip) as u8 + 4).max(if is_dgemm(inst) { 19 } else { 0 })
            }
            _ if usage.scalars_written != 0 => 5,
            _ if usage.has(Traits::DOT) || inst.op == op::V_ACCVGPR_WRITE_B32 => 3,
            _ if all.intersects(Traits::DPP | Traits::MFMA | Traits::PERMLANE | Traits::CALL) => 2,
            _ if chip.has(Features::MAI) && !chip.has(Features::GFX90A) => 2,
            _ => {
                let is_slow = usage.has(Traits::TRANSCENDENTAL | Traits::PARTIAL) || all.contains(Traits::ONE_LANE);
                u8::from(is_slow && chip.has(Features::GFX940))
            }
        }
    } else if usage.has(Traits::CALL) {
        if inst.op == op::ASSEMBLY { 5 } else { 1 }
    } else if usage.has(Traits::SALU) {
        match inst.op {
            op::S_SETREG_B32 | op::S_SETREG_IMM32_B32 => 2,
            _ if chip.generation == Gfx6 && usage.scalars_written != 0 && all.contains(Traits::SMEM) => 4,
            _ => u8::from(usage.scalars_written & M0 != 0),
        }
    } else {
        2 * u8::from(usage.traits.contains(Traits::VMEM | Traits::STORE) && chip.generation >= Gfx7)
    }
}

fn is_dgemm(inst: &Inst) -> bool {
    inst.row().has(Flags::DGEMM)
}

#[inline]
fn when(condition: bool, states: u8) -> u8 {
    if condition { states } else { 0 }
}

/// The wait states that must lie between two instructions.
#[inline]
fn states(earlier: Side, reach: u8, later: Side, chip: &Chip) -> u8 {
    let (before, after) = (earlier.usage, later.usage);
    if later.inst.op == op::ASSEMBLY {
        reach
    } else if after.has(Traits::CALL | Traits::RETURN) {
        // The jump is one state, and a callee's first wait another. The caller allows for a VGPR just written.
        let live = before.scalars_written & !(VCC | after.scalars_read | after.scalars_written);
        let matters = before.has(Traits::MFMA) || before.has(Traits::DOT) && chip.has(Features::GFX90A);
        when(
            matters || before.has(Traits::VALU) && live != 0,
            reach.saturating_sub(1 + u8::from(after.has(Traits::CALL))),
        )
    } else if before.has(Traits::MFMA) {
        if chip.has(Features::GFX90A) {
            after_mfma(earlier, later, chip)
        } else {
            after_gfx908_mfma(earlier, later, chip)
        }
    } else if before.has(Traits::VALU) {
        let through_scalars = if before.scalars_written != 0 { after_scalar_result(before, later, chip) } else { 0 };
        through_scalars.max(if before.writes_any(after.touched()) {
            after_vector_result(earlier, later, chip)
        } else {
            0
        })
    } else if before.has(Traits::CALL) {
        let is_affected = after.has(Traits::DPP | Traits::MFMA | Traits::PERMLANE);
        when(is_affected || earlier.inst.op == op::ASSEMBLY && after.has(Traits::VMEM | Traits::ONE_LANE), reach)
    } else if before.has(Traits::SALU) {
        after_salu(earlier, later, chip)
    } else {
        when(after.has(Traits::VALU), after_store(earlier, after, chip))
    }
}

fn after_scalar_result(before: &Usage, Side { inst, usage }: Side, chip: &Chip) -> u8 {
    let (is_read, is_cdna3) = (before.scalars_written & usage.scalars_read != 0, chip.has(Features::GFX940));
    let writes_exec = before.scalars_written & EXEC != 0;
    if !usage.has(Traits::VALU) {
        let is_vmem = usage.has(Traits::VMEM) && chip.generation >= Gfx8;
        return when(is_vmem && (is_read || writes_exec), 5)
            .max(when(usage.has(Traits::SMEM) && chip.generation == Gfx6 && is_read, 4));
    }
    if !(is_read || writes_exec || usage.has(Traits::FIXED)) {
        return 0;
    }
    let selects_lane = matches!(inst.op, op::V_READLANE_B32 | op::V_WRITELANE_B32)
        && inst.args[2].reg().is_some_and(|lane| lane < 128 && before.scalars_written >> lane & 1 != 0);
    let needs_vcc = inst.row().has(Flags::READS_VCC) && before.scalars_written & VCC != 0;
    let reads_zero_flag =
        usage.has(Traits::FIXED) && inst.args.iter().any(|arg| matches!(arg, Arg::Reg(reg::VCCZ | reg::EXECZ)));
    let needs_exec = usage.has(Traits::MFMA | Traits::PERMLANE)
        || inst.op == op::V_ACCVGPR_WRITE_B32 && !chip.has(Features::GFX90A)
        || usage.has(Traits::ONE_LANE) && is_cdna3;
    when(writes_exec && usage.has(Traits::DPP) || reads_zero_flag, 5)
        .max(when(selects_lane || needs_vcc || writes_exec && needs_exec, 4))
        .max(when(is_read && is_cdna3, 2))
}

/// For a later instruction that reads or writes the result.
fn after_vector_result(earlier: Side, Side { inst, usage }: Side, chip: &Chip) -> u8 {
    let before = earlier.usage;
    let is_read = before.writes_any(usage.read());
    let mut states = when(is_read && usage.has(Traits::DPP | Traits::MFMA | Traits::PERMLANE), 2);
    if chip.has(Features::GFX90A) && before.has(Traits::DOT) {
        // A dot product may add to the result of one like it.
        let is_factor = [1, 2].iter().any(|&index| before.writes_any(&[Span::of(inst, index, chip)]));
        states = states.max(when(earlier.inst.op != inst.op || is_factor, 3));
    }
    if chip.has(Features::GFX940) {
        let is_forwarded = before.has(Traits::TRANSCENDENTAL) && !usage.has(Traits::TRANSCENDENTAL);
        let needs_one = before.has(Traits::PARTIAL) || is_read && (is_forwarded || usage.has(Traits::ONE_LANE));
        states.max(when(usage.has(Traits::VALU) && needs_one, 1))
    } else if chip.has(Features::GFX90A) {
        states
    } else if earlier.inst.op == op::V_ACCVGPR_WRITE_B32 && is_read {
        let is_factor = [1, 2].iter().any(|&index| before.writes_any(&[Span::of(inst, index, chip)]));
        if is_factor { 3 } else { 1 }
    } else {
        let is_access = earlier.inst.op == op::V_ACCVGPR_READ_B32 && usage.has(Traits::VMEM | Traits::LDS);
        states.max(when(is_read && (is_access || inst.op == op::V_ACCVGPR_WRITE_B32), 2))
    }
}

fn after_salu(earlier: Side, Side { inst, usage }: Side, chip: &Chip) -> u8 {
    let row = inst.row();
    if matches!(earlier.inst.op, op::S_SETREG_B32 | op::S_SETREG_IMM32_B32) {
        return match inst.op {
            op::S_GETREG_B32 => 2,
            op::S_SETREG_B32 | op::S_SETREG_IMM32_B32 => 1 + u8::from(chip.generation >= Gfx8),
            _ => when(inst.op == op::S_RFE_B64, 1),
        };
    }
    let shared = earlier.usage.scalars_written & usage.scalars_read;
    let is_buffer_load = row.unit == Unit::Smem && row.sources().first().is_some_and(|base| base.dwords(chip) == 4);
    let sends = row.has(Flags::MESSAGE) || inst.op == op::S_TTRACEDATA || inst.mods.control == Control::Gds;
    let reads_m0_early = match chip.generation {
        Gfx8 => sends,
        Gfx9 => sends || row.has(Flags::READS_M0) && !row.has(Flags::WRITES_M0) || inst.buffer_mode().lds,
        _ => false,
    };
    when(shared != 0 && is_buffer_load && chip.generation == Gfx6, 4).max(when(shared & M0 != 0 && reads_m0_early, 1))
}

/// A store reads the dwords beyond its second late.
fn after_store(Side { inst, .. }: Side, after: &Usage, chip: &Chip) -> u8 {
    let (unit, first) = (inst.row().unit, usize::from(inst.row().results));
    let data = Span::of(inst, first + 2 + usize::from(unit == Unit::Buffer), chip);
    let has_sgpr_offset = unit == Unit::Buffer && inst.args[first + 2].reg().is_some();
    let states = u8::from(chip.has(Features::GFX940)) + u8::from(!has_sgpr_offset);
    when(unit != Unit::Image && data.end - data.start > 2 && after.writes_any(&[data]), states)
}

/// The operand that an MFMA adds to.
fn addend(inst: &Inst, chip: &Chip) -> Span {
    Span::of(inst, if inst.row().tied().is_some() { 0 } else { 3 }, chip)
}

/// Whether an MFMA reads `span` as anything but its addend.
fn is_factor(inst: &Inst, span: Span, chip: &Chip) -> bool {
    let skipped = inst.row().tied().unwrap_or(3);
    (1..inst.row().operands().len()).any(|index| index != skipped && Span::of(inst, index, chip).overlaps(span))
}

fn after_gfx908_mfma(earlier: Side, Side { inst, usage }: Side, chip: &Chip) -> u8 {
    let (result, passes) = (Span::of(earlier.inst, 0, chip), earlier.inst.row().passes(chip) as u8);
    match inst.op {
        op::V_ACCVGPR_READ_B32 => when(earlier.usage.writes_any(usage.read()), passes + 2),
        op::V_ACCVGPR_WRITE_B32 => when(usage.writes_any(&[result]), passes - 1)
            .max(when(usage.writes_any(&[addend(earlier.inst, chip)]), passes.saturating_sub(3))),
        _ if usage.has(Traits::MFMA) => {
            let addend = addend(inst, chip);
            when(is_factor(inst, result, chip), 4).max(when(addend != result && addend.overlaps(result), 2))
        }
        _ => 0,
    }
}

fn after_mfma(earlier: Side, Side { inst, usage }: Side, chip: &Chip) -> u8 {
    let has_narrow_factors = earlier.inst.row().has(Flags::FORMATS)
        && matches!(earlier.inst.mods.control, Control::Matrix { cbsz: 2.., blgp: 2.., .. });
    let passes = earlier.inst.row().passes(chip) as u8 >> u8::from(has_narrow_factors);
    let result = Span::of(earlier.inst, 0, chip);
    let (is_double, is_cdna3) = (is_dgemm(earlier.inst), chip.has(Features::GFX940));
    let is_xdl = !is_double && (!is_cdna3 || earlier.inst.row().has(Flags::XDL));
    let extra = u8::from(is_xdl && chip.has(Features::GFX950));
    // Until the result can be read.
    let latency = passes + 2 + u8::from(is_xdl || is_double && passes > 4) + when(passes > 2, extra);
    if usage.has(Traits::MFMA) {
        let addend = addend(inst, chip);
        let through_addend = match () {
            _ if !addend.overlaps(result) => 0,
            _ if addend == result && is_double => when(passes == 4, 4),
            _ if addend == result => when(passes == 2 && is_cdna3, 2),
            _ => passes + 1 + extra,
        };
        return through_addend.max(when(is_factor(inst, result, chip), latency));
    }
    let is_memory = !usage.has(Traits::VALU);
    let is_read = earlier.usage.writes_any(usage.read());
    // gfx90a loses the interlock between a VALU result and a memory access that have a DGEMM between them.
    let follows_dgemm =
        matches!(inst.op, op::V_FMA_F64 | op::V_FMAC_F64) || !is_cdna3 && usage.has(Traits::VMEM | Traits::LDS);
    when(is_read || usage.writes_any(&[result]), latency)
        .max(when(is_read && is_double && is_memory, if passes == 4 { 9 } else { 18 }))
        .max(when(is_xdl && usage.writes_any(&[addend(earlier.inst, chip)]), passes - 1))
        .max(when(is_double && follows_dgemm, 2))
}

/// The memory instructions of one kind that directly follow each other. After a page fault all of them run again.
#[derive(Default)]
pub struct Clause {
    start: usize,
    read: u128,
    written: u128,
}

impl Clause {
    pub fn starting_at(start: usize, usages: &[Usage]) -> Self {
        Self { start, read: usages[start].scalars_read, written: usages[start].scalars_written }
    }

    /// Adds the instruction `index` and returns true, if none of them then overwrites what another or itself reads.
    pub fn extend(&mut self, index: usize, usages: &[Usage]) -> bool {
        const LONGEST_CLAUSE: usize = 64;
        let (members, new) = (&usages[self.start..index], &usages[index]);
        (self.read, self.written) = (self.read | new.scalars_read, self.written | new.scalars_written);
        if members.iter().all(|member| member.written().is_empty() && member.scalars_written == 0) {
            // Stores alone can run again.
            *self = Self::starting_at(index, usages);
            return true;
        }
        let clashes = |member: &Usage| {
            member.writes_any(new.read()) || new.writes_any(member.read()) || member.writes_any(member.read())
        };
        members.len() < LONGEST_CLAUSE
            && !new.has(Traits::STORE)
            && self.read & self.written == 0
            && !usages[self.start..=index].iter().any(clashes)
    }
}

/// Ends each clause before it could overwrite its own sources.
pub fn break_replayed_clauses(code: &mut Code) {
    let kinds = if code.chip.generation >= Gfx10 { Traits::SMEM } else { Traits::SMEM | Traits::VMEM };
    let (mut clause, mut kind) = (Clause::default(), Traits::empty());
    for (index, (usage, prefix)) in code.usages.iter().zip(code.prefixes.iter_mut()).enumerate() {
        if usage.has(Traits::EMPTY) && *prefix == Prefix::NONE {
            continue;
        }
        let previous = std::mem::replace(&mut kind, usage.traits & kinds);
        if kind.is_empty() {
            continue;
        }
        if previous == kind && *prefix == Prefix::NONE {
            if clause.extend(index, code.usages) {
                continue;
            }
            prefix.nops = 1;
        }
        clause = Clause::starting_at(index, code.usages);
    }
}
