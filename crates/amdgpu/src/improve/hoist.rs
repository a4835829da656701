//! Moves out of loops what selection has put there and no round changes: constants, copies and parts of addresses.

use lowr_codegen::analysis::refill;
use lowr_ir::Span;

use crate::flow::NOWHERE;
use crate::mir::{Bank, Body, Life, NodeFlags, NodeId, Part};

/// How many scalar and vector registers one loop may give to what leaves it.
const ALLOWANCE: [u32; 2] = [40, 12];

#[derive(Default)]
pub struct Hoister {
    /// For each cell, the block that defines it.
    pub(super) homes: Vec<u32>,
    /// For each header, the registers that it has given.
    spent: Vec<[u32; 2]>,
    /// Each node that moves, after the block that it goes to.
    pub(super) moved: Vec<(u32, NodeId)>,
    pub(super) order: Vec<NodeId>,
}

impl Hoister {
    pub fn run(&mut self, code: &mut Body) {
        if code.blocks.iter().all(|block| block.loop_end == 0) {
            return;
        }
        self.begin(code);
        refill(&mut self.spent, code.blocks.len(), [0; 2]);
        for (number, block) in (0..).zip(&code.blocks) {
            let mut position = block.nodes.start as usize;
            while position < block.nodes.end as usize {
                let unit = code.unit(&code.order, position, block.nodes.end as usize);
                position = unit.end;
                let nodes = &code.order[unit.clone()];
                let home = (block.header != NOWHERE).then(|| self.destination(code, nodes, number)).flatten();
                nodes
                    .iter()
                    .flat_map(|&node| code.cells_of(node, false))
                    .for_each(|cell| self.homes[cell.index()] = home.unwrap_or(number));
                if let Some(home) = home {
                    self.moved.extend(nodes.iter().map(|&node| (home, node)));
                    self.order[unit].fill(NodeId::NONE);
                }
            }
        }
        self.finish(code);
    }

    pub(super) fn begin(&mut self, code: &Body) {
        refill(&mut self.homes, code.cells.len(), 0);
        self.moved.clear();
        self.order.clone_from(&code.order);
    }

    /// Puts the moved nodes last in their new blocks, before the code that leaves those.
    pub(super) fn finish(&mut self, code: &mut Body) {
        self.moved.sort_by_key(|each| each.0);
        let mut moved = self.moved.iter().peekable();
        code.order.clear();
        for number in 0..code.blocks.len() {
            let start = code.order.len();
            for &node in self.order[code.blocks[number].nodes.range()].iter().filter(|node| node.is_some()) {
                while let Some(each) =
                    moved.next_if(|each| each.0 as usize == number && code[node].has(NodeFlags::ENDING))
                {
                    code.order.push(each.1);
                }
                code.order.push(node);
            }
            code.blocks[number].nodes = Span::new(start, code.order.len());
        }
    }

    /// The block before the outermost loop that the unit may leave.
    fn destination(&mut self, code: &Body, nodes: &[NodeId], block: u32) -> Option<u32> {
        let (mut latest, mut cost) = (0, [0; 2]);
        for &node in nodes {
            if !code[node].is_pure() {
                return None;
            }
            for operand in code.operands_of(node) {
                for part in code.parts_of(operand.parts) {
                    match *part {
                        Part::Cell(cell) if code[cell].life != Life::Value => return None,
                        Part::Cell(cell) if operand.is_use() => latest = latest.max(self.homes[cell.index()]),
                        Part::Cell(cell) if code[cell].bank != Bank::Flag => {
                            cost[usize::from(code[cell].bank != Bank::Scalar)] += 1
                        }
                        Part::Fixed(_) => return None,
                        _ => {}
                    }
                }
            }
        }
        let (mut header, mut home) = (code.blocks[block as usize].header, None);
        let mut frequency = code.blocks[block as usize].frequency;
        while header != NOWHERE && header > latest && code.blocks[header as usize - 1].frequency < frequency {
            let spent = &mut self.spent[header as usize];
            if (0..2).any(|bank| cost[bank] > 0 && spent[bank] + cost[bank] > ALLOWANCE[bank]) {
                break;
            }
            *spent = [spent[0] + cost[0], spent[1] + cost[1]];
            (home, frequency) = (Some(header - 1), code.blocks[header as usize - 1].frequency);
            header = code.blocks[header as usize].outer;
        }
        home
    }
}
