//! What follows allocation: tidying the control flow, placing the prologue, and ordering the blocks.

mod chains;
mod duplicate;
mod frame;
mod merge;
mod wrap;

use crate::analysis::refill;
use crate::mir::{MFunction, Predecessors, opcode};

pub use frame::SlotOffsets;

/// How a block stands to the stack frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Framing {
    /// Runs before the prologue.
    Bare,
    /// Starts with the prologue.
    Builds,
    #[default]
    Inside,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Placement {
    pub framing: Framing,
    /// The top of a hot loop.
    pub is_aligned: bool,
}

#[derive(Default)]
pub struct Layout {
    /// The reachable blocks, with the entry first.
    pub order: Vec<u32>,
    /// By block number.
    pub placements: Vec<Placement>,
    predecessors: Predecessors,
    chains: chains::Chains,
    tails: merge::Tails,
}

impl Layout {
    pub fn keep_order(&mut self, function: &MFunction) {
        self.order.clear();
        self.order.extend(function.block_numbers());
        refill(&mut self.placements, function.blocks.len(), Placement::default());
        self.placements[0].framing = Framing::Builds;
    }

    pub fn optimize(&mut self, function: &mut MFunction, prefer_size: bool) {
        if function.blocks.len() == 1 {
            return self.keep_order(function);
        }
        skip_empty_blocks(function, &[]);
        if !prefer_size {
            duplicate::dispatch_blocks(function);
        }
        self.drop_unreachable(function);
        self.predecessors.compute(function);
        self.place_prologue(function);
        if self.tails.merge(function, &mut self.order, &mut self.placements, prefer_size) {
            self.drop_unreachable(function);
        }
        self.chains.arrange(function, &mut self.order);
        if !prefer_size {
            duplicate::jump_targets(function, &self.order, &self.placements);
            self.align_loops(function);
        }
    }

    /// Leaves the reachable blocks in `order`, and takes the edges from the others.
    fn drop_unreachable(&mut self, function: &mut MFunction) {
        let mut is_reached = vec![false; function.blocks.len()];
        refill(&mut self.order, 1, 0);
        is_reached[0] = true;
        let mut next = 0;
        while let Some(&block) = self.order.get(next) {
            next += 1;
            for edge in function.edges_of(block) {
                if !std::mem::replace(&mut is_reached[edge.target as usize], true) {
                    self.order.push(edge.target);
                }
            }
        }
        for (block, _) in function.blocks.iter_mut().zip(is_reached).filter(|(_, is_reached)| !is_reached) {
            block.edges = Default::default();
        }
    }

    /// Aligns a block that is mostly reached by jumping back to it.
    fn align_loops(&mut self, function: &MFunction) {
        const LEAST_FREQUENCY: f32 = 2.0;
        let mut is_placed = vec![false; function.blocks.len()];
        for &block in &self.order {
            is_placed[block as usize] = true;
            for edge in function.edges_of(block).iter().filter(|edge| is_placed[edge.target as usize]) {
                let (frequency, target) = (function.edge_frequency(edge), &function.blocks[edge.target as usize]);
                let loop_frequency =
                    function.blocks.get(target.header as usize).map_or(f32::MAX, |header| header.frequency);
                if frequency >= LEAST_FREQUENCY && frequency > 0.45 * target.frequency.max(loop_frequency) {
                    self.placements[edge.target as usize].is_aligned = true;
                }
            }
        }
    }
}

/// Sends edges past blocks that only jump.
fn skip_empty_blocks(function: &mut MFunction, placements: &[Placement]) {
    const LONGEST_DETOUR: usize = 8;
    for index in 0..function.edges.len() {
        for _ in 0..LONGEST_DETOUR {
            let target = function.edges[index].target;
            match function.insts_of(target) {
                _ if placements.get(target as usize).is_some_and(|placement| placement.framing == Framing::Builds) => {
                    break;
                }
                [only] if only.opcode == opcode::JUMP && function.blocks[target as usize].label.is_none() => {
                    function.edges[index].target = function.edges_of(target)[0].target;
                }
                _ => break,
            }
        }
    }
}
