//! Natural loops. A cycle with several entries is no loop.

use std::ops::Index;

use lowr_ir::{Block, Cfg, Function, Span};

use super::refill;

lowr_ir::id!(LoopId, "loop");

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub header: Block,
    pub parent: LoopId,
    /// 1 for an outermost loop.
    pub depth: u32,
    pub is_innermost: bool,
    /// Where the blocks of the loop, and of those within it, lie in `Cfg::order`.
    pub blocks: Span,
}

impl Loop {
    #[inline]
    pub fn contains(&self, cfg: &Cfg, block: Block) -> bool {
        (self.blocks.start..self.blocks.end).contains(&cfg.position(block))
    }
}

#[derive(Default)]
pub struct Loops {
    loops: Vec<Loop>,
    of_block: Vec<LoopId>,
    /// The outermost loop found so far round each loop, as a union-find forest.
    outermost: Vec<LoopId>,
    work: Vec<Block>,
}

impl Index<LoopId> for Loops {
    type Output = Loop;

    #[inline]
    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id.index()]
    }
}

impl Loops {
    /// Each loop comes before those that contain it.
    #[inline]
    pub fn all(&self) -> &[Loop] {
        &self.loops
    }

    /// The innermost loop that holds the block, or `NONE`.
    #[inline]
    pub fn of(&self, block: Block) -> LoopId {
        self.of_block[block.index()]
    }

    #[inline]
    pub fn innermost(&self, block: Block) -> Option<&Loop> {
        self.loops.get(self.of(block).index())
    }

    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<&Loop> {
        self.innermost(block).filter(|found| found.header == block)
    }

    pub(super) fn compute(&mut self, function: &Function, cfg: &mut Cfg) {
        self.loops.clear();
        self.outermost.clear();
        self.work.clear();
        refill(&mut self.of_block, function.blocks.len(), LoopId::NONE);
        for &header in cfg.order().iter().rev() {
            let sources = cfg.predecessors(header).iter().map(|predecessor| predecessor.block);
            self.work.extend(sources.filter(|&source| cfg.dominates(header, source)));
            if !self.work.is_empty() {
                self.discover(cfg, header);
            }
        }
        if !self.loops.is_empty() {
            self.gather_blocks(cfg);
        }
    }

    /// Walks back from the latches in `work`. Leaves the number of blocks in `Loop::blocks`.
    fn discover(&mut self, cfg: &Cfg, header: Block) {
        let id = LoopId::new(self.loops.len());
        let mut found = Loop { header, parent: LoopId::NONE, depth: 1, is_innermost: true, blocks: Span::new(0, 1) };
        self.outermost.push(id);
        self.of_block[header.index()] = id;
        while let Some(mut block) = self.work.pop() {
            if self.of(block).is_none() {
                self.of_block[block.index()] = id;
                found.blocks.end += 1;
            } else {
                let inner = self.find_outermost(self.of(block));
                if inner == id {
                    continue;
                }
                self.outermost[inner.index()] = id;
                self.loops[inner.index()].parent = id;
                found.is_innermost = false;
                found.blocks.end += self[inner].blocks.end;
                block = self[inner].header;
            }
            self.work.extend(cfg.predecessors(block).iter().map(|predecessor| predecessor.block));
        }
        self.loops.push(found);
    }

    fn find_outermost(&mut self, mut id: LoopId) -> LoopId {
        while self.outermost[id.index()] != id {
            self.outermost[id.index()] = self.outermost[self.outermost[id.index()].index()];
            id = self.outermost[id.index()];
        }
        id
    }

    /// Reorders the blocks so that those of each loop are adjacent.
    fn gather_blocks(&mut self, cfg: &mut Cfg) {
        refill(&mut self.work, cfg.order().len(), Block::NONE);
        let mut outside = 0;
        for &block in cfg.order() {
            let id = self.of(block);
            let heads = self.headed_by(block).copied();
            let (around, size) = heads.map_or((id, 1), |found| (found.parent, found.blocks.end));
            let next = if around.is_none() { &mut outside } else { &mut self.loops[around.index()].blocks.end };
            let position = std::mem::replace(next, *next + size);
            self.work[position as usize] = block;
            if heads.is_some() {
                self.loops[id.index()].blocks = Span { start: position, end: position + 1 };
                self.loops[id.index()].depth += self.loops.get(around.index()).map_or(0, |parent| parent.depth);
            }
        }
        cfg.reorder(&mut self.work);
    }
}
