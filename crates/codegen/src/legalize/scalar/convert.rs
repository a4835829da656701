//! Conversions between floats and the integers that no routine takes.

use lowr_ir::{Inst, IntCond, Kind, Op, Type, Value};

use super::float::Format;
use crate::legalize::{High, Rewriter};

/// Saturates a conversion to a word, and clamps that.
pub fn saturate_in_word(cx: &mut Rewriter, inst: &Inst) -> Option<Value> {
    let (word, bits, is_signed) = (cx.word(), inst.ty.bits(), inst.op == Op::FpToSiSat);
    let wide = cx.build(Inst { ty: word, ..*inst });
    if !is_signed {
        let clamped = cx.op_with(Op::UMin, wide, inst.ty.mask());
        return Some(cx.truncate(clamped, inst.ty, High::ZERO));
    }
    let (lowest, below) = (cx.signed_constant(word, -1 << (bits - 1)), cx.op_with(Op::SMin, wide, inst.ty.mask() >> 1));
    let clamped = cx.op(Op::SMax, [below, lowest]);
    Some(cx.truncate(clamped, inst.ty, High::SIGN))
}

impl Rewriter<'_> {
    /// libgcc's routines take at most two words. A target without them converts up to one by itself.
    pub(super) fn is_beyond_routines(&self, int: Type) -> bool {
        !int.is_vector() && int.bits() > self.rules.pointer.bits() << u8::from(self.rules.has_library)
    }

    pub(super) fn converts_by_scaling(&self, int: Type, float: Type) -> bool {
        self.is_beyond_routines(int) || float == Type::BF16 && int.bits() > Format::of(Type::F32).precision
    }

    /// Shifts the significand into place.
    pub(super) fn float_to_long(&mut self, value: Value, ty: Type) -> Value {
        let (format, bits) = (Format::of(self.ty(value)), self.bits(value));
        let (int, point) = (self.ty(bits), format.bias + format.precision - 1);
        let (fraction_bits, one) = (self.ones(int, format.stored), self.bit(int, format.precision - 1));
        let fraction = self.op(Op::And, [bits, fraction_bits]);
        let significand = self.op(Op::Or, [fraction, one]);
        let upper = self.op_with(Op::LShr, bits, format.stored);
        let upper = self.resize(upper, Type::I32, High::ZERO);
        let (exponent, point) = (self.op_with(Op::And, upper, format.top()), self.constant(Type::I32, point.into()));

        let down = self.op(Op::USubSat, [point, exponent]);
        let whole = self.shift_by_at_most_width(Op::LShr, significand, down);
        let (whole, up) = (self.resize(whole, ty, High::ZERO), self.op(Op::USubSat, [exponent, point]));
        let size = self.shift_by_at_most_width(Op::Shl, whole, up);
        let (is_negative, zero) = (self.compare_with(IntCond::Slt, bits, 0), self.constant(ty, 0));
        let negated = self.op(Op::Sub, [zero, size]);
        self.select(is_negative, negated, size)
    }

    fn shift_by_at_most_width(&mut self, op: Op, value: Value, amount: Value) -> Value {
        let amount = self.op_with(Op::UMin, amount, self.ty(value).bits() - 1);
        let amount = self.resize(amount, self.ty(value), High::ZERO);
        self.op(op, [value, amount])
    }

    /// Each half of an unsigned integer becomes the low bits of a large power of two, and the powers cancel exactly.
    pub(super) fn convert_in_significands(&mut self, value: Value, ty: Type) -> Value {
        let (format, half) = (Format::of(ty), ty.bits() / 2);
        let [small, large] = [0, half].map(|more| u64::from(format.bias + format.stored + more) << format.stored);
        let halves =
            [(self.op_with(Op::And, value, (1u64 << half) - 1), small), (self.op_with(Op::LShr, value, half), large)];
        let [low, high] = halves.map(|(bits, power)| {
            let placed = self.op_with(Op::Or, bits, power);
            self.bitcast(placed, ty)
        });
        let high = self.op_with(Op::FSub, high, large | 1 << (format.stored - half));
        self.op(Op::FAdd, [high, low])
    }

    /// An `i128` that is not negative, to a float that holds each half exactly.
    fn convert_by_halves(&mut self, value: Value, ty: Type) -> Value {
        let halves = self.words(value, Type::I64);
        let (low, high) = (self.cast(Op::UiToFp, halves[0], ty), self.cast(Op::SiToFp, halves[1], ty));
        let scale = self.power_of_two(ty, 64);
        let scaled = self.op(Op::FMul, [high, scale]);
        self.op(Op::FAdd, [scaled, low])
    }

    /// Converts the leading bits of an unsigned integer, with a one last if any were dropped, and scales the result.
    pub(super) fn scale_to_float(&mut self, value: Value, ty: Type) -> Value {
        let (int, float) = (self.ty(value), if ty.kind() == Kind::BFloat { Type::F32 } else { ty });
        let format = Format::of(float);
        let short = Type::int((format.precision + 3).next_power_of_two());
        let kept = if float == ty { short.bits() - 1 } else { format.precision };

        let zeros = self.op(Op::Ctlz, [value]);
        let (zeros, surplus) =
            (self.resize(zeros, Type::I32, High::ZERO), self.constant(Type::I32, (int.bits() - kept).into()));
        let dropped = self.op(Op::USubSat, [surplus, zeros]);
        let leading = self.shift_by_at_most_width(Op::LShr, value, dropped);
        let (leading, trailing) = (self.resize(leading, short, High::ZERO), self.op(Op::Cttz, [value]));
        let trailing = self.resize(trailing, Type::I32, High::ZERO);
        let is_inexact = self.compare(IntCond::Ult, trailing, dropped);
        let sticky = self.deposit(leading, is_inexact, 0);
        let converted = if self.is_beyond_routines(short) {
            self.convert_by_halves(sticky, float)
        } else {
            self.cast(Op::SiToFp, sticky, float)
        };

        let exponent = self.op_with(Op::Add, dropped, format.bias);
        let (exponent, one) =
            (self.op_with(Op::UMin, exponent, format.top()), self.wide_constant(float.as_int(), format.explicit_one()));
        let scale = self.deposit(one, exponent, format.stored);
        let scale = self.bitcast(scale, float);
        let scaled = self.op(Op::FMul, [converted, scale]);
        self.cast(Op::FpTrunc, scaled, ty)
    }
}
