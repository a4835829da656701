//! The AMDGPU target: gfx6 to gfx12.

pub mod features;
pub mod isa;
