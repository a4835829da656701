//! Accesses, and casts between address spaces.

use lowr_codegen::Error;
use lowr_ir::{Access, Flags, Inst, IntCond, Op, Type, Value};

use super::origins::address_operand;
use super::{Preparer, Result};
use crate::abi::{self, space};
use crate::intrinsics::id;

fn is_segment(space: u32) -> bool {
    matches!(space, space::LOCAL | space::PRIVATE)
}

fn is_wide(space: u32) -> bool {
    matches!(space, space::FLAT | space::GLOBAL | space::CONSTANT) || space > space::STRIDED_BUFFER_POINTER
}

impl Preparer<'_> {
    pub(super) fn load(&mut self, ty: Type, space: u32, address: Value, align_log2: u32) -> Value {
        let flags = if space == space::CONSTANT { Flags::INVARIANT } else { Flags::empty() };
        self.reach(Inst::new(Op::Load, ty, [address]).with_flags(flags), space, align_log2)
    }

    pub(super) fn store(&mut self, value: Value, space: u32, address: Value, align_log2: u32) -> Value {
        self.reach(Inst::new(Op::Store, Type::VOID, [value, address]), space, align_log2)
    }

    pub(super) fn reach(&mut self, inst: Inst, address_space: u32, align_log2: u32) -> Value {
        self.function.push(inst.with_aux(align_log2 as u8).with_imm(Access { address_space, ..Access::PLAIN }.pack()))
    }

    pub(super) fn access(&mut self, inst: &Inst) -> Result<Value> {
        if let Some(slot) = self.arrays.holding(inst.args[address_operand(inst.op)]) {
            return Ok(self.access_lane(inst, slot));
        }
        if inst.access().address_space == space::BUFFER_POINTER {
            return self.access_buffer(inst);
        }
        let (mut new, mut access, index) = (self.mapped(inst), inst.access(), address_operand(inst.op));
        let (origin, stated) = (self.origins[inst.args[index]], access.address_space);
        (access.address_space, new.args[index]) = self.specific(stated, inst.args[index])?;
        if inst.has_effect() && inst.op != Op::Load && access.address_space == space::CONSTANT {
            access.address_space = space::GLOBAL;
        }
        match inst.op {
            Op::MemCopy | Op::MemMove => {
                let (from, source) = self.specific(stated, inst.args[1])?;
                let spaces = [from, access.address_space];
                if inst.op == Op::MemMove && from != spaces[1] && spaces.contains(&space::FLAT) {
                    // Only flat addresses can tell which way to copy.
                    (new, access) = (self.mapped(inst), inst.access());
                } else if from != spaces[1] {
                    new.op = if spaces.into_iter().any(is_segment) { Op::MemCopy } else { inst.op };
                    (new.args[1], access.source_space) = (source, Some(from as u8));
                } else {
                    new.args[1] = source;
                }
                new.flags |= Flags::INLINE;
            }
            Op::MemSet => new.flags |= Flags::INLINE,
            _ => access.object = origin.object,
        }
        if inst.op == Op::Load {
            let is_plain = !inst.flags.contains(Flags::VOLATILE);
            let is_constant = access.address_space == space::CONSTANT || self.origins.is_constant(origin);
            let is_unwritten = self.written & origin.mask() == 0 || inst.flags.contains(Flags::UNCLOBBERED);
            let is_global = access.address_space == space::GLOBAL && self.interface.convention.is_entry();
            new.flags.set(Flags::UNCLOBBERED, is_plain && is_unwritten && is_global);
            new.flags.set(Flags::INVARIANT, is_plain && is_constant || inst.flags.contains(Flags::INVARIANT));
        }
        self.push_scoped(new, access)
    }

    /// The narrowest address space that an address of the source is known to be in, and the address there.
    fn specific(&mut self, stated: u32, old: Value) -> Result<(u32, Value)> {
        let known = self.origins[old].space();
        Ok(match stated {
            space::FLAT if is_segment(known) => (known, self.segment_address(old)),
            space::FLAT => (known, self.value(old)),
            space::CONSTANT_32_BIT => {
                let low = self.value(old);
                (space::CONSTANT, self.widen_constant_address(low))
            }
            space::BUFFER_RESOURCE | space::STRIDED_BUFFER_POINTER => {
                return Err(Error::Unsupported(format!("loads and stores in address space {stated}")));
            }
            _ if stated > space::STRIDED_BUFFER_POINTER => (space::GLOBAL, self.value(old)),
            _ => (stated, self.value(old)),
        })
    }

    /// The low half of a flat pointer of the source, as an address in LDS or the stack.
    fn segment_address(&mut self, old: Value) -> Value {
        if self.segment_addresses[old.index()].is_some() {
            return self.segment_addresses[old.index()];
        }
        let flat = self.value(old);
        self.emit(Op::Trunc, self.function.ty(flat).with_int_bits(32), [flat])
    }

    /// Repeats a sum or a choice of such flat pointers in 32 bits. Whichever of the two is not used dies later.
    #[inline]
    pub(super) fn follow_in_segment(&mut self, value: Value, inst: &Inst) {
        if inst.ty != Type::I64 || !is_segment(self.origins[value].space()) {
            return;
        }
        let args = inst.args;
        self.segment_addresses[value.index()] = if inst.op == Op::Select {
            let operands = [self.value(args[0]), self.segment_address(args[1]), self.segment_address(args[2])];
            self.emit(Op::Select, Type::I32, operands)
        } else {
            let operands = [self.segment_address(args[0]), self.segment_address(args[1])];
            self.function.push(Inst::new(Op::Add, Type::I32, operands).with_flags(inst.flags))
        };
    }

    pub(super) fn cast(&mut self, value: Value, inst: &Inst) -> Result<Value> {
        let (from, to, ty) = (inst.imm as u32, (inst.imm >> 32) as u32, inst.ty);
        let (old, pointer) = (inst.args[0], self.value(inst.args[0]));
        Ok(match (from, to) {
            _ if is_wide(from) && is_wide(to) => pointer,
            (space::CONSTANT_32_BIT, _) if is_wide(to) => self.widen_constant_address(pointer),
            (_, space::CONSTANT_32_BIT) if is_wide(from) => self.emit(Op::Trunc, ty, [pointer]),
            (space::FLAT, _) if is_segment(to) => {
                let low = self.segment_address(old);
                let is_twin = self.origins[old].space() == to && self.segment_addresses[old.index()].is_some();
                if is_twin { low } else { self.keep_null(pointer, 0, low) }
            }
            (_, space::FLAT) if is_segment(from) => {
                self.segment_addresses[value.index()] = pointer;
                let aperture = self.aperture(from);
                let flat = self.join_halves(pointer, aperture);
                let is_object = matches!(self.source[old].op, Op::Slot | Op::Global | Op::DynAlloca);
                if is_object { flat } else { self.keep_null(pointer, u64::MAX, flat) }
            }
            (space::BUFFER_RESOURCE, space::BUFFER_POINTER) => {
                let wide = self.emit(Op::ZExt, ty, [pointer]);
                self.with_constant(Op::Shl, wide, 32)
            }
            _ if from.max(to) >= space::BUFFER_POINTER => {
                return Err(Error::Unsupported(format!("a cast from address space {from} to {to}")));
            }
            // The two spaces have no address in common.
            _ => self.emit(Op::Undef, ty, []),
        })
    }

    /// Gives `converted`, or the other space's null if `pointer` is `null`.
    fn keep_null(&mut self, pointer: Value, null: u64, converted: Value) -> Value {
        let (from, to) = (self.function.ty(pointer), self.function.ty(converted));
        let nulls = [self.constant(from, null), self.constant(to, !null)];
        let test = Inst::new(Op::ICmp, from.as_bool(), [pointer, nulls[0]]).with_aux(IntCond::Ne as u8);
        let is_valid = self.function.push(test);
        self.emit(Op::Select, to, [is_valid, converted, nulls[1]])
    }

    fn widen_constant_address(&mut self, low: Value) -> Value {
        let high = abi::number(self.attributes, "amdgpu-32bit-address-high-bits").unwrap_or(0);
        let high = self.constant(Type::I32, high.into());
        self.join_halves(low, high)
    }

    /// `low` may be a vector.
    fn join_halves(&mut self, low: Value, high: Value) -> Value {
        let ty = self.function.ty(low).with_int_bits(64);
        if !ty.is_vector() {
            let pair = self.build_vector(&[low, high]);
            return self.bitcast(pair, ty);
        }
        let high = self.emit(Op::ZExt, Type::I64, [high]);
        let high = self.with_constant(Op::Shl, high, 32);
        let halves = [self.emit(Op::ZExt, ty, [low]), self.emit(Op::Splat, ty, [high])];
        self.emit(Op::Or, ty, halves)
    }

    /// The stack pointer is one for the wave, so it moves by the largest size that any lane asks for.
    pub(super) fn allocate(&mut self, inst: &Inst) -> Value {
        let mut size = self.value(inst.args[0]);
        if self.function[size].op != Op::Const {
            let strategy = self.constant(Type::I32, 0);
            size = self.own_intrinsic(Op::Intrinsic, inst.ty, id::WAVE_REDUCE_UMAX, &[size, strategy]);
            self.function[size].flags = Flags::CONVERGENT;
        }
        self.function.push(Inst::new(Op::DynAlloca, inst.ty, [size]).with_aux(inst.aux))
    }

    /// A `va_list` holds the address on the stack of the next argument.
    pub(super) fn variadic(&mut self, inst: &Inst) -> Value {
        let new = self.mapped(inst);
        let space = if self.function.ty(new.args[0]) == Type::I32 { space::PRIVATE } else { space::FLAT };
        let next = match inst.op {
            Op::VaStart if self.given.variadic.is_some() => self.given.variadic,
            Op::VaStart => self.emit(Op::Undef, Type::I32, []),
            _ => self.load(Type::I32, space, new.args[usize::from(inst.op == Op::VaCopy)], 2),
        };
        if inst.op != Op::VaArg {
            return self.store(next, space, new.args[0], 2);
        }
        let following = self.offset(next, super::parts::size_in_memory(inst.ty).next_multiple_of(4));
        self.store(following, space, new.args[0], 2);
        self.load(inst.ty, space::PRIVATE, next, 2)
    }
}
