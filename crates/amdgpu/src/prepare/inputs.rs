//! The ids and pointers that the hardware or a caller provides.

use lowr_codegen::Error;
use lowr_ir::{Inst, IntCond, Op, Type, Value};

use super::{Preparer, Query, Result};
use crate::Os;
use crate::abi::{Inputs, RETURN_ADDRESS, space};
use crate::features::{Features, Generation};
use crate::isa::reg;

/// The inputs that a call passes in SGPRs, each with its first register.
pub const PASSED: [(Inputs, u16, Type); 8] = [
    (Inputs::DISPATCH, 4, Type::I64),
    (Inputs::QUEUE, 6, Type::I64),
    (Inputs::IMPLICIT_ARGUMENTS, 8, Type::I64),
    (Inputs::DISPATCH_ID, 10, Type::I64),
    (Inputs::GROUP_X, 12, Type::I32),
    (Inputs::GROUP_Y, 13, Type::I32),
    (Inputs::GROUP_Z, 14, Type::I32),
    (Inputs::KERNEL_ID, 15, Type::I32),
];

/// A call passes the three ids of the work-item in this register, ten bits each.
pub const PASSED_ITEMS: u16 = reg::V0 + 31;
const ID_BITS: u32 = 10;

/// The entry parameters that hold inputs. Those that the function does not have are `Value::NONE`.
#[derive(Default)]
pub struct Given {
    /// For each bit of `Inputs`.
    inputs: [Value; 13],
    packed_items: Value,
    /// ttmp7, ttmp8 and ttmp9.
    temporaries: [Value; 3],
    /// The bases of LDS and of the stack.
    apertures: [Value; 2],
    pub implicit_buffer: Value,
    /// The address of the unnamed arguments.
    pub variadic: Value,
    pub return_address: Value,
}

impl std::ops::Index<Inputs> for Given {
    type Output = Value;

    fn index(&self, input: Inputs) -> &Value {
        &self.inputs[input.bits().ilog2() as usize]
    }
}

impl Preparer<'_> {
    fn give(&mut self, input: Inputs, ty: Type, register: u16, leading_zeros: u8) {
        self.given.inputs[input.bits().ilog2() as usize] = self.param(ty, register, leading_zeros);
    }

    fn has_architected_ids(&self) -> bool {
        self.subtarget.chip.has(Features::ARCHITECTED_SGPRS)
    }

    /// How many bits the work-item's id can have on an axis.
    fn item_bits(&self, axis: usize) -> u32 {
        let required = self.function.header.as_ref().and_then(|header| header.dimensions("reqd_work_group_size"));
        let size = required.map_or(self.interface.group_size, |sizes| sizes[axis].clamp(1, 1 << ID_BITS));
        size.next_power_of_two().ilog2()
    }

    /// The parameters for the registers that any function can read.
    pub(super) fn receive_sources(&mut self) {
        if self.needs.reads_return_address && !self.interface.convention.is_entry() {
            self.given.return_address = self.param(Type::I64, RETURN_ADDRESS, 0);
        }
        if self.has_architected_ids() {
            self.given.temporaries = [7, 8, 9].map(|number| self.param(Type::I32, reg::TTMP0 + number, 0));
        }
        if self.subtarget.chip.generation >= Generation::Gfx9 {
            self.given.apertures = [reg::SHARED_BASE, reg::PRIVATE_BASE].map(|base| self.param(Type::I64, base, 0));
        }
    }

    pub(super) fn receive_from_caller(&mut self) {
        for (input, register, ty) in self.passed(self.interface.inputs) {
            self.give(input, ty, register, 0);
        }
        if Inputs::ITEMS.iter().any(|&item| self.interface.inputs.contains(item)) {
            self.given.packed_items = self.param(Type::I32, PASSED_ITEMS, 0);
        }
    }

    /// The rows of `PASSED` for `inputs`.
    pub(super) fn passed(&self, inputs: Inputs) -> impl Iterator<Item = (Inputs, u16, Type)> + use<> {
        let groups = Inputs::from_iter(Inputs::GROUPS);
        let inputs = if self.has_architected_ids() { inputs - groups } else { inputs };
        PASSED.into_iter().filter(move |row| inputs.contains(row.0))
    }

    /// Assigns a kernel's user SGPRs, in the order that the hardware fills them.
    pub(super) fn receive_user_sgprs(&mut self) {
        let (chip, has_descriptor) = (&self.subtarget.chip, matches!(self.subtarget.os, Os::Hsa | Os::Mesa));
        let uses_flat_scratch = self.subtarget.uses_flat_scratch();
        let interface = &mut *self.interface;
        interface.has_scratch_resource = has_descriptor && !uses_flat_scratch;
        interface.inputs |= Inputs::GROUP_X | Inputs::ITEM_X;
        if !has_descriptor {
            interface.inputs -= Inputs::DISPATCH | Inputs::QUEUE;
        }
        let needs_flat_scratch = uses_flat_scratch || has_descriptor && interface.inputs.contains(Inputs::FLAT_SCRATCH);
        let is_initialized = chip.generation >= Generation::Gfx7 && !chip.has(Features::ARCHITECTED_FLAT_SCRATCH);
        interface.inputs.set(Inputs::FLAT_SCRATCH, needs_flat_scratch && is_initialized);

        let mut next = if interface.has_scratch_resource { 4 } else { 0 };
        for input in [Inputs::DISPATCH, Inputs::QUEUE, Inputs::ARGUMENTS, Inputs::DISPATCH_ID, Inputs::FLAT_SCRATCH] {
            match input {
                _ if !self.interface.inputs.contains(input) => continue,
                Inputs::FLAT_SCRATCH if self.subtarget.os == Os::Pal => continue,
                Inputs::FLAT_SCRATCH => self.interface.flat_scratch_init = Some(next),
                _ => self.give(input, Type::I64, next, 0),
            }
            if input == Inputs::ARGUMENTS {
                self.interface.segment_pointer = Some(next);
            }
            next += 2;
        }
        self.interface.user_sgprs = next;
    }

    /// The same for the registers that follow them.
    pub(super) fn receive_system_registers(&mut self) {
        let chip = self.subtarget.chip;
        let groups = Inputs::GROUPS.into_iter().filter(|&group| self.interface.inputs.contains(group));
        let groups: smallvec::SmallVec<[Inputs; 3]> = groups.filter(|_| !self.has_architected_ids()).collect();
        if chip.has(Features::USER_SGPR_INIT16_BUG) && !chip.is_wave64() {
            self.interface.user_sgprs = self.interface.user_sgprs.max(16 - groups.len() as u16);
        }
        let mut next = self.interface.user_sgprs;
        for group in groups {
            self.give(group, Type::I32, next, 0);
            next += 1;
        }
        self.interface.entry_sgprs = next;
        self.interface.wave_offset = (!chip.has(Features::ARCHITECTED_FLAT_SCRATCH)).then_some(next);

        let is_wanted =
            |&axis: &usize| self.interface.inputs.contains(Inputs::ITEMS[axis]) && self.item_bits(axis) != 0;
        let last = (1..3).rfind(is_wanted).unwrap_or(0);
        (0..3).for_each(|axis| self.interface.inputs.set(Inputs::ITEMS[axis], axis <= last));
        if chip.has(Features::PACKED_TID) {
            let leading_zeros = 32 - ID_BITS * last as u32 - self.item_bits(last);
            self.given.packed_items = self.param(Type::I32, reg::V0, leading_zeros as u8);
            self.interface.entry_vgprs = 1;
        } else {
            for axis in 0..=last {
                self.give(Inputs::ITEMS[axis], Type::I32, reg::V0 + axis as u16, 32 - self.item_bits(axis) as u8);
            }
            self.interface.entry_vgprs = last as u16 + 1;
        }
    }

    /// One of the inputs, or `Value::NONE` if the function does not have it.
    pub(super) fn input(&mut self, input: Inputs) -> Value {
        let (segment, [ids, _, x]) = (self.given[Inputs::ARGUMENTS], self.given.temporaries);
        match input {
            Inputs::IMPLICIT_ARGUMENTS if segment.is_some() => {
                self.offset(segment, self.interface.segment.implicit_offset.into())
            }
            Inputs::GROUP_X if x.is_some() => x,
            // The hardware clears the high half unless the kernel asks for it.
            Inputs::GROUP_Y if x.is_some() && self.is_kernel_without(Inputs::GROUP_Z) => ids,
            Inputs::GROUP_Y if x.is_some() => self.with_constant(Op::And, ids, 0xffff),
            Inputs::GROUP_Z if x.is_some() => self.with_constant(Op::LShr, ids, 16),
            _ => self.given[input],
        }
    }

    fn is_kernel_without(&self, input: Inputs) -> bool {
        self.interface.convention.is_kernel() && !self.interface.inputs.contains(input)
    }

    fn item(&mut self, axis: usize) -> Value {
        let (bits, packed) = (self.item_bits(axis), self.given.packed_items);
        if bits == 0 {
            return self.constant(Type::I32, 0);
        }
        if packed.is_none() {
            return self.given[Inputs::ITEMS[axis]];
        }
        let shifted = self.shifted(Op::LShr, packed, u64::from(ID_BITS) * axis as u64);
        let is_highest = self.is_kernel_without(Inputs::ITEMS.get(axis + 1).copied().unwrap_or(Inputs::all()));
        if is_highest { shifted } else { self.with_constant(Op::And, shifted, (1 << bits) - 1) }
    }

    /// The ids among `wanted`, as a call passes them.
    pub(super) fn packed_items(&mut self, wanted: Inputs) -> Value {
        let mut packed = Value::NONE;
        for axis in (0..3).filter(|&axis| wanted.contains(Inputs::ITEMS[axis])) {
            if self.given.packed_items.is_some() {
                return self.given.packed_items;
            }
            let id = self.item(axis);
            if id.is_some() {
                let id = self.shifted(Op::Shl, id, u64::from(ID_BITS) * axis as u64);
                packed = if packed.is_some() { self.emit(Op::Or, Type::I32, [packed, id]) } else { id };
            }
        }
        packed
    }

    /// The high half of the flat addresses of LDS or of the stack.
    pub(super) fn aperture(&mut self, segment: u32) -> Value {
        let is_private = segment == space::PRIVATE;
        let base = self.given.apertures[usize::from(is_private)];
        if base.is_some() {
            return self.high_half(base);
        }
        let (table, offset) = match self.subtarget.os == Os::Hsa && self.subtarget.object_version >= 5 {
            true => (self.input(Inputs::IMPLICIT_ARGUMENTS), if is_private { 192 } else { 196 }),
            false => (self.input(Inputs::QUEUE), if is_private { 68 } else { 64 }),
        };
        if table.is_none() {
            return self.emit(Op::Undef, Type::I32, []);
        }
        let address = self.offset(table, offset);
        self.load(Type::I32, space::CONSTANT, address, 2)
    }

    pub(super) fn high_half(&mut self, value: Value) -> Value {
        let halves = self.bitcast(value, Type::I32.vector(2));
        self.extract(halves, 1)
    }

    pub(super) fn query(&mut self, query: Query, inst: &Inst) -> Result<Value> {
        let (os, is_kernel) = (self.subtarget.os, self.interface.convention.is_kernel());
        let refuse = |what: &str| Err(Error::Invalid(format!("this triple and convention have no {what}")));
        let value = match query {
            Query::Item(axis) => self.item(axis),
            Query::Group(axis) => self.input(Inputs::GROUPS[axis]),
            Query::Dispatch | Query::Queue if !matches!(os, Os::Hsa | Os::Mesa) => {
                return refuse("dispatch packet or queue");
            }
            Query::Dispatch => self.input(Inputs::DISPATCH),
            Query::Queue => self.input(Inputs::QUEUE),
            Query::Arguments if is_kernel => self.input(Inputs::ARGUMENTS),
            Query::Arguments => self.constant(Type::I64, 0),
            Query::ImplicitArguments => self.input(Inputs::IMPLICIT_ARGUMENTS),
            Query::DispatchId => self.input(Inputs::DISPATCH_ID),
            Query::KernelId => self.input(Inputs::KERNEL_ID),
            Query::WaveId if self.has_architected_ids() => {
                let shifted = self.with_constant(Op::LShr, self.given.temporaries[1], 25);
                self.with_constant(Op::And, shifted, 31)
            }
            Query::WaveId => return Err(Error::Invalid("llvm.amdgcn.wave.id needs gfx12".into())),
            Query::ImplicitBuffer if self.given.implicit_buffer.is_none() => return refuse("implicit buffer"),
            Query::ImplicitBuffer => self.given.implicit_buffer,
            Query::StaticLdsBytes => self.constant(Type::I32, self.interface.lds_bytes.into()),
            Query::WaveSize => self.constant(Type::I32, self.subtarget.chip.wave_size().into()),
            Query::IsShared => self.points_into(space::LOCAL, self.source.operands(inst)[0]),
            Query::IsPrivate => self.points_into(space::PRIVATE, self.source.operands(inst)[0]),
            Query::Grid(_) if os == Os::Hsa || !is_kernel => return refuse("llvm.r600.read intrinsics"),
            Query::Grid(dword) => self.segment_field(Type::I32, 4 * dword),
        };
        Ok(if value.is_some() { value } else { self.emit(Op::Undef, inst.ty, []) })
    }

    fn points_into(&mut self, segment: u32, old: Value) -> Value {
        if matches!(self.origins[old].space(), space::GLOBAL | space::CONSTANT) {
            return self.constant(Type::I1, 0);
        }
        let pointer = self.value(old);
        let halves = [self.high_half(pointer), self.aperture(segment)];
        self.function.push(Inst::new(Op::ICmp, Type::I1, halves).with_aux(IntCond::Eq as u8))
    }
}
