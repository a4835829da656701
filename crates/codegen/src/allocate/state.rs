//! Where each value is during the walk, and the instructions that move one.

use lowr_ir::{SlotId, Span};

use super::forecast::{Forecast, Outlook};
use super::liveness::Liveness;
use super::webs::Webs;
use super::{entry, loop_entry, moves};
use crate::analysis::make_room;
use crate::mir::{
    Class, InstFlags, MFunction, MInst, NO_RECIPE, Operand, Predecessors, Reg, RegSet, Role, VReg, opcode,
};

#[derive(Clone, Copy)]
pub struct Value {
    pub reg: Reg,
    /// For the leader of a web: the register that its members were last seen in.
    pub preferred: Reg,
    pub bank: u8,
    pub class: Class,
    pub width: u8,
    pub has_recipe: bool,
    /// How many operands name it, where the target has compact registers.
    pub mentions: u16,
    /// The register that it is defined in, and the index in `Buffers::code` of the first instruction after that.
    pub defined_in: Reg,
    pub defined_at: u32,
    /// The summed frequency of its optional spills.
    pub spill_cost: f32,
}

/// A value in a register at a block's boundary.
#[derive(Clone, Copy)]
pub struct Resident {
    pub vreg: VReg,
    pub reg: Reg,
    pub is_dirty: bool,
}

/// `entry` and `exit` are spans of `Buffers::residents`.
#[derive(Clone, Copy, Default)]
pub struct BlockState {
    pub entry: Span,
    pub exit: Span,
    pub code: Span,
    /// The entry state is not simply that of the only predecessor.
    pub is_planned: bool,
    /// Every path to its end has made a call.
    pub has_called: bool,
}

#[derive(Default)]
pub struct Buffers {
    pub values: Vec<Value>,
    pub blocks: Vec<BlockState>,
    pub residents: Vec<Resident>,
    pub code: Vec<MInst>,
    /// The index in `code` of each instruction that has no anchor yet, and the web whose slot it will get.
    pub slot_uses: Vec<(u32, VReg)>,
    /// For each leader of a web, its slot. It is all `NONE` between uses.
    pub slots: Vec<SlotId>,
    pub sorted: Vec<u64>,
    /// For each edge, a span of `code`.
    pub edge_code: Vec<Span>,
    /// The position of each constrained instruction, the registers that it reads, and those that it destroys.
    pub constraints: Vec<(u32, RegSet, RegSet)>,
    pub tallies: Vec<entry::Tally>,
    pub candidates: Vec<loop_entry::Candidate>,
    pub moves: moves::Moves,
}

pub struct Walk<'a> {
    pub function: &'a mut MFunction,
    pub predecessors: &'a Predecessors,
    pub liveness: &'a Liveness,
    pub webs: &'a Webs,
    pub forecast: &'a mut Forecast,
    pub buffers: Buffers,

    /// Whether any value takes several registers.
    pub has_groups: bool,
    pub block: u32,
    pub frequency: f32,
    pub position: u32,
    pub clock: u32,
    /// The first of `Buffers::constraints` that is not yet behind.
    pub next_constraint: usize,

    /// For each register of a value. The other facts about a value in several registers go by the first.
    pub holders: [VReg; Reg::COUNT],
    pub outlooks: [Outlook; Reg::COUNT],
    pub occupied: RegSet,
    /// The first register of each value.
    pub firsts: RegSet,
    /// Holding a value that its slot lacks.
    pub dirty: RegSet,
    /// Those that the header of the present loop expects a value in.
    pub expected: RegSet,
}

impl<'a> Walk<'a> {
    pub fn new(
        function: &'a mut MFunction,
        predecessors: &'a Predecessors,
        liveness: &'a Liveness,
        webs: &'a Webs,
        forecast: &'a mut Forecast,
        mut buffers: Buffers,
    ) -> Self {
        buffers.values.clear();
        buffers.values.extend(function.vregs.iter().map(|info| Value {
            reg: Reg::NONE,
            preferred: Reg::NONE,
            bank: function.registers.info(info.class).bank,
            class: info.class,
            width: function.registers.info(info.class).width,
            has_recipe: info.recipe != NO_RECIPE,
            mentions: 0,
            defined_in: Reg::NONE,
            defined_at: 0,
            spill_cost: 0.0,
        }));
        if !function.registers.compact.is_empty() {
            for operand in &function.operands {
                let mentions = &mut buffers.values[operand.vreg.index()].mentions;
                *mentions = mentions.saturating_add(1);
            }
        }
        buffers.residents.clear();
        make_room(&mut buffers.code, 2 * function.insts.len());
        buffers.slot_uses.clear();
        buffers.tallies.resize(function.vregs.len(), entry::Tally::default());
        buffers.moves.reset();
        make_room(&mut buffers.constraints, liveness.calls.iter().sum::<u32>() as usize);
        for (position, inst) in
            (0..).zip(&function.insts).filter(|(_, inst)| inst.flags.contains(InstFlags::CONSTRAINED))
        {
            let (mut read, mut destroyed) = (RegSet::EMPTY, function.clobbers[inst.clobbers as usize]);
            for operand in function.operands_of(inst).iter().filter(|operand| operand.reg.is_some()) {
                let span = function.registers.info(function.class(operand.vreg)).span(operand.reg);
                *(if operand.is_use() { &mut read } else { &mut destroyed }) |= span;
            }
            buffers.constraints.push((position, read, destroyed));
        }
        Self {
            has_groups: function.registers.classes.iter().any(|class| class.width > 1)
                && buffers.values.iter().any(|value| value.width > 1),
            function,
            predecessors,
            liveness,
            webs,
            forecast,
            buffers,
            block: 0,
            frequency: 1.0,
            position: 0,
            clock: 0,
            next_constraint: 0,
            holders: [VReg::NONE; Reg::COUNT],
            outlooks: [Outlook::default(); Reg::COUNT],
            occupied: RegSet::EMPTY,
            firsts: RegSet::EMPTY,
            dirty: RegSet::EMPTY,
            expected: RegSet::EMPTY,
        }
    }

    #[inline]
    pub fn value(&self, vreg: VReg) -> &Value {
        &self.buffers.values[vreg.index()]
    }

    #[inline]
    pub fn bank_of(&self, vreg: VReg) -> RegSet {
        self.function.registers.banks[self.value(vreg).bank as usize]
    }

    /// The registers that `vreg` takes if it starts at `first`.
    #[inline]
    pub fn span(&self, vreg: VReg, first: Reg) -> RegSet {
        RegSet::run(first, self.value(vreg).width.into())
    }

    /// Where `vreg` could start if it must lie within `regs`.
    #[inline]
    pub fn starts(&self, vreg: VReg, regs: RegSet) -> RegSet {
        let info = self.function.registers.info(self.value(vreg).class);
        (regs & self.bank_of(vreg)).starts_of_runs(info.width) & info.starts
    }

    /// Where `vreg` could start if it must keep out of `taken`.
    #[inline]
    pub fn room(&self, vreg: VReg, taken: RegSet) -> RegSet {
        self.starts(vreg, RegSet(!taken.0))
    }

    /// The first registers of the values that lie, at least in part, in `regs`.
    #[inline]
    pub fn residents(&self, regs: RegSet) -> RegSet {
        let first_of = |reg: Reg| self.value(self.holders[reg.index()]).reg;
        (regs & (self.occupied - self.firsts)).iter().fold(regs & self.firsts, |firsts, reg| firsts | first_of(reg))
    }

    /// All the registers of the values that start in `firsts`.
    #[inline]
    pub fn spans(&self, firsts: RegSet) -> RegSet {
        if self.occupied == self.firsts {
            return firsts;
        }
        firsts.iter().fold(firsts, |regs, reg| regs | self.span(self.holders[reg.index()], reg))
    }

    /// The callee-saved registers that would cost a save and a restore.
    #[inline]
    pub fn unsaved(&self) -> RegSet {
        self.function.registers.callee_saved - self.function.frame.written
    }

    #[inline]
    pub fn occupy(&mut self, reg: Reg, vreg: VReg, outlook: Outlook, is_dirty: bool) {
        debug_assert!((self.occupied & self.span(vreg, reg)).is_empty() && !self.value(vreg).reg.is_some());
        self.outlooks[reg.index()] = outlook;
        let span = self.seat(reg, vreg, is_dirty);
        self.function.frame.written |= span;
    }

    #[inline]
    fn seat(&mut self, reg: Reg, vreg: VReg, is_dirty: bool) -> RegSet {
        let (first, value) = (RegSet::from(reg), &mut self.buffers.values[vreg.index()]);
        value.reg = reg;
        self.holders[reg.index()] = vreg;
        let mut span = first;
        if value.width > 1 {
            self.holders[reg.index()..][..value.width.into()].fill(vreg);
            span = RegSet::run(reg, value.width.into());
        }
        self.occupied |= span;
        self.firsts |= first;
        self.dirty = if is_dirty { self.dirty | first } else { self.dirty - first };
        span
    }

    #[inline]
    pub fn release(&mut self, reg: Reg) {
        self.release_all(reg.into());
    }

    /// Frees the values that lie, at least in part, in `regs`.
    #[inline]
    pub fn release_all(&mut self, regs: RegSet) {
        let firsts = self.residents(regs);
        self.occupied -= self.spans(firsts);
        self.firsts -= firsts;
        firsts.iter().for_each(|reg| self.buffers.values[self.holders[reg.index()].index()].reg = Reg::NONE);
    }

    #[inline]
    pub fn release_everything(&mut self) {
        self.firsts.iter().for_each(|reg| self.buffers.values[self.holders[reg.index()].index()].reg = Reg::NONE);
        (self.occupied, self.firsts) = (RegSet::EMPTY, RegSet::EMPTY);
    }

    /// Makes the members of the value's web prefer `reg` from here on.
    #[inline]
    pub fn prefer(&mut self, vreg: VReg, reg: Reg) {
        self.buffers.values[self.webs.of(vreg).index()].preferred = reg;
    }

    /// Sees to it that the slot of the value in `reg` holds it.
    pub fn clean(&mut self, reg: Reg) {
        if self.dirty.contains(reg) {
            self.dirty -= reg;
            let vreg = self.holders[reg.index()];
            self.buffers.values[vreg.index()].spill_cost += self.frequency;
            self.emit_spill(self.webs.of(vreg), vreg, reg, InstFlags::OPTIONAL);
        }
    }

    pub fn evict(&mut self, reg: Reg) {
        self.clean(reg);
        self.release(reg);
    }

    /// Records that `vreg` has just been defined in `reg`.
    #[inline]
    pub fn note_definition(&mut self, vreg: VReg, reg: Reg) {
        let value = &mut self.buffers.values[vreg.index()];
        (value.defined_in, value.defined_at) = (reg, self.buffers.code.len() as u32);
    }

    #[inline]
    fn emit(&mut self, inst: MInst, operands: &[Operand]) {
        let inst = self.function.with_operands(inst, operands);
        self.buffers.code.push(inst);
    }

    /// The next instruction is to be anchored to the slot of `web`.
    #[inline]
    pub fn use_slot(&mut self, web: VReg) {
        self.buffers.slot_uses.push((self.buffers.code.len() as u32, web));
    }

    /// `vreg` may be one that stands for a scratch slot.
    #[inline]
    pub fn note_written(&mut self, vreg: VReg, first: Reg) {
        self.function.frame.written |= self.function.registers.info(self.function.class(vreg)).span(first);
    }

    pub fn emit_copy(&mut self, vreg: VReg, to: Reg, from: Reg) {
        self.note_written(vreg, to);
        let operands = [Operand::fixed(Role::Def, vreg, to), Operand::fixed(Role::Use, vreg, from)];
        self.emit(MInst::new(opcode::COPY), &operands);
    }

    pub fn emit_spill(&mut self, web: VReg, vreg: VReg, from: Reg, flags: InstFlags) {
        self.use_slot(web);
        self.emit(MInst { flags, ..MInst::new(opcode::SPILL) }, &[Operand::fixed(Role::Use, vreg, from)]);
    }

    /// Loads from the slot of `web`, or follows its recipe.
    pub fn emit_load(&mut self, web: VReg, to: Reg) {
        self.note_written(web, to);
        match self.function.recipes.get(self.function.vregs[web.index()].recipe as usize) {
            Some(recipe) => self.emit(recipe.inst, &[Operand::fixed(Role::Def, web, to)]),
            None => {
                self.use_slot(web);
                self.emit(MInst::new(opcode::RELOAD), &[Operand::fixed(Role::Def, web, to)]);
            }
        }
    }

    /// The present state, as a span of `Buffers::residents`.
    pub fn snapshot(&mut self) -> Span {
        let residents = self.firsts.iter().map(|reg| Resident {
            vreg: self.holders[reg.index()],
            reg,
            is_dirty: self.dirty.contains(reg),
        });
        Span::append(&mut self.buffers.residents, residents)
    }

    /// Goes back to the state at the end of `block`, but for the outlooks.
    pub fn restore_exit(&mut self, block: u32) {
        self.release_everything();
        self.dirty = RegSet::EMPTY;
        for index in self.buffers.blocks[block as usize].exit.range() {
            let Resident { vreg, reg, is_dirty } = self.buffers.residents[index];
            self.seat(reg, vreg, is_dirty);
        }
    }
}
