//! Loads and stores of any type. They touch exactly the bytes of the value.

use lowr_ir::{Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::Place;
use crate::legalize::rewriter::Values;
use crate::legalize::{High, Lane, Rewriter};

/// The offsets and types of the powers of two, none above `word`, that `bytes` is made of. The largest come first.
fn chunks(bytes: u64, word: Type) -> impl Iterator<Item = (u64, Type)> {
    let chunk = move |offset: u64| {
        (offset < bytes).then(|| (offset, Type::int(word.bits().min(8 << (bytes - offset).ilog2().min(8)))))
    };
    std::iter::successors(chunk(0), move |&(offset, ty)| chunk(offset + ty.store_bytes()))
}

/// How an access is taken apart.
enum Plan {
    /// As an integer of the same size.
    Bits(Type),
    /// A scalar integer, in words and a rest.
    Chunks,
    /// A vector whose lanes are whole bytes.
    Pieces,
}

fn plan(cx: &mut Rewriter, ty: Type) -> Option<Plan> {
    let bits = u32::try_from(ty.total_bits()).ok().filter(|&bits| bits < 1 << 24);
    Some(match ty {
        _ if ty.is_scalar_int() => Plan::Chunks,
        _ if ty.is_vector() && (!ty.bits().is_multiple_of(8) || cx.is_widened(ty)) => Plan::Bits(Type::int(bits?)),
        _ if ty.is_vector() && !cx.is_register(ty) => Plan::Pieces,
        _ => Plan::Bits(Some(ty.as_int()).filter(|&int| int != ty)?),
    })
}

/// The first lane and the type of each access to a vector. Only the last may be smaller than its register.
fn pieces(cx: &mut Rewriter, ty: Type) -> SmallVec<[(u32, Type); 4]> {
    let (mut pieces, mut start) = (SmallVec::new(), 0);
    while start < ty.lanes() {
        let rest = ty.lanes() - start;
        let carrier = cx.carrier(ty.vector(1 << rest.ilog2()));
        let piece = if carrier.is_vector() { ty.vector(carrier.lanes().min(rest)) } else { ty.element() };
        pieces.push((start, piece));
        start += piece.lanes();
    }
    pieces
}

fn is_partial(cx: &mut Rewriter, piece: Type) -> bool {
    piece.is_vector() && !cx.is_register(piece)
}

/// The register as lanes of `chunk`, and the lane that lies at `offset`.
fn view(cx: &mut Rewriter, register: Value, offset: u64, chunk: Type) -> (Value, u32) {
    let lanes = cx.ty(register).total_bits() / chunk.total_bits();
    (cx.bitcast(register, chunk.vector(lanes as u32)), (offset / chunk.store_bytes()) as u32)
}

pub fn load(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (place, ty) = (Place::like(inst, inst.args[0]), inst.ty);
    Some(match plan(cx, ty)? {
        Plan::Bits(int) => {
            let bits = place.load(cx, int);
            cx.bitcast(bits, ty)
        }
        Plan::Chunks => load_int(cx, place, ty),
        Plan::Pieces => {
            let mut lanes = SmallVec::<[Lane; 16]>::new();
            for (start, piece) in pieces(cx, ty) {
                let place = place.plus(cx, u64::from(start) * ty.element().store_bytes());
                let value = if is_partial(cx, piece) { load_partial(cx, place, piece) } else { place.load(cx, piece) };
                lanes.extend((0..piece.lanes()).map(|lane| (value, lane)));
            }
            cx.assemble(ty, lanes)
        }
    })
}

fn load_int(cx: &mut Rewriter, place: Place, ty: Type) -> Value {
    let word = cx.word();
    let container = Type::int(word.bits().min(8 * ty.store_bytes().next_power_of_two() as u32));
    let mut words = Values::new();
    for (offset, chunk) in chunks(ty.store_bytes(), word) {
        let (value, within) = (place.plus(cx, offset).load(cx, chunk), 8 * offset as u32 % word.bits());
        let low = if within == 0 { cx.constant(container, 0) } else { words.pop().expect("the word has been begun") };
        words.push(cx.deposit(low, value, within));
    }
    let whole = cx.join_words(&words);
    cx.truncate(whole, ty, if ty.bits().is_multiple_of(8) { High::ZERO } else { High::ANY })
}

/// Gives a register whose first lanes are those of `ty`.
fn load_partial(cx: &mut Rewriter, place: Place, ty: Type) -> Value {
    let (carrier, word) = (cx.carrier(ty), cx.word());
    let empty = cx.undef(carrier);
    let filled = chunks(ty.store_bytes(), word).fold(empty, |register, (offset, chunk)| {
        let (value, (lanes, lane)) = (place.plus(cx, offset).load(cx, chunk), view(cx, register, offset, chunk));
        let index = cx.constant(Type::I32, lane.into());
        cx.op(Op::Insert, [lanes, value, index])
    });
    cx.bitcast(filled, carrier)
}

pub fn store(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (place, value) = (Place::like(inst, inst.args[1]), inst.args[0]);
    let ty = cx.ty(value);
    match plan(cx, ty)? {
        Plan::Bits(int) => {
            let bits = cx.bitcast(value, int);
            place.store(cx, bits);
        }
        Plan::Chunks => store_int(cx, place, value),
        Plan::Pieces => {
            for (start, piece) in pieces(cx, ty) {
                let place = place.plus(cx, u64::from(start) * ty.element().store_bytes());
                let part =
                    if piece.is_vector() { cx.slice(value, start, piece.lanes()) } else { cx.element(value, start) };
                if is_partial(cx, piece) { store_partial(cx, place, part) } else { _ = place.store(cx, part) }
            }
        }
    }
    Some(Value::NONE)
}

fn store_int(cx: &mut Rewriter, place: Place, value: Value) {
    let (ty, word) = (cx.ty(value), cx.word());
    let container = Type::int(word.bits().min(8 * ty.store_bytes().next_power_of_two() as u32));
    let words = cx.padded_words(value, container, if ty.bits().is_multiple_of(8) { High::ANY } else { High::ZERO });
    for (offset, chunk) in chunks(ty.store_bytes(), word) {
        let part = cx.field(&words, 8 * offset, chunk);
        place.plus(cx, offset).store(cx, part);
    }
}

fn store_partial(cx: &mut Rewriter, place: Place, value: Value) {
    let (ty, word) = (cx.ty(value), cx.word());
    let lanes = cx.carrier(ty).lanes();
    let register = cx.slice(value, 0, lanes);
    for (offset, chunk) in chunks(ty.store_bytes(), word) {
        let (lanes, lane) = view(cx, register, offset, chunk);
        let part = cx.element(lanes, lane);
        place.plus(cx, offset).store(cx, part);
    }
}
