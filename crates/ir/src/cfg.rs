//! The control-flow graph: block order, predecessors and dominators.

use crate::{Block, Function, Span};

/// An edge, seen from its target.
#[derive(Clone, Copy, Debug, Default)]
pub struct Predecessor {
    pub block: Block,
    /// Indexes `Function::edges`.
    pub edge: u32,
}

#[derive(Clone, Copy, Default)]
struct Node {
    position: u32,
    predecessors: Span,
    idom: Block,
    /// The numbers of the blocks that this one dominates, in a preorder of the dominator tree.
    subtree: Span,
}

/// A block in the depth-first tree. Its fields are preorder numbers.
#[derive(Clone, Copy)]
struct Visit {
    block: Block,
    ancestor: u32,
    semi: u32,
    best: u32,
    idom: u32,
}

const UNREACHED: u32 = u32::MAX;

/// Covers the reachable blocks only.
#[derive(Default)]
pub struct Cfg {
    order: Vec<Block>,
    nodes: Vec<Node>,
    predecessors: Vec<Predecessor>,
    visits: Vec<Visit>,
    stack: Vec<(u32, u32)>,
}

impl Cfg {
    pub fn compute(&mut self, function: &Function) {
        self.search(function);
        self.collect_predecessors(function);
        self.find_dominators();
        self.number_dominator_tree();
        self.number_positions();
    }

    /// The blocks, each after its dominators and after all predecessors but those that close a cycle.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// Swaps in another order with the same properties.
    pub fn reorder(&mut self, order: &mut Vec<Block>) {
        std::mem::swap(&mut self.order, order);
        self.number_positions();
    }

    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.nodes[block.index()].position
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.position(block) != UNREACHED
    }

    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Predecessor] {
        &self.predecessors[self.nodes[block.index()].predecessors.range()]
    }

    /// The immediate dominator, which is `NONE` for the entry.
    #[inline]
    pub fn idom(&self, block: Block) -> Block {
        self.nodes[block.index()].idom
    }

    /// Every block dominates itself.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (subtree, number) = (self.dominated(above), self.dominated(below).start);
        subtree.start <= number && number < subtree.end
    }

    /// The preorder numbers, in the dominator tree, of the blocks that `block` dominates. Its own is the first.
    #[inline]
    pub fn dominated(&self, block: Block) -> Span {
        self.nodes[block.index()].subtree
    }

    pub fn common_dominator(&self, mut one: Block, other: Block) -> Block {
        while !self.dominates(one, other) {
            one = self.idom(one);
        }
        one
    }

    /// Leaves preorder numbers in `position`. Later edges go first, so that first edges lead in the reversed result.
    fn search(&mut self, function: &Function) {
        self.nodes.clear();
        self.nodes.resize(function.blocks.len(), Node { position: UNREACHED, ..Node::default() });
        self.order.clear();
        self.visits.clear();
        self.enter(function, Block::ENTRY, 0);
        while let Some((number, next_edge)) = self.stack.last_mut() {
            let block = self.visits[*number as usize].block;
            if *next_edge == function[block].edges.start {
                self.order.push(block);
                self.stack.pop();
                continue;
            }
            *next_edge -= 1;
            let (parent, target) = (*number, function.edges[*next_edge as usize].target);
            self.nodes[target.index()].predecessors.end += 1;
            if !self.is_reachable(target) {
                self.enter(function, target, parent);
            }
        }
        self.order.reverse();
    }

    #[inline]
    fn enter(&mut self, function: &Function, block: Block, parent: u32) {
        let number = self.visits.len() as u32;
        self.nodes[block.index()].position = number;
        self.visits.push(Visit { block, ancestor: parent, semi: number, best: number, idom: parent });
        self.stack.push((number, function[block].edges.end));
    }

    fn collect_predecessors(&mut self, function: &Function) {
        let mut total = 0;
        for node in &mut self.nodes {
            let count = node.predecessors.end;
            node.predecessors = Span { start: total, end: total };
            total += count;
        }
        self.predecessors.resize(total as usize, Predecessor::default());
        for &block in &self.order {
            for edge in function[block].edges.range() {
                let span = &mut self.nodes[function.edges[edge].target.index()].predecessors;
                self.predecessors[span.end as usize] = Predecessor { block, edge: edge as u32 };
                span.end += 1;
            }
        }
    }

    /// The semi-NCA algorithm of Georgiadis and Tarjan.
    fn find_dominators(&mut self) {
        for number in (1..self.visits.len()).rev() {
            let mut semi = self.visits[number].idom;
            for index in self.nodes[self.visits[number].block.index()].predecessors.range() {
                let source = self.position(self.predecessors[index].block);
                semi = semi.min(if source <= number as u32 { source } else { self.least_semi(source, number as u32) });
            }
            (self.visits[number].semi, self.visits[number].best) = (semi, semi);
        }
        for number in 1..self.visits.len() {
            let Visit { block, semi, mut idom, .. } = self.visits[number];
            while idom > semi {
                idom = self.visits[idom as usize].idom;
            }
            self.visits[number].idom = idom;
            self.nodes[block.index()].idom = self.visits[idom as usize].block;
        }
    }

    /// The least semidominator on the path up from `number` among the visits above `done`. Compresses that path.
    fn least_semi(&mut self, number: u32, done: u32) -> u32 {
        let mut top = number;
        while self.visits[top as usize].ancestor > done {
            self.stack.push((top, 0));
            top = self.visits[top as usize].ancestor;
        }
        let Visit { ancestor, mut best, .. } = self.visits[top as usize];
        while let Some((below, _)) = self.stack.pop() {
            let visit = &mut self.visits[below as usize];
            best = best.min(visit.best);
            (visit.ancestor, visit.best) = (ancestor, best);
        }
        best
    }

    fn number_dominator_tree(&mut self) {
        // `end` first counts the blocks of each subtree, and then hands out their numbers.
        for &block in self.order.iter().rev() {
            let node = &mut self.nodes[block.index()];
            node.subtree.end += 1;
            let (idom, size) = (node.idom, node.subtree.end);
            if idom.is_some() {
                self.nodes[idom.index()].subtree.end += size;
            }
        }
        self.nodes[Block::ENTRY.index()].subtree.end = 1;
        for &block in &self.order[1..] {
            let Node { idom, subtree, .. } = self.nodes[block.index()];
            let start = self.nodes[idom.index()].subtree.end;
            self.nodes[idom.index()].subtree.end += subtree.end;
            self.nodes[block.index()].subtree = Span { start, end: start + 1 };
        }
    }

    fn number_positions(&mut self) {
        for (position, block) in self.order.iter().enumerate() {
            self.nodes[block.index()].position = position as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Edge, Inst, Op, Type};

    fn reaches(function: &Function, goal: Block, avoiding: Block) -> bool {
        let (mut seen, mut work) = (vec![avoiding], vec![Block::ENTRY]);
        while let Some(block) = work.pop() {
            if !seen.contains(&block) {
                seen.push(block);
                work.extend(function.edges_of(block).iter().map(|edge| edge.target));
            }
        }
        seen[1..].contains(&goal)
    }

    #[test]
    fn dominance_is_being_on_every_path() {
        let (mut random, mut cfg) = (fastrand::Rng::with_seed(1), Cfg::default());
        for _ in 0..500 {
            let (mut function, count) = (Function::default(), random.u32(2..14));
            for _ in 0..count {
                let block = function.create_block();
                function.begin_block(block);
                let edges = (0..random.usize(1..4)).map(|_| Edge {
                    target: Block(random.u32(1..count)),
                    args: Span::default(),
                    weight: 0,
                });
                function.terminate(Inst::new(Op::Jump, Type::VOID, []), edges);
            }
            cfg.compute(&function);
            for &above in cfg.order() {
                for &below in cfg.order() {
                    assert_eq!(cfg.dominates(above, below), !reaches(&function, below, above));
                }
            }
        }
    }
}
