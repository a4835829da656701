//! Changes of sign that no user takes as modifiers.

use lowr_ir::{Flags, Inst, Op, Type};

use super::{Plan, Source};
use crate::isa::{Modifiers, op};
use crate::mir::{Part, Parts};
use crate::select::words::Logic;
use crate::select::{Selector, ins};

impl Selector<'_> {
    pub(super) fn change_sign(&mut self, inst: &Inst) -> Parts {
        let (value, inner) = self.peel(inst.args[0]);
        let signs =
            inner.within(Source { neg: [inst.op == Op::FNeg; 2], abs: inst.op == Op::FAbs, ..Source::default() });
        if signs.neg[0]
            && !signs.abs
            && let Some(plan) = self.covered(value).and_then(|inner| self.plan_negated(&inner))
        {
            return self.run_plan(plan);
        }
        let source = Source::typed(self.parts(value), inst.ty).within(signs);
        self.apply_signs(source).parts
    }

    /// The opposite of a result, by negating sources.
    fn plan_negated(&mut self, inst: &Inst) -> Option<Plan> {
        use Op::*;
        if !matches!(inst.op, FMul | FAdd | FSub | Fma | FMulAdd | FpExt | FpTrunc | FTrunc | Rint | Ldexp | Intrinsic)
        {
            return None;
        }
        let (mut plan, loses_zero_sign) = (self.plan_plain(inst)?, inst.flags.contains(Flags::NO_SIGNED_ZEROS));
        let negated: &[usize] = match plan.opcode {
            op::V_MUL_F16 | op::V_MUL_F32 | op::V_MUL_F64 | op::V_PK_MUL_F16 | op::V_PK_MUL_F32 => &[0],
            op::V_CVT_F32_F16 | op::V_CVT_F64_F32 | op::V_CVT_F16_F32 | op::V_CVT_F32_F64 => &[0],
            op::V_RCP_F16 | op::V_RCP_F32 | op::V_RCP_F64 | op::V_SIN_F16 | op::V_SIN_F32 => &[0],
            _ if matches!(inst.op, FTrunc | Rint | Ldexp) => &[0],
            _ if !loses_zero_sign || inst.op == Intrinsic || plan.opcode == op::V_DOT2_F32_F16 => return None,
            _ if plan.sources.len() == 2 => &[0, 1],
            _ => &[0, 2],
        };
        negated.iter().for_each(|&index| plan.sources[index] = plan.sources[index].negated());
        Some(plan)
    }

    pub(super) fn copy_sign(&mut self, inst: &Inst) -> Parts {
        let (size, mut sign) = (self.peel(inst.args[0]).0, inst.args[1]);
        let conversion = self.look(sign);
        if matches!(conversion.op, Op::FpExt | Op::FpTrunc)
            && inst.ty.bits().min(self.function.ty(conversion.args[0]).bits()) == 32
        {
            sign = conversion.args[0];
        }
        let (size, sign) = (self.parts(size), self.parts(sign));
        let [high, sign] = [size, sign].map(|parts| self.code.part(parts, parts.len() - 1));
        let mask: u32 = match (inst.ty.bits(), inst.ty.is_vector()) {
            (16, true) => 0x8000_8000,
            (16, false) => 0x8000,
            _ => 1 << 31,
        };
        let is_simple = [high, sign].iter().any(|part| part.constant().is_some())
            && !self.chip.takes_literal_anywhere(op::V_BFI_B32);
        let joined = if is_simple || self.is_scalar(high) && self.is_scalar(sign) {
            let (kept, taken) =
                (self.logic(Logic::And, high, Part::Const(!mask)), self.logic(Logic::And, sign, Part::Const(mask)));
            self.logic(Logic::Or, kept, taken)
        } else {
            self.word(op::V_BFI_B32, ins![!mask, high, sign])
        };
        self.build(size.len(), |cx, index| if index + 1 == size.len() { joined } else { cx.code.part(size, index) })
    }

    /// A choice takes modifiers too, on the word that has the sign.
    pub fn choose_floats(&mut self, inst: &Inst) -> Option<Parts> {
        if !matches!(inst.ty, Type::F32 | Type::F64) {
            return None;
        }
        let [(x, one), (y, other)] = [1, 2].map(|index| self.peel(inst.args[index]));
        let (neg, abs) =
            (u8::from(other.neg[0]) | u8::from(one.neg[0]) << 1, u8::from(other.abs) | u8::from(one.abs) << 1);
        let mask = self.parts(inst.args[0]);
        if neg | abs == 0 || self.is_scalar(x) && self.is_scalar(y) && self.is_whole(mask) {
            return None;
        }
        let [x, y] = [x, y].map(|value| self.parts(value));
        self.code.part(mask, 0).cell()?;
        Some(self.build(x.len(), |cx, index| {
            let modifiers = if index + 1 == x.len() {
                Modifiers { neg, abs, ..Modifiers::default() }
            } else {
                Modifiers::default()
            };
            let [one, other] = [x, y].map(|parts| cx.code.part(parts, index));
            if one == other && modifiers == Modifiers::default() {
                return one;
            }
            let chosen = cx.alu_with(op::V_CNDMASK_B32, modifiers, ins![other, one, mask]);
            cx.code.part(chosen, 0)
        }))
    }
}
