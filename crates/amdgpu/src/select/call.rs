//! Arguments, results and calls.

use lowr_codegen::Error;
use lowr_ir::{AbiParam, Block, Inst, Op, ParamFlags, Type};

use super::Selector;
use crate::isa::{op, reg};
use crate::mir::{Bank, Node, NodeFlags, Operand, Part, Role, piece, pseudo};

/// Whether the parameter arrives in scalar registers.
pub fn is_scalar(param: &AbiParam) -> bool {
    param.fixed_register().map_or(param.flags.contains(ParamFlags::IN_REGISTER), reg::is_scalar)
}

impl Selector<'_> {
    pub(super) fn receive_arguments(&mut self) -> Result<(), Error> {
        let params = self.function.params(Block::ENTRY).zip(self.function.abi_params(self.function.signature.params));
        let (mut next, mut received, mut operands) = ([0, reg::V0], Vec::new(), Vec::new());
        for (value, param) in params {
            let width = param.ty.total_bits().div_ceil(32) as usize;
            let first = param.fixed_register().unwrap_or_else(|| {
                let next = &mut next[usize::from(!is_scalar(param))];
                std::mem::replace(next, *next + width as u16)
            });
            let parts = match first {
                reg::SGPRS..reg::V0 => self.code.list((first..).take(width).map(Part::Fixed)),
                _ => {
                    let fixed = self.code.fixed(first, width);
                    operands.extend(
                        (0..width).map(|index| Operand::new(Role::Def, Bank::of(first), piece(fixed, index, 1))),
                    );
                    fixed
                }
            };
            received.push((value, param, parts));
        }
        self.push(Node::barrier(pseudo::MARK), &operands);
        for (_, _, parts) in &mut received {
            if let (Part::Fixed(reg::SHARED_BASE..), 2) = (self.code.part(*parts, 0), parts.len()) {
                *parts = self.emit(Node::new(op::S_MOV_B64).with(NodeFlags::GLUED), &[(*parts).into()])[0];
            } else {
                *parts = self.take_from_fixed(*parts);
            }
        }
        for (value, param, mut parts) in received {
            let (bits, last) = (param.ty.bits() as u8, self.code.part(parts, parts.len() - 1));
            match () {
                _ if param.flags.contains(ParamFlags::ZERO_EXTEND) && bits < 32 => self.learn(last, 32 - bits, 0, 0),
                _ if param.flags.contains(ParamFlags::SIGN_EXTEND) && bits < 32 => self.learn(last, 0, 33 - bits, 0),
                _ => self.learn(last, param.leading_zeros.min(31), 0, 0),
            };
            if param.ty == Type::I1 {
                parts = self.low_bit_to_mask(last);
            }
            self.define(value, parts);
        }
        Ok(())
    }

    pub(super) fn select_return(&mut self, inst: &Inst) -> Result<(), Error> {
        let values = if inst.op == Op::Return { self.function.operands(inst) } else { &[] };
        let mut results = Vec::new();
        for (&value, result) in values.iter().zip(self.function.abi_params(self.function.signature.results)) {
            let is_signed = result.flags.contains(ParamFlags::SIGN_EXTEND);
            let mut parts = self.parts(value);
            if result.ty == Type::I1 {
                let number = self.mask_to_number(parts, if is_signed { Part::ONES } else { Part::Const(1) }, false);
                parts = self.code.list([number]);
            } else if is_signed || result.flags.contains(ParamFlags::ZERO_EXTEND) {
                parts = self.map(parts, |cx, part| cx.extend(part, result.ty.total_bits() as u32, is_signed));
            }
            let is_scalar = self.interface.convention.is_shader() && result.ty.is_int();
            results.push(if is_scalar { (0, self.in_bank(parts, Bank::Scalar)) } else { (1, parts) });
        }
        let (mut next, mut operands) = ([0, reg::V0], Vec::new());
        for (bank, parts) in results {
            let fixed = self.put_in_fixed(next[bank], parts, !operands.is_empty());
            operands.extend(
                (0..fixed.len()).map(|index| Operand::new(Role::Use, Bank::of(next[bank]), piece(fixed, index, 1))),
            );
            next[bank] += fixed.len() as u16;
        }
        let glue = if operands.is_empty() { NodeFlags::empty() } else { NodeFlags::GLUED };
        self.push(Node::barrier(pseudo::RETURN).with(glue), &operands);
        Ok(())
    }

    pub(super) fn select_call(&mut self, inst: &Inst) -> Result<(), Error> {
        Err(self.unsupported(inst))
    }
}
