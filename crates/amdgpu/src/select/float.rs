//! Floating-point operations.

use lowr_codegen::Error;
use lowr_ir::{Inst, Op, Type};

use super::{Selector, ins};
use crate::isa::op;
use crate::mir::Parts;

impl Selector<'_> {
    pub(super) fn select_float(&mut self, inst: &Inst) -> Result<Parts, Error> {
        let opcode = match (inst.op, inst.ty) {
            (Op::FAdd, Type::F32) => op::V_ADD_F32,
            (Op::FMul, Type::F32) => op::V_MUL_F32,
            _ => return Err(self.unsupported(inst)),
        };
        Ok(self.alu(opcode, ins![inst.args[0], inst.args[1]]))
    }
}
