//! Collects a function's locations and debug records. Nothing here adds an instruction, so the code stays the same.

use lowr_ir::debug::{Graph, Kind, Location, Meaning, Node, NodeId, Nodes, Point, Record, Trace, operation};
use lowr_ir::{Address, GlobalId, Holder, Link, Span, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Builder;
use crate::llvm::{self, Context, Form, Operand};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    Value,
    Declare,
    Assign,
    Label,
}

impl RecordKind {
    /// By what follows `#dbg_` or `llvm.dbg.`.
    pub fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"value" => Some(Self::Value),
            b"declare" => Some(Self::Declare),
            b"assign" => Some(Self::Assign),
            b"label" => Some(Self::Label),
            _ => None,
        }
    }
}

/// A debug record, or a call of one of the intrinsics that came before those.
#[derive(Clone)]
pub struct DebugRecord {
    pub kind: RecordKind,
    pub point: Point,
    /// A call has none, but its point does.
    pub location: NodeId,
    pub subject: NodeId,
    pub expression: NodeId,
    pub operands: SmallVec<[Operand; 2]>,
    /// Of an assignment: what links it to its stores, and where those go.
    pub link: NodeId,
    pub address: Operand,
    pub address_expression: NodeId,
}

impl DebugRecord {
    pub fn new(kind: RecordKind, point: usize) -> Self {
        let (point, operands, address, none) = (Point::new(point), SmallVec::new(), Operand::VOID, NodeId::NONE);
        Self {
            kind,
            point,
            location: none,
            subject: none,
            expression: none,
            operands,
            link: none,
            address,
            address_expression: none,
        }
    }
}

/// What a reader has found in the body so far.
pub struct Findings<'a> {
    module: &'a Nodes,
    pub trace: Box<Trace>,
    pub records: Vec<DebugRecord>,
    /// The instructions that have a `!DIAssignID`.
    pub stores: Vec<(NodeId, Point)>,
}

impl<'a> Findings<'a> {
    pub fn new(module: &'a Nodes) -> Self {
        let mut trace = Box::<Trace>::default();
        trace.nodes = Nodes::after(module);
        Self { module, trace, records: Vec::new(), stores: Vec::new() }
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> Option<Node<'_>> {
        Graph { module: self.module, own: &self.trace.nodes, owner: 0 }.get(id)
    }

    #[inline]
    pub fn locate(&mut self, point: usize, location: Location) {
        if self.trace.locations.len() < point {
            self.trace.locations.resize(point, Location::default());
        }
        self.trace.locations.truncate(point);
        self.trace.locations.push(location);
    }

    /// Leaves a record that is stored where it is made, and otherwise one that is a value until its store runs.
    fn add_assignment(&mut self, record: Record, link: NodeId, address: Option<u32>, by_link: &StoresByLink) {
        let stores = by_link.get(&link).map_or(&[][..], |points| points);
        let stored = address.map(|key| Record {
            meaning: Meaning::Stored,
            operands: Span::new(key as usize, key as usize + 1),
            ..record
        });
        match stored {
            Some(stored) if stores.first().is_some_and(|&store| store < record.point) => {
                self.trace.records.push(stored)
            }
            Some(stored) => {
                const MOST_STORES: usize = 8;
                self.trace.records.push(record);
                let after = |store: &Point| Record { point: Point(store.0 + 1), ..stored };
                self.trace.records.extend(stores.iter().take(MOST_STORES).map(after));
            }
            None => self.trace.records.push(record),
        }
    }
}

type StoresByLink = FxHashMap<NodeId, SmallVec<[Point; 2]>>;

/// Gives the kind and the words of the node for a constant.
pub fn constant_node(context: &Context, constant: Operand, words: &mut Vec<u64>) -> Kind {
    let ty = context.types[constant.ty].value;
    words.clear();
    match (constant.form, context.node(constant)) {
        (Form::Global, _) => words.extend([constant.data, 0]),
        (_, Some(llvm::Node::Symbol(llvm::Symbol { target: Address::Global(id), minus: None, addend, .. }))) => {
            words.extend([id.0.into(), addend as u64])
        }
        _ if ty.is_void() || ty.is_vector() => return Kind::Other,
        _ => {
            words.push(ty.bits().into());
            return if context.append_words(constant, words) { Kind::Constant } else { Kind::Other };
        }
    }
    Kind::Global
}

impl Builder<'_> {
    /// Comes before `finish`. `marks` has the builder's mark before each instruction.
    pub fn finish_debug_info(&mut self, mut findings: Findings, marks: &[u32]) {
        if findings.trace.subprogram.is_none() {
            return;
        }
        let trace = &mut *findings.trace;
        trace.locations.resize(marks.len(), Location::default());
        for (point, &end) in (0..).zip(marks.iter().skip(1).chain([&self.mark()])) {
            trace.origins.resize(end as usize, Point(point));
        }
        // An empty aggregate's phi has the mark of the block's start too, and no terminator has.
        let first_point = |start: u32| Point::new(marks.partition_point(|&mark| mark < start));
        trace.block_starts.extend(self.function.blocks.iter().map(|block| first_point(block.insts.start)));
        trace.block_starts.push(Point::new(marks.len()));

        let mut by_link = StoresByLink::default();
        findings.stores.iter().for_each(|&(link, point)| by_link.entry(link).or_default().push(point));
        for read in std::mem::take(&mut findings.records) {
            let Some(&own) = findings.trace.locations.get(read.point.index()) else { continue };
            let inlined_at = findings.node(read.location).map_or(own, Location::of).inlined_at;
            let first = self.function.lineage.next_key();
            read.operands.iter().for_each(|&operand| _ = self.follow(operand, 0));
            let meaning = match read.kind {
                RecordKind::Declare => Meaning::Declared,
                RecordKind::Label => Meaning::Label,
                RecordKind::Value | RecordKind::Assign => Meaning::Value,
            };
            let DebugRecord { point, subject, expression, .. } = read;
            let operands = Span { start: first, end: self.function.lineage.next_key() };
            let record = Record { point, meaning, subject, inlined_at, expression, operands };
            if read.kind != RecordKind::Assign {
                findings.trace.records.push(record);
                continue;
            }
            let offset =
                match findings.node(read.address_expression).map(Node::operations).map(operation::split_fragment) {
                    Some((&[], _)) => Some(0),
                    Some((&[op, offset], _)) if op == gimli::DW_OP_plus_uconst.0.into() => Some(offset as i64),
                    _ => None,
                };
            let address =
                offset.filter(|_| read.address.form != Form::Undef).map(|offset| self.follow(read.address, offset));
            findings.add_assignment(record, read.link, address, &by_link);
        }
        self.function.debug = Some(findings.trace);
    }

    /// Gives the key of `operand + addend`, which has no links if nothing is known of it.
    fn follow(&mut self, mut operand: Operand, addend: i64) -> u32 {
        if operand.form == Form::Forward {
            operand = self.buffers.forwards[operand.data as usize].definition.unwrap_or(Operand::VOID);
        }
        if operand.form == Form::Value && operand.ty != llvm::TypeId::LABEL {
            return self.function.follow(Value(operand.data as u32), addend);
        }
        let (context, lineage) = (&self.buffers.context, &mut self.function.lineage);
        let (key, bits) = (lineage.new_key(), context.types[operand.ty].value.bits());
        match (constant_node(context, operand, &mut self.buffers.words), &self.buffers.words[..]) {
            (Kind::Global, &[id, offset]) => {
                let link = Link::new(key, Holder::Global(GlobalId(id as u32)), bits);
                lineage.links.push(Link { addend: addend.wrapping_add(offset as i64), ..link });
            }
            (Kind::Constant, [_, words @ ..]) if addend == 0 => {
                lineage.links.extend((0..bits).step_by(64).zip(words).map(|(offset, &word)| Link {
                    offset,
                    addend: word as i64,
                    ..Link::new(key, Holder::Zero, (bits - offset).min(64))
                }))
            }
            _ => {}
        }
        key
    }
}
