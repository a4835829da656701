//! Which record describes some bits of a variable at a point, by the control flow as it was read.

use std::ops::Range;

use lowr_ir::debug::{Point, Trace};
use lowr_ir::{Block, Cfg};

use crate::analysis::refill;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// No path has been seen yet.
    Open,
    Record(u32),
    Unknown,
}

#[derive(Clone, Copy)]
struct BlockState {
    /// The rounds in which `entry` and `last` were set.
    rounds: [u32; 2],
    entry: State,
    last: u32,
}

/// Only the blocks between the records and the points that are asked for are visited.
#[derive(Default)]
pub struct Flow {
    homes: Vec<Block>,
    blocks: Vec<BlockState>,
    round: u32,
    /// In order of their points.
    records: Vec<(Point, u32)>,
    /// Dominates all the records.
    top: Block,
    region: Vec<Block>,
    /// The blocks and edges that have been visited.
    pub work: usize,
}

impl Flow {
    pub fn reset(&mut self, trace: &Trace) {
        self.homes.clear();
        for (block, end) in trace.block_starts.iter().skip(1).enumerate() {
            self.homes.resize(end.index(), Block::new(block));
        }
        refill(&mut self.blocks, 0, BlockState { rounds: [0; 2], entry: State::Unknown, last: 0 });
        (self.round, self.work) = (0, 0);
    }

    pub fn home(&self, point: Point) -> Option<Block> {
        self.homes.get(point.index()).copied()
    }

    /// `records` are pairs of a point and the caller's number, in order.
    pub fn start(&mut self, cfg: &Cfg, records: impl Iterator<Item = (Point, u32)>) {
        (self.round, self.top) = (self.round + 1, Block::NONE);
        self.records.clear();
        for (point, number) in records {
            let Some(block) = self.home(point).filter(|&block| cfg.is_reachable(block)) else { continue };
            self.top = if self.top.is_none() { block } else { cfg.common_dominator(self.top, block) };
            self.records.push((point, number));
            let round = self.round;
            let state = self.state(block);
            (state.rounds[1], state.last) = (round, number);
        }
    }

    fn state(&mut self, block: Block) -> &mut BlockState {
        if self.blocks.len() <= block.index() {
            self.blocks.resize(block.index() + 1, BlockState { rounds: [0; 2], entry: State::Unknown, last: 0 });
        }
        &mut self.blocks[block.index()]
    }

    /// The record that holds just before the point, and the points around it for which that is so too.
    pub fn at(
        &mut self,
        trace: &Trace,
        cfg: &Cfg,
        point: Point,
        is_same: impl Fn(u32, u32) -> bool,
    ) -> (Option<u32>, Range<u32>) {
        let Some(block) = self.home(point).filter(|_| self.top.is_some()) else {
            return (None, point.0..point.0.saturating_add(1));
        };
        let [first, end] = [0, 1].map(|next| trace.block_starts[block.index() + next]);
        let index = self.records.partition_point(|record| record.0 <= point);
        let end = self.records.get(index).map_or(end, |next| next.0.min(end));
        match self.records[..index].last() {
            Some(&(start, number)) if start >= first => (Some(number), start.0..end.0),
            _ => (self.on_entry(cfg, block, is_same), first.0..end.0),
        }
    }

    fn on_entry(&mut self, cfg: &Cfg, block: Block, is_same: impl Fn(u32, u32) -> bool) -> Option<u32> {
        if !self.is_below_top(cfg, block) {
            return None;
        }
        let &(last, number) = self.records.last()?;
        if self.home(last) == Some(self.top) && self.home(self.records[0].0) == Some(self.top) {
            return Some(number);
        }
        if self.state(block).rounds[0] != self.round {
            self.find_region(cfg, block);
            while self.sweep(cfg, &is_same) {}
        }
        if let State::Record(number) = self.state(block).entry { Some(number) } else { None }
    }

    fn is_below_top(&self, cfg: &Cfg, block: Block) -> bool {
        block != self.top && cfg.is_reachable(block) && cfg.dominates(self.top, block)
    }

    /// Collects the unsettled blocks that lead to `block` past no record.
    fn find_region(&mut self, cfg: &Cfg, block: Block) {
        let (round, mut next) = (self.round, 0);
        refill(&mut self.region, 1, block);
        self.state(block).rounds[0] = round;
        while let Some(&block) = self.region.get(next) {
            next += 1;
            let is_open = self.is_below_top(cfg, block);
            self.state(block).entry = if is_open { State::Open } else { State::Unknown };
            for from in cfg.predecessors(block).iter().filter(|_| is_open) {
                let state = self.state(from.block);
                if state.rounds[1] != round && std::mem::replace(&mut state.rounds[0], round) != round {
                    self.region.push(from.block);
                }
            }
        }
        self.region.sort_unstable_by_key(|&block| cfg.position(block));
    }

    /// Tells whether anything changed.
    fn sweep(&mut self, cfg: &Cfg, is_same: impl Fn(u32, u32) -> bool) -> bool {
        let mut is_changed = false;
        for &block in &self.region {
            let mut entry = self.blocks[block.index()].entry;
            for from in cfg.predecessors(block) {
                self.work += 1;
                if entry == State::Unknown {
                    break;
                }
                let from = &self.blocks[from.block.index()];
                entry = match (entry, if from.rounds[1] == self.round { State::Record(from.last) } else { from.entry })
                {
                    (State::Open, only) | (only, State::Open) => only,
                    (State::Record(one), State::Record(other)) if one == other || is_same(one, other) => entry,
                    _ => State::Unknown,
                };
            }
            is_changed |= std::mem::replace(&mut self.blocks[block.index()].entry, entry) != entry;
        }
        is_changed
    }
}
