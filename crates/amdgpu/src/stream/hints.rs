//! What changes only the speed. `s_clause` and `s_delay_alu` are instructions too, so only clear cases get one.

use super::flow::Code;
use super::gcn::Clause;
use super::prefix::{NO_WAIT, Prefix};
use super::usage::Traits;
use crate::features::{Features, Generation};
use crate::isa::{Arg, Unit, op};

pub fn add(code: &mut Code) {
    if code.chip.generation >= Generation::Gfx10 && code.all.contains(Traits::VMEM) {
        add_clauses(code);
    }
    if code.chip.generation >= Generation::Gfx11 && code.all.contains(Traits::TRANSCENDENTAL) {
        add_delays(code);
    }
}

/// Takes into a wait those that follow it within a few cycles. Loads that were issued together arrive together.
pub fn merge_waits(code: &mut Code) {
    const WINDOW: usize = 4;
    let mut first = None;
    for (index, usage) in code.usages.iter().enumerate() {
        if code.prefixes[index].has_waits() && !usage.has(Traits::EMPTY) {
            let counts = code.prefixes[index].counts;
            let extends = |earlier: &Prefix| {
                earlier.counts.iter().zip(counts).all(|(&old, new)| old != NO_WAIT || new == NO_WAIT)
            };
            match first.filter(|&first: &usize| index - first <= WINDOW && extends(&code.prefixes[first])) {
                Some(first) => {
                    code.prefixes[first].counts.iter_mut().zip(counts).for_each(|(old, new)| *old = new.min(*old));
                    code.prefixes[index].counts = Prefix::NONE.counts;
                }
                None => first = Some(index),
            }
        }
        // A count means something else after a memory instruction, and on another path.
        let is_passable = match usage.has(Traits::EMPTY) {
            true => code.insts[index].op != op::LABEL,
            false => {
                usage.has(Traits::VALU | Traits::SALU) && !usage.has(Traits::SPECIAL | Traits::MFMA | Traits::WMMA)
            }
        };
        if !is_passable {
            first = None;
        }
    }
}

/// Keeps other waves from coming between loads from one base, which probably share cache lines.
fn add_clauses(code: &mut Code) {
    const LENGTHS: std::ops::RangeInclusive<usize> = 3..=32;
    let base = |index: usize| {
        let (inst, usage) = (&code.insts[index], &code.usages[index]);
        let is_load = usage.traits & (Traits::VMEM | Traits::STORE | Traits::FIXED) == Traits::VMEM;
        let unit =
            (is_load && usage.written().len() == 1).then(|| inst.row().unit).filter(|&unit| unit != Unit::Image)?;
        Some((unit, inst.args[if inst.args[2] == Arg::None { 1 } else { 2 }]))
    };
    let mut start = 0;
    while start < code.usages.len() {
        let mut end = start + 1;
        if let Some(first) = base(start) {
            let mut clause = Clause::starting_at(start, code.usages);
            while end < code.usages.len().min(start + LENGTHS.end())
                && code.prefixes[end] == Prefix::NONE
                && base(end) == Some(first)
                && (!code.chip.has(Features::XNACK_SUPPORT | Features::XNACK) || clause.extend(end, code.usages))
            {
                end += 1;
            }
            if LENGTHS.contains(&(end - start)) {
                code.prefixes[start].clause = (end - start - 1) as u8;
            }
        }
        start = end;
    }
}

/// Lets another wave issue while a transcendental result is on its way. Other results stall the unit only briefly.
fn add_delays(code: &mut Code) {
    const TRANS32_DEP_1: u16 = 5;
    const WINDOW: usize = 4;
    let mut last = None;
    for (index, usage) in code.usages.iter().enumerate() {
        if usage.has(Traits::JUMP | Traits::CALL | Traits::FIXED) || code.insts[index].op == op::LABEL {
            last = None;
        }
        if let Some(earlier) = last.filter(|&earlier: &usize| index - earlier <= WINDOW && usage.has(Traits::VALU))
            && code.usages[earlier].writes_any(usage.read())
        {
            last = None;
            if code.prefixes[index].depctr == 0 {
                code.prefixes[index].delay = TRANS32_DEP_1;
            }
        }
        if usage.has(Traits::TRANSCENDENTAL) {
            last = Some(index);
        }
    }
}
