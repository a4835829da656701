//! Gives each section of an object its offset in the image, with pages of their own for each kind of access.

use std::ops::Range;

use object::elf::{self, SectionHeader64, Sym64};
use object::read::elf::{SectionHeader, Sym};
use object::{LittleEndian, SymbolIndex};

use super::{LE, Object, quoted};
use crate::Error;

pub const PAGE: usize = 4096;

/// The bytes of a stub, and of a symbol's entry in the table of addresses.
pub const ENTRY: usize = 16;

/// Code reaches everything in the image with 32 bits.
const MAX_SIZE: u64 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Segment {
    Code,
    /// The image that each thread's variables start from. It shares its pages with the constants.
    Thread,
    Constant,
    Data,
}

#[derive(Default)]
pub struct Layout {
    pub size: usize,
    pub alignment: usize,
    ranges: [Range<usize>; 4],
    pub thread_alignment: usize,
    /// The offset of each section that is loaded.
    pub sections: Vec<Option<usize>>,
    /// The offset of each common symbol, in the order of the symbols.
    pub commons: Vec<(SymbolIndex, usize)>,
    /// Each symbol that `needs_stub` has one from here on.
    pub stubs: usize,
    /// Each symbol has an entry from here on.
    pub table: usize,
    pub unwind_tables: Vec<usize>,
    /// Arrays of pointers, by rising priority number.
    pub constructors: Vec<Range<usize>>,
    pub destructors: Vec<Range<usize>>,
}

/// Whether calls may have to jump through the symbol's entry in the table.
pub fn needs_stub(symbol: &Sym64<LittleEndian>) -> bool {
    symbol.is_undefined(LE) || symbol.st_type() == elf::STT_GNU_IFUNC
}

impl Layout {
    pub fn new(object: &Object) -> Result<Self, Error> {
        let mut layout = Self { alignment: PAGE, sections: vec![None; object.sections.len()], ..Self::default() };
        let mut arrays = Vec::new();
        for segment in [Segment::Code, Segment::Thread, Segment::Constant, Segment::Data] {
            let start = layout.place(0, if segment == Segment::Constant { 1 } else { PAGE as u64 })?;
            for (index, section) in object.sections.enumerate() {
                let name = object.sections.section_name(LE, section).map_err(Error::new)?;
                if segment_of(section, name)? != Some(segment) {
                    continue;
                }
                let (size, alignment, is_unwind_table) =
                    (section.sh_size(LE), section.sh_addralign(LE), name == b".eh_frame");
                let offset = layout.place(size.saturating_add(if is_unwind_table { 4 } else { 0 }), alignment)?;
                layout.sections[index.0] = Some(offset);
                layout.unwind_tables.extend(is_unwind_table.then_some(offset));
                if segment == Segment::Thread {
                    layout.thread_alignment = layout.thread_alignment.max(alignment as usize);
                }
                if matches!(section.sh_type(LE), elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY) {
                    arrays.push((priority(name), section.sh_type(LE), offset..offset + size as usize));
                }
            }
            layout.add_own_parts(segment, object)?;
            layout.ranges[segment as usize] = start..layout.size;
        }
        layout.size = layout.size.max(1).next_multiple_of(PAGE);
        arrays.sort_by_key(|&(priority, ..)| priority);
        for (_, sh_type, array) in arrays {
            if sh_type == elf::SHT_INIT_ARRAY { &mut layout.constructors } else { &mut layout.destructors }.push(array);
        }
        Ok(layout)
    }

    /// That of the constants takes in the threads' image, and so starts on a page.
    pub fn range(&self, segment: Segment) -> Range<usize> {
        let first = if segment == Segment::Constant { Segment::Thread } else { segment };
        self.ranges[first as usize].start..self.ranges[segment as usize].end
    }

    fn add_own_parts(&mut self, segment: Segment, object: &Object) -> Result<(), Error> {
        let mut entries = |count: usize| self.place((count * ENTRY) as u64, ENTRY as u64);
        match segment {
            Segment::Code => self.stubs = entries(object.symbols.iter().filter(|symbol| needs_stub(symbol)).count())?,
            Segment::Constant => self.table = entries(object.symbols.len())?,
            Segment::Thread => {}
            Segment::Data => {
                for (index, symbol) in object.symbols.enumerate().filter(|(_, symbol)| symbol.is_common(LE)) {
                    let offset = self.place(symbol.st_size(LE), symbol.st_value(LE))?;
                    self.commons.push((index, offset));
                }
            }
        }
        Ok(())
    }

    fn place(&mut self, size: u64, alignment: u64) -> Result<usize, Error> {
        let offset = (self.size as u64).next_multiple_of(alignment.clamp(1, MAX_SIZE));
        let end = offset.checked_add(size).filter(|&end| end < MAX_SIZE && alignment < MAX_SIZE);
        self.size = end.ok_or_else(|| Error::unsupported("more than 2 GiB of code and data in the JIT"))? as usize;
        self.alignment = self.alignment.max(alignment as usize);
        Ok(offset as usize)
    }
}

fn segment_of(section: &SectionHeader64<LittleEndian>, name: &[u8]) -> Result<Option<Segment>, Error> {
    let has = |flag: u32| section.sh_flags(LE) & u64::from(flag) != 0;
    Ok(Some(match (has(elf::SHF_EXECINSTR), has(elf::SHF_WRITE)) {
        _ if !has(elf::SHF_ALLOC) => return Ok(None),
        (true, true) => {
            return Err(Error::new(format_args!("the section {} is both writable and executable", quoted(name))));
        }
        (true, false) => Segment::Code,
        _ if has(elf::SHF_TLS) => Segment::Thread,
        (false, true) if !name.starts_with(b".data.rel.ro") => Segment::Data,
        (false, _) => Segment::Constant,
    }))
}

/// That of an array such as `.init_array.101`. One without a number comes last.
fn priority(name: &[u8]) -> u32 {
    let suffix = name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    str::from_utf8(suffix).ok().and_then(|digits| digits.parse().ok()).unwrap_or(u32::MAX)
}
