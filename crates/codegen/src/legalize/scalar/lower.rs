//! The "lower" action.

use lowr_ir::{Flags, Inst, Op, Type, Value};

use super::float::Format;
use crate::legalize::{High, Rewriter};

include!(concat!(env!("OUT_DIR"), "/lower_int.rs"));
include!(concat!(env!("OUT_DIR"), "/lower_float.rs"));

pub fn lower(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    lower_int(cx, inst).or_else(|| lower_float(cx, inst))
}

impl Rewriter<'_> {
    /// All ones for a negative number, and else zero.
    pub fn sign_mask(&mut self, value: Value) -> Value {
        self.op_with(Op::AShr, value, self.ty(value).bits() - 1)
    }

    /// Negates the value where `sign` is all ones.
    pub fn with_sign(&mut self, value: Value, sign: Value) -> Value {
        let flipped = self.op(Op::Xor, [value, sign]);
        self.op(Op::Sub, [flipped, sign])
    }

    /// The signed limit on the side of the value.
    fn saturated(&mut self, value: Value) -> Value {
        let (sign, highest) = (self.sign_mask(value), self.highest(self.ty(value)));
        self.op(Op::Xor, [sign, highest])
    }

    /// The width less one, less a shift amount.
    fn complement(&mut self, amount: Value) -> Value {
        let ty = self.ty(amount);
        let last = self.constant(ty, (ty.bits() - 1).into());
        self.op(if ty.bits().is_power_of_two() { Op::Xor } else { Op::Sub }, [last, amount])
    }

    /// Sets every bit below the highest one.
    fn smeared(&mut self, value: Value) -> Value {
        (0..self.ty(value).bits().next_power_of_two().ilog2()).fold(value, |value, step| {
            let shifted = self.op_with(Op::LShr, value, 1u64 << step);
            self.op(Op::Or, [value, shifted])
        })
    }

    /// Alternate groups of `size` ones and zeros, with ones lowest.
    fn groups(&mut self, ty: Type, size: u32) -> Value {
        self.constant(ty, u64::MAX / ((1 << size) + 1))
    }

    /// Swaps neighbouring groups of bits, for each size from `size` up to but without `end`.
    fn swap_groups(&mut self, value: Value, size: u32, end: u32) -> Value {
        (size.ilog2()..end.ilog2()).map(|log| 1u32 << log).fold(value, |value, size| {
            let (groups, shifted) = (self.groups(self.ty(value), size), self.op_with(Op::LShr, value, size));
            let (down, low) = (self.op(Op::And, [shifted, groups]), self.op(Op::And, [value, groups]));
            let up = self.op_with(Op::Shl, low, size);
            self.build(Inst::new(Op::Or, self.ty(up), [down, up]).with_flags(Flags::DISJOINT))
        })
    }

    /// The sum must fit a byte.
    fn sum_of_bytes(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let sums = if ty.is_vector() {
            (3..ty.bits().ilog2()).fold(value, |value, log| {
                let shifted = self.op_with(Op::Shl, value, 1u64 << log);
                self.op(Op::Add, [value, shifted])
            })
        } else {
            self.op_with(Op::Mul, value, u64::MAX / 255)
        };
        self.op_with(Op::LShr, sums, ty.bits() - 8)
    }

    fn reverse_bytes_of_lanes(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let (size, bytes) = (ty.bits() / 8, Type::I8.vector(ty.store_bytes() as u32));
        let source = self.bitcast(value, bytes);
        let reversed =
            self.assemble(bytes, (0..bytes.lanes()).map(|byte| (source, byte / size * size + size - 1 - byte % size)));
        self.bitcast(reversed, ty)
    }

    fn multiply_high_by_halves(&mut self, x: Value, y: Value) -> Value {
        let half = self.ty(x).bits() / 2;
        let halves =
            |cx: &mut Self, value| (cx.op_with(Op::And, value, (1u64 << half) - 1), cx.op_with(Op::LShr, value, half));
        let multiply_add = |cx: &mut Self, a, b, addend| {
            let product = cx.op(Op::Mul, [a, b]);
            cx.op(Op::Add, [product, addend])
        };
        let ((x_low, x_high), (y_low, y_high)) = (halves(self, x), halves(self, y));
        let lowest = self.op(Op::Mul, [x_low, y_low]);
        let carried = self.op_with(Op::LShr, lowest, half);
        let first = multiply_add(self, x_high, y_low, carried);
        let (first_low, first_high) = halves(self, first);
        let second = multiply_add(self, x_low, y_high, first_low);
        let (second_high, top) = (self.op_with(Op::LShr, second, half), multiply_add(self, x_high, y_high, first_high));
        self.op(Op::Add, [top, second_high])
    }
}
