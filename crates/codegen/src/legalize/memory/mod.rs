//! Addresses, stack slots, and the operations on memory.

mod access;
mod atomic;
mod moves;

use lowr_ir::{Access, Flags, Inst, Op, SlotId, Type, Value};

pub use access::{load, store};
pub use atomic::{atomic_as_int, exchange_within_word, update_in_loop, updated};
pub use moves::move_inline;

use super::{High, Rewriter};

/// Where and how memory is accessed.
#[derive(Clone, Copy)]
pub struct Place {
    pub address: Value,
    pub align_log2: u8,
    flags: Flags,
    access: Access,
}

impl Place {
    /// A plain access with the alignment, flags and address space of `inst`.
    pub fn like(inst: &Inst, address: Value) -> Self {
        let Access { address_space, object, .. } = inst.access();
        let access = Access { address_space, object, ..Access::PLAIN };
        Self { address, align_log2: inst.aux, flags: inst.flags, access }
    }

    /// As `like`, for what a copy reads.
    fn source_of(inst: &Inst, address: Value) -> Self {
        let mut place = Self::like(inst, address);
        place.access.address_space = inst.access().source_space.map_or(place.access.address_space, u32::from);
        place
    }

    fn on_stack(cx: &Rewriter, address: Value, ty: Type) -> Self {
        let access = Access { address_space: cx.rules.stack_space, ..Access::PLAIN };
        Self { address, align_log2: natural_align_log2(ty), flags: Flags::empty(), access }
    }

    /// The place at an address that is some multiple of `stride` away.
    pub fn moved_to(self, address: Value, stride: u64) -> Self {
        Self { address, align_log2: self.align_log2.min(stride.trailing_zeros() as u8), ..self }
    }

    pub fn plus(self, cx: &mut Rewriter, bytes: u64) -> Self {
        self.moved_to(cx.offset(self.address, bytes), bytes)
    }

    /// The place of a lane of a vector whose bits up to there are whole bytes.
    pub fn at_lane(self, cx: &mut Rewriter, ty: Type, lane: u32) -> Self {
        let bytes = u64::from(lane) * u64::from(ty.bits()) / 8;
        if !ty.is_scalable() || lane == 0 {
            return self.plus(cx, bytes);
        }
        let vscale = cx.build(Inst::new(Op::VScale, cx.ty(self.address), []));
        self.moved_to(cx.index(self.address, vscale, bytes), bytes)
    }

    fn access(self, cx: &mut Rewriter, inst: Inst) -> Value {
        cx.build(inst.with_aux(self.align_log2).with_flags(self.flags).with_imm(self.access.pack()))
    }

    pub fn load(self, cx: &mut Rewriter, ty: Type) -> Value {
        self.access(cx, Inst::new(Op::Load, ty, [self.address]))
    }

    pub fn store(self, cx: &mut Rewriter, value: Value) -> Value {
        self.access(cx, Inst::new(Op::Store, Type::VOID, [value, self.address]))
    }
}

/// At most that of the stack, so that no frame is realigned for a temporary.
fn natural_align_log2(ty: Type) -> u8 {
    ty.store_bytes().trailing_zeros().min(4) as u8
}

/// The stack slots that a function's expansions share.
#[derive(Default)]
pub(super) struct Scratch {
    slots: Vec<SlotId>,
    taken: usize,
}

impl Scratch {
    pub fn clear(&mut self) {
        self.slots.clear();
        self.release();
    }

    pub fn release(&mut self) {
        self.taken = 0;
    }
}

impl Rewriter<'_> {
    /// The address of a slot that is aligned for `ty`. It serves until the next instruction of the source.
    pub fn stack_slot(&mut self, size: u64, ty: Type) -> Value {
        let Scratch { slots, taken } = &mut self.state.scratch;
        if *taken == slots.len() {
            slots.push(self.function.create_slot(0, 0));
        }
        let slot = slots[*taken];
        *taken += 1;
        let room = &mut self.function.pools.slots[slot.index()];
        (room.size, room.align_log2) = (room.size.max(size), room.align_log2.max(natural_align_log2(ty)));
        self.floating(Inst::new(Op::Slot, self.rules.stack_pointer, []).with_raw(slot.0))
    }

    /// The address of a slot that holds the value.
    pub fn spill(&mut self, value: Value) -> Value {
        let slot = self.stack_slot(self.ty(value).store_bytes(), self.ty(value));
        self.store_aligned(value, slot);
        slot
    }

    pub fn load_aligned(&mut self, ty: Type, address: Value) -> Value {
        Place::on_stack(self, address, ty).load(self, ty)
    }

    pub fn store_aligned(&mut self, value: Value, address: Value) {
        Place::on_stack(self, address, self.ty(value)).store(self, value);
    }

    fn add_to_address(&mut self, address: Value, distance: Value) -> Value {
        self.build(Inst::new(Op::Add, self.ty(address), [address, distance]).with_flags(Flags::POINTER))
    }

    pub fn offset(&mut self, address: Value, bytes: u64) -> Value {
        let inst = self.look(address);
        let (base, earlier) = match inst.op {
            _ if bytes == 0 => return address,
            Op::Slot | Op::Global => return self.floating(inst.with_imm(inst.imm.wrapping_add(bytes))),
            Op::Add => self.small(inst.args[1]).map_or((address, 0), |earlier| (inst.args[0], earlier)),
            _ => (address, 0),
        };
        let distance = self.constant(inst.ty, earlier.wrapping_add(bytes));
        self.add_to_address(base, distance)
    }

    /// The address of element `index`, which is unsigned.
    pub fn index(&mut self, base: Value, index: Value, stride: u64) -> Value {
        let index = self.resize(index, self.ty(base), High::ZERO);
        let distance = self.op_with(Op::Mul, index, stride);
        self.add_to_address(base, distance)
    }
}
