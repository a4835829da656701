//! The legacy encoding. What depends only on the row and the size is worked out at compile time.

use super::Cursor;
use super::relocate::relocate;
use crate::isa::inst::sign_extend;
use crate::isa::row::{LEGACY_COUNT, Layout, Short};
use crate::isa::{Buffer, Inst, Mem, Opcode, Prefix, Reg, Scheme, Segment, Size};

/// Bits of ModRM in the high byte, and of REX in the low one.
type Bits = u16;

/// Set for spl, bpl, sil and dil, which exist only with a REX prefix.
const REX: Bits = 0x40;
const REX_W: Bits = 8;

/// What each register adds in ModRM.reg, and in ModRM.rm or the opcode.
static BITS: [[Bits; 2]; 256] = {
    let mut bits = [[0; 2]; 256];
    let mut reg = 0;
    while reg < 256 {
        let (number, rex) = (Reg(reg as u8).number() as Bits, if matches!(reg, 4..8) { REX } else { 0 });
        bits[reg] = [(number & 7) << 11 | (number & 8) >> 1 | rex, (number & 7) << 8 | (number & 8) >> 3 | rex];
        reg += 1;
    }
    bits
};

/// What an instruction may have besides REX, its opcode, and its register or address.
pub type Extras = u8;
pub const BARE: Extras = 0;
/// The prefixes of its row, an immediate, and a variation.
pub const PLAIN: Extras = 1;
/// Also other prefixes, and symbols.
pub const ANY: Extras = 2;

/// What the operands may change in the opcode.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Variation {
    None,
    Condition,
    ByOne,
    /// As in `Short::Immediate`.
    Immediate {
        byte: bool,
        accumulator: u8,
    },
}

#[derive(Clone, Copy)]
#[repr(u8)]
enum Position {
    First,
    Second,
    Third,
}

/// How to encode a row at one size, with registers or with memory.
#[derive(Clone, Copy)]
pub struct Plan {
    /// The bytes between REX and the last byte, which is ModRM or holds a register.
    opcode: u32,
    prefixes: [u8; 2],
    bits: Bits,
    /// For reg and rm: the operand, and which of its bits count.
    positions: [Position; 2],
    masks: [Bits; 2],
    prefix_bytes: u8,
    opcode_bytes: u8,
    last_bytes: u8,
    immediate_bytes: u8,
    variation: Variation,
    /// The plan needs no second thought for the schemes below this one.
    settled_below: u8,
    pub is_bare: bool,
}

static PLANS: [[[Plan; 2]; 4]; LEGACY_COUNT] = {
    let mut plans = [[[Plan::new(Opcode::NOP, Size::S32, false); 2]; 4]; LEGACY_COUNT];
    let mut index = 0;
    while index < 4 * LEGACY_COUNT {
        let (opcode, size) = (Opcode::from_index(index / 4), Size::ALL[index % 4]);
        plans[index / 4][index % 4] = [Plan::new(opcode, size, false), Plan::new(opcode, size, true)];
        index += 1;
    }
    plans
};

/// The position and mask of a field whose operand may be absent.
const fn field(position: u8, is_byte: bool) -> (Position, Bits) {
    let mask = if is_byte { !0 } else { !REX };
    match position {
        0 => (Position::First, mask),
        1 => (Position::Second, mask),
        2 => (Position::Third, mask),
        _ => (Position::First, 0),
    }
}

impl Plan {
    const fn new(opcode: Opcode, size: Size, has_memory: bool) -> Self {
        let (encoding, bit) = (opcode.encoding(), size.bit());
        let (mut reg, mut rm) =
            (field(encoding.reg, encoding.byte_reg & bit != 0), field(encoding.rm, encoding.byte_rm & bit != 0));
        let byte_step = (encoding.sizes & bit == Size::S8.bit()) as u8;
        let mut byte = encoding.opcode;
        let variation = match encoding.short {
            Short::Swap(swapped) if !has_memory => {
                (byte, reg, rm) = (swapped, rm, reg);
                Variation::None
            }
            Short::ByOne => Variation::ByOne,
            Short::Immediate { byte, accumulator } => Variation::Immediate {
                byte: byte && byte_step == 0,
                accumulator: if has_memory { 0 } else { accumulator.saturating_sub(byte_step) },
            },
            _ if encoding.condition_mask != 0 => Variation::Condition,
            _ => Variation::None,
        };
        let (map, map_bytes) = [(0, 0), (0x0F, 1), (0x380F, 2), (0x3A0F, 2)][encoding.map as usize];
        let (opcode_bytes, last, last_bytes) = match encoding.layout {
            Layout::ModRm => (map_bytes + 1, if has_memory { 0 } else { 0xC0 } | encoding.digit << 3, 1),
            Layout::InOpcode => (map_bytes, byte - 8 * byte_step, 1),
            Layout::Fixed(last) => (map_bytes + 1, last, 1),
            Layout::Bare => (map_bytes + 1, 0, 0),
        };
        let (is_word, mandatory) = (encoding.word & bit != 0, [0, 0x66, 0xF3, 0xF2][encoding.prefix as usize]);
        Self {
            opcode: map | ((byte - byte_step) as u32) << (8 * map_bytes),
            prefixes: if is_word { [0x66, mandatory] } else { [mandatory, 0] },
            bits: (last as Bits) << 8 | if encoding.wide & bit != 0 { REX_W } else { 0 },
            positions: [reg.0, rm.0],
            masks: [reg.1, rm.1],
            prefix_bytes: is_word as u8 + (mandatory != 0) as u8,
            opcode_bytes,
            last_bytes,
            immediate_bytes: encoding.immediate_bytes[size as usize],
            variation,
            is_bare: !is_word
                && mandatory == 0
                && encoding.immediate_bytes[0] == 0
                && matches!(variation, Variation::None),
            settled_below: match encoding.schemes {
                schemes if schemes & Scheme::Legacy.bit() == 0 || Inst::may_change_row(opcode, size, has_memory) => 0,
                schemes if schemes == Scheme::Legacy.bit() => u8::MAX,
                _ => Scheme::Vex as u8,
            },
        }
    }

    /// The plans with registers and with memory. A row that has a vector size has no other, so any of its plans does.
    #[inline(always)]
    pub fn of(opcode: Opcode, size: Size) -> Option<&'static [Self; 2]> {
        PLANS.get(opcode as usize).map(|plans| &plans[size as usize % 4])
    }

    #[inline(always)]
    pub fn settles(&self, scheme: Scheme) -> bool {
        (scheme as u8) < self.settled_below
    }

    #[inline(always)]
    pub fn encode<const EXTRAS: Extras>(&self, inst: &Inst, mem: Option<&Mem>, buffer: &mut Buffer) {
        let operand =
            |field: usize| BITS[usize::from(inst.regs[self.positions[field] as usize].0)][field] & self.masks[field];
        let extension = |reg: Reg| BITS[usize::from(reg.0)][1] & 1;
        let bits = self.bits
            | operand(0)
            | mem.map_or_else(|| operand(1), |mem| extension(mem.base) | extension(mem.index) << 1);
        let [rex, last] = bits.to_le_bytes();
        let mut out = Cursor { bytes: buffer.window(), len: 0 };
        if EXTRAS == PLAIN {
            out.append(self.prefixes, self.prefix_bytes);
        } else if EXTRAS == ANY {
            let repeats = matches!(inst.prefix, Prefix::Rep | Prefix::Repne);
            out.push_if(mem.is_some_and(|mem| mem.segment != Segment::None), mem.map_or(0, |mem| mem.segment as u8));
            out.push_if(repeats, inst.prefix as u8);
            out.push_if(mem.is_some_and(|mem| mem.narrow), 0x67);
            out.append(self.prefixes, self.prefix_bytes);
            out.push_if(!repeats && inst.prefix != Prefix::None, inst.prefix as u8);
        }
        out.push_if(rex != 0, REX as u8 | rex);
        let has_immediate_symbol = EXTRAS == ANY && inst.imm_symbol.is_some();
        let has_memory_symbol = EXTRAS == ANY && mem.is_some_and(|mem| mem.symbol.is_some());
        let (opcode, last_bytes, immediate_bytes) =
            if EXTRAS == BARE { (self.opcode, self.last_bytes, 0) } else { self.vary(inst, has_immediate_symbol) };
        out.append(opcode.to_le_bytes(), self.opcode_bytes);
        match mem {
            Some(mem) => out.address(mem, has_memory_symbol, last, 0),
            None => out.append([last], last_bytes),
        }
        if EXTRAS != BARE {
            out.append(if has_immediate_symbol { 0 } else { inst.imm }.to_le_bytes(), immediate_bytes);
        }
        let len = out.len;
        if has_immediate_symbol || has_memory_symbol {
            relocate(inst, buffer, len as u32, immediate_bytes, rex != 0);
        }
        buffer.advance(len);
    }

    /// The opcode, and the lengths of the last byte and the immediate.
    #[inline(always)]
    fn vary(&self, inst: &Inst, has_symbol: bool) -> (u32, u8, u8) {
        let Self { opcode, last_bytes, immediate_bytes, .. } = *self;
        match self.variation {
            Variation::Immediate { byte: true, .. }
                if !has_symbol && i8::try_from(sign_extend(inst.imm, immediate_bytes)).is_ok() =>
            {
                (opcode | 2, last_bytes, 1)
            }
            Variation::Immediate { accumulator: short @ 1.., .. } if inst.regs[0] == Reg::RAX => {
                (short.into(), 0, immediate_bytes)
            }
            Variation::ByOne if !has_symbol && inst.imm as u8 == 1 => (opcode + 0x10, last_bytes, 0),
            // All of these follow the byte 0F.
            Variation::Condition => (opcode + ((inst.cond as u32) << 8), last_bytes, immediate_bytes),
            _ => (opcode, last_bytes, immediate_bytes),
        }
    }
}
