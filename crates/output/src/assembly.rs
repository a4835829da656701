//! What inline and module-level assembly adds to an object beside the code of functions.

use object::elf;
use rustc_hash::FxHashMap;

use crate::layout::{Content, Layout, Place};
use crate::sections::{Group, Header, Kind, SHF_X86_64_LARGE, explicit_header, has_stem, without_null};
use crate::symbols::{ElfSymbol, Home};
use crate::{Code, Error, Result, UnwindRow};

/// The operands of `.section`. What they leave open follows from the name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SectionRequest {
    pub name: Vec<u8>,
    flags: Option<u32>,
    sh_type: Option<u32>,
    pub entry_size: u8,
    pub group: Option<Vec<u8>>,
    pub is_comdat: bool,
    /// Whether the section is in the group of the function that holds the assembly, if that has one.
    pub joins_function: bool,
}

/// Bytes for a section. Only the bytes, alignment, relocations, names and declarations of `code` count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fragment {
    pub section: SectionRequest,
    pub code: Code,
    pub frames: Vec<Frame>,
}

/// The unwind rules of a range of a fragment. All offsets count from the fragment's start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub start: u32,
    pub end: u32,
    pub rows: Vec<UnwindRow>,
}

/// What assembly says about a symbol, which may also be a global of the module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declaration {
    pub name: Vec<u8>,
    pub definition: Definition,
    pub binding: Option<u8>,
    pub visibility: Option<u8>,
    pub st_type: Option<u8>,
    pub size: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Definition {
    #[default]
    None,
    /// Positions in the code that holds the declaration. `end` gives the size.
    At {
        position: u32,
        end: Option<u32>,
    },
    Absolute(i64),
    Common {
        align_log2: u8,
    },
    /// Another symbol, plus an offset.
    Alias(Vec<u8>, i64),
    /// The name, such as `f@V1`, is a version of this symbol.
    Version(Vec<u8>),
}

pub(crate) const FLAG_LETTERS: [(u32, u8); 10] = [
    (elf::SHF_ALLOC, b'a'),
    (elf::SHF_EXCLUDE, b'e'),
    (elf::SHF_EXECINSTR, b'x'),
    (elf::SHF_WRITE, b'w'),
    (elf::SHF_MERGE, b'M'),
    (elf::SHF_STRINGS, b'S'),
    (elf::SHF_TLS, b'T'),
    (elf::SHF_GROUP, b'G'),
    (elf::SHF_GNU_RETAIN, b'R'),
    (SHF_X86_64_LARGE, b'l'),
];

/// The first is the usual one.
pub(crate) const TYPE_NAMES: [(u32, &str); 6] = [
    (elf::SHT_PROGBITS, "progbits"),
    (elf::SHT_NOBITS, "nobits"),
    (elf::SHT_NOTE, "note"),
    (elf::SHT_INIT_ARRAY, "init_array"),
    (elf::SHT_FINI_ARRAY, "fini_array"),
    (elf::SHT_PREINIT_ARRAY, "preinit_array"),
];

impl SectionRequest {
    pub fn named(name: &[u8]) -> Self {
        Self { name: name.to_vec(), ..Self::default() }
    }

    /// Returns the flags, or the letter that is unknown.
    pub fn set_flags(&mut self, letters: &[u8]) -> std::result::Result<u32, u8> {
        let flag = |&letter: &u8| FLAG_LETTERS.iter().find(|(_, known)| *known == letter).map(|it| it.0).ok_or(letter);
        let flags = letters.iter().filter(|&&letter| letter != b'?').try_fold(0, |all, it| flag(it).map(|it| all | it));
        flags.inspect(|&flags| self.flags = Some(flags & !elf::SHF_GROUP))
    }

    pub fn set_type(&mut self, name: &[u8]) -> Option<()> {
        TYPE_NAMES.iter().find(|(_, known)| known.as_bytes() == name).map(|&(sh_type, _)| self.sh_type = Some(sh_type))
    }

    /// The stated flags, and those that the name implies.
    pub fn implied_flags(&self) -> u32 {
        let is = |stems: &[&str]| stems.iter().any(|stem| has_stem(&self.name, stem));
        let kind = match () {
            _ if is(&[".text"]) || matches!(&self.name[..], b".init" | b".fini") => Some(Kind::Text),
            _ if is(&[".rodata"]) => Some(Kind::ReadOnly),
            _ if is(&[".data", ".bss", ".init_array", ".fini_array", ".preinit_array"]) => Some(Kind::Data),
            _ => is(&[".tdata", ".tbss"]).then_some(Kind::ThreadData),
        };
        kind.map_or(0, |kind| kind.header().flags) | self.flags.unwrap_or(0)
    }
}

impl<'a> Layout<'a> {
    /// Places the fragments of `code`, which itself lies at `place` if it is a function.
    pub(crate) fn add_assembly(&mut self, code: &'a Code, place: Option<Place>) -> Result<()> {
        let group = place.and_then(|place| self.sections[place.section as usize].header.group);
        for fragment in &code.fragments {
            let Fragment { section, code, .. } = fragment;
            let is_empty = code.bytes.is_empty() && code.declarations.is_empty();
            if section.name == b".note.GNU-stack" && is_empty && section.implied_flags() == 0 {
                continue;
            }
            let header = self.fragment_header(section, group)?;
            if header.sh_type == elf::SHT_NOBITS
                && (code.bytes.iter().any(|&byte| byte != 0) || !code.relocations.is_empty())
            {
                return Err(Error::about(&section.name, "can hold only zeros"));
            }
            let place = self.add(header, code.bytes.len() as u64, code.align_log2, Content::Fragment(fragment))?;
            self.fragments.push((fragment, place));
            self.declarations.extend(code.declarations.iter().map(|declaration| (declaration, Some(place))));
        }
        self.declarations.extend(code.declarations.iter().map(|declaration| (declaration, place)));
        Ok(())
    }

    fn fragment_header(&mut self, request: &'a SectionRequest, of_function: Option<Group<'a>>) -> Result<Header<'a>> {
        if matches!(&request.name[..], b".note.GNU-stack" | b".eh_frame" | b".symtab" | b".strtab" | b".shstrtab") {
            return Err(Error::about(&request.name, "is a section that assembly cannot add to"));
        }
        let group = request.group.as_deref().map(|signature| Group { signature, is_comdat: request.is_comdat });
        let by_name = explicit_header(&request.name, Kind::Data)?;
        let header = Header {
            sh_type: request.sh_type.unwrap_or(by_name.sh_type),
            flags: request.implied_flags(),
            entry_size: request.entry_size,
            group: group.or(of_function.filter(|_| request.joins_function)),
            ..by_name
        };
        // Only the first mention of a section need state its flags.
        let first = self.assembly_sections.entry((&request.name, header.group)).or_insert_with(|| header.clone());
        Ok(if request.flags.is_none() { first.clone() } else { header })
    }

    /// Applies the declarations, once every function, variable and fragment has its place.
    pub(crate) fn declare_symbols(&mut self) -> Result<()> {
        let declarations = std::mem::take(&mut self.declarations);
        check_variables(declarations.iter().map(|&(declaration, _)| declaration))?;
        declarations.iter().try_for_each(|&(declaration, place)| self.declare(declaration, place))?;
        for (declaration, _) in declarations {
            match &declaration.definition {
                Definition::Alias(target, offset) => self.declare_alias(declaration, target, *offset)?,
                Definition::Version(target) => self.declare_version(&declaration.name, target),
                _ => {}
            }
        }
        Ok(())
    }

    fn declare(&mut self, declaration: &'a Declaration, start: Option<Place>) -> Result<()> {
        let &Declaration { ref name, ref definition, binding, visibility, st_type, size } = declaration;
        let index = self.symbols.find_or_add(without_null(name)?);
        let symbol = &mut self.symbols.all[index];
        let is_set_again = matches!((definition, symbol.home), (Definition::Absolute(_), Home::Absolute(_)));
        if *definition != Definition::None && symbol.home != Home::Undefined && !is_set_again {
            return Err(Error::about(name, "is defined twice"));
        }
        match *definition {
            Definition::At { position, end } => {
                let place = start.expect("a label lies in code").plus(position.into());
                symbol.home = Home::At(place);
                symbol.size = end.map_or(symbol.size, |end| end.saturating_sub(position).into());
                if self.sections[place.section as usize].header.flags & elf::SHF_TLS != 0 {
                    symbol.st_type = elf::STT_TLS;
                }
            }
            Definition::Absolute(value) => symbol.home = Home::Absolute(value as u64),
            Definition::Common { align_log2 } => symbol.home = Home::Common { align_log2 },
            _ => {}
        }
        symbol.is_declared |= binding.is_some();
        let is_local = *definition != Definition::None && !symbol.is_declared && symbol.binding == elf::STB_GLOBAL;
        symbol.binding = binding.unwrap_or(if is_local { elf::STB_LOCAL } else { symbol.binding });
        symbol.visibility = visibility.unwrap_or(symbol.visibility);
        symbol.st_type = st_type.filter(|_| symbol.st_type != elf::STT_TLS).unwrap_or(symbol.st_type);
        symbol.size = size.unwrap_or(symbol.size);
        Ok(())
    }

    fn declare_alias(&mut self, alias: &Declaration, target: &'a [u8], offset: i64) -> Result<()> {
        let ElfSymbol { home, size, st_type, .. } = *self.symbol_named(target);
        let alias_name = &alias.name;
        let index = self.symbols.find(alias_name).expect("it was declared").index();
        let symbol = &mut self.symbols.all[index];
        match home {
            Home::At(place) => symbol.home = Home::At(place.plus(offset as u64)),
            Home::Undefined if offset == 0 && !symbol.is_declared => {
                (symbol.name, symbol.binding) = (target, elf::STB_GLOBAL)
            }
            _ => {
                return Err(Error::about(alias_name, "must stand for a function or variable that this module defines"));
            }
        }
        (symbol.size, symbol.st_type) = (alias.size.unwrap_or(size), alias.st_type.unwrap_or(st_type));
        Ok(())
    }

    /// A definition gets a second name. References to a symbol elsewhere use the versioned name.
    fn declare_version(&mut self, name: &'a [u8], target: &'a [u8]) {
        let original = self.symbol_named(target);
        if original.home == Home::Undefined {
            original.name = name;
        } else {
            let copy = ElfSymbol { name, ..*original };
            *self.symbol_named(name) = copy;
        }
    }

    fn symbol_named(&mut self, name: &'a [u8]) -> &mut ElfSymbol<'a> {
        let index = self.symbols.find_or_add(name);
        &mut self.symbols.all[index]
    }
}

/// Statements may each set a symbol for their own use. Which value another statement would see is not kept.
fn check_variables<'a>(mut declarations: impl Iterator<Item = &'a Declaration> + Clone) -> Result<()> {
    let mut values = FxHashMap::default();
    for Declaration { name, definition, .. } in declarations.clone() {
        if matches!(definition, Definition::Absolute(_) | Definition::Alias(..)) {
            let value = values.entry(name).or_insert(Some(definition));
            *value = value.filter(|&first| first == definition);
        }
    }
    match declarations.find(|it| it.definition == Definition::None && values.get(&it.name) == Some(&None)) {
        Some(user) => Err(Error::about(&user.name, "is used outside the statements that set it to different values")),
        None => Ok(()),
    }
}
