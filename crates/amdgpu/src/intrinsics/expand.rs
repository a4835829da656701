//! Builds a call as it is read. What ordinary operations can say becomes those, which every later stage understands.

use lowr_ir::{Flags, FloatCond, Function, Inst, IntCond, Op, Type, Value};
use smallvec::SmallVec;

use super::check::absent;
use super::{Class, Entry, How, Traits, entry, id};
use crate::features::{Chip, Features};
use crate::isa::op;

/// LLVM's number for the first predicate of integers.
const FIRST_INT_PREDICATE: u64 = 32;

/// The results of a call or its fault, unless it is to stay as it was written.
pub(crate) fn expand(
    chip: &Chip,
    number: u32,
    function: &mut Function,
    operands: &[Value],
    results: &[Type],
) -> Option<Result<Vec<Value>, String>> {
    let entry = entry(number)?;
    if let Err(fault) = entry.check(chip, function, operands, results) {
        return Some(Err(fault));
    }
    let mut builder = Builder { chip, function };
    let value = match entry.how {
        How::Effect(effect) if !entry.traits.contains(Traits::LANES) => {
            return Some(builder.effect((number, entry, effect), operands, results));
        }
        How::Expanded => builder.expanded(number, operands, results[0]),
        _ if entry.traits.contains(Traits::LANES) => Ok(builder.on_words(number, entry, operands, results[0])),
        // A declaration need not say that it is convergent.
        _ if entry.is_pure() => Ok(builder.intrinsic(number, results[0], operands)),
        _ => return None,
    };
    Some(value.map(|value| vec![value]))
}

pub(super) struct Builder<'a> {
    pub chip: &'a Chip,
    pub function: &'a mut Function,
}

impl Builder<'_> {
    pub fn intrinsic(&mut self, number: impl Into<u32>, ty: Type, operands: &[Value]) -> Value {
        let (number, list) = (number.into(), self.function.push_list(operands.iter().copied()));
        let is_convergent = entry(number).is_some_and(|entry| entry.traits.contains(Traits::CONVERGENT));
        let flags = if is_convergent { Flags::CONVERGENT } else { Flags::empty() };
        self.function.push(Inst::new(Op::Intrinsic, ty, []).with_list(list).with_imm(number.into()).with_flags(flags))
    }

    pub fn op<const N: usize>(&mut self, op: Op, operands: [Value; N]) -> Value {
        self.function.push(Inst::new(op, self.function.ty(operands[N - 1]), operands))
    }

    pub fn cast(&mut self, op: Op, value: Value, ty: Type) -> Value {
        if self.function.ty(value) == ty { value } else { self.function.push(Inst::new(op, ty, [value])) }
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.push(Inst::constant(ty, bits))
    }

    fn compare(&mut self, op: Op, condition: u8, operands: [Value; 2]) -> Value {
        self.function.push(Inst::new(op, Type::I1, operands).with_aux(condition))
    }

    /// Moves a type that no register holds as words.
    fn on_words(&mut self, number: u32, entry: &Entry, operands: &[Value], ty: Type) -> Value {
        let is_held = matches!(ty.bits(), 32 | 64) || ty.bits() == 16 && ty.lanes().is_multiple_of(2);
        if is_held && (ty.lanes() > 1 || !ty.is_vector()) || matches!(ty, Type::I16 | Type::F16 | Type::BF16) {
            return self.intrinsic(number, ty, operands);
        }
        let (int, count) = (Type::int(ty.total_bits() as u32), ty.total_bits().div_ceil(32) as u32);
        let (padded, words) = (Type::int(32 * count), if count == 1 { Type::I32 } else { Type::I32.vector(count) });
        let mut operands = SmallVec::<[Value; 8]>::from_slice(operands);
        for (operand, _) in operands.iter_mut().zip(entry.operands()).filter(|(_, place)| place.class == Class::Same) {
            let steps = [(Op::Bitcast, int), (Op::ZExt, padded), (Op::Bitcast, words)];
            *operand = steps.into_iter().fold(*operand, |value, (op, ty)| self.cast(op, value, ty));
        }
        let moved = self.intrinsic(number, words, &operands);
        let steps = [(Op::Bitcast, padded), (Op::Trunc, int), (Op::Bitcast, ty)];
        steps.into_iter().fold(moved, |value, (op, ty)| self.cast(op, value, ty))
    }

    fn expanded(&mut self, number: u32, operands: &[Value], ty: Type) -> Result<Value, String> {
        let (x, from) = (operands[0], self.function.ty(operands[0]));
        if from == Type::F16 && !self.chip.has(Features::INSTS_16_BIT) {
            return Err(absent(self.chip));
        }
        Ok(match number {
            id::RSQ_CLAMP => self.clamped_inverse_root(x, ty),
            id::FDIV_FAST => self.fast_quotient(x, operands[1]),
            id::FREXP_EXP => {
                let (opcode, own) = match from {
                    Type::F16 => (op::V_FREXP_EXP_I16_F16, Type::I16),
                    Type::F32 => (op::V_FREXP_EXP_I32_F32, Type::I32),
                    _ => (op::V_FREXP_EXP_I32_F64, Type::I32),
                };
                let exponent = self.intrinsic(opcode, own, operands);
                self.cast(if ty.bits() < own.bits() { Op::Trunc } else { Op::SExt }, exponent, ty)
            }
            id::FMED3 if ty == Type::F16 && self.chip.exists(op::V_MED3_F16) => {
                self.intrinsic(op::V_MED3_F16, ty, operands)
            }
            id::FMED3 => {
                let singles = [0, 1, 2].map(|index| self.cast(Op::FpExt, operands[index], Type::F32));
                let median = self.intrinsic(op::V_MED3_F32, Type::F32, &singles);
                self.cast(Op::FpTrunc, median, ty)
            }
            id::MUL_I24 => self.short_product([op::V_MUL_I32_I24, op::V_MUL_HI_I32_I24], operands, ty),
            id::MUL_U24 => self.short_product([op::V_MUL_U32_U24, op::V_MUL_HI_U32_U24], operands, ty),
            id::SBFE | id::UBFE => self.field(number == id::SBFE, operands, ty),
            _ => self.compared_lanes(number == id::FCMP, operands, ty),
        })
    }

    fn clamped_inverse_root(&mut self, x: Value, ty: Type) -> Value {
        let (clamping, plain, most) = match ty {
            Type::F32 => (op::V_RSQ_CLAMP_F32, op::V_RSQ_F32, f32::MAX.to_bits().into()),
            _ => (op::V_RSQ_CLAMP_F64, op::V_RSQ_F64, f64::MAX.to_bits()),
        };
        if self.chip.exists(clamping) {
            return self.intrinsic(clamping, ty, &[x]);
        }
        let (inverse, highest) = (self.intrinsic(plain, ty, &[x]), self.constant(ty, most));
        let (below, lowest) = (self.op(Op::MinNum, [inverse, highest]), self.constant(ty, most | 1 << (ty.bits() - 1)));
        self.op(Op::MaxNum, [below, lowest])
    }

    /// A large divisor is scaled down, so that its reciprocal is not flushed.
    fn fast_quotient(&mut self, x: Value, y: Value) -> Value {
        let [large, small, one] = [96, -32, 0].map(|power| self.constant(Type::F32, 2f32.powi(power).to_bits().into()));
        let size = self.op(Op::FAbs, [y]);
        let is_large = self.compare(Op::FCmp, FloatCond::Ogt as u8, [size, large]);
        let scale = self.op(Op::Select, [is_large, small, one]);
        let divisor = self.op(Op::FMul, [y, scale]);
        let inverse = self.intrinsic(op::V_RCP_F32, Type::F32, &[divisor]);
        let quotient = self.op(Op::FMul, [x, inverse]);
        self.op(Op::FMul, [quotient, scale])
    }

    fn short_product(&mut self, opcodes: [u16; 2], operands: &[Value], ty: Type) -> Value {
        if ty == Type::I32 {
            return self.intrinsic(opcodes[0], ty, operands);
        }
        let words = opcodes.map(|opcode| self.intrinsic(opcode, Type::I32, operands));
        let list = self.function.push_list(words);
        let pair = self.function.push(Inst::new(Op::BuildVector, Type::I32.vector(2), []).with_list(list));
        self.cast(Op::Bitcast, pair, ty)
    }

    /// The offset and the width count modulo the bits of the type, and the field ends where those do.
    fn field(&mut self, is_signed: bool, operands: &[Value], ty: Type) -> Value {
        let (bits, right) = (u64::from(ty.bits()), if is_signed { Op::AShr } else { Op::LShr });
        let known = [1, 2].map(|index| self.function.constant(operands[index]).map(|number| number % bits));
        match known {
            [_, Some(0)] => self.constant(ty, 0),
            [Some(offset), Some(width)] => {
                let end = bits.min(offset + width);
                let [up, down] = [bits - end, bits - end + offset].map(|amount| self.constant(ty, amount));
                let raised = self.op(Op::Shl, [operands[0], up]);
                self.op(right, [raised, down])
            }
            _ if ty == Type::I32 => self.intrinsic(if is_signed { op::V_BFE_I32 } else { op::V_BFE_U32 }, ty, operands),
            _ => {
                let (last, zero) = (self.constant(ty, bits - 1), self.constant(ty, 0));
                let [offset, width] = [1, 2].map(|index| {
                    let wide = self.cast(Op::ZExt, operands[index], ty);
                    self.op(Op::And, [wide, last])
                });
                let (lowered, negated) = (self.op(right, [operands[0], offset]), self.op(Op::Sub, [zero, width]));
                let spare = self.op(Op::And, [negated, last]);
                let raised = self.op(Op::Shl, [lowered, spare]);
                let (field, is_empty) =
                    (self.op(right, [raised, spare]), self.compare(Op::ICmp, IntCond::Eq as u8, [width, zero]));
                self.op(Op::Select, [is_empty, zero, field])
            }
        }
    }

    /// A predicate that does not exist gives poison.
    fn compared_lanes(&mut self, is_float: bool, operands: &[Value], ty: Type) -> Value {
        let predicate = self.function.constant(operands[2]).unwrap_or_default();
        let (op, condition, count) = match is_float {
            true => (Op::FCmp, predicate, FloatCond::ALL.len()),
            false => (Op::ICmp, predicate.wrapping_sub(FIRST_INT_PREDICATE), IntCond::ALL.len()),
        };
        if condition >= count as u64 {
            return self.function.push(Inst::new(Op::Undef, ty, []));
        }
        let holds = self.compare(op, condition as u8, [operands[0], operands[1]]);
        self.intrinsic(id::BALLOT, ty, &[holds])
    }
}
