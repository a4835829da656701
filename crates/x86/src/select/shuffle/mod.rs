//! The operations that move lanes: shuffles, splats, built vectors, insertion and extraction.
//!
//! `trace` turns any of them into a mask, `plan` finds the instructions for that, and `emit` gives those registers.

mod emit;
mod plan;
mod trace;

use lowr_codegen::mir::VReg;
use lowr_codegen::select::Selector as _;
use lowr_ir::{Inst, Op, Type, Value};

use super::address::Address;
use super::{Selector, wide};
use crate::features::Features;
use crate::isa::Opcode::{self, *};
use crate::machine::instruction;
use emit::Emitter;
use plan::{Kind, Lane, Mask, Node, Planner, SECTION};
use trace::Tracer;

/// Whether `inst` is for `Selector::move_lanes`. Vectors of bits are not.
#[inline]
pub(super) fn is_lane_move(inst: &Inst) -> bool {
    matches!(inst.op, Op::Shuffle | Op::Splat | Op::BuildVector | Op::Insert | Op::Extract) && inst.ty.bits() >= 8
}

impl Selector<'_> {
    pub(super) fn move_lanes(&mut self, root: &Inst) -> Option<VReg> {
        if root.op == Op::Extract {
            return self.extract(root, false);
        }
        if let Some(result) = self.alternate_signs(root) {
            return Some(result);
        }
        let planner = &mut Planner::new(self.features, root.ty.is_float());
        let result = self.plan_vector(planner, root)?;
        Some(Emitter::new(self, planner, result, root.ty).register(result))
    }

    /// The sums or differences of the even and the odd lanes of two vectors.
    #[inline]
    pub(super) fn horizontal(&mut self, root: &Inst) -> Option<VReg> {
        let opcodes = match (root.op, root.ty.bits()) {
            (Op::Add | Op::Sub, 16) => [PHADDW_RM, PHSUBW_RM],
            (Op::Add | Op::Sub, 32) => [PHADDD_RM, PHSUBD_RM],
            (Op::FAdd | Op::FSub, 32) => [HADDPS_RM, HSUBPS_RM],
            (Op::FAdd | Op::FSub, 64) => [HADDPD_RM, HSUBPD_RM],
            _ => return None,
        };
        let is_shuffle = |&operand: &Value| self.look(operand).op == Op::Shuffle && self.once(operand);
        (root.args[..2].iter().all(is_shuffle) && !root.flags.contains(lowr_ir::Flags::VOLATILE)).then_some(())?;
        let (subtracts, planner) =
            (matches!(root.op, Op::Sub | Op::FSub), &mut Planner::new(self.features, root.ty.is_float()));
        let mut tracer = Tracer::new(self, planner);
        let [left, right] = [0, 1].map(|side| tracer.describe(self.look(root.args[side]), true));
        let mut pairs = Mask::undefined(left.width, left.len());
        for (pair, (&x, &y)) in
            pairs.iter_mut().zip(left.iter().zip(right.iter())).filter(|(_, (x, y))| x.is_defined() || y.is_defined())
        {
            (x.is_source() && y == x.node().lane(x.index() ^ 1) && !(subtracts && x.index() % 2 == 1)).then_some(())?;
            *pair = x.node().lane(x.index() & !1);
        }
        let result = planner.plan_horizontal(opcodes[usize::from(subtracts)], &pairs)?;
        Some(Emitter::new(self, planner, result, root.ty).register(result))
    }

    /// A lane move may give the register of a shorter value, whose other lanes a spill would change.
    pub(super) fn settle_lanes(&mut self, value: Value) -> VReg {
        let (vreg, mut inst) = (self.reg(value), self.look(value));
        if inst.op == Op::Bitcast {
            inst = self.look(inst.args[0]);
        }
        let ty = self.ty(value);
        let may_be_shorter = ty.is_vector() && ty.bits() >= 8 && (is_lane_move(inst) || inst.op == Op::Bitcast);
        if may_be_shorter { self.machine(MOVAPS_RM, ty, &[vreg.into()]) } else { vreg }
    }

    fn plan_vector(&self, planner: &mut Planner, inst: &Inst) -> Option<Node> {
        let mut tracer = Tracer::new(self, planner);
        let mask = tracer.describe(inst, true);
        tracer.plan(mask)
    }

    /// The lane that an `Extract` or `Insert` names. Any will do for an index that is undefined or out of range.
    fn lane_index(&self, inst: &Inst) -> usize {
        let index = self.selection.function.constant(inst.args[inst.op.arity() - 1]).unwrap_or(0);
        index as usize & (self.ty(inst.args[0]).lanes() as usize - 1)
    }

    /// Where the lane of an `Extract` comes from.
    fn origin(&self, planner: &mut Planner, extract: &Inst) -> Lane {
        let mut tracer = Tracer::new(self, planner);
        let lane = tracer.origin(extract.args[0], extract.ty.bits() as usize / 8, self.lane_index(extract));
        match lane.is_source().then(|| tracer.shared_load(lane.node())).flatten() {
            Some(memory) => {
                planner.input(memory, planner[lane.node()].bytes.into(), Default::default()).lane(lane.index())
            }
            None => lane,
        }
    }

    /// A register with the `count` lanes of `element` from `first` on, at the start of it.
    fn bring_down(&mut self, planner: &mut Planner, first: Lane, count: usize, element: Type) -> Option<VReg> {
        let mask = Mask::from_fn(element.bits() as usize / 8, count, |at| first.node().lane(first.index() + at));
        let (result, _) = planner.plan(&mask, u32::MAX)?;
        Some(Emitter::new(self, planner, result, element.vector(count as u32)).register(result))
    }

    /// The register of the section in which `lane` lies, and its index there.
    fn section_of(&mut self, planner: &mut Planner, lane: Lane, element: Type) -> Option<(VReg, i64)> {
        let per = 8 * SECTION / element.bits() as usize;
        let section = self.bring_down(planner, lane.node().lane(lane.index() / per * per), per, element)?;
        Some((section, (lane.index() % per) as i64))
    }

    /// If an integer `is_extended`, the rest of its register is zero.
    pub(super) fn extract(&mut self, inst: &Inst, is_extended: bool) -> Option<VReg> {
        let (ty, planner) = (inst.ty, &mut Planner::new(self.features, inst.ty.is_float()));
        let (lane, width) = (self.origin(planner, inst), ty.bits() as usize / 8);
        match lane.is_source().then(|| planner[lane.node()].kind) {
            Some(Kind::Memory { load, offset, .. }) => {
                let address = self.accessed(self.look(load)).plus(i32::from(offset) + (lane.index() * width) as i32);
                return Some(self.load_from(address, ty));
            }
            Some(Kind::General(value)) if ty.is_int() && lane.index() == 0 => {
                return Some(if is_extended { self.low_bits(value, ty.bits()) } else { self.reg(value) });
            }
            None if ty.is_int() => return Some(self.integer(ty, 0)),
            _ if ty.is_float() => return self.bring_down(planner, lane, 1, ty),
            _ => {}
        }
        let (index, has_extracts) = (lane.index() % (SECTION / width), self.has(Features::SSE4_1));
        if width >= 4 && !has_extracts || index == 0 && (width >= 4 || !is_extended) {
            let low = self.bring_down(planner, lane, 1, ty)?;
            return Some(self.machine(MOVD_MR, wide(ty), &[low.into()]));
        }
        let (section, index) = self.section_of(planner, lane, ty)?;
        if width > 1 || has_extracts {
            let opcode = [PEXTRB_MRI, PEXTRW_RRI, PEXTRD_MRI, PEXTRD_MRI][width.ilog2() as usize];
            return Some(self.machine(opcode, wide(ty), &[section.into(), index.into()]));
        }
        let word = self.machine(PEXTRW_RRI, Type::I32, &[section.into(), (index / 2).into()]);
        Some(match index % 2 {
            1 => self.machine(SHR_MI, Type::I32, &[word.into(), 8.into()]),
            _ if is_extended => self.machine(MOVZXB_RM, Type::I32, &[word.into()]),
            _ => word,
        })
    }

    /// Stores what the lane move `value` gives, if there is a better way than from its register.
    pub(super) fn store_lanes(&mut self, address: Address, value: Value) -> Option<()> {
        let inst = self.look(value);
        let planner = &mut Planner::new(self.features, inst.ty.is_float());
        (self.once(value) && is_lane_move(inst)).then_some(())?;
        if inst.op != Op::Extract {
            (inst.op == Op::Shuffle && self.ty(inst.args[0]).total_bits() > inst.ty.total_bits()).then_some(())?;
            let result = self.plan_vector(planner, inst)?;
            let mut emitter = Emitter::new(self, planner, result, inst.ty);
            match planner[result].kind {
                Kind::Step(step)
                    if step.opcode.row().operands()[0].may_be_memory()
                        && u64::from(planner[result].bytes) == inst.ty.store_bytes() =>
                {
                    let mut args = emitter.arguments(&step);
                    args.insert(0, address.into());
                    self.build(instruction(step.opcode, step.size), &args, &[]);
                }
                _ => {
                    let vreg = emitter.register(result);
                    self.store_register(address, vreg, inst.ty);
                }
            }
            return Some(());
        }
        let (lane, ty) = (self.origin(planner, inst), inst.ty);
        (lane.is_source() && matches!(planner[lane.node()].kind, Kind::Vector(_))).then_some(())?;
        let (is_first, has_extracts) = (lane.index() % (128 / ty.bits() as usize) == 0, self.has(Features::SSE4_1));
        let opcode: Opcode = match ty.bits() {
            32.. if is_first || ty.bits() == 32 && !has_extracts => {
                let low = self.bring_down(planner, lane, 1, ty)?;
                self.store_register(address, low, Type::float(ty.bits()));
                return Some(());
            }
            64 => MOVHPS_MR,
            _ if !has_extracts => return None,
            32 => EXTRACTPS_MRI,
            16 => PEXTRW_MRI,
            _ => PEXTRB_MRI,
        };
        let (section, index) = self.section_of(planner, lane, ty)?;
        self.machine(opcode, Type::I32, &[address.into(), section.into(), index.into()]);
        Some(())
    }
}
