//! Block frequencies from edge probabilities, after Wu and Larus: trip counts from the inside out, then one sweep.

use lowr_ir::{Cfg, Function, Span};

use super::{Loops, refill};

const MOST_TRIPS: f32 = 1024.0;
/// Loops that hold a deeper nest than this get `USUAL_TRIPS`, which keeps the work linear.
const DEEPEST_NEST: u32 = 12;
const USUAL_TRIPS: f32 = 8.0;
const RANGE: (f32, f32) = (1e-12, 1e18);

#[derive(Default)]
pub struct Frequencies {
    pub of_block: Vec<f32>,
    /// For a loop's header, how often it runs for each entry to the loop; 1 for other blocks.
    trips: Vec<f32>,
    heights: Vec<u32>,
}

impl Frequencies {
    pub fn compute(&mut self, function: &Function, cfg: &Cfg, loops: &Loops, probabilities: &[f32]) {
        refill(&mut self.of_block, function.blocks.len(), 0.0);
        refill(&mut self.trips, function.blocks.len(), 1.0);
        refill(&mut self.heights, loops.all().len(), 0);
        for (index, each) in loops.all().iter().enumerate() {
            let height = self.heights[index];
            if let Some(outer) = self.heights.get_mut(each.parent.index()) {
                *outer = (*outer).max(height + 1);
            }
            self.trips[each.header.index()] = if height > DEEPEST_NEST {
                USUAL_TRIPS
            } else {
                self.sweep(cfg, each.blocks, probabilities);
                let latches = cfg.predecessors(each.header).iter().filter(|from| each.contains(cfg, from.block));
                let repeats: f32 =
                    latches.map(|from| self.of_block[from.block.index()] * probabilities[from.edge as usize]).sum();
                (1.0 - repeats).max(MOST_TRIPS.recip()).recip()
            };
        }
        self.sweep(cfg, Span::new(0, cfg.order().len()), probabilities);
    }

    /// The frequencies within `blocks` for one run of the first.
    fn sweep(&mut self, cfg: &Cfg, blocks: Span, probabilities: &[f32]) {
        self.of_block[cfg.order()[blocks.start as usize].index()] = 1.0;
        for position in blocks.start + 1..blocks.end {
            let block = cfg.order()[position as usize];
            let earlier = cfg.predecessors(block).iter().filter(|from| cfg.position(from.block) < position);
            let entries: f32 =
                earlier.map(|from| self.of_block[from.block.index()] * probabilities[from.edge as usize]).sum();
            self.of_block[block.index()] = (entries * self.trips[block.index()]).clamp(RANGE.0, RANGE.1);
        }
    }
}
