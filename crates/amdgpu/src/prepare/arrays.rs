//! Small arrays on the stack with variable indices.
//!
//! Each access becomes one of the whole array as a vector, and of a lane of that. `combine` then keeps it in registers.

use lowr_codegen::analysis::refill;
use lowr_ir::{Cfg, Flags, Function, Inst, Op, SlotId, Type, Value};

use super::Preparer;
use super::origins::address_operand;
use crate::abi::space;

/// A variable index costs two instructions for each lane.
const MOST_BYTES: u64 = 64;

#[derive(Clone, Copy, Default)]
struct Array {
    /// The size of every access, once there is one.
    bytes: u64,
    is_indexed: bool,
    escapes: bool,
}

#[derive(Default)]
pub struct Arrays {
    slots: Vec<Array>,
    /// For each value, the slot that it points into. Empty if no slot is to become a vector.
    roots: Vec<SlotId>,
}

impl Arrays {
    pub fn find(&mut self, function: &Function, cfg: &Cfg, optimizes: bool) {
        self.roots.clear();
        if !optimizes || function.pools.slots.is_empty() {
            return;
        }
        refill(&mut self.slots, function.pools.slots.len(), Array::default());
        self.roots.extend(
            function.insts.iter().map(|inst| if inst.op == Op::Slot { SlotId(inst.raw()) } else { SlotId::NONE }),
        );
        for &block in cfg.order() {
            function.values(block).for_each(|value| self.note(function, value));
            function
                .edges_of(block)
                .iter()
                .flat_map(|edge| function.edge_args(edge))
                .for_each(|&value| self.escape(value));
        }
        for (array, slot) in self.slots.iter_mut().zip(&function.pools.slots) {
            let is_whole = slot.size.is_multiple_of(array.bytes) && 1 << slot.align_log2 >= array.bytes;
            array.escapes |= !array.is_indexed || !is_whole || !(2 * array.bytes..=MOST_BYTES).contains(&slot.size);
        }
    }

    fn escape(&mut self, value: Value) {
        if let Some(array) = self.slots.get_mut(self.roots[value.index()].index()) {
            array.escapes = true;
        }
    }

    fn note(&mut self, function: &Function, value: Value) {
        let inst = &function[value];
        let is_step = inst.op == Op::Add && inst.flags.contains(Flags::POINTER);
        let address = (is_step || matches!(inst.op, Op::Load | Op::Store)).then(|| address_operand(inst.op));
        for (index, &operand) in function.operands(inst).iter().enumerate() {
            let root = self.roots[operand.index()];
            let Some(array) = self.slots.get_mut(root.index()) else { continue };
            if address != Some(index) {
                array.escapes = true;
            } else if is_step {
                (self.roots[value.index()], array.is_indexed) = (root, true);
            } else {
                let bits = if inst.op == Op::Load { inst.ty } else { function.ty(inst.args[0]) }.total_bits();
                let is_like_others = [0, bits / 8].contains(&std::mem::replace(&mut array.bytes, bits / 8));
                let is_plain = !inst.flags.contains(Flags::VOLATILE) && inst.access().address_space == space::PRIVATE;
                array.escapes |= !(matches!(bits, 32 | 64) && inst.align() >= bits / 8 && is_like_others && is_plain);
            }
        }
    }

    /// The slot that an address points into, if that becomes a vector.
    #[inline]
    pub fn holding(&self, address: Value) -> Option<SlotId> {
        self.roots.get(address.index()).copied().filter(|root| root.is_some() && !self.slots[root.index()].escapes)
    }
}

impl Preparer<'_> {
    /// The addresses in such a slot have become offsets from its start.
    pub(super) fn access_lane(&mut self, inst: &Inst, slot: SlotId) -> Value {
        let (new, bytes) = (self.mapped(inst), self.arrays.slots[slot.index()].bytes);
        let (lane, lanes) = (Type::int(8 * bytes as u32), self.function.pools.slots[slot.index()].size / bytes);
        let index = self.shifted(Op::LShr, new.args[address_operand(inst.op)], bytes.ilog2().into());
        let start = self.function.push(Inst::new(Op::Slot, Type::I32, []).with_raw(slot.0));
        let whole = self.load(lane.vector(lanes as u32), space::PRIVATE, start, bytes.ilog2());
        if inst.op == Op::Load {
            let element = self.emit(Op::Extract, lane, [whole, index]);
            return self.bitcast(element, inst.ty);
        }
        let element = self.bitcast(new.args[0], lane);
        let changed = self.emit(Op::Insert, self.function.ty(whole), [whole, element, index]);
        self.store(changed, space::PRIVATE, start, bytes.ilog2())
    }
}
