//! Puts the allocated function together: places the spills, shares out the slots, and splits the edges that have code.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use lowr_ir::{SlotId, Span};

use super::liveness::Interval;
use super::state::{WEB_SLOT, Walk, slot_of};
use crate::mir::{Anchor, InstFlags, MInst, Operand, Role, VReg, opcode};

/// A single store at the definition wins over spills that together run this much as often, since it is less code.
const STORE_ONCE_BIAS: f32 = 0.9;

impl Walk<'_> {
    pub fn rewrite(&mut self) {
        let mut stores: Vec<(u32, VReg)> = (0..self.buffers.values.len())
            .map(VReg::new)
            .filter(|&vreg| self.is_stored_at_definition(vreg))
            .map(|vreg| (self.value(vreg).defined_at, vreg))
            .collect();
        stores.sort_unstable();
        let mut stores = stores.into_iter().peekable();

        self.function.insts.clear();
        let block_count = self.function.blocks.len();
        for number in 0..block_count {
            let (start, code) = (self.function.insts.len(), self.buffers.blocks[number].code);
            let mut next = code.start;
            while let Some((position, vreg)) = stores.next_if(|store| store.0 < code.end) {
                self.copy_code(Span { start: next, end: position });
                next = position;
                let inst = MInst { anchor: slot_of(self.webs.of(vreg)), ..MInst::new(opcode::SPILL) };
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
        self.share_slots();
    }

    #[inline]
    fn is_stored_at_definition(&self, vreg: VReg) -> bool {
        let value = self.value(vreg);
        value.defined_in.is_some()
            && (self.liveness.lives[vreg.index()].in_memory
                || value.spill_cost > 0.0 && value.spill_cost >= STORE_ONCE_BIAS * self.home_frequency(vreg))
    }

    fn copy_code(&mut self, span: Span) {
        for inst in &self.buffers.code[span.range()] {
            let is_needless = inst.flags.contains(InstFlags::OPTIONAL)
                && self.is_stored_at_definition(self.function.operands_of(inst)[0].vreg);
            if !is_needless {
                self.function.insts.push(*inst);
            }
        }
    }

    /// Webs whose lives do not overlap share a slot.
    fn share_slots(&mut self) {
        let web_in = |inst: &MInst| match inst.anchor {
            Anchor::Slot(SlotId(number)) if number & WEB_SLOT != 0 => Some((number ^ WEB_SLOT) as usize),
            _ => None,
        };
        let mut spilled: Vec<usize> = self.function.insts.iter().filter_map(web_in).collect();
        if spilled.is_empty() {
            return;
        }
        let whole = Interval { first: 0, last: u32::MAX };
        let mut extents = vec![whole; self.function.vregs.len()];
        if !self.function.frame.returns_twice {
            let lives = &self.liveness.lives;
            extents.iter_mut().zip(lives).for_each(|(extent, life)| *extent = life.extent);
            for (index, life) in lives.iter().enumerate() {
                let web = &mut extents[self.webs.of(VReg::new(index)).index()];
                *web = Interval { first: web.first.min(life.extent.first), last: web.last.max(life.extent.last) };
            }
        }
        spilled.sort_unstable_by_key(|&web| (extents[web].first, web));
        spilled.dedup();

        let mut slots = vec![SlotId::NONE; extents.len()];
        let mut by_size = BTreeMap::<_, BinaryHeap<Reverse<(u32, SlotId)>>>::new();
        for web in spilled {
            let class = self.function.registers.info(self.function.vregs[web].class);
            let in_use = by_size.entry((class.size_log2, class.width, class.is_scalable)).or_default();
            slots[web] = match in_use.peek() {
                Some(&Reverse((last, slot))) if last < extents[web].first => in_use.pop().map_or(slot, |_| slot),
                _ => self.function.create_slot_for(class),
            };
            in_use.push(Reverse((extents[web].last, slots[web])));
        }
        for inst in &mut self.function.insts {
            if let Some(web) = web_in(inst) {
                inst.anchor = Anchor::Slot(slots[web]);
            }
        }
    }
}
