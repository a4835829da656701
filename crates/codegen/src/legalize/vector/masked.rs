//! Masked loads and stores, gathers and scatters, with a branch for each lane.

use lowr_ir::{Inst, Op, Type, Value};

use crate::legalize::Rewriter;
use crate::legalize::memory::Place;
use crate::legalize::rewriter::Values;

pub fn access_each_lane(cx: &mut Rewriter, inst: &Inst, ty: Type) -> Option<Value> {
    let (data, mut address, mask) = match (inst.op, inst.args) {
        (Op::MaskedLoad | Op::Gather | Op::ExpandLoad, [address, mask, others]) => (others, address, mask),
        (Op::MaskedStore | Op::Scatter | Op::CompressStore, [value, address, mask]) => (value, address, mask),
        _ => return None,
    };
    let (stride, is_scattered) = (ty.element().store_bytes(), cx.ty(address).is_vector());
    if !is_scattered && !ty.bits().is_multiple_of(8) {
        return None;
    }
    let mut loaded = Values::new();
    for (lane, is_enabled) in (0..).zip(cx.elements(mask)) {
        let place = |cx: &mut Rewriter| match inst.op {
            _ if is_scattered => Place::like(inst, cx.element(address, lane)),
            Op::ExpandLoad | Op::CompressStore => Place::like(inst, address).moved_to(address, stride),
            _ => Place::like(inst, address).plus(cx, u64::from(lane) * stride),
        };
        if inst.ty.is_void() {
            cx.only_if(is_enabled, [], |cx| {
                let element = cx.element(data, lane);
                place(cx).store(cx, element);
                []
            });
        } else {
            let other = cx.element(data, lane);
            loaded.extend(cx.only_if(is_enabled, [other], |cx| [place(cx).load(cx, ty.element())]));
        }
        if matches!(inst.op, Op::ExpandLoad | Op::CompressStore) {
            address = cx.index(address, is_enabled, stride);
        }
    }
    Some(if inst.ty.is_void() { Value::NONE } else { cx.join_pieces(ty, &loaded) })
}
