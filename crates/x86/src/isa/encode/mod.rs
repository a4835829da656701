//! The bytes of an instruction.

mod legacy;
mod relocate;
mod vector;

use lowr_codegen::emit::buffer::{Buffer, WINDOW};

use self::legacy::Plan;
use super::{Inst, Mem, Prefix, Reg, Scheme, Segment};

/// Appends `inst`, which must be valid for its row.
#[inline]
pub(super) fn encode(inst: &Inst, buffer: &mut Buffer) {
    debug_assert!(inst.opcode.needs(inst.encoded_scheme(), inst.size).is_some(), "no such encoding: {inst:?}");
    debug_assert!(Inst { scheme: inst.encoded_scheme(), ..*inst }.is_encodable(), "unsuitable operands: {inst:?}");
    let is_plain = inst.prefix == Prefix::None && inst.imm_symbol.is_none();
    match (Plan::of(inst.opcode, inst.size), &inst.mem) {
        (Some([plan, _]), None) if is_plain && plan.settles(inst.scheme) => with_registers(inst, plan, buffer),
        (Some([_, plan]), Some(mem)) if is_plain && plan.settles(inst.scheme) && mem.is_plain() => {
            with_memory(inst, mem, plan, buffer)
        }
        _ => in_general(inst, buffer),
    }
}

// The common cases have functions of their own, which need few registers.

#[inline(never)]
fn with_registers(inst: &Inst, plan: &Plan, buffer: &mut Buffer) {
    plan.encode::<true>(inst, None, buffer);
}

#[inline(never)]
fn with_memory(inst: &Inst, mem: &Mem, plan: &Plan, buffer: &mut Buffer) {
    plan.encode::<true>(inst, Some(mem), buffer);
}

#[inline(never)]
fn in_general(inst: &Inst, buffer: &mut Buffer) {
    let (opcode, size) = inst.shortest_row();
    match inst.encoded_scheme() {
        Scheme::Legacy => {
            let plans = Plan::of(opcode, size).expect("the row has a legacy encoding");
            plans[usize::from(inst.mem.is_some())].encode::<false>(inst, inst.mem.as_ref(), buffer)
        }
        scheme => vector::encode(inst, opcode, size, scheme, buffer),
    }
}

impl Mem {
    /// Whether the address needs neither a prefix nor a relocation.
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.segment == Segment::None && !self.narrow && self.symbol.is_none()
    }
}

/// No field starts after the 15th byte of an instruction, so masking the length saves every check of bounds.
struct Cursor<'a> {
    bytes: &'a mut [u8; WINDOW],
    len: usize,
}

impl Cursor<'_> {
    /// Appends the first `count` of `bytes`.
    #[inline(always)]
    fn append<const N: usize>(&mut self, bytes: [u8; N], count: u8) {
        self.bytes[self.len % 16..][..N].copy_from_slice(&bytes);
        self.len += usize::from(count);
    }

    #[inline(always)]
    fn push(&mut self, byte: u8) {
        self.append([byte], 1);
    }

    #[inline(always)]
    fn push_if(&mut self, wanted: bool, byte: u8) {
        self.append([byte], wanted.into());
    }

    /// Writes ModRM, SIB and the displacement. `reg` is in its place in ModRM, and a displacement of one byte counts
    /// in units of `1 << unit_log2`.
    #[inline(always)]
    fn address(&mut self, mem: &Mem, has_symbol: bool, reg: u8, unit_log2: u32) {
        debug_assert!(
            mem.index != Reg::RSP && !(mem.base == Reg::RIP && mem.index.is_some()),
            "no such address: {mem:?}"
        );
        // In every bank that can form an address, the low bits of a register are those of its number.
        let base = mem.base.0 & 7;
        let displacement = if has_symbol { 0 } else { mem.displacement };
        let index = || if mem.index.is_some() { mem.scale_log2 << 6 | (mem.index.0 & 7) << 3 } else { 4 << 3 };
        if mem.base >= Reg::RIP {
            if mem.base == Reg::RIP {
                self.push(reg | 5)
            } else {
                self.append([reg | 4, index() | 5], 2)
            }
            return self.append(displacement.to_le_bytes(), 4);
        }
        let scaled = displacement >> unit_log2;
        let (mode, value, bytes) = match () {
            _ if has_symbol || i32::from(scaled as i8) << unit_log2 != displacement => (0x80, displacement, 4),
            _ if displacement == 0 && base != 5 => (0, 0, 0),
            _ => (0x40, scaled, 1),
        };
        if mem.index.is_some() || base == 4 {
            self.append([mode | reg | 4, index() | base], 2);
        } else {
            self.push(mode | reg | base);
        }
        self.append(value.to_le_bytes(), bytes);
    }
}
