//! Tail merging: blocks that end in the same instructions and go to the same place share them.

use std::hash::{Hash, Hasher};

use lowr_ir::Span;
use rustc_hash::FxHasher;

use super::{Framing, Placement, skip_empty_blocks};
use crate::analysis::refill;
use crate::mir::{InstFlags, MBlock, MEdge, MFunction, MInst, NO_BLOCK, opcode};

/// A block gives up this many instructions at least, unless they are all that it has or hold a call.
const SHORTEST_TAIL: usize = 3;
const LONGEST_TAIL: usize = 64;
/// Each round reaches one block further back.
const MOST_ROUNDS: u8 = 12;
/// How many blocks with the same last instructions a block is compared with.
const NEAREST: usize = 4;
/// A block that runs more often than this, beside its loop or function, takes on no jump.
const HOT: f32 = 0.1;

#[derive(Default)]
pub struct Tails {
    /// From the top: a bit for running without the frame, 31 of the hash of a block's end, and the block.
    ends: Vec<u64>,
    /// For each block, the last round in which another came to share it.
    shared_in: Vec<u8>,
}

impl Tails {
    /// Tells whether any of `blocks` changed. It gets those that are added.
    pub fn merge(
        &mut self,
        function: &mut MFunction,
        blocks: &mut Vec<u32>,
        placements: &mut Vec<Placement>,
        prefer_size: bool,
    ) -> bool {
        refill(&mut self.shared_in, function.blocks.len(), 0);
        let edge_count = function.edges.len();
        // The blocks before a shared one now go to the same place, so they are compared in the next round.
        for round in 1..=MOST_ROUNDS {
            let is_fresh = |edge: &MEdge| self.shared_in[edge.target as usize] == round - 1;
            let may_match = |&&block: &&u32| round == 1 || function.edges_of(block).iter().any(is_fresh);
            let end = |&block: &u32| {
                let is_bare = placements[block as usize].framing == Framing::Bare;
                Some(u64::from(is_bare) << 63 | hash_of_end(function, block)? >> 33 << 32 | u64::from(block))
            };
            self.ends.clear();
            self.ends.extend(blocks.iter().filter(may_match).filter_map(end));
            let first_added = function.blocks.len() as u32;
            if !self.merge_ends(function, placements, prefer_size, round) {
                break;
            }
            blocks.extend(first_added..function.blocks.len() as u32);
            skip_empty_blocks(function, placements);
        }
        function.edges.len() != edge_count
    }

    fn merge_ends(
        &mut self,
        function: &mut MFunction,
        placements: &mut Vec<Placement>,
        prefer_size: bool,
        round: u8,
    ) -> bool {
        self.ends.sort_unstable();
        let (mut hosts, edge_count) = (Vec::new(), function.edges.len());
        for group in self.ends.chunk_by(|one, other| one >> 32 == other >> 32).filter(|group| group.len() > 1) {
            hosts.clear();
            for (is_bare, block) in group.iter().map(|&end| (end >> 63 != 0, end as u32)) {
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
                    self.shared_in.push(0);
                    placements.push(Placement {
                        framing: if is_bare { Framing::Bare } else { Framing::Inside },
                        is_aligned: false,
                    });
                }
                self.shared_in[hosts[index] as usize] = round;
                join_frequencies(function, hosts[index], block);
                crate::debug::note_shared_tail(function, hosts[index], block);
                end_in_jump(function, block, length, hosts[index]);
            }
        }
        function.edges.len() != edge_count
    }
}

/// Covers the successors, and the last instruction that takes code, of a block that jumps, branches or leaves.
fn hash_of_end(function: &MFunction, block: u32) -> Option<u64> {
    let (last, rest) = function.insts_of(block).split_last()?;
    let successors = match function.edges_of(block) {
        [edge] if last.opcode == opcode::JUMP => [edge.target, NO_BLOCK],
        [one, other] if last.opcode != opcode::INVOKE => [one.target, other.target],
        [] => [NO_BLOCK; 2],
        _ => return None,
    };
    let (before, mut hasher) = (rest.last()?, FxHasher::default());
    (successors, last.opcode, before.opcode, before.imm, before.offset).hash(&mut hasher);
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
    let [one_end, other_end] = [one, other].map(|block| function.edges_of(block).iter().map(|edge| edge.target));
    let pairs = function.insts_of(one).iter().rev().zip(function.insts_of(other).iter().rev()).take(LONGEST_TAIL);
    if one_end.eq(other_end) { pairs.take_while(|(one, other)| is_same(function, one, other)).count() } else { 0 }
}

fn pays(function: &MFunction, blocks: [u32; 2], length: usize, prefer_size: bool) -> bool {
    let is_whole = |block: u32| function.insts_of(block).len() == length && block != 0;
    let is_hot = |block: u32| {
        let block = &function.blocks[block as usize];
        block.frequency > HOT * function.blocks.get(block.header as usize).map_or(1.0, |header| header.frequency)
    };
    let [block, host] = blocks;
    // A call is long, and slow enough to hide a jump.
    let has_call =
        || function.insts_of(block).iter().rev().take(length).any(|inst| inst.flags.contains(InstFlags::CALL));
    let saves_code = length > SHORTEST_TAIL - usize::from(prefer_size)
        || length > 1 && (is_whole(block) || is_whole(host) || has_call());
    let is_side_exit = |block: u32| {
        let data = &function.blocks[block as usize];
        is_whole(block) && (data.edges.is_empty() || data.header == NO_BLOCK) && data.frequency <= 0.5
    };
    let header = |block: u32| function.blocks[block as usize].header;
    let are_twins = is_whole(block) && is_whole(host) && header(block) == header(host);
    saves_code && (prefer_size || are_twins || !is_hot(block) || !is_hot(host) || is_side_exit(block) && is_whole(host))
}

fn join_frequencies(function: &mut MFunction, host: u32, block: u32) {
    let [own, other] = [host, block].map(|block| function.blocks[block as usize]);
    let total = own.frequency + other.frequency;
    for (kept, dropped) in own.edges.range().zip(other.edges.range()) {
        let change = function.edges[dropped].probability - function.edges[kept].probability;
        function.edges[kept].probability += change * other.frequency / total.max(f32::MIN_POSITIVE);
    }
    function.blocks[host as usize].frequency = total;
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
