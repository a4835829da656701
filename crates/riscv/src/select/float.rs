//! Comparisons, conversions and fused operations of floats, and moves between the banks.

use lowr_codegen::mir::{Anchor, MInst, Operand, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Flags, FloatCond, Inst, Op, Type, Value};

use super::address::Address;
use super::condition::Test;
use super::{Arg, Form, Selector};
use crate::features::Features;
use crate::isa::Opcode::*;
use crate::isa::rounding;
use crate::machine::{Mode, pseudo};

/// The number of the register that holds the accrued exceptions.
const FLAGS_CSR: i64 = 1;

impl Selector<'_> {
    pub(super) fn moves_halves(&self) -> bool {
        self.has(Features::ZFHMIN | Features::ZFBFMIN)
    }

    pub(super) fn compare_floats(&mut self, inst: &Inst) -> Test {
        use FloatCond::*;
        let ([x, y, _], ty) = (inst.args, self.ty(inst.args[0]));
        let cond = match inst.float_cond() {
            One if inst.flags.contains(Flags::NO_NANS) => Une,
            Ueq if inst.flags.contains(Flags::NO_NANS) => Oeq,
            cond => cond,
        };
        let is_opposite = cond as u8 > Ord as u8;
        let ordered = if is_opposite { cond.negated() } else { cond };
        let (is_strict, signals) = (inst.flags.contains(Flags::VOLATILE), inst.flags.contains(Flags::SIGNALING));
        let must_be_quiet = is_strict && !signals && !matches!(ordered, Oeq | Ord);
        let saved = (must_be_quiet && !self.has(Features::ZFA)).then(|| self.op(CSRRS, FLAGS_CSR, 0));
        let [less, at_most] = if must_be_quiet && saved.is_none() { [FLTQ_S, FLEQ_S] } else { [FLT_S, FLE_S] };
        let equal = if is_strict && signals { FLE_S } else { FEQ_S };
        let test =
            |cx: &mut Self, opcode, left: Value, right: Value| cx.machine(opcode, ty, &[left.into(), right.into()]);
        let both = |cx: &mut Self, join, opcode, [a, b, c, d]: [Value; 4]| {
            let (first, second) = (test(cx, opcode, a, b), test(cx, opcode, c, d));
            cx.op(join, first, second)
        };
        let is_number = |value: Value| self.selection.function.constant(value) == Some(0);
        let boolean = match ordered {
            Oeq if equal == FEQ_S => test(self, FEQ_S, x, y),
            Oeq => both(self, AND, FLE_S, [x, y, y, x]),
            Olt => test(self, less, x, y),
            Ogt => test(self, less, y, x),
            Ole => test(self, at_most, x, y),
            Oge => test(self, at_most, y, x),
            One => both(self, OR, less, [x, y, y, x]),
            _ if x == y || is_number(y) => test(self, equal, x, x),
            _ => both(self, AND, equal, [x, x, y, y]),
        };
        // Only a signalling NaN may leave a trace.
        if let Some(flags) = saved {
            self.build(MInst::new(CSRRW as u16).with_zero(0), CSRRW, &[FLAGS_CSR.into(), flags.into()]);
            test(self, FEQ_S, x, y);
        }
        Test::of_boolean(boolean).inverted_if(is_opposite)
    }

    /// A sum or difference with a product that may be fused into it.
    pub(super) fn contracted(&mut self, root: &Inst) -> Option<VReg> {
        let may_fuse = |inst: &Inst| inst.flags.contains(Flags::CONTRACT) && !inst.has_effect();
        let is_product = |&side: &usize| {
            self.look(root.args[side]).op == Op::FMul
                && may_fuse(self.look(root.args[side]))
                && self.once(root.args[side])
        };
        let side = (0..2).find(is_product).filter(|_| may_fuse(root))?;
        let ([x, y, _], subtracts) = (self.look(root.args[side]).args, root.op == Op::FSub);
        Some(self.fused(x, y, root.args[1 - side], subtracts && side == 1, subtracts && side == 0))
    }

    pub(super) fn fused(&mut self, x: Value, y: Value, z: Value, negates_product: bool, negates_addend: bool) -> VReg {
        let [(x, first), (y, second), (z, third)] = [x, y, z].map(|value| {
            if self.look(value).op == Op::FNeg { (self.look(value).args[0], true) } else { (value, false) }
        });
        let opcode = [[FMADD_S, FMSUB_S], [FNMSUB_S, FNMADD_S]][usize::from(negates_product ^ first ^ second)]
            [usize::from(negates_addend ^ third)];
        self.machine(opcode, self.ty(x), &[x.into(), y.into(), z.into()])
    }

    pub(super) fn round(&mut self, value: Value, mode: i64) -> VReg {
        let ty = self.ty(value);
        if self.has(Features::ZFA) {
            let opcode = if self.look(self.selection.root).op == Op::Rint { FROUNDNX_S } else { FROUND_S };
            return self.machine(opcode, ty, &[value.into(), mode.into()]);
        }
        let least_whole = match ty.bits() {
            16 => 0x6400,
            32 => (f32::EPSILON.recip()).to_bits().into(),
            _ => f64::EPSILON.recip().to_bits(),
        };
        let (result, limit) = (self.vreg(self.float), self.float_constant(ty, least_whole, self.selection.scope()));
        let inst = MInst { imm: ty.store_bytes() as i64, ..MInst::new(pseudo::ROUND).with_variant(mode) };
        self.emit_pseudo(inst, &[Operand::new(Role::EarlyDef, result)], &[value.into(), limit.into()]);
        result
    }

    /// The instructions saturate, but give the highest number for a NaN.
    pub(super) fn convert_to_integer(&mut self, root: &Inst, mut mode: i64) -> VReg {
        let (mut source, ty) = (root.args[0], self.ty(root.args[0]));
        let inner = self.look(source);
        let rounds = [Op::RoundEven, Op::FTrunc, Op::Floor, Op::Ceil, Op::Round].iter().position(|&op| op == inner.op);
        if let Some(own) = rounds.filter(|_| mode == rounding::TO_ZERO && !inner.has_effect() && !root.has_effect()) {
            (source, mode) = (inner.args[0], own as i64);
        }
        let is_unsigned = matches!(root.op, Op::FpToUi | Op::FpToUiSat);
        let opcode =
            [[FCVT_W_S, FCVT_WU_S], [FCVT_L_S, FCVT_LU_S]][usize::from(root.ty == Type::I64)][usize::from(is_unsigned)];
        let converted = self.machine(opcode, ty, &[source.into(), mode.into()]);
        if !matches!(root.op, Op::FpToSiSat | Op::FpToUiSat) {
            return converted;
        }
        let is_number = self.machine(FEQ_S, ty, &[source.into(), source.into()]);
        let mask = self.op(SUB, 0, is_number);
        self.op(AND, converted, mask)
    }

    pub(super) fn change_format(&mut self, value: Value, to: Type) -> VReg {
        let opcode = match (to, self.ty(value)) {
            (Type::BF16, _) => FCVT_BF16_S,
            (_, Type::BF16) => FCVT_S_BF16,
            (Type::F64, Type::F32) => FCVT_D_S,
            (Type::F64, _) => FCVT_D_H,
            (Type::F32, Type::F64) => FCVT_S_D,
            (Type::F32, _) => FCVT_S_H,
            (_, Type::F32) => FCVT_H_S,
            _ => FCVT_H_D,
        };
        self.machine(opcode, Type::I64, &[value.into()])
    }

    /// Moves at most a word to the bank of `to`.
    #[inline]
    pub(super) fn change_bank(&mut self, vreg: VReg, from: Type, to: Type) -> VReg {
        if from.is_float() == to.is_float() {
            return vreg;
        }
        let (bits, mut source) = (if to.is_float() { to.bits() } else { from.bits() }, vreg);
        let format = match bits {
            16 if self.moves_halves() => 2,
            16 if to.is_float() => {
                source = self.op(OR, vreg, !0xffff);
                0
            }
            bits => bits / 64,
        };
        self.op(if to.is_float() { FMV_W_X } else { FMV_X_W }.plus(format), source, 0)
    }

    fn scratch_slot(&mut self, offset: i32) -> Address {
        if self.scratch.is_none() {
            self.scratch = self.selection.machine.create_slot(8, 3);
        }
        Address::anchored(Anchor::Slot(self.scratch), offset)
    }

    /// The low and the high word of a double, on RV32.
    pub(super) fn split_double(&mut self, value: Value) -> [VReg; 2] {
        if let Some(bits) = self.selection.function.constant(value) {
            return [bits, bits >> 32].map(|half| self.integer((half as i32).into(), self.selection.local_scope()));
        }
        let double = self.reg(value);
        self.split_double_register(double)
    }

    pub(super) fn split_double_register(&mut self, double: VReg) -> [VReg; 2] {
        if self.has(Features::ZFA) {
            return [FMV_X_W, FMVH_X_D].map(|opcode| self.op(opcode, double, 0));
        }
        let slots = [0, 4].map(|offset| self.scratch_slot(offset));
        self.store_to(slots[0], double.into(), Type::F64);
        slots.map(|slot| self.load_from(slot, Type::I32, Form::SIGN))
    }

    pub(super) fn join_double(&mut self, halves: [VReg; 2]) -> VReg {
        if self.has(Features::ZFA) {
            return self.op(FMVP_D_X, halves[0], halves[1]);
        }
        let slots = [0, 4].map(|offset| self.scratch_slot(offset));
        slots.into_iter().zip(halves).for_each(|(slot, half)| self.store_to(slot, Arg::Reg(half), Type::I32));
        self.load_from(slots[0], Type::F64, Form::empty())
    }
}
