//! The large code model: the address of a symbol is loaded from a pool after the function's code.

use lowr_codegen::emit::buffer::CodeLabel;
use lowr_codegen::emit::data_directive;
use lowr_codegen::mir::Reg;
use lowr_output::Symbol;
use object::elf::R_RISCV_64;

use super::Writer;
use crate::isa::{Inst, Modifier, Opcode};

/// How many of the latest entries are searched for a repeat.
const REPEAT_WINDOW: usize = 32;

pub type Literals = Vec<(Symbol, i64, CodeLabel)>;

impl Writer<'_> {
    /// Whether `symbol` may be out of the reach of the program counter. The entries of a jump table are distances, so
    /// that must be near.
    #[inline]
    pub(super) fn is_far(&self, symbol: Symbol) -> bool {
        self.literals.is_some() && matches!(symbol, Symbol::Global(_) | Symbol::Named(_) | Symbol::Constant(_))
    }

    pub(super) fn load_far_address(&mut self, reg: Reg, symbol: Symbol, addend: i64) {
        let literals = self.literals.get_or_insert_default();
        let known = literals.iter().rev().take(REPEAT_WINDOW).find(|entry| (entry.0, entry.1) == (symbol, addend));
        let label = known.map(|entry| entry.2).unwrap_or_else(|| {
            let label = self.out.new_label();
            literals.push((symbol, addend, label));
            label
        });
        let low = self.out.relative(reg, Modifier::RelativeHigh.of(label.symbol(), 0));
        self.out.inst(&Inst::access(Opcode::LD, reg, reg, 0).with(low));
    }

    pub(super) fn write_literals(&mut self) {
        let Some(literals) = self.literals.take().filter(|literals| !literals.is_empty()) else { return };
        self.out.align(3, u32::MAX);
        self.out.code.data_start = (!self.out.is_listing()).then_some(literals[0].2.0);
        for (symbol, addend, label) in literals {
            self.out.bind(label);
            match self.out.text() {
                Some(mut text) => {
                    text.push(data_directive(8));
                    text.symbol(symbol);
                    writeln!(text, "{addend:+}");
                }
                None => self.out.relocated(8, R_RISCV_64, symbol, addend),
            }
        }
    }
}
