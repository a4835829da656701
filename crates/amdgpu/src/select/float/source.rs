//! Sources with their modifiers, and the way from a plan to a node.

use lowr_ir::{Inst, Op, Type, Value};
use smallvec::SmallVec;

use crate::features::{Features, Generation};
use crate::isa::{self, Control, Flags, Modifiers, Sdwa, Select, op, row};
use crate::mir::{Bank, Node, Part, Parts};
use crate::select::words::{Half, Logic};
use crate::select::{In, Selector};

/// How many changes of sign and moves a source is followed through.
const DEEPEST: u32 = 6;

#[derive(Clone, Copy, Default)]
pub struct Source {
    pub parts: Parts,
    /// For each lane. A scalar has the same in both.
    pub neg: [bool; 2],
    pub abs: bool,
    /// Whether a scalar, or the low lane, lies in the high half. Then whether the high lane lies in the low half.
    pub is_crossed: [bool; 2],
    /// The bits of a float's lane, or zero if it is none.
    pub bits: u8,
    pub is_pair: bool,
}

impl Source {
    /// One that takes no modifier.
    pub fn of(parts: Parts) -> Self {
        Self { parts, ..Self::default() }
    }

    pub fn typed(parts: Parts, ty: Type) -> Self {
        Self { parts, bits: ty.bits() as u8, is_pair: ty.is_vector(), ..Self::default() }
    }

    pub fn negated(self) -> Self {
        Self { neg: self.neg.map(|neg| !neg), ..self }
    }

    fn has_signs(&self) -> bool {
        self.abs || self.neg != [false; 2]
    }

    /// With the changes of sign that `outer` makes to it.
    pub fn within(self, outer: Self) -> Self {
        let neg = [0, 1].map(|lane| outer.neg[lane] ^ (self.neg[lane] && !outer.abs));
        Self { neg, abs: self.abs || outer.abs, ..self }
    }
}

/// A vector instruction that has yet to be appended.
#[derive(Clone)]
pub struct Plan {
    pub opcode: u16,
    pub sources: SmallVec<[Source; 5]>,
    pub modifiers: Modifiers,
}

impl Plan {
    pub fn new(opcode: u16, sources: &[Source]) -> Self {
        Self { opcode, sources: SmallVec::from_slice(sources), modifiers: Modifiers::default() }
    }
}

/// The scalar instruction that does the same, from gfx1150 on.
fn scalar_twin(opcode: u16) -> Option<u16> {
    macro_rules! twins {
        ($($vector:ident $scalar:ident),*) => {
            match opcode {
                $(op::$vector => Some(op::$scalar),)*
                _ => None,
            }
        };
    }
    twins! {
        V_ADD_F32 S_ADD_F32, V_SUB_F32 S_SUB_F32, V_MUL_F32 S_MUL_F32, V_FMA_F32 S_FMAC_F32, V_MIN_F32 S_MIN_F32,
        V_MAX_F32 S_MAX_F32, V_MINIMUM_F32 S_MINIMUM_F32, V_MAXIMUM_F32 S_MAXIMUM_F32, V_FLOOR_F32 S_FLOOR_F32,
        V_CEIL_F32 S_CEIL_F32, V_TRUNC_F32 S_TRUNC_F32, V_RNDNE_F32 S_RNDNE_F32,
        V_ADD_F16 S_ADD_F16, V_SUB_F16 S_SUB_F16, V_MUL_F16 S_MUL_F16, V_FMA_F16 S_FMAC_F16, V_MIN_F16 S_MIN_F16,
        V_MAX_F16 S_MAX_F16, V_MINIMUM_F16 S_MINIMUM_F16, V_MAXIMUM_F16 S_MAXIMUM_F16, V_FLOOR_F16 S_FLOOR_F16,
        V_CEIL_F16 S_CEIL_F16, V_TRUNC_F16 S_TRUNC_F16, V_RNDNE_F16 S_RNDNE_F16,
        V_CVT_F32_I32 S_CVT_F32_I32, V_CVT_F32_U32 S_CVT_F32_U32, V_CVT_I32_F32 S_CVT_I32_F32,
        V_CVT_U32_F32 S_CVT_U32_F32, V_CVT_F16_F32 S_CVT_F16_F32, V_CVT_F32_F16 S_CVT_F32_F16,
        V_CVT_PK_RTZ_F16_F32 S_CVT_PK_RTZ_F16_F32,
        V_EXP_F32 V_S_EXP_F32, V_LOG_F32 V_S_LOG_F32, V_RCP_F32 V_S_RCP_F32, V_RSQ_F32 V_S_RSQ_F32, V_SQRT_F32 V_S_SQRT_F32
    }
}

impl Selector<'_> {
    pub fn plain_source(&mut self, value: Value) -> Source {
        Source::of(self.parts(value))
    }

    /// Each lane has `bits`.
    pub(super) fn constant_source(&mut self, ty: Type, bits: u64) -> Source {
        let all = if ty.is_vector() { bits | bits << ty.bits() } else { bits };
        Source::typed(self.resolve(In::Number(all as i64), self.width(ty)), ty)
    }

    /// The value that is left without the changes of sign around it, and those as a source without parts.
    pub(super) fn peel(&self, mut value: Value) -> (Value, Source) {
        let mut signs = Source::default();
        for _ in 0..DEEPEST {
            let inst = self.look(value);
            match inst.op {
                Op::FNeg => signs = Source::default().negated().within(signs),
                Op::FAbs => signs.abs = true,
                _ => break,
            }
            value = inst.args[0];
        }
        (value, signs)
    }

    /// A scalar or a pair, as it is before the modifiers.
    pub fn source(&mut self, value: Value) -> Source {
        let (ty, (inner, signs)) = (self.function.ty(value), self.peel(value));
        let source = match (ty.bits(), ty.lanes()) {
            (16, 1) => self.half_source(inner, 0),
            (16, 2) if !signs.abs => self.pair_source(inner),
            (32, 2) if !signs.abs => self.wide_pair_source(inner),
            _ => Source::typed(self.parts(inner), ty),
        };
        source.within(signs)
    }

    /// A lane of 16 bits.
    fn half_source(&mut self, mut value: Value, mut lane: usize) -> Source {
        let mut signs = Source::default();
        for _ in 0..DEEPEST {
            let inst = self.look(value);
            let moves = matches!(inst.op, Op::Extract | Op::Insert | Op::BuildVector | Op::Splat | Op::Shuffle);
            let inner = (moves && inst.ty.bits() == 16).then(|| self.source_of(&inst, lane)).flatten();
            let Some((inner, index)) = inner else { break };
            let (bare, own) = self.peel(inner);
            (value, lane, signs) = (bare, index, own.within(signs));
        }
        if let Some(chosen) = self.select_source(value).filter(|_| lane == 0) {
            return chosen.within(signs);
        }
        let Half { of, is_high } = self.half_at(value, lane);
        Source { parts: self.code.list([of]), is_crossed: [is_high, false], bits: 16, ..signs }
    }

    /// A choice between two halves that have their signs changed alike.
    fn select_source(&mut self, value: Value) -> Option<Source> {
        let inst =
            Some(self.look(value)).filter(|inst| inst.op == Op::Select && !inst.ty.is_vector() && self.once(value))?;
        let [(x, one), (y, other)] = [1, 2].map(|index| self.peel(inst.args[index]));
        if !one.has_signs() || (one.neg, one.abs) != (other.neg, other.abs) {
            return None;
        }
        let [mask, x, y] = [inst.args[0], x, y].map(|value| self.parts(value));
        Some(Source { parts: self.choose(mask, !self.flow.is_divergent(inst.args[0]), x, y), bits: 16, ..one })
    }

    fn pair_source(&mut self, value: Value) -> Source {
        let [low, high] = [0, 1].map(|lane| self.half_source(value, lane));
        let [one, other] = [low, high].map(|half| self.code.part(half.parts, 0));
        let whole = Source::typed(self.parts(value), Type::F16.vector(2));
        let is_one_cell = one == other || one == Part::Undef || other == Part::Undef;
        let parts = if one == Part::Undef { high.parts } else { low.parts };
        if !is_one_cell || self.code.part(parts, 0).cell().is_none() || low.abs || high.abs {
            return whole;
        }
        Source { parts, neg: [low.neg[0], high.neg[0]], is_crossed: [low.is_crossed[0], !high.is_crossed[0]], ..whole }
    }

    /// One register can serve both lanes, and two can change places.
    fn wide_pair_source(&mut self, value: Value) -> Source {
        let whole = Source::typed(self.parts(value), Type::F32.vector(2));
        match self.halves(whole.parts) {
            [Part::Cell(low), Part::Cell(high)] if low == high => {
                Source { parts: self.code.list([Part::Cell(low), Part::Undef]), is_crossed: [false, true], ..whole }
            }
            [Part::Cell(low), Part::Cell(high)] if low.0 == high.0 + 1 && self.code[low].def == self.code[high].def => {
                Source { parts: self.code.list([high, low].map(Part::Cell)), is_crossed: [true; 2], ..whole }
            }
            _ => whole,
        }
    }

    /// Changes the signs by logic. The source must not be a crossed pair.
    pub(super) fn apply_signs(&mut self, mut source: Source) -> Source {
        if !source.has_signs() {
            return source;
        }
        if !source.is_pair {
            source = self.lowered(source);
        }
        let (bits, last) = (u32::from(source.bits), source.parts.len() - 1);
        let signs = |lanes: [bool; 2], index: usize| match (bits, source.is_pair) {
            (16, true) => u32::from(lanes[0]) << 15 | u32::from(lanes[1]) << 31,
            (16, false) => u32::from(lanes[0]) << 15,
            (_, true) => u32::from(lanes[index]) << 31,
            _ => u32::from(lanes[0] && index == last) << 31,
        };
        let parts = self.build(source.parts.len(), |cx, index| {
            let (part, flipped, cleared) =
                (cx.code.part(source.parts, index), signs(source.neg, index), signs([source.abs; 2], index));
            if flipped == cleared {
                return cx.logic(Logic::Or, part, Part::Const(flipped));
            }
            let kept = if bits == 16 && !source.is_pair && source.abs { 0x7fff } else { !cleared };
            let size = cx.logic(Logic::And, part, Part::Const(kept));
            cx.logic(Logic::Xor, size, Part::Const(flipped))
        });
        Source { parts, neg: [false; 2], abs: false, ..source }
    }

    /// With a scalar in the low half.
    pub(super) fn lowered(&mut self, source: Source) -> Source {
        if !source.is_crossed[0] {
            return source;
        }
        let part = self.unpack(Half { of: self.code.part(source.parts, 0), is_high: true });
        Source { parts: self.code.list([part]), is_crossed: [false; 2], ..source }
    }

    pub(super) fn is_constant_source(&self, source: &Source) -> bool {
        self.code.parts_of(source.parts).iter().all(|part| part.constant().is_some())
    }

    /// Whether SDWA can pick the halves. gfx8 then reads only VGPRs, and compares only into vcc.
    fn selects_halves(&mut self, plan: &Plan) -> bool {
        let is_vector = |cx: &mut Self, source: &Source| !cx.is_scalar(source.parts);
        let is_old = self.chip.generation == Generation::Gfx8;
        let fits = |cx: &mut Self, source: &Source| match cx.immediate(source.parts, isa::Type::F16) {
            Some(bits) => !is_old && source.bits == 16 && cx.chip.is_inline(bits, isa::Type::F16),
            None => is_vector(cx, source) || !is_old,
        };
        self.chip.has_sdwa(plan.opcode)
            && plan.modifiers.control == Control::None
            && !(is_old && (plan.modifiers.omod != 0 || self.chip.format(plan.opcode) == isa::Format::Vopc))
            && plan.sources.iter().any(|source| source.is_crossed[0] && is_vector(self, source))
            && plan.sources.iter().all(|source| fits(self, source))
    }

    /// Moves the modifiers of the sources to the instruction, or applies them where it takes none.
    pub fn settle(&mut self, plan: &mut Plan) {
        if !plan.sources.iter().any(|source| source.has_signs() || source.is_crossed != [false; 2]) {
            return;
        }
        let accepted = self.chip.accepted(plan.opcode);
        let uses_sdwa = accepted.op_sel == 0 && self.selects_halves(plan);
        let picks = if row(plan.opcode).has(Flags::SELECTS | Flags::BYTES) { 0 } else { accepted.op_sel };
        let mut sdwa = Sdwa::default();
        for (index, source) in plan.sources.iter_mut().enumerate() {
            let takes_signs = accepted.neg >> index & 1 != 0 && (!source.abs || accepted.abs >> index & 1 != 0);
            let stays_inline =
                |cx: &Self| source.bits == 16 && row(plan.opcode).has(Flags::MIXES) || !cx.is_constant_source(source);
            if !takes_signs || !stays_inline(self) {
                *source = self.apply_signs(*source);
            }
            match source.is_crossed[0] {
                true if uses_sdwa => sdwa.sources[index] = Select::Word1,
                true if picks >> index & 1 != 0 => plan.modifiers.op_sel |= 1 << index,
                _ => *source = self.lowered(*source),
            }
            let modifiers = &mut plan.modifiers;
            modifiers.neg |= u8::from(source.neg[0]) << index;
            modifiers.abs |= u8::from(source.abs) << index;
            modifiers.neg_hi |= u8::from(source.is_pair && source.neg[1]) << index;
            modifiers.op_sel_hi_flip |= u8::from(source.is_crossed[1]) << index;
        }
        if uses_sdwa {
            plan.modifiers.control = Control::Sdwa(sdwa);
        }
    }

    pub fn inputs(plan: &Plan) -> SmallVec<[In; 5]> {
        plan.sources.iter().map(|source| source.parts.into()).collect()
    }

    /// Whether a scalar float instruction can take the plan's place. Its sources are then as that wants them.
    pub(super) fn fits_scalar_unit(&mut self, plan: &mut Plan, twin: u16) -> bool {
        let is_plain = |cx: &mut Self, source: &Source| {
            cx.is_scalar(source.parts) && (!source.has_signs() || cx.is_constant_source(source))
        };
        let fits = self.chip.exists(twin)
            && plan.modifiers == Modifiers::default()
            && plan.sources.iter().all(|source| is_plain(self, source));
        for source in plan.sources.iter_mut().filter(|_| fits) {
            let low = self.lowered(*source);
            *source = self.apply_signs(low);
        }
        fits
    }

    /// The first result.
    pub fn run_plan(&mut self, mut plan: Plan) -> Parts {
        if self.chip.has(Features::SALU_FLOAT)
            && let Some(twin) = scalar_twin(plan.opcode)
            && self.fits_scalar_unit(&mut plan, twin)
        {
            return self.emit(Node::new(twin), &Self::inputs(&plan))[0];
        }
        self.settle(&mut plan);
        let result = self.alu_with(plan.opcode, plan.modifiers, &Self::inputs(&plan));
        let is_half =
            row(plan.opcode).operands()[0].ty.is_16_bit() && self.code.bank(self.code.part(result, 0)) == Bank::Vector;
        if is_half && self.chip.generation < Generation::Gfx10 && self.chip.has_short_form(plan.opcode) {
            self.learn(self.code.part(result, 0), 16, 0, 0);
        }
        result
    }

    /// The result of an instruction, as a source of the next.
    pub(super) fn step(&mut self, opcode: u16, sources: &[Source], inst: &Inst) -> Source {
        Source::typed(self.run_plan(Plan::new(opcode, sources)), inst.ty)
    }
}
