//! Tail merging: blocks that end in the same instructions and go to the same place share them.

use std::hash::{Hash, Hasher};

use lowr_ir::Span;
use rustc_hash::FxHasher;

use super::{Framing, Placement};
use crate::mir::{InstFlags, MBlock, MEdge, MFunction, MInst, NO_BLOCK, opcode};

/// A block gives up this many instructions at least, unless they are all that it has.
const SHORTEST_TAIL: usize = 3;
const LONGEST_TAIL: usize = 64;
/// How many blocks with the same last instructions a block is compared with.
const NEAREST: usize = 4;
/// A block that runs more often than this, beside its loop or function, takes on no jump.
const HOT: f32 = 0.1;

#[derive(Default)]
pub struct Tails {
    /// Whether a block runs without the frame, the hash of its end, and the block.
    ends: Vec<(bool, u64, u32)>,
}

impl Tails {
    /// Tells whether any of `blocks` changed.
    pub fn merge(
        &mut self,
        function: &mut MFunction,
        blocks: &[u32],
        placements: &mut Vec<Placement>,
        prefer_size: bool,
    ) -> bool {
        let end = |&block: &u32| {
            Some((placements[block as usize].framing == Framing::Bare, hash_of_end(function, block)?, block))
        };
        self.ends.clear();
        self.ends.extend(blocks.iter().filter_map(end));
        self.ends.sort_unstable();
        let (mut hosts, edge_count) = (Vec::new(), function.edges.len());
        for group in
            self.ends.chunk_by(|one, other| (one.0, one.1) == (other.0, other.1)).filter(|group| group.len() > 1)
        {
            hosts.clear();
            for &(is_bare, _, block) in group {
                let nearest = hosts.iter().enumerate().rev().take(NEAREST);
                let longest = nearest.map(|(index, &host)| (common_tail(function, block, host), index)).max();
                let Some((length, index)) =
                    longest.filter(|&(length, index)| pays(function, [block, hosts[index]], length, prefer_size))
                else {
                    hosts.push(block);
                    continue;
                };
                let host = hosts[index];
                if function.insts_of(host).len() > length
                    || host == 0
                    || placements[host as usize].framing == Framing::Builds
                {
                    hosts[index] = split(function, host, length);
                    placements.push(Placement {
                        framing: if is_bare { Framing::Bare } else { Framing::Inside },
                        is_aligned: false,
                    });
                }
                function.blocks[hosts[index] as usize].frequency += function.blocks[block as usize].frequency;
                crate::debug::note_shared_tail(function, hosts[index], block);
                end_in_jump(function, block, length, hosts[index]);
            }
        }
        function.edges.len() != edge_count
    }
}

/// Covers the successor, and the last instruction that takes code, of a block that jumps or leaves.
fn hash_of_end(function: &MFunction, block: u32) -> Option<u64> {
    let (last, rest) = function.insts_of(block).split_last()?;
    let successor = match function.edges_of(block) {
        [edge] if last.opcode == opcode::JUMP => edge.target,
        [] => NO_BLOCK,
        _ => return None,
    };
    let (before, mut hasher) = (rest.last()?, FxHasher::default());
    (successor, last.opcode, before.opcode, before.imm, before.offset).hash(&mut hasher);
    function.operands_of(before).iter().for_each(|operand| operand.reg.0.hash(&mut hasher));
    Some(hasher.finish())
}

fn is_same(function: &MFunction, one: &MInst, other: &MInst) -> bool {
    let shapes = |inst: &MInst| {
        let operands = function.operands_of(inst).iter();
        let is_move = inst.opcode >= opcode::COPY;
        operands.map(move |operand| (operand.reg, is_move.then(|| function.class(operand.vreg))))
    };
    MInst { first_operand: other.first_operand, ..*one } == *other
        && !one.flags.contains(InstFlags::UNIQUE)
        && shapes(one).eq(shapes(other))
}

/// How many instructions, the terminator included, end both blocks.
fn common_tail(function: &MFunction, one: u32, other: u32) -> usize {
    let [one_end, other_end] = [one, other].map(|block| function.edges_of(block).first().map(|edge| edge.target));
    let pairs = function.insts_of(one).iter().rev().zip(function.insts_of(other).iter().rev()).take(LONGEST_TAIL);
    if one_end == other_end { pairs.take_while(|(one, other)| is_same(function, one, other)).count() } else { 0 }
}

fn pays(function: &MFunction, blocks: [u32; 2], length: usize, prefer_size: bool) -> bool {
    let is_whole = |block: u32| function.insts_of(block).len() == length && block != 0;
    let is_hot = |block: u32| {
        let block = &function.blocks[block as usize];
        block.frequency > HOT * function.blocks.get(block.header as usize).map_or(1.0, |header| header.frequency)
    };
    let [block, host] = blocks;
    let saves_code = length > SHORTEST_TAIL || length > 1 && (is_whole(block) || is_whole(host));
    let is_side_exit = |block: u32| {
        let data = &function.blocks[block as usize];
        is_whole(block) && (data.edges.is_empty() || data.header == NO_BLOCK) && data.frequency <= 0.5
    };
    saves_code && (prefer_size || !is_hot(block) || !is_hot(host) || is_side_exit(block) && is_whole(host))
}

/// Moves the last `length` instructions of `block` to a new one.
fn split(function: &mut MFunction, block: u32, length: usize) -> u32 {
    let (data, tail) = (function.blocks[block as usize], function.blocks.len() as u32);
    function.edges[data.edges.range()].iter_mut().for_each(|edge| edge.source = tail);
    let insts = Span { start: data.insts.end - length as u32, ..data.insts };
    function.blocks.push(MBlock { insts, params: Span::default(), label: Default::default(), loop_end: 0, ..data });
    end_in_jump(function, block, length, tail);
    tail
}

fn end_in_jump(function: &mut MFunction, block: u32, dropped: usize, target: u32) {
    let (kept, start) = (function.blocks[block as usize].insts, function.insts.len());
    function.insts.extend_from_within(kept.start as usize..kept.end as usize - dropped);
    function.insts.push(MInst::new(opcode::JUMP));
    let edge = MEdge { source: block, target, args: Span::default(), probability: 1.0 };
    function.blocks[block as usize].insts = Span::new(start, function.insts.len());
    function.blocks[block as usize].edges = Span::append(&mut function.edges, [edge]);
}
