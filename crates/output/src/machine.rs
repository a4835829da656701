//! What the writers must know about a target.

use crate::Cfi;

/// The ELF conventions of a little-endian target.
#[derive(Clone, Debug)]
pub struct Machine {
    pub e_machine: u16,
    pub e_flags: u32,
    pub os_abi: u8,
    pub abi_version: u8,
    pub is_64: bool,
    /// Whether relocations hold their addends. Otherwise those lie in the fields, which all have 4 or 8 bytes.
    pub has_addends: bool,
    /// The relocation types that store an address in 1, 2, 4 and 8 bytes.
    pub absolute: [Option<u32>; 4],
    /// The same for an address minus the place that holds it.
    pub relative: [Option<u32>; 4],
    /// The type that stores in 4 bytes the distance to a function or its PLT entry, and its suffix in a listing,
    /// or an operator that starts with `%`.
    pub plt_relative: (u32, &'static str),
    /// Whether the type stores the target minus the place in 4 bytes. Within a section it then needs no linker.
    pub is_distance: fn(u32) -> bool,
    /// Whether the type depends only on the address of a local target, as those for the GOT and TLS do not.
    pub uses_only_address: fn(u32) -> bool,
    /// Fills the gaps between functions, which are whole instructions.
    pub padding: u32,
    /// The address spaces whose variables are not in the object, because the target gives them their addresses.
    pub unplaced_spaces: &'static [u32],
    /// Present if all the target's code is for shared objects, which can then be written without a linker.
    pub linking: Option<&'static Linking>,
    pub differences: Option<&'static Differences>,
    /// Present if the linker may delete bytes of the code.
    pub linker_alignment: Option<LinkerAlignment>,
    pub attributes: Option<Attributes>,
    pub unwinding: Unwinding,
}

/// How relocations are applied.
#[derive(Debug)]
pub struct Linking {
    /// `None` for a type that a shared object cannot have.
    pub fixup: fn(u32) -> Option<Fixup>,
    /// The types that make the loader store its base, or a symbol's address, plus the addend.
    pub base_relative: u32,
    pub symbolic: u32,
}

/// What a type of relocation stores.
#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    /// The distance from the place. Otherwise it is a whole address.
    pub is_relative: bool,
    /// The target is the symbol's entry in the global offset table.
    pub is_through_table: bool,
    /// The low bits that are dropped.
    pub shift: u8,
    pub bytes: u8,
}

/// The pairs of relocation types that make the linker store one address minus another.
#[derive(Debug)]
pub struct Differences {
    /// For 1, 2, 4 and 8 bytes, which must be zero.
    pub in_bytes: [[u32; 2]; 4],
    /// For the low six bits of a byte, and for 1, 2 and 4 bytes, whatever they hold.
    pub in_advances: [[u32; 2]; 4],
}

impl Differences {
    pub fn pair(&self, bytes: u8) -> [u32; 2] {
        self.in_bytes[bytes.ilog2() as usize]
    }
}

/// Code is aligned by the most padding that could be needed, of which the linker deletes the excess.
#[derive(Clone, Copy, Debug)]
pub struct LinkerAlignment {
    /// Marks the padding, whose size is its addend.
    pub r_type: u32,
    /// The alignment that all code keeps.
    pub least_log2: u8,
}

impl LinkerAlignment {
    pub fn padding(self, log2: u8) -> u32 {
        (1u32 << log2.min(31)).saturating_sub(1 << self.least_log2)
    }
}

/// The section that tells linkers and disassemblers what the code needs, and the lines that state it in a listing.
/// Without bytes there is no section.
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
