//! ELF objects, unwind tables and assembly listings.
//!
//! A [`Layout`] gives everything in a module its section and symbol. It then writes an object or a listing.

mod assembly;
mod code;
mod dwarf;
mod elf;
mod exceptions;
mod layout;
mod listing;
mod machine;
mod names;
mod sections;
mod special;
mod symbols;
mod text;

pub use assembly::{Declaration, Definition, Fragment, Frame, SectionRequest};
pub use code::*;
pub use dwarf::info::*;
pub use layout::Layout;
pub use machine::{Attributes, Differences, Fixup, LinkerAlignment, Linking, Machine, Unwinding};
pub use names::Names;
pub use text::Text;

/// The choices that affect sections.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub position_independent: bool,
    pub function_sections: bool,
    pub data_sections: bool,
    /// Puts `cold` functions in `.text.unlikely`.
    pub separate_cold: bool,
    /// For `Module::is_far`.
    pub far_threshold: Option<u64>,
    /// Functions may lie more than 2 GiB from other sections.
    pub is_code_far: bool,
}

/// Why a module has no ELF form.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

impl Error {
    fn about(name: &[u8], problem: &str) -> Self {
        Self(format!("'{}' {problem}", String::from_utf8_lossy(name).escape_debug()))
    }

    fn too_large() -> Self {
        Self("the module is too large for an object file".into())
    }
}

type Result<T> = std::result::Result<T, Error>;
