//! Loads and stores. The machine wants each element aligned, and has no masked access to masks.

use lowr_codegen::legalize::{High, Rewriter, access_each_lane, is_mask};
use lowr_ir::Op::*;
use lowr_ir::{Flags, Inst, Type, Value};

use crate::features::Features;

/// Declines what the selector takes, and what the shared rules split.
pub fn access(cx: &mut Rewriter, inst: &Inst, features: Features) -> Option<Value> {
    let ty = if inst.ty.is_void() { cx.ty(inst.args[0]) } else { inst.ty };
    let is_aligned = inst.align() >= ty.element().store_bytes() || features.contains(Features::UNALIGNED_VECTOR);
    let is_packed = matches!(inst.op, ExpandLoad | CompressStore);
    let carrier = cx.carrier(ty);
    // The indices of an expanding load must reach every lane.
    let is_too_long = inst.op == ExpandLoad && !cx.is_register(ty.with_int_bits(ty.bits().max(16)));
    if is_packed
        && is_aligned
        && !is_mask(ty)
        && carrier.is_vector()
        && carrier.bits() == ty.bits()
        && (carrier != ty || is_too_long)
    {
        return Some(in_halves(cx, inst, ty));
    }
    if carrier != ty {
        return None;
    }
    match inst.op {
        Store if is_mask(ty) && !ty.is_scalable() && !ty.lanes().is_multiple_of(8) => {
            Some(access_as(cx, inst, ty, Type::int(ty.lanes())))
        }
        Load | Store if !is_aligned => Some(access_as(cx, inst, ty, bytes_of(ty))),
        Load | Store => None,
        _ if is_aligned && !is_mask(ty) => None,
        MaskedLoad | MaskedStore if let Some(value) = access_first_lanes(cx, inst, ty) => Some(value),
        _ => access_each_lane(cx, inst, ty).or_else(|| {
            let what = if is_aligned { "" } else { "a misaligned " };
            Some(cx.unsupported(inst.ty, format!("{what}{} {ty}", inst.op.name())))
        }),
    }
}

/// A `MemCopy`, `MemMove` or `MemSet` that one group of registers holds, if scalars would take more instructions.
pub fn move_bytes(cx: &mut Rewriter, inst: &Inst, features: Features) -> Option<Value> {
    const FEWEST_MOVES: u64 = 4;
    let length = cx.small(inst.args[2]).filter(|&length| length <= features.least_vlen().into())?;
    let word = u64::from(features.xlen() / 8);
    let scalar = if features.contains(Features::UNALIGNED_SCALAR) { word } else { inst.align().min(word) };
    let moves = length / scalar + u64::from((length % scalar).count_ones());
    let is_set = inst.op == MemSet;
    if cx.preferences.no_implicit_vectors
        || inst.flags.contains(Flags::VOLATILE)
        || moves << u8::from(!is_set) <= FEWEST_MOVES
    {
        return None;
    }
    // Few lanes make the length an immediate.
    let is_bytewise = is_set && cx.small(inst.args[1]) != Some(0);
    let bytes = if is_bytewise { 1 } else { inst.align().min(1 << length.trailing_zeros()).min(word) };
    let lane = Type::int((8 * bytes as u32).min(features.elen()));
    let ty = lane.vector((length / lane.store_bytes()) as u32);
    let access = |op, ty| Inst { op, ty, flags: Flags::empty(), ..*inst };
    let value = match () {
        _ if is_bytewise => cx.splat(inst.args[1], ty),
        _ if is_set => cx.constant(ty, 0),
        _ => cx.build(Inst { args: [inst.args[1], Value::NONE, Value::NONE], ..access(Load, ty) }),
    };
    cx.build(Inst { args: [value, inst.args[0], Value::NONE], ..access(Store, Type::VOID) });
    Some(Value::NONE)
}

fn bytes_of(ty: Type) -> Type {
    ty.with_int_bits(8).with_lanes(ty.store_bytes() as u32)
}

fn access_as(cx: &mut Rewriter, inst: &Inst, ty: Type, other: Type) -> Value {
    let mut moved = *inst;
    if inst.ty.is_void() {
        moved.args[0] = cx.bitcast(inst.args[0], other);
        return cx.build(moved);
    }
    let loaded = cx.build(Inst { ty: other, ..moved });
    cx.bitcast(loaded, ty)
}

/// With a length and no other mask, misaligned lanes can go as bytes, and a mask can be loaded.
fn access_first_lanes(cx: &mut Rewriter, inst: &Inst, ty: Type) -> Option<Value> {
    let (mut moved, position) = (*inst, if inst.op == MaskedLoad { 1 } else { 2 });
    let mask = cx.look(inst.args[position]);
    if mask.op != FirstLanes || inst.op == MaskedLoad && cx.look(inst.args[2]).op != Undef {
        return None;
    }
    if is_mask(ty) {
        return (inst.op == MaskedLoad).then(|| cx.emit(*inst));
    }
    let count = cx.op_with(Mul, mask.args[0], ty.bits() / 8);
    moved.args[position] = cx.cast(FirstLanes, count, bytes_of(ty).as_bool());
    if inst.op == MaskedLoad {
        moved.args[2] = cx.undef(bytes_of(ty));
    }
    Some(access_as(cx, &moved, ty, bytes_of(ty)))
}

/// The second half of an expanding load or a compressing store starts after the enabled lanes of the first.
fn in_halves(cx: &mut Rewriter, inst: &Inst, ty: Type) -> Value {
    let (address, low) = (usize::from(inst.ty.is_void()), ty.lanes().next_power_of_two() / 2);
    let mut next = inst.args[address];
    let halves = [(0, low), (low, ty.lanes() - low)].map(|(start, count)| {
        let mut half = Inst { ty: if inst.ty.is_void() { inst.ty } else { ty.with_lanes(count) }, ..*inst };
        for (index, operand) in half.args.iter_mut().enumerate() {
            *operand = if index == address { next } else { cx.slice(*operand, start, count) };
        }
        half.aux = half.aux.min(ty.element().store_bytes().ilog2() as u8);
        let (value, ones) =
            (cx.build(half), cx.resize(half.args[address + 1], ty.with_lanes(count).with_int_bits(32), High::ZERO));
        let enabled = cx.build(Inst::new(Reduce, Type::I32, [ones]).with_aux(Add as u8));
        next = cx.index(next, enabled, ty.element().store_bytes());
        value
    });
    if inst.ty.is_void() { Value::NONE } else { cx.chain(ty, &halves) }
}
