//! Puts the allocated function together: places the spills, shares out the slots, and splits the edges that have code.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use lowr_ir::{SlotId, Span};

use super::liveness::Interval;
use super::state::{Buffers, Walk};
use crate::analysis::make_room;
use crate::mir::{Anchor, InstFlags, MInst, Operand, Role, VReg, opcode};

/// A single store at the definition wins over spills that together run this much as often, since it is less code.
const STORE_ONCE_BIAS: f32 = 0.9;

impl Walk<'_> {
    #[inline(never)]
    pub fn rewrite(&mut self) {
        self.share_slots();
        let mut sorted = std::mem::take(&mut self.buffers.sorted);
        self.settle_slot_uses(&mut sorted);
        let mut stores = sorted.iter().map(|&key| ((key >> 32) as u32, VReg(key as u32))).peekable();

        make_room(&mut self.function.insts, self.buffers.code.len());
        let block_count = self.function.blocks.len();
        for number in 0..block_count {
            let (start, code) = (self.function.insts.len(), self.buffers.blocks[number].code);
            let mut next = code.start;
            while let Some((position, vreg)) = stores.next_if(|store| store.0 < code.end) {
                self.copy_code(Span { start: next, end: position });
                next = position;
                let inst = MInst {
                    anchor: Anchor::Slot(self.buffers.slots[self.webs.of(vreg).index()]),
                    ..MInst::new(opcode::SPILL)
                };
                let inst =
                    self.function.with_operands(inst, &[Operand::fixed(Role::Use, vreg, self.value(vreg).defined_in)]);
                self.function.insts.push(inst);
            }
            self.copy_code(Span { start: next, end: code.end - 1 });
            let terminator = self.buffers.code[code.end as usize - 1];
            if terminator.opcode == opcode::JUMP {
                let edge = self.function.blocks[number].edges.start as usize;
                let moves = std::mem::take(&mut self.buffers.edge_code[edge]);
                self.copy_code(moves);
            }
            self.function.insts.push(terminator);
            self.function.blocks[number].insts = Span::new(start, self.function.insts.len());
        }
        for edge in 0..self.buffers.edge_code.len() {
            let start = self.function.insts.len();
            self.copy_code(self.buffers.edge_code[edge]);
            if self.function.insts.len() > start {
                self.function.insts.push(MInst::new(opcode::JUMP));
                self.function.split_edge(edge, Span::new(start, self.function.insts.len()));
            }
        }
        self.buffers.slot_uses.iter().for_each(|(_, web)| self.buffers.slots[web.index()] = SlotId::NONE);
        self.buffers.sorted = sorted;
    }

    /// Anchors the instructions that use a slot. An optional spill stays marked if its value is better stored once, at
    /// its definition. `stores` gets those in order: the position above the value.
    fn settle_slot_uses(&mut self, stores: &mut Vec<u64>) {
        stores.clear();
        for &(index, web) in &self.buffers.slot_uses {
            let inst = &mut self.buffers.code[index as usize];
            inst.anchor = Anchor::Slot(self.buffers.slots[web.index()]);
            if inst.flags.contains(InstFlags::OPTIONAL) {
                let vreg = self.function.operands_of(inst)[0].vreg;
                let value = self.value(vreg);
                if value.defined_in.is_some() && value.spill_cost >= STORE_ONCE_BIAS * self.home_frequency(vreg) {
                    stores.push(u64::from(value.defined_at) << 32 | u64::from(vreg.0));
                } else {
                    self.buffers.code[index as usize].flags -= InstFlags::OPTIONAL;
                }
            }
        }
        stores.sort_unstable();
        stores.dedup();
    }

    #[inline]
    fn copy_code(&mut self, span: Span) {
        for kept in self.buffers.code[span.range()].split(|inst| inst.flags.contains(InstFlags::OPTIONAL)) {
            self.function.insts.extend_from_slice(kept);
        }
    }

    /// Webs whose lives do not overlap share a slot.
    fn share_slots(&mut self) {
        const WANTED: SlotId = SlotId(0);
        let Buffers { slot_uses, slots, sorted: spilled, .. } = &mut self.buffers;
        let returns_twice = self.function.frame.returns_twice;
        let extent = |web| self.webs.extent(self.liveness, web).filter(|_| !returns_twice).unwrap_or(Interval::WHOLE);
        slots.resize(slots.len().max(self.function.vregs.len()), SlotId::NONE);
        spilled.clear();
        let webs = slot_uses.iter().map(|&(_, web)| web);
        let new = webs.filter(|web| std::mem::replace(&mut slots[web.index()], WANTED).is_none());
        spilled.extend(new.map(|web| u64::from(extent(web).first) << 32 | u64::from(web.0)));
        spilled.sort_unstable();

        let mut by_size = BTreeMap::<_, BinaryHeap<Reverse<(u32, SlotId)>>>::new();
        for web in spilled.iter().map(|&key| VReg(key as u32)) {
            let (class, extent) = (self.function.registers.info(self.function.class(web)), extent(web));
            if extent == Interval::WHOLE {
                slots[web.index()] = self.function.create_slot_for(class);
                continue;
            }
            let in_use = by_size.entry((class.size_log2, class.width, class.is_scalable)).or_default();
            slots[web.index()] = match in_use.peek() {
                Some(&Reverse((last, slot))) if last < extent.first => in_use.pop().map_or(slot, |_| slot),
                _ => self.function.create_slot_for(class),
            };
            in_use.push(Reverse((extent.last, slots[web.index()])));
        }
    }
}
