//! Addresses: a register, a place in the frame or a symbol, and an offset.

use lowr_codegen::mir::{Anchor, MInst, Operand, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Flags, Op, SlotId, Value};

use super::Selector;
use crate::isa::immediate::{is_i12, low_part};
use crate::isa::{Modifier, Opcode};
use crate::machine::{Mode, pseudo};

#[derive(Clone, Copy)]
pub struct Address {
    /// `VReg::NONE` is x0, or no register where the anchor needs none.
    pub base: VReg,
    pub anchor: Anchor,
    pub modifier: Modifier,
    /// It fits twelve bits unless there is an anchor.
    pub offset: i32,
}

/// Whether an offset can join that of a slot or a symbol.
#[inline]
pub fn is_near(offset: i64) -> bool {
    offset.unsigned_abs() < 1 << 19
}

impl Address {
    #[inline]
    pub const fn at(base: VReg, offset: i32) -> Self {
        Self { base, anchor: Anchor::None, modifier: Modifier::None, offset }
    }

    #[inline]
    pub const fn anchored(anchor: Anchor, offset: i32) -> Self {
        Self { anchor, ..Self::at(VReg::NONE, offset) }
    }

    #[inline]
    pub fn describe(self, inst: MInst) -> MInst {
        MInst { anchor: self.anchor, offset: self.offset, ..inst.with_modifier(self.modifier) }
    }
}

impl Selector<'_> {
    #[inline]
    pub(super) fn address(&mut self, mut value: Value) -> Address {
        let (inst, mut offset) = (self.look(value), 0);
        if (inst.op == Op::Add || inst.op == Op::Or && inst.flags.contains(Flags::DISJOINT))
            && let Some(constant) = self.signed(inst.args[1])
            && !self.replaces_counter(value)
            && (is_i12(constant) || self.look(inst.args[0]).op.is_floating() || self.once(value))
        {
            (value, offset) = (inst.args[0], constant);
        }
        let inst = self.look(value);
        if !inst.op.is_floating() {
            let base = self.reg(value);
            return self.displaced(base, offset);
        }
        let total = self.word.sign_extend(inst.imm.wrapping_add(offset as u64));
        match inst.op {
            Op::Slot if is_near(total) => Address::anchored(Anchor::Slot(SlotId(inst.raw())), total as i32),
            Op::Global => self.global_access(inst, total),
            Op::Const | Op::Undef => self.displaced(VReg::NONE, total),
            _ => {
                let base = self.reg(value);
                self.displaced(base, offset)
            }
        }
    }

    /// Whether `sum` is the next value of a parameter, which an access to it would only keep alive for longer.
    #[inline]
    fn replaces_counter(&self, sum: Value) -> bool {
        let counter = self.look(sum).args[0];
        self.selection.is_edge_argument(sum)
            && self.selection.is_in_block(sum)
            && self.look(counter).op == Op::Param
            && !self.selection.is_needed(counter)
    }

    /// The address at any distance from `base`.
    #[inline]
    pub(super) fn displaced(&mut self, base: VReg, offset: i64) -> Address {
        if is_i12(offset) {
            return Address::at(base, offset as i32);
        }
        let step = offset.clamp(-2048, 2032);
        if base.is_some() && is_i12(offset - step) {
            return Address::at(self.op(Opcode::ADDI, base, step), (offset - step) as i32);
        }
        let low = low_part(offset);
        let high = self.integer(self.word.sign_extend(offset.wrapping_sub(low.into()) as u64), self.selection.scope());
        Address::at(if base.is_some() { self.op(Opcode::ADD, base, high) } else { high }, low)
    }

    /// The address `bytes` further on.
    pub(super) fn beyond(&mut self, address: Address, bytes: u32) -> Address {
        match address.anchor {
            _ if bytes == 0 => address,
            Anchor::None => self.displaced(address.base, i64::from(address.offset) + i64::from(bytes)),
            Anchor::Symbol(_) if address.base.is_some() => {
                let base = self.address_in_register(address);
                self.displaced(base, bytes.into())
            }
            _ => Address { offset: address.offset.wrapping_add_unsigned(bytes), ..address },
        }
    }

    pub(super) fn address_in_register(&mut self, address: Address) -> VReg {
        self.address_in_scope(address, self.selection.local_scope())
    }

    pub(super) fn address_in_scope(&mut self, address: Address, scope: u32) -> VReg {
        let inst = address.describe(MInst::new(pseudo::ADDRESS));
        match address {
            Address { base: VReg::NONE, .. } => self.selection.recipe(self.general, inst, scope),
            Address { anchor: Anchor::None, offset: 0, base, .. } => base,
            Address { base, .. } => {
                let result = self.vreg(self.general);
                self.selection.emit(inst, &[Operand::new(Role::Def, result), Operand::new(Role::Use, base)]);
                result
            }
        }
    }
}
