//! Metadata, which an object holds as MessagePack and a listing as YAML.

use std::collections::BTreeMap;
use std::fmt::Write;

use rmp::encode;

/// Maps are sorted, as an assembler would write them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Node {
    Number(u64),
    Flag(bool),
    Text(String),
    List(Vec<Node>),
    Map(Map),
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Map(BTreeMap<Node, Node>);

impl Map {
    pub fn with(mut self, key: impl Into<Node>, value: impl Into<Node>) -> Self {
        self.0.insert(key.into(), value.into());
        self
    }

    pub fn with_some(self, key: &str, value: Option<impl Into<Node>>) -> Self {
        if let Some(value) = value { self.with(key, value) } else { self }
    }

    pub fn unless_empty(self) -> Option<Self> {
        (!self.0.is_empty()).then_some(self)
    }
}

macro_rules! conversions {
    ($($value:ident: $from:ty => $node:expr;)*) => {
        $(impl From<$from> for Node {
            fn from($value: $from) -> Self {
                $node
            }
        })*
    };
}

conversions! {
    number: u32 => Self::Number(number.into());
    number: u64 => Self::Number(number);
    flag: bool => Self::Flag(flag);
    text: &str => Self::Text(text.into());
    text: &[u8] => Self::Text(String::from_utf8_lossy(text).into());
    list: Vec<Node> => Self::List(list);
    map: Map => Self::Map(map);
}

impl<const N: usize> From<[u32; N]> for Node {
    fn from(numbers: [u32; N]) -> Self {
        Self::List(numbers.map(Self::from).into())
    }
}

impl Node {
    pub fn pack(&self, out: &mut encode::ByteBuf) {
        // Writing to memory cannot fail.
        match self {
            Self::Number(number) => _ = encode::write_uint(out, *number),
            Self::Flag(flag) => _ = encode::write_bool(out, *flag),
            Self::Text(text) => _ = encode::write_str(out, text),
            Self::List(list) => {
                _ = encode::write_array_len(out, list.len() as u32);
                list.iter().for_each(|each| each.pack(out));
            }
            Self::Map(Map(entries)) => {
                _ = encode::write_map_len(out, entries.len() as u32);
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|each| each.pack(out));
            }
        }
    }

    /// Continues the line, and starts further ones with `indent` spaces.
    pub fn print(&self, out: &mut String, indent: usize) {
        match self {
            Self::Number(number) => _ = write!(out, "{number}"),
            Self::Flag(flag) => _ = write!(out, "{flag}"),
            Self::Text(text) => print_text(out, text),
            Self::List(list) if list.is_empty() => out.push_str("[]"),
            Self::Map(Map(entries)) if entries.is_empty() => out.push_str("{}"),
            Self::List(list) => {
                for (index, each) in list.iter().enumerate() {
                    separate(out, index, indent);
                    out.push_str("- ");
                    each.print(out, indent + 2);
                }
            }
            Self::Map(Map(entries)) => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    separate(out, index, indent);
                    key.print(out, indent);
                    out.push(':');
                    match value {
                        Self::List(_) | Self::Map(_) => separate(out, 1, indent + 2),
                        _ => out.push(' '),
                    }
                    value.print(out, indent + 2);
                }
            }
        }
    }
}

/// Every entry but the first starts a line.
fn separate(out: &mut String, index: usize, indent: usize) {
    if index != 0 {
        _ = write!(out, "\n{:indent$}", "");
    }
}

fn print_text(out: &mut String, text: &str) {
    let is_word = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte));
    let is_other_scalar = matches!(&*text.to_lowercase(), "y" | "n" | "yes" | "no" | "on" | "off" | "true" | "false");
    let starts_like_number = text.trim_start_matches('.').starts_with(|first: char| first.is_ascii_digit());
    if is_word && !is_other_scalar && !starts_like_number && text.parse::<f64>().is_err() && !text.is_empty() {
        return out.push_str(text);
    }
    out.push_str("!str \"");
    for character in text.chars() {
        match character {
            // A semicolon would start a comment.
            '"' | '\\' | ';' | '\0'..' ' => _ = write!(out, "\\x{:02x}", u32::from(character)),
            _ => out.push(character),
        }
    }
    out.push('"');
}
