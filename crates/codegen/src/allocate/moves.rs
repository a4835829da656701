//! Turns moves that happen at once into a sequence.

use std::ops::Range;

use super::state::{Value, Walk};
use crate::mir::{Class, InstFlags, Reg, RegSet, VReg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Reg(Reg),
    /// The slot of a web, or a recipe.
    Memory(VReg),
}

impl Place {
    /// Its entries in `Moves::traffic`, for a value of `width` registers.
    fn entries(self, width: u8) -> Range<usize> {
        match self {
            Place::Reg(reg) => reg.index()..reg.index() + usize::from(width),
            Place::Memory(web) => Reg::COUNT + web.index()..Reg::COUNT + web.index() + 1,
        }
    }
}

#[derive(Clone, Copy)]
struct Move {
    from: Place,
    to: Place,
    /// Gives the class.
    vreg: VReg,
    width: u8,
    /// How many entries of its destination are still to be read.
    blockers: u8,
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
    /// Registers that a pending move writes.
    targets: RegSet,
    /// Slots that break cycles or free a register.
    scratch_slots: Vec<(Class, VReg)>,
}

impl Moves {
    pub fn reset(&mut self) {
        self.scratch_slots.clear();
    }

    fn traffic(&mut self, place: Place, width: u8) -> &mut [Traffic] {
        let entries = place.entries(width);
        if entries.end > self.traffic.len() {
            self.traffic.resize(entries.end, Traffic::default());
        }
        &mut self.traffic[entries]
    }

    fn add_reader(&mut self, place: Place, width: u8) {
        self.traffic(place, width).iter_mut().for_each(|traffic| traffic.readers += 1);
        if let Place::Reg(reg) = place {
            self.sources |= RegSet::run(reg, width.into());
        }
    }

    fn remove_reader(&mut self, place: Place, width: u8) {
        for entry in place.entries(width) {
            self.traffic[entry].readers -= 1;
            let Traffic { readers: 0, writer } = self.traffic[entry] else { continue };
            if entry < Reg::COUNT {
                self.sources -= Reg(entry as u8);
            }
            if let Some(index) = writer.checked_sub(1) {
                self.pending[index as usize].blockers -= 1;
                self.offer(index);
            }
        }
    }

    /// Makes a move ready if nothing blocks it.
    fn offer(&mut self, index: u32) {
        let Move { from, to, blockers: 0, .. } = self.pending[index as usize] else { return };
        self.ready[usize::from(matches!((from, to), (Place::Memory(_), Place::Reg(_))))].push(index);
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
        let width = self.value(vreg).width;
        self.buffers.moves.pending.push(Move { from, to, vreg, width, blockers: 0, is_done: false });
    }

    /// Emits the planned moves. The registers in `kept` hold values that stay where they are.
    #[inline]
    pub fn resolve_moves(&mut self, kept: RegSet) {
        match self.buffers.moves.pending[..] {
            [] => return,
            [only] if only.width == 1 => self.emit_move(only.from, only.to, only.vreg, kept),
            _ => self.resolve_several(kept),
        }
        self.buffers.moves.pending.clear();
    }

    fn resolve_several(&mut self, mut kept: RegSet) {
        let moves = &mut self.buffers.moves;
        let count = moves.pending.len();
        for index in 0..count {
            moves.add_reader(moves.pending[index].from, moves.pending[index].width);
        }
        moves.targets = RegSet::EMPTY;
        for index in (0..count).rev() {
            let Move { to, width, .. } = moves.pending[index];
            let entries = moves.traffic(to, width);
            entries.iter_mut().for_each(|traffic| traffic.writer = index as u32 + 1);
            moves.pending[index].blockers = entries.iter().filter(|traffic| traffic.readers > 0).count() as u8;
            moves.offer(index as u32);
            if let Place::Reg(reg) = to {
                moves.targets |= RegSet::run(reg, width.into());
            }
        }
        self.drain_ready(&mut kept);
        for stuck in 0..count {
            // What is left forms cycles.
            let Move { from, vreg, width, is_done: false, .. } = self.buffers.moves.pending[stuck] else { continue };
            let spare = self.spare(vreg, kept | self.buffers.moves.targets).map(Place::Reg);
            let aside = spare.unwrap_or_else(|| Place::Memory(self.scratch_slot(vreg)));
            self.buffers.moves.add_reader(aside, width);
            self.emit_move(from, aside, vreg, kept);
            self.buffers.moves.pending[stuck].from = aside;
            self.buffers.moves.remove_reader(from, width);
            self.drain_ready(&mut kept);
        }
    }

    fn drain_ready(&mut self, kept: &mut RegSet) {
        while let Some(index) = self.buffers.moves.ready.iter_mut().find_map(Vec::pop) {
            let Move { from, to, vreg, width, .. } = self.buffers.moves.pending[index as usize];
            self.emit_move(from, to, vreg, *kept);
            if let Place::Reg(reg) = to {
                *kept |= RegSet::run(reg, width.into());
            }
            let moves = &mut self.buffers.moves;
            moves.pending[index as usize].is_done = true;
            moves.traffic(to, width).iter_mut().for_each(|traffic| traffic.writer = 0);
            moves.remove_reader(from, width);
        }
    }

    fn spare(&self, vreg: VReg, kept: RegSet) -> Option<Reg> {
        self.room(vreg, kept | self.buffers.moves.sources | self.unsaved()).first()
    }

    /// A slot that no pending move reads, and that holds whatever lies where `vreg` may lie.
    fn scratch_slot(&mut self, vreg: VReg) -> VReg {
        let (registers, &Value { class, bank, width, .. }) = (self.function.registers, self.value(vreg));
        for index in 0..self.buffers.moves.scratch_slots.len() {
            let (served, slot) = self.buffers.moves.scratch_slots[index];
            if served == class && self.buffers.moves.traffic(Place::Memory(slot), 1)[0].readers == 0 {
                return slot;
            }
        }
        let classes = self.function.vregs.iter().map(|info| info.class);
        let alike = classes.filter(|&other| (registers.info(other).bank, registers.info(other).width) == (bank, width));
        let slot = self
            .function
            .create_vreg(alike.chain([class]).max_by_key(|&other| registers.info(other).size_log2).unwrap_or(class));
        self.buffers.moves.scratch_slots.push((class, slot));
        slot
    }

    /// A scratch slot is written whole: it is loaded whole, and a target may count on the bits above a narrow value.
    fn emit_store(&mut self, slot: VReg, vreg: VReg, from: Reg) {
        let is_scratch = slot.index() >= self.buffers.values.len();
        self.emit_spill(slot, if is_scratch { slot } else { vreg }, from, InstFlags::empty());
    }

    fn emit_move(&mut self, from: Place, to: Place, vreg: VReg, kept: RegSet) {
        match (from, to) {
            (Place::Reg(from), Place::Reg(to)) => self.emit_copy(vreg, to, from),
            (Place::Reg(from), Place::Memory(web)) => self.emit_store(web, vreg, from),
            (Place::Memory(web), Place::Reg(to)) => self.emit_load(web, to),
            (Place::Memory(source), Place::Memory(target)) => {
                let spare = self.spare(vreg, kept);
                let reg = spare.or(self.room(vreg, RegSet::EMPTY).first()).expect("a bank has registers");
                let borrowed = spare.is_none().then(|| self.scratch_slot(vreg));
                if let Some(slot) = borrowed {
                    self.emit_store(slot, vreg, reg);
                }
                self.emit_load(source, reg);
                self.emit_store(target, vreg, reg);
                if let Some(slot) = borrowed {
                    self.emit_load(slot, reg);
                }
            }
        }
    }
}
