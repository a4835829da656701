//! The patterns for scalar floats in vector registers.

use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{Flags, FloatCond, Inst, Op, Type, Value};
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

    /// A sum or difference with a product, if both may round as one.
    pub(super) fn contracted(&mut self, root: &Inst) -> Option<VReg> {
        let product =
            |side: usize| Some((side, self.fusable(root, root.args[side]).filter(|_| self.once(root.args[side]))?));
        let ((side, [x, y]), subtracts) = (product(0).or_else(|| product(1))?, root.op == Op::FSub);
        Some(self.fused(root.ty, [x, y, root.args[1 - side]], [subtracts && side == 1, subtracts && side == 0]))
    }

    /// `x * y + z` of scalars or vectors, where the product and the addend may be `negated`.
    pub(super) fn fused(&mut self, ty: Type, operands: [Value; 3], negated: [bool; 2]) -> VReg {
        use Opcode::*;
        #[rustfmt::skip]
        const FORMS: [[Opcode; 4]; 8] = [
            [VFMADD213SS_RRM, VFMADD213SD_RRM, VFMADD213PS_RRM, VFMADD213PD_RRM],
            [VFMSUB213SS_RRM, VFMSUB213SD_RRM, VFMSUB213PS_RRM, VFMSUB213PD_RRM],
            [VFNMADD213SS_RRM, VFNMADD213SD_RRM, VFNMADD213PS_RRM, VFNMADD213PD_RRM],
            [VFNMSUB213SS_RRM, VFNMSUB213SD_RRM, VFNMSUB213PS_RRM, VFNMSUB213PD_RRM],
            [VFMADD231SS_RRM, VFMADD231SD_RRM, VFMADD231PS_RRM, VFMADD231PD_RRM],
            [VFMSUB231SS_RRM, VFMSUB231SD_RRM, VFMSUB231PS_RRM, VFMSUB231PD_RRM],
            [VFNMADD231SS_RRM, VFNMADD231SD_RRM, VFNMADD231PS_RRM, VFNMADD231PD_RRM],
            [VFNMSUB231SS_RRM, VFNMSUB231SD_RRM, VFNMSUB231PS_RRM, VFNMSUB231PD_RRM],
        ];
        let strip = |value: Value| {
            if self.look(value).op == Op::FNeg { (self.look(value).args[0], true) } else { (value, false) }
        };
        let [(mut x, x_negated), (mut y, y_negated), (z, z_negated)] = operands.map(strip);
        if self.is_memory(x) && x != self.kept || y == self.kept {
            (x, y) = (y, x);
        }
        // The first form overwrites a factor and may read the addend from memory; the second overwrites the addend.
        let is_lasting =
            self.selection.use_count(z) > 1 || self.look(z).op.is_floating() || self.selection.is_outside_loop(z);
        let keeps_addend =
            z != self.kept && (x == self.kept || !self.is_memory(y) && (self.is_memory(z) || is_lasting));
        let signs = 2 * usize::from(x_negated ^ y_negated ^ negated[0]) + usize::from(z_negated ^ negated[1]);
        let shape = 2 * usize::from(ty.is_vector()) + usize::from(ty.bits() == 64);
        let opcode = FORMS[4 * usize::from(!keeps_addend) + signs][shape];
        self.machine(opcode, ty, &if keeps_addend { [x, y, z] } else { [z, x, y] }.map(Arg::from))
    }

    /// The factors of a product that may round as one with `sum`.
    fn fusable(&self, sum: &Inst, product: Value) -> Option<[Value; 2]> {
        let may_fuse = |inst: &Inst| inst.flags & (Flags::CONTRACT | Flags::VOLATILE) == Flags::CONTRACT;
        let inst = self.look(product);
        let fuses = self.has(Features::FMA) && self.selection.optimize && inst.op == Op::FMul;
        (fuses && may_fuse(sum) && may_fuse(inst)).then_some([inst.args[0], inst.args[1]])
    }

    /// A shuffle that takes differences in its even lanes and sums of the same operands in its odd ones, or the reverse.
    pub(super) fn alternate_signs(&mut self, root: &Inst) -> Option<VReg> {
        use Opcode::*;
        let (ty, function) = (root.ty, self.selection.function);
        (root.op == Op::Shuffle && ty.is_float() && ty.bits() >= 32 && self.ty(root.args[0]) == ty).then_some(())?;
        let follows = |even: i32| {
            let mut lanes = (0..).zip(function.shuffle_mask(root));
            lanes.all(|(index, &lane)| lane < 0 || lane == index + (index + even) % 2 * ty.lanes() as i32)
        };
        let first = (0..2).find(|&even| follows(even))? as usize;
        let [even, odd] = [first, 1 - first].map(|side| self.look(root.args[side]));
        (root.args[..2].iter().all(|&each| self.once(each) && !self.look(each).has_effect())).then_some(())?;
        let operands = |difference: &Inst, sum: &Inst| {
            let ([x, y, z], is_alike) = (difference.args, |x, y| sum.args[..2] == [x, y] || sum.args[..2] == [y, x]);
            match (difference.op, sum.op) {
                (Op::FSub, Op::FAdd) if is_alike(x, y) => {
                    let factors = self.fusable(difference, x).and(self.fusable(sum, x));
                    let factors = factors.filter(|_| self.selection.use_count(x) == 2);
                    Some(factors.map_or([x, Value::NONE, y], |[a, b]| [a, b, y]))
                }
                (Op::Fma, Op::Fma) if is_alike(x, y) && self.look(z).op == Op::FNeg => {
                    (self.look(z).args[0] == sum.args[2]).then_some([x, y, sum.args[2]])
                }
                _ => None,
            }
        };
        let (adds_first, [x, y, z]) =
            operands(even, odd).map(|all| (false, all)).or_else(|| Some((true, operands(odd, even)?)))?;
        let shape = usize::from(ty.bits() == 64);
        if y.is_none() {
            let has_row = !adds_first && self.has(Features::SSE3) && ty.total_bits() < 512;
            return has_row.then(|| self.machine([ADDSUBPS_RM, ADDSUBPD_RM][shape], ty, &[x.into(), z.into()]));
        }
        let rows = [[VFMADDSUB213PS_RRM, VFMADDSUB213PD_RRM], [VFMSUBADD213PS_RRM, VFMSUBADD213PD_RRM]];
        let factors = if y == self.kept { [y, x] } else { [x, y] };
        Some(self.machine(rows[usize::from(adds_first)][shape], ty, &[factors[0].into(), factors[1].into(), z.into()]))
    }

    /// A select of floats on a comparison of such floats, without a branch.
    pub(super) fn select_by_mask(&mut self, root: &Inst) -> Option<VReg> {
        use FloatCond::*;
        let ([condition, mut yes, mut no], ty) = (root.args, root.ty);
        let compare = self.look(condition);
        let is_single = ty == Type::F32;
        if compare.op != Op::FCmp
            || compare.has_effect()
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
