//! Atomic operations and fences, by the mapping of the psABI.

use lowr_codegen::mir::{MInst, Operand, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Access, Inst, Ordering, RmwOp, Type, Value};

use super::{Arg, Form, Selector};
use crate::features::Features;
use crate::isa::Opcode::{self, *};
use crate::machine::{Mode, pseudo};

/// The bits of a side of a fence, and of an instruction's ordering.
const READS: i64 = 2;
const WRITES: i64 = 1;
const ACQUIRE: i64 = 2;
const RELEASE: i64 = 1;

fn acquires(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst)
}

/// Where a byte or a half lies in its word.
struct Field {
    word: VReg,
    shift: VReg,
    mask: VReg,
}

impl Selector<'_> {
    fn fence_between(&mut self, before: i64, after: i64) {
        self.selection.emit(MInst { imm: before << 4 | after, ..MInst::new(FENCE as u16) }, &[]);
    }

    /// What must be stated of an ordering. With total store order, that is nothing short of sequential consistency.
    fn ordering(&self, inst: &Inst) -> Ordering {
        let ordering = inst.access().ordering;
        if self.has(Features::ZTSO) && ordering != Ordering::SeqCst { Ordering::Monotonic } else { ordering }
    }

    fn ordering_bits(&self, inst: &Inst) -> i64 {
        let ordering = self.ordering(inst);
        (ACQUIRE * i64::from(acquires(ordering))) | (RELEASE * i64::from(ordering >= Ordering::Release))
    }

    pub(super) fn fence(&mut self, root: &Inst) {
        match self.ordering(root) {
            _ if root.access().scope == Access::SINGLE_THREAD => {}
            Ordering::Acquire => self.fence_between(READS, READS | WRITES),
            Ordering::Release => self.fence_between(READS | WRITES, WRITES),
            Ordering::AcqRel => self.selection.emit(MInst::new(FENCE_TSO as u16), &[]),
            Ordering::SeqCst => self.fence_between(READS | WRITES, READS | WRITES),
            _ => {}
        }
    }

    pub(super) fn atomic_load(&mut self, root: &Inst) -> VReg {
        let (address, ordering) = (self.address(root.args[0]), self.ordering(root));
        if ordering == Ordering::SeqCst {
            self.fence_between(READS | WRITES, READS | WRITES);
        }
        let value = self.load_from(address, root.ty, self.forms.natural(self.selection.root));
        if acquires(ordering) && !self.has(Features::ZTSO) {
            self.fence_between(READS, READS | WRITES);
        }
        value
    }

    pub(super) fn atomic_store(&mut self, root: &Inst) {
        let (address, ordering, is_total) = (self.address(root.args[1]), self.ordering(root), self.has(Features::ZTSO));
        if ordering >= Ordering::Release && !is_total {
            self.fence_between(READS | WRITES, WRITES);
        }
        self.store_to(address, root.args[0].into(), self.ty(root.args[0]));
        if ordering == Ordering::SeqCst && (is_total || !self.has(Features::NO_TRAILING_FENCE)) {
            self.fence_between(READS | WRITES, READS | WRITES);
        }
    }

    fn field_at(&mut self, address: Value, ty: Type) -> Field {
        let (word, shift) = (self.op(ANDI, address, -4), self.op(SLLI, address, 3));
        Field { word, shift, mask: self.machine(SLL, Type::I32, &[(ty.mask() as i64).into(), shift.into()]) }
    }

    fn within_field(&mut self, value: Arg, field: &Field) -> Arg {
        self.machine(SLL, Type::I32, &[value, field.shift.into()]).into()
    }

    /// Emits a loop of `lr` and `sc`, and gives the old word.
    fn reserving(&mut self, inst: MInst, root: &Inst, args: &[Arg]) -> VReg {
        let (old, bits) = (self.vreg(self.general), self.ordering_bits(root));
        let load = if root.access().ordering == Ordering::SeqCst { ACQUIRE | RELEASE } else { bits & ACQUIRE };
        let inst = MInst { imm: root.ty.store_bytes() as i64, ..inst.with_variant(load | (bits & RELEASE) << 2) };
        self.emit_pseudo(inst, &[Operand::new(Role::EarlyDef, old)], args);
        old
    }

    fn operate(&mut self, family: Opcode, bytes: u64, root: &Inst, operand: Arg, address: Arg) -> VReg {
        self.machine(family.plus(bytes.ilog2()), Type::I64, &[operand, address, self.ordering_bits(root).into()])
    }

    pub(super) fn atomic_update(&mut self, root: &Inst) -> VReg {
        let ([value, address, _], rmw, bytes) = (root.args, root.access().rmw, root.ty.store_bytes());
        let family = match rmw {
            _ if !self.has(Features::ZAAMO) => None,
            RmwOp::Xchg => Some(AMOSWAP_B),
            RmwOp::Add | RmwOp::Sub => Some(AMOADD_B),
            RmwOp::And => Some(AMOAND_B),
            RmwOp::Or => Some(AMOOR_B),
            RmwOp::Xor => Some(AMOXOR_B),
            RmwOp::Min => Some(AMOMIN_B),
            RmwOp::Max => Some(AMOMAX_B),
            RmwOp::UMin => Some(AMOMINU_B),
            RmwOp::UMax => Some(AMOMAXU_B),
            _ => None,
        };
        let update = MInst { offset: rmw as i32, ..MInst::new(pseudo::UPDATE) };
        if let Some(family) = family.filter(|_| bytes >= 4 || self.has(Features::ZABHA)) {
            let operand = if rmw == RmwOp::Sub { self.op(SUB, 0, value).into() } else { value.into() };
            return self.operate(family, bytes, root, operand, address.into());
        }
        if bytes >= 4 {
            let operand = self.extended(value, Form::SIGN);
            return self.reserving(update, root, &[operand, address.into()]);
        }
        let (field, bits) = (self.field_at(address, root.ty), self.extended(value, Form::ZERO));
        let (operand, [word, mask]) = (self.within_field(bits, &field), [field.word, field.mask].map(Arg::Reg));
        let old = match (rmw, family) {
            (RmwOp::Or | RmwOp::Xor, Some(family)) => self.operate(family, 4, root, operand, word),
            (RmwOp::And, Some(family)) => {
                let others = self.op(XORI, mask, -1);
                let kept = self.op(OR, others, operand);
                self.operate(family, 4, root, kept.into(), word)
            }
            (RmwOp::Min | RmwOp::Max, _) => {
                let sign = self.within_field((1i64 << (root.ty.bits() - 1)).into(), &field);
                let flipped = self.op(XOR, operand, sign);
                self.reserving(update, root, &[flipped.into(), word, mask, sign])
            }
            _ => self.reserving(update, root, &[operand, word, mask]),
        };
        self.machine(SRL, Type::I32, &[old.into(), field.shift.into()])
    }

    pub(super) fn compare_exchange(&mut self, root: &Inst) -> VReg {
        let ([expected, new, address], bytes) = (root.args, root.ty.store_bytes());
        let exchange = MInst::new(pseudo::COMPARE_EXCHANGE);
        if self.has(Features::ZACAS) && (bytes >= 4 || self.has(Features::ZABHA)) {
            // A failed exchange stores nothing, and so releases nothing.
            if root.access().ordering == Ordering::SeqCst {
                self.fence_between(READS | WRITES, READS | WRITES);
            }
            let args = [self.reg(expected).into(), new.into(), address.into(), self.ordering_bits(root).into()];
            return self.machine(AMOCAS_B.plus(bytes.ilog2()), Type::I64, &args);
        }
        if bytes >= 4 {
            let expected = self.extended(expected, Form::SIGN);
            return self.reserving(exchange, root, &[expected, new.into(), address.into()]);
        }
        let (field, expected) = (self.field_at(address, root.ty), self.extended(expected, Form::ZERO));
        let [expected, new] = [expected, new.into()].map(|value| self.within_field(value, &field));
        let old = self.reserving(exchange, root, &[expected, new, field.word.into(), field.mask.into()]);
        self.machine(SRL, Type::I32, &[old.into(), field.shift.into()])
    }
}
