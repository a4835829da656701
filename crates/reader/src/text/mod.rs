//! The reader of LLVM text.
//!
//! `outline` finds the top-level entities, and `module` reads them, all but the function bodies and the metadata
//! nodes. Those are passed over at the speed of a byte search, and read when they are asked for.

mod attributes;
mod body;
mod constants;
mod debug;
mod lexer;
mod locals;
mod metadata;
mod module;
mod numbers;
mod outline;
mod records;
mod types;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use lowr_ir::{GlobalId, Label, Span};
use rustc_hash::FxHashMap;

pub use body::Buffers;
use lexer::{Lexer, Name, Token};

use crate::body::Builder;
use crate::llvm::{AttributeSet, ModuleBuilder, Strings, TypeId};
use crate::{Error, MAX_NESTING, Result};

/// A type that is settled while the module is read, by whatever needs it first, and only looked at afterwards.
struct LazyType(AtomicU32);

impl LazyType {
    fn unknown() -> Self {
        Self(TypeId::NONE.0.into())
    }

    #[inline]
    fn get(&self) -> TypeId {
        TypeId(self.0.load(Relaxed))
    }

    fn set(&self, ty: TypeId) {
        self.0.store(ty.0, Relaxed);
    }
}

/// What the names and numbers of a module stand for.
#[derive(Default)]
struct Names<'a> {
    /// With the offset of the definition.
    types: FxHashMap<Name<'a>, (usize, LazyType)>,
    /// With the type of the address.
    globals: FxHashMap<Name<'a>, (GlobalId, LazyType)>,
    comdats: FxHashMap<Name<'a>, u32>,
    groups: FxHashMap<u64, (AttributeSet, Strings)>,
    /// The number and offset of each metadata node, sorted.
    nodes: Vec<(u64, usize)>,
    /// The blocks whose address is taken.
    labels: FxHashMap<(GlobalId, Name<'a>), Label>,
}

/// Where a function body lies.
struct Extent {
    /// The attachments, or else the opening brace.
    start: usize,
    /// The next entity.
    end: usize,
    /// A span of `Index::params`.
    params: Span,
    /// Where the node of its `!dbg` is.
    subprogram: Option<usize>,
}

/// Metadata on a variable.
struct Attachment<'a> {
    global: GlobalId,
    kind: &'a [u8],
    /// An offset.
    node: usize,
}

/// What reading a body needs of the text.
pub struct Index<'a> {
    source: &'a [u8],
    names: Names<'a>,
    bodies: Vec<Extent>,
    /// For each parameter of each body, the offset of its name, or of the token in its place.
    params: Vec<usize>,
    /// The offsets of the tuples of `llvm.dbg.cu`.
    units: Vec<usize>,
    attachments: Vec<Attachment<'a>>,
}

/// Reads the syntax that the module and the bodies have in common.
struct Parser<'a> {
    lex: Lexer<'a>,
    names: &'a Names<'a>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn new(source: &'a [u8], offset: usize, names: &'a Names<'a>) -> Self {
        Self { lex: Lexer::new(source, offset), names, depth: 0 }
    }

    fn at(&self, offset: usize) -> Self {
        Self { lex: self.lex.at(offset), ..*self }
    }

    /// Reads a type or constant that may hold others. An error without a place is placed at its start.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_NESTING {
            return Err(self.lex.error(format_args!("types and constants nest more than {MAX_NESTING} deep")));
        }
        let start = self.lex.start;
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result.map_err(|error| error.at(start))
    }
}

/// The offset after any byte order mark.
pub fn start_of(source: &[u8]) -> usize {
    const MARK: &[u8] = "\u{feff}".as_bytes();
    if source.starts_with(MARK) { MARK.len() } else { 0 }
}

fn first_token(source: &[u8]) -> Result<Lexer<'_>> {
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = source {
        return Err(Error::new("the text is in UTF-16; save it as UTF-8").at(0));
    }
    Ok(Lexer::new(source, start_of(source)))
}

pub fn triple(source: &[u8]) -> Result<Option<String>> {
    let find = || -> Result<Option<String>> {
        let mut lexer = first_token(source)?;
        while let Some(entity) = outline::next_entity(&mut lexer)? {
            let mut directive = lexer.at(entity.start);
            if directive.eat_word("target") && directive.eat_word("triple") {
                directive.expect(Token::Equals)?;
                let triple = String::from_utf8_lossy(&directive.string()?).into_owned();
                return Ok(Some(triple).filter(|triple| !triple.is_empty()));
            }
        }
        Ok(None)
    };
    find().map_err(|error| error.in_text(source))
}

pub fn read_module<'a>(source: &'a [u8], builder: &mut ModuleBuilder) -> Result<Index<'a>> {
    first_token(source).and_then(|lexer| module::read(lexer, builder)).map_err(|error| error.in_text(source))
}

impl Index<'_> {
    pub fn read_body(&self, index: usize, builder: Builder, buffers: &mut Buffers) -> Result<()> {
        let extent = &self.bodies[index];
        let parser = Parser::new(self.source, extent.start, &self.names);
        body::read(parser, &self.params[extent.params.range()], extent, builder, buffers)
            .map_err(|error| error.at(extent.start).in_text(self.source))
    }
}
