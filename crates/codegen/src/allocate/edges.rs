//! The moves that take the state at the end of a block to the state that its successor planned.

use lowr_ir::Span;

use super::forecast::DEAD;
use super::moves::Place;
use super::state::Walk;
use crate::analysis::refill;
use crate::mir::{MEdge, Reg, RegSet, VReg};

impl Walk<'_> {
    #[inline(never)]
    pub fn connect_edges(&mut self) {
        refill(&mut self.buffers.edge_code, self.function.edges.len(), Span::default());
        for target in self.function.block_numbers() {
            let state = self.buffers.blocks[target as usize];
            if !state.is_planned {
                continue;
            }
            // Between plans the tallies are free to hold where each value is wanted.
            for index in self.liveness.live_in(target) {
                self.buffers.tallies[self.liveness.entries[index].index()].reg = Reg::NONE;
            }
            let mut dirty = RegSet::EMPTY;
            for resident in &self.buffers.residents[state.entry.range()] {
                self.buffers.tallies[resident.vreg.index()].reg = resident.reg;
                if resident.is_dirty {
                    dirty |= resident.reg;
                }
            }
            for &index in self.predecessors.of(target) {
                let start = self.buffers.code.len();
                self.connect(&{ self.function.edges[index as usize] }, dirty);
                self.buffers.edge_code[index as usize] = Span::new(start, self.buffers.code.len());
            }
        }
    }

    /// `may_be_dirty` are the target's registers whose values need not be in their slots.
    fn connect(&mut self, edge: &MEdge, may_be_dirty: RegSet) {
        self.restore_exit(edge.source);
        self.frequency = self.function.edge_frequency(edge).max(f32::MIN_POSITIVE);
        let params = self.function.blocks[edge.target as usize].params;
        let mut kept = RegSet::EMPTY;
        for index in self.liveness.live_in(edge.target) {
            let vreg = self.liveness.entries[index];
            let source: VReg = match params.range().contains(&vreg.index()) {
                true => self.function.args[(edge.args.start + vreg.0 - params.start) as usize],
                false => vreg,
            };
            let (from, wanted) = (self.place_of(source), self.buffers.tallies[vreg.index()].reg);
            let slot = Place::Memory(self.webs.of(vreg));
            if self.forecast.at_entry[index].due == DEAD || from == slot && !wanted.is_some() {
                continue;
            }
            match from {
                _ if may_be_dirty.contains(wanted) => {}
                _ if self.webs.of(source) != self.webs.of(vreg) => self.plan_move(from, slot, vreg),
                Place::Reg(reg) => self.clean(reg),
                Place::Memory(_) => {}
            }
            if from == Place::Reg(wanted) {
                kept |= self.span(vreg, wanted);
            } else if wanted.is_some() {
                self.plan_move(from, Place::Reg(wanted), vreg);
            }
        }
        self.resolve_moves(kept);
    }
}
