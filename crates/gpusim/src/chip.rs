//! What differs between processors.

use crate::Result;

/// A processor, as the digits of its name: gfx90a is `0x90a` and gfx1100 is `0x1100`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Chip(pub u32);

impl Chip {
    /// Reads a target such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub fn from_target(target: &str) -> Result<Chip> {
        let digits = target.split_once("--gfx").and_then(|(_, rest)| rest.split(':').next());
        match digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()) {
            Some(id @ (0x600..=0x950 | 0x1010..=0x1201)) => Ok(Chip(id)),
            _ => Err(format!("the target {target} is not modelled")),
        }
    }

    pub fn generation(self) -> u32 {
        (self.0 >> 12) * 10 + (self.0 >> 8 & 15)
    }

    /// VGPRs and AGPRs share one file, and tuples start at even registers.
    pub fn has_unified_registers(self) -> bool {
        self.0 == 0x90a || self.is_cdna3_or_later()
    }

    pub fn is_cdna3_or_later(self) -> bool {
        (0x940..=0x950).contains(&self.0)
    }

    /// All three work-item ids arrive in v0.
    pub fn packs_item_ids(self) -> bool {
        self.has_unified_registers() || self.generation() >= 11
    }

    /// The hardware sets up the scratch address by itself.
    pub fn has_architected_scratch(self) -> bool {
        self.is_cdna3_or_later() || self.generation() >= 11
    }
}
