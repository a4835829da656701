//! Comparisons.

use lowr_ir::{FloatCond, Inst, Op, Value};

use super::Plan;
use crate::features::Features;
use crate::isa::{Format, op, row};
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
    /// Whether it is sure to be no NaN.
    fn is_number(&self, value: Value) -> bool {
        let mut inst = &self.function[value];
        if matches!(inst.op, Op::FpExt | Op::FpTrunc) {
            inst = &self.function[inst.args[0]];
        }
        matches!(inst.op, Op::SiToFp | Op::UiToFp) || self.function.constant(value) == Some(0)
    }

    /// Whether a mask comes from a comparison of floats in the vector unit, from where scc is a detour.
    pub fn is_float_test(&self, mask: Parts) -> bool {
        let def = self.definition(self.code.part(mask, 0)).map(|def| &self.code[def]).filter(|node| !node.is_pseudo());
        def.is_some_and(|node| {
            self.chip.format(node.opcode) == Format::Vopc && row(node.opcode).sources()[0].ty.is_float()
        })
    }

    pub(super) fn compare_floats(&mut self, inst: &Inst) -> Parts {
        let ([x, y, _], cond) = (inst.args, inst.float_cond());
        let is_known = match cond {
            FloatCond::Ord | FloatCond::Uno => self.is_number(x) && self.is_number(y),
            _ => matches!(cond, FloatCond::False | FloatCond::True),
        };
        if is_known {
            return self.constant_mask(matches!(cond, FloatCond::Ord | FloatCond::True));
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
