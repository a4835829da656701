//! Intrinsics that move or combine the lanes of vectors.

use lowr_ir::{Flags, Inst, IntCond, Op, Span, Type, Value};

use crate::body::Builder;
use crate::body::operand::single;
use crate::error::ensure;
use crate::llvm::{Form, Operand, TypeId, VectorMeaning};
use crate::{Error, Result};

/// The longest vector for which a mask is made.
const MAX_LANES: u32 = 1 << 20;

/// The lane count, which for a scalable vector is in runs of `vscale`.
fn lanes_of(ty: Type) -> Result<u32> {
    if ty.lanes() > MAX_LANES {
        return Err(Error::unsupported(format_args!("this operation on more than {MAX_LANES} lanes")));
    }
    Ok(ty.lanes())
}

/// The lane at which `part` starts within `whole`.
fn first_lane(index: Operand, part: Type, whole: Type) -> Result<u32> {
    let (start, count) = (index.data, u64::from(lanes_of(part)?));
    ensure!(start.is_multiple_of(count), "the index must be a multiple of the subvector's length");
    ensure!(whole.is_scalable() || !part.is_scalable(), "a scalable vector cannot lie within one of fixed length");
    let limit = if whole.is_scalable() && !part.is_scalable() { MAX_LANES } else { lanes_of(whole)? };
    ensure!(start.saturating_add(count) <= limit.into(), "the subvector does not lie within the vector");
    Ok(start as u32)
}

impl Builder<'_> {
    pub(super) fn vector_intrinsic(
        &mut self,
        meaning: VectorMeaning,
        arguments: &[Operand],
        flags: Flags,
        result: TypeId,
    ) -> Result<Operand> {
        let ty = self.buffers.context.types[result].value;
        let values = self.flattened(arguments)?;
        let value = match meaning {
            VectorMeaning::Reduce(op) => {
                let flags = if ty.is_float() { flags } else { Flags::empty() };
                match values[..] {
                    [start, vector] if flags.contains(Flags::REASSOC) => {
                        let rest = self.reduce(op, vector, flags);
                        self.emit_flagged(op, ty, [start, rest], flags)
                    }
                    [start, vector] => {
                        let inst = Inst::new(Op::ReduceOrdered, ty, [start, vector]);
                        self.function.push(inst.with_aux(op as u8).with_flags(flags))
                    }
                    _ => self.reduce(op, values[0], flags),
                }
            }
            VectorMeaning::PartialReduce(op) => {
                let (lanes, total) = (lanes_of(ty)?, lanes_of(self.function.ty(values[1]))?);
                let fits = self.function.ty(values[1]) == ty.with_lanes(total) && total.is_multiple_of(lanes);
                ensure!(fits, "the length of argument 2 must be a multiple of the result's");
                (0..total / lanes).fold(values[0], |sum, part| {
                    let part = self.pick(values[1], None, part * lanes..(part + 1) * lanes);
                    self.emit(op, ty, [sum, part])
                })
            }
            VectorMeaning::Step => self.steps(self.buffers.context.types.vector(result)?)?,
            VectorMeaning::ActiveLanes => {
                let types = &self.buffers.context.types;
                ensure!(types.vector(result)?.bits() == 1, "the result must be a vector of i1");
                types.expect(arguments[1].ty, arguments[0].ty)?;
                self.active_lanes(values[0], values[1], ty)?
            }
            VectorMeaning::Extract => self.subvector(values[0], arguments[1], ty)?,
            VectorMeaning::Insert => self.insert_subvector(values[0], values[1], arguments[2])?,
            VectorMeaning::Reverse if ty.is_scalable() => {
                let length = self.lane_count(ty);
                self.reversed(values[0], length)
            }
            VectorMeaning::Reverse => self.pick(values[0], None, (0..lanes_of(ty)?).rev()),
            VectorMeaning::Splice | VectorMeaning::SpliceRight => {
                let lanes = lanes_of(ty)?;
                let offset = self.buffers.context.signed(arguments[2]).unwrap_or(0);
                let from_end = offset < 0 || matches!(meaning, VectorMeaning::SpliceRight);
                if ty.is_scalable() {
                    let (mut start, length) = (self.constant(Type::I32, offset.unsigned_abs()), self.lane_count(ty));
                    if from_end {
                        start = self.emit(Op::Sub, Type::I32, [length, start]);
                    }
                    return Ok(single(result, self.emit(Op::Splice, ty, [values[0], values[1], start])));
                }
                ensure!(offset.unsigned_abs() <= lanes.into(), "the offset exceeds the length of the vector");
                let start = if from_end { lanes - offset.unsigned_abs() as u32 } else { offset as u32 };
                self.pick(values[0], Some(values[1]), start..start + lanes)
            }
            VectorMeaning::Interleave(factor) => {
                let lanes = lanes_of(self.function.ty(values[0]))?;
                let fits = ty == self.function.ty(values[0]).with_lanes(lanes * factor);
                ensure!(fits, "the result must be as long as all arguments together");
                if ty.is_scalable() {
                    let list = self.function.push_list(values);
                    return Ok(single(result, self.function.push(Inst::new(Op::Interleave, ty, []).with_list(list))));
                }
                let whole = self.concatenate(&values);
                self.pick(whole, None, (0..lanes * factor).map(|lane| lane % factor * lanes + lane / factor))
            }
            VectorMeaning::Deinterleave(factor) => {
                let ty = self.leaf_types(result)?[0].0;
                let lanes = lanes_of(ty)?;
                let fits = self.function.ty(values[0]) == ty.with_lanes(lanes * factor);
                ensure!(fits, "the argument must be as long as all results together");
                return self.map_leaves(result, |this, part, _, _| {
                    if ty.is_scalable() {
                        return this.function.push(Inst::new(Op::Deinterleave, ty, [values[0]]).with_imm(part as u64));
                    }
                    this.pick(values[0], None, (0..lanes).map(|lane| lane * factor + part as u32))
                });
            }
            VectorMeaning::Compress => {
                let keeps_rest = arguments[2].form != Form::Undef;
                self.compress(values[0], values[1], keeps_rest.then_some(values[2]))?
            }
            VectorMeaning::FirstSetLane => {
                let shape = self.buffers.context.types.vector(arguments[0].ty)?;
                let count = self.lane_count(shape);
                self.first_set_lane(values[0], count, ty)?
            }
            VectorMeaning::Length => {
                let is_factor = (1..=MAX_LANES.into()).contains(&arguments[1].data);
                ensure!(is_factor, "the vectorization factor is out of range");
                let (lanes, wide) = (arguments[1].data, Type::int(self.function.ty(values[0]).bits().max(32)));
                let (count, most) = (self.resize(values[0], wide, Op::ZExt), self.constant(wide, lanes));
                let length = match arguments[2].data {
                    0 => self.emit(Op::UMin, wide, [count, most]),
                    _ => self.function.push(Inst::new(Op::VectorLength, wide, [count]).with_imm(lanes)),
                };
                if wide.bits() > ty.bits() {
                    self.emit_flagged(Op::Trunc, ty, [length], Flags::NUW)
                } else {
                    self.resize(length, ty, Op::ZExt)
                }
            }
            VectorMeaning::LastActiveLane => self.last_active_lane(values[0], values[1], values[2])?,
        };
        Ok(single(result, value))
    }

    fn reduce(&mut self, op: Op, vector: Value, flags: Flags) -> Value {
        let inst = Inst::new(Op::Reduce, self.function.ty(vector).element(), [vector]);
        self.function.push(inst.with_aux(op as u8).with_flags(flags))
    }

    /// An `i32`.
    pub(super) fn lane_count(&mut self, ty: Type) -> Value {
        let count = self.constant(Type::I32, ty.lanes().into());
        if ty.is_scalable() { self.times_vscale(count) } else { count }
    }

    /// The first `length` lanes, from the last to the first.
    pub(super) fn reversed(&mut self, vector: Value, length: Value) -> Value {
        let (ty, one) = (self.function.ty(vector), self.constant(Type::I32, 1));
        let (shape, last) = (ty.with_element(Type::I32), self.emit(Op::Sub, Type::I32, [length, one]));
        let operands = [self.broadcast(last, shape), self.emit(Op::StepVector, shape, [])];
        let indices = self.emit(Op::Sub, shape, operands);
        self.emit(Op::Permute, ty, [vector, indices])
    }

    /// The vector whose lanes count from zero.
    fn steps(&mut self, ty: Type) -> Result<Value> {
        if ty.is_scalable() || ty.bits() > 64 {
            return Ok(self.emit(Op::StepVector, ty, []));
        }
        self.buffers.words.clear();
        self.buffers.words.extend((0..lanes_of(ty)?).map(|lane| u64::from(lane) & ty.mask()));
        Ok(self.constant_from_words(ty))
    }

    /// Lane `i` is `base + i < count`, without overflow.
    fn active_lanes(&mut self, base: Value, count: Value, shape: Type) -> Result<Value> {
        let scalar = self.function.ty(base);
        let mut left = self.emit(Op::USubSat, scalar, [count, base]);
        if scalar.bits() < 32 {
            left = self.resize(left, Type::I32, Op::ZExt);
        }
        let left = self.broadcast(left, shape);
        let steps = self.steps(self.function.ty(left))?;
        Ok(self.compare(IntCond::Ult, steps, left))
    }

    /// A shuffle. `u32::MAX` picks an undefined lane.
    fn pick(&mut self, first: Value, second: Option<Value>, lanes: impl Iterator<Item = u32>) -> Value {
        let ty = self.function.ty(first);
        let second = second.unwrap_or_else(|| self.undef(ty));
        let mask = Span::append(&mut self.function.pools.masks, lanes.map(u32::cast_signed));
        self.function
            .push(Inst::new(Op::Shuffle, ty.with_lanes(mask.len() as u32), [first, second]).with_imm(mask.pack()))
    }

    /// Lengthens a vector with undefined lanes.
    fn pad(&mut self, vector: Value, length: u32) -> Value {
        let lanes = self.function.ty(vector).lanes();
        if lanes == length {
            return vector;
        }
        self.pick(vector, None, (0..length).map(|lane| if lane < lanes { lane } else { u32::MAX }))
    }

    fn concatenate(&mut self, parts: &[Value]) -> Value {
        if let [whole] = *parts {
            return whole;
        }
        let (low, high) = parts.split_at(parts.len().div_ceil(2));
        let (low, high) = (self.concatenate(low), self.concatenate(high));
        let (low_lanes, high_lanes) = (self.function.ty(low).lanes(), self.function.ty(high).lanes());
        let high = self.pad(high, low_lanes);
        self.pick(low, Some(high), 0..low_lanes + high_lanes)
    }

    fn subvector(&mut self, whole: Value, index: Operand, ty: Type) -> Result<Value> {
        let source = self.function.ty(whole);
        if source == ty && index.data == 0 {
            return Ok(whole);
        }
        let start = first_lane(index, ty, source)?;
        if source.is_scalable() && !ty.is_scalable() {
            let operands = [whole, self.undef(source), self.constant(Type::I32, start.into())];
            let lowered = if start == 0 { whole } else { self.emit(Op::Splice, source, operands) };
            return Ok(self.emit(Op::Reshape, ty, [lowered]));
        }
        Ok(self.pick(whole, None, start..start + ty.lanes()))
    }

    fn insert_subvector(&mut self, whole: Value, part: Value, index: Operand) -> Result<Value> {
        let (ty, part_type) = (self.function.ty(whole), self.function.ty(part));
        if ty == part_type && index.data == 0 {
            return Ok(part);
        }
        let (start, count) = (first_lane(index, part_type, ty)?, part_type.lanes());
        if ty.is_scalable() && !part_type.is_scalable() {
            let [from, to] = [start, start + count].map(|lane| self.constant(Type::I32, lane.into()));
            let part = self.emit(Op::Reshape, ty, [part]);
            let placed = if start == 0 { part } else { self.emit(Op::Append, ty, [whole, part, from]) };
            if self.function[whole].op == Op::Undef {
                return Ok(placed);
            }
            let is_new = self.emit(Op::FirstLanes, ty.as_bool(), [to]);
            return Ok(self.emit(Op::Select, ty, [is_new, placed, whole]));
        }
        let (part, lanes) = (self.pad(part, ty.lanes()), ty.lanes());
        let source = |lane| if (start..start + count).contains(&lane) { lanes + lane - start } else { lane };
        Ok(self.pick(whole, Some(part), (0..lanes).map(source)))
    }

    /// Stores the chosen lanes over the `rest` in a stack slot.
    fn compress(&mut self, vector: Value, mask: Value, rest: Option<Value>) -> Result<Value> {
        let ty = self.function.ty(vector);
        lanes_of(ty)?;
        let bits = if ty.bits() <= 64 { ty.bits().next_power_of_two() } else { ty.bits() };
        let stored = if ty.is_int() { ty.with_int_bits(bits.next_multiple_of(8)) } else { ty };
        let types = &mut self.buffers.context.types;
        let pointer = types.pointer(types.layout.alloca_space)?;
        let (pointer_type, access) = (types[pointer].value, self.plain_access(Operand::undef(pointer)));
        let align_log2 = stored.store_bytes().ilog2().min(4) as u8;
        let slot = self.function.create_slot(stored.store_bytes(), align_log2);
        self.function.pools.slots[slot.index()].is_scalable = ty.is_scalable();
        let address = self.function.push(Inst::new(Op::Slot, pointer_type, []).with_raw(slot.0));
        let placed = |inst: Inst| inst.with_aux(align_log2).with_imm(access);
        if let Some(rest) = rest {
            let rest = self.resize(rest, stored, Op::ZExt);
            self.function.push(placed(Inst::new(Op::Store, Type::VOID, [rest, address])));
        }
        let vector = self.resize(vector, stored, Op::ZExt);
        self.function.push(placed(Inst::new(Op::CompressStore, Type::VOID, [vector, address, mask])));
        let packed = self.function.push(placed(Inst::new(Op::Load, stored, [address])));
        Ok(self.resize(packed, ty, Op::ZExt))
    }

    /// Gives the `i32` `count` if there is none.
    pub(super) fn first_set_lane(&mut self, vector: Value, count: Value, ty: Type) -> Result<Value> {
        let shape = self.function.ty(vector);
        let indices = shape.with_element(Type::I32);
        let zero = self.constant(shape, 0);
        let is_set = self.compare(IntCond::Ne, vector, zero);
        let count = self.broadcast(count, indices);
        let steps = self.steps(indices)?;
        let candidates = self.emit(Op::Select, indices, [is_set, steps, count]);
        let first = self.reduce(Op::UMin, candidates, Flags::empty());
        Ok(self.resize(first, ty, Op::ZExt))
    }

    fn last_active_lane(&mut self, vector: Value, mask: Value, otherwise: Value) -> Result<Value> {
        let ty = self.function.ty(vector);
        let indices = ty.with_element(Type::I32);
        let operands = [mask, self.steps(indices)?, self.constant(indices, 0)];
        let candidates = self.emit(Op::Select, indices, operands);
        let last = self.reduce(Op::UMax, candidates, Flags::empty());
        let element = self.emit(Op::Extract, ty.element(), [vector, last]);
        let any = self.reduce(Op::Or, mask, Flags::empty());
        Ok(self.emit(Op::Select, ty.element(), [any, element, otherwise]))
    }
}
