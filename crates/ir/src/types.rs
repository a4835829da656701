//! The types of values. A type describes itself, so that no thread needs a shared table.

use std::fmt;

/// What a scalar, or each lane of a vector, is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    Void,
    Int,
    /// IEEE 754 binary16, 32, 64 or 128, or the x87's 80-bit format: the width tells which.
    Float,
    BFloat,
}

/// Bits 0 to 23 hold the element's width, 24 and 25 its kind, 31 the scalable mark, and the rest the lane count.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Type(u64);

const WIDTH_MASK: u64 = (1 << 24) - 1;
const SCALABLE: u64 = 1 << 31;

impl Type {
    pub const VOID: Self = Self(0);
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const I128: Self = Self::int(128);
    pub const F16: Self = Self::float(16);
    pub const BF16: Self = Self::scalar(Kind::BFloat, 16);
    pub const F32: Self = Self::float(32);
    pub const F64: Self = Self::float(64);
    pub const F80: Self = Self::float(80);
    pub const F128: Self = Self::float(128);

    #[inline]
    const fn scalar(kind: Kind, bits: u32) -> Self {
        debug_assert!(bits as u64 <= WIDTH_MASK);
        Self((kind as u64) << 24 | bits as u64)
    }

    #[inline]
    pub const fn int(bits: u32) -> Self {
        Self::scalar(Kind::Int, bits)
    }

    #[inline]
    pub const fn float(bits: u32) -> Self {
        Self::scalar(Kind::Float, bits)
    }

    /// A fixed-length vector of this type's element.
    #[inline]
    pub const fn vector(self, lanes: u32) -> Self {
        Self(self.element().0 | (lanes as u64) << 32)
    }

    /// A vector of `lanes` times `vscale` of this type's element.
    #[inline]
    pub const fn scalable_vector(self, lanes: u32) -> Self {
        Self(self.vector(lanes).0 | SCALABLE)
    }

    /// A vector of `lanes` of this type's element, which is scalable if this type is.
    #[inline]
    pub const fn with_lanes(self, lanes: u32) -> Self {
        Self(self.vector(lanes).0 | self.0 & SCALABLE)
    }

    #[inline]
    pub const fn kind(self) -> Kind {
        match (self.0 >> 24) & 3 {
            0 => Kind::Void,
            1 => Kind::Int,
            2 => Kind::Float,
            _ => Kind::BFloat,
        }
    }

    /// The width of the scalar, or of one lane.
    #[inline]
    pub const fn bits(self) -> u32 {
        (self.0 & WIDTH_MASK) as u32
    }

    /// The lane count, which is 1 for a scalar and the minimum for a scalable vector.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { (self.0 >> 32) as u32 } else { 1 }
    }

    #[inline]
    pub const fn total_bits(self) -> u64 {
        self.bits() as u64 * self.lanes() as u64
    }

    /// The bytes that a store writes. Lanes are packed without padding.
    #[inline]
    pub const fn store_bytes(self) -> u64 {
        self.total_bits().div_ceil(8)
    }

    #[inline]
    pub const fn element(self) -> Self {
        Self(self.0 & (SCALABLE - 1))
    }

    /// The same shape with another element.
    #[inline]
    pub const fn with_element(self, element: Self) -> Self {
        Self(self.0 & !(SCALABLE - 1) | element.element().0)
    }

    /// The same shape with integer elements of `bits`.
    #[inline]
    pub const fn with_int_bits(self, bits: u32) -> Self {
        self.with_element(Self::int(bits))
    }

    /// The integer type of the same shape and width.
    #[inline]
    pub const fn as_int(self) -> Self {
        self.with_int_bits(self.bits())
    }

    /// The type of a comparison's result.
    #[inline]
    pub const fn as_bool(self) -> Self {
        self.with_int_bits(1)
    }

    #[inline]
    pub const fn is_void(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 >> 32 != 0
    }

    #[inline]
    pub const fn is_scalable(self) -> bool {
        self.0 & SCALABLE != 0
    }

    /// Whether the scalar, or each lane, is an integer.
    #[inline]
    pub const fn is_int(self) -> bool {
        matches!(self.kind(), Kind::Int)
    }

    /// Whether the scalar, or each lane, is a float.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float | Kind::BFloat)
    }

    #[inline]
    pub const fn is_scalar_int(self) -> bool {
        self.0 >> 24 == Kind::Int as u64
    }

    /// The low `bits()` ones, or all 64 for a wider element.
    #[inline]
    pub const fn mask(self) -> u64 {
        if self.bits() >= 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    /// Reads the low `bits()` of `value` as a signed number. The element has at most 64 bits.
    #[inline]
    pub const fn sign_extend(self, value: u64) -> i64 {
        let unused = 64 - self.bits();
        ((value << unused) as i64) >> unused
    }

    /// The 64-bit words that one lane of a constant takes.
    #[inline]
    pub const fn lane_words(self) -> usize {
        self.bits().div_ceil(64) as usize
    }

    /// A number that is different for each type.
    #[inline]
    pub const fn key(self) -> u64 {
        self.0
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_vector() {
            write!(f, "{}v{}", if self.is_scalable() { "nx" } else { "" }, self.lanes())?;
        }
        match self.kind() {
            Kind::Void => f.write_str("void"),
            Kind::Int => write!(f, "i{}", self.bits()),
            Kind::Float => write!(f, "f{}", self.bits()),
            Kind::BFloat => f.write_str("bf16"),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
