//! The patterns for scalar floats in vector registers.

use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{FloatCond, Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::operand::Arg;
use super::{Selector, wide};
use crate::features::Features;
use crate::isa::Opcode;

const V4F32: Type = Type::F32.vector(4);

impl Selector<'_> {
    /// An instruction that keeps the upper lanes of a register. Its own operand serves, so that it waits for no other.
    pub(super) fn merging(&mut self, opcode: Opcode, value: Value, rest: &[Arg]) -> VReg {
        let vreg = self.reg(value);
        let args: SmallVec<[Arg; 3]> = [vreg.into(); 2].into_iter().chain(rest.iter().copied()).collect();
        self.machine(opcode, self.ty(value), &args)
    }

    pub(super) fn round(&mut self, value: Value, mode: i64) -> VReg {
        let opcode = if self.ty(value) == Type::F32 { Opcode::ROUNDSS_RMI } else { Opcode::ROUNDSD_RMI };
        self.merging(opcode, value, &[mode.into()])
    }

    /// The sign bit of each lane, or all the others.
    pub(super) fn sign_mask(&mut self, ty: Type, is_inverted: bool) -> Arg {
        let lane = ty.element().store_bytes() as usize;
        let byte = |index: usize| if index % lane == lane - 1 { 0x80 } else { 0 } ^ if is_inverted { 0xff } else { 0 };
        let bytes: SmallVec<[u8; 64]> = (0..ty.store_bytes().max(16) as usize).map(byte).collect();
        self.pool(&bytes)
    }

    pub(super) fn move_bits(&mut self, value: Value, ty: Type) -> VReg {
        match self.sole_load(value) {
            Some(load) => {
                let address = self.accessed(self.look(load));
                self.load_from(address, ty)
            }
            None if ty.is_scalar_int() == self.ty(value).is_scalar_int() => self.reg(value),
            None if ty.is_scalar_int() => self.machine(Opcode::MOVD_MR, wide(ty), &[value.into()]),
            None => self.machine(Opcode::MOVD_RM, wide(ty), &[value.into()]),
        }
    }

    /// `x * y + z`, with negations of its operands folded in.
    pub(super) fn fused(&mut self, root: &Inst) -> VReg {
        use Opcode::*;
        let strip = |value: Value| {
            if self.look(value).op == Op::FNeg { (self.look(value).args[0], true) } else { (value, false) }
        };
        let [(mut x, x_negated), (mut y, y_negated), (z, z_negated)] = root.args.map(strip);
        let is_memory = |value: Value| self.sole_load(value).is_some() || self.is_pooled(value);
        if is_memory(x) {
            (x, y) = (y, x);
        }
        // The first form overwrites a factor and may read the addend from memory; the second overwrites the addend.
        let keeps_addend = !is_memory(y) && (is_memory(z) || self.selection.use_count(z) > 1);
        let forms = match (x_negated != y_negated, z_negated) {
            (false, false) => [[VFMADD213SS_RRM, VFMADD213SD_RRM], [VFMADD231SS_RRM, VFMADD231SD_RRM]],
            (false, true) => [[VFMSUB213SS_RRM, VFMSUB213SD_RRM], [VFMSUB231SS_RRM, VFMSUB231SD_RRM]],
            (true, false) => [[VFNMADD213SS_RRM, VFNMADD213SD_RRM], [VFNMADD231SS_RRM, VFNMADD231SD_RRM]],
            (true, true) => [[VFNMSUB213SS_RRM, VFNMSUB213SD_RRM], [VFNMSUB231SS_RRM, VFNMSUB231SD_RRM]],
        };
        let opcode = forms[usize::from(!keeps_addend)][usize::from(root.ty == Type::F64)];
        self.machine(opcode, root.ty, &if keeps_addend { [x, y, z] } else { [z, x, y] }.map(Arg::from))
    }

    /// A select of floats on a comparison of such floats, without a branch.
    pub(super) fn select_by_mask(&mut self, root: &Inst) -> Option<VReg> {
        use FloatCond::*;
        let ([condition, mut yes, mut no], ty) = (root.args, root.ty);
        let compare = self.look(condition);
        let is_single = ty == Type::F32;
        if compare.op != Op::FCmp
            || self.ty(compare.args[0]) != ty
            || !is_single && ty != Type::F64
            || !self.may_skip_flags()
        {
            return None;
        }
        let ([mut left, mut right, _], mut cond) = (compare.args, compare.float_cond());
        if matches!(cond, Uge | Ule | Ugt | Ult | Une | Uno) {
            (yes, no, cond) = (no, yes, cond.negated());
        }
        if matches!(cond, Ogt | Oge) {
            (left, right, cond) = (right, left, cond.swapped());
        }
        if cond == Olt && ([yes, no] == [left, right] || [yes, no] == [right, left]) {
            let opcodes =
                if yes == left { [Opcode::MINSD_RM, Opcode::MINSS_RM] } else { [Opcode::MAXSD_RM, Opcode::MAXSS_RM] };
            return Some(self.machine(opcodes[usize::from(is_single)], ty, &[yes.into(), no.into()]));
        }
        let predicate: i64 = match cond {
            Oeq => 0,
            Olt => 1,
            Ole => 2,
            Ord => 7,
            _ => return None,
        };
        let opcode = if is_single { Opcode::CMPSS_RMI } else { Opcode::CMPSD_RMI };
        let mask = self.machine(opcode, ty, &[left.into(), right.into(), predicate.into()]);
        let is_zero = |value: Value| self.selection.function.constant(value) == Some(0);
        Some(match (is_zero(yes), is_zero(no)) {
            (_, true) => self.machine(Opcode::ANDPS_RM, V4F32, &[mask.into(), yes.into()]),
            (true, _) => self.machine(Opcode::ANDNPS_RM, V4F32, &[mask.into(), no.into()]),
            _ if self.has(Features::AVX) => {
                let opcode = if is_single { Opcode::VBLENDVPS_RRMR } else { Opcode::VBLENDVPD_RRMR };
                self.machine(opcode, V4F32, &[no.into(), yes.into(), mask.into()])
            }
            _ => {
                let taken = self.machine(Opcode::ANDPS_RM, V4F32, &[yes.into(), mask.into()]);
                let rest = self.machine(Opcode::ANDNPS_RM, V4F32, &[mask.into(), no.into()]);
                self.machine(Opcode::ORPS_RM, V4F32, &[taken.into(), rest.into()])
            }
        })
    }
}
