//! The state of one wave.

use crate::chip::Chip;
use crate::decode::Usage;
use crate::float::Mode;
use crate::hazards::Hazards;
use crate::memory::GARBAGE;
use crate::waits::Waits;
use crate::{Result, ones};

/// One numbering for all registers: scalar ones, then VGPRs from [`V0`] and AGPRs from [`A0`].
pub type Register = usize;

/// Only before gfx10, whose SGPRs reach this far.
pub const FLAT_SCRATCH: Register = 104;
pub const VCC: Register = 106;
pub const TTMP0: Register = 108;
pub const M0: Register = 124;
pub const EXEC: Register = 126;
pub const SCC: Register = 128;
/// Takes writes to `null`.
pub const SINK: Register = 130;
pub const V0: Register = 132;
pub const A0: Register = V0 + 256;

pub fn register_name(register: Register) -> String {
    match register {
        A0.. => format!("a{}", register - A0),
        V0.. => format!("v{}", register - V0),
        SCC.. => "scc".into(),
        EXEC.. => "exec".into(),
        M0.. => "m0".into(),
        TTMP0.. => format!("ttmp{}", register - TTMP0),
        VCC.. => "vcc".into(),
        _ => format!("s{register}"),
    }
}

/// Where an operand's bits come from.
#[derive(Clone, Copy)]
pub enum Place {
    /// One or two registers.
    Registers(Register, usize),
    Constant(u64),
}

/// The registers that the descriptor grants.
#[derive(Clone, Copy)]
pub struct Budget {
    /// From gfx10 every wave has all SGPRs.
    pub sgprs: Option<usize>,
    pub vgprs: usize,
    pub agprs: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    pub chip: Chip,
    pub lanes: usize,
    pub budget: Budget,
    pub pc: u64,
    pub status: Status,
    pub executed: u64,
    /// How many barriers the wave has signalled.
    pub barriers: u64,
    pub mode: Mode,
    /// The operands that `s_set_gpr_idx_on` made relative to m0: bits 0 to 2 for sources, 3 for the result.
    pub indexed_operands: u32,
    /// gfx10's scratch address, which is a hardware register.
    pub flat_scratch: [u32; 2],
    pub scalars: [u32; V0],
    vectors: Vec<[u32; 64]>,
    /// Each lane's private memory in turn.
    pub scratch: Vec<u8>,
    pub waits: Waits,
    pub hazards: Hazards,
    scalars_used: u128,
}

fn garbage(seed: usize) -> u32 {
    (seed as u32 + 1).wrapping_mul(0x9e37_79b1) | 0x4001_0100
}

impl Wave {
    pub fn new(chip: Chip, lanes: usize, budget: Budget, scratch_size: usize) -> Wave {
        let rows = if budget.agprs > 0 { A0 - V0 + budget.agprs } else { budget.vgprs };
        let mut scalars = std::array::from_fn(garbage);
        scalars[SCC] = 1;
        // Before gfx9 m0 bounds LDS addresses, and a large value would hide that it was never set.
        scalars[M0] &= if chip.generation() <= 8 { 3 } else { u32::MAX };
        Wave {
            chip,
            lanes,
            budget,
            pc: 0,
            status: Status::Running,
            executed: 0,
            barriers: 0,
            mode: Mode(0),
            indexed_operands: 0,
            flat_scratch: [garbage(0); 2],
            scalars,
            vectors: (0..rows).map(|row| std::array::from_fn(|lane| garbage(V0 + 64 * row + lane))).collect(),
            scratch: vec![GARBAGE; scratch_size * lanes],
            waits: Waits::new(V0 + rows),
            hazards: Hazards::new(chip, V0 + rows),
            scalars_used: 0,
        }
    }

    #[inline]
    pub fn get(&self, register: Register, lane: usize) -> u32 {
        if register >= V0 { self.vectors[register - V0][lane] } else { self.scalars[register] }
    }

    #[inline]
    pub fn set(&mut self, register: Register, lane: usize, value: u32) {
        *(if register >= V0 { &mut self.vectors[register - V0][lane] } else { &mut self.scalars[register] }) = value;
    }

    #[inline]
    pub fn read(&self, place: Place, lane: usize) -> u64 {
        match place {
            Place::Constant(value) => value,
            Place::Registers(first, 1) => self.get(first, lane).into(),
            Place::Registers(first, _) => u64::from(self.get(first + 1, lane)) << 32 | u64::from(self.get(first, lane)),
        }
    }

    #[inline]
    pub fn write(&mut self, first: Register, dwords: usize, lane: usize, value: u64) {
        self.set(first, lane, value as u32);
        if dwords == 2 {
            self.set(first + 1, lane, (value >> 32) as u32);
        }
    }

    /// A scalar register or pair that holds a bit for each lane.
    pub fn mask(&self, first: Register) -> u64 {
        self.read(Place::Registers(first, 2), 0) & ones(self.lanes as u32)
    }

    pub fn active_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        set_bits(self.mask(EXEC))
    }

    /// Before gfx10, vcc and flat_scratch come out of the descriptor's SGPR count too.
    pub fn check_sgpr_budget(&mut self, usage: &Usage) -> Result<()> {
        let Some(granted) = self.budget.sgprs else { return Ok(()) };
        self.scalars_used |= usage.scalars_read | usage.scalars_written;
        let uses = |pair: Register| self.scalars_used >> pair & 3 != 0;
        let numbered = 128 - (self.scalars_used & ((1 << FLAT_SCRATCH) - 1)).leading_zeros() as usize;
        let reserved = match (uses(FLAT_SCRATCH), uses(VCC)) {
            (true, _) if self.chip.generation() >= 8 => 6,
            (true, _) => 4,
            (false, vcc) => 2 * usize::from(vcc),
        };
        if numbered + reserved > granted {
            return Err(format!(
                "{numbered} SGPRs and {reserved} reserved are beyond the descriptor's count, {granted}"
            ));
        }
        Ok(())
    }
}

pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}
