//! One instruction, with real registers.

use lowr_output::Symbol;

use super::{Flags, Kind, Row, Unit, reg, row};
use crate::features::{Chip, Features, Generation};

/// The most operands of an instruction: an image sample with five address operands.
pub const MAX_ARGS: usize = 8;

/// 1/2π as an f64: the one inline constant with bits in both halves.
const INV_2PI: u64 = 0x3fc4_5f30_6dc9_c882;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arg {
    #[default]
    None,
    /// As `reg` numbers it.
    Reg(u16),
    /// A 16-bit operand ignores the high half, a 64-bit one extends the sign, and a pair of 32 bits has it twice.
    Imm(u32),
    /// A 64-bit constant with this high half, and zero in the low one.
    High(u32),
    /// 1/2π as an f64.
    InvTwoPi,
    /// These bits as the literal, whatever they then mean. It is for assembly.
    Literal(u32),
    /// The 32-bit literal that `Inst::reference` describes.
    Symbol,
    /// The target of a branch.
    Block(u32),
}

impl Arg {
    /// A 64-bit constant, if an operand can stand for it. `Chip::is_inline` and `literal` say whether it encodes.
    #[inline]
    pub fn wide(bits: u64) -> Option<Self> {
        match bits {
            _ if bits as i32 as u64 == bits => Some(Self::Imm(bits as u32)),
            _ if bits as u32 == 0 => Some(Self::High((bits >> 32) as u32)),
            INV_2PI => Some(Self::InvTwoPi),
            _ => None,
        }
    }

    /// The constant that a 64-bit operand would see.
    #[inline]
    pub fn bits(self) -> Option<u64> {
        match self {
            Self::Imm(bits) => Some(bits as i32 as u64),
            Self::High(bits) => Some(u64::from(bits) << 32),
            Self::InvTwoPi => Some(INV_2PI),
            _ => None,
        }
    }

    #[inline]
    pub fn reg(self) -> Option<u16> {
        if let Self::Reg(reg) = self { Some(reg) } else { None }
    }

    #[inline]
    pub fn is_vgpr(self) -> bool {
        self.reg().is_some_and(reg::is_vgpr)
    }
}

/// Which part of which address a literal holds. The numbers are the types of ELF relocations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Part {
    AbsoluteLow = 1,
    AbsoluteHigh = 2,
    #[default]
    Absolute = 6,
    Table = 7,
    TableLow = 8,
    TableHigh = 9,
    RelativeLow = 10,
    RelativeHigh = 11,
}

/// A relative part counts from the literal itself. After `s_getpc_b64` the addends are therefore 4 and 12.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub part: Part,
    /// `Symbol::Offset` holds a label.
    pub symbol: Symbol,
    pub addend: i32,
}

/// A part of a register, for SDWA.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Select {
    Byte0,
    Byte1,
    Byte2,
    Byte3,
    Word0,
    Word1,
    #[default]
    Dword,
}

/// What SDWA does with the rest of the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unused {
    #[default]
    Pad,
    SignExtend,
    Preserve,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sdwa {
    pub result: Select,
    pub unused: Unused,
    pub sources: [Select; 2],
    /// A bit for each integer source whose sign is extended.
    pub sext: u8,
}

/// The fields are those of `llvm.amdgcn.update.dpp`. Lanes that are not written keep the result's old value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dpp {
    pub control: u16,
    pub row_mask: u8,
    pub bank_mask: u8,
    pub bound_ctrl: bool,
    pub fetch_inactive: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BufferMode {
    pub idxen: bool,
    pub offen: bool,
    pub addr64: bool,
    /// The load goes to LDS at m0, and its result is `Arg::None`.
    pub lds: bool,
    pub tfe: bool,
    /// Of a typed access: the unified format from gfx10, and `dfmt | nfmt << 4` before.
    pub format: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ImageMode {
    pub dmask: u8,
    /// 1D, 2D, 3D, cube, 1D array, 2D array, 2D MSAA and 2D MSAA array are 0 to 7.
    pub dim: u8,
    /// The dwords of the whole address. Each address operand holds one, and the last all that remain.
    pub address_dwords: u8,
    pub unorm: bool,
    pub r128: bool,
    pub a16: bool,
    pub d16: bool,
    pub tfe: bool,
    pub lwe: bool,
}

impl ImageMode {
    /// The dwords of the data of the instruction `op`, without a status.
    pub fn data_dwords(&self, chip: &Chip, op: u16) -> u32 {
        let has_four = row(op).has(Flags::GATHERS) || row(op).has(Flags::MSAA) && chip.generation >= Generation::Gfx11;
        let count = if has_four { 4 } else { self.dmask.count_ones().max(1) };
        if self.d16 && !chip.has(Features::UNPACKED_D16) { count.div_ceil(2) } else { count }
    }

    /// All that the processors before gfx10 are told of the dimension.
    pub fn is_array(&self) -> bool {
        matches!(self.dim, 3..=5 | 7)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExportMode {
    pub target: u8,
    pub done: bool,
    /// Before gfx11: the first two operands hold pairs of 16-bit values.
    pub compressed: bool,
    /// Before gfx11.
    pub valid_mask: bool,
    /// From gfx11. It reads m0.
    pub row: bool,
}

/// The modifiers that only some formats have. `None` is the default of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Control {
    #[default]
    None,
    Dpp(Dpp),
    /// Three bits for each of eight lanes.
    Dpp8 {
        lanes: u32,
        fetch_inactive: bool,
    },
    Sdwa(Sdwa),
    /// For the f8f6f4 instructions, `cbsz` and `blgp` are the formats of the factors.
    Matrix {
        cbsz: u8,
        abid: u8,
        blgp: u8,
    },
    Buffer(BufferMode),
    Image(ImageMode),
    Export(ExportMode),
    Gds,
    /// A flat access to global memory, which needs no wait for LDS.
    Global,
    /// What an interpolation or a parameter load waits for. The stream sets it.
    Waits {
        count: u8,
        vm_vsrc: bool,
    },
    /// It is issued with the next instruction, as VOPD. The stream sets it.
    Dual,
}

/// Bits of `Modifiers::cache`, which is the last argument of LLVM's buffer intrinsics without `swz` and `volatile`.
pub mod cache {
    /// `sc0` on gfx942.
    pub const GLC: u8 = 1;
    /// `nt` on gfx942.
    pub const SLC: u8 = 2;
    pub const DLC: u8 = 4;
    /// `scc` on gfx90a.
    pub const SC1: u8 = 16;
    /// On gfx12 the three low bits are the temporal hint, and the next two the scope.
    pub const SCOPE_SE: u8 = 8;
    pub const SCOPE_DEVICE: u8 = 16;
    pub const SCOPE_SYSTEM: u8 = 24;
}

/// The masks have a bit for each source, from the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    /// `neg_lo` of packed instructions.
    pub neg: u8,
    pub abs: u8,
    pub neg_hi: u8,
    /// Bit 3 is for the result. The README lists its other uses.
    pub op_sel: u8,
    /// How `op_sel_hi` differs from its default. A set bit makes the high half of a packed operation read the low half
    /// of the source, and makes a source of a mixed-precision operation an f16.
    pub op_sel_hi_flip: u8,
    pub clamp: bool,
    /// 1, 2 and 3 multiply by 2, 4 and 0.5.
    pub omod: u8,
    /// The encoder sets by itself the bit that makes an atomic return a value.
    pub cache: u8,
    /// Asks for VOP3 where a shorter format would do.
    pub long: bool,
    pub control: Control,
}

impl Modifiers {
    /// Whether all are at their defaults.
    #[inline]
    pub fn are_none(&self) -> bool {
        let bytes = [self.neg, self.abs, self.neg_hi, self.op_sel, self.op_sel_hi_flip, self.omod, self.cache];
        bytes == [0; 7] && !self.clamp && !self.long && matches!(self.control, Control::None)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: u16,
    /// In the order of the row.
    pub args: [Arg; MAX_ARGS],
    pub mods: Modifiers,
    /// Of a memory access, in bytes. With two LDS addresses it is `offset0 | offset1 << 8`, in elements.
    pub offset: i32,
    pub reference: Option<Reference>,
}

impl Inst {
    #[inline]
    pub fn new(op: u16, given: &[Arg]) -> Self {
        let mut args = [Arg::None; MAX_ARGS];
        args[..given.len()].copy_from_slice(given);
        Self { op, args, mods: Modifiers::default(), offset: 0, reference: None }
    }

    #[inline]
    pub fn row(&self) -> &'static Row {
        row(self.op)
    }

    #[inline]
    pub fn buffer_mode(&self) -> BufferMode {
        if let Control::Buffer(mode) = self.mods.control { mode } else { BufferMode::default() }
    }

    #[inline]
    pub fn image_mode(&self) -> ImageMode {
        if let Control::Image(mode) = self.mods.control { mode } else { ImageMode::default() }
    }

    /// `Modifiers::cache`, in which the lowest bit of an atomic says whether it returns a value.
    #[inline]
    pub fn cache_policy(&self) -> u8 {
        match self.row().flags.contains(Flags::LOAD | Flags::STORE) && self.row().unit.is_vmem() {
            // With the system's scope, the hint that data is not reused would mean something else.
            true if self.mods.cache & !1 == cache::SCOPE_SYSTEM | 2 => {
                cache::SCOPE_SYSTEM | u8::from(self.args[0] != Arg::None)
            }
            true => self.mods.cache & !1 | u8::from(self.args[0] != Arg::None),
            false => self.mods.cache,
        }
    }

    /// The width of the operand `index`. It depends on the modifiers, and on which operands are `Arg::None`.
    #[inline]
    pub fn dwords(&self, index: usize, chip: &Chip) -> u32 {
        let row = self.row();
        match row.operands().get(index) {
            Some(operand) if !row.has_varying_widths() => operand.dwords(chip),
            _ => self.varying_dwords(index, chip),
        }
    }

    fn varying_dwords(&self, index: usize, chip: &Chip) -> u32 {
        let (row, results) = (self.row(), usize::from(self.row().results));
        let Some(operand) = row.operands().get(index).or(row.operands().last()) else { return 0 };
        let (dwords, is_data) = (operand.dwords(chip), operand.kind == Kind::VgprOrAgpr);
        let halved = |count: u32, d16| if d16 && !chip.has(Features::UNPACKED_D16) { count.div_ceil(2) } else { count };
        match (row.unit, self.buffer_mode(), self.image_mode()) {
            (Unit::Flat | Unit::Global, ..) if index == results && self.args[index + 1] != Arg::None => 1,
            (Unit::Buffer, mode, _) if index == results => 1 + u32::from(mode.addr64 || mode.idxen && mode.offen),
            (Unit::Buffer, mode, _) if is_data => halved(dwords, row.has(Flags::D16)) + u32::from(mode.tfe),
            (Unit::Image, _, mode) if is_data => mode.data_dwords(chip, self.op) + u32::from(mode.tfe || mode.lwe),
            (Unit::Image, _, mode) if operand.kind == Kind::Vgpr => {
                let before = (index + 1 - row.operands().len()) as u32;
                let is_last = self.args.get(index + 1).is_none_or(|&next| next == Arg::None);
                if is_last { u32::from(mode.address_dwords).saturating_sub(before).max(1) } else { 1 }
            }
            (Unit::Matrix, ..) if matches!(index, 1 | 2) => match self.mods.control {
                Control::Matrix { cbsz, blgp, .. } => [8, 8, 6, 6, 4][usize::from([cbsz, blgp][index - 1].min(4))],
                _ => dwords,
            },
            _ => dwords,
        }
    }
}

/// What `op::WAIT_FOR` can ask to have completed, as the bits of its operand.
pub mod wait {
    /// Vector loads, samples, and atomics that return a value.
    pub const LOADS: u32 = 1;
    /// Vector stores, other atomics and write-backs.
    pub const STORES: u32 = 2;
    pub const LDS: u32 = 4;
    /// Scalar memory accesses and messages.
    pub const SMEM: u32 = 8;
    pub const EXPORTS: u32 = 16;
    pub const ALL: u32 = 31;
    /// Only those vector loads that write LDS.
    pub const LOADS_TO_LDS: u32 = 256;
}
