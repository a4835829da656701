//! Copies an object's sections into the image, resolves its symbols and applies its relocations.

use object::elf::{self, Rela64, Sym64};
use object::read::elf::{Rela, SectionHeader, Sym};
use object::{LittleEndian, SymbolIndex};
use rustc_hash::FxHashMap;

use super::layout::{ENTRY, Layout, Segment, needs_stub};
use super::threads::{self, ThreadLocals};
use super::{__cxa_atexit, LE, Object, Resolver, process, quoted};
use crate::Error;

/// `jmp *distance(%rip)`, without the distance.
const JUMP_THROUGH: &[u8] = &[0xff, 0x25];

/// `xor %esi, %esi; lea distance(%rip), %rdx`, without the distance.
const PASS_HANDLE: &[u8] = &[0x31, 0xf6, 0x48, 0x8d, 0x15];

/// All numbers are offsets in the image.
#[derive(Default)]
pub struct Linked {
    pub exports: FxHashMap<Box<[u8]>, usize>,
    /// The entry of each ifunc in the table, and the function that tells what belongs there.
    pub resolvers: Vec<(usize, usize)>,
    pub thread_locals: Option<Box<ThreadLocals>>,
    /// Whether the code can register exit handlers.
    pub uses_handle: bool,
}

#[derive(Clone, Copy, Default)]
struct Resolved {
    address: u64,
    /// Where calls go.
    stub: Option<u64>,
    /// What `address` is to go with in the table, if the symbol is thread-local.
    owner: u64,
}

struct Linker<'a> {
    object: &'a Object<'a>,
    layout: &'a Layout,
    image: &'a mut [u8],
    base: u64,
    next_stub: usize,
    symbols: Vec<Resolved>,
    linked: Linked,
}

pub fn link(object: &Object, layout: &Layout, image: &mut [u8], given: Resolver) -> Result<Linked, Error> {
    let base = image.as_ptr().expose_provenance() as u64;
    let symbols = Vec::with_capacity(object.symbols.len());
    let mut linker =
        Linker { object, layout, image, base, next_stub: layout.stubs, symbols, linked: Linked::default() };
    for (section, offset) in object.sections.iter().zip(&layout.sections) {
        if let &Some(offset) = offset {
            linker.put(offset, section.data(LE, object.bytes).map_err(Error::new)?);
        }
    }
    for (index, symbol) in object.symbols.enumerate() {
        let resolved = if index.0 == 0 { Resolved::default() } else { linker.resolve(index, symbol, given)? };
        linker.symbols.push(resolved);
    }
    for section in object.sections.iter() {
        let Some((relocations, _)) = section.rela(LE, object.bytes).map_err(Error::new)? else { continue };
        if let Some(start) = layout.sections[section.sh_info(LE) as usize] {
            relocations.iter().try_for_each(|relocation| linker.relocate(start, relocation))?;
        }
    }
    Ok(linker.linked)
}

impl Linker<'_> {
    fn put(&mut self, offset: usize, bytes: &[u8]) -> usize {
        self.image[offset..][..bytes.len()].copy_from_slice(bytes);
        offset + bytes.len()
    }

    /// Writes an instruction that ends in its distance to `target`, and returns the offset after it.
    fn put_instruction(&mut self, offset: usize, start: &[u8], target: usize) -> usize {
        let field = self.put(offset, start);
        self.put(field, &(target.wrapping_sub(field + 4) as u32).to_le_bytes())
    }

    fn entry(&self, symbol: SymbolIndex) -> usize {
        self.layout.table + symbol.0 * ENTRY
    }

    fn name(&self, symbol: &Sym64<LittleEndian>) -> &[u8] {
        self.object.symbols.symbol_name(LE, symbol).unwrap_or_default()
    }

    fn resolve(
        &mut self,
        index: SymbolIndex,
        symbol: &Sym64<LittleEndian>,
        given: Resolver,
    ) -> Result<Resolved, Error> {
        let (stub, entry) = (self.next_stub, self.entry(index));
        if needs_stub(symbol) {
            self.next_stub += ENTRY;
            self.put_instruction(stub, JUMP_THROUGH, entry);
        }
        if symbol.is_undefined(LE) {
            return self.import(symbol, stub, entry, given);
        }
        let section = self.object.symbols.symbol_section(LE, symbol, index).map_err(Error::new)?;
        let mut offset = match section {
            Some(section) => match self.layout.sections[section.0] {
                Some(start) => start.wrapping_add(symbol.st_value(LE) as usize),
                None => return Ok(Resolved::default()),
            },
            None => match self.layout.commons.binary_search_by_key(&index.0, |(index, _)| index.0) {
                Ok(found) => self.layout.commons[found].1,
                Err(_) => return Ok(Resolved { address: symbol.st_value(LE), ..Resolved::default() }),
            },
        };
        match symbol.st_type() {
            elf::STT_TLS => return self.own_thread_local(offset),
            elf::STT_GNU_IFUNC => self.linked.resolvers.push((entry, std::mem::replace(&mut offset, stub))),
            _ => {}
        }
        if !symbol.is_local() {
            self.linked.exports.insert(self.name(symbol).into(), offset);
        }
        Ok(Resolved { address: self.base.wrapping_add(offset as u64), ..Resolved::default() })
    }

    fn thread_locals(&mut self) -> Result<&mut ThreadLocals, Error> {
        let range = self.layout.range(Segment::Thread);
        let first = self.base as usize + range.start;
        Ok(match &mut self.linked.thread_locals {
            Some(known) => known,
            none => none.insert(Box::new(ThreadLocals::new(first, range.len(), self.layout.thread_alignment)?)),
        })
    }

    fn own_thread_local(&mut self, offset: usize) -> Result<Resolved, Error> {
        let owner = std::ptr::from_ref(self.thread_locals()?).expose_provenance() as u64;
        Ok(Resolved { address: self.base + offset as u64, stub: None, owner })
    }

    fn import(
        &mut self,
        symbol: &Sym64<LittleEndian>,
        stub: usize,
        entry: usize,
        given: Resolver,
    ) -> Result<Resolved, Error> {
        let name = self.object.symbols.symbol_name(LE, symbol).map_err(Error::new)?;
        let in_process = || {
            let found = process::find(name, !symbol.is_weak()).or(symbol.is_weak().then_some(0));
            found.ok_or_else(|| Error::new(format_args!("the symbol {} is not defined", quoted(name))))
        };
        if symbol.st_type() == elf::STT_TLS {
            in_process()?;
            return Ok(Resolved { address: self.thread_locals()?.keep_name(name) as u64, stub: None, owner: 0 });
        }
        let stub_address = self.base + stub as u64;
        let address = match (str::from_utf8(name).ok().and_then(given), name) {
            (Some(address), _) => address.expose_provenance() as u64,
            (None, b"__tls_get_addr") => threads::address as *const () as u64,
            (None, b"_GLOBAL_OFFSET_TABLE_") => self.base + self.layout.table as u64,
            (None, b"__dso_handle") => {
                self.linked.uses_handle = true;
                self.base
            }
            // glibc links this function into each module, so that it can tell whose handler it gets.
            (None, b"atexit") => {
                self.linked.uses_handle = true;
                let next = self.put_instruction(stub, PASS_HANDLE, 0);
                self.put_instruction(next, JUMP_THROUGH, entry + 8);
                self.put(entry + 8, &(__cxa_atexit as *const () as u64).to_le_bytes());
                stub_address
            }
            (None, b"__cxa_thread_atexit" | b"__cxa_thread_atexit_impl") => {
                let what = "destructors of thread-local variables in the JIT, since a thread may outlive their code";
                return Err(Error::unsupported(format_args!("{what} ({})", quoted(name))));
            }
            (None, _) => in_process()? as u64,
        };
        self.put(entry, &address.to_le_bytes());
        Ok(Resolved { address, stub: Some(stub_address), owner: 0 })
    }

    fn relocate(&mut self, start: usize, relocation: &Rela64<LittleEndian>) -> Result<(), Error> {
        let (index, r_type) = (SymbolIndex(relocation.r_sym(LE, false) as usize), relocation.r_type(LE, false));
        let (symbol, entry) = (self.symbols[index.0], self.entry(index));
        let (offset, addend) = (start + relocation.r_offset(LE) as usize, relocation.r_addend(LE));
        let (place, entry_address) = (self.base + offset as u64, self.base + entry as u64);
        let distance = |target: u64| target.wrapping_add_signed(addend).wrapping_sub(place) as i64;
        let absolute = symbol.address.wrapping_add_signed(addend) as i64;
        let signed = |value: i64| (value, 4, i32::try_from(value).is_ok());
        let (value, size, fits) = match r_type {
            elf::R_X86_64_NONE => return Ok(()),
            elf::R_X86_64_64 => (absolute, 8, true),
            elf::R_X86_64_32 => (absolute, 4, u32::try_from(absolute).is_ok()),
            elf::R_X86_64_32S => signed(absolute),
            elf::R_X86_64_PC64 => (distance(symbol.address), 8, true),
            elf::R_X86_64_PC32 => signed(distance(symbol.address)),
            elf::R_X86_64_PLT32 => match (signed(distance(symbol.address)), symbol.stub) {
                ((.., false), Some(stub)) => signed(distance(stub)),
                (direct, _) => direct,
            },
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                // An ifunc's first word is what its stub jumps to, and its address is that of the stub.
                let is_ifunc = self.object.symbols.symbols()[index.0].st_type() == elf::STT_GNU_IFUNC;
                let word = if is_ifunc { 8 } else { 0 };
                self.put(entry + word, &symbol.address.to_le_bytes());
                signed(distance(entry_address + word as u64))
            }
            elf::R_X86_64_TLSGD => {
                self.put(entry, [symbol.owner, symbol.address].map(u64::to_le_bytes).as_flattened());
                signed(distance(entry_address))
            }
            _ => return Err(Error::unsupported(format_args!("{} in the JIT", self.describe(r_type, index)))),
        };
        if !fits {
            return Err(Error::new(format_args!("{} is out of range in the JIT", self.describe(r_type, index))));
        }
        self.put(offset, &value.to_le_bytes()[..size]);
        Ok(())
    }

    fn describe(&self, r_type: u32, symbol: SymbolIndex) -> String {
        match self.name(&self.object.symbols.symbols()[symbol.0]) {
            b"" => format!("a relocation of type {r_type} to an internal symbol"),
            name => format!("a relocation of type {r_type} to {}", quoted(name)),
        }
    }
}
