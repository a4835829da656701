//! What a text assembles to: its symbols, and the items of each section.

use std::rc::Rc;

use lowr_output::{Cfi, Code, Declaration, SectionRequest, Symbol};
use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::expression::Value;
use super::source::{Source, Statement};
use super::{Result, Syntax, quoted};

/// Indexes `Program::entries`.
pub type Id = usize;

/// The section in which the text starts: that of the function, or `.text`.
pub const HOME: usize = 0;

/// For all sections together, with padding at its largest.
const MAX_SIZE: u64 = 1 << 28;

/// A run is a stretch without branches and padding, within which distances are known at once.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub section: usize,
    pub run: u32,
    /// If all branches and padding before it are at their largest.
    pub offset: u64,
}

#[derive(Clone, Copy)]
pub enum Meaning<M> {
    Undefined,
    Label(Position),
    Equal(Value<M>),
    /// From an argument.
    Outside(Symbol),
}

/// A symbol. One without a name cannot be seen from elsewhere.
pub struct Entry<M> {
    pub meaning: Meaning<M>,
    pub declaration: Declaration,
    pub size: Option<Value<M>>,
}

pub enum Item<S: Syntax> {
    Bytes(Vec<u8>),
    /// So many bytes that hold a value which is not known where it is written.
    Data(u8, Value<S::Modifier>, Position),
    Deferred(S::Deferred, Value<S::Modifier>, Position),
    Label(Id),
    Align {
        log2: u8,
        max_skip: u32,
        fill: Option<u8>,
    },
    Cfi(Cfi),
    StartFrame,
    EndFrame,
}

pub struct Section<S: Syntax> {
    pub request: SectionRequest,
    pub items: Vec<(Item<S>, Statement)>,
    pub end: Position,
    pub has_open_frame: bool,
}

pub struct Program<S: Syntax> {
    pub syntax: S,
    pub is_in_function: bool,
    pub entries: Vec<Entry<S::Modifier>>,
    pub sections: Vec<Section<S>>,
    /// The current and the previous section, and the pairs that `.pushsection` has saved.
    pub current: (usize, usize),
    pub saved: Vec<(usize, usize)>,
    /// The entry of each symbol in the template.
    pub arguments: Vec<Id>,
    /// Further names of symbols, from `.symver`.
    pub versions: Vec<Declaration>,
    section_by_name: FxHashMap<(Vec<u8>, Option<Vec<u8>>), usize>,
    by_name: FxHashMap<Vec<u8>, Id>,
    /// The latest and the next label of each number.
    numbered: FxHashMap<u128, [Option<Id>; 2]>,
    statement: Statement,
    size: u64,
}

impl<S: Syntax> Program<S> {
    pub fn in_module(syntax: S) -> Self {
        let mut program = Self {
            syntax,
            is_in_function: false,
            entries: Vec::new(),
            sections: Vec::new(),
            current: (HOME, HOME),
            saved: Vec::new(),
            arguments: Vec::new(),
            versions: Vec::new(),
            section_by_name: FxHashMap::default(),
            by_name: FxHashMap::default(),
            numbered: FxHashMap::default(),
            statement: Rc::default(),
            size: 0,
        };
        program.switch_to(SectionRequest::named(b".text"));
        program
    }

    pub fn in_function(syntax: S, code: &Code, arguments: &[Symbol]) -> Self {
        let size = MAX_SIZE.min(code.bytes.len() as u64);
        let mut program = Self { is_in_function: true, size, ..Self::in_module(syntax) };
        program.sections[HOME].has_open_frame = code.unwind.is_some();
        for &symbol in arguments {
            let id = match symbol {
                Symbol::Named(index) => program.named(code.name(index)),
                _ => program.add(Meaning::Outside(symbol)),
            };
            program.arguments.push(id);
        }
        program
    }

    pub fn read(mut self, text: &[u8]) -> Result<Self> {
        let mut source = Source::new(text, S::SEMICOLON_STARTS_COMMENT)?;
        while let Some(statement) = source.next()? {
            self.statement = statement.clone();
            let done = source.control(&statement, &mut self);
            let done = done.and_then(|done| if done { Ok(()) } else { self.read_statement(&statement) });
            done.map_err(|problem| format!("{problem} in {}", quoted(&statement)))?;
        }
        if let Some(number) = self.numbered.iter().filter(|(_, [_, next])| next.is_some()).map(|it| it.0).min() {
            return Err(format!("no label follows for '{number}f'"));
        }
        if self.is_in_function && self.current.0 != HOME {
            return Err("the statement does not return to the function's section".into());
        }
        if self.sections[usize::from(self.is_in_function)..].iter().any(|section| section.has_open_frame) {
            return Err("'.cfi_endproc' is missing".into());
        }
        Ok(self)
    }

    fn read_statement(&mut self, statement: &[u8]) -> Result<()> {
        let mut cursor = Cursor(statement);
        let name = cursor.name().ok();
        match name {
            Some(name) if cursor.eat(":") => self.define_label(&name)?,
            Some(name) if cursor.eat("=") => self.equate(&name, &mut cursor)?,
            Some(name) if name.starts_with(b".") => {
                self.directive(&String::from_utf8_lossy(&name).to_ascii_lowercase(), &mut cursor)?
            }
            _ => return S::instruction(self, Cursor(statement)),
        }
        cursor.expect_end()
    }

    fn add(&mut self, meaning: Meaning<S::Modifier>) -> Id {
        self.entries.push(Entry { meaning, declaration: Declaration::default(), size: None });
        self.entries.len() - 1
    }

    pub fn named(&mut self, name: &[u8]) -> Id {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            let id = self.add(Meaning::Undefined);
            self.entries[id].declaration.name = name.to_vec();
            self.by_name.insert(name.to_vec(), id);
            id
        })
    }

    pub fn is_defined(&self, name: &[u8]) -> bool {
        self.by_name.get(name).is_some_and(|&id| !matches!(self.entries[id].meaning, Meaning::Undefined))
    }

    /// The label that `1b` or `1f` means.
    pub fn numbered(&mut self, number: u128, is_forward: bool) -> Result<Id> {
        match self.numbered.entry(number).or_default()[usize::from(is_forward)] {
            Some(id) => Ok(id),
            None if is_forward => {
                let id = self.add(Meaning::Undefined);
                Ok(*self.numbered.entry(number).or_default()[1].insert(id))
            }
            None => Err(format!("no label precedes '{number}b'")),
        }
    }

    pub fn define_label(&mut self, name: &[u8]) -> Result<()> {
        let id = match str::from_utf8(name).ok().and_then(|name| name.parse().ok()) {
            Some(number) => {
                let id = self.numbered(number, true)?;
                self.numbered.insert(number, [Some(id), None]);
                id
            }
            None if self.is_defined(name) => return Err("the symbol is defined twice".into()),
            None => self.named(name),
        };
        self.bind(id)
    }

    fn bind(&mut self, id: Id) -> Result<()> {
        self.entries[id].meaning = Meaning::Label(self.section().end);
        self.push(Item::Label(id), 0)
    }

    /// A new label at the present place.
    pub fn here(&mut self) -> Result<Id> {
        let id = self.add(Meaning::Undefined);
        self.bind(id).map(|()| id)
    }

    pub fn equate(&mut self, name: &[u8], cursor: &mut Cursor) -> Result<()> {
        let (value, id) = (self.expression(cursor)?, self.named(name));
        match self.entries[id].meaning {
            _ if name == b"." => return Err("setting '.' is not supported".into()),
            Meaning::Undefined | Meaning::Equal(_) => self.entries[id].meaning = Meaning::Equal(value),
            _ => return Err("the symbol is defined twice".into()),
        }
        Ok(())
    }

    pub fn section(&mut self) -> &mut Section<S> {
        &mut self.sections[self.current.0]
    }

    pub fn switch_to(&mut self, request: SectionRequest) {
        let key = (request.name.clone(), request.group.clone());
        let section = *self.section_by_name.entry(key).or_insert(self.sections.len());
        if section == self.sections.len() {
            let end = Position { section, ..Position::default() };
            self.sections.push(Section { request, items: Vec::new(), end, has_open_frame: false });
        }
        self.current = (section, self.current.0);
    }

    fn check_room(&self, size: u64) -> Result<()> {
        if size > MAX_SIZE - self.size { Err(format!("the output exceeds {MAX_SIZE} bytes")) } else { Ok(()) }
    }

    /// Appends an item of at most `size` bytes.
    pub fn push(&mut self, item: Item<S>, size: u64) -> Result<()> {
        self.check_room(size)?;
        self.size += size;
        let section = &mut self.sections[self.current.0];
        section.end.offset += size;
        section.end.run += u32::from(matches!(item, Item::Align { .. }));
        match (item, section.items.last_mut()) {
            (Item::Bytes(bytes), Some((Item::Bytes(last), _))) => last.extend(bytes),
            (item, _) => section.items.push((item, self.statement.clone())),
        }
        Ok(())
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.repeat(bytes, 1)
    }

    pub fn repeat(&mut self, bytes: &[u8], count: u64) -> Result<()> {
        let size = count.saturating_mul(bytes.len() as u64);
        self.check_room(size)?;
        self.push(Item::Bytes(bytes.repeat(count.min(size) as usize)), size)
    }

    /// Appends at most `size` bytes that wait for `value`. Only what is not `elastic` is sure to keep that size.
    pub fn defer(&mut self, deferred: S::Deferred, value: Value<S::Modifier>, size: u64, elastic: bool) -> Result<()> {
        let position = self.section().end;
        self.section().end.run += u32::from(elastic);
        self.push(Item::Deferred(deferred, value, position), size)
    }
}
