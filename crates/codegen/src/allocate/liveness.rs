//! Which values are live into each block, found by walking up from their uses.

use std::ops::Range;

use lowr_ir::Span;

use crate::group;
use crate::mir::{InstFlags, MFunction, NO_BLOCK, Predecessors, VReg};

/// The values share a budget of live-in entries, so that time stays linear. An entry takes 32 bytes, hence the ceiling.
const ENTRIES_PER_INSTRUCTION: usize = 48;
const FREE_ENTRIES: usize = 100_000;
const MOST_SHARED_ENTRIES: usize = 1 << 22;
/// What a value may take once the budget is spent, so that only long lives are left in memory.
const OWN_ENTRIES: usize = 16;
const NO_EXPOSURE: u32 = u32::MAX;

/// Instruction `p` reads at point `2p` and writes at `2p + 1`. Both ends count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub first: u32,
    pub last: u32,
}

impl Interval {
    pub const WHOLE: Self = Self { first: 0, last: u32::MAX };

    #[inline]
    pub fn cover(&mut self, other: Self) {
        *self = Self { first: self.first.min(other.first), last: self.last.max(other.last) };
    }
}

#[derive(Clone, Copy)]
pub struct Life {
    pub block: u32,
    /// Covers every point at which the value's stack slot may be in use.
    pub extent: Interval,
    /// The exact intervals, for parameters and arguments of blocks: a span of `Liveness::intervals`.
    pub intervals: Span,
    /// Passes between blocks in its slot, and is in no live-in list but that of its own block.
    pub in_memory: bool,
    pub is_param: bool,
    is_arg: bool,
    latest_exposure: u32,
}

/// The uses of a value in one block whose instructions do not define it.
#[derive(Clone, Copy)]
pub struct Exposure {
    pub vreg: VReg,
    pub block: u32,
    /// How many of them are operands rather than arguments of edges.
    pub reads: u32,
    last_point: u32,
    previous: u32,
}

#[derive(Clone, Copy, Default)]
struct Marks {
    live_in: VReg,
    live_out: VReg,
    last_point: u32,
    end_point: u32,
}

#[derive(Default)]
pub struct Liveness {
    pub lives: Vec<Life>,
    pub intervals: Vec<Interval>,
    /// The live-in lists of all blocks. A block's parameters count as live into it if they are used.
    pub entries: Vec<VReg>,
    /// How many calls each block makes.
    pub calls: Vec<u32>,
    entry_starts: Vec<u32>,
    exposures: Vec<Exposure>,
    exposure_starts: Vec<u32>,
    found: Vec<(u32, VReg)>,
    marks: Vec<Marks>,
    /// The blocks that one value is live into, with room for all and one more.
    queue: Vec<u32>,
}

impl Liveness {
    /// Indices into `entries`.
    #[inline]
    pub fn live_in(&self, block: u32) -> Range<usize> {
        self.entry_starts[block as usize] as usize..self.entry_starts[block as usize + 1] as usize
    }

    pub fn exposures(&self, blocks: Range<u32>) -> &[Exposure] {
        let [start, end] = [blocks.start, blocks.end].map(|block| self.exposure_starts[block as usize] as usize);
        &self.exposures[start..end]
    }

    #[inline(never)]
    pub fn compute(&mut self, function: &MFunction, predecessors: &Predecessors, optimize: bool) {
        self.scan(function);
        self.found.clear();
        self.intervals.clear();
        self.marks.clear();
        self.marks.extend(
            function.blocks.iter().map(|block| Marks { end_point: 2 * block.insts.end - 1, ..Marks::default() }),
        );
        self.queue.resize(function.blocks.len() + 1, 0);
        let shared = (FREE_ENTRIES + ENTRIES_PER_INSTRUCTION * function.insts.len()).min(MOST_SHARED_ENTRIES);
        let (mut budget, own) = if optimize { (shared, OWN_ENTRIES) } else { (0, 0) };
        for vreg in (0..self.lives.len()).map(VReg::new) {
            budget = budget.max(own);
            let (life, start) = (self.lives[vreg.index()], self.found.len());
            if life.latest_exposure != NO_EXPOSURE && !self.mark(function, predecessors, vreg, &mut budget) {
                self.found.extend(life.is_param.then_some((life.block, vreg)));
                self.lives[vreg.index()] = Life { in_memory: true, extent: Interval::WHOLE, ..life };
            } else if optimize && (life.is_param || life.is_arg) {
                self.collect_intervals(function, vreg, life, self.found.len() - start);
            }
        }
        // A parameter's slot is written on the edges.
        for edge in function.edges.iter().filter(|edge| !edge.args.is_empty()) {
            let point = 2 * function.blocks[edge.source as usize].insts.end - 1;
            for Life { extent, .. } in &mut self.lives[function.blocks[edge.target as usize].params.range()] {
                extent.cover(Interval { first: point, last: point });
            }
        }
        group::by_key(self.found.iter().copied(), function.blocks.len(), &mut self.entry_starts, &mut self.entries);
    }

    /// Finds each value's definition and exposures. Leaves in `extent` the part of its life within its own block.
    #[inline(never)]
    fn scan(&mut self, function: &MFunction) {
        let life = Life {
            block: NO_BLOCK,
            extent: Interval::default(),
            intervals: Span::default(),
            in_memory: false,
            is_param: false,
            is_arg: false,
            latest_exposure: NO_EXPOSURE,
        };
        let scope = |recipe: u32| function.recipes.get(recipe as usize).map_or(NO_BLOCK, |recipe| recipe.scope);
        self.lives.clear();
        self.lives.extend(function.vregs.iter().map(|info| Life { block: scope(info.recipe), ..life }));
        self.exposures.clear();
        self.exposure_starts.clear();
        self.calls.clear();
        for (number, block) in function.block_numbers().zip(&function.blocks) {
            self.exposure_starts.push(self.exposures.len() as u32);
            let extent = Interval { first: 2 * block.insts.start, last: 2 * block.insts.start };
            self.lives[block.params.range()].fill(Life { block: number, extent, is_param: true, ..life });
            let mut calls = 0;
            for (position, inst) in (block.insts.start..).zip(function.insts_of(number)) {
                calls += u32::from(inst.flags.contains(InstFlags::CALL));
                for operand in function.operands_of(inst) {
                    if operand.is_use() {
                        self.note_use(operand.vreg, number, 2 * position, 1);
                    } else {
                        let life = &mut self.lives[operand.vreg.index()];
                        life.block = number;
                        life.extent = Interval { first: 2 * position + 1, last: 2 * position + 1 };
                    }
                }
            }
            self.calls.push(calls);
            for edge in function.edges_of(number) {
                for &arg in &function.args[edge.args.range()] {
                    self.lives[arg.index()].is_arg = true;
                    self.note_use(arg, number, 2 * block.insts.end - 1, 0);
                }
            }
        }
        self.exposure_starts.push(self.exposures.len() as u32);
    }

    #[inline]
    fn note_use(&mut self, vreg: VReg, block: u32, point: u32, reads: u32) {
        let life = &mut self.lives[vreg.index()];
        debug_assert!(life.block != NO_BLOCK, "{vreg} is used before it is defined");
        if life.block == block {
            life.extent.last = point;
            if !life.is_param {
                return;
            }
        }
        match self.exposures.get_mut(life.latest_exposure as usize) {
            Some(exposure) if exposure.block == block => {
                exposure.last_point = point;
                exposure.reads += reads;
            }
            _ => {
                let previous = std::mem::replace(&mut life.latest_exposure, self.exposures.len() as u32);
                self.exposures.push(Exposure { vreg, block, reads, last_point: point, previous });
            }
        }
    }

    /// Adds to `found` the blocks that `vreg` is live into. Fails when the budget is spent.
    #[inline(never)]
    fn mark(&mut self, function: &MFunction, predecessors: &Predecessors, vreg: VReg, budget: &mut usize) -> bool {
        let Life { block: home, is_param, mut extent, mut latest_exposure, .. } = self.lives[vreg.index()];
        let (marks, queue, edges) = (&mut self.marks[..], &mut self.queue[..], &function.edges[..]);
        let (mut next, mut count) = (0, 0);
        while let Some(&Exposure { block, last_point, previous, .. }) = self.exposures.get(latest_exposure as usize) {
            (marks[block as usize].live_in, marks[block as usize].last_point) = (vreg, last_point);
            (queue[count], count) = (block, count + 1);
            extent.last = extent.last.max(last_point);
            latest_exposure = previous;
        }
        if !is_param {
            marks[home as usize].live_in = vreg;
        }
        while next < count {
            let block = queue[next];
            next += 1;
            if block == home {
                continue;
            }
            let entries = predecessors.of(block);
            *budget = budget.saturating_sub(entries.len());
            if *budget == 0 {
                return false;
            }
            for &edge in entries {
                let source = edges[edge as usize].source;
                let marks = &mut marks[source as usize];
                queue[count] = source;
                count += usize::from(marks.live_in != vreg);
                (marks.live_in, marks.live_out) = (vreg, vreg);
                extent.last = extent.last.max(marks.end_point);
            }
        }
        self.found.extend(queue[..count].iter().map(|&block| (block, vreg)));
        self.lives[vreg.index()].extent = extent;
        true
    }

    /// `life` is as `scan` left it, and the value's blocks are the first `count` of `queue`.
    fn collect_intervals(&mut self, function: &MFunction, vreg: VReg, life: Life, count: usize) {
        self.queue[..count].sort_unstable();
        let end_of = |block: u32, last_use: u32| {
            let marks = &self.marks[block as usize];
            if marks.live_out == vreg { marks.end_point } else { last_use }
        };
        let first_interval = self.intervals.len();
        let mut open = Interval { last: end_of(life.block, life.extent.last), ..life.extent };
        for &block in self.queue[..count].iter().filter(|&&block| block != life.block) {
            let first = 2 * function.blocks[block as usize].insts.start;
            if first != open.last + 1 {
                self.intervals.push(open);
                open.first = first;
            }
            open.last = end_of(block, self.marks[block as usize].last_point);
        }
        self.intervals.push(open);
        self.lives[vreg.index()].intervals = Span::new(first_interval, self.intervals.len());
    }
}
