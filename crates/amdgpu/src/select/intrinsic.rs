//! The target's intrinsics.

use lowr_codegen::Error;
use lowr_ir::Inst;
use smallvec::SmallVec;

use super::{In, Selector};
use crate::intrinsics;
use crate::mir::Parts;

impl Selector<'_> {
    pub(super) fn select_intrinsic(&mut self, inst: &Inst) -> Result<Parts, Error> {
        if let Some(entry) = intrinsics::entry(inst.imm as u32) {
            return Err(Error::Unsupported(format!("llvm.amdgcn.{}", entry.name())));
        }
        let inputs: SmallVec<[In; 4]> = self.function.operands(inst).iter().map(|&value| value.into()).collect();
        Ok(self.alu(inst.imm as u16, &inputs))
    }
}
