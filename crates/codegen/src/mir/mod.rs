//! Machine IR: the target's instructions, in SSA form until registers are allocated.

mod inst;
mod print;
mod registers;

use std::ops::Range;

use lowr_ir::{CallFlags, Exposure, Function, Label, Lineage, SlotId, Span, StackSlot};
use lowr_output::Code;

use crate::analysis::{make_room, refill};

pub use inst::*;
pub use print::print;
pub use registers::*;

#[derive(Clone, Copy, Debug, Default)]
pub struct MBlock {
    /// The last one is the terminator.
    pub insts: Span,
    /// A run of virtual registers.
    pub params: Span,
    pub edges: Span,
    pub frequency: f32,
    pub label: Label,
    /// The header of the innermost loop that holds the block, or `NO_BLOCK`.
    pub header: u32,
    /// For a loop's header, the first block past the loop; 0 for other blocks.
    pub loop_end: u32,
}

pub const NO_BLOCK: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct MEdge {
    pub source: u32,
    pub target: u32,
    /// A span of `MFunction::args`.
    pub args: Span,
    pub probability: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct VRegInfo {
    pub class: Class,
    /// Indexes `MFunction::recipes`, or is `NO_RECIPE`.
    pub recipe: u32,
}

pub const NO_RECIPE: u32 = u32::MAX;

/// How to make a constant or an address. The allocator does so wherever it needs the value, and never spills it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recipe {
    /// It gets the destination as its only operand, and keeps the flags.
    pub inst: MInst,
    /// The block at whose start the value counts as defined.
    pub scope: u32,
}

/// What the function asks of its stack frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameNeeds {
    pub outgoing_bytes: u32,
    pub outgoing_align_log2: u8,
    /// What the function claims directly below `Anchor::Incoming`, to put its variadic arguments in one run.
    pub saved_argument_bytes: u32,
    pub has_calls: bool,
    pub has_dynamic_size: bool,
    pub has_frame_pointer: bool,
    /// What the prologue aligns the stack pointer to, or 0 if the ABI's alignment will do.
    pub realign_log2: u8,
    /// Calls `setjmp` or its like, so a stack slot must keep its value even after its last use.
    pub returns_twice: bool,
    /// The calling convention preserves vector registers beyond their first 16 bytes.
    pub saves_long_vectors: bool,
    /// The registers that the code writes.
    pub written: RegSet,
}

/// Blocks are numbered in the order of `Analysis::cfg`, with those that the allocator adds at the end.
#[derive(Default)]
pub struct MFunction {
    pub blocks: Vec<MBlock>,
    /// How many of the blocks come from the IR.
    pub selected_blocks: u32,
    pub edges: Vec<MEdge>,
    pub args: Vec<VReg>,
    pub insts: Vec<MInst>,
    pub operands: Vec<Operand>,
    pub vregs: Vec<VRegInfo>,
    pub recipes: Vec<Recipe>,
    pub clobbers: Vec<RegSet>,
    pub slots: Vec<StackSlot>,
    pub assembly: Vec<Assembly>,
    pub registers: RegisterFile,
    pub frame: FrameNeeds,
    /// Holds the constants and names so far. Until emission, a jump table lists edges of its block by number.
    pub code: Code,
    /// Here the values are the numbers of virtual registers.
    pub lineage: Lineage,
    pub debug: Option<Box<crate::debug::Notes>>,
}

impl MFunction {
    /// Has later stages count code more by its size, or `wholly` so, than by how often it runs.
    pub fn level_frequencies(&mut self, wholly: bool) {
        self.blocks.iter_mut().for_each(|block| block.frequency = if wholly { 1.0 } else { block.frequency.sqrt() });
    }

    /// Empties the function, to take the code for `source`.
    pub fn reset(&mut self, source: &Function) {
        self.blocks.clear();
        make_room(&mut self.edges, source.edges.len());
        self.args.clear();
        make_room(&mut self.insts, source.insts.len());
        make_room(&mut self.operands, 2 * source.insts.len() + source.lists.len());
        make_room(&mut self.vregs, source.insts.len());
        self.recipes.clear();
        self.assembly.clear();
        refill(&mut self.clobbers, 1, RegSet::EMPTY);
        self.slots.clone_from(&source.pools.slots);
        let returns_twice = source.pools.signatures.iter().any(|each| each.flags.contains(CallFlags::RETURNS_TWICE));
        self.frame = FrameNeeds { returns_twice, ..FrameNeeds::default() };
        self.debug = source.debug.as_ref().map(|_| Default::default());
        self.code = Code::new(source.global);
        self.code.handlers = source.pools.handlers.personality.is_some().then(|| source.pools.handlers.clone().into());
    }

    #[inline]
    pub fn create_vreg(&mut self, class: Class) -> VReg {
        self.vregs.push(VRegInfo { class, recipe: NO_RECIPE });
        VReg::new(self.vregs.len() - 1)
    }

    pub fn create_slot(&mut self, size: u64, align_log2: u8) -> SlotId {
        self.slots.push(StackSlot { size, align_log2, is_scalable: false, exposure: Exposure::None });
        SlotId::new(self.slots.len() - 1)
    }

    /// A slot that holds a value of the class.
    pub fn create_slot_for(&mut self, class: &ClassInfo) -> SlotId {
        let slot = self.create_slot(u64::from(class.width) << class.size_log2, class.size_log2.min(4));
        self.slots[slot.index()].is_scalable = class.is_scalable;
        slot
    }

    #[inline]
    pub fn class(&self, vreg: VReg) -> Class {
        self.vregs[vreg.index()].class
    }

    #[inline]
    pub fn operands_of(&self, inst: &MInst) -> &[Operand] {
        &self.operands[inst.operands()]
    }

    #[inline]
    pub fn insts_of(&self, block: u32) -> &[MInst] {
        &self.insts[self.blocks[block as usize].insts.range()]
    }

    #[inline]
    pub fn edges_of(&self, block: u32) -> &[MEdge] {
        &self.edges[self.blocks[block as usize].edges.range()]
    }

    #[inline]
    pub fn edge_frequency(&self, edge: &MEdge) -> f32 {
        self.blocks[edge.source as usize].frequency * edge.probability
    }

    #[inline]
    pub fn block_numbers(&self) -> Range<u32> {
        0..self.blocks.len() as u32
    }

    /// `inst` with these operands, which are added to the pool.
    #[inline]
    pub fn with_operands(&mut self, inst: MInst, operands: &[Operand]) -> MInst {
        let first_operand = self.operands.len() as u32;
        self.operands.extend_from_slice(operands);
        MInst { first_operand, operand_count: operands.len() as u8, ..inst }
    }

    /// The `MInst::clobbers` for a set of registers.
    pub fn clobber_set(&mut self, regs: RegSet) -> u32 {
        self.clobbers.iter().take(16).position(|&known| known == regs).unwrap_or_else(|| {
            self.clobbers.push(regs);
            self.clobbers.len() - 1
        }) as u32
    }

    /// Puts a new block on an edge. It runs `insts`, which end in a jump.
    pub fn split_edge(&mut self, index: usize, insts: Span) {
        let (edge, block) = (self.edges[index], self.blocks.len() as u32);
        let (source, target) = (self.blocks[edge.source as usize], self.blocks[edge.target as usize]);
        let stays_in_loop = source.header != NO_BLOCK
            && (source.header..self.blocks[source.header as usize].loop_end).contains(&edge.target);
        let header = if stays_in_loop || target.loop_end != 0 { source.header } else { target.header };
        let edges = Span::append(&mut self.edges, [MEdge { source: block, probability: 1.0, ..edge }]);
        self.blocks.push(MBlock { insts, edges, frequency: self.edge_frequency(&edge), header, ..MBlock::default() });
        self.edges[index] = MEdge { target: block, args: Span::default(), ..edge };
    }
}

/// For each block, the indices of the edges that enter it.
#[derive(Default)]
pub struct Predecessors {
    starts: Vec<u32>,
    edges: Vec<u32>,
}

impl Predecessors {
    pub fn compute(&mut self, function: &MFunction) {
        let edges = function.blocks.iter().flat_map(|block| block.edges.range());
        let targets = edges.map(|edge| (function.edges[edge].target, edge as u32));
        crate::group::by_key(targets, function.blocks.len(), &mut self.starts, &mut self.edges);
    }

    #[inline]
    pub fn of(&self, block: u32) -> &[u32] {
        &self.edges[self.starts[block as usize] as usize..self.starts[block as usize + 1] as usize]
    }
}
