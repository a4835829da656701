//! Pointers into buffers, address space 7: a resource above a 32-bit offset.

use lowr_codegen::Error;
use lowr_ir::{Flags, Inst, Op, Type, Value};

use super::origins::address_operand;
use super::{Preparer, Result, Values};
use crate::features::Generation;
use crate::intrinsics::{self, id};

pub const POINTER_BITS: u32 = 160;
/// In the last operand of a buffer intrinsic.
const VOLATILE: u64 = 1 << 31;

impl Preparer<'_> {
    /// Adds to the offset alone, so that the resource stays uniform.
    pub(super) fn advance_in_buffer(&mut self, inst: &Inst) -> Value {
        let ([pointer, distance, _], narrow) = (self.mapped(inst).args, inst.ty.with_int_bits(32));
        let terms = [pointer, distance].map(|term| self.emit(Op::Trunc, narrow, [term]));
        let offset = self.emit(Op::Add, narrow, terms);
        let resource = self.shifted(Op::LShr, pointer, 32);
        let halves = [self.shifted(Op::Shl, resource, 32), self.emit(Op::ZExt, inst.ty, [offset])];
        self.emit(Op::Or, inst.ty, halves)
    }

    pub(super) fn access_buffer(&mut self, inst: &Inst) -> Result<Value> {
        let new = self.mapped(inst);
        let ty = if inst.op == Op::Load { inst.ty } else { self.function.ty(new.args[0]) };
        if !matches!(inst.op, Op::Load | Op::Store) {
            return Err(Error::Unsupported(format!("{} {ty} in address space 7", inst.op.name())));
        }
        let pointer = new.args[address_operand(inst.op)];
        let (high, offset) = (self.shifted(Op::LShr, pointer, 32), self.emit(Op::Trunc, Type::I32, [pointer]));
        let resource = self.emit(Op::Trunc, Type::I128, [high]);
        let policy = if inst.flags.contains(Flags::VOLATILE) { VOLATILE } else { 0 };
        let rest = [0, policy].map(|bits| self.constant(Type::I32, bits));

        // The value is moved as lanes of one size: dwords up to four at once, and anything smaller alone.
        let unit = (ty.store_bytes() | inst.align() | 4).trailing_zeros();
        let (lane, count) = (Type::int(8 << unit), (ty.store_bytes() >> unit) as u32);
        let shaped = |lanes| if lanes == 1 { lane } else { lane.vector(lanes) };
        let stored = (inst.op == Op::Store).then(|| self.refit(new.args[0], shaped(count)));
        let (mut loaded, mut done) = (Values::new(), 0);
        while done < count {
            let lanes = match count - done {
                _ if unit < 2 => 1,
                3 if self.subtarget.chip.generation == Generation::Gfx6 => 2,
                left => left.min(4),
            };
            let address = [resource, self.shifted(Op::Add, offset, u64::from(done) << unit), rest[0], rest[1]];
            if let Some(whole) = stored {
                let data: Values = (done..done + lanes).map(|index| self.lane_of(whole, index)).collect();
                let data = if lanes == 1 { data[0] } else { self.build_vector(&data) };
                self.transfer(id::RAW_PTR_BUFFER_STORE, &[&[data], &address[..]].concat(), &[])?;
            } else {
                let data = self.transfer(id::RAW_PTR_BUFFER_LOAD, &address, &[shaped(lanes)])?[0];
                (0..lanes).for_each(|index| loaded.push(self.lane_of(data, index)));
            }
            done += lanes;
        }
        Ok(match loaded[..] {
            [] => Value::NONE,
            [only] => self.refit(only, ty),
            _ => {
                let whole = self.build_vector(&loaded);
                self.refit(whole, ty)
            }
        })
    }

    /// Builds a call of a buffer intrinsic, as the reader would.
    fn transfer(&mut self, number: u32, operands: &[Value], results: &[Type]) -> Result<Vec<Value>> {
        let built = intrinsics::expand(&self.subtarget.chip, number, self.function, operands, results);
        built.expect("every access to a buffer is rebuilt").map_err(Error::Invalid)
    }

    /// A bitcast that may add or drop the bits that fill the last byte.
    fn refit(&mut self, mut value: Value, ty: Type) -> Value {
        let [from, to] = [self.function.ty(value), ty].map(|each| Type::int(each.total_bits() as u32));
        if from != to {
            value = self.bitcast(value, from);
            value = self.resize(value, to, Op::ZExt);
        }
        self.bitcast(value, ty)
    }

    fn lane_of(&mut self, value: Value, index: u32) -> Value {
        if self.function.ty(value).is_vector() { self.extract(value, index) } else { value }
    }
}
