//! How the arguments of inline assembly are spelled in its template.

use lowr_codegen::assemble::Expansion;

use super::{Argument, Dialect};
use crate::isa::{Bank, Mem, Reference, Reg, Segment};

/// Writes an argument, unless the modifier does not suit it.
pub fn write(out: &mut Expansion, dialect: Dialect, argument: Argument, modifier: &str) -> Option<()> {
    Writer { out, is_att: dialect == Dialect::Att }.argument(argument, modifier)
}

struct Writer<'a> {
    out: &'a mut Expansion,
    is_att: bool,
}

impl Writer<'_> {
    fn push(&mut self, text: impl AsRef<[u8]>) {
        self.out.push(text);
    }

    fn push_att(&mut self, text: &str) {
        self.push(if self.is_att { text } else { "" });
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
        self.out.symbol(reference.symbol, reference.modifier.suffix(), addend);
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
