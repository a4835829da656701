//! Banks, and sets of real registers.

use std::ops::{BitAnd, BitOr, Range, Sub};

use crate::isa::reg;

pub const NO_REG: u16 = u16::MAX;
const WORDS: usize = reg::LIMIT as usize / 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    Scalar,
    Vector,
    Accumulator,
    /// scc. Whatever reads it is glued to what wrote it, so it needs no allocation.
    Flag,
}

impl Bank {
    /// Scalars come first, since they spill into VGPRs.
    pub const ALLOCATED: [Self; 3] = [Self::Scalar, Self::Vector, Self::Accumulator];

    #[inline]
    pub fn of(reg: u16) -> Self {
        Self::ALLOCATED[usize::from(reg >> 8)]
    }

    #[inline]
    pub fn first_register(self) -> u16 {
        (self as u16) << 8
    }

    pub fn registers(self) -> RegSet {
        RegSet(std::array::from_fn(|word| if word / 4 == self as usize { u64::MAX } else { 0 }))
    }
}

impl std::fmt::Display for Bank {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(["SGPR", "VGPR", "AGPR", "flag"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet([u64; WORDS]);

impl RegSet {
    pub fn range(regs: Range<u16>) -> Self {
        let below = |end: u16, word: usize| match usize::from(end).saturating_sub(64 * word) {
            64.. => u64::MAX,
            count => (1 << count) - 1,
        };
        Self(std::array::from_fn(|word| below(regs.end, word) & !below(regs.start, word)))
    }

    #[inline]
    pub fn contains(&self, reg: u16) -> bool {
        self.0.get(usize::from(reg / 64)).is_some_and(|word| word >> (reg % 64) & 1 != 0)
    }

    #[inline]
    pub fn insert(&mut self, reg: u16) {
        self.0[usize::from(reg / 64)] |= 1 << (reg % 64);
    }

    pub fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = u16> + use<> {
        (0..).zip(self.0).flat_map(|(index, mut word): (u16, u64)| {
            std::iter::from_fn(move || {
                let reg = (word != 0).then(|| 64 * index + word.trailing_zeros() as u16)?;
                word &= word - 1;
                Some(reg)
            })
        })
    }
}

impl FromIterator<u16> for RegSet {
    fn from_iter<I: IntoIterator<Item = u16>>(regs: I) -> Self {
        let mut set = Self::default();
        regs.into_iter().for_each(|reg| set.insert(reg));
        set
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $combine:expr;)*) => {
        $(impl $operator for RegSet {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                let combine: fn(u64, u64) -> u64 = $combine;
                Self(std::array::from_fn(|word| combine(self.0[word], other.0[word])))
            }
        })*
    };
}

operators! {
    BitAnd bitand |one, other| one & other;
    BitOr bitor |one, other| one | other;
    Sub sub |one, other| one & !other;
}

/// What the allocator may hand out. It also uses vcc for masks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    pub usable: RegSet,
    /// Those that the function must save before it uses them.
    pub preserved: RegSet,
}
