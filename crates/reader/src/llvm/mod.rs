//! LLVM's types, constants, attributes and globals, whatever the format that they come in.

mod attributes;
mod constants;
mod demands;
mod fold;
mod initializer;
mod intrinsics;
mod layered;
mod layout;
mod module;
mod operation;
mod types;

pub use attributes::*;
pub use constants::*;
pub use demands::LINKER_METADATA;
pub use intrinsics::*;
pub use module::*;
pub use operation::*;
pub use types::*;
