//! The integer patterns that need fixed registers or a choice.

use lowr_codegen::mir::{Operand, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Flags, Inst, Op, Type, Value};

use super::operand::Arg;
use super::{Selector, size_of, wide};
use crate::features::Features;
use crate::isa::{Cond, Opcode};
use crate::machine::{Form, Mode, instruction};
use crate::registers::{RAX, RDX, class_of};

impl Selector<'_> {
    /// Whether the register of `value` is zero above its type. Every pattern for these operations must see to that,
    /// but a load of 32 bits only once it has been asked to.
    #[inline]
    pub(super) fn is_zero_extended(&self, value: Value) -> bool {
        use Op::*;
        let inst = self.look(value);
        match inst.op {
            Const | Load => true,
            ZExt => inst.ty != Type::I8,
            And if inst.ty != Type::I32 => self.look(inst.args[1]).op == Const,
            Add | Sub | Mul | UDiv | SDiv | URem | SRem | And | Or | Xor | Shl | LShr | AShr | RotL | RotR | SMin
            | SMax | UMin | UMax | Abs | Ctlz | Cttz | Ctpop | BSwap | Select | SExt | FpToSi => inst.ty == Type::I32,
            _ => false,
        }
    }

    /// `value` in all 64 bits.
    pub(super) fn zero_extend(&mut self, value: Value) -> VReg {
        if self.is_zero_extended(value)
            && (self.look(value).op != Op::Load || self.selection.ask_extension(value, false))
        {
            return self.reg(value);
        }
        let inst = self.look(value);
        if super::shuffle::is_lane_move(inst)
            && self.once(value)
            && let Some(lane) = self.extract(inst, true)
        {
            return lane;
        }
        self.low_bits(value, self.ty(value).bits())
    }

    pub(super) fn low_bits(&mut self, value: Value, bits: u32) -> VReg {
        let opcode = match bits {
            ..=8 => Opcode::MOVZXB_RM,
            16 => Opcode::MOVZXW_RM,
            _ => Opcode::MOV_RM,
        };
        self.machine(opcode, Type::I32, &[value.into()])
    }

    pub(super) fn sign_extend(&mut self, value: Value, ty: Type) -> VReg {
        if self.ty(value) == Type::I1 {
            let bit = self.zero_extend(value);
            return self.machine(Opcode::NEG_M, wide(ty), &[bit.into()]);
        }
        let is_shared_load =
            self.look(value).op == Op::Load && self.ty(value) == Type::I32 && self.sole_load(value).is_none();
        if is_shared_load && self.selection.ask_extension(value, true) {
            return self.reg(value);
        }
        self.extend_low_bits(value, self.ty(value).bits(), ty)
    }

    pub(super) fn extend_low_bits(&mut self, value: Value, bits: u32, ty: Type) -> VReg {
        let opcode = match bits {
            8 => Opcode::MOVSXB_RM,
            16 => Opcode::MOVSXW_RM,
            _ => Opcode::MOVSXD_RM,
        };
        self.machine(opcode, wide(ty), &[value.into()])
    }

    /// The count for a shift of `ty`, without a mask or an extension that the instruction makes needless.
    pub(super) fn shift_amount(&mut self, mut amount: Value, ty: Type) -> VReg {
        let needed = if ty == Type::I64 { 63 } else { 31 };
        loop {
            let inst = self.look(amount);
            let keeps_count = match inst.op {
                Op::And => self.selection.function.constant(inst.args[1]).is_some_and(|mask| mask & needed == needed),
                Op::ZExt | Op::SExt | Op::Trunc => self.ty(inst.args[0]) != Type::I1,
                _ => false,
            };
            if !keeps_count || !self.once(amount) {
                break;
            }
            amount = inst.args[0];
        }
        let inst = self.look(amount);
        let is_multiple = |value: Value| self.selection.function.constant(value).is_some_and(|bits| bits & needed == 0);
        if inst.op == Op::Sub && is_multiple(inst.args[0]) && self.once(amount) {
            return self.machine(Opcode::NEG_M, Type::I32, &[inst.args[1].into()]);
        }
        self.reg(amount)
    }

    /// Divides, and also gives the quotient or remainder of the same operands if that is wanted nearby.
    pub(super) fn divide(&mut self, root: &Inst) -> VReg {
        let (is_signed, is_remainder) =
            (matches!(root.op, Op::SDiv | Op::SRem), matches!(root.op, Op::URem | Op::SRem));
        let (low, size) = (self.reg(root.args[0]), size_of(root.ty));
        let [quotient, remainder] = [(); 2].map(|()| self.vreg(class_of(root.ty)));
        let divisor = if self.sole_load(root.args[1]).is_some() {
            Arg::Value(root.args[1])
        } else {
            self.reg(root.args[1]).into()
        };
        let high = if is_signed {
            let sign = self.vreg(class_of(root.ty));
            let operands = [Operand::fixed(Role::Def, sign, RDX), Operand::fixed(Role::Use, low, RAX)];
            self.selection.emit(instruction(Opcode::CQO, size), &operands);
            sign
        } else {
            self.integer_in(Type::I32, 0, self.selection.local_scope())
        };
        let implicit = [
            Operand::fixed(Role::Def, quotient, RAX),
            Operand::fixed(Role::Def, remainder, RDX),
            Operand::fixed(Role::Use, low, RAX),
            Operand::fixed(Role::Use, high, RDX),
        ];
        self.build(instruction(if is_signed { Opcode::IDIV_M } else { Opcode::DIV_M }, size), &[divisor], &implicit);
        let other = [[Op::URem, Op::UDiv], [Op::SRem, Op::SDiv]][usize::from(is_signed)][usize::from(is_remainder)];
        self.give_partner(self.selection.root, other, if is_remainder { quotient } else { remainder });
        if is_remainder { remainder } else { quotient }
    }

    /// Lets `vreg` serve for an `op` on the operands of `value` shortly before it.
    fn give_partner(&mut self, value: Value, op: Op, vreg: VReg) {
        let args = self.look(value).args;
        if let Some(partner) = self.selection.find_partner(value, |inst| inst.op == op && inst.args == args) {
            self.selection.claim(partner, vreg);
        }
    }

    /// Both halves of the product of the operands of `value`.
    fn multiply_wide(&mut self, value: Value, opcode: Opcode) -> [VReg; 2] {
        let [mut left, mut right, _] = self.look(value).args;
        if self.sole_load(left).is_some() || self.look(right).op == Op::Const {
            (left, right) = (right, left);
        }
        let ty = self.ty(left);
        let ([low, high], factor) = ([(); 2].map(|()| self.vreg(class_of(ty))), self.reg(left));
        let implicit = [
            Operand::fixed(Role::Def, low, RAX),
            Operand::fixed(Role::Def, high, RDX),
            Operand::fixed(Role::Use, factor, RAX),
        ];
        self.build(instruction(opcode, size_of(ty)), &[right.into()], &implicit);
        [low, high]
    }

    pub(super) fn multiply_high(&mut self, root: &Inst) -> VReg {
        let [low, high] =
            self.multiply_wide(self.selection.root, if root.op == Op::UMulH { Opcode::MUL_M } else { Opcode::IMUL_M });
        self.give_partner(self.selection.root, Op::Mul, low);
        high
    }

    /// The root, a product, where its high half is wanted shortly before it.
    pub(super) fn multiply_both(&mut self, root: &Inst) -> Option<VReg> {
        let is_high = |inst: &Inst| matches!(inst.op, Op::UMulH | Op::SMulH) && inst.args == root.args;
        let partner = self.selection.find_partner(self.selection.root, is_high)?;
        let [low, high] = self
            .multiply_wide(partner, if self.look(partner).op == Op::UMulH { Opcode::MUL_M } else { Opcode::IMUL_M });
        self.selection.claim(partner, high);
        Some(low)
    }

    pub(super) fn multiply_with_overflow(&mut self, flag: Value) -> Cond {
        let inst = self.look(flag);
        let [left, right, _] = inst.args;
        let product = match (inst.op, self.immediate(right)) {
            (Op::UMulO, _) => self.multiply_wide(flag, Opcode::MUL_M)[0],
            (_, Some(factor)) => self.machine(Opcode::IMUL_RMI, self.ty(left), &[left.into(), factor.into()]),
            _ => self.machine(Opcode::IMUL_RM, self.ty(left), &[left.into(), right.into()]),
        };
        self.give_partner(flag, Op::Mul, product);
        Cond::O
    }

    /// `value * (1 + 2^scale_log2)`.
    pub(super) fn scale_and_add(&mut self, value: impl Into<Arg>, scale_log2: u32) -> VReg {
        let (vreg, ty) = (self.in_register(value.into()), wide(self.ty(self.selection.root)));
        self.machine(Opcode::LEA_RM, ty, &[super::address::Address::indexed(vreg, vreg, scale_log2 as u8).into()])
    }

    pub(super) fn absolute(&mut self, value: Value) -> VReg {
        let (ty, vreg) = (self.ty(value), self.reg(value));
        let negated = self.machine(Opcode::NEG_M, ty, &[vreg.into()]);
        self.conditional_move(ty, Cond::S, vreg.into(), negated)
    }

    /// The number of the highest bit that is set, plus `offset`.
    pub(super) fn highest_bit(&mut self, value: Value, offset: i64) -> VReg {
        let (ty, vreg) = (self.ty(value), self.reg(value));
        let highest = self.machine(Opcode::BSR_RM, ty, &[vreg.into(), vreg.into()]);
        if offset == 0 { highest } else { self.machine(Opcode::ADD_MI, ty, &[highest.into(), offset.into()]) }
    }

    /// Counts zeros without the instructions made for it. A scan leaves its destination alone if no bit is set.
    pub(super) fn scan_bits(&mut self, root: &Inst) -> VReg {
        let (value, bits) = (self.reg(root.args[0]), u64::from(root.ty.bits()));
        let for_zero = match root.flags.contains(Flags::ZERO_POISON) {
            true => value,
            false => self.integer_in(
                root.ty,
                if root.op == Op::Cttz { bits } else { 2 * bits - 1 },
                self.selection.local_scope(),
            ),
        };
        let args = [for_zero.into(), value.into()];
        if root.op == Op::Cttz {
            // With the prefix it is the faster `tzcnt` wherever that exists.
            return self.build(instruction(Opcode::BSF_RM, size_of(root.ty)).with_form(Form::REP), &args, &[]);
        }
        let highest = self.machine(Opcode::BSR_RM, root.ty, &args);
        self.machine(Opcode::XOR_MI, Type::I32, &[highest.into(), (bits as i64 - 1).into()])
    }

    #[inline]
    pub(super) fn has_word(&self, features: Features, ty: Type) -> bool {
        self.has(features) && ty.bits() >= 32
    }
}
