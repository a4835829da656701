//! Interpolation and export.

use lowr_codegen::Error;
use lowr_ir::{Inst, Value};
use smallvec::SmallVec;

use super::{In, Selector, ins};
use crate::features::{Features, Generation};
use crate::intrinsics::id;
use crate::isa::{Control, ExportMode, Modifiers, op};
use crate::mir::{Life, Node, NodeFlags, Parts, Role};

/// The field of the mode register for the rounding of f16 and f64, as `s_setreg` names it.
const HALF_ROUNDING: u32 = 1 | 2 << 6 | 1 << 11;
const TOWARD_ZERO: u32 = 3;
/// The value of a parameter at the first vertex.
const FIRST_VERTEX: u32 = 2;

impl Selector<'_> {
    fn attribute(&self, channel: Value, attribute: Value) -> Result<u32, Error> {
        match [channel, attribute].map(|value| self.constant_operand(value)) {
            [channel @ ..4, attribute @ ..64] => Ok((attribute << 2 | channel) as u32),
            [channel, attribute] => {
                Err(Error::Invalid(format!("there is no channel {channel} of attribute {attribute}")))
            }
        }
    }

    pub(super) fn interpolate(&mut self, opcode: u16, inst: &Inst) -> Result<Parts, Error> {
        let operands = self.function.operands(inst);
        let is_second = matches!(opcode, op::V_INTERP_P2_F32 | op::V_INTERP_P2_F16);
        let (sources, rest) = operands.split_at(1 + usize::from(is_second));
        let (attribute, primitive) = (self.attribute(rest[0], rest[1])?, rest[rest.len() - 1]);
        let (weight, has_few_banks) = (sources[sources.len() - 1], self.chip.has(Features::LDS_16_BANKS));
        let op_sel = u8::from(rest.len() == 4 && self.constant_operand(rest[2]) != 0);
        let mut node = Node { modifiers: Modifiers { op_sel, ..Modifiers::default() }, ..Node::new(opcode) };
        let mut inputs = SmallVec::<[In; 4]>::from_slice(ins![weight, attribute]);
        inputs.extend(is_second.then_some(sources[0].into()));
        if opcode == op::V_INTERP_P1LL_F16 && has_few_banks {
            inputs.push(self.emit(Node::new(op::V_INTERP_MOV_F32), ins![FIRST_VERTEX, attribute, primitive])[0].into());
            node.opcode = op::V_INTERP_P1LV_F16;
        }
        inputs.push(primitive.into());
        if rest.len() == 4 {
            return Ok(self.rounded_toward_zero(|cx| cx.emit(node.with(NodeFlags::PINNED), &inputs)[0]));
        }
        let result = self.emit(node, &inputs)[0];
        if opcode == op::V_INTERP_P1_F32 && has_few_banks {
            let first = self.code[self.code[self.cell_at(result, 0)].def].operands.start;
            self.code.operands[first as usize].role = Role::EarlyDef;
        }
        Ok(result)
    }

    /// The interpolation of f16 needs this mode. Neighbours share its setting.
    fn rounded_toward_zero(&mut self, emit: impl FnOnce(&mut Self) -> Parts) -> Parts {
        let set = |cx: &mut Self, mode: u32| {
            cx.emit_into(Node::barrier(op::S_SETREG_IMM32_B32), &[], ins![HALF_ROUNDING, mode])
        };
        if self.code.order.last().is_some_and(|&last| Some(last) == self.buffers.pixels.rounding_reset) {
            self.code.order.pop();
        } else {
            set(self, TOWARD_ZERO);
        }
        let result = emit(self);
        self.buffers.pixels.rounding_reset = Some(set(self, 0));
        result
    }

    /// It fills the lanes of a quad with different values, so all four must be active, and it is never spilled.
    pub(super) fn load_parameter(&mut self, opcode: u16, inst: &Inst) -> Result<Parts, Error> {
        let parts = match *self.function.operands(inst) {
            [channel, attribute, primitive] => {
                let attribute = self.attribute(channel, attribute)?;
                self.emit(Node::new(opcode).with(NodeFlags::PINNED), ins![attribute, primitive])[0]
            }
            ref operands => return Ok(self.emit(Node::ordered(opcode), ins![operands[0]])[0]),
        };
        let cell = self.cell_at(parts, 0);
        self.code[cell].life = Life::Brief;
        Ok(parts)
    }

    pub(super) fn interpolate_from_quad(&mut self, opcode: u16, inst: &Inst) -> Parts {
        let operands = self.function.operands(inst);
        let is_high = operands.get(3).is_some_and(|&high| self.constant_operand(high) != 0);
        let halves = if matches!(opcode, op::V_INTERP_P10_F16_F32 | op::V_INTERP_P10_RTZ_F16_F32) { 5 } else { 1 };
        let modifiers = Modifiers { op_sel: if is_high { halves } else { 0 }, ..Modifiers::default() };
        self.emit(Node { modifiers, ..Node::new(opcode) }, ins![operands[0], operands[1], operands[2]])[0]
    }

    pub(super) fn select_export(&mut self, inst: &Inst) -> Parts {
        let &[target, enabled, ref sources @ .., done, last] = self.function.operands(inst) else {
            unreachable!("the reader checks the operands")
        };
        let (enabled, step) = (self.constant_operand(enabled), 4 / sources.len());
        let mut inputs = SmallVec::<[In; 5]>::from_elem(In::None, 4);
        for (index, &source) in sources.iter().enumerate() {
            if enabled >> (step * index) & ((1 << step) - 1) != 0 {
                inputs[index] = source.into();
            }
        }
        let row = inst.imm == id::EXP_ROW.into();
        inputs.extend(row.then_some(last.into()));
        let mode = ExportMode {
            target: self.constant_operand(target).min(u8::MAX.into()) as u8,
            done: self.constant_operand(done) != 0,
            compressed: step == 2,
            valid_mask: !row && self.constant_operand(last) != 0,
            row,
        };
        self.export(mode, &inputs);
        Parts::default()
    }

    pub(super) fn export(&mut self, mut mode: ExportMode, inputs: &[In]) {
        mode.valid_mask &= self.chip.generation < Generation::Gfx11;
        let mut node = Node::ordered(op::EXP);
        node.modifiers.control = Control::Export(mode);
        self.emit(node, inputs);
    }
}
