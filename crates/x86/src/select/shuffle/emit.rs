//! Emits the steps of a plan.

use lowr_codegen::mir::{Anchor, InstFlags, MInst, Operand, VReg, opcode};
use lowr_codegen::select::Selector as _;
use lowr_ir::Type;
use lowr_output::Symbol;
use smallvec::{SmallVec, smallvec};

use super::Selector;
use super::plan::{Kind, Node, Planner, SECTION, Step};
use crate::isa::{Bank, Field, Opcode};
use crate::machine::{Form, Mode, instruction};
use crate::registers::{CLASSES, vector_class};
use crate::select::address::Address;
use crate::select::operand::Arg;

/// How many instructions on an equal step is sought.
const SHARING_WINDOW: usize = 48;

#[derive(Clone, Copy, Default)]
struct Demand {
    uses: u8,
    /// The most that a user reads. A step's register must be that large, to keep the zeros above its result.
    bytes: u8,
    vreg: VReg,
}

pub struct Emitter<'s, 'a> {
    selector: &'s mut Selector<'a>,
    planner: &'s Planner,
    element: Type,
    demands: SmallVec<[Demand; 32]>,
}

impl<'s, 'a> Emitter<'s, 'a> {
    /// `ty` is what is wanted of `result`.
    pub fn new(selector: &'s mut Selector<'a>, planner: &'s Planner, result: Node, ty: Type) -> Self {
        let mut demands: SmallVec<[Demand; 32]> = smallvec![Demand::default(); result.index() + 1];
        demands[result.index()] = Demand { uses: 1, bytes: ty.store_bytes() as u8, vreg: VReg::NONE };
        for index in (0..demands.len()).rev() {
            let (Kind::Step(step), 1..) = (planner.entries[index].kind, demands[index].uses) else { continue };
            for (operand, node) in step.reads() {
                let demand = &mut demands[node.index()];
                (demand.uses, demand.bytes) =
                    (demand.uses.saturating_add(1), demand.bytes.max(operand.bytes(step.size)));
            }
        }
        Self { selector, planner, element: if ty.is_float() { Type::F32 } else { Type::I32 }, demands }
    }

    /// The operands that `step` reads, and its immediate.
    pub fn arguments(&mut self, step: &Step) -> SmallVec<[Arg; 4]> {
        let mut args = SmallVec::new();
        for (operand, node) in step.reads() {
            let folds = self.planner.folds(step, operand, node);
            args.push(match self.planner[node].kind {
                Kind::General(value) if operand.bank == Bank::General => self.selector.reg(value).into(),
                Kind::Constant(index) if folds => self
                    .selector
                    .pool(&self.planner.constant_bytes(index)[..SECTION.max(operand.bytes(step.size).into())]),
                Kind::Memory { .. }
                    if folds && (self.demands[node.index()].uses == 1 || !operand.may_be_register()) =>
                {
                    self.address(node).into()
                }
                Kind::Memory { .. } if operand.bank == Bank::General => self.address(node).into(),
                _ => self.register(node).into(),
            });
        }
        if step.opcode.row().operands().last().is_some_and(|operand| operand.field == Field::Immediate) {
            args.push(i64::from(step.imm).into());
        }
        args
    }

    pub fn address(&mut self, node: Node) -> Address {
        let Kind::Memory { load, offset, .. } = self.planner[node].kind else { unreachable!("it is memory") };
        self.selector.accessed(self.selector.look(load)).plus(offset.into())
    }

    /// A plan is no deeper than a vector has lanes.
    pub fn register(&mut self, node: Node) -> VReg {
        let Demand { vreg, bytes, .. } = self.demands[node.index()];
        if vreg.is_some() {
            return vreg;
        }
        let (entry, bytes) = (self.planner[node], bytes.max(SECTION as u8));
        let vector = |bytes: u8| self.element.vector(u32::from(bytes) / 4);
        let (ty, loaded) = (vector(bytes), vector(entry.bytes.min(bytes)));
        let vreg = match entry.kind {
            Kind::Zero => self.selector.zero_vector(ty),
            Kind::Vector(value) => self.selector.reg(value),
            Kind::Constant(index) => {
                let constant = self.selector.pool(&self.planner.constant_bytes(index)[..bytes.into()]);
                self.selector.in_register(constant)
            }
            Kind::General(value) => {
                let scalar = self.selector.reg(value);
                self.move_to_vector(scalar, entry.bytes)
            }
            Kind::Memory { .. } if entry.bytes < 4 => {
                let address = self.address(node);
                let scalar = self.selector.load_from(address, Type::int(8 * u32::from(entry.bytes)));
                self.move_to_vector(scalar, entry.bytes)
            }
            Kind::Memory { .. } => {
                let address = self.address(node);
                self.selector.load_from(address, loaded)
            }
            Kind::Step(step) => {
                let args = self.arguments(&step);
                let vreg = self.selector.build(instruction(step.opcode, step.size), &args, &[]);
                if !step.takes_memory() {
                    self.selector.forbid_slots();
                }
                self.selector.share_last().unwrap_or(vreg)
            }
        };
        let is_made_here = match entry.kind {
            Kind::Step(step) => step.opcode.row().operands()[0].bank == Bank::Vector,
            kind => matches!(kind, Kind::General(_) | Kind::Memory { .. }),
        };
        if is_made_here {
            let written = if let Kind::Step(_) = entry.kind { entry.bytes } else { 0 };
            let class = &mut self.selector.selection.machine.vregs[vreg.index()].class;
            let least = if written == 0 { 0 } else { 1 << CLASSES[usize::from(class.0)].size_log2 };
            *class = vector_class(bytes.max(written).max(least));
        }
        self.demands[node.index()].vreg = vreg;
        vreg
    }

    fn move_to_vector(&mut self, scalar: VReg, bytes: u8) -> VReg {
        self.selector.machine(Opcode::MOVD_RM, if bytes == 8 { Type::I64 } else { Type::I32 }, &[scalar.into()])
    }
}

impl Selector<'_> {
    /// If the last instruction has a twin nearby, keeps only the one that runs first, and gives its result.
    fn share_last(&mut self) -> Option<VReg> {
        let (earliest, root_start) =
            (self.selection.optimize && !self.awaits_mask).then(|| self.selection.emitted_since())?;
        let machine = &mut *self.selection.machine;
        let (&last, others) =
            machine.insts.split_last().filter(|(last, _)| !last.form().intersects(Form::BASE | Form::INDEX))?;
        let is_constant = |inst: &MInst| matches!(inst.anchor, Anchor::None | Anchor::Symbol(Symbol::Constant(_)));
        let uses = |inst: &MInst| machine.operands_of(inst)[1..].iter().map(|operand: &Operand| operand.vreg);
        let is_twin = |inst: &MInst| {
            inst.opcode == last.opcode
                && MInst { first_operand: last.first_operand, ..*inst } == last
                && uses(inst).eq(uses(&last))
        };
        let nearby = (earliest..others.len()).rev().take(SHARING_WINDOW);
        let mut nearby = nearby.take_while(|&index| !others[index].flags.contains(InstFlags::CALL));
        let twin = nearby.find(|&index| is_twin(&others[index])).filter(|_| is_constant(&last))?;
        let result = machine.operands_of(&others[twin])[0].vreg;
        if twin >= root_start {
            machine.insts.pop();
        } else {
            machine.operands[last.first_operand as usize].vreg = result;
            machine.insts[twin] = MInst::new(opcode::DEFINE);
        }
        Some(result)
    }
}
