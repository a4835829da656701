//! How a wave runs a function whose lanes may take different paths.
//!
//! The wave visits the blocks in one order, and goes back only from a loop's latch to its header. An edge is *direct*
//! if the wave can take it at once. Otherwise its lanes are *parked* in a mask of the target, which becomes a *stop*:
//! the wave passes no stop at which lanes may wait. A block runs only with at least one lane.

mod kills;
mod shape;
mod stops;
mod uniformity;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use lowr_codegen::Error;
use lowr_codegen::analysis::{Analysis, refill};
use lowr_ir::{Block, Function, Value};

pub use stops::Stop;
pub use uniformity::{Spread, is_scalar_load};

use crate::Subtarget;

pub const NOWHERE: u32 = u32::MAX;

/// A block in the wave's order. All the numbers are positions in that order.
#[derive(Clone, Copy)]
pub struct Place {
    pub block: Block,
    /// The header of the innermost loop round it. The block before a header leads only there.
    pub header: u32,
    /// For a header, the first block past its loop, and the header of the next loop round it.
    pub loop_end: u32,
    pub outer: u32,
    /// For a header: whether some lanes may leave the loop while others go round again.
    sheds_lanes: bool,
    /// The first block during which lanes may wait for this one.
    awaited_from: u32,
    /// The first later block for which lanes may wait while this one runs.
    pub next_stop: u32,
    /// Its edges to later blocks than this one park their lanes.
    pub reach: u32,
    /// The end of the innermost loop round it that sheds lanes.
    pub shed_end: u32,
    /// Whether lanes may come along different edges, or in different rounds of a loop, before it runs.
    is_mixed: bool,
    pub stop: Stop,
}

#[derive(Clone, Copy, Default)]
struct Fact {
    spread: Spread,
    escapes_at: u32,
    uses: u32,
    /// The position of the last block that uses it.
    last_use: u32,
}

#[derive(Default)]
pub struct Flow {
    pub places: Vec<Place>,
    positions: Vec<u32>,
    facts: Vec<Fact>,
    waiting: BinaryHeap<Reverse<u32>>,
    /// The exits at which lanes wait while a loop goes on, each after the position of that loop's header.
    early_exits: Vec<(u32, u32)>,
    cuts: Vec<u32>,
    shaper: shape::Shaper,
}

impl Flow {
    pub fn compute(
        &mut self,
        subtarget: &Subtarget,
        function: &mut Function,
        analysis: &mut Analysis,
    ) -> Result<(), Error> {
        self.shaper.run(function, analysis)?;
        self.order_blocks(function, analysis);
        self.count_uses(function);
        self.propagate(subtarget, function);
        self.plan_stops(function, &analysis.cfg);
        Ok(())
    }

    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.positions[block.index()]
    }

    #[inline]
    pub fn place(&self, position: u32) -> &Place {
        &self.places[position as usize]
    }

    #[inline]
    pub fn spread(&self, value: Value) -> Spread {
        self.facts[value.index()].spread
    }

    #[inline]
    pub fn is_divergent(&self, value: Value) -> bool {
        self.spread(value) == Spread::Divergent
    }

    /// If the value is used after a loop that lanes leave in different rounds, the first block past that loop.
    #[inline]
    pub fn escapes_at(&self, value: Value) -> u32 {
        self.facts[value.index()].escapes_at
    }

    #[inline]
    pub fn uses(&self, value: Value) -> u32 {
        self.facts[value.index()].uses
    }

    /// Whether the lanes at `position` may have come along different edges, or at different times.
    #[inline]
    pub fn is_mixed(&self, position: u32) -> bool {
        self.place(position).is_mixed
    }

    /// Whether the loop with this header holds the block at `position`.
    #[inline]
    pub fn encloses(&self, header: u32, position: u32) -> bool {
        (header..self.place(header).loop_end).contains(&position)
    }

    /// The order of the analysis, but with the exit last.
    fn order_blocks(&mut self, function: &Function, analysis: &Analysis) {
        let blocks =
            |ends: bool| analysis.cfg.order().iter().filter(move |&&block| function[block].edges.is_empty() == ends);
        refill(&mut self.positions, function.blocks.len(), NOWHERE);
        self.places.clear();
        for (position, &block) in (0..).zip(blocks(false).chain(blocks(true))) {
            self.positions[block.index()] = position;
            let (loops, heads) = (&analysis.loops, analysis.loops.headed_by(block));
            let parent = heads.and_then(|around| loops.all().get(around.parent.index()));
            self.places.push(Place {
                block,
                header: loops.innermost(block).map_or(NOWHERE, |around| self.positions[around.header.index()]),
                loop_end: heads.map_or(0, |around| position + around.blocks.len() as u32),
                outer: parent.map_or(NOWHERE, |around| self.positions[around.header.index()]),
                sheds_lanes: false,
                awaited_from: NOWHERE,
                next_stop: NOWHERE,
                reach: NOWHERE,
                shed_end: NOWHERE,
                is_mixed: false,
                stop: Stop::None,
            });
        }
    }

    fn count_uses(&mut self, function: &Function) {
        refill(&mut self.facts, function.insts.len(), Fact { escapes_at: NOWHERE, ..Fact::default() });
        let count = |facts: &mut [Fact], used: &[Value], position: usize| {
            for value in used {
                let fact = &mut facts[value.index()];
                (fact.uses, fact.last_use) = (fact.uses + 1, fact.last_use.max(position as u32));
            }
        };
        for (position, place) in self.places.iter().enumerate().rev() {
            for edge in function.edges_of(place.block) {
                count(&mut self.facts, function.edge_args(edge), position);
            }
            for value in function.values(place.block).rev() {
                if self.facts[value.index()].uses != 0 || function[value].has_effect() {
                    count(&mut self.facts, function.operands(&function[value]), position);
                }
            }
        }
    }
}
