//! ELF objects, unwind tables and assembly listings.

mod code;
mod names;
mod text;

pub use code::*;
pub use names::Names;
pub use text::Text;
