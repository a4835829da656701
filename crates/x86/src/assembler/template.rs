//! Puts the arguments of inline assembly into its template.

use lowr_output::Symbol;

use super::cursor::{Cursor, SYMBOL_MARK};
use super::{Argument, Dialect, Result, quoted};
use crate::isa::{Bank, Mem, Reference, Reg, Segment};

#[derive(Default)]
pub struct Expansion {
    /// Holds each of `symbols` as its index between two `SYMBOL_MARK`s.
    pub text: Vec<u8>,
    pub symbols: Vec<Symbol>,
}

pub fn expand(template: &[u8], dialect: Dialect, arguments: &[Argument], uid: u128) -> Result<Expansion> {
    if template.contains(&SYMBOL_MARK) {
        return Err("the template holds a null byte".into());
    }
    let mut writer = Writer { out: Expansion::default(), is_att: dialect == Dialect::Att };
    let (mut cursor, mut alternative) = (Cursor(template), None);
    while let Some(byte) = cursor.next_byte() {
        let length = writer.out.text.len();
        let is_wanted = alternative.is_none_or(|index| index == dialect as usize);
        let start = cursor;
        match (byte, if byte == b'$' { cursor.next_byte() } else { None }) {
            (b'$', Some(b'$')) => writer.push_att("$"),
            (b'$', Some(b'(')) if alternative.is_some() => return Err("alternatives for dialects are nested".into()),
            (b'$', Some(b'(')) => alternative = Some(0),
            (b'$', Some(b'|')) if alternative.is_some() => alternative = alternative.map(|index| index + 1),
            (b'$', Some(b')')) if alternative.is_some() => alternative = None,
            (b'$', Some(b'|')) => writer.push("|"),
            (b'$', Some(b')')) => writer.push("}"),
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
                    writer.reference(reference, arguments, uid)?;
                }
            }
            _ => writer.out.text.push(byte),
        }
        if !is_wanted {
            writer.out.text.truncate(length);
        }
    }
    Ok(writer.out)
}

struct Writer {
    out: Expansion,
    is_att: bool,
}

impl Writer {
    fn push(&mut self, text: impl AsRef<[u8]>) {
        self.out.text.extend_from_slice(text.as_ref());
    }

    fn push_att(&mut self, text: &str) {
        self.push(if self.is_att { text } else { "" });
    }

    /// Writes what `0`, `0:k` or `:uid` stands for.
    fn reference(&mut self, reference: &[u8], arguments: &[Argument], uid: u128) -> Result<()> {
        let text = String::from_utf8_lossy(reference);
        match text.split_once(':').unwrap_or((&text, "")) {
            ("", "uid") => self.push(uid.to_string()),
            ("", "comment") => self.push("#"),
            ("", "private") => self.push(".L"),
            (number, modifier) => {
                let argument = number.parse().ok().and_then(|index: usize| arguments.get(index));
                let argument = argument.ok_or_else(|| format!("{} after '$' names no operand", quoted(reference)))?;
                let unsuitable = || format!("the modifier in {} does not suit the operand", quoted(reference));
                self.argument(*argument, modifier).ok_or_else(unsuitable)?;
            }
        }
        Ok(())
    }

    fn argument(&mut self, argument: Argument, modifier: &str) -> Option<()> {
        let is_plain = matches!(modifier, "" | "b" | "h" | "w" | "k" | "q" | "V" | "x" | "t" | "g");
        match (argument, modifier) {
            (Argument::Register(reg, size), _) => return self.register(reg, size.bytes(), modifier),
            (Argument::Memory(mem), "H") => self.memory(Mem { displacement: mem.displacement.checked_add(8)?, ..mem }),
            (Argument::Memory(mem), "P") if mem.symbol.is_some() => {
                self.memory(Mem { base: Reg::NONE, index: Reg::NONE, ..mem })
            }
            (Argument::Memory(mem), _) if is_plain || matches!(modifier, "P" | "a") => self.memory(mem),
            (Argument::Immediate(value), "n") => self.push(value.wrapping_neg().to_string()),
            (Argument::Immediate(value), _) if is_plain || matches!(modifier, "a" | "c" | "P") => {
                self.push_att(if is_plain { "$" } else { "" });
                self.push(value.to_string());
            }
            (Argument::Symbol(reference, addend), "a") => self.memory(Mem::rip(reference, addend.try_into().ok()?)),
            (Argument::Symbol(reference, addend), "c" | "P" | "p" | "l") => self.symbol(reference, addend),
            (Argument::Symbol(reference, addend), _) if is_plain => {
                self.push(if self.is_att { "$" } else { "offset " });
                self.symbol(reference, addend);
            }
            (Argument::Label(label), "" | "l" | "c" | "P") => self.symbol(label.symbol().into(), 0),
            _ => return None,
        }
        Some(())
    }

    fn register(&mut self, reg: Reg, bytes: u8, modifier: &str) -> Option<()> {
        let (reg, bytes) = match (modifier, reg.bank()) {
            ("" | "c" | "P" | "a" | "A", _) => (reg, bytes),
            ("h", _) if reg <= Reg::RBX => (Reg(Reg::AH.0 + reg.0), 1),
            ("b", Bank::General) => (reg, 1),
            ("w", Bank::General) => (reg, 2),
            ("k", Bank::General) => (reg, 4),
            ("q" | "V", Bank::General) => (reg, 8),
            ("x", Bank::Vector) => (reg, 16),
            ("t", Bank::Vector) => (reg, 32),
            ("g", Bank::Vector) => (reg, 64),
            _ => return None,
        };
        let (before, after) = match (modifier, self.is_att) {
            ("a", true) => ("(%", ")"),
            ("a", false) => ("[", "]"),
            ("A", true) => ("*%", ""),
            ("V", _) | (_, false) => ("", ""),
            (_, true) => ("%", ""),
        };
        self.push(format!("{before}{}{after}", reg.name(bytes)));
        Some(())
    }

    fn symbol(&mut self, reference: Reference, addend: i64) {
        let mark = char::from(SYMBOL_MARK);
        self.push(format!("{mark}{}{mark}{}", self.out.symbols.len(), reference.modifier.suffix()));
        self.out.symbols.push(reference.symbol);
        if addend != 0 {
            self.push(format!("{addend:+}"));
        }
    }

    fn memory(&mut self, mem: Mem) {
        if mem.segment != Segment::None {
            self.push_att("%");
            self.push(format!("{}:", mem.segment.name()));
        }
        if !self.is_att {
            let bytes = if mem.narrow { 4 } else { 8 };
            let base = mem.base.is_some().then(|| format!("{} + ", mem.base.name(bytes)));
            let index = mem.index.is_some().then(|| format!("{}*{} + ", 1 << mem.scale_log2, mem.index.name(bytes)));
            self.push(format!("[{}{}", base.unwrap_or_default(), index.unwrap_or_default()));
        }
        match mem.symbol {
            Some(reference) => self.symbol(reference, mem.displacement.into()),
            None if self.is_att && mem.displacement == 0 && mem.has_registers() => {}
            None => self.push(mem.displacement.to_string()),
        }
        self.push(if self.is_att { mem.registers(8).to_string() } else { "]".into() });
    }
}
