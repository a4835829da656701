//! The rules for memory and the stack.

use lowr_codegen::legalize::{ANY, High, INT, MemoryMoves, Place, Rewriter, Rules, SCALAR, VECTOR, Values};
use lowr_ir::Op::*;
use lowr_ir::{Inst, Type, Value};

use super::TUPLE_BITS;

pub(super) fn describe(rules: &mut Rules) {
    // The selector splits an access that is less aligned than its address space allows.
    let types = &[Type::I128, Type::I64, Type::I32, Type::I16, Type::I8];
    rules.memory_moves = MemoryMoves { types, misaligned: true, overlapping: false, limit: 64 };
    rules.on(&[Load, Store]).legal(ANY.wider_than(1)).custom(VECTOR, access_as_int);
    rules.on(&[Load]).custom(INT.wider_than(56), load_words);
    rules.on(&[Store]).custom(INT.wider_than(56), store_words);

    rules.on(&[Fence, Prefetch, DynAlloca, StackSave, StackRestore, Trap]).legal(ANY);
    rules.on(&[FrameAddress, ReturnAddress, ReadCycleCounter]).legal(ANY);
    rules.on(&[AddrSpaceCast]).legal(SCALAR).scalarize(VECTOR);
}

/// A vector that lies lane by lane in registers is still read and written in whole words.
fn access_as_int(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ty = if inst.op == Load { inst.ty } else { cx.ty(inst.args[0]) };
    if cx.carrier(ty).is_vector() {
        return None;
    }
    let int = Type::int(u32::try_from(ty.total_bits()).ok().filter(|&bits| bits < 1 << 24)?);
    if inst.op == Load {
        let bits = cx.build(Inst { ty: int, ..*inst });
        return Some(cx.bitcast(bits, ty));
    }
    let bits = cx.bitcast(inst.args[0], int);
    Some(Place::like(inst, inst.args[1]).store(cx, bits))
}

/// The first word and the type of each access to an integer: tuples of words, and then the bytes that are left.
fn accesses(ty: Type) -> impl Iterator<Item = (u32, Type)> {
    let (words, rest, most) = (ty.store_bytes() as u32 / 4, ty.store_bytes() as u32 % 4, TUPLE_BITS / 32);
    let tuple = move |first: u32| match (words - first).min(most) {
        1 => (first, Type::I32),
        count => (first, Type::I32.vector(count)),
    };
    (0..words).step_by(most as usize).map(tuple).chain((rest != 0).then_some((words, Type::int(8 * rest))))
}

fn load_words(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let mut words = Values::new();
    for (first, ty) in accesses(inst.ty) {
        let loaded = Place::like(inst, inst.args[0]).plus(cx, 4 * u64::from(first)).load(cx, ty);
        if ty.is_vector() { words.extend(cx.elements(loaded)) } else { words.push(cx.cast(ZExt, loaded, Type::I32)) }
    }
    let whole = cx.join_words(&words);
    Some(cx.truncate(whole, inst.ty, if inst.ty.bits().is_multiple_of(8) { High::ZERO } else { High::ANY }))
}

fn store_words(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let whole = cx.ty(inst.args[0]);
    let high = if whole.bits().is_multiple_of(8) { High::ANY } else { High::ZERO };
    let words = cx.padded_words(inst.args[0], Type::I32, high);
    for (first, ty) in accesses(whole) {
        let words = &words[first as usize..][..ty.lanes() as usize];
        let stored = if ty.is_vector() { cx.build_vector(ty, words) } else { cx.cast(Trunc, words[0], ty) };
        Place::like(inst, inst.args[1]).plus(cx, 4 * u64::from(first)).store(cx, stored);
    }
    Some(Value::NONE)
}
