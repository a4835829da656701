//! The `vp` intrinsics. A disabled lane of a result is poison, so most of them simply compute every lane. For the others
//! the length becomes a part of the mask, by `Op::FirstLanes`.

use lowr_ir::{Flags, FloatCond, Inst, IntCond, Kind, Op, Type, Value};

use super::signature;
use crate::Result;
use crate::body::operand::single;
use crate::body::{Builder, Call};
use crate::error::{bail, ensure};
use crate::llvm::{EnabledMeaning, Meaning, Operand, Operation, Row, TypeId};

impl Builder<'_> {
    pub(super) fn predicated(&mut self, row: &Row, call: &Call, result: TypeId) -> Result<Operand> {
        let (arguments, mask, length) = match (row.2, call.arguments) {
            (Meaning::Enabled(EnabledMeaning::Choose | EnabledMeaning::Merge), [rest @ .., length])
                if !rest.is_empty() =>
            {
                (rest, rest[0], *length)
            }
            (Meaning::Enabled(EnabledMeaning::Join), [rest @ .., mask, _, length]) => {
                (&call.arguments[..=rest.len()], *mask, *length)
            }
            (_, [rest @ .., mask, length]) => (rest, *mask, *length),
            _ => bail!("expected a mask and a vector length as the last arguments"),
        };
        let types = &self.buffers.context.types;
        types.expect(length.ty, TypeId::I32).map_err(|error| error.about("the vector length"))?;
        let mut operands = std::iter::once(result).chain(arguments.iter().map(|argument| argument.ty));
        let is_paired = matches!(row.2, Meaning::Enabled(EnabledMeaning::LoadUntilFault));
        let shape = operands.find_map(|ty| types.vector(ty).ok()).or(is_paired.then_some(types[mask.ty].value));
        let Some(shape) = shape else { bail!("expected vectors") };
        ensure!(types.vector(mask.ty)? == shape.as_bool(), "the mask must have an i1 for each lane");
        match row.2 {
            Meaning::Compare(_) => {
                let (operands, settings) = arguments.split_at(arguments.len().min(2));
                signature::check(types, row.1, operands, result)?;
                if row.0 == "icmp" {
                    let condition = self.predicate(settings, IntCond::from_name)?;
                    return self.operation(Operation::ICmp(condition), Flags::empty(), operands);
                }
                let condition = self.predicate(settings, FloatCond::from_name)?;
                self.operation(Operation::FCmp(condition), call.flags, operands)
            }
            Meaning::Enabled(meaning) => {
                signature::check(types, row.1, arguments, result)?;
                let [mask, length] = self.values([mask, length])?;
                self.on_enabled_lanes(meaning, call, mask, length, result)
            }
            Meaning::Plain(_)
            | Meaning::Immediate(_)
            | Meaning::Instruction(_)
            | Meaning::Convert(_)
            | Meaning::CountZeros(_)
            | Meaning::Funnel(..) => {
                types.vector(result)?;
                self.generic(row, &Call { arguments, ..*call }, result)
            }
            _ => bail!("there is no predicated form of this intrinsic"),
        }
    }

    fn enabled_lanes(&mut self, mask: Value, length: Value) -> Value {
        let ty = self.function.ty(mask);
        if !ty.is_scalable() && self.function.constant(length) == Some(ty.lanes().into()) {
            return mask;
        }
        let first = self.emit(Op::FirstLanes, ty, [length]);
        if self.function.constant(mask) == Some(1) { first } else { self.emit(Op::And, ty, [mask, first]) }
    }

    fn on_enabled_lanes(
        &mut self,
        meaning: EnabledMeaning,
        call: &Call,
        mask: Value,
        length: Value,
        result: TypeId,
    ) -> Result<Operand> {
        let (values, ty) = (self.flattened(call.arguments)?, self.buffers.context.types[result].value);
        let flags = if ty.is_float() { call.flags } else { Flags::empty() };
        let enabled = self.enabled_lanes(mask, length);
        let value = match meaning {
            EnabledMeaning::Divide(op) => {
                let is_safe = self.function.constant(values[1]).is_some_and(|bits| bits != 0 && bits != ty.mask());
                let one = self.constant(ty, 1);
                let divisor = if is_safe { values[1] } else { self.emit(Op::Select, ty, [enabled, values[1], one]) };
                self.emit(op, ty, [values[0], divisor])
            }
            EnabledMeaning::Choose => self.emit_flagged(Op::Select, ty, [mask, values[1], values[2]], flags),
            EnabledMeaning::Merge => self.emit_flagged(Op::Select, ty, [enabled, values[1], values[2]], flags),
            EnabledMeaning::Fold(op) => {
                let shape = self.function.ty(values[1]);
                let filler = self.neutral(op, values[0], shape);
                let lanes = self.emit(Op::Select, shape, [enabled, values[1], filler]);
                let inst = Inst::new(Op::ReduceOrdered, ty, [values[0], lanes]);
                self.function.push(inst.with_aux(op as u8).with_flags(flags))
            }
            EnabledMeaning::Access(op) => {
                self.access_lanes(op, call, values[usize::from(ty.is_void())], enabled, ty)?
            }
            EnabledMeaning::Strided(op) => {
                let (base, stride) = (values[usize::from(ty.is_void())], values[usize::from(ty.is_void()) + 1]);
                let shape = self.function.ty(mask).with_element(self.function.ty(base));
                let stride = self.resize(stride, shape, Op::SExt);
                let operands = [self.emit(Op::StepVector, shape, []), self.broadcast(stride, shape)];
                let operands = [self.broadcast(base, shape), self.emit(Op::Mul, shape, operands)];
                let addresses = self.emit_flagged(Op::Add, shape, operands, Flags::POINTER);
                self.access_lanes(op, call, addresses, enabled, ty)?
            }
            // It may stop after any lane, and only the first is sure not to fault.
            EnabledMeaning::LoadUntilFault => {
                let fields = self.leaf_types(result)?;
                let fits = fields[0].0.as_bool() == self.function.ty(mask) && fields[1].0 == Type::I32;
                ensure!(fits, "the result must be a vector as long as the mask, and an i32");
                let (ty, one) = (fields[0].0, self.constant(Type::I32, 1));
                let length = self.emit(Op::UMin, Type::I32, [length, one]);
                let enabled = self.enabled_lanes(mask, length);
                let loaded = self.access_lanes(Op::MaskedLoad, call, values[0], enabled, ty)?;
                return self.gather(result, &[loaded, length]);
            }
            EnabledMeaning::Broadcast => self.broadcast(values[0], ty),
            EnabledMeaning::Backwards => self.reversed(values[0], length),
            EnabledMeaning::Join => {
                self.buffers.context.types.expect(call.arguments[4].ty, TypeId::I32)?;
                let offset = self.buffers.context.signed(call.arguments[2]).unwrap_or(0);
                self.join(values[0], values[4], offset, values[1])
            }
            EnabledMeaning::CountClearLanes => {
                let shape = self.buffers.context.types.vector(call.arguments[0].ty)?;
                let zero = self.constant(shape, 0);
                let chosen = self.emit(Op::Select, shape, [enabled, values[0], zero]);
                self.first_set_lane(chosen, length, ty)?
            }
        };
        Ok(if result == TypeId::VOID { Operand::VOID } else { single(result, value) })
    }

    /// Lanes that leave a reduction from `start` as it is.
    fn neutral(&mut self, op: Op, start: Value, ty: Type) -> Value {
        match op {
            Op::Add | Op::Xor | Op::Or | Op::UMax => self.constant(ty, 0),
            Op::And | Op::UMin => self.signed_constant(ty, -1),
            Op::Mul => self.constant(ty, 1),
            Op::FAdd | Op::FMul if ty.bits() <= 64 => {
                let exponent_bits = if ty.kind() == Kind::BFloat { 8 } else { 3 * ty.bits().ilog2() - 7 };
                let one = ((1 << (exponent_bits - 1)) - 1) << (ty.bits() - 1 - exponent_bits);
                self.constant(ty, if op == Op::FMul { one } else { 1 << (ty.bits() - 1) })
            }
            Op::FAdd | Op::FMul => {
                let double = self.neutral(op, start, ty.with_element(Type::F64));
                self.emit(Op::FpExt, ty, [double])
            }
            _ => self.broadcast(start, ty),
        }
    }

    /// `ty` is void for a store. Without an alignment, the lanes have their own.
    fn access_lanes(&mut self, op: Op, call: &Call, address: Value, mask: Value, ty: Type) -> Result<Value> {
        let position = usize::from(ty.is_void());
        let operands = if ty.is_void() {
            [self.value(call.arguments[0])?, address, mask]
        } else {
            [address, mask, self.undef(ty)]
        };
        let lane = if ty.is_void() { self.function.ty(operands[0]) } else { ty }.element();
        let own = lane.store_bytes().trailing_zeros().min(3) as u8;
        let inst = Inst::new(op, ty, operands).with_aux(call.attributes.param(position).align_log2.unwrap_or(own));
        Ok(self.function.push(inst.with_imm(self.plain_access(call.arguments[position]))))
    }

    /// The lanes of `first` from `offset` up to `length`, and then those of `second`.
    fn join(&mut self, first: Value, length: Value, offset: i64, second: Value) -> Value {
        let (ty, size) = (self.function.ty(first), self.constant(Type::I32, offset.unsigned_abs()));
        let rest = self.emit(Op::Sub, Type::I32, [length, size]);
        let (skipped, kept) = if offset < 0 { (rest, size) } else { (size, rest) };
        let empty = self.undef(ty);
        let head = self.emit(Op::Splice, ty, [first, empty, skipped]);
        self.emit(Op::Append, ty, [head, second, kept])
    }
}
