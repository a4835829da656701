//! Places the stack slots that the code still uses.

use lowr_ir::SlotId;

use crate::Error;
use crate::mir::{Anchor, MFunction};

/// Offsets must fit the 32 bits of an instruction, with room for what is added to them.
const LARGEST_FRAME: u64 = (1 << 31) - (1 << 20);

pub struct SlotOffsets {
    offsets: Vec<u32>,
    /// The end of the last slot.
    pub end: u32,
    pub align_log2: u8,
    /// The end of the last scalable slot. Those count from 0, and `vscale` multiplies their offsets.
    pub scalable_end: u32,
}

impl SlotOffsets {
    /// The slots go upward from `start`. Small and busy ones come first, where offsets are short.
    pub fn new(function: &MFunction, start: u32) -> Result<Self, Error> {
        let offsets = Self::with_scalable(function, start)?;
        if offsets.scalable_end == 0 { Ok(offsets) } else { Err(Error::Unsupported("scalable vectors".into())) }
    }

    /// For a target that has scalable slots. They start at multiples of 8.
    pub fn with_scalable(function: &MFunction, start: u32) -> Result<Self, Error> {
        // The last entry counts the other instructions, which saves a branch.
        let mut offsets = vec![0; function.slots.len() + 1];
        if !function.slots.is_empty() {
            for inst in &function.insts {
                let slot = if let Anchor::Slot(slot) = inst.anchor { slot } else { SlotId::NONE };
                offsets[slot.index().min(function.slots.len())] += 1;
            }
        }
        offsets.pop();
        let sparseness = |index: usize| (function.slots[index].size as f32 / offsets[index] as f32).to_bits();
        let key = |index: usize| {
            (function.slots[index].exposure as u128) << 64 | u128::from(sparseness(index)) << 32 | index as u128
        };
        let mut used = Vec::with_capacity(offsets.len());
        used.extend((0..offsets.len()).filter(|&index| offsets[index] != 0).map(key));
        used.sort_unstable();

        let (mut ends, mut align_log2) = ([u64::from(start), 0], 0);
        for index in used.into_iter().map(|key| key as u32) {
            let slot = function.slots[index as usize];
            let end = &mut ends[usize::from(slot.is_scalable)];
            *end = end.next_multiple_of(1 << slot.align_log2.max(if slot.is_scalable { 3 } else { 0 }));
            offsets[index as usize] = *end as u32;
            *end = end.saturating_add(slot.size.max(1));
            align_log2 = align_log2.max(slot.align_log2);
            if *end > LARGEST_FRAME || align_log2 > 30 {
                return Err(Error::Unsupported("a stack frame of 2 GiB or more".into()));
            }
        }
        Ok(Self { offsets, end: ends[0] as u32, align_log2, scalable_end: ends[1] as u32 })
    }

    #[inline]
    pub fn of(&self, slot: SlotId) -> u32 {
        self.offsets[slot.index()]
    }
}
