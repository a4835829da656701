//! A function's block: the numbering of its values, and the constants and metadata beside its instructions.

use std::sync::Arc;

use lowr_ir::{Attached, Block};

use super::constants::{self, ConstantReader};
use super::metadata::{Metadata, Node};
use super::shortcuts::skip_attachments;
use super::stream::{Entry, Extent, Fields, Record, block};
use super::{Index, damaged, look_up, undefined};
use crate::Result;
use crate::body::{Annotation, Builder, Findings};
use crate::llvm::{Form, Operand, TypeId};

#[derive(Default)]
pub struct Buffers {
    record: Record,
    tables: Tables,
}

#[derive(Default)]
pub(super) struct Tables {
    /// The module's values, of which `values` starts with a copy so that one look-up finds any value.
    copied: Arc<Vec<Operand>>,
    pub values: Vec<Operand>,
    /// By their number in the function, the values that were used before their definition. Others are void.
    forwards: Vec<Operand>,
    /// For each instruction, the builder's mark before it.
    pub marks: Vec<u32>,
    pub operands: Vec<Operand>,
    pub pairs: Vec<(Operand, Block)>,
    constants: constants::Buffers,
}

pub(super) struct BodyReader<'a, 'b> {
    pub index: &'b Index<'a>,
    pub builder: Builder<'b>,
    pub tables: Tables,
    /// The size of the body, which bounds the counts in it.
    bits: usize,
    first_local: usize,
    declared_blocks: u32,
    begun_blocks: u32,
    /// The tags of the operand bundles of the next call.
    pub bundles: Vec<u64>,
    /// The function's own metadata is only read if something asks for it.
    metadata_extent: Option<Extent>,
    metadata: Metadata<'a>,
    pub debug: Option<Findings<'b>>,
}

impl Index<'_> {
    pub fn read_body<'b>(&'b self, number: usize, builder: Builder<'b>, buffers: &mut Buffers) -> Result<()> {
        let mut tables = std::mem::take(&mut buffers.tables);
        if !Arc::ptr_eq(&tables.copied, &self.values) {
            tables.values.clone_from(&self.values);
            tables.copied = self.values.clone();
        }
        tables.values.truncate(self.values.len());
        tables.forwards.clear();
        tables.marks.clear();
        let (extent, name) = (self.bodies[number], &builder.unit.module[builder.global()].name);
        let mut reader = BodyReader {
            index: self,
            debug: builder.findings(),
            builder,
            tables,
            bits: extent.bytes() * 8,
            first_local: self.values.len(),
            declared_blocks: 1,
            begun_blocks: 1,
            bundles: Vec::new(),
            metadata_extent: None,
            metadata: Metadata::default(),
        };
        let result = reader.read(extent, &mut buffers.record);
        if let (Ok(()), Some(findings)) = (&result, reader.debug) {
            reader.builder.finish_debug_info(findings, &reader.tables.marks);
        }
        buffers.tables = reader.tables;
        result.and_then(|()| reader.builder.finish()).map_err(|error| self.file.explain(error).in_function(name))
    }
}

impl<'a> BodyReader<'a, '_> {
    fn read(&mut self, extent: Extent, record: &mut Record) -> Result<()> {
        self.builder.begin(|argument| self.tables.values.push(argument))?;
        let mut stream = self.index.stream(extent);
        loop {
            self.take_shortcuts(&mut stream)?;
            match stream.next(record)? {
                Entry::Record(code) => self.record(code, record.fields())?,
                Entry::Block(block::CONSTANTS) => self.constants(stream.inner, record)?,
                Entry::Block(block::METADATA) => {
                    self.metadata_extent = Some(stream.inner);
                    self.debug_nodes(stream.inner, record)?;
                }
                Entry::Block(block::ATTACHMENTS) => self.attachments(stream.inner, record)?,
                Entry::Block(block::NAMES) => self.name_arguments(stream.inner, record)?,
                Entry::Block(_) => {}
                Entry::End if self.begun_blocks == self.declared_blocks => return Ok(()),
                Entry::End => return Err(damaged("a block has no instructions")),
            }
        }
    }

    fn constants(&mut self, extent: Extent, record: &mut Record) -> Result<()> {
        let index = self.index;
        ConstantReader {
            types: &index.types,
            context: self.builder.context(),
            values: &mut self.tables.values,
            label: &mut |function, block| index.labels.get(function, block),
            buffers: &mut self.tables.constants,
        }
        .read(index.stream(extent), record)
    }

    pub fn declare_blocks(&mut self, count: u32) -> Result<()> {
        if count as usize > self.bits / 2 || self.declared_blocks != 1 {
            return Err(damaged("bad count of blocks"));
        }
        self.declared_blocks = count;
        for _ in 1..count {
            self.builder.create_block();
        }
        Ok(())
    }

    /// Comes before each instruction. One that follows a terminator begins the next block.
    #[inline(always)]
    pub fn begin_instruction(&mut self) -> Result<()> {
        if !self.builder.in_block() {
            self.builder.begin_block(Block(self.begun_blocks))?;
            self.begun_blocks += 1;
        }
        self.tables.marks.push(self.builder.mark());
        Ok(())
    }

    /// Gives the result of an instruction the next number.
    #[inline(always)]
    pub fn define(&mut self, result: Operand) -> Result<()> {
        let forward = self.tables.forwards.get(self.tables.values.len() - self.first_local);
        if let Some(&forward @ Operand { form: Form::Forward, .. }) = forward {
            self.builder.define(forward, result)?;
        }
        self.tables.values.push(result);
        Ok(())
    }

    /// The number that a field names by its distance from that of the next value.
    #[inline(always)]
    pub fn absolute(&self, distance: u64) -> usize {
        (self.tables.values.len() as u32).wrapping_sub(distance as u32) as usize
    }

    /// A value, which has type `ty` if it is still to be defined.
    #[inline(always)]
    pub fn numbered(&mut self, number: usize, ty: TypeId) -> Result<Operand> {
        match self.tables.values.get(number) {
            Some(&value) => Ok(value),
            None => self.forward(number, ty),
        }
    }

    /// Takes an operand whose type is known.
    #[inline(always)]
    pub fn operand_of(&mut self, fields: &mut Fields, ty: TypeId) -> Result<Operand> {
        self.numbered(self.absolute(fields.next()?), ty)
    }

    /// Takes an operand, and the type that follows it if it is still to be defined.
    #[inline(always)]
    pub fn operand(&mut self, fields: &mut Fields) -> Result<Operand> {
        let number = self.absolute(fields.next()?);
        match self.tables.values.get(number) {
            Some(&value) => Ok(value),
            None => self.forward(number, self.index.types.next(fields)?),
        }
    }

    #[inline(never)]
    fn forward(&mut self, number: usize, ty: TypeId) -> Result<Operand> {
        let (local, forwards) = (number - self.first_local, &mut self.tables.forwards);
        if number - self.tables.values.len() > self.bits / 2 {
            return Err(undefined("value", number as u64));
        }
        if forwards.len() <= local {
            forwards.resize(local + 1, Operand::VOID);
        }
        if forwards[local].form != Form::Forward {
            forwards[local] = self.builder.forward(ty);
        }
        Ok(forwards[local])
    }

    fn load_metadata(&mut self) -> Result<()> {
        if let Some(extent) = self.metadata_extent.take() {
            self.metadata = Metadata::read(self.index.stream(extent))?;
        }
        Ok(())
    }

    /// An argument of type `metadata`.
    pub fn metadata_operand(&mut self, distance: u64) -> Result<Operand> {
        self.load_metadata()?;
        let (metadata, node) = (&self.index.metadata, self.absolute(distance) as u64);
        let (block, number) = metadata.locate(node, Some(&self.metadata));
        let text = match block.string(number) {
            Some(text) => Some(text),
            // A register is named by a tuple of one string.
            None => match metadata.operands(node, Some(&self.metadata), &mut Default::default()).as_deref() {
                Ok(&[super::metadata::Node::String(text)]) => Some(text),
                _ => None,
            },
        };
        Ok(text.map_or(Operand::METADATA, |text| self.builder.context().metadata_string(text)))
    }

    fn attachments(&mut self, extent: Extent, record: &mut Record) -> Result<()> {
        let (index, mut node_record) = (self.index, Record::default());
        let mut stream = index.stream(extent);
        self.tables.marks.push(self.builder.mark());
        let kinds =
            index.annotations.iter().map(|&(kind, _)| kind).chain(self.debug.as_ref().and(index.assignment_kind));
        let wanted = kinds.fold(0, |kinds, kind| kinds | 1 << (kind % 64));
        loop {
            skip_attachments(&mut stream, wanted);
            if stream.next_record(record)?.is_none() {
                return Ok(());
            }
            // A record of pairs alone belongs to the function itself.
            let (instruction, pairs) = record.fields().0.as_rchunks();
            if self.debug.is_some() {
                pairs.iter().for_each(|&pair| self.debug_attachment(instruction.first().copied(), pair));
            }
            let &[instruction] = instruction else {
                if self.builder.header().is_some() {
                    pairs.iter().try_for_each(|&[kind, node]| self.attach(kind, node, &mut node_record))?;
                }
                continue;
            };
            for &[kind, node] in pairs {
                if let Some(&(_, annotation)) = index.annotations.iter().find(|&&(known, _)| known == kind) {
                    self.annotate(instruction, annotation, node, &mut node_record)?;
                }
            }
        }
    }

    fn annotate(&mut self, instruction: u64, annotation: Annotation, node: u64, record: &mut Record) -> Result<()> {
        let end = *look_up(&self.tables.marks[1..], instruction, "instruction")?;
        let marks = self.tables.marks[instruction as usize]..end;
        if !annotation.has_numbers() {
            self.builder.annotate(marks, annotation);
            return Ok(());
        }
        self.load_metadata()?;
        let operands = self.index.metadata.operands(node, Some(&self.metadata), record)?;
        // Weights may also follow a string that tells where they come from.
        let are_weights = matches!(operands[..], [Node::String(b"branch_weights"), ..]);
        let numbers = operands.iter().filter_map(|operand| self.number(operand).map(|number| number as u32));
        let numbers: smallvec::SmallVec<[u32; 4]> = numbers.collect();
        if let Some(annotation) = annotation.with_numbers(&numbers, are_weights) {
            self.builder.annotate(marks, annotation);
        }
        Ok(())
    }

    fn number(&self, node: &Node) -> Option<u64> {
        let &Node::Value(number) = node else { return None };
        self.tables.values.get(number as usize)?.as_bits()
    }

    /// Puts metadata of the function itself in its header.
    fn attach(&mut self, kind: u64, node: u64, record: &mut Record) -> Result<()> {
        let Some(&(_, kind)) = self.index.header_kinds.iter().find(|&&(known, _)| known == kind) else { return Ok(()) };
        self.load_metadata()?;
        let convert = |operand: &Node| match operand {
            Node::String(text) => Attached::Text(text.to_vec()),
            _ => self.number(operand).map_or(Attached::Other, Attached::Number),
        };
        let tuple = self.index.metadata.operands(node, Some(&self.metadata), record)?.iter().map(convert).collect();
        self.builder.header().expect("the caller has checked").metadata.push((kind, tuple));
        Ok(())
    }

    fn name_arguments(&mut self, extent: Extent, record: &mut Record) -> Result<()> {
        const VALUE_NAME: u32 = 1;
        let Some(header) = self.builder.header() else { return Ok(()) };
        let mut stream = self.index.stream(extent);
        while let Some(code) = stream.next_record(record)? {
            let mut fields = record.fields();
            let index = (fields.next()? as usize).wrapping_sub(self.first_local);
            if let Some(argument) = header.arguments.get_mut(index).filter(|_| code == VALUE_NAME) {
                argument.name = fields.bytes();
            }
        }
        Ok(())
    }
}
