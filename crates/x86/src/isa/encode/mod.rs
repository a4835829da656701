//! The bytes of an instruction.

mod legacy;
mod relocate;
mod vector;

use lowr_codegen::emit::buffer::{Buffer, WINDOW};

use self::legacy::{ANY, BARE, Extras, PLAIN, Plan};
use super::{Inst, Mem, Prefix, Reg, Scheme, Segment};

/// Appends `inst`, which must be valid for its row.
pub(super) fn encode(inst: &Inst, buffer: &mut Buffer) {
    debug_assert!(inst.opcode.needs(inst.encoded_scheme(), inst.size).is_some(), "no such encoding: {inst:?}");
    debug_assert!(Inst { scheme: inst.encoded_scheme(), ..*inst }.is_encodable(), "unsuitable operands: {inst:?}");
    let is_plain = |plan: &Plan| plan.settles(inst.scheme) && inst.prefix == Prefix::None && inst.imm_symbol.is_none();
    match (Plan::of(inst.opcode, inst.size), &inst.mem) {
        (Some([plan, _]), None) if is_plain(plan) => match plan.is_bare {
            true => with_registers::<BARE>(inst, plan, buffer),
            false => with_registers::<PLAIN>(inst, plan, buffer),
        },
        (Some([_, plan]), Some(mem)) if is_plain(plan) && mem.is_plain() => match plan.is_bare {
            true => with_memory::<BARE>(inst, plan, buffer, mem),
            false => with_memory::<PLAIN>(inst, plan, buffer, mem),
        },
        _ => in_general(inst, buffer),
    }
}

// Each case has a function of its own, so that the common ones need few registers.

#[inline(never)]
fn with_registers<const EXTRAS: Extras>(inst: &Inst, plan: &Plan, buffer: &mut Buffer) {
    plan.encode::<EXTRAS>(inst, None, buffer);
}

#[inline(never)]
fn with_memory<const EXTRAS: Extras>(inst: &Inst, plan: &Plan, buffer: &mut Buffer, mem: &Mem) {
    plan.encode::<EXTRAS>(inst, Some(mem), buffer);
}

#[inline(never)]
fn in_general(inst: &Inst, buffer: &mut Buffer) {
    let (opcode, size) = inst.shortest_row();
    let plans = || Plan::of(opcode, size).expect("the row has a legacy encoding");
    match (inst.encoded_scheme(), &inst.mem) {
        (Scheme::Legacy, None) => with_registers::<ANY>(inst, &plans()[0], buffer),
        (Scheme::Legacy, Some(mem)) => with_memory::<ANY>(inst, &plans()[1], buffer, mem),
        (Scheme::Vex, None) => vector::encode::<false, false>(inst, opcode, buffer),
        (Scheme::Vex, Some(_)) => vector::encode::<false, true>(inst, opcode, buffer),
        (Scheme::Evex, None) => vector::encode::<true, false>(inst, opcode, buffer),
        (Scheme::Evex, Some(_)) => vector::encode::<true, true>(inst, opcode, buffer),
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
