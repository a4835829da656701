//! Turns LLVM instructions into a `Function`.
//!
//! A reader calls `begin`, then for each block `begin_block` and one method for each instruction, and last `finish`.
//! Instructions give an `Operand`, which the reader keeps under the value's name or number.

mod aggregate;
mod arithmetic;
mod assembly;
mod call;
mod control;
mod debug;
mod exceptions;
mod finish;
mod intrinsic;
mod memory;
mod operand;

use lowr_ir::{Block, CallFlags, Flags, Function, GlobalId, Header, Inst, Label, Op, Span, Type, Value};

pub use call::Call;
pub use control::Annotation;
pub use debug::{DebugRecord, Findings, RecordKind, constant_node};
pub use exceptions::PadClause;
pub use memory::MemoryAccess;

use crate::Result;
use crate::llvm::{Context, Operand, TypeId, Unit};

const RECENT_CONSTANTS: usize = 256;

/// A value that is used before it is defined.
struct Forward {
    /// Values that stand in for it, once an instruction other than a phi has used it.
    placeholder: Option<Operand>,
    definition: Option<Operand>,
}

struct Phi {
    block: Block,
    first_param: u32,
    incoming: Span,
    position: usize,
}

/// What a builder keeps from one body to the next.
#[derive(Default)]
pub struct Buffers {
    context: Context,
    /// The values of aggregates.
    leaves: Vec<Value>,
    versions: Vec<aggregate::Version>,
    /// How many leaves of large aggregates have been made or copied.
    handled_leaves: usize,
    forwards: Vec<Forward>,
    phis: Vec<Phi>,
    incoming: Vec<(Operand, Block)>,
    /// For each of the reader's blocks, the block of the function. Those are numbered in the order of the input.
    placed: Vec<Block>,
    /// The blocks that end in `indirectbr`, with a label for each edge.
    indirect_branches: Vec<(Block, Span)>,
    labels: Vec<Label>,
    /// A direct-mapped cache of floating instructions.
    recent: Vec<Value>,
    /// For each of the reader's blocks, the last edge that was made to it.
    last_edge: Vec<u32>,
    words: Vec<u64>,
    links: finish::Links,
    unwinding: exceptions::Unwinding,
}

pub struct Builder<'a> {
    pub unit: &'a Unit<'a>,
    /// Where in the text the present instruction is, for errors that only `finish` can find.
    pub position: usize,
    buffers: &'a mut Buffers,
    function: &'a mut Function,
    expand: &'a crate::Expand<'a>,
    result_type: TypeId,
}

impl<'a> Builder<'a> {
    pub fn new(
        unit: &'a Unit<'a>,
        global: GlobalId,
        buffers: &'a mut Buffers,
        function: &'a mut Function,
        expand: &'a crate::Expand<'a>,
    ) -> Self {
        if !buffers.context.types.is_clone_of(&unit.context.types) {
            buffers.context = unit.context.clone();
        }
        buffers.context.forget_constants();
        buffers.leaves.clear();
        buffers.versions.clear();
        buffers.handled_leaves = 0;
        buffers.forwards.clear();
        buffers.phis.clear();
        buffers.incoming.clear();
        buffers.placed.clear();
        buffers.indirect_branches.clear();
        buffers.labels.clear();
        buffers.last_edge.clear();
        buffers.unwinding.clear();
        buffers.recent.clear();
        buffers.recent.resize(RECENT_CONSTANTS, Value::NONE);
        function.clear();
        function.global = global;
        Self { unit, position: 0, buffers, function, expand, result_type: TypeId::VOID }
    }

    /// Spares a long body the copies of growing step by step.
    pub fn expect_instructions(&mut self, count: usize) {
        self.function.insts.reserve(count);
    }

    pub fn global(&self) -> GlobalId {
        self.function.global
    }

    /// A place for the body's debug info, if the module's has been read.
    #[inline]
    pub fn findings(&self) -> Option<Findings<'a>> {
        self.unit.module.debug.as_ref().map(|info| Findings::new(&info.nodes))
    }

    /// The module's types and constants, and those of this body.
    #[inline]
    pub fn context(&mut self) -> &mut Context {
        &mut self.buffers.context
    }

    /// Creates and begins the entry, which is the reader's block 0, and hands over each argument.
    pub fn begin(&mut self, mut argument: impl FnMut(Operand)) -> Result<()> {
        let unit = self.unit;
        let declaration = unit.declaration(self.global());
        let (result, params, _) = unit.context.types.function(declaration.ty)?;
        self.result_type = result;
        let attributes = [unit.attributes(declaration), Default::default()];
        let types = params.iter().copied();
        self.function.signature =
            self.signature(declaration.ty, declaration.convention, CallFlags::empty(), types, &attributes)?;
        let entry = self.create_block();
        self.begin_block(entry)?;
        for &ty in params {
            argument(self.params(ty)?);
        }
        if unit.platform.wants_headers() {
            let describe = |(index, &ty)| attributes[0].param(index).argument(&unit.context.types, ty);
            let arguments = params.iter().enumerate().map(describe).collect::<Result<_>>()?;
            self.function.header = Some(Box::new(Header { arguments, metadata: Vec::new() }));
        }
        Ok(())
    }

    /// For the reader to add names and metadata to.
    #[inline]
    pub fn header(&mut self) -> Option<&mut Header> {
        self.function.header.as_deref_mut()
    }

    /// Counts what has been emitted. Two marks around an instruction are what `annotate` takes.
    #[inline]
    pub fn mark(&self) -> u32 {
        self.function.insts.len() as u32
    }

    #[inline(always)]
    fn emit<const N: usize>(&mut self, op: Op, ty: Type, operands: [Value; N]) -> Value {
        self.function.push(Inst::new(op, ty, operands))
    }

    #[inline(always)]
    fn emit_flagged<const N: usize>(&mut self, op: Op, ty: Type, operands: [Value; N], flags: Flags) -> Value {
        self.function.push(Inst::new(op, ty, operands).with_flags(flags))
    }
}
