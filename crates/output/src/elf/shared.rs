//! A shared object of one module, for a target whose loader needs no more than that.
//!
//! Every symbol that the module defines binds to that definition. Each section's address is its offset in the file.

use object::write::elf::{FileHeader, ProgramHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, elf};
use rustc_hash::FxHashMap;

use super::file::{Buffer, write_pieces};
use super::references::References;
use crate::layout::{Layout, Place, Section};
use crate::symbols::{ElfSymbol, Home};
use crate::{Error, Fixup, Linking, Result};

const PAGE: usize = 4096;
const SEGMENTS: [u32; 3] = [elf::PF_R, elf::PF_R | elf::PF_X, elf::PF_R | elf::PF_W];
const DYNAMIC_ENTRIES: usize = 9;
const LARGEST: u64 = 1 << 31;

/// A relocation that is applied here, or that the loader must apply.
struct Use {
    place: Place,
    fixup: Fixup,
    symbol: u32,
    addend: i64,
}

impl Use {
    fn is_dynamic(&self) -> bool {
        !self.fixup.is_relative
    }
}

/// Which of `SEGMENTS` holds a section.
fn segment_of(section: &Section) -> usize {
    match section.header.flags {
        flags if flags & elf::SHF_WRITE != 0 => 2,
        flags => usize::from(flags & elf::SHF_EXECINSTR != 0),
    }
}

impl Layout<'_> {
    /// The loadable file. The layout must be that of machine code.
    pub fn shared_object(&self) -> std::result::Result<Vec<u8>, Error> {
        let linking = self.machine.linking.ok_or_else(|| Error("this target has no loadable code objects".into()))?;
        let mut references = References::new(self);
        let mut order: Vec<u32> = (0..self.sections.len() as u32).collect();
        order.retain(|&index| self.sections[index as usize].header.flags & elf::SHF_ALLOC != 0);
        order.sort_by_key(|&index| segment_of(&self.sections[index as usize]));
        let room = |section: &Section| section.size.min(LARGEST) + (1 << section.align_log2);
        if self.sections.iter().map(room).sum::<u64>() >= LARGEST {
            return Err(Error::too_large());
        }
        let mut uses = Vec::new();
        for &section in &order {
            for index in references.add_section(section)?.range() {
                uses.push(self.check_use(linking, &references, section, &references.relocations[index])?);
            }
        }
        let mut buffer = Buffer(Vec::new());
        let writer = Writer::new(Endianness::Little, self.machine.is_64, &mut buffer);
        let mut linker = Linker::new(self, linking, &references, &order, &uses, writer);
        linker.reserve();
        linker.write()?;
        let patches = references.patches.iter().map(|patch| (linker.address(patch.place), patch.size, patch.value));
        let patches: Vec<_> = patches.chain(uses.iter().filter_map(|each| linker.resolve(each))).collect();
        for (address, size, value) in patches {
            buffer.0[address as usize..][..size.into()].copy_from_slice(&value.to_le_bytes()[..size.into()]);
        }
        Ok(buffer.0)
    }

    fn check_use(&self, linking: &Linking, references: &References, section: u32, relocation: &Rel) -> Result<Use> {
        let (symbol, fixup) = (&references.symbols[relocation.r_sym as usize].0, (linking.fixup)(relocation.r_type));
        let refuse = |problem| Err(Error::about(symbol.name, problem));
        let Some(fixup) = fixup else { return refuse("is referred to in a way that only a linker can resolve") };
        match symbol.home {
            Home::At(place) if self.sections[place.section as usize].header.flags & elf::SHF_ALLOC != 0 => {}
            Home::Undefined if fixup.is_through_table || !fixup.is_relative => {}
            _ => return refuse("must be defined in this module, or the object needs a linker"),
        }
        Ok(Use {
            place: Place { section, offset: relocation.r_offset },
            fixup,
            symbol: relocation.r_sym,
            addend: relocation.r_addend,
        })
    }
}

struct Linker<'a> {
    layout: &'a Layout<'a>,
    linking: &'a Linking,
    references: &'a References<'a>,
    /// The sections that are loaded.
    order: &'a [u32],
    uses: &'a [Use],
    writer: Writer<'a>,
    /// The symbols of the entries of the global offset table, and the entry of each.
    table: Vec<u32>,
    entries: FxHashMap<u32, usize>,
    /// The symbols of the file's two tables, each with its index in `References::symbols`.
    dynamic: Vec<(u32, Sym)>,
    all: Vec<(u32, Sym)>,
    /// For each of the layout's sections.
    sections: Vec<(SectionIndex, usize, Option<object::write::StringId>)>,
    offsets: Offsets,
}

#[derive(Default)]
struct Offsets {
    symbols: usize,
    hash: usize,
    strings: usize,
    relocations: usize,
    dynamic: usize,
    table: usize,
    segments: [(usize, usize); 3],
    /// Those of the sections for the relocations and the table.
    names: Vec<object::write::StringId>,
}

impl<'a> Linker<'a> {
    fn new(
        layout: &'a Layout<'a>,
        linking: &'a Linking,
        references: &'a References<'a>,
        order: &'a [u32],
        uses: &'a [Use],
        writer: Writer<'a>,
    ) -> Self {
        let (mut table, mut entries) = (Vec::new(), FxHashMap::default());
        for each in uses.iter().filter(|each| each.fixup.is_through_table) {
            entries.entry(each.symbol).or_insert_with(|| {
                table.push(each.symbol);
                table.len() - 1
            });
        }
        let (dynamic, all, offsets) = Default::default();
        let sections = vec![(SectionIndex(0), 0, None); layout.sections.len()];
        Self { layout, linking, references, order, uses, writer, table, entries, dynamic, all, sections, offsets }
    }

    fn symbol(&self, index: u32) -> &'a ElfSymbol<'a> {
        &self.references.symbols[index as usize].0
    }

    fn address(&self, place: Place) -> u64 {
        (self.sections[place.section as usize].1 as u64).wrapping_add(place.offset)
    }

    fn address_of(&self, symbol: u32) -> Option<u64> {
        if let Home::At(place) = self.symbol(symbol).home { Some(self.address(place)) } else { None }
    }

    /// The address, the size and the value of a field that the loader need not touch.
    fn resolve(&self, each: &Use) -> Option<(u64, u8, u64)> {
        let target = match each.fixup.is_through_table {
            _ if each.is_dynamic() => return None,
            true => (self.offsets.table + 8 * self.entries[&each.symbol]) as u64,
            false => self.address_of(each.symbol)?,
        };
        let place = self.address(each.place);
        Some((place, each.fixup.bytes, target.wrapping_add_signed(each.addend).wrapping_sub(place) >> each.fixup.shift))
    }

    fn relocation_count(&self) -> usize {
        self.table.len() + self.uses.iter().filter(|each| each.is_dynamic()).count()
    }

    fn reserve_symbols(&mut self) {
        let is_exported = |symbol: &ElfSymbol| symbol.binding != elf::STB_LOCAL && symbol.visibility != elf::STV_HIDDEN;
        let mut listed: Vec<_> = (0..).zip(&self.references.symbols).filter(|(_, each)| each.1).collect();
        listed.sort_by_key(|(_, (symbol, _))| is_exported(symbol) || symbol.home == Home::Undefined);
        self.writer.reserve_null_symbol_index();
        self.writer.reserve_null_dynamic_symbol_index();
        for (index, (symbol, _)) in listed {
            let section = match symbol.home {
                _ if symbol.name.is_empty() => continue,
                Home::At(place) if self.sections[place.section as usize].2.is_some() => {
                    Some(self.sections[place.section as usize].0)
                }
                Home::Undefined => None,
                _ => continue,
            };
            let is_dynamic = is_exported(symbol) || section.is_none();
            let st_info = if is_dynamic { symbol.binding << 4 } else { 0 } | symbol.st_type;
            let (name, st_other, st_size) = (Some(self.writer.add_string(symbol.name)), symbol.visibility, symbol.size);
            let entry = Sym { name, section, st_info, st_other, st_shndx: 0, st_value: 0, st_size };
            self.writer.reserve_symbol_index(section);
            if is_dynamic {
                self.writer.reserve_dynamic_symbol_index();
                self.dynamic.push((index, Sym { name: Some(self.writer.add_dynamic_string(symbol.name)), ..entry }));
            }
            self.all.push((index, entry));
        }
    }

    fn notes(&self) -> impl Iterator<Item = usize> + use<'a> {
        let sections = &self.layout.sections;
        self.order.iter().map(|&index| index as usize).filter(|&index| sections[index].header.sh_type == elf::SHT_NOTE)
    }

    fn reserve(&mut self) {
        let (layout, relocations, notes) = (self.layout, self.relocation_count(), self.notes().count());
        let writer = &mut self.writer;
        writer.reserve_file_header();
        writer.reserve_program_headers((SEGMENTS.len() + 1 + notes) as u32);
        writer.reserve_dynsym_section_index();
        writer.reserve_hash_section_index();
        writer.reserve_dynstr_section_index();
        writer.reserve_section_index();
        for &index in self.order {
            let name = writer.add_section_name(&layout.sections[index as usize].header.name);
            self.sections[index as usize] = (writer.reserve_section_index(), 0, Some(name));
        }
        writer.reserve_dynamic_section_index();
        writer.reserve_section_index();
        writer.reserve_symtab_section_index();
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();
        self.offsets.names = vec![writer.add_section_name(b".rela.dyn"), writer.add_section_name(b".got")];
        self.reserve_symbols();

        let (writer, offsets, symbols) = (&mut self.writer, &mut self.offsets, self.dynamic.len() as u32 + 1);
        offsets.symbols = writer.reserve_dynsym();
        offsets.hash = writer.reserve_hash(symbols, symbols);
        writer.require_dynstr();
        offsets.strings = writer.reserve_dynstr();
        offsets.relocations = writer.reserve_relocations(relocations, true);
        for segment in 0..SEGMENTS.len() {
            let start = if segment == 0 { 0 } else { writer.reserved_len().next_multiple_of(PAGE) };
            writer.reserve_until(start.max(writer.reserved_len()));
            for &index in self.order.iter().filter(|&&index| segment_of(&layout.sections[index as usize]) == segment) {
                let section = &layout.sections[index as usize];
                self.sections[index as usize].1 = writer.reserve(section.size as usize, 1 << section.align_log2);
            }
            if segment == SEGMENTS.len() - 1 {
                offsets.dynamic = writer.reserve_dynamic(DYNAMIC_ENTRIES);
                offsets.table = writer.reserve(8 * self.table.len(), 8);
            }
            offsets.segments[segment] = (start, writer.reserved_len() - start);
        }
        writer.reserve_symtab();
        writer.reserve_strtab();
        writer.reserve_shstrtab();
        writer.reserve_section_headers();
    }

    fn write(&mut self) -> Result<()> {
        let (layout, machine) = (self.layout, self.layout.machine);
        let (os_abi, abi_version, e_machine, e_flags) =
            (machine.os_abi, machine.abi_version, machine.e_machine, machine.e_flags);
        let header = FileHeader { os_abi, abi_version, e_type: elf::ET_DYN, e_machine, e_entry: 0, e_flags };
        self.writer.write_file_header(&header).map_err(|_| Error::too_large())?;
        self.write_program_headers();
        self.write_dynamic_tables();
        for &index in self.order {
            let (section, offset) = (&layout.sections[index as usize], self.sections[index as usize].1);
            self.writer.pad_until(offset);
            write_pieces(&mut self.writer, layout, offset, section);
        }
        self.writer.pad_until(self.offsets.dynamic);
        let entries: [_; DYNAMIC_ENTRIES] = [
            (elf::DT_SYMTAB, self.offsets.symbols),
            (elf::DT_SYMENT, 24),
            (elf::DT_HASH, self.offsets.hash),
            (elf::DT_STRTAB, self.offsets.strings),
            (elf::DT_STRSZ, self.writer.dynstr_len()),
            (elf::DT_RELA, self.offsets.relocations),
            (elf::DT_RELASZ, 24 * self.relocation_count()),
            (elf::DT_RELAENT, 24),
            (elf::DT_NULL, 0),
        ];
        entries.into_iter().for_each(|(tag, value)| self.writer.write_dynamic(tag, value as u64));
        self.writer.pad_until(self.offsets.table + 8 * self.table.len());
        self.writer.write_null_symbol();
        for (index, symbol) in &self.all {
            self.writer.write_symbol(&Sym { st_value: self.address_of(*index).unwrap_or(0), ..*symbol });
        }
        self.writer.write_strtab();
        self.writer.write_shstrtab();
        self.write_section_headers();
        Ok(())
    }

    fn write_program_headers(&mut self) {
        let loads = SEGMENTS.into_iter().zip(self.offsets.segments).map(|(flags, at)| (elf::PT_LOAD, flags, at, PAGE));
        let dynamic = (elf::PT_DYNAMIC, SEGMENTS[2], (self.offsets.dynamic, 16 * DYNAMIC_ENTRIES), 8);
        let extent = |index: usize| (self.sections[index].1, self.layout.sections[index].size as usize);
        let notes = self.notes().map(|index| (elf::PT_NOTE, elf::PF_R, extent(index), 4));
        let headers: Vec<_> = loads.chain([dynamic]).chain(notes).collect();
        self.writer.write_align_program_headers();
        for (p_type, p_flags, (start, size), align) in headers {
            let [start, size, p_align] = [start, size, align].map(|each| each as u64);
            self.writer.write_program_header(&ProgramHeader {
                p_type,
                p_flags,
                p_offset: start,
                p_vaddr: start,
                p_paddr: start,
                p_filesz: size,
                p_memsz: size,
                p_align,
            });
        }
    }

    fn write_dynamic_tables(&mut self) {
        self.writer.write_null_dynamic_symbol();
        for (index, symbol) in &self.dynamic {
            self.writer.write_dynamic_symbol(&Sym { st_value: self.address_of(*index).unwrap_or(0), ..*symbol });
        }
        let hashes: Vec<_> = self.dynamic.iter().map(|&(index, _)| elf::hash(self.symbol(index).name)).collect();
        let count = hashes.len() as u32 + 1;
        self.writer.write_hash(count, count, |index| hashes.get((index as usize).wrapping_sub(1)).copied());
        self.writer.write_dynstr();
        self.writer.pad_until(self.offsets.relocations);
        let numbers: FxHashMap<u32, u32> = self.dynamic.iter().map(|each| each.0).zip(1..).collect();
        let in_table =
            (0..).zip(&self.table).map(|(entry, &symbol)| (self.offsets.table as u64 + 8 * entry, symbol, 0));
        let in_data = self.uses.iter().filter(|each| each.is_dynamic());
        let all: Vec<_> =
            in_table.chain(in_data.map(|each| (self.address(each.place), each.symbol, each.addend))).collect();
        for (r_offset, symbol, addend) in all {
            let (r_sym, r_type, r_addend) = match self.address_of(symbol) {
                Some(address) => (0, self.linking.base_relative, addend.wrapping_add_unsigned(address)),
                None => (numbers[&symbol], self.linking.symbolic, addend),
            };
            self.writer.write_relocation(true, &Rel { r_offset, r_sym, r_type, r_addend });
        }
    }

    fn write_section_headers(&mut self) {
        let header = |name, sh_type, flags: u32, offset: usize, sh_size: u64, sh_addralign| SectionHeader {
            name,
            sh_type,
            sh_flags: flags.into(),
            sh_addr: offset as u64,
            sh_offset: offset as u64,
            sh_size,
            sh_link: 0,
            sh_info: 0,
            sh_addralign,
            sh_entsize: 0,
        };
        let (relocation_bytes, offsets) = (24 * self.relocation_count() as u64, &self.offsets);
        let writer = &mut self.writer;
        writer.write_null_section_header();
        writer.write_dynsym_section_header(offsets.symbols as u64, 1);
        writer.write_hash_section_header(offsets.hash as u64);
        writer.write_dynstr_section_header(offsets.strings as u64);
        let relocations =
            header(Some(offsets.names[0]), elf::SHT_RELA, elf::SHF_ALLOC, offsets.relocations, relocation_bytes, 8);
        let sh_link = writer.dynsym_index().0;
        writer.write_section_header(&SectionHeader { sh_link, sh_entsize: 24, ..relocations });
        for &index in self.order {
            let (section, (_, offset, name)) = (&self.layout.sections[index as usize], self.sections[index as usize]);
            let flags = section.header.flags & (elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_EXECINSTR);
            let sh_type =
                if section.header.sh_type == elf::SHT_NOBITS { elf::SHT_PROGBITS } else { section.header.sh_type };
            writer.write_section_header(&header(name, sh_type, flags, offset, section.size, 1 << section.align_log2));
        }
        writer.write_dynamic_section_header(offsets.dynamic as u64);
        let (flags, size) = (elf::SHF_ALLOC | elf::SHF_WRITE, 8 * self.table.len() as u64);
        writer.write_section_header(&header(Some(offsets.names[1]), elf::SHT_PROGBITS, flags, offsets.table, size, 8));
        writer.write_symtab_section_header((1 + self.all.len() - self.dynamic.len()) as u32);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }
}
