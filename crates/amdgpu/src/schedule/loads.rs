//! Issues each load as early as the registers allow, with the few instructions that make its address.

use lowr_codegen::analysis::refill;

use super::graph::{Graph, Kind, Load};

const FARTHEST: usize = 512;
const MOST_COMPANIONS: usize = 8;

/// A unit runs before the one at `slot` of the first order, and there by `rank`. The last rank is that one's own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    slot: u32,
    rank: u32,
}

#[derive(Default)]
pub struct Hoister {
    /// By the number of the unit, counted from the region's first.
    keys: Vec<Key>,
    live: Vec<Load>,
    party: Vec<u32>,
    sorted: Vec<(Key, u32)>,
}

impl Hoister {
    /// Gives the new order, and the most vector registers that are live in it.
    pub fn run(&mut self, graph: &Graph, order: &[(u32, Load)], limit: Load) -> (&mut [u32], i32) {
        let first = order.iter().map(|each| each.0).min().unwrap_or(0);
        refill(&mut self.keys, order.len(), Key { slot: 0, rank: 0 });
        (0..).zip(order).for_each(|(slot, each)| self.keys[(each.0 - first) as usize] = Key { slot, rank: u32::MAX });
        self.live.clear();
        self.live.extend(order.iter().map(|each| each.1));
        // Loads of one kind keep their order, in which their results are needed and arrive.
        let (mut floors, mut rank) = ([0; 4], 0);
        for (slot, &(number, _)) in order.iter().enumerate() {
            let unit = &graph.units[number as usize];
            if matches!(unit.kind, Kind::Compute | Kind::Kept) {
                continue;
            }
            let has_room = |live: &Load| match unit.kind {
                Kind::ScalarLoad => live.scalars + unit.fills.scalars <= limit.scalars,
                _ => live.vectors + unit.fills.vectors <= limit.vectors,
            };
            let floor = floors[unit.kind as usize].max(slot.saturating_sub(FARTHEST));
            let mut target = slot - self.live[floor..slot].iter().rev().take_while(|live| has_room(live)).count();
            while let Err(later) = self.gather(graph, first, number, target as u32) {
                target = later as usize;
            }
            floors[unit.kind as usize] = target;
            self.party.sort_unstable();
            for &member in &self.party {
                let (key, unit) = (&mut self.keys[(member - first) as usize], &graph.units[member as usize]);
                if member == number || unit.after.len() > 1 {
                    self.live[target..key.slot as usize].iter_mut().for_each(|live| *live += unit.fills);
                }
                (*key, rank) = (Key { slot: target as u32, rank }, rank + 1);
            }
        }
        self.sorted.clear();
        self.sorted.extend(self.keys.iter().copied().zip(first..));
        self.sorted.sort_unstable();
        self.party.clear();
        self.party.extend(self.sorted.iter().map(|each| each.1));
        (&mut self.party, self.live.iter().map(|live| live.vectors).max().unwrap_or(0))
    }

    /// Lists what must move with the load to `target`, or else gives a later slot to try.
    fn gather(&mut self, graph: &Graph, first: u32, load: u32, target: u32) -> Result<(), u32> {
        self.party.clear();
        self.party.push(load);
        let mut next = 0;
        while let Some(&member) = self.party.get(next) {
            next += 1;
            for &earlier in &graph.before[graph.units[member as usize].before.range()] {
                let key = self.keys[(earlier - first) as usize];
                if key < (Key { slot: target, rank: u32::MAX }) || self.party.contains(&earlier) {
                    continue;
                }
                if graph.units[earlier as usize].kind != Kind::Compute || self.party.len() > MOST_COMPANIONS {
                    return Err(key.slot + u32::from(key.rank == u32::MAX));
                }
                self.party.push(earlier);
            }
        }
        Ok(())
    }
}
