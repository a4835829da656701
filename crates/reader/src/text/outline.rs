//! Finds where each top-level entity starts, without reading it, so that later passes can take them in any order.

use super::lexer::{Lexer, Token};
use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// `target`, `source_filename` or `module asm`.
    Directive,
    Type,
    Comdat,
    AttributeGroup,
    /// A variable, alias or ifunc.
    Variable,
    Function,
    NamedMetadata,
    /// A numbered metadata node.
    Node,
    /// Use-list orders and summaries.
    Ignored,
}

#[derive(Clone, Copy)]
pub struct Entity {
    pub kind: Kind,
    pub start: usize,
    /// Where the first token of the next entity is.
    pub end: usize,
    /// Where a function's name is. For others, the start.
    pub name: usize,
}

const ANY_TOKEN: &str = "a keyword, name, number or punctuation mark";

/// The kind of entity that the token starts, if it starts one.
fn kind_at(lexer: &Lexer) -> Option<Kind> {
    let followed_by = |token| {
        let mut next = lexer.clone();
        next.advance();
        next.token == token
    };
    let kind = match (lexer.token, lexer.word()) {
        (Token::Local, _) => Kind::Type,
        (Token::Global, _) => Kind::Variable,
        (Token::Comdat, _) => Kind::Comdat,
        (Token::MetadataName, _) => Kind::NamedMetadata,
        (Token::MetadataNumber, _) => Kind::Node,
        (Token::Summary, _) => Kind::Ignored,
        (_, b"define" | b"declare") => return Some(Kind::Function),
        (_, b"attributes") => return Some(Kind::AttributeGroup),
        (_, b"source_filename" | b"module") => return Some(Kind::Directive),
        (_, b"target") => return followed_by(Token::Word).then_some(Kind::Directive),
        (_, b"uselistorder" | b"uselistorder_bb") => return Some(Kind::Ignored),
        _ => return None,
    };
    followed_by(Token::Equals).then_some(kind)
}

/// Passes over the entity that the lexer is at.
pub fn next_entity(lexer: &mut Lexer) -> Result<Option<Entity>> {
    if lexer.token == Token::End {
        return Ok(None);
    }
    let Some(kind) = kind_at(lexer) else {
        let error = lexer.expected("a definition or declaration");
        let is_name = lexer.token != Token::Invalid;
        lexer.advance();
        // A stray byte after a name, as of a no-break space, is the likelier cause.
        return Err(if is_name && lexer.token == Token::Invalid { lexer.expected(ANY_TOKEN) } else { error });
    };
    let (start, mut name) = (lexer.start, None);
    lexer.advance();
    if kind == Kind::Node {
        lexer.advance();
        lexer.eat_word("distinct");
        lexer.skip_node()?;
        return Ok(Some(Entity { kind, start, end: lexer.start, name: start }));
    }
    while lexer.token != Token::End && kind_at(lexer).is_none() {
        if kind == Kind::Function && lexer.token == Token::Global {
            name.get_or_insert(lexer.start);
        }
        match lexer.token {
            Token::OpenParen | Token::OpenBracket | Token::OpenBrace => lexer.skip_group()?,
            Token::Invalid => return Err(lexer.expected(ANY_TOKEN)),
            _ => lexer.advance(),
        }
    }
    Ok(Some(Entity { kind, start, end: lexer.start, name: name.unwrap_or(start) }))
}
