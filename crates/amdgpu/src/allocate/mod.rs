//! Register allocation by intervals on the wave's order of blocks.
//!
//! The aim is the fewest registers, since they limit how many waves run at once. Cells that copies and tuples relate
//! join into groups, which take the lowest registers that are free, the widest first. If the bank is too small, whole
//! webs go to memory and all starts again.

mod assign;
mod groups;
mod spill;

use lowr_codegen::Error;

use crate::isa::{Unit, row};
use crate::mir::{Bank, Body, Lives, Part, Point, RegSet, Role};

/// The registers that spilling first frees for the reloads. They grow, so the last rounds leave no value in place.
const SLACK: u32 = 3;
const MOST_ROUNDS: u32 = 72;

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
        self.lives.compute(code);
        let mut is_stale = untie_sums(code, &self.lives);
        for bank in Bank::ALLOCATED {
            if bank == Bank::Vector {
                reserve_lanes(code)?;
            }
            if bank == Bank::Accumulator && code.cells.iter().all(|info| info.bank != bank) {
                continue;
            }
            let mut slack = SLACK;
            for round in 0.. {
                if std::mem::take(&mut is_stale) {
                    self.lives.compute(code);
                }
                self.groups.compute(code, &self.lives, bank);
                let room = (code.registers.usable & bank.registers()).len();
                let fits = !self.spiller.relieve(
                    &mut self.groups,
                    room - (slack - SLACK).min(room),
                    room.saturating_sub(slack),
                );
                if fits && self.occupancy.assign(code, &mut self.groups, bank) {
                    self.groups.write_back(code, bank);
                    break;
                }
                if round == MOST_ROUNDS || bank == Bank::Accumulator {
                    return Err(Error::Invalid(format!("an instruction needs more than the {room} {bank}s allowed")));
                }
                if fits && !self.groups.webs.iter().any(|web| web.is_spilled) || round % 4 == 3 {
                    slack += SLACK + slack / 4;
                }
                self.spiller.rewrite(code, &mut self.groups, bank);
                is_stale = true;
            }
        }
        lower_lanes(code);
        Ok(())
    }
}

/// Gives a matrix product registers of its own if its addend lives on. Returns whether any got them.
fn untie_sums(code: &mut Body, lives: &Lives) -> bool {
    let mut has_changed = false;
    for position in 0..code.order.len() {
        let node = &code[code.order[position]];
        if node.target == 1 && !node.is_pseudo() && row(node.opcode).unit == Unit::Matrix {
            let result = node.operands.start as usize;
            let Role::TiedDef(addend) = code.operands[result].role else { continue };
            let parts = code.parts_of(code.operands[result + usize::from(addend)].parts);
            if parts.iter().filter_map(Part::cell).any(|cell| lives.of(cell).1 > Point::Read.at(position as u32)) {
                (code.operands[result].role, has_changed) = (Role::EarlyDef, true);
            }
        }
    }
    has_changed
}

/// The VGPRs that could hold spilled SGPRs. They must survive calls.
fn lane_holders(code: &Body) -> RegSet {
    let fixed = code.cells.iter().filter(|info| info.is_fixed && info.bank == Bank::Vector).map(|info| info.reg);
    let free = (code.registers.usable & Bank::Vector.registers()) - fixed.collect();
    code.clobbers.iter().fold(free, |free, &clobbered| free - clobbered)
}

/// Keeps the highest VGPRs for the spilled SGPRs, but no more than half.
fn reserve_lanes(code: &mut Body) -> Result<(), Error> {
    let count = code.spills.scalars.div_ceil(code.wave_size) as usize;
    if count > 0 {
        let holders: Vec<u16> = lane_holders(code).iter().collect();
        if holders.is_empty() {
            return Err(Error::Invalid("no VGPR is left for the SGPRs that must be spilled".into()));
        }
        let first = holders.len() - count.min(holders.len().div_ceil(2));
        let kept = holders.len() - first;
        let full = if kept < count { kept - 1 } else { count };
        code.spills.scalars_in_holders = full as u32 * code.wave_size;
        code.spills.vectors = (count - full) as u32;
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
