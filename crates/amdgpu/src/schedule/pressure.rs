//! Tries a few orders of a region, and keeps the one that needs the fewest vector registers.

use std::collections::VecDeque;

use lowr_ir::Span;

use super::Limits;
use super::graph::{Ending, Graph, Kind, Load};

/// Which units wait until something needs them. The others run in their first order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lazy {
    Nothing,
    /// Loads, and what only makes new values.
    Growth,
    Everything,
}

#[derive(Clone, Copy)]
struct State {
    /// How many of the units before it are yet to run.
    blockers: u32,
    is_done: bool,
}

#[derive(Default)]
pub struct Walker {
    states: Vec<State>,
    endings: Vec<Ending>,
    first: u32,
    live: Load,
    stack: Vec<(u32, u32)>,
    /// Units that may have become worth running at once.
    candidates: VecDeque<u32>,
    order: Vec<(u32, Load)>,
    best: Vec<(u32, Load)>,
}

impl Walker {
    pub fn best_order(&mut self, graph: &Graph, units: Span, live: Load, limits: Limits) -> &[(u32, Load)] {
        let mut least = i32::MAX;
        for lazy in [Lazy::Nothing, Lazy::Growth, Lazy::Everything] {
            self.walk(graph, units, live, lazy, limits);
            let peak = |count: fn(&Load) -> i32| self.order.iter().map(|each| count(&each.1)).max().unwrap_or(0);
            let cost = peak(|load| load.vectors).max(limits.free_vectors)
                + (peak(|load| load.scalars) - limits.scalars).max(0);
            if cost < least {
                least = cost;
                std::mem::swap(&mut self.order, &mut self.best);
            }
            if least <= limits.free_vectors.max(live.vectors) {
                break;
            }
        }
        &self.best
    }

    fn walk(&mut self, graph: &Graph, units: Span, live: Load, lazy: Lazy, limits: Limits) {
        self.states.clear();
        self.states.extend(
            graph.units[units.range()].iter().map(|unit| State { blockers: unit.before.len() as u32, is_done: false }),
        );
        self.endings.clone_from(&graph.endings);
        self.order.clear();
        self.candidates.clear();
        (self.first, self.live) = (units.start, live);
        for number in units.start..units.end {
            let unit = &graph.units[number as usize];
            let waits = match (lazy, unit.kind) {
                (Lazy::Nothing, _) | (_, Kind::Kept) => false,
                _ if unit.after.is_empty() => false,
                (Lazy::Growth, Kind::Compute) => unit.reads.len() <= 1,
                _ => true,
            };
            if !waits {
                self.demand(graph, number, lazy != Lazy::Nothing, limits);
            }
        }
    }

    #[inline]
    fn state(&mut self, unit: u32) -> &mut State {
        &mut self.states[(unit - self.first) as usize]
    }

    /// Runs the unit, after what it waits for.
    fn demand(&mut self, graph: &Graph, unit: u32, is_eager: bool, limits: Limits) {
        self.stack.push((unit, 0));
        while let Some((unit, next)) = self.stack.pop() {
            let state = *self.state(unit);
            if state.is_done {
                continue;
            }
            if state.blockers > 0 {
                // Loads come last, so that their results do not wait for the other operands.
                let before = &graph.before[graph.units[unit as usize].before.range()];
                let (earlier, is_second_round) = (before[next as usize % before.len()], next as usize >= before.len());
                self.stack.push((unit, next + 1));
                if is_second_round
                    || graph.units[earlier as usize].kind == Kind::Compute && self.state(earlier).blockers > 0
                {
                    self.stack.push((earlier, 0));
                    // A load that must only precede a write brings its users along, which free its registers.
                    if is_eager && graph.units[unit as usize].kind == Kind::Kept && self.stack.len() == 2 {
                        self.stack.push((self.user_of(graph, earlier), 0));
                    }
                }
                continue;
            }
            self.run(graph, unit);
            while let Some(unit) = self.candidates.pop_front() {
                if is_eager && self.is_worth_running(graph, unit, limits) {
                    self.run(graph, unit);
                }
            }
        }
    }

    /// The last of the next few computations that follow from a load, or else the unit itself.
    fn user_of(&self, graph: &Graph, load: u32) -> u32 {
        const STEPS: usize = 3;
        const USERS_SOUGHT: usize = 32;
        let kind = |unit: u32| graph.units[unit as usize].kind;
        let next = |&unit: &u32| {
            graph.after[graph.units[unit as usize].after.range()]
                .iter()
                .copied()
                .take(USERS_SOUGHT)
                .find(|&later| kind(later) == Kind::Compute)
        };
        let steps = if matches!(kind(load), Kind::LdsLoad | Kind::VectorLoad)
            && !self.states[(load - self.first) as usize].is_done
        {
            STEPS
        } else {
            1
        };
        std::iter::successors(Some(load), next).take(steps).last().unwrap_or(load)
    }

    fn is_worth_running(&mut self, graph: &Graph, number: u32, limits: Limits) -> bool {
        let (state, unit) = (*self.state(number), &graph.units[number as usize]);
        if state.is_done || state.blockers > 0 {
            return false;
        }
        let mut change = unit.fills;
        change -= unit.wastes;
        let endings = graph.reads[unit.reads.range()].iter().map(|&index| self.endings[index as usize]);
        endings.filter(|ending| ending.readers == 1).for_each(|ending| change -= ending.load);
        change.vectors <= 0 && (change.scalars <= 0 || change.vectors < 0 && self.live.scalars < limits.scalars / 2)
    }

    fn run(&mut self, graph: &Graph, number: u32) {
        let (unit, before) = (&graph.units[number as usize], self.live);
        self.state(number).is_done = true;
        for &index in &graph.reads[unit.reads.range()] {
            let ending = &mut self.endings[index as usize];
            (ending.readers, ending.mixture) = (ending.readers - 1, ending.mixture ^ number);
            match ending.readers {
                0 => self.live -= ending.load,
                1 => self.candidates.push_back(ending.mixture),
                _ => {}
            }
        }
        self.live += unit.fills;
        self.order.push((
            number,
            Load { vectors: self.live.vectors.max(before.vectors), scalars: self.live.scalars.max(before.scalars) },
        ));
        self.live -= unit.wastes;
        for &later in &graph.after[unit.after.range()] {
            self.state(later).blockers -= 1;
            if self.state(later).blockers == 0 {
                self.candidates.push_back(later);
            }
        }
    }
}
