//! Register allocation on SSA form.
//!
//! Liveness and a forecast of each value's next use come first. One walk in dominance order then both spills and
//! assigns: at any point a value is in one register, in its stack slot, or in both. Each block where control merges
//! plans its own entry state, and moves on the edges reconcile the rest. Last, each spilled value is stored either
//! once at its definition or wherever it lost its register, whichever runs less often.

mod check;
mod choose;
mod edges;
mod entry;
mod forecast;
mod instruction;
mod liveness;
mod loop_entry;
mod moves;
mod rewrite;
mod shelter;
mod state;
mod webs;

use lowr_ir::Span;

use crate::Upkeep;
use crate::analysis::refill;
use crate::mir::{MFunction, Predecessors};

pub use check::check;

/// The buffers of the allocator.
#[derive(Default)]
pub struct Allocator {
    predecessors: Predecessors,
    liveness: liveness::Liveness,
    webs: webs::Webs,
    forecast: forecast::Forecast,
    buffers: state::Buffers,
}

impl Allocator {
    /// Without `optimize`, values cross from block to block in memory.
    pub fn run(&mut self, function: &mut MFunction, optimize: bool, upkeep: Upkeep) {
        self.predecessors.compute(function);
        self.liveness.compute(function, &self.predecessors, optimize);
        self.webs.compute(function, &self.liveness);
        self.forecast.compute(function, &self.liveness);
        refill(&mut self.buffers.blocks, function.blocks.len(), state::BlockState::default());

        let Self { predecessors, liveness, webs, forecast, buffers } = self;
        let mut walk = state::Walk::new(function, predecessors, liveness, webs, forecast, std::mem::take(buffers));
        for block in walk.function.block_numbers() {
            walk.enter(block);
            let start = walk.buffers.code.len();
            let fork = if optimize { walk.before_fork() } else { usize::MAX };
            for position in walk.function.blocks[block as usize].insts.range() {
                if position == fork {
                    walk.take_shelter();
                }
                walk.instruction(position);
            }
            walk.leave(Span::new(start, walk.buffers.code.len()));
        }
        walk.connect_edges();
        upkeep.done_with(walk.forecast);
        walk.rewrite();
        *buffers = walk.buffers;
    }
}
