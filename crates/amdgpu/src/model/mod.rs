//! The memory model: what each generation needs for a scope, and which atomic operations it has.

pub mod atomics;

use lowr_ir::Access;

use crate::abi::space;
use crate::features::{Chip, Features, Generation};
use crate::isa::cache::{DLC, GLC, SC1, SCOPE_DEVICE, SCOPE_SE, SCOPE_SYSTEM, SLC};
use crate::isa::op;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Wave,
    Group,
    Agent,
    System,
}

/// Whom an atomic operation synchronizes with. After `prepare`, `Access::scope` holds one of these.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    pub reach: Reach,
    /// It orders only the address spaces that it accesses, each by itself.
    pub is_one_space: bool,
}

impl Scope {
    /// In this order `Access::SYSTEM` and `Access::SINGLE_THREAD` keep their meaning.
    const REACHES: [Reach; 4] = [Reach::System, Reach::Wave, Reach::Group, Reach::Agent];
    const ONE_SPACE: u8 = 4;

    /// The `Access::scope` for a name.
    pub fn number(name: &str) -> Option<u8> {
        let (reach, is_one_space) = match name {
            "one-as" => ("", true),
            _ => name.strip_suffix("-one-as").map_or((name, false), |reach| (reach, true)),
        };
        let index = match reach {
            "" => 0,
            "singlethread" | "wavefront" => 1,
            "workgroup" => 2,
            "cluster" | "agent" => 3,
            _ => return None,
        };
        Some(index | if is_one_space { Self::ONE_SPACE } else { 0 })
    }

    /// It reaches no further than those that share the memory.
    pub fn of(access: Access) -> Self {
        let widest = match access.address_space {
            space::PRIVATE => Reach::Wave,
            space::LOCAL => Reach::Group,
            _ => Reach::System,
        };
        let reach = Self::REACHES[usize::from(access.scope % Self::ONE_SPACE)].min(widest);
        Self { reach, is_one_space: access.scope & Self::ONE_SPACE != 0 }
    }
}

/// When accesses to global memory must have completed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waits {
    /// All in the scope see them in the order of their issue.
    Never,
    ToRelease,
    Always,
}

/// An instruction and its cache bits.
pub type CacheOperation = (u16, u8);

/// What makes global memory coherent within one reach.
pub struct Level {
    /// The cache bits of an atomic load, store and update.
    pub bits: [u8; 3],
    pub waits: Waits,
    pub write_back: Option<CacheOperation>,
    pub invalidations: &'static [CacheOperation],
}

/// The cache bits are for a load and for a store.
pub struct Model {
    /// For a group on one compute unit, a group on several, an agent and the system.
    levels: [Level; 4],
    pub volatile: [u8; 2],
    pub nontemporal: [u8; 2],
}

const fn in_order(bits: [u8; 3], waits: Waits) -> Level {
    Level { bits, waits, write_back: None, invalidations: &[] }
}

const fn cached(bits: [u8; 3], invalidations: &'static [CacheOperation]) -> Level {
    Level { bits, waits: Waits::Always, write_back: None, invalidations }
}

const fn written_back(bits: [u8; 3], write_back: CacheOperation, invalidations: &'static [CacheOperation]) -> Level {
    Level { bits, waits: Waits::Always, write_back: Some(write_back), invalidations }
}

const WAVE: Level = in_order([0; 3], Waits::Never);
const L1: Level = cached([GLC, 0, 0], &[(op::BUFFER_WBINVL1, 0)]);
const L1_VOLATILE: Level = cached([GLC, 0, 0], &[(op::BUFFER_WBINVL1_VOL, 0)]);
const ONE_RDNA_UNIT: Level = in_order([0; 3], Waits::ToRelease);
const GL0: Level = cached([GLC, 0, 0], &[(op::BUFFER_GL0_INV, 0)]);
const GL1_AND_GL0: &[CacheOperation] = &[(op::BUFFER_GL1_INV, 0), (op::BUFFER_GL0_INV, 0)];

/// Also for the graphics drivers up to gfx9, which do not mark coherent memory as volatile.
const GFX6: Model = Model { levels: [WAVE, L1, L1, L1], volatile: [GLC, 0], nontemporal: [GLC | SLC; 2] };
const GFX7: Model = Model { levels: [WAVE, L1_VOLATILE, L1_VOLATILE, L1_VOLATILE], ..GFX6 };
const GFX90A: Model = Model {
    levels: [
        WAVE,
        L1_VOLATILE,
        L1_VOLATILE,
        written_back([GLC, 0, 0], (op::BUFFER_WBL2, 0), &[(op::BUFFER_INVL2, 0), (op::BUFFER_WBINVL1_VOL, 0)]),
    ],
    ..GFX6
};
const GFX90A_GRAPHICS: Model = Model {
    levels: [
        WAVE,
        L1,
        L1,
        written_back([GLC, 0, 0], (op::BUFFER_WBL2, 0), &[(op::BUFFER_INVL2, 0), (op::BUFFER_WBINVL1, 0)]),
    ],
    ..GFX6
};
const GFX942: Model = Model {
    levels: [
        in_order([GLC, GLC, 0], Waits::Never),
        cached([GLC, GLC, 0], &[(op::BUFFER_INV, GLC)]),
        written_back([SC1, SC1, 0], (op::BUFFER_WBL2, SC1), &[(op::BUFFER_INV, SC1)]),
        written_back([GLC | SC1, GLC | SC1, SC1], (op::BUFFER_WBL2, GLC | SC1), &[(op::BUFFER_INV, GLC | SC1)]),
    ],
    volatile: [GLC | SC1; 2],
    nontemporal: [SLC; 2],
};
const GFX10: Model = Model {
    levels: [ONE_RDNA_UNIT, GL0, cached([GLC | DLC, 0, 0], GL1_AND_GL0), cached([GLC | DLC, 0, 0], GL1_AND_GL0)],
    volatile: [GLC | DLC, 0],
    nontemporal: [SLC, GLC | SLC],
};
const GFX11: Model = Model {
    levels: [ONE_RDNA_UNIT, GL0, cached([GLC, 0, 0], GL1_AND_GL0), cached([GLC, 0, 0], GL1_AND_GL0)],
    volatile: [GLC | DLC, DLC],
    nontemporal: [SLC | DLC, GLC | SLC | DLC],
};
const GFX12: Model = Model {
    levels: [
        ONE_RDNA_UNIT,
        cached([SCOPE_SE; 3], &[(op::GLOBAL_INV, SCOPE_SE)]),
        cached([SCOPE_DEVICE; 3], &[(op::GLOBAL_INV, SCOPE_DEVICE)]),
        written_back([SCOPE_SYSTEM; 3], (op::GLOBAL_WB, SCOPE_SYSTEM), &[(op::GLOBAL_INV, SCOPE_SYSTEM)]),
    ],
    volatile: [SCOPE_SYSTEM; 2],
    nontemporal: [1; 2],
};

impl Model {
    pub fn of(subtarget: &crate::Subtarget) -> &'static Self {
        let (chip, is_graphics) = (&subtarget.chip, matches!(subtarget.os, crate::Os::Pal | crate::Os::Mesa));
        match chip.generation {
            Generation::Gfx12 => &GFX12,
            Generation::Gfx11 => &GFX11,
            Generation::Gfx10 => &GFX10,
            _ if chip.has(Features::GFX940) => &GFX942,
            _ if chip.has(Features::GFX90A) && is_graphics => &GFX90A_GRAPHICS,
            _ if chip.has(Features::GFX90A) => &GFX90A,
            _ if chip.generation == Generation::Gfx6 || is_graphics => &GFX6,
            _ => &GFX7,
        }
    }

    pub fn level(&self, chip: &Chip, reach: Reach) -> &Level {
        let is_split = match chip.generation >= Generation::Gfx10 {
            true => !chip.has(Features::CUMODE),
            false => chip.has(Features::GFX90A | Features::TGSPLIT),
        };
        match reach {
            Reach::Wave => &WAVE,
            Reach::Group => &self.levels[usize::from(is_split)],
            _ => &self.levels[reach as usize],
        }
    }
}

/// The cache bits that the last argument of a memory intrinsic asks for, of those that the processor has.
pub fn stated_bits(chip: &Chip, stated: u32, is_atomic: bool) -> u8 {
    stated as u8
        & match chip.generation {
            Generation::Gfx12 => 7 | SCOPE_SYSTEM,
            Generation::Gfx10 if is_atomic => GLC | SLC,
            Generation::Gfx10 | Generation::Gfx11 => GLC | SLC | DLC,
            _ if chip.has(Features::GFX940) => GLC | SLC | SC1,
            _ => GLC | SLC,
        }
}
