//! Puts the arguments of inline assembly into its template.

use lowr_output::Symbol;

use super::cursor::{Cursor, SYMBOL_MARK};
use super::{Result, quoted};

#[derive(Default)]
pub struct Expansion {
    /// Holds each of `symbols` as its index between two `SYMBOL_MARK`s.
    pub text: Vec<u8>,
    pub symbols: Vec<Symbol>,
}

pub fn expand<A>(
    template: &[u8],
    is_intel: bool,
    uid: u128,
    arguments: &[A],
    argument: impl Fn(&mut Expansion, &A, &str) -> Option<()>,
) -> Result<Expansion> {
    if template.contains(&SYMBOL_MARK) {
        return Err("the template holds a null byte".into());
    }
    let mut out = Expansion::default();
    let (mut cursor, mut alternative) = (Cursor(template), None);
    while let Some(byte) = cursor.next_byte() {
        let length = out.text.len();
        let is_wanted = alternative.is_none_or(|index| index == usize::from(is_intel));
        let start = cursor;
        match (byte, if byte == b'$' { cursor.next_byte() } else { None }) {
            (b'$', Some(b'$')) => out.push(if is_intel { "" } else { "$" }),
            (b'$', Some(b'(')) if alternative.is_some() => return Err("alternatives for dialects are nested".into()),
            (b'$', Some(b'(')) => alternative = Some(0),
            (b'$', Some(b'|')) if alternative.is_some() => alternative = alternative.map(|index| index + 1),
            (b'$', Some(b')')) if alternative.is_some() => alternative = None,
            (b'$', Some(b'|')) => out.push("|"),
            (b'$', Some(b')')) => out.push("}"),
            (b'$', next) => {
                let reference = if next == Some(b'{') {
                    let inside = cursor.take_while(|byte| byte != b'}');
                    cursor.next_byte().ok_or("'${' is not closed")?;
                    inside
                } else {
                    cursor = start;
                    cursor.take_while(|byte| byte.is_ascii_digit())
                };
                if is_wanted {
                    out.reference(reference, uid, arguments, &argument)?;
                }
            }
            _ => out.text.push(byte),
        }
        if !is_wanted {
            out.text.truncate(length);
        }
    }
    Ok(out)
}

impl Expansion {
    pub fn push(&mut self, text: impl AsRef<[u8]>) {
        self.text.extend_from_slice(text.as_ref());
    }

    pub fn symbol(&mut self, symbol: Symbol, suffix: &str, addend: i64) {
        let mark = char::from(SYMBOL_MARK);
        self.push(format!("{mark}{}{mark}{suffix}", self.symbols.len()));
        self.symbols.push(symbol);
        if addend != 0 {
            self.push(format!("{addend:+}"));
        }
    }

    /// Writes what `0`, `0:k` or `:uid` stands for.
    fn reference<A>(
        &mut self,
        reference: &[u8],
        uid: u128,
        arguments: &[A],
        write: impl Fn(&mut Self, &A, &str) -> Option<()>,
    ) -> Result<()> {
        let text = String::from_utf8_lossy(reference);
        match text.split_once(':').unwrap_or((&text, "")) {
            ("", "uid") => self.push(uid.to_string()),
            ("", "comment") => self.push("#"),
            ("", "private") => self.push(".L"),
            (number, modifier) => {
                let argument = number.parse().ok().and_then(|index: usize| arguments.get(index));
                let argument = argument.ok_or_else(|| format!("{} after '$' names no operand", quoted(reference)))?;
                let unsuitable = || format!("the modifier in {} does not suit the operand", quoted(reference));
                write(self, argument, modifier).ok_or_else(unsuitable)?;
            }
        }
        Ok(())
    }
}
