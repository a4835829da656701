//! Removes the nodes that nothing needs, and counts the readers of each cell.

use lowr_codegen::analysis::refill;
use lowr_ir::Span;

use crate::mir::{Body, Life, NodeFlags, NodeId};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Ahead,
    Passed,
    Needed,
}

#[derive(Default)]
pub struct Sweeper {
    pub uses: Vec<u32>,
    marks: Vec<Mark>,
    /// The nodes that turned out to be needed after the backward pass had left them behind.
    late: Vec<NodeId>,
}

impl Sweeper {
    pub fn run(&mut self, code: &mut Body) {
        refill(&mut self.uses, code.cells.len(), 0);
        refill(&mut self.marks, code.nodes.len(), Mark::Passed);
        code.order.iter().for_each(|node| self.marks[node.index()] = Mark::Ahead);
        for &node in code.order.iter().rev() {
            match self.marks[node.index()] == Mark::Needed || code[node].has(NodeFlags::KEPT) {
                true => self.keep(code, node),
                false => self.marks[node.index()] = Mark::Passed,
            }
        }
        while let Some(node) = self.late.pop() {
            self.keep(code, node);
        }
        let mut kept = 0;
        for block in 0..code.blocks.len() {
            let (start, mut has_lost_head) = (kept, false);
            for position in code.blocks[block].nodes.range() {
                let node = code.order[position];
                if self.marks[node.index()] != Mark::Needed {
                    has_lost_head |= !code[node].has(NodeFlags::GLUED);
                    continue;
                }
                if std::mem::take(&mut has_lost_head) {
                    code[node].flags -= NodeFlags::GLUED;
                }
                code.order[kept] = node;
                kept += 1;
            }
            code.blocks[block].nodes = Span::new(start, kept);
        }
        code.order.truncate(kept);
    }

    #[inline(always)]
    fn keep(&mut self, code: &Body, node: NodeId) {
        self.marks[node.index()] = Mark::Needed;
        code.cells_of(node, true).for_each(|cell| {
            self.uses[cell.index()] += 1;
            let mut def = code[cell].def;
            while def.is_some() {
                if std::mem::replace(&mut self.marks[def.index()], Mark::Needed) == Mark::Passed {
                    self.late.push(def);
                }
                let goes_on = matches!(code[cell].life, Life::Param(_)) && self.uses[cell.index()] == 1;
                def = if goes_on { NodeId(code[def].target) } else { NodeId::NONE };
            }
        });
    }
}
