//! Puts the code and data of a module in sections. The object and the listing both follow from the result.

use lowr_ir::{Address, DataRelocation, GlobalId, GlobalKind, Initializer, Label, Linkage, Module};
use object::elf;
use rustc_hash::FxHashMap;

use crate::exceptions::ExceptionTable;
use crate::sections::{Chooser, Group, Header, Kind, explicit_header, structor_header};
use crate::symbols::{ElfSymbol, Home, Symbols};
use crate::{Code, Declaration, Error, Fragment, Machine, Names, Options, Result, dwarf, special};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub section: u32,
    pub offset: u64,
}

impl Place {
    pub fn plus(self, distance: u64) -> Self {
        Self { offset: self.offset.wrapping_add(distance), ..self }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Content<'a> {
    /// Indexes `Layout::functions`.
    Function(u32),
    /// A function's index, and the number of one of its jump tables.
    Table(u32, u32),
    /// Indexes `Layout::constants`.
    Constant(u32),
    Variable(GlobalId, &'a Initializer),
    Pointer(DataRelocation),
    /// Data before the symbol of a function.
    Prefix(&'a [u8], &'a [DataRelocation]),
    /// The exception table of the function with this index.
    Exceptions(u32),
    /// The pointer through which unwind tables name a personality or a type.
    Indirection(GlobalId),
    Fragment(&'a Fragment),
    Debug(dwarf::Part),
}

pub(crate) struct Piece<'a> {
    pub offset: u64,
    /// The bytes before it that the linker may delete.
    pub padding: u32,
    pub size: u64,
    pub align_log2: u8,
    pub content: Content<'a>,
}

pub(crate) struct Section<'a> {
    pub header: Header<'a>,
    pub size: u64,
    pub align_log2: u8,
    pub pieces: Vec<Piece<'a>>,
}

pub(crate) struct PlacedFunction<'a> {
    pub code: &'a Code,
    pub place: Place,
    pub tables: Vec<Place>,
    /// For each of `code.constants`, its index in `Layout::constants`.
    pub constants: Vec<u32>,
    pub exceptions: Option<(ExceptionTable, Place)>,
}

pub(crate) struct PlacedConstant<'a> {
    pub bytes: &'a [u8],
    pub place: Place,
    /// The functions that have it, with the number that it has in each.
    pub users: Vec<(GlobalId, u32)>,
}

/// How an address in data gets its value.
pub(crate) enum Form {
    /// Both ends of a difference are in one section.
    Known(u64),
    /// The linker stores the target plus `addend`, less the place for a relative type.
    Relocated { r_type: u32, addend: i64 },
    /// The linker adds the target and subtracts this address.
    Paired([u32; 2], Address),
}

/// Keeps sums of section sizes far from overflow.
const MAX_SECTION_SIZE: u64 = 1 << 62;

/// A module with everything in its place.
pub struct Layout<'a> {
    pub(crate) machine: &'a Machine,
    pub(crate) module: &'a Module,
    pub(crate) names: &'a Names<'a>,
    pub(crate) symbols: Symbols<'a>,
    pub(crate) sections: Vec<Section<'a>>,
    pub(crate) functions: Vec<PlacedFunction<'a>>,
    pub(crate) constants: Vec<PlacedConstant<'a>>,
    pub(crate) labels: FxHashMap<(GlobalId, Label), u32>,
    pub(crate) indirections: FxHashMap<GlobalId, Place>,
    /// Module-level assembly.
    pub(crate) assembly: &'a Code,
    pub(crate) fragments: Vec<(&'a Fragment, Place)>,
    /// With the place of the code that holds each.
    pub(crate) declarations: Vec<(&'a Declaration, Option<Place>)>,
    pub(crate) assembly_sections: FxHashMap<(&'a [u8], Option<Group<'a>>), Header<'a>>,
    /// By `dwarf::Part`.
    pub(crate) debug: Vec<(dwarf::Contents, Place)>,
    /// Some of the debug info made no sense, and is left out.
    pub has_damaged_debug_info: bool,
    section_by_header: FxHashMap<Header<'a>, u32>,
    constant_by_value: FxHashMap<(&'a [u8], u8), u32>,
}

impl<'a> Layout<'a> {
    /// `codes` has the functions that the module of `names` defines, in its order, and `assembly` is its assembled
    /// module-level assembly.
    pub fn new(
        machine: &'a Machine,
        names: &'a Names<'a>,
        codes: &'a [Code],
        assembly: &'a Code,
        options: Options,
    ) -> Result<Self> {
        let module = names.module;
        let mut layout = Self {
            machine,
            module,
            names,
            symbols: Symbols::new(names)?,
            sections: Vec::new(),
            functions: Vec::with_capacity(codes.len()),
            constants: Vec::new(),
            labels: FxHashMap::default(),
            indirections: FxHashMap::default(),
            assembly,
            fragments: Vec::new(),
            declarations: Vec::new(),
            assembly_sections: FxHashMap::default(),
            debug: Vec::new(),
            has_damaged_debug_info: false,
            section_by_header: FxHashMap::default(),
            constant_by_value: FxHashMap::default(),
        };
        let chooser = Chooser {
            names,
            options: Options {
                position_independent: options.position_independent || machine.linking.is_some(),
                ..options
            },
            retained: special::retained(module),
            has_far_sections: machine.e_machine == elf::EM_X86_64,
        };
        layout.section(Kind::Text.header());
        layout.add_assembly(assembly, None)?;
        for code in codes {
            layout.add_function(&chooser, code)?;
        }
        for id in layout.global_ids() {
            layout.add_variable(&chooser, id)?;
        }
        assembly.appendix.iter().try_for_each(|appendix| layout.add_assembly(appendix, None))?;
        layout.add_structors("llvm.global_ctors", true)?;
        layout.add_structors("llvm.global_dtors", false)?;
        for id in layout.global_ids() {
            if matches!(module[id].kind, GlobalKind::Alias { .. } | GlobalKind::IFunc { .. })
                && module[id].is_definition()
            {
                layout.symbols.place_alias(names, id)?;
            }
        }
        layout.declare_symbols()?;
        layout.add_debug_info()?;
        Ok(layout)
    }

    pub(crate) fn global_ids(&self) -> impl Iterator<Item = GlobalId> + use<> {
        (0..self.module.globals.len()).map(GlobalId::new)
    }

    /// The name of the source file, without its directory.
    pub(crate) fn file_name(&self) -> &'a [u8] {
        self.module.source_name.rsplit(|&byte| byte == b'/' || byte == 0).next().unwrap_or_default()
    }

    fn section(&mut self, header: Header<'a>) -> u32 {
        *self.section_by_header.entry(header).or_insert_with_key(|header| {
            self.sections.push(Section { header: header.clone(), size: 0, align_log2: 0, pieces: Vec::new() });
            self.sections.len() as u32 - 1
        })
    }

    pub(crate) fn add(&mut self, header: Header<'a>, size: u64, align_log2: u8, content: Content<'a>) -> Result<Place> {
        let index = self.section(header);
        let section = &mut self.sections[index as usize];
        let is_moved = section.header.flags & elf::SHF_EXECINSTR != 0 && section.size != 0;
        let (padding, kept_log2) = match self.machine.linker_alignment.filter(|_| is_moved) {
            Some(alignment) => (alignment.padding(align_log2), align_log2.min(alignment.least_log2)),
            None => (0, align_log2),
        };
        let offset = section.size.next_multiple_of(1 << kept_log2) + u64::from(padding);
        let limit = if self.machine.is_64 { MAX_SECTION_SIZE } else { u32::MAX.into() };
        section.size = offset.checked_add(size).filter(|&end| end <= limit).ok_or_else(Error::too_large)?;
        section.align_log2 = section.align_log2.max(align_log2);
        section.pieces.push(Piece { offset, padding, size, align_log2, content });
        Ok(Place { section: index, offset })
    }

    fn define(&mut self, id: GlobalId, home: Home, size: u64) {
        let symbol = &mut self.symbols.all[id.index()];
        (symbol.home, symbol.size) = (home, size);
    }

    fn add_function(&mut self, chooser: &Chooser<'a>, code: &'a Code) -> Result<()> {
        let (id, index, size) = (code.function, self.functions.len() as u32, code.bytes.len() as u64);
        let (header, mut align_log2) = (chooser.header(id)?, code.align_log2.max(self.module[id].align_log2));
        let data = self.module.surroundings.get(&id).map(|all| (&all.prefix.bytes, &all.prefix.relocations[..]));
        for (bytes, relocations) in data.into_iter().chain(code.patchable.as_ref().map(|room| (&room.before, &[][..])))
        {
            let content = Content::Prefix(bytes, relocations);
            self.add(header.clone(), bytes.len() as u64, std::mem::take(&mut align_log2), content)?;
        }
        let place = self.add(header.clone(), size, align_log2, Content::Function(index))?;
        if let Some(room) = &code.patchable {
            let (target, addend) = (Address::Block(id, room.label), -(room.before.len() as i64));
            let pointer = DataRelocation { target, addend, ..self.pointer_to(id) };
            let list = Header { group: header.group, ..explicit_header(room.section.as_bytes(), Kind::Data)? };
            self.add(list, pointer.size.into(), pointer.size.ilog2() as u8, Content::Pointer(pointer))?;
        }
        // No other section is sure to be within reach.
        let pools = chooser.options.is_code_far.then_some(header);
        self.define(id, Home::At(place), size);
        self.symbols.all[id.index()].has_variant_convention = code.has_variant_convention;
        self.labels.extend(code.labels.iter().map(|&(label, position)| ((id, label), position)));
        let tables = (0..).zip(&code.tables).map(|(number, table)| {
            self.add(
                pools.clone().map_or_else(|| chooser.table_header(id, ".rodata"), Ok)?,
                4 * table.len() as u64,
                2,
                Content::Table(index, number),
            )
        });
        let tables: Vec<Place> = tables.collect::<Result<_>>()?;
        let constants = (0..).zip(&code.constants).map(|(number, constant)| {
            let shared = self.add_constant(code.constant_bytes(constant), constant.align_log2, &pools)?;
            self.constants[shared as usize].users.push((id, number));
            Ok(shared)
        });
        let constants: Vec<u32> = constants.collect::<Result<_>>()?;
        let first_data =
            tables.first().copied().or(constants.first().map(|&index| self.constants[index as usize].place));
        if let Some(place) = first_data.filter(|_| pools.is_some()) {
            self.symbols.mark_data(place);
        }
        if let Some(start) = code.data_start {
            let at = |offset: u64| Place { offset: place.offset + offset, ..place };
            self.symbols.mark_pool(at(start.into()), at(code.bytes.len() as u64));
        }
        let exceptions = self.add_exceptions(chooser, code)?;
        self.functions.push(PlacedFunction { code, place, tables, constants, exceptions });
        self.add_assembly(code, Some(place))
    }

    fn add_exceptions(&mut self, chooser: &Chooser<'a>, code: &Code) -> Result<Option<(ExceptionTable, Place)>> {
        let Some(handlers) = &code.handlers else { return Ok(None) };
        let size = self.machine.pointer_size();
        for &global in handlers.types.iter().chain([&handlers.personality]).filter(|global| global.is_some()) {
            if !self.indirections.contains_key(&global) {
                let place =
                    self.add(Kind::Relocated.header(), size.into(), size.ilog2() as u8, Content::Indirection(global))?;
                self.indirections.insert(global, place);
            }
        }
        let table = ExceptionTable::new(
            handlers,
            &code.call_sites,
            code.shrinking.is_empty().then_some(code.bytes.len() as u32),
        );
        let header = chooser.table_header(code.function, ".gcc_except_table")?;
        let place = self.add(header, table.bytes.len() as u64, 0, Content::Exceptions(self.functions.len() as u32))?;
        Ok(Some((table, place)))
    }

    /// What a `Content::Indirection` holds.
    pub(crate) fn pointer_to(&self, global: GlobalId) -> DataRelocation {
        let size = self.machine.pointer_size();
        DataRelocation { offset: 0, size, target: Address::Global(global), minus: None, addend: 0 }
    }

    fn add_constant(&mut self, bytes: &'a [u8], align_log2: u8, own_section: &Option<Header<'a>>) -> Result<u32> {
        let size = bytes.len() as u64;
        let (kind, align_log2) = match Kind::mergeable(size) {
            kind @ Kind::Constants(_) if size >= 1 << align_log2 => (kind, size.ilog2() as u8),
            _ => (Kind::ReadOnly, align_log2),
        };
        let next = self.constants.len() as u32;
        let index = if own_section.is_some() {
            next
        } else {
            *self.constant_by_value.entry((bytes, align_log2)).or_insert(next)
        };
        if index == next {
            let place = self.add(
                own_section.clone().unwrap_or_else(|| kind.header()),
                size,
                align_log2,
                Content::Constant(index),
            )?;
            self.constants.push(PlacedConstant { bytes, place, users: Vec::new() });
        }
        Ok(index)
    }

    fn add_variable(&mut self, chooser: &Chooser<'a>, id: GlobalId) -> Result<()> {
        let global = &self.module[id];
        let GlobalKind::Variable(variable) = &global.kind else { return Ok(()) };
        let Some(initializer) = variable.initializer.as_ref() else { return Ok(()) };
        let is_unplaced = self.machine.unplaced_spaces.contains(&global.address_space);
        if !global.is_definition() || is_unplaced || special::is_special(global)? {
            return Ok(());
        }
        if global.linkage == Linkage::Common && global.tls.is_none() {
            self.define(id, Home::Common { align_log2: global.align_log2 }, variable.size.max(1));
        } else {
            let content = Content::Variable(id, initializer);
            let place = self.add(chooser.header(id)?, variable.size, global.align_log2, content)?;
            self.define(id, Home::At(place), variable.size);
        }
        Ok(())
    }

    fn add_structors(&mut self, name: &str, is_constructor: bool) -> Result<()> {
        let size = self.machine.pointer_size();
        for entry in special::structors(self.module, name, size) {
            let header = structor_header(is_constructor, entry.priority, entry.key.map(|id| self.names.get(id)));
            self.add(header, size.into(), size.ilog2() as u8, Content::Pointer(entry.pointer))?;
        }
        Ok(())
    }

    pub(crate) fn block_place(&self, function: GlobalId, label: Label) -> Result<Place> {
        let symbol = self.symbols.get(function);
        let Home::At(start) = symbol.home else {
            return Err(Error::about(symbol.name, "has the address of a block taken, but is not defined here"));
        };
        Ok(start.plus(self.labels.get(&(function, label)).map_or(1 + u64::from(label.0), |&offset| offset.into())))
    }

    /// Where `address` is, if that is in this object. An ifunc's symbol marks only its resolver.
    fn place_of(&self, address: Address) -> Result<Option<Place>> {
        Ok(match address {
            Address::Block(function, label) => Some(self.block_place(function, label)?),
            Address::Global(id) | Address::LocalEquivalent(id) => match *self.symbols.get(id) {
                ElfSymbol { home: Home::At(place), st_type, .. } if st_type != elf::STT_GNU_IFUNC => Some(place),
                _ => None,
            },
        })
    }

    /// The form of `relocation` in the piece that starts at `start`.
    pub(crate) fn form(&self, start: Place, relocation: &DataRelocation) -> Result<Form> {
        let &DataRelocation { offset, size, target, minus, mut addend } = relocation;
        let (Address::Global(id) | Address::LocalEquivalent(id) | Address::Block(id, _)) = target;
        let refuse = |problem| Error::about(self.names.get(id), problem);
        if let (Some(differences), Some(minus)) = (self.machine.differences, minus)
            && matches!(size, 1 | 2 | 4 | 8)
            && !matches!(target, Address::LocalEquivalent(_))
        {
            return Ok(Form::Paired(differences.pair(size), minus));
        }
        let r_type = match (target, minus, size) {
            (Address::LocalEquivalent(_), Some(_), 4) => Some(self.machine.plt_relative.0),
            _ => self.machine.data_relocation(size, minus.is_some()),
        };
        let r_type = r_type.ok_or_else(|| refuse("has its address stored in a size that no relocation has"))?;
        let target_place = self.place_of(target)?;
        if let Some(minus) = minus {
            let minus = self.place_of(minus)?;
            if let Some((target, minus)) = target_place.zip(minus).filter(|(a, b)| a.section == b.section) {
                return Ok(Form::Known(target.offset.wrapping_sub(minus.offset).wrapping_add_signed(addend)));
            }
            let minus = minus.filter(|minus| minus.section == start.section).ok_or_else(|| {
                refuse("has an address in another section subtracted from it, which ELF cannot express")
            })?;
            addend = addend.wrapping_add_unsigned(start.plus(offset).offset.wrapping_sub(minus.offset));
        }
        Ok(Form::Relocated { r_type, addend })
    }
}
