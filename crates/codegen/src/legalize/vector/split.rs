//! The "more lanes", "fewer lanes" and "scalarize" actions.

use lowr_ir::{Flags, Inst, Op, Traits, Type, Value};

use crate::legalize::memory::Place;
use crate::legalize::rewriter::{Form, Values};
use crate::legalize::{Rewriter, is_mask, scalar};

/// Applies the operation to `count` lanes at a time.
pub fn in_pieces(cx: &mut Rewriter, inst: &Inst, ty: Type, count: u32) -> Option<Value> {
    let address = match inst.op {
        Op::Load | Op::MaskedLoad => Some(0),
        Op::Store | Op::MaskedStore => Some(1),
        Op::Gather | Op::Scatter => None,
        op if op.has(Traits::LANEWISE) => None,
        _ => return None,
    };
    let is_masked = inst.op.has_access() && inst.op.arity() == 3;
    let is_harmless = !inst.op.has(Traits::TRAPS | Traits::WRITES) && !inst.flags.contains(Flags::VOLATILE);
    if !(ty.lanes().is_multiple_of(count) || is_harmless || is_masked)
        || inst.op.has_access() && !ty.bits().is_multiple_of(8)
    {
        return None;
    }
    let live = if is_harmless { cx.live_lanes(ty) } else { ty.lanes() };
    let on_piece = |start: u32| {
        let mut piece = Inst { ty: if inst.ty.is_void() { inst.ty } else { inst.ty.with_lanes(count) }, ..*inst };
        for operand in &mut piece.args[..inst.op.arity()] {
            if is_masked && is_mask(cx.ty(*operand)) {
                *operand = slice_or_false(cx, *operand, start, count);
            } else if cx.ty(*operand).is_vector() {
                *operand = cx.slice(*operand, start, count);
            }
        }
        if let Some(index) = address {
            let place = Place::like(inst, inst.args[index]).at_lane(cx, ty, start);
            (piece.args[index], piece.aux) = (place.address, place.align_log2);
        }
        cx.with_padding((count, count.min(live - start)), |cx| cx.build(piece))
    };
    let pieces: Values = (0..live).step_by(count as usize).map(on_piece).collect();
    Some(if inst.ty.is_void() { Value::NONE } else { cx.join_pieces(inst.ty, &pieces) })
}

/// The added lanes of a masked access are disabled.
fn slice_or_false(cx: &mut Rewriter, mask: Value, start: u32, count: u32) -> Value {
    let (slice, length) = (cx.slice(mask, start, count), cx.ty(mask).lanes());
    let ty = cx.ty(slice);
    let own = if ty.is_scalable() && start + count > length {
        let rest = cx.lane_count(ty.with_lanes(length - start));
        cx.cast(Op::FirstLanes, rest, ty)
    } else {
        cx.constant_by(ty, |_, lane, _| u64::from(start + (lane as u32) < length))
    };
    cx.op(Op::And, [slice, own])
}

pub fn scalarize(cx: &mut Rewriter, inst: &Inst, ty: Type) -> Option<Value> {
    if ty.is_scalable() {
        return None;
    }
    if !inst.op.has(Traits::LANEWISE) && inst.op != Op::Bitcast {
        return super::access_each_lane(cx, inst, ty);
    }
    Some(cx.on_each_lane(inst))
}

impl Rewriter<'_> {
    /// Computes a lanewise operation with scalars.
    pub fn on_each_lane(&mut self, inst: &Inst) -> Value {
        let live = self.live_lanes(inst.ty);
        let on_lane = |lane: u32| {
            let mut scalar = Inst { ty: inst.ty.element(), ..*inst };
            for operand in &mut scalar.args[..inst.op.arity()] {
                if self.ty(*operand).is_vector() {
                    *operand = self.element(*operand, lane);
                }
            }
            self.build(scalar)
        };
        let elements: Values = (0..live).map(on_lane).collect();
        self.join_pieces(inst.ty, &elements)
    }

    /// The lanes of all ones or all zeros in which a mask lies, where no register holds it as it is.
    pub fn mask_lanes(&mut self, mask: Value) -> Value {
        let ty = self.ty(mask);
        let bits = match self.form(mask) {
            Form::Wide(wide, _)
                if self.ty(wide).bits().is_power_of_two() && (8..=64).contains(&self.ty(wide).bits()) =>
            {
                self.ty(wide).bits()
            }
            _ => self.carrier(ty).bits(),
        };
        self.cast(Op::SExt, mask, ty.with_int_bits(bits))
    }
}

/// Logic on masks runs in the lanes in which the first of them already lies.
pub fn keep_mask_width(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let bits = inst.args[..inst.op.arity()].iter().find_map(|&operand| match cx.form(operand) {
        Form::Wide(wide, _) if cx.ty(wide).is_vector() => Some(cx.ty(wide).bits()),
        _ => None,
    })?;
    scalar::widen(cx, inst, inst.ty, bits)
}
