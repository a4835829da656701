//! The instructions that intrinsics ask for.

use lowr_codegen::mir::{MInst, Operand, Reg, Role, VReg};
use lowr_codegen::select::{Operands, Selector as _};
use lowr_ir::{Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::Selector;
use super::operand::Arg;
use crate::features::Features;
use crate::intrinsics::{Masking, Request};
use crate::isa::Opcode::*;
use crate::isa::{self, Access, Bank, Field, Rounding, Traits};
use crate::machine::{Form, Mode, Test, instruction};
use crate::registers::{GENERAL_64, VECTOR, VECTOR_128, XMM0};

type Registers = SmallVec<[VReg; 4]>;

impl Selector<'_> {
    /// An `Op::Intrinsic` that gives anything but a condition.
    pub(super) fn pure_intrinsic(&mut self, root: &Inst, request: Request) -> VReg {
        let result = self.emit_request(root, request, true)[0];
        match request.opcode.row().operands()[0].bank {
            Bank::Mask if root.ty.is_scalar_int() => self.mask_to_integer(result, root.ty),
            _ => result,
        }
    }

    /// Sets the flags for an `Op::Intrinsic` that gives a condition. It may be emitted more than once unless `is_sole`.
    pub(super) fn test_intrinsic(&mut self, inst: &Inst, is_sole: bool) -> Test {
        let request = Request::unpack(inst.imm).expect("only a request gives a condition");
        self.emit_request(inst, request, is_sole);
        request.test.expect("a condition has a test")
    }

    pub(super) fn effect_intrinsic(&mut self, root: &Inst, request: Request) {
        let mut results = self.emit_request(root, request, true);
        results.extend(request.test.map(|test| self.set(test.cond)));
        let function = self.selection.function;
        for result in function.results(self.selection.root) {
            self.selection.define(result, results[function[result].imm as usize]);
        }
    }

    /// The register of a mask, which may be an integer.
    pub(super) fn mask_operand(&mut self, mask: Value) -> VReg {
        let (ty, vreg) = (self.ty(mask), self.local_reg(mask));
        if ty.is_scalar_int() { self.integer_to_mask(vreg, ty) } else { vreg }
    }

    pub(super) fn integer_to_mask(&mut self, integer: VReg, ty: Type) -> VReg {
        self.move_mask([KMOVW_KR, KMOVD_KR, KMOVQ_KR], integer, ty)
    }

    pub(super) fn mask_to_integer(&mut self, mask: VReg, ty: Type) -> VReg {
        self.move_mask([KMOVW_RK, KMOVD_RK, KMOVQ_RK], mask, ty)
    }

    fn move_mask(&mut self, [word, double, quad]: [isa::Opcode; 3], source: VReg, ty: Type) -> VReg {
        let opcode = match ty.bits() {
            64 => quad,
            32 if self.has(Features::AVX512BW) => double,
            _ => word,
        };
        self.machine(opcode, ty, &[source.into()])
    }

    /// Gives the row's result, if it has one, and the implicit ones.
    fn emit_request(&mut self, inst: &Inst, request: Request, may_fold: bool) -> Registers {
        let (Request { opcode, size, .. }, row) = (request, request.opcode.row());
        let mut values = self.selection.function.operands(inst).iter().copied();
        let mut next = || values.next().expect("a request has all its operands");
        // From memory, `insertps` takes the first lane, whichever its immediate names.
        let needs_registers = request.rounding != Rounding::None || opcode == INSERTPS_RMI;
        // The lanes that are not computed come from the first operand, so it must stay the first.
        let keeps_order = request.masking == Masking::Keeps && row.access(0, self.vex) == Access::ReadWrite
            || opcode.sizes().next().is_none();

        let mut args = SmallVec::<[Arg; 4]>::new();
        for operand in row.operands() {
            let is_foldable = may_fold && !needs_registers && operand.may_be_memory();
            args.push(match operand.bank {
                _ if operand.field == Field::Immediate => i64::from(request.imm).into(),
                _ if request.has_address && operand.may_be_memory() => self.address(next()).into(),
                _ if operand.access == Access::Write => continue,
                Bank::Mask => self.mask_operand(next()).into(),
                _ if is_foldable => next().into(),
                _ => self.reg(next()).into(),
            });
        }
        let (mut implicit, mut results) = (Operands::new(), Registers::new());
        let members = |set: u64| (0..=XMM0.0).filter(move |&number| set >> number & 1 != 0).map(Reg);
        for reg in members(row.implicit_writes(size)) {
            results.push(self.vreg(if isa::Reg(reg.0).bank() == Bank::General { GENERAL_64 } else { VECTOR_128 }));
            implicit.push(Operand::fixed(Role::Def, results[results.len() - 1], reg));
        }
        for reg in members(row.implicit_reads(size)) {
            implicit.push(Operand::fixed(Role::Use, self.local_reg(next()), reg));
        }
        let kept = (request.masking == Masking::Keeps)
            .then(&mut next)
            .filter(|&kept| !(matches!(self.look(kept).op, Op::Undef | Op::Const) && self.look(kept).imm == 0));
        let kept = kept.map(|kept| self.reg(kept));
        let mask = (request.masking != Masking::None).then(|| self.mask_operand(next()));

        let mut machine = instruction(opcode, size);
        if request.rounding != Rounding::None {
            machine = MInst { offset: request.rounding as i32, ..machine.with_form(Form::ROUNDS) };
        }
        if matches!(opcode, VZEROUPPER | VZEROALL) {
            machine.clobbers = self.selection.machine.clobber_set(VECTOR);
        }
        let result = self.build(machine, &args, &implicit);
        if needs_registers {
            self.forbid_slots();
        }
        if keeps_order && row.has(Traits::COMMUTES) {
            self.forbid_exchange();
        }
        mask.into_iter().for_each(|mask| self.apply_mask(mask, kept));
        results.insert_many(0, result.is_some().then_some(result));
        results
    }
}
