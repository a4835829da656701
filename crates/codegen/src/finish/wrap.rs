//! Shrink-wrapping: paths that need no frame do not build one.

use lowr_ir::Span;

use super::{Framing, Layout, Placement, duplicate};
use crate::analysis::refill;
use crate::mir::{Anchor, InstFlags, MBlock, MFunction, MInst, opcode};

const MOST_PROLOGUES: usize = 2;
const LARGEST_COPIED_EXIT: usize = 4;
/// The bare part of a function is sought among this many blocks.
const MOST_BARE_BLOCKS: usize = 32;

impl Layout {
    /// `order` holds the reachable blocks, and gets those that are added.
    pub(super) fn place_prologue(&mut self, function: &mut MFunction) {
        refill(&mut self.placements, function.blocks.len(), Placement::default());
        let bare = if function.frame.has_frame_pointer { Vec::new() } else { self.bare_blocks(function) };
        let leaving = || bare.iter().flat_map(|&block| function.blocks[block as usize].edges.range());
        let (mut exits, mut sites) = (Vec::new(), Vec::new());
        for edge in leaving().filter(|&edge| !bare.contains(&function.edges[edge].target)) {
            let target = function.edges[edge].target;
            (if is_light_exit(function, target) { &mut exits } else { &mut sites }).push((target, edge));
        }
        exits.sort_unstable();
        sites.sort_unstable();
        let is_same_target = |one: &(u32, usize), other: &(u32, usize)| one.0 == other.0;
        let is_useful = !exits.is_empty() || bare.iter().any(|&block| is_light_exit(function, block));
        if !is_useful || sites.chunk_by(is_same_target).count() > MOST_PROLOGUES {
            self.placements[0].framing = Framing::Builds;
            return;
        }

        bare.iter().for_each(|&block| self.placements[block as usize].framing = Framing::Bare);
        for (edges, framing) in [(exits, Framing::Bare), (sites, Framing::Builds)] {
            for group in edges.chunk_by(is_same_target) {
                self.give_own_target(function, group, framing);
            }
        }
    }

    /// The blocks that need no frame, that only such blocks lead to, and that lead to an exit which needs none.
    fn bare_blocks(&self, function: &MFunction) -> Vec<u32> {
        let mut bare = Vec::new();
        bare.extend((!needs_frame(function, 0)).then_some(0));
        let mut next = 0;
        while let Some(&block) = bare.get(next).filter(|_| bare.len() < MOST_BARE_BLOCKS) {
            next += 1;
            for target in function.edges_of(block).iter().take(MOST_BARE_BLOCKS).map(|edge| edge.target) {
                if !bare.contains(&target) && !needs_frame(function, target) {
                    bare.push(target);
                }
            }
        }
        loop {
            let is_bare = |block: u32| bare.contains(&block);
            let stays = |&block: &u32| {
                let onward = |target: u32| is_bare(target) || is_light_exit(function, target);
                self.predecessors.of(block).iter().all(|&edge| is_bare(function.edges[edge as usize].source))
                    && (is_exit(function, block) || function.edges_of(block).iter().any(|edge| onward(edge.target)))
            };
            let kept: Vec<u32> = bare.iter().copied().filter(stays).collect();
            if kept.len() == bare.len() {
                return bare;
            }
            bare = kept;
        }
    }

    /// Sends `group`, which are edges to one block, to a block that no other edge enters.
    fn give_own_target(&mut self, function: &mut MFunction, group: &[(u32, usize)], framing: Framing) {
        let (target, first_edge) = group[0];
        if self.predecessors.of(target).len() == group.len() {
            self.placements[target as usize].framing = framing;
            return;
        }
        let block = function.blocks.len() as u32;
        let frequency = group.iter().map(|&(_, edge)| function.edge_frequency(&function.edges[edge])).sum();
        if framing == Framing::Bare {
            function.blocks.push(MBlock { label: Default::default(), ..function.blocks[target as usize] });
        } else {
            let jump = Span::append(&mut function.insts, [MInst::new(opcode::JUMP)]);
            function.split_edge(first_edge, jump);
        }
        function.blocks[block as usize].frequency = frequency;
        group.iter().for_each(|&(_, edge)| function.edges[edge].target = block);
        self.placements.push(Placement { framing, is_aligned: false });
        self.order.push(block);
    }
}

fn is_exit(function: &MFunction, block: u32) -> bool {
    function.insts_of(block).last().is_some_and(|inst| inst.flags.contains(InstFlags::EXIT))
}

fn is_light_exit(function: &MFunction, block: u32) -> bool {
    is_exit(function, block)
        && duplicate::is_copyable(function, block, LARGEST_COPIED_EXIT)
        && !needs_frame(function, block)
}

fn needs_frame(function: &MFunction, block: u32) -> bool {
    let saved = function.registers.callee_saved;
    // An indirect jump cannot be sent to a new block.
    function.blocks[block as usize].label.is_some()
        || function.edges_of(block).first().is_some_and(|edge| function.blocks[edge.target as usize].label.is_some())
        || function.insts_of(block).iter().any(|inst| {
            inst.flags.intersects(InstFlags::CALL | InstFlags::FRAMED)
                || matches!(inst.anchor, Anchor::Slot(_) | Anchor::Incoming | Anchor::Outgoing)
                || function.operands_of(inst).iter().any(|operand| saved.contains(operand.reg))
                || !(function.clobbers[inst.clobbers as usize] & saved).is_empty()
        })
}
