//! The bytes of an instruction.

use lowr_codegen::emit::buffer::{Buffer, WINDOW};
use lowr_output::Relocation;

use super::inst::sign_extend;
use super::reference::{Fixup, R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_REX_GOTPCRELX};
use super::row::{Encoding, Layout, Short};
use super::{Field, Inst, Mem, Opcode, Prefix, Reference, Reg, Rounding, Scheme, Segment, Size, Traits};

/// Marks spl, bpl, sil and dil in `NUMBERS`, which exist only with a REX prefix.
const BYTE_NEEDS_REX: u8 = 0x40;

static NUMBERS: [u8; 256] = {
    let mut numbers = [0; 256];
    let mut reg = 0;
    while reg < 256 {
        numbers[reg] = Reg(reg as u8).number() | if matches!(reg, 4..8) { BYTE_NEEDS_REX } else { 0 };
        reg += 1;
    }
    numbers
};

#[inline(always)]
fn number(reg: Reg) -> u8 {
    NUMBERS[usize::from(reg.0)]
}

struct Cursor<'a> {
    bytes: &'a mut [u8; WINDOW],
    len: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    fn push(&mut self, byte: u8) {
        self.push_if(true, byte);
    }

    #[inline(always)]
    fn push_if(&mut self, wanted: bool, byte: u8) {
        self.bytes[self.len % WINDOW] = byte;
        self.len += usize::from(wanted);
    }

    /// Appends the low `count` bytes of `value`. No field starts after the 15th byte of an instruction.
    #[inline(always)]
    fn push_integer(&mut self, value: i64, count: u8) {
        self.bytes[self.len % 16..][..8].copy_from_slice(&value.to_le_bytes());
        self.len += usize::from(count);
    }
}

/// The fields of an instruction, in the form chosen for its operands.
#[derive(Clone, Copy)]
struct Fields {
    opcode: u8,
    layout: Layout,
    /// Entries of `NUMBERS`. With memory, `rm` is the base.
    reg: u8,
    rm: u8,
    index: u8,
    immediate_bytes: u8,
}

impl Fields {
    #[inline(always)]
    fn new(inst: &Inst, encoding: &Encoding, size: Size) -> Self {
        let operand = |position: u8| inst.regs.get(usize::from(position)).map(|&reg| number(reg));
        let (rm, index) = match &inst.mem {
            Some(mem) => (number(mem.base) & 15, number(mem.index)),
            None => (operand(encoding.rm).unwrap_or(0), 0),
        };
        let mut fields = Self {
            opcode: encoding.opcode + (inst.cond as u8 & encoding.condition_mask),
            layout: encoding.layout,
            reg: operand(encoding.reg).unwrap_or(encoding.digit),
            rm,
            index,
            immediate_bytes: encoding.immediate_bytes[(size as usize).min(3)],
        };
        fields.shorten(inst, encoding.short);
        if encoding.sizes & size.bit() == Size::S8.bit() {
            fields.opcode -= if fields.layout == Layout::InOpcode { 8 } else { 1 };
        }
        fields
    }

    #[inline(always)]
    fn shorten(&mut self, inst: &Inst, short: Short) {
        match short {
            Short::Swap(opcode) if inst.mem.is_none() => (self.opcode, self.reg, self.rm) = (opcode, self.rm, self.reg),
            Short::ByOne if inst.imm as u8 == 1 && inst.imm_symbol.is_none() => {
                self.opcode += 0x10;
                self.immediate_bytes = 0;
            }
            Short::Immediate { byte, accumulator } => {
                let fits = || i8::try_from(sign_extend(inst.imm, self.immediate_bytes)).is_ok();
                if byte && self.immediate_bytes > 1 && fits() && inst.imm_symbol.is_none() {
                    self.opcode |= 2;
                    self.immediate_bytes = 1;
                } else if accumulator != 0 && self.rm == 0 && inst.mem.is_none() {
                    (self.opcode, self.layout) = (accumulator, Layout::Bare);
                }
            }
            _ => {}
        }
    }

    /// The bits R, X and B, placed as in REX.
    #[inline(always)]
    fn extensions(&self) -> u8 {
        (self.reg & 8) >> 1 | (self.index & 8) >> 2 | (self.rm & 8) >> 3
    }
}

/// Appends `inst`, which must be valid for its row.
#[inline]
pub(super) fn encode(inst: &Inst, buffer: &mut Buffer) {
    let (opcode, size) = inst.shortest_row();
    let encoding = opcode.encoding();
    let scheme = inst.encoded_scheme();
    debug_assert!(opcode.needs(scheme, size).is_some(), "the row has no such encoding: {inst:?}");
    debug_assert!(scheme == Scheme::Evex || !inst.needs_evex(), "the row has no EVEX encoding: {inst:?}");
    let mut fields = Fields::new(inst, encoding, size);
    let mut out = Cursor { bytes: buffer.window(), len: 0 };
    if let Some(mem) = &inst.mem {
        out.push_if(mem.segment != Segment::None, mem.segment as u8);
        out.push_if(mem.narrow, 0x67);
    }
    let mut last_byte = inst.imm;
    let mut displacement_unit = 1;
    if scheme == Scheme::Legacy {
        legacy_prefixes(&mut out, inst.prefix, encoding, size, &fields);
    } else {
        (fields, displacement_unit) = vector_prefix(&mut out, inst, scheme, fields);
        if let Some(&reg) = inst.regs.get(usize::from(encoding.last)) {
            (last_byte, fields.immediate_bytes) = (i64::from(reg.number() << 4), 1);
        }
    }
    out.push(fields.opcode + if fields.layout == Layout::InOpcode { fields.rm & 7 } else { 0 });
    match (fields.layout, &inst.mem) {
        (Layout::ModRm, None) => out.push(0xC0 | (fields.reg & 7) << 3 | fields.rm & 7),
        (Layout::ModRm, Some(mem)) => address(&mut out, mem, &fields, displacement_unit),
        (Layout::Fixed(byte), _) => out.push(byte),
        (Layout::InOpcode | Layout::Bare, _) => {}
    }
    out.push_integer(if inst.imm_symbol.is_some() { 0 } else { last_byte }, fields.immediate_bytes);
    let len = out.len;
    if inst.imm_symbol.is_some() || inst.mem.as_ref().is_some_and(|mem| mem.symbol.is_some()) {
        relocate(inst, buffer, len as u32, fields.immediate_bytes, fields.extensions() != 0);
    }
    buffer.advance(len);
}

#[inline(always)]
fn legacy_prefixes(out: &mut Cursor, prefix: Prefix, encoding: &Encoding, size: Size, fields: &Fields) {
    out.push_if(encoding.word & size.bit() != 0, 0x66);
    if prefix != Prefix::None {
        out.push(prefix as u8);
    }
    if encoding.prefix != 0 {
        out.push([0, 0x66, 0xF3, 0xF2][usize::from(encoding.prefix & 3)]);
    }
    let mut rex = u8::from(encoding.wide & size.bit() != 0) << 3 | fields.extensions();
    if (encoding.byte_reg | encoding.byte_rm) & size.bit() != 0 {
        let as_byte = |sizes: u8, number: u8| if sizes & size.bit() != 0 { number } else { 0 };
        rex |= (as_byte(encoding.byte_reg, fields.reg) | as_byte(encoding.byte_rm, fields.rm)) & BYTE_NEEDS_REX;
    }
    out.push_if(rex != 0, 0x40 | rex);
    if encoding.map != 0 {
        out.push(0x0F);
        out.push_if(encoding.map > 1, 0x34 + 2 * encoding.map);
    }
}

/// Writes VEX or EVEX. Returns the fields that are left to write, and the unit of a one-byte displacement.
#[inline(always)]
fn vector_prefix(out: &mut Cursor, inst: &Inst, scheme: Scheme, mut fields: Fields) -> (Fields, u8) {
    let (encoding, row) = (inst.opcode.encoding(), inst.opcode.row());
    let mut vvvv = inst.regs.get(usize::from(encoding.vvvv)).map_or(0, |reg| reg.number());
    if row.has(Traits::SPLITS) {
        debug_assert!(inst.source.is_some(), "the VEX form needs a source: {inst:?}");
        vvvv = inst.source.number();
        if encoding.rm == 0 {
            std::mem::swap(&mut vvvv, &mut fields.rm);
        }
    }
    let wide =
        encoding.wide & inst.size.bit() != 0 || encoding.vex_wide || (scheme == Scheme::Evex && encoding.evex_wide);
    let length = (inst.size as u8).saturating_sub(Size::S128 as u8) | u8::from(encoding.long);
    let shared = u8::from(wide) << 7 | (!vvvv & 15) << 3 | encoding.prefix;
    let extensions = fields.extensions();
    if scheme == Scheme::Vex {
        if extensions & 3 == 0 && !wide && encoding.map == 1 {
            out.push(0xC5);
            out.push((!extensions & 4) << 5 | shared | length << 2);
        } else {
            out.push(0xC4);
            out.push(!extensions << 5 | encoding.map);
            out.push(shared | length << 2);
        }
        return (fields, 1);
    }
    let (length, embedded) = match inst.rounding {
        Rounding::None => (length, inst.broadcast),
        rounding => (rounding as u8 & 3, true),
    };
    out.push(0x62);
    out.push(!(extensions | (fields.rm & 16) >> 3) << 5 | !fields.reg & 16 | encoding.map);
    out.push(shared | 4);
    let high_vvvv = (!(vvvv | fields.index) & 16) >> 1;
    out.push(u8::from(inst.zeroing) << 7 | length << 5 | u8::from(embedded) << 4 | high_vvvv | inst.mask.number());
    let by_element = inst.broadcast || row.has(Traits::BY_ELEMENT);
    (fields, if by_element { encoding.element } else { row.operands()[usize::from(encoding.rm)].bytes(inst.size) })
}

/// Writes ModRM, SIB and the displacement.
#[inline(always)]
fn address(out: &mut Cursor, mem: &Mem, fields: &Fields, unit: u8) {
    debug_assert!(mem.index != Reg::RSP && !(mem.base == Reg::RIP && mem.index.is_some()), "no such address: {mem:?}");
    let (reg, base) = ((fields.reg & 7) << 3, fields.rm & 7);
    let displacement = if mem.symbol.is_some() { 0 } else { i64::from(mem.displacement) };
    let index = if mem.index.is_some() { mem.scale_log2 << 6 | (fields.index & 7) << 3 } else { 4 << 3 };
    if mem.base >= Reg::RIP {
        out.push(reg | if mem.base == Reg::RIP { 5 } else { 4 });
        out.push_if(mem.base != Reg::RIP, index | 5);
        return out.push_integer(displacement, 4);
    }
    let scaled = displacement >> unit.trailing_zeros();
    let (mode, value, bytes) = match () {
        _ if mem.symbol.is_some() => (0x80, 0, 4),
        _ if displacement == 0 && base != 5 => (0, 0, 0),
        _ if i64::from(scaled as i8) << unit.trailing_zeros() == displacement => (0x40, scaled, 1),
        _ => (0x80, displacement, 4),
    };
    let needs_sib = mem.index.is_some() || base == 4;
    out.push(mode | reg | if needs_sib { 4 } else { base });
    out.push_if(needs_sib, index | base);
    out.push_integer(value, bytes);
}

impl Mem {
    /// How the displacement holds a symbol.
    pub(crate) fn fixup(&self) -> Fixup {
        match self.base {
            Reg::RIP => Fixup::PcRelative,
            _ if self.narrow => Fixup::Absolute(4),
            _ => Fixup::Signed32,
        }
    }
}

impl Inst {
    pub(crate) fn is_direct_branch(&self) -> bool {
        matches!(self.opcode.row().operands(), [target] if target.field == Field::Relative)
    }

    /// How the immediate holds a symbol.
    pub(crate) fn immediate_fixup(&self) -> Fixup {
        let bytes = self.opcode.encoding().immediate_bytes[(self.size as usize).min(3)];
        match () {
            _ if self.is_direct_branch() => Fixup::Branch,
            _ if bytes == 4 && self.size == Size::S64 => Fixup::Signed32,
            _ => Fixup::Absolute(bytes),
        }
    }

    /// Whether the linker may turn a load from the global offset table into a use of the address itself.
    fn is_relaxable(&self) -> bool {
        use Opcode::*;
        let known =
            [MOV_RM, CALL_M, JMP_M, TEST_MR, TEST_RM, ADD_RM, OR_RM, ADC_RM, SBB_RM, AND_RM, SUB_RM, XOR_RM, CMP_RM];
        self.size >= Size::S32 && known.contains(&self.opcode)
    }
}

/// Records the relocations of an instruction of `len` bytes that starts at the end of `buffer`.
#[inline(never)]
fn relocate(inst: &Inst, buffer: &mut Buffer, len: u32, immediate_bytes: u8, extended: bool) {
    let relocation = |reference: Reference, fixup, offset: u32, addend: i64| {
        let r_type = reference.modifier.r_type(fixup).expect("the modifier suits its field");
        let to_end = if matches!(fixup, Fixup::PcRelative | Fixup::Branch) { len - offset } else { 0 };
        Relocation { offset, r_type, symbol: reference.symbol, addend: addend.wrapping_sub(i64::from(to_end)) }
    };
    let immediate_offset = len - u32::from(immediate_bytes);
    if let Some(mem @ Mem { symbol: Some(reference), displacement, .. }) = inst.mem {
        let mut relocation = relocation(reference, mem.fixup(), immediate_offset - 4, displacement.into());
        if relocation.r_type == R_X86_64_GOTPCREL && displacement == 0 && inst.is_relaxable() {
            let has_rex = extended || inst.opcode.encoding().wide & inst.size.bit() != 0;
            relocation.r_type = if has_rex { R_X86_64_REX_GOTPCRELX } else { R_X86_64_GOTPCRELX };
        }
        buffer.relocate(relocation);
    }
    if let Some(reference) = inst.imm_symbol {
        buffer.relocate(relocation(reference, inst.immediate_fixup(), immediate_offset, inst.imm));
    }
}
