//! Moves between lanes, and between lanes and scalars.

use lowr_codegen::legalize::{High, Rewriter, is_mask, most_lanes, move_as_data, move_by_index};
use lowr_ir::Op::*;
use lowr_ir::{Flags, Inst, IntCond, Type, Value};

use crate::features::Features;
use crate::vector::BLOCK_BITS;

/// How deep a formula for indices is followed.
const FORMULA_DEPTH: u32 = 3;

pub fn in_word(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let mut wide = Inst { ty: cx.rules.pointer, ..*inst };
    if inst.op == VectorLength {
        let is_long = inst.ty.bits() > wide.ty.bits();
        let count = if is_long { cx.op_with(UMin, inst.args[0], wide.ty.mask()) } else { inst.args[0] };
        wide.args[0] = cx.resize(count, wide.ty, High::ZERO);
    }
    let value = cx.build(wide);
    Some(match inst.ty.bits() {
        32 if wide.ty != inst.ty => cx.truncate(value, inst.ty, High::all()),
        _ => cx.resize(value, inst.ty, High::ZERO),
    })
}

pub fn vector_length(cx: &mut Rewriter, inst: &Inst, features: Features) -> Option<Value> {
    let lanes = inst.imm as u32;
    if !lanes.is_power_of_two() || !(BLOCK_BITS / features.elen()..=BLOCK_BITS).contains(&lanes) {
        return most_lanes(cx, inst);
    }
    if inst.ty == cx.rules.pointer { None } else { in_word(cx, inst) }
}

/// The selector takes each count of lanes in a whole register.
pub fn count_in_word(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (mut wide, last) = (*inst, inst.op.arity() - 1);
    let count = cx.look(inst.args[last]);
    let is_word = count.op == Trunc && count.flags.contains(Flags::NUW) && cx.ty(count.args[0]) == cx.rules.pointer;
    wide.args[last] = if is_word { count.args[0] } else { cx.resize(inst.args[last], cx.rules.pointer, High::ZERO) };
    (wide != *inst).then(|| cx.build(wide))
}

pub fn slide(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ([first, second, count], ty) = (inst.args, inst.ty);
    if cx.small(count) == Some(0) {
        return Some(if inst.op == Splice { first } else { second });
    }
    if !cx.is_register(ty) {
        return None;
    }
    if inst.op == Append || cx.look(second).op == Undef || cx.ty(count) != cx.rules.pointer {
        return count_in_word(cx, inst);
    }
    let (empty, length) = (cx.undef(ty), cx.lane_count(ty));
    let operands = [cx.op(Splice, [first, empty, count]), second, cx.op(Sub, [length, count])];
    Some(cx.op(Append, operands))
}

/// Indices in another width. A formula of steps and splats is computed anew in it.
fn in_width(cx: &mut Rewriter, indices: Value, ty: Type, depth: u32) -> Value {
    let inst = cx.look(indices);
    match inst.op {
        _ if inst.ty.bits() <= ty.bits() => cx.resize(indices, ty, High::ZERO),
        StepVector => cx.steps(ty),
        Splat => cx.splat_number(inst.args[0], ty),
        Add | Sub | Mul if depth > 0 => {
            let operands = [0, 1].map(|index| in_width(cx, inst.args[index], ty, depth - 1));
            cx.op(inst.op, operands)
        }
        _ => cx.cast(Trunc, indices, ty),
    }
}

/// `vrgather` takes indices as wide as the data or of 16 bits, and as many lanes as it gives.
pub fn permute(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ([vector, indices, _], ty) = (inst.args, inst.ty);
    let (from, numbers) = (cx.ty(vector), cx.ty(indices));
    let lanes = from.lanes().max(ty.lanes());
    let is_reachable = ty.bits() > 8 || !ty.is_scalable() && lanes <= 256 || numbers.bits() == 8;
    let bits = if numbers.bits() == 16 || !is_reachable { 16 } else { ty.bits() };
    let wanted = ty.with_int_bits(bits).with_lanes(lanes);
    if !cx.is_register(wanted) || !cx.is_register(ty.with_lanes(lanes)) {
        return move_by_index(cx, inst);
    }
    if numbers == wanted && from == ty {
        return None;
    }
    let indices = in_width(cx, indices, ty.with_int_bits(bits), FORMULA_DEPTH);
    let [vector, indices] = [vector, indices].map(|each| cx.slice(each, 0, lanes));
    let permuted = cx.permute(vector, indices);
    Some(cx.slice(permuted, 0, ty.lanes()))
}

/// The selector takes these on registers, and has segment accesses for at most eight fields.
pub fn regroup(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let part = cx.ty(cx.function.operands(inst)[0]);
    let factor = part.lanes().max(inst.ty.lanes()) / part.lanes().min(inst.ty.lanes());
    if (2..=8).contains(&factor) { None } else { move_by_index(cx, inst) }
}

/// Only the first register of either side can have lanes that are sure to exist in both.
pub fn reshape(cx: &mut Rewriter, inst: &Inst, features: Features) -> Option<Value> {
    let (source, ty) = (inst.args[0], inst.ty);
    let from = cx.ty(source);
    let (fixed, scalable) = if ty.is_scalable() { (from, ty) } else { (ty, from) };
    let lanes = cx.carrier(scalable).lanes();
    let fits = fixed.lanes() * BLOCK_BITS <= lanes * features.least_vlen();
    if lanes >= scalable.lanes() || !fits || !cx.is_register(fixed) {
        return None;
    }
    let source = if ty.is_scalable() { source } else { cx.slice(source, 0, lanes) };
    let reshaped = cx.cast(Reshape, source, if ty.is_scalable() { ty.with_lanes(lanes) } else { ty });
    Some(cx.slice(reshaped, 0, ty.lanes()))
}

/// `Splat`, `Insert`, `Extract` and `BuildVector`.
pub fn move_scalars(cx: &mut Rewriter, inst: &Inst, features: Features) -> Option<Value> {
    let ty = if inst.op == Extract { cx.ty(inst.args[0]) } else { inst.ty };
    if !cx.is_register(ty) {
        return None;
    }
    if let Some(elements) = inserted_lanes(cx, inst) {
        return Some(cx.build_vector(ty, &elements));
    }
    if is_mask(ty) {
        return move_bits(cx, inst, ty, features);
    }
    if ty.is_float() && !(features.computes_with(ty) && cx.is_register(ty.element())) {
        return Some(move_as_ints(cx, inst));
    }
    let is_long = !cx.is_register(ty.element());
    match inst.op {
        Extract | Insert if cx.ty(inst.args[inst.op.arity() - 1]) != cx.rules.pointer => count_in_word(cx, inst),
        Extract => extract(cx, inst, is_long),
        Insert => insert(cx, inst, is_long),
        Splat if cx.is_constant(inst.args[0]) => Some(cx.splat(inst.args[0], ty)),
        Splat => is_long.then(|| splat_long(cx, inst.args[0], ty)),
        _ => build(cx, inst, is_long),
    }
}

/// The elements of a vector whose last lane ends a run of insertions into all of them.
fn inserted_lanes(cx: &Rewriter, last: &Inst) -> Option<Vec<Value>> {
    let (mut inst, mut elements) = (*last, Vec::new());
    for lane in (0..last.ty.lanes()).rev() {
        if inst.op != Insert || cx.small(inst.args[2]) != Some(lane.into()) {
            return None;
        }
        elements.push(inst.args[1]);
        inst = cx.origin(inst.args[0]);
    }
    elements.reverse();
    // Building a vector with one defined lane is an insertion again.
    let is_filled = elements.len() > 1 && elements.iter().all(|&element| !cx.is_constant(element));
    (is_filled && !last.ty.is_scalable()).then_some(elements)
}

fn move_bits(cx: &mut Rewriter, inst: &Inst, ty: Type, features: Features) -> Option<Value> {
    if inst.op == Extract && !ty.is_scalable() && ty.lanes() <= features.xlen().min(features.elen()) {
        let (bits, word) = (cx.bitcast(inst.args[0], Type::int(ty.lanes())), cx.rules.pointer);
        let operands = [cx.resize(bits, word, High::ANY), cx.resize(inst.args[1], word, High::ZERO)];
        let lowered = cx.op(LShr, operands);
        return Some(cx.cast(Trunc, lowered, Type::I1));
    }
    if inst.op == BuildVector {
        let elements = cx.function.operands(inst).to_vec();
        let bytes: Vec<Value> = elements.into_iter().map(|bit| cx.resize(bit, Type::I8, High::ZERO)).collect();
        let bytes = cx.build_vector(ty.with_int_bits(8), &bytes);
        return Some(cx.compare_with(IntCond::Ne, bytes, 0));
    }
    if inst.op == Splat {
        let bytes = cx.splat_number(inst.args[0], ty.with_int_bits(8));
        return Some(cx.compare_with(IntCond::Ne, bytes, 0));
    }
    move_as_data(cx, inst)
}

fn move_as_ints(cx: &mut Rewriter, inst: &Inst) -> Value {
    let operands = cx.function.operands(inst).to_vec();
    let operands: Vec<Value> = operands.into_iter().map(|operand| cx.bits(operand)).collect();
    let mut moved = Inst { ty: inst.ty.as_int(), ..*inst };
    let bits = if inst.op == BuildVector {
        cx.build_vector(moved.ty, &operands)
    } else {
        moved.args[..operands.len()].copy_from_slice(&operands);
        cx.build(moved)
    };
    cx.bitcast(bits, inst.ty)
}

/// The register as twice as many words.
fn words_of(cx: &mut Rewriter, vector: Value) -> Value {
    let ty = cx.ty(vector);
    cx.bitcast(vector, ty.with_int_bits(32).with_lanes(2 * ty.lanes()))
}

fn extract(cx: &mut Rewriter, inst: &Inst, is_long: bool) -> Option<Value> {
    let ([vector, index, _], source) = (inst.args, cx.look(inst.args[0]));
    match source.op {
        Splat => return Some(source.args[0]),
        Insert if source.args[2] == index => return Some(source.args[1]),
        _ if !is_long => return None,
        _ => {}
    }
    let (words, low) = (words_of(cx, vector), cx.op_with(Shl, index, 1u64));
    let halves = [low, cx.op_with(Add, low, 1u64)].map(|index| cx.build(Inst::new(Extract, Type::I32, [words, index])));
    Some(cx.join_words(&halves))
}

/// The selector inserts only the first lane.
fn insert(cx: &mut Rewriter, inst: &Inst, is_long: bool) -> Option<Value> {
    let ([vector, element, index], ty) = (inst.args, inst.ty);
    if cx.look(element).op == Undef {
        return Some(vector);
    }
    if cx.small(index) == Some(0) && !is_long {
        return None;
    }
    let (empty, zero, end) = (cx.undef(ty), cx.constant(cx.rules.pointer, 0), cx.op_with(Add, index, 1u64));
    let first = if is_long { cx.cast(Splat, element, ty) } else { cx.op(Insert, [empty, element, zero]) };
    let first = cx.op(Append, [vector, first, index]);
    if cx.look(vector).op == Undef || !ty.is_scalable() && cx.small(end) == Some(ty.lanes().into()) {
        return Some(first);
    }
    let is_new = cx.cast(FirstLanes, end, ty.as_bool());
    Some(cx.select(is_new, first, vector))
}

/// An instruction sign-extends its scalar operand to a lane.
fn splat_long(cx: &mut Rewriter, element: Value, ty: Type) -> Value {
    let words = cx.words(element, Type::I32);
    let (high, sign) = (cx.look(words[1]), cx.look(element).op == SExt && cx.ty(cx.look(element).args[0]).bits() <= 32);
    let [low, upper] = [0, 1].map(|index| cx.splat(words[index], ty.with_int_bits(32)));
    if sign || high.op == AShr && high.args[0] == words[0] && cx.small(high.args[1]) == Some(31) {
        return cx.cast(SExt, low, ty);
    }
    let (low, upper) = (cx.cast(ZExt, low, ty), cx.cast(SExt, upper, ty));
    let raised = cx.op_with(Shl, upper, 32u64);
    cx.op(Add, [low, raised])
}

fn build(cx: &mut Rewriter, inst: &Inst, is_long: bool) -> Option<Value> {
    let (elements, ty) = (cx.function.operands(inst).to_vec(), inst.ty);
    let variables = elements.iter().filter(|&&element| !cx.is_constant(element)).count();
    if 4 * variables < elements.len() {
        let empty = cx.undef(ty.element());
        let constants: Vec<Value> =
            elements.iter().map(|&each| if cx.is_constant(each) { each } else { empty }).collect();
        let start = cx.build_vector(ty, &constants);
        return Some((0..).zip(elements).fold(start, |vector, (lane, element)| {
            let index = cx.constant(cx.rules.pointer, lane);
            if cx.is_constant(element) { vector } else { cx.op(Insert, [vector, element, index]) }
        }));
    }
    let words: Vec<Value> =
        is_long.then(|| elements.iter().flat_map(|&element| cx.words(element, Type::I32)).collect())?;
    let built = cx.build_vector(Type::I32.vector(2 * ty.lanes()), &words);
    Some(cx.bitcast(built, ty))
}

/// A reduction whose value no scalar register holds stays in a vector.
pub fn reduce_long(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (mut kept, vector) = (Inst { ty: inst.ty.vector(1), ..*inst }, inst.args[inst.op.arity() - 1]);
    if !cx.is_register(cx.ty(vector)) {
        return None;
    }
    if inst.op == ReduceOrdered {
        kept.args[0] = cx.splat(inst.args[0], kept.ty);
    }
    let result = cx.build(kept);
    Some(cx.element(result, 0))
}

/// The lanes in which a vector goes to and from scalar registers, and how many of its own lanes they hold.
fn transfer(cx: &mut Rewriter, vector: Type, features: Features) -> Option<(Type, u32)> {
    let total = vector.total_bits() as u32;
    let unit = total.next_power_of_two().clamp(8, features.xlen().min(features.elen()));
    let view = Type::int(unit).vector(total.div_ceil(unit));
    let lanes = view.total_bits() as u32 / vector.bits();
    (cx.is_register(vector) && cx.is_register(vector.vector(lanes))).then_some((view, lanes))
}

pub fn to_scalar(cx: &mut Rewriter, inst: &Inst, features: Features) -> Option<Value> {
    let (source, ty) = (inst.args[0], inst.ty);
    if ty.is_float() && cx.is_in_register(source) && cx.is_register(ty.vector(1)) {
        let only = cx.bitcast(source, ty.vector(1));
        return Some(cx.element(only, 0));
    }
    let (view, lanes) = transfer(cx, cx.ty(source), features)?;
    let padded = cx.slice(source, 0, lanes);
    let words = cx.bitcast(padded, view);
    let words = cx.elements(words);
    let bits = if view.element() == cx.word() || words.len() == 1 {
        let whole = cx.join_words(&words);
        cx.cast(Trunc, whole, ty.as_int())
    } else {
        cx.concatenate(&words, ty.as_int())
    };
    Some(cx.bitcast(bits, ty))
}

pub fn from_scalar(cx: &mut Rewriter, inst: &Inst, features: Features) -> Option<Value> {
    let (source, ty) = (inst.args[0], inst.ty);
    let only = cx.ty(source).vector(1);
    if only.is_float() && cx.is_register(ty) && cx.is_register(only) {
        let vector = cx.build_vector(only, &[source]);
        return Some(cx.bitcast(vector, ty));
    }
    let (view, lanes) = transfer(cx, ty, features)?;
    let bits = cx.bits(source);
    // With Zve32 on RV64, a word has two lanes.
    let word = if view.lanes() == 1 { view.element() } else { cx.word() };
    let whole = cx.resize(bits, Type::int((view.total_bits() as u32).next_multiple_of(word.bits())), High::ANY);
    let words = cx.words(whole, word);
    let lane = |start: u32| {
        let lowered = cx.op_with(LShr, words[(start / word.bits()) as usize], start % word.bits());
        cx.cast(Trunc, lowered, view.element())
    };
    let words: Vec<Value> = (0..view.total_bits() as u32).step_by(view.bits() as usize).map(lane).collect();
    let built = cx.build_vector(view, &words);
    let padded = cx.bitcast(built, ty.vector(lanes));
    Some(cx.slice(padded, 0, ty.lanes()))
}
