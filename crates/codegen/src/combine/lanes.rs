//! Constant vectors, and what shuffles and masks stand for.

use lowr_ir::eval::fold_int;
use lowr_ir::{Flags, Inst, IntCond, Op, Span, Traits, Type, Value};
use smallvec::SmallVec;

use super::Combiner;

/// A longer vector is not looked at lane by lane.
pub const MOST_LANES: usize = 64;
/// How many operations are looked through.
const DEEPEST: u32 = 3;

pub type Numbers = SmallVec<[u64; 16]>;

/// Whether the type is a vector whose lanes may be listed.
pub fn is_short(ty: Type) -> bool {
    ty.is_vector() && !ty.is_scalable() && ty.lanes() as usize <= MOST_LANES && ty.bits() <= 64
}

impl Combiner<'_> {
    /// Each lane of a constant. A scalar or a splat has one.
    pub(super) fn numbers(&self, value: Value) -> Option<Numbers> {
        let inst = &self.function[value];
        match inst.op {
            Op::Const if inst.ty.bits() <= 64 => Some(Numbers::from_elem(inst.imm, 1)),
            Op::ConstWords if is_short(inst.ty) => Some(self.function.pools.words[inst.span().range()].into()),
            _ => None,
        }
    }

    /// The inverse of `numbers`.
    pub(super) fn of_numbers(&mut self, ty: Type, numbers: impl IntoIterator<Item = u64>) -> Value {
        let words: Numbers = numbers.into_iter().map(|number| number & ty.mask()).collect();
        let inst = self.function.constant_from_words(ty, &words);
        self.floating(inst)
    }

    /// Folds an operation on constants whose lanes differ.
    pub(super) fn fold_lanes(&mut self, inst: &Inst) -> Option<Value> {
        let from = Some(self.ty(inst.args[0])).filter(|&from| is_short(from))?;
        let is_constant = |&operand: &Value| matches!(self.function[operand].op, Op::Const | Op::ConstWords);
        inst.args[..inst.op.arity()].iter().all(is_constant).then_some(())?;
        let at = |operand: usize, lane: u64| match inst.args[operand] {
            value if operand < inst.op.arity() => self.function.constant_word(&self.function[value], lane as usize, 0),
            _ => 0,
        };
        let lanes = 0..u64::from(from.lanes());
        let folded: Numbers = match inst.op {
            _ if inst.args[..inst.op.arity()].iter().any(|&operand| self.bits(operand) > 64) => return None,
            Op::Extract => Numbers::from_elem(at(0, Some(at(1, 0)).filter(|lane| lanes.contains(lane))?), 1),
            Op::Insert => lanes.map(|lane| if lane == at(2, 0) { at(1, 0) } else { at(0, lane) }).collect(),
            op if op.has(Traits::LANEWISE) => {
                let plain = inst.with_flags(Flags::empty());
                lanes.map(|lane| fold_int(&plain, from, [0, 1, 2].map(|each| at(each, lane)))).collect::<Option<_>>()?
            }
            _ => return None,
        };
        Some(self.of_numbers(inst.ty, folded))
    }

    /// The second source may be `NONE`.
    pub(super) fn shuffle(&mut self, ty: Type, [first, second]: [Value; 2], mask: &[i32]) -> Value {
        if self.ty(first) == ty && (0..).zip(mask).all(|(index, &lane)| lane < 0 || lane == index) {
            return first;
        }
        let second = if second.is_some() { second } else { self.floating(Inst::new(Op::Undef, self.ty(first), [])) };
        let mask = Span::append(&mut self.function.pools.masks, mask.iter().copied());
        self.build(Inst::new(Op::Shuffle, ty, [first, second]).with_imm(mask.pack()))
    }

    /// A select on a constant.
    pub(super) fn blend(&mut self, condition: &[u64], yes: Value, no: Value) -> Value {
        let lane = |(index, &holds): (usize, &u64)| (index + if holds == 0 { condition.len() } else { 0 }) as i32;
        let mask: SmallVec<[i32; 16]> = condition.iter().enumerate().map(lane).collect();
        self.shuffle(self.ty(yes), [yes, no], &mask)
    }

    /// Whether a value that is no splat has the same number in each lane.
    pub(super) fn hides_splat(&self, value: Value) -> bool {
        self.function[value].op != Op::Splat && self.is_uniform(value, DEEPEST)
    }

    fn is_uniform(&self, value: Value, depth: u32) -> bool {
        let inst = &self.function[value];
        match inst.op {
            _ if !inst.ty.is_vector() || inst.ty.is_scalable() => false,
            Op::Splat => true,
            Op::Shuffle => self.repeated_lane(inst).is_some(),
            Op::Add | Op::Sub | Op::And | Op::Xor => {
                let variable = usize::from(self.word(inst.args[0]).is_some());
                depth > 0
                    && self.word(inst.args[1 - variable]).is_some()
                    && self.is_uniform(inst.args[variable], depth - 1)
            }
            _ => false,
        }
    }

    fn repeated_lane(&self, shuffle: &Inst) -> Option<u32> {
        let mut defined = self.function.shuffle_mask(shuffle).iter().filter(|&&lane| lane >= 0);
        defined.next().filter(|&first| defined.all(|lane| lane == first)).map(|&lane| lane as u32)
    }

    /// The splat that a value hides.
    pub(super) fn as_splat(&mut self, value: Value) -> Value {
        let scalar = self.only_lane(value);
        self.build(Inst::new(Op::Splat, self.ty(value), [scalar]))
    }

    fn only_lane(&mut self, value: Value) -> Value {
        let inst = self.look(value);
        let ty = inst.ty.element();
        match inst.op {
            Op::Const => self.constant(ty, inst.imm),
            Op::Splat => inst.args[0],
            Op::Shuffle => {
                let (lane, count) = (self.repeated_lane(&inst).unwrap_or(0), self.ty(inst.args[0]).lanes());
                let index = self.constant(Type::I32, (lane % count).into());
                self.build(Inst::new(Op::Extract, ty, [inst.args[(lane / count) as usize], index]))
            }
            op => {
                let [left, right] = [0, 1].map(|side| self.only_lane(inst.args[side]));
                self.binary(op, left, right)
            }
        }
    }

    /// Matches a vector whose first lane combines the first lanes of another, half with half. Gives that other one, and
    /// how many lanes.
    pub(super) fn pyramid(&self, top: Value) -> Option<(Value, u32)> {
        use Op::*;
        let (op, mut value, mut count) = (self.function[top].op, top, 1);
        (is_short(self.ty(top)) && matches!(op, Add | Mul | And | Or | Xor | SMin | SMax | UMin | UMax))
            .then_some(())?;
        let is_upper_half = |moved: Value, whole: Value, count: usize| {
            let inst = &self.function[moved];
            inst.op == Shuffle
                && inst.args[0] == whole
                && 2 * count <= inst.ty.lanes() as usize
                && self.function.shuffle_mask(inst)[..count].iter().copied().eq(count as i32..2 * count as i32)
        };
        while let Inst { op: inner, args: [x, y, _], .. } = self.look(value)
            && inner == op
            && let Some((_, whole)) = [(x, y), (y, x)].into_iter().find(|&(a, b)| is_upper_half(a, b, count))
        {
            (value, count) = (whole, 2 * count);
        }
        (count >= 4).then_some((value, count as u32))
    }

    pub(super) fn reduce(&mut self, op: Op, vector: Value, lanes: u32) -> Value {
        let ty = self.ty(vector).with_lanes(lanes);
        let mask: SmallVec<[i32; 16]> = (0..lanes as i32).collect();
        let first = self.shuffle(ty, [vector, Value::NONE], &mask);
        self.build(Inst::new(Op::Reduce, ty.element(), [first]).with_aux(op as u8))
    }

    /// Whether an integer of several words is best compared in a vector register, since it comes from one or from memory.
    pub(super) fn suits_vector(&self, value: Value) -> bool {
        let bits = self.bits(value);
        self.tuning.vector_bytes != 0
            && matches!(bits, 128 | 256 | 512)
            && !self.ty(value).is_vector()
            && self.has_vector_sources(value, DEEPEST)
    }

    fn has_vector_sources(&self, value: Value, depth: u32) -> bool {
        let inst = &self.function[value];
        match inst.op {
            Op::Const => true,
            Op::Bitcast => self.ty(inst.args[0]).is_vector() && self.bits(inst.args[0]) >= 8,
            Op::Or | Op::Xor if depth > 0 && self.once(value) => {
                inst.args[..2].iter().all(|&operand| self.has_vector_sources(operand, depth - 1))
            }
            _ => self.repeatable_load(value).is_some(),
        }
    }

    /// Compares integers that suit a vector.
    pub(super) fn compare_bytes(&mut self, cond: IntCond, left: Value, right: Value) -> Value {
        let ty = Type::I8.vector(self.ty(left).bits() / 8);
        let operands = [left, right].map(|value| self.as_vector(value, ty));
        let lanes = self.build(Inst::new(Op::ICmp, ty.as_bool(), operands).with_aux(cond as u8));
        self.reduce(if cond == IntCond::Eq { Op::And } else { Op::Or }, lanes, ty.lanes())
    }

    fn as_vector(&mut self, value: Value, ty: Type) -> Value {
        let inst = self.look(value);
        match inst.op {
            Op::Load => self.push(Inst { ty, ..inst }, Default::default()),
            Op::Or | Op::Xor => {
                let [left, right] = [0, 1].map(|side| self.as_vector(inst.args[side], ty));
                self.binary(inst.op, left, right)
            }
            _ => self.build(Inst::new(Op::Bitcast, ty, [value])),
        }
    }
}
