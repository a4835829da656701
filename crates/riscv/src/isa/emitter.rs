//! Writes the code of a function, as bytes or as a listing.

use lowr_codegen::emit::Stream;
use lowr_codegen::emit::buffer::{CodeLabel, Forms};
use lowr_codegen::mir::Reg;
use lowr_output::{Differences, Relocation, Symbol};
use object::elf::*;

use super::immediate::{high_part, is_i12, load_sequence, low_part};
use super::print::{print, print_sum};
use super::{Inst, Modifier, Opcode, Reference, branch_offset, compress, jump_offset, scatter};
use crate::features::Features;
use crate::registers::{self, COMPACT, RA, SCRATCH, ZERO};

/// A comparison of two registers that a branch can make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    pub opcode: Opcode,
    pub left: Reg,
    pub right: Reg,
}

impl Opcode {
    /// The branch on the opposite condition.
    #[inline]
    pub fn inverted(self) -> Self {
        Self::BEQ.plus((self as u32 - Self::BEQ as u32) ^ 1)
    }
}

impl Branch {
    #[inline]
    pub fn inverted(self) -> Self {
        Self { opcode: self.opcode.inverted(), ..self }
    }
}

/// A branch's kind is its encoding without a distance, and with this bit if it has a compressed form.
const COMPRESSES: u32 = 1 << 31;
const INVERTS: u32 = 1 << 12;
const JAL: u32 = 0x6f;

/// The forms are compressed, plain, a branch round a jump, and a branch round a jump through the scratch register.
pub struct RiscVForms;

impl RiscVForms {
    #[inline]
    fn is_jump(kind: u32) -> bool {
        kind & 0x7f == JAL
    }

    /// The bytes before the instruction that holds the distance.
    #[inline]
    fn skip(kind: u32, form: u8) -> u32 {
        if form < 2 || Self::is_jump(kind) { 0 } else { Self::branch_size(kind, 0) }
    }
}

impl Forms for RiscVForms {
    const LONGEST: u8 = 3;
    const DIFFERENCES: Option<&'static Differences> = Some(&crate::elf::DIFFERENCES);

    fn branch_relocation(kind: u32, form: u8) -> Option<(u32, u32)> {
        let skip = Self::skip(kind, form);
        let r_type = match (Self::branch_size(kind, form) - skip, Self::is_jump(kind) || skip != 0) {
            (2, false) => R_RISCV_RVC_BRANCH,
            (2, true) => R_RISCV_RVC_JUMP,
            (4, false) => R_RISCV_BRANCH,
            (4, true) => R_RISCV_JAL,
            _ => R_RISCV_CALL_PLT,
        };
        Some((skip, r_type))
    }

    #[inline]
    fn branch_size(kind: u32, form: u8) -> u32 {
        match form {
            0 if kind & COMPRESSES != 0 => 2,
            0 | 1 => 4,
            _ => Self::skip(kind, form) + 4 * u32::from(form - 1),
        }
    }

    #[inline]
    fn branch_reaches(kind: u32, form: u8, distance: i64) -> bool {
        let is_short = form == 0 && kind & COMPRESSES != 0;
        let log2 = match (Self::is_jump(kind) || form == 2, is_short) {
            (false, true) => 8,
            (false, false) => 12,
            (true, true) => 11,
            (true, false) => 20,
        };
        (-(1 << log2)..1 << log2).contains(&(distance - i64::from(Self::skip(kind, form))))
    }

    #[inline]
    fn write_branch(kind: u32, form: u8, distance: i64, out: &mut Vec<u8>) {
        let (skip, is_jump, near) = (Self::skip(kind, form), Self::is_jump(kind), distance as i32);
        if skip != 0 {
            Self::write_branch(kind ^ INVERTS, 0, Self::branch_size(kind, form).into(), out);
            return Self::write_branch(JAL, form, distance - i64::from(skip), out);
        }
        let bits = match (Self::branch_size(kind, form), is_jump) {
            (2, true) => {
                let runs = [(1, 3, 3), (4, 1, 11), (5, 1, 2), (6, 1, 7), (7, 1, 6), (8, 2, 9), (10, 1, 8), (11, 1, 12)];
                return out.extend_from_slice(&((0xa001 | scatter(near, runs)) as u16).to_le_bytes());
            }
            (2, false) => {
                let offset = scatter(near, [(1, 2, 3), (3, 2, 10), (5, 1, 2), (6, 2, 5), (8, 1, 12)]);
                let test = scatter(kind as i32, [(12, 1, 13), (15, 3, 7)]);
                return out.extend_from_slice(&((0xc001 | test | offset) as u16).to_le_bytes());
            }
            (4, true) => JAL | jump_offset(near),
            (4, false) => kind & !COMPRESSES | branch_offset(near),
            _ => {
                out.extend_from_slice(&Inst::new(Opcode::AUIPC, [SCRATCH], high_part(distance)).encode().to_le_bytes());
                Inst::access(Opcode::JALR, ZERO, SCRATCH, low_part(distance)).encode()
            }
        };
        out.extend_from_slice(&bits.to_le_bytes());
    }

    fn write_nops(count: u32, out: &mut Vec<u8>) {
        out.extend((count & 1 != 0).then_some(0));
        out.extend_from_slice(&[1, 0][..count as usize & 2]);
        (0..count / 4).for_each(|_| out.extend_from_slice(&Opcode::ADDI.row().bits.to_le_bytes()));
    }

    fn resolve(_: u32, _: i64, _: &mut [u8]) -> bool {
        false
    }
}

/// Adds RISC-V's instructions to a stream.
pub struct Emitter<'a> {
    pub stream: Stream<'a>,
    pub features: Features,
    /// A listing spells the branches to the labels below this in their longest form.
    pub far_labels: usize,
}

lowr_codegen::wraps_stream!(Emitter, stream);

impl<'a> Emitter<'a> {
    pub fn new(stream: Stream<'a>, features: Features) -> Self {
        Self { stream, features, far_labels: 0 }
    }

    #[inline]
    pub fn inst(&mut self, inst: &Inst) {
        debug_assert!(inst.opcode.row().is_available(self.features), "{:?} needs a missing feature", inst.opcode);
        if let Some(mut text) = self.stream.text() {
            return print(inst, &mut text);
        }
        let bits = inst.encode();
        if let Some(Reference { modifier, symbol, addend }) = inst.reference {
            self.relocate(inst.r_type(modifier), symbol, addend);
        } else if self.features.contains(Features::ZCA)
            && let Some(short) = compress(bits, self.features)
        {
            return self.put(short.into(), 2);
        }
        self.put(bits, 4);
    }

    #[inline]
    fn put(&mut self, bits: u32, bytes: usize) {
        self.buffer.window()[..4].copy_from_slice(&bits.to_le_bytes());
        self.buffer.advance(bytes);
    }

    fn relocate(&mut self, r_type: u32, symbol: Symbol, addend: i64) {
        self.buffer.relocate(Relocation { offset: 0, r_type, symbol, addend });
        let is_fixed = matches!(r_type, R_RISCV_BRANCH | R_RISCV_JAL | R_RISCV_TLS_GD_HI20 | R_RISCV_TLS_GOT_HI20);
        if self.features.contains(Features::RELAX) && !is_fixed {
            self.buffer.allow_shrinking(R_RISCV_RELAX, 0);
        }
    }

    /// The registers of the row, and then its one immediate if it has any.
    #[inline]
    pub fn op<const N: usize>(&mut self, opcode: Opcode, regs: [Reg; N], imm: i32) {
        self.inst(&Inst::new(opcode, regs, imm));
    }

    #[inline]
    pub fn branch(&mut self, Branch { opcode, left, right }: Branch, label: CodeLabel) {
        self.transfer(Inst::new(opcode, [left, right], 0), label, 0);
    }

    #[inline]
    pub fn jump(&mut self, label: CodeLabel) {
        self.transfer(Inst::new(Opcode::JAL, [ZERO], 0), label, 0);
    }

    /// A branch, or a jump without a link.
    #[inline]
    pub fn transfer(&mut self, inst: Inst, label: CodeLabel, addend: i16) {
        if self.stream.text().is_some() {
            return self.list_transfer(inst, label);
        }
        let tests_zero = matches!(inst.opcode, Opcode::BEQ | Opcode::BNE) && inst.args[1] == 0;
        let is_short = inst.opcode == Opcode::JAL || tests_zero && COMPACT.contains(Reg(inst.args[0] as u8));
        let kind = inst.encode() | if is_short && self.features.contains(Features::ZCA) { COMPRESSES } else { 0 };
        self.buffer.branch(kind, label, addend);
    }

    fn list_transfer(&mut self, inst: Inst, label: CodeLabel) {
        if label.index() >= self.far_labels {
            return self.inst(&inst.with(Modifier::None.of(label.symbol(), 0)));
        }
        let past = self.new_label();
        if inst.opcode != Opcode::JAL {
            self.inst(&Inst { opcode: inst.opcode.inverted(), ..inst }.with(Modifier::None.of(past.symbol(), 0)));
        }
        self.call(ZERO, SCRATCH, label.symbol(), 0);
        self.bind(past);
    }

    /// Jumps to a symbol at any distance by way of `through`, and leaves the return address in `link`.
    pub fn call(&mut self, link: Reg, through: Reg, symbol: Symbol, addend: i64) {
        let pair = [Inst::new(Opcode::AUIPC, [through], 0), Inst::access(Opcode::JALR, link, through, 0)];
        let is_quoted = self.is_listed_in_quotes(symbol);
        if let Some(mut text) = self.stream.text() {
            // llvm-mc calls no name in quotes. A label in its place would bind a weak function to this definition.
            if is_quoted {
                text.push("\t.reloc\t., R_RISCV_CALL_PLT, ");
                print_sum(symbol, addend, &mut text);
                return write!(text, "\n\t.insn\t4, {:#x}\n\t.insn\t4, {:#x}\n", pair[0].encode(), pair[1].encode());
            }
            match (link, through) {
                (RA, _) => text.push("\tcall\t"),
                (ZERO, SCRATCH) => text.push("\ttail\t"),
                (ZERO, _) => text.push("\tjump\t"),
                _ => write!(text, "\tcall\t{}, ", registers::name(link)),
            }
            print_sum(symbol, addend, &mut text);
            if link == ZERO && through != SCRATCH {
                write!(text, ", {}", registers::name(through));
            }
            return text.push("\n");
        }
        self.relocate(R_RISCV_CALL_PLT, symbol, addend);
        pair.iter().for_each(|inst| self.put(inst.encode(), 4));
    }

    #[inline]
    fn is_listed_in_quotes(&mut self, symbol: Symbol) -> bool {
        let start = self.code.bytes.len();
        let Some(mut text) = self.stream.text() else { return false };
        text.symbol(symbol);
        self.code.bytes.drain(start..).next() == Some(b'"')
    }

    /// Writes the `auipc` for `high`, and gives the reference for the instruction that adds the rest.
    pub fn relative(&mut self, reg: Reg, high: Reference) -> Reference {
        let label = self.here();
        self.inst(&Inst::new(Opcode::AUIPC, [reg], 0).with(high));
        Modifier::RelativeLow.of(label.symbol(), 0)
    }

    #[inline]
    pub fn load_integer(&mut self, reg: Reg, value: i64) {
        if is_i12(value) {
            return self.op(Opcode::ADDI, [reg, ZERO], value as i32);
        }
        load_sequence(reg, value, self.features).for_each(|inst| self.inst(&inst));
    }

    /// A base and an offset of twelve bits for `base + offset`. It may take the scratch register.
    #[inline]
    pub fn within_reach(&mut self, base: Reg, offset: i32) -> (Reg, i32) {
        if is_i12(offset.into()) {
            return (base, offset);
        }
        let step = offset.clamp(-2048, 2032);
        if is_i12((offset - step).into()) {
            self.op(Opcode::ADDI, [SCRATCH, base], step);
            return (SCRATCH, offset - step);
        }
        self.op(Opcode::LUI, [SCRATCH], high_part(offset.into()));
        self.op(Opcode::ADD, [SCRATCH, SCRATCH, base], 0);
        (SCRATCH, low_part(offset.into()))
    }

    /// Sets `to` to `from + offset`, in one step as far as `to` is concerned.
    #[inline]
    pub fn add_offset(&mut self, to: Reg, from: Reg, offset: i32) {
        if to != from || offset != 0 {
            let (base, offset) = self.within_reach(from, offset);
            self.op(Opcode::ADDI, [to, base], offset);
        }
    }

    /// A load or store at any offset.
    #[inline]
    pub fn access(&mut self, opcode: Opcode, reg: Reg, base: Reg, offset: i32) {
        let (base, offset) = self.within_reach(base, offset);
        self.inst(&Inst::access(opcode, reg, base, offset));
    }

    /// Completes the code. Every label in use must be bound by now.
    pub fn finish(self) {
        self.stream.finish::<RiscVForms>();
    }
}
