//! The patterns for vectors.

use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, Op};

use super::Selector;

impl Selector<'_> {
    /// Selects an operation that gives a vector, or whose first operand is one.
    pub(super) fn vector(&mut self, root: &Inst) -> Option<VReg> {
        (root.op == Op::Bitcast && !root.ty.is_scalar_int() && !self.ty(root.args[0]).is_scalar_int())
            .then(|| self.reg(root.args[0]))
    }
}
