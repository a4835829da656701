//! How a machine instruction of the shared IR stands for one of RISC-V.
//!
//! The operands are the registers of the instruction's row, with a definition and a use for one that is both read and
//! written. Those that are x0 are left out, and so is a base where the anchor needs none. `offset` is the offset of an
//! address, and `imm` the immediate.

use lowr_codegen::mir::MInst;

use crate::isa::{Modifier, Opcode};

/// The instructions that are no single row.
pub mod pseudo {
    lowr_codegen::pseudo_opcodes! {
        /// Takes the first edge if its two operands pass its test.
        BRANCH
        /// Result, the value that it is tied to, the value that replaces it if the test holds, and the test's operands.
        SELECT
        /// Jumps to its operand, which comes from the table `imm`.
        JUMP_TABLE
        RETURN
        /// Calls its anchor, or else its first operand.
        CALL
        TAIL_CALL
        /// Makes the integer `imm`.
        INTEGER
        /// Makes the float of `offset` bytes whose bits are `imm`.
        FLOAT
        /// Gives the address that a load with the same operands would read.
        ADDRESS
        /// Rounds a float of `imm` bytes to a whole number. Result, value, and the least power of two without fractions.
        ROUND
        /// Moves the stack pointer down by its tied operand, aligned to `imm`, and gives the new space.
        ALLOCATE
        SET_STACK
        /// Gives the register `imm`, which the allocator does not have.
        READ
        /// Old value, expected value, new value, address, and for part of a word the mask. `imm` is the size.
        COMPARE_EXCHANGE
        /// Old value, operand, address, and for part of a word the mask. `imm` is the size, and `offset` the `RmwOp`.
        UPDATE
        /// `imm` indexes `MFunction::assembly`.
        ASSEMBLY
    }
}

/// The fields of `MInst::mode`, whose last byte is free.
pub trait Mode: Sized {
    fn mode(&self) -> [u8; 4];

    fn with_byte(self, index: usize, byte: u8) -> Self;

    /// Whether the operand at this position of the row, or of the pseudo-instruction, is x0.
    #[inline]
    fn is_zero(&self, position: usize) -> bool {
        self.mode()[0] >> position & 1 != 0
    }

    #[inline]
    fn with_zero(self, position: usize) -> Self {
        let zeros = self.mode()[0];
        self.with_byte(0, zeros | 1 << position)
    }

    /// What the instruction takes of its symbol. With an `auipc`'s modifier, that comes first and gives the base.
    #[inline]
    fn modifier(&self) -> Modifier {
        Modifier::ALL[usize::from(self.mode()[1])].0
    }

    #[inline]
    fn with_modifier(self, modifier: Modifier) -> Self {
        self.with_byte(1, modifier as u8)
    }

    /// The rounding mode, or the ordering.
    #[inline]
    fn variant(&self) -> i32 {
        self.mode()[2].into()
    }

    #[inline]
    fn with_variant(self, variant: i64) -> Self {
        self.with_byte(2, variant as u8)
    }

    #[inline]
    fn test(&self) -> Opcode {
        Opcode::BEQ.plus(self.variant() as u32)
    }

    #[inline]
    fn with_test(self, branch: Opcode) -> Self {
        self.with_variant(branch as i64 - Opcode::BEQ as i64)
    }
}

impl Mode for MInst {
    #[inline]
    fn mode(&self) -> [u8; 4] {
        self.mode
    }

    #[inline]
    fn with_byte(mut self, index: usize, byte: u8) -> Self {
        self.mode[index] = byte;
        self
    }
}

pub fn name(inst: &MInst) -> String {
    match Opcode::from_index(inst.opcode) {
        Some(opcode) => opcode.row().name.into(),
        None if matches!(inst.opcode, pseudo::BRANCH) => inst.test().row().name.into(),
        None => pseudo::NAMES[usize::from(inst.opcode - pseudo::FIRST)].to_lowercase(),
    }
}
