//! The DWARF sections, for objects and listings alike.
//!
//! gimli's writer recurses on the depth of the tree, allocates for each attribute, and takes only constant distances
//! in a line table, so only its constants and numbers serve here.

mod functions;
pub mod info;
mod lines;
mod lists;
mod tree;
mod types;
mod units;

use lowr_ir::GlobalId;
use lowr_ir::debug::{Graph, ModuleInfo, Node, NodeId};
use object::elf;

use self::info::{Boundary, DebugInfo};
use crate::layout::{Content, Layout, Place};
use crate::sections::Header;
use crate::{Error, Result};

/// A section of debug info.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Info,
    Abbreviations,
    Strings,
    Lines,
    Ranges,
    Locations,
}

impl Part {
    const ALL: [Self; 6] = [Self::Info, Self::Abbreviations, Self::Strings, Self::Lines, Self::Ranges, Self::Locations];

    fn header(self, version: u16) -> Header<'static> {
        let plain = |name| Header::new(name, elf::SHT_PROGBITS, 0);
        match (self, version) {
            (Self::Info, _) => plain(".debug_info"),
            (Self::Abbreviations, _) => plain(".debug_abbrev"),
            (Self::Strings, _) => {
                Header { entry_size: 1, flags: elf::SHF_MERGE | elf::SHF_STRINGS, ..plain(".debug_str") }
            }
            (Self::Lines, _) => plain(".debug_line"),
            (Self::Ranges, 4) => plain(".debug_ranges"),
            (Self::Ranges, _) => plain(".debug_rnglists"),
            (Self::Locations, 4) => plain(".debug_loc"),
            (Self::Locations, _) => plain(".debug_loclists"),
        }
    }
}

/// A value that the assembler or the linker fills in. `function` indexes `Layout::functions`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Field {
    /// In 4 bytes.
    Offset(Part, u32),
    Code {
        function: u32,
        at: Boundary,
    },
    Distance {
        function: u32,
        size: u8,
        to: u32,
        from: u32,
    },
    Global(GlobalId),
    /// The offset of a variable in its module's thread-local storage.
    ThreadOffset(GlobalId),
}

impl Field {
    pub fn size(self, address_size: u8) -> u8 {
        match self {
            Self::Offset(..) => 4,
            Self::Distance { size, .. } => size,
            _ => address_size,
        }
    }
}

/// The contents of a section.
#[derive(Default)]
pub(crate) struct Contents {
    pub bytes: Vec<u8>,
    /// In order of their offsets.
    pub fields: Vec<(u32, Field)>,
    address_size: u8,
}

impl Contents {
    fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    #[inline]
    fn unsigned(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    fn signed(&mut self, number: i64) {
        _ = gimli::leb128::write::signed(&mut self.bytes, number);
    }

    #[inline]
    fn fixed(&mut self, size: u8, number: u64) {
        let end = self.bytes.len() + usize::from(size);
        self.bytes.extend_from_slice(&number.to_le_bytes());
        self.bytes.truncate(end);
    }

    fn address(&mut self, number: u64) {
        self.fixed(self.address_size, number);
    }

    /// A null byte within the text ends it.
    fn string(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(if text.contains(&0) {
            text.split(|&byte| byte == 0).next().unwrap_or(text)
        } else {
            text
        });
        self.bytes.push(0);
    }

    #[inline]
    fn field(&mut self, field: Field) {
        self.fields.push((self.offset(), field));
        self.fixed(field.size(self.address_size), 0);
    }

    /// Leaves 4 bytes for `end_length` to fill in.
    fn begin_length(&mut self) -> usize {
        self.fixed(4, 0);
        self.bytes.len()
    }

    fn end_length(&mut self, start: usize) {
        self.patch(start - 4, (self.bytes.len() - start) as u32);
    }

    fn patch(&mut self, offset: usize, number: u32) {
        self.bytes[offset..offset + 4].copy_from_slice(&number.to_le_bytes());
    }
}

/// A function that has debug info.
#[derive(Clone, Copy)]
struct Function<'a> {
    /// Indexes `Layout::functions`.
    index: u32,
    code: &'a crate::Code,
    info: &'a DebugInfo,
    graph: Graph<'a>,
}

impl Function<'_> {
    fn at(&self, position: u32) -> Field {
        Field::Code { function: self.index, at: Boundary { position, is_within: false } }
    }

    /// The distance between two positions, if nothing can change it.
    fn distance(&self, to: u32, from: u32) -> Option<u32> {
        (!self.info.is_listing && (self.code.shrinking.is_empty() || !self.code.may_shrink(from, to)))
            .then(|| to - from)
    }
}

struct Writer<'a> {
    layout: &'a Layout<'a>,
    module: &'a ModuleInfo,
    version: u16,
    parts: [Contents; Part::ALL.len()],
    tree: tree::Tree,
    units: Vec<units::Unit<'a>>,
    /// For each function, what turns the number of one of its nodes into one that no other node has.
    shifts: Vec<u32>,
    /// By that number: one more than a node's entry, or than a string's offset.
    known: Vec<u32>,
    /// By that number: whether the subprogram has several instances, or an inlined one.
    is_abstract: Vec<bool>,
    /// The entries of subprograms that have an instance.
    begun: rustc_hash::FxHashSet<tree::EntryId>,
    /// By that number and a unit, the entries of namespaces.
    own: rustc_hash::FxHashMap<(u32, u32), u32>,
    is_damaged: bool,
}

impl<'a> Writer<'a> {
    fn part(&mut self, part: Part) -> &mut Contents {
        &mut self.parts[part as usize]
    }

    fn function(&self, index: u32) -> Option<Function<'a>> {
        let code = self.layout.functions.get(index as usize)?.code;
        let info = code.debug.as_deref()?;
        Some(Function {
            index,
            code,
            info,
            graph: Graph { module: &self.module.nodes, own: &info.nodes, owner: index },
        })
    }

    fn node(&self, owner: u32, id: NodeId) -> Option<Node<'a>> {
        self.function(owner).map_or(Graph::of_module(&self.module.nodes), |function| function.graph).get(id)
    }

    #[inline]
    fn key(&self, node: Node) -> usize {
        node.id.index() + self.shifts.get(node.owner() as usize).map_or(0, |&shift| shift as usize)
    }
}

impl<'a> Layout<'a> {
    /// Comes once everything else has its place.
    pub(crate) fn add_debug_info(&mut self) -> Result<()> {
        let Some(module) = &self.module.debug else { return Ok(()) };
        let (mut shifts, mut count) = (Vec::new(), 0u32);
        for function in &self.functions {
            shifts.push(count);
            let own = function.code.debug.as_ref().map_or(0, |info| info.nodes.end() - module.nodes.end());
            count = count.checked_add(own).ok_or_else(Error::too_large)?;
        }
        let (count, address_size) = (count as usize + module.nodes.end() as usize, self.machine.pointer_size());
        let version = if self.module.flag("Dwarf Version").is_some_and(|version| version >= 5) { 5 } else { 4 };
        let mut writer = Writer {
            layout: self,
            module,
            version,
            parts: Part::ALL.map(|_| Contents { address_size, ..Contents::default() }),
            tree: tree::Tree::new(address_size),
            units: Vec::new(),
            shifts,
            known: vec![0; count],
            is_abstract: vec![false; count],
            begun: Default::default(),
            own: Default::default(),
            is_damaged: false,
        };
        writer.write();
        let Writer { parts, is_damaged, .. } = writer;
        self.has_damaged_debug_info = is_damaged;
        for (part, contents) in Part::ALL.into_iter().zip(parts) {
            let size = u32::try_from(contents.bytes.len()).map_err(|_| Error::too_large())?;
            let place = match size {
                0 => Place { section: 0, offset: 0 },
                _ => self.add(part.header(version), size.into(), 0, Content::Debug(part))?,
            };
            self.debug.push((contents, place));
        }
        Ok(())
    }

    /// Whether the unwind rules serve only debuggers, and so go in `.debug_frame`.
    pub(crate) fn has_only_debug_frames(&self) -> bool {
        let mut described = self.functions.iter().filter(|function| function.code.unwind.is_some()).peekable();
        described.peek().is_some()
            && described.all(|function| function.code.debug.as_ref().is_some_and(|info| !info.unwinds))
            && self.fragments.iter().all(|(fragment, _)| fragment.frames.is_empty())
            && !self.assembly.bytes.windows(b".cfi_".len()).any(|text| text == b".cfi_")
    }

    /// The relocation type of a `Field::ThreadOffset`, and its suffix in a listing.
    pub(crate) fn thread_offset(&self) -> Option<(u32, &'static str)> {
        (self.machine.e_machine == elf::EM_X86_64).then_some((elf::R_X86_64_DTPOFF64, "@DTPOFF"))
    }
}
