//! Chooses the section of each global, by the conventions that linker scripts rely on.

use std::borrow::Cow;

use lowr_ir::{
    Address, ComdatKind, DataRelocation, FunctionFlags, Global, GlobalId, GlobalKind, Linkage, UnnamedAddr, Variable,
};
use object::elf;

use crate::{Error, Names, Options, Result};

/// Sections that the linker keeps or drops together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Group<'a> {
    pub signature: &'a [u8],
    /// Whether the linker keeps only the first group with this signature.
    pub is_comdat: bool,
}

/// Things with equal headers share a section.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Header<'a> {
    pub name: Cow<'a, [u8]>,
    pub sh_type: u32,
    /// Without `SHF_GROUP`.
    pub flags: u32,
    pub entry_size: u8,
    pub group: Option<Group<'a>>,
    /// For `SHF_LINK_ORDER`, a global of the section that it goes with, or else `NONE`.
    pub link: GlobalId,
}

impl<'a> Header<'a> {
    pub fn new(name: &'a str, sh_type: u32, flags: u32) -> Self {
        Self { name: name.as_bytes().into(), sh_type, flags, entry_size: 0, group: None, link: GlobalId::NONE }
    }

    fn append_to_name(&mut self, suffix: &[u8]) {
        self.name = [&self.name, &b"."[..], suffix].concat().into();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    ReadOnly,
    /// Mergeable constants of this size.
    Constants(u8),
    /// Mergeable strings.
    Strings {
        character_size: u8,
        align_log2: u8,
    },
    /// Read-only once the dynamic linker has relocated it.
    Relocated,
    Data,
    Zeros,
    ThreadData,
    ThreadZeros,
}

pub(crate) const SHF_X86_64_LARGE: u32 = 0x1000_0000;
const WRITABLE: u32 = elf::SHF_ALLOC | elf::SHF_WRITE;

impl Kind {
    /// The kind of a constant without relocations whose address does not matter.
    pub fn mergeable(size: u64) -> Self {
        if matches!(size, 4 | 8 | 16 | 32) { Self::Constants(size as u8) } else { Self::ReadOnly }
    }

    pub fn header(self) -> Header<'static> {
        let merged = |name: String, flags, entry_size| Header {
            name: name.into_bytes().into(),
            entry_size,
            ..Header::new("", elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_MERGE | flags)
        };
        match self {
            Self::Text => Header::new(".text", elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR),
            Self::ReadOnly => Header::new(".rodata", elf::SHT_PROGBITS, elf::SHF_ALLOC),
            Self::Constants(size) => merged(format!(".rodata.cst{size}"), 0, size),
            Self::Strings { character_size: 1, align_log2: 0 } => Header {
                entry_size: 1,
                ..Header::new(".rodata.str1.1", elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_MERGE | elf::SHF_STRINGS)
            },
            Self::Strings { character_size, align_log2 } => {
                merged(format!(".rodata.str{character_size}.{}", 1u64 << align_log2), elf::SHF_STRINGS, character_size)
            }
            Self::Relocated => Header::new(".data.rel.ro", elf::SHT_PROGBITS, WRITABLE),
            Self::Data => Header::new(".data", elf::SHT_PROGBITS, WRITABLE),
            Self::Zeros => Header::new(".bss", elf::SHT_NOBITS, WRITABLE),
            Self::ThreadData => Header::new(".tdata", elf::SHT_PROGBITS, WRITABLE | elf::SHF_TLS),
            Self::ThreadZeros => Header::new(".tbss", elf::SHT_NOBITS, WRITABLE | elf::SHF_TLS),
        }
    }
}

/// The section of constructors or destructors, which the linker sorts by the priority in its name.
pub(crate) fn structor_header(is_constructor: bool, priority: u16, key: Option<&[u8]>) -> Header<'_> {
    let (name, sh_type) =
        if is_constructor { (".init_array", elf::SHT_INIT_ARRAY) } else { (".fini_array", elf::SHT_FINI_ARRAY) };
    let group = key.map(|signature| Group { signature, is_comdat: true });
    let mut header = Header { group, ..Header::new(name, sh_type, WRITABLE) };
    if priority != u16::MAX {
        header.append_to_name(priority.to_string().as_bytes());
    }
    header
}

pub(crate) struct Chooser<'a> {
    pub names: &'a Names<'a>,
    pub options: Options,
    /// For each global, whether the linker must keep it even if nothing refers to it.
    pub retained: Vec<bool>,
    /// The linker keeps large data out of the way of the code.
    pub has_far_sections: bool,
}

impl<'a> Chooser<'a> {
    /// The section of a function or variable.
    pub fn header(&self, id: GlobalId) -> Result<Header<'a>> {
        let global = &self.names.module[id];
        let kind = match &global.kind {
            GlobalKind::Variable(variable) => self.variable_kind(global, variable),
            _ => Kind::Text,
        };
        let is_far = match kind {
            Kind::Text => self.has_far_sections && self.options.is_code_far && global.section.is_none(),
            _ => self.has_far_sections && self.names.module.is_far(id, self.options.far_threshold),
        };
        let mut header = match global.section.as_deref().or_else(|| pragma_section(global, kind)) {
            Some(name) if !name.is_empty() => explicit_header(name, kind)?,
            _ => self.default_header(id, kind, is_far),
        };
        if is_far {
            header.flags |= SHF_X86_64_LARGE;
        }
        header.group = self.group(global)?;
        let module = self.names.module;
        if module.excluded.contains(&id) && global.section.is_some() {
            (header.flags, header.entry_size) = (elf::SHF_EXCLUDE, 0);
        }
        if let Some(&other) = module.associations.get(&id) {
            let is_here = |other: &GlobalId| {
                other.is_some() && module[*other].is_definition() && module[*other].linkage != Linkage::Common
            };
            header.flags |= elf::SHF_LINK_ORDER;
            header.link = Some(other).filter(is_here).unwrap_or_default();
        }
        if self.retained[id.index()] {
            header.flags |= elf::SHF_GNU_RETAIN;
        }
        match &global.kind {
            GlobalKind::Variable(variable) if is_zero(variable) => Ok(header),
            _ if header.sh_type != elf::SHT_NOBITS => Ok(header),
            _ => Err(Error::about(self.names.get(id), "is not zero, but its section can hold only zeros")),
        }
    }

    /// The section of a function's jump tables or exception table, which the linker can drop together with the function.
    pub fn table_header(&self, function: GlobalId, name: &'static str) -> Result<Header<'a>> {
        let group = self.group(&self.names.module[function])?;
        let mut header = Header { name: name.as_bytes().into(), group, ..Kind::ReadOnly.header() };
        if self.options.function_sections || header.group.is_some() {
            header.append_to_name(self.names.get(function));
        }
        Ok(header)
    }

    fn default_header(&self, id: GlobalId, kind: Kind, is_far: bool) -> Header<'a> {
        let module = self.names.module;
        let mut header = kind.header();
        if is_far {
            header.name = [b".l", &header.name[1..]].concat().into();
        }
        let is_split = match kind {
            Kind::Text => self.options.function_sections,
            Kind::Constants(_) | Kind::Strings { .. } => false,
            _ => self.options.data_sections,
        };
        let is_alone = is_split
            || module[id].comdat.is_some()
            || self.retained[id.index()]
            || module.associations.contains_key(&id);
        let is_cold = module.attributes_of(id).is_some_and(|attributes| attributes.flags.contains(FunctionFlags::COLD));
        if is_cold && self.options.separate_cold {
            // The last dot tells the shared section from that of a function called `unlikely`.
            header.append_to_name(if is_alone { b"unlikely" } else { b"unlikely." });
        }
        if is_alone {
            header.append_to_name(self.names.get(id));
        }
        header
    }

    fn group(&self, global: &Global) -> Result<Option<Group<'a>>> {
        let Some(comdat) = global.comdat.map(|index| &self.names.module.comdats[index as usize]) else {
            return Ok(None);
        };
        if !matches!(comdat.kind, ComdatKind::Any | ComdatKind::NoDeduplicate) {
            return Err(Error::about(&comdat.name, "is a kind of comdat that ELF lacks: use any or nodeduplicate"));
        }
        Ok(Some(Group { signature: without_null(&comdat.name)?, is_comdat: comdat.kind == ComdatKind::Any }))
    }

    fn variable_kind(&self, global: &Global, variable: &Variable) -> Kind {
        let needs_no_bytes = !variable.is_constant && global.section.is_none() && is_zero(variable);
        let relocations = variable.initializer.as_ref().map_or(&[][..], |initializer| &initializer.relocations);
        if global.tls.is_some() {
            if needs_no_bytes { Kind::ThreadZeros } else { Kind::ThreadData }
        } else if !variable.is_constant {
            if needs_no_bytes { Kind::Zeros } else { Kind::Data }
        } else if self.options.position_independent && relocations.iter().any(|entry| self.is_dynamic(entry)) {
            Kind::Relocated
        } else if !relocations.is_empty() || global.unnamed_addr != UnnamedAddr::Global {
            Kind::ReadOnly
        } else if let Some(character_size) = variable.character_size.filter(|&size| is_string(variable, size)) {
            Kind::Strings { character_size, align_log2: global.align_log2 }
        } else {
            Kind::mergeable(variable.size)
        }
    }

    /// Whether the value may be unknown until the program is loaded.
    fn is_dynamic(&self, relocation: &DataRelocation) -> bool {
        let may_move = |address| matches!(address, Address::Global(id) if !self.names.module[id].dso_local);
        relocation.minus.is_none_or(|minus| may_move(minus) || may_move(relocation.target))
    }
}

fn pragma_section(global: &Global, kind: Kind) -> Option<&[u8]> {
    let GlobalKind::Variable(variable) = &global.kind else { return None };
    let key = match kind {
        Kind::Zeros => "bss-section",
        Kind::Data => "data-section",
        Kind::Relocated => "relro-section",
        Kind::ReadOnly | Kind::Constants(_) | Kind::Strings { .. } => "rodata-section",
        Kind::Text | Kind::ThreadData | Kind::ThreadZeros => return None,
    };
    variable.section_by_kind.iter().find(|(known, _)| known == key).map(|(_, name)| name.as_bytes())
}

/// The header of a section that the module names. Some names imply a type or flags.
pub(crate) fn explicit_header(name: &[u8], kind: Kind) -> Result<Header<'_>> {
    let is = |base: &str| has_stem(name, base);
    let kind = match kind {
        _ if is(".bss") || is(".sbss") || is(".lbss") || is(".gnu.linkonce.b") => Kind::Zeros,
        _ if is(".tdata") || is(".gnu.linkonce.td") => Kind::ThreadData,
        _ if is(".tbss") || is(".gnu.linkonce.tb") => Kind::ThreadZeros,
        kind => kind,
    };
    let mut header = Header { name: without_null(name)?.into(), ..kind.header() };
    header.sh_type = match header.sh_type {
        _ if name.starts_with(b".note") => elf::SHT_NOTE,
        _ if is(".init_array") => elf::SHT_INIT_ARRAY,
        _ if is(".fini_array") => elf::SHT_FINI_ARRAY,
        _ if is(".preinit_array") => elf::SHT_PREINIT_ARRAY,
        sh_type => sh_type,
    };
    if matches!(name, b".llvmbc" | b".llvmcmd" | b"__llvm_covmap" | b"__llvm_covfun") {
        (header.flags, header.entry_size) = (0, 0);
    }
    Ok(header)
}

pub(crate) fn has_stem(name: &[u8], stem: &str) -> bool {
    matches!(name.strip_prefix(stem.as_bytes()), Some([] | [b'.', ..]))
}

pub(crate) fn without_null(name: &[u8]) -> Result<&[u8]> {
    if name.contains(&0) { Err(Error::about(name, "has a null byte, which no name in ELF can hold")) } else { Ok(name) }
}

fn is_zero(variable: &Variable) -> bool {
    let initializer = variable.initializer.as_ref();
    initializer.is_none_or(|value| value.relocations.is_empty() && value.bytes.iter().all(|&byte| byte == 0))
}

/// Whether the last character is the only null one.
fn is_string(variable: &Variable, character_size: u8) -> bool {
    let bytes = variable.initializer.as_ref().map_or(&[][..], |initializer| &initializer.bytes);
    let characters = bytes.chunks(character_size.into());
    let length = characters.take_while(|character| character.iter().any(|&byte| byte != 0)).count();
    (length as u64 + 1) * u64::from(character_size) == variable.size
}
