//! Loads, stores and atomics.

use lowr_codegen::mir::{MInst, Operand, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Access, Flags, Inst, Op, Ordering, RmwOp, Type, Value};

use super::address::Address;
use super::operand::Arg;
use super::{Selector, size_of};
use crate::features::Features;
use crate::isa::{Opcode, Size};
use crate::machine::{Form, Mode, instruction};
use crate::registers::{RAX, class_of};

/// The instruction that loads a value of `ty`, which may be followed by padding to a power of two.
#[inline]
pub fn load_instruction(ty: Type) -> MInst {
    let size = size_of(ty);
    match size {
        Size::S8 => instruction(Opcode::MOVZXB_RM, Size::S32),
        Size::S16 if ty.is_scalar_int() => instruction(Opcode::MOVZXW_RM, Size::S32),
        _ if ty.is_scalar_int() => instruction(Opcode::MOV_RM, size),
        Size::S16 | Size::S32 => instruction(Opcode::MOVSS_RM, size),
        Size::S64 => instruction(Opcode::MOVSD_RM, size),
        _ if ty.is_int() => instruction(Opcode::MOVDQU_RM, size),
        _ => instruction(Opcode::MOVUPS_RM, size),
    }
}

/// The forms of an operation on memory with a register and with an immediate.
fn update_opcodes(op: Op) -> Option<[Opcode; 2]> {
    Some(match op {
        Op::Add => [Opcode::ADD_MR, Opcode::ADD_MI],
        Op::Sub => [Opcode::SUB_MR, Opcode::SUB_MI],
        Op::And => [Opcode::AND_MR, Opcode::AND_MI],
        Op::Or => [Opcode::OR_MR, Opcode::OR_MI],
        Op::Xor => [Opcode::XOR_MR, Opcode::XOR_MI],
        _ => return None,
    })
}

impl Selector<'_> {
    #[inline]
    pub(super) fn load(&mut self, root: &Inst) -> VReg {
        let address = self.accessed(root);
        if self.selection.is_asked_for_sign() {
            return self.machine(Opcode::MOVSXD_RM, Type::I64, &[address.into()]);
        }
        if root.ty == Type::F80 {
            let significand = self.machine(Opcode::MOVQ_RM, Type::F64, &[address.into()]);
            return self.machine(
                Opcode::PINSRW_RMI,
                Type::F80,
                &[significand.into(), address.plus(8).into(), 4.into()],
            );
        }
        self.load_from(address, root.ty)
    }

    #[inline]
    pub(super) fn load_from(&mut self, address: Address, ty: Type) -> VReg {
        if ty.total_bits() == 16 && ty.is_float() {
            let zero = self.zero_vector(ty);
            return self.machine(Opcode::PINSRW_RMI, ty, &[zero.into(), address.into(), 0.into()]);
        }
        let result = self.vreg(class_of(ty));
        self.access(load_instruction(ty), Operand::new(Role::Def, result), &address);
        result
    }

    #[inline]
    fn access(&mut self, inst: MInst, operand: Operand, address: &Address) {
        let mut operands = lowr_codegen::select::Operands::new();
        operands.push(operand);
        let inst = address.attach(inst, &mut operands);
        self.selection.emit(inst, &operands);
    }

    #[inline]
    pub(super) fn store(&mut self, root: &Inst) {
        let (value, inst) = (root.args[0], self.look(root.args[0]));
        if self.once(value)
            && !root.flags.contains(Flags::VOLATILE)
            && self.update_in_place(self.selection.root, inst).is_some()
        {
            return;
        }
        let address = self.accessed(root);
        if root.flags.contains(Flags::NON_TEMPORAL)
            && let Some(opcode) = streaming_store(inst.ty, root.align())
        {
            self.machine(opcode, inst.ty, &[address.into(), value.into()]);
        } else {
            self.store_to(address, value);
        }
    }

    /// Stores an operation on what the same address held.
    #[inline]
    fn update_in_place(&mut self, place: Value, operation: &Inst) -> Option<()> {
        let store = self.look(place);
        let opcodes = update_opcodes(operation.op).filter(|_| operation.ty.is_scalar_int())?;
        let is_old = |value: Value| {
            let load = self.look(value);
            self.selection.is_movable_to(value, place)
                && self.selection.use_count(value) == 1
                && load.imm == store.imm
                && self.is_same_address(load.args[0], store.args[1])
        };
        let operand = match operation.args {
            [old, operand, _] if is_old(old) => operand,
            [operand, old, _] if is_old(old) && operation.op != Op::Sub => operand,
            _ => return None,
        };
        self.update(opcodes, store, operand, Form::empty());
        Some(())
    }

    /// Sets the zero and sign flags for `value` by updating memory, if the root is a branch directly after its store.
    pub(super) fn update_for_flags(&mut self, value: Value) -> Option<()> {
        let place = self.access_before_branch(value, 2)?;
        let store = self.look(place);
        if store.op != Op::Store || store.args[0] != value || !store.flags.is_empty() {
            return None;
        }
        self.update_in_place(place, self.look(value)).inspect(|()| self.selection.cover(place))
    }

    /// Sets the zero flag if `old`, an atomic sum or difference directly before the root, was `number`. That is how
    /// reference counts are dropped.
    pub(super) fn count_down_for_flags(&mut self, old: Value, number: i64) -> Option<()> {
        let update = self.look(old);
        (update.op == Op::AtomicRmw && self.access_before_branch(old, 1) == Some(old)).then_some(())?;
        let op = match (update.access().rmw, self.immediate(update.args[0])?) {
            (RmwOp::Sub, step) if step == number => Op::Sub,
            (RmwOp::Add, step) if step == -number => Op::Add,
            _ => return None,
        };
        self.update(update_opcodes(op)?, update, update.args[0], Form::LOCK);
        self.selection.cover(old);
        Some(())
    }

    /// The last access to memory since `value`, if that has so many `uses` and the root is a branch near it.
    fn access_before_branch(&self, value: Value, uses: u8) -> Option<Value> {
        let (root, function) = (self.selection.root, self.selection.function);
        let is_fit = self.selection.use_count(value) == uses && self.selection.is_in_block(value);
        (is_fit && self.look(root).op == Op::Branch).then_some(())?;
        (value.0..root.0)
            .rev()
            .take(8)
            .map(Value)
            .find(|&each| !function[each].op.is_pure() || function[each].has_effect())
    }

    fn is_same_address(&self, one: Value, other: Value) -> bool {
        one == other || self.look(one).op.is_floating() && self.look(one) == self.look(other)
    }

    fn update(&mut self, [by_register, by_immediate]: [Opcode; 2], access: &Inst, operand: Value, form: Form) {
        let (address, size) = (self.accessed(access), size_of(self.ty(operand)));
        let (opcode, operand) = match self.immediate(operand) {
            Some(number) => (by_immediate, Arg::Immediate(number)),
            None => (by_register, self.reg(operand).into()),
        };
        self.build(instruction(opcode, size).with_form(form), &[address.into(), operand], &[]);
    }

    #[inline]
    pub(super) fn store_to(&mut self, address: Address, mut value: Value) {
        let (inst, ty) = (self.look(value), self.ty(value));
        if !ty.is_vector()
            && ty != Type::F80
            && let Some(imm) = self.immediate(value)
        {
            let mut operands = lowr_codegen::select::Operands::new();
            let inst = address.attach(MInst { imm, ..instruction(Opcode::MOV_MI, size_of(ty)) }, &mut operands);
            return self.selection.emit(inst, &operands);
        }
        if self.has(Features::F16C) && self.store_row(address, value, ty.store_bytes()).is_some() {
            return;
        }
        match inst.op {
            Op::Bitcast if ty.total_bits() >= 32 && ty != Type::F80 && self.ty(inst.args[0]) != Type::F80 => {
                value = inst.args[0]
            }
            Op::BSwap if ty.is_scalar_int() && self.has(Features::MOVBE) && self.once(value) => {
                self.machine(Opcode::MOVBE_MR, ty, &[address.into(), inst.args[0].into()]);
                return;
            }
            Op::ZExt if ty == Type::I8 && self.once(value) && self.store_condition(address, inst.args[0]) => return,
            _ if ty == Type::I1 && self.store_condition(address, value) => return,
            Op::Extract | Op::Shuffle if self.store_lanes(address, value).is_some() => return,
            _ if ty == Type::F80 => return self.store_x87(address, value),
            _ => {}
        }
        let vreg = self.reg(value);
        self.store_register(address, vreg, self.ty(value));
    }

    #[inline]
    pub(super) fn store_register(&mut self, address: Address, mut vreg: VReg, ty: Type) {
        let opcode = match size_of(ty) {
            _ if ty.is_scalar_int() => Opcode::MOV_MR,
            Size::S16 => {
                vreg = self.machine(Opcode::MOVD_MR, Type::I32, &[vreg.into()]);
                Opcode::MOV_MR
            }
            Size::S32 => Opcode::MOVSS_MR,
            Size::S64 => Opcode::MOVSD_MR,
            _ if ty.is_int() => Opcode::MOVDQU_MR,
            _ => Opcode::MOVUPS_MR,
        };
        self.access(instruction(opcode, size_of(ty)), Operand::new(Role::Use, vreg), &address);
    }

    pub(super) fn atomic_store(&mut self, root: &Inst) {
        let (address, value) = (self.accessed(root), root.args[0]);
        if root.access().ordering == Ordering::SeqCst {
            self.machine(Opcode::XCHG_MR, self.ty(value), &[address.into(), value.into()]);
        } else {
            self.store_to(address, value);
        }
    }

    pub(super) fn atomic_update(&mut self, root: &Inst) -> Option<VReg> {
        let (value, size) = (root.args[0], size_of(root.ty));
        let op = match root.access().rmw {
            RmwOp::Add => Op::Add,
            RmwOp::Sub => Op::Sub,
            RmwOp::And => Op::And,
            RmwOp::Or => Op::Or,
            RmwOp::Xor => Op::Xor,
            _ => Op::Store,
        };
        if let Some(opcodes) = update_opcodes(op).filter(|_| !self.selection.is_needed(self.selection.root)) {
            self.update(opcodes, root, value, Form::LOCK);
            return None;
        }
        let address = self.accessed(root);
        let (inst, operand) = match op {
            Op::Add => (instruction(Opcode::XADD_MR, size).with_form(Form::LOCK), self.reg(value)),
            Op::Sub => {
                let negated = match self.selection.function.constant(value) {
                    Some(bits) => self.integer(root.ty, bits.wrapping_neg() & root.ty.mask()),
                    None => self.machine(Opcode::NEG_M, root.ty, &[value.into()]),
                };
                (instruction(Opcode::XADD_MR, size).with_form(Form::LOCK), negated)
            }
            _ => (instruction(Opcode::XCHG_MR, size), self.reg(value)),
        };
        Some(self.build(inst, &[address.into(), operand.into()], &[]))
    }

    pub(super) fn compare_exchange(&mut self, root: &Inst) -> VReg {
        let (address, expected, old) = (self.accessed(root), self.reg(root.args[0]), self.vreg(class_of(root.ty)));
        let implicit = [Operand::fixed(Role::Def, old, RAX), Operand::fixed(Role::Use, expected, RAX)];
        let inst = instruction(Opcode::CMPXCHG_MR, size_of(root.ty)).with_form(Form::LOCK);
        self.build(inst, &[address.into(), root.args[1].into()], &implicit);
        old
    }

    /// The processor keeps every order but that of a store before a load.
    pub(super) fn fence(&mut self, root: &Inst) {
        if root.access().ordering == Ordering::SeqCst && root.access().scope != Access::SINGLE_THREAD {
            self.machine(Opcode::MFENCE, Type::I32, &[]);
        }
    }

    pub(super) fn prefetch(&mut self, root: &Inst) {
        let (locality, for_writing, is_data) = (root.imm & 3, root.imm & 4 != 0, root.imm & 8 != 0);
        let opcode = match locality {
            _ if !is_data => return,
            _ if for_writing && self.has(Features::PRFCHW) => Opcode::PREFETCHW_M,
            0 => Opcode::PREFETCHNTA_M,
            1 => Opcode::PREFETCHT2_M,
            2 => Opcode::PREFETCHT1_M,
            _ => Opcode::PREFETCHT0_M,
        };
        let address = self.address(root.args[0]);
        self.machine(opcode, Type::I32, &[address.into()]);
    }
}

fn streaming_store(ty: Type, align: u64) -> Option<Opcode> {
    match ty {
        Type::I32 | Type::I64 => Some(Opcode::MOVNTI_MR),
        _ => (ty.is_vector() && ty.store_bytes() >= 16 && align >= ty.store_bytes()).then_some(Opcode::MOVNTPS_MR),
    }
}
