//! Numeric intrinsics that expand into several operations.

use lowr_ir::{Inst, IntCond, Op, Type, Value};

use crate::body::Builder;
use crate::error::ensure;
use crate::llvm::{MAX_INT_BITS, Operand, TypeId};
use crate::{Error, Result};

/// The classes of `Op::IsFpClass` for both infinities.
const INFINITE: u64 = 1 << 2 | 1 << 9;

/// A carryless product takes five operations for each bit.
const MAX_CARRYLESS_BITS: u32 = 1024;

impl Builder<'_> {
    /// Computes at twice the width, and rounds down.
    pub(super) fn fixed_point(
        &mut self,
        op: Op,
        signed: bool,
        saturates: bool,
        arguments: &[Operand],
    ) -> Result<Value> {
        let operands = self.values([arguments[0], arguments[1]])?;
        let ty = self.function.ty(operands[0]);
        let magnitude_bits = ty.bits() - u32::from(signed);
        ensure!(arguments[2].data <= magnitude_bits.into(), "the scale is too large for the type");
        if ty.bits() > MAX_INT_BITS / 2 {
            return Err(Error::unsupported("fixed-point numbers of this width"));
        }
        let wide = ty.with_int_bits(2 * ty.bits());
        let [left, right] = operands.map(|value| self.resize(value, wide, if signed { Op::SExt } else { Op::ZExt }));
        let scale = self.constant(wide, arguments[2].data);
        let mut value = if op == Op::Mul {
            let product = self.emit(Op::Mul, wide, [left, right]);
            self.emit(if signed { Op::AShr } else { Op::LShr }, wide, [product, scale])
        } else {
            let dividend = self.emit(Op::Shl, wide, [left, scale]);
            if signed { self.divide_down(dividend, right) } else { self.emit(op, wide, [dividend, right]) }
        };
        if saturates {
            let operands = [self.signed_constant(wide, -1), self.constant(wide, magnitude_bits.into())];
            let lowest = self.emit(Op::Shl, wide, operands);
            let highest = self.not(lowest);
            value = self.emit(if signed { Op::SMin } else { Op::UMin }, wide, [value, highest]);
            if signed {
                value = self.emit(Op::SMax, wide, [value, lowest]);
            }
        }
        Ok(self.emit(Op::Trunc, ty, [value]))
    }

    fn divide_down(&mut self, dividend: Value, divisor: Value) -> Value {
        let ty = self.function.ty(dividend);
        let quotient = self.emit(Op::SDiv, ty, [dividend, divisor]);
        let product = self.emit(Op::Mul, ty, [quotient, divisor]);
        let is_inexact = self.compare(IntCond::Ne, product, dividend);
        let (signs, zero) = (self.emit(Op::Xor, ty, [dividend, divisor]), self.constant(ty, 0));
        let is_negative = self.compare(IntCond::Slt, signs, zero);
        let was_rounded_up = self.emit(Op::And, ty.as_bool(), [is_inexact, is_negative]);
        let correction = self.emit(Op::SExt, ty, [was_rounded_up]);
        self.emit(Op::Add, ty, [quotient, correction])
    }

    pub(super) fn carryless_product(&mut self, arguments: &[Operand]) -> Result<Value> {
        let [left, right] = self.values([arguments[0], arguments[1]])?;
        let ty = self.function.ty(left);
        if ty.bits() > MAX_CARRYLESS_BITS {
            return Err(Error::unsupported(format_args!("operands of more than {MAX_CARRYLESS_BITS} bits")));
        }
        let mut product = self.constant(ty, 0);
        for bit in 0..ty.bits() {
            let [place, up, down] =
                [bit, ty.bits() - 1 - bit, ty.bits() - 1].map(|count| self.constant(ty, count.into()));
            let top = self.emit(Op::Shl, ty, [right, up]);
            let operands = [self.emit(Op::Shl, ty, [left, place]), self.emit(Op::AShr, ty, [top, down])];
            let term = self.emit(Op::And, ty, operands);
            product = self.emit(Op::Xor, ty, [product, term]);
        }
        Ok(product)
    }

    pub(super) fn modf(&mut self, argument: Operand, result: TypeId) -> Result<Operand> {
        let value = self.value(argument)?;
        let ty = self.function.ty(value);
        let whole = self.emit(Op::FTrunc, ty, [value]);
        let difference = self.emit(Op::FSub, ty, [value, whole]);
        let is_infinite = self.function.push(Inst::new(Op::IsFpClass, ty.as_bool(), [value]).with_imm(INFINITE));
        let zero = self.constant(ty, 0);
        let magnitude = self.emit(Op::Select, ty, [is_infinite, zero, difference]);
        let fraction = self.emit(Op::CopySign, ty, [magnitude, value]);
        self.gather(result, &[fraction, whole])
    }

    pub(super) fn widen_half_bits(&mut self, bits: Operand, ty: Type) -> Result<Value> {
        ensure!(bits.ty == TypeId::I16 && ty.bits() > 16, "expected a conversion from i16 to a type wider than half");
        let bits = self.value(bits)?;
        let half = self.bitcast(bits, Type::F16);
        Ok(self.emit(Op::FpExt, ty, [half]))
    }

    pub(super) fn narrow_to_half_bits(&mut self, argument: Operand, ty: Type) -> Result<Value> {
        let value = self.value(argument)?;
        let narrows = ty == Type::I16 && self.function.ty(value).bits() > 16;
        ensure!(narrows, "expected a conversion to i16 from a type wider than half");
        let half = self.emit(Op::FpTrunc, Type::F16, [value]);
        Ok(self.bitcast(half, ty))
    }
}
