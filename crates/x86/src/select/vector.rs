//! The patterns for vectors.

use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, Op};

use super::Selector;
use super::address::Address;

impl Selector<'_> {
    /// Selects an operation that gives a vector, or whose first operand is one.
    pub(super) fn vector(&mut self, root: &Inst) -> Option<VReg> {
        (root.op == Op::Bitcast && !root.ty.is_scalar_int() && !self.ty(root.args[0]).is_scalar_int())
            .then(|| self.reg(root.args[0]))
    }

    /// Stores the lane that `extract` gives, if one instruction can.
    pub(super) fn store_lane(&mut self, address: Address, extract: &Inst) -> bool {
        let is_first = self.selection.function.constant(extract.args[1]) == Some(0) && extract.ty.bits() >= 32;
        if is_first {
            let vreg = self.reg(extract.args[0]);
            self.store_register(address, vreg, lowr_ir::Type::float(extract.ty.bits()));
        }
        is_first
    }
}
