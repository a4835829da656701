//! What a processor allows: the questions that a selector asks.

use std::ops::RangeInclusive;

use super::{Flags, Format, Kind, Operand, Role, Type, Unit, op, row};
use crate::features::Generation::*;
use crate::features::{Chip, Features};

/// The inline constants from 240 on, in pairs of either sign and then 1/2π: as an f16, a bf16, an f32 and an f64.
const INLINE_FLOATS: [[u64; 5]; 4] = [
    [0x3800, 0x3c00, 0x4000, 0x4400, 0x3118],
    [0x3f00, 0x3f80, 0x4000, 0x4080, 0x3e22],
    [0x3f00_0000, 0x3f80_0000, 0x4000_0000, 0x4080_0000, 0x3e22_f983],
    [0x3fe << 52, 0x3ff << 52, 0x400 << 52, 0x401 << 52, 0x3fc4_5f30_6dc9_c882],
];

/// The 32 bits that stand for a constant that is not inline, if any do. A 64-bit integer must be below 2³¹, as
/// instructions differ in how they extend it.
#[inline]
pub fn literal(bits: u64, ty: Type) -> Option<u32> {
    match ty {
        Type::B64 => (bits < 1 << 31).then_some(bits as u32),
        Type::F64 => (bits as u32 == 0).then_some((bits >> 32) as u32),
        Type::PackedB32 | Type::PackedF32 => None,
        _ if ty.is_16_bit() => Some(bits as u32 & 0xffff),
        _ => Some(bits as u32),
    }
}

/// The modifiers that a VALU instruction takes. The masks have a bit for each source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Accepted {
    /// Also `neg_hi`, for packed instructions.
    pub neg: u8,
    pub abs: u8,
    /// Bit 3 is for the result. Also `op_sel_hi_flip`, for packed instructions.
    pub op_sel: u8,
    pub clamp: bool,
    pub omod: bool,
}

impl Chip {
    /// Whether the encoder takes `op`, as it is or as its swapped partner.
    #[inline]
    pub fn exists(&self, op: u16) -> bool {
        self.format(op) != Format::Absent || row(op).swapped().is_some_and(|op| self.format(op) != Format::Absent)
    }

    /// The shortest format of `op`.
    #[inline]
    pub fn format(&self, op: u16) -> Format {
        row(op).encoding(self).format
    }

    /// Whether `op` has a VOP1, VOP2 or VOPC form. That takes a literal on every processor, as its first source.
    #[inline]
    pub fn has_short_form(&self, op: u16) -> bool {
        self.format(op).is_short_valu()
    }

    /// The number of a constant among the sources, if it is inline. The bits beyond those of `ty` do not count.
    #[inline]
    pub fn inline_code(&self, bits: u64, ty: Type) -> Option<u16> {
        let (value, column) = match ty {
            Type::B64 | Type::F64 => (bits as i64, 3),
            Type::B16 | Type::F16 => (i64::from(bits as i16), 0),
            Type::Bf16 => (i64::from(bits as i16), 1),
            Type::PackedF16 => (i64::from(bits as i32), 0),
            Type::PackedBf16 => (i64::from(bits as i32), 1),
            _ => (i64::from(bits as i32), 2),
        };
        match value {
            0..=64 => Some(128 + value as u16),
            -16..0 => Some((192 - value) as u16),
            // Before gfx8 an f16 is converted from a 32-bit operand.
            _ if ty == Type::B16 || (column == 0 && self.generation < Gfx8) => None,
            _ => {
                let width = if ty.is_16_bit() { 16 } else { 32 << (column / 3) };
                let (bits, sign) = (bits & u64::MAX >> (64 - width), [15, 15, 31, 63][column]);
                let index = INLINE_FLOATS[column].iter().position(|&float| float == bits & !(1 << sign))? as u16;
                let code = 240 + 2 * index + (bits >> sign & 1) as u16;
                (code < 248 || code == 248 && self.has(Features::INV_2PI)).then_some(code)
            }
        }
    }

    /// Whether a source of type `ty` has this constant for free. A pair of 32 bits is given as its one repeated half.
    #[inline]
    pub fn is_inline(&self, bits: u64, ty: Type) -> bool {
        self.inline_code(bits, ty).is_some()
    }

    /// Whether a pair of 16-bit halves repeats an inline constant. That too is free in the `V_PK_*` instructions.
    #[inline]
    pub fn is_inline_splat(&self, bits: u32, ty: Type) -> bool {
        let half = match ty {
            Type::PackedF16 => Type::F16,
            Type::PackedB16 => Type::B16,
            _ => return false,
        };
        bits >> 16 == bits & 0xffff && self.is_inline(bits.into(), half)
    }

    /// How many different SGPRs and literals a VALU instruction may read. A mask counts, and so do an implicit vcc and
    /// an implicit m0. `v_writelane_b32` may have m0 as its lane beyond the limit.
    #[inline]
    pub fn constant_bus_limit(&self, op: u16) -> u32 {
        if self.generation < Gfx10 || row(op).has(Flags::ONE_SCALAR) { 1 } else { 2 }
    }

    /// Whether any source of `op` that takes constants may be a literal, whatever the modifiers but DPP and SDWA.
    /// An instruction has at most one literal, which several sources may share.
    #[inline]
    pub fn takes_literal_anywhere(&self, op: u16) -> bool {
        match row(op).unit {
            Unit::Salu | Unit::Branch => true,
            Unit::Valu | Unit::Transcendental => {
                self.generation >= Gfx10 && !matches!(op, op::V_READLANE_B32 | op::V_WRITELANE_B32)
            }
            _ => false,
        }
    }

    /// Whether the first result of `op` must overlap no source. It may still be exactly a tied source or an addend.
    #[inline]
    pub fn is_early_clobber(&self, op: u16) -> bool {
        let row = row(op);
        match row.operands().first() {
            Some(result) if row.unit == Unit::Matrix => row.has(Flags::WMMA) || result.dwords(self) > 4,
            // After a page fault the load runs again, and may have written a part of its result.
            Some(result) if row.unit == Unit::Smem => {
                result.dwords(self) > 1 && self.has(Features::XNACK_SUPPORT | Features::XNACK)
            }
            _ if matches!(op, op::V_MAD_U64_U32 | op::V_MAD_I64_I32) => self.has(Features::MAD_INTRA_FORWARD_BUG),
            result => result.is_some_and(|result| result.role == Role::EarlyResult),
        }
    }

    /// The modifiers of the VOP3 or VOP3P form of `op`.
    pub fn accepted(&self, op: u16) -> Accepted {
        let (row, format, none) = (row(op), self.format(op), Accepted::default());
        if !row.unit.is_valu() || row.has(Flags::SHORT) || row.results == 0 || format == Format::Vintrp {
            return none;
        }
        let result = row.operands()[0];
        let mask = |test: fn(Type) -> bool| {
            let sources = row.sources().iter().take(3).enumerate().filter(|(_, source)| source.role == Role::Source);
            sources.fold(0, |mask, (index, source)| mask | u8::from(test(source.ty)) << index)
        };
        let (all, floats, clamp) = (mask(|_| true), mask(Type::is_float), row.has(Flags::CLAMPS));
        if format == Format::Vop3p {
            let is_sparse = row.tied().is_some();
            return match row.unit {
                Unit::Matrix if row.has(Flags::WMMA) => {
                    let has_halves = self.generation == Gfx11 && matches!(row.sources()[2].ty, Type::F16 | Type::B16);
                    let keys = if self.is_wave64() { 3 } else { 1 };
                    let op_sel = if is_sparse { keys >> u8::from(op == op::V_SWMMAC_I32_16X16X64_IU4) } else { 0 };
                    let op_sel = if op == op::V_SWMMAC_I32_16X16X32_IU4 { 1 } else { op_sel };
                    let neg = if clamp {
                        3
                    } else if row.name().ends_with('8') {
                        0
                    } else {
                        3
                    };
                    let neg = neg | (4 * u8::from(!clamp && !is_sparse));
                    Accepted { neg, op_sel: op_sel | (4 * u8::from(has_halves)), clamp, ..none }
                }
                Unit::Matrix => Accepted { op_sel: 3 * u8::from(row.sources().len() == 5), ..none },
                _ if row.has(Flags::PLAIN) => none,
                _ if row.has(Flags::MIXES) => Accepted { neg: 7, abs: 7, op_sel: 7, clamp: true, omod: false },
                _ if row.has(Flags::DOT) => {
                    let has_halves = mask(|ty| ty != Type::B32) & 1 != 0;
                    Accepted {
                        neg: if matches!(op, op::V_DOT4_I32_IU8 | op::V_DOT8_I32_IU4) { 3 } else { floats },
                        op_sel: 3 * u8::from(has_halves && self.generation < Gfx11 && !self.has(Features::GFX940)),
                        clamp: clamp || floats == 7,
                        ..none
                    }
                }
                _ => Accepted { neg: floats, op_sel: all, clamp: clamp || floats != 0, ..none },
            };
        }
        let is_float = matches!(result.ty, Type::F16 | Type::F32 | Type::F64)
            && !row.has(Flags::DOT | Flags::BYTES)
            && op != op::V_CVT_F32_BF16;
        let has_op_sel = format == Format::Vop3 && result.kind == Kind::Vgpr && !row.has(Flags::LEGACY);
        let halves = mask(Type::is_16_bit) | (8 * u8::from(result.ty.is_16_bit()));
        let op_sel = match op {
            op::V_CVT_PK_F32_FP8 | op::V_CVT_PK_F32_BF8 => u8::from(self.generation == Gfx12),
            op::V_CVT_F32_FP8 | op::V_CVT_F32_BF8 if self.generation < Gfx12 => 0,
            op::V_CVT_PK_FP8_F32 | op::V_CVT_PK_BF8_F32 | op::V_CVT_SR_F16_F32 | op::V_CVT_SR_BF16_F32 => 8,
            op::V_MUL_LO_U16..=op::V_XOR_B16 if self.generation >= Gfx11 => 0,
            _ if row.has(Flags::BYTES | Flags::PERMUTES) => 3,
            _ if row.has(Flags::SELECTS) && row.tied().is_none() => 3,
            _ if row.has(Flags::SELECTS) => all | 8 | (4 * u8::from(row.name().contains("_pk_fp4"))),
            _ if row.has(Flags::INTERPOLATES) => 1,
            _ if format == Format::Vinterp || has_op_sel && self.generation >= Gfx9 => halves,
            _ => 0,
        };
        let neg = if row.has(Flags::NEGATES) { 3 } else { floats };
        let neg = if row.operands().iter().any(|operand| operand.dwords(self) > 4) { 0 } else { neg };
        Accepted {
            neg,
            abs: if row.results == 2 || format == Format::Vinterp { 0 } else { neg },
            op_sel,
            clamp: is_float || clamp && self.generation >= Gfx8,
            omod: is_float && format != Format::Vinterp && (result.ty != Type::F16 || !has_op_sel),
        }
    }

    /// Whether `op` can read its first source from other lanes. Before gfx11 it must then fit VOP1 or VOP2.
    pub fn has_dpp(&self, op: u16) -> bool {
        let is_format = match self.format(op) {
            Format::Vop1 | Format::Vop2 => self.generation >= Gfx8,
            Format::Vopc | Format::Vop3 => self.generation >= Gfx11,
            Format::Vop3p => self.generation >= Gfx11 && (row(op).has(Flags::MIXES) || op == op::V_DOT2_F32_F16),
            _ => false,
        };
        is_format && self.has_plain_dwords(op)
    }

    /// Whether `op` can work on bytes and words of its operands.
    pub fn has_sdwa(&self, op: u16) -> bool {
        let is_format = (Gfx8..=Gfx10).contains(&self.generation) && self.has_short_form(op);
        is_format && row(op).tied().is_none() && (self.has_plain_dwords(op) || row(op).has(Flags::BYTES))
    }

    fn has_plain_dwords(&self, op: u16) -> bool {
        let is_dword = |operand: &Operand| operand.kind == Kind::Mask || operand.dwords(self) == 1;
        !row(op).has(Flags::PLAIN) && row(op).results != 0 && row(op).operands().iter().all(is_dword)
    }

    /// Whether the vector atomic `op`, if it exists, can return its old value, or do without.
    pub fn has_atomic_form(&self, op: u16, is_returning: bool) -> bool {
        match op {
            op::GLOBAL_ATOMIC_ADD_F32 | op::BUFFER_ATOMIC_ADD_F32 if is_returning => {
                self.has(Features::ATOMIC_FADD_RETURN)
            }
            op::GLOBAL_ATOMIC_PK_ADD_F16 | op::BUFFER_ATOMIC_PK_ADD_F16 if is_returning => {
                self.has(Features::ATOMIC_PK_ADD_F16_RETURN)
            }
            op::GLOBAL_ATOMIC_CSUB_U32 | op::BUFFER_ATOMIC_CSUB_U32 => is_returning || self.generation == Gfx12,
            _ => true,
        }
    }

    /// The operand of `s_waitcnt` for the counts of vmcnt, expcnt and lgkmcnt, which must fit.
    #[inline]
    pub fn waitcnt(&self, [vm, exp, lgkm]: [u32; 3]) -> u32 {
        match self.generation {
            Gfx11 | Gfx12 => vm << 10 | lgkm << 4 | exp,
            _ => vm & 15 | exp << 4 | lgkm << 8 | vm >> 4 << 14,
        }
    }

    /// The counts in an operand of `s_waitcnt`.
    #[inline]
    pub fn waitcnt_fields(&self, bits: u32) -> [u32; 3] {
        match self.generation {
            Gfx6 | Gfx7 | Gfx8 => [bits & 15, bits >> 4 & 7, bits >> 8 & 15],
            Gfx9 => [bits & 15 | bits >> 10 & 48, bits >> 4 & 7, bits >> 8 & 15],
            Gfx10 => [bits & 15 | bits >> 10 & 48, bits >> 4 & 7, bits >> 8 & 63],
            Gfx11 | Gfx12 => [bits >> 10 & 63, bits & 7, bits >> 4 & 63],
        }
    }

    /// The offsets, in bytes, that the memory instruction `op` can hold. They must be multiples of 4 for scalar loads
    /// before gfx8. Two LDS offsets have 8 bits each. Of the errata, only that of gfx10.1's flat accesses is counted.
    pub fn offsets(&self, op: u16) -> RangeInclusive<i32> {
        let (signed, unsigned) =
            (|bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1, |bits: u32| 0..=(1 << bits) - 1);
        let row = row(op);
        match (row.unit, self.generation) {
            (Unit::Smem, Gfx6) => 0..=1020,
            (Unit::Smem, Gfx7) => 0..=i32::MAX,
            (Unit::Smem, Gfx8) => unsigned(20),
            (Unit::Smem, generation) if row.sources().first().is_some_and(|base| base.dwords(self) == 4) => {
                unsigned(if generation == Gfx12 { 23 } else { 20 })
            }
            (Unit::Smem, Gfx9 | Gfx10 | Gfx11) => signed(21),
            (Unit::Lds, _) => unsigned(16),
            (Unit::Buffer, Gfx12) => unsigned(23),
            (Unit::Buffer, _) => unsigned(12),
            (Unit::Smem | Unit::Flat | Unit::Global | Unit::Scratch, Gfx12) => signed(24),
            (Unit::Flat, Gfx10) if !self.has(Features::FLAT_SEGMENT_OFFSET_BUG) => unsigned(11),
            (Unit::Flat, Gfx9 | Gfx11) => unsigned(12),
            (Unit::Global | Unit::Scratch, Gfx10) => signed(12),
            (Unit::Global | Unit::Scratch, _) => signed(13),
            _ => 0..=0,
        }
    }

    /// The most address operands of the image instruction `op`, and whether the last may then be a tuple.
    pub fn image_address_operands(&self, op: u16) -> (usize, bool) {
        match self.generation {
            Gfx10 => (5, false),
            Gfx12 if row(op).has(Flags::SAMPLES | Flags::MSAA) => (4, true),
            Gfx11 | Gfx12 => (5, true),
            _ => (1, true),
        }
    }
}
