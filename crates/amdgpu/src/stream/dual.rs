//! Pairs independent VALU instructions, which a wave of 32 then issues as one.

use super::Program;
use super::usage::{EXEC, Traits, Usage};
use crate::features::Chip;
use crate::isa::{Arg, Control, Inst, dual_number, op};

/// How far a partner may be moved up.
const WINDOW: usize = 8;

impl Program {
    pub(super) fn pair(&mut self) {
        let mut first = 0;
        while first + 1 < self.insts.len() {
            if let Some((second, [mut x, y])) = self.partner(first) {
                x.mods.control = Control::Dual;
                self.usages[first] = self.usages[first].joined(&self.usages[second]);
                self.insts.copy_within(first + 1..second, first + 2);
                self.usages.copy_within(first + 1..second, first + 2);
                (self.insts[first], self.insts[first + 1]) = (x, y);
                self.usages[first + 1] = Usage::default();
                self.usages[first + 1].traits = Traits::EMPTY;
                first += 1;
            }
            first += 1;
        }
    }

    #[inline]
    fn can_pair(&self, index: usize) -> bool {
        let inst = &self.insts[index];
        dual_number(inst.op).is_some() && inst.mods.are_none() && !self.usages[index].has(Traits::FIXED)
    }

    /// The index of a partner, and the two halves.
    #[inline]
    fn partner(&self, first: usize) -> Option<(usize, [Inst; 2])> {
        let (earlier, result) =
            (&self.usages[first], self.insts[first].args[0].reg().filter(|_| self.can_pair(first))?);
        for second in first + 1..self.insts.len().min(first + 1 + WINDOW) {
            let later = &self.usages[second];
            let is_passable = later.has(Traits::VALU | Traits::SALU | Traits::VMEM | Traits::LDS);
            if !is_passable || later.has(Traits::SPECIAL | Traits::FIXED) || later.scalars_written & EXEC != 0 {
                return None;
            }
            let is_independent = |between: &Usage| {
                !between.writes_any(later.touched())
                    && !later.writes_any(between.read())
                    && between.scalars_written & later.scalars_read == 0
            };
            if self.insts[second].args[0].reg().is_some_and(|other| (other ^ result) & 1 != 0)
                && self.can_pair(second)
                && !earlier.writes_any(later.read())
                && self.usages[first + 1..second].iter().all(is_independent)
                && let Some(halves) =
                    arrange([self.insts[first], self.insts[second]], !later.writes_any(earlier.read()), &self.chip)
            {
                return Some((second, halves));
            }
        }
        None
    }
}

/// Orders the halves, and their sources, so that they read from different banks.
fn arrange(mut halves: [Inst; 2], may_reverse: bool, chip: &Chip) -> Option<[Inst; 2]> {
    if dual_number(halves[0].op)? >= 16 {
        if !may_reverse || dual_number(halves[1].op)? >= 16 {
            return None;
        }
        halves.reverse();
    }
    halves[0].mods.control = Control::Dual;
    for side in [1, 0, 1, 0] {
        let clashes = |at: usize| matches!(halves.map(|half| half.args[at]), [Arg::Reg(x @ 256..), Arg::Reg(y @ 256..)] if (x ^ y) & 3 == 0);
        let are_moves = halves.iter().all(|half| half.op == op::V_MOV_B32);
        if (are_moves || !clashes(1) && !clashes(2)) && halves[0].encode_dual(&halves[1], chip).is_ok() {
            return Some(halves);
        }
        let half = &mut halves[side];
        if let Some(swapped) =
            half.row().swapped().filter(|&swapped| dual_number(swapped).is_some() && half.args[1].is_vgpr())
        {
            half.op = swapped;
            half.args.swap(1, 2);
        }
    }
    None
}
