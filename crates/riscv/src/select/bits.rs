//! Extensions, fields of bits, and sums and products with constants.

use lowr_codegen::Error;
use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{Flags, Inst, Op, Type, Value};

use super::form::is_top_field;
use super::{Arg, Form, Selector};
use crate::features::Features;
use crate::isa::Opcode::{self, *};
use crate::isa::immediate::is_i12;

/// The instruction of Zba that multiplies by `factor` if its operands are the same.
fn shifting_sum(factor: i64) -> Option<Opcode> {
    [3, 5, 9].iter().position(|&known| known == factor).map(|index| SH1ADD.plus(2 * index as u32))
}

impl Selector<'_> {
    #[inline]
    pub(super) fn form(&self, value: Value) -> Form {
        self.forms.of(self.selection.function, value)
    }

    /// The type at which to add, multiply or shift left: the instructions for 32 bits only where their form is needed.
    #[inline]
    pub(super) fn low(&self) -> Type {
        if self.forms.natural(self.selection.root).is_empty() { Type::I64 } else { Type::I32 }
    }

    /// Extends `vreg`, which the pattern for `value` has given, if the value's users were promised more.
    #[inline]
    pub(super) fn keep_promise(&mut self, value: Value, vreg: VReg) -> VReg {
        let promised = self.forms.promised(value);
        if promised == self.forms.natural(value) { vreg } else { self.field(vreg, 0, self.ty(value).bits(), promised) }
    }

    /// `value` in a whole register, with the one extension `form`, or with any if that is empty.
    #[inline]
    pub(super) fn extended(&mut self, value: Value, form: Form) -> Arg {
        let inst = self.look(value);
        match inst.op {
            _ if self.form(value).contains(form) => value.into(),
            Op::Const => {
                Arg::Immediate(if form == Form::ZERO { inst.imm as i64 } else { inst.ty.sign_extend(inst.imm) })
            }
            _ if inst.ty == Type::I1 => self.op(SUB, 0, value).into(),
            _ => self.field(value, 0, inst.ty.bits(), form).into(),
        }
    }

    #[inline]
    pub(super) fn extended_reg(&mut self, value: Value, form: Form) -> VReg {
        let arg = self.extended(value, form);
        self.in_register(arg)
    }

    /// As `extended_reg`, for a value that is only handed on.
    #[inline]
    pub(super) fn passed(&mut self, value: Value, form: Form) -> VReg {
        if form.is_empty() || !self.ty(value).is_scalar_int() {
            return self.passed_reg(value);
        }
        match self.extended(value, form) {
            Arg::Value(value) => self.local_reg(value),
            Arg::Immediate(number) => self.integer(number, self.selection.local_scope()),
            other => self.in_register(other),
        }
    }

    /// The `length` bits of `source` from `start` on, with the extension `form`.
    pub(super) fn field(&mut self, source: impl Into<Arg>, start: u32, length: u32, form: Form) -> VReg {
        let (source, xlen, is_signed) = (source.into(), self.abi.xlen, form == Form::SIGN);
        let shift = if is_signed { SRAI } else { SRLI };
        if let Some((opcode, second)) = self.field_in_one(start, length, is_signed) {
            return self.op(opcode, source, second);
        }
        let raised = self.op(SLLI, source, i64::from(xlen - start - length));
        self.op(shift, raised, i64::from(xlen - length))
    }

    /// The single instruction that gives a field, and its second operand.
    #[inline]
    pub(super) fn field_in_one(&self, start: u32, length: u32, is_signed: bool) -> Option<(Opcode, i64)> {
        let (xlen, shift) = (self.abi.xlen, if is_signed { SRAI } else { SRLI });
        Some(match (start, length, is_signed) {
            _ if start + length == xlen => (shift, start.into()),
            (0, ..12, false) => (ANDI, (1 << length) - 1),
            (0, 32, true) => (ADDIW, 0),
            (0, 32, false) if self.has(Features::ZBA) => (ADD_UW, 0),
            (0, 8 | 16, true) if self.has(Features::ZBB) => (SEXT_B.plus(length / 16), 0),
            (0, 16, false) if self.has(Features::ZBB | Features::ZBKB) => {
                (if xlen == 64 { ZEXT_H } else { ZEXT_H_32 }, 0)
            }
            (1.., ..) if start + length == 32 => (shift.row().word, start.into()),
            (_, 1, false) if self.has(Features::ZBS) => (BEXTI, start.into()),
            _ => return None,
        })
    }

    /// The low `length` bits of `source`, moved up to `start`, with zeros round them.
    pub(super) fn placed(&mut self, source: Value, length: u32, start: u32) -> VReg {
        let spare = self.abi.xlen - length;
        match () {
            _ if start >= spare => self.op(SLLI, source, i64::from(start)),
            _ if length == 32 && self.has(Features::ZBA) => self.op(SLLI_UW, source, i64::from(start)),
            _ => {
                let raised = self.op(SLLI, source, i64::from(spare));
                self.op(SRLI, raised, i64::from(spare - start))
            }
        }
    }

    /// The value whose low bits `value` is, and how many, if the root may as well clear the others itself.
    #[inline]
    pub(super) fn low_bits(&self, value: Value) -> Option<(Value, u32)> {
        let inst = self.look(value);
        let length = match inst.op {
            Op::ZExt if !self.is_free_extension(inst) => self.ty(inst.args[0]).bits(),
            Op::And => self.low_mask(inst.args[1])?,
            _ => return None,
        };
        self.once(value).then_some((inst.args[0], length))
    }

    /// The source of a value that Zba's instructions can extend from 32 bits themselves.
    #[inline]
    pub(super) fn unsigned_word(&self, value: Value) -> Option<Value> {
        let inst = self.look(value);
        let is_word = match inst.op {
            Op::ZExt => self.ty(inst.args[0]) == Type::I32 && !self.is_free_extension(inst),
            Op::And => inst.ty == Type::I64 && self.low_mask(inst.args[1]) == Some(32),
            _ => false,
        };
        (is_word && self.has(Features::ZBA)).then_some(inst.args[0])
    }

    /// The number of ones of a positive constant that has them all at its low end.
    #[inline]
    pub(super) fn low_mask(&self, value: Value) -> Option<u32> {
        self.signed(value).filter(|&mask| mask > 0 && mask & mask.wrapping_add(1) == 0).map(i64::trailing_ones)
    }

    /// The start and length of the one run of ones in a positive constant that would take two instructions here.
    #[inline]
    pub(super) fn shifted_mask(&self, value: Value) -> Option<(u32, u32)> {
        let mask = self.signed(value).filter(|&mask| mask > 0 && !self.selection.hoists_constants())?;
        let (start, length) = (mask.trailing_zeros(), mask.count_ones());
        let is_dear = start < 12 || i32::try_from(mask).is_err();
        (is_dear && start > 0 && (mask >> start).trailing_ones() == length).then_some((start, length))
    }

    /// A constant shift amount, within the width.
    #[inline]
    pub(super) fn amount(&self, value: Value) -> Option<u32> {
        let inst = self.look(value);
        (inst.op == Op::Const).then(|| inst.imm as u32 & (inst.ty.bits() - 1))
    }

    /// A variable amount, less a mask that the instruction for `ty` applies anyway.
    #[inline]
    pub(super) fn bare_amount(&self, mut value: Value, ty: Type) -> Value {
        let used = u64::from(if ty == Type::I32 { 31 } else { self.abi.xlen - 1 });
        loop {
            let inst = self.look(value);
            let keeps = match inst.op {
                Op::And => self.selection.function.constant(inst.args[1]).is_some_and(|mask| mask & used == used),
                Op::ZExt | Op::Trunc => inst.ty != Type::I1 && self.ty(inst.args[0]) != Type::I1,
                _ => false,
            };
            if !keeps || self.look(inst.args[0]).op == inst.op {
                return value;
            }
            value = inst.args[0];
        }
    }

    #[inline]
    fn is_free_extension(&self, extension: &Inst) -> bool {
        let form = self.form(extension.args[0]);
        form.contains(Form::ZERO) || extension.flags.contains(Flags::NON_NEGATIVE) && !form.is_empty()
    }

    pub(super) fn zero_extend(&mut self, root: &Inst) -> VReg {
        let source = root.args[0];
        let takes_sign = root.flags.contains(Flags::NON_NEGATIVE) && self.ty(source) == Type::I32;
        match self.is_free_extension(root) {
            true => self.reg(source),
            false => self.extend_field(source, Form::for_sign(takes_sign)),
        }
    }

    /// Extends a value, together with a shift and a truncation that made it.
    pub(super) fn extend_field(&mut self, value: Value, form: Form) -> VReg {
        let inst = self.look(value);
        if inst.op == Op::Trunc
            && inst.ty != Type::I1
            && !self.form(value).contains(form)
            && let &Inst { op: Op::LShr | Op::AShr, args: [source, amount, _], ty, .. } = self.look(inst.args[0])
            && let Some(start) = self.amount(amount).filter(|start| start + inst.ty.bits() <= ty.bits())
            && self.once(inst.args[0])
        {
            return self.field(source, start, inst.ty.bits(), form);
        }
        self.extended_reg(value, form)
    }

    pub(super) fn truncate(&mut self, root: &Inst) -> VReg {
        match is_top_field(self.selection.function, root) {
            Some((source, start)) => self.field(source, start, root.ty.bits(), self.forms.natural(self.selection.root)),
            None => self.reg(root.args[0]),
        }
    }

    pub(super) fn shift_right(&mut self, source: Value, amount: u32, form: Form) -> VReg {
        if self.form(source).contains(form) {
            return self.op(if form == Form::SIGN { SRAI } else { SRLI }, source, i64::from(amount));
        }
        self.field(source, amount, self.ty(source).bits() - amount, form)
    }

    /// The two immediates whose sum is a constant that would else take an instruction or two of its own.
    #[inline]
    pub(super) fn two_steps(&self, value: Value) -> Option<(i64, i64)> {
        let number = self.signed(value).filter(|_| !self.selection.hoists_constants())?;
        let step = number.clamp(-2048, 2047);
        is_i12(number - step).then_some((step, number - step))
    }

    /// A product by at most two instructions other than `mul`.
    pub(super) fn multiply_by_constant(&mut self, value: Value, factor: i64) -> Option<VReg> {
        let (ty, shift) = (self.low(), factor.trailing_zeros() % 64);
        let log2 = |number: i64| (number.count_ones() == 1).then(|| i64::from(number.trailing_zeros()));
        if let Some(amount) = log2(factor) {
            return Some(self.machine(SLLI, ty, &[value.into(), amount.into()]));
        }
        if let Some(amount) = log2(factor.wrapping_neg()) {
            let shifted = self.op(SLLI, value, amount);
            return Some(self.machine(SUB, ty, &[0.into(), shifted.into()]));
        }
        if let Some(opcode) =
            shifting_sum(factor >> shift).filter(|_| self.has(Features::ZBA) && (shift != 0 || ty == Type::I64))
        {
            let odd = self.op(opcode, value, value);
            return Some(if shift == 0 { odd } else { self.machine(SLLI, ty, &[odd.into(), i64::from(shift).into()]) });
        }
        let fits = |&amount: &i64| amount < self.ty(value).bits().into();
        let (opcode, amount) =
            (log2(factor.wrapping_sub(1)).filter(fits).map(|amount| (ADD, amount)))
                .or(log2(factor.wrapping_add(1)).filter(fits).map(|amount| (SUB, amount)))?;
        let shifted = self.op(SLLI, value, amount);
        Some(self.machine(opcode, ty, &[shifted.into(), value.into()]))
    }

    /// `value * factor + addend` by two of Zba's instructions.
    pub(super) fn add_product(&mut self, value: Value, factor: i64, addend: Value) -> Option<VReg> {
        let shift = Some(factor.trailing_zeros()).filter(|shift| (1..=3).contains(shift))?;
        let odd = self.op(shifting_sum(factor >> shift)?, value, value);
        Some(self.op(shifting_sum((1 << shift) + 1)?, odd, addend))
    }

    pub(super) fn extreme(&mut self, opcode: Opcode, left: Value, right: Value) -> VReg {
        let is_signed = matches!(opcode, MIN | MAX);
        let form = if is_signed { Form::SIGN } else { self.forms.shared(self.selection.function, left, right) };
        let (left, right) = (self.extended(left, form), self.extended(right, form));
        self.op(opcode, left, right)
    }

    pub(super) fn intrinsic(&mut self, opcode: Opcode, root: &Inst) -> Result<Option<VReg>, Error> {
        if !opcode.row().is_available(self.features) {
            return Err(Error::Invalid(format!(
                "llvm.riscv.{} needs an extension that is not enabled",
                opcode.row().name
            )));
        }
        // The upper part of a product of 32 bits is that of the operands at the top of their registers.
        let spare = if matches!(opcode, CLMULH | CLMULR) { i64::from(self.abi.xlen - root.ty.bits()) } else { 0 };
        let operands = self.selection.function.operands(root).iter();
        let args: Vec<Arg> = operands
            .map(|&value| match self.signed(value) {
                _ if spare != 0 => self.op(SLLI, value, spare).into(),
                number => number.map_or(value.into(), Arg::Immediate),
            })
            .collect();
        let mut result = self.machine(opcode, Type::I64, &args);
        if spare != 0 {
            result = self.op(SRLI, result, spare);
        }
        Ok(result.is_some().then(|| self.keep_promise(self.selection.root, result)))
    }

    pub(super) fn reverse_bytes(&mut self, value: Value) -> VReg {
        self.op(if self.abi.xlen == 64 { REV8 } else { REV8_32 }, value, 0)
    }
}
