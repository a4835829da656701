//! One machine instruction.

use super::{Opcode, Reference, Reg};

/// In bits: of the operands, of a vector, or of the general register in a row that also has vector operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Size {
    S8,
    S16,
    S32,
    S64,
    S128,
    S256,
    S512,
}

impl Size {
    pub const ALL: [Self; 7] = [Self::S8, Self::S16, Self::S32, Self::S64, Self::S128, Self::S256, Self::S512];

    /// The smallest size that holds `bits`, which is at most 512.
    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        Self::ALL[bits.div_ceil(8).next_power_of_two().ilog2() as usize]
    }

    #[inline]
    pub const fn bytes(self) -> u8 {
        1 << self as u8
    }

    #[inline]
    pub(super) const fn bit(self) -> u8 {
        self.bytes()
    }

    /// The letter that ends an AT&T name.
    pub const fn suffix(self) -> &'static str {
        ["b", "w", "l", "q", "x", "y", "z"][self as usize]
    }
}

/// In the hardware's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    O,
    No,
    B,
    Ae,
    E,
    Ne,
    Be,
    A,
    S,
    Ns,
    P,
    Np,
    L,
    Ge,
    Le,
    G,
}

impl Cond {
    pub const ALL: [Self; 16] = {
        use Cond::*;
        [O, No, B, Ae, E, Ne, Be, A, S, Ns, P, Np, L, Ge, Le, G]
    };

    #[inline]
    pub const fn inverted(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    pub const fn name(self) -> &'static str {
        ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"][self as usize]
    }

    /// The condition of a name such as `e`, `nz` or `nae`.
    pub fn parse(name: &str) -> Option<Self> {
        let plain = |name: &str| match name {
            "c" => Some(Self::B),
            "z" => Some(Self::E),
            "pe" => Some(Self::P),
            "po" => Some(Self::Np),
            _ => Self::ALL.into_iter().find(|cond| cond.name() == name),
        };
        plain(name).or_else(|| Some(plain(name.strip_prefix('n')?)?.inverted()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scheme {
    /// Two operands, the first both read and written.
    Legacy,
    /// Three operands. In an [`Inst`] it means EVEX too, where VEX cannot encode it.
    Vex,
    Evex,
}

impl Scheme {
    pub const ALL: [Self; 3] = [Self::Legacy, Self::Vex, Self::Evex];

    #[inline]
    pub(super) const fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// The values are the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prefix {
    None = 0,
    Lock = 0xF0,
    Rep = 0xF3,
    Repne = 0xF2,
    NoTrack = 0x3E,
}

impl Prefix {
    pub const fn name(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Lock => "lock",
            Self::Rep => "rep",
            Self::Repne => "repne",
            Self::NoTrack => "notrack",
        }
    }
}

/// The values are the prefix bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    None = 0,
    Fs = 0x64,
    Gs = 0x65,
    Cs = 0x2E,
    Ds = 0x3E,
    Es = 0x26,
    Ss = 0x36,
}

impl Segment {
    pub const fn name(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Fs => "fs",
            Self::Gs => "gs",
            Self::Cs => "cs",
            Self::Ds => "ds",
            Self::Es => "es",
            Self::Ss => "ss",
        }
    }
}

/// EVEX's static rounding, for registers at the full vector length. All but `None` suppress exceptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Nearest,
    Down,
    Up,
    TowardZero,
    Current,
    None,
}

impl Rounding {
    pub const ALL: [Self; 5] = [Self::Nearest, Self::Down, Self::Up, Self::TowardZero, Self::Current];

    pub const fn name(self) -> &'static str {
        ["rn-sae", "rd-sae", "ru-sae", "rz-sae", "sae", ""][self as usize]
    }
}

/// The address `segment:symbol + displacement + base + (index << scale_log2)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mem {
    /// May be `Reg::NONE`, or `Reg::RIP` if there is no index.
    pub base: Reg,
    /// May be `Reg::NONE`, and is never rsp.
    pub index: Reg,
    pub scale_log2: u8,
    pub segment: Segment,
    /// Whether the address is computed in 32 bits.
    pub narrow: bool,
    pub displacement: i32,
    pub symbol: Option<Reference>,
}

impl Mem {
    #[inline]
    pub const fn at(base: Reg, displacement: i32) -> Self {
        Self {
            base,
            index: Reg::NONE,
            scale_log2: 0,
            segment: Segment::None,
            narrow: false,
            displacement,
            symbol: None,
        }
    }

    #[inline]
    pub const fn indexed(base: Reg, index: Reg, scale_log2: u8, displacement: i32) -> Self {
        Self { index, scale_log2, ..Self::at(base, displacement) }
    }

    #[inline]
    pub fn rip(symbol: impl Into<Reference>, addend: i32) -> Self {
        Self { symbol: Some(symbol.into()), ..Self::at(Reg::RIP, addend) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    pub opcode: Opcode,
    pub size: Size,
    pub cond: Cond,
    /// A wish: a row that lacks the scheme takes the one that it has.
    pub scheme: Scheme,
    pub prefix: Prefix,
    /// By the position of the operand. The entries of memory, immediates and fixed registers are ignored.
    pub regs: [Reg; 4],
    /// What the VEX form of a row with `Traits::SPLITS` reads in place of operand 0.
    pub source: Reg,
    /// k1 to k7, or `Reg::NONE`.
    pub mask: Reg,
    pub zeroing: bool,
    pub broadcast: bool,
    pub rounding: Rounding,
    /// Takes the place of the row's `M` operand.
    pub mem: Option<Mem>,
    /// Only the bits of the operand's width count. At 64 bits, most rows extend the sign of 32.
    pub imm: i64,
    pub imm_symbol: Option<Reference>,
}

impl Inst {
    #[inline]
    pub const fn new(opcode: Opcode, size: Size) -> Self {
        Self {
            opcode,
            size,
            cond: Cond::O,
            scheme: Scheme::Legacy,
            prefix: Prefix::None,
            regs: [Reg::NONE; 4],
            source: Reg::NONE,
            mask: Reg::NONE,
            zeroing: false,
            broadcast: false,
            rounding: Rounding::None,
            mem: None,
            imm: 0,
            imm_symbol: None,
        }
    }

    #[inline]
    pub const fn with_reg(mut self, position: usize, reg: Reg) -> Self {
        self.regs[position] = reg;
        self
    }

    /// Sets the first operands.
    #[inline]
    pub fn with_regs<const N: usize>(mut self, regs: [Reg; N]) -> Self {
        self.regs[..N].copy_from_slice(&regs);
        self
    }

    #[inline]
    pub const fn with_mem(self, mem: Mem) -> Self {
        Self { mem: Some(mem), ..self }
    }

    #[inline]
    pub const fn with_imm(self, imm: i64) -> Self {
        Self { imm, ..self }
    }

    /// Adds a symbol to the immediate, or sets the target of a branch.
    #[inline]
    pub fn with_symbol(self, symbol: impl Into<Reference>) -> Self {
        Self { imm_symbol: Some(symbol.into()), ..self }
    }

    /// The scheme in which the instruction is encoded.
    #[inline]
    pub fn encoded_scheme(&self) -> Scheme {
        let schemes = self.opcode.encoding().schemes;
        let has = |scheme: Scheme| schemes & scheme.bit() != 0;
        if schemes == Scheme::Legacy.bit() || (self.scheme == Scheme::Legacy && has(Scheme::Legacy)) {
            Scheme::Legacy
        } else if has(Scheme::Evex) && (self.scheme == Scheme::Evex || !has(Scheme::Vex) || self.needs_evex()) {
            Scheme::Evex
        } else {
            Scheme::Vex
        }
    }

    #[inline]
    pub(crate) fn needs_evex(&self) -> bool {
        let [a, b, c, d] = self.regs;
        let registers = [a, b, c, d, self.source, self.mem.as_ref().map_or(Reg::NONE, |mem| mem.index)];
        self.size == Size::S512
            || self.mask.is_some()
            || self.broadcast
            || self.rounding != Rounding::None
            || registers.iter().fold(0, |all, reg| all | reg.number()) >= 16
    }

    /// A row and size that do the same in fewer bytes, or else the instruction's own.
    #[inline]
    pub(super) fn shortest_row(&self) -> (Opcode, Size) {
        match self.opcode {
            Opcode::MOV_RI if self.size == Size::S64 => match self.imm {
                _ if self.imm_symbol.is_some() => (Opcode::MOVABS_RI, Size::S64),
                0..=0xFFFF_FFFF => (Opcode::MOV_RI, Size::S32),
                -0x8000_0000..0 => (Opcode::MOV_MI, Size::S64),
                _ => (Opcode::MOVABS_RI, Size::S64),
            },
            Opcode::MOV_MI if self.mem.is_none() && self.size != Size::S64 => (Opcode::MOV_RI, self.size),
            Opcode::PUSH_M if self.mem.is_none() => (Opcode::PUSH_R, self.size),
            Opcode::POP_M if self.mem.is_none() => (Opcode::POP_R, self.size),
            Opcode::XCHG_MR | Opcode::XCHG_RM if self.mem.is_none() && self.size != Size::S8 => match self.regs {
                // The short form would be nop, which does not clear the upper half.
                [Reg::RAX, Reg::RAX, ..] if self.size == Size::S32 => (self.opcode, self.size),
                [Reg::RAX, Reg::RAX, ..] if self.size == Size::S64 => (Opcode::NOP, self.size),
                [_, Reg::RAX, ..] => (Opcode::XCHG_RA, self.size),
                [Reg::RAX, ..] => (Opcode::XCHG_AR, self.size),
                _ => (self.opcode, self.size),
            },
            Opcode::MOVD_RM if self.mem.is_some() && self.size == Size::S64 => (Opcode::MOVQ_RM, self.size),
            Opcode::MOVD_MR if self.mem.is_some() && self.size == Size::S64 => (Opcode::MOVQ_MR, self.size),
            Opcode::INT_I if self.imm == 3 && self.imm_symbol.is_none() => (Opcode::INT3, self.size),
            _ => (self.opcode, self.size),
        }
    }

    /// Whether [`Self::shortest_row`] may choose another legacy row.
    pub(super) const fn may_change_row(opcode: Opcode, size: Size, has_memory: bool) -> bool {
        let is_quadword = matches!(size, Size::S64);
        match opcode {
            Opcode::MOV_RI => is_quadword,
            Opcode::MOV_MI | Opcode::PUSH_M | Opcode::POP_M | Opcode::XCHG_MR | Opcode::XCHG_RM => !has_memory,
            Opcode::MOVD_RM | Opcode::MOVD_MR => has_memory && is_quadword,
            Opcode::INT_I => true,
            _ => false,
        }
    }
}

/// The low `bytes` of `value`, with their sign extended.
#[inline]
pub(super) fn sign_extend(value: i64, bytes: u8) -> i64 {
    let unused = 64 - 8 * u32::from(bytes);
    value.wrapping_shl(unused).wrapping_shr(unused)
}
