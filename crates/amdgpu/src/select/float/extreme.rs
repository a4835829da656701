//! Minima, maxima and clamps, and what they need to know of signaling NaNs.

use lowr_codegen::legalize::Format;
use lowr_ir::{Flags, Inst, Op, Type, Value};

use super::{Family, MUL, NONE, Plan, Source, member, power_of_two};
use crate::features::Generation;
use crate::intrinsics;
use crate::isa::{self, op, row};
use crate::mir::Parts;
use crate::select::Selector;

/// How many moves and choices a value is followed through.
const DEEPEST: u32 = 5;
const MAX: Family = [op::V_MAX_F16, op::V_MAX_F32, op::V_MAX_F64, op::V_PK_MAX_F16, NONE];

#[derive(Clone, Copy, PartialEq, Eq)]
struct Extreme {
    is_max: bool,
    /// Whether a NaN gives a NaN.
    propagates: bool,
}

impl Extreme {
    fn of(op: Op) -> Option<Self> {
        let is_max = matches!(op, Op::MaxNum | Op::Maximum | Op::MaximumNum);
        let propagates = matches!(op, Op::Minimum | Op::Maximum);
        (is_max || propagates || matches!(op, Op::MinNum | Op::MinimumNum)).then_some(Self { is_max, propagates })
    }

    fn of_two(self) -> Family {
        match (self.propagates, self.is_max) {
            (false, false) => [op::V_MIN_F16, op::V_MIN_F32, op::V_MIN_F64, op::V_PK_MIN_F16, NONE],
            (false, true) => MAX,
            (true, false) => [op::V_MINIMUM_F16, op::V_MINIMUM_F32, op::V_MINIMUM_F64, op::V_PK_MINIMUM_F16, NONE],
            (true, true) => [op::V_MAXIMUM_F16, op::V_MAXIMUM_F32, op::V_MAXIMUM_F64, op::V_PK_MAXIMUM_F16, NONE],
        }
    }

    /// For the result of a maximum or a minimum of the same kind, and a third value.
    fn of_three(self, is_inner_max: bool) -> Family {
        let [half, single] = match (self.propagates, is_inner_max, self.is_max) {
            (false, false, false) => [op::V_MIN3_F16, op::V_MIN3_F32],
            (false, true, true) => [op::V_MAX3_F16, op::V_MAX3_F32],
            (false, false, true) => [op::V_MINMAX_F16, op::V_MINMAX_F32],
            (false, true, false) => [op::V_MAXMIN_F16, op::V_MAXMIN_F32],
            (true, false, false) => [op::V_MINIMUM3_F16, op::V_MINIMUM3_F32],
            (true, true, true) => [op::V_MAXIMUM3_F16, op::V_MAXIMUM3_F32],
            (true, false, true) => [op::V_MINIMUMMAXIMUM_F16, op::V_MINIMUMMAXIMUM_F32],
            (true, true, false) => [op::V_MAXIMUMMINIMUM_F16, op::V_MAXIMUMMINIMUM_F32],
        };
        [half, single, NONE, NONE, NONE]
    }
}

/// A number that orders floats other than NaNs as their values do.
fn rank(ty: Type, bits: u64) -> Option<i64> {
    let (format, size) = (Format::of(ty), bits & ty.mask() >> 1);
    (size <= u64::from(format.top()) << format.stored).then_some(if size == bits {
        size as i64
    } else {
        -(size as i64)
    })
}

impl Selector<'_> {
    /// A quiet NaN for a signaling one, and zero for a denormal that is flushed. `None` if the caller's mode decides.
    fn canonical_bits(&self, ty: Type, bits: u64) -> Option<u64> {
        let (format, size, denormals) = (Format::of(ty), bits & ty.mask() >> 1, self.denormals(ty));
        match rank(ty, bits) {
            None => Some(bits | 1 << (format.stored - 1)),
            _ if size == 0 || size >> format.stored != 0 || denormals.are_kept() => Some(bits),
            _ => denormals.are_flushed().then_some(bits ^ size),
        }
    }

    pub(super) fn canonical_constant(&mut self, value: Value) -> Option<Parts> {
        let ty = self.function.ty(value);
        let bits = if self.function[value].op == Op::Undef { 0 } else { self.function.constant(value)? };
        Some(self.constant_source(ty, self.canonical_bits(ty, bits)?).parts)
    }

    /// Whether it is no signaling NaN, and no denormal that should have been flushed.
    pub(super) fn is_canonical(&self, value: Value) -> bool {
        self.is_canonical_within(value, self.function.ty(value).element(), DEEPEST)
    }

    /// The value may be integers that hold lanes of `float`.
    fn is_canonical_within(&self, value: Value, float: Type, depth: u32) -> bool {
        use Op::*;
        let inst = &self.function[value];
        let are_all =
            |values: &[Value]| depth > 0 && values.iter().all(|&each| self.is_canonical_within(each, float, depth - 1));
        let operands = self.function.operands(inst);
        match inst.op {
            Bitcast | Extract | Splat if inst.ty.bits() >= float.bits() => are_all(&operands[..1]),
            BuildVector if inst.ty.bits() >= float.bits() => operands.len() <= 4 && are_all(operands),
            _ if inst.ty.element() != float => false,
            Const | ConstWords => (0..inst.ty.lanes() as usize)
                .map(|lane| self.function.constant_word(inst, lane, 0))
                .all(|bits| self.canonical_bits(float, bits) == Some(bits)),
            FNeg | FAbs | CopySign => are_all(&operands[..1]),
            Insert | Shuffle => are_all(&operands[..2]),
            Select => are_all(&operands[1..]),
            // Before gfx9 they leave denormals alone, and outside IEEE mode signaling NaNs.
            op if Extreme::of(op).is_some() => {
                let flushes = self.chip.generation >= Generation::Gfx9 || self.denormals(float).are_kept();
                flushes && self.subtarget.mode.ieee || are_all(operands)
            }
            Intrinsic => self.computes_floats(inst),
            op => {
                matches!(op, FpTrunc | FpExt | SiToFp | UiToFp | Canonicalize | Ldexp | Undef)
                    || (FAdd as u8..=RoundEven as u8).contains(&(op as u8))
            }
        }
    }

    fn computes_floats(&self, inst: &Inst) -> bool {
        let opcode = match intrinsics::entry(inst.imm as u32) {
            Some(entry) => entry.opcode(&self.chip, inst.ty),
            None => Some(inst.imm as u16),
        };
        let only_picks = |opcode| {
            matches!(opcode, op::V_MED3_F32 | op::V_MED3_F16) || (op::V_MIN_F32..=op::V_MAX_F64).contains(&opcode)
        };
        opcode.is_some_and(|opcode| match row(opcode).unit {
            isa::Unit::Matrix => inst.ty.bits() > 16 && self.denormals(inst.ty).are_kept(),
            _ => row(opcode).operands()[0].ty.is_float() && !only_picks(opcode),
        })
    }

    pub(super) fn plan_canonical(&mut self, source: Source, ty: Type) -> Plan {
        match self.chip.generation >= Generation::Gfx9 {
            true => Plan::new(member(MAX, ty), &[source, source]),
            false => Plan::new(member(MUL, ty), &[self.constant_source(ty, power_of_two(ty, 0)), source]),
        }
    }

    /// In IEEE mode a signaling NaN makes the result a NaN, until gfx12.
    fn quiet_source(&mut self, user: &Inst, value: Value) -> Source {
        let is_harmless = !self.subtarget.mode.ieee || self.chip.generation >= Generation::Gfx12;
        let propagates = Extreme::of(user.op).is_some_and(|extreme| extreme.propagates);
        let source = self.source(value);
        if is_harmless || propagates || user.flags.contains(Flags::NO_NANS) || self.is_canonical(value) {
            return source;
        }
        let plan = self.plan_canonical(source, user.ty);
        Source::typed(self.run_plan(plan), user.ty)
    }

    pub(super) fn plan_extreme(&mut self, inst: &Inst) -> Plan {
        let (extreme, ty) = (Extreme::of(inst.op).expect("it is a minimum or a maximum"), inst.ty);
        let exists = |cx: &Self, opcode: u16| opcode != NONE && cx.chip.exists(opcode);
        let median = member([op::V_MED3_F16, op::V_MED3_F32, NONE, NONE, NONE], ty);
        if let Some((inner, bounds)) = self.as_bounded(inst).filter(|_| exists(self, median)) {
            let own = if ty == Type::F16 { isa::Type::F16 } else { isa::Type::F32 };
            let literals = bounds.iter().filter(|&&bits| !self.chip.is_inline(bits, own)).count();
            if literals <= usize::from(self.chip.takes_literal_anywhere(median)) {
                let [low, high] = bounds.map(|bits| self.constant_source(ty, bits));
                return Plan::new(median, &[self.quiet_source(&inner, inner.args[0]), low, high]);
            }
        }
        for side in 0..2 {
            let Some(inner) = self.covered(inst.args[side]) else { continue };
            let Some(other) = Extreme::of(inner.op).filter(|other| other.propagates == extreme.propagates) else {
                continue;
            };
            let opcode = member(extreme.of_three(other.is_max), ty);
            if exists(self, opcode) && !self.is_taken_whole(&inner) {
                let [x, y] = [0, 1].map(|index| self.quiet_source(&inner, inner.args[index]));
                return Plan::new(opcode, &[x, y, self.quiet_source(inst, inst.args[1 - side])]);
            }
        }
        let [x, y] = [0, 1].map(|index| self.quiet_source(inst, inst.args[index]));
        match member(extreme.of_two(), ty) {
            opcode if self.chip.exists(opcode) => Plan::new(opcode, &[x, y]),
            _ => Plan::new(member(extreme.of_three(extreme.is_max), ty), &[x, y, y]),
        }
    }

    /// Whether it has already become a clamp, which nothing is gained by undoing.
    fn is_taken_whole(&self, inst: &Inst) -> bool {
        self.as_bounded(inst).is_some()
    }

    /// For a value that is kept between two constants, and is the lower one for a NaN: the inner operation, and those.
    fn as_bounded(&self, inst: &Inst) -> Option<(Inst, [u64; 2])> {
        let outer = Extreme::of(inst.op).filter(|outer| !outer.propagates && !inst.has_effect())?;
        let (own, inner) = (self.function.constant(inst.args[1])?, self.covered(inst.args[0])?);
        let is_opposite = Extreme::of(inner.op) == Some(Extreme { is_max: !outer.is_max, propagates: false });
        let other = is_opposite.then(|| self.function.constant(inner.args[1]))??;
        let bounds = if outer.is_max { [own, other] } else { [other, own] };
        let is_ordered = rank(inst.ty, bounds[0])? < rank(inst.ty, bounds[1])?;
        (is_ordered && (!outer.is_max || inner.flags.contains(Flags::NO_NANS))).then_some((inner, bounds))
    }

    /// The operand of a median of it, zero and one.
    fn as_unit_median(&self, inst: &Inst) -> Option<Value> {
        let is_median = inst.op == Op::Intrinsic
            && [op::V_MED3_F32, op::V_MED3_F16].iter().any(|&opcode| inst.imm == opcode.into());
        let operands = is_median.then(|| self.function.operands(inst))?;
        let has = |bits: u64| operands.iter().any(|&operand| self.function.constant(operand) == Some(bits));
        let variable = operands.iter().copied().find(|&operand| self.function.constant(operand).is_none());
        variable.filter(|_| has(0) && has(power_of_two(inst.ty, 0)))
    }

    /// Keeping a result between zero and one is a modifier.
    pub(super) fn plan_clamp(&mut self, inst: &Inst) -> Option<Plan> {
        let (value, has_no_nans) = match self.as_bounded(inst) {
            Some((inner, bounds)) if bounds == [0, power_of_two(inst.ty, 0)] => {
                (inner.args[0], inner.flags.contains(Flags::NO_NANS))
            }
            _ => (self.as_unit_median(inst)?, false),
        };
        if !self.subtarget.mode.dx10_clamp && !has_no_nans {
            return None;
        }
        let own = self.covered(value).and_then(|inner| self.plan_unclamped(&inner));
        let gives_floats =
            |plan: &Plan| row(plan.opcode).operands()[0].ty.is_float() && !row(plan.opcode).has(isa::Flags::DOT);
        let mut plan =
            own.filter(|plan| gives_floats(plan) && self.chip.accepted(plan.opcode).clamp).unwrap_or_else(|| {
                let source = self.source(value);
                Plan::new(member(MAX, inst.ty), &[source, source])
            });
        plan.modifiers.clamp = true;
        Some(plan)
    }
}
