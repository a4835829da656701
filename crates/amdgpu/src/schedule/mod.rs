//! Orders the nodes between barriers: first for the fewest vector registers, and then for early loads.

mod graph;
mod loads;
mod pressure;

use lowr_codegen::analysis::refill;
use lowr_ir::Span;

use crate::mir::{Body, Cell, Lives, NodeFlags, NodeId, Point};
use graph::{Graph, Load};

/// What the orders of regions are judged by.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Loads are issued early with up to so many vector registers, or as many as the function needs anyway.
    pub free_vectors: i32,
    pub scalars: i32,
}

#[derive(Default)]
pub struct Scheduler {
    lives: Lives,
    /// For each position, how many registers of each kind are live before it.
    live: Vec<Load>,
    graph: Graph,
    /// Runs of units with no barrier.
    regions: Vec<Span>,
    walker: pressure::Walker,
    /// The units in their new order, and the registers that are live as each runs.
    order: Vec<(u32, Load)>,
    hoister: loads::Hoister,
    nodes: Vec<NodeId>,
}

impl Scheduler {
    pub fn run(&mut self, code: &mut Body, limits: Limits) {
        self.count_live(code);
        self.graph.reset(code);
        self.regions.clear();
        self.order.clear();
        for block in &code.blocks {
            let (mut position, end) = (block.nodes.start as usize, block.nodes.end as usize);
            let mut start = position;
            while position < end {
                let unit = code.unit(&code.order, position, end);
                position = unit.end;
                if code.order[unit.clone()].iter().any(|&node| code[node].has(NodeFlags::BARRIER)) {
                    self.order_region(code, Span::new(start, unit.start), limits);
                    start = position;
                }
            }
        }
        let peak = self.order.iter().map(|each| each.1.vectors).fold(limits.free_vectors, i32::max);
        self.nodes.clone_from(&code.order);
        for region in &self.regions {
            let order = &self.order[region.range()];
            let units = self.hoister.run(&self.graph, order, Load { vectors: peak, scalars: limits.scalars / 2 });
            let nodes = units.flat_map(|unit| &self.nodes[self.graph.units[unit as usize].nodes.range()]);
            let start = self.graph.units[region.start as usize].nodes.start as usize;
            code.order[start..].iter_mut().zip(nodes).for_each(|(place, &node)| *place = node);
        }
    }

    fn count_live(&mut self, code: &Body) {
        self.lives.compute(code);
        refill(&mut self.live, code.order.len() + 1, Load::default());
        for cell in (0..code.cells.len()).map(Cell::new) {
            let ((first, last), load) = (self.lives.of(cell), Load::of(code, cell));
            if first <= last {
                self.live[Point::position(first) as usize + 1] += load;
                self.live[Point::position(last) as usize + 1] -= load;
            }
        }
        for position in 1..self.live.len() {
            let before = self.live[position - 1];
            self.live[position] += before;
        }
    }

    fn order_region(&mut self, code: &Body, nodes: Span, limits: Limits) {
        if nodes.len() < 2 {
            return;
        }
        let units = self.graph.add_region(code, &self.lives, nodes);
        self.order.extend_from_slice(self.walker.best_order(
            &self.graph,
            units,
            self.live[nodes.start as usize],
            limits,
        ));
        self.regions.push(units);
    }
}
