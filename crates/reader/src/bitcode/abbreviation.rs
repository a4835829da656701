//! Abbreviations, which state how the fields of a record are encoded.

use super::bits::Bits;
use super::stream::{Record, checked_count};
use crate::Result;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// Literals take no bits, so without a bound a short file could describe a vast number of fields.
const MAX_FIELDS: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Char6,
}

impl Scalar {
    fn define(bits: &mut Bits) -> Option<Self> {
        const FIXED: u64 = 1;
        const VARIABLE: u64 = 2;
        const CHARACTER: u64 = 4;
        if bits.fixed(1) == 1 {
            return Some(Self::Literal(bits.variable(8)));
        }
        let encoding = bits.fixed(3);
        if encoding == CHARACTER {
            return Some(Self::Char6);
        }
        match (encoding, bits.variable(5)) {
            (FIXED | VARIABLE, 0) => Some(Self::Literal(0)),
            (FIXED, width @ ..=32) => Some(Self::Fixed(width as u32)),
            (VARIABLE, width @ 2..=32) => Some(Self::Variable(width as u32)),
            _ => None,
        }
    }

    #[inline(always)]
    fn read(self, bits: &mut Bits) -> u64 {
        match self {
            Self::Literal(value) => value,
            Self::Fixed(width) => bits.fixed(width),
            Self::Variable(6) => bits.narrow_variable(6),
            Self::Variable(8) => bits.narrow_variable(8),
            Self::Variable(width) => bits.variable(width),
            Self::Char6 => CHAR6[bits.fixed(6) as usize].into(),
        }
    }

    #[inline(always)]
    fn fill(self, bits: &mut Bits, values: &mut [u64]) {
        match self {
            Self::Variable(6) => bits.fill_variable6(values),
            Self::Fixed(width) => bits.fill_fixed(width, values),
            _ => values.fill_with(|| self.read(bits)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tail {
    None,
    Array(Scalar),
    Blob,
}

#[derive(Clone)]
pub struct Abbreviation {
    pub code: Scalar,
    pub fields: Vec<Scalar>,
    pub tail: Tail,
}

impl Abbreviation {
    pub fn define(bits: &mut Bits, end: usize) -> Option<Self> {
        const ARRAY: u64 = 3 << 1;
        const BLOB: u64 = 5 << 1;
        let count = Some(bits.variable(5)).filter(|count| (1..=MAX_FIELDS).contains(count))?;
        let (code, mut fields, mut tail) = (Scalar::define(bits)?, Vec::new(), Tail::None);
        let takes_bits = |element: &Scalar| !matches!(element, Scalar::Literal(_));
        for left in (1..count).rev() {
            if matches!((bits.peek() & 15, left), (ARRAY, 2) | (BLOB, 1)) {
                tail = if bits.fixed(4) == BLOB {
                    Tail::Blob
                } else {
                    Tail::Array(Scalar::define(bits).filter(takes_bits)?)
                };
                break;
            }
            fields.push(Scalar::define(bits)?);
        }
        (bits.position <= end).then_some(Self { code, fields, tail })
    }

    /// Reads a record and returns its code.
    #[inline(always)]
    pub fn read(&self, bits: &mut Bits, end: usize, record: &mut Record) -> Result<u64> {
        let code = self.code.read(bits);
        for (slot, field) in record.slots(0, self.fields.len()).iter_mut().zip(&self.fields) {
            *slot = field.read(bits);
        }
        match self.tail {
            Tail::None => {}
            Tail::Array(element) => {
                let count = checked_count(bits.variable(6), bits, end)?;
                element.fill(bits, record.slots(self.fields.len(), self.fields.len() + count));
            }
            Tail::Blob => {
                let length = checked_count(bits.variable(6), bits, end)?;
                bits.align_to_word();
                record.blob = (bits.position / 8, bits.position / 8 + length);
                bits.position += length * 8;
                bits.align_to_word();
            }
        }
        Ok(code)
    }
}
