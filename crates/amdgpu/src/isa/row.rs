//! The rows of the table, which `table/README.md` describes.

use crate::features::{Chip, Features};

include!(concat!(env!("OUT_DIR"), "/table.rs"));

const NONE: u16 = u16::MAX;

lowr_codegen::feature_set! {
    /// The README explains each. Vector instructions read exec without saying so.
    Flags: u64 {
        READS_SCC WRITES_SCC READS_M0 WRITES_M0 READS_VCC READS_EXEC WRITES_EXEC
        LOAD STORE BRANCH CALL MESSAGE INDEXES PERMUTES TRANSCENDENTAL DOT XDL DGEMM WMMA
        SHORT PLAIN CLAMPS NEGATES ONE_SCALAR LEGACY SELECTS BYTES MIXES INTERPOLATES FORMATS
        TWO_OFFSETS COMPARES TO_LDS D16 SAMPLES GATHERS MSAA
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Pseudo,
    Salu,
    Branch,
    Smem,
    Valu,
    Transcendental,
    Matrix,
    Lds,
    /// Loads of parameters, from gfx11.
    LdsDirect,
    Export,
    Buffer,
    Image,
    Flat,
    Global,
    Scratch,
}

impl Unit {
    #[inline]
    pub fn is_salu(self) -> bool {
        matches!(self, Self::Salu | Self::Branch)
    }

    #[inline]
    pub fn is_valu(self) -> bool {
        matches!(self, Self::Valu | Self::Transcendental | Self::Matrix)
    }

    /// Whether it is a buffer, image, flat, global or scratch access.
    #[inline]
    pub fn is_vmem(self) -> bool {
        self >= Self::Buffer
    }

    /// Whether it works on the lanes that exec enables.
    #[inline]
    pub fn is_vector(self) -> bool {
        self >= Self::Valu
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Absent,
    Pseudo,
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Vintrp,
    Vinterp,
    Ldsdir,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
    Mtbuf,
    Mimg,
    Exp,
}

impl Format {
    /// Whether it is one of the 32-bit formats that VOP3 extends.
    #[inline]
    pub fn is_short_valu(self) -> bool {
        matches!(self, Self::Vop1 | Self::Vop2 | Self::Vopc)
    }
}

/// The shortest format of an instruction on some processors, and its number there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub format: Format,
    pub number: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Result,
    /// A result that overlaps no source, other than its tied one.
    EarlyResult,
    Source,
    /// A source in the register of a result: the first such in the first result, and so on. It may be left out.
    Tied,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Sgpr,
    /// An SGPR or a constant.
    Scalar,
    /// A bit for each lane, in SGPRs.
    Mask,
    Vgpr,
    /// A VGPR, an SGPR or a constant.
    Any,
    Agpr,
    /// Memory data may be in AGPRs from gfx90a. A matrix result must be, before it.
    VgprOrAgpr,
    /// What a matrix instruction adds to: an inline constant, or registers of the result's bank.
    Addend,
    /// A field of the instruction.
    Immediate,
    Label,
}

/// What an operand's constants mean. A longer tuple has the type of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    B8,
    B16,
    B32,
    B64,
    F16,
    Bf16,
    F32,
    F64,
    PackedB16,
    PackedF16,
    PackedBf16,
    PackedB32,
    PackedF32,
    /// Four times the number of an interpolated attribute, plus the channel.
    Attribute,
    /// 0, 1 or 2, for p10, p20 or p0.
    Slot,
}

impl Type {
    /// Whether a VALU source of this type can be negated.
    #[inline]
    pub fn is_float(self) -> bool {
        use Type::*;
        matches!(self, F16 | Bf16 | F32 | F64 | PackedF16 | PackedBf16 | PackedF32)
    }

    #[inline]
    pub fn is_16_bit(self) -> bool {
        matches!(self, Self::B16 | Self::F16 | Self::Bf16)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub role: Role,
    pub kind: Kind,
    pub ty: Type,
    /// Whether it may be `Arg::None`.
    pub is_optional: bool,
    /// For waves of 32 and 64 before gfx12, and then on gfx12.
    pub(crate) widths: [u8; 4],
}

impl Operand {
    /// Addresses, and the data of formatted and image accesses, vary: `Inst::dwords` knows them all.
    #[inline]
    pub fn dwords(&self, chip: &Chip) -> u32 {
        self.widths[chip.width_column()].into()
    }
}

#[derive(Debug)]
pub struct Row {
    pub flags: Flags,
    pub unit: Unit,
    /// How many of the operands are results. They come first.
    pub results: u8,
    count: u8,
    first: u16,
    swapped: u16,
    /// The bit of the feature that it needs, if below 128.
    feature: u8,
    /// Before gfx942, on it, and on gfx950.
    passes: [u8; 3],
    name: u16,
    spellings: [u16; 9],
    encodings: [Encoding; 9],
}

#[inline]
pub fn row(op: u16) -> &'static Row {
    &ROWS[usize::from(op)]
}

fn name_at(offset: u16) -> &'static str {
    let rest = &NAMES[offset.into()..];
    &rest[..rest.bytes().position(|byte| byte == b' ').unwrap_or(0)]
}

/// The opcodes that have `name`, in lower case, on any processor.
pub fn opcodes_spelled(name: &str) -> impl Iterator<Item = u16> {
    let found = &BY_NAME[BY_NAME.partition_point(|&(offset, _)| name_at(offset) < name)..];
    found.iter().take_while(move |&&(offset, _)| name_at(offset) == name).map(|&(_, op)| op)
}

/// The opcode whose canonical name, in lower case, is `name`.
pub fn opcode_named(name: &str) -> Option<u16> {
    opcodes_spelled(name).find(|&op| row(op).name() == name)
}

impl Row {
    /// The canonical name.
    pub fn name(&self) -> &'static str {
        name_at(self.name)
    }

    pub fn spelling(&self, chip: &Chip) -> &'static str {
        name_at(self.spellings[usize::from(chip.column)])
    }

    #[inline]
    pub fn has(&self, any_of: Flags) -> bool {
        self.flags.intersects(any_of)
    }

    /// The results, and then the sources.
    #[inline]
    pub fn operands(&self) -> &'static [Operand] {
        &OPERANDS[self.first.into()..][..self.count.into()]
    }

    #[inline]
    pub fn sources(&self) -> &'static [Operand] {
        &self.operands()[self.results.into()..]
    }

    /// Whether `Inst::dwords` can differ from `Operand::dwords`.
    #[inline]
    pub fn has_varying_widths(&self) -> bool {
        self.unit.is_vmem() || self.has(Flags::FORMATS)
    }

    /// The index of the operand that is tied to the first result.
    #[inline]
    pub fn tied(&self) -> Option<usize> {
        self.operands().iter().position(|operand| operand.role == Role::Tied)
    }

    /// The opcode that does the same when the first two sources change places. It may be this one.
    #[inline]
    pub fn swapped(&self) -> Option<u16> {
        (self.swapped != NONE).then_some(self.swapped)
    }

    /// The format is `Absent` if the processor lacks this very opcode.
    #[inline]
    pub fn encoding(&self, chip: &Chip) -> Encoding {
        match self.feature >= 128 || chip.features.bits() >> self.feature & 1 != 0 {
            true => self.encodings[usize::from(chip.column)],
            false => Encoding { format: Format::Absent, number: 0 },
        }
    }

    /// How long an MFMA occupies its unit, in passes of four cycles. Zero for other instructions.
    #[inline]
    pub fn passes(&self, chip: &Chip) -> u32 {
        self.passes[usize::from(chip.has(Features::GFX940)) + usize::from(chip.has(Features::GFX950))].into()
    }
}
