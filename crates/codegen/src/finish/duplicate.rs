//! Tail duplication: a jump to a small block becomes a copy of that block.

use lowr_ir::Span;

use super::{Framing, Placement};
use crate::mir::{InstFlags, MEdge, MFunction, opcode};

const LARGEST_DISPATCH: usize = 24;
/// The edges that copies of dispatch blocks may add to one function.
const EDGE_BUDGET: usize = 100_000;
/// How often a block must run, beside the busiest handler, to get a dispatch of its own.
const LEAST_DISPATCH_SHARE: f32 = 0.2;
const LARGEST_TAIL: usize = 3;
/// Jumps that run less often than this for each run of the function stay.
const LEAST_FREQUENCY: f32 = 0.5;

/// Gives each handler of a computed-goto interpreter its own indirect jump, which predicts better.
pub fn dispatch_blocks(function: &mut MFunction) {
    if function.blocks.iter().all(|block| block.label.is_none()) {
        return;
    }
    let handlers = function.blocks.iter().filter(|block| block.label.is_some());
    let least_frequency = LEAST_DISPATCH_SHARE * handlers.map(|block| block.frequency).fold(0.0, f32::max);
    let limit = function.edges.len() + EDGE_BUDGET;
    // A block that takes a copy may itself become worth copying.
    for block in function.block_numbers().rev().chain(function.block_numbers()) {
        let Some(target) = copyable_target(function, block, LARGEST_DISPATCH) else { continue };
        let is_labelled = |edge: &MEdge| function.blocks[edge.target as usize].label.is_some();
        let is_hot = function.blocks[block as usize].frequency >= least_frequency;
        if is_hot && function.edges_of(target).first().is_some_and(is_labelled) && function.edges.len() < limit {
            append_copy(function, block, target);
        }
    }
}

/// Replaces the hot jumps that `order` leaves, where the copy ends in a branch that can fall through or in a return.
pub fn jump_targets(function: &mut MFunction, order: &[u32], placements: &[Placement]) {
    let has_epilogue =
        function.frame.has_calls || !(function.frame.written & function.registers.callee_saved).is_empty();
    for (index, &block) in order.iter().enumerate() {
        let next = order.get(index + 1).copied();
        let Some(target) = copyable_target(function, block, LARGEST_TAIL) else { continue };
        let framing = placements[target as usize].framing;
        let saves_a_jump = match function.edges_of(target) {
            [] => framing == Framing::Bare || !has_epilogue,
            [taken, other] => {
                let is_hot = function.blocks[block as usize].frequency >= LEAST_FREQUENCY;
                is_hot && (Some(taken.target) == next || Some(other.target) == next)
            }
            _ => false,
        };
        if Some(target) != next && framing != Framing::Builds && saves_a_jump {
            append_copy(function, block, target);
        }
    }
}

/// The block that `block` jumps to, if it has at most `largest` instructions and they may be copied.
fn copyable_target(function: &MFunction, block: u32, largest: usize) -> Option<u32> {
    let is_jump = function.insts_of(block).last()?.opcode == opcode::JUMP;
    let target = function.edges_of(block).first().filter(|_| is_jump)?.target;
    (target != block && is_copyable(function, target, largest)).then_some(target)
}

pub fn is_copyable(function: &MFunction, block: u32, largest: usize) -> bool {
    let insts = function.insts_of(block);
    insts.len() <= largest && !insts.iter().any(|inst| inst.flags.intersects(InstFlags::UNIQUE | InstFlags::CALL))
}

fn append_copy(function: &mut MFunction, block: u32, target: u32) {
    let (own, copied) = (function.blocks[block as usize], function.blocks[target as usize]);
    let (first_inst, first_edge) = (function.insts.len(), function.edges.len());
    function.insts.extend_from_within(own.insts.start as usize..own.insts.end as usize - 1);
    function.insts.extend_from_within(copied.insts.range());
    function.edges.extend_from_within(copied.edges.range());
    function.edges[first_edge..].iter_mut().for_each(|edge| edge.source = block);
    function.blocks[block as usize].insts = Span::new(first_inst, function.insts.len());
    function.blocks[block as usize].edges = Span::new(first_edge, function.edges.len());
    function.blocks[target as usize].frequency = (copied.frequency - own.frequency).max(copied.frequency * 1e-3);
}
