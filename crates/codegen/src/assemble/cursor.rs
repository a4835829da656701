//! The tokens of one statement.

use super::{Result, quoted};

/// Encloses the index of a symbol that came from an argument.
pub const SYMBOL_MARK: u8 = 0;

/// The text that is left. A copy looks ahead.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | 0x80..)
}

impl<'a> Cursor<'a> {
    pub fn next_byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn take_while(&mut self, mut wanted: impl FnMut(u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().position(|&byte| !wanted(byte)).unwrap_or(self.0.len()));
        taken
    }

    /// Skips white space, as all of the following do.
    pub fn peek(&mut self) -> Option<u8> {
        self.0 = self.0.trim_ascii_start();
        self.0.first().copied()
    }

    pub fn is_at_end(&mut self) -> bool {
        self.peek().is_none()
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.peek();
        self.0.strip_prefix(text.as_bytes()).map(|rest| self.0 = rest).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("'{text}'"))) }
    }

    pub fn expect_end(&mut self) -> Result<()> {
        if self.is_at_end() { Ok(()) } else { Err(format!("unexpected {}", quoted(self.0))) }
    }

    pub fn expected(&mut self, what: &str) -> String {
        if self.is_at_end() { format!("expected {what}") } else { format!("expected {what} before {}", quoted(self.0)) }
    }

    /// A name or number, which may be empty.
    pub fn word(&mut self) -> &'a [u8] {
        self.peek();
        self.take_while(is_name_byte)
    }

    /// A word in lower case.
    pub fn keyword(&mut self) -> String {
        String::from_utf8_lossy(self.word()).to_ascii_lowercase()
    }

    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        let mut ahead = *self;
        ahead.word().eq_ignore_ascii_case(keyword.as_bytes()).then(|| *self = ahead).is_some()
    }

    /// The name of a symbol, which may be in quotes.
    pub fn name(&mut self) -> Result<Vec<u8>> {
        let name = if self.peek() == Some(b'"') { self.string()? } else { self.word().to_vec() };
        if name.is_empty() || name.contains(&0) { Err(self.expected("a name")) } else { Ok(name) }
    }

    /// The text up to a comma or space, or a string.
    pub fn field(&mut self) -> Result<Vec<u8>> {
        if self.peek() == Some(b'"') {
            return self.string();
        }
        Ok(self.take_while(|byte| byte != b',' && !byte.is_ascii_whitespace()).to_vec())
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        self.expect("\"")?;
        let mut bytes = Vec::new();
        while self.0.first() != Some(&b'"') {
            bytes.push(self.character()?);
        }
        self.next_byte();
        Ok(bytes)
    }

    /// One byte of a string or character constant.
    pub fn character(&mut self) -> Result<u8> {
        let unclosed = "a quote is not closed";
        let byte = self.next_byte().ok_or(unclosed)?;
        if byte != b'\\' {
            return Ok(byte);
        }
        if self.0.first().is_some_and(|byte| matches!(byte, b'0'..=b'7')) {
            return Ok(self.escaped_number(8, 3));
        }
        Ok(match self.next_byte().ok_or(unclosed)? {
            b'x' | b'X' => self.escaped_number(16, usize::MAX),
            b'b' => 8,
            b'f' => 12,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            byte @ (b'"' | b'\'' | b'\\') => byte,
            byte => return Err(format!("unknown escape {}", quoted(&[b'\\', byte]))),
        })
    }

    fn escaped_number(&mut self, radix: u8, max_digits: usize) -> u8 {
        let digits = self.0.iter().take(max_digits).map_while(|&byte| char::from(byte).to_digit(radix.into()));
        digits.fold(0, |value: u8, digit| {
            self.0 = &self.0[1..];
            value.wrapping_mul(radix).wrapping_add(digit as u8)
        })
    }
}

/// The value of a lower-case `word` that starts with a digit.
pub fn number(word: &str) -> Result<u128> {
    let digits = word.trim_end_matches('l').trim_end_matches('u');
    let (digits, radix) = match digits.as_bytes() {
        [.., b'h'] => (&digits[..digits.len() - 1], 16),
        [b'0', b'x', ..] => (&digits[2..], 16),
        [b'0', b'b', ..] => (&digits[2..], 2),
        [b'0', _, ..] => (digits, 8),
        _ => (digits, 10),
    };
    u128::from_str_radix(digits, radix).map_err(|_| format!("{} is not a number", quoted(word.as_bytes())))
}
