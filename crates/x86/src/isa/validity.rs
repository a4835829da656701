//! Which combinations of operands have an encoding.

use super::{Bank, Inst, Opcode, Reg, Rounding, Scheme, Size, Traits};

impl Inst {
    /// Whether the scheme and the row allow the mask, broadcast, rounding and registers.
    pub fn is_encodable(&self) -> bool {
        let row = self.opcode.row();
        let destination = row.operands().first();
        let stores = destination.is_some_and(|it| it.bank == Bank::Mask || (it.may_be_memory() && self.mem.is_some()));
        let allows_mask = match (self.mask.is_some(), self.zeroing) {
            (false, zeroing) => !zeroing && !row.has(Traits::NEEDS_MASK),
            (true, zeroing) => !row.has(Traits::NO_MASK) && !(zeroing && (stores || row.has(Traits::NEEDS_MASK))),
        };
        let is_full = self.size == Size::S512 || self.opcode.sizes().all(|size| size < Size::S512);
        let allows_rounding = match self.rounding {
            Rounding::None => true,
            _ if self.mem.is_some() || !is_full => false,
            // Every integer of 32 bits is exact as a double.
            _ if matches!(self.opcode, Opcode::CVTSI2SD_RM | Opcode::VCVTUSI2SD_RRM) && self.size == Size::S32 => false,
            Rounding::Current => row.has(Traits::SUPPRESSES),
            _ => row.has(Traits::ROUNDS),
        };
        // The short exchange of the accumulator with itself is nop.
        let is_nop = matches!(
            (self.opcode, self.regs),
            (Opcode::XCHG_RA, [Reg::RAX, ..]) | (Opcode::XCHG_AR, [_, Reg::RAX, ..])
        );
        !is_nop
            && (self.scheme == Scheme::Evex || !self.needs_evex())
            && allows_mask
            && allows_rounding
            && (!self.broadcast || row.has(Traits::BROADCASTS))
            && !(self.regs.iter().any(|reg| reg.is_high_byte()) && self.needs_rex())
    }

    fn needs_rex(&self) -> bool {
        let is_extended = |reg: Reg| (Reg::R8..=Reg::R15).contains(&reg);
        let operands = self.opcode.row().operands().iter().zip(self.regs);
        self.size == Size::S64 || self.mem.is_some_and(|mem| is_extended(mem.base) || is_extended(mem.index)) || {
            operands
        }
        .any(|(operand, reg)| {
            is_extended(reg) || (operand.bytes(self.size) == 1 && (Reg::RSP..=Reg::RDI).contains(&reg))
        })
    }
}
