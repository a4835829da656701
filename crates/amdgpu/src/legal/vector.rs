//! The rules for vectors. A vector is a tuple of registers, so nearly all is computed lane by lane, or pair by pair.

use lowr_codegen::legalize::{ANY, Condition, Facts, High, INT, INT_VECTOR, Rewriter, Rules, SCALAR, VECTOR, Values};
use lowr_ir::Op::*;
use lowr_ir::{Flags, Inst, IntCond, Kind, Op, Traits, Type, Value};
use smallvec::SmallVec;

use super::{Expander, Processor};
use crate::features::Features;
use crate::isa::op;

/// The selector of `V_PERM_B32` for a byte of zero.
const ZERO_BYTE: i64 = 0x0c;

pub(super) fn describe(rules: &mut Rules, processor: Processor) {
    rules.on(&[Bitcast]).legal(ANY).custom(ANY.with(INT_VECTOR.bits(8, 8)), processor.expands(pack_bytes));
    rules.on(&[Shuffle, Splat, BuildVector]).legal(VECTOR);
    rules.on(&[Extract, Insert]).custom(VECTOR, index_lane).legal(VECTOR.with(INT).given(Facts::CONSTANT));
    rules.on(&[Select]).legal(ANY.with(SCALAR));
    rules.on(&[And, Or, Xor]).legal(ANY.of_ints()).custom(INT_VECTOR.bits(8, 8), processor.expands(on_whole_words));
    rules.on(&[Reduce]).custom(VECTOR, processor.expands(reduce));

    let (words, halves) = (INT_VECTOR.bits(16, 16), VECTOR.of_kind(Kind::Float).bits(16, 16));
    let mut packed = |ops: &[Op], types: lowr_codegen::legalize::Types| {
        rules.on(ops).legal(types.lanes(2, 2)).custom(types.more_lanes_than(2), in_pairs);
    };
    packed(&[FNeg, FAbs, CopySign], VECTOR.of_floats().bits(16, 16));
    if processor.has(Features::PACKED) {
        packed(&[Add, Sub, Mul, Shl, LShr, AShr, SMin, SMax, UMin, UMax, UAddSat, USubSat, SAddSat, SSubSat], words);
        packed(&[FAdd, FSub, FMul, Fma, FMulAdd, MinNum, MaxNum, MinimumNum, MaximumNum, Canonicalize], halves);
    }
    if processor.chip.exists(op::V_PK_MINIMUM_F16) {
        packed(&[Minimum, Maximum], halves);
    }
    if processor.has(Features::PACKED_F32) {
        packed(&[FAdd, FSub, FMul, Fma, FMulAdd, FNeg], VECTOR.of_floats().bits(32, 32));
    }
    rules.on(&[Abs]).provided(processor.has(Features::PACKED)).custom(words, |cx, inst| {
        let zero = cx.constant(inst.ty, 0);
        let negated = cx.op(Sub, [zero, inst.args[0]]);
        Some(cx.op(SMax, [inst.args[0], negated]))
    });

    rules.on(&[FShl, FShr, RotL, RotR]).provided(processor.has(Features::PACKED)).lower(words);

    // What is left of these on vectors that are too long for a tuple is done tuple by tuple.
    rules.on(&[And, Or, Xor, Freeze]).legal(VECTOR).fit_registers(VECTOR);
    rules.on(&[Select]).fit_registers(VECTOR.with(SCALAR));
    let lanewise: Vec<Op> = Op::ALL.iter().copied().filter(|op| op.has(Traits::LANEWISE)).collect();
    rules.on(&lanewise).scalarize(VECTOR);
}

/// Each pair is taken and put back as one integer, which the next operation sees through.
fn in_pairs(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    if !cx.is_register(inst.ty) || !inst.ty.lanes().is_multiple_of(2) {
        return Some(in_slices(cx, inst));
    }
    let (pair, whole) = (inst.ty.vector(2), Type::int(2 * inst.ty.bits()).vector(inst.ty.lanes() / 2));
    let on_pair = |index: u32| {
        let mut piece = Inst { ty: pair, ..*inst };
        for operand in &mut piece.args[..inst.op.arity()] {
            *operand = if cx.is_constant(*operand) || matches!(cx.look(*operand).op, BuildVector | Splat) {
                let lanes = [0, 1].map(|half| cx.element(*operand, 2 * index + half));
                cx.build_vector(pair, &lanes)
            } else {
                let pairs = cx.bitcast(*operand, whole);
                let bits = cx.element(pairs, index);
                cx.bitcast(bits, pair)
            };
        }
        let value = cx.build(piece);
        cx.bitcast(value, whole.element())
    };
    let pairs: Values = (0..whole.lanes()).map(on_pair).collect();
    let built = cx.build_vector(whole, &pairs);
    Some(cx.bitcast(built, inst.ty))
}

fn in_slices(cx: &mut Rewriter, inst: &Inst) -> Value {
    let on_slice = |start: u32| {
        let is_last = start + 1 == inst.ty.lanes();
        let mut piece = Inst { ty: if is_last { inst.ty.element() } else { inst.ty.vector(2) }, ..*inst };
        for operand in &mut piece.args[..inst.op.arity()] {
            *operand = if is_last { cx.element(*operand, start) } else { cx.slice(*operand, start, 2) };
        }
        cx.build(piece)
    };
    let pieces: Values = (0..inst.ty.lanes()).step_by(2).map(on_slice).collect();
    cx.assemble(inst.ty, (0..inst.ty.lanes()).map(|lane| (pieces[lane as usize / 2], lane % 2)))
}

/// A chain lets the selector use its instructions of three operands. Packed lanes are left to be folded in halves.
fn reduce(cx: &mut Expander, inst: &Inst) -> Option<Value> {
    let ty = cx.ty(inst.args[0]);
    if ty.bits() == 16 && ty.lanes() > 2 && cx.chip.has(Features::PACKED) {
        return None;
    }
    let flags = if ty.is_float() { inst.flags } else { Flags::empty() };
    let elements = cx.elements(inst.args[0]).into_iter();
    elements.reduce(|sum, next| cx.build(Inst::new(inst.reduction(), inst.ty, [sum, next]).with_flags(flags)))
}

fn index_lane(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (vector, index) = (inst.args[0], inst.args[inst.op.arity() - 1]);
    let ty = cx.ty(vector);
    if let Some(lane) = cx.small(index) {
        return match cx.look(vector).op {
            _ if lane >= ty.lanes().into() => Some(cx.undef(inst.ty)),
            BuildVector | Splat | Const | ConstWords | Undef if inst.op == Extract => {
                Some(cx.element(vector, lane as u32))
            }
            Bitcast if inst.op == Extract => lane_of_pairs(cx, vector, lane as u32),
            _ => None,
        };
    }
    let index = cx.resize(index, Type::I32, High::ZERO);
    if matches!(ty.bits(), 8 | 16) && ty.total_bits() < 1 << 16 {
        return Some(index_within_words(cx, inst, index));
    }
    let elements = cx.elements(vector);
    if inst.op == Extract {
        return Some(choose(cx, elements, index, 1));
    }
    let replace = |(lane, &old): (u64, &Value)| {
        let is_chosen = cx.compare_with(IntCond::Eq, index, lane);
        cx.select(is_chosen, inst.args[1], old)
    };
    let elements: Values = (0..).zip(&elements).map(replace).collect();
    Some(cx.build_vector(ty, &elements))
}

/// A lane of what `in_pairs` has put together.
fn lane_of_pairs(cx: &mut Rewriter, vector: Value, lane: u32) -> Option<Value> {
    let (ty, built) = (cx.ty(vector), cx.look(cx.look(vector).args[0]));
    let is_of_pairs = built.op == BuildVector && 2 * built.ty.lanes() == ty.lanes();
    let cast = cx.look(is_of_pairs.then(|| cx.function.operands(&built)[lane as usize / 2])?);
    (cast.op == Bitcast && cx.ty(cast.args[0]) == ty.vector(2)).then(|| cx.element(cast.args[0], lane % 2))
}

/// Each bit of the index, from `first_bit` up, halves the choices.
fn choose(cx: &mut Rewriter, mut choices: Values, index: Value, first_bit: u32) -> Value {
    if choices.len() <= 3 && first_bit == 1 {
        return (1..).zip(&choices[1..]).fold(choices[0], |chosen, (lane, &next)| {
            let is_next = cx.compare_with(IntCond::Eq, index, lane);
            cx.select(is_next, next, chosen)
        });
    }
    let mut bit = first_bit;
    while choices.len() > 1 {
        let is_odd = if choices.len() == 2 {
            cx.compare_with(IntCond::Uge, index, bit.into())
        } else {
            let tested = cx.op_with(And, index, bit);
            cx.compare_with(IntCond::Ne, tested, 0)
        };
        choices = choices.chunks(2).map(|pair| cx.select(is_odd, pair[pair.len() - 1], pair[0])).collect();
        bit *= 2;
    }
    choices[0]
}

/// Chooses a word, and shifts within it.
fn index_within_words(cx: &mut Rewriter, inst: &Inst, index: Value) -> Value {
    let (ty, word) = (cx.ty(inst.args[0]), Type::I32);
    let (per_word, lane) = (32 / ty.bits(), ty.element().as_int());
    let padded = cx.slice(inst.args[0], 0, ty.lanes().next_multiple_of(per_word));
    let bits = cx.bitcast(padded, Type::int(cx.ty(padded).total_bits() as u32));
    let (mut words, offset) = (cx.words(bits, word), cx.op_with(Shl, index, ty.bits().ilog2()));
    let within = if words.len() == 1 { offset } else { cx.op_with(And, offset, 31u64) };
    if inst.op == Extract {
        let chosen = choose(cx, words, index, per_word);
        let lowered = cx.op(LShr, [chosen, within]);
        let element = cx.cast(Trunc, lowered, lane);
        return cx.bitcast(element, inst.ty);
    }
    let (element, ones) = (cx.bits(inst.args[1]), cx.constant(word, lane.mask()));
    let element = cx.resize(element, word, High::ANY);
    let [placed, field] = [element, ones].map(|value| cx.op(Shl, [value, within]));
    let (number, zero, count) = (cx.op_with(LShr, offset, 5u64), cx.constant(word, 0), words.len());
    for (position, old) in (0..).zip(&mut words) {
        let is_chosen =
            if count == 1 { cx.constant(Type::I1, 1) } else { cx.compare_with(IntCond::Eq, number, position) };
        let (field, difference) = (cx.select(is_chosen, field, zero), cx.op(Xor, [placed, *old]));
        let changes = cx.op(And, [difference, field]);
        *old = cx.op(Xor, [changes, *old]);
    }
    let bits = cx.join_words(&words);
    let padded = cx.bitcast(bits, cx.ty(padded));
    cx.slice(padded, 0, ty.lanes())
}

/// Logic on bytes that still lie together in words, or are constant.
fn on_whole_words(cx: &mut Expander, inst: &Inst) -> Option<Value> {
    let lanes = Some(inst.ty.lanes()).filter(|lanes| lanes.is_multiple_of(4))?;
    for operand in [inst.args[0], inst.args[1]] {
        let [first, second] = [0, 1].map(|lane| cx.element(operand, lane));
        (cx.is_constant(operand) || cx.origin_of_byte(second) == (cx.origin_of_byte(first).0, 1)).then_some(())?;
    }
    let words = [0, 1].map(|index| cx.bitcast(inst.args[index], Type::int(8 * lanes)));
    let result = cx.op(inst.op, words);
    Some(cx.bitcast(result, inst.ty))
}

/// A register, and one of its bytes.
type Byte = (Value, u32);

/// Bytes that were taken from words go back without being isolated first.
fn pack_bytes(cx: &mut Expander, inst: &Inst) -> Option<Value> {
    let bytes = cx.elements(inst.args[0]);
    let total = u32::try_from(8 * bytes.len()).ok().filter(|&bits| bits < 1 << 24)?;
    let words: Values = bytes.chunks(4).map(|bytes| cx.pack_word(bytes)).collect();
    if total.is_multiple_of(32) && words.len() > 1 && cx.is_register(inst.ty) {
        let tuple = cx.build_vector(Type::I32.vector(words.len() as u32), &words);
        return Some(cx.bitcast(tuple, inst.ty));
    }
    let whole = cx.join_words(&words);
    let bits = cx.cast(Trunc, whole, Type::int(total));
    Some(cx.bitcast(bits, inst.ty))
}

impl Expander<'_, '_> {
    fn origin_of_byte(&self, byte: Value) -> Byte {
        let truncation = self.look(byte);
        if truncation.op != Trunc || self.ty(truncation.args[0]).bits() > 32 {
            return (byte, 0);
        }
        let shift = self.look(truncation.args[0]);
        match matches!(shift.op, LShr | AShr).then(|| self.small(shift.args[1])).flatten() {
            Some(amount @ (8 | 16 | 24)) if amount < shift.ty.bits().into() => (shift.args[0], amount as u32 / 8),
            _ => (truncation.args[0], 0),
        }
    }

    /// The bits above the last byte are garbage.
    fn pack_word(&mut self, bytes: &[Value]) -> Value {
        let origins: SmallVec<[Byte; 4]> = bytes.iter().map(|&byte| self.origin_of_byte(byte)).collect();
        let defined = || (0..).zip(&origins).filter(|(_, origin)| self.look(origin.0).op != Undef);
        let Some((_, &(first, _))) = defined().next() else { return self.undef(Type::I32) };
        if defined().all(|(position, &origin)| origin == (first, position)) {
            return self.resize(first, Type::I32, High::ANY);
        }
        if self.chip.exists(op::V_PERM_B32) && !bytes.iter().all(|&byte| self.is_constant(byte)) {
            return self.permute(&origins).unwrap_or_else(|| {
                let [low, high] = [&origins[..2], &origins[2..]].map(|half| self.permute(half).expect("two sources"));
                let raised = self.op_with(Shl, high, 16u64);
                self.build(Inst::new(Or, Type::I32, [raised, low]).with_flags(Flags::DISJOINT))
            });
        }
        let zero = self.constant(Type::I32, 0);
        (0..).zip(bytes).fold(zero, |word, (position, &byte)| {
            let byte = self.op(Freeze, [byte]);
            self.deposit(word, byte, 8 * position)
        })
    }

    /// The bytes, with zeros above them, if they come from at most two registers.
    fn permute(&mut self, bytes: &[Byte]) -> Option<Value> {
        let (mut sources, mut selector) = (SmallVec::<[Value; 4]>::new(), 0);
        for position in 0..4 {
            let wanted =
                bytes.get(position).filter(|byte| self.look(byte.0).op != Undef && self.small(byte.0) != Some(0));
            let choice = wanted.map_or(ZERO_BYTE, |&(source, byte)| {
                let side = sources.iter().position(|&known| known == source).unwrap_or_else(|| {
                    sources.push(source);
                    sources.len() - 1
                });
                4 * side as i64 + i64::from(byte)
            });
            selector |= choice << (8 * position);
        }
        match sources[..] {
            [] => Some(self.constant(Type::I32, 0)),
            [low] => Some(self.machine(op::V_PERM_B32, Type::I32, &[0.into(), low.into(), selector.into()])),
            [low, high] => Some(self.machine(op::V_PERM_B32, Type::I32, &[high.into(), low.into(), selector.into()])),
            _ => None,
        }
    }
}
