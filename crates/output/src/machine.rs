//! What the writers must know about a target.

use crate::Cfi;

/// The ELF conventions of a little-endian target whose relocations have explicit addends.
#[derive(Clone, Debug)]
pub struct Machine {
    pub e_machine: u16,
    pub e_flags: u32,
    pub os_abi: u8,
    pub abi_version: u8,
    pub is_64: bool,
    /// The relocation types that store an address in 1, 2, 4 and 8 bytes.
    pub absolute: [Option<u32>; 4],
    /// The same for an address minus the place that holds it.
    pub relative: [Option<u32>; 4],
    /// The type that stores in 4 bytes the distance to a function or its PLT entry, and its suffix in a listing.
    pub plt_relative: (u32, &'static str),
    /// Whether the type stores the target minus the place in 4 bytes. Within a section it then needs no linker.
    pub is_distance: fn(u32) -> bool,
    /// Whether the type depends only on the address of a local target, as those for the GOT and TLS do not.
    pub uses_only_address: fn(u32) -> bool,
    /// Fills the gaps between functions.
    pub padding: u8,
    pub attributes: Option<Attributes>,
    pub unwinding: Unwinding,
}

/// The section that tells linkers and disassemblers what the code needs, and the lines that state it in a listing.
#[derive(Clone, Debug)]
pub struct Attributes {
    pub section: &'static str,
    pub section_type: u32,
    pub bytes: Vec<u8>,
    pub directives: String,
}

/// The common information entry of `.eh_frame`.
#[derive(Clone, Copy, Debug)]
pub struct Unwinding {
    pub section_type: u32,
    pub code_alignment: u8,
    pub data_alignment: i8,
    pub return_address: u16,
    /// The rules on entry to a function.
    pub initial: &'static [Cfi],
}

impl Machine {
    pub(crate) fn pointer_size(&self) -> u8 {
        if self.is_64 { 8 } else { 4 }
    }

    pub(crate) fn data_relocation(&self, size: u8, is_relative: bool) -> Option<u32> {
        let types = if is_relative { &self.relative } else { &self.absolute };
        types[[1, 2, 4, 8].iter().position(|&known| known == size)?]
    }
}
