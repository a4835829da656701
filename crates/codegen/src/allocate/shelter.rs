//! Moves values to callee-saved registers before control forks, where each path would otherwise do so for itself.

use super::state::Walk;
use crate::mir::InstFlags;

/// The expected reloads from which a value moves early.
const LEAST_CROSSINGS: f32 = 0.25;

impl Walk<'_> {
    /// The position before the present block's test and branch, if it has them and no path through it is without calls.
    pub fn before_fork(&mut self) -> usize {
        let (block, data) = (self.block as usize, self.function.blocks[self.block as usize]);
        let follows_call = |&edge: &u32| {
            let source = self.function.edges[edge as usize].source as usize;
            source >= block || self.buffers.blocks[source].has_called
        };
        let makes_call = self.forecast.pressures[block].calls > 0;
        let has_called = makes_call || block != 0 && self.predecessors.of(self.block).iter().all(follows_call);
        self.buffers.blocks[block].has_called = has_called;
        let position = data.insts.end.saturating_sub(2).max(data.insts.start) as usize;
        let is_plain = self.function.insts[position..data.insts.end as usize]
            .iter()
            .all(|inst| !inst.flags.contains(InstFlags::CONSTRAINED));
        let needs_frame = has_called || self.forecast.pressures[block].will_call;
        if data.edges.len() > 1 && needs_frame && is_plain { position } else { usize::MAX }
    }

    pub fn take_shelter(&mut self) {
        let saved = self.function.registers.callee_saved;
        let mut exposed = self.firsts - saved - self.expected;
        while let Some(reg) = exposed.iter().max_by_key(|reg| self.outlooks[reg.index()].crossings.to_bits()) {
            exposed -= reg;
            let (vreg, outlook) = (self.holders[reg.index()], self.outlooks[reg.index()]);
            if outlook.crossings < LEAST_CROSSINGS {
                break;
            }
            let free = self.starts(vreg, self.shelters(&outlook) - self.occupied - self.expected);
            if !free.is_empty() && !self.value(vreg).has_recipe {
                let home = self.best(vreg, &outlook, free);
                self.relocate(reg, home);
                self.prefer(vreg, home);
            }
        }
    }
}
