//! How likely each edge is: from the profile where there is one, and else from the look of the code.

use lowr_ir::{Block, CallFlags, Cfg, Flags, FloatCond, Function, IntCond, Op};

use super::{Loops, refill};

// How readily control enters a block, beside an ordinary one.
const UNREACHABLE: f32 = 1.0 / (1 << 20) as f32;
const COLD: f32 = 1.0 / 16.0;
const LOOP_EXIT: f32 = 1.0 / 31.0;

const LIKELY: f32 = 0.625;

#[derive(Default)]
pub struct Probabilities {
    pub of_edge: Vec<f32>,
    appeal: Vec<f32>,
}

impl Probabilities {
    pub fn compute(&mut self, function: &Function, cfg: &Cfg, loops: &Loops) {
        refill(&mut self.of_edge, function.edges.len(), 0.0);
        refill(&mut self.appeal, function.blocks.len(), 1.0);
        for &block in cfg.order().iter().rev() {
            let edges = function.edges_of(block);
            let weights = &mut self.of_edge[function[block].edges.range()];
            let mut appeal: f32 = if edges.is_empty() { 1.0 } else { 0.0 };
            let around = loops.innermost(block);
            for (weight, edge) in weights.iter_mut().zip(edges) {
                let exits = around.is_some_and(|around| !around.contains(cfg, edge.target));
                *weight = self.appeal[edge.target.index()] * if exits { LOOP_EXIT } else { 1.0 };
                appeal = appeal.max(self.appeal[edge.target.index()]);
            }
            if function[function.terminator(block)].op == Op::Invoke {
                weights.copy_from_slice(&[1.0, UNREACHABLE]);
                appeal = self.appeal[edges[0].target.index()];
            } else if edges.iter().any(|edge| edge.weight != 0) {
                weights.iter_mut().zip(edges).for_each(|(weight, edge)| *weight = (edge.weight as f32).max(1e-3));
            } else {
                guess(function, block, weights);
            }
            let scale = weights.iter().sum::<f32>().recip();
            weights.iter_mut().for_each(|weight| *weight *= scale);
            self.appeal[block.index()] = appeal.min(own_appeal(function, block));
        }
    }
}

fn own_appeal(function: &Function, block: Block) -> f32 {
    let insts = &function.insts[function[block].insts.range()];
    if insts.last().is_some_and(|inst| inst.op == Op::Unreachable) {
        return UNREACHABLE;
    }
    let mut calls = insts.iter().filter(|inst| inst.op == Op::Call);
    if calls.any(|call| function.call_signature(call).flags.contains(CallFlags::COLD)) { COLD } else { 1.0 }
}

/// Refines `weights` by what the terminator tests.
fn guess(function: &Function, block: Block, weights: &mut [f32]) {
    let terminator = &function[function.terminator(block)];
    match terminator.op {
        Op::Branch if weights[0] == weights[1] => {
            let chance = chance_of_true(function, terminator.args[0]);
            weights.copy_from_slice(&[chance, 1.0 - chance]);
        }
        Op::Switch => {
            // Each further case of an edge adds the edge's first weight again.
            let mut counts = smallvec::SmallVec::<[u32; 32]>::from_elem(0, weights.len());
            counts[0] = 1;
            function.cases(terminator).iter().for_each(|case| counts[case.edge as usize] += 1);
            weights.iter_mut().zip(counts).for_each(|(weight, count)| *weight *= count.max(1) as f32);
        }
        _ => {}
    }
}

/// Pointers and floats are seldom equal, and integers are seldom zero or negative.
pub fn chance_of_true(function: &Function, condition: lowr_ir::Value) -> f32 {
    let test = &function[condition];
    let likely = |holds: bool| if holds { LIKELY } else { 1.0 - LIKELY };
    match test.op {
        Op::ICmp => {
            let (left, cond) = (&function[test.args[0]], test.int_cond());
            let tests_one_bit = left.op == Op::And && function.constant(left.args[1]).is_some_and(u64::is_power_of_two);
            let right = function.constant(test.args[1]).map(|bits| left.ty.sign_extend(bits));
            match (cond, right) {
                _ if tests_one_bit => 0.5,
                (IntCond::Eq | IntCond::Ne, _) if test.flags.contains(Flags::POINTER) => likely(cond == IntCond::Ne),
                (IntCond::Eq | IntCond::Ne, Some(0 | -1)) => likely(cond == IntCond::Ne),
                (IntCond::Slt, Some(0 | 1)) | (IntCond::Sle, Some(0 | -1)) => likely(false),
                (IntCond::Sgt, Some(0 | -1)) | (IntCond::Sge, Some(0 | 1)) => likely(true),
                _ => 0.5,
            }
        }
        Op::FCmp => match test.float_cond() {
            FloatCond::Oeq | FloatCond::Ueq => likely(false),
            FloatCond::One | FloatCond::Une => likely(true),
            FloatCond::Uno => COLD * COLD,
            FloatCond::Ord => 1.0 - COLD * COLD,
            _ => 0.5,
        },
        Op::UAddO | Op::SAddO | Op::USubO | Op::SSubO | Op::UMulO | Op::SMulO => COLD,
        _ => 0.5,
    }
}
