//! Helper lanes: those that fill up a quad for its derivatives, and those that have been demoted.
//!
//! They run along with the others. A mask holds the lanes that are *live*, and only those do what has an effect.

use lowr_codegen::Error;
use lowr_ir::{Block, Convention, Inst, Op, Value};

use super::{Selector, ins};
use crate::abi::space;
use crate::features::Generation;
use crate::flow::NOWHERE;
use crate::intrinsics::{self, Effect, Transfer};
use crate::isa::{ExportMode, Flags, op, row};
use crate::mir::{Bank, Life, Node, NodeFlags, NodeId, Parts, pseudo};

#[derive(Default)]
pub struct Pixels {
    /// Empty if all lanes always are.
    live: Parts,
    /// Whether helper lanes may be active.
    has_helpers: bool,
    /// The last instruction of the last block that makes or needs them.
    last_need: Option<Value>,
    /// While only the live lanes are active: the others too, and `Selector::optimize`.
    saved: Option<(Parts, bool)>,
    /// The node that last restored the rounding mode.
    pub rounding_reset: Option<NodeId>,
}

fn effect_of(inst: &Inst) -> Option<Effect> {
    matches!(inst.op, Op::Intrinsic | Op::EffectIntrinsic).then(|| intrinsics::effect(inst.imm as u32))?
}

/// Whether more than the lane itself can tell that it has run.
fn is_visible(inst: &Inst) -> bool {
    match (inst.op, effect_of(inst)) {
        (Op::Store | Op::AtomicStore | Op::AtomicRmw | Op::CmpXchg, _) => inst.access().address_space != space::PRIVATE,
        (Op::Call, _) | (_, Some(Effect::Export | Effect::GlobalToLds)) => true,
        (_, Some(Effect::Buffer(transfer))) => !matches!(transfer, Transfer::Load(_) | Transfer::ScalarLoad),
        (_, Some(Effect::Image(opcode, _) | Effect::Ordered(opcode))) => row(opcode).has(Flags::STORE),
        _ => false,
    }
}

impl Selector<'_> {
    fn needs_quads(&self, inst: &Inst) -> bool {
        match effect_of(inst) {
            Some(Effect::WholeQuads | Effect::Parameter(op::LDS_PARAM_LOAD) | Effect::FromQuad(_)) => true,
            Some(Effect::Image(..)) if self.interface.convention == Convention::AMDGPU_PS => {
                intrinsics::entry(inst.imm as u32).is_some_and(|entry| entry.takes_derivatives())
            }
            _ => false,
        }
    }

    /// Runs once the arguments have arrived.
    pub(super) fn begin_pixels(&mut self) -> Result<(), Error> {
        let (mut pixels, mut needs_quads, mut needs_mask) = (Pixels::default(), false, false);
        let last = self.flow.places[self.flow.places.len() - 1].block;
        for (index, inst) in self.function.insts.iter().enumerate() {
            let Some(effect) = effect_of(inst) else { continue };
            let (is_quad, is_demotion) = (self.needs_quads(inst), effect == Effect::Demote);
            needs_quads |= is_quad;
            needs_mask |= is_quad || is_demotion || matches!(effect, Effect::Kill | Effect::LiveLanes);
            pixels.has_helpers |= is_quad || is_demotion && inst.imm == intrinsics::id::WQM_DEMOTE.into();
            if (is_quad || is_demotion) && self.function[last].insts.range().contains(&index) {
                pixels.last_need = Some(Value::new(index));
            }
        }
        if needs_mask && !self.interface.convention.is_entry() {
            return Err(Error::Unsupported("whole quads and killed lanes in a function that is called".into()));
        }
        if needs_mask {
            let exec = self.exec();
            pixels.live = self.code.fresh(Bank::Scalar, self.mask_width);
            self.mask_operation([op::S_MOV_B32, op::S_MOV_B64], pixels.live, ins![exec]);
            for index in 0..pixels.live.len() {
                let cell = self.cell_at(pixels.live, index);
                self.code[cell].life = Life::Variable;
            }
        }
        self.buffers.pixels = pixels;
        if needs_quads {
            let exec = self.exec();
            self.mask_operation([op::S_WQM_B32, op::S_WQM_B64], exec, ins![exec]);
            self.load_parameters_early()?;
        }
        Ok(())
    }

    /// Those that stand where some lanes of a quad may be parked.
    fn load_parameters_early(&mut self) -> Result<(), Error> {
        for place in self.flow.places.iter().filter(|place| place.next_stop != NOWHERE || place.shed_end != NOWHERE) {
            for value in self.function.values(place.block).filter(|&value| self.flow.uses(value) != 0) {
                let inst = &self.function[value];
                if effect_of(inst) != Some(Effect::Parameter(op::LDS_PARAM_LOAD)) {
                    continue;
                }
                let primitive = self.function.operands(inst)[2];
                let is_argument = self.function.params(Block::ENTRY).any(|param| param == primitive);
                if !is_argument && self.function.constant(primitive).is_none() {
                    return Err(Error::Unsupported(
                        "llvm.amdgcn.lds.param.load with a computed m0 under a divergent branch".into(),
                    ));
                }
                self.buffers.values[value.index()][0] = self.load_parameter(op::LDS_PARAM_LOAD, inst)?;
            }
        }
        Ok(())
    }

    /// Makes the right lanes active for the instruction in hand.
    #[inline]
    pub(super) fn choose_lanes(&mut self, inst: &Inst) {
        if !self.buffers.pixels.live.is_empty() {
            self.switch_lanes(inst);
        }
    }

    fn switch_lanes(&mut self, inst: &Inst) {
        let Pixels { live, has_helpers, last_need, saved, .. } = self.buffers.pixels;
        let is_last = self.position as usize + 1 == self.flow.places.len();
        let gives_results = inst.op == Op::Return && !self.function.operands(inst).is_empty();
        let is_guarded = is_visible(inst) && has_helpers;
        let is_final = gives_results || is_guarded && is_last && last_need.is_none_or(|need| need < self.root);
        if let Some((all, optimize)) = saved.filter(|_| !is_guarded) {
            self.set_exec(all);
            (self.buffers.pixels.saved, self.optimize) = (None, optimize);
        }
        if is_final {
            self.set_exec(live);
            self.buffers.pixels.has_helpers = false;
        } else if is_guarded && saved.is_none() {
            // What is computed from here on is not to be shared with the helpers.
            self.buffers.pixels.saved = Some((self.narrow_saving(live), std::mem::replace(&mut self.optimize, false)));
        }
    }

    pub(super) fn live_lanes(&mut self) -> Parts {
        let (copy, live) = (self.code.fresh(Bank::Scalar, self.mask_width), self.buffers.pixels.live);
        self.mask_operation([op::S_MOV_B32, op::S_MOV_B64], copy, ins![live]);
        copy
    }

    /// The active lanes for which the condition is false are live no longer. The wave ends with the last.
    pub(super) fn demote(&mut self, condition: Value) -> Parts {
        const AND_NOT: [u16; 2] = [op::S_AND_NOT1_B32, op::S_AND_NOT1_B64];
        let (staying, exec, live) = (self.parts(condition), self.exec(), self.buffers.pixels.live);
        let leaving = self.code.fresh(Bank::Scalar, self.mask_width);
        self.mask_operation(AND_NOT, leaving, ins![exec, staying]);
        self.mask_operation(AND_NOT, live, ins![live, leaving]);
        self.push(Node::barrier(pseudo::UNLESS_SCC).with(NodeFlags::GLUED), &[]);
        if let Some(target) = self.empty_export() {
            self.set_exec(0);
            self.export(ExportMode { target, done: true, valid_mask: true, ..ExportMode::default() }, &[]);
        }
        self.emit(Node::barrier(op::S_ENDPGM), &[]);
        self.push(Node::barrier(pseudo::OTHERWISE), &[]);
        Parts::default()
    }

    /// The target of the export that the hardware awaits from a pixel shader, even one with no lane left.
    fn empty_export(&self) -> Option<u8> {
        let [color, depth, null] = [0, 8, 9];
        let attributes = self.context.attributes(self.function);
        let has_color = attributes.get("amdgpu-color-export") != Some("0");
        let has_depth = attributes.get("amdgpu-depth-export").is_some_and(|text| text != "0");
        match self.chip.generation {
            _ if self.interface.convention != Convention::AMDGPU_PS => None,
            Generation::Gfx10 | Generation::Gfx11 | Generation::Gfx12 if !has_color && !has_depth => None,
            Generation::Gfx11 | Generation::Gfx12 => Some(if has_color { color } else { depth }),
            _ => Some(null),
        }
    }
}
