//! `invoke` and `landingpad`. Until `finish`, an invoke is one block with an `Op::Invoke` before its call.

use lowr_ir::{Address, Block, Clause, GlobalId, Inst, Op, Span, Type, Value};
use rustc_hash::FxHashMap;

use super::control::edge_to;
use super::operand::Values;
use super::{Builder, Call};
use crate::error::{bail, ensure};
use crate::llvm::{Class, Form, Operand, Symbol, TypeId};
use crate::{Error, Result};

/// The routines that have nothing to do in a function without landing pads.
const IDLE_PERSONALITIES: [&[u8]; 6] = [
    b"__gxx_personality_v0",
    b"__gcc_personality_v0",
    b"__gnat_eh_personality",
    b"__gnu_objc_personality_v0",
    b"__objc_personality_v0",
    b"rust_eh_personality",
];

/// A clause of `landingpad`, with its type or its array of types.
#[derive(Clone, Copy)]
pub enum PadClause {
    Catch(Operand),
    Filter(Operand),
}

struct Pad {
    block: Block,
    /// How many of the block's last parameters stand for the exception.
    leaves: usize,
    clauses: Span,
}

#[derive(Default)]
pub(super) struct Unwinding {
    /// The `Op::Invoke` of the last call that had one.
    pub fork: Value,
    invokes: Vec<(Block, Value)>,
    /// In the order of their blocks.
    pads: Vec<Pad>,
    type_numbers: FxHashMap<GlobalId, u32>,
}

impl Unwinding {
    pub fn clear(&mut self) {
        self.invokes.clear();
        self.pads.clear();
        self.type_numbers.clear();
    }
}

impl Builder<'_> {
    /// `call.flow` must be `CallFlags::INVOKED`.
    pub fn invoke(&mut self, call: &Call, normal: Block, unwind: Block) -> Result<Operand> {
        ensure!(normal != unwind, "the destinations of an invoke must differ");
        self.buffers.unwinding.fork = Value::NONE;
        let result = self.call(call)?;
        let (block, fork) = (self.function.current, self.buffers.unwinding.fork);
        // Intrinsics and assembly do not unwind.
        let edges = [Some(normal), fork.is_some().then_some(unwind)].into_iter().flatten().map(edge_to);
        self.function.terminate(Inst::new(Op::Jump, Type::VOID, []), edges);
        self.buffers.unwinding.invokes.extend(fork.is_some().then_some((block, fork)));
        Ok(result)
    }

    pub fn landing_pad(&mut self, ty: TypeId, is_cleanup: bool, clauses: &[PadClause]) -> Result<Operand> {
        let block = self.function.current;
        let is_first = self.function.first_after_params(block).0 == self.mark()
            && self.buffers.unwinding.pads.last().is_none_or(|pad| pad.block != block);
        ensure!(is_first && block != Block::ENTRY, "a landingpad must come first in a block that an invoke unwinds to");
        let leaves = self.leaf_types(ty)?;
        if leaves.len() > 2 || leaves.iter().any(|(ty, _)| !ty.is_scalar_int()) {
            return Err(Error::unsupported("a landingpad that gives more than a pointer and an integer"));
        }
        let start = self.function.pools.handlers.clauses.len();
        for &clause in clauses {
            let clause = match clause {
                PadClause::Catch(description) => Clause::Catch(self.type_number(description)?),
                PadClause::Filter(list) => Clause::Filter(self.allowed_types(list)?),
            };
            self.function.pools.handlers.clauses.push(clause);
        }
        let pool = &mut self.function.pools.handlers.clauses;
        pool.extend((is_cleanup && !clauses.is_empty()).then_some(Clause::Cleanup));
        self.buffers.unwinding.pads.push(Pad { block, leaves: leaves.len(), clauses: Span::new(start, pool.len()) });
        self.params(ty)
    }

    /// Whether the open block has had its `landingpad`.
    pub(super) fn is_in_pad(&self) -> bool {
        self.buffers.unwinding.pads.last().is_some_and(|pad| pad.block == self.function.current)
    }

    fn allowed_types(&mut self, list: Operand) -> Result<Span> {
        self.buffers.context.types.of_class(list.ty, Class::Aggregate)?;
        let start = self.function.pools.handlers.allowed.len();
        for index in 0..self.leaf_types(list.ty)?.len() as u64 {
            let Some(description) = self.buffers.context.element(list, index)? else {
                bail!("a filter must be a constant array")
            };
            let number = self.type_number(description)?;
            self.function.pools.handlers.allowed.push(number);
        }
        Ok(Span::new(start, self.function.pools.handlers.allowed.len()))
    }

    /// The selector with which a pad of this function catches a type.
    pub(super) fn type_number(&mut self, description: Operand) -> Result<u32> {
        let global = match self.buffers.context.symbol(description) {
            Some(Symbol { target: Address::Global(global), minus: None, addend: 0, .. }) => global,
            _ if description.as_bits() == Some(0) || description.form == Form::Undef => GlobalId::NONE,
            _ => bail!("the type of an exception must be a global or null"),
        };
        let types = &mut self.function.pools.handlers.types;
        Ok(*self.buffers.unwinding.type_numbers.entry(global).or_insert_with(|| {
            types.push(global);
            types.len() as u32
        }))
    }

    /// Moves each invoked call to a block of its own, and gives each unwind edge a block that receives the exception.
    /// The edges have their targets, and the arguments of phis.
    pub(super) fn split_invokes(&mut self) -> Result<()> {
        let personality = self.unit.declaration(self.global()).personality;
        let has_invokes = !self.buffers.unwinding.invokes.is_empty();
        ensure!(personality.is_some() || !has_invokes, "a function with an invoke needs a personality");
        if has_invokes || personality.is_some() && !IDLE_PERSONALITIES.contains(&&*self.unit.module[personality].name) {
            self.function.pools.handlers.personality = personality;
        }
        for index in 0..self.buffers.unwinding.invokes.len() {
            let (block, fork) = self.buffers.unwinding.invokes[index];
            let (whole, call) = (self.function[block], self.function.create_block());
            let (pad, clauses) = self.receive_exception(whole.edges.start as usize + 1)?;
            self.function[fork].imm = clauses.pack();
            self.function[call].insts = Span { start: fork.0 + 1, ..whole.insts };
            self.function[call].edges = Span { end: whole.edges.start + 1, ..whole.edges };
            self.function[block].insts.end = fork.0 + 1;
            self.function[block].edges = Span::append(&mut self.function.edges, [call, pad].map(edge_to));
        }
        self.check_pad_entries()
    }

    fn pad_at(&self, block: Block) -> Option<&Pad> {
        let pads = &self.buffers.unwinding.pads;
        pads.binary_search_by_key(&block, |pad| pad.block).ok().map(|index| &pads[index])
    }

    /// Adds the block that passes the exception along an edge, and gives it with the clauses of the edge's target.
    fn receive_exception(&mut self, index: usize) -> Result<(Block, Span)> {
        let edge = self.function.edges[index];
        let Some(&Pad { leaves, clauses, .. }) = self.pad_at(edge.target) else {
            bail!("an invoke must unwind to a block that starts with a landingpad")
        };
        let (block, word) = (self.function.create_block(), self.buffers.context.types[TypeId::PTR].value);
        self.function.begin_block(block);
        let source = self.emit(Op::LandingPad, Type::VOID, []);
        let result = |number| self.function.push(Inst::new(Op::Result, word, [source]).with_imm(number));
        let results: Values = (0..leaves as u64).map(result).collect();
        let params = self.function.params(edge.target).zip(edge.args.range()).skip(edge.args.len() - leaves);
        for (result, (param, place)) in results.into_iter().zip(params) {
            self.function.lists[place] = self.resize(result, self.function.ty(param), Op::ZExt);
        }
        self.function.terminate(Inst::new(Op::Jump, Type::VOID, []), []);
        self.function[block].edges = Span::new(index, index + 1);
        Ok((block, clauses))
    }

    fn check_pad_entries(&self) -> Result<()> {
        if self.buffers.unwinding.pads.is_empty() {
            return Ok(());
        }
        let mut arguments = self.function.edges.iter().flat_map(|edge| self.function.edge_args(edge));
        ensure!(arguments.all(|argument| argument.is_some()), "only an invoke may lead to a landingpad");
        Ok(())
    }
}
