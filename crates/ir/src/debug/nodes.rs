//! Metadata nodes, as both readers leave them. A node is a kind and some words, in the order that bitcode has.

use super::schema::{Field, Kind};
use crate::Span;

crate::id!(NodeId, "!");

impl NodeId {
    /// A word names a node by one more than its number.
    #[inline]
    pub fn from_word(word: u64) -> Self {
        u32::try_from(word).map_or(Self::NONE, |word| Self(word.wrapping_sub(1)))
    }

    #[inline]
    pub fn word(self) -> u64 {
        self.0.wrapping_add(1).into()
    }
}

/// Marks a word that holds a number in the place of a node.
pub const IMMEDIATE: u64 = 1 << 63;

/// The nodes of a module, or those of a function, which are numbered after them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Nodes {
    first: u32,
    /// The span is of `text` for a string, and else of `words`.
    heads: Vec<(Kind, Span)>,
    words: Vec<u64>,
    text: Vec<u8>,
}

impl Nodes {
    pub fn after(module: &Self) -> Self {
        Self { first: module.end(), ..Self::default() }
    }

    /// The number of the next node.
    pub fn end(&self) -> u32 {
        self.first + self.heads.len() as u32
    }

    /// Adds nodes for `define` to fill in.
    pub fn reserve(&mut self, count: usize) {
        self.heads.resize(self.heads.len() + count, (Kind::Other, Span::default()));
    }

    pub fn define(&mut self, id: NodeId, kind: Kind, words: &[u64]) {
        self.heads[(id.0 - self.first) as usize] = (kind, Span::append(&mut self.words, words.iter().copied()));
    }

    pub fn make_room(&mut self, nodes: usize, words: usize, text: usize) {
        self.heads.reserve(nodes);
        self.words.reserve(words);
        self.text.reserve(text);
    }

    /// Gives the words, for the caller to adjust.
    #[inline]
    pub fn push(&mut self, kind: Kind, words: &[u64]) -> &mut [u64] {
        let start = self.words.len();
        self.words.extend_from_slice(words);
        self.heads.push((kind, Span::new(start, self.words.len())));
        &mut self.words[start..]
    }

    #[inline]
    pub fn push_string(&mut self, text: &[u8]) {
        let start = self.text.len();
        self.text.extend_from_slice(text);
        self.heads.push((Kind::String, Span::new(start, self.text.len())));
    }

    pub fn shrink_to_fit(&mut self) {
        self.heads.shrink_to_fit();
        self.words.shrink_to_fit();
        self.text.shrink_to_fit();
    }

    pub fn last(&self) -> NodeId {
        NodeId(self.end() - 1)
    }
}

/// The nodes that one function sees.
#[derive(Clone, Copy)]
pub struct Graph<'a> {
    pub module: &'a Nodes,
    pub own: &'a Nodes,
    /// The caller's name for the function, which `Node::owner` gives back.
    pub owner: u32,
}

impl<'a> Graph<'a> {
    pub const MODULE: u32 = u32::MAX;

    pub fn of_module(module: &'a Nodes) -> Self {
        Self { module, own: module, owner: Self::MODULE }
    }

    #[inline]
    pub fn get(self, id: NodeId) -> Option<Node<'a>> {
        let graph = if id.0 < self.module.end() { Self::of_module(self.module) } else { self };
        let &(kind, span) = graph.own.heads.get((id.0 - graph.own.first) as usize)?;
        Some(Node { graph, id, kind, span })
    }
}

/// Nothing has checked the nodes. A field that is absent or of the wrong kind reads as `None` or zero.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    graph: Graph<'a>,
    pub id: NodeId,
    pub kind: Kind,
    span: Span,
}

impl<'a> Node<'a> {
    #[inline]
    pub fn owner(self) -> u32 {
        self.graph.owner
    }

    #[inline]
    pub fn words(self) -> &'a [u64] {
        if self.kind == Kind::String { &[] } else { &self.graph.own.words[self.span.range()] }
    }

    #[inline]
    pub fn text(self) -> &'a [u8] {
        if self.kind == Kind::String { &self.graph.own.text[self.span.range()] } else { &[] }
    }

    /// The field as it is stored.
    #[inline]
    pub fn word(self, field: Field) -> u64 {
        self.words().get(self.kind.position(field)).copied().unwrap_or(0)
    }

    #[inline]
    pub fn get(self, field: Field) -> Option<Self> {
        self.graph.get(NodeId::from_word(self.word(field)))
    }

    #[inline]
    pub fn get_of(self, field: Field, kind: Kind) -> Option<Self> {
        self.get(field).filter(|node| node.kind == kind)
    }

    pub fn string(self, field: Field) -> &'a [u8] {
        self.get(field).map_or(&[], Self::text)
    }

    /// The constant in a field that may also name a node, with its sign extended.
    pub fn number(self, field: Field) -> Option<i64> {
        match self.word(field) {
            word if word & IMMEDIATE != 0 => Some(((word << 1) as i64) >> 1),
            _ => self.get(field)?.constant(true).map(|number| number as i64),
        }
    }

    /// The low 128 bits of a `Kind::Constant`.
    pub fn constant(self, is_signed: bool) -> Option<i128> {
        let (Kind::Constant, &[bits @ (1..), low, ref rest @ ..]) = (self.kind, self.words()) else { return None };
        let high = rest.first().copied().filter(|_| bits > 64).unwrap_or(0);
        let (number, unused) = (u128::from(high) << 64 | u128::from(low), 128 - bits.min(128));
        Some(if is_signed { (number << unused) as i128 >> unused } else { number as i128 })
    }

    /// The operands of a tuple, null ones too.
    pub fn operands(self) -> impl Iterator<Item = Option<Self>> + Clone + use<'a> {
        let words = if matches!(self.kind, Kind::Tuple | Kind::Arguments) { self.words() } else { &[] };
        words.iter().map(move |&word| self.graph.get(NodeId::from_word(word)))
    }

    /// The nodes of the tuple in a field.
    pub fn list(self, field: Field) -> impl Iterator<Item = Self> + Clone + use<'a> {
        self.get(field).into_iter().flat_map(Self::operands).flatten()
    }

    /// The operations of a `Kind::Expression`.
    pub fn operations(self) -> &'a [u64] {
        self.words().get(1..).filter(|_| self.kind == Kind::Expression).unwrap_or_default()
    }

    /// The type, and then those that it is a typedef or a qualified form of.
    pub fn underlying(self) -> impl Iterator<Item = Self> + use<'a> {
        const MOST_LAYERS: usize = 64;
        let below = |ty: &Self| ty.get(Field::Type).filter(|_| matches!(ty.kind, Kind::Derived | Kind::Composite));
        std::iter::successors(Some(self), below).take(MOST_LAYERS)
    }
}
