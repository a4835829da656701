//! The AMDGPU target: gfx6 to gfx12.

pub mod abi;
pub mod back;
pub mod features;
pub mod intrinsics;
pub mod isa;
pub mod legal;
pub mod object;
pub mod prepare;
pub mod stream;
mod subtarget;
mod target;

pub use subtarget::*;
pub use target::AmdGpu;
