//! The part of the frame whose size is a multiple of the bytes of a vector register.

use lowr_codegen::mir::{Reg, RegSet};
use lowr_output::{Cfi, Scaled};

use crate::features::Features;
use crate::isa::immediate::is_i12;
use crate::isa::{Emitter, Inst, Opcode};
use crate::registers::{RA, SCRATCH, ZERO, dwarf_number};
use crate::vector::csr;

/// An address: a register, plus bytes, plus the bytes of so many vector registers.
#[derive(Clone, Copy)]
pub struct Position {
    pub base: Reg,
    pub offset: i32,
    pub vectors: i32,
}

impl Position {
    pub const fn at(base: Reg, offset: i32) -> Self {
        Self { base, offset, vectors: 0 }
    }

    pub fn distance(self) -> Scaled {
        const DWARF_CSRS: u16 = 4096;
        Scaled { offset: self.offset, count: self.vectors, unit: DWARF_CSRS + csr::VLENB as u16 }
    }

    pub fn as_frame_address(self) -> Cfi {
        let register = dwarf_number(self.base);
        match self.vectors {
            0 => Cfi::DefCfa { register, offset: self.offset },
            _ => Cfi::ScaledCfa { register, distance: self.distance() },
        }
    }

    /// A register and an offset that are as good. ra is taken unless the count is a power of two and the offset short.
    #[inline]
    pub fn resolve(self, out: &mut Emitter) -> (Reg, i32) {
        if self.vectors == 0 {
            return (self.base, self.offset);
        }
        let sum = if is_i12(self.offset.into()) { SCRATCH } else { RA };
        add_vectors(out, sum, self.base, self.vectors);
        (sum, self.offset)
    }
}

fn read_vlenb(out: &mut Emitter, reg: Reg) {
    out.inst(&Inst::access(Opcode::CSRRS, reg, ZERO, csr::VLENB));
}

/// Sets `to` to `from` plus the bytes of `vectors` registers.
pub fn add_vectors(out: &mut Emitter, to: Reg, from: Reg, vectors: i32) {
    let count = vectors.unsigned_abs();
    read_vlenb(out, SCRATCH);
    let mut shift = count.ilog2();
    if !count.is_power_of_two() && out.features.contains(Features::ZMMUL) {
        out.load_integer(RA, count.into());
        out.op(Opcode::MUL, [SCRATCH, SCRATCH, RA], 0);
        shift = 0;
    } else if !count.is_power_of_two() {
        read_vlenb(out, RA);
        for bit in (0..count.ilog2()).rev().filter(|bit| count >> bit & 1 != 0) {
            out.op(Opcode::SLLI, [SCRATCH, SCRATCH], (shift - bit) as i32);
            out.op(Opcode::ADD, [SCRATCH, SCRATCH, RA], 0);
            shift = bit;
        }
    }
    if shift != 0 {
        out.op(Opcode::SLLI, [SCRATCH, SCRATCH], shift as i32);
    }
    out.op(if vectors < 0 { Opcode::SUB } else { Opcode::ADD }, [to, from, SCRATCH], 0);
}

/// Loads or stores vector registers, each below the last from `top` down.
pub fn transfer_vectors(out: &mut Emitter, regs: RegSet, top: Position, stores: bool) {
    if regs.is_empty() {
        return;
    }
    let (base, offset) = top.resolve(out);
    out.add_offset(SCRATCH, base, offset);
    read_vlenb(out, RA);
    for reg in regs.iter() {
        out.op(Opcode::SUB, [SCRATCH, SCRATCH, RA], 0);
        out.op(Opcode::whole_accesses(0)[usize::from(stores)], [reg, SCRATCH], 0);
    }
}
