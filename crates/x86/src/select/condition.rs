//! Conditions and what uses them. The flags are no value: each user sets them directly before it needs them.

use lowr_codegen::mir::{MInst, Operand, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{FloatCond, Inst, Op, Type, Value};

use super::address::Address;
use super::operand::Arg;
use super::{Selector, carry, size_of, wide};
use crate::isa::{Cond, Opcode, Size};
use crate::machine::{Mode, Test, instruction, pseudo};
use crate::registers::class_of;

/// How many negations and freezes are looked through.
const DEEPEST_WRAPPER: usize = 4;

impl Selector<'_> {
    /// Sets the flags so that they show `condition`.
    pub(super) fn test(&mut self, mut condition: Value) -> Test {
        let (mut is_inverted, mut is_sole) = (false, true);
        for _ in 0..DEEPEST_WRAPPER {
            let inst = self.look(condition);
            let is_negation = inst.op == Op::Xor && self.selection.function.constant(inst.args[1]) == Some(1);
            let is_frozen_test =
                inst.op == Op::Freeze && matches!(self.look(inst.args[0]).op, Op::ICmp | Op::FCmp | Op::Trunc);
            if !is_negation && !is_frozen_test {
                break;
            }
            is_sole &= self.selection.use_count(condition) == 1;
            (condition, is_inverted) = (inst.args[0], is_inverted != is_negation);
        }
        let test = match self.is_recomputed(condition) {
            true => self.set_flags(condition, is_sole && self.selection.use_count(condition) == 1),
            false => self.test_register(condition),
        };
        if is_inverted { test.inverted() } else { test }
    }

    /// Whether it is better to compute `condition` again than to keep it in a register.
    pub(super) fn is_recomputed(&self, condition: Value) -> bool {
        let (inst, selection) = (self.look(condition), &self.selection);
        let is_near = selection.is_in_block(condition);
        match inst.op {
            _ if inst.has_effect() => false,
            Op::ICmp | Op::FCmp | Op::Trunc if self.ty(inst.args[0]) != Type::F80 => {
                let has_one_register = inst.op == Op::Trunc || self.look(inst.args[1]).op == Op::Const;
                is_near || selection.optimize && (has_one_register || !selection.is_outside_loop(condition))
            }
            Op::FCmp | Op::UAddO | Op::SAddO | Op::USubO | Op::SSubO | Op::UMulO | Op::SMulO => is_near,
            Op::Intrinsic => is_near && selection.use_count(condition) == 1,
            Op::Carry | Op::UBorrow | Op::SBorrow => {
                is_near && (selection.use_count(condition) == 1 || self.look(selection.root).op == Op::Select)
            }
            _ => false,
        }
    }

    fn test_register(&mut self, condition: Value) -> Test {
        self.machine(Opcode::CMP_MI, Type::I8, &[condition.into(), 0.into()]);
        Cond::Ne.into()
    }

    fn set_flags(&mut self, condition: Value, is_sole: bool) -> Test {
        let inst = self.look(condition);
        match inst.op {
            Op::ICmp => self.compare_integers(inst, is_sole).into(),
            Op::FCmp => self.compare_floats(inst, is_sole),
            Op::Trunc => {
                let operand = if is_sole { Arg::Value(inst.args[0]) } else { self.reg(inst.args[0]).into() };
                self.machine(Opcode::TEST_MI, Type::I8, &[operand, 1.into()]);
                Cond::Ne.into()
            }
            Op::Intrinsic => self.test_intrinsic(inst, is_sole),
            Op::UMulO | Op::SMulO => self.multiply_with_overflow(condition).into(),
            _ => self.carry_chain(condition).into(),
        }
    }

    /// The root, a condition, as a byte.
    pub(super) fn boolean(&mut self) -> VReg {
        let test = self.set_flags(self.selection.root, true);
        let first = self.set(test.cond);
        if !test.with_parity {
            return first;
        }
        let (parity, opcode) = if test.cond == Cond::E { (Cond::Np, Opcode::AND_RM) } else { (Cond::P, Opcode::OR_RM) };
        let second = self.set(parity);
        self.machine(opcode, Type::I8, &[first.into(), second.into()])
    }

    /// Stores `condition` as a byte straight from the flags, if one instruction can.
    pub(super) fn store_condition(&mut self, address: Address, condition: Value) -> bool {
        let inst = self.look(condition);
        let needs_parity = inst.op == Op::Intrinsic
            || inst.op == Op::FCmp && matches!(inst.float_cond(), FloatCond::Oeq | FloatCond::Une);
        let is_direct = self.once(condition) && self.is_recomputed(condition) && inst.op != Op::Trunc && !needs_parity;
        if is_direct {
            let test = self.set_flags(condition, true);
            self.build(instruction(Opcode::SET_M, Size::S8).with_test(test), &[address.into()], &[]);
        }
        is_direct
    }

    pub(super) fn set(&mut self, cond: Cond) -> VReg {
        self.build(instruction(Opcode::SET_M, Size::S8).with_test(cond.into()), &[], &[])
    }

    pub(super) fn branch(&mut self, root: &Inst) {
        let test = self.test(root.args[0]);
        self.selection.emit(MInst::new(pseudo::BRANCH).with_test(test), &[]);
    }

    /// Gives `yes` if `cond` holds.
    pub(super) fn conditional_move(&mut self, ty: Type, cond: Cond, yes: Arg, no: VReg) -> VReg {
        let result =
            self.build(instruction(Opcode::CMOV_RM, size_of(wide(ty))).with_test(cond.into()), &[no.into(), yes], &[]);
        if let Arg::Reg(_) = yes {
            // The emitter inverts the condition if the two are exchanged.
            let machine = &mut *self.selection.machine;
            let first_use = machine.operands.len() - 2;
            machine.operands[first_use].role = Role::CommutingUse;
        }
        result
    }

    /// A select on a scalar condition.
    pub(super) fn select_by_flags(&mut self, root: &Inst) -> VReg {
        let [condition, yes, no] = root.args;
        let start = self.selection.machine.insts.len();
        let (mut yes, mut no) = (self.reg(yes), self.reg(no));
        let mut test = self.shared_test(condition, start);
        if test.with_parity && test.cond == Cond::E {
            (yes, no, test) = (no, yes, test.inverted());
        }
        if !root.ty.is_scalar_int() {
            let result = self.vreg(class_of(root.ty));
            let operands = [Operand::tied(result, 1), Operand::new(Role::Use, no), Operand::new(Role::Use, yes)];
            let inst = MInst::new(pseudo::MOVE_IF);
            self.selection.emit(inst.with_test(test), &operands);
            return result;
        }
        let result = self.conditional_move(root.ty, test.cond, yes.into(), no);
        if test.with_parity { self.conditional_move(root.ty, Cond::P, yes.into(), result) } else { result }
    }

    /// As `test`, but without code if the instruction before the root leaves the flags of the same condition, and the
    /// root has none from `start` on.
    fn shared_test(&mut self, condition: Value, start: usize) -> Test {
        let is_alike = |inst: &Inst| inst.op == Op::Select && inst.args[0] == condition;
        let may_share = self.selection.use_count(condition) > 1 && self.selection.machine.insts.len() == start;
        let previous = may_share.then(|| self.selection.previous_root()).flatten();
        let Some(previous) = previous.filter(|&previous| is_alike(self.look(previous))) else {
            return self.test(condition);
        };
        let inst = self.look(condition);
        let test = match inst.op {
            Op::Xor | Op::Freeze | Op::Intrinsic | Op::UMulO | Op::SMulO => return self.test(condition),
            _ if !self.is_recomputed(condition) => Cond::Ne.into(),
            Op::ICmp | Op::FCmp | Op::Trunc => self.test(condition),
            op => carry::cond_of(op).into(),
        };
        self.selection.retract(start);
        self.keeps_flags = previous;
        test
    }

    /// Whether the root, a select, may be computed without the flags of its condition.
    pub(super) fn may_skip_flags(&self) -> bool {
        self.keeps_flags != self.selection.root
    }

    /// `left` if it stands in `cond` to `right`, and else `right`.
    pub(super) fn extreme(&mut self, cond: Cond, left: Value, right: Value) -> VReg {
        let (ty, first, second) = (self.ty(left), self.reg(left), self.reg(right));
        self.machine(Opcode::CMP_RM, ty, &[first.into(), second.into()]);
        self.conditional_move(ty, cond, first.into(), second)
    }
}
