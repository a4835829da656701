//! Moves work between blocks so that fewer vector registers are live.

use lowr_codegen::analysis::refill;
use lowr_ir::Span;
use smallvec::SmallVec;

use super::hoist::Hoister;
use crate::mir::{Bank, Body, Cell, Life, NodeFlags, NodeId, Operand, Part};

/// A value is made again where it is used if so many come from one source, which then stands for them all.
const LEAST_SIBLINGS: u32 = 3;

/// The one vector cell that a lone, pure node gives, if it gives nothing else.
fn lone_result(code: &Body, position: usize) -> Option<Cell> {
    let node = code.order[position];
    let is_glued = |node: &NodeId| code[*node].has(NodeFlags::GLUED);
    let mut results = code.cells_of(node, false);
    let result = results.next().filter(|&cell| code[cell].bank == Bank::Vector && code[cell].life == Life::Value)?;
    let mut parts = code.operands_of(node).iter().flat_map(|operand| code.parts_of(operand.parts));
    let is_lone = !is_glued(&node) && !code.order.get(position + 1).is_some_and(is_glued) && results.next().is_none();
    (is_lone && code[node].is_pure() && !parts.any(|part| matches!(part, Part::Fixed(_)))).then_some(result)
}

impl Hoister {
    /// A node that alone keeps two registers live past their block goes to that block.
    pub fn gather(&mut self, code: &mut Body, uses: &[u32]) {
        if code.blocks.len() == 1 {
            return;
        }
        self.begin(code);
        // For each cell, how many nodes of other blocks read it.
        let mut strangers = vec![0u32; code.cells.len()];
        for (number, block) in (0..).zip(&code.blocks) {
            for &node in &code.order[block.nodes.range()] {
                code.cells_of(node, true)
                    .for_each(|cell| strangers[cell.index()] += u32::from(self.homes[cell.index()] != number));
                code.cells_of(node, false).for_each(|cell| self.homes[cell.index()] = number);
            }
        }
        for (number, block) in (0..).zip(&code.blocks) {
            for position in block.nodes.range() {
                let (node, sources) = (code.order[position], code.cells_of(code.order[position], true));
                let home = sources.map(|cell| self.homes[cell.index()]).max().unwrap_or(number);
                let ends = |cell: &Cell| {
                    code[*cell].bank == Bank::Vector && self.homes[cell.index()] == home && strangers[cell.index()] == 1
                };
                if home < number
                    && code.blocks[home as usize].header == block.header
                    && code.blocks[home as usize].frequency < 4.0 * block.frequency
                    && code.cells_of(node, true).filter(ends).count() >= 2
                    && let Some(result) = lone_result(code, position)
                {
                    self.homes[result.index()] = home;
                    strangers[result.index()] = uses[result.index()];
                    self.moved.push((home, node));
                    self.order[position] = NodeId::NONE;
                }
            }
        }
        self.finish(code);
    }
}

/// Makes values that one instruction gives from a common vector register again in each block that uses them.
pub fn remake(code: &mut Body) {
    let (mut siblings, mut recipes) = (vec![0u32; code.cells.len()], Vec::new());
    refill(&mut recipes, code.cells.len(), None);
    for (number, block) in code.blocks.iter().enumerate() {
        for position in block.nodes.range() {
            let Some(result) = lone_result(code, position).filter(|&cell| !code[cell].is_opaque) else { continue };
            let vectors = code.cells_of(code.order[position], true).filter(|&cell| code[cell].bank != Bank::Scalar);
            match vectors.collect::<SmallVec<[Cell; 3]>>()[..] {
                [] => recipes[result.index()] = Some((number, None)),
                [source] => {
                    siblings[source.index()] += 1;
                    recipes[result.index()] = Some((number, Some(source)));
                }
                _ => {}
            }
        }
    }
    // For each cell, the last block that has made it again, and the result.
    let mut remade = vec![(usize::MAX, Cell::NONE); recipes.len()];
    let order = std::mem::take(&mut code.order);
    for number in 0..code.blocks.len() {
        let (start, end, mut position) =
            (code.order.len(), code.blocks[number].nodes.end as usize, code.blocks[number].nodes.start as usize);
        while position < end {
            let unit = code.unit(&order, position, end);
            position = unit.end;
            for index in order[unit.clone()]
                .iter()
                .flat_map(|&node| code[node].operands.range())
                .collect::<SmallVec<[usize; 8]>>()
            {
                let &[Part::Cell(cell)] = code.parts_of(code.operands[index].parts) else { continue };
                let Some(&Some((home, source))) = recipes.get(cell.index()) else { continue };
                if home == number
                    || source.is_some_and(|source| siblings[source.index()] < LEAST_SIBLINGS)
                    || code[order[unit.start]].has(NodeFlags::ENDING)
                {
                    continue;
                }
                if remade[cell.index()].0 != number {
                    let (def, result) = (code[cell].def, code.fresh(Bank::Vector, 1));
                    let mut operands: SmallVec<[Operand; 6]> = code.operands_of(def).into();
                    operands[0].parts = result;
                    code.push(code[def], &operands);
                    remade[cell.index()] = (number, Cell::new(code.cells.len() - 1));
                }
                code.operands[index].parts = code.list([Part::Cell(remade[cell.index()].1)]);
            }
            code.order.extend_from_slice(&order[unit]);
        }
        code.blocks[number].nodes = Span::new(start, code.order.len());
    }
}
