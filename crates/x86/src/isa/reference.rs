//! Symbols in operands, and the relocations that they become.

use lowr_output::Symbol;

pub(crate) const R_X86_64_PC32: u32 = 2;
pub(crate) const R_X86_64_PLT32: u32 = 4;
pub(crate) const R_X86_64_GOTPCREL: u32 = 9;
pub(crate) const R_X86_64_GOTPCRELX: u32 = 41;
pub(crate) const R_X86_64_REX_GOTPCRELX: u32 = 42;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Modifier {
    #[default]
    None,
    Plt,
    GotPcRel,
    TpOff,
    GotTpOff,
    TlsGd,
    TlsLd,
    DtpOff,
    Got,
    GotOff,
    PltOff,
}

/// How a field holds an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fixup {
    /// In this many bytes.
    Absolute(u8),
    /// In 32 bits that the processor extends with their sign.
    Signed32,
    PcRelative,
    Branch,
    /// As its distance from the field, in data of this many bytes.
    Distance(u8),
}

impl Fixup {
    pub fn bytes(self) -> u8 {
        if let Self::Absolute(bytes) | Self::Distance(bytes) = self { bytes } else { 4 }
    }
}

impl Modifier {
    pub(crate) const NAMES: [(Self, &str); 11] = [
        (Self::None, ""),
        (Self::Plt, "@PLT"),
        (Self::GotPcRel, "@GOTPCREL"),
        (Self::TpOff, "@TPOFF"),
        (Self::GotTpOff, "@GOTTPOFF"),
        (Self::TlsGd, "@TLSGD"),
        (Self::TlsLd, "@TLSLD"),
        (Self::DtpOff, "@DTPOFF"),
        (Self::Got, "@GOT"),
        (Self::GotOff, "@GOTOFF"),
        (Self::PltOff, "@PLTOFF"),
    ];

    pub fn suffix(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    pub(crate) fn is_thread_local(self) -> bool {
        matches!(self, Self::TpOff | Self::GotTpOff | Self::TlsGd | Self::TlsLd | Self::DtpOff)
    }

    /// The ELF relocation type, if there is one for such a field.
    pub(crate) fn r_type(self, fixup: Fixup) -> Option<u32> {
        use Fixup::{Absolute, Branch, Distance, PcRelative, Signed32};
        Some(match (self, fixup) {
            (Self::None, Absolute(8)) => 1,
            (Self::None, PcRelative) => R_X86_64_PC32,
            (Self::Got, Absolute(4) | Signed32) => 3,
            (Self::None | Self::Plt, Branch) | (Self::Plt, PcRelative) => R_X86_64_PLT32,
            (Self::GotPcRel, PcRelative) => R_X86_64_GOTPCREL,
            (Self::None, Absolute(4)) => 10,
            (Self::None, Signed32) => 11,
            (Self::None, Absolute(2)) => 12,
            (Self::None, Absolute(1)) => 14,
            (Self::None, Distance(2)) => 13,
            (Self::None, Distance(1)) => 15,
            (Self::None, Distance(8)) => 24,
            (Self::DtpOff, Absolute(8)) => 17,
            (Self::TpOff, Absolute(8)) => 18,
            (Self::TlsGd, PcRelative) => 19,
            (Self::TlsLd, PcRelative) => 20,
            (Self::DtpOff, Absolute(4) | Signed32) => 21,
            (Self::GotTpOff, PcRelative) => 22,
            (Self::TpOff, Absolute(4) | Signed32) => 23,
            (Self::GotOff, Absolute(8)) => 25,
            (Self::Got, Absolute(8)) => 27,
            (Self::PltOff, Absolute(8)) => 31,
            _ => return None,
        })
    }
}

/// A symbol in an operand; the displacement or immediate beside it is the addend. `Symbol::Offset` holds a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub symbol: Symbol,
    pub modifier: Modifier,
}

impl Reference {
    #[inline]
    pub const fn new(symbol: Symbol, modifier: Modifier) -> Self {
        Self { symbol, modifier }
    }
}

impl From<Symbol> for Reference {
    #[inline]
    fn from(symbol: Symbol) -> Self {
        Self::new(symbol, Modifier::None)
    }
}
