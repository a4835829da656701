//! Turns a branch on a conjunction or disjunction of comparisons into a chain of branches.

use lowr_ir::{Block, Edge, Flags, Function, Op, Span, Value};

use super::{branch, edge_to, shareable, weighted_pair};
use crate::analysis::{Analysis, refill};

#[derive(Default)]
pub struct Chains {
    /// For each value of the block in hand, its uses there.
    uses: Vec<u32>,
    work: Vec<Link>,
}

/// A branch that is yet to be made, with its edges for true and false and how often they are taken.
struct Link {
    block: Block,
    condition: Value,
    edges: [(Edge, f64); 2],
}

/// `first`, and unless that leads to the edge numbered `shortcut`, `second`.
struct Junction {
    first: Value,
    second: Value,
    shortcut: usize,
}

fn junction(function: &Function, condition: Value) -> Option<Junction> {
    let inst = &function[condition];
    let [first, b, c] = inst.args;
    let (second, shortcut) = match inst.op {
        _ if inst.flags.contains(Flags::UNPREDICTABLE) => return None,
        Op::Or => (b, 0),
        Op::And => (b, 1),
        Op::Select if function.constant(b) == Some(1) => (c, 0),
        Op::Select if function.constant(c) == Some(0) => (b, 1),
        _ => return None,
    };
    let is_test = |value: Value| matches!(function[value].op, Op::ICmp | Op::FCmp | Op::And | Op::Or | Op::Select);
    (is_test(first) || is_test(second)).then_some(Junction { first, second, shortcut })
}

impl Chains {
    /// Edges may have got other targets since the analysis.
    pub fn split(&mut self, function: &mut Function, analysis: &Analysis) {
        for &block in analysis.cfg.order() {
            let terminator = function[function.terminator(block)];
            let (condition, local) = (terminator.args[0], function[block].insts);
            if terminator.op != Op::Branch
                || terminator.flags.contains(Flags::UNPREDICTABLE)
                || junction(function, condition).is_none()
            {
                continue;
            }
            self.count_uses(function, block);
            if self.splits(function, condition, local).is_some() {
                let edges = [0, 1].map(|index| function[block].edges.start as usize + index);
                let edges = edges.map(|edge| (function.edges[edge], f64::from(analysis.probability(edge))));
                self.work.push(Link { block, condition, edges });
                self.make_links(function, block, local);
            }
        }
    }

    fn count_uses(&mut self, function: &Function, block: Block) {
        let local = function[block].insts;
        refill(&mut self.uses, local.len(), 0);
        let operands = function.insts[local.range()].iter().flat_map(|inst| function.operands(inst));
        for value in operands.chain(function.edges_of(block).iter().flat_map(|edge| function.edge_args(edge))) {
            if let Some(count) = self.uses.get_mut(value.0.wrapping_sub(local.start) as usize) {
                *count += 1;
            }
        }
    }

    /// A condition from another block has been computed already, perhaps outside a loop.
    fn splits(&self, function: &Function, condition: Value, local: Span) -> Option<Junction> {
        let uses = self.uses.get(condition.0.wrapping_sub(local.start) as usize);
        junction(function, condition).filter(|_| uses == Some(&1))
    }

    fn make_links(&mut self, function: &mut Function, head: Block, local: Span) {
        while let Some(Link { block, condition, mut edges }) = self.work.pop() {
            if let Some(Junction { first, second, shortcut }) = self.splits(function, condition, local) {
                edges[shortcut] = (shareable(function, edges[shortcut].0), edges[shortcut].1 / 2.0);
                let next = function.create_block();
                self.work.push(Link { block: next, condition: second, edges });
                edges[1 - shortcut] = (edge_to(next), edges[0].1 + edges[1].1);
                self.work.push(Link { block, condition: first, edges });
            } else if block == head {
                let (terminator, span) = (function.terminator(head), function[head].edges);
                function[terminator] = branch(condition);
                function.edges[span.range()].copy_from_slice(&weighted_pair(edges));
            } else {
                function.begin_block(block);
                function.terminate(branch(condition), weighted_pair(edges));
            }
        }
    }
}
