//! Extended precision. A tree of operations runs on the x87's stack, which is empty again afterwards; between trees
//! the ten bytes of a value lie in a vector register.

use lowr_codegen::mir::{Anchor, MInst, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, Op, Type, Value};

use super::Selector;
use super::address::Address;
use crate::features::Features;
use crate::isa::{Opcode, Size};
use crate::machine::instruction;

/// A tree of this height fits the stack beside one other value.
const TALLEST_TREE: u32 = 5;
const TRUNCATE: i64 = 0xc00;

impl Selector<'_> {
    fn scratch(&mut self) -> Address {
        if self.scratch.is_none() {
            self.scratch = self.selection.machine.create_slot(32, 4);
        }
        Address::anchored(Anchor::Slot(self.scratch), 0)
    }

    fn on_stack(&mut self, opcode: Opcode, depth: i64) {
        self.selection.emit(MInst { imm: depth, ..instruction(opcode, Size::S32) }, &[]);
    }

    fn on_memory(&mut self, opcode: Opcode, address: Address) {
        self.machine(opcode, Type::I32, &[address.into()]);
    }

    pub(super) fn x87(&mut self, root: &Inst) -> Option<VReg> {
        match root.op {
            Op::FpTrunc | Op::FpToSi => self.push_x87(root.args[0]),
            _ if is_x87_operation(root) => self.compute_x87(root, 0),
            _ => return None,
        }
        Some(self.pop_x87(root.ty))
    }

    /// Takes the top of the stack as a float, or as an integer rounded toward zero.
    pub(super) fn pop_x87(&mut self, ty: Type) -> VReg {
        let scratch = self.scratch();
        match ty {
            Type::F80 => self.on_memory(Opcode::FSTPT_M, scratch),
            Type::F64 => self.on_memory(Opcode::FSTPL_M, scratch),
            Type::F32 => self.on_memory(Opcode::FSTPS_M, scratch),
            _ if self.has(Features::SSE3) => {
                self.on_memory(if ty == Type::I64 { Opcode::FISTTPLL_M } else { Opcode::FISTTPL_M }, scratch)
            }
            _ => {
                let (saved, changed) = (scratch.plus(16), scratch.plus(20));
                self.on_memory(Opcode::FNSTCW_M, saved);
                let control = self.load_from(saved, Type::I16);
                let truncating = self.machine(Opcode::OR_MI, Type::I32, &[control.into(), TRUNCATE.into()]);
                self.store_register(changed, truncating, Type::I32);
                self.on_memory(Opcode::FLDCW_M, changed);
                self.on_memory(if ty == Type::I64 { Opcode::FISTPLL_M } else { Opcode::FISTPL_M }, scratch);
                self.on_memory(Opcode::FLDCW_M, saved);
            }
        }
        self.load_from(scratch, ty)
    }

    pub(super) fn store_x87(&mut self, address: Address, value: Value) {
        self.push_x87(value);
        self.on_memory(Opcode::FSTPT_M, address);
    }

    pub(super) fn push_x87(&mut self, value: Value) {
        self.push_operand(value, 0);
    }

    /// Needs no more room on the stack than the value takes.
    pub(super) fn push_x87_alone(&mut self, value: Value) {
        self.push_operand(value, TALLEST_TREE);
    }

    fn push_operand(&mut self, value: Value, height: u32) {
        let inst = self.look(value);
        if inst.ty == Type::F80
            && is_x87_operation(inst)
            && self.once(value)
            && !inst.has_effect()
            && height < TALLEST_TREE
        {
            return self.compute_x87(inst, height + 1);
        }
        let address = if inst.op == Op::Const && inst.imm == 0 {
            return self.on_stack(Opcode::FLDZ, 0);
        } else if matches!(inst.op, Op::Const | Op::ConstWords) {
            Address::symbol(self.pool_entry(value, 0))
        } else if self.selection.is_foldable_load(value) && self.look(inst.args[0]).op != Op::Global {
            self.accessed(inst)
        } else {
            let (scratch, vreg) = (self.scratch(), self.reg(value));
            self.store_register(scratch, vreg, if inst.ty == Type::F80 { Type::F128 } else { inst.ty });
            scratch
        };
        let opcode = match inst.ty {
            Type::F80 => Opcode::FLDT_M,
            Type::F64 => Opcode::FLDL_M,
            Type::F32 => Opcode::FLDS_M,
            Type::I64 => Opcode::FILDLL_M,
            _ => Opcode::FILDL_M,
        };
        self.on_memory(opcode, address);
    }

    fn compute_x87(&mut self, inst: &Inst, height: u32) {
        for &operand in &inst.args[..inst.op.arity()] {
            self.push_operand(operand, height);
        }
        let opcode = match inst.op {
            Op::FAdd => Opcode::FADDP_RT,
            Op::FSub => Opcode::FSUBP_RT,
            Op::FMul => Opcode::FMULP_RT,
            Op::FDiv => Opcode::FDIVP_RT,
            Op::Sqrt => Opcode::FSQRT,
            Op::FNeg => Opcode::FCHS,
            Op::FAbs => Opcode::FABS,
            _ => return,
        };
        self.on_stack(opcode, 1);
    }

    pub(super) fn compare_x87(&mut self, left: Value, right: Value, signals: bool) {
        self.push_x87(right);
        self.push_x87(left);
        self.on_stack(if signals { Opcode::FCOMIP_TR } else { Opcode::FUCOMIP_TR }, 1);
        self.discard_x87();
    }

    pub(super) fn discard_x87(&mut self) {
        self.on_stack(Opcode::FSTP_R, 0);
    }
}

fn is_x87_operation(inst: &Inst) -> bool {
    use Op::*;
    matches!(inst.op, FAdd | FSub | FMul | FDiv | Sqrt | FNeg | FAbs | FpExt | SiToFp)
}
