//! Moves the lanes of a register by way of another type: for masks, and for lanes that no scalar register holds.

use lowr_ir::{Inst, Op, Type, Value};

use crate::legalize::rewriter::Values;
use crate::legalize::{High, Rewriter};

/// The narrowest lanes that fill a register, as many as the mask has.
fn data_for(cx: &mut Rewriter, mask: Type) -> Option<Type> {
    [8, 16, 32, 64].into_iter().map(|bits| mask.with_int_bits(bits)).find(|&data| cx.is_register(data))
}

/// Moves the lanes of mask registers as integers of all ones or all zeros.
pub fn move_as_data(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let mask = if inst.op == Op::Extract { cx.ty(inst.args[0]) } else { inst.ty };
    let is_held = cx.is_register(mask) && (inst.op != Op::Shuffle || cx.is_in_register(inst.args[0]));
    let data = data_for(cx, mask).filter(|_| is_held)?;
    let widen = |cx: &mut Rewriter, value: Value| {
        let own = data_for(cx, cx.ty(value)).unwrap_or(cx.ty(value).with_element(data));
        let wide = cx.cast(Op::SExt, value, own);
        cx.resize(wide, own.with_element(data), High::SIGN)
    };
    let moved = if inst.op == Op::BuildVector {
        let elements = Values::from_slice(cx.function.operands(inst));
        let elements: Values = elements.iter().map(|&element| cx.cast(Op::SExt, element, data.element())).collect();
        cx.build_vector(data, &elements)
    } else if inst.op == Op::Splat {
        let element = cx.cast(Op::SExt, inst.args[0], data.element());
        cx.splat(element, data)
    } else {
        let mut wide = Inst { ty: inst.ty.with_element(data), ..*inst };
        wide.args[0] = widen(cx, inst.args[0]);
        wide.args[1] = match inst.op {
            Op::Shuffle => widen(cx, inst.args[1]),
            Op::Insert => cx.cast(Op::SExt, inst.args[1], data.element()),
            _ => inst.args[1],
        };
        cx.build(wide)
    };
    Some(cx.truncate(moved, inst.ty, High::SIGN))
}

/// Views a register as the words of its lanes, as where a 32-bit target has vectors of `i64`.
pub fn move_parts_of_lanes(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let ty = if inst.op == Op::Extract { cx.ty(inst.args[0]) } else { inst.ty };
    let part = cx.carrier(ty.element());
    let count = ty.bits() / part.bits();
    let view = part.vector(ty.lanes() * count);
    if part == ty.element() || count == 0 || !cx.is_register(ty) || !cx.is_register(view) {
        return None;
    }
    let parts_of = |cx: &mut Rewriter, element: Value| {
        let bits = cx.bits(element);
        cx.words(bits, part)
    };
    if inst.op == Op::BuildVector {
        let elements = Values::from_slice(cx.function.operands(inst));
        let parts: Values = elements.iter().flat_map(|&element| parts_of(cx, element)).collect();
        let built = cx.build_vector(view, &parts);
        return Some(cx.bitcast(built, ty));
    }
    let lane = cx.small(inst.args[inst.op.arity() - 1]).filter(|&lane| lane < ty.lanes().into())? as u32;
    let (vector, lanes) = (cx.bitcast(inst.args[0], view), lane * count..(lane + 1) * count);
    let result = if inst.op == Op::Extract {
        let parts: Values = lanes.map(|lane| cx.element(vector, lane)).collect();
        cx.join_words(&parts)
    } else {
        lanes.zip(parts_of(cx, inst.args[1])).fold(vector, |vector, (lane, part)| {
            let index = cx.constant(Type::I32, lane.into());
            cx.op(Op::Insert, [vector, part, index])
        })
    };
    Some(cx.bitcast(result, inst.ty))
}
