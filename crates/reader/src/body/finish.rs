//! What must wait for the end of the body: edge targets and arguments, indirect branches and forward references.

use lowr_ir::{Address, Block, Case, Edge, Inst, Op, Span, Traits, Type, Value};

use super::Builder;
use super::control::edge_to;
use super::operand::Values;
use crate::error::{bail, ensure};
use crate::llvm::{Class, Form, Operand};
use crate::{Error, Result};

const NONE: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Links {
    /// For each block with phis, the first edge that enters it.
    first_entering: Vec<u32>,
    /// For each edge that enters such a block: its source, and the next edge with the same target.
    entering: Vec<(Block, u32)>,
    /// For each block, its edge to the block whose phis are being filled in.
    leaving: Vec<u32>,
    /// Phi operands that need code: the edge, the first parameter and the constant.
    computed: Vec<(u32, u32, Operand)>,
    /// For each placeholder, the value that replaces it.
    replacements: Vec<Value>,
}

impl Builder<'_> {
    pub fn finish(mut self) -> Result<()> {
        ensure!(!self.in_block(), "the last block has no terminator");
        let undefined = self.buffers.forwards.iter().any(|forward| forward.definition.is_none());
        ensure!(!undefined, "a value is used but never defined");
        self.link_edges()?;
        self.pass_arguments()?;
        self.split_invokes()?;
        self.compute_arguments()?;
        self.lower_indirect_branches();
        self.replace_placeholders()
    }

    fn link_edges(&mut self) -> Result<()> {
        let (function, links) = (&mut *self.function, &mut self.buffers.links);
        refill(&mut links.first_entering, function.blocks.len(), NONE);
        refill(&mut links.leaving, function.blocks.len(), NONE);
        refill(&mut links.entering, function.edges.len(), (Block::NONE, NONE));
        for (source, block) in function.blocks.iter().enumerate() {
            for index in block.edges.range() {
                let edge = &mut function.edges[index];
                edge.target = self.buffers.placed.get(edge.target.index()).copied().unwrap_or_default();
                ensure!(edge.target.is_some(), "a branch names a block that is not defined");
                ensure!(edge.target != Block::ENTRY, "the entry block cannot be branched to");
                let count = function.blocks[edge.target.index()].param_count as usize;
                if count != 0 {
                    edge.args = Span::append(&mut function.lists, std::iter::repeat_n(Value::NONE, count));
                    let next = std::mem::replace(&mut links.first_entering[edge.target.index()], index as u32);
                    links.entering[index] = (Block::new(source), next);
                }
            }
        }
        Ok(())
    }

    fn pass_arguments(&mut self) -> Result<()> {
        self.buffers.links.computed.clear();
        let (mut block, mut edge_count) = (Block::NONE, 0);
        for index in 0..self.buffers.phis.len() {
            let phi = &self.buffers.phis[index];
            let (first_param, incoming, position) = (phi.first_param, phi.incoming, phi.position);
            if phi.block != block {
                (block, edge_count) = (phi.block, 0);
                let links = &mut self.buffers.links;
                let mut edge = links.first_entering[block.index()];
                while let Some(&(source, next)) = links.entering.get(edge as usize) {
                    links.leaving[source.index()] = edge;
                    (edge, edge_count) = (next, edge_count + 1);
                }
            }
            self.pass_phi(block, first_param, incoming, edge_count).map_err(|error| error.at(position))?;
        }
        Ok(())
    }

    /// Gives each of the `edge_count` edges into `block` its arguments for one phi.
    fn pass_phi(&mut self, block: Block, first_param: u32, incoming: Span, mut edge_count: u32) -> Result<()> {
        let mut values = Values::new();
        for index in incoming.range() {
            let (operand, source) = self.buffers.incoming[index];
            if self.buffers.context.types[operand.ty].leaves == 0 {
                return Ok(());
            }
            let source = self.buffers.placed.get(source.index()).filter(|source| source.is_some());
            let Some(source) = source else { bail!("a phi names a block that is not defined") };
            let edge_index = self.buffers.links.leaving[source.index()];
            let Some(edge) = self.function.edges.get(edge_index as usize).filter(|edge| edge.target == block) else {
                // The edges of an indirect branch to blocks without a label are gone.
                continue;
            };
            let start = (edge.args.start + first_param) as usize;
            if self.function.lists[start].is_some() {
                continue;
            }
            edge_count -= 1;
            let operand = self.known(operand);
            if matches!(operand.form, Form::Value | Form::Bits)
                && self.buffers.context.types[operand.ty].class != Class::Aggregate
            {
                self.function.lists[start] = self.value(operand)?;
                continue;
            }
            let mark = self.mark();
            values.clear();
            self.flatten(operand, &mut values)?;
            self.function.lists[start..start + values.len()].copy_from_slice(&values);
            if operand.form == Form::Pooled
                && !self.function.insts[mark as usize..].iter().all(|inst| inst.op.is_floating())
            {
                self.function.insts.truncate(mark as usize);
                self.buffers.links.computed.push((edge_index, first_param, operand));
            }
        }
        if edge_count == 0 {
            Ok(())
        } else {
            Err(Error::new("the phi lacks a value for one of the block's predecessors"))
        }
    }

    #[inline]
    fn known(&self, operand: Operand) -> Operand {
        match operand.form {
            Form::Forward => self.buffers.forwards[operand.data as usize].definition.unwrap_or(operand),
            _ => operand,
        }
    }

    /// Computes constant expressions in a new block on the edge that passes them.
    fn compute_arguments(&mut self) -> Result<()> {
        let mut computed = std::mem::take(&mut self.buffers.links.computed);
        computed.sort_by_key(|&(edge, ..)| edge);
        for group in computed.chunk_by(|a, b| a.0 == b.0) {
            let edge = self.split_edge(group[0].0 as usize);
            for &(_, first_param, constant) in group {
                let values = self.flattened(&[constant])?;
                self.function.lists[(edge.args.start + first_param) as usize..][..values.len()]
                    .copy_from_slice(&values);
            }
            self.jump_along(edge);
        }
        self.buffers.links.computed = computed;
        Ok(())
    }

    /// Leads an edge to a new, open block, and gives the edge with which that block is to end.
    fn split_edge(&mut self, index: usize) -> Edge {
        let block = self.function.create_block();
        self.function.begin_block(block);
        let old = self.function.edges[index];
        self.function.edges[index] = Edge { weight: old.weight, ..edge_to(block) };
        Edge { weight: 0, ..old }
    }

    fn lower_indirect_branches(&mut self) {
        if let [(block, labels)] = self.buffers.indirect_branches[..] {
            for (index, label) in self.function[block].edges.range().zip(labels.range()) {
                let edge = self.split_edge(index);
                let landing = self.function.current;
                self.function[landing].label = self.buffers.labels[label];
                self.jump_along(edge);
            }
            return;
        }
        for index in 0..self.buffers.indirect_branches.len() {
            let (block, labels) = self.buffers.indirect_branches[index];
            self.switch_on_label(block, labels);
        }
    }

    /// Replaces an indirect jump by a switch on the number that the address of a label without a block holds.
    fn switch_on_label(&mut self, block: Block, labels: Span) {
        let (terminator, edges) = (self.function.terminator(block), self.function[block].edges);
        let address = self.function[terminator].args[0];
        let dispatch = self.function.create_block();
        self.function[terminator] = Inst::new(Op::Jump, Type::VOID, []);
        self.function[block].edges = Span::append(&mut self.function.edges, [edge_to(dispatch)]);
        self.function.begin_block(dispatch);
        let ty = self.function.ty(address);
        let start = self.address(Address::Global(self.global()), ty);
        let first = self.displace(start, 1, Default::default());
        let number = self.emit(Op::Sub, ty, [address, first]);
        let cases = (0..).zip(&self.buffers.labels[labels.range()]).skip(1);
        let cases = cases.map(|(edge, label)| Case { value: label.0.into(), edge });
        let cases = Span::append(&mut self.function.pools.cases, cases);
        self.function.terminate(Inst::new(Op::Switch, Type::VOID, [number]).with_imm(cases.pack()), []);
        self.function[dispatch].edges = edges;
    }

    fn replace_placeholders(&mut self) -> Result<()> {
        if self.buffers.forwards.iter().all(|forward| forward.placeholder.is_none()) {
            return Ok(());
        }
        let mut replacements = std::mem::take(&mut self.buffers.links.replacements);
        replacements.clear();
        replacements.extend((0..self.mark()).map(Value));
        for index in 0..self.buffers.forwards.len() {
            let forward = &self.buffers.forwards[index];
            let Some((placeholder, definition)) = forward.placeholder.zip(forward.definition) else { continue };
            for (old, new) in self.flattened(&[placeholder])?.into_iter().zip(self.flattened(&[definition])?) {
                // Unreachable code may define a value as itself, which then stays undefined.
                replacements[old.index()] = resolve(&mut replacements, new);
            }
        }
        let operands = self.function.insts.iter_mut().filter(|inst| !inst.op.has(Traits::LIST));
        for value in operands.flat_map(|inst| &mut inst.args[..inst.op.arity()]).chain(&mut self.function.lists) {
            if value.index() < replacements.len() {
                *value = resolve(&mut replacements, *value);
            }
        }
        self.buffers.links.replacements = replacements;
        Ok(())
    }
}

fn refill<T: Clone>(buffer: &mut Vec<T>, length: usize, value: T) {
    buffer.clear();
    buffer.resize(length, value);
}

/// Follows replacements to their end, and shortens the path.
#[inline]
fn resolve(replacements: &mut [Value], mut value: Value) -> Value {
    while replacements[value.index()] != value {
        let next = replacements[replacements[value.index()].index()];
        replacements[value.index()] = next;
        value = next;
    }
    value
}
