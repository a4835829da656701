//! Blocks, phis and terminators. Until `finish`, edges name the reader's blocks and have no arguments.

use std::ops::Range;

use lowr_ir::{Block, Case, Edge, Flags, Inst, IntCond, Label, Op, Span, Type, Value};

use super::{Builder, Phi};
use crate::Result;
use crate::error::{bail, ensure};
use crate::llvm::{Class, Form, Operand, TypeId};

/// Metadata on an instruction that changes the code.
#[derive(Clone, Copy, Debug)]
pub enum Annotation<'a> {
    /// The `branch_weights` of `!prof`.
    Weights(&'a [u32]),
    /// The bits of the `float` of `!fpmath`.
    Accuracy(&'a [u32]),
    /// The ranges of `!noalias.addrspace`.
    AvoidedSpaces(&'a [u32]),
    Unpredictable,
    NonTemporal,
    OnLoad(Flags),
    OnAtomic(Flags),
}

impl Annotation<'_> {
    /// The annotation that a kind of metadata makes, without its numbers.
    pub fn named(kind: &[u8]) -> Option<Self> {
        Some(match kind {
            b"prof" => Self::Weights(&[]),
            b"fpmath" => Self::Accuracy(&[]),
            b"noalias.addrspace" => Self::AvoidedSpaces(&[]),
            b"unpredictable" => Self::Unpredictable,
            b"nontemporal" => Self::NonTemporal,
            b"invariant.load" => Self::OnLoad(Flags::INVARIANT),
            b"amdgpu.noclobber" => Self::OnLoad(Flags::UNCLOBBERED),
            b"amdgpu.no.fine.grained.memory" => Self::OnAtomic(Flags::NO_FINE_GRAINED_MEMORY),
            b"amdgpu.no.remote.memory" => Self::OnAtomic(Flags::NO_REMOTE_MEMORY),
            b"amdgpu.ignore.denormal.mode" => Self::OnAtomic(Flags::IGNORE_DENORMAL_MODE),
            _ => return None,
        })
    }

    pub fn has_numbers(self) -> bool {
        matches!(self, Self::Weights(_) | Self::Accuracy(_) | Self::AvoidedSpaces(_))
    }

    /// The same kind with the `numbers` of its tuple, unless that is a profile of something else than branches.
    pub fn with_numbers(self, numbers: &[u32], are_weights: bool) -> Option<Annotation<'_>> {
        match self {
            Self::Accuracy(_) => Some(Annotation::Accuracy(numbers)),
            Self::AvoidedSpaces(_) => Some(Annotation::AvoidedSpaces(numbers)),
            _ => are_weights.then_some(Annotation::Weights(numbers)),
        }
    }
}

/// A select is biased if one side is this many times as likely as the other.
const BIAS: u64 = 99;

pub(super) fn edge_to(target: Block) -> Edge {
    Edge { target, args: Span::default(), weight: 0 }
}

impl Builder<'_> {
    /// Numbers a block for the reader, counting from the entry.
    #[inline]
    pub fn create_block(&mut self) -> Block {
        self.buffers.placed.push(Block::NONE);
        Block::new(self.buffers.placed.len() - 1)
    }

    /// Whether a block has been begun and not yet terminated. Instructions need one.
    #[inline]
    pub fn in_block(&self) -> bool {
        self.function.current.is_some()
    }

    #[inline(always)]
    pub fn begin_block(&mut self, block: Block) -> Result<()> {
        ensure!(!self.in_block(), "the block before this has no terminator");
        let Some(placed) = self.buffers.placed.get_mut(block.index()) else { bail!("there are too many blocks") };
        ensure!(placed.is_none(), "a block is defined twice");
        *placed = self.function.create_block();
        self.function.begin_block(*placed);
        Ok(())
    }

    #[inline]
    pub(super) fn params(&mut self, ty: TypeId) -> Result<Operand> {
        self.map_leaves(ty, |this, _, ty, _| this.function.push_param(ty))
    }

    /// The `incoming` values may be forward references, which cost nothing here.
    #[inline(always)]
    pub fn phi(&mut self, ty: TypeId, incoming: &[(Operand, Block)]) -> Result<Operand> {
        let block = self.function.current;
        let first_param = self.function[block].param_count;
        ensure!(block != Block::ENTRY, "the entry block cannot have a phi");
        let is_first = self.function[block].insts.start + first_param == self.mark() && !self.is_in_pad();
        ensure!(is_first, "phis must come first in their block");
        for (value, _) in incoming {
            self.buffers.context.types.expect(value.ty, ty)?;
        }
        let incoming = Span::append(&mut self.buffers.incoming, incoming.iter().copied());
        self.buffers.phis.push(Phi { block, first_param, incoming, position: self.position });
        self.params(ty)
    }

    /// `value` is `Operand::VOID` for `ret void`.
    pub fn ret(&mut self, value: Operand) -> Result<()> {
        self.buffers.context.types.expect(value.ty, self.result_type)?;
        let list = if value.ty == TypeId::VOID { Span::default() } else { self.list(&[value])? };
        self.function.terminate(Inst::new(Op::Return, Type::VOID, []).with_list(list), []);
        Ok(())
    }

    pub fn unreachable(&mut self) {
        self.function.terminate(Inst::new(Op::Unreachable, Type::VOID, []), []);
    }

    #[inline(always)]
    pub fn jump(&mut self, target: Block) {
        self.jump_along(edge_to(target));
    }

    #[inline(always)]
    pub(super) fn jump_along(&mut self, edge: Edge) {
        self.function.terminate(Inst::new(Op::Jump, Type::VOID, []), [edge]);
    }

    #[inline(always)]
    pub fn branch(&mut self, condition: Operand, yes: Block, no: Block) -> Result<()> {
        self.buffers.context.types.expect(condition.ty, TypeId::I1)?;
        if yes == no {
            self.jump(yes);
        } else {
            let condition = self.value(condition)?;
            self.function.terminate(Inst::new(Op::Branch, Type::VOID, [condition]), [edge_to(yes), edge_to(no)]);
        }
        Ok(())
    }

    /// The number, counted from `first`, of the one edge to `target`, which is added if it is new.
    fn distinct_edge(&mut self, first: usize, target: Block) -> Result<u32> {
        ensure!(target.index() < self.buffers.placed.len(), "a branch names a block that does not exist");
        self.buffers.last_edge.resize(self.buffers.placed.len(), u32::MAX);
        let (last, edges) = (&mut self.buffers.last_edge[target.index()], &mut self.function.edges);
        if !(first..edges.len()).contains(&(*last as usize)) {
            *last = edges.len() as u32;
            edges.push(edge_to(target));
        }
        Ok(*last - first as u32)
    }

    /// Ends the block with the edges that were added since `first`.
    fn terminate_with_edges(&mut self, terminator: Inst, first: usize) {
        let block = self.function.current;
        self.function.terminate(terminator, []);
        self.function[block].edges.start = first as u32;
    }

    pub fn switch(&mut self, selector: Operand, default: Block, cases: &[(Operand, Block)]) -> Result<()> {
        let ty = self.buffers.context.types.scalar_of_class(selector.ty, Class::Int)?;
        let (first_edge, first_case) = (self.function.edges.len(), self.function.pools.cases.len());
        self.distinct_edge(first_edge, default)?;
        let value = self.value(selector)?;
        // A wide selector is compared with each case in turn, which gives the number of the case.
        let is_wide = ty.bits() > 64;
        let mut index = if is_wide { self.constant(Type::I32, 0) } else { value };
        for (number, &(case, target)) in (1..).zip(cases) {
            self.buffers.context.types.expect(case.ty, selector.ty)?;
            ensure!(case.form == Form::Bits || is_wide && case.is_constant(), "a case must be a constant integer");
            if is_wide {
                let case = self.value(case)?;
                let operands = [self.compare(IntCond::Eq, value, case), self.constant(Type::I32, number), index];
                index = self.emit(Op::Select, Type::I32, operands);
            }
            let edge = self.distinct_edge(first_edge, target)?;
            self.function.pools.cases.push(Case { value: if is_wide { number } else { case.data }, edge });
        }
        let cases = Span::new(first_case, self.function.pools.cases.len());
        let values = &mut self.buffers.words;
        values.clear();
        values.extend(self.function.pools.cases[cases.range()].iter().map(|case| case.value));
        values.sort_unstable();
        ensure!(values.windows(2).all(|pair| pair[0] != pair[1]), "the switch has a duplicate case");
        self.terminate_with_edges(Inst::new(Op::Switch, Type::VOID, [index]).with_imm(cases.pack()), first_edge);
        Ok(())
    }

    /// Each target comes with the label that `blockaddress` gives it, or `Label::NONE` if its address is never taken.
    pub fn indirect_branch(&mut self, address: Operand, targets: &[(Block, Label)]) -> Result<()> {
        self.buffers.context.types.scalar_of_class(address.ty, Class::Pointer)?;
        let address = self.value(address)?;
        let (first_edge, first_label) = (self.function.edges.len(), self.buffers.labels.len());
        for &(target, label) in targets.iter().filter(|(_, label)| label.is_some()) {
            if self.distinct_edge(first_edge, target)? as usize == self.buffers.labels.len() - first_label {
                self.buffers.labels.push(label);
            }
        }
        let labels = Span::new(first_label, self.buffers.labels.len());
        if labels.is_empty() {
            self.unreachable();
        } else {
            self.buffers.indirect_branches.push((self.function.current, labels));
            self.terminate_with_edges(Inst::new(Op::IndirectJump, Type::VOID, [address]), first_edge);
        }
        Ok(())
    }

    /// Applies metadata to the instruction that was read between two marks. This may wait until just before `finish`.
    pub fn annotate(&mut self, marks: Range<u32>, annotation: Annotation) {
        let ends_block = marks.end > marks.start && self.function[Value(marks.end - 1)].op.is_terminator();
        for value in marks.map(Value) {
            let inst = &mut self.function[value];
            match (annotation, inst.op) {
                (Annotation::Unpredictable, Op::Select | Op::Branch) => inst.flags |= Flags::UNPREDICTABLE,
                (Annotation::NonTemporal, Op::Load | Op::Store) => inst.flags |= Flags::NON_TEMPORAL,
                (Annotation::OnLoad(flag), Op::Load) | (Annotation::OnAtomic(flag), Op::AtomicRmw | Op::CmpXchg) => {
                    inst.flags |= flag;
                }
                (Annotation::Accuracy(&[bits]), Op::FDiv | Op::Sqrt) => {
                    inst.flags.set(Flags::ONE_ULP, f32::from_bits(bits) >= 1.0);
                    inst.flags.set(Flags::FEW_ULPS, f32::from_bits(bits) >= 2.5);
                }
                (Annotation::AvoidedSpaces(bounds), Op::AtomicRmw | Op::CmpXchg) => {
                    let stack = self.unit.context.types.layout.alloca_space;
                    let holds_stack = |&[low, high]: &[u32; 2]| stack.wrapping_sub(low) < high.wrapping_sub(low);
                    inst.flags.set(Flags::NOT_PRIVATE, bounds.as_chunks().0.iter().any(holds_stack));
                }
                (Annotation::Weights(&[yes, no]), Op::Select) if !ends_block => {
                    inst.flags.set(Flags::BIASED, u64::from(yes.max(no)) > BIAS * u64::from(yes.min(no)));
                }
                (Annotation::Weights(weights), Op::Branch | Op::Switch) => self.weigh(value, weights),
                _ => {}
            }
        }
    }

    fn weigh(&mut self, terminator: Value, weights: &[u32]) {
        let function = &mut *self.function;
        let inst = function[terminator];
        let block = function.blocks.partition_point(|block| block.insts.start <= terminator.0) - 1;
        let edges = &mut function.edges[function.blocks[block].edges.range()];
        let second = [Case { value: 0, edge: 1 }];
        let cases = if inst.op == Op::Switch { &function.pools.cases[inst.span().range()] } else { &second };
        if weights.len() == cases.len() + 1 {
            for (edge, &weight) in [0].into_iter().chain(cases.iter().map(|case| case.edge)).zip(weights) {
                edges[edge as usize].weight = edges[edge as usize].weight.saturating_add(weight);
            }
        }
    }
}
