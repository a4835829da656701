//! Register allocation by intervals on the wave's order of blocks.
//!
//! The aim is the fewest registers, since they limit how many waves run at once. Cells that copies and tuples relate
//! join into groups, which take the lowest registers that are free, the widest first. If the bank is too small, whole
//! webs go to memory and all starts again.

mod assign;
mod groups;
mod spill;

use lowr_codegen::Error;

use crate::mir::{Bank, Body, Lives, Part, RegSet};

/// Each round keeps two more registers clear of long-lived values, so the last has no such values left.
const MOST_ROUNDS: u32 = 128;

#[derive(Default)]
pub struct Allocator {
    lives: Lives,
    groups: groups::Groups,
    occupancy: assign::Occupancy,
    spiller: spill::Spiller,
}

impl Allocator {
    /// Gives each cell and operand its register. Where the parts of an operand lie elsewhere, they are to be copied.
    pub fn run(&mut self, code: &mut Body) -> Result<(), Error> {
        let mut is_stale = true;
        for bank in Bank::ALLOCATED {
            if bank == Bank::Vector {
                reserve_lanes(code)?;
            }
            if bank == Bank::Accumulator && code.cells.iter().all(|info| info.bank != bank) {
                continue;
            }
            for round in 0.. {
                if std::mem::take(&mut is_stale) {
                    self.lives.compute(code);
                }
                self.groups.compute(code, &self.lives, bank);
                let room = (code.registers.usable & bank.registers()).len();
                let fits = !self.spiller.relieve(&mut self.groups, room.saturating_sub(2 * round));
                if fits && self.occupancy.assign(code, &mut self.groups, bank) {
                    self.groups.write_back(code, bank);
                    break;
                }
                if round == MOST_ROUNDS || bank == Bank::Accumulator {
                    return Err(Error::Invalid(format!("an instruction needs more than the {room} {bank}s allowed")));
                }
                self.spiller.rewrite(code, &mut self.groups, bank);
                is_stale = true;
            }
        }
        lower_lanes(code);
        Ok(())
    }
}

/// The VGPRs that could hold spilled SGPRs. They must survive calls.
fn lane_holders(code: &Body) -> RegSet {
    let fixed = code.cells.iter().filter(|info| info.is_fixed && info.bank == Bank::Vector).map(|info| info.reg);
    let free = (code.registers.usable & Bank::Vector.registers()) - fixed.collect();
    code.clobbers.iter().fold(free, |free, &clobbered| free - clobbered)
}

/// Keeps the highest VGPRs for the spilled SGPRs.
fn reserve_lanes(code: &mut Body) -> Result<(), Error> {
    let count = code.spills.scalars.div_ceil(code.wave_size) as usize;
    if count > 0 {
        let holders: Vec<u16> = lane_holders(code).iter().collect();
        let Some(first) = holders.len().checked_sub(count) else {
            return Err(Error::Unsupported(format!("{} scalar values that are live at once", code.spills.scalars)));
        };
        code.spills.holders.extend(&holders[first..]);
        code.registers.usable = code.registers.usable - holders[first..].iter().copied().collect();
    }
    Ok(())
}

/// Moves the spilled SGPRs to the lowest VGPRs that turned out to be free.
fn lower_lanes(code: &mut Body) {
    if code.spills.holders.is_empty() {
        return;
    }
    let is_register = |part: &Part| matches!(part, Part::Cell(_));
    let operands = code.order.iter().flat_map(|&node| code.operands_of(node));
    let operands = operands.filter(|each| each.parts.len() > 1 || code.parts_of(each.parts).iter().any(is_register));
    let operands = operands.filter(|each| each.bank == Bank::Vector);
    let used: RegSet = operands.flat_map(|each| (each.reg..).take(each.parts.len())).collect();
    let free = lane_holders(code) - used;
    code.spills.holders.iter_mut().zip(free.iter()).for_each(|(holder, reg)| *holder = reg);
}
