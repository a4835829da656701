//! Orders the nodes between barriers: first for the fewest vector registers, and then for early loads.

mod graph;
mod latency;
mod loads;
mod pressure;

use lowr_codegen::analysis::refill;
use lowr_ir::Span;

use crate::abi::Budget;
use crate::features::Chip;
use crate::mir::{Body, Cell, Lives, NodeFlags, NodeId, Point};
use graph::{Graph, Load};

/// Fewer vector registers than this are not worth saving.
const FEW_VECTORS: i32 = 12;
/// Loads are issued early with up to so many more vector registers, if that leaves half the waves.
const LOAD_ROOM: i32 = 80;
/// What tuples and the allocator's copies add to the count of live values.
const WASTE: i32 = 3;

#[derive(Clone, Copy)]
struct Limits {
    free_vectors: i32,
    scalars: i32,
}

impl Limits {
    fn of(budget: &Budget) -> Self {
        Self { free_vectors: FEW_VECTORS, scalars: budget.sgprs as i32 - 8 }
    }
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
    filler: latency::Filler,
    nodes: Vec<NodeId>,
}

impl Scheduler {
    /// Finds the order that needs the fewest registers, and returns whether the budget has so many.
    pub fn order(&mut self, code: &Body, chip: &Chip, budget: &Budget) -> bool {
        let limits = Limits::of(budget);
        self.count_live(code);
        self.graph.reset(code, chip);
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
        self.peak() + WASTE <= budget.vgprs.min(256) as i32
    }

    fn peak(&self) -> i32 {
        self.order.iter().map(|each| each.1.vectors).max().unwrap_or(0)
    }

    /// Spends spare registers on hiding latency, and puts the nodes in their new order.
    pub fn finish(&mut self, code: &mut Body, chip: &Chip, budget: &Budget) {
        let (peak, limits, room) = (self.peak(), Limits::of(budget), budget.vgprs.min(256) as i32);
        let limit = (peak + LOAD_ROOM.min(16 + peak * 3 / 2))
            .min(most_vectors_for_loads(chip, budget, (peak + WASTE) as u32) as i32 - WASTE)
            // Close to the budget, the gaps between tuples would cause spills.
            .min(room * 15 / 16)
            .max(peak.min(room - WASTE));
        self.nodes.clone_from(&code.order);
        for region in &self.regions {
            let order = &self.order[region.range()];
            let (units, most) =
                self.hoister.run(&self.graph, order, Load { vectors: limit, scalars: limits.scalars / 2 });
            self.filler.run(
                &self.graph,
                units,
                region.start,
                (limit - most).max(0) + WASTE * i32::from(most + 2 * WASTE < room),
            );
            let nodes = units.iter().flat_map(|&unit| &self.nodes[self.graph.units[unit as usize].nodes.range()]);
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

/// The most vector registers with which half as many waves run as with `count`.
fn most_vectors_for_loads(chip: &Chip, budget: &Budget, count: u32) -> u32 {
    let waves = (chip.total_vgprs() / count.next_multiple_of(chip.vgpr_granule())).clamp(1, budget.waves.max(1));
    (chip.total_vgprs() / waves.div_ceil(2) / chip.vgpr_granule() * chip.vgpr_granule()).min(budget.vgprs).min(256)
}
