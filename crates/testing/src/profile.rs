//! What a random module may hold.

bitflags::bitflags! {
    /// With none of these, a function is one block of instructions on `i1`, `i8`, `i16`, `i32` and `i64`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Features: u32 {
        /// Any width up to 64.
        const ODD_INTS = 1;
        /// `i128`, and other widths above 64.
        const WIDE_INTS = 1 << 1;
        /// `float` and `double`.
        const FLOATS = 1 << 2;
        const HALF = 1 << 3;
        const BFLOAT = 1 << 4;
        const X87 = 1 << 5;
        const QUAD = 1 << 6;
        /// Of 2 to 32 lanes, a power of two, and mostly of 128 or 256 bits.
        const VECTORS = 1 << 7;
        /// With `VECTORS`: odd and oversized lane counts, and lanes of every other scalar type.
        const ODD_VECTORS = 1 << 8;
        /// With `VECTORS`: masked, expanding, compressing, gathering and scattering accesses.
        const MASKED_MEMORY = 1 << 9;
        const INT_INTRINSICS = 1 << 10;
        const FLOAT_INTRINSICS = 1 << 11;
        /// Transcendental functions of `float` and `double`, whose last bit is that of the host's C library.
        const LIBM = 1 << 12;
        /// The shapes that pattern matchers look for.
        const IDIOMS = 1 << 13;
        /// Conditionals and switches.
        const BRANCHES = 1 << 14;
        const LOOPS = 1 << 15;
        const IRREDUCIBLE = 1 << 16;
        /// With `IRREDUCIBLE`: `indirectbr`.
        const COMPUTED_GOTO = 1 << 17;
        /// Many values live at once.
        const PRESSURE = 1 << 18;
        /// Direct, indirect and tail calls with many arguments, aggregates, `byval` and `sret`.
        const CALLS = 1 << 19;
        /// With `CALLS`.
        const VARARGS = 1 << 20;
        /// Promotable, escaping and dynamic allocas.
        const ALLOCAS = 1 << 21;
        const GLOBALS = 1 << 22;
        const ATOMICS = 1 << 23;
        /// `memcpy`, `memmove` and `memset`.
        const BULK_MEMORY = 1 << 24;
        /// What llc 22 compiles wrongly or not at all, so that only the interpreter can judge it.
        const BEYOND_LLC = 1 << 25;
    }
}

impl Features {
    pub const CONTROL: Self = Self::BRANCHES.union(Self::LOOPS).union(Self::IRREDUCIBLE).union(Self::COMPUTED_GOTO);
    /// The types and operations that only a legalizer makes fit.
    pub const EXOTIC: Self = Self::ODD_INTS
        .union(Self::WIDE_INTS)
        .union(Self::HALF)
        .union(Self::BFLOAT)
        .union(Self::X87)
        .union(Self::QUAD)
        .union(Self::ODD_VECTORS)
        .union(Self::MASKED_MEMORY)
        .union(Self::BEYOND_LLC);
    /// What a compiler makes of ordinary scalar C.
    pub const SCALAR: Self = Self::all().difference(Self::EXOTIC).difference(Self::VECTORS);
}

const fn union<const N: usize>(parts: [Features; N]) -> Features {
    let (mut all, mut index) = (Features::empty(), 0);
    while index < N {
        (all, index) = (all.union(parts[index]), index + 1);
    }
    all
}

/// Mixes of features that each press on one part of a compiler, roughly from the easiest to the hardest.
pub const PROFILES: [(&str, Features); 14] = {
    use Features as F;
    let ints = union([F::INT_INTRINSICS, F::IDIOMS]);
    let floats = union([F::FLOATS, F::FLOAT_INTRINSICS, F::LIBM, F::IDIOMS]);
    let flow = union([F::BRANCHES, F::LOOPS]);
    let other_floats = union([F::HALF, F::BFLOAT, F::X87, F::QUAD, F::BEYOND_LLC]);
    let vectors = union([ints, floats, flow, F::VECTORS, F::MASKED_MEMORY]);
    [
        ("basic", F::empty()),
        ("ints", ints),
        ("control", F::CONTROL),
        ("memory", union([flow, F::IDIOMS, F::ALLOCAS, F::GLOBALS, F::ATOMICS, F::BULK_MEMORY])),
        ("floats", union([floats, flow])),
        ("pressure", union([F::CONTROL, F::PRESSURE, F::FLOATS, F::CALLS])),
        ("calls", union([flow, F::CALLS, F::VARARGS, F::FLOATS, F::ALLOCAS])),
        ("scalar", F::SCALAR),
        ("widths", union([ints, flow, F::ODD_INTS, F::WIDE_INTS, F::FLOATS, F::CALLS])),
        ("formats", union([floats, flow, other_floats, F::CALLS])),
        ("vectors", vectors),
        ("shapes", union([vectors, F::ODD_VECTORS, F::ODD_INTS, F::WIDE_INTS])),
        ("abi", union([F::CALLS, F::VARARGS, F::FLOATS, F::VECTORS, F::EXOTIC])),
        ("all", F::all()),
    ]
};

#[derive(Clone, Copy, Debug)]
pub struct Profile {
    pub features: Features,
    /// The module defines `@f0` up to one less than this, which is at most [`crate::MOST_FUNCTIONS`].
    pub functions: usize,
    /// The statements of a function, each of a few instructions.
    pub statements: usize,
}

impl Profile {
    pub const fn new(features: Features) -> Self {
        Self { features, functions: 8, statements: 40 }
    }
}
