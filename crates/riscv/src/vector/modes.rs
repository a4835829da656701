//! Places `vsetvli` and the writes of `vxrm` and `frm`, once registers are allocated.
//!
//! Each block is first cut greedily into the longest runs that one `vsetvli` can serve. A forward analysis then finds
//! the runs whose state holds already, and a loop's first setting moves to the edges that enter the loop.

use lowr_codegen::mir::{Anchor, InstFlags, MFunction, MInst, Operand, Predecessors, Reg, RegSet, Role, VReg, opcode};
use lowr_ir::Span;

use super::demand::{Demand, Length, Shapes, State, is_setter, traits, written_by};
use super::{Control, Extent, csr};
use crate::features::Features;
use crate::isa::{Kind, Opcode, Traits, rounding};
use crate::machine::{Mode, pseudo};
use crate::registers::{GENERAL_32, MASK, SCRATCH};

/// A setting moves to at most this many edges, and only if it runs at most this much as often there.
const MOST_EDGES: usize = 2;
const MOST_SHARE: f32 = 0.6;

struct Run {
    /// Indexes `MFunction::insts`.
    start: usize,
    demand: Demand,
}

#[derive(Clone, Copy)]
enum Setting {
    Vtype(Demand),
    Vxrm(u8),
}

impl Setting {
    fn holds(&self, state: &State) -> bool {
        match self {
            Self::Vtype(demand) => state.satisfies(demand),
            Self::Vxrm(mode) => state.vxrm == Some(*mode),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Block {
    runs: Span,
    /// For a loop's header: the settings that it needs first and that could be made before it starts.
    early: [Option<Setting>; 2],
    entry: Option<State>,
    exit: Option<State>,
}

struct Placer<'a> {
    function: &'a mut MFunction,
    runs: Vec<Run>,
    blocks: Vec<Block>,
    /// The new instructions. The analysis, which takes the same steps as the rewrite, has none.
    code: Option<Vec<MInst>>,
    /// Names the operands of those instructions.
    name: VReg,
    /// The static mode that `frm` has, while the scratch register holds the program's own.
    frm: Option<u8>,
}

pub fn place(function: &mut MFunction, features: Features) {
    if features.elen() == 0 || function.vregs.iter().all(|info| info.class.0 < MASK.0) {
        return;
    }
    let (name, available) = (function.create_vreg(GENERAL_32), Shapes::available(features));
    let mut placer = Placer { function, runs: Vec::new(), blocks: Vec::new(), code: None, name, frm: None };
    placer.function.block_numbers().for_each(|block| placer.find_runs(block, available));
    placer.analyse();
    placer.rewrite();
}

fn destroys_state(inst: &MInst) -> bool {
    inst.flags.contains(InstFlags::CALL) || inst.opcode == pseudo::ASSEMBLY
}

/// The mode that `inst` needs in the register that `reader` stands for.
fn rounding_of(inst: &MInst, reader: Traits) -> Option<u8> {
    traits(inst).contains(reader).then(|| Control::of(inst).rounding)
}

/// Whether `inst` has no use for `frm` or for the scratch register.
fn ignores_frm(inst: &MInst) -> bool {
    let Some(row) = Opcode::from_index(inst.opcode).map(Opcode::row) else { return inst.opcode == opcode::COPY };
    inst.anchor == Anchor::None
        && !row.traits.contains(Traits::FRM)
        && row.operands.iter().all(|operand| !matches!(operand.kind, Kind::Rounding | Kind::Csr))
}

impl Placer<'_> {
    fn find_runs(&mut self, block: u32, available: Shapes) {
        let (function, first_run) = (&*self.function, self.runs.len());
        let data = &function.blocks[block as usize];
        // `state` follows the length of the open run, and `changed` holds what is written since that started.
        let (mut state, mut is_open, mut changed) = (State::UNKNOWN, false, RegSet::EMPTY);
        let (mut may_hoist, mut written) = (data.loop_end != 0 && data.label.is_none(), RegSet::EMPTY);
        let (mut written_before_first, mut early_vxrm) = (None, None);
        for (start, inst) in data.insts.range().zip(function.insts_of(block)) {
            if let Some(demand) = Demand::of(function, inst, available) {
                let run = self.runs.last_mut().filter(|_| is_open && !is_setter(inst));
                if run.is_none_or(|run| !run.extend(demand, &mut state, changed)) {
                    if may_hoist && self.runs.len() == first_run && !is_setter(inst) {
                        written_before_first = Some(written);
                    }
                    self.runs.push(Run { start, demand });
                    state = State::UNKNOWN;
                    if demand.length != Length::Any {
                        state.set_length(demand.length);
                    }
                    (is_open, changed) = (true, RegSet::EMPTY);
                }
            }
            early_vxrm = early_vxrm.or(rounding_of(inst, Traits::VXRM).filter(|_| may_hoist));
            state.pass(function, inst);
            changed |= written_by(function, inst);
            written |= changed;
            if destroys_state(inst) {
                (is_open, may_hoist) = (false, false);
            }
        }
        let early_vtype = written_before_first.and_then(|written| {
            let demand = self.runs[first_run].demand;
            let is_late = matches!(demand.length, Length::Register(reg) if written.contains(reg));
            (demand.fixes_length() && !is_late).then_some(demand)
        });
        let early = [early_vtype.map(Setting::Vtype), early_vxrm.map(Setting::Vxrm)];
        self.blocks.push(Block { runs: Span::new(first_run, self.runs.len()), early, ..Block::default() });
    }

    /// Entry states only lose knowledge, so this ends after a few rounds.
    fn analyse(&mut self) {
        let mut work = std::collections::BTreeSet::new();
        for block in self.function.block_numbers() {
            if block == 0 || self.function.blocks[block as usize].label.is_some() {
                self.blocks[block as usize].entry = Some(State::UNKNOWN);
                work.insert(block);
            }
        }
        while let Some(block) = work.pop_first() {
            let exit = self.walk(block);
            self.blocks[block as usize].exit = Some(exit);
            for edge in self.function.blocks[block as usize].edges.range() {
                let (target, mut state) = (self.function.edges[edge].target, exit);
                let Block { early, entry, .. } = self.blocks[target as usize];
                early.into_iter().flatten().for_each(|setting| self.ensure(setting, &mut state));
                let merged = Some(entry.map_or(state, |entry| entry.meet(state)));
                if merged != entry {
                    self.blocks[target as usize].entry = merged;
                    work.insert(target);
                }
            }
        }
    }

    /// Goes through a block, and gives the state at its end.
    fn walk(&mut self, block: u32) -> State {
        let Block { runs, entry, .. } = self.blocks[block as usize];
        let (mut state, mut runs) = (entry.unwrap_or(State::UNKNOWN), runs.range().peekable());
        for position in self.function.blocks[block as usize].insts.range() {
            let mut inst = self.function.insts[position];
            if let Some(run) = runs.next_if(|&run| self.runs[run].start == position) {
                let demand = self.runs[run].demand;
                if is_setter(&inst) {
                    inst.offset = demand.shape.vtype(demand.keeps);
                    state.set(&demand);
                } else {
                    self.ensure(Setting::Vtype(demand), &mut state);
                }
            }
            if let Some(mode) = rounding_of(&inst, Traits::VXRM) {
                self.ensure(Setting::Vxrm(mode), &mut state);
            }
            if let Some(mode) = rounding_of(&inst, Traits::FRM) {
                self.switch_frm((i64::from(mode) != rounding::DYNAMIC).then_some(mode));
            } else if self.frm.is_some() && !ignores_frm(&inst) {
                self.switch_frm(None);
            }
            if let Some(code) = &mut self.code {
                // A tail that is merged with another is reached by a jump, which may take the scratch register.
                inst.flags.set(InstFlags::UNIQUE, self.frm.is_some() || inst.flags.contains(InstFlags::UNIQUE));
                code.push(inst);
            }
            state.pass(self.function, &inst);
            if destroys_state(&inst) {
                state = State::UNKNOWN;
            }
        }
        state
    }

    fn rewrite(&mut self) {
        let mut predecessors = Predecessors::default();
        predecessors.compute(self.function);
        // For each edge and each block, a bit for each early setting that it makes.
        let (mut on_edge, mut in_block) = (vec![0u8; self.function.edges.len()], vec![0u8; self.blocks.len()]);
        for (number, block) in self.blocks.iter().enumerate() {
            for (index, setting) in block.early.iter().enumerate().filter_map(|(index, each)| Some((index, (*each)?))) {
                let edges = predecessors.of(number as u32).iter().map(|&edge| edge as usize);
                let lacking = edges.filter(|&edge| !setting.holds(&self.exit_of(edge)));
                let frequency = |edge: usize| self.function.edge_frequency(&self.function.edges[edge]);
                let share = lacking.clone().map(frequency).sum::<f32>() / self.function.blocks[number].frequency;
                if lacking.clone().count() > MOST_EDGES || share > MOST_SHARE {
                    in_block[number] |= 1 << index;
                } else {
                    lacking.for_each(|edge| on_edge[edge] |= 1 << index);
                }
            }
        }

        self.code = Some(Vec::with_capacity(self.function.insts.len() + 2 * self.runs.len()));
        let mut spans = Vec::with_capacity(self.blocks.len());
        for block in self.function.block_numbers() {
            let start = self.position();
            self.make_early(block, in_block[block as usize]);
            self.walk(block);
            if let Some(jump) = self.code.as_mut().and_then(|code| code.pop_if(|last| last.opcode == opcode::JUMP)) {
                let edge = self.function.blocks[block as usize].edges.start as usize;
                self.make_early(self.function.edges[edge].target, std::mem::take(&mut on_edge[edge]));
                self.push(jump, &[]);
            }
            spans.push(Span::new(start, self.position()));
        }
        self.function.blocks.iter_mut().zip(spans).for_each(|(block, span)| block.insts = span);
        for (edge, which) in on_edge.into_iter().enumerate().filter(|&(_, which)| which != 0) {
            let start = self.position();
            self.make_early(self.function.edges[edge].target, which);
            self.push(MInst::new(opcode::JUMP), &[]);
            self.function.split_edge(edge, Span::new(start, self.position()));
        }
        self.function.insts = self.code.take().unwrap_or_default();
    }

    fn exit_of(&self, edge: usize) -> State {
        self.blocks[self.function.edges[edge].source as usize].exit.unwrap_or(State::UNKNOWN)
    }

    fn position(&self) -> usize {
        self.code.as_ref().map_or(0, Vec::len)
    }

    fn make_early(&mut self, block: u32, which: u8) {
        for (index, setting) in self.blocks[block as usize].early.into_iter().enumerate() {
            if let Some(setting) = setting.filter(|_| which >> index & 1 != 0) {
                self.ensure(setting, &mut { State::UNKNOWN });
            }
        }
    }

    fn ensure(&mut self, setting: Setting, state: &mut State) {
        match setting {
            _ if setting.holds(state) => {}
            Setting::Vtype(demand) => {
                self.set_vtype(&demand, state.can_keep_length(&demand));
                state.set(&demand);
            }
            Setting::Vxrm(mode) => {
                self.push(write_csr(Opcode::CSRRWI, csr::VXRM, mode).with_zero(0), &[]);
                state.vxrm = Some(mode);
            }
        }
    }

    fn set_vtype(&mut self, demand: &Demand, keeps_length: bool) {
        let setter = |opcode: Opcode| MInst { offset: demand.shape.vtype(demand.keeps), ..MInst::new(opcode as u16) };
        let (plain, immediate) = (setter(Opcode::VSETVLI), setter(Opcode::VSETIVLI).with_zero(0));
        match demand.length {
            _ if keeps_length => self.push(plain.with_zero(0).with_zero(1), &[]),
            Length::Any | Length::Positive => self.push(MInst { imm: 1, ..immediate }, &[]),
            Length::Constant(count @ ..32) => self.push(MInst { imm: count.into(), ..immediate }, &[]),
            Length::Register(reg) => self.push(plain.with_zero(0), &[(Role::Use, reg)]),
            Length::Constant(Extent::ALL) => {
                self.switch_frm(None);
                self.push(plain.with_zero(1), &[(Role::Def, SCRATCH)]);
            }
            Length::Constant(count) => {
                self.switch_frm(None);
                self.push(MInst { imm: count.into(), ..MInst::new(pseudo::INTEGER) }, &[(Role::Def, SCRATCH)]);
                self.push(MInst { flags: InstFlags::UNIQUE, ..plain.with_zero(0) }, &[(Role::Use, SCRATCH)]);
            }
        }
    }

    fn switch_frm(&mut self, mode: Option<u8>) {
        let write = |opcode: Opcode, mode: u8| MInst { flags: InstFlags::UNIQUE, ..write_csr(opcode, csr::FRM, mode) };
        match (std::mem::replace(&mut self.frm, mode), mode) {
            (old, new) if old == new => {}
            (None, Some(mode)) => self.push(write(Opcode::CSRRWI, mode), &[(Role::Def, SCRATCH)]),
            (_, Some(mode)) => self.push(write(Opcode::CSRRWI, mode).with_zero(0), &[]),
            (_, None) => self.push(write(Opcode::CSRRW, 0).with_zero(0), &[(Role::Use, SCRATCH)]),
        }
    }

    fn push(&mut self, inst: MInst, operands: &[(Role, Reg)]) {
        let Some(code) = &mut self.code else { return };
        let operand = operands.first().map(|&(role, reg)| Operand::fixed(role, self.name, reg));
        code.push(self.function.with_operands(inst, operand.as_slice()));
    }
}

fn write_csr(opcode: Opcode, csr: i32, value: u8) -> MInst {
    MInst { offset: csr, imm: value.into(), ..MInst::new(opcode as u16) }
}

impl Run {
    /// Takes one more instruction into the run, if its `vsetvli` can serve that too.
    fn extend(&mut self, demand: Demand, state: &mut State, changed: RegSet) -> bool {
        let length = match (self.demand.length, demand.length) {
            (_, Length::Any) => self.demand.length,
            (Length::Any, Length::Register(reg)) if changed.contains(reg) => return false,
            (Length::Any, length) | (Length::Positive, length @ Length::Constant(1..)) => length,
            (length, wanted) if state.has_length(wanted) => length,
            _ => return false,
        };
        let Some(shared) = self.demand.shared_with(demand, length) else { return false };
        if length != self.demand.length {
            state.set_length(length);
        }
        self.demand = shared;
        true
    }
}
