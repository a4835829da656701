//! What an object means to the linker, in a form that does not depend on who wrote it.

use std::collections::BTreeSet;

use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex, SymbolIndex, elf};

type File<'a> = ElfFile64<'a, LittleEndian>;

#[track_caller]
pub fn assert_equivalent(ours: &[u8], theirs: &[u8]) {
    let (ours, theirs) = (facts(ours), facts(theirs));
    let only = |a: &BTreeSet<String>, b| a.difference(b).map(|fact| format!("  {fact}\n")).collect::<String>();
    assert!(ours == theirs, "only in ours:\n{}only in theirs:\n{}", only(&ours, &theirs), only(&theirs, &ours));
}

pub fn facts(bytes: &[u8]) -> BTreeSet<String> {
    let file = File::parse(bytes).unwrap();
    let mut facts = BTreeSet::from([format!("OS ABI {}", file.elf_header().e_ident.os_abi)]);
    facts.extend(file.symbols().filter_map(|symbol| symbol_fact(&file, &symbol)));
    for section in file.sections() {
        add_section_facts(&file, &section, &mut facts);
    }
    facts
}

/// The name and flags, since sections may share a name.
fn section_name(file: &File, index: SectionIndex) -> String {
    let section = file.section_by_index(index).unwrap();
    let flags = section.elf_section_header().sh_flags(LittleEndian) & !u64::from(elf::SHF_INFO_LINK);
    format!("{}/{flags:x}", section.name_bytes().unwrap().escape_ascii())
}

fn place(file: &File, symbol: &ElfSymbol64<LittleEndian>, addend: i64) -> String {
    let section = symbol.section_index().map_or(format!("{:?}", symbol.section()), |index| section_name(file, index));
    format!("{section}{:+}", symbol.elf_symbol().st_value.get(LittleEndian) as i64 + addend)
}

fn symbol_fact(file: &File, symbol: &ElfSymbol64<LittleEndian>) -> Option<String> {
    let (name, raw) = (symbol.name_bytes().unwrap(), symbol.elf_symbol());
    let is_incidental = name.starts_with(b".L") || (symbol.is_local() && raw.st_type() == elf::STT_NOTYPE);
    (!is_incidental && raw.st_type() != elf::STT_SECTION && name != b"_GLOBAL_OFFSET_TABLE_").then(|| {
        let (name, place) = (name.escape_ascii(), place(file, symbol, 0));
        format!("symbol {name} at {place}: size {}, info {:x}, other {}", symbol.size(), raw.st_info, raw.st_other)
    })
}

fn add_section_facts(file: &File, section: &ElfSection64<LittleEndian>, facts: &mut BTreeSet<String>) {
    let (header, name) = (section.elf_section_header(), section_name(file, section.index()));
    match header.sh_type(LittleEndian) {
        elf::SHT_RELA | elf::SHT_SYMTAB | elf::SHT_SYMTAB_SHNDX | elf::SHT_STRTAB => {}
        elf::SHT_GROUP => {
            let signature = file.symbol_by_index(SymbolIndex(header.sh_info(LittleEndian) as usize)).unwrap();
            let (flags, members) = header.group(LittleEndian, file.data()).unwrap().unwrap();
            let members =
                members.iter().map(|member| section_name(file, SectionIndex(member.get(LittleEndian) as usize)));
            facts.insert(format!(
                "group {} ({flags}): {:?}",
                signature.name().unwrap(),
                members.collect::<BTreeSet<_>>()
            ));
        }
        _ if name == ".text/6" && section.size() == 0 => {}
        // Its padding varies, so tests compare its decoded rows.
        elf::SHT_X86_64_UNWIND => {}
        sh_type => {
            let (size, align, entry) = (section.size(), section.align(), header.sh_entsize(LittleEndian));
            let bytes = section.data().unwrap().escape_ascii();
            facts.insert(format!("section {name}: type {sh_type}, size {size}, align {align}, entry {entry}, {bytes}"));
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(index) = relocation.target() else { panic!("no symbol in {name}") };
                let (symbol, addend) = (file.symbol_by_index(index).unwrap(), relocation.addend());
                let target = match symbol.is_local() {
                    true => place(file, &symbol, addend),
                    false => format!("{}{addend:+}", symbol.name_bytes().unwrap().escape_ascii()),
                };
                facts.insert(format!("relocation at {name}+{offset}: {:?} {target}", relocation.flags()));
            }
        }
    }
}
