//! Removes the nodes that nothing needs, and counts the readers of each cell.

use lowr_codegen::analysis::refill;
use lowr_ir::Span;

use crate::mir::{Body, Life, NodeFlags, NodeId};

#[derive(Default)]
pub struct Sweeper {
    pub uses: Vec<u32>,
    is_live: Vec<bool>,
    work: Vec<NodeId>,
}

impl Sweeper {
    pub fn run(&mut self, code: &mut Body) {
        refill(&mut self.uses, code.cells.len(), 0);
        refill(&mut self.is_live, code.nodes.len(), false);
        self.work.extend(code.order.iter().filter(|&&node| code[node].has(NodeFlags::KEPT)));
        while let Some(node) = self.work.pop() {
            if std::mem::replace(&mut self.is_live[node.index()], true) {
                continue;
            }
            for cell in code.cells_of(node, true) {
                self.uses[cell.index()] += 1;
                let mut def = code[cell].def;
                while self.uses[cell.index()] == 1 && def.is_some() {
                    self.work.push(def);
                    def =
                        if matches!(code[cell].life, Life::Param(_)) { NodeId(code[def].target) } else { NodeId::NONE };
                }
            }
        }
        let mut kept = 0;
        for block in 0..code.blocks.len() {
            let (start, mut has_lost_head) = (kept, false);
            for position in code.blocks[block].nodes.range() {
                let node = code.order[position];
                if !self.is_live[node.index()] {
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
}
