//! The stretch of the wave's order in which each cell is needed.
//!
//! It has no holes, and covers each loop that uses the cell but does not define it. That is right for scalars, which
//! must outlast the blocks of other lanes, and takes one pass.

use lowr_codegen::analysis::refill;

use super::{Bank, Body, Cell, Life, Part, Role};
use crate::flow::NOWHERE;

/// The moments of one node.
#[derive(Clone, Copy)]
pub enum Point {
    /// The allocator's copies into its operands.
    Prepare,
    Read,
    Write,
}

impl Point {
    #[inline]
    pub fn at(self, position: u32) -> u32 {
        3 * position + self as u32
    }

    #[inline]
    pub fn position(point: u32) -> u32 {
        point / 3
    }
}

#[derive(Clone, Copy)]
struct Stretch {
    first: u32,
    last: u32,
    home: u32,
}

#[derive(Default)]
pub struct Lives(Vec<Stretch>);

impl Lives {
    pub fn compute(&mut self, code: &Body) {
        refill(&mut self.0, code.cells.len(), Stretch { first: NOWHERE, last: 0, home: NOWHERE });
        for (number, block) in (0..).zip(&code.blocks) {
            for position in block.nodes.start..block.nodes.end {
                for operand in code.operands_of(code.order[position as usize]) {
                    let first =
                        if matches!(operand.role, Role::Use | Role::EarlyDef) { Point::Read } else { Point::Write };
                    let last = if operand.is_use() { Point::Read } else { Point::Write };
                    for cell in code.parts_of(operand.parts).iter().filter_map(Part::cell) {
                        let stretch = &mut self.0[cell.index()];
                        (stretch.first, stretch.home) =
                            (stretch.first.min(first.at(position)), stretch.home.min(number));
                        if stretch.last > last.at(position) {
                            continue;
                        }
                        stretch.last = last.at(position);
                        let mut header = block.header;
                        while header != NOWHERE && header > stretch.home {
                            let around = &code.blocks[header as usize];
                            let end = code.blocks[around.loop_end as usize - 1].nodes.end;
                            (stretch.last, header) = (stretch.last.max(Point::Write.at(end - 1)), around.outer);
                        }
                    }
                }
            }
        }
    }

    /// The first and the last point. The first is greater for a cell that nothing mentions.
    #[inline]
    pub fn of(&self, cell: Cell) -> (u32, u32) {
        (self.0[cell.index()].first, self.0[cell.index()].last)
    }

    /// Whether the cell is needed only along its edges. A scalar must also last while its lanes wait at a stop.
    #[inline]
    pub fn is_piecewise(&self, code: &Body, cell: Cell) -> bool {
        let Life::Param(block) = code[cell].life else { return false };
        code[cell].bank != Bank::Scalar || !code.blocks[block as usize].is_stop
    }
}
