//! Numbers the sections and symbols of an object, and writes it into one buffer.

use lowr_ir::Span;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer};
use object::write::{StringId, WritableBuffer};
use object::{Endianness, elf};

use super::references::{NO_SYMBOL, References};
use crate::layout::{Content, Layout, Section};
use crate::sections::Header;
use crate::symbols::Home;
use crate::{Error, Result};

const STO_RISCV_VARIANT_CC: u8 = 0x80;

#[derive(Clone, Copy)]
pub(super) enum Body<'a> {
    Pieces(&'a Section<'a>),
    Bytes(&'a [u8]),
}

pub(super) struct FileSection<'a> {
    pub header: &'a Header<'a>,
    body: Body<'a>,
    align_log2: u8,
    /// A span of `References::relocations`.
    relocations: Span,
}

impl<'a> FileSection<'a> {
    pub fn new(header: &'a Header<'a>, body: Body<'a>, align_log2: u8, relocations: Span) -> Self {
        Self { header, body, align_log2, relocations }
    }

    fn size(&self) -> u64 {
        match self.body {
            Body::Pieces(section) => section.size,
            Body::Bytes(bytes) => bytes.len() as u64,
        }
    }

    fn size_in_file(&self) -> u64 {
        if self.header.sh_type == elf::SHT_NOBITS { 0 } else { self.size() }
    }
}

pub(super) struct FileGroup {
    /// Indexes `References::symbols`.
    pub signature: u32,
    pub is_comdat: bool,
    pub members: Vec<u32>,
}

/// The place that a section has in the file.
#[derive(Clone, Copy)]
struct Slot {
    index: SectionIndex,
    name: StringId,
    offset: usize,
}

/// The linker aligns sections in memory, so a huge alignment need not pad the file.
const MAX_FILE_ALIGN_LOG2: u8 = 6;

const MAX_FILE_SIZE: u64 = 1 << 34;

pub(super) fn write(
    layout: &Layout,
    sections: &[FileSection],
    groups: &[FileGroup],
    references: &References,
) -> Result<Vec<u8>> {
    if sections.iter().map(FileSection::size_in_file).fold(0, u64::saturating_add) > MAX_FILE_SIZE {
        return Err(Error(format!("the object file would exceed the limit of {} GiB", MAX_FILE_SIZE >> 30)));
    }
    let prefix: &[u8] = if layout.machine.has_addends { b".rela" } else { b".rel" };
    let name =
        |section: &FileSection| (!section.relocations.is_empty()).then(|| [prefix, &section.header.name].concat());
    let relocation_names: &Vec<_> = &sections.iter().map(name).collect();
    let mut buffer = Buffer(Vec::new());
    let mut file = File {
        layout,
        sections,
        relocation_names,
        groups,
        references,
        writer: Writer::new(Endianness::Little, layout.machine.is_64, &mut buffer),
        group_slots: Vec::new(),
        slots: Vec::new(),
        symbols: Vec::with_capacity(1 + references.symbols.iter().filter(|(_, is_listed)| *is_listed).count()),
        symbol_indices: vec![0; references.symbols.len()],
        local_count: 0,
    };
    file.reserve();
    file.write()?;
    let slots = file.slots;
    for patch in &references.patches {
        let start = slots[patch.place.section as usize].0.offset + patch.place.offset as usize;
        let size = usize::from(patch.size);
        buffer.0[start..][..size].copy_from_slice(&patch.value.to_le_bytes()[..size]);
    }
    let machine = layout.machine;
    for (section, (slot, _)) in sections.iter().zip(slots).filter(|_| !machine.has_addends) {
        for relocation in &references.relocations[section.relocations.range()] {
            let size =
                if [machine.absolute[3], machine.relative[3]].contains(&Some(relocation.r_type)) { 8 } else { 4 };
            let start = slot.offset + relocation.r_offset as usize;
            buffer.0[start..][..size].copy_from_slice(&relocation.r_addend.to_le_bytes()[..size]);
        }
    }
    Ok(buffer.0)
}

struct File<'a> {
    layout: &'a Layout<'a>,
    sections: &'a [FileSection<'a>],
    /// For each section that has relocations, the name of the one that holds them.
    relocation_names: &'a [Option<Vec<u8>>],
    groups: &'a [FileGroup],
    references: &'a References<'a>,
    writer: Writer<'a>,
    group_slots: Vec<Slot>,
    /// For each of `sections`, its own and that of its relocations.
    slots: Vec<(Slot, Option<Slot>)>,
    symbols: Vec<Sym>,
    /// The index in the file of each of `references.symbols`.
    symbol_indices: Vec<u32>,
    local_count: u32,
}

impl<'a> File<'a> {
    fn reserve(&mut self) {
        self.writer.reserve_file_header();
        for group in self.groups {
            let slot = self.reserve_slot(b".group", |writer| writer.reserve_comdat(member_count(self.sections, group)));
            self.group_slots.push(slot);
        }
        let has_addends = self.layout.machine.has_addends;
        for (section, relocations_name) in self.sections.iter().zip(self.relocation_names) {
            let (size, align) = (section.size_in_file() as usize, 1 << section.align_log2.min(MAX_FILE_ALIGN_LOG2));
            let own = self.reserve_slot(&section.header.name, |writer| writer.reserve(size, align));
            let relocations = relocations_name.as_ref().map(|name| {
                self.reserve_slot(name, |writer| writer.reserve_relocations(section.relocations.len(), has_addends))
            });
            self.slots.push((own, relocations));
        }
        self.reserve_symbols();
        let writer = &mut self.writer;
        writer.reserve_symtab_section_index();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();
        writer.reserve_symtab();
        writer.reserve_symtab_shndx();
        writer.reserve_strtab();
        writer.reserve_shstrtab();
        writer.reserve_section_headers();
    }

    fn reserve_slot(&mut self, name: &'a [u8], reserve: impl FnOnce(&mut Writer) -> usize) -> Slot {
        let writer = &mut self.writer;
        Slot { index: writer.reserve_section_index(), name: writer.add_section_name(name), offset: reserve(writer) }
    }

    fn reserve_symbols(&mut self) {
        self.writer.reserve_null_symbol_index();
        let file_name = self.layout.file_name();
        if !file_name.is_empty() {
            self.writer.reserve_symbol_index(None);
            let (name, st_info) = (Some(self.writer.add_string(file_name)), elf::STT_FILE);
            self.symbols.push(Sym {
                name,
                section: None,
                st_info,
                st_other: 0,
                st_shndx: elf::SHN_ABS,
                st_value: 0,
                st_size: 0,
            });
        }
        self.reserve_symbols_that_are_local(true);
        self.local_count = self.writer.symbol_count();
        self.reserve_symbols_that_are_local(false);
    }

    fn reserve_symbols_that_are_local(&mut self, is_local: bool) {
        for (index, (symbol, is_listed)) in self.references.symbols.iter().enumerate() {
            if !is_listed || (symbol.binding == elf::STB_LOCAL) != is_local {
                continue;
            }
            let (section, st_shndx, st_value) = match symbol.home {
                Home::Undefined => (None, elf::SHN_UNDEF, 0),
                Home::Common { align_log2 } => (None, elf::SHN_COMMON, 1 << align_log2),
                Home::Absolute(value) => (None, elf::SHN_ABS, value),
                Home::At(place) => (Some(self.slots[place.section as usize].0.index), 0, place.offset),
            };
            self.symbol_indices[index] = self.writer.reserve_symbol_index(section).0;
            let name = (!symbol.name.is_empty()).then(|| self.writer.add_string(symbol.name));
            let variant = if symbol.has_variant_convention { STO_RISCV_VARIANT_CC } else { 0 };
            let (st_info, st_other) = (symbol.binding << 4 | symbol.st_type, symbol.visibility | variant);
            self.symbols.push(Sym { name, section, st_info, st_other, st_shndx, st_value, st_size: symbol.size });
        }
    }

    fn write(&mut self) -> Result<()> {
        self.writer
            .write_file_header(&self.file_header())
            .map_err(|_| Error("out of memory for the object file".into()))?;
        for group in self.groups {
            self.writer.write_align(4);
            self.writer.write(&(if group.is_comdat { elf::GRP_COMDAT } else { 0 }).to_le_bytes());
            for &member in &group.members {
                let (own, relocations) = self.slots[member as usize];
                [own].into_iter().chain(relocations).for_each(|slot| self.writer.write_comdat_entry(slot.index));
            }
        }
        (0..self.sections.len()).for_each(|index| self.write_section(index));
        self.writer.write_null_symbol();
        self.symbols.iter().for_each(|symbol| self.writer.write_symbol(symbol));
        self.writer.write_symtab_shndx();
        self.writer.write_strtab();
        self.writer.write_shstrtab();
        self.write_section_headers();
        Ok(())
    }

    fn file_header(&self) -> FileHeader {
        let machine = self.layout.machine;
        let needs_gnu = self.symbols.iter().any(|symbol| symbol.st_info & 0xf == elf::STT_GNU_IFUNC)
            || self.sections.iter().any(|section| section.header.flags & elf::SHF_GNU_RETAIN != 0);
        FileHeader {
            os_abi: if needs_gnu && machine.os_abi == elf::ELFOSABI_NONE { elf::ELFOSABI_GNU } else { machine.os_abi },
            abi_version: machine.abi_version,
            e_type: elf::ET_REL,
            e_machine: machine.e_machine,
            e_entry: 0,
            e_flags: machine.e_flags,
        }
    }

    fn write_section(&mut self, index: usize) {
        let (section, (own, relocations)) = (&self.sections[index], self.slots[index]);
        self.writer.pad_until(own.offset);
        match section.body {
            _ if section.size_in_file() == 0 => {}
            Body::Bytes(bytes) => self.writer.write(bytes),
            Body::Pieces(pieces) => write_pieces(&mut self.writer, self.layout, own.offset, pieces),
        }
        if let Some(slot) = relocations {
            self.writer.pad_until(slot.offset);
            for relocation in &self.references.relocations[section.relocations.range()] {
                let r_sym =
                    if relocation.r_sym == NO_SYMBOL { 0 } else { self.symbol_indices[relocation.r_sym as usize] };
                self.writer.write_relocation(self.layout.machine.has_addends, &Rel { r_sym, ..*relocation });
            }
        }
    }

    fn write_section_headers(&mut self) {
        let writer = &mut self.writer;
        let symtab = writer.symtab_index();
        writer.write_null_section_header();
        for (group, slot) in self.groups.iter().zip(&self.group_slots) {
            let signature = SymbolIndex(self.symbol_indices[group.signature as usize]);
            writer.write_comdat_section_header(
                slot.name,
                symtab,
                signature,
                slot.offset,
                member_count(self.sections, group),
            );
        }
        let word = u64::from(self.layout.machine.pointer_size());
        let (sh_type, sh_entsize) =
            if self.layout.machine.has_addends { (elf::SHT_RELA, 3 * word) } else { (elf::SHT_REL, 2 * word) };
        for (section, &(own, relocations)) in self.sections.iter().zip(&self.slots) {
            let in_group = if section.header.group.is_some() { elf::SHF_GROUP } else { 0 };
            let linked = section.header.link.is_some().then(|| self.layout.symbols.get(section.header.link).home);
            writer.write_section_header(&SectionHeader {
                sh_link: if let Some(Home::At(place)) = linked {
                    self.slots[place.section as usize].0.index.0
                } else {
                    0
                },
                sh_addralign: 1 << section.align_log2,
                sh_entsize: section.header.entry_size.into(),
                ..section_header(own, section.header.sh_type, section.header.flags | in_group, section.size())
            });
            if let Some(slot) = relocations {
                let size = sh_entsize * section.relocations.len() as u64;
                writer.write_section_header(&SectionHeader {
                    sh_link: symtab.0,
                    sh_info: own.index.0,
                    sh_addralign: word,
                    sh_entsize,
                    ..section_header(slot, sh_type, elf::SHF_INFO_LINK | in_group, size)
                });
            }
        }
        writer.write_symtab_section_header(self.local_count);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }
}

pub(super) fn write_pieces(writer: &mut Writer, layout: &Layout, start: usize, section: &Section) {
    let padding = [layout.machine.padding.to_le_bytes(); 16];
    let padding = padding.as_flattened();
    let is_code = section.header.flags & elf::SHF_EXECINSTR != 0;
    for piece in &section.pieces {
        let offset = start + piece.offset as usize;
        while is_code
            && matches!(piece.content, Content::Function(_) | Content::Fragment(_) | Content::Prefix(..))
            && writer.len() < offset
        {
            writer.write(&padding[..padding.len().min(offset - writer.len())]);
        }
        writer.pad_until(offset);
        writer.write(match piece.content {
            Content::Function(index) => &layout.functions[index as usize].code.bytes,
            Content::Constant(index) => layout.constants[index as usize].bytes,
            Content::Variable(_, initializer) => &initializer.bytes,
            Content::Fragment(fragment) => &fragment.code.bytes,
            Content::Prefix(bytes, _) => bytes,
            Content::Debug(part) => &layout.debug[part as usize].0.bytes,
            Content::Exceptions(index) => {
                layout.functions[index as usize].exceptions.as_ref().map_or(&[], |(table, _)| &table.bytes)
            }
            Content::Table(..) | Content::Pointer(_) | Content::Indirection(_) => &[],
        });
        writer.pad_until(offset + piece.size as usize);
    }
}

fn section_header(slot: Slot, sh_type: u32, flags: u32, sh_size: u64) -> SectionHeader {
    let (name, sh_flags, sh_offset) = (Some(slot.name), flags.into(), slot.offset as u64);
    SectionHeader {
        name,
        sh_type,
        sh_flags,
        sh_addr: 0,
        sh_offset,
        sh_size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: 0,
        sh_entsize: 0,
    }
}

/// The relocations of a member are members too.
fn member_count(sections: &[FileSection], group: &FileGroup) -> usize {
    group.members.iter().map(|&member| 1 + usize::from(!sections[member as usize].relocations.is_empty())).sum()
}

/// A vector that reports a failed allocation, since one line of IR can ask for terabytes.
pub(super) struct Buffer(pub Vec<u8>);

impl WritableBuffer for Buffer {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn reserve(&mut self, size: usize) -> std::result::Result<(), ()> {
        self.0.try_reserve_exact(size).map_err(drop)
    }

    fn resize(&mut self, new_len: usize) {
        self.0.resize(new_len, 0);
    }

    fn write_bytes(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }
}
