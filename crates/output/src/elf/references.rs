//! Turns references into relocations, or into known values, and collects the symbols that they need.

use lowr_ir::{Address, DataRelocation, GlobalId, Label, Span};
use object::elf;
use object::write::elf::Rel;
use rustc_hash::FxHashMap;

use super::unwind::UnwindTable;
use crate::dwarf::{self, Part};
use crate::exceptions::{Field, Point};
use crate::layout::{Content, Form, Layout, Place, PlacedFunction};
use crate::symbols::{ElfSymbol, Home};
use crate::{Code, Error, Result, Symbol};

/// Stands for the null symbol.
pub(super) const NO_SYMBOL: u32 = u32::MAX;

/// Room for runtime routines and local labels.
const SPARE_SYMBOLS: usize = 256;

/// Bytes that replace those at a place.
pub(super) struct Patch {
    pub place: Place,
    pub size: u8,
    pub value: u64,
}

/// The `constants` and `tables` of a `PlacedFunction`.
type Pools<'a> = (&'a [u32], &'a [Place]);

#[derive(Clone, Copy)]
enum Target {
    /// Indexes `References::symbols`.
    Symbol(u32),
    Place(Place),
    /// So many bytes past a place, where no symbol may lie, since it would split an instruction.
    Past(Place, u64),
}

pub(super) struct References<'a> {
    layout: &'a Layout<'a>,
    /// The module's globals first. The flag says whether the symbol goes in the table.
    pub symbols: Vec<(ElfSymbol<'a>, bool)>,
    /// `r_sym` indexes `symbols`.
    pub relocations: Vec<Rel>,
    pub patches: Vec<Patch>,
    undefined: FxHashMap<&'a [u8], u32>,
    section_symbols: Vec<Option<u32>>,
    place_symbols: FxHashMap<Place, u32>,
}

impl<'a> References<'a> {
    pub fn new(layout: &'a Layout<'a>) -> Self {
        let is_listed =
            |symbol: &ElfSymbol| (symbol.home != Home::Undefined || symbol.is_declared) && !symbol.is_private();
        let in_code = layout.functions.iter().map(|function| function.code.relocations.len()).sum();
        let in_debug_info: usize = layout.debug.iter().map(|(contents, _)| contents.fields.len()).sum();
        // Growing would leave a large hole, and room that stays unused costs nothing.
        let mut symbols = Vec::with_capacity(layout.symbols.all.len() + layout.sections.len() + SPARE_SYMBOLS);
        symbols.extend(layout.symbols.all.iter().map(|symbol| (*symbol, is_listed(symbol))));
        Self {
            layout,
            symbols,
            relocations: Vec::with_capacity(in_code + in_debug_info + 2 * layout.symbols.all.len()),
            patches: Vec::with_capacity(in_code),
            undefined: FxHashMap::default(),
            section_symbols: vec![None; layout.sections.len()],
            place_symbols: FxHashMap::default(),
        }
    }

    /// Returns the section's span of `relocations`.
    pub fn add_section(&mut self, section: u32) -> Result<Span> {
        let (layout, first) = (self.layout, self.relocations.len());
        for piece in &layout.sections[section as usize].pieces {
            let start = Place { section, offset: piece.offset };
            if let Some(alignment) = layout.machine.linker_alignment.filter(|_| piece.padding != 0) {
                self.mark(piece.offset - u64::from(piece.padding), alignment.r_type, piece.padding.into());
            }
            match piece.content {
                Content::Function(index) => {
                    let function = &layout.functions[index as usize];
                    self.add_code(function.code, start, (&function.constants, &function.tables))?
                }
                Content::Table(index, number) => self.add_table(start, &layout.functions[index as usize], number),
                Content::Variable(_, value) => value.relocations.iter().try_for_each(|at| self.add_data(start, at))?,
                Content::Prefix(_, relocations) => relocations.iter().try_for_each(|at| self.add_data(start, at))?,
                Content::Pointer(pointer) => self.add_data(start, &pointer)?,
                Content::Fragment(fragment) => self.add_code(&fragment.code, start, (&[], &[]))?,
                Content::Indirection(global) => self.add_data(start, &layout.pointer_to(global))?,
                Content::Exceptions(index) => self.add_exceptions(start, &layout.functions[index as usize]),
                Content::Debug(part) => self.add_debug_info(start, part),
                Content::Constant(_) => {}
            }
        }
        Ok(Span::new(first, self.relocations.len()))
    }

    /// The table is the section of that number, which follows those of the layout.
    pub fn add_unwind_table(&mut self, table: &UnwindTable, section: u32) -> Span {
        let (first, address_size) = (self.relocations.len(), self.layout.machine.pointer_size());
        let r_type = if table.is_for_debugger { self.absolute_type(address_size) } else { self.distance_type() };
        for &(offset, place) in &table.distances {
            self.relocate(offset, r_type, Target::Place(place), 0);
        }
        self.section_symbols.resize(section as usize + 1, None);
        table.offsets.iter().for_each(|&(at, offset)| self.add_offset(at, Place { section, offset }));
        table.lengths.iter().for_each(|&(offset, r_types, places)| self.subtract(offset, r_types, places));
        self.relocations[first..].sort_by_key(|relocation| relocation.r_offset);
        Span::new(first, self.relocations.len())
    }

    /// The symbol that names a group: the one of that name if the table has it, or else a new one at `group`.
    pub fn signature(&mut self, name: &'a [u8], group: Place) -> u32 {
        let known = self.layout.symbols.find(name).map(|id| id.0).or_else(|| self.undefined.get(name).copied());
        known
            .filter(|&index| self.symbols[index as usize].1)
            .unwrap_or_else(|| list(&mut self.symbols, local(name, group, elf::STT_NOTYPE)))
    }

    fn mark(&mut self, r_offset: u64, r_type: u32, r_addend: i64) {
        self.relocations.push(Rel { r_offset, r_sym: NO_SYMBOL, r_type, r_addend });
    }

    /// Has the linker store the distance to the first of `places` from the second.
    fn subtract(&mut self, offset: u64, r_types: [u32; 2], places: [Place; 2]) {
        r_types
            .into_iter()
            .zip(places)
            .for_each(|(r_type, place)| self.relocate(offset, r_type, Target::Place(place), 0));
    }

    fn block(&self, function: GlobalId, label: Label) -> Result<Target> {
        let place = self.layout.block_place(function, label)?;
        Ok(match self.layout.symbols.get(function).home {
            Home::At(start) if !self.layout.labels.contains_key(&(function, label)) => {
                Target::Past(start, place.offset - start.offset)
            }
            _ => Target::Place(place),
        })
    }

    fn data_target(&self, address: Address) -> Result<Target> {
        Ok(match address {
            Address::Global(id) | Address::LocalEquivalent(id) => self.global(id),
            Address::Block(function, label) => self.block(function, label)?,
        })
    }

    fn distance_type(&self) -> u32 {
        self.layout.machine.data_relocation(4, true).expect("every machine has a 32-bit relative relocation")
    }

    fn add_code(&mut self, code: &'a Code, start: Place, pools: Pools) -> Result<()> {
        for relocation in &code.relocations {
            if relocation.symbol == Symbol::Null {
                self.mark(start.offset + u64::from(relocation.offset), relocation.r_type, relocation.addend);
                continue;
            }
            let target = self.code_target(code, start, pools, relocation.symbol)?;
            self.refer(start.plus(relocation.offset.into()), relocation.r_type, target, relocation.addend);
        }
        Ok(())
    }

    fn add_table(&mut self, start: Place, function: &PlacedFunction, number: u32) {
        for (offset, &position) in (0..).step_by(4).zip(&function.code.tables[number as usize]) {
            let target = Target::Place(function.place.plus(position.into()));
            self.refer(start.plus(offset), self.distance_type(), target, offset as i64);
        }
    }

    fn add_exceptions(&mut self, start: Place, function: &PlacedFunction) {
        for &(offset, field) in function.exceptions.iter().flat_map(|(table, _)| &table.fields) {
            let place = |point| {
                function.place.plus(match point {
                    Point::Start => 0,
                    Point::Position(offset) => offset.into(),
                    Point::End => function.code.bytes.len() as u64,
                })
            };
            let offset = start.offset + offset as u64;
            match field {
                Field::Type(global) => {
                    self.relocate(offset, self.distance_type(), Target::Place(self.layout.indirections[&global]), 0)
                }
                Field::Distance(to, from) => {
                    let differences = self.layout.machine.differences.expect("only such a machine's code shrinks");
                    self.subtract(offset, differences.pair(4), [place(to), place(from)]);
                }
            }
        }
    }

    fn add_debug_info(&mut self, start: Place, part: Part) {
        let layout = self.layout;
        let (fields, address) =
            (&layout.debug[part as usize].0.fields, self.absolute_type(layout.machine.pointer_size()));
        let code = |function: u32, position: u32| layout.functions[function as usize].place.plus(position.into());
        for &(offset, field) in fields {
            let offset = start.offset + u64::from(offset);
            match field {
                dwarf::Field::Offset(part, at) => {
                    self.add_offset(offset, layout.debug[part as usize].1.plus(at.into()))
                }
                dwarf::Field::Code { function, at } => {
                    self.relocate(offset, address, Target::Place(code(function, at.position)), at.is_within.into())
                }
                dwarf::Field::Distance { function, size, to, from } => {
                    let differences = layout.machine.differences.expect("only such a machine's code shrinks");
                    self.subtract(offset, differences.pair(size), [code(function, to), code(function, from)]);
                }
                dwarf::Field::Global(id) if layout.symbols.get(id).home == Home::Undefined => {}
                dwarf::Field::Global(id) => self.relocate(offset, address, self.global(id), 0),
                dwarf::Field::ThreadOffset(id) => {
                    layout.thread_offset().inspect(|&(r_type, _)| self.relocate(offset, r_type, self.global(id), 0));
                }
            }
        }
    }

    fn absolute_type(&self, size: u8) -> u32 {
        self.layout.machine.data_relocation(size, false).expect("every machine stores addresses and 32 bits")
    }

    /// Stores in 4 bytes the offset of a place in a section that is not loaded.
    #[inline]
    fn add_offset(&mut self, r_offset: u64, place: Place) {
        let (r_sym, r_type) = (self.section_symbol(place.section), self.absolute_type(4));
        self.relocations.push(Rel { r_offset, r_sym, r_type, r_addend: place.offset as i64 });
    }

    #[inline]
    fn section_symbol(&mut self, section: u32) -> u32 {
        let add = || list(&mut self.symbols, local(b"", Place { section, offset: 0 }, elf::STT_SECTION));
        *self.section_symbols[section as usize].get_or_insert_with(add)
    }

    fn add_data(&mut self, start: Place, relocation: &DataRelocation) -> Result<()> {
        let place = start.plus(relocation.offset);
        match self.layout.form(start, relocation)? {
            Form::Known(value) => self.patches.push(Patch { place, size: relocation.size, value }),
            Form::Relocated { r_type, addend } => {
                self.relocate(place.offset, r_type, self.data_target(relocation.target)?, addend)
            }
            Form::Paired([add, subtract], minus) => {
                self.relocate(place.offset, add, self.data_target(relocation.target)?, relocation.addend);
                self.relocate(place.offset, subtract, self.data_target(minus)?, 0);
            }
        }
        Ok(())
    }

    fn global(&self, id: GlobalId) -> Target {
        Target::Symbol(self.layout.symbols.canonical(id).0)
    }

    fn code_target(
        &mut self,
        code: &'a Code,
        start: Place,
        (constants, tables): Pools,
        symbol: Symbol,
    ) -> Result<Target> {
        let layout = self.layout;
        Ok(match symbol {
            Symbol::Global(id) => match *layout.symbols.get(id) {
                ElfSymbol { home: Home::At(place), .. } if layout.names.has_local_alias(id) => Target::Place(place),
                _ => self.global(id),
            },
            Symbol::Named(index) => self.named(code.name(index))?,
            Symbol::Constant(index) => Target::Place(layout.constants[constants[index as usize] as usize].place),
            Symbol::Table(index) => Target::Place(tables[index as usize]),
            Symbol::Block(owner, label) => self.block(owner, label)?,
            Symbol::Offset(offset) => Target::Place(start.plus(offset.into())),
            Symbol::Null => unreachable!("it has no target"),
        })
    }

    fn named(&mut self, name: &'a [u8]) -> Result<Target> {
        let symbol = ElfSymbol::new(name, Home::Undefined, elf::STT_NOTYPE, elf::STB_GLOBAL);
        let known = self.layout.symbols.find(name);
        if name.starts_with(b".L") && known.is_none_or(|id| self.layout.symbols.get(id).home == Home::Undefined) {
            return Err(Error::about(name, "is a local label that is not defined"));
        }
        Ok(Target::Symbol(match known {
            Some(id) => id.0,
            None => *self.undefined.entry(name).or_insert_with(|| list(&mut self.symbols, symbol)),
        }))
    }

    /// Where `target` is, if no other definition can take its place.
    fn fixed_place(&self, target: Target) -> Option<Place> {
        match target {
            Target::Place(place) => Some(place),
            Target::Past(place, bytes) => Some(place.plus(bytes)),
            Target::Symbol(index) => match self.symbols[index as usize].0 {
                ElfSymbol { st_type: elf::STT_GNU_IFUNC, .. } => None,
                ElfSymbol { home: Home::At(place), binding: elf::STB_LOCAL, .. } => Some(place),
                _ => None,
            },
        }
    }

    /// Fills in a distance within a section, and leaves anything else to the linker.
    fn refer(&mut self, place: Place, r_type: u32, target: Target, addend: i64) {
        let near = self.fixed_place(target).filter(|target| target.section == place.section);
        let distance = near.map(|target| target.offset.wrapping_sub(place.offset).wrapping_add_signed(addend));
        match distance.filter(|&value| i32::try_from(value as i64).is_ok() && (self.layout.machine.is_distance)(r_type))
        {
            Some(value) => self.patches.push(Patch { place, size: 4, value }),
            None => self.relocate(place.offset, r_type, target, addend),
        }
    }

    fn relocate(&mut self, r_offset: u64, r_type: u32, target: Target, addend: i64) {
        // The linker finds the entry of a mergeable section by the symbol's address, before it adds the addend.
        let through_section = self.fixed_place(target).filter(|place| {
            let is_mergeable = self.layout.sections[place.section as usize].header.flags & elf::SHF_MERGE != 0;
            (self.layout.machine.uses_only_address)(r_type) && (addend == 0 || !is_mergeable)
        });
        let symbols = &mut self.symbols;
        let (r_sym, r_addend) = match (through_section, target) {
            (Some(place), _) => (self.section_symbol(place.section), addend.wrapping_add_unsigned(place.offset)),
            (None, Target::Symbol(index)) => {
                symbols[index as usize].1 = true;
                (index, addend)
            }
            (None, Target::Past(place, bytes)) => {
                return self.relocate(r_offset, r_type, Target::Place(place), addend.wrapping_add_unsigned(bytes));
            }
            (None, Target::Place(place)) => {
                let symbol = local(b".Ltmp", place, elf::STT_NOTYPE);
                (*self.place_symbols.entry(place).or_insert_with(|| list(symbols, symbol)), addend)
            }
        };
        self.relocations.push(Rel { r_offset, r_sym, r_type, r_addend });
    }
}

fn local(name: &[u8], place: Place, st_type: u8) -> ElfSymbol<'_> {
    ElfSymbol::new(name, Home::At(place), st_type, elf::STB_LOCAL)
}

fn list<'a>(symbols: &mut Vec<(ElfSymbol<'a>, bool)>, symbol: ElfSymbol<'a>) -> u32 {
    symbols.push((symbol, true));
    symbols.len() as u32 - 1
}
