//! The formats of floats, the "promote float" action, and what the lowerings of float operations need.

use lowr_ir::{Flags, FloatCond, Inst, IntCond, Kind, Op, Type, Value};

use crate::legalize::Rewriter;

#[derive(Clone, Copy)]
pub struct Format {
    /// With the leading bit.
    pub precision: u32,
    /// The bits below the exponent.
    pub stored: u32,
    pub bias: u32,
}

impl Format {
    pub fn of(ty: Type) -> Self {
        let (precision, stored) = match ty.bits() {
            16 if ty.kind() == Kind::BFloat => (8, 7),
            16 => (11, 10),
            32 => (24, 23),
            64 => (53, 52),
            80 => (64, 64),
            _ => (113, 112),
        };
        Self { precision, stored, bias: (1 << (ty.bits() - stored - 2)) - 1 }
    }

    /// The leading bit, in the one format that stores it.
    pub fn explicit_one(self) -> u128 {
        u128::from(self.stored == self.precision) << (self.precision - 1)
    }

    /// The exponent field of infinity.
    pub fn top(self) -> u32 {
        2 * self.bias + 1
    }

    /// The bits of the least number with this exponent field.
    fn with_exponent(self, field: u32) -> u128 {
        u128::from(field.min(self.top())) << self.stored | self.explicit_one()
    }
}

/// Rounding twice is harmless for single operations when `to` has more than twice the precision.
pub fn promote(cx: &mut Rewriter, inst: &Inst, to: Type) -> Option<Value> {
    let mut wide = *inst;
    for operand in &mut wide.args[..inst.op.arity()] {
        if cx.ty(*operand).is_float() {
            let extension = Inst::new(Op::FpExt, cx.ty(*operand).with_element(to), [*operand]);
            *operand = cx.build(extension.with_flags(inst.flags & Flags::VOLATILE));
        }
    }
    if !inst.ty.is_float() || inst.op == Op::FpExt {
        return Some(cx.build(wide));
    }
    let value = cx.build(Inst { ty: inst.ty.with_element(to), ..wide });
    Some(cx.build(Inst::new(Op::FpTrunc, inst.ty, [value]).with_flags(inst.flags & Flags::VOLATILE)))
}

impl Rewriter<'_> {
    /// The value as integers.
    pub fn bits(&mut self, value: Value) -> Value {
        self.bitcast(value, self.ty(value).as_int())
    }

    pub fn compare_floats(&mut self, cond: FloatCond, left: Value, right: Value) -> Value {
        self.build(Inst::new(Op::FCmp, self.ty(left).as_bool(), [left, right]).with_aux(cond as u8))
    }

    /// Infinity, where the type cannot hold the power.
    pub fn power_of_two(&mut self, ty: Type, exponent: u32) -> Value {
        let format = Format::of(ty);
        self.wide_constant(ty, format.with_exponent(format.bias + exponent))
    }

    pub(super) fn negative_power_of_two(&mut self, ty: Type, exponent: u32) -> Value {
        let format = Format::of(ty);
        self.wide_constant(ty, format.with_exponent(format.bias + exponent) | 1 << (ty.bits() - 1))
    }

    /// The greatest number below one half.
    pub(super) fn almost_half(&mut self, ty: Type) -> Value {
        let format = Format::of(ty);
        self.wide_constant(ty, format.with_exponent(format.bias - 2) | ((1 << format.stored) - 1))
    }

    /// A constant that is zero or normal, in a wider type.
    pub(in crate::legalize) fn extended_constant(&mut self, value: Value, ty: Type) -> Option<Value> {
        let (from, bits) = (self.ty(value), self.small(value)?);
        let (old, new) = (Format::of(from), Format::of(ty));
        let exponent = bits.checked_shr(old.stored)? as u32 & old.top();
        let (fraction, sign) = (u128::from(bits) & ((1 << old.stored) - 1), u128::from(bits) >> (from.bits() - 1));
        let size = match (exponent, fraction) {
            (0, 0) => 0,
            _ if exponent == 0 || exponent == old.top() => return None,
            _ => new.with_exponent(exponent + new.bias - old.bias) | fraction << (new.precision - old.precision),
        };
        Some(self.wide_constant(ty, size | sign << (ty.bits() - 1)))
    }

    /// The whole number whose `count` low bits are set, which the type holds exactly.
    pub(super) fn float_ones(&mut self, ty: Type, count: u32) -> Value {
        let (format, Some(top)) = (Format::of(ty), count.checked_sub(1)) else { return self.constant(ty, 0) };
        self.wide_constant(ty, format.with_exponent(format.bias + top) | ((1 << top) - 1) << (format.precision - count))
    }

    /// Each class is a range of bit patterns, so each run of classes takes one comparison.
    pub(super) fn is_in_classes(&mut self, value: Value, classes: u64) -> Value {
        let ty = self.ty(value);
        let (format, int) = (Format::of(ty), ty.as_int());
        let (infinity, sign) = (format.with_exponent(format.top()), 1u128 << (ty.bits() - 1));
        // Zero, subnormal, normal, infinite, signalling and quiet.
        let starts =
            [0, 1, format.with_exponent(1), infinity, infinity + 1, infinity | 1 << (format.precision - 2), sign];
        let nans = (classes & 3) << 4;
        let (positive, negative) = (classes >> 6 | nans, u64::from((classes as u8 >> 2).reverse_bits() >> 4) | nans);
        let (bits, highest) = (self.bits(value), self.highest(int));
        let size = self.op(Op::And, [bits, highest]);
        let mut result = self.constant(ty.as_bool(), 0);
        for (mut set, tested, offset) in
            [(positive & negative, size, 0), (positive & !negative, bits, 0), (negative & !positive, bits, sign)]
        {
            while set != 0 {
                let first = set.trailing_zeros() as usize;
                let end = first + (set >> first).trailing_ones() as usize;
                set &= u64::MAX << end;
                let (start, length) = (self.wide_constant(int, starts[first] + offset), starts[end] - starts[first]);
                let is_inside = if length == 1 {
                    self.compare(IntCond::Eq, tested, start)
                } else if tested == size && end == starts.len() - 1 && first > 0 {
                    let before = self.wide_constant(int, starts[first] - 1);
                    self.compare(IntCond::Sgt, size, before)
                } else {
                    let (distance, length) = (self.op(Op::Sub, [tested, start]), self.wide_constant(int, length));
                    self.compare(IntCond::Ult, distance, length)
                };
                result = self.op(Op::Or, [is_inside, result]);
            }
        }
        result
    }

    /// Turns a rounding to nearest into one to odd, after which rounding to a narrower type is right.
    fn make_odd(&mut self, nearest: Value, is_inexact: Value, is_too_large: Value) -> Value {
        let bits = self.bits(nearest);
        let step = self.cast(Op::SExt, is_too_large, self.ty(bits));
        let truncated = self.op(Op::Add, [bits, step]);
        let odd = self.op_with(Op::Or, truncated, 1u64);
        let result = self.select(is_inexact, odd, bits);
        self.bitcast(result, self.ty(nearest))
    }

    pub(super) fn round_to_odd(&mut self, value: Value, ty: Type) -> Value {
        let nearest = self.cast(Op::FpTrunc, value, ty);
        let back = self.cast(Op::FpExt, nearest, self.ty(value));
        let is_inexact = self.compare_floats(FloatCond::One, back, value);
        let (rounded_size, size) = (self.op(Op::FAbs, [back]), self.op(Op::FAbs, [value]));
        let is_too_large = self.compare_floats(FloatCond::Ogt, rounded_size, size);
        self.make_odd(nearest, is_inexact, is_too_large)
    }

    /// Knuth's two-sum gives the error of the rounded sum exactly.
    pub(super) fn add_to_odd(&mut self, x: Value, y: Value) -> Value {
        let sum = self.op(Op::FAdd, [x, y]);
        let y_part = self.op(Op::FSub, [sum, x]);
        let x_part = self.op(Op::FSub, [sum, y_part]);
        let errors = [self.op(Op::FSub, [x, x_part]), self.op(Op::FSub, [y, y_part])];
        let (error, zero) = (self.op(Op::FAdd, errors), self.constant(self.ty(sum), 0));
        let is_inexact = self.compare_floats(FloatCond::One, error, zero);
        let signs = [error, sum].map(|each| self.compare_floats(FloatCond::Olt, each, zero));
        let is_too_large = self.op(Op::Xor, signs);
        self.make_odd(sum, is_inexact, is_too_large)
    }
}
