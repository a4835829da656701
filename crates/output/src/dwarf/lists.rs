//! Lists of ranges and of locations. All units share one table of each.

use gimli::constants::*;
use lowr_ir::Span;

use super::info::{Boundary, Expressions, ListEntry};
use super::{Contents, Field, Function, Part, Writer};

const LISTS: [Part; 2] = [Part::Ranges, Part::Locations];
const HEADER_SIZE: usize = 12;

/// The kinds of entry of DWARF 5 that set a base, count from it, and give two addresses.
type Kinds = [u8; 3];
const RANGE_KINDS: Kinds = [DW_RLE_base_address.0, DW_RLE_offset_pair.0, DW_RLE_start_end.0];
const LOCATION_KINDS: Kinds = [DW_LLE_base_address.0, DW_LLE_offset_pair.0, DW_LLE_start_end.0];

/// Writes one list. An entry counts from the latest base, unless the linker may change its distance from that.
struct List<'a> {
    out: &'a mut Contents,
    /// Absent in DWARF 4.
    kinds: Option<Kinds>,
    base: Option<u32>,
}

impl List<'_> {
    fn kind(&mut self, index: usize) {
        self.out.bytes.extend(self.kinds.map(|kinds| kinds[index]));
    }

    fn set_base(&mut self, base: Option<Field>) {
        match self.kinds {
            Some(_) => self.kind(0),
            None => self.out.address(u64::MAX),
        }
        match base {
            Some(base) => self.out.field(base),
            None => self.out.address(0),
        }
    }

    fn between(&mut self, ends: [Field; 2]) {
        if self.kinds.is_none() && self.base.take().is_some() {
            self.set_base(None);
        }
        self.kind(2);
        ends.into_iter().for_each(|end| self.out.field(end));
    }

    fn range(&mut self, function: &Function, range: [Boundary; 2]) {
        let reaches = |base: &u32| function.distance(range[1].position, *base).is_some();
        let Some(base) = self.base.filter(reaches).or(Some(range[0].position).filter(reaches)) else {
            return self.between(range.map(|at| Field::Code { function: function.index, at }));
        };
        if self.base.replace(base) != Some(base) {
            self.set_base(Some(function.at(base)));
        }
        self.kind(1);
        for offset in range.map(|end| u64::from(end.position - base) + u64::from(end.is_within)) {
            if self.kinds.is_some() { self.out.unsigned(offset) } else { self.out.address(offset) }
        }
    }

    fn end(self) {
        let size = if self.kinds.is_some() { 1 } else { 2 * usize::from(self.out.address_size) };
        self.out.bytes.extend(std::iter::repeat_n(0, size));
    }
}

impl Contents {
    pub(super) fn expression(&mut self, all: &Expressions, span: Span) {
        let start = self.offset();
        self.fields.extend(all.addresses_in(span).iter().map(|&(at, id)| (start + at - span.start, Field::Global(id))));
        self.bytes.extend_from_slice(&all.bytes[span.range()]);
    }
}

impl Writer<'_> {
    pub fn begin_lists(&mut self) {
        for part in LISTS.into_iter().filter(|_| self.version == 5) {
            let out = &mut self.parts[part as usize];
            out.begin_length();
            out.bytes.extend([5, 0, out.address_size, 0, 0, 0, 0, 0]);
        }
    }

    pub fn end_lists(&mut self) {
        for part in LISTS.into_iter().filter(|_| self.version == 5) {
            let out = &mut self.parts[part as usize];
            out.end_length(4);
            if out.bytes.len() == HEADER_SIZE {
                out.bytes.clear();
            }
        }
    }

    fn list(&mut self, part: Part) -> (u32, List<'_>) {
        let kinds = (self.version == 5).then_some(if part == Part::Ranges { RANGE_KINDS } else { LOCATION_KINDS });
        let out = self.part(part);
        (out.offset(), List { out, kinds, base: None })
    }

    /// These give the offset of the list.
    pub fn write_ranges(&mut self, function: &Function, ranges: &[[u32; 2]]) -> u32 {
        let (offset, mut list) = self.list(Part::Ranges);
        ranges
            .iter()
            .for_each(|range| list.range(function, range.map(|position| Boundary { position, is_within: false })));
        list.end();
        offset
    }

    pub fn write_locations(&mut self, function: &Function, entries: &[ListEntry]) -> u32 {
        let (offset, mut list) = self.list(Part::Locations);
        for &ListEntry { range, expression } in entries {
            list.range(function, range);
            if list.kinds.is_some() {
                list.out.unsigned(expression.len() as u64)
            } else {
                list.out.fixed(2, expression.len() as u64)
            }
            list.out.expression(&function.info.expressions, expression);
        }
        list.end();
        offset
    }

    /// Neighbours in a section make one range.
    pub fn write_unit_ranges(&mut self, unit: u32) -> Option<u32> {
        let section = |index: u32| self.layout.functions[index as usize].place.section;
        let runs = self.units[unit as usize]
            .functions
            .chunk_by(|&one, &next| one + 1 == next && section(one) == section(next));
        let end =
            |index: u32, which: usize| self.function(index).map(|function| function.at(function.info.extent[which]));
        let ranges: Vec<_> = runs.filter_map(|run| Some([end(run[0], 0)?, end(run[run.len() - 1], 1)?])).collect();
        if ranges.is_empty() {
            return None;
        }
        let (offset, mut list) = self.list(Part::Ranges);
        ranges.into_iter().for_each(|ends| list.between(ends));
        list.end();
        Some(offset)
    }
}
