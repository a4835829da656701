//! The operations that move lanes.

use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::Selector;
use super::address::Address;
use super::operand::Arg;
use crate::isa::Opcode::{self, *};

const XMM: Type = Type::I32.vector(4);
const UNPACK_LOW: [Opcode; 4] = [PUNPCKLBW_RM, PUNPCKLWD_RM, PUNPCKLDQ_RM, PUNPCKLQDQ_RM];

impl Selector<'_> {
    pub(super) fn move_lanes(&mut self, root: &Inst) -> Option<VReg> {
        let function = self.selection.function;
        let bytes = root.ty.bits() as usize / 8;
        let index = |value: Value| function.constant(value).map(|lane| lane as usize);
        let lanes: SmallVec<[Option<VReg>; 16]> = match root.op {
            Op::Extract => return Some(self.extract(root.args[0], index(root.args[1])?)),
            Op::Splat => SmallVec::from_elem(Some(self.first_lane(root.args[0])), 16 / bytes),
            Op::BuildVector => function.operands(root).iter().map(|&value| Some(self.first_lane(value))).collect(),
            Op::Insert => {
                let (scalar, lane) = (self.first_lane(root.args[1]), index(root.args[2])?);
                (0..16 / bytes)
                    .map(|each| if each == lane { Some(scalar) } else { self.lowered(root.args[0], each) })
                    .collect()
            }
            _ => {
                let count = self.ty(root.args[0]).lanes() as usize;
                let lane = |&lane: &i32| {
                    usize::try_from(lane).ok().and_then(|lane| self.lowered(root.args[lane / count], lane % count))
                };
                function.shuffle_mask(root).iter().map(lane).collect()
            }
        };
        Some(self.interleave(lanes).unwrap_or_else(|| self.zero_vector(root.ty)))
    }

    fn interleave(&mut self, mut lanes: SmallVec<[Option<VReg>; 16]>) -> Option<VReg> {
        while lanes.len() > 1 {
            let opcode = UNPACK_LOW[(16 / lanes.len()).ilog2() as usize];
            let join = |pair: &[Option<VReg>]| match pair[1] {
                Some(high) => Some(self.machine(opcode, XMM, &[pair[0].unwrap_or(high).into(), high.into()])),
                None => pair[0],
            };
            lanes = lanes.chunks(2).map(join).collect();
        }
        lanes[0]
    }

    fn lowered(&mut self, vector: Value, lane: usize) -> Option<VReg> {
        (self.look(vector).op != Op::Undef).then(|| self.shifted_down(vector, lane))
    }

    fn shifted_down(&mut self, vector: Value, lane: usize) -> VReg {
        let (vreg, offset) = (self.reg(vector), lane as i64 * i64::from(self.ty(vector).bits() / 8));
        if lane == 0 { vreg } else { self.machine(PSRLDQ_RI, XMM, &[vreg.into(), offset.into()]) }
    }

    fn first_lane(&mut self, scalar: Value) -> VReg {
        let (ty, vreg) = (self.ty(scalar), self.reg(scalar));
        if ty.is_int() { self.machine(MOVD_RM, super::wide(ty), &[Arg::Reg(vreg)]) } else { vreg }
    }

    fn extract(&mut self, vector: Value, lane: usize) -> VReg {
        let (ty, low) = (self.ty(vector).element(), self.shifted_down(vector, lane));
        if ty.is_int() { self.machine(MOVD_MR, super::wide(ty), &[low.into()]) } else { low }
    }

    /// Stores the lane that `extract` gives, if one instruction can.
    pub(super) fn store_lane(&mut self, address: Address, extract: &Inst) -> bool {
        let is_first = self.selection.function.constant(extract.args[1]) == Some(0) && extract.ty.bits() >= 32;
        if is_first {
            let vreg = self.reg(extract.args[0]);
            self.store_register(address, vreg, Type::float(extract.ty.bits()));
        }
        is_first
    }
}
