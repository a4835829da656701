//! Lets stack slots whose lifetimes do not overlap share their memory.

use std::collections::BTreeMap;

use lowr_ir::{Block, Cfg, Function, Op, SlotId, Value};

use super::Selection;
use crate::mir::Anchor;

/// The blocks that the search may visit, for each instruction. The slots that are left keep their own memory.
const VISITS_PER_INSTRUCTION: usize = 8;
/// How many places a slot tries before it gets one of its own.
const MOST_TRIES: usize = 32;

/// The position of a block in the order, and an instruction in it.
type Point = (u32, u32);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Marker {
    slot: u32,
    at: Point,
    starts: bool,
}

impl Selection<'_> {
    pub(super) fn share_slots(&mut self) {
        let (function, cfg, machine) = (self.function, &self.analysis.cfg, &mut *self.machine);
        if function.pools.slots.len() < 2 || machine.frame.returns_twice || !self.optimize {
            return;
        }
        let mut markers: Vec<Marker> =
            self.buffers.markers.iter().map(|&(block, value)| marker(function, block, value)).collect();
        markers.sort_unstable();
        let (mut visits, mut budget) =
            (vec![u32::MAX; cfg.order().len()], VISITS_PER_INSTRUCTION * function.insts.len() + 10_000);
        let is_fixed = |own: &&[Marker]| !machine.slots[own[0].slot as usize].is_scalable;
        let groups = markers.chunk_by(|one, other| one.slot == other.slot).filter(is_fixed);
        let mut lives: Vec<_> = groups
            .filter_map(|own| Some((own[0].slot as usize, extent(function, cfg, own, &mut visits, &mut budget)?)))
            .collect();
        if lives.len() < 2 {
            return;
        }
        lives.sort_by_key(|&(slot, _)| std::cmp::Reverse(machine.slots[slot].size));

        let mut hosts: Vec<SlotId> = (0..machine.slots.len()).map(SlotId::new).collect();
        let mut places: Vec<(usize, BTreeMap<Point, Point>)> = Vec::new();
        for (slot, (first, last)) in lives {
            let is_free =
                |taken: &BTreeMap<Point, Point>| taken.range(..=last).next_back().is_none_or(|(_, &end)| end < first);
            match places.iter_mut().rev().take(MOST_TRIES).find(|(_, taken)| is_free(taken)) {
                Some((host, taken)) => {
                    taken.insert(first, last);
                    hosts[slot] = SlotId::new(*host);
                    machine.slots[*host].align_log2 =
                        machine.slots[*host].align_log2.max(machine.slots[slot].align_log2);
                }
                None => places.push((slot, BTreeMap::from([(first, last)]))),
            }
        }
        for inst in machine.insts.iter_mut().chain(machine.recipes.iter_mut().map(|recipe| &mut recipe.inst)) {
            if let Anchor::Slot(slot) = &mut inst.anchor {
                *slot = hosts[slot.index()];
            }
        }
        if let Some(notes) = &mut machine.debug {
            notes.hosts = hosts;
        }
    }
}

fn marker(function: &Function, block: u32, value: Value) -> Marker {
    Marker { slot: function[value].raw(), at: (block, value.0), starts: function[value].op == Op::LifetimeStart }
}

/// The first and the last point at which a slot with these markers, in order, may be alive.
fn extent(
    function: &Function,
    cfg: &Cfg,
    markers: &[Marker],
    visits: &mut [u32],
    budget: &mut usize,
) -> Option<(Point, Point)> {
    // A slot that nothing starts is alive from the entry on.
    let first_start = markers.iter().find(|marker| marker.starts)?;
    let (slot, mut first, mut last) = (first_start.slot, first_start.at, markers[markers.len() - 1].at);
    let in_blocks = markers.chunk_by(|one, other| one.at.0 == other.at.0);
    let mut open: Vec<u32> =
        in_blocks.filter_map(|own| own.last().filter(|marker| marker.starts)).map(|marker| marker.at.0).collect();
    while let Some(position) = open.pop() {
        last = last.max((position, u32::MAX));
        let block: Block = cfg.order()[position as usize];
        *budget = budget.checked_sub(function[block].edges.len())?;
        for target in function.edges_of(block).iter().map(|edge| cfg.position(edge.target)) {
            if std::mem::replace(&mut visits[target as usize], slot) != slot {
                first = first.min((target, 0));
                open.extend(markers.binary_search_by_key(&target, |marker| marker.at.0).is_err().then_some(target));
            }
        }
    }
    Some((first, last))
}
