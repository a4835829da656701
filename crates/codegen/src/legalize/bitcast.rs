//! Bit casts between any two types, and the "bitcast" action.

use lowr_ir::{Inst, IntCond, Op, Type, Value};

use super::policy::Step;
use super::rewriter::{Form, Values};
use super::{High, Rewriter, is_mask, vector};

/// Applies an operation that only moves bits to `to` instead of `from`. A `Bitcast` goes by way of `to`.
pub fn move_as(cx: &mut Rewriter, inst: &Inst, from: Type, to: Type) -> Option<Value> {
    use Op::*;
    let moved = match inst.op {
        Bitcast if cx.ty(inst.args[0]) != to => {
            let between = cx.bitcast(inst.args[0], to);
            return Some(cx.bitcast(between, inst.ty));
        }
        Load | AtomicLoad => 0..0,
        Store | AtomicStore | AtomicRmw | Freeze => 0..1,
        And | Or | Xor => 0..2,
        Select if cx.ty(inst.args[0]) == Type::I1 || from.as_bool() == to.as_bool() => 1..3,
        _ => return None,
    };
    let mut other = Inst { ty: if inst.ty.is_void() { inst.ty } else { to }, ..*inst };
    moved.for_each(|index| other.args[index] = cx.bitcast(inst.args[index], to));
    let value = cx.build(other);
    Some(if inst.ty.is_void() { value } else { cx.bitcast(value, from) })
}

pub fn reinterpret(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (source, ty) = (inst.args[0], inst.ty);
    let from = cx.ty(source);
    if let Form::Bits(bits) = cx.form(source) {
        return Some(cx.bitcast(bits, ty));
    }
    if let Step::Bitcast(held) = cx.layout(ty) {
        let bits = cx.bitcast(source, held);
        return Some(cx.composite(ty, Form::Bits(bits)));
    }
    if from.lanes() == 1 && from.is_vector() {
        let only = cx.element(source, 0);
        return Some(cx.bitcast(only, ty));
    }
    if ty.lanes() == 1 && ty.is_vector() {
        let only = cx.bitcast(source, ty.element());
        return Some(cx.join_pieces(ty, &[only]));
    }
    if let Some(value) = regroup(cx, source, ty) {
        return Some(value);
    }
    let has_scalars = |cx: &mut Rewriter, ty: Type| ty.is_vector() && !cx.carrier(ty).is_vector();
    if from.lanes() == ty.lanes() && (has_scalars(cx, from) || has_scalars(cx, ty)) {
        return vector::scalarize(cx, inst, ty);
    }
    let int = Type::int(u32::try_from(ty.total_bits()).ok().filter(|&bits| bits < 1 << 24)?);
    Some(match () {
        _ if from != int && ty != int => move_as(cx, inst, ty, int)?,
        _ if from.is_vector() => pack(cx, source, ty),
        _ if ty.is_vector() => unpack(cx, source, ty),
        _ => through_memory(cx, source, ty),
    })
}

fn through_memory(cx: &mut Rewriter, source: Value, ty: Type) -> Value {
    let slot = cx.spill(source);
    cx.load_aligned(ty, slot)
}

/// The type of the lanes or words in which registers hold a value without gaps.
fn unit(cx: &mut Rewriter, ty: Type) -> Option<Type> {
    let carrier = cx.carrier(ty);
    let is_dense = !ty.is_vector() || carrier.is_vector() && carrier.bits() == ty.bits();
    (is_dense && carrier.bits() >= 8).then_some(carrier.element())
}

/// Casts register by register, where a vector register can hold both types.
fn regroup(cx: &mut Rewriter, source: Value, ty: Type) -> Option<Value> {
    let from = cx.ty(source);
    let (from_unit, to_unit) = (unit(cx, from)?, unit(cx, ty)?);
    let size = cx.carrier(if from.is_vector() { from } else { ty }).total_bits() as u32;
    let [before, after] = [from_unit, to_unit].map(|unit| unit.vector(size / unit.bits()));
    let is_whole_register =
        |cx: &mut Rewriter, view: Type| view.is_vector() && view.total_bits() == size.into() && cx.is_register(view);
    if !(from.is_vector() || ty.is_vector()) || !is_whole_register(cx, before) || !is_whole_register(cx, after) {
        return None;
    }
    if (before, after) == (from, ty) {
        return Some(through_memory(cx, source, ty));
    }
    let pieces: Values = if from.is_vector() {
        cx.pieces(source, before.lanes())
    } else {
        let words =
            if from.is_int() { cx.padded_words(source, from_unit, High::ANY) } else { Values::from_elem(source, 1) };
        words.chunks(before.lanes() as usize).map(|chunk| cx.join_pieces(before, chunk)).collect()
    };
    let pieces: Values = pieces.iter().map(|&piece| cx.bitcast(piece, after)).collect();
    if ty.is_vector() {
        return Some(cx.join_pieces(ty, &pieces));
    }
    let word = |index: u32| cx.element(pieces[(index / after.lanes()) as usize], index % after.lanes());
    let words: Values = (0..ty.bits().div_ceil(to_unit.bits())).map(word).collect();
    if ty.is_float() {
        return Some(words[0]);
    }
    let whole = cx.join_words(&words);
    Some(cx.cast(Op::Trunc, whole, ty))
}

/// For a mask in vector registers: the type of the pieces in which each lane can hold a bit for every lane.
fn mask_piece(cx: &mut Rewriter, mask: Type) -> Option<Type> {
    let carrier = (is_mask(mask) && mask.lanes() > 2 && cx.is_widened(mask)).then(|| cx.carrier(mask))?;
    Some(carrier.vector(carrier.lanes().min(carrier.bits())))
}

fn lane_bits(cx: &mut Rewriter, piece: Type, count: u32) -> Value {
    cx.constant_by(piece, |_, lane, _| u64::from(lane < count as usize) << lane)
}

fn pack(cx: &mut Rewriter, source: Value, ty: Type) -> Value {
    let from = cx.ty(source);
    let register_lanes = cx.carrier(from).lanes();
    let fields: Values = match mask_piece(cx, from) {
        Some(piece) if from.lanes() <= piece.lanes() => {
            let (mask, bits) = (cx.slice(source, 0, piece.lanes()), lane_bits(cx, piece, from.lanes()));
            let wide = cx.cast(Op::SExt, mask, piece);
            let wide = cx.op(Op::Freeze, [wide]);
            let chosen = cx.op(Op::And, [wide, bits]);
            let all = cx.build(Inst::new(Op::Reduce, piece.element(), [chosen]).with_aux(Op::Or as u8));
            return cx.truncate(all, ty, High::ZERO);
        }
        Some(piece) => {
            let lanes = if from.lanes() > register_lanes { register_lanes } else { piece.lanes() };
            cx.pieces(source, lanes).iter().map(|&part| cx.bitcast(part, Type::int(lanes))).collect()
        }
        None => {
            let elements = cx.elements(source);
            // A lane that is poison may break its promise about its high bits, and must not spoil its neighbours.
            let frozen = |&element: &Value| {
                let bits = cx.bits(element);
                cx.op(Op::Freeze, [bits])
            };
            elements.iter().map(frozen).collect()
        }
    };
    cx.concatenate(&fields, ty)
}

impl Rewriter<'_> {
    /// The low bits of the fields, side by side. Each field touches only the words in which it lies.
    pub fn concatenate(&mut self, fields: &[Value], ty: Type) -> Value {
        let width = self.ty(fields[0]).bits();
        let total = width * fields.len() as u32;
        let word = Type::int(self.word().bits().min(total.next_power_of_two().max(32)));
        let mut words = Values::from_elem(self.constant(word, 0), total.div_ceil(word.bits()) as usize);
        for (index, &field) in fields.iter().enumerate() {
            let offset = index as u32 * width;
            let covering = &mut words[(offset / word.bits()) as usize..(offset + width).div_ceil(word.bits()) as usize];
            let old = self.join_words(covering);
            let new = self.deposit(old, field, offset % word.bits());
            covering.copy_from_slice(&self.words(new, word));
        }
        let whole = self.join_words(&words);
        self.truncate(whole, ty, if total == ty.bits() { High::ZERO } else { High::ANY })
    }
}

fn unpack(cx: &mut Rewriter, source: Value, ty: Type) -> Value {
    let word = cx.word();
    let (words, piece) = (cx.padded_words(source, word, High::ANY), mask_piece(cx, ty));
    let step = piece.map_or(1, Type::lanes);
    let part = |start: u32| {
        let offset = u64::from(start) * u64::from(ty.bits());
        let Some(piece) = piece else {
            let bits = cx.field(&words, offset, ty.element().as_int());
            return cx.bitcast(bits, ty.element());
        };
        let field = cx.field(&words, offset, Type::int(step));
        let field = cx.resize(field, piece.element(), High::ANY);
        let (all, bits) = (cx.splat(field, piece), lane_bits(cx, piece, step));
        let chosen = cx.op(Op::And, [all, bits]);
        cx.compare(IntCond::Eq, chosen, bits)
    };
    let parts: Values = (0..ty.lanes()).step_by(step as usize).map(part).collect();
    cx.join_pieces(ty, &parts)
}
