//! Decides how the mask of each stop is kept.

use lowr_ir::{Cfg, Function};

use super::{Flow, NOWHERE};

/// A longer stretch of blocks is not checked for being closed, which keeps the work linear.
const LONGEST_STRETCH: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// No lane ever waits for the block.
    None,
    /// Exactly the lanes that end the block at this position arrive. So the mask is saved there, and parking is free.
    Rejoins(u32),
    /// The mask gathers the parked lanes. Every path of the wave to the stop passes `start`, where the mask is empty.
    Gathers { start: u32, has_direct_edges: bool },
}

impl Flow {
    pub(super) fn plan_stops(&mut self, function: &Function, cfg: &Cfg) {
        self.cuts.clear();
        self.cuts.push(0);
        for position in 1..self.places.len() as u32 {
            let place = *self.place(position);
            let sources = cfg.predecessors(place.block).iter().map(|edge| self.positions[edge.block.index()]);
            // The wave may skip here from any block during which lanes wait.
            let earliest = sources.clone().fold(place.awaited_from - 1, u32::min);
            let mut cut = position - 1;
            while cut > earliest {
                cut = self.cuts[cut as usize];
            }
            self.cuts.push(cut);
            if place.awaited_from == NOWHERE {
                continue;
            }
            let origin = self.level_with(self.position(cfg.idom(place.block)), position);
            self.places[position as usize].stop = match self.is_closed(function, cfg, origin, position) {
                true => Stop::Rejoins(origin),
                false => Stop::Gathers {
                    start: self.level_with(cut, position),
                    has_direct_edges: sources.clone().any(|source| position <= self.place(source).reach),
                },
            };
        }
    }

    /// `earlier`, or the block before the loops that hold it but not `later`.
    fn level_with(&self, mut earlier: u32, later: u32) -> u32 {
        while let header = self.place(earlier).header
            && header != NOWHERE
            && !self.encloses(header, later)
        {
            earlier = header - 1;
        }
        earlier
    }

    /// Whether lanes enter the stretch only at `first`, and leave it only at `last`.
    fn is_closed(&self, function: &Function, cfg: &Cfg, first: u32, last: u32) -> bool {
        last - first <= LONGEST_STRETCH
            && (first..last).all(|position| {
                let targets = function.edges_of(self.place(position).block).iter().map(|edge| edge.target);
                let sources = cfg.predecessors(self.place(position + 1).block).iter().map(|edge| edge.block);
                targets.into_iter().all(|target| (first + 1..=last).contains(&self.position(target)))
                    && sources.into_iter().all(|source| (first..last).contains(&self.position(source)))
            })
    }
}
