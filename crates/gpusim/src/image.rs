//! Laying out a code object in memory and applying its relocations.

use object::elf::{EM_AMDGPU, SHF_ALLOC};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{
    LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation, RelocationFlags,
    RelocationTarget, SectionIndex,
};
use std::collections::HashMap;

use crate::{Result, little_endian};

pub type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// Where the image is loaded.
pub const BASE: u64 = 0x7a00_0001_0000;
const SIZE_LIMIT: u64 = 1 << 30;
const METADATA_NOTE: u32 = 32;

pub struct Image {
    pub bytes: Vec<u8>,
    pub symbols: HashMap<String, u64>,
    /// What to add to an address in each loaded section, by section index.
    pub biases: HashMap<SectionIndex, u64>,
}

pub fn malformed(error: object::Error) -> String {
    format!("malformed code object: {error}")
}

pub fn parse(bytes: &[u8]) -> Result<Elf<'_>> {
    let elf = Elf::parse(bytes).map_err(malformed)?;
    if elf.elf_header().e_machine(LittleEndian) != EM_AMDGPU {
        return Err("the object is not for AMDGPU".into());
    }
    Ok(elf)
}

pub fn metadata(elf: &Elf) -> Result<rmpv::Value> {
    for section in elf.sections() {
        let notes = section.elf_section_header().notes(LittleEndian, elf.data()).map_err(malformed)?;
        for note in notes.into_iter().flatten() {
            let note = note.map_err(malformed)?;
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian) == METADATA_NOTE {
                return rmpv::decode::read_value(&mut note.desc())
                    .map_err(|error| format!("malformed metadata: {error}"));
            }
        }
    }
    Err("the object has no amdhsa metadata".into())
}

impl Image {
    pub fn load(elf: &Elf) -> Result<Image> {
        let mut image = Image { bytes: Vec::new(), symbols: HashMap::new(), biases: HashMap::new() };
        let relocatable = elf.kind() == ObjectKind::Relocatable;
        let loaded = || {
            elf.sections().filter(|section| section.elf_section_header().sh_flags(LittleEndian) & SHF_ALLOC as u64 != 0)
        };
        for section in loaded() {
            let packed = (image.bytes.len() as u64).next_multiple_of(section.align().clamp(1, SIZE_LIMIT));
            let start = if relocatable { packed } else { section.address() };
            let data = section.data().map_err(malformed)?;
            let end = start.saturating_add(section.size());
            if end > SIZE_LIMIT {
                return Err("the code object is too large".into());
            }
            image.bytes.resize(image.bytes.len().max(end as usize), 0);
            image.bytes[start as usize..][..data.len()].copy_from_slice(data);
            image.biases.insert(section.index(), (BASE + start).wrapping_sub(section.address()));
        }
        for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
            if let (Ok(name), Ok(address)) = (symbol.name(), image.address_of(&symbol)) {
                image.symbols.insert(name.to_owned(), address);
            }
        }
        if relocatable {
            for section in loaded() {
                for (offset, relocation) in section.relocations() {
                    let place = image.biases[&section.index()].wrapping_add(offset);
                    image.relocate(place, &relocation, elf.symbol_table())?;
                }
            }
        } else {
            for (address, relocation) in elf.dynamic_relocations().into_iter().flatten() {
                image.relocate(BASE.wrapping_add(address), &relocation, elf.dynamic_symbol_table())?;
            }
        }
        Ok(image)
    }

    pub fn slice(&self, address: u64, size: usize) -> Result<&[u8]> {
        let tail = self.bytes.get(address.wrapping_sub(BASE) as usize..);
        tail.and_then(|tail| tail.get(..size)).ok_or_else(|| format!("{address:#x} is outside the code object"))
    }

    pub fn dword(&self, address: u64) -> Result<u32> {
        Ok(little_endian(self.slice(address, 4)?) as u32)
    }

    fn address_of<'a>(&self, symbol: &impl ObjectSymbol<'a>) -> Result<u64> {
        match symbol.section_index().and_then(|index| self.biases.get(&index)) {
            Some(bias) => Ok(bias.wrapping_add(symbol.address())),
            None if symbol.section() == object::SymbolSection::Absolute || symbol.is_weak() => Ok(symbol.address()),
            None => Err(format!("undefined symbol {}", symbol.name().unwrap_or_default())),
        }
    }

    fn relocate<'a>(
        &mut self,
        place: u64,
        relocation: &Relocation,
        symbols: Option<impl ObjectSymbolTable<'a>>,
    ) -> Result<()> {
        let RelocationFlags::Elf { r_type } = relocation.flags() else { return Err("malformed relocation".into()) };
        let mut target = match (relocation.target(), symbols) {
            (RelocationTarget::Symbol(index), Some(symbols)) => {
                self.address_of(&symbols.symbol_by_index(index).map_err(malformed)?)?
            }
            _ => 0,
        };
        if let 7..=9 = r_type {
            // GOTPCREL: each use gets a slot of its own after the sections.
            let slot = self.bytes.len().next_multiple_of(8);
            self.bytes.resize(slot, 0);
            self.bytes.extend(target.to_le_bytes());
            target = BASE + slot as u64;
        }
        let absolute = target.wrapping_add_signed(relocation.addend());
        let relative = absolute.wrapping_sub(place);
        let (value, size) = match r_type {
            1 | 6 => (absolute, 4),                                   // ABS32_LO, ABS32
            2 => (absolute >> 32, 4),                                 // ABS32_HI
            3 => (absolute, 8),                                       // ABS64
            4 | 7 | 8 | 10 => (relative, 4),                          // REL32, GOTPCREL and the low halves
            5 => (relative, 8),                                       // REL64
            9 | 11 => (relative >> 32, 4),                            // GOTPCREL32_HI, REL32_HI
            13 => (BASE.wrapping_add_signed(relocation.addend()), 8), // RELATIVE64
            14 => (relative.wrapping_sub(4) >> 2, 2),                 // REL16
            _ => return Err(format!("unknown relocation type {r_type}")),
        };
        self.slice(place, size)?;
        self.bytes[(place - BASE) as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        Ok(())
    }
}
