//! Debug info as it is read. `docs/debug-info.md` tells how it reaches the output.

mod nodes;
mod schema;

pub use nodes::*;
pub use schema::*;

use crate::{Block, Function, GlobalId, SlotId, Span, Value};

crate::id!(
    /// One of a function's LLVM instructions, in the order of the input. No stage renumbers them.
    Point,
    "p"
);

#[derive(Clone, Debug, Default)]
pub struct ModuleInfo {
    pub nodes: Nodes,
    pub units: Vec<NodeId>,
    /// Each `Kind::GlobalExpression` that is attached to a variable.
    pub variables: Vec<(GlobalId, NodeId)>,
}

/// Where in the source a point lies. It has no `scope` if that is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    pub line: u32,
    pub column: u32,
    pub scope: NodeId,
    pub inlined_at: NodeId,
}

impl Location {
    pub fn of(node: Node) -> Self {
        let [line, column] = [Field::Line, Field::Column].map(|field| node.word(field) as u32);
        let [scope, inlined_at] = [Field::Scope, Field::InlinedAt].map(|field| NodeId::from_word(node.word(field)));
        if node.kind == Kind::Location { Self { line, column, scope, inlined_at } } else { Self::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// The expression gives the value.
    Value,
    /// It gives the address, which holds at every point.
    Declared,
    /// The operand is the address. Of the expression, only the fragment counts.
    Stored,
    Label,
}

/// Says where a variable or a label is, from just before the point.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub point: Point,
    pub meaning: Meaning,
    pub subject: NodeId,
    pub inlined_at: NodeId,
    pub expression: NodeId,
    /// Keys of the function's `Lineage`.
    pub operands: Span,
}

/// From the point on, a value stands for the bytes at `offset` of a slot that is gone.
#[derive(Clone, Copy, Debug)]
pub struct Promotion {
    pub slot: SlotId,
    pub offset: u64,
    pub bytes: u64,
    pub point: Point,
    /// Of the function's `Lineage`.
    pub key: u32,
}

/// What a function's debug info says, in terms of points.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub nodes: Nodes,
    pub subprogram: NodeId,
    /// For each point.
    pub locations: Vec<Location>,
    /// The first point of each block as it was read, and then their count. Later blocks have none.
    pub block_starts: Vec<Point>,
    /// For each instruction of the function, the point that it comes from. The last may be missing.
    pub origins: Vec<Point>,
    pub records: Vec<Record>,
    pub promotions: Vec<Promotion>,
    /// A slot that lacks a store after the first point, up to and including the second.
    pub late_stores: Vec<(SlotId, Point, Point)>,
    /// In a rebuild: the origins of the source, and that of what is being added.
    earlier: Vec<Point>,
    present: Point,
}

impl Trace {
    #[inline]
    pub fn origin(&self, value: Value) -> Point {
        self.origins.get(value.index()).copied().unwrap_or_default()
    }

    pub fn first_point(&self, block: Block) -> Option<Point> {
        self.block_starts.get(block.index()..block.index() + 2).map(|ends| ends[0])
    }

    pub fn start_rebuild(&mut self) {
        std::mem::swap(&mut self.origins, &mut self.earlier);
        self.origins.clear();
        self.present = Point::NONE;
    }

    /// In a rebuild: the instructions from number `start` on come from the source's `old`.
    #[inline(never)]
    pub fn attribute(&mut self, start: usize, old: Value) {
        if self.origins.len() < start {
            self.origins.resize(start, self.present);
        }
        self.present = self.earlier.get(old.index()).copied().unwrap_or_default();
    }

    /// In a rebuild: pairs of a value of the source and its copy, if it has one.
    pub fn attribute_copies(&mut self, copies: impl Iterator<Item = (Value, Value)>) {
        for (old, new) in copies.filter(|(_, new)| new.is_some()) {
            if self.origins.len() <= new.index() {
                self.origins.resize(new.index() + 1, Point::NONE);
            }
            self.origins[new.index()] = self.earlier.get(old.index()).copied().unwrap_or_default();
        }
    }

    /// In a rebuild: the store `new` is left to the instruction in hand.
    pub fn delay_store(&mut self, slot: SlotId, new: Value) {
        let point = self.origins.get(new.index()).copied().unwrap_or(self.present);
        self.late_stores.push((slot, point, self.present));
    }
}

impl Function {
    /// In a rebuild: what is appended from now on comes from the source's `old`. `NONE` ends the rebuild.
    #[inline]
    pub fn attribute_to(&mut self, old: Value) {
        if let Some(trace) = &mut self.debug {
            trace.attribute(self.insts.len(), old);
        }
    }

    /// For an instruction that moves to where its line does not run.
    #[inline]
    pub fn forget_origin(&mut self, value: Value) {
        if let Some(origin) = self.debug.as_mut().and_then(|trace| trace.origins.get_mut(value.index())) {
            *origin = Point::NONE;
        }
    }
}
