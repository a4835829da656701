//! Comparisons.

use lowr_ir::{FloatCond, Inst};

use super::Plan;
use crate::features::Features;
use crate::isa::op;
use crate::mir::{Node, Parts};
use crate::select::Selector;

// The rows go by the instructions' own numbers for the conditions. Within each, the sizes follow each other.
const _: () =
    assert!(op::V_CMP_NLT_F64 == op::V_CMP_F_F16 + 3 * 14 + 2 && op::S_CMP_NLT_F16 == op::S_CMP_LT_F32 + 2 * 13 + 1);

/// The bits, from the lowest, accept "less", "equal", "greater" and "unordered".
fn number(cond: FloatCond) -> u16 {
    let bits = cond as u16;
    bits & 8 | (bits & 3) << 1 | bits >> 2 & 1
}

impl Selector<'_> {
    pub(super) fn compare_floats(&mut self, inst: &Inst) -> Parts {
        let ([x, y, _], cond) = (inst.args, inst.float_cond());
        if matches!(cond, FloatCond::False | FloatCond::True) {
            return self.constant_mask(cond == FloatCond::True);
        }
        let (size, number) = (self.function.ty(x).bits().ilog2() as u16 - 4, number(cond));
        let mut plan = Plan::new(op::V_CMP_F_F16 + 3 * number + size, &[self.source(x), self.source(y)]);
        let twin = op::S_CMP_LT_F32 + 2 * (number - 1) + u16::from(size == 0);
        if size < 2 && self.chip.has(Features::SALU_FLOAT) && self.fits_scalar_unit(&mut plan, twin) {
            self.emit(Node::new(twin), &Self::inputs(&plan));
            return self.mask_from_scc();
        }
        self.run_plan(plan)
    }
}
