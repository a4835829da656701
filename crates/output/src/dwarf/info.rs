//! What the code generator knows of one function for a debugger.

use lowr_ir::debug::{NodeId, Nodes};
use lowr_ir::{GlobalId, Span};

/// A position in the code, or the byte after it, which lies within the instruction there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Boundary {
    pub position: u32,
    pub is_within: bool,
}

/// The code from the position on comes from this line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineRow {
    pub position: u32,
    pub file: NodeId,
    pub line: u32,
    pub column: u32,
    pub is_statement: bool,
    pub ends_prologue: bool,
}

/// The function, a lexical block, or an inlined call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    pub node: NodeId,
    /// The location of the call that it was inlined at, if any.
    pub inlined_at: NodeId,
    /// An earlier scope. The first scope is the function's own.
    pub parent: u32,
    /// A span of `DebugInfo::ranges`.
    pub ranges: Span,
}

/// Bytes of DWARF expressions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expressions {
    pub bytes: Vec<u8>,
    /// The offsets at which the address of a global goes, in order.
    pub addresses: Vec<(u32, GlobalId)>,
}

impl Expressions {
    pub fn addresses_in(&self, span: Span) -> &[(u32, GlobalId)] {
        let [start, end] = [span.start, span.end].map(|offset| self.addresses.partition_point(|each| each.0 < offset));
        &self.addresses[start..end]
    }

    pub fn are_same(&self, one: Span, other: Span) -> bool {
        let globals = |span| self.addresses_in(span).iter().map(|&(_, id)| id);
        self.bytes[one.range()] == self.bytes[other.range()] && globals(one).eq(globals(other))
    }

    pub fn append(&mut self, from: &Self, span: Span) {
        let start = self.bytes.len() as u32;
        self.addresses.extend(from.addresses_in(span).iter().map(|&(offset, id)| (start + offset - span.start, id)));
        self.bytes.extend_from_slice(&from.bytes[span.range()]);
    }

    pub fn with_operand(&mut self, op: gimli::DwOp, number: u64) {
        self.bytes.push(op.0);
        _ = gimli::leb128::write::unsigned(&mut self.bytes, number);
    }

    /// Says that what precedes describes so many bits.
    pub fn end_piece(&mut self, bits: u64) {
        if !bits.is_multiple_of(8) {
            self.with_operand(gimli::DW_OP_bit_piece, bits);
            self.bytes.push(0);
        } else if bits != 0 {
            self.with_operand(gimli::DW_OP_piece, bits / 8);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListEntry {
    pub range: [Boundary; 2],
    /// A span of `DebugInfo::expressions`.
    pub expression: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whereabouts {
    Unknown,
    /// A span of `DebugInfo::expressions` that holds all through the scope.
    Fixed(Span),
    /// A span of `DebugInfo::entries`.
    Listed(Span),
    /// The position of a label.
    At(u32),
}

/// A variable or a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Local {
    pub node: NodeId,
    pub scope: u32,
    pub whereabouts: Whereabouts,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DebugInfo {
    pub nodes: Nodes,
    /// The positions of the function's start and end.
    pub extent: [u32; 2],
    pub rows: Vec<LineRow>,
    pub scopes: Vec<Scope>,
    pub ranges: Vec<[u32; 2]>,
    /// Parameters first, in their order.
    pub locals: Vec<Local>,
    pub entries: Vec<ListEntry>,
    pub expressions: Expressions,
    /// Positions are the numbers of labels, which grow by at least one for each instruction.
    pub is_listing: bool,
    /// Its instructions may have any size.
    pub has_assembly: bool,
    /// Whether more than a debugger needs the function's unwind rules.
    pub unwinds: bool,
    /// Some nodes made no sense, and were left out.
    pub is_damaged: bool,
}
