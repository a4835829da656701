//! The vector extension: what a type is to the machine, and what an instruction asks of `vtype` and `vl`.

mod control;
mod demand;
pub mod intrinsics;
pub(crate) mod modes;
pub(crate) mod segments;

use lowr_codegen::mir::Class;
use lowr_ir::Type;

use crate::features::Features;
use crate::registers::{MASK, VECTOR_1};

pub(crate) use control::{Control, Extent, Keeps};

/// The bits of a register for each unit of `vscale`.
pub const BLOCK_BITS: u32 = 64;

pub mod csr {
    pub const FRM: i32 = 0x002;
    pub const VXRM: i32 = 0x00a;
    pub const VL: i32 = 0xc20;
    pub const VLENB: i32 = 0xc22;
}

/// SEW and LMUL. Types of one lane count have one ratio of the two, and thereby one VLMAX.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape(u8);

impl Shape {
    /// From SEW and SEW/LMUL.
    #[inline]
    pub const fn new(bits: u32, ratio: u32) -> Self {
        Self(((bits.ilog2() - 3) << 3 | ratio.ilog2()) as u8)
    }

    /// The shape of the least group that holds a vector. A mask counts as bytes.
    #[inline]
    pub fn of(ty: Type, features: Features) -> Self {
        let room = if ty.is_scalable() { BLOCK_BITS } else { features.least_vlen() };
        Self::new(ty.bits().max(8), (room / ty.lanes().next_power_of_two()).clamp(1, features.elen()))
    }

    /// From the fields `vsew` and `vlmul`, if they are not reserved.
    pub fn from_vtype(bits: u64) -> Option<Self> {
        let (width, group) = (bits >> 3 & 7, (bits as i8) << 5 >> 5);
        let ratio_log2 = width as i8 + 3 - group;
        (width < 4 && group != -4 && ratio_log2 <= 6).then(|| Self::new(8 << width, 1 << ratio_log2))
    }

    /// SEW.
    #[inline]
    pub const fn bits(self) -> u32 {
        8 << self.width_index()
    }

    /// 0 for bytes, up to 3.
    #[inline]
    pub const fn width_index(self) -> u32 {
        self.0 as u32 >> 3
    }

    #[inline]
    pub const fn ratio(self) -> u32 {
        1 << (self.0 & 7)
    }

    /// The registers of a group.
    #[inline]
    pub const fn registers(self) -> u32 {
        self.bits().div_ceil(self.ratio())
    }

    /// As many elements of another width.
    #[inline]
    pub const fn with_bits(self, bits: u32) -> Self {
        Self::new(bits, self.ratio())
    }

    /// The class of a group.
    #[inline]
    pub const fn class(self) -> Class {
        Class(VECTOR_1.0 + self.registers().ilog2() as u8)
    }

    /// The lane count of a scalable type of this shape.
    #[inline]
    pub const fn lanes_per_block(self) -> u32 {
        BLOCK_BITS / self.ratio()
    }

    /// VLMAX at the least VLEN.
    #[inline]
    pub fn least_lanes(self, features: Features) -> u32 {
        features.least_vlen() / self.ratio()
    }

    #[inline]
    pub fn is_available(self, features: Features) -> bool {
        self.bits().max(self.ratio()) <= features.elen() && self.registers() <= 8
    }

    /// The immediate of `vsetvli`.
    pub(crate) fn vtype(self, keeps: Keeps) -> i32 {
        let group = (self.bits().ilog2() as i32 - self.ratio().ilog2() as i32) & 7;
        i32::from((!keeps).bits()) << 6 | (self.width_index() as i32) << 3 | group
    }
}

/// The class of a vector that fits a group.
#[inline]
pub fn class(ty: Type, features: Features) -> Class {
    if ty.bits() == 1 { MASK } else { Shape::of(ty, features).class() }
}

impl Features {
    /// The widest element, or 0 without vectors.
    #[inline]
    pub const fn elen(self) -> u32 {
        match () {
            _ if self.contains(Self::ZVE64X) => 64,
            _ if self.contains(Self::ZVE32X) => 32,
            _ => 0,
        }
    }

    /// The fewest bits that a vector register may have.
    #[inline]
    pub const fn least_vlen(self) -> u32 {
        let lengths = self.bits() >> Self::ZVL64B.bits().trailing_zeros();
        32 << (lengths & 0x7ff).trailing_ones()
    }

    /// Adds what `vscale_range` tells. A range that the extensions rule out has no effect, since no processor runs it.
    pub(crate) fn with_vscale(mut self, least_log2: u8, is_exact: bool) -> Self {
        const MOST_LOG2: u8 = 10;
        if self.elen() != 0 && least_log2 <= MOST_LOG2 && (least_log2 != 0 || is_exact) {
            self |= Self::from_bits_retain(((2 << least_log2) - 1) * Self::ZVL64B.bits());
            self.set(Self::EXACT_VLEN, is_exact && self.least_vlen() == BLOCK_BITS << least_log2);
        }
        self
    }

    /// Whether one group, or one mask register, holds a vector of this type.
    pub fn holds_vector(self, ty: Type) -> bool {
        let room = if ty.is_scalable() { BLOCK_BITS } else { self.least_vlen() };
        let has_element = ty.bits() == 1 || ty.bits().is_power_of_two() && (8..=self.elen()).contains(&ty.bits());
        self.elen() != 0
            && ty.is_vector()
            && has_element
            && u64::from(ty.lanes()) * u64::from(ty.bits().max(8)) <= 8 * u64::from(room)
            && (!ty.is_scalable() || ty.lanes().is_power_of_two() && ty.lanes() * self.elen() >= BLOCK_BITS)
    }
}
