//! The symbol of each global.

use std::collections::hash_map::Entry;

use lowr_ir::{Global, GlobalId, GlobalKind, Linkage, Visibility};
use object::elf;
use rustc_hash::FxHashMap;

use crate::layout::Place;
use crate::sections::without_null;
use crate::{Error, Names, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    Undefined,
    Common { align_log2: u8 },
    Absolute(u64),
    At(Place),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ElfSymbol<'a> {
    pub name: &'a [u8],
    pub home: Home,
    pub size: u64,
    pub st_type: u8,
    pub binding: u8,
    pub visibility: u8,
    /// Whether assembly states the binding, which puts even an unused symbol in the table.
    pub is_declared: bool,
    pub has_variant_convention: bool,
}

impl<'a> ElfSymbol<'a> {
    pub fn new(name: &'a [u8], home: Home, st_type: u8, binding: u8) -> Self {
        Self {
            name,
            home,
            size: 0,
            st_type,
            binding,
            visibility: elf::STV_DEFAULT,
            is_declared: false,
            has_variant_convention: false,
        }
    }

    /// The symbol of a global that has no home yet.
    fn of(global: &Global, name: &'a [u8]) -> Self {
        let binding = match global.linkage {
            Linkage::Private | Linkage::Internal => elf::STB_LOCAL,
            Linkage::External | Linkage::AvailableExternally | Linkage::Common | Linkage::Appending => elf::STB_GLOBAL,
            _ => elf::STB_WEAK,
        };
        let visibility = match global.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        let st_type = match global.kind {
            _ if global.tls.is_some() => elf::STT_TLS,
            _ if !global.is_definition() => elf::STT_NOTYPE,
            GlobalKind::Function { .. } | GlobalKind::Alias { size: None, .. } => elf::STT_FUNC,
            GlobalKind::Variable(_) | GlobalKind::Alias { .. } => elf::STT_OBJECT,
            GlobalKind::IFunc { .. } => elf::STT_GNU_IFUNC,
        };
        Self { visibility, ..Self::new(name, Home::Undefined, st_type, binding) }
    }

    /// Whether the symbol is left out of the table unless a relocation needs it.
    pub fn is_private(&self) -> bool {
        self.binding == elf::STB_LOCAL && self.name.starts_with(b".L")
    }
}

pub(crate) struct Symbols<'a> {
    /// One for each global, and then those that only assembly names.
    pub all: Vec<ElfSymbol<'a>>,
    /// The global that stands for each. Two can have one symbol name, of which a definition wins.
    canonical: Vec<GlobalId>,
    by_name: FxHashMap<&'a [u8], GlobalId>,
}

impl<'a> Symbols<'a> {
    pub fn new(names: &'a Names<'a>) -> Result<Self> {
        let globals = &names.module.globals;
        let ids = || (0..globals.len()).map(GlobalId::new);
        let mut by_name = FxHashMap::with_capacity_and_hasher(globals.len(), Default::default());
        for id in ids() {
            match by_name.entry(without_null(names.get(id))?) {
                Entry::Vacant(entry) => _ = entry.insert(id),
                Entry::Occupied(_) if !names.module[id].is_definition() => {}
                Entry::Occupied(mut entry) => {
                    if names.module[entry.insert(id)].is_definition() {
                        return Err(Error::about(names.get(id), "is defined twice"));
                    }
                }
            }
        }
        let has_repeats = by_name.len() < globals.len();
        Ok(Self {
            all: ids().map(|id| ElfSymbol::of(&names.module[id], names.get(id))).collect(),
            canonical: ids().map(|id| if has_repeats { by_name[names.get(id)] } else { id }).collect(),
            by_name,
        })
    }

    pub fn canonical(&self, id: GlobalId) -> GlobalId {
        self.canonical[id.index()]
    }

    pub fn get(&self, id: GlobalId) -> &ElfSymbol<'a> {
        &self.all[self.canonical(id).index()]
    }

    pub fn find(&self, name: &[u8]) -> Option<GlobalId> {
        self.by_name.get(name).copied()
    }

    /// Tells disassemblers that data starts at `place` in a section of code.
    pub fn mark_data(&mut self, place: Place) {
        self.canonical.push(GlobalId::new(self.all.len()));
        self.all.push(ElfSymbol::new(b"$d", Home::At(place), elf::STT_OBJECT, elf::STB_LOCAL));
    }

    /// RISC-V's mapping symbols round a pool that other code may follow.
    pub fn mark_pool(&mut self, start: Place, end: Place) {
        for (name, place) in [(b"$d", start), (b"$x", end)] {
            self.canonical.push(GlobalId::new(self.all.len()));
            self.all.push(ElfSymbol::new(name, Home::At(place), elf::STT_NOTYPE, elf::STB_LOCAL));
        }
    }

    /// The index in `all` of the symbol called `name`.
    pub fn find_or_add(&mut self, name: &'a [u8]) -> usize {
        let id = *self.by_name.entry(name).or_insert(GlobalId::new(self.all.len()));
        if id.index() == self.all.len() {
            self.all.push(ElfSymbol::new(name, Home::Undefined, elf::STT_NOTYPE, elf::STB_GLOBAL));
            self.canonical.push(id);
        }
        id.index()
    }

    /// Gives an alias or ifunc its address, once every function and variable has one.
    pub fn place_alias(&mut self, names: &Names, id: GlobalId) -> Result<()> {
        let mut symbol = self.all[id.index()];
        let (mut base, mut distance) = (id, 0i64);
        // The longest chain is an alias of an ifunc whose resolver is an alias.
        for _ in 0..3 {
            match names.module[base].kind {
                GlobalKind::Alias { target, offset, .. } => (base, distance) = (target, distance.wrapping_add(offset)),
                GlobalKind::IFunc { resolver } => (base, symbol.st_type) = (resolver, elf::STT_GNU_IFUNC),
                _ => break,
            }
        }
        let base = self.all[base.index()];
        let Home::At(place) = base.home else {
            return Err(Error::about(symbol.name, "must stand for a function or variable that this module defines"));
        };
        symbol.home = Home::At(place.plus(distance as u64));
        symbol.size = match names.module[id].kind {
            GlobalKind::Alias { size: Some(size), .. } if base.is_private() => size,
            _ => base.size,
        };
        if symbol.st_type == elf::STT_OBJECT {
            symbol.st_type = base.st_type;
        }
        self.all[id.index()] = symbol;
        Ok(())
    }
}
