//! The VEX and EVEX encodings.

use std::mem::swap;

use super::Cursor;
use super::relocate::relocate;
use crate::isa::row::{Encoding, Layout, Short};
use crate::isa::{Buffer, Inst, Mem, Opcode, Rounding, Segment, Size, Traits};

/// The numbers of the registers, and what may change with their order.
struct Fields {
    prefix: u8,
    opcode: u8,
    reg: u8,
    vvvv: u8,
    /// With memory, the base.
    rm: u8,
    index: u8,
}

impl Fields {
    #[inline(always)]
    fn new(inst: &Inst, mem: Option<&Mem>, opcode: Opcode, is_vex: bool) -> Self {
        let encoding = opcode.encoding();
        let operand = |position: u8| inst.regs.get(usize::from(position)).map(|reg| reg.number());
        let mut fields = Self {
            prefix: encoding.prefix,
            opcode: encoding.opcode,
            reg: operand(encoding.reg).unwrap_or(encoding.digit),
            vvvv: operand(encoding.vvvv).unwrap_or(0),
            rm: mem.map_or(operand(encoding.rm).unwrap_or(0), |mem| mem.base.number()),
            index: mem.map_or(0, |mem| mem.index.number()),
        };
        if opcode.row().has(Traits::SPLITS) {
            debug_assert!(inst.source.is_some(), "the VEX form needs a source: {inst:?}");
            fields.vvvv = inst.source.number();
            if encoding.rm == 0 {
                swap(&mut fields.vvvv, &mut fields.rm);
            }
        }
        if mem.is_none() {
            fields.reorder(inst, encoding, is_vex);
        }
        fields
    }

    /// The short VEX prefix cannot extend rm, so a high register goes elsewhere if it can.
    #[inline(always)]
    fn reorder(&mut self, inst: &Inst, encoding: &Encoding, is_vex: bool) {
        let helps = |from: u8, to: u8| is_vex && from >= 8 && to < 8;
        match encoding.short {
            Short::Swap(opcode) if !helps(self.reg, self.rm) => {
                (self.opcode, self.reg, self.rm) = (opcode, self.rm, self.reg)
            }
            Short::Reverse { prefix, opcode } if helps(self.rm, self.reg) => {
                (self.prefix, self.opcode, self.reg, self.rm) = (prefix, opcode, self.rm, self.reg)
            }
            _ if helps(self.rm, self.vvvv) && encoding.map == 1 && commutes_in_all_lanes(inst) => {
                swap(&mut self.rm, &mut self.vvvv)
            }
            _ => {}
        }
    }
}

fn commutes_in_all_lanes(inst: &Inst) -> bool {
    match inst.opcode {
        // Equal, unordered, and their opposites.
        Opcode::CMPPS_RMI | Opcode::CMPPD_RMI => matches!(inst.imm & 7, 0 | 3 | 4 | 7),
        opcode => opcode.row().has(Traits::COMMUTES) && opcode.encoding().sizes != 0,
    }
}

/// `opcode` stands in for that of `inst`.
#[inline(never)]
pub fn encode<const IS_EVEX: bool, const HAS_MEMORY: bool>(inst: &Inst, opcode: Opcode, buffer: &mut Buffer) {
    let (size, mem) = (inst.size, HAS_MEMORY.then(|| inst.mem.as_ref().expect("there is an address")));
    let encoding = opcode.encoding();
    let fields = Fields::new(inst, mem, opcode, !IS_EVEX);
    let mut out = Cursor { bytes: buffer.window(), len: 0 };
    if let Some(mem) = mem {
        out.push_if(mem.segment != Segment::None, mem.segment as u8);
        out.push_if(mem.narrow, 0x67);
    }
    let wide = encoding.wide & size.bit() != 0 || encoding.vex_wide || (IS_EVEX && encoding.evex_wide);
    let length = (size as u8).saturating_sub(Size::S128 as u8) | u8::from(encoding.long);
    let shared = u8::from(wide) << 7 | (!fields.vvvv & 15) << 3 | fields.prefix;
    // R, X and B, placed as in REX.
    let extensions = (fields.reg & 8) >> 1 | (fields.index & 8) >> 2 | (fields.rm & 8) >> 3;
    let mut unit = 1;
    if IS_EVEX {
        let (length, embedded) = match inst.rounding {
            Rounding::None => (length, inst.broadcast),
            rounding => (rounding as u8 & 3, true),
        };
        let high_vvvv = (!(fields.vvvv | fields.index) & 16) >> 1;
        let first = !(extensions | (fields.rm & 16) >> 3) << 5 | !fields.reg & 16 | encoding.map;
        let last = u8::from(inst.zeroing) << 7 | length << 5 | u8::from(embedded) << 4 | high_vvvv | inst.mask.number();
        out.append([0x62, first, shared | 4, last], 4);
        let (row, rm) = (opcode.row(), usize::from(encoding.rm));
        unit = if inst.broadcast || row.has(Traits::BY_ELEMENT) {
            encoding.element
        } else {
            row.operands()[rm].bytes(size)
        };
    } else if extensions & 3 == 0 && !wide && encoding.map == 1 {
        out.append([0xC5, (!extensions & 4) << 5 | shared | length << 2], 2);
    } else {
        out.append([0xC4, !extensions << 5 | encoding.map, shared | length << 2], 3);
    }
    out.push(fields.opcode);
    let has_memory_symbol = mem.is_some_and(|mem| mem.symbol.is_some());
    match mem {
        Some(mem) => out.address(mem, has_memory_symbol, (fields.reg & 7) << 3, unit.trailing_zeros()),
        None => out.push_if(encoding.layout == Layout::ModRm, 0xC0 | (fields.reg & 7) << 3 | fields.rm & 7),
    }
    let (immediate, immediate_bytes) = match inst.regs.get(usize::from(encoding.last)) {
        Some(reg) => (reg.number() << 4, 1),
        None => (if inst.imm_symbol.is_some() { 0 } else { inst.imm as u8 }, encoding.immediate_bytes[0]),
    };
    out.append([immediate], immediate_bytes);
    let len = out.len;
    if has_memory_symbol || inst.imm_symbol.is_some() {
        relocate(inst, buffer, len as u32, immediate_bytes, false);
    }
    buffer.advance(len);
}
