//! Hands a program to the emitter, and its other sections and its symbols to the object writer.

use lowr_output::{Code, Declaration, Definition, Fragment, Frame, Symbol, Text, UnwindRow};
use object::elf;

use super::cursor::SYMBOL_MARK;
use super::expression::{Value, fits};
use super::program::{Field, HOME, Id, Item, Meaning, Position, Program};
use super::template::Expansion;
use super::{Dialect, Result, quoted};
use crate::isa::{Branch, Buffer, CodeLabel, Emitter, Fixup, Modifier};

impl Program {
    /// `prefix` starts the names of labels that have none, and is unique in the module.
    pub fn deliver(&self, emitter: &mut Emitter, expansion: &Expansion, dialect: Dialect, prefix: &str) -> Result<()> {
        let Some(mut text) = emitter.text() else { return self.emit(emitter, prefix) };
        self.emit(&mut Emitter::new(&mut Buffer::default(), &mut Code::default(), None, 0), prefix)?;
        self.list(&mut text, expansion, dialect);
        Ok(())
    }

    fn list(&self, text: &mut Text, expansion: &Expansion, dialect: Dialect) {
        text.push(if dialect == Dialect::Att { "\t#APP\n\t" } else { "\t#APP\n\t.intel_syntax noprefix\n\t" });
        for (index, piece) in expansion.text.split(|&byte| byte == SYMBOL_MARK).enumerate() {
            let number = str::from_utf8(piece).ok().filter(|_| index % 2 == 1).and_then(|it| it.parse::<usize>().ok());
            match number.and_then(|number| expansion.symbols.get(number)) {
                Some(&symbol) => text.symbol(symbol),
                None => text.push(piece),
            }
        }
        text.push(if self.dialect == Dialect::Att { "\n\t#NO_APP\n" } else { "\n\t.att_syntax\n\t#NO_APP\n" });
        for entry in self.entries.iter().filter(|entry| !entry.declaration.name.is_empty()) {
            let symbol = text.code.named(&entry.declaration.name);
            text.code.mentions.push(symbol);
        }
    }

    fn emit(&self, emitter: &mut Emitter, prefix: &str) -> Result<()> {
        let count = self.entries.len();
        let mut writer = Writer { program: self, prefix, labels: vec![None; count], is_exported: vec![false; count] };
        let first_fragment = emitter.code.fragments.len();
        for (index, section) in self.sections.iter().enumerate() {
            if self.is_in_function && index == HOME {
                writer.section(index, emitter)?;
                continue;
            }
            let (mut buffer, mut code) = <(Buffer, Code)>::default();
            let mut inner = Emitter::new(&mut buffer, &mut code, None, 0);
            let mut frames = writer.section(index, &mut inner)?;
            inner.finish();
            for frame in &mut frames {
                let rows = frame.rows.iter_mut().map(|row| &mut row.offset);
                rows.chain([&mut frame.start, &mut frame.end]).for_each(|it| *it = buffer.offset(CodeLabel(*it)));
            }
            // From here on, the labels of a fragment are offsets.
            for (item, _) in &section.items {
                if let Item::Label(id) = *item {
                    writer.labels[id] = writer.labels[id].map(|label| CodeLabel(buffer.offset(label)));
                }
            }
            emitter.code.fragments.push(Fragment { section: section.request.clone(), code, frames });
        }
        writer.export_aliased()?;
        for id in 0..count {
            let Some(declaration) = writer.declaration(id)? else { continue };
            let fragment = self.position(id).and_then(|at| at.section.checked_sub(self.is_in_function.into()));
            match fragment {
                Some(index) => emitter.code.fragments[first_fragment + index].code.declarations.push(declaration),
                None => emitter.code.declarations.push(declaration),
            }
        }
        emitter.code.declarations.extend_from_slice(&self.versions);
        Ok(())
    }
}

struct Writer<'a> {
    program: &'a Program,
    prefix: &'a str,
    /// For each entry, its label in the emitter of its section.
    labels: Vec<Option<CodeLabel>>,
    /// For each entry, whether something refers to it by name.
    is_exported: Vec<bool>,
}

impl Writer<'_> {
    /// Returns the frames that start in the section, with labels for positions.
    fn section(&mut self, section: usize, emitter: &mut Emitter) -> Result<Vec<Frame>> {
        let mut frames: Vec<Frame> = Vec::new();
        for (item, statement) in &self.program.sections[section].items {
            let in_statement = |problem| format!("{problem} in {}", quoted(statement));
            match (item, frames.last_mut()) {
                (Item::Bytes(bytes), _) => emitter.bytes(bytes),
                (&Item::Field(field, position), _) => self.field(field, position, emitter).map_err(in_statement)?,
                (&Item::Label(id), _) => {
                    let label = self.label(id, section, emitter).expect("the label is in this section");
                    emitter.bind(label);
                }
                (&Item::Branch(branch, target), _) => {
                    self.branch(branch, target, section, emitter).map_err(in_statement)?
                }
                (&Item::Align { log2, max_skip, fill }, _) => emitter.align_with(log2, max_skip, fill),
                (&Item::Cfi(cfi), None) => emitter.cfi(cfi),
                (&Item::Cfi(cfi), Some(frame)) => frame.rows.push(UnwindRow { offset: emitter.here().0, cfi }),
                (Item::StartFrame, _) => frames.push(Frame { start: emitter.here().0, end: 0, rows: Vec::new() }),
                (Item::EndFrame, frame) => frame.expect("a frame is open").end = emitter.here().0,
            }
        }
        Ok(frames)
    }

    /// The label of an entry that lies in `section`.
    fn label(&mut self, id: Id, section: usize, emitter: &mut Emitter) -> Option<CodeLabel> {
        match self.program.entries[id].meaning {
            Meaning::Label(at) if at.section == section => {
                Some(*self.labels[id].get_or_insert_with(|| emitter.new_label()))
            }
            Meaning::Outside(Symbol::Offset(label)) if section == HOME => Some(CodeLabel(label)),
            _ => None,
        }
    }

    /// The same, if no other definition can take its place and `value` needs only its address.
    fn local_label(&mut self, value: Value, section: usize, emitter: &mut Emitter) -> Option<CodeLabel> {
        let id = value.plus.filter(|_| matches!(value.modifier, Modifier::None | Modifier::Plt))?;
        let declaration = &self.program.entries[id].declaration;
        let is_local = declaration.binding.is_none_or(|binding| binding == elf::STB_LOCAL);
        self.label(id, section, emitter).filter(|_| is_local && declaration.st_type != Some(elf::STT_GNU_IFUNC))
    }

    fn name(&mut self, id: Id) -> Vec<u8> {
        self.is_exported[id] = true;
        match &self.program.entries[id].declaration.name {
            name if name.is_empty() => format!("{}{id}", self.prefix).into_bytes(),
            name => name.clone(),
        }
    }

    /// What a relocation for `value` refers to.
    fn symbol(&mut self, value: Value, section: usize, emitter: &mut Emitter) -> Result<Symbol> {
        let id = value.plus.ok_or("the value must be the address of a symbol")?;
        Ok(match (self.local_label(value, section, emitter), self.program.entries[id].meaning) {
            (Some(label), _) => label.symbol(),
            (_, Meaning::Outside(symbol @ (Symbol::Global(_) | Symbol::Block(..)))) => symbol,
            (_, Meaning::Outside(symbol)) if section == HOME => symbol,
            (_, Meaning::Outside(Symbol::Constant(_) | Symbol::Table(_))) => {
                return Err("the operand cannot be used in another section".into());
            }
            _ => emitter.code.named(&self.name(id)),
        })
    }

    fn branch(&mut self, branch: Branch, target: Value, section: usize, emitter: &mut Emitter) -> Result<()> {
        let target = self.program.settle(target)?;
        match (self.local_label(target, section, emitter), target.minus) {
            (_, Some(_)) => return Err("the target is a difference".into()),
            (Some(label), _) => emitter.branch_beside(
                branch,
                label,
                target.constant.try_into().map_err(|_| "the target is out of range")?,
            ),
            (None, _) => {
                emitter.bytes(&branch.long_opcode().ok_or("the target must be a local label")?);
                let fixup = if target.constant == 0 { Fixup::Branch } else { Fixup::PcRelative };
                let r_type = target.modifier.r_type(fixup).ok_or("the modifier does not suit a branch")?;
                let symbol = self.symbol(target, section, emitter)?;
                emitter.relocated(4, r_type, symbol, target.constant.wrapping_sub(4));
            }
        }
        Ok(())
    }

    fn field(&mut self, Field { value, fixup, relocation }: Field, at: Position, emitter: &mut Emitter) -> Result<()> {
        let (value, width) = (self.program.settle(value)?, fixup.bytes());
        if let Some(known) = value.known().filter(|_| fixup != Fixup::Branch) {
            let is_in_range =
                if let Fixup::Absolute(_) = fixup { fits(known, width) } else { i32::try_from(known).is_ok() };
            is_in_range.then_some(()).ok_or("the value is out of range")?;
            emitter.bytes(&known.to_le_bytes()[..width.into()]);
            return Ok(());
        }
        let (r_type, addend) = match (value.minus, relocation) {
            (Some(_), _) if matches!(fixup, Fixup::PcRelative | Fixup::Branch) => {
                return Err("the target is a difference".into());
            }
            (Some(minus), _) => {
                if let Some((plus, minus)) = self.both_labels(value, at.section, emitter) {
                    self.check_distance(value, width)?;
                    emitter.difference(width, plus, minus, value.constant);
                    return Ok(());
                }
                let distance = self.program.position(minus).and_then(|minus| at.after(minus));
                let distance = distance.ok_or("a difference of symbols elsewhere is not supported")?;
                (value.modifier.r_type(if width == 4 { Fixup::PcRelative } else { Fixup::Distance(width) }), distance)
            }
            (None, Some((r_type, addend))) => (Some(r_type), addend),
            (None, None) if (value.modifier, width) == (Modifier::GotPcRel, 4) => {
                (value.modifier.r_type(Fixup::PcRelative), 0)
            }
            (None, None) => (value.modifier.r_type(fixup), 0),
        };
        let symbol = self.symbol(value, at.section, emitter)?;
        emitter.relocated(
            width,
            r_type.ok_or("no relocation can hold the value")?,
            symbol,
            addend.wrapping_add(value.constant),
        );
        Ok(())
    }

    fn both_labels(&mut self, value: Value, section: usize, emitter: &mut Emitter) -> Option<(CodeLabel, CodeLabel)> {
        let plus = value.plus.filter(|_| value.modifier == Modifier::None)?;
        self.label(plus, section, emitter).zip(self.label(value.minus?, section, emitter))
    }

    /// Refuses a difference of labels that may outgrow its field when branches and padding are settled.
    fn check_distance(&self, value: Value, width: u8) -> Result<()> {
        let offset = |id: Option<Id>| Some(self.program.position(id?)?.offset as i64);
        let largest = offset(value.plus).zip(offset(value.minus)).map_or(i32::MAX.into(), |(plus, minus)| plus - minus);
        let is_safe = fits(value.constant, width) && fits(value.constant.saturating_add(largest), width);
        if is_safe { Ok(()) } else { Err("the distance may be out of range".into()) }
    }

    /// Gives a name to each label that another symbol stands for.
    fn export_aliased(&mut self) -> Result<()> {
        for entry in &self.program.entries {
            if let Meaning::Equal(value) = entry.meaning {
                self.program.settle(value)?.plus.into_iter().for_each(|id| self.is_exported[id] = true);
            }
        }
        Ok(())
    }

    /// What the object writer must know about an entry, if anything.
    fn declaration(&mut self, id: Id) -> Result<Option<Declaration>> {
        let entry = &self.program.entries[id];
        let mut declaration = entry.declaration.clone();
        if declaration.name.is_empty() && !self.is_exported[id] {
            return Ok(None);
        }
        declaration.name = self.name(id);
        let name = quoted(&declaration.name);
        let position = |this: &Self, id: Id| this.labels[id].expect("every label is emitted").0;
        match entry.meaning {
            Meaning::Label(_) => declaration.definition = Definition::At { position: position(self, id), end: None },
            Meaning::Outside(Symbol::Offset(position)) => {
                declaration.definition = Definition::At { position, end: None }
            }
            Meaning::Outside(_) => return Err("a name for the address in an operand is not supported".into()),
            Meaning::Equal(value) => match self.program.settle(value)? {
                Value { plus: None, minus: None, constant, .. } => {
                    declaration.definition = Definition::Absolute(constant)
                }
                Value { plus: Some(target), minus: None, modifier: Modifier::None, constant } => {
                    declaration.definition = Definition::Alias(self.name(target), constant)
                }
                _ if declaration.binding.is_none() => return Ok(None),
                _ => return Err(format!("the value of {name} cannot be given to a global symbol")),
            },
            Meaning::Undefined => {}
        }
        let Some(size) = entry.size.map(|size| self.program.settle(size)).transpose()? else {
            return Ok(Some(declaration));
        };
        let section = |id: Id| self.program.position(id).map(|at| at.section);
        match (size.known(), size.plus, &mut declaration.definition) {
            (Some(bytes), ..) => declaration.size = Some(bytes as u64),
            (_, Some(last), Definition::At { end, .. })
                if size.minus == Some(id) && size.constant == 0 && section(last) == section(id) =>
            {
                *end = Some(position(self, last))
            }
            _ => return Err(format!("the size of {name} is neither a constant nor the distance to a label")),
        }
        Ok(Some(declaration))
    }
}
