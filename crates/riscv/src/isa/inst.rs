//! One instruction, with real registers.

use lowr_codegen::mir::Reg;
use lowr_output::Symbol;
use object::elf::*;

use super::{Kind, Opcode};

/// Which part of a symbol's address an operand holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Modifier {
    #[default]
    None,
    High,
    Low,
    RelativeHigh,
    /// Its symbol is the label of the instruction with the high part.
    RelativeLow,
    TableHigh,
    ThreadHigh,
    ThreadLow,
    /// Marks the sum with the thread pointer, and is no operand.
    ThreadAdd,
    ThreadTableHigh,
    ThreadCallHigh,
}

impl Modifier {
    /// With its name, and its relocation types for a store and for other instructions.
    pub const ALL: [(Self, &str, [u32; 2]); 11] = [
        (Self::None, "", [R_RISCV_NONE; 2]),
        (Self::High, "hi", [R_RISCV_HI20; 2]),
        (Self::Low, "lo", [R_RISCV_LO12_S, R_RISCV_LO12_I]),
        (Self::RelativeHigh, "pcrel_hi", [R_RISCV_PCREL_HI20; 2]),
        (Self::RelativeLow, "pcrel_lo", [R_RISCV_PCREL_LO12_S, R_RISCV_PCREL_LO12_I]),
        (Self::TableHigh, "got_pcrel_hi", [R_RISCV_GOT_HI20; 2]),
        (Self::ThreadHigh, "tprel_hi", [R_RISCV_TPREL_HI20; 2]),
        (Self::ThreadLow, "tprel_lo", [R_RISCV_TPREL_LO12_S, R_RISCV_TPREL_LO12_I]),
        (Self::ThreadAdd, "tprel_add", [R_RISCV_TPREL_ADD; 2]),
        (Self::ThreadTableHigh, "tls_ie_pcrel_hi", [R_RISCV_TLS_GOT_HI20; 2]),
        (Self::ThreadCallHigh, "tls_gd_pcrel_hi", [R_RISCV_TLS_GD_HI20; 2]),
    ];

    pub fn is_thread_local(self) -> bool {
        self as u8 >= Self::ThreadHigh as u8
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    #[inline]
    pub fn of(self, symbol: Symbol, addend: i64) -> Reference {
        Reference { modifier: self, symbol, addend }
    }
}

/// A symbol in place of an instruction's immediate. `Symbol::Offset` holds a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub modifier: Modifier,
    pub symbol: Symbol,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    pub opcode: Opcode,
    /// A register's number or an immediate, for each operand of the row.
    pub args: [i32; 6],
    pub reference: Option<Reference>,
}

impl Inst {
    /// The registers of the row, and then its one immediate if it has any.
    #[inline]
    pub fn new<const N: usize>(opcode: Opcode, regs: [Reg; N], imm: i32) -> Self {
        let mut args = [0; 6];
        args.iter_mut().zip(regs).for_each(|(arg, reg)| *arg = reg.0.into());
        args[N] = imm;
        Self { opcode, args, reference: None }
    }

    /// A load, a store or `jalr`.
    #[inline]
    pub fn access(opcode: Opcode, reg: Reg, base: Reg, offset: i32) -> Self {
        Self { opcode, args: [reg.0.into(), offset, base.0.into(), 0, 0, 0], reference: None }
    }

    #[inline]
    pub fn with(self, reference: Reference) -> Self {
        Self { reference: Some(reference), ..self }
    }

    #[inline]
    pub fn encode(&self) -> u32 {
        let row = self.opcode.row();
        row.operands.iter().zip(self.args).fold(row.bits, |bits, (operand, arg)| bits | operand.place(arg))
    }

    pub fn r_type(&self, modifier: Modifier) -> u32 {
        let has = |kind: Kind| self.opcode.row().operands.iter().any(|operand| operand.kind == kind);
        match modifier {
            Modifier::None if has(Kind::BranchOffset) => R_RISCV_BRANCH,
            Modifier::None => R_RISCV_JAL,
            _ => Modifier::ALL[modifier as usize].2[usize::from(!has(Kind::StoreOffset))],
        }
    }
}
