//! `.gcc_except_table`: for each function with a personality, where its calls unwind to and what they catch there.

use gimli::leb128;
use gimli::{DW_EH_PE_indirect, DW_EH_PE_omit, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_udata4, DW_EH_PE_uleb128};
use lowr_ir::{Clause, GlobalId, Handlers, Span};
use rustc_hash::FxHashMap;

use crate::CallSite;

/// The encoding of a personality or a type: the distance to a pointer, which any kind of linking allows.
pub(crate) const INDIRECT: u8 = DW_EH_PE_indirect.0 | DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0;
/// The encoding of the address of a table.
pub(crate) const RELATIVE: u8 = DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0;

#[derive(Clone, Copy)]
pub(crate) enum Point {
    Start,
    Position(u32),
    End,
}

/// What 4 bytes of a table stand for.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    /// From the second point of the function to the first.
    Distance(Point, Point),
    Type(GlobalId),
}

#[derive(Default)]
pub(crate) struct ExceptionTable {
    pub bytes: Vec<u8>,
    /// In order of their offsets.
    pub fields: Vec<(usize, Field)>,
}

impl ExceptionTable {
    /// `size` is that of the function, if positions are final offsets. Otherwise distances stay symbolic.
    pub fn new(handlers: &Handlers, sites: &[CallSite], size: Option<u32>) -> Self {
        let (mut actions, mut ranges) = (Actions::default(), Self::default());
        for (index, site) in sites.iter().enumerate() {
            let start = Point::Position(site.start);
            let end = sites.get(index + 1).map_or(Point::End, |next| Point::Position(next.start));
            let pad = site.handler.map_or(Point::Start, |handler| Point::Position(handler.pad));
            for (to, from) in [(start, Point::Start), (end, start), (pad, Point::Start)] {
                ranges.distance(to, from, size);
            }
            unsigned(&mut ranges.bytes, site.handler.map_or(0, |handler| actions.add(handlers, handler.clauses)));
        }

        let mut head = vec![if size.is_some() { DW_EH_PE_uleb128 } else { DW_EH_PE_udata4 }.0];
        unsigned(&mut head, ranges.bytes.len());
        let mut table = Self { bytes: vec![DW_EH_PE_omit.0], fields: Vec::new() };
        let has_types = !actions.records.is_empty();
        table.bytes.push(if has_types { INDIRECT } else { DW_EH_PE_omit.0 });
        let types = if has_types { &handlers.types[..] } else { &[] };
        if has_types {
            unsigned(&mut table.bytes, head.len() + ranges.bytes.len() + actions.records.len() + 4 * types.len());
        }
        table.bytes.extend(head);
        table.fields.extend(ranges.fields.iter().map(|&(offset, field)| (table.bytes.len() + offset, field)));
        table.bytes.extend(ranges.bytes.iter().chain(&actions.records));
        types.iter().rev().for_each(|&global| table.field(global.is_some().then_some(Field::Type(global))));
        table.bytes.extend(actions.filters);
        table
    }

    fn field(&mut self, field: Option<Field>) {
        self.fields.extend(field.map(|field| (self.bytes.len(), field)));
        self.bytes.extend([0; 4]);
    }

    fn distance(&mut self, to: Point, from: Point, size: Option<u32>) {
        let Some(size) = size else {
            return self.field((!matches!(to, Point::Start)).then_some(Field::Distance(to, from)));
        };
        let offset = |point| match point {
            Point::Start => 0,
            Point::Position(offset) => offset,
            Point::End => size,
        };
        unsigned(&mut self.bytes, offset(to).wrapping_sub(offset(from)) as usize);
    }
}

/// Linked lists of selectors, which share their tails.
#[derive(Default)]
struct Actions {
    records: Vec<u8>,
    filters: Vec<u8>,
    /// For a selector and the action that follows it, the action.
    known: FxHashMap<(i64, usize), usize>,
    /// By the start of their clauses, the actions of pads.
    of_pad: FxHashMap<u32, usize>,
}

impl Actions {
    /// An action is one more than the offset of its record, or 0 for none.
    fn add(&mut self, handlers: &Handlers, clauses: Span) -> usize {
        if clauses.is_empty() {
            return 0;
        }
        if let Some(&action) = self.of_pad.get(&clauses.start) {
            return action;
        }
        let action = handlers.clauses[clauses.range()].iter().rev().fold(0, |next, &clause| {
            let selector = self.selector(handlers, clause);
            self.record(selector, next)
        });
        self.of_pad.insert(clauses.start, action);
        action
    }

    fn selector(&mut self, handlers: &Handlers, clause: Clause) -> i64 {
        match clause {
            Clause::Catch(number) => number.into(),
            Clause::Cleanup => 0,
            Clause::Filter(allowed) => {
                let selector = !(self.filters.len() as i64);
                let numbers = handlers.allowed[allowed.range()].iter().chain(&[0]);
                numbers.for_each(|&number| unsigned(&mut self.filters, number as usize));
                selector
            }
        }
    }

    fn record(&mut self, selector: i64, next: usize) -> usize {
        *self.known.entry((selector, next)).or_insert_with(|| {
            let action = self.records.len() + 1;
            signed(&mut self.records, selector);
            let distance = if next == 0 { 0 } else { next as i64 - 1 - self.records.len() as i64 };
            signed(&mut self.records, distance);
            action
        })
    }
}

fn unsigned(out: &mut Vec<u8>, number: usize) {
    leb128::write::unsigned(out, number as u64).expect("a vector takes any bytes");
}

fn signed(out: &mut Vec<u8>, number: i64) {
    leb128::write::signed(out, number).expect("a vector takes any bytes");
}
