//! Relocatable ELF objects.

mod file;
mod references;
mod shared;
mod unwind;

use lowr_ir::Span;
use object::elf;
use rustc_hash::FxHashMap;

use self::file::{Body, FileGroup, FileSection};
use self::references::References;
use crate::layout::{Layout, Place};
use crate::sections::Header;
use crate::{Error, Result};

impl Layout<'_> {
    /// The object file. The layout must be that of machine code.
    pub fn object(&self) -> std::result::Result<Vec<u8>, Error> {
        let mut references = References::new(self);
        let mut sections = self.file_sections(&mut references)?;

        let unwind = unwind::table(self)?;
        let eh_frame = match unwind.is_for_debugger {
            true => Header::new(".debug_frame", elf::SHT_PROGBITS, 0),
            false => Header::new(".eh_frame", self.machine.unwinding.section_type, elf::SHF_ALLOC),
        };
        if !unwind.distances.is_empty() {
            let (align_log2, relocations) = (
                self.machine.pointer_size().ilog2() as u8,
                references.add_unwind_table(&unwind, sections.len() as u32),
            );
            sections.push(FileSection::new(&eh_frame, Body::Bytes(&unwind.bytes), align_log2, relocations));
        }
        let producers = self.module.producers.iter().flat_map(|producer| producer.iter().chain(&[0]));
        let producers: Vec<u8> = [0].iter().chain(producers).copied().collect();
        let comment =
            Header { entry_size: 1, ..Header::new(".comment", elf::SHT_PROGBITS, elf::SHF_MERGE | elf::SHF_STRINGS) };
        if !self.module.producers.is_empty() {
            sections.push(FileSection::new(&comment, Body::Bytes(&producers), 0, Span::default()));
        }
        let attributes = self
            .machine
            .attributes
            .as_ref()
            .filter(|each| !each.bytes.is_empty())
            .map(|each| (Header::new(each.section, each.section_type, 0), &each.bytes));
        sections.extend(
            attributes.iter().map(|(header, bytes)| FileSection::new(header, Body::Bytes(bytes), 0, Span::default())),
        );
        let stack_note = Header::new(".note.GNU-stack", elf::SHT_PROGBITS, 0);
        sections.push(FileSection::new(&stack_note, Body::Bytes(&[]), 0, Span::default()));

        let groups = groups(&sections, &mut references);
        file::write(self, &sections, &groups, &references)
    }

    fn file_sections<'a>(&'a self, references: &mut References) -> Result<Vec<FileSection<'a>>> {
        let sections = (0..).zip(&self.sections).map(|(index, section)| {
            Ok(FileSection::new(
                &section.header,
                Body::Pieces(section),
                section.align_log2,
                references.add_section(index)?,
            ))
        });
        sections.collect()
    }
}

fn groups<'a>(sections: &[FileSection<'a>], references: &mut References<'a>) -> Vec<FileGroup> {
    let mut groups = Vec::new();
    let mut by_group = FxHashMap::default();
    for (section, group) in (0..).zip(sections).filter_map(|(index, section)| Some((index, section.header.group?))) {
        let index = *by_group.entry(group).or_insert_with(|| {
            let signature = references.signature(group.signature, Place { section, offset: 0 });
            groups.push(FileGroup { signature, is_comdat: group.is_comdat, members: Vec::new() });
            groups.len() - 1
        });
        groups[index].members.push(section);
    }
    groups
}
