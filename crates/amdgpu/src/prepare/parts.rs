//! Arguments and results as the registers that pass them, one dword each.

use lowr_ir::{AbiParam, Op, ParamFlags, Type, Value};

use super::{Preparer, Values};
use crate::features::Features;

/// The distance between two values of the type in an array.
pub fn size_in_memory(ty: Type) -> u64 {
    ty.store_bytes().next_multiple_of(align_in_memory(ty))
}

pub fn align_in_memory(ty: Type) -> u64 {
    ty.store_bytes().next_power_of_two().min(if ty.is_scalar_int() { 8 } else { u64::MAX })
}

/// How a value falls into registers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// In the low bits of one.
    Itself,
    /// An integer that is extended to whole dwords, or the bits of anything that fills them.
    Dwords,
    /// 16-bit lanes, two to a dword.
    Pairs,
    Lanes,
    /// Without 16-bit instructions, an f16 or a bf16 is passed as an f32.
    Promoted,
}

impl Preparer<'_> {
    fn shape(&self, param: AbiParam) -> Shape {
        let (ty, has_16_bits) = (param.ty, self.subtarget.chip.has(Features::INSTS_16_BIT));
        let is_extended = param.flags.intersects(ParamFlags::ZERO_EXTEND | ParamFlags::SIGN_EXTEND);
        match (ty.is_vector(), ty.bits()) {
            (true, 16) if has_16_bits && ty.lanes() == 2 => Shape::Itself,
            (true, 16) if has_16_bits && ty.lanes() > 2 => Shape::Pairs,
            (true, 64) => Shape::Dwords,
            (true, _) => Shape::Lanes,
            (false, 16) if ty.is_float() && !has_16_bits => Shape::Promoted,
            (false, 8 | 16) if ty.is_float() || !is_extended => Shape::Itself,
            (false, 32) => Shape::Itself,
            (false, _) => Shape::Dwords,
        }
    }

    /// The type of the parts, and their number.
    pub(super) fn parts(&self, param: AbiParam) -> (Type, u32) {
        let ty = param.ty;
        match self.shape(param) {
            Shape::Itself => (ty, 1),
            Shape::Dwords | Shape::Pairs => (Type::I32, ty.total_bits().div_ceil(32) as u32),
            Shape::Promoted => (Type::F32, 1),
            Shape::Lanes => {
                let (part, count) = self.parts(AbiParam { ty: ty.element(), ..param });
                (part, count * ty.lanes())
            }
        }
    }

    pub(super) fn split(&mut self, value: Value, param: AbiParam, out: &mut Values) {
        let (ty, (_, count)) = (param.ty, self.parts(param));
        let filled = match self.shape(param) {
            Shape::Itself => return out.push(value),
            Shape::Promoted if ty == Type::F16 => return out.push(self.emit(Op::FpExt, Type::F32, [value])),
            Shape::Promoted => {
                let bits = self.bitcast(value, Type::I16);
                let bits = self.emit(Op::ZExt, Type::I32, [bits]);
                let bits = self.with_constant(Op::Shl, bits, 16);
                return out.push(self.bitcast(bits, Type::F32));
            }
            Shape::Lanes => {
                for lane in 0..ty.lanes() {
                    let lane = self.extract(value, lane);
                    self.split(lane, AbiParam { ty: ty.element(), ..param }, out);
                }
                return;
            }
            Shape::Pairs => self.with_lanes(value, 2 * count),
            Shape::Dwords if ty.total_bits().is_multiple_of(32) => value,
            Shape::Dwords => {
                let extend = if param.flags.contains(ParamFlags::SIGN_EXTEND) { Op::SExt } else { Op::ZExt };
                let bits = self.bitcast(value, ty.as_int());
                let filled = self.emit(extend, Type::int(32 * count), [bits]);
                let is_extended = param.flags.intersects(ParamFlags::SIGN_EXTEND | ParamFlags::ZERO_EXTEND);
                self.function[filled].flags.set(lowr_ir::Flags::PADDING, !is_extended);
                filled
            }
        };
        if count == 1 {
            return out.push(filled);
        }
        let dwords = self.bitcast(filled, Type::I32.vector(count));
        (0..count).for_each(|dword| out.push(self.extract(dwords, dword)));
    }

    /// The inverse of `split`.
    pub(super) fn join(&mut self, param: AbiParam, parts: &[Value]) -> Value {
        let (ty, count) = (param.ty, parts.len() as u32);
        match self.shape(param) {
            Shape::Itself => parts[0],
            Shape::Promoted if ty == Type::F16 => self.emit(Op::FpTrunc, ty, [parts[0]]),
            Shape::Promoted => {
                let bits = self.bitcast(parts[0], Type::I32);
                let bits = self.with_constant(Op::LShr, bits, 16);
                let bits = self.emit(Op::Trunc, Type::I16, [bits]);
                self.bitcast(bits, ty)
            }
            Shape::Lanes => {
                let lanes = parts.chunks((count / ty.lanes()) as usize);
                let lanes: Values =
                    lanes.map(|parts| self.join(AbiParam { ty: ty.element(), ..param }, parts)).collect();
                self.build_vector(&lanes)
            }
            Shape::Pairs => {
                let dwords = self.build_vector(parts);
                let padded = self.bitcast(dwords, ty.with_lanes(2 * count));
                self.with_lanes(padded, ty.lanes())
            }
            Shape::Dwords => {
                let mut bits = if count == 1 { parts[0] } else { self.build_vector(parts) };
                if !ty.total_bits().is_multiple_of(32) {
                    bits = self.bitcast(bits, Type::int(32 * count));
                    bits = self.emit(Op::Trunc, ty.as_int(), [bits]);
                }
                self.bitcast(bits, ty)
            }
        }
    }
}
