//! A variable's records, in the one form that the rest works on.

use lowr_ir::debug::{Field, Graph, Meaning, Node, Point, Promotion, Record, operation};
use lowr_ir::{Holder, Link, SlotId, Span};

/// Some bits of a variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bits {
    pub start: u64,
    pub end: u64,
}

impl Bits {
    /// All of a variable whose size is not known.
    pub const UNSIZED: Self = Self { start: 0, end: u64::MAX };

    pub fn of(variable: Node) -> Self {
        let mut layers = variable.get(Field::Type).into_iter().flat_map(Node::underlying);
        let sized = layers.find(|ty| {
            ty.number(Field::Size).is_some_and(|size| size != 0) || ty.kind != lowr_ir::debug::Kind::Derived
        });
        let size = sized.and_then(|ty| ty.number(Field::Size)).filter(|&size| size > 0);
        size.map_or(Self::UNSIZED, |size| Self { start: 0, end: size as u64 })
    }

    pub fn count(self) -> u64 {
        self.end - self.start
    }

    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// From the point on, the operations on the operands give some bits of the variable, or else their address.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub point: Point,
    pub bits: Bits,
    pub operations: &'a [u64],
    pub is_address: bool,
    /// It holds at every point.
    pub is_declared: bool,
    pub operands: Operands<'a>,
}

/// The links of consecutive keys.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    pub keys: Span,
    pub links: &'a [Link],
}

impl<'a> Operands<'a> {
    /// `starts` tells for each key where its links start.
    pub fn new(keys: Span, links: &'a [Link], starts: &[u32]) -> Self {
        Self { keys, links: &links[starts[keys.start as usize] as usize..starts[keys.end as usize] as usize] }
    }

    /// The link that stands for all of the operand.
    pub fn whole(&self, operand: u64) -> Option<&'a Link> {
        let mut own = self.links.iter().filter(|link| u64::from(link.key - self.keys.start) == operand);
        own.next().filter(|link| link.offset == 0 && link.bits != 0 && own.next().is_none())
    }
}

const DEREF: u64 = gimli::DW_OP_deref.0 as u64;
pub const STACK_VALUE: u64 = gimli::DW_OP_stack_value.0 as u64;

impl<'a> Source<'a> {
    pub fn new(graph: Graph<'a>, record: &Record, whole: Bits, operands: Operands<'a>) -> Option<Self> {
        let (mut operations, fragment) = operation::split_fragment(graph.get(record.expression)?.operations());
        let bits =
            fragment.map_or(whole, |[start, count]| Bits { start, end: start.saturating_add(count).min(whole.end) });
        // The padding of an x87 number is in no fragment.
        let is_float = || {
            let ty = graph.get(record.subject).and_then(|variable| variable.get(Field::Type)?.underlying().last());
            ty.is_some_and(|ty| ty.word(Field::Encoding) == gimli::DW_ATE_float.0.into())
        };
        let bits = if fragment == Some([0, 80]) && is_float() { whole } else { bits };
        let last = operation::each(operations).last();
        let is_address = match (record.meaning, last) {
            (Meaning::Stored, _) => {
                operations = &[];
                true
            }
            (_, Some([STACK_VALUE])) => {
                operations = &operations[..operations.len() - 1];
                false
            }
            (Meaning::Value, Some([DEREF])) => {
                operations = &operations[..operations.len() - 1];
                true
            }
            (Meaning::Value, _) => !matches!(operations, [] | [operation::ARGUMENT, 0]),
            _ => true,
        };
        if operations == [operation::ARGUMENT, 0] {
            operations = &[];
        }
        let is_declared = record.meaning == Meaning::Declared;
        (bits.start < bits.end).then_some(Self {
            point: record.point,
            bits,
            operations,
            is_address,
            is_declared,
            operands,
        })
    }

    /// Whether the operand is the value itself.
    pub fn is_plain(&self) -> bool {
        !self.is_address && self.operations.is_empty()
    }

    /// The slot that it lies in, and the offset there at which all of the variable would start.
    pub fn frame_base(&self) -> Option<(SlotId, i64)> {
        let (&[Link { holder: Holder::Slot(slot), addend, .. }], true) = (self.operands.links, self.is_address) else {
            return None;
        };
        let offset = match *self.operations {
            [] => 0,
            [plus, offset] if plus == gimli::DW_OP_plus_uconst.0.into() => offset,
            _ => return None,
        };
        let base = addend.wrapping_add_unsigned(offset).wrapping_sub_unsigned(self.bits.start / 8);
        self.bits.start.is_multiple_of(8).then_some((slot, base))
    }

    /// Whether both say the same of the bits that they share.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let links = |source: &Self| {
            let first = source.operands.keys.start;
            source.operands.links.iter().map(move |&link| Link { key: link.key - first, ..link })
        };
        match (self.frame_base(), other.frame_base()) {
            (None, None) => {
                (self.bits, self.is_address, self.operations) == (other.bits, other.is_address, other.operations)
                    && links(self).eq(links(other))
            }
            (one, other) => one == other,
        }
    }

    /// The value that stands for a part of the slot that this lies in, whose base is `base`.
    pub fn promoted(&self, base: i64, promotion: &Promotion, operands: Operands<'a>) -> Option<Self> {
        let start = promotion.offset.checked_add_signed(base.wrapping_neg())?.checked_mul(8)?;
        let bits = Bits { start, end: start.saturating_add(8 * promotion.bytes).min(self.bits.end) };
        let source =
            Self { point: promotion.point, bits, operations: &[], is_address: false, is_declared: false, operands };
        (self.bits.start <= start && start < bits.end).then_some(source)
    }
}
