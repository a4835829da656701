//! What the table in `table/` says about each opcode.

use std::fmt;

use super::{Bank, Reg, Scheme, Size, SystemBank};
pub use lowr_codegen::select::Access;

use crate::features::Features;

include!(concat!(env!("OUT_DIR"), "/table.rs"));

/// Where an operand is encoded, and so what it may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Reg,
    /// A register or memory.
    Rm,
    RmRegister,
    RmMemory,
    /// Memory whose index is a vector register.
    VectorIndexed,
    Vvvv,
    Opcode,
    LastByte,
    /// Always this register, whatever the instruction holds.
    Fixed(Reg),
    Immediate,
    /// The target of a branch, held as the immediate.
    Relative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Width {
    Size,
    Vector,
    Part(u8),
    Bytes(u8),
    AtMost32,
    AtLeast32,
    Duplicated,
    System(SystemBank),
}

/// An explicit operand.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// In the legacy form; see [`Row::access`].
    pub access: Access,
    pub field: Field,
    pub bank: Bank,
    width: Width,
}

const NO_OPERAND: Operand =
    Operand { access: Access::Read, field: Field::Reg, bank: Bank::General, width: Width::Size };

impl Operand {
    #[inline]
    pub fn may_be_memory(self) -> bool {
        matches!(self.field, Field::Rm | Field::RmMemory | Field::VectorIndexed)
    }

    #[inline]
    pub fn may_be_register(self) -> bool {
        !matches!(self.field, Field::RmMemory | Field::VectorIndexed | Field::Immediate | Field::Relative)
    }

    /// The bank in which the number of the register counts, if it is none that holds values.
    pub fn system_bank(self) -> Option<SystemBank> {
        if let Width::System(bank) = self.width { Some(bank) } else { None }
    }

    /// How many bytes of memory, of a register or of an immediate are used. An address that is not accessed has 0.
    #[inline]
    pub fn bytes(self, size: Size) -> u8 {
        match self.width {
            Width::Size | Width::System(_) => size.bytes(),
            Width::Vector => size.bytes().max(16),
            Width::Part(divisor) => size.bytes() / divisor,
            Width::Bytes(bytes) => bytes,
            Width::AtMost32 => size.bytes().min(4),
            Width::AtLeast32 => size.bytes().max(4),
            Width::Duplicated if size == Size::S128 => 8,
            Width::Duplicated => size.bytes(),
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u32 {
        const READS_FLAGS = 1;
        /// Some of the flags may change.
        const WRITES_FLAGS = 1 << 1;
        /// ZF and SF describe the result.
        const TESTS_RESULT = 1 << 2;
        /// The first two values read may be exchanged.
        const COMMUTES = 1 << 3;
        /// The first value read only supplies what the operation leaves alone, such as the upper lanes.
        const MERGES = 1 << 4;
        /// The VEX and EVEX forms only write operand 0, and read `Inst::source` in its place.
        const SPLITS = 1 << 5;
        const CONDITIONAL = 1 << 6;
        /// No operand is a vector, mask or x87 register.
        const GENERAL = 1 << 7;
        const ALIGNED = 1 << 8;
        const UNALIGNED = 1 << 9;
        /// Uses rdx:rax, but only ax at 8 bits.
        const PAIR = 1 << 10;
        const SIZE_SUFFIX = 1 << 11;
        const LENGTH_SUFFIX = 1 << 12;
        const INDIRECT = 1 << 13;
        const BROADCASTS = 1 << 14;
        const BY_ELEMENT = 1 << 15;
        const ROUNDS = 1 << 16;
        const SUPPRESSES = 1 << 17;
        const NO_MASK = 1 << 18;
        const NEEDS_MASK = 1 << 19;
        const VEX_ON_REQUEST = 1 << 20;
    }
}

pub struct Row {
    /// The start and length in `NAMES` of the opcode's name, the AT&T name and the name of the EVEX form.
    names: [(u16, u8); 3],
    operands: [Operand; 4],
    operand_count: u8,
    /// For the legacy encoding, VEX below 256 bits, VEX at 256 bits, and EVEX.
    needs: [Features; 4],
    pub traits: Traits,
    implicit_reads: u32,
    implicit_writes: u32,
}

/// What follows the opcode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    ModRm,
    InOpcode,
    Fixed(u8),
    Bare,
}

#[derive(Clone, Copy)]
pub(super) enum Short {
    None,
    /// With two registers, this opcode is used and they change places.
    Swap(u8),
    /// The same, but only if that allows the short VEX prefix.
    Reverse {
        prefix: u8,
        opcode: u8,
    },
    ByOne,
    /// Whether a form takes a byte with its sign, and the opcode for the accumulator or 0.
    Immediate {
        byte: bool,
        accumulator: u8,
    },
}

/// The part of a row that the encoder reads. A set of sizes has the bits `Size::bit`.
pub(super) struct Encoding {
    /// As in VEX: none, 66, F3 or F2.
    pub prefix: u8,
    /// As in VEX: none, 0F, 0F38 or 0F3A.
    pub map: u8,
    pub opcode: u8,
    pub digit: u8,
    pub layout: Layout,
    pub short: Short,
    /// The positions of the operands in these fields; beyond all operands if there is none.
    pub reg: u8,
    pub rm: u8,
    pub vvvv: u8,
    pub last: u8,
    /// Empty if the size does not matter.
    pub sizes: u8,
    /// The sizes that set W.
    pub wide: u8,
    /// The size that takes the prefix 66, if any.
    pub word: u8,
    pub vex_wide: bool,
    pub evex_wide: bool,
    /// Whether L is always set.
    pub long: bool,
    /// The sizes at which these fields hold byte registers.
    pub byte_reg: u8,
    pub byte_rm: u8,
    /// For 8 to 64 bits; any other size has the last.
    pub immediate_bytes: [u8; 4],
    pub condition_mask: u8,
    pub element: u8,
    /// The bits `Scheme::bit`.
    pub schemes: u8,
}

impl Row {
    #[inline]
    pub fn has(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    /// In Intel's order.
    #[inline]
    pub fn operands(&self) -> &[Operand] {
        &self.operands[..usize::from(self.operand_count)]
    }

    /// What the legacy or the `vex` form does to operand `position`. A merging mask also reads the destination.
    #[inline]
    pub fn access(&self, position: usize, vex: bool) -> Access {
        if position == 0 && vex && self.has(Traits::SPLITS) { Access::Write } else { self.operands[position].access }
    }

    /// The position of the operand that may be memory.
    #[inline]
    pub fn memory_operand(&self) -> Option<usize> {
        self.operands().iter().position(|operand| operand.may_be_memory())
    }

    /// The alignment in bytes without which an access to memory faults, in the legacy or the `vex` form.
    pub fn alignment(&self, size: Size, vex: bool) -> u8 {
        let bytes = self.memory_operand().map_or(0, |position| self.operands[position].bytes(size));
        let legacy = !self.needs[0].is_empty() && (!vex || self.has(Traits::GENERAL));
        if self.has(Traits::ALIGNED) || (legacy && bytes == 16 && !self.has(Traits::UNALIGNED)) { bytes } else { 1 }
    }

    /// The registers read besides the operands, each as the bit `1 << Reg.0`. A repeat prefix adds rcx.
    #[inline]
    pub fn implicit_reads(&self, size: Size) -> u64 {
        self.at_size(self.implicit_reads, size)
    }

    #[inline]
    pub fn implicit_writes(&self, size: Size) -> u64 {
        self.at_size(self.implicit_writes, size)
    }

    #[inline]
    fn at_size(&self, registers: u32, size: Size) -> u64 {
        let unused = u32::from(size == Size::S8 && self.has(Traits::PAIR)) << Reg::RDX.0;
        u64::from(registers & !unused)
    }

    /// The width by which the register in `operand` is named. Vector instructions name no part of a 32-bit register.
    pub fn register_bytes(&self, operand: Operand, size: Size) -> u8 {
        match operand.bank {
            Bank::General if self.has(Traits::GENERAL) => operand.bytes(size),
            Bank::General => operand.bytes(size).max(4),
            Bank::Vector => operand.bytes(size).max(16),
            Bank::Mask => 8,
            Bank::X87 => 10,
        }
    }

    fn text(&self, index: usize) -> &'static str {
        let (start, len) = self.names[index];
        &NAMES[usize::from(start)..][..usize::from(len)]
    }
}

impl Opcode {
    pub const COUNT: usize = COUNT;

    #[inline]
    pub const fn from_index(index: usize) -> Self {
        OPCODES[index]
    }

    pub fn all() -> impl Iterator<Item = Self> {
        OPCODES.iter().copied()
    }

    #[inline]
    pub fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    #[inline]
    pub(super) const fn encoding(self) -> &'static Encoding {
        &ENCODINGS[self as usize]
    }

    /// Such as `ADD_RM`.
    pub fn name(self) -> &'static str {
        self.row().text(0)
    }

    /// The sizes that the row lists; none if the size does not matter.
    pub fn sizes(self) -> impl Iterator<Item = Size> {
        Size::ALL.into_iter().filter(move |size| self.encoding().sizes & size.bit() != 0)
    }

    /// The bytes of the element that is broadcast, gathered or compressed, or 0.
    #[inline]
    pub fn element_bytes(self) -> u8 {
        self.encoding().element
    }

    /// The features needed to encode the row at `size` in `scheme`, or `None` if it has no such encoding.
    #[inline]
    pub fn needs(self, scheme: Scheme, size: Size) -> Option<Features> {
        let &Encoding { sizes, schemes, .. } = self.encoding();
        let allowed = if sizes == 0 { size <= Size::S128 } else { sizes & size.bit() != 0 };
        if !allowed || schemes & scheme.bit() == 0 {
            return None;
        }
        let [legacy, vex, vex_256, evex] = self.row().needs;
        match (scheme, size) {
            (Scheme::Legacy, Size::S256 | Size::S512) | (Scheme::Vex, Size::S512) => None,
            (Scheme::Legacy, _) => Some(legacy),
            (Scheme::Vex, Size::S256) => Some(vex_256),
            (Scheme::Vex, _) => Some(vex),
            (Scheme::Evex, Size::S128 | Size::S256) if sizes & Size::S512.bit() != 0 => Some(evex | Features::AVX512VL),
            (Scheme::Evex, _) => Some(evex),
        }
    }

    /// With `Scheme::Evex`, this tells whether the row may use masks, broadcasts and xmm16 to xmm31.
    #[inline]
    pub fn is_available_as(self, scheme: Scheme, size: Size, features: Features) -> bool {
        self.needs(scheme, size).is_some_and(|needed| features.contains(needed))
    }

    #[inline]
    pub fn is_available(self, size: Size, features: Features) -> bool {
        Scheme::ALL.into_iter().any(|scheme| self.is_available_as(scheme, size, features))
    }

    /// Every second part that [`Self::mnemonic`] may return.
    pub(crate) fn spellings(self) -> impl Iterator<Item = &'static str> {
        self.row().text(1).split('/').chain([self.row().text(2)]).filter(|name| !name.is_empty())
    }

    /// The AT&T name without condition and suffix, in two parts.
    pub(crate) fn mnemonic(self, scheme: Scheme, size: Size) -> [&'static str; 2] {
        let (spellings, evex_name) = (self.row().text(1), self.row().text(2));
        if scheme == Scheme::Evex && !evex_name.is_empty() {
            return ["", evex_name];
        }
        let &Encoding { sizes, schemes, .. } = self.encoding();
        let smaller_sizes = (sizes & (size.bit() - 1)).count_ones() as usize;
        let name = spellings.split('/').nth(smaller_sizes).unwrap_or(spellings);
        [if scheme != Scheme::Legacy && schemes & Scheme::Legacy.bit() != 0 { "v" } else { "" }, name]
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
