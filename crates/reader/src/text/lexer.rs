//! Splits the text into tokens. It never fails: what is no token is `Token::Invalid`, which no rule accepts.

use std::borrow::Cow;
use std::fmt;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    End,
    Invalid,
    /// A keyword or the name of a built-in type.
    Word,
    /// A name and a colon.
    Label,
    /// `%name`.
    Local,
    /// `@name`.
    Global,
    /// `$name`.
    Comdat,
    /// `!name`.
    MetadataName,
    /// `!7`.
    MetadataNumber,
    /// `#7`.
    Group,
    /// `#dbg_value`.
    Record,
    /// `^7`.
    Summary,
    Int,
    /// An integer that `Lexer::number` may not hold.
    LongInt,
    Float,
    String,
    Ellipsis,
    Bang,
    Comma,
    Equals,
    Star,
    OpenParen,
    CloseParen,
    OpenBracket,
    CloseBracket,
    OpenBrace,
    CloseBrace,
    OpenAngle,
    CloseAngle,
}

const PUNCTUATION: [(u8, Token); 11] = [
    (b',', Token::Comma),
    (b'=', Token::Equals),
    (b'*', Token::Star),
    (b'(', Token::OpenParen),
    (b')', Token::CloseParen),
    (b'[', Token::OpenBracket),
    (b']', Token::CloseBracket),
    (b'{', Token::OpenBrace),
    (b'}', Token::CloseBrace),
    (b'<', Token::OpenAngle),
    (b'>', Token::CloseAngle),
];

const SPACE: u8 = 1;
const WORD: u8 = 2;
const NAME: u8 = 4;

/// For each byte, the classes that it belongs to, and the token that it is by itself.
static BYTES: [(u8, Token); 256] = {
    let mut table = [(0, Token::Invalid); 256];
    let mut index = 0;
    while index < 256 {
        table[index].0 = match index as u8 {
            b' ' | b'\t' | b'\n' | b'\r' | 0 => SPACE,
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => WORD | NAME,
            b'-' | b'$' | b'.' => NAME,
            _ => 0,
        };
        if index < PUNCTUATION.len() {
            table[PUNCTUATION[index].0 as usize].1 = PUNCTUATION[index].1;
        }
        index += 1;
    }
    table
};

/// Any number of this many digits fits an `i64`.
const SHORT_DIGITS: usize = 18;

/// The name of a value, block, type or comdat.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Number(u64),
    Text(Cow<'a, [u8]>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Spelling {
    Plain,
    Quoted,
    Number,
}

/// Holds one token, which `advance` replaces by the next.
#[derive(Clone)]
pub struct Lexer<'a> {
    pub source: &'a [u8],
    pub token: Token,
    pub start: usize,
    end: usize,
    /// The token without its sigil, quotes or colon.
    pub text: &'a [u8],
    /// The value of an `Int` in two's complement, or the number in a numbered name.
    pub number: u64,
    spelling: Spelling,
    /// The end of the last run of name bytes that was no label, so that the tokens within it do not scan it again.
    unlabelled_end: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a [u8], offset: usize) -> Self {
        let mut lexer = Self {
            source,
            token: Token::End,
            start: 0,
            end: offset,
            text: &[],
            number: 0,
            spelling: Spelling::Plain,
            unlabelled_end: 0,
        };
        lexer.advance();
        lexer
    }

    pub fn at(&self, offset: usize) -> Self {
        Self::new(self.source, offset)
    }

    #[inline(always)]
    fn byte(&self, offset: usize) -> Option<u8> {
        self.source.get(offset).copied()
    }

    /// The end of the run of bytes of a class that starts at `offset`.
    #[inline(always)]
    fn run(&self, mut offset: usize, class: u8) -> usize {
        while self.byte(offset).is_some_and(|byte| BYTES[usize::from(byte)].0 & class != 0) {
            offset += 1;
        }
        offset
    }

    pub fn advance(&mut self) {
        let start = self.run(self.end, SPACE);
        self.start = start;
        match self.byte(start) {
            Some(b'a'..=b'z' | b'A'..=b'Z' | b'_') => self.lex_word(start),
            Some(b'%') => self.lex_name(Token::Local, start + 1),
            Some(byte) if BYTES[usize::from(byte)].1 != Token::Invalid => {
                (self.token, self.end) = (BYTES[usize::from(byte)].1, start + 1);
            }
            Some(b'0'..=b'9' | b'-' | b'+') => self.lex_number(start),
            Some(b'!') => self.lex_metadata(start + 1),
            _ => self.lex_other(start),
        }
    }

    #[inline(never)]
    fn lex_other(&mut self, mut start: usize) {
        if let Some(end) = comment_end(self.source, start) {
            start = self.run(end, SPACE);
            while let Some(end) = comment_end(self.source, start) {
                start = self.run(end, SPACE);
            }
            self.end = start;
            return self.advance();
        }
        match self.byte(start) {
            None => (self.token, self.end) = (Token::End, start),
            Some(b'@') => self.lex_name(Token::Global, start + 1),
            Some(b'^') => self.lex_name(Token::Summary, start + 1),
            Some(b'#') => {
                self.lex_name(Token::Group, start + 1);
                if self.token == Token::Group && self.spelling != Spelling::Number {
                    self.token = Token::Record;
                }
            }
            Some(b'"') => {
                self.lex_string(Token::String, start);
                if self.token == Token::String && self.byte(self.end) == Some(b':') {
                    (self.token, self.end) = (Token::Label, self.end + 1);
                }
            }
            Some(b'$' | b'.') if self.lex_label(start) => {}
            Some(b'$') => self.lex_name(Token::Comdat, start + 1),
            _ if self.source[start..].starts_with(b"...") => (self.token, self.end) = (Token::Ellipsis, start + 3),
            _ => (self.token, self.end) = (Token::Invalid, start + 1),
        }
    }

    #[inline(always)]
    fn set(&mut self, token: Token, start: usize, end: usize) {
        (self.token, self.text, self.end) = (token, &self.source[start..end], end);
    }

    /// Whether the byte at `offset` could make a label of what precedes it.
    #[inline(always)]
    fn may_continue(&self, offset: usize) -> bool {
        self.byte(offset).is_some_and(|byte| byte == b':' || BYTES[usize::from(byte)].0 & NAME != 0)
    }

    #[inline(always)]
    fn lex_word(&mut self, start: usize) {
        let end = self.run(start + 1, WORD);
        if !(self.may_continue(end) && self.lex_label(start)) {
            self.set(Token::Word, start, end);
        }
    }

    #[inline(never)]
    fn lex_label(&mut self, start: usize) -> bool {
        let end = self.run(start.max(self.unlabelled_end), NAME);
        let is_label = self.byte(end) == Some(b':');
        if is_label {
            self.set(Token::Label, start, end);
            self.end += 1;
            let is_number = self.digits(start) == end && end - start <= SHORT_DIGITS;
            self.spelling = if is_number { Spelling::Number } else { Spelling::Plain };
        } else {
            self.unlabelled_end = end;
        }
        is_label
    }

    /// Reads decimal digits into `number`, and gives their end.
    #[inline(always)]
    fn digits(&mut self, mut offset: usize) -> usize {
        let mut number = 0u64;
        while let Some(digit @ 0..=9) = self.byte(offset).map(|byte| byte.wrapping_sub(b'0')) {
            number = number.wrapping_mul(10).wrapping_add(digit.into());
            offset += 1;
        }
        self.number = number;
        offset
    }

    #[inline(always)]
    fn lex_name(&mut self, token: Token, start: usize) {
        let end = self.digits(start);
        if (1..=SHORT_DIGITS).contains(&(end - start)) {
            (self.token, self.end, self.spelling) = (token, end, Spelling::Number);
        } else {
            self.lex_text_name(token, start);
        }
    }

    #[inline(never)]
    fn lex_text_name(&mut self, token: Token, start: usize) {
        if self.byte(start) == Some(b'"') {
            return self.lex_string(token, start);
        }
        let end = self.run(start, NAME);
        self.spelling = Spelling::Plain;
        self.set(if end == start { Token::Invalid } else { token }, start, end);
    }

    fn lex_string(&mut self, token: Token, quote: usize) {
        let Some(length) = memchr::memchr(b'"', &self.source[quote + 1..]) else {
            return self.set(Token::Invalid, quote, self.source.len());
        };
        self.set(token, quote + 1, quote + 1 + length);
        (self.end, self.spelling) = (self.end + 1, Spelling::Quoted);
    }

    #[inline(never)]
    fn lex_metadata(&mut self, start: usize) {
        let mut end = self.digits(start);
        if end != start {
            (self.token, self.end) = (Token::MetadataNumber, end);
            return;
        }
        end = self.run(start, NAME);
        while self.byte(end) == Some(b'\\') {
            end = self.run(end + 1, NAME);
        }
        self.set(if end == start { Token::Bang } else { Token::MetadataName }, start, end);
    }

    #[inline(never)]
    fn lex_number(&mut self, start: usize) {
        let first = start + usize::from(!self.source[start].is_ascii_digit());
        let end = self.digits(first);
        if (end == first || self.may_continue(end)) && self.lex_label_or_float(start, end) {
            return;
        }
        if self.source[start] == b'-' {
            self.number = self.number.wrapping_neg();
        }
        let token = match end - first {
            0 => Token::Invalid,
            1..=SHORT_DIGITS => Token::Int,
            _ => Token::LongInt,
        };
        self.set(token, start, end);
    }

    fn lex_label_or_float(&mut self, start: usize, digits_end: usize) -> bool {
        if self.lex_label(start) {
            return true;
        }
        let end = match &self.source[start..] {
            [b'0', b'x', ..] => self.run(start, WORD),
            _ if self.byte(digits_end) == Some(b'.') => {
                let end = self.digits(digits_end + 1);
                match self.source[end..] {
                    [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => {
                        self.digits(end + 2)
                    }
                    _ => end,
                }
            }
            _ => return false,
        };
        self.set(Token::Float, start, end);
        true
    }

    /// Skips from an opening parenthesis, bracket or brace to after its partner, without reading tokens.
    pub fn skip_group(&mut self) -> Result<()> {
        let (open, close) = match self.token {
            Token::OpenParen => (b'(', b')'),
            Token::OpenBracket => (b'[', b']'),
            Token::OpenBrace => (b'{', b'}'),
            _ => return Err(self.expected("an opening bracket")),
        };
        let Some(end) = group_end(self.source, self.end, open, close) else {
            return Err(self.error(format_args!("this '{}' is never closed", char::from(open))));
        };
        self.end = end;
        self.advance();
        Ok(())
    }

    /// The keyword, or nothing if the token is none.
    #[inline(always)]
    pub fn word(&self) -> &'a [u8] {
        if self.token == Token::Word { self.text } else { &[] }
    }

    /// The number of a name that is one.
    #[inline(always)]
    pub fn name_number(&self) -> Option<u64> {
        (self.spelling == Spelling::Number).then_some(self.number)
    }

    #[inline]
    pub fn name(&self) -> Name<'a> {
        match self.spelling {
            Spelling::Number => Name::Number(self.number),
            Spelling::Plain => Name::Text(self.text.into()),
            Spelling::Quoted => Name::Text(unescape(self.text)),
        }
    }

    #[inline(always)]
    pub fn eat(&mut self, token: Token) -> bool {
        self.advance_if(self.token == token)
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        self.advance_if(self.token == Token::Word && self.text == word.as_bytes())
    }

    #[inline(always)]
    pub fn advance_if(&mut self, matches: bool) -> bool {
        if matches {
            self.advance();
        }
        matches
    }

    /// Takes the token if it has a meaning.
    #[inline(always)]
    pub fn take<T>(&mut self, meaning: Option<T>) -> Option<T> {
        self.advance_if(meaning.is_some());
        meaning
    }

    /// Takes a punctuation mark.
    #[inline(always)]
    pub fn expect(&mut self, token: Token) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected_mark(token)) }
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(format_args!("'{word}'"))) }
    }

    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        let text = (self.token == Token::String).then(|| unescape(self.text));
        self.take(text).ok_or_else(|| self.expected("a string"))
    }

    #[inline]
    pub fn unsigned<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let number = match self.token {
            Token::Int if self.number.cast_signed() >= 0 => Some(self.number),
            Token::LongInt => str::from_utf8(self.text).ok().and_then(|text| text.parse().ok()),
            _ => None,
        };
        let number = number.and_then(|number| number.try_into().ok());
        self.take(number).ok_or_else(|| self.expected("an unsigned integer in range"))
    }

    /// Takes the `close` that ends a list, or else the comma that precedes each item but the first.
    #[inline(always)]
    pub fn is_list_end(&mut self, is_first: bool, close: Token) -> Result<bool> {
        if self.eat(close) {
            return Ok(true);
        }
        if is_first || self.eat(Token::Comma) { Ok(false) } else { Err(self.expected_mark(close)) }
    }

    #[cold]
    pub fn error(&self, message: impl fmt::Display) -> Error {
        Error::new(message).at(self.start)
    }

    #[cold]
    pub fn unsupported(&self, what: impl fmt::Display) -> Error {
        Error::unsupported(what).at(self.start)
    }

    #[cold]
    fn expected_mark(&self, token: Token) -> Error {
        let mark = PUNCTUATION.iter().find(|entry| entry.1 == token).map_or(b'!', |entry| entry.0);
        self.expected(format_args!("'{}'", char::from(mark)))
    }

    #[cold]
    pub fn expected(&self, what: impl fmt::Display) -> Error {
        match (self.token, self.byte(self.start)) {
            (Token::End, _) => self.error(format_args!("expected {what}, found the end of the file")),
            (Token::Invalid, _) if self.source[self.start..self.end].contains(&b'"') => {
                self.error("this string is never closed")
            }
            _ => self.error(format_args!("expected {what}, found '{}'", self.spelled())),
        }
    }

    /// The token as it stands in the text, shortened and made printable.
    pub fn spelled(&self) -> String {
        let printable = |&byte: &u8| match byte {
            b' '..=b'~' => char::from(byte).to_string(),
            _ => format!("\\{byte:02X}"),
        };
        self.source[self.start..self.end].iter().take(200).map(printable).collect()
    }
}

/// The end of the comment that starts at `offset`, if one does.
fn comment_end(source: &[u8], offset: usize) -> Option<usize> {
    match &source[offset..] {
        [b';', rest @ ..] => Some(offset + 1 + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())),
        [b'/', b'*', rest @ ..] => memchr::memmem::find(rest, b"*/").map(|length| offset + length + 4),
        _ => None,
    }
}

/// The end of the group whose `open` precedes `offset`.
fn group_end(source: &[u8], mut offset: usize, open: u8, close: u8) -> Option<usize> {
    let (mut depth, mut limit) = (1usize, 0);
    while depth != 0 {
        // One search takes three bytes at most, so a second looks for the rare ones in what the first passed over.
        if limit < offset {
            limit = offset + memchr::memchr3(close, b'"', b';', &source[offset..])?;
        }
        offset = memchr::memchr2(open, b'/', &source[offset..limit]).map_or(limit, |length| offset + length);
        match source[offset] {
            b'"' => offset += memchr::memchr(b'"', &source[offset + 1..])? + 1,
            b';' => offset = comment_end(source, offset)? - 1,
            b'/' if source[offset..].starts_with(b"/*") => offset = comment_end(source, offset)? - 1,
            byte => depth = depth + usize::from(byte == open) - usize::from(byte == close),
        }
        offset += 1;
    }
    Some(offset)
}

/// Decodes `\\` and `\XX`. A line break in a string is one line feed, however the file ends its lines.
fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    let special = |text| memchr::memchr2(b'\\', b'\r', text);
    if special(text).is_none() {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or_default() as u8;
    loop {
        let (byte, length) = match *text {
            [] => return bytes.into(),
            [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (digit(high) << 4 | digit(low), 3)
            }
            [b'\\', byte @ b'\\', ..] | [b'\r', byte @ b'\n', ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        text = &text[length..];
    }
}
