//! Gives control flow the shape that selection wants. Works in place, by appending blocks.

mod chain;
mod clusters;
mod landings;
mod switch;

use lowr_ir::{Block, Edge, Function, Inst, Op, Span, Type, Value};

use crate::analysis::Analysis;
use crate::{Context, Tuning};

#[derive(Default)]
pub struct Branches {
    switches: switch::Switches,
    chains: chain::Chains,
}

impl Branches {
    /// Returns whether blocks or edges changed.
    pub fn run(&mut self, tuning: &Tuning, context: &Context, function: &mut Function, analysis: &Analysis) -> bool {
        let blocks = function.blocks.len();
        if context.optimizes(function) {
            landings::add_landings(function, analysis);
            if !tuning.branches_diverge {
                self.chains.split(function, analysis);
            }
        }
        for &block in analysis.cfg.order() {
            if function[function.terminator(block)].op == Op::Switch {
                let limits = clusters::Limits::new(tuning, context, function);
                self.switches.lower(function, analysis, block, limits);
            }
        }
        function.blocks.len() != blocks
    }
}

fn edge_to(target: Block) -> Edge {
    Edge { target, args: Span::default(), weight: 0 }
}

/// `edge` as one that is taken `part` times in `whole`.
fn weighted(edge: Edge, part: f64, whole: f64) -> Edge {
    Edge { weight: ((part / whole * f64::from(1 << 30)) as u32).max(1), ..edge }
}

fn weighted_pair([(yes, taken), (no, not_taken)]: [(Edge, f64); 2]) -> [Edge; 2] {
    [weighted(yes, taken, taken + not_taken), weighted(no, not_taken, taken + not_taken)]
}

fn jump() -> Inst {
    Inst::new(Op::Jump, Type::VOID, [])
}

fn branch(condition: Value) -> Inst {
    Inst::new(Op::Branch, Type::VOID, [condition])
}

/// An edge that may be used many times. Arguments get a block of their own, so that they are passed in one place.
fn shareable(function: &mut Function, edge: Edge) -> Edge {
    if edge.args.is_empty() {
        return edge;
    }
    let block = function.create_block();
    function.begin_block(block);
    function.terminate(jump(), [edge]);
    edge_to(block)
}
