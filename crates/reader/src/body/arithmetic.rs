//! Instructions that only compute: operators, casts, comparisons, address arithmetic and vector lanes.

use lowr_ir::{Flags, Inst, Op, Span, Type, Value};

use super::Builder;
use super::operand::{Values, single};
use crate::Result;
use crate::error::{bail, ensure};
use crate::llvm::{Cast, Class, Form, Operand, Operation, Step, TypeId};

impl Builder<'_> {
    /// `flags` are those that the instruction states.
    #[inline(always)]
    pub fn operation(&mut self, operation: Operation, flags: Flags, operands: &[Operand]) -> Result<Operand> {
        let result = operation.result_type(&mut self.buffers.context.types, operands)?;
        let ty = self.buffers.context.types[result].value;
        let inst = match (operation, operands) {
            (Operation::Binary(op), &[a, b]) => Inst::new(op, ty, self.values([a, b])?).with_flags(flags),
            (Operation::FNeg, &[a]) => Inst::new(Op::FNeg, ty, self.values([a])?).with_flags(flags),
            (Operation::ICmp(condition), &[a, b]) => {
                let is_pointer = self.buffers.context.types[a.ty].class == Class::Pointer;
                let flags = if is_pointer { Flags::POINTER } else { Flags::empty() };
                Inst::new(Op::ICmp, ty, self.values([a, b])?).with_aux(condition as u8).with_flags(flags)
            }
            (Operation::FCmp(condition), &[a, b]) => {
                Inst::new(Op::FCmp, ty, self.values([a, b])?).with_aux(condition as u8).with_flags(flags)
            }
            (Operation::Cast(cast, _), &[a]) => return Ok(single(result, self.cast(cast, flags, a, result)?)),
            (Operation::GetElementPtr(source), &[base, ref indices @ ..]) => {
                return Ok(single(result, self.element_address(source, flags, base, indices, ty)?));
            }
            (Operation::Select, &[condition, yes, no]) => return self.select(flags, condition, yes, no),
            (Operation::ExtractElement, &[a, index]) => Inst::new(Op::Extract, ty, self.values([a, index])?),
            (Operation::InsertElement, &[a, b, index]) => Inst::new(Op::Insert, ty, self.values([a, b, index])?),
            (Operation::ShuffleVector, &[a, b, mask]) => self.shuffle_vector(a, b, mask, ty)?,
            _ => bail!("wrong number of operands"),
        };
        Ok(single(result, self.function.push(inst)))
    }

    pub fn freeze(&mut self, operand: Operand) -> Result<Operand> {
        let values = self.flattened(&[operand])?;
        self.map_leaves(operand.ty, |this, index, ty, _| this.emit(Op::Freeze, ty, [values[index]]))
    }

    fn select(&mut self, flags: Flags, condition: Operand, yes: Operand, no: Operand) -> Result<Operand> {
        let condition = self.value(condition)?;
        let mut values = Values::new();
        self.flatten(yes, &mut values)?;
        self.flatten(no, &mut values)?;
        let (yes_values, no_values) = values.split_at(values.len() / 2);
        self.map_leaves(yes.ty, |this, index, ty, _| {
            let flags = if ty.is_float() { flags } else { Flags::empty() };
            this.emit_flagged(Op::Select, ty, [condition, yes_values[index], no_values[index]], flags)
        })
    }

    #[inline(always)]
    fn cast(&mut self, cast: Cast, flags: Flags, operand: Operand, to: TypeId) -> Result<Value> {
        let value = self.value(operand)?;
        let types = &self.buffers.context.types;
        let ty = types[to].value;
        let op = match cast {
            Cast::Trunc => Op::Trunc,
            Cast::ZExt => Op::ZExt,
            Cast::SExt => Op::SExt,
            Cast::FpToUi => Op::FpToUi,
            Cast::FpToSi => Op::FpToSi,
            Cast::UiToFp => Op::UiToFp,
            Cast::SiToFp => Op::SiToFp,
            Cast::FpTrunc => Op::FpTrunc,
            Cast::FpExt => Op::FpExt,
            Cast::PtrToInt | Cast::IntToPtr => return Ok(self.resize(value, ty, Op::ZExt)),
            Cast::Bitcast => return Ok(self.bitcast(value, ty)),
            Cast::AddressSpace => {
                let spaces = u64::from(types[operand.ty].address_space) | u64::from(types[to].address_space) << 32;
                return Ok(self.function.push(Inst::new(Op::AddrSpaceCast, ty, [value]).with_imm(spaces)));
            }
        };
        Ok(self.emit_flagged(op, ty, [value], flags))
    }

    pub(super) fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self.function.ty(value) == ty { value } else { self.emit(Op::Bitcast, ty, [value]) }
    }

    /// Truncates an integer, or widens it with `extend`, to the width of `ty`.
    #[inline]
    pub(super) fn resize(&mut self, value: Value, ty: Type, extend: Op) -> Value {
        let source = self.function.ty(value);
        if source.bits() == ty.bits() {
            return value;
        }
        let op = if source.bits() < ty.bits() { extend } else { Op::Trunc };
        self.emit(op, source.with_int_bits(ty.bits()), [value])
    }

    /// Makes a scalar a vector if `shape` is one.
    #[inline]
    pub(super) fn broadcast(&mut self, value: Value, shape: Type) -> Value {
        let ty = self.function.ty(value);
        if shape.is_vector() && !ty.is_vector() { self.emit(Op::Splat, shape.with_element(ty), [value]) } else { value }
    }

    #[inline(always)]
    fn element_address(
        &mut self,
        mut source: TypeId,
        flags: Flags,
        base: Operand,
        indices: &[Operand],
        ty: Type,
    ) -> Result<Value> {
        let start = self.value(base)?;
        let (mut address, mut offset) = (start, 0u64);
        for (position, &index) in indices.iter().enumerate() {
            let step = self.buffers.context.step(&mut source, index, position == 0)?;
            if step.index.is_none() && !step.scalable {
                offset = offset.wrapping_add(step.bytes);
            } else if step.bytes != 0 {
                address = self.advance(address, &step, ty, flags)?;
            }
        }
        // A step forward within an object cannot wrap.
        let is_forward = flags.contains(Flags::NSW) && address == start && offset < 1 << 15;
        let address = self.displace(address, offset, if is_forward { Flags::NUW } else { flags & Flags::NUW });
        Ok(if ty.is_vector() { self.broadcast(address, ty) } else { address })
    }

    /// Adds a step that is not constant to `address`. `ty` is the type of the whole `getelementptr`.
    #[inline(never)]
    fn advance(&mut self, address: Value, step: &Step, ty: Type, flags: Flags) -> Result<Value> {
        let distance = self.distance(step, ty.element(), flags)?;
        let shape = if self.function.ty(address).is_vector() { ty } else { self.function.ty(distance) };
        let operands = [self.broadcast(address, shape), self.broadcast(distance, shape)];
        Ok(self.emit_flagged(Op::Add, shape, operands, Flags::POINTER | flags & Flags::NUW))
    }

    /// The bytes that a step covers, as an integer of the width of `pointer`.
    pub(super) fn distance(&mut self, step: &Step, pointer: Type, flags: Flags) -> Result<Value> {
        let count = match step.index {
            Some(index) => {
                let index = self.value(index)?;
                let index = self.resize(index, pointer, Op::SExt);
                if step.scalable { self.times_vscale(index) } else { index }
            }
            None => self.emit(Op::VScale, pointer, []),
        };
        Ok(self.scale(count, step.bytes, flags))
    }

    pub(super) fn times_vscale(&mut self, count: Value) -> Value {
        let ty = self.function.ty(count);
        let vscale = self.emit(Op::VScale, ty.element(), []);
        let vscale = self.broadcast(vscale, ty);
        self.emit(Op::Mul, ty, [count, vscale])
    }

    #[inline]
    pub(super) fn scale(&mut self, count: Value, factor: u64, flags: Flags) -> Value {
        let ty = self.function.ty(count);
        let (op, operand) = match factor {
            1 => return count,
            _ if factor.is_power_of_two() && factor.ilog2() + 1 < ty.bits().min(64) => (Op::Shl, factor.ilog2().into()),
            _ => (Op::Mul, factor as i64),
        };
        let operand = self.signed_constant(ty, operand);
        self.emit_flagged(op, ty, [count, operand], flags)
    }

    /// Adds a constant to a pointer.
    #[inline(always)]
    pub(super) fn displace(&mut self, address: Value, offset: u64, flags: Flags) -> Value {
        let base = &self.function[address];
        let ty = base.ty;
        let offset = if ty.bits() < 64 { ty.sign_extend(offset) as u64 } else { offset };
        if offset == 0 {
            return address;
        }
        if matches!(base.op, Op::Global | Op::Slot) {
            return self.floating(base.with_imm(base.imm.wrapping_add(offset)));
        }
        let offset = self.signed_constant(ty, offset as i64);
        self.emit_flagged(Op::Add, ty, [address, offset], flags | Flags::POINTER)
    }

    fn shuffle_vector(&mut self, first: Operand, second: Operand, mask: Operand, ty: Type) -> Result<Inst> {
        if ty.is_scalable() {
            let is_splat = mask.form == Form::Undef || mask.as_bits() == Some(0);
            ensure!(is_splat, "the mask of a scalable shuffle must be zero or undefined");
            let operands = [self.value(first)?, self.constant(Type::I32, 0)];
            let element = self.emit(Op::Extract, ty.element(), operands);
            return Ok(Inst::new(Op::Splat, ty, [element]));
        }
        let operands = self.values([first, second])?;
        let limit = 2 * u64::from(self.function.ty(operands[0]).lanes());
        let masks = &mut self.function.pools.masks;
        let start = masks.len();
        for index in 0..ty.lanes() {
            masks.push(match self.buffers.context.element(mask, index.into())? {
                Some(Operand { form: Form::Undef, .. }) => -1,
                Some(Operand { form: Form::Bits, data, .. }) if data < limit => data as i32,
                _ => bail!("lane {index} of the shuffle's mask selects no lane"),
            });
        }
        Ok(Inst::new(Op::Shuffle, ty, operands).with_imm(Span::new(start, masks.len()).pack()))
    }
}
