//! Metadata. Nearly all of it is skipped, and a node is only read when it is asked for.

use std::borrow::Cow;

use super::Parser;
use super::lexer::{Lexer, Token};
use crate::Result;
use crate::llvm::{Context, Operand};

/// An operand of a tuple.
pub enum Element<'a> {
    Int(u64),
    Global(lowr_ir::GlobalId),
    String(Cow<'a, [u8]>),
    /// The offset of a node or of a reference to one.
    Node(usize),
    Other,
}

impl Lexer<'_> {
    /// Skips `!7`, `!{...}` or `!DIName(...)`.
    #[inline]
    pub(super) fn skip_node(&mut self) -> Result<()> {
        match self.token {
            Token::MetadataNumber => self.advance(),
            Token::Bang | Token::MetadataName => {
                self.advance();
                self.skip_group()?;
            }
            _ => return Err(self.expected("a metadata node")),
        }
        Ok(())
    }

    /// Skips any number of `!kind !7`, and gives where the node of `!dbg` is.
    pub(super) fn skip_attachments(&mut self) -> Result<Option<usize>> {
        let mut subprogram = None;
        while let Some(kind) = self.take((self.token == Token::MetadataName).then_some(self.text)) {
            subprogram = subprogram.or((kind == b"dbg").then_some(self.start));
            self.skip_node()?;
        }
        Ok(subprogram)
    }
}

impl<'a> Parser<'a> {
    pub(super) fn metadata_argument(&mut self, is_first: bool, context: &mut Context) -> Result<Operand> {
        let element = self.element(context)?;
        let is_alone = is_first && self.lex.token == Token::CloseParen;
        Ok(match element {
            Element::String(text) => context.metadata_string(&text),
            // A register is named by a tuple of one string.
            Element::Node(offset) if is_alone => match &self.tuple(offset, context)?[..] {
                [Element::String(text)] => context.metadata_string(text),
                _ => Operand::METADATA,
            },
            _ => Operand::METADATA,
        })
    }

    fn element(&mut self, context: &mut Context) -> Result<Element<'a>> {
        let start = self.lex.start;
        if self.lex.eat(Token::Bang) {
            if self.lex.token == Token::String {
                return self.lex.string().map(Element::String);
            }
            return self.lex.skip_group().map(|()| Element::Node(start));
        }
        if matches!(self.lex.token, Token::MetadataName | Token::MetadataNumber) {
            return self.lex.skip_node().map(|()| Element::Node(start));
        }
        if self.lex.eat_word("null") {
            return Ok(Element::Other);
        }
        let ty = self.ty(&mut context.types)?;
        if self.lex.eat(Token::Local) {
            return Ok(Element::Other);
        }
        let constant = self.constant(ty, context)?;
        Ok(constant.as_bits().map(Element::Int).or(constant.as_global().map(Element::Global)).unwrap_or(Element::Other))
    }

    /// Where in `Names::nodes` the token, a `MetadataNumber`, is.
    pub(super) fn node_index(&self) -> Result<usize> {
        let (nodes, number) = (&self.names.nodes, self.lex.number);
        if nodes.get(number as usize).is_some_and(|node| node.0 == number) {
            return Ok(number as usize);
        }
        let found = nodes.binary_search_by_key(&number, |&(number, _)| number);
        found.map_err(|_| self.lex.error(format_args!("the metadata {} is not defined", self.lex.spelled())))
    }

    /// Visits the operands of the tuple that is at `offset`, or that a number there names. Other nodes have none.
    pub(super) fn visit_tuple(
        &self,
        offset: usize,
        context: &mut Context,
        mut visit: impl FnMut(Element<'a>),
    ) -> Result<()> {
        let mut node = self.at(offset);
        if node.lex.token == Token::MetadataNumber {
            node = self.at(self.names.nodes[node.node_index()?].1);
            node.lex.advance();
            node.lex.expect(Token::Equals)?;
            node.lex.eat_word("distinct");
        }
        if node.lex.eat(Token::Bang) {
            node.lex.expect(Token::OpenBrace)?;
            let mut is_first = true;
            while !node.lex.is_list_end(std::mem::take(&mut is_first), Token::CloseBrace)? {
                visit(node.element(context)?);
            }
        }
        Ok(())
    }

    pub(super) fn tuple(&self, offset: usize, context: &mut Context) -> Result<Vec<Element<'a>>> {
        let mut elements = Vec::new();
        self.visit_tuple(offset, context, |element| elements.push(element))?;
        Ok(elements)
    }
}
