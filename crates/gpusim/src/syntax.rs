//! Splitting an instruction's text into mnemonic, operands and modifiers.

use crate::Result;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::wave::{A0, EXEC, FLAT_SCRATCH, M0, Register, SCC, TTMP0, V0, VCC};

pub struct Syntax<'a> {
    /// Without the suffix that names the encoding.
    pub name: &'a str,
    pub operands: Vec<&'a str>,
    /// Those that no decoder has taken yet.
    pub modifiers: Vec<&'a str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Registers(Register, usize),
    /// An inline constant, or a field of the instruction.
    Integer(i64),
    Float(f64),
    Literal(u64),
    /// A literal that only the relocated bytes can tell.
    Symbolic,
    /// `null` or `off`.
    Null,
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub value: Value,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
    /// The `.h` of a 16-bit register.
    pub high: bool,
}

pub fn integer(text: &str) -> Option<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let magnitude = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    Some((magnitude.ok()? as i64).wrapping_mul(sign))
}

/// The inside of `name(...)`.
pub fn call<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')
}

impl<'a> Syntax<'a> {
    pub fn new(text: &'a str) -> Syntax<'a> {
        let (mut name, rest) = text.trim().split_once([' ', '\t']).unwrap_or((text.trim(), ""));
        for suffix in ["_dpp", "_sdwa", "_e32", "_e64"] {
            name = name.strip_suffix(suffix).unwrap_or(name);
        }
        let mut syntax = Syntax { name, operands: Vec::new(), modifiers: Vec::new() };
        let (mut depth, mut start, mut after_comma) = (0, 0, true);
        for (at, character) in rest.char_indices().chain([(rest.len(), ' ')]) {
            match character {
                '(' | '[' => depth += 1,
                ')' | ']' => depth -= 1,
                ' ' | '\t' | ',' if depth == 0 => {
                    if start < at {
                        let list = if after_comma { &mut syntax.operands } else { &mut syntax.modifiers };
                        list.push(&rest[start..at]);
                        after_comma = false;
                    }
                    after_comma |= character == ',';
                    start = at + 1;
                }
                _ => {}
            }
        }
        syntax
    }

    /// Takes the modifier `name` or `name:value`, and returns its value.
    pub fn take(&mut self, name: &str) -> Option<&'a str> {
        let at = self.modifiers.iter().position(|modifier| modifier.split(':').next() == Some(name))?;
        Some(self.modifiers.remove(at).split_once(':').map_or("", |(_, value)| value))
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.take(name).is_some()
    }

    pub fn number(&mut self, name: &str) -> Result<Option<i64>> {
        self.take(name).map(|text| integer(text).ok_or_else(|| format!("unknown {name} {text}"))).transpose()
    }

    /// Takes a list such as `op_sel:[0,1]`, packed into `width` bits for each element.
    pub fn list(&mut self, name: &str, width: usize) -> Option<u64> {
        let elements = self.take(name)?.trim_matches(['[', ']']).rsplit(',');
        Some(elements.fold(0, |packed, element| packed << width | integer(element.trim()).unwrap_or(0) as u64))
    }

    pub fn operand(&self, index: usize) -> Result<Operand> {
        let whole = *self.operands.get(index).ok_or("unknown instruction form")?;
        let mut text = whole;
        let mut unwrap = |inner: fn(&str) -> Option<&str>| inner(text).map(|inner| text = inner).is_some();
        let sext = unwrap(|text| call(text, "sext"));
        let neg = unwrap(|text| {
            call(text, "neg").or(text.strip_prefix('-').filter(|rest| !rest.starts_with(|c: char| c.is_ascii_digit())))
        });
        let abs = unwrap(|text| call(text, "abs").or_else(|| text.strip_prefix('|')?.strip_suffix('|')));
        let high = unwrap(|text| text.strip_suffix(".h"));
        unwrap(|text| text.strip_suffix(".l"));
        let value = value(text).ok_or_else(|| format!("unknown operand {whole}"))?;
        Ok(Operand { value, neg, abs, sext, high })
    }
}

fn value(text: &str) -> Option<Value> {
    for (name, first) in [("vcc", VCC), ("exec", EXEC), ("flat_scratch", FLAT_SCRATCH)] {
        match text.strip_prefix(name) {
            Some("") => return Some(Value::Registers(first, 2)),
            Some("_lo") => return Some(Value::Registers(first, 1)),
            Some("_hi") => return Some(Value::Registers(first + 1, 1)),
            _ => {}
        }
    }
    for (prefix, file, size) in [("s", 0, VCC), ("v", V0, 256), ("a", A0, 256), ("ttmp", TTMP0, 16)] {
        let Some(range) = text.strip_prefix(prefix).map(|range| range.trim_matches(['[', ']'])) else { continue };
        let (first, last) = range.split_once(':').unwrap_or((range, range));
        if let (Ok(first), Ok(last)) = (first.parse::<usize>(), last.parse::<usize>()) {
            return (first <= last && last < size).then(|| Value::Registers(file + first, last - first + 1));
        }
    }
    Some(match text {
        "m0" => Value::Registers(M0, 1),
        "scc" | "src_scc" => Value::Registers(SCC, 1),
        "null" | "off" => Value::Null,
        "src_shared_base" => Value::Integer((SHARED_APERTURE << 32) as i64),
        "src_private_base" => Value::Integer((PRIVATE_APERTURE << 32) as i64),
        _ if text.contains(['@', '(']) || text.starts_with('.') => Value::Symbolic,
        _ => match integer(text) {
            // Only a literal is written in hexadecimal. For an f64 it is the upper half, however small.
            Some(value @ -16..=64) if !text.starts_with("0x") => Value::Integer(value),
            Some(value) => Value::Literal(value as u64),
            None => Value::Float(text.parse().ok()?),
        },
    })
}
