//! The bits of an instruction. Whatever has no encoding is refused.

mod memory;
mod vector;

pub(crate) use self::memory::image_addresses;
pub use self::vector::dual_number;
use super::{Arg, Flags, Format, Inst, Kind, MAX_ARGS, Modifiers, Operand, Role, Row, Type, Unit, literal, op, reg};
use crate::features::Generation::*;
use crate::features::{Chip, Features};

/// Why an instruction has no encoding.
pub type Refusal = &'static str;
type Result<T> = std::result::Result<T, Refusal>;

/// The number of the literal among the sources.
const LITERAL: u32 = 255;
/// Marks the number of an AGPR, which is otherwise that of the VGPR.
const ACCUMULATOR: u32 = 512;
const BAD_MODIFIER: Refusal = "it does not take these modifiers";
const BAD_OPERAND: Refusal = "an operand is of the wrong kind";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded {
    /// A literal is the last.
    words: [u32; 5],
    count: u8,
    /// The format that it took.
    pub format: Format,
}

impl Encoded {
    #[inline]
    fn new<const N: usize>(format: Format, given: [u32; N]) -> Self {
        let mut words = [0; 5];
        words[..N].copy_from_slice(&given);
        Self { words, count: N as u8, format }
    }

    #[inline]
    fn and(mut self, word: Option<u32>) -> Self {
        if let Some(word) = word {
            self.words[usize::from(self.count)] = word;
            self.count += 1;
        }
        self
    }

    #[inline]
    pub fn words(&self) -> &[u32] {
        &self.words[..self.count.into()]
    }

    /// Writes the bytes, and perhaps some more, and returns how many count.
    #[inline]
    pub fn store<const N: usize>(&self, out: &mut [u8; N]) -> usize {
        for (index, word) in self.words.iter().enumerate() {
            out[4 * index..][..4].copy_from_slice(&word.to_le_bytes());
        }
        4 * usize::from(self.count)
    }
}

#[inline]
fn require(condition: bool, refusal: Refusal) -> Result<()> {
    if condition { Ok(()) } else { Err(refusal) }
}

#[inline]
fn bit(is_set: bool, position: u32) -> u32 {
    u32::from(is_set) << position
}

/// An instruction whose operands have been checked one by one, and numbered as the hardware does.
struct Fields<'a> {
    inst: &'a Inst,
    chip: &'a Chip,
    row: &'static Row,
    format: Format,
    number: u32,
    /// Zero for an operand that is left out or tied.
    codes: [u32; MAX_ARGS],
    literal: Option<u32>,
    /// Whether a source may be an SGPR or the literal.
    has_scalars: bool,
    /// Whether the masks are the vcc that a short format implies.
    has_implied_masks: bool,
}

impl Inst {
    /// The bits of this very opcode, in its shortest format that holds the operands. Call `shorten` first.
    #[inline]
    pub fn encode(&self, chip: &Chip) -> Result<Encoded> {
        let mut fields = Fields::new(self, chip);
        fields.number_operands()?;
        match fields.format {
            Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk | Format::Sopp => fields.scalar(),
            Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 | Format::Vop3p => fields.vector(),
            Format::Vintrp | Format::Vinterp | Format::Ldsdir => fields.interpolation(),
            Format::Exp => fields.export(),
            Format::Absent | Format::Pseudo => Err("the processor does not have it"),
            _ => fields.memory(),
        }
    }
}

impl Chip {
    /// The hardware's number for the scalar register `number`, as the first of `dwords`.
    #[inline]
    fn scalar_code(&self, number: u16, dwords: u32) -> Result<u32> {
        let (code, generation) = (u32::from(number), self.generation);
        let (code, room) = match number {
            0..reg::SGPRS => (code, [104u32, 104, 102, 102, 106, 106, 106][generation as usize].saturating_sub(code)),
            reg::VCC | reg::VCC_HI | reg::EXEC | reg::EXEC_HI => (code, 2),
            reg::TTMP0..reg::M0 if generation < Gfx9 => (code + 4, 120u32.saturating_sub(code)),
            reg::TTMP0..reg::M0 => (code, 124 - code),
            reg::M0 if dwords == 1 => return Ok(124 + u32::from(generation >= Gfx11)),
            reg::NULL if generation >= Gfx10 && dwords <= 2 => return Ok(self.null_code()),
            reg::FLAT_SCRATCH | reg::FLAT_SCRATCH_HI if (Gfx7..=Gfx9).contains(&generation) => {
                (code - if generation == Gfx7 { 24 } else { 26 }, 2)
            }
            reg::XNACK_MASK | reg::XNACK_MASK_HI if generation < Gfx10 && self.has(Features::XNACK_SUPPORT) => {
                (code - 26, 2)
            }
            reg::SHARED_BASE..=reg::PRIVATE_LIMIT if generation >= Gfx9 && dwords <= 2 => return Ok(code),
            reg::POPS_EXITING_WAVE_ID if (Gfx9..=Gfx10).contains(&generation) => (code, 1),
            reg::VCCZ | reg::EXECZ if generation < Gfx11 => (code, 1),
            reg::SCC => (code, 1),
            _ => (code, 0),
        };
        require(dwords <= room, "the processor has no such register")?;
        require(code & (dwords.next_power_of_two().min(4) - 1) == 0, "a tuple is misaligned")?;
        Ok(code)
    }

    #[inline]
    fn null_code(&self) -> u32 {
        125 - u32::from(self.generation >= Gfx11)
    }
}

impl<'a> Fields<'a> {
    #[inline]
    fn new(inst: &'a Inst, chip: &'a Chip) -> Self {
        let (row, encoding) = (inst.row(), inst.row().encoding(chip));
        let (format, number) = (encoding.format, encoding.number.into());
        Self {
            inst,
            chip,
            row,
            format,
            number,
            codes: [0; MAX_ARGS],
            literal: None,
            has_scalars: false,
            has_implied_masks: true,
        }
    }

    #[inline(always)]
    fn number_operands(&mut self) -> Result<()> {
        let (operands, args) = (self.row.operands(), &self.inst.args);
        require(self.format != Format::Absent, "the processor does not have it")?;
        let is_fixed = !self.row.has_varying_widths();
        for (index, operand) in operands.iter().enumerate().take(MAX_ARGS) {
            self.codes[index] = match (args[index], operand.kind) {
                // By far the most common case.
                (Arg::Reg(number @ reg::V0..reg::A0), Kind::Vgpr | Kind::Any)
                    if is_fixed && operand.widths == [1; 4] && operand.role != Role::Tied =>
                {
                    number.into()
                }
                _ => self.number_operand(index, operand)?,
            };
        }
        let is_complete = matches!(args.get(operands.len()), None | Some(Arg::None));
        require(is_complete || self.format == Format::Mimg, "there are too many operands")
    }

    fn number_operand(&mut self, index: usize, operand: &Operand) -> Result<u32> {
        let (args, arg) = (&self.inst.args, self.inst.args[index]);
        if operand.role == Role::Tied {
            let result = args[usize::from(self.row.operands()[index - 1].role == Role::Tied)];
            return require(arg == Arg::None || arg == result, "a tied operand is not in the result's register")
                .map(|()| 0);
        }
        if operand.kind == Kind::Mask {
            self.has_implied_masks &=
                if self.only_writes_exec() { arg == Arg::None } else { arg == Arg::Reg(reg::VCC) };
        }
        let code = match arg {
            Arg::Reg(number) => self.register(operand.kind, number, self.inst.dwords(index, self.chip))?,
            Arg::None if operand.is_optional || (index == 0 && self.inst.buffer_mode().lds) => return Ok(0),
            Arg::None => return Err("an operand is missing"),
            _ => self.constant(operand, arg)?,
        };
        self.has_scalars |= operand.role == Role::Source && matches!(code, 0..128 | 209..240 | 249..256);
        Ok(code)
    }

    #[inline]
    fn only_writes_exec(&self) -> bool {
        self.row.has(Flags::WRITES_EXEC) && self.chip.generation >= Gfx10
    }

    #[inline]
    fn register(&self, kind: Kind, number: u16, dwords: u32) -> Result<u32> {
        if reg::is_scalar(number) {
            let takes_values = matches!(kind, Kind::Scalar | Kind::Any);
            require(takes_values || matches!(kind, Kind::Sgpr | Kind::Mask) && number < reg::SHARED_BASE, BAD_OPERAND)?;
            return self.chip.scalar_code(number, dwords);
        }
        let code = u32::from(number);
        require((code & 255) + dwords <= 256 && number < reg::LIMIT, "the processor has no such register")?;
        if dwords > 1 && code & 1 != 0 && self.inst.op != op::DS_READ_B96_TR_B6 {
            require(!self.chip.has(Features::ALIGNED_VGPRS), "a tuple is misaligned")?;
        }
        if reg::is_vgpr(number) {
            require(matches!(kind, Kind::Vgpr | Kind::Any | Kind::VgprOrAgpr | Kind::Addend), BAD_OPERAND)?;
            return Ok(code);
        }
        let feature = if self.row.unit.is_valu() { Features::MAI } else { Features::GFX90A };
        require(matches!(kind, Kind::Agpr | Kind::VgprOrAgpr | Kind::Addend) && self.chip.has(feature), BAD_OPERAND)?;
        Ok(code - 256 + ACCUMULATOR)
    }

    fn constant(&mut self, operand: &Operand, arg: Arg) -> Result<u32> {
        let is_wide = matches!(operand.ty, Type::B64 | Type::F64);
        let value = match (operand.kind, arg) {
            (Kind::Label, Arg::Block(_)) => return Ok(0),
            (Kind::Immediate | Kind::Label, Arg::Imm(bits)) => {
                let limit = match operand.ty {
                    Type::B8 | Type::Attribute => 0xff,
                    Type::Slot => 2,
                    Type::B32 if operand.kind == Kind::Immediate => {
                        let is_half = self.row.operands()[0].ty == Type::F16;
                        return self.use_literal(if is_half { bits & 0xffff } else { bits });
                    }
                    _ if bits as i16 as u32 == bits => return Ok(bits & 0xffff),
                    _ => 0xffff,
                };
                return require(bits <= limit, "a constant is out of range").map(|()| bits);
            }
            (Kind::Scalar | Kind::Any, Arg::Symbol) if self.inst.reference.is_some() && !operand.ty.is_16_bit() => {
                require(self.literal.is_none(), "it has two literals")?;
                0
            }
            (Kind::Scalar | Kind::Any, Arg::Literal(bits)) if !self.inst.args.contains(&Arg::Symbol) => bits,
            (Kind::Scalar | Kind::Any | Kind::Addend, _) if is_wide || matches!(arg, Arg::Imm(_)) => {
                let bits = arg.bits().ok_or(BAD_OPERAND)?;
                if let Some(code) = self.chip.inline_code(bits, operand.ty) {
                    return Ok(code.into());
                }
                require(!self.inst.args.contains(&Arg::Symbol), "it has two literals")?;
                literal(bits, operand.ty).ok_or("a constant fits no literal")?
            }
            _ => return Err(BAD_OPERAND),
        };
        self.use_literal(value)
    }

    fn use_literal(&mut self, value: u32) -> Result<u32> {
        require(self.literal.replace(value).is_none_or(|other| other == value), "it has two literals")?;
        Ok(LITERAL)
    }

    /// The field of the first result.
    #[inline]
    fn result(&self) -> u32 {
        if self.row.results == 0 { 0 } else { self.codes[0] & 255 }
    }

    #[inline]
    fn source(&self, index: usize) -> u32 {
        self.codes[usize::from(self.row.results) + index]
    }

    #[inline]
    fn source_arg(&self, index: usize) -> Arg {
        self.inst.args[usize::from(self.row.results) + index]
    }

    /// Refuses all modifiers but those `taken`, and an offset unless it `has_offset`.
    #[inline]
    fn takes_only(&self, taken: Modifiers, has_offset: bool) -> Result<()> {
        require(self.inst.mods == taken && (has_offset || self.inst.offset == 0), BAD_MODIFIER)
    }

    fn scalar(&self) -> Result<Encoded> {
        require(self.inst.mods.are_none() && self.inst.offset == 0, BAD_MODIFIER)?;
        let (result, number, first) = (self.result() << 16, self.number, self.source(0));
        let second = self.source(1 + usize::from(self.inst.op == op::S_FMAMK_F32));
        let word = match self.format {
            Format::Sop1 => {
                let is_barrier = matches!(
                    self.inst.op,
                    op::S_BARRIER_SIGNAL..=op::S_BARRIER_SIGNAL_ISFIRST | op::S_GET_BARRIER_STATE
                );
                let names_barrier = self.source_arg(0) == Arg::Reg(reg::M0) || (128..=208).contains(&first);
                require(!is_barrier || names_barrier, BAD_OPERAND)?;
                0xbe80_0000 | result | number << 8 | first
            }
            Format::Sop2 => 0x8000_0000 | number << 23 | result | second << 8 | first,
            Format::Sopc => 0xbf00_0000 | number << 16 | second << 8 | first,
            Format::Sopp => 0xbf80_0000 | number << 16 | first,
            _ => {
                let [register, constant] = match self.inst.op {
                    op::S_SETREG_B32 => [second, first],
                    op::S_SETREG_IMM32_B32 => [0, first],
                    op::S_VERSION => [0, first],
                    op::S_WAITCNT_VSCNT..=op::S_WAITCNT_LGKMCNT => [self.chip.null_code(), first],
                    _ => [self.codes[0], self.codes[1]],
                };
                0xb000_0000 | number << 23 | register << 16 | constant
            }
        };
        Ok(Encoded::new(self.format, [word]).and(self.literal))
    }

    fn export(&self) -> Result<Encoded> {
        let super::Control::Export(mode) = self.inst.mods.control else { return Err("it has no target") };
        self.takes_only(Modifiers { control: self.inst.mods.control, ..Modifiers::default() }, false)?;
        let generation = self.chip.generation;
        let is_target = match mode.target {
            0..=8 | 12..=15 => true,
            9 | 32..64 => generation < Gfx11,
            16 | 20 => generation >= Gfx10,
            21 | 22 => generation >= Gfx11,
            _ => false,
        };
        require(is_target, "the processor has no such target")?;
        require(if generation < Gfx11 { !mode.row } else { !mode.compressed && !mode.valid_mask }, BAD_MODIFIER)?;
        let mut enabled = (0..4).fold(0, |mask, index| mask | bit(self.inst.args[index] != Arg::None, index as u32));
        if mode.compressed {
            require(enabled < 4, "there are too many operands")?;
            enabled = (enabled & 1) * 3 + (enabled & 2) * 6;
        }
        let flags = bit(mode.compressed, 10) | bit(mode.done, 11) | bit(mode.valid_mask, 12) | bit(mode.row, 13);
        let base = if matches!(generation, Gfx8 | Gfx9) { 0xc400_0000 } else { 0xf800_0000 };
        let sources = u32::from_le_bytes(std::array::from_fn(|index| self.codes[index] as u8));
        Ok(Encoded::new(self.format, [base | flags | u32::from(mode.target) << 4 | enabled, sources]))
    }

    fn is_atomic(&self) -> bool {
        self.row.flags.contains(Flags::LOAD | Flags::STORE) && self.row.unit != Unit::Lds
    }
}
