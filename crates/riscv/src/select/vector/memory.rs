//! Loads and stores: whole, masked, strided, indexed, packed and in segments.

use lowr_codegen::mir::{Anchor, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Flags, Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::{Count, Input, Lanes, Made, Predicate};
use crate::isa::Opcode::{self, *};
use crate::registers::CLASSES;
use crate::select::Selector;
use crate::select::address::Address;
use crate::select::operand::Arg;
use crate::select::rvv::{Length, Source, VectorOp};

/// How far after a load the instructions may be that take it apart.
const FIELD_WINDOW: u32 = 96;

/// The families for consecutive, strided and indexed elements.
const LOADS: [Opcode; 3] = [VLE8_V, VLSE8_V, VLUXEI8_V];
const STORES: [Opcode; 3] = [VSE8_V, VSSE8_V, VSOXEI8_V];

impl Selector<'_> {
    /// What a store writes. A mask need not go by way of a scalar.
    #[inline]
    pub(super) fn stored(&self, store: &Inst) -> Value {
        let (value, inst) = (store.args[0], self.look(store.args[0]));
        if inst.op != Op::Extract || self.look(inst.args[0]).op != Op::Bitcast || !self.once(value) {
            return value;
        }
        let mask = self.look(inst.args[0]).args[0];
        if self.ty(mask) == Type::I1.vector(inst.ty.bits()) { mask } else { value }
    }

    pub(super) fn store_lanes(&mut self, root: &Inst) {
        let ([_, address, mask], value) = (root.args, self.stored(root));
        let (stored, ty) = (self.look(value), self.ty(value));
        if stored.op == Op::Interleave && self.once(value) && matches!(root.op, Op::Store | Op::MaskedStore) {
            let parts = self.selection.function.operands(stored);
            if let Some(count) = self.count_of_groups(mask, parts.len() as u32) {
                return self.lanes(self.ty(parts[0]), count).store_fields(parts, address.into());
            }
        }
        if root.op == Op::Store && self.is_whole_registers(ty) {
            let (vreg, address) = (self.lanes(ty, Count::Whole).read(value), self.address(address));
            return self.store_whole_vector(address, vreg, ty);
        }
        let mut whole = self.lanes(ty, Count::Whole);
        let Predicate { mask: own_mask, count } = if mask.is_some() { whole.predicate(mask) } else { Predicate::ALL };
        let mut lanes = whole.within(count);
        let mut vreg = lanes.read(value);
        if let (Op::CompressStore, Some(own_mask)) = (root.op, own_mask) {
            let selected = lanes.exact(own_mask);
            vreg = lanes.emit(VCOMPRESS_VM, ty, &[vreg.into(), selected.into()]);
            lanes.length = Length::Reg(lanes.emit(VCPOP_M, ty, &[selected.into()]));
        }
        let mut op = lanes.access(STORES, Some(vreg), address);
        op.mask = own_mask.filter(|_| root.op != Op::CompressStore).map_or(VReg::NONE, |mask| lanes.exact(mask));
        self.vector(op);
    }

    pub(super) fn is_whole_registers(&self, ty: Type) -> bool {
        self.fills_group(ty) && ty.bits() > 1 && ty.bits() >= self.shape(ty).ratio()
    }

    /// How many groups of `factor` lanes a mask enables, which may be none.
    fn count_of_groups(&self, mask: Value, factor: u32) -> Option<Count> {
        if mask.is_none() {
            return Some(Count::Whole);
        }
        let mut count = self.look(Some(self.look(mask)).filter(|mask| mask.op == Op::FirstLanes)?.args[0]);
        if count.op == Op::ZExt {
            count = self.look(count.args[0]);
        }
        let multiplier = match (count.op, count.flags.contains(Flags::NUW)) {
            (Op::Mul, true) => self.selection.function.constant(count.args[1])?,
            (Op::Shl, true) => 1 << self.selection.function.constant(count.args[1])?.min(63),
            _ => return None,
        };
        let groups = self.look(count.args[0]);
        let groups =
            if groups.op == Op::Trunc && groups.flags.contains(Flags::NUW) { groups.args[0] } else { count.args[0] };
        (multiplier == factor.into() && self.ty(groups) == self.word).then_some(Count::Value(groups))
    }

    /// The users of a load, if they all take it apart in the same way.
    fn fields_of(&self, load: Value) -> Option<(SmallVec<[Value; 8]>, Count)> {
        let (inst, function) = (self.look(load), self.selection.function);
        let is_plain = inst.op == Op::Load || inst.op == Op::MaskedLoad && self.look(inst.args[2]).op == Op::Undef;
        if !is_plain || inst.has_effect() || !self.selection.is_in_block(load) {
            return None;
        }
        let near = (load.0 + 1..function.terminator(self.selection.block).0.min(load.0 + FIELD_WINDOW)).map(Value);
        let is_user = |&user: &Value| {
            function[user].op == Op::Deinterleave
                && function[user].args[0] == load
                && self.selection.use_count(user) != 0
        };
        let users: SmallVec<[Value; 8]> = near.filter(is_user).collect();
        let ty = self.ty(*users.first()?);
        let is_uniform =
            users.len() == self.selection.use_count(load).into() && users.iter().all(|&user| self.ty(user) == ty);
        Some((users, self.count_of_groups(inst.args[1], inst.ty.lanes() / ty.lanes()).filter(|_| is_uniform)?))
    }

    pub(super) fn is_loaded_apart(&self, load: Value) -> bool {
        self.fields_of(load).is_some()
    }

    /// Defines the fields of a load instead of the load, if that is all that its users want.
    pub(super) fn load_fields(&mut self, load: Value) -> bool {
        let is_shared = self.need(load).count.is_some();
        let Some((users, count)) = (!is_shared).then(|| self.fields_of(load)).flatten() else { return false };
        let (inst, ty) = (self.look(load), self.ty(users[0]));
        let (factor, address) = (inst.ty.lanes() / ty.lanes(), Arg::Value(inst.args[0]));
        let fits = factor * self.shape(ty).registers() <= 8;
        let mut lanes = self.lanes(ty, count);
        let op = lanes.machine(VLE8_V.accessing(ty.bits(), factor as usize), ty, &[address.into()]);
        let fields = (fits && users.len() > 1).then(|| lanes.selector.segments(op, factor as usize, &[], 0));
        for user in users {
            let field = lanes.look(user).imm as u32;
            let vreg = fields.as_ref().map(|fields| fields[field as usize]).unwrap_or_else(|| {
                let op = lanes.strided_field(LOADS, None, address, field, factor);
                lanes.selector.vector(op)
            });
            lanes.selector.selection.define(user, vreg);
        }
        true
    }
}

impl Lanes<'_, '_> {
    pub(super) fn load(&mut self, address: Value) -> Made {
        if self.count == Count::Whole && self.selector.is_whole_registers(self.ty) {
            let address = self.selector.address(address);
            return self.selector.load_whole_vector(address, self.ty).into();
        }
        let mut op = self.access(LOADS, None, address);
        if let (Count::Constant(lanes @ 1..), false) = (self.count, self.ty.is_scalable()) {
            op.shape = self.selector.shape(self.ty.vector(lanes));
        }
        op.into()
    }

    pub(super) fn masked_load(&mut self, address: Value, mask: Value, other: Value) -> VectorOp {
        let Predicate { mask, count } = self.predicate(mask);
        let mut inner = self.within(count);
        let op = inner.access(LOADS, None, address);
        inner.keeping(op, mask, count != Count::Whole, other)
    }

    pub(super) fn expanding_load(&mut self, address: Value, mask: Value, other: Value) -> VectorOp {
        let (ty, selected) = (self.ty, self.exact(mask));
        let mut packed = self.access(LOADS, None, address);
        packed.length = Length::Reg(self.emit(VCPOP_M, ty, &[selected.into()]));
        let is_own_width = ty.bits() > 8 || !ty.is_scalable() && ty.lanes() <= 256;
        let packed = self.selector.vector(packed);
        let indices = self.emit(VIOTA_M, if is_own_width { ty } else { ty.with_int_bits(16) }, &[selected.into()]);
        let op = self.machine(
            if is_own_width { VRGATHER_VV } else { VRGATHEREI16_VV },
            ty,
            &[packed.into(), indices.into()],
        );
        self.keeping(op, Some(mask), false, other)
    }

    /// The access to one address, or to a vector of them.
    fn access(&mut self, families: [Opcode; 3], stored: Option<VReg>, address: Value) -> VectorOp {
        let (bits, inst) = (self.ty.bits(), self.look(address));
        let (base, offsets) = match (inst.op, inst.args) {
            (Op::Add, [first, second, _]) if self.scalar(first).is_some() => (self.scalar(first), second),
            (Op::Add, [first, second, _]) if self.scalar(second).is_some() => (self.scalar(second), first),
            _ => (None, address),
        };
        let base = base.map_or(Arg::Immediate(0), Arg::Value);
        let (opcode, base, second): (_, _, Option<Source>) = match self.stride(offsets) {
            _ if bits == 1 => (if stored.is_some() { VSM_V } else { VLM_V }, address.into(), None),
            _ if !inst.ty.is_vector() => (families[0].accessing(bits, 1), address.into(), None),
            Some(stride) if self.selector.number(stride) == Some(i64::from(bits / 8)) => {
                (families[0].accessing(bits, 1), base, None)
            }
            Some(stride) => (families[1].accessing(bits, 1), base, Some(stride.into())),
            None if let (Some(only), None) = (self.scalar(address), stored) => {
                (families[1].accessing(bits, 1), only.into(), Some(Arg::Immediate(0).into()))
            }
            None => {
                let offsets = if self.look(offsets).op == Op::ZExt { self.look(offsets).args[0] } else { offsets };
                let vreg = self.apart_from(offsets, stored.unwrap_or(VReg::NONE).into());
                (families[2].accessing(self.look(offsets).ty.bits(), 1), base, Some(vreg.into()))
            }
        };
        let inputs: SmallVec<[Input; 3]> =
            stored.map(Input::from).into_iter().chain([base.into()]).chain(second.map(Input::from)).collect();
        self.machine(opcode, self.ty, &inputs)
    }

    /// The distance between offsets that start at zero.
    fn stride(&self, offsets: Value) -> Option<Arg> {
        let (inst, function) = (self.look(offsets), self.selector.selection.function);
        let is_steps = |index: usize| self.look(inst.args[index]).op == Op::StepVector;
        let constant = || function.constant(inst.args[1]);
        match inst.op {
            Op::StepVector => Some(Arg::Immediate(1)),
            Op::Shl if is_steps(0) => constant().filter(|&shift| shift < 31).map(|shift| Arg::Immediate(1 << shift)),
            Op::Mul if is_steps(0) => constant()
                .map(|stride| Arg::Immediate(inst.ty.sign_extend(stride)))
                .or(self.scalar(inst.args[1]).map(Arg::Value)),
            Op::Mul if is_steps(1) => self.scalar(inst.args[0]).map(Arg::Value),
            _ => self
                .selector
                .selection
                .function
                .progression(inst)
                .filter(|&(start, _)| start == 0)
                .map(|(_, stride)| Arg::Immediate(stride)),
        }
    }

    /// The access to one field of each group of `factor` elements.
    fn strided_field(
        &mut self,
        families: [Opcode; 3],
        stored: Option<VReg>,
        start: Arg,
        field: u32,
        factor: u32,
    ) -> VectorOp {
        let bytes = i64::from(self.ty.bits() / 8);
        let address = if field == 0 { start } else { self.selector.op(ADDI, start, i64::from(field) * bytes).into() };
        let inputs: SmallVec<[Input; 3]> =
            stored.map(Input::from).into_iter().chain([address.into(), (i64::from(factor) * bytes).into()]).collect();
        self.machine(families[1].accessing(self.ty.bits(), 1), self.ty, &inputs)
    }

    fn store_fields(&mut self, parts: &[Value], address: Arg) {
        let (ty, factor) = (self.ty, parts.len() as u32);
        let fields: SmallVec<[VReg; 8]> = parts.iter().map(|&part| self.exact(part)).collect();
        if factor * self.selector.shape(ty).registers() <= 8 {
            let op = self.machine(VSE8_V.accessing(ty.bits(), parts.len()), ty, &[address.into()]);
            self.selector.segments(op, parts.len(), &fields, 0);
            return;
        }
        for (field, vreg) in (0..).zip(fields) {
            let op = self.strided_field(STORES, Some(vreg), address, field, factor);
            self.selector.vector(op);
        }
    }

    fn temporary(&mut self, ty: Type) -> Arg {
        let class = &CLASSES[usize::from(self.selector.class(ty).0)];
        let slot = self.selector.selection.machine.create_slot_for(class);
        self.selector.address_in_register(Address::anchored(Anchor::Slot(slot), 0)).into()
    }

    pub(super) fn interleave_in_memory(&mut self, parts: &[Value]) -> VectorOp {
        let address = self.temporary(self.ty);
        self.selector.lanes(self.look(parts[0]).ty, Count::Whole).store_fields(parts, address);
        self.machine(VLE8_V.accessing(self.ty.bits(), 1), self.ty, &[address.into()])
    }

    pub(super) fn deinterleave_in_memory(&mut self, whole: VReg, factor: u32, field: u32) -> VectorOp {
        let ty = self.ty.with_lanes(factor * self.ty.lanes());
        let address = self.temporary(ty);
        self.selector.lanes(ty, Count::Whole).emit(VSE8_V.accessing(ty.bits(), 1), ty, &[whole.into(), address.into()]);
        self.strided_field(LOADS, None, address, field, factor)
    }
}
