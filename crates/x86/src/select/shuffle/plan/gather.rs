//! The strategies for more than two sources, which are mostly scalars.

use super::{Lane, Mask, Node, Planner, Problem, SECTION, Strategy};
use crate::features::Features;

/// With more sources than this, only the likeliest strategy is tried.
const FEW: usize = 4;

const FEW_VECTORS: &[Strategy] = &[
    |planner, problem| planner.permute_then_unpack(problem, 0),
    |planner, problem| planner.permute_then_unpack(problem, 1),
    Planner::one_by_one,
    Planner::two_by_two,
];

pub(super) fn strategies(planner: &Planner, problem: &Problem) -> &'static [Strategy] {
    let sources = &problem.sources;
    let vectors = sources.iter().filter(|&&source| usize::from(planner[source].bytes) >= SECTION).count();
    let can_insert = planner.has(Features::SSE4_1) || problem.mask.width == 2;
    match (problem.bytes > SECTION, sources.len() <= FEW) {
        _ if sources.iter().filter(|&&source| planner.is_constant(source)).count() > 1 => &[Planner::join_constants],
        (true, true) if vectors > 2 && problem.crosses => {
            &[Planner::shuffle_whole_then_sections, Planner::split, Planner::one_by_one]
        }
        (_, true) if vectors > 2 => FEW_VECTORS,
        (true, true) if vectors > 0 => &[Planner::split, Planner::one_by_one],
        (true, _) => &[Planner::split],
        (false, _) if can_insert && vectors <= 1 => &[Planner::one_by_one],
        (false, _) if vectors == 0 && !problem.has_zeros => &[Planner::join_halves],
        (false, _) if sources.len() <= 2 * FEW => &[Planner::join_halves, Planner::one_by_one],
        (false, _) => &[Planner::join_halves],
    }
}

impl Planner {
    fn join_constants(&mut self, problem: &Problem) -> Option<Node> {
        let (mask, constants) = (&problem.mask, self.fold_constants(&problem.mask));
        let is_constant = |lane: Lane| lane == Lane::ZERO || lane.is_source() && self.is_constant(lane.node());
        self.lower(&Mask::from_fn(mask.width, mask.len(), |at| {
            if is_constant(mask[at]) { constants.lane(at) } else { mask[at] }
        }))
    }

    /// Starts with the zeros and the source that has most lanes in place, and adds the others to that.
    pub(super) fn one_by_one(&mut self, problem: &Problem) -> Option<Node> {
        let (mask, mut sources) = (&problem.mask, problem.sources.clone());
        let in_place = |source: Node| mask.taken().filter(|&(position, lane)| lane == source.lane(position)).count();
        let is_vector = |index: &usize| *index == 0 || usize::from(self[sources[*index]].bytes) >= SECTION;
        let base = (0..sources.len()).rev().filter(is_vector).max_by_key(|&index| in_place(sources[index]))?;
        sources[..=base].rotate_right(1);
        let (mut done, mut result) = (mask.keep(Lane::ANY, |_, lane| lane == Lane::ZERO), Node::ZERO);
        for (count, &source) in sources.iter().enumerate() {
            mask.taken().filter(|(_, lane)| lane.node() == source).for_each(|(position, lane)| done[position] = lane);
            if count > 0 || problem.has_zeros {
                result = self.lower(&done)?;
                let defined = done.iter_mut().enumerate().filter(|(_, lane)| lane.is_defined());
                defined.for_each(|(position, lane)| *lane = result.lane(position));
            }
        }
        Some(result)
    }

    fn two_by_two(&mut self, problem: &Problem) -> Option<Node> {
        let (mask, is_first) = (&problem.mask, |lane: Lane| problem.sources[..2].contains(&lane.node()));
        let first = self.lower(&mask.keep(Lane::ANY, |_, lane| is_first(lane)))?;
        let second = self.lower(&mask.keep(Lane::ANY, |_, lane| !is_first(lane)))?;
        let side = |lane: Lane| {
            if is_first(lane) {
                first
            } else if lane.is_defined() {
                second
            } else {
                Node::ANY
            }
        };
        self.lower(&Mask::from_fn(mask.width, mask.len(), |position| side(mask[position]).lane(position)))
    }

    /// Makes each half of the defined lanes at the start of a register, and interleaves the two.
    pub(super) fn join_halves(&mut self, problem: &Problem) -> Option<Node> {
        let mask = (problem.bytes == SECTION).then_some(&problem.mask)?;
        let count = (mask.iter().rposition(|lane| lane.is_defined())? + 1).next_power_of_two() / 2;
        let halves = [self.lower(&mask.slice(0, count))?, self.lower(&mask.slice(count, count))?];
        self.interleave(count * mask.width, 0, SECTION, halves)
    }
}
