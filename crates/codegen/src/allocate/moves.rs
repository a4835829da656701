//! Turns moves that happen at once into a sequence.

use super::state::Walk;
use crate::mir::{InstFlags, Reg, RegSet, VReg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Reg(Reg),
    /// The slot of a web, or a recipe.
    Memory(VReg),
}

impl Place {
    fn index(self) -> usize {
        match self {
            Place::Reg(reg) => reg.index(),
            Place::Memory(web) => Reg::COUNT + web.index(),
        }
    }
}

#[derive(Clone, Copy)]
struct Move {
    from: Place,
    to: Place,
    /// Gives the class.
    vreg: VReg,
    is_done: bool,
}

/// What the pending moves do to a place. It is all zero between uses.
#[derive(Clone, Copy, Default)]
struct Traffic {
    readers: u32,
    /// One more than the index of the move that writes it.
    writer: u32,
}

#[derive(Default)]
pub struct Moves {
    pending: Vec<Move>,
    traffic: Vec<Traffic>,
    /// Moves whose destination is free. Loads into registers wait in the second, which leaves those for scratch.
    ready: [Vec<u32>; 2],
    /// Registers that a pending move reads.
    sources: RegSet,
    /// For each bank, two slots: one that breaks cycles, and one that frees a register.
    scratch_slots: [[VReg; 2]; crate::mir::BANKS],
}

impl Moves {
    pub fn reset(&mut self) {
        self.scratch_slots = Default::default();
    }

    fn traffic(&mut self, place: Place) -> &mut Traffic {
        if place.index() >= self.traffic.len() {
            self.traffic.resize(place.index() + 1, Traffic::default());
        }
        &mut self.traffic[place.index()]
    }

    fn add_reader(&mut self, place: Place) {
        self.traffic(place).readers += 1;
        if let Place::Reg(reg) = place {
            self.sources |= reg;
        }
    }

    fn remove_reader(&mut self, place: Place) {
        let traffic = self.traffic(place);
        traffic.readers -= 1;
        if let Traffic { readers: 0, writer } = *traffic {
            if let Place::Reg(reg) = place {
                self.sources -= reg;
            }
            if writer != 0 {
                self.make_ready(writer - 1);
            }
        }
    }

    fn make_ready(&mut self, index: u32) {
        let is_load = matches!(self.pending[index as usize], Move { from: Place::Memory(_), to: Place::Reg(_), .. });
        self.ready[usize::from(is_load)].push(index);
    }
}

impl Walk<'_> {
    #[inline]
    pub fn place_of(&self, vreg: VReg) -> Place {
        match self.value(vreg).reg {
            Reg::NONE => Place::Memory(self.webs.of(vreg)),
            reg => Place::Reg(reg),
        }
    }

    #[inline]
    pub fn plan_move(&mut self, from: Place, to: Place, vreg: VReg) {
        self.buffers.moves.pending.push(Move { from, to, vreg, is_done: false });
    }

    /// Emits the planned moves. The registers in `kept` hold values that stay where they are.
    #[inline]
    pub fn resolve_moves(&mut self, kept: RegSet) {
        match self.buffers.moves.pending[..] {
            [] => return,
            [only] => self.emit_move(only.from, only.to, only.vreg, kept),
            _ => self.resolve_several(kept),
        }
        self.buffers.moves.pending.clear();
    }

    fn resolve_several(&mut self, mut kept: RegSet) {
        let moves = &mut self.buffers.moves;
        let count = moves.pending.len();
        for index in 0..count {
            moves.add_reader(moves.pending[index].from);
            moves.traffic(moves.pending[index].to).writer = index as u32 + 1;
        }
        for index in (0..count).rev() {
            if moves.traffic(moves.pending[index].to).readers == 0 {
                moves.make_ready(index as u32);
            }
        }
        for stuck in 0..count {
            self.drain_ready(&mut kept);
            // What is left forms cycles.
            let Move { from, vreg, is_done: false, .. } = self.buffers.moves.pending[stuck] else { continue };
            let spare = self.spare(vreg, kept).map(Place::Reg);
            let aside = spare.unwrap_or_else(|| Place::Memory(self.scratch_slot(vreg, 0)));
            self.emit_move(from, aside, vreg, kept);
            let moves = &mut self.buffers.moves;
            moves.pending[stuck].from = aside;
            moves.add_reader(aside);
            moves.remove_reader(from);
            self.drain_ready(&mut kept);
        }
    }

    fn drain_ready(&mut self, kept: &mut RegSet) {
        while let Some(index) = self.buffers.moves.ready.iter_mut().find_map(Vec::pop) {
            let Move { from, to, vreg, .. } = self.buffers.moves.pending[index as usize];
            self.emit_move(from, to, vreg, *kept);
            if let Place::Reg(reg) = to {
                *kept |= reg;
            }
            let moves = &mut self.buffers.moves;
            moves.pending[index as usize].is_done = true;
            moves.traffic(to).writer = 0;
            moves.remove_reader(from);
        }
    }

    fn spare(&self, vreg: VReg, kept: RegSet) -> Option<Reg> {
        (self.bank_of(vreg) - kept - self.buffers.moves.sources - self.unsaved()).first()
    }

    /// A slot that holds any register of the bank of `vreg`.
    fn scratch_slot(&mut self, vreg: VReg, which: usize) -> VReg {
        let bank = self.value(vreg).bank;
        let slot = &mut self.buffers.moves.scratch_slots[bank as usize][which];
        if slot.is_none() {
            let registers = self.function.registers;
            let in_bank =
                self.function.vregs.iter().map(|info| info.class).filter(|&class| registers.info(class).bank == bank);
            let widest = in_bank.max_by_key(|&class| registers.info(class).size_log2).expect("the bank holds `vreg`");
            *slot = self.function.create_vreg(widest);
        }
        *slot
    }

    fn emit_move(&mut self, from: Place, to: Place, vreg: VReg, kept: RegSet) {
        match (from, to) {
            (Place::Reg(from), Place::Reg(to)) => self.emit_copy(vreg, to, from),
            (Place::Reg(from), Place::Memory(web)) => self.emit_spill(web, vreg, from, InstFlags::empty()),
            (Place::Memory(web), Place::Reg(to)) => self.emit_load(web, to),
            (Place::Memory(source), Place::Memory(target)) => {
                let spare = self.spare(vreg, kept);
                let reg = spare.or(self.bank_of(vreg).first()).expect("a bank has registers");
                let borrowed = spare.is_none().then(|| self.scratch_slot(vreg, 1));
                if let Some(slot) = borrowed {
                    self.emit_spill(slot, slot, reg, InstFlags::empty());
                }
                self.emit_load(source, reg);
                self.emit_spill(target, vreg, reg, InstFlags::empty());
                if let Some(slot) = borrowed {
                    self.emit_load(slot, reg);
                }
            }
        }
    }
}
