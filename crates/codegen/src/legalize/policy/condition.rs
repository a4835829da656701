//! When a rule applies, and which size it asks for.

use lowr_ir::{Kind, Type};

use super::{Facts, Query};

/// A set of types. Each method narrows it.
#[derive(Clone, Copy, Debug)]
pub struct Types {
    kinds: u8,
    shapes: u8,
    bits: (u32, u32),
    lanes: (u32, u32),
    total_bits: (u32, u32),
    not_multiple_of: u32,
    irregular_bits: bool,
    irregular_lanes: bool,
    listed: Option<&'static [Type]>,
}

const SCALAR_SHAPE: u8 = 1;
const FIXED_SHAPE: u8 = 2;
const SCALABLE_SHAPE: u8 = 4;

pub const ANY: Types = Types {
    kinds: u8::MAX,
    shapes: u8::MAX,
    bits: (0, u32::MAX),
    lanes: (0, u32::MAX),
    total_bits: (0, u32::MAX),
    not_multiple_of: 0,
    irregular_bits: false,
    irregular_lanes: false,
    listed: None,
};
pub const SCALAR: Types = Types { shapes: SCALAR_SHAPE, ..ANY };
pub const VECTOR: Types = Types { shapes: FIXED_SHAPE | SCALABLE_SHAPE, ..ANY };
pub const FIXED: Types = Types { shapes: FIXED_SHAPE, ..ANY };
pub const SCALABLE: Types = Types { shapes: SCALABLE_SHAPE, ..ANY };
pub const INT: Types = SCALAR.of_ints();
pub const FLOAT: Types = SCALAR.of_floats();
pub const INT_VECTOR: Types = VECTOR.of_ints();
pub const FLOAT_VECTOR: Types = VECTOR.of_floats();
pub const MASK: Types = INT_VECTOR.bits(1, 1);

pub const fn one_of(types: &'static [Type]) -> Types {
    Types { listed: Some(types), ..ANY }
}

impl Types {
    pub const fn of_kind(self, kind: Kind) -> Self {
        Self { kinds: 1 << kind as u8, ..self }
    }

    pub const fn of_ints(self) -> Self {
        self.of_kind(Kind::Int)
    }

    pub const fn of_floats(self) -> Self {
        Self { kinds: 1 << Kind::Float as u8 | 1 << Kind::BFloat as u8, ..self }
    }

    /// Those whose scalar or lane has from `least` to `most` bits.
    pub const fn bits(self, least: u32, most: u32) -> Self {
        Self { bits: (least, most), ..self }
    }

    pub const fn narrower_than(self, bits: u32) -> Self {
        self.bits(self.bits.0, bits - 1)
    }

    pub const fn wider_than(self, bits: u32) -> Self {
        self.bits(bits + 1, self.bits.1)
    }

    pub const fn not_a_multiple_of(self, bits: u32) -> Self {
        Self { not_multiple_of: bits, ..self }
    }

    /// Those whose scalar or lane is not a power of two of bytes.
    pub const fn of_irregular_width(self) -> Self {
        Self { irregular_bits: true, ..self }
    }

    pub const fn lanes(self, least: u32, most: u32) -> Self {
        Self { lanes: (least, most), ..self }
    }

    pub const fn more_lanes_than(self, lanes: u32) -> Self {
        self.lanes(lanes + 1, self.lanes.1)
    }

    /// Those whose lane count is not a power of two.
    pub const fn of_irregular_length(self) -> Self {
        Self { irregular_lanes: true, ..self }
    }

    /// Those that have from `least` to `most` bits in all.
    pub const fn total_bits(self, least: u32, most: u32) -> Self {
        Self { total_bits: (least, most), ..self }
    }

    pub const fn larger_than(self, total_bits: u32) -> Self {
        self.total_bits(total_bits + 1, self.total_bits.1)
    }

    pub fn contains(&self, ty: Type) -> bool {
        let within = |(least, most): (u32, u32), size: u32| least <= size && size <= most;
        let shape = SCALAR_SHAPE << (u8::from(ty.is_vector()) + u8::from(ty.is_scalable()));
        self.kinds >> ty.kind() as u8 & 1 != 0
            && self.shapes & shape != 0
            && within(self.bits, ty.bits())
            && within(self.lanes, ty.lanes())
            && within(self.total_bits, u32::try_from(ty.total_bits()).unwrap_or(u32::MAX))
            && !ty.bits().is_multiple_of(self.not_multiple_of) | (self.not_multiple_of == 0)
            && !(self.irregular_bits && ty.bits() >= 8 && ty.bits().is_power_of_two())
            && !(self.irregular_lanes && ty.lanes().is_power_of_two())
            && self.listed.is_none_or(|listed| listed.contains(&ty))
    }
}

/// The queries that a rule applies to.
#[derive(Clone, Copy, Debug)]
pub struct When {
    first: Types,
    second: Types,
    variants: u128,
    facts: Facts,
}

impl When {
    pub(super) fn holds(&self, query: &Query) -> bool {
        query.facts.contains(self.facts)
            && self.variants >> (query.variant & 127) & 1 != 0
            && self.holds_for_types(query)
    }

    pub(super) fn holds_for_types(&self, query: &Query) -> bool {
        self.first.contains(query.first) && self.second.contains(query.second)
    }

    pub(super) fn asks_for_types_alone(&self) -> bool {
        self.facts.is_empty() && self.variants == u128::MAX
    }
}

/// `Types` alone is a condition on the first type.
pub trait Condition: Sized {
    fn when(self) -> When;

    /// Also asks for the second type, which for a cast is the source.
    fn with(self, second: Types) -> When {
        When { second, ..self.when() }
    }

    fn given(self, facts: Facts) -> When {
        let when = self.when();
        When { facts: when.facts | facts, ..when }
    }

    /// Also asks for one of these conditions, reductions, math functions or `RmwOp`s, each cast to `u8`.
    fn variants(self, variants: &[u8]) -> When {
        When { variants: variants.iter().fold(0, |set, variant| set | 1 << variant), ..self.when() }
    }
}

impl Condition for When {
    fn when(self) -> When {
        self
    }
}

impl Condition for Types {
    fn when(self) -> When {
        When { first: self, second: ANY, variants: u128::MAX, facts: Facts::empty() }
    }
}

/// The width or lane count that a rule changes a type to.
#[derive(Clone, Copy, Debug)]
pub enum Size {
    Exactly(u32),
    NextMultipleOf(u32),
    /// At least 8 for a width.
    NextPowerOfTwo,
    /// What gives the vector so many bits in all, or more where its lanes need that.
    Filling(u32),
}

impl Size {
    pub(super) fn bits(self, ty: Type) -> u32 {
        let regular = ty.bits().next_power_of_two().max(8);
        match self {
            Self::Exactly(bits) => bits,
            Self::NextMultipleOf(bits) => ty.bits().next_multiple_of(bits),
            Self::NextPowerOfTwo => regular,
            Self::Filling(total) => regular.max(total / ty.lanes().next_power_of_two()),
        }
    }

    pub(super) fn lanes(self, ty: Type) -> u32 {
        match self {
            Self::Exactly(lanes) => lanes,
            Self::NextMultipleOf(lanes) => ty.lanes().next_multiple_of(lanes),
            Self::NextPowerOfTwo => ty.lanes().next_power_of_two(),
            Self::Filling(total) => (total / ty.bits()).max(1),
        }
    }
}
