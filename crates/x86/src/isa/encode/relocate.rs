//! The relocations of an instruction.

use lowr_output::Relocation;

use crate::isa::reference::{R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_REX_GOTPCRELX};
use crate::isa::{Buffer, Field, Fixup, Inst, Mem, Opcode, Reference, Reg, Size};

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
            // An entry of the procedure linkage table stands only for the start of a function.
            _ if self.is_direct_branch() && self.imm != 0 => Fixup::PcRelative,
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
pub(super) fn relocate(inst: &Inst, buffer: &mut Buffer, len: u32, immediate_bytes: u8, has_rex: bool) {
    let relocation = |reference: Reference, fixup, offset: u32, addend: i64| {
        let r_type = reference.modifier.r_type(fixup).expect("the modifier suits its field");
        let to_end = if matches!(fixup, Fixup::PcRelative | Fixup::Branch) { len - offset } else { 0 };
        Relocation { offset, r_type, symbol: reference.symbol, addend: addend.wrapping_sub(i64::from(to_end)) }
    };
    let immediate_offset = len - u32::from(immediate_bytes);
    if let Some(mem @ Mem { symbol: Some(reference), displacement, .. }) = inst.mem {
        let mut relocation = relocation(reference, mem.fixup(), immediate_offset - 4, displacement.into());
        if relocation.r_type == R_X86_64_GOTPCREL && displacement == 0 && inst.is_relaxable() {
            relocation.r_type = if has_rex { R_X86_64_REX_GOTPCRELX } else { R_X86_64_GOTPCRELX };
        }
        buffer.relocate(relocation);
    }
    if let Some(reference) = inst.imm_symbol {
        buffer.relocate(relocation(reference, inst.immediate_fixup(), immediate_offset, inst.imm));
    }
}
