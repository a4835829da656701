//! Constant vectors and masks.

use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, Op, Type, Value};

use super::{Count, Lanes};
use crate::isa::Opcode::{self, *};
use crate::select::Selector;
use crate::select::operand::Arg;
use crate::select::rvv::{Length, VectorOp};

impl Selector<'_> {
    /// An undefined vector is zero here, since it may be frozen.
    pub(in crate::select) fn vector_constant(&mut self, value: Value, scope: u32) -> VReg {
        let inst = self.look(value);
        if inst.op == Op::ConstWords {
            self.lanes(inst.ty, Count::Whole).constant(inst)
        } else {
            self.uniform_vector(inst.ty, inst.imm, scope)
        }
    }
}

impl Lanes<'_, '_> {
    pub(super) fn constant(&mut self, inst: &Inst) -> VReg {
        let (ty, selection) = (inst.ty, &self.selector.selection);
        match inst.op {
            Op::Undef => self.selector.undefined_vector(ty),
            Op::Const if selection.hoists_constants() && (-16..16).contains(&ty.sign_extend(inst.imm)) => {
                self.selector.uniform_vector(ty, inst.imm, self.selector.selection.scope())
            }
            Op::Const if ty.bits() == 1 => {
                self.emit(if inst.imm == 0 { VMXOR_MM } else { VMXNOR_MM }, ty, &[0.into(); 2])
            }
            Op::Const => self.emit(VMV_V_V, ty, &[self.number(ty.sign_extend(inst.imm)).into()]),
            _ if ty.bits() == 1 => self.constant_mask(inst),
            _ => self.constant_progression(inst).unwrap_or_else(|| {
                let lane = |lane| self.selector.selection.function.constant_word(inst, lane, 0).to_le_bytes();
                let bytes: Vec<u8> = (0..ty.lanes() as usize)
                    .flat_map(|index| lane(index).into_iter().take(ty.bits() as usize / 8))
                    .collect();
                self.pooled(VLE8_V.accessing(ty.bits(), 1), ty, &bytes)
            }),
        }
    }

    fn pooled(&mut self, load: Opcode, ty: Type, bytes: &[u8]) -> VReg {
        let symbol = self.selector.selection.machine.code.constant(bytes, ty.element().store_bytes().ilog2() as u8);
        let address = self.selector.address_in_scope(self.selector.local(symbol, 0), self.selector.selection.scope());
        self.emit(load, ty, &[Arg::Reg(address).into()])
    }

    fn constant_progression(&mut self, inst: &Inst) -> Option<VReg> {
        let ((start, step), ty) = (self.selector.selection.function.progression(inst)?, inst.ty);
        let is_small = |number: i64| (-16..32).contains(&number);
        if !is_small(start) && step.unsigned_abs() != 1
            || i32::try_from(start).is_err()
            || !step.unsigned_abs().is_power_of_two()
        {
            return None;
        }
        let mut lanes = self.emit(VID_V, ty, &[]);
        if step.unsigned_abs() != 1 {
            lanes = self.emit(VSLL_VV, ty, &[lanes.into(), i64::from(step.trailing_zeros()).into()]);
        }
        Some(match (start, step) {
            (0, 1..) => lanes,
            (_, 1..) => self.emit(VADD_VV, ty, &[lanes.into(), start.into()]),
            _ => self.emit(VSUB_VV, ty, &[start.into(), lanes.into()]),
        })
    }

    /// Goes through a scalar where that needs no other `vtype`.
    fn constant_mask(&mut self, inst: &Inst) -> VReg {
        let (ty, function) = (inst.ty, self.selector.selection.function);
        let mut bytes = vec![0u8; ty.store_bytes() as usize];
        (0..ty.lanes() as usize)
            .for_each(|lane| bytes[lane / 8] |= (function.constant_word(inst, lane, 0) as u8) << (lane % 8));
        let shape = self.selector.shape(self.ty);
        if ty.lanes() > shape.bits().min(32) {
            return self.pooled(VLM_V, ty, &bytes);
        }
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let number = Type::int(ty.lanes()).sign_extend(bits);
        let is_immediate = (-16..16).contains(&number) && shape.registers() == 1;
        let (opcode, length) = if is_immediate { (VMV_V_V, self.length) } else { (VMV_S_X, Length::Constant(1)) };
        self.selector.vector(VectorOp::new(opcode, shape, length, ty, &[Arg::Immediate(number).into()]))
    }

    /// The mask of `Op::FirstLanes`.
    pub(super) fn mask_below(&mut self, count: Value) -> VectorOp {
        let is_short = !self.ty.is_scalable() && self.ty.lanes() < 256;
        let numbers = self.ty.with_int_bits(if is_short { 8 } else { 16 });
        if is_short
            || self.selector.shape(self.ty).registers() < 8 && (self.ty.is_scalable() || self.ty.lanes() < 1 << 16)
        {
            let steps = self.emit(VID_V, numbers, &[]);
            return self.machine(VMSLTU_VV, numbers, &[steps.into(), Arg::Value(count).into()]);
        }
        let bytes = self.ty.with_int_bits(8);
        let zeros = self.emit(VMV_V_V, bytes, &[0.into()]);
        let ones = self.selector.lanes(bytes, Count::Value(count)).machine(VMV_V_V, bytes, &[1.into()]);
        let both = self.step(ones.with_passthru(zeros, crate::vector::Keeps::TAIL), bytes);
        self.machine(VMSNE_VV, bytes, &[both.into(), 0.into()])
    }
}
