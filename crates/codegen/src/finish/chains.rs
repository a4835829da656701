//! Block order, after Pettis and Hansen: the most valuable edges become fall-throughs first.

use crate::mir::{MFunction, NO_BLOCK, opcode};

/// Falling through in place of a jump saves an instruction, and not only a taken branch.
const JUMP_BONUS: f32 = 3.0;
/// A loop that ends in its test is best left as it is.
const BACK_BRANCH_DISCOUNT: f32 = 0.45;
/// A chain that runs less often than this, beside its loop or function, goes to the end.
const COLD: f32 = 1.0 / 200.0;

#[derive(Clone, Copy)]
struct Link {
    next: u32,
    has_previous: bool,
    /// For the first or last block of a chain, the other of the two.
    far_end: u32,
    /// Where the block would go if chains did not matter.
    position: u32,
}

#[derive(Default)]
pub struct Chains {
    links: Vec<Link>,
    /// Sort key and edge.
    edges: Vec<u64>,
    heads: Vec<(bool, u32, u32)>,
}

impl Chains {
    /// Reorders `order`, which holds the reachable blocks, each after one of its predecessors.
    pub fn arrange(&mut self, function: &MFunction, order: &mut Vec<u32>) {
        self.links.clear();
        self.links.extend(function.block_numbers().map(|block| Link {
            next: NO_BLOCK,
            has_previous: false,
            far_end: block,
            position: block,
        }));
        self.rank_edges(function, order);
        for &key in &self.edges {
            let edge = &function.edges[key as u32 as usize];
            let (from, to) = (self.links[edge.source as usize], self.links[edge.target as usize]);
            if from.next == NO_BLOCK && !to.has_previous && from.far_end != edge.target {
                self.links[edge.source as usize].next = edge.target;
                self.links[edge.target as usize].has_previous = true;
                self.links[from.far_end as usize].far_end = to.far_end;
                self.links[to.far_end as usize].far_end = from.far_end;
            }
        }

        let links = &self.links;
        let chain = |head: u32| {
            std::iter::successors(Some(head), |&block| {
                Some(links[block as usize].next).filter(|&next| next != NO_BLOCK)
            })
        };
        let is_cold = |block: u32| {
            let block = &function.blocks[block as usize];
            block.frequency
                < COLD * function.blocks.get(block.header as usize).map_or(1.0, |header| header.frequency.min(1.0))
        };
        self.heads.clear();
        self.heads.extend(order.iter().filter(|&&block| !links[block as usize].has_previous).map(|&head| {
            let position = chain(head).map(|block| links[block as usize].position).min().unwrap_or(0);
            (head != 0 && chain(head).all(is_cold), position, head)
        }));
        self.heads.sort_unstable();
        order.clear();
        order.extend(self.heads.iter().flat_map(|&(_, _, head)| chain(head)));
    }

    fn rank_edges(&mut self, function: &MFunction, order: &[u32]) {
        self.edges.clear();
        for &block in order {
            let edges = function.blocks[block as usize].edges;
            let invokes = function.insts_of(block).last().is_some_and(|inst| inst.opcode == opcode::INVOKE);
            for index in edges.range() {
                let edge = &function.edges[index];
                let is_added = edge.target >= function.selected_blocks;
                if is_added {
                    self.links[edge.target as usize].position = self.links[block as usize].position;
                }
                let goes_back = !is_added && edge.target <= self.links[block as usize].position;
                let factor = match edges.len() {
                    1 => JUMP_BONUS,
                    2 if invokes && index == edges.start as usize => JUMP_BONUS,
                    2 if invokes => continue,
                    2 if goes_back => BACK_BRANCH_DISCOUNT,
                    2 => 1.0,
                    _ => continue,
                };
                // Equal weights keep the order of the source.
                let weight = (function.edge_frequency(edge) * factor).to_bits() >> 8;
                let nearness = edge.target.abs_diff(block).min(255);
                self.edges.push(u64::from(!weight << 8 | nearness) << 32 | index as u64);
            }
        }
        self.edges.sort_unstable();
    }
}
