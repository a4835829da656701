//! A value as the interpreter holds it.

use std::fmt;
use std::sync::Arc;

use num_bigint::{BigInt, BigUint};

use super::{Fault, float, undefined};
use crate::{Function, Inst, Type};

pub(super) fn ones(width: u32) -> BigUint {
    (BigUint::from(1u8) << width) - 1u8
}

pub(super) fn is_zero(number: &BigUint) -> bool {
    number.bits() == 0
}

pub(super) fn low_u128(number: &BigUint) -> u128 {
    number.iter_u64_digits().take(2).enumerate().map(|(index, word)| u128::from(word) << (64 * index)).sum()
}

/// Reads `width` bits as two's complement.
pub(super) fn signed(bits: &BigUint, width: u32) -> BigInt {
    BigInt::from(bits.clone()) - (BigInt::from(u8::from(bits.bit(u64::from(width) - 1))) << width)
}

/// The low `width` bits of the two's complement.
pub(super) fn wrap(number: &BigInt, width: u32) -> BigUint {
    (number & BigInt::from(ones(width))).into_parts().1
}

/// A scalar, one lane of a vector, or a run of memory.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Lane {
    /// Zero where undefined.
    pub bits: BigUint,
    /// All ones for poison.
    pub undefined: BigUint,
    pub poison: bool,
}

impl Lane {
    pub fn new(bits: impl Into<BigUint>) -> Self {
        Self { bits: bits.into(), ..Self::default() }
    }

    pub fn partly(bits: BigUint, undefined: BigUint) -> Self {
        Self { bits: (bits | &undefined) ^ &undefined, undefined, poison: false }
    }

    pub fn undefined(width: u32) -> Self {
        Self { undefined: ones(width), ..Self::default() }
    }

    pub fn poison(width: u32) -> Self {
        Self { poison: true, ..Self::undefined(width) }
    }

    /// `None` stands for poison.
    pub fn or_poison(bits: Option<BigUint>, width: u32) -> Self {
        bits.map_or_else(|| Self::poison(width), Self::new)
    }

    pub fn is_defined(&self) -> bool {
        is_zero(&self.undefined)
    }

    /// Poison decays into undefined bits.
    pub fn field(&self, offset: u64, width: u32) -> Self {
        let mask = ones(width);
        Self { bits: (&self.bits >> offset) & &mask, undefined: (&self.undefined >> offset) & mask, poison: false }
    }

    /// Fills a field that is still zero.
    pub fn deposit(&mut self, offset: u64, field: &Self) {
        self.bits |= &field.bits << offset;
        self.undefined |= &field.undefined << offset;
    }

    /// The number that `purpose` depends on, saturated to a word.
    pub fn word(&self, purpose: &str) -> Result<u64, Fault> {
        if !self.is_defined() {
            return undefined(format!("{purpose} depends on poison or undefined bits"));
        }
        Ok(u64::try_from(&self.bits).unwrap_or(u64::MAX))
    }
}

/// A scalar or a vector, of which any part may be poison or undefined.
#[derive(Clone, PartialEq, Eq)]
pub struct Datum {
    ty: Type,
    pub(super) lanes: Arc<[Lane]>,
}

impl Datum {
    /// A scalar, or a vector of equal lanes, from the low bits of `bits`.
    pub fn new(ty: Type, bits: u128) -> Self {
        Self::splat(ty, &Lane::new(BigUint::from(bits) & ones(ty.bits())))
    }

    /// The value that a load gives from `bytes`, followed by zeros.
    pub fn from_bytes(ty: Type, bytes: &[u8]) -> Self {
        Self::unpack(ty, &Lane::new(BigUint::from_bytes_le(bytes)))
    }

    pub fn undefined(ty: Type) -> Self {
        Self::splat(ty, &Lane::undefined(ty.bits()))
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    /// The packed lanes and zero padding, if every bit is defined.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        let packed = self.pack();
        packed.is_defined().then(|| padded_bytes(&packed.bits, self.ty.store_bytes()))
    }

    /// The low bits of the packed lanes, if every bit is defined.
    pub fn to_u128(&self) -> Option<u128> {
        let packed = self.pack();
        packed.is_defined().then(|| low_u128(&packed.bits))
    }

    /// Whether this may stand for `source`: it has every bit that `source` defines. In a float, any NaN is as another.
    pub fn refines(&self, source: &Self) -> bool {
        let is_nan = |lane: &Lane| self.ty.is_float() && lane.is_defined() && float::is_nan(self.ty, &lane.bits);
        let refines = |(lane, source): (&Lane, &Lane)| {
            let hidden = Lane::partly(lane.bits.clone(), &lane.undefined | &source.undefined);
            source.poison || !lane.poison && hidden == *source || is_nan(lane) && is_nan(source)
        };
        self.ty == source.ty && self.lanes.iter().zip(source.lanes.iter()).all(refines)
    }

    pub(super) fn from_lanes(ty: Type, lanes: impl IntoIterator<Item = Lane>) -> Self {
        Self { ty, lanes: lanes.into_iter().collect() }
    }

    pub(super) fn splat(ty: Type, lane: &Lane) -> Self {
        Self::from_lanes(ty, (0..ty.lanes()).map(|_| lane.clone()))
    }

    pub(super) fn constant(function: &Function, inst: &Inst) -> Self {
        let lane = |lane| {
            let words = (0..inst.ty.lane_words()).map(|word| function.constant_word(inst, lane, word));
            Lane::new(BigUint::new(words.flat_map(|word| [word as u32, (word >> 32) as u32]).collect()))
        };
        Self::from_lanes(inst.ty, (0..inst.ty.lanes() as usize).map(lane))
    }

    /// A scalar stands for every lane.
    pub(super) fn lane(&self, index: usize) -> &Lane {
        &self.lanes[if self.ty.is_vector() { index } else { 0 }]
    }

    pub(super) fn word(&self, purpose: &str) -> Result<u64, Fault> {
        self.lanes[0].word(purpose)
    }

    /// The lanes side by side, the first lowest.
    pub(super) fn pack(&self) -> Lane {
        let mut packed = Lane::default();
        (0..).zip(self.lanes.iter()).for_each(|(index, lane)| packed.deposit(index * u64::from(self.ty.bits()), lane));
        packed
    }

    pub(super) fn unpack(ty: Type, packed: &Lane) -> Self {
        let offsets = (0..u64::from(ty.lanes())).map(|index| index * u64::from(ty.bits()));
        Self::from_lanes(ty, offsets.map(|offset| packed.field(offset, ty.bits())))
    }
}

pub(super) fn padded_bytes(number: &BigUint, size: u64) -> Vec<u8> {
    let mut bytes = number.to_bytes_le();
    bytes.resize(size as usize, 0);
    bytes
}

impl fmt::Debug for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { poison: true, .. } => f.write_str("poison"),
            _ if self.is_defined() => write!(f, "{:#x}", self.bits),
            _ => write!(f, "{:#x} but undefined in {:#x}", self.bits, self.undefined),
        }
    }
}

impl fmt::Debug for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.ty, self.lanes)
    }
}
