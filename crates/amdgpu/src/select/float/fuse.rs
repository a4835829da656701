//! Sums and products: the choice among separate operations, `mad`, `fma`, their mixed forms, and the dot product.

use lowr_ir::{Flags, Inst, Op, Type, Value};

use super::{ADD, FMA, MAD, MUL, NONE, Plan, Source, member, power_of_two};
use crate::features::Features;
use crate::isa::op;
use crate::mir::{Bank, Part};
use crate::select::Selector;

/// A product with more users than this stays apart, since each would keep both of its factors alive.
const MOST_USERS: u32 = 4;

/// An operand, and the changes of sign that are made to it.
type Term = (Value, Source);

/// `terms[0] * terms[1] + terms[2]`.
struct MultiplyAdd {
    terms: [Term; 3],
    /// Whether it rounds once.
    is_fused: bool,
    /// Whether it may round as it likes.
    is_contracted: bool,
}

impl Selector<'_> {
    /// `mad` rounds as the two operations do, but flushes denormals.
    fn has_mad(&self, ty: Type) -> bool {
        member(MAD, ty) != NONE && self.chip.exists(member(MAD, ty)) && self.denormals(ty).are_flushed()
    }

    fn has_fast_fma(&self, ty: Type) -> bool {
        ty != Type::F32 || self.chip.features.intersects(Features::FAST_FMA_F32 | Features::FMAC_F32)
    }

    pub(super) fn is_in_this_block(&self, value: Value) -> bool {
        self.function[self.flow.place(self.position).block].insts.range().contains(&value.index())
    }

    fn as_multiply_add(&self, inst: &Inst) -> Option<MultiplyAdd> {
        let (ty, plain) = (inst.ty, Source::default());
        let contracts = |inst: &Inst| inst.flags.contains(Flags::CONTRACT);
        if matches!(inst.op, Op::Fma | Op::FMulAdd) {
            let is_fused = inst.op == Op::Fma || !self.has_mad(ty);
            let (terms, is_contracted) =
                (inst.args.map(|value| (value, plain)), inst.op == Op::FMulAdd || contracts(inst));
            return (inst.op == Op::Fma || !is_fused || self.has_fast_fma(ty)).then_some(MultiplyAdd {
                terms,
                is_fused,
                is_contracted,
            });
        }
        if !matches!(inst.op, Op::FAdd | Op::FSub) || !self.optimize || inst.has_effect() {
            return None;
        }
        let addends =
            [(inst.args[0], plain), (inst.args[1], if inst.op == Op::FSub { plain.negated() } else { plain })];
        let with_product = |side: usize| {
            let (mut value, signs) = self.peel(addends[side].0);
            let extension = self.look(value);
            // The product of two halves is exact as an `f32`, and so only contraction may skip its rounding.
            let is_extended = extension.op == Op::FpExt && ty == Type::F32 && self.mixing(!self.has_mad(ty)).is_some();
            if is_extended {
                value = extension.args[0];
            }
            let (product, signs) = (self.look(value), signs.within(addends[side].1));
            let is_contracted = contracts(inst) && contracts(&product);
            let is_allowed =
                is_contracted && self.has_fast_fma(ty) || self.has_mad(ty) && (is_contracted || !is_extended);
            let is_near = self.flow.uses(value) <= MOST_USERS && self.is_in_this_block(value);
            let terms =
                [(product.args[0], signs), (product.args[1], Source { abs: signs.abs, ..plain }), addends[1 - side]];
            (product.op == Op::FMul && !product.has_effect() && is_allowed && is_near)
                .then(|| (self.flow.uses(value), MultiplyAdd { terms, is_fused: !self.has_mad(ty), is_contracted }))
        };
        (0..2).filter_map(with_product).min_by_key(|found| found.0).map(|found| found.1)
    }

    /// The instructions that take halves among their `f32` operands, and give an `f32` or a half.
    fn mixing(&self, is_fused: bool) -> Option<[u16; 2]> {
        let opcodes =
            if is_fused { [op::V_FMA_MIX_F32, op::V_FMA_MIXLO_F16] } else { [op::V_MAD_MIX_F32, op::V_MAD_MIXLO_F16] };
        (self.chip.exists(opcodes[0]) && self.denormals(Type::F16).are_kept()).then_some(opcodes)
    }

    /// The half that a term is, or extends.
    fn as_half_term(&self, (value, outer): Term) -> Option<Term> {
        let (bare, signs) = self.peel(value);
        match self.look(bare) {
            inst if inst.ty == Type::F16 => Some((value, outer)),
            inst if inst.op == Op::FpExt && inst.ty == Type::F32 && !inst.has_effect() => {
                Some((inst.args[0], signs.within(outer)))
            }
            _ => None,
        }
    }

    fn term_source(&mut self, (value, outer): Term) -> Source {
        self.source(value).within(outer)
    }

    /// An inline constant of a mixed instruction is a half, so any other needs a register.
    fn mixed_source(&mut self, term: Term) -> Source {
        let source = self.term_source(self.as_half_term(term).unwrap_or(term));
        let Some(bits) = self.code.part(source.parts, 0).constant().filter(|_| source.bits == 32) else {
            return source;
        };
        let size = u64::from(bits & !(1 << 31));
        let half = (-1..=2)
            .find(|&exponent| power_of_two(Type::F32, exponent) == size)
            .map(|exponent| power_of_two(Type::F16, exponent));
        match half.or((size == 0).then_some(0)) {
            Some(half) => Source { neg: [bits >> 31 != 0; 2], ..self.constant_source(Type::F16, half) }.within(source),
            None => {
                let held = self.copy_to(Bank::Scalar, Part::Const(bits));
                Source { parts: self.code.list([held]), ..source }
            }
        }
    }

    fn plan_mixed(opcode: u16, sources: [Source; 3]) -> Plan {
        let mut plan = Plan::new(opcode, &sources);
        plan.modifiers.op_sel_hi_flip = (0..3).map(|index| u8::from(sources[index].bits == 16) << index).sum();
        plan
    }

    pub(super) fn plan_arithmetic(&mut self, inst: &Inst) -> Plan {
        let ([x, y, z], ty) = (inst.args, inst.ty);
        if let Some(found) = self.as_multiply_add(inst) {
            let has_half = ty == Type::F32 && found.terms.iter().any(|&term| self.as_half_term(term).is_some());
            if has_half && let Some(plan) = self.plan_dot(&found) {
                return plan;
            }
            return match self.mixing(found.is_fused).filter(|_| has_half) {
                Some([opcode, _]) => Self::plan_mixed(opcode, found.terms.map(|term| self.mixed_source(term))),
                None => Plan::new(
                    member(if found.is_fused { FMA } else { MAD }, ty),
                    &found.terms.map(|term| self.term_source(term)),
                ),
            };
        }
        if let Some(plan) = self.plan_on_extension(inst) {
            return plan;
        }
        let (x, y) = (self.source(x), self.source(y));
        let [x, y] = match inst.op {
            Op::FMul => return Plan::new(member(MUL, ty), &[x, y]),
            Op::FAdd => [x, y],
            Op::FSub => [x, y.negated()],
            _ => [self.step(member(MUL, ty), &[x, y], inst), self.source(z)],
        };
        // A subtraction has a short form, where a modifier has none.
        let subtraction = member([op::V_SUB_F16, op::V_SUB_F32, NONE, NONE, NONE], ty);
        match [x, y].map(|source| source.neg[0] && subtraction != NONE) {
            [false, true] => Plan::new(subtraction, &[x, y.negated()]),
            [true, false] => Plan::new(subtraction, &[y, x.negated()]),
            _ => Plan::new(member(ADD, ty), &[x, y]),
        }
    }

    /// `x * y - 0` and `x * 1 + y` are exact, and save the extension of a half.
    fn plan_on_extension(&mut self, inst: &Inst) -> Option<Plan> {
        let is_saved = |value: Value| self.covered(self.peel(value).0).is_some_and(|inner| inner.op == Op::FpExt);
        if inst.ty != Type::F32 || inst.op == Op::FMulAdd || !inst.args[..2].iter().any(|&value| is_saved(value)) {
            return None;
        }
        let [opcode, _] = self.mixing(!self.has_mad(inst.ty))?;
        if self.is_scalar(inst.args[0]) && self.is_scalar(inst.args[1]) {
            return None;
        }
        let [x, y] = [0, 1].map(|index| self.mixed_source((inst.args[index], Source::default())));
        let [zero, one] = [0, power_of_two(Type::F16, 0)].map(|bits| self.constant_source(Type::F16, bits));
        Some(Self::plan_mixed(
            opcode,
            match inst.op {
                Op::FMul => [x, y, zero.negated()],
                Op::FAdd => [x, one, y],
                _ => [x, one, y.negated()],
            },
        ))
    }

    /// A multiply-add that is truncated to a half need not round to `f32` first.
    pub(super) fn plan_mixed_half(&mut self, inst: &Inst) -> Option<Plan> {
        let inner = self.covered(inst.args[0]).filter(|inner| inner.ty == Type::F32 && !inst.has_effect())?;
        let found = self.as_multiply_add(&inner).filter(|found| found.is_contracted)?;
        let [_, opcode] = self.mixing(found.is_fused)?;
        Some(Self::plan_mixed(opcode, found.terms.map(|term| self.mixed_source(term))))
    }

    /// Two multiply-adds in a row, on the two halves of two registers.
    fn plan_dot(&mut self, outer: &MultiplyAdd) -> Option<Plan> {
        let (sum, signs) = outer.terms[2];
        if !outer.is_contracted || !self.chip.exists(op::V_DOT2_F32_F16) || signs.neg[0] {
            return None;
        }
        let inner = self.as_multiply_add(&self.covered(sum)?).filter(|inner| inner.is_contracted)?;
        let mut factors = [(Part::Undef, false); 4];
        for (factor, &term) in factors.iter_mut().zip(outer.terms[..2].iter().chain(&inner.terms[..2])) {
            let half = Some(self.term_source(self.as_half_term(term)?)).filter(|half| !half.abs && !half.neg[0])?;
            *factor = (Part::Cell(self.code.part(half.parts, 0).cell()?), half.is_crossed[0]);
        }
        let [x, y, others @ ..] = factors;
        let opposite = [x, y].map(|(part, is_high)| (part, !is_high));
        if x.1 != y.1 || others != opposite && others != [opposite[1], opposite[0]] {
            return None;
        }
        let [x, y] = [x, y].map(|(part, _)| Source::of(self.code.list([part])));
        Some(Plan::new(op::V_DOT2_F32_F16, &[x, y, self.term_source(inner.terms[2])]))
    }
}
