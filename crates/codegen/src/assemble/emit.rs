//! Hands a program to the stream, and its other sections and its symbols to the object writer.

use lowr_output::{Code, Declaration, Definition, Fragment, Frame, Symbol, Text, UnwindRow};
use object::elf;

use super::cursor::SYMBOL_MARK;
use super::expression::{Value, fits};
use super::program::{HOME, Id, Item, Meaning, Position, Program};
use super::template::Expansion;
use super::{Result, Syntax, quoted};
use crate::emit::Stream;
use crate::emit::buffer::{Buffer, CodeLabel, Forms};

impl<S: Syntax> Program<S> {
    /// `prefix` starts the names of labels that have none, and is unique in the module.
    pub fn deliver(&self, stream: &mut Stream, expansion: &Expansion, opening: &str, prefix: &str) -> Result<()> {
        let Some(mut text) = stream.text() else { return self.emit(stream, prefix) };
        self.emit(&mut Stream::new(&mut Buffer::default(), &mut Code::default(), None, 0), prefix)?;
        self.list(&mut text, expansion, opening);
        Ok(())
    }

    fn list(&self, text: &mut Text, expansion: &Expansion, opening: &str) {
        write!(text, "\t#APP\n{opening}\t");
        for (index, piece) in expansion.text.split(|&byte| byte == SYMBOL_MARK).enumerate() {
            let number = str::from_utf8(piece).ok().filter(|_| index % 2 == 1).and_then(|it| it.parse::<usize>().ok());
            match number.and_then(|number| expansion.symbols.get(number)) {
                Some(&symbol) => text.symbol(symbol),
                None => text.push(piece),
            }
        }
        writeln!(text, "\n{}\t#NO_APP", self.syntax.brackets()[1]);
        for entry in self.entries.iter().filter(|entry| !entry.declaration.name.is_empty()) {
            let symbol = text.code.named(&entry.declaration.name);
            text.code.mentions.push(symbol);
        }
    }

    fn emit(&self, stream: &mut Stream, prefix: &str) -> Result<()> {
        let count = self.entries.len();
        let mut writer = Writer {
            program: self,
            prefix,
            at: Position::default(),
            labels: vec![None; count],
            is_exported: vec![false; count],
        };
        let first_fragment = stream.code.fragments.len();
        for (index, section) in self.sections.iter().enumerate() {
            if self.is_in_function && index == HOME {
                writer.section(index, stream)?;
                continue;
            }
            let (mut buffer, mut code) = <(Buffer, Code)>::default();
            let mut inner = Stream::new(&mut buffer, &mut code, None, 0);
            inner.linker_alignment = stream.linker_alignment;
            let mut frames = writer.section(index, &mut inner)?;
            inner.finish::<S::Forms>();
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
            stream.code.fragments.push(Fragment { section: section.request.clone(), code, frames });
        }
        writer.export_aliased()?;
        for id in 0..count {
            let Some(declaration) = writer.declaration(id)? else { continue };
            let fragment = self.position(id).and_then(|at| at.section.checked_sub(self.is_in_function.into()));
            match fragment {
                Some(index) => stream.code.fragments[first_fragment + index].code.declarations.push(declaration),
                None => stream.code.declarations.push(declaration),
            }
        }
        stream.code.declarations.extend_from_slice(&self.versions);
        Ok(())
    }
}

pub struct Writer<'a, S: Syntax> {
    program: &'a Program<S>,
    /// Of the item in hand.
    at: Position,
    prefix: &'a str,
    /// For each entry, its label in the stream of its section.
    labels: Vec<Option<CodeLabel>>,
    /// For each entry, whether something refers to it by name.
    is_exported: Vec<bool>,
}

impl<S: Syntax> Writer<'_, S> {
    /// Returns the frames that start in the section, with labels for positions.
    fn section(&mut self, section: usize, stream: &mut Stream) -> Result<Vec<Frame>> {
        let mut frames: Vec<Frame> = Vec::new();
        self.at.section = section;
        for (item, statement) in &self.program.sections[section].items {
            let in_statement = |problem| format!("{problem} in {}", quoted(statement));
            match (item, frames.last_mut()) {
                (Item::Bytes(bytes), _) => stream.bytes(bytes),
                (&Item::Data(width, value, at), _) => {
                    self.at = at;
                    self.program
                        .settle(value)
                        .and_then(|value| self.store(value, width, None, stream))
                        .map_err(in_statement)?
                }
                (&Item::Deferred(deferred, value, at), _) => {
                    self.at = at;
                    self.program
                        .settle(value)
                        .and_then(|value| S::write(self, deferred, value, stream))
                        .map_err(in_statement)?
                }
                (&Item::Label(id), _) => {
                    let label = self.label(id, stream).expect("the label is in this section");
                    stream.bind(label);
                }
                (&Item::Align { log2, max_skip, fill }, _) => stream.align_with(log2, max_skip, fill),
                (&Item::Cfi(cfi), None) => stream.cfi(cfi),
                (&Item::Cfi(cfi), Some(frame)) => frame.rows.push(UnwindRow { offset: stream.here().0, cfi }),
                (Item::StartFrame, _) => frames.push(Frame { start: stream.here().0, end: 0, rows: Vec::new() }),
                (Item::EndFrame, frame) => frame.expect("a frame is open").end = stream.here().0,
            }
        }
        Ok(frames)
    }

    /// The label of an entry that lies in `section`.
    fn label(&mut self, id: Id, stream: &mut Stream) -> Option<CodeLabel> {
        match self.program.entries[id].meaning {
            Meaning::Label(at) if at.section == self.at.section => {
                Some(*self.labels[id].get_or_insert_with(|| stream.new_label()))
            }
            Meaning::Outside(Symbol::Offset(label)) if self.at.section == HOME => Some(CodeLabel(label)),
            _ => None,
        }
    }

    /// The same, if no other definition can take its place and `value` needs only its address.
    pub fn local_label(&mut self, value: Value<S::Modifier>, stream: &mut Stream) -> Option<CodeLabel> {
        let id = value.plus.filter(|_| value.is_plain())?;
        let declaration = &self.program.entries[id].declaration;
        let is_local = declaration.binding.is_none_or(|binding| binding == elf::STB_LOCAL);
        self.label(id, stream).filter(|_| is_local && declaration.st_type != Some(elf::STT_GNU_IFUNC))
    }

    fn name(&mut self, id: Id) -> Vec<u8> {
        self.is_exported[id] = true;
        match &self.program.entries[id].declaration.name {
            name if name.is_empty() => format!("{}{id}", self.prefix).into_bytes(),
            name => name.clone(),
        }
    }

    /// How far the label in `value` can be from the item in hand, if it is in this text and section.
    pub fn largest_distance(&self, value: Value<S::Modifier>) -> Option<u64> {
        let target = self.program.position(value.plus?).filter(|target| target.section == self.at.section)?;
        Some(target.offset.abs_diff(self.at.offset))
    }

    /// What a relocation for `value` refers to.
    pub fn symbol(&mut self, value: Value<S::Modifier>, stream: &mut Stream) -> Result<Symbol> {
        let id = value.plus.ok_or("the value must be the address of a symbol")?;
        Ok(match (self.local_label(value, stream), self.program.entries[id].meaning) {
            (Some(label), _) => label.symbol(),
            (_, Meaning::Outside(symbol @ (Symbol::Global(_) | Symbol::Block(..)))) => symbol,
            (_, Meaning::Outside(symbol)) if self.at.section == HOME => symbol,
            (_, Meaning::Outside(Symbol::Constant(_) | Symbol::Table(_))) => {
                return Err("the operand cannot be used in another section".into());
            }
            _ => stream.code.named(&self.name(id)),
        })
    }

    /// Writes `value` in `width` bytes. `relocation` has the type and the addend for a symbol, if they are not those of data.
    pub fn store(
        &mut self,
        value: Value<S::Modifier>,
        width: u8,
        relocation: Option<(u32, i64)>,
        stream: &mut Stream,
    ) -> Result<()> {
        if let Some(known) = value.known() {
            fits(known, width).then_some(()).ok_or("the value is out of range")?;
            stream.bytes(&known.to_le_bytes()[..width.into()]);
            return Ok(());
        }
        let (r_type, addend) = match (value.minus, relocation) {
            (Some(minus), _) => {
                if let Some((plus, minus)) = self.both_labels(value, stream) {
                    self.check_distance(value, width)?;
                    stream.difference(width, plus, minus, value.constant);
                    return Ok(());
                }
                let distance = self.program.position(minus).and_then(|minus| self.at.after(minus));
                match S::Forms::DIFFERENCES.filter(|_| value.is_plain()) {
                    Some(differences) => {
                        let ([add, r_type], symbol) =
                            (differences.pair(width), self.symbol(Value::symbol(minus), stream)?);
                        let plus = self.symbol(value, stream)?;
                        stream.relocated(0, add, plus, value.constant);
                        stream.relocated(width, r_type, symbol, 0);
                        return Ok(());
                    }
                    None => (
                        S::data_relocation(value.modifier, width, true),
                        distance.ok_or("a difference of symbols elsewhere is not supported")?,
                    ),
                }
            }
            (None, Some((r_type, addend))) => (Some(r_type), addend),
            (None, None) => (S::data_relocation(value.modifier, width, false), 0),
        };
        let (symbol, r_type) = (self.symbol(value, stream)?, r_type.ok_or("no relocation can hold the value")?);
        stream.relocated(width, r_type, symbol, addend.wrapping_add(value.constant));
        Ok(())
    }

    fn both_labels(&mut self, value: Value<S::Modifier>, stream: &mut Stream) -> Option<(CodeLabel, CodeLabel)> {
        let plus = value.plus.filter(|_| value.is_plain())?;
        self.label(plus, stream).zip(self.label(value.minus?, stream))
    }

    /// Refuses a difference of labels that may outgrow its field when branches and padding are settled.
    fn check_distance(&self, value: Value<S::Modifier>, width: u8) -> Result<()> {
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
                value @ Value { plus: Some(target), minus: None, constant, .. } if value.is_plain() => {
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
