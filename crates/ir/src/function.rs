//! A function body: flat arrays that are appended to, and cleared for the next function.

use std::ops::{Index, IndexMut};

use crate::{AbiParam, GlobalId, Handlers, InlineAsm, Inst, Lineage, Op, Signature, Span, Traits, Type, Value};

crate::id!(Block, "b");
crate::id!(
    /// A fixed piece of the stack frame.
    SlotId,
    "slot"
);
crate::id!(
    /// Names a block whose address is taken. A label that no block bears has the address of its function plus one
    /// plus its number.
    Label,
    "label"
);

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockData {
    /// The parameters first and the terminator last. Floating instructions may lie among those after the parameters.
    pub insts: Span,
    pub param_count: u32,
    pub edges: Span,
    pub label: Label,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub target: Block,
    /// A span of `Function::lists`, with a value for each parameter of the target.
    pub args: Span,
    /// How likely the edge is beside the others of its block. All are zero where that is unknown.
    pub weight: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    /// Zero-extended.
    pub value: u64,
    /// Counts from the first edge of the block. Cases with one target share an edge.
    pub edge: u32,
}

/// How likely a slot is to overflow, in a function that asks for a stack protector. Later kinds lie higher up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    None,
    SmallArray,
    LargeArray,
    /// Holds the protector's secret.
    Guard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackSlot {
    pub size: u64,
    pub align_log2: u8,
    /// Whether `vscale` multiplies the size.
    pub is_scalable: bool,
    pub exposure: Exposure,
}

/// The pools that a rebuild can take over from its source as they are, so that spans and indices stay valid.
#[derive(Clone, Debug, Default)]
pub struct Pools {
    pub words: Vec<u64>,
    pub masks: Vec<i32>,
    pub cases: Vec<Case>,
    pub slots: Vec<StackSlot>,
    pub signatures: Vec<Signature>,
    pub abi_params: Vec<AbiParam>,
    pub assembly: Vec<InlineAsm>,
    pub externals: Vec<&'static str>,
    pub handlers: Handlers,
}

/// The entry is block 0, which no edge enters. Blocks are in no particular order, and some may be unreachable.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub global: GlobalId,
    pub signature: Signature,
    pub insts: Vec<Inst>,
    pub blocks: Vec<BlockData>,
    pub edges: Vec<Edge>,
    pub lists: Vec<Value>,
    pub pools: Pools,
    /// The block that is being appended to.
    pub current: Block,
    pub lineage: Lineage,
    /// Only for a platform that asks for it.
    pub header: Option<Box<crate::Header>>,
    pub debug: Option<Box<crate::debug::Trace>>,
}

impl Index<Value> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value.index()]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    #[inline]
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block.index()]
    }
}

impl IndexMut<Block> for Function {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block.index()]
    }
}

impl Block {
    pub const ENTRY: Self = Self(0);
}

impl Function {
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }

    #[inline]
    pub fn operands<'a>(&'a self, inst: &'a Inst) -> &'a [Value] {
        if inst.op.has(Traits::LIST) { &self.lists[inst.list().range()] } else { &inst.args[..inst.op.arity()] }
    }

    /// Every instruction that lies in the block, floating ones too.
    #[inline]
    pub fn values(&self, block: Block) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        (self[block].insts.start..self[block].insts.end).map(Value)
    }

    #[inline]
    pub fn params(&self, block: Block) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        let data = &self[block];
        (data.insts.start..data.insts.start + data.param_count).map(Value)
    }

    #[inline]
    pub fn first_after_params(&self, block: Block) -> Value {
        Value(self[block].insts.start + self[block].param_count)
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        Value(self[block].insts.end - 1)
    }

    #[inline]
    pub fn edges_of(&self, block: Block) -> &[Edge] {
        &self.edges[self[block].edges.range()]
    }

    #[inline]
    pub fn edge_args(&self, edge: &Edge) -> &[Value] {
        &self.lists[edge.args.range()]
    }

    /// The `Result`s that follow `source`. Unused ones may be missing.
    #[inline]
    pub fn results(&self, source: Value) -> impl Iterator<Item = Value> {
        (source.0 + 1..self.insts.len() as u32).map(Value).take_while(|&value| self[value].op == Op::Result)
    }

    /// The zero-extended bits of a constant scalar or splat whose element has at most 64 bits.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        let inst = &self[value];
        (inst.op == Op::Const && inst.ty.bits() <= 64).then_some(inst.imm)
    }

    /// The first lane of a `ConstWords` and the distance from each to the next, if that is always the same.
    pub fn progression(&self, inst: &Inst) -> Option<(i64, i64)> {
        let lane = |lane: usize| self.constant_word(inst, lane, 0);
        let is_list = inst.op == Op::ConstWords && inst.ty.lanes() > 1 && inst.ty.bits() <= 64;
        let (start, step) = is_list.then(|| (lane(0), lane(1).wrapping_sub(lane(0))))?;
        let is_on_line =
            |index: usize| lane(index) == start.wrapping_add(step.wrapping_mul(index as u64)) & inst.ty.mask();
        (0..inst.ty.lanes() as usize).all(is_on_line).then(|| (inst.ty.sign_extend(start), inst.ty.sign_extend(step)))
    }

    /// One 64-bit word of one lane of a `Const` or `ConstWords`.
    #[inline]
    pub fn constant_word(&self, inst: &Inst, lane: usize, word: usize) -> u64 {
        match inst.op {
            Op::ConstWords => self.pools.words[inst.span().start as usize + lane * inst.ty.lane_words() + word],
            _ if word == 0 => inst.imm,
            _ => 0,
        }
    }

    #[inline]
    pub fn shuffle_mask(&self, inst: &Inst) -> &[i32] {
        &self.pools.masks[inst.span().range()]
    }

    #[inline]
    pub fn cases(&self, inst: &Inst) -> &[Case] {
        &self.pools.cases[inst.span().range()]
    }

    #[inline]
    pub fn call_signature(&self, call: &Inst) -> &Signature {
        &self.pools.signatures[call.imm as usize]
    }

    #[inline]
    pub fn abi_params(&self, span: Span) -> &[AbiParam] {
        &self.pools.abi_params[span.range()]
    }
}

/// Appending. A block is created, later begun, filled and terminated; only one is open at a time.
impl Function {
    /// Empties the function and keeps its buffers.
    pub fn clear(&mut self) {
        self.clear_code();
        self.header = None;
        let Pools { words, masks, cases, slots, signatures, abi_params, assembly, externals, handlers } =
            &mut self.pools;
        words.clear();
        masks.clear();
        cases.clear();
        slots.clear();
        signatures.clear();
        abi_params.clear();
        assembly.clear();
        externals.clear();
        *handlers = Handlers::default();
        self.lineage.clear();
        self.debug = None;
    }

    fn clear_code(&mut self) {
        self.insts.clear();
        self.blocks.clear();
        self.edges.clear();
        self.lists.clear();
        self.current = Block::NONE;
    }

    /// Starts a rebuild: moves the code to `source` and keeps the signature and the pools, which both sides then use.
    pub fn move_code_to(&mut self, source: &mut Function) {
        std::mem::swap(&mut self.insts, &mut source.insts);
        std::mem::swap(&mut self.blocks, &mut source.blocks);
        std::mem::swap(&mut self.edges, &mut source.edges);
        std::mem::swap(&mut self.lists, &mut source.lists);
        (source.global, source.signature) = (self.global, self.signature);
        self.debug.iter_mut().for_each(|trace| trace.start_rebuild());
        self.clear_code();
    }

    #[inline]
    pub fn create_block(&mut self) -> Block {
        self.blocks.push(BlockData::default());
        Block::new(self.blocks.len() - 1)
    }

    #[inline]
    pub fn begin_block(&mut self, block: Block) {
        self[block].insts = Span::new(self.insts.len(), self.insts.len());
        self[block].param_count = 0;
        self.current = block;
    }

    /// Adds a parameter to the open block, which holds nothing else yet.
    #[inline]
    pub fn push_param(&mut self, ty: Type) -> Value {
        let block = &mut self.blocks[self.current.index()];
        debug_assert_eq!(block.insts.start + block.param_count, self.insts.len() as u32);
        block.param_count += 1;
        self.push(Inst::new(Op::Param, ty, []))
    }

    /// Appends to the open block. A floating instruction needs none.
    #[inline]
    pub fn push(&mut self, inst: Inst) -> Value {
        self.insts.push(inst);
        Value::new(self.insts.len() - 1)
    }

    #[inline]
    pub fn push_list(&mut self, values: impl IntoIterator<Item = Value>) -> Span {
        Span::append(&mut self.lists, values)
    }

    /// Ends the open block.
    #[inline(always)]
    pub fn terminate(&mut self, terminator: Inst, edges: impl IntoIterator<Item = Edge>) {
        debug_assert!(terminator.op.is_terminator());
        self.push(terminator);
        let block = &mut self.blocks[self.current.index()];
        block.insts.end = self.insts.len() as u32;
        block.edges = Span::append(&mut self.edges, edges);
        self.current = Block::NONE;
    }

    /// The canonical instruction for a constant of `Type::lane_words` words a lane, whose unused bits are zero.
    pub fn constant_from_words(&mut self, ty: Type, words: &[u64]) -> Inst {
        let is_splat_of_word = |lane: &[u64]| lane[0] == words[0] && lane[1..].iter().all(|&word| word == 0);
        if words.chunks(ty.lane_words()).all(is_splat_of_word) {
            return Inst::constant(ty, words[0]);
        }
        let span = Span::append(&mut self.pools.words, words.iter().copied());
        Inst::new(Op::ConstWords, ty, []).with_imm(span.pack())
    }

    #[inline]
    pub fn create_slot(&mut self, size: u64, align_log2: u8) -> SlotId {
        self.pools.slots.push(StackSlot { size, align_log2, is_scalable: false, exposure: Exposure::None });
        SlotId::new(self.pools.slots.len() - 1)
    }

    /// The `imm` of an `Op::External` for the routine.
    pub fn external(&mut self, name: &'static str) -> u64 {
        let externals = &mut self.pools.externals;
        externals.iter().position(|&known| known == name).unwrap_or_else(|| {
            externals.push(name);
            externals.len() - 1
        }) as u64
    }
}
