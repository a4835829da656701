//! Floating-point operations. Each becomes a `Plan`, to which the operation that uses it may still add modifiers.

mod compare;
mod divide;
mod extreme;
mod fuse;
mod sign;
mod source;

use lowr_codegen::Error;
use lowr_ir::{Flags, Inst, Op, Type, Value};

pub use source::{Plan, Source};

use super::Selector;
use crate::Denormals;
use crate::isa::{Control, Sdwa, Select, op, row};
use crate::mir::{Field, Parts};

/// The instructions for `f16`, `f32` and `f64`, and for pairs of the first two.
type Family = [u16; 5];

/// An entry of a family that no type asks for.
const NONE: u16 = op::V_NOP;
const ADD: Family = [op::V_ADD_F16, op::V_ADD_F32, op::V_ADD_F64, op::V_PK_ADD_F16, op::V_PK_ADD_F32];
const MUL: Family = [op::V_MUL_F16, op::V_MUL_F32, op::V_MUL_F64, op::V_PK_MUL_F16, op::V_PK_MUL_F32];
const FMA: Family = [op::V_FMA_F16, op::V_FMA_F32, op::V_FMA_F64, op::V_PK_FMA_F16, op::V_PK_FMA_F32];
const MAD: Family = [op::V_MAD_F16, op::V_MAD_F32, NONE, NONE, NONE];

fn member(family: Family, ty: Type) -> u16 {
    family[ty.bits().ilog2() as usize - 4 + 3 * usize::from(ty.is_vector())]
}

/// The bits of 2 to the `exponent`.
fn power_of_two(ty: Type, exponent: i32) -> u64 {
    let format = lowr_codegen::legalize::Format::of(ty);
    u64::from(format.bias.wrapping_add_signed(exponent)) << format.stored
}

fn rounding(op: Op) -> Option<Family> {
    Some(match op {
        Op::Floor => [op::V_FLOOR_F16, op::V_FLOOR_F32, op::V_FLOOR_F64, NONE, NONE],
        Op::Ceil => [op::V_CEIL_F16, op::V_CEIL_F32, op::V_CEIL_F64, NONE, NONE],
        Op::FTrunc => [op::V_TRUNC_F16, op::V_TRUNC_F32, op::V_TRUNC_F64, NONE, NONE],
        Op::Rint | Op::NearbyInt | Op::RoundEven => [op::V_RNDNE_F16, op::V_RNDNE_F32, op::V_RNDNE_F64, NONE, NONE],
        _ => return None,
    })
}

/// The instructions that convert to an integer saturate.
fn conversion(op: Op, from: Type, to: Type) -> Option<u16> {
    Some(match (op, from.bits(), to.bits()) {
        (Op::FpExt, 16, 32) => op::V_CVT_F32_F16,
        (Op::FpExt, 32, 64) => op::V_CVT_F64_F32,
        (Op::FpTrunc, 32, 16) => op::V_CVT_F16_F32,
        (Op::FpTrunc, 64, 32) => op::V_CVT_F32_F64,
        (Op::FpToSi | Op::FpToSiSat, 16, 16) => op::V_CVT_I16_F16,
        (Op::FpToSi | Op::FpToSiSat, 32, 32) => op::V_CVT_I32_F32,
        (Op::FpToSi | Op::FpToSiSat, 64, 32) => op::V_CVT_I32_F64,
        (Op::FpToUi | Op::FpToUiSat, 16, 16) => op::V_CVT_U16_F16,
        (Op::FpToUi | Op::FpToUiSat, 32, 32) => op::V_CVT_U32_F32,
        (Op::FpToUi | Op::FpToUiSat, 64, 32) => op::V_CVT_U32_F64,
        (Op::SiToFp, 16, 16) => op::V_CVT_F16_I16,
        (Op::SiToFp, 32, 32) => op::V_CVT_F32_I32,
        (Op::SiToFp, 32, 64) => op::V_CVT_F64_I32,
        (Op::UiToFp, 16, 16) => op::V_CVT_F16_U16,
        (Op::UiToFp, 32, 32) => op::V_CVT_F32_U32,
        (Op::UiToFp, 32, 64) => op::V_CVT_F64_U32,
        _ => return None,
    })
}

impl Selector<'_> {
    pub(super) fn select_float(&mut self, inst: &Inst) -> Result<Parts, Error> {
        let x = inst.args[0];
        Ok(match inst.op {
            Op::FNeg | Op::FAbs => self.change_sign(inst),
            Op::CopySign => self.copy_sign(inst),
            Op::FCmp => self.compare_floats(inst),
            Op::FDiv if inst.ty.bits() > 16 => self.divide(inst),
            Op::Canonicalize if self.is_canonical(x) => self.parts(x),
            Op::Canonicalize if let Some(parts) = self.canonical_constant(x) => parts,
            _ => {
                let plan = self.plan(inst).ok_or_else(|| self.unsupported(inst))?;
                self.run_plan(plan)
            }
        })
    }

    fn denormals(&self, ty: Type) -> Denormals {
        if ty.bits() == 32 { self.subtarget.mode.f32_denormals } else { self.subtarget.mode.f64_denormals }
    }

    /// The one instruction for an operation, with all that it covers.
    pub(super) fn plan(&mut self, inst: &Inst) -> Option<Plan> {
        self.plan_clamp(inst).or_else(|| self.plan_unclamped(inst))
    }

    fn plan_unclamped(&mut self, inst: &Inst) -> Option<Plan> {
        self.plan_scaled(inst).or_else(|| self.plan_plain(inst))
    }

    /// The instruction of a value, if a pattern may cover it.
    fn covered(&self, value: Value) -> Option<Inst> {
        Some(self.look(value)).filter(|inst| self.optimize && self.once(value) && !inst.has_effect())
    }

    /// Doubling and halving are free, but only where denormals and the sign of a zero do not count.
    fn plan_scaled(&mut self, inst: &Inst) -> Option<Plan> {
        let is_free = !self.subtarget.mode.ieee && self.denormals(inst.ty).are_flushed();
        if !is_free || !inst.flags.contains(Flags::NO_SIGNED_ZEROS) || inst.has_effect() {
            return None;
        }
        let [x, y, _] = inst.args;
        let (omod, inner) = match inst.op {
            Op::FAdd if x == y && self.flow.uses(x) == 2 && self.is_in_this_block(x) => (0, self.look(x)),
            Op::FMul => {
                let factor = self.function.constant(y)?;
                (
                    [1, 2, -1].into_iter().position(|exponent| power_of_two(inst.ty, exponent) == factor)?,
                    self.covered(x)?,
                )
            }
            _ => return None,
        };
        let mut plan = self.plan_plain(&inner).filter(|plan| self.chip.accepted(plan.opcode).omod)?;
        let is_float = row(plan.opcode).operands()[0].ty.is_float() && !inner.has_effect();
        plan.modifiers.omod = omod as u8 + 1;
        (is_float && !plan.modifiers.clamp).then_some(plan)
    }

    fn plan_plain(&mut self, inst: &Inst) -> Option<Plan> {
        let ([x, y, _], ty) = (inst.args, inst.ty);
        Some(match inst.op {
            Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::FMulAdd => self.plan_arithmetic(inst),
            op if (Op::MinNum as u8..=Op::MaximumNum as u8).contains(&(op as u8)) => self.plan_extreme(inst),
            Op::Canonicalize => {
                let source = self.source(x);
                self.plan_canonical(source, ty)
            }
            Op::IsFpClass => {
                let family = [op::V_CMP_CLASS_F16, op::V_CMP_CLASS_F32, op::V_CMP_CLASS_F64, NONE, NONE];
                let classes = self.constant_source(Type::I32, inst.imm);
                Plan::new(member(family, self.function.ty(x)), &[self.source(x), classes])
            }
            Op::Ldexp => {
                let opcode = if ty == Type::F32 { op::V_LDEXP_F32 } else { op::V_LDEXP_F64 };
                Plan::new(opcode, &[self.source(x), self.plain_source(y)])
            }
            Op::SiToFp | Op::UiToFp => self.plan_from_integer(inst)?,
            Op::FpTrunc if let Some(plan) = self.plan_mixed_half(inst) => plan,
            Op::Intrinsic => self.plan_intrinsic(inst)?,
            op => {
                let rounded = rounding(op).map(|family| member(family, ty));
                let is_conversion = (Op::FpTrunc as u8..=Op::FpToSiSat as u8).contains(&(op as u8));
                let converted = || is_conversion.then(|| conversion(op, self.function.ty(x), ty)).flatten();
                Plan::new(rounded.or_else(converted)?, &[self.source(x)])
            }
        })
    }

    /// A byte or a half is converted where it lies.
    fn plan_from_integer(&mut self, inst: &Inst) -> Option<Plan> {
        let x = inst.args[0];
        let (opcode, low) = (conversion(inst.op, self.function.ty(x), inst.ty)?, self.low(x));
        let Field { of, offset, width, is_signed } = self.as_field(low);
        let is_aligned = inst.ty == Type::F32 && matches!(width, 8 | 16) && offset % width == 0;
        let is_selected = self.chip.has_sdwa(opcode) && !self.is_scalar(of) && (!is_signed || inst.op == Op::SiToFp);
        if !is_aligned || !is_selected && (width, is_signed) != (8, false) {
            return Some(Plan::new(opcode, &[self.source(x)]));
        }
        let whole = [Source::of(self.code.list([of]))];
        if (width, is_signed) == (8, false) {
            return Some(Plan::new(op::V_CVT_F32_UBYTE0 + u16::from(offset / 8), &whole));
        }
        let parts = [Select::Byte0, Select::Byte1, Select::Byte2, Select::Byte3, Select::Word0, Select::Word1];
        let part = parts[usize::from(offset / width + if width == 16 { 4 } else { 0 })];
        let mut plan = Plan::new(opcode, &whole);
        plan.modifiers.control =
            Control::Sdwa(Sdwa { sources: [part, Select::Dword], sext: is_signed.into(), ..Sdwa::default() });
        Some(plan)
    }
}
