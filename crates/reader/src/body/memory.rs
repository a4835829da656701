//! Instructions that allocate or reach memory.

use lowr_ir::{Access, Block, Exposure, Flags, FunctionFlags, Inst, IntCond, Op, Ordering, RmwOp, Type, Value};

use super::Builder;
use super::operand::single;
use crate::Result;
use crate::error::ensure;
use crate::llvm::{Class, Operand, TypeId, TypeKind};

/// What a memory instruction states beside its operands.
#[derive(Clone, Copy, Debug)]
pub struct MemoryAccess {
    pub align_log2: Option<u8>,
    pub volatile: bool,
    pub ordering: Ordering,
    /// As in `Access`.
    pub scope: u8,
}

impl MemoryAccess {
    pub const PLAIN: Self =
        Self { align_log2: None, volatile: false, ordering: Ordering::NotAtomic, scope: Access::SYSTEM };

    #[inline]
    fn flags(self) -> Flags {
        if self.volatile { Flags::VOLATILE } else { Flags::empty() }
    }
}

/// The fields that the instructions of one access share.
#[derive(Clone, Copy)]
struct Place {
    address: Value,
    align_log2: u8,
    flags: Flags,
    access: Access,
    scalable: bool,
}

impl Place {
    #[inline]
    fn inst<const N: usize>(&self, op: Op, ty: Type, operands: [Value; N]) -> Inst {
        Inst::new(op, ty, operands).with_aux(self.align_log2).with_flags(self.flags).with_imm(self.access.pack())
    }

    fn is_atomic(&self) -> bool {
        self.access.ordering != Ordering::NotAtomic
    }
}

impl Builder<'_> {
    /// `space` is the address space of the result, if the instruction states one.
    #[inline(always)]
    pub fn alloca(
        &mut self,
        ty: TypeId,
        count: Operand,
        align_log2: Option<u8>,
        space: Option<u32>,
    ) -> Result<Operand> {
        let types = &mut self.buffers.context.types;
        let result = types.pointer(space.unwrap_or(types.layout.alloca_space))?;
        types.scalar_of_class(count.ty, Class::Int)?;
        let (size, pointer, scalable) = (types.size(ty)?, types[result].value, types[ty].scalable);
        let align_log2 = align_log2.unwrap_or(types[ty].align.preferred);
        let fixed = count.as_bits().and_then(|count| count.checked_mul(size));
        if let Some(size) = fixed.filter(|_| self.function.current == Block::ENTRY && (!scalable || align_log2 <= 4)) {
            // Distinct allocations have distinct addresses.
            let slot = self.function.create_slot(size.max(1), align_log2);
            self.function.pools.slots[slot.index()].is_scalable = scalable;
            self.function.pools.slots[slot.index()].exposure = self.exposure(ty, count.data);
            return Ok(single(result, self.function.push(Inst::new(Op::Slot, pointer, []).with_raw(slot.0))));
        }
        let bytes = if let Some(size) = fixed.filter(|_| !scalable) {
            self.constant(pointer, size)
        } else {
            let count = self.value(count)?;
            let count = self.resize(count, pointer, Op::ZExt);
            let count = if scalable { self.times_vscale(count) } else { count };
            self.scale(count, size, Flags::empty())
        };
        Ok(single(result, self.function.push(Inst::new(Op::DynAlloca, pointer, [bytes]).with_aux(align_log2))))
    }

    /// How likely `count` values of the type are to overflow, if a stack protector is to care.
    #[inline]
    fn exposure(&self, ty: TypeId, count: u64) -> Exposure {
        const USUAL_THRESHOLD: u64 = 8;
        let attributes = self.unit.module.attributes_of(self.global()).expect("a body belongs to a function");
        let is_strong =
            attributes.flags.intersects(FunctionFlags::STACK_PROTECT_STRONG | FunctionFlags::STACK_PROTECT_ALWAYS);
        if !is_strong && !attributes.flags.contains(FunctionFlags::STACK_PROTECT) {
            return Exposure::None;
        }
        let threshold = attributes.get("stack-protector-buffer-size").and_then(|size| size.parse().ok());
        let types = &self.buffers.context.types;
        let size = match count {
            1 if is_strong => types[ty].largest_array,
            1 => types[ty].largest_string,
            _ => types.size(ty).ok().map(|size| size.saturating_mul(count)),
        };
        match size {
            Some(size) if size >= threshold.unwrap_or(USUAL_THRESHOLD) => Exposure::LargeArray,
            Some(_) if is_strong => Exposure::SmallArray,
            _ => Exposure::None,
        }
    }

    #[inline]
    fn place(&mut self, ty: TypeId, address: Operand, stated: MemoryAccess) -> Result<Place> {
        let types = &self.buffers.context.types;
        types.scalar_of_class(address.ty, Class::Pointer)?;
        types.size(ty)?;
        let MemoryAccess { ordering, scope, .. } = stated;
        let natural = match ordering {
            Ordering::NotAtomic => types[ty].align.abi,
            _ => {
                let bits = types.value(ty)?.total_bits();
                ensure!(bits >= 8 && bits.is_power_of_two(), "an atomic access takes a power of two of bytes");
                bits.ilog2() as u8 - 3
            }
        };
        Ok(Place {
            align_log2: stated.align_log2.unwrap_or(natural),
            flags: stated.flags(),
            access: Access { address_space: types[address.ty].address_space, ordering, scope, ..Access::PLAIN },
            scalable: types[ty].scalable,
            address: self.value(address)?,
        })
    }

    /// The place of the leaf at `offset`.
    #[inline]
    fn within(&mut self, place: Place, offset: u64) -> Place {
        if offset == 0 {
            return place;
        }
        let address = if place.scalable {
            let ty = self.function.ty(place.address);
            let bytes = self.constant(ty, offset);
            let bytes = self.times_vscale(bytes);
            self.emit_flagged(Op::Add, ty, [place.address, bytes], Flags::POINTER)
        } else {
            self.displace(place.address, offset, Flags::empty())
        };
        Place { address, align_log2: place.align_log2.min(offset.trailing_zeros() as u8), ..place }
    }

    /// The place of nearly every access: one value in address space 0, with its alignment stated and no ordering.
    #[inline(always)]
    fn simple_place(&mut self, ty: Type, address: Operand, stated: MemoryAccess) -> Result<Option<Place>> {
        let is_simple = !ty.is_void() && address.ty == TypeId::PTR && stated.ordering == Ordering::NotAtomic;
        let Some(align_log2) = stated.align_log2.filter(|_| is_simple) else { return Ok(None) };
        let (address, flags) = (self.value(address)?, stated.flags());
        Ok(Some(Place { address, align_log2, flags, access: Access::PLAIN, scalable: false }))
    }

    #[inline(always)]
    pub fn load(&mut self, ty: TypeId, address: Operand, stated: MemoryAccess) -> Result<Operand> {
        let value = self.buffers.context.types[ty].value;
        match self.simple_place(value, address, stated)? {
            Some(place) => Ok(single(ty, self.function.push(place.inst(Op::Load, value, [place.address])))),
            None => self.load_leaves(ty, address, stated),
        }
    }

    #[inline(never)]
    fn load_leaves(&mut self, ty: TypeId, address: Operand, stated: MemoryAccess) -> Result<Operand> {
        ensure!(!matches!(stated.ordering, Ordering::Release | Ordering::AcqRel), "a load cannot release");
        let place = self.place(ty, address, stated)?;
        let op = if place.is_atomic() { Op::AtomicLoad } else { Op::Load };
        self.map_leaves(ty, |this, _, ty, offset| {
            let leaf = this.within(place, offset);
            this.function.push(leaf.inst(op, ty, [leaf.address]))
        })
    }

    #[inline(always)]
    pub fn store(&mut self, value: Operand, address: Operand, stated: MemoryAccess) -> Result<()> {
        let Some(place) = self.simple_place(self.buffers.context.types[value.ty].value, address, stated)? else {
            return self.store_leaves(value, address, stated);
        };
        let value = self.value(value)?;
        self.function.push(place.inst(Op::Store, Type::VOID, [value, place.address]));
        Ok(())
    }

    #[inline(never)]
    fn store_leaves(&mut self, value: Operand, address: Operand, stated: MemoryAccess) -> Result<()> {
        ensure!(!matches!(stated.ordering, Ordering::Acquire | Ordering::AcqRel), "a store cannot acquire");
        let place = self.place(value.ty, address, stated)?;
        let op = if place.is_atomic() { Op::AtomicStore } else { Op::Store };
        for (value, (_, offset)) in self.flattened(&[value])?.into_iter().zip(self.leaf_types(value.ty)?) {
            let leaf = self.within(place, offset);
            self.function.push(leaf.inst(op, Type::VOID, [value, leaf.address]));
        }
        Ok(())
    }

    pub fn atomic_rmw(
        &mut self,
        rmw: RmwOp,
        address: Operand,
        value: Operand,
        stated: MemoryAccess,
    ) -> Result<Operand> {
        use RmwOp::*;
        ensure!(stated.ordering >= Ordering::Monotonic, "atomicrmw must be at least monotonic");
        let types = &self.buffers.context.types;
        let ty = match rmw {
            Xchg => types.value(value.ty)?,
            FAdd | FSub | FMax | FMin | FMaximum | FMinimum => types.of_class(value.ty, Class::Float)?,
            _ => types.of_class(value.ty, Class::Int)?,
        };
        let mut place = self.place(value.ty, address, stated)?;
        place.access.rmw = rmw;
        let operands = [self.value(value)?, place.address];
        Ok(single(value.ty, self.function.push(place.inst(Op::AtomicRmw, ty, operands))))
    }

    /// The operands are the address, the expected value and the new one. `stated` has the ordering of success.
    pub fn compare_exchange(
        &mut self,
        [address, expected, new]: [Operand; 3],
        mut stated: MemoryAccess,
        failure: Ordering,
    ) -> Result<Operand> {
        ensure!(stated.ordering.min(failure) >= Ordering::Monotonic, "cmpxchg must be at least monotonic");
        stated.ordering = match (stated.ordering, failure) {
            (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
            (success, _) => success.max(failure),
        };
        let types = &mut self.buffers.context.types;
        let class = if types[new.ty].class == Class::Pointer { Class::Pointer } else { Class::Int };
        let ty = types.scalar_of_class(new.ty, class)?;
        types.expect(expected.ty, new.ty)?;
        let pair = types.intern(TypeKind::Struct { fields: [new.ty, TypeId::I1][..].into(), packed: false })?;
        let place = self.place(new.ty, address, stated)?;
        let [expected, new] = self.values([expected, new])?;
        let old = self.function.push(place.inst(Op::CmpXchg, ty, [expected, new, place.address]));
        let succeeded = self.compare(IntCond::Eq, old, expected);
        self.gather(pair, &[old, succeeded])
    }

    pub(super) fn compare(&mut self, condition: IntCond, left: Value, right: Value) -> Value {
        let ty = self.function.ty(left).as_bool();
        self.function.push(Inst::new(Op::ICmp, ty, [left, right]).with_aux(condition as u8))
    }

    pub fn fence(&mut self, ordering: Ordering, scope: u8) -> Result<()> {
        ensure!(ordering >= Ordering::Acquire, "a fence must acquire or release");
        let access = Access { ordering, scope, ..Access::PLAIN };
        self.function.push(Inst::new(Op::Fence, Type::VOID, []).with_imm(access.pack()));
        Ok(())
    }

    pub fn va_arg(&mut self, ty: TypeId, list: Operand) -> Result<Operand> {
        let types = &self.buffers.context.types;
        types.scalar_of_class(list.ty, Class::Pointer)?;
        if types[ty].class == Class::Aggregate {
            return Err(crate::Error::unsupported("va_arg of an aggregate"));
        }
        let (value, list) = (types.value(ty)?, self.value(list)?);
        Ok(single(ty, self.emit(Op::VaArg, value, [list])))
    }
}
