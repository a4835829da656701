//! Fills the time between a result and its use with independent work from close by.

use lowr_codegen::analysis::refill;

use super::graph::{Graph, Kind};

/// How many waiting units are looked at, which also bounds the further registers that this takes.
const WINDOW: usize = 12;
const NOT_RUN: u32 = u32::MAX;

#[derive(Default)]
pub struct Filler {
    /// By the number of the unit, counted from the region's first: when its results are there.
    done_at: Vec<u32>,
}

impl Filler {
    /// `room` is how many more vector registers may be live.
    pub fn run(&mut self, graph: &Graph, order: &mut [u32], first: u32, room: i32) {
        refill(&mut self.done_at, order.len(), NOT_RUN);
        // The places up to which units have been passed, each with the registers that were filled too early.
        let mut debts: Vec<(usize, i32)> = Vec::new();
        for slot in 0..order.len() {
            let is_ready = |number: u32| {
                let before = &graph.before[graph.units[number as usize].before.range()];
                before.iter().all(|&earlier| self.done_at[(earlier - first) as usize] <= slot as u32)
            };
            debts.retain(|debt| debt.0 > slot);
            let left = room - debts.iter().map(|debt| debt.1).sum::<i32>();
            let fits = |number: u32| {
                let unit = &graph.units[number as usize];
                unit.kind == Kind::Compute && unit.fills.vectors <= left
            };
            // What waits for a load stays behind the work that was put there to hide it.
            let window = order[slot..]
                .iter()
                .take(WINDOW)
                .take_while(|&&number| graph.units[number as usize].kind != Kind::VectorLoad);
            if !is_ready(order[slot])
                && let Some(ahead) = window.into_iter().position(|&number| fits(number) && is_ready(number))
            {
                order[slot..=slot + ahead].rotate_right(1);
                debts.push((slot + ahead, graph.units[order[slot] as usize].fills.vectors));
            }
            self.done_at[(order[slot] - first) as usize] = slot as u32 + graph.units[order[slot] as usize].latency;
        }
    }
}
