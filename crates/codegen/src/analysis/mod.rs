//! The shape of a function's control flow: order, dominators, loops and frequencies.

mod frequency;
mod loops;
mod probability;

use lowr_ir::{Block, Cfg, Function};

pub use loops::{Loop, LoopId, Loops};
pub use probability::chance_of_true;

/// Holds until a stage changes the blocks or edges.
#[derive(Default)]
pub struct Analysis {
    /// Its order keeps the blocks of each loop together, with the header first.
    pub cfg: Cfg,
    pub loops: Loops,
    /// Saves the time for estimates: every block then counts as running once.
    pub is_level: bool,
    probabilities: probability::Probabilities,
    frequencies: frequency::Frequencies,
}

impl Analysis {
    pub fn compute(&mut self, function: &Function) {
        self.cfg.compute(function);
        self.loops.compute(function, &mut self.cfg);
        if self.is_level {
            refill(&mut self.probabilities.of_edge, function.edges.len(), 0.5);
            return refill(&mut self.frequencies.of_block, function.blocks.len(), 1.0);
        }
        self.probabilities.compute(function, &self.cfg, &self.loops);
        self.frequencies.compute(function, &self.cfg, &self.loops, &self.probabilities.of_edge);
    }

    /// How often the block is expected to run in one call of the function.
    #[inline]
    pub fn frequency(&self, block: Block) -> f32 {
        self.frequencies.of_block[block.index()]
    }

    /// How likely the edge with this index in `Function::edges` is, once its block runs.
    #[inline]
    pub fn probability(&self, edge: usize) -> f32 {
        self.probabilities.of_edge[edge]
    }
}

/// Gives a reused buffer `length` copies of `value`.
#[inline]
pub fn refill<T: Clone>(buffer: &mut Vec<T>, length: usize, value: T) {
    make_room(buffer, length);
    buffer.resize(length, value);
}

/// Empties a reused buffer that is about to take `length` items. Growing it would copy its stale ones.
#[inline]
pub fn make_room<T>(buffer: &mut Vec<T>, length: usize) {
    buffer.clear();
    if buffer.capacity() < length {
        *buffer = Vec::new();
        buffer.reserve(length + length / 2);
    }
}
