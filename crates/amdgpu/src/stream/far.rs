//! Branches beyond the 128 KiB that their own field reaches.

use lowr_output::Symbol;

use super::prefix::Prefix;
use super::usage::Traits;
use super::{Options, Program};
use crate::features::Generation;
use crate::isa::{Arg, Inst, Part, Reference, op};

const REACH: u64 = (1 << 17) - 8;
/// Lengthening the branches that only just reach keeps the rounds few.
const MARGIN: u64 = 1 << 14;

impl Program {
    /// Replaces the branches that do not reach, and tells whether there were any.
    pub(super) fn lengthen_branches(&mut self, options: Options) -> bool {
        const LONGEST_INST: u64 = 16;
        const LONGEST_PREFIX: u64 = 64;
        let prefixes = || self.prefixes.iter().filter(|&prefix| *prefix != Prefix::NONE).count() as u64;
        if !self.totals.traits.contains(Traits::JUMP)
            || !self.totals.traits.contains(Traits::CALL)
                && LONGEST_INST * self.insts.len() as u64 + LONGEST_PREFIX * prefixes() < REACH
        {
            return false;
        }
        let mut end = 0;
        let ends: Vec<u64> = (0..self.insts.len())
            .map(|index| {
                end += self.largest_size(index);
                end
            })
            .collect();
        let distance = |index: usize| match self.insts[index].args[0] {
            Arg::Block(label) if self.usages[index].has(Traits::JUMP) => {
                ends[index].abs_diff(ends[self.graph.places[label as usize].at as usize])
            }
            _ => 0,
        };
        let distances: Vec<u64> = (0..self.insts.len()).map(distance).collect();
        if distances.iter().all(|&distance| distance <= REACH) {
            return false;
        }
        self.replace(|program, index, insts| {
            let is_far = distances[index] > REACH - MARGIN;
            if let (true, Arg::Block(label)) = (is_far, insts[index].args[0]) {
                program.push_long_branch(insts[index].op, label, options.spare_pair);
            }
            is_far
        });
        true
    }

    fn largest_size(&self, index: usize) -> u64 {
        let (inst, mut words) = (&self.insts[index], 0);
        self.prefixes[index].expand(&self.chip, inst, |_| words += 1);
        4 * words
            + match (inst.op, inst.args[1]) {
                (op::ASSEMBLY, Arg::Imm(bytes)) => bytes.into(),
                _ if self.usages[index].has(Traits::EMPTY) => 0,
                // It may get a nop after it.
                _ if self.usages[index].has(Traits::JUMP) => 8,
                _ => inst.encode(&self.chip).map_or(12, |encoded| 4 * encoded.words().len() as u64),
            }
    }

    fn push_long_branch(&mut self, branch: u16, label: u32, pair: u16) {
        let (skip, [low, high]) = (self.new_label(), [pair, pair + 1].map(Arg::Reg));
        if branch != op::S_BRANCH {
            self.push(Inst::new(op::S_CBRANCH_SCC0 + ((branch - op::S_CBRANCH_SCC0) ^ 1), &[Arg::Block(skip)]));
        }
        self.push(Inst::new(op::S_GETPC_B64, &[low]));
        let mut addend = 4;
        if self.chip.generation == Generation::Gfx12 {
            self.push(Inst::new(op::S_SEXT_I32_I16, &[high, high]));
            addend += 4;
        }
        let with = |inst, part, addend| Inst {
            reference: Some(Reference { part, symbol: Symbol::Offset(label), addend }),
            ..inst
        };
        // SCC rides in the lowest bit of the address, from which it is then restored.
        self.push(with(Inst::new(op::S_ADDC_U32, &[low, low, Arg::Symbol]), Part::RelativeLow, addend));
        self.push(with(Inst::new(op::S_ADDC_U32, &[high, high, Arg::Symbol]), Part::RelativeHigh, addend + 8));
        self.push(Inst::new(op::S_BITCMP1_B32, &[low, Arg::Imm(0)]));
        self.push(Inst::new(op::S_BITSET0_B32, &[low, Arg::Imm(0)]));
        self.push(with(Inst::new(op::S_SETPC_B64, &[low]), Part::Absolute, 0));
        self.bind(skip);
    }
}
