//! Operations across the lanes of a wave. They take any type, part by part.

use lowr_codegen::Error;
use lowr_ir::{Inst, Op, Value};
use smallvec::SmallVec;

use super::{In, Selector, ins};
use crate::features::Generation;
use crate::intrinsics::id;
use crate::isa::{self, Control, Dpp, Format, Modifiers, op, reg, row};
use crate::mir::{Bank, Node, NodeFlags, Part, Parts};

const ALL_ROWS: u8 = 15;

fn pinned(opcode: u16, modifiers: Modifiers) -> Node {
    Node { modifiers, ..Node::new(opcode).with(NodeFlags::PINNED) }
}

impl Selector<'_> {
    pub(super) fn select_lanes(&mut self, inst: &Inst) -> Result<Parts, Error> {
        let (operands, number) = (self.function.operands(inst), inst.imm as u32);
        let (first, plain) = (self.parts(operands[0]), Modifiers::default());
        let field = |cx: &Self, index: usize| cx.immediate_operand(operands[index]);
        let flags = |cx: &Self, first: usize| Modifiers {
            op_sel: (field(cx, first) | field(cx, first + 1) << 1) as u8,
            ..plain
        };
        Ok(match number {
            id::BALLOT => {
                let mask = self.ballot(first);
                self.resized(mask, self.width(inst.ty))
            }
            id::INVERSE_BALLOT => {
                let mask = self.in_bank(first, Bank::Scalar);
                self.resized(mask, self.mask_width)
            }
            id::WQM_VOTE => {
                let mask = self.ballot(first);
                self.alu(self.for_wave(op::S_WQM_B32, op::S_WQM_B64), ins![mask])
            }
            id::READFIRSTLANE => self.on_vectors(first, pinned(op::V_READFIRSTLANE_B32, plain), In::None),
            id::READLANE => {
                let lane = self.lane_number(operands[1]);
                self.on_vectors(first, pinned(op::V_READLANE_B32, plain), lane.into())
            }
            id::WRITELANE => {
                let (lane, old) = (self.lane_number(operands[1]), self.parts(operands[2]));
                self.build(first.len(), |cx, index| {
                    cx.write_lane(cx.code.part(first, index), lane, cx.code.part(old, index))
                })
            }
            id::PERMLANE64 if !self.chip.is_wave64() => first,
            id::PERMLANE64 => self.on_vectors(first, pinned(op::V_PERMLANE64_B32, plain), In::None),
            id::PERMLANE16 | id::PERMLANEX16 => {
                let opcode = if number == id::PERMLANE16 { op::V_PERMLANE16_B32 } else { op::V_PERMLANEX16_B32 };
                let (node, source) = (pinned(opcode, flags(self, 4)), self.parts(operands[1]));
                self.build(first.len(), |cx, index| {
                    let [old, source] = [first, source].map(|parts| cx.code.part(parts, index));
                    let old = if node.modifiers.op_sel == 0 { old.into() } else { In::None };
                    cx.first_part(node, ins![source, operands[2], operands[3], old])
                })
            }
            id::PERMLANE16_VAR | id::PERMLANEX16_VAR => {
                let opcode =
                    if number == id::PERMLANE16_VAR { op::V_PERMLANE16_VAR_B32 } else { op::V_PERMLANEX16_VAR_B32 };
                self.emit(pinned(opcode, flags(self, 3)), ins![operands[1], operands[2], first])[0]
            }
            id::PERMLANE16_SWAP | id::PERMLANE32_SWAP => {
                let opcode =
                    if number == id::PERMLANE16_SWAP { op::V_PERMLANE16_SWAP_B32 } else { op::V_PERMLANE32_SWAP_B32 };
                let results = self.emit(pinned(opcode, flags(self, 2)), ins![first, operands[1]]);
                self.define_results(&results);
                Parts::default()
            }
            id::MOV_DPP8 => {
                let control = Control::Dpp8 { lanes: field(self, 1) & 0xff_ffff, fetch_inactive: false };
                self.map(first, |cx, part| cx.move_across(control, part, Part::Undef))
            }
            id::MOV_DPP | id::UPDATE_DPP => self.select_dpp(&operands[operands.len() - 5..], first)?,
            id::DS_SWIZZLE => self.emit(
                Node { offset: field(self, 1) as i32 & 0xffff, ..pinned(op::DS_SWIZZLE_B32, plain) },
                ins![first],
            )[0],
            _ => {
                let opcode = match number {
                    id::DS_PERMUTE => op::DS_PERMUTE_B32,
                    id::DS_BPERMUTE => op::DS_BPERMUTE_B32,
                    _ => op::DS_BPERMUTE_FI_B32,
                };
                let sum = self.look(operands[0]);
                let offset = (sum.op == Op::Add)
                    .then(|| self.function.constant(sum.args[1]))
                    .flatten()
                    .filter(|&offset| offset < 1 << 16);
                let address = if offset.is_some() { sum.args[0] } else { operands[0] };
                self.emit(
                    Node { offset: offset.unwrap_or(0) as i32, ..pinned(opcode, plain) },
                    ins![address, operands[1]],
                )[0]
            }
        })
    }

    fn first_part(&mut self, node: Node, inputs: &[In]) -> Part {
        let [result, _] = self.emit(node, inputs);
        self.code.part(result, 0)
    }

    fn resized(&mut self, parts: Parts, count: usize) -> Parts {
        self.build(count, |cx, index| cx.code.parts_of(parts).get(index).copied().unwrap_or(Part::ZERO))
    }

    /// A scalar is the same in whichever lane it is read.
    fn on_vectors(&mut self, parts: Parts, node: Node, other: In) -> Parts {
        let count = row(node.opcode).sources().len();
        self.map(
            parts,
            |cx, part| if cx.is_scalar(part) { part } else { cx.first_part(node, &[part.into(), other][..count]) },
        )
    }

    fn lane_number(&mut self, value: Value) -> Part {
        match self.low(value) {
            Part::Const(lane) => Part::Const(lane % self.chip.wave_size()),
            Part::Undef => Part::ZERO,
            part if self.is_scalar(part) => part,
            part => self.copy_to(Bank::Scalar, part),
        }
    }

    /// Where only one SGPR may be read, the lane comes from m0.
    fn write_lane(&mut self, mut value: Part, lane: Part, old: Part) -> Part {
        let node = pinned(op::V_WRITELANE_B32, Modifiers::default());
        let is_free =
            |cx: &Self, part: Part| part.constant().is_some_and(|bits| cx.chip.is_inline(bits.into(), isa::Type::B32));
        if self.chip.constant_bus_limit(node.opcode) > 1 || value == lane || is_free(self, value) || is_free(self, lane)
        {
            return self.first_part(node, ins![value, lane, old]);
        }
        if value.cell().is_none() || !self.is_scalar(value) {
            value = self.copy_to(Bank::Scalar, if value == Part::Undef { Part::ZERO } else { value });
        }
        let lane = self.code.list([lane]);
        let lane = self.put_in_fixed(reg::M0, lane, false);
        self.first_part(node.with(NodeFlags::GLUED), ins![value, lane, old])
    }

    /// The mask without the inactive lanes. A comparison leaves those clear, if it runs here.
    fn ballot(&mut self, mask: Parts) -> Parts {
        let (first, plain) = (self.code.part(mask, 0), Modifiers::default());
        let is_comparison = |node: &Node| !node.is_pseudo() && self.chip.format(node.opcode) == Format::Vopc;
        if let Some(def) = self.definition(first).filter(|&def| is_comparison(&self.code[def])) {
            let sources: SmallVec<[In; 2]> =
                self.code.operands_of(def)[1..3].iter().map(|source| source.parts.into()).collect();
            return self.emit(pinned(self.code[def].opcode, self.code[def].modifiers), &sources)[0];
        }
        let exec = self.exec();
        match first {
            Part::ZERO => mask,
            Part::ONES => self.emit(pinned(self.for_wave(op::S_MOV_B32, op::S_MOV_B64), plain), ins![exec])[0],
            _ => self.emit(pinned(self.for_wave(op::S_AND_B32, op::S_AND_B64), plain), ins![mask, exec])[0],
        }
    }

    /// The operands are the source, the control, the masks of rows and banks, and `bound_ctrl`.
    fn select_dpp(&mut self, operands: &[Value], old: Parts) -> Result<Parts, Error> {
        let [control, rows, banks, clears] = [1, 2, 3, 4].map(|index| self.immediate_operand(operands[index]));
        let is_known = match control {
            0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => true,
            0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => self.chip.generation < Generation::Gfx10,
            0x150..=0x15f if self.chip.has(crate::features::Features::GFX90A) => true,
            0x150..=0x16f => self.chip.generation >= Generation::Gfx10,
            _ => false,
        };
        if !is_known {
            return Err(Error::Unsupported(format!("the DPP control {control:#x} on {}", self.chip.name())));
        }
        let (row_mask, bank_mask, source) = (rows as u8 & ALL_ROWS, banks as u8 & ALL_ROWS, self.parts(operands[0]));
        Ok(self.build(source.len(), |cx, index| {
            let [source, old] = [source, old].map(|parts| cx.code.part(parts, index));
            let writes_all = row_mask & bank_mask == ALL_ROWS && (clears != 0 || old == Part::ZERO);
            let dpp = Dpp {
                control: control as u16,
                row_mask,
                bank_mask,
                bound_ctrl: clears != 0 || writes_all,
                fetch_inactive: false,
            };
            cx.move_across(Control::Dpp(dpp), source, if writes_all { Part::Undef } else { old })
        }))
    }

    fn move_across(&mut self, control: Control, source: Part, old: Part) -> Part {
        let source = if self.code.bank(source) == Bank::Vector {
            source
        } else {
            self.copy_to(Bank::Vector, if source == Part::Undef { Part::ZERO } else { source })
        };
        let (node, result) =
            (pinned(op::V_MOV_B32, Modifiers { control, ..Modifiers::default() }), self.code.fresh(Bank::Vector, 1));
        let id = self.emit_into(node, &[result], ins![source]);
        if old != Part::Undef {
            self.keep_in_result(id, old);
        }
        self.code.part(result, 0)
    }
}
