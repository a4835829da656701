//! The mask registers of AVX-512: comparisons into them, and instructions under them.

use lowr_codegen::mir::{Operand, Role, VReg};
use lowr_codegen::select::Selector as _;
use lowr_ir::{Flags, Inst, IntCond, Op, Type, Value};

use super::{Selector, by_lane};
use crate::isa::Opcode::{self, *};
use crate::isa::{Access, Bank, Scheme, Traits};
use crate::machine::{Form, Mode, opcode_of};

/// The load or copy whose mask has a bit for each lane of `ty`.
pub fn masked_move(ty: Type) -> Opcode {
    by_lane(ty, [VMOVDQU8_RM, VMOVDQU16_RM, VMOVDQU32_RM, MOVDQU_RM])
}

/// The width of the lanes to which a mask applies, for the rows that expansions name.
fn masked_lane_bits(opcode: Opcode) -> u32 {
    match opcode {
        PSHUFB_RM | PACKSSWB_RM | PACKUSWB_RM | GF2P8AFFINEQB_RMI => 8,
        PMADDUBSW_RM | PMULHRSW_RM | PACKSSDW_RM | PACKUSDW_RM | PMOVZXBW_RM | PMOVSXBW_RM => 16,
        PMADDWD_RM | PMOVZXBD_RM | PMOVSXBD_RM | PMOVZXWD_RM | PMOVSXWD_RM | VCVTPH2PS_RM => 32,
        PMULUDQ_RM | PMULDQ_RM | PMOVZXBQ_RM | PMOVSXBQ_RM | PMOVZXWQ_RM | PMOVSXWQ_RM | PMOVZXDQ_RM | PMOVSXDQ_RM => {
            64
        }
        CVTDQ2PD_RM | VCVTUDQ2PD_RM | CVTPS2PD_RM => 64,
        _ => 0,
    }
}

/// Whether a mask on a step of a shuffle would have a bit for each lane of `ty`.
fn has_lanes_of(step: &lowr_codegen::mir::MInst, ty: Type) -> bool {
    let Some(opcode) = opcode_of(step) else { return false };
    let bits = match opcode {
        PUNPCKLBW_RM | PUNPCKHBW_RM | PALIGNR_RMI | VPBROADCASTB_RM | VPBROADCASTB_RR | VPERMB_RRM => 8,
        PUNPCKLWD_RM | PUNPCKHWD_RM | PSHUFLW_RMI | PSHUFHW_RMI | VPBROADCASTW_RM | VPBROADCASTW_RR | VPERMW_RRM => 16,
        VPBROADCASTD_RM | VPBROADCASTD_RR | VBROADCASTSS_RM | VBROADCASTSS_RR => 32,
        VPBROADCASTQ_RM | VPBROADCASTQ_RR | VBROADCASTSD_RM | VBROADCASTSD_RR | MOVDDUP_RM => 64,
        _ if masked_lane_bits(opcode) == 0 && opcode.row().has(Traits::BROADCASTS) => {
            8 * u32::from(opcode.element_bytes())
        }
        _ => masked_lane_bits(opcode),
    };
    bits == ty.bits() && u64::from(step.size().bytes()) == ty.store_bytes()
}

impl Selector<'_> {
    pub(super) fn is_mask(&self, ty: Type) -> bool {
        ty.bits() == 1
    }

    /// Whether one instruction moves the signs of such lanes into a mask register, and one back.
    fn moves_signs(&self, ty: Type) -> bool {
        self.features.has_all_masks() || self.features.has_masks() && ty.bits() < 32
    }

    /// Whether `value` is a comparison that the root may as well make itself.
    pub(super) fn is_own_comparison(&self, value: Value) -> bool {
        let inst = self.look(value);
        matches!(inst.op, Op::ICmp | Op::FCmp) && self.once(value) && !inst.flags.contains(Flags::VOLATILE)
    }

    /// Puts the last instruction under `mask`. The other lanes are those of `others`, or else zero or unwritten.
    pub(in crate::select) fn apply_mask(&mut self, mask: VReg, others: Option<VReg>) {
        let machine = &mut *self.selection.machine;
        let mut inst = machine.insts.pop().expect("an instruction is to be masked");
        let (opcode, first) = (Opcode::from_index(inst.opcode.into()), inst.first_operand as usize);
        let is_blend = matches!(opcode, VPBLENDMB_RRM | VPBLENDMW_RRM | VPBLENDMD_RRM | VPBLENDMQ_RRM);
        let writes_vector = opcode.row().operands()[0].bank == Bank::Vector && !machine.operands[first].is_use();
        match (others, machine.operands[first].role) {
            (None, _) => {}
            (Some(_), Role::TiedDef) => machine.operands[first + 1].role = Role::Use,
            (Some(others), _) => {
                machine.operands[first] = Operand::tied(machine.operands[first].vreg, inst.operand_count.into());
                machine.operands.push(Operand::new(Role::Use, others));
            }
        }
        machine.operands.push(Operand::new(Role::Use, mask));
        inst.operand_count = (machine.operands.len() - first) as u8;
        let zeroing = if writes_vector && others.is_none() && !is_blend { Form::ZEROING } else { Form::empty() };
        machine.insts.push(inst.with_form(Form::MASKED | zeroing));
    }

    /// The mask register for a condition, which may lie in lanes of all ones or all zeros.
    pub(super) fn mask_register(&mut self, condition: Value) -> VReg {
        let inst = self.look(condition);
        match inst.op {
            _ if self.is_mask(inst.ty) => self.reg(condition),
            _ if self.starts_as_mask(condition) => self.make_mask(inst),
            _ => self.test_lanes(condition, condition, IntCond::Ne),
        }
    }

    /// Whether the root had best make the mask register from which `condition` would get its lanes.
    pub(super) fn starts_as_mask(&self, condition: Value) -> bool {
        let inst = self.look(condition);
        let is_from_bits =
            inst.op == Op::Intrinsic && [KMOVW_KR, KMOVD_KR, KMOVQ_KR].iter().any(|&row| inst.imm == row as u64);
        is_from_bits || self.is_own_comparison(condition)
    }

    fn make_mask(&mut self, inst: &Inst) -> VReg {
        if inst.op != Op::Intrinsic {
            return self.compare_to_mask(inst, None);
        }
        let bits = self.reg(self.selection.function.operands(inst)[0]);
        self.machine(Opcode::from_index(inst.imm as usize), Type::I32, &[bits.into()])
    }

    fn test_lanes(&mut self, x: Value, y: Value, cond: IntCond) -> VReg {
        let opcodes = match cond {
            IntCond::Eq => [VPTESTNMB_KRM, VPTESTNMW_KRM, VPTESTNMD_KRM, VPTESTNMQ_KRM],
            _ => [VPTESTMB_KRM, VPTESTMW_KRM, VPTESTMD_KRM, VPTESTMQ_KRM],
        };
        let args = if x == y { [self.reg(x).into(); 2] } else { [x.into(), y.into()] };
        self.machine(by_lane(self.ty(x), opcodes), self.ty(x), &args)
    }

    /// A comparison that is false wherever `under` is.
    pub(super) fn compare_to_mask(&mut self, inst: &Inst, under: Option<Value>) -> VReg {
        let under = under.map(|mask| self.reg(mask));
        let result = match inst.op {
            Op::FCmp => self.compare_lanes(inst, [VCMPPS_KRMI, VCMPPD_KRMI]),
            _ => self.compare_integer_lanes(inst, under.is_some()),
        };
        under.into_iter().for_each(|mask| self.apply_mask(mask, None));
        result
    }

    fn compare_integer_lanes(&mut self, inst: &Inst, is_masked: bool) -> VReg {
        use IntCond::*;
        let ([mut left, mut right, _], mut cond) = (inst.args, inst.int_cond());
        if self.look(left).op.is_floating() || self.is_memory(left) && !self.is_memory(right) {
            (left, right, cond) = (right, left, cond.swapped());
        }
        let (ty, tested) = (self.ty(left), self.look(left));
        match (cond, self.selection.function.constant(right)) {
            (Eq | Ne, Some(0)) if tested.op == Op::And && self.once(left) => {
                self.test_lanes(tested.args[0], tested.args[1], cond)
            }
            (Eq | Ne, Some(0)) => self.test_lanes(left, left, cond),
            (Slt, Some(0)) if !is_masked && self.moves_signs(ty) => {
                self.machine(by_lane(ty, [VPMOVB2M_KR, VPMOVW2M_KR, VPMOVD2M_KR, VPMOVQ2M_KR]), ty, &[left.into()])
            }
            _ => {
                let opcodes = match cond {
                    Eq => [VPCMPEQB_KRM, VPCMPEQW_KRM, VPCMPEQD_KRM, VPCMPEQQ_KRM],
                    Sgt => [VPCMPGTB_KRM, VPCMPGTW_KRM, VPCMPGTD_KRM, VPCMPGTQ_KRM],
                    Ugt | Uge | Ult | Ule => [VPCMPUB_KRMI, VPCMPUW_KRMI, VPCMPUD_KRMI, VPCMPUQ_KRMI],
                    _ => [VPCMPB_KRMI, VPCMPW_KRMI, VPCMPD_KRMI, VPCMPQ_KRMI],
                };
                let predicate: i64 = [0, 4, 6, 5, 1, 2, 6, 5, 1, 2][cond as usize];
                self.machine(by_lane(ty, opcodes), ty, &[left.into(), right.into(), predicate.into()])
            }
        }
    }

    /// A condition of 512 bits, in lanes of all ones or all zeros.
    pub(super) fn by_way_of_mask(&mut self, root: &Inst) -> VReg {
        let (mask, ones) = (self.make_mask(root), self.ones_vector(root.ty));
        let result = self.machine(masked_move(root.ty), root.ty, &[ones.into()]);
        self.apply_mask(mask, None);
        result
    }

    /// Whether the last instruction for `value` treats its lanes apart, and has no other user.
    fn is_maskable(&self, value: Value) -> bool {
        use Op::*;
        let inst = self.look(value);
        let has_lanes = match inst.op {
            And | Or | Xor | FNeg | FAbs => inst.ty.bits() >= 32,
            Intrinsic if inst.imm < Opcode::COUNT as u64 => {
                inst.aux == crate::intrinsics::HAS_MASKABLE_LANES
                    || masked_lane_bits(Opcode::from_index(inst.imm as usize)) == inst.ty.bits()
            }
            Shuffle | Splat => true,
            ICmp | FCmp | Select | Freeze | CopySign => false,
            op => op.has(lowr_ir::Traits::LANEWISE),
        };
        has_lanes && self.once(value) && !inst.flags.contains(Flags::VOLATILE) && self.selection.optimize
    }

    /// Whether the instruction that has just given `result` can take a mask, and keep the lanes of `others`.
    fn takes_mask(&self, result: VReg, others: Option<VReg>) -> bool {
        let machine = &*self.selection.machine;
        let Some((last, opcode)) = machine.insts.last().and_then(|last| Some((last, opcode_of(last)?))) else {
            return false;
        };
        let operands = machine.operands_of(last);
        let keeps_others =
            opcode.row().access(0, true) == Access::Write || others.is_none_or(|others| operands[1].vreg == others);
        operands.first().is_some_and(|first| first.vreg == result)
            && keeps_others
            && !opcode.row().has(Traits::NO_MASK)
            && opcode.is_available_as(Scheme::Evex, last.size(), self.features)
    }

    pub(super) fn select_under_mask(&mut self, condition: Value, yes: Value, no: Value) -> VReg {
        let (ty, function, mask) = (self.ty(yes), self.selection.function, self.mask_register(condition));
        let is_zeroing = function.constant(no) == Some(0);
        if is_zeroing && function.constant(yes) == Some(ty.mask()) && self.moves_signs(ty) {
            return self.machine(by_lane(ty, [VPMOVM2B_RK, VPMOVM2W_RK, VPMOVM2D_RK, VPMOVM2Q_RK]), ty, &[mask.into()]);
        }
        let others = (!is_zeroing).then(|| self.reg(no));
        let mut chosen = yes.into();
        if self.is_maskable(yes) {
            (self.awaits_mask, self.kept) = (true, no);
            let (inst, moves_lanes) = (self.look(yes), matches!(self.look(yes).op, Op::Shuffle | Op::Splat));
            let start = self.selection.machine.insts.len();
            let computed = if moves_lanes { self.move_lanes(inst) } else { self.vector(inst) };
            let fits =
                !moves_lanes || self.selection.machine.insts[start..].last().is_some_and(|last| has_lanes_of(last, ty));
            (self.awaits_mask, self.kept) = (false, Value::NONE);
            if let Some(result) = computed.filter(|&result| fits && self.takes_mask(result, others)) {
                self.apply_mask(mask, others);
                return result;
            }
            chosen = computed.map_or(chosen, Into::into);
        }
        let Some(others) = others else {
            let result = self.machine(masked_move(ty), ty, &[chosen]);
            self.apply_mask(mask, None);
            return result;
        };
        let opcode = by_lane(ty, [VPBLENDMB_RRM, VPBLENDMW_RRM, VPBLENDMD_RRM, VPBLENDMQ_RRM]);
        let result = self.machine(opcode, ty, &[others.into(), chosen]);
        self.apply_mask(mask, None);
        result
    }

    /// The bits of a mask register beyond its lanes are garbage.
    pub(super) fn join_short_masks(&mut self, low: Value, high: Value) -> VReg {
        let (ty, lanes) = (self.ty(low), i64::from(self.ty(low).lanes()));
        let spare = i64::from(self.features.shortest_mask()) - lanes;
        let [left, right, or] = [SHIFT_LEFT, SHIFT_RIGHT, OR].map(|rows| self.features.by_length(ty, rows));
        let raised = self.machine(left, ty, &[low.into(), spare.into()]);
        let cleared = self.machine(right, ty, &[raised.into(), spare.into()]);
        if self.selection.function.constant(high) == Some(0) {
            return cleared;
        }
        let high = self.machine(left, ty, &[high.into(), lanes.into()]);
        self.machine(or, ty, &[cleared.into(), high.into()])
    }

    pub(super) fn mask_logic(&mut self, opcodes: [Opcode; 4], ty: Type, operands: &[Value]) -> VReg {
        let args: smallvec::SmallVec<[_; 2]> = operands.iter().map(|&operand| self.reg(operand).into()).collect();
        self.machine(self.features.by_length(ty, opcodes), ty, &args)
    }
}

const SHIFT_LEFT: [Opcode; 4] = [KSHIFTLB_KKI, KSHIFTLW_KKI, KSHIFTLD_KKI, KSHIFTLQ_KKI];
const SHIFT_RIGHT: [Opcode; 4] = [KSHIFTRB_KKI, KSHIFTRW_KKI, KSHIFTRD_KKI, KSHIFTRQ_KKI];
pub const AND: [Opcode; 4] = [KANDB_KKK, KANDW_KKK, KANDD_KKK, KANDQ_KKK];
pub const AND_NOT: [Opcode; 4] = [KANDNB_KKK, KANDNW_KKK, KANDND_KKK, KANDNQ_KKK];
pub const OR: [Opcode; 4] = [KORB_KKK, KORW_KKK, KORD_KKK, KORQ_KKK];
pub const XOR: [Opcode; 4] = [KXORB_KKK, KXORW_KKK, KXORD_KKK, KXORQ_KKK];
pub const XOR_NOT: [Opcode; 4] = [KXNORB_KKK, KXNORW_KKK, KXNORD_KKK, KXNORQ_KKK];
pub const NOT: [Opcode; 4] = [KNOTB_KK, KNOTW_KK, KNOTD_KK, KNOTQ_KK];
