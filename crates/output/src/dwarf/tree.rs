//! The tree of debugging entries. An entry is made first, so that others can refer to it, and described later.

use gimli::constants::*;
use lowr_ir::Span;
use lowr_ir::debug::{Node, NodeId};
use rustc_hash::FxHashMap;

use super::{Contents, Field, Part};

lowr_ir::id!(EntryId, "entry");

/// What an entry has of a function's code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Instance {
    None,
    /// A function, and one of its `DebugInfo::scopes` or `DebugInfo::locals`.
    Scope(u32, u32),
    Local(u32, u32),
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub tag: DwTag,
    pub unit: u32,
    pub parent: EntryId,
    first_child: EntryId,
    last_child: EntryId,
    next: EntryId,
    /// The owner and the number of the node that it describes.
    pub node: (u32, NodeId),
    /// The abstract entry that describes the node instead.
    pub origin: EntryId,
    pub instance: Instance,
    /// Indexes `Tree::shapes`.
    shape: u32,
    bytes: Span,
    fields: Span,
    references: Span,
}

pub struct Tree {
    pub entries: Vec<Entry>,
    /// The attributes of all entries.
    pub values: Contents,
    /// An offset in `values`, and the entry that is named there.
    references: Vec<(u32, EntryId)>,
    /// A tag, and then the name and form of each attribute.
    shapes: Vec<Vec<u16>>,
    shape_numbers: FxHashMap<Vec<u16>, u32>,
    shape: Vec<u16>,
    /// The entry that is being described.
    pub present: EntryId,
}

impl std::ops::Index<EntryId> for Tree {
    type Output = Entry;

    fn index(&self, id: EntryId) -> &Entry {
        &self.entries[id.index()]
    }
}

impl std::ops::IndexMut<EntryId> for Tree {
    fn index_mut(&mut self, id: EntryId) -> &mut Entry {
        &mut self.entries[id.index()]
    }
}

impl Tree {
    pub fn new(address_size: u8) -> Self {
        Self {
            entries: Vec::new(),
            values: Contents { address_size, ..Contents::default() },
            references: Vec::new(),
            shapes: Vec::new(),
            shape_numbers: FxHashMap::default(),
            shape: Vec::new(),
            present: EntryId::NONE,
        }
    }

    /// Adds a last child. An entry without a parent is a unit, and those come first.
    pub fn add(&mut self, parent: EntryId, tag: DwTag, node: Option<Node>) -> EntryId {
        let (id, none, empty) = (EntryId::new(self.entries.len()), EntryId::NONE, Span::default());
        if parent.is_some() {
            match std::mem::replace(&mut self[parent].last_child, id) {
                EntryId::NONE => self[parent].first_child = id,
                sibling => self[sibling].next = id,
            }
        }
        self.entries.push(Entry {
            tag,
            unit: if parent.is_some() { self[parent].unit } else { id.0 },
            parent,
            first_child: none,
            last_child: none,
            next: none,
            node: node.map_or((0, NodeId::NONE), |node| (node.owner(), node.id)),
            origin: none,
            instance: Instance::None,
            shape: 0,
            bytes: empty,
            fields: empty,
            references: empty,
        });
        id
    }

    pub fn children(&self, id: EntryId) -> impl Iterator<Item = EntryId> {
        let some = |id: EntryId| id.is_some().then_some(id);
        std::iter::successors(some(self[id].first_child), move |&child| some(self[child].next))
    }

    /// The attributes up to `end` are those of the entry.
    pub fn begin(&mut self, id: EntryId) {
        self.present = id;
        self.shape.clear();
        self.shape.push(self[id].tag.0);
        let [bytes, fields, references] = self.counts().map(|count| Span::new(count, count));
        (self[id].bytes, self[id].fields, self[id].references) = (bytes, fields, references);
    }

    fn counts(&self) -> [usize; 3] {
        [self.values.bytes.len(), self.values.fields.len(), self.references.len()]
    }

    pub fn end(&mut self) {
        let shape = self.shape_numbers.get(&self.shape).copied().unwrap_or_else(|| {
            self.shape_numbers.insert(self.shape.clone(), self.shapes.len() as u32);
            self.shapes.push(self.shape.clone());
            self.shapes.len() as u32 - 1
        });
        let (counts, entry) = (self.counts(), &mut self.entries[self.present.index()]);
        [entry.bytes.end, entry.fields.end, entry.references.end] = counts.map(|count| count as u32);
        entry.shape = shape;
    }

    /// Gives the place for the attribute's value.
    #[inline]
    pub fn attribute(&mut self, name: DwAt, form: DwForm) -> &mut Contents {
        self.shape.extend([name.0, form.0]);
        &mut self.values
    }

    #[inline]
    pub fn flag(&mut self, name: DwAt, holds: bool) {
        if holds {
            self.attribute(name, DW_FORM_flag_present);
        }
    }

    pub fn number(&mut self, name: DwAt, number: u64) {
        let (form, size) = match number {
            ..=0xff => (DW_FORM_data1, 1),
            0x100..=0xffff => (DW_FORM_data2, 2),
            0x1_0000..=0xffff_ffff => (DW_FORM_data4, 4),
            _ => (DW_FORM_data8, 8),
        };
        self.attribute(name, form).fixed(size, number);
    }

    pub fn unless_zero(&mut self, name: DwAt, number: u64) {
        if number != 0 {
            self.number(name, number);
        }
    }

    pub fn reference(&mut self, name: DwAt, target: EntryId) {
        let is_near = self[target].unit == self[self.present].unit;
        self.references.push((self.values.offset(), target));
        self.attribute(name, if is_near { DW_FORM_ref4 } else { DW_FORM_ref_addr }).fixed(4, 0);
    }

    pub fn offset(&mut self, name: DwAt, part: Part, offset: u32) {
        let form = if part == Part::Strings { DW_FORM_strp } else { DW_FORM_sec_offset };
        self.attribute(name, form).field(Field::Offset(part, offset));
    }

    pub fn expression(&mut self, name: DwAt, bytes: &[u8]) {
        let values = self.attribute(name, DW_FORM_exprloc);
        values.unsigned(bytes.len() as u64);
        values.bytes.extend_from_slice(bytes);
    }

    /// Writes the units, which share one table of abbreviations.
    pub fn write(&self, units: &[EntryId], version: u16, out: &mut Contents, abbreviations: &mut Contents) {
        out.bytes.reserve(self.values.bytes.len() + 2 * self.entries.len());
        out.fields.reserve(self.values.fields.len());
        let (mut offsets, mut references) = (vec![0; self.entries.len()], Vec::with_capacity(self.references.len()));
        let (mut codes, mut code_count) = (vec![[0; 2]; self.shapes.len()], 0);
        for &unit in units {
            let (start, mut id) = (out.begin_length(), unit);
            out.fixed(2, version.into());
            out.bytes.extend([DW_UT_compile.0, out.address_size].iter().filter(|_| version == 5));
            out.field(Field::Offset(Part::Abbreviations, 0));
            out.bytes.extend((version == 4).then_some(out.address_size));
            while id.is_some() {
                let entry = &self[id];
                let code = &mut codes[entry.shape as usize][usize::from(entry.first_child.is_some())];
                if *code == 0 {
                    code_count += 1;
                    *code = code_count;
                    self.abbreviate(entry, code_count, abbreviations);
                }
                offsets[id.index()] = out.offset();
                out.unsigned(*code);
                let moved = out.offset().wrapping_sub(entry.bytes.start);
                out.bytes.extend_from_slice(&self.values.bytes[entry.bytes.range()]);
                out.fields.extend(
                    self.values.fields[entry.fields.range()].iter().map(|&(at, field)| (at.wrapping_add(moved), field)),
                );
                for &(at, target) in &self.references[entry.references.range()] {
                    let base = (self[target].unit == entry.unit).then_some(start as u32 - 4);
                    references.push((at.wrapping_add(moved), target, base));
                }
                id = self.after(id, out);
            }
            out.end_length(start);
        }
        abbreviations.bytes.extend((code_count != 0).then_some(0));
        for (at, target, base) in references {
            match base {
                Some(base) => out.patch(at as usize, offsets[target.index()] - base),
                None => out.fields.push((at, Field::Offset(Part::Info, offsets[target.index()]))),
            }
        }
        out.fields.sort_by_key(|&(at, _)| at);
    }

    /// The next entry of the unit. Ends each list of children on the way.
    fn after(&self, mut id: EntryId, out: &mut Contents) -> EntryId {
        if self[id].first_child.is_some() {
            return self[id].first_child;
        }
        while self[id].next.is_none() && self[id].parent.is_some() {
            id = self[id].parent;
            out.bytes.push(0);
        }
        self[id].next
    }

    fn abbreviate(&self, entry: &Entry, code: u64, out: &mut Contents) {
        out.unsigned(code);
        out.unsigned(entry.tag.0.into());
        out.bytes.push(entry.first_child.is_some().into());
        self.shapes[entry.shape as usize][1..].iter().chain(&[0, 0]).for_each(|&number| out.unsigned(number.into()));
    }
}
