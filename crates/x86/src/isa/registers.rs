//! Registers, in one space of numbers.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    General,
    Vector,
    Mask,
    X87,
}

/// Registers that only assembly names. An instruction holds one as the general register of the same number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemBank {
    Segment,
    Control,
    Debug,
}

impl SystemBank {
    pub const ALL: [Self; 3] = [Self::Segment, Self::Control, Self::Debug];

    /// By number.
    pub const fn names(self) -> &'static [&'static str] {
        match self {
            Self::Segment => &["es", "cs", "ss", "ds", "fs", "gs"],
            Self::Control => &["cr0", "cr1", "cr2", "cr3", "cr4", "cr5", "cr6", "cr7", "cr8"],
            Self::Debug => &["dr0", "dr1", "dr2", "dr3", "dr4", "dr5", "dr6", "dr7"],
        }
    }
}

/// 0 to 15 are the general registers in the hardware's order, 16 to 47 xmm0 to xmm31, and 48 to 55 k0 to k7.
/// The width of a register is a matter of the instruction that uses it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u8);

macro_rules! registers {
    ($($name:ident = $number:literal)*) => { $(pub const $name: Self = Self($number);)* };
}

/// By the base-2 logarithm of the width in bytes.
const GENERAL_NAMES: [[&str; 16]; 4] = [
    ["al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil", "r8b", "r9b", "r10b", "r11b", "r12b", "r13b", "r14b", "r15b"],
    ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di", "r8w", "r9w", "r10w", "r11w", "r12w", "r13w", "r14w", "r15w"],
    [
        "eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "r8d", "r9d", "r10d", "r11d", "r12d", "r13d", "r14d",
        "r15d",
    ],
    ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"],
];
const HIGH_BYTE_NAMES: [&str; 4] = ["ah", "ch", "dh", "bh"];

static NUMBERS: [u8; 256] = {
    let (mut numbers, mut reg) = ([0; 256], 0);
    while reg < 256 {
        numbers[reg] = match reg {
            0..16 => reg,
            16..48 => reg - 16,
            _ => reg % 8,
        } as u8;
        reg += 1;
    }
    numbers
};

impl Reg {
    registers! {
        RAX = 0 RCX = 1 RDX = 2 RBX = 3 RSP = 4 RBP = 5 RSI = 6 RDI = 7
        R8 = 8 R9 = 9 R10 = 10 R11 = 11 R12 = 12 R13 = 13 R14 = 14 R15 = 15
        XMM0 = 16 K0 = 48 AH = 60 CH = 61 DH = 62 BH = 63 ST0 = 64 RIP = 72 NONE = 128
    }

    #[inline]
    pub const fn xmm(number: u8) -> Self {
        Self(Self::XMM0.0 + number)
    }

    #[inline]
    pub const fn k(number: u8) -> Self {
        Self(Self::K0.0 + number)
    }

    #[inline]
    pub const fn st(number: u8) -> Self {
        Self(Self::ST0.0 + number)
    }

    #[inline]
    pub const fn is_some(self) -> bool {
        self.0 != Self::NONE.0
    }

    #[inline]
    pub const fn is_high_byte(self) -> bool {
        matches!(self.0, 60..64)
    }

    /// Whether this is one of xmm16 to xmm31, which only EVEX can encode.
    #[inline]
    pub const fn needs_evex(self) -> bool {
        matches!(self.0, 32..48)
    }

    #[inline]
    pub const fn bank(self) -> Bank {
        match self.0 {
            16..48 => Bank::Vector,
            48..56 => Bank::Mask,
            64..72 => Bank::X87,
            _ => Bank::General,
        }
    }

    /// The number that encodes the register; 0 for `NONE`.
    #[inline]
    pub const fn number(self) -> u8 {
        NUMBERS[self.0 as usize]
    }

    /// The number in unwind tables and debug information.
    pub const fn dwarf_number(self) -> Option<u16> {
        let number = self.0 as u16;
        match self.0 {
            0..8 => Some([0, 2, 1, 3, 7, 6, 4, 5][number as usize]),
            8..16 => Some(number),
            16..32 => Some(number + 1),
            32..48 => Some(number + 35),
            48..56 => Some(number + 70),
            64..72 => Some(number - 31),
            72 => Some(16),
            _ => None,
        }
    }

    /// The name of the low `bytes` of the register, without a `%`.
    pub fn name(self, bytes: u8) -> impl fmt::Display {
        fmt::from_fn(move |f| match self.bank() {
            Bank::Vector => write!(f, "{}mm{}", ['x', 'y', 'z'][usize::from(bytes / 32).min(2)], self.number()),
            Bank::Mask => write!(f, "k{}", self.number()),
            Bank::X87 => write!(f, "st({})", self.number()),
            Bank::General => f.write_str(match self {
                Self(0..16) => GENERAL_NAMES[bytes.clamp(1, 8).ilog2() as usize][usize::from(self.0)],
                Self(60..64) => HIGH_BYTE_NAMES[usize::from(self.0 & 3)],
                Self::RIP if bytes == 4 => "eip",
                Self::RIP => "rip",
                _ => "none",
            }),
        })
    }

    /// The register with the lower-case `name`, and its width in bytes.
    pub fn parse(name: &str) -> Option<(Self, u8)> {
        let numbered = |prefix, first: Self, count, bytes| {
            let number: u8 = name.strip_prefix(prefix)?.trim_end_matches(')').parse().ok()?;
            (number < count).then(|| (Self(first.0 + number), bytes))
        };
        let among = |names: &[&str], first: Self, bytes| {
            names.iter().position(|&known| known == name).map(|index| (Self(first.0 + index as u8), bytes))
        };
        (0..4)
            .find_map(|log2| among(&GENERAL_NAMES[log2], Self::RAX, 1 << log2))
            .or_else(|| among(&HIGH_BYTE_NAMES, Self::AH, 1))
            .or_else(|| among(&["rip"], Self::RIP, 8))
            .or_else(|| among(&["st"], Self::ST0, 10))
            .or_else(|| numbered("xmm", Self::XMM0, 32, 16))
            .or_else(|| numbered("ymm", Self::XMM0, 32, 32))
            .or_else(|| numbered("zmm", Self::XMM0, 32, 64))
            .or_else(|| numbered("k", Self::K0, 8, 8))
            .or_else(|| numbered("st(", Self::ST0, 8, 10))
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name(8))
    }
}
