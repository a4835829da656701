//! WMMA and MFMA, and their sparse forms.

use lowr_ir::{Block, Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::Selector;
use super::float::Plan;
use crate::intrinsics::{self, Entry, How};
use crate::isa::{Control, Flags, Kind, Unit, op, row};
use crate::mir::{Bank, Node, NodeFlags, NodeId, Operand, Part, Parts, Role};

/// The place of the addend among the sources.
const ADDEND: usize = 2;
/// A scale takes no inline float.
const LARGEST_INLINE: u32 = 64;

impl Selector<'_> {
    /// A result takes the registers of its addend, or else shares none with any source. A `target` of 1 lets the allocator choose.
    pub(super) fn select_matrix(&mut self, inst: &Inst, entry: &Entry) -> Option<Parts> {
        let operands = self.function.operands(inst);
        let mut plan = self.plan_by_roles(entry.opcode(&self.chip, inst.ty)?, entry, operands);
        if let How::Scaled(_, unscaled) = entry.how {
            if plan.sources[ADDEND + 1..].iter().all(|scale| self.code.part(scale.parts, 0) == Part::ZERO) {
                (plan.opcode, plan.modifiers.op_sel, plan.modifiers.op_sel_hi_flip) = (unscaled, 0, 0);
                plan.sources.truncate(ADDEND + 1);
            }
            for scale in &mut plan.sources[ADDEND + 1..] {
                let part = self.code.part(scale.parts, 0);
                if self.is_scalar(part) && part.constant().is_none_or(|bits| bits > LARGEST_INLINE) {
                    let held = self.copy_to(Bank::Vector, part);
                    scale.parts = self.code.list([held]);
                }
            }
            let formats =
                if let Control::Matrix { cbsz, blgp, .. } = plan.modifiers.control { [cbsz, blgp] } else { [0; 2] };
            for (factor, format) in plan.sources.iter_mut().zip(formats) {
                let (given, dwords) = (factor.parts, [8, 8, 6, 6, 4][usize::from(format.min(4))]);
                factor.parts =
                    self.build(dwords, |cx, index| cx.code.parts_of(given).get(index).copied().unwrap_or(Part::Undef));
            }
        }
        let is_kept = entry.operands().iter().any(|place| place.role == intrinsics::Role::Kept);
        if row(plan.opcode).has(Flags::WMMA) && !is_kept {
            self.take_signs(&mut plan, operands);
        }
        let (row, node) =
            (row(plan.opcode), Node { modifiers: plan.modifiers, ..Node::new(plan.opcode).with(NodeFlags::PINNED) });
        let addend = &row.sources()[ADDEND];
        if addend.kind != Kind::Addend {
            return Some(self.emit(node, &Self::inputs(&plan))[0]);
        }
        let parts = plan.sources[ADDEND].parts;
        // An inline constant does not fill both halves of a word.
        if is_kept || inst.ty.bits() == 16 && self.code.parts_of(parts).iter().any(|&part| part != Part::ZERO) {
            plan.sources[ADDEND].parts = self
                .map(parts, |cx, part| if part.constant().is_some() { cx.copy_to(Bank::Vector, part) } else { part });
        }

        let result =
            self.code.fresh(if self.adds_in_agprs() { Bank::Accumulator } else { Bank::Vector }, self.width(inst.ty));
        let id = self.emit_into(node, &[result], &Self::inputs(&plan));
        self.code[id].target = u32::from(!is_kept);
        let is_inline = self.code.operands_of(id)[1 + ADDEND].bank == Bank::Scalar;
        self.set_result_role(id, if is_inline { Role::EarlyDef } else { Role::TiedDef(1 + ADDEND as u8) });
        Some(result)
    }

    /// WMMA can negate its factors, and negate its addend or take the size of that.
    fn take_signs(&mut self, plan: &mut Plan, operands: &[Value]) {
        for (index, &value) in operands.iter().enumerate().take(ADDEND + 1) {
            let signs = match self.function.ty(value).element() {
                Type::F16 => 0x8000_8000,
                Type::F32 => 1 << 31,
                _ => continue,
            };
            if self.chip.accepted(plan.opcode).neg >> index & 1 == 0 {
                continue;
            }
            let (parts, modifiers) = (&mut plan.sources[index].parts, &mut plan.modifiers);
            if let Some(bare) = self.before_logic(*parts, op::V_XOR_B32, signs) {
                *parts = bare;
                modifiers.neg |= 1 << index;
                modifiers.neg_hi |= u8::from(index != ADDEND) << index;
            }
            if index == ADDEND
                && let Some(bare) = self.before_logic(*parts, op::V_AND_B32, !signs)
            {
                *parts = bare;
                modifiers.neg_hi |= 1 << index;
            }
        }
    }

    /// The other operands, if each part is the result of `opcode` with this constant.
    fn before_logic(&mut self, parts: Parts, opcode: u16, bits: u32) -> Option<Parts> {
        let before = |&part: &Part| {
            let def = self.definition(part).filter(|&def| self.code[def].opcode == opcode)?;
            let [source, constant] = [1, 2].map(|index| self.code.part(self.code.operands_of(def)[index].parts, 0));
            (constant == Part::Const(bits)).then_some(source)
        };
        let sources: SmallVec<[Part; 8]> = self.code.parts_of(parts).iter().map(before).collect::<Option<_>>()?;
        Some(self.code.list(sources))
    }

    /// The bank of a vector parameter. A sum that goes round a loop stays where the matrix unit has it.
    pub fn bank_of_parameter(&self, block: Block, param: Value) -> Bank {
        let index = param.index() - self.function[block].insts.start as usize;
        let is_product = |inst: &Inst| {
            let opcode =
                (inst.op == Op::Intrinsic).then(|| intrinsics::entry(inst.imm as u32)?.opcode(&self.chip, inst.ty));
            opcode.flatten().is_some_and(|opcode| row(opcode).unit == Unit::Matrix)
        };
        let edges = || self.analysis.cfg.predecessors(block).iter().flat_map(|from| self.function.edges_of(from.block));
        let is_sum = self.adds_in_agprs()
            && edges()
                .any(|edge| edge.target == block && is_product(&self.function[self.function.edge_args(edge)[index]]));
        if is_sum { Bank::Accumulator } else { Bank::Vector }
    }

    fn set_result_role(&mut self, node: NodeId, role: Role) {
        let first = self.code[node].operands.start as usize;
        self.code.operands[first].role = role;
    }

    /// Makes the result of the last node keep `old` in the lanes that it does not write.
    pub fn keep_in_result(&mut self, node: NodeId, old: Part) {
        let (count, parts) = (self.code[node].operands.len(), self.code.list([old]));
        self.code.operands.push(Operand { needs_register: true, ..Operand::new(Role::Use, Bank::Vector, parts) });
        self.code[node].operands.end += 1;
        self.set_result_role(node, Role::TiedDef(count as u8));
    }
}
