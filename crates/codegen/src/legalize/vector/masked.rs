//! Masked loads and stores, gathers and scatters, with a branch for each lane.

use lowr_ir::{Inst, Op, Type, Value};

use crate::legalize::memory::Place;
use crate::legalize::rewriter::Values;
use crate::legalize::{High, Rewriter};

/// The stored vector or the one for disabled lanes, the address or addresses, and the mask.
pub(super) fn masked_operands(inst: &Inst) -> Option<[Value; 3]> {
    match (inst.op, inst.args) {
        (Op::MaskedLoad | Op::Gather | Op::ExpandLoad, [address, mask, others]) => Some([others, address, mask]),
        (Op::MaskedStore | Op::Scatter | Op::CompressStore, operands) => Some(operands),
        _ => None,
    }
}

/// Loads or stores the element at `position` from `base` on, or at `base` itself for a gather or scatter.
pub(super) fn access_lane(
    cx: &mut Rewriter,
    base: Place,
    position: Value,
    element: Type,
    op: Op,
    stored: Option<Value>,
) -> Value {
    let place = match cx.small(position) {
        _ if matches!(op, Op::Gather | Op::Scatter) => base,
        _ if !element.bits().is_multiple_of(8) => return access_bits(cx, base, position, element, stored),
        Some(position) => base.plus(cx, position * element.store_bytes()),
        None => base.moved_to(cx.index(base.address, position, element.store_bytes()), element.store_bytes()),
    };
    if let Some(value) = stored { place.store(cx, value) } else { place.load(cx, element) }
}

pub fn access_each_lane(cx: &mut Rewriter, inst: &Inst, ty: Type) -> Option<Value> {
    let [data, address, mask] = masked_operands(inst)?;
    if ty.is_scalable() {
        return super::looped::loop_over_lanes(cx, inst, ty);
    }
    let (element, is_scattered) = (ty.element(), cx.ty(address).is_vector());
    let (mut loaded, mut position) = (Values::new(), cx.constant(cx.ty(address).element(), 0));
    for (lane, is_enabled) in (0..).zip(cx.elements(mask)) {
        let access = |cx: &mut Rewriter, stored: Option<Value>| {
            let address = if is_scattered { cx.element(address, lane) } else { address };
            access_lane(cx, Place::like(inst, address), position, element, inst.op, stored)
        };
        if inst.ty.is_void() {
            cx.only_if(is_enabled, [], |cx| {
                let stored = cx.element(data, lane);
                access(cx, Some(stored));
                []
            });
        } else {
            let other = cx.element(data, lane);
            loaded.extend(cx.only_if(is_enabled, [other], |cx| [access(cx, None)]));
        }
        let step = match inst.op {
            Op::ExpandLoad | Op::CompressStore => cx.cast(Op::ZExt, is_enabled, cx.ty(position)),
            _ => cx.constant(cx.ty(position), 1),
        };
        position = cx.op(Op::Add, [position, step]);
    }
    Some(if inst.ty.is_void() { Value::NONE } else { cx.join_pieces(ty, &loaded) })
}

/// Loads or replaces one of a run of packed integers. It lies in the bytes that it needs at least, and maybe in one
/// more; if not, the byte that holds its last bit stands in for that one, and is written first.
fn access_bits(cx: &mut Rewriter, base: Place, position: Value, ty: Type, stored: Option<Value>) -> Value {
    let (main, first_bit) = (Type::int(ty.bits().next_multiple_of(8)), cx.op_with(Op::Mul, position, ty.bits()));
    let last_bit = cx.op_with(Op::Add, first_bit, ty.bits() - 1);
    let [first, last] = [first_bit, last_bit].map(|bit| {
        let byte = cx.op_with(Op::LShr, bit, 3u64);
        base.moved_to(cx.index(base.address, byte, 1), 1)
    });
    let (whole, shift) = (Type::int(main.bits() + 8), cx.op_with(Op::And, first_bit, 7u64));
    let (low, high, shift) = (first.load(cx, main), last.load(cx, Type::I8), cx.resize(shift, whole, High::ZERO));
    let low = cx.cast(Op::ZExt, low, whole);
    let bytes = cx.deposit(low, high, main.bits());
    let lowered = cx.op(Op::LShr, [bytes, shift]);
    let old = cx.cast(Op::Trunc, lowered, ty);
    let Some(new) = stored else { return old };

    let changes = cx.op(Op::Xor, [old, new]);
    let changes = cx.cast(Op::ZExt, changes, whole);
    let changes = cx.op(Op::Shl, [changes, shift]);
    let bytes = cx.op(Op::Xor, [bytes, changes]);
    let high = cx.op_with(Op::LShr, bytes, main.bits());
    let (high, low) = (cx.cast(Op::Trunc, high, Type::I8), cx.cast(Op::Trunc, bytes, main));
    last.store(cx, high);
    first.store(cx, low)
}
