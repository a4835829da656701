//! What a vector instruction carries until `vsetvli` is placed.
//!
//! Its operands are the registers of its row; then any passthru, further fields and mask; and last any AVL.

use lowr_codegen::mir::MInst;

use super::Shape;

bitflags::bitflags! {
    /// The elements that must stay undisturbed.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Keeps: u8 {
        const TAIL = 1;
        const MASKED = 1 << 1;
    }
}

/// The application vector length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Constant(u32),
    /// In the last operand.
    Operand,
}

impl Extent {
    /// The constant that stands for VLMAX.
    pub const ALL: u32 = u32::MAX;
}

#[derive(Clone, Copy, Debug)]
pub struct Control {
    pub shape: Shape,
    pub extent: Extent,
    pub keeps: Keeps,
    pub is_masked: bool,
    /// The value of `vxrm` or `frm`, if the row reads one.
    pub rounding: u8,
}

const MASKED: u8 = 1 << 2;
const HAS_LENGTH: u8 = 1 << 3;

impl Control {
    #[inline]
    pub fn of(inst: &MInst) -> Self {
        let [_, shape, rounding, flags] = inst.mode;
        Self {
            shape: Shape(shape),
            extent: if flags & HAS_LENGTH != 0 { Extent::Operand } else { Extent::Constant(inst.offset as u32) },
            keeps: Keeps::from_bits_truncate(flags),
            is_masked: flags & MASKED != 0,
            rounding,
        }
    }

    #[inline]
    pub fn apply_to(self, inst: MInst) -> MInst {
        let (length, offset) = if let Extent::Constant(count) = self.extent { (0, count) } else { (HAS_LENGTH, 0) };
        let flags = self.keeps.bits() | length | if self.is_masked { MASKED } else { 0 };
        MInst { mode: [inst.mode[0], self.shape.0, self.rounding, flags], offset: offset as i32, ..inst }
    }
}
