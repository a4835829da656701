//! The instructions that go before one of the program's.

use crate::features::{Chip, Generation};
use crate::isa::{Arg, Inst, op, reg};

/// Before gfx12, `Load` stands for `Sample` too and `Lds` for `Scalar`. Before gfx10, `Load` stands for `Store`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    Load,
    Export,
    Lds,
    Store,
    Sample,
    Scalar,
}

/// With that of ray intersections, which only a caller can have left pending.
pub const COUNTERS: usize = 7;
pub const NO_WAIT: u8 = u8::MAX;

/// The fields of `s_waitcnt_depctr`, each of which waits when it is zero.
pub mod depctr {
    pub const SALU_SGPR: u16 = 1;
    pub const VALU_VCC: u16 = 2;
    pub const MEMORY_SOURCES: u16 = 7 << 2;
    pub const VALU_SGPR: u16 = 7 << 9;
    pub const VALU_VGPR: u16 = 15 << 12;
}

bitflags::bitflags! {
    /// Instructions whose only use is to come between two others.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Fillers: u8 {
        /// Recomputes vccz.
        const COPY_VCC = 1;
        const SALU = 2;
        const V_NOP = 4;
        /// Copies a VGPR to itself.
        const VALU = 8;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Prefix {
    /// What each counter must have come down to.
    pub counts: [u8; COUNTERS],
    pub fillers: Fillers,
    /// The fields of `depctr` to wait for.
    pub depctr: u16,
    /// The operands of `s_delay_alu` and `s_clause`, unless zero.
    pub delay: u16,
    pub clause: u8,
    /// Wait states.
    pub nops: u8,
}

impl Prefix {
    pub const NONE: Self =
        Self { counts: [NO_WAIT; COUNTERS], fillers: Fillers::empty(), depctr: 0, delay: 0, clause: 0, nops: 0 };

    #[inline]
    pub fn wait(&mut self, counter: Counter, count: u8) {
        self.counts[counter as usize] = self.counts[counter as usize].min(count);
    }

    #[inline]
    pub fn has_waits(&self) -> bool {
        self.counts != [NO_WAIT; COUNTERS]
    }

    /// Calls `each` with the instructions that go before `next`.
    pub fn expand(&self, chip: &Chip, next: &Inst, mut each: impl FnMut(Inst)) {
        let with = |op, value: u32| Inst::new(op, &[Arg::Imm(value)]);
        if self.has_waits() {
            self.expand_waits(chip, |op, value| each(with(op, value)));
        }
        if self.depctr != 0 {
            each(with(op::S_WAITCNT_DEPCTR, (!self.depctr).into()));
        }
        for filler in self.fillers {
            // Every instruction that needs a VALU before it has a VGPR as its first source.
            let source = next.args[usize::from(next.row().results)];
            each(match filler {
                Fillers::COPY_VCC => Inst::new(op::S_MOV_B64, &[Arg::Reg(reg::VCC); 2]),
                Fillers::SALU => Inst::new(op::S_MOV_B32, &[Arg::Reg(reg::NULL), Arg::Imm(0)]),
                Fillers::V_NOP => Inst::new(op::V_NOP, &[]),
                _ => Inst::new(op::V_MOV_B32, &[source; 2]),
            });
        }
        let most = longest_nop(chip);
        (0..self.nops)
            .step_by(most.into())
            .for_each(|done| each(with(op::S_NOP, u32::from((self.nops - done).min(most)) - 1)));
        for (op, value) in [(op::S_DELAY_ALU, self.delay), (op::S_CLAUSE, self.clause.into())] {
            if value != 0 {
                each(with(op, value.into()));
            }
        }
    }

    fn expand_waits(&self, chip: &Chip, mut each: impl FnMut(u16, u32)) {
        let [mut load, export, mut lds, mut store, sample, scalar, bvh] =
            self.counts.map(|count| (count != NO_WAIT).then_some(u32::from(count)));
        if chip.generation < Generation::Gfx12 {
            let (counts, limits) = ([load, export, lds], chip.waitcnt_fields(0xffff));
            if counts != [None; 3] {
                each(op::S_WAITCNT, chip.waitcnt([0, 1, 2].map(|index| counts[index].unwrap_or(limits[index]))));
            }
            return store.into_iter().for_each(|count| each(op::S_WAITCNT_VSCNT, count));
        }
        for (op, other) in [(op::S_WAIT_LOADCNT_DSCNT, &mut load), (op::S_WAIT_STORECNT_DSCNT, &mut store)] {
            if let (Some(high), Some(low)) = (*other, lds) {
                (*other, lds) = (None, None);
                each(op, high << 8 | low);
            }
        }
        for (op, count) in SINGLE_WAITS.into_iter().zip([load, export, lds, store, sample, scalar, bvh]) {
            count.into_iter().for_each(|count| each(op, count));
        }
    }
}

/// The most wait states of one `s_nop`.
pub fn longest_nop(chip: &Chip) -> u8 {
    if chip.generation < Generation::Gfx8 { 8 } else { 16 }
}

/// gfx12's instruction for each counter.
pub const SINGLE_WAITS: [u16; COUNTERS] = [
    op::S_WAIT_LOADCNT,
    op::S_WAIT_EXPCNT,
    op::S_WAIT_DSCNT,
    op::S_WAIT_STORECNT,
    op::S_WAIT_SAMPLECNT,
    op::S_WAIT_KMCNT,
    op::S_WAIT_BVHCNT,
];

/// What `inst` itself waits for.
pub fn explicit_counts(inst: &Inst, chip: &Chip) -> [u8; COUNTERS] {
    let mut found = Prefix::NONE;
    let Arg::Imm(bits) = inst.args[0] else { return found.counts };
    let mut wait = |counter, count: u32| found.wait(counter, count.min(NO_WAIT.into()) as u8);
    match inst.op {
        op::S_WAITCNT if chip.generation < Generation::Gfx12 => {
            let fields = chip.waitcnt_fields(bits).into_iter().zip(chip.waitcnt_fields(0xffff));
            let counts = [Counter::Load, Counter::Export, Counter::Lds].into_iter().zip(fields);
            counts.filter(|(_, (count, limit))| count < limit).for_each(|(counter, (count, _))| wait(counter, count));
        }
        op::S_WAITCNT_VSCNT => wait(Counter::Store, bits),
        op::S_WAITCNT_VMCNT => wait(Counter::Load, bits),
        op::S_WAITCNT_EXPCNT => wait(Counter::Export, bits),
        op::S_WAITCNT_LGKMCNT => wait(Counter::Lds, bits),
        op::S_WAIT_LOADCNT_DSCNT | op::S_WAIT_STORECNT_DSCNT => {
            wait(if inst.op == op::S_WAIT_LOADCNT_DSCNT { Counter::Load } else { Counter::Store }, bits >> 8 & 63);
            wait(Counter::Lds, bits & 63);
        }
        _ => {
            if let Some(index) = SINGLE_WAITS.iter().position(|&op| op == inst.op) {
                found.counts[index] = bits.min(NO_WAIT.into()) as u8;
            }
        }
    }
    found.counts
}
