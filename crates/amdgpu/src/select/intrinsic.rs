//! The target's intrinsics. Most are one instruction, for which the table gives the role of each operand.

use lowr_codegen::Error;
use lowr_ir::{Inst, Op, Type, Value};

use super::Selector;
use super::float::{Plan, Source};
use crate::intrinsics::{self, Entry, How, Role, id};
use crate::isa::{self, Control, Unit, row};
use crate::mir::Parts;

impl Selector<'_> {
    pub(super) fn select_intrinsic(&mut self, inst: &Inst) -> Result<Parts, Error> {
        let entry = intrinsics::entry(inst.imm as u32);
        let parts = match entry.map(|entry| entry.how) {
            Some(How::Lanes) => Some(self.select_lanes(inst)?),
            Some(How::Own) => self.select_own(inst),
            _ => match self.plan(inst) {
                Some(plan) => Some(self.run_plan(plan)),
                None => entry.and_then(|entry| self.select_matrix(inst, entry)),
            },
        };
        parts.ok_or_else(|| Error::Unsupported(format!("llvm.amdgcn.{}", entry.map_or("", Entry::name))))
    }

    /// Gives the `Result`s of the instruction in hand their parts.
    pub fn define_results(&mut self, parts: &[Parts]) {
        for result in self.function.results(self.root) {
            self.define(result, parts[self.function[result].imm as usize]);
        }
    }

    /// An operand that the table asks to be a constant.
    pub fn immediate_operand(&self, value: Value) -> u32 {
        self.function.constant(value).unwrap_or_default() as u32
    }

    fn select_own(&mut self, inst: &Inst) -> Option<Parts> {
        let operands = self.function.operands(inst);
        match inst.imm as u32 {
            id::DIV_SCALE => {
                let [numerator, denominator] = [0, 1].map(|index| self.source(operands[index]));
                let scaled = if self.immediate_operand(operands[2]) != 0 { numerator } else { denominator };
                let results = self.scale_for_division(self.function.ty(operands[0]), scaled, numerator, denominator);
                self.define_results(&results);
                Some(Parts::default())
            }
            id::DIV_FMAS => {
                let (sources, mask) = ([0, 1, 2].map(|index| self.source(operands[index])), self.parts(operands[3]));
                Some(self.scale_back(inst.ty, sources, mask))
            }
            _ => None,
        }
    }

    /// With modifiers if it is the scalar float that the instruction reads.
    fn source_for(&mut self, opcode: u16, index: usize, value: Value) -> Source {
        match (row(opcode).sources().get(index).map(|source| source.ty), self.function.ty(value)) {
            (Some(isa::Type::F16), Type::F16)
            | (Some(isa::Type::F32), Type::F32)
            | (Some(isa::Type::F64), Type::F64) => self.source(value),
            _ => self.plain_source(value),
        }
    }

    /// For one that is a single instruction, other than a product of matrices.
    pub(super) fn plan_intrinsic(&mut self, inst: &Inst) -> Option<Plan> {
        let operands = self.function.operands(inst);
        let Some(entry) = intrinsics::entry(inst.imm as u32) else {
            let mut plan = Plan::new(inst.imm as u16, &[]);
            for (index, &value) in operands.iter().enumerate() {
                plan.sources.push(self.source_for(plan.opcode, index, value));
            }
            return Some(plan);
        };
        let opcode = entry.opcode(&self.chip, self.function.ty(*operands.first()?))?;
        (inst.op == Op::Intrinsic && row(opcode).unit != Unit::Matrix)
            .then(|| self.plan_by_roles(opcode, entry, operands))
    }

    pub(super) fn plan_by_roles(&mut self, opcode: u16, entry: &Entry, operands: &[Value]) -> Plan {
        let (mut plan, mut tied, mut matrix) = (Plan::new(opcode, &[]), None, [0; 3]);
        if matches!(entry.how, How::Signed(_, either) if either == opcode) {
            plan.modifiers.neg = 3;
        }
        for (place, &value) in entry.operands().iter().zip(operands) {
            let (next, number, modifiers) =
                (plan.sources.len(), self.immediate_operand(value) as u8, &mut plan.modifiers);
            match place.role {
                Role::Source | Role::Kept if row(opcode).unit == Unit::Matrix => {
                    plan.sources.push(self.plain_source(value))
                }
                Role::Source if place.is_constant => {
                    plan.sources.push(Source::of(self.resolve(u32::from(number).into(), 1)))
                }
                Role::Source | Role::Kept => plan.sources.push(self.source_for(opcode, next, value)),
                Role::Tied => tied = Some(self.plain_source(value)),
                Role::Ignored => {}
                Role::Clamp => modifiers.clamp = number != 0,
                Role::Signed => modifiers.neg |= number << next,
                Role::Part => modifiers.op_sel |= number & 3,
                Role::AddendHalf => modifiers.op_sel |= number << 2,
                Role::ResultByte => modifiers.op_sel |= (number & 3) << 2,
                Role::ResultHalf => modifiers.op_sel |= number << 3,
                Role::ScaleByte => {
                    modifiers.op_sel |= (number & 1) << (next - 3);
                    modifiers.op_sel_hi_flip |= (number >> 1 & 1) << (next - 3);
                }
                Role::Cbsz => matrix[0] = number & 7,
                Role::Abid => matrix[1] = number & 15,
                Role::Blgp => matrix[2] = number & 7,
            }
        }
        if matrix != [0; 3] {
            plan.modifiers.control = Control::Matrix { cbsz: matrix[0], abid: matrix[1], blgp: matrix[2] };
        }
        plan.sources.extend(tied);
        plan
    }
}
