//! Builds an instruction from its row.

use lowr_codegen::mir::{MInst, Operand, Role, VReg};
use lowr_codegen::select::{Operands, Selector as _};
use lowr_ir::{Op, Type, Value};

use super::Selector;
use super::address::Address;
use crate::isa::immediate::is_i12;
use crate::isa::{Access, Kind, Opcode, rounding};
use crate::machine::Mode;

/// What an instruction reads. Where it takes a register, a number is put in one, and zero is x0.
#[derive(Clone, Copy)]
pub enum Arg {
    Value(Value),
    Reg(VReg),
    Immediate(i64),
    Memory(Address),
}

lowr_codegen::variants_from!(Arg: Value => Value, VReg => Reg, i64 => Immediate, Address => Memory);

impl Selector<'_> {
    /// Emits the sibling of `opcode` for `ty`, and gives its result, if any. For `i64` it is the opcode itself.
    #[inline]
    pub(super) fn machine(&mut self, opcode: Opcode, ty: Type, args: &[Arg]) -> VReg {
        let opcode = match ty {
            Type::I32 if self.word == Type::I64 => opcode.row().word,
            _ if ty.is_float() => opcode.in_format(ty),
            _ => opcode,
        };
        self.build(MInst::new(opcode as u16), opcode, args)
    }

    /// An instruction on whole registers.
    #[inline]
    pub(super) fn op(&mut self, opcode: Opcode, first: impl Into<Arg>, second: impl Into<Arg>) -> VReg {
        self.build(MInst::new(opcode as u16), opcode, &[first.into(), second.into()])
    }

    /// `args` are the operands that the row reads, with one for a whole address. A rounding mode may be left out.
    pub(super) fn build(&mut self, mut inst: MInst, opcode: Opcode, args: &[Arg]) -> VReg {
        let (mut operands, mut count) = ([Operand::new(Role::Use, VReg::NONE); 6], 0);
        let (mut args, mut result) = (args.iter().copied(), VReg::NONE);
        for (position, operand) in opcode.row().operands.iter().enumerate() {
            if operand.access != Access::Read && !inst.is_zero(position) {
                result = self.vreg(if operand.kind == Kind::Float { self.float } else { self.general });
                let is_tied = operand.access == Access::ReadWrite;
                operands[count] =
                    if is_tied { Operand::tied(result, count + 1) } else { Operand::new(Role::Def, result) };
                count += 1;
            }
            if operand.access == Access::Write || matches!(operand.kind, Kind::LoadOffset | Kind::StoreOffset) {
                continue;
            }
            let vreg = match (operand.kind, args.next()) {
                (_, Some(Arg::Memory(address))) => {
                    inst = address.describe(inst);
                    address.base
                }
                (Kind::General | Kind::Base, Some(arg)) if operand.access == Access::Read => self.reg_or_zero(arg),
                (_, Some(arg)) if operand.is_register() => self.in_register(arg),
                (kind, arg) => {
                    let number = if let Some(Arg::Immediate(number)) = arg { number } else { rounding::DYNAMIC };
                    match kind {
                        Kind::Rounding | Kind::Ordering => inst = inst.with_variant(number),
                        Kind::Csr | Kind::VectorType => inst.offset = number as i32,
                        _ => inst.imm = number,
                    }
                    continue;
                }
            };
            if vreg.is_none() {
                inst = inst.with_zero(position);
            } else {
                operands[count].vreg = vreg;
                count += 1;
            }
        }
        self.selection.emit(inst, &operands[..count]);
        result
    }

    /// Emits a pseudo-instruction with the `leading` operands, and then a use for each of `args` that is not zero.
    #[inline]
    pub(super) fn emit_pseudo(&mut self, mut inst: MInst, leading: &[Operand], args: &[Arg]) {
        let mut operands = Operands::from_slice(leading);
        for (index, &arg) in args.iter().enumerate() {
            match self.reg_or_zero(arg) {
                VReg::NONE => inst = inst.with_zero(leading.len() + index),
                vreg => operands.push(Operand::new(Role::Use, vreg)),
            }
        }
        self.selection.emit(inst, &operands);
    }

    /// `VReg::NONE` stands for x0.
    #[inline]
    fn reg_or_zero(&mut self, arg: Arg) -> VReg {
        if self.number(arg) == Some(0) { VReg::NONE } else { self.in_register(arg) }
    }

    #[inline]
    pub(super) fn in_register(&mut self, arg: Arg) -> VReg {
        match arg {
            Arg::Value(value) => self.reg(value),
            Arg::Reg(vreg) => vreg,
            Arg::Immediate(number) => self.integer(number, self.selection.scope()),
            Arg::Memory(address) => self.address_in_register(address),
        }
    }

    #[inline]
    pub(super) fn number(&self, arg: Arg) -> Option<i64> {
        match arg {
            Arg::Value(value) => self.signed(value),
            Arg::Immediate(number) => Some(number),
            _ => None,
        }
    }

    /// An integer constant as its register holds it.
    #[inline]
    pub(super) fn signed(&self, value: Value) -> Option<i64> {
        let inst = self.look(value);
        (matches!(inst.op, Op::Const | Op::Undef) && inst.ty.is_scalar_int())
            .then(|| if inst.ty == Type::I1 { inst.imm as i64 } else { inst.ty.sign_extend(inst.imm) })
    }

    /// A constant that fits an instruction.
    #[inline]
    pub(super) fn immediate(&self, value: Value) -> Option<i64> {
        self.signed(value).filter(|&number| is_i12(number))
    }
}
