//! The AMDGPU target: gfx6 to gfx12.

pub mod abi;
mod allocate;
pub mod assembler;
pub mod back;
pub mod features;
mod flow;
mod frame;
mod improve;
pub mod intrinsics;
pub mod isa;
pub mod legal;
mod lower;
mod mir;
mod model;
pub mod object;
pub mod prepare;
mod schedule;
mod select;
pub mod stream;
mod subtarget;
mod target;

pub use subtarget::*;
pub use target::AmdGpu;
