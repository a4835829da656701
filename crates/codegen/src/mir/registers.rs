//! Physical registers, and the classes of them that values ask for.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

/// A register, in the target's numbering. The allocator prefers low numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub u8);

impl Reg {
    pub const COUNT: usize = 128;
    pub const NONE: Self = Self(u8::MAX);
    /// The operand is read from the stack slot that its instruction is anchored to.
    pub const SLOT: Self = Self(u8::MAX - 1);

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % Self::COUNT
    }

    /// Whether this is a real register.
    #[inline]
    pub const fn is_some(self) -> bool {
        (self.0 as usize) < Self::COUNT
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(pub u128);

impl RegSet {
    pub const EMPTY: Self = Self(0);

    pub const fn of(regs: &[Reg]) -> Self {
        match regs {
            [] => Self::EMPTY,
            [first, rest @ ..] => Self(1 << first.0 | Self::of(rest).0),
        }
    }

    /// `count` registers, fewer than 64, from `first` on.
    #[inline]
    pub const fn run(first: Reg, count: u32) -> Self {
        Self((((1u64 << count) - 1) as u128) << first.index())
    }

    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn len(self) -> u32 {
        self.0.count_ones()
    }

    #[inline]
    pub const fn contains(self, reg: Reg) -> bool {
        reg.is_some() && self.0 >> reg.index() & 1 != 0
    }

    #[inline]
    pub const fn first(self) -> Option<Reg> {
        if self.is_empty() { None } else { Some(Reg(self.0.trailing_zeros() as u8)) }
    }

    /// The registers from which `width` consecutive ones are in the set.
    #[inline]
    pub fn starts_of_runs(self, width: u8) -> Self {
        Self((1..width).fold(self.0, |starts, offset| starts & self.0 >> offset))
    }

    /// The part of the set that lies in `other`, or the whole if no part does.
    #[inline]
    pub fn preferring(self, other: Self) -> Self {
        if (self & other).is_empty() { self } else { self & other }
    }

    /// The set without `other`, or the whole if nothing would be left.
    #[inline]
    pub fn avoiding(self, other: Self) -> Self {
        self.preferring(Self(!other.0))
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let reg = self.first()?;
            self.0 &= self.0 - 1;
            Some(reg)
        })
    }
}

impl From<Reg> for RegSet {
    #[inline]
    fn from(reg: Reg) -> Self {
        debug_assert!(reg.is_some());
        Self(1 << reg.index())
    }
}

macro_rules! set_operator {
    ($operator:ident $method:ident $assignment:ident $assign:ident |$a:ident, $b:ident| $bits:expr) => {
        impl<T: Into<RegSet>> $operator<T> for RegSet {
            type Output = Self;

            #[inline]
            fn $method(self, other: T) -> Self {
                let ($a, $b) = (self.0, other.into().0);
                Self($bits)
            }
        }

        impl<T: Into<RegSet>> $assignment<T> for RegSet {
            #[inline]
            fn $assign(&mut self, other: T) {
                *self = self.$method(other);
            }
        }
    };
}

set_operator!(BitOr bitor BitOrAssign bitor_assign |a, b| a | b);
set_operator!(BitAnd bitand BitAndAssign bitand_assign |a, b| a & b);
set_operator!(Sub sub SubAssign sub_assign |a, b| a & !b);

/// Indexes `RegisterFile::classes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Class(pub u8);

/// A bank, a width and an alignment. An edge or a fixed operand never changes the width of a value.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClassInfo {
    /// Indexes `RegisterFile::banks`.
    pub bank: u8,
    /// The logarithm of the bytes that a copy or a spill moves of each register.
    pub size_log2: u8,
    /// Whether `vscale` multiplies those bytes.
    pub is_scalable: bool,
    /// How many consecutive registers a value takes, at most 32. An operand names the first.
    pub width: u8,
    /// The registers of the bank that may be the first.
    pub starts: RegSet,
}

impl ClassInfo {
    /// The class of values that take any one register of the bank.
    pub const fn single(bank: u8, size_log2: u8) -> Self {
        Self { bank, size_log2, is_scalable: false, width: 1, starts: RegSet(u128::MAX) }
    }

    /// The registers of a value that starts at `first`.
    #[inline]
    pub const fn span(&self, first: Reg) -> RegSet {
        RegSet::run(first, self.width as u32)
    }
}

pub const BANKS: usize = 4;

/// The registers that one function may use.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegisterFile {
    pub classes: &'static [ClassInfo],
    pub banks: [RegSet; BANKS],
    /// Those that survive a call, and that the function must save before it uses them.
    pub callee_saved: RegSet,
    /// Those that make instructions shorter. They are chosen where all else is equal.
    pub compact: RegSet,
    /// The registers that an instruction cannot name, if there are any such. It serves values of one register.
    pub out_of_reach: Option<fn(&super::MInst) -> RegSet>,
}

impl RegisterFile {
    #[inline]
    pub fn info(&self, class: Class) -> &'static ClassInfo {
        &self.classes[class.0 as usize]
    }
}
