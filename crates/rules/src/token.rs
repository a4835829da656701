//! Splits a rule file into tokens.

use crate::syntax::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A name or number, or several of them between `|`.
    Word(String),
    /// The text between braces.
    Rust(String),
    Mark(&'static str),
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub line: usize,
}

const MARKS: [&str; 14] = ["=>", "->", "(", ")", "[", "]", "#", "@", ":", ".", "!", "?", "=", ";"];

pub fn tokenize(mut text: &str) -> Result<Vec<Token>> {
    let (mut tokens, mut line) = (Vec::new(), 1);
    while let Some(first) = text.chars().next() {
        let (length, kind) = if first.is_whitespace() {
            (first.len_utf8(), None)
        } else if text.starts_with("//") {
            (text.find('\n').unwrap_or(text.len()), None)
        } else if let Some(mark) = MARKS.into_iter().find(|mark| text.starts_with(mark)) {
            (mark.len(), Some(Kind::Mark(mark)))
        } else if first == '{' {
            let end = closing_brace(text).ok_or(Error { line, message: "unclosed brace".into() })?;
            (end + 1, Some(Kind::Rust(text[1..end].trim().into())))
        } else if is_in_word(first) {
            let end = text.find(|each| !is_in_word(each)).unwrap_or(text.len());
            (end, Some(Kind::Word(text[..end].into())))
        } else {
            return Err(Error { line, message: format!("unexpected `{first}`") });
        };
        tokens.extend(kind.map(|kind| Token { kind, line }));
        line += text[..length].matches('\n').count();
        text = &text[length..];
    }
    Ok(tokens)
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_|-".contains(character)
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })
}
