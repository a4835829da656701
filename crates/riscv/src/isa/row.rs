//! The rows of the instruction table.

use lowr_ir::Type;

pub use lowr_codegen::select::Access;

use crate::features::Features;

include!(concat!(env!("OUT_DIR"), "/table.rs"));

pub struct Row {
    pub opcode: Opcode,
    pub name: &'static str,
    pub operands: &'static [Operand],
    /// The encoding with every operand zero.
    pub bits: u32,
    /// The only width at which it exists, or 0.
    pub xlen: u32,
    /// Any one of these is enough.
    pub features: Features,
    /// The form that works on the low 32 bits of RV64's registers. Like the next two, it is the opcode if there is none.
    pub word: Opcode,
    pub double: Opcode,
    pub half: Opcode,
    /// The `.vx` or `.vf` form, and the `.vi` form, of a vector row. Again they are the opcode if there is none.
    pub scalar: Opcode,
    pub immediate: Opcode,
    pub traits: Traits,
}

bitflags::bitflags! {
    /// How a vector row stands to its operands and to the vector state.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u16 {
        /// Names a vector register.
        const VECTOR = 1;
        const COMMUTES = 1 << 1;
        /// The result has wider elements than a vector source.
        const WIDENS = 1 << 2;
        /// The first source is as wide as the result, at twice SEW.
        const WIDE = 1 << 3;
        /// The result is a mask, or has half the width of the first source.
        const NARROWS = 1 << 4;
        /// The result may overlap no source.
        const APART = 1 << 5;
        const INDEXED = 1 << 6;
        /// The result and the second source are the first elements of single registers.
        const REDUCES = 1 << 7;
        /// Depends on SEW/LMUL, but not on either alone.
        const RATIO = 1 << 8;
        /// Moves the first element, whatever LMUL is.
        const FIRST = 1 << 9;
        /// Moves whole registers, whatever `vtype` and `vl` are.
        const WHOLE = 1 << 10;
        /// May reduce `vl`.
        const SHORTENS = 1 << 11;
        const VXRM = 1 << 12;
        const FRM = 1 << 13;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    General,
    Float,
    Vector,
    /// A general register that holds an address.
    Base,
    Signed,
    Unsigned,
    Upper,
    /// An amount below the register's width.
    Shift,
    LoadOffset,
    StoreOffset,
    BranchOffset,
    JumpOffset,
    Csr,
    Rounding,
    /// The bits `aq` and `rl`.
    Ordering,
    /// One side of a fence.
    Accesses,
    /// Indexes the constants of `fli`.
    FloatIndex,
    /// Six bits, of which the highest lies apart.
    Rotation,
    VectorType,
    /// 1 for `v0.t`.
    Mask,
    /// v0, which takes no bits.
    Carry,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub kind: Kind,
    pub access: Access,
    pub shift: u8,
    pub bits: u8,
}

/// The values of `Kind::Rounding`.
pub mod rounding {
    pub const EVEN: i64 = 0;
    pub const TO_ZERO: i64 = 1;
    pub const DOWN: i64 = 2;
    pub const UP: i64 = 3;
    pub const AWAY: i64 = 4;
    pub const DYNAMIC: i64 = 7;
    pub const NAMES: [&str; 8] = ["rne", "rtz", "rdn", "rup", "rmm", "", "", "dyn"];
}

/// The names of the values of `vlmul`.
pub const GROUPS: [&str; 8] = ["m1", "m2", "m4", "m8", "", "mf8", "mf4", "mf2"];

/// The suffixes for the values of `Kind::Ordering`.
pub const ORDERINGS: [&str; 4] = ["", ".rl", ".aq", ".aqrl"];

impl Operand {
    #[inline]
    pub fn is_register(self) -> bool {
        self.kind as u8 <= Kind::Base as u8
    }

    /// The bits of an instruction that hold `value`.
    #[inline]
    pub fn place(self, value: i32) -> u32 {
        match self.kind {
            Kind::StoreOffset => store_offset(value),
            Kind::BranchOffset => branch_offset(value),
            Kind::JumpOffset => jump_offset(value),
            Kind::Rotation => scatter(value, [(0, 5, 15), (5, 1, 26)]),
            Kind::Mask => u32::from(value == 0) << self.shift,
            Kind::Carry => 0,
            _ => (value as u32 & ((1 << self.bits) - 1)) << self.shift,
        }
    }

    /// Whether the field can hold the number `value`.
    pub fn holds(self, value: i64, xlen: u32) -> bool {
        let half = 1 << (self.bits - 1);
        match self.kind {
            Kind::Signed | Kind::LoadOffset | Kind::StoreOffset => (-half..half).contains(&value),
            Kind::BranchOffset | Kind::JumpOffset => (-half..half).contains(&value) && value % 2 == 0,
            Kind::Shift => (0..xlen.into()).contains(&value),
            _ => (0..2 * half).contains(&value),
        }
    }
}

/// Moves runs of bits, each given as its lowest bit, its length and its new lowest bit.
#[inline(always)]
pub fn scatter<const N: usize>(value: i32, runs: [(u32, u32, u32); N]) -> u32 {
    runs.iter().fold(0, |bits, &(from, length, to)| bits | (value as u32 >> from & ((1 << length) - 1)) << to)
}

#[inline]
pub fn store_offset(offset: i32) -> u32 {
    scatter(offset, [(0, 5, 7), (5, 7, 25)])
}

#[inline]
pub fn branch_offset(offset: i32) -> u32 {
    scatter(offset, [(1, 4, 8), (5, 6, 25), (11, 1, 7), (12, 1, 31)])
}

#[inline]
pub fn jump_offset(offset: i32) -> u32 {
    scatter(offset, [(1, 10, 21), (11, 1, 20), (12, 8, 12), (20, 1, 31)])
}

impl Opcode {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        ROWS.iter().map(|row| row.opcode)
    }

    #[inline]
    pub fn from_index(index: u16) -> Option<Self> {
        ROWS.get(usize::from(index)).map(|row| row.opcode)
    }

    #[inline]
    pub fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    /// The opcode `steps` rows on, in a family.
    #[inline]
    pub fn plus(self, steps: u32) -> Self {
        ROWS[self as usize + steps as usize].opcode
    }

    /// The sibling for the float type `ty` of an opcode for `f32`.
    #[inline]
    pub fn in_format(self, ty: Type) -> Self {
        match ty.bits() {
            64 => self.row().double,
            16 => self.row().half,
            _ => self,
        }
    }

    /// The load of `bytes` into a general register. That of a whole register counts as signed.
    #[inline]
    pub fn load(bytes: u32, is_signed: bool) -> Self {
        use Opcode::*;
        [[LBU, LB], [LHU, LH], [LWU, LW], [LD, LD]][bytes.ilog2() as usize][usize::from(is_signed)]
    }

    #[inline]
    pub fn store(bytes: u32) -> Self {
        Self::SB.plus(bytes.ilog2())
    }

    /// The load and the store of two to the `width_log2` whole vector registers.
    #[inline]
    pub fn whole_accesses(width_log2: u32) -> [Self; 2] {
        [Self::VL1RE8_V.plus(4 * width_log2), Self::VS1R_V.plus(width_log2)]
    }

    /// The load and the store of `bytes` of a float register.
    #[inline]
    pub fn float_accesses(bytes: u32) -> [Self; 2] {
        use Opcode::*;
        [[FLH, FSH], [FLW, FSW], [FLD, FSD]][bytes.ilog2() as usize - 1]
    }
}

impl Row {
    /// The operands that are only read, but for v0, with their positions.
    #[inline]
    pub fn sources(&self) -> impl Iterator<Item = (usize, Operand)> + use<> {
        let operands = self.operands.iter().copied().enumerate();
        operands
            .filter(|(_, operand)| operand.access == Access::Read && !matches!(operand.kind, Kind::Mask | Kind::Carry))
    }

    /// The width of the elements, or of the indices, that a vector load or store encodes.
    #[inline]
    pub fn access_bits(&self) -> u32 {
        8 << (self.bits >> 12 & 3)
    }

    #[inline]
    pub fn is_available(&self, features: Features) -> bool {
        (self.xlen == 0 || self.xlen == features.xlen())
            && (self.features.is_empty() || features.intersects(self.features))
    }
}
