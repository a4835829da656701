//! Correctly rounded division: scale, refine a reciprocal and then the quotient, scale back, and fix the special cases.

use lowr_ir::{Inst, IntCond, Type};

use super::{FMA, MUL, Plan, Source, member, power_of_two};
use crate::Denormals;
use crate::features::Generation;
use crate::isa::op;
use crate::mir::{Node, NodeFlags, Parts};
use crate::select::words::Logic;
use crate::select::{Selector, ins};

/// The two bits of the mode register that tell what becomes of `f32` denormals, as `s_setreg` names them.
const DENORMAL_FIELD: u32 = 1 | 4 << 6 | 1 << 11;

impl Selector<'_> {
    /// The scaled numerator or denominator, and the mask of the lanes whose quotient has changed.
    pub fn scale_for_division(
        &mut self,
        ty: Type,
        scaled: Source,
        numerator: Source,
        denominator: Source,
    ) -> [Parts; 2] {
        let opcode = if ty == Type::F32 { op::V_DIV_SCALE_F32 } else { op::V_DIV_SCALE_F64 };
        let mut plan = Plan::new(opcode, &[scaled, denominator, numerator]);
        self.settle(&mut plan);
        self.emit(Node { modifiers: plan.modifiers, ..Node::new(opcode) }, &Self::inputs(&plan))
    }

    /// A multiply-add that undoes the scaling in the lanes of `mask`.
    pub fn scale_back(&mut self, ty: Type, sources: [Source; 3], mask: Parts) -> Parts {
        let opcode = if ty == Type::F32 { op::V_DIV_FMAS_F32 } else { op::V_DIV_FMAS_F64 };
        self.run_plan(Plan::new(opcode, &[sources[0], sources[1], sources[2], Source::of(mask)]))
    }

    pub(super) fn divide(&mut self, inst: &Inst) -> Parts {
        let (ty, is_single) = (inst.ty, inst.ty == Type::F32);
        let has_faulty_flag = !is_single && self.chip.generation == Generation::Gfx6;
        let [x, y] = [0, 1].map(|index| match self.source(inst.args[index]) {
            source if source.abs || has_faulty_flag => self.apply_signs(source),
            source => source,
        });
        let ([denominator, _], [numerator, mut mask]) =
            (self.scale_for_division(ty, y, x, y), self.scale_for_division(ty, x, x, y));
        if has_faulty_flag {
            let [one, other] = [(x.parts, numerator), (y.parts, denominator)].map(|(before, after)| {
                self.compare_words(IntCond::Eq, self.code.part(before, 1), self.code.part(after, 1))
            });
            mask = self.logic_on(Logic::Xor, one, other);
        }
        let [numerator, denominator] = [numerator, denominator].map(|parts| Source::typed(parts, ty));
        let mut inverse = self.step(if is_single { op::V_RCP_F32 } else { op::V_RCP_F64 }, &[denominator], inst);

        let switches = is_single && !self.denormals(ty).are_kept();
        let saved = switches.then(|| self.keep_denormals());
        let step = |cx: &mut Self, family, sources: &[Source]| {
            let mut plan = Plan::new(member(family, ty), sources);
            cx.settle(&mut plan);
            let flags = if switches { NodeFlags::PINNED } else { NodeFlags::empty() };
            Source::typed(
                cx.emit(Node { modifiers: plan.modifiers, flags, ..Node::new(plan.opcode) }, &Self::inputs(&plan))[0],
                ty,
            )
        };
        let (one, opposite) = (self.constant_source(ty, power_of_two(ty, 0)), denominator.negated());
        for _ in 0..ty.bits() / 32 {
            let error = step(self, FMA, &[opposite, inverse, one]);
            inverse = step(self, FMA, &[error, inverse, inverse]);
        }
        let mut quotient = step(self, MUL, &[numerator, inverse]);
        let mut rest = step(self, FMA, &[opposite, quotient, numerator]);
        if is_single {
            quotient = step(self, FMA, &[rest, inverse, quotient]);
            rest = step(self, FMA, &[opposite, quotient, numerator]);
        }
        match saved {
            Some(Some(field)) => _ = self.emit(Node::barrier(op::S_SETREG_B32), ins![DENORMAL_FIELD, field]),
            Some(None) => self.set_denormals(self.denormals(ty)),
            None => {}
        }
        let quotient = Source::typed(self.scale_back(ty, [rest, inverse, quotient], mask), ty);
        self.step(if is_single { op::V_DIV_FIXUP_F32 } else { op::V_DIV_FIXUP_F64 }, &[quotient, y, x], inst).parts
    }

    /// Gives the mode before, if the caller has set that.
    fn keep_denormals(&mut self) -> Option<Parts> {
        let is_dynamic = self.denormals(Type::F32) == Denormals::Dynamic;
        let saved = is_dynamic.then(|| self.emit(Node::barrier(op::S_GETREG_B32), ins![DENORMAL_FIELD])[0]);
        self.set_denormals(Denormals::Kept);
        saved
    }

    fn set_denormals(&mut self, single: Denormals) {
        match self.denormals(Type::F64) {
            double if double != Denormals::Dynamic && self.chip.exists(op::S_DENORM_MODE) => {
                self.emit(Node::barrier(op::S_DENORM_MODE), ins![single.field() | double.field() << 2])
            }
            _ => self.emit(Node::barrier(op::S_SETREG_IMM32_B32), ins![DENORMAL_FIELD, single.field()]),
        };
    }
}
