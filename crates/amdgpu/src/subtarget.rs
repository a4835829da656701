//! Everything that the rules and the selector of a function depend on.

use crate::features::{Chip, Features, Generation};

/// What loads and starts the code: the third part of the triple.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Os {
    Hsa,
    Pal,
    Mesa,
    Bare,
}

impl Os {
    pub fn of_triple(triple: &str) -> Self {
        let named = triple.split('-').find_map(|part| match part {
            "amdhsa" => Some(Self::Hsa),
            "amdpal" => Some(Self::Pal),
            "mesa3d" => Some(Self::Mesa),
            _ => None,
        });
        named.unwrap_or(Self::Bare)
    }

    /// The processor where none is named.
    pub fn generic_processor(self) -> &'static str {
        if self == Self::Hsa { "generic-hsa" } else { "generic" }
    }

    /// Turns on the options that hold unless a feature string says otherwise.
    pub fn set_defaults(self, chip: &mut Chip) {
        chip.features |= Features::ENABLE_DS128;
        if self == Self::Hsa {
            chip.features |= Features::UNALIGNED_ACCESS_MODE | Features::TRAP_HANDLER;
        }
        let is_flat = chip.generation >= Generation::Gfx8 || self == Self::Hsa && chip.generation == Generation::Gfx7;
        chip.features.set(Features::FLAT_FOR_GLOBAL, is_flat);
    }
}

/// What becomes of denormal numbers. The first four are numbered as in the mode register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Denormals {
    Flushed,
    ResultsFlushed,
    OperandsFlushed,
    Kept,
    /// The caller decides.
    Dynamic,
}

impl Denormals {
    /// `text` is the value of an attribute such as `denormal-fp-math`: the mode of results, then that of operands.
    pub fn parse(text: &str) -> Self {
        let (results, operands) = text.split_once(',').unwrap_or((text, text));
        match (results, operands) {
            ("dynamic", _) | (_, "dynamic") => Self::Dynamic,
            ("preserve-sign", "preserve-sign") => Self::Flushed,
            ("preserve-sign", _) => Self::ResultsFlushed,
            (_, "preserve-sign") => Self::OperandsFlushed,
            _ => Self::Kept,
        }
    }

    /// Whether both operands and results are sure to be flushed.
    pub fn are_flushed(self) -> bool {
        self == Self::Flushed
    }

    /// Whether neither is ever flushed.
    pub fn are_kept(self) -> bool {
        self == Self::Kept
    }

    /// The field of the mode register that an entry function starts with.
    pub fn field(self) -> u32 {
        (self as u32).min(Self::Kept as u32)
    }
}

/// The floating-point mode that a function runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatMode {
    pub f32_denormals: Denormals,
    /// Also those of f16.
    pub f64_denormals: Denormals,
    /// Signaling NaNs are quieted. gfx12 has neither this bit nor the next, and acts as if both were set.
    pub ieee: bool,
    /// The clamp bit turns a NaN into zero.
    pub dx10_clamp: bool,
}

impl Default for FloatMode {
    fn default() -> Self {
        Self { f32_denormals: Denormals::Kept, f64_denormals: Denormals::Kept, ieee: true, dx10_clamp: true }
    }
}

impl FloatMode {
    pub fn of(attributes: &lowr_ir::Attributes) -> Self {
        let denormals = |name| attributes.get(name).filter(|text| !text.is_empty()).map(Denormals::parse);
        let f64_denormals = denormals("denormal-fp-math").unwrap_or(Denormals::Kept);
        let switch = |name, usual| attributes.get(name).map_or(usual, |text| text == "true");
        Self {
            f32_denormals: denormals("denormal-fp-math-f32").unwrap_or(f64_denormals),
            f64_denormals,
            ieee: switch("amdgpu-ieee", !attributes.convention.is_shader()),
            dx10_clamp: switch("amdgpu-dx10-clamp", true),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subtarget {
    pub chip: Chip,
    pub os: Os,
    pub mode: FloatMode,
    /// The version of amdhsa's code objects: 4, 5 or 6.
    pub object_version: u8,
}

impl Subtarget {
    pub fn new(chip: Chip, os: Os, mut mode: FloatMode) -> Self {
        if chip.generation >= Generation::Gfx12 {
            (mode.ieee, mode.dx10_clamp) = (true, true);
        }
        Self { chip, os, mode, object_version: 6 }
    }

    /// Whether the stack is reached by `scratch_` instructions, and not through a buffer resource.
    pub fn uses_flat_scratch(&self) -> bool {
        self.chip.has(Features::ARCHITECTED_FLAT_SCRATCH)
            || self.chip.has(Features::ENABLE_FLAT_SCRATCH) && self.chip.generation >= Generation::Gfx9
    }
}
