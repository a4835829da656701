//! Comparisons as branches and as values, and selects.

use lowr_codegen::mir::{MInst, Operand, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, IntCond, Op, Type, Value};

use super::{Arg, Form, Selector};
use crate::features::Features;
use crate::isa::Opcode::{self, *};
use crate::isa::immediate::is_i12;
use crate::machine::{Mode, pseudo};

/// How many instructions may lie between a comparison and the branch that makes it.
const NEAR: u32 = 6;

/// What a branch instruction can test.
#[derive(Clone, Copy)]
pub struct Test {
    opcode: Opcode,
    left: Arg,
    right: Arg,
    /// The left side is 0 or 1, and the right side is 0.
    is_boolean: bool,
}

impl Test {
    #[inline]
    fn new(opcode: Opcode, left: impl Into<Arg>, right: impl Into<Arg>) -> Self {
        Self { opcode, left: left.into(), right: right.into(), is_boolean: false }
    }

    /// Whether a register that holds 0 or 1 holds 1.
    #[inline]
    pub fn of_boolean(boolean: impl Into<Arg>) -> Self {
        Self { is_boolean: true, ..Self::new(BNE, boolean, 0) }
    }

    #[inline]
    pub fn inverted_if(self, inverts: bool) -> Self {
        Self { opcode: if inverts { self.opcode.inverted() } else { self.opcode }, ..self }
    }
}

impl Selector<'_> {
    pub(super) fn branch(&mut self, root: &Inst) {
        let test = self.test(root.args[0]);
        self.emit_pseudo(MInst::new(pseudo::BRANCH).with_test(test.opcode), &[], &[test.left, test.right]);
    }

    /// The test for the `i1` `condition`. A comparison is done again where that costs no more than reading its result.
    #[inline]
    fn test(&mut self, condition: Value) -> Test {
        let (mut value, mut inverts) = (condition, false);
        while let &Inst { op: op @ (Op::Xor | Op::Freeze), args: [source, other, _], .. } = self.look(value)
            && (op == Op::Freeze || self.signed(other) == Some(1))
            && self.look(source).op != op
            && (value == condition || op == Op::Freeze)
        {
            (value, inverts) = (source, inverts ^ (op == Op::Xor));
        }
        let inst = self.look(value);
        let is_free = || {
            self.selection.is_in_block(value)
                || !self.selection.is_outside_loop(value) && self.signed(inst.args[1]) == Some(0)
                || self.follows_directly(value)
        };
        let test = match inst.op {
            Op::ICmp if is_free() => self.compare(inst),
            Op::FCmp if self.once(value) && !inst.has_effect() => self.compare_floats(inst),
            _ => Test::of_boolean(value),
        };
        test.inverted_if(inverts)
    }

    /// Whether the root is the only user of `value`, and comes right after the branch that ends the block of that.
    #[inline]
    fn follows_directly(&self, value: Value) -> bool {
        let (function, selection) = (self.selection.function, &self.selection);
        let [from] = selection.analysis.cfg.predecessors(selection.block) else { return false };
        let is_idle =
            |each: Value| function[each].op.is_floating() || matches!(function[each].op, Op::Freeze | Op::Xor);
        let end = function.terminator(from.block);
        selection.use_count(value) == 1
            && function[from.block].insts.range().contains(&value.index())
            && end.0 - value.0 <= NEAR
            && selection.root.0 - function[selection.block].insts.start <= NEAR
            && (function[selection.block].insts.start..selection.root.0).map(Value).all(is_idle)
    }

    #[inline]
    fn compare(&mut self, inst: &Inst) -> Test {
        use IntCond::*;
        let (cond, [left, right, _]) = (inst.int_cond(), inst.args);
        if cond.is_equality()
            && self.signed(right) == Some(0)
            && let Some(test) = self.test_bits(left)
        {
            return test.inverted_if(cond == Eq);
        }
        if cond.is_equality()
            && let Some(difference) = self.compare_pieces([left, right])
        {
            return Test::new(BNE, difference, 0).inverted_if(cond == Eq);
        }
        let form = if cond.is_signed() { Form::SIGN } else { self.forms.shared(self.selection.function, left, right) };
        let (left, right) = (self.extended(left, form), self.extended(right, form));
        let less = if cond.is_signed() { BLT } else { BLTU };
        match (cond, self.number(right)) {
            (Eq | Ne, _) => Test::new(BNE, left, right).inverted_if(cond == Eq),
            (Slt | Sge, Some(1)) => Test::new(BLT, 0, left).inverted_if(cond == Slt),
            (Sgt | Sle, Some(-1)) => Test::new(BLT, left, 0).inverted_if(cond == Sgt),
            (Ult | Uge, Some(1)) => Test::new(BNE, left, 0).inverted_if(cond == Ult),
            (Ugt | Ule, Some(0)) => Test::new(BNE, left, 0).inverted_if(cond == Ule),
            (Slt | Ult | Sge | Uge, _) => Test::new(less, left, right).inverted_if(matches!(cond, Sge | Uge)),
            _ => Test::new(less, right, left).inverted_if(matches!(cond, Sle | Ule)),
        }
    }

    /// Whether a masked value is not zero, by a shift in place of a mask that is no immediate.
    #[inline]
    fn test_bits(&mut self, value: Value) -> Option<Test> {
        let inst = self.look(value);
        if inst.op == Op::And && self.signed(inst.args[1]) == Some(1) {
            return Some(Test::of_boolean(value));
        }
        if inst.op == Op::And && inst.ty != Type::I1 && self.has(Features::ZBS) && self.once(value) {
            for [bit, source] in [[inst.args[0], inst.args[1]], [inst.args[1], inst.args[0]]] {
                if let &Inst { op: Op::Shl, args: [one, amount, _], .. } = self.look(bit)
                    && self.signed(one) == Some(1)
                    && self.once(bit)
                {
                    return Some(Test::of_boolean(self.op(BEXT, source, self.bare_amount(amount, self.word))));
                }
            }
        }
        let mask = (inst.op == Op::And && self.once(value))
            .then(|| self.signed(inst.args[1]))?
            .filter(|&mask| !is_i12(mask))?;
        let (source, top) =
            (inst.args[0], i64::from(self.abi.xlen - 1) - i64::from((mask as u64 & inst.ty.mask()).ilog2()));
        Some(match () {
            _ if (mask as u64 & inst.ty.mask()).is_power_of_two() => Test::new(BLT, self.op(SLLI, source, top), 0),
            _ if self.low_mask(inst.args[1]).is_some() => Test::new(BNE, self.op(SLLI, source, top), 0),
            _ if mask.wrapping_neg().count_ones() == 1 => {
                Test::new(BNE, self.shift_right(source, mask.trailing_zeros(), Form::ZERO), 0)
            }
            _ => return None,
        })
    }

    /// The value of a comparison, or of its opposite.
    pub(super) fn boolean(&mut self, value: Value, inverts: bool) -> VReg {
        let inst = self.look(value);
        let test = if inst.op == Op::ICmp { self.compare(inst) } else { self.compare_floats(inst) };
        self.as_boolean(test.inverted_if(inverts))
    }

    fn as_boolean(&mut self, test: Test) -> VReg {
        if !test.is_boolean && matches!(test.opcode, BEQ | BNE) {
            let difference = self.difference(test);
            return if test.opcode == BEQ { self.op(SLTIU, difference, 1) } else { self.op(SLTU, 0, difference) };
        }
        let (boolean, is_opposite) = self.either_boolean(test);
        if is_opposite { self.op(XORI, boolean, 1) } else { boolean }
    }

    /// What is zero just if the two sides are equal.
    fn difference(&mut self, Test { left, right, .. }: Test) -> Arg {
        match self.number(right) {
            Some(0) => left,
            Some(number) if is_i12(number.wrapping_neg()) => self.op(ADDI, left, -number).into(),
            _ => self.op(XOR, left, right).into(),
        }
    }

    /// The cheaper of the test's value and its opposite, and whether it is the opposite.
    fn either_boolean(&mut self, test: Test) -> (VReg, bool) {
        let Test { opcode, left, right, is_boolean } = test;
        let [with_register, with_immediate] = if matches!(opcode, BLT | BGE) { [SLT, SLTI] } else { [SLTU, SLTIU] };
        let is_opposite = matches!(opcode, BGE | BGEU);
        match (opcode, self.number(left), self.number(right)) {
            _ if is_boolean => (self.in_register(left), opcode == BEQ),
            (BEQ | BNE, ..) => (self.as_boolean(test), false),
            (_, _, Some(number)) if is_i12(number) => (self.op(with_immediate, left, number), is_opposite),
            (_, Some(number), _) if is_opposite && is_i12(number.saturating_add(1)) && number != -1 => {
                (self.op(with_immediate, right, number + 1), false)
            }
            _ => (self.op(with_register, left, right), is_opposite),
        }
    }

    /// All ones if the test holds, and else zero.
    fn as_mask(&mut self, test: Test) -> VReg {
        if test.opcode == BLT && self.number(test.right) == Some(0) {
            return self.op(SRAI, test.left, i64::from(self.abi.xlen - 1));
        }
        match self.either_boolean(test) {
            (boolean, true) => self.op(ADDI, boolean, -1),
            (boolean, false) => self.op(SUB, 0, boolean),
        }
    }

    pub(super) fn choose(&mut self, condition: Value, yes: Value, no: Value) -> VReg {
        let (ty, form) = (self.ty(yes), self.forms.natural(self.selection.root));
        let (yes, no) = (self.extended(yes, form), self.extended(no, form));
        match (self.number(yes), self.number(no)) {
            (_, Some(0)) if ty == Type::I1 => return self.op(AND, condition, yes),
            (Some(1), _) if ty == Type::I1 => return self.op(OR, condition, no),
            _ => {}
        }
        let test = self.test(condition);
        if ty.is_scalar_int()
            && let Some(chosen) = self.choose_without_branch(test, yes, no)
        {
            return chosen;
        }
        // A constant is best made in the result's register.
        let swaps = self.number(yes).is_some_and(|number| number != 0) || self.number(no) == Some(0);
        let (test, yes, no) = if swaps { (test.inverted_if(true), no, yes) } else { (test, yes, no) };
        let result = self.vreg(if ty.is_scalar_int() { self.general } else { self.float });
        let role = if self.number(yes) == Some(0) { Role::Use } else { Role::CommutingUse };
        let leading = [Operand::tied(result, 1), Operand::new(role, self.in_register(no))];
        self.emit_pseudo(MInst::new(pseudo::SELECT).with_test(test.opcode), &leading, &[yes, test.left, test.right]);
        result
    }

    fn choose_without_branch(&mut self, test: Test, yes: Arg, no: Arg) -> Option<VReg> {
        let logic = |cx: &mut Self, [plain, with_immediate]: [Opcode; 2], test: Test, other: Arg| {
            let mask = cx.as_mask(test);
            match cx.number(other).filter(|&number| is_i12(number)) {
                Some(number) => cx.op(with_immediate, mask, number),
                None => cx.op(plain, mask, other),
            }
        };
        Some(match (self.number(yes), self.number(no)) {
            (Some(yes), Some(no)) if yes.abs_diff(no) == 1 && is_i12(yes.min(no)) => {
                let boolean = self.as_boolean(test.inverted_if(yes < no));
                if yes.min(no) == 0 { boolean } else { self.op(ADDI, boolean, yes.min(no)) }
            }
            (Some(yes), Some(0)) | (Some(0), Some(yes)) if yes.count_ones() == 1 => {
                let boolean = self.as_boolean(test.inverted_if(self.number(no) != Some(0)));
                self.op(SLLI, boolean, i64::from(yes.trailing_zeros()))
            }
            (Some(-1), _) => logic(self, [OR, ORI], test, no),
            (_, Some(-1)) => logic(self, [OR, ORI], test.inverted_if(true), yes),
            _ if self.has(Features::ZICOND) => self.choose_by_zeroing(test, yes, no),
            (_, Some(0)) => logic(self, [AND, ANDI], test, yes),
            (Some(0), _) => logic(self, [AND, ANDI], test.inverted_if(true), no),
            _ => return None,
        })
    }

    fn choose_by_zeroing(&mut self, test: Test, yes: Arg, no: Arg) -> VReg {
        let (flag, is_opposite) = match test.opcode {
            BEQ | BNE => (self.difference(test), test.opcode == BEQ),
            _ => {
                let (boolean, is_opposite) = self.either_boolean(test);
                (boolean.into(), is_opposite)
            }
        };
        let (set, clear) = if is_opposite { (no, yes) } else { (yes, no) };
        match (self.number(set), self.number(clear)) {
            (_, Some(0)) => self.op(CZERO_EQZ, set, flag),
            (Some(0), _) => self.op(CZERO_NEZ, clear, flag),
            (Some(set), Some(clear)) if is_i12(clear) => {
                let step = self.op(CZERO_EQZ, self.word.sign_extend(set.wrapping_sub(clear) as u64), flag);
                self.op(ADDI, step, clear)
            }
            _ => {
                let (set, clear) = (self.op(CZERO_EQZ, set, flag), self.op(CZERO_NEZ, clear, flag));
                self.op(OR, set, clear)
            }
        }
    }
}
