//! The strategies for two sources, or for zeros, where no lane leaves its section.

use super::{Lane, Mask, Node, Planner, Problem, SECTION, Strategy, single};
use crate::features::Features;
use crate::isa::Opcode::*;

const ONE_AND_ZEROS: &[Strategy] = &[
    Planner::lower_then_clear_top,
    Planner::take_known_zeros,
    Planner::unpack_then_permute,
    Planner::shift_twice,
    Planner::pack_then_permute,
    |planner, problem| planner.permute_then_unpack(problem, 0),
    |planner, problem| planner.permute_then_unpack(problem, 1),
    Planner::lower_then_clear,
    Planner::split,
];
const TWO_AND_ZEROS: &[Strategy] = &[
    Planner::lower_then_clear_top,
    Planner::one_by_one,
    Planner::join_halves,
    Planner::pack_then_permute,
    Planner::clear_each_then_join,
    Planner::lower_then_clear,
    Planner::split,
];
const TWO: &[Strategy] = &[
    Planner::pack_then_permute,
    Planner::permute_then_blend,
    Planner::unpack_then_permute,
    Planner::blend_then_permute,
    |planner, problem| planner.permute_then_unpack(problem, 0),
    |planner, problem| planner.permute_then_unpack(problem, 1),
    Planner::collect_then_permute,
    Planner::align_then_permute,
    Planner::move_one_word,
    Planner::clear_each_then_join,
    Planner::split,
];

const TWO_WIDE: &[Strategy] = &[
    Planner::unpack_then_permute,
    |planner, problem| planner.has(Features::SSE4_1).then(|| planner.permute_then_blend(problem))?,
    Planner::collect_then_permute,
    Planner::blend_then_permute,
    |planner, problem| (!planner.has(Features::SSE4_1)).then(|| planner.permute_then_blend(problem))?,
    Planner::shuffle_floats_twice,
    Planner::align_then_permute,
    |planner, problem| planner.permute_then_unpack(problem, 0),
    Planner::split,
];

pub(super) fn strategies(problem: &Problem) -> &'static [Strategy] {
    match (problem.sources.len(), problem.has_zeros) {
        (1, false) => &[Planner::split],
        (1, true) => ONE_AND_ZEROS,
        (_, false) if problem.mask.width >= 4 => TWO_WIDE,
        (_, false) => TWO,
        (_, true) => TWO_AND_ZEROS,
    }
}

impl Planner {
    /// Computes the lanes that are not zero, and then clears the others.
    pub(super) fn lower_then_clear(&mut self, problem: &Problem) -> Option<Node> {
        let mask = problem.has_zeros.then_some(&problem.mask)?;
        let rest = self.lower(&mask.keep(Lane::ANY, |_, lane| lane.is_source()))?;
        self.direct(&mask.map(|position, _| rest.lane(position)))
    }

    /// Works on fewer sections, if the others are zero.
    pub(super) fn lower_then_clear_top(&mut self, problem: &Problem) -> Option<Node> {
        let mask = &problem.mask;
        let count = (mask.taken().next_back()?.0 + 1).next_power_of_two().max(mask.per(SECTION));
        mask[count..].contains(&Lane::ZERO).then_some(())?;
        let low = self.lower(&mask.slice(0, count))?;
        let lane = |at: usize| if at < count && mask[at].is_defined() { low.lane(at) } else { mask[at] };
        self.direct(&Mask::from_fn(mask.width, mask.len(), lane))
    }

    fn take_known_zeros(&mut self, problem: &Problem) -> Option<Node> {
        let (source, mask) = (problem.only_source()?, &problem.mask);
        let zero = (0..mask.len()).rfind(|&index| mask.bytes_of(index) & !self[source].known.zeros == 0)?;
        self.direct(&mask.keep(source.lane(zero), |_, lane| lane.is_source()))
    }

    /// A run of lanes goes to one end of the section, which drops its neighbours, and comes back.
    fn shift_twice(&mut self, problem: &Problem) -> Option<Node> {
        let (source, section) = (problem.only_source()?, problem.section()?);
        let ((first, from), (last, _)) = (section.taken().next()?, section.taken().next_back()?);
        let (count, length) = (section.len(), last + 1 - first);
        let is_run = (0..length).all(|at| section[first + at].accepts(source.lane(from.index() + at)));
        let start = [(first == 0, count - length), (last + 1 == count, 0)].into_iter().find(|end| end.0 && is_run)?.1;
        let lane =
            |at: usize| if (start..start + length).contains(&at) { section[first + at - start] } else { Lane::ANY };
        let moved = self.direct(&Mask::from_fn(section.width, count, lane).tiled(problem.bytes))?;
        self.direct(&section.map(|position, _| moved.lane(start + position - first)).tiled(problem.bytes))
    }

    /// Where each pair of lanes is one that interleaving makes, the rest is a shuffle of wider lanes.
    pub(super) fn unpack_then_permute(&mut self, problem: &Problem) -> Option<Node> {
        let (mask, per) = (&problem.mask, problem.mask.per(SECTION));
        let half = usize::from(mask.taken().next().filter(|_| mask.width < 8)?.1.index() & (per / 2) != 0);
        let (mut operands, mut pairs) = ([Node::ANY; 2], Mask::undefined(2 * mask.width, mask.len() / 2));
        for (wide, pair) in pairs.iter_mut().zip(mask.chunks_exact(2)) {
            let Some(index) = pair.iter().find(|lane| lane.is_source()).map(|lane| lane.index()) else {
                *wide = pair[0].node().or(pair[1].node()).lane(0);
                continue;
            };
            let fits =
                |side: usize| pair[side] == pair[side].node().lane(index) && operands[side].unify(pair[side].node());
            ((index & (per / 2) != 0) == (half == 1) && (0..2).all(fits)).then_some(())?;
            *wide = problem.sources[0].lane(index / per * (per / 2) + index % (per / 2));
        }
        let operands = [operands[0].or(operands[1]), operands[1].or(operands[0])];
        let unpacked = self.interleave(mask.width, half, problem.bytes, operands)?;
        self.lower(&pairs.map(|_, lane| unpacked.lane(lane.index())))
    }

    /// Where the sources alternate in groups of some width. The groups are brought to one `half` of each section.
    pub(super) fn permute_then_unpack(&mut self, problem: &Problem, half: usize) -> Option<Node> {
        let (mask, per) = (&problem.mask, problem.mask.per(SECTION));
        // The bits in which the positions of each source agree, but not those of all.
        let (mut firsts, mut agreeing, mut differing) = (smallvec::SmallVec::<[(Node, usize); 8]>::new(), per - 1, 0);
        for (position, lane) in mask.iter().enumerate().filter(|(_, lane)| lane.is_defined()) {
            match firsts.iter().find(|first| first.0 == lane.node()) {
                Some(first) => agreeing &= !(first.1 ^ position),
                None => firsts.push((lane.node(), position)),
            }
            differing |= firsts[0].1 ^ position;
        }
        let group = 1 << (agreeing & differing).checked_ilog2()?;
        let mut moves = [(); 2].map(|()| Mask::undefined(mask.width, mask.len()));
        for (position, &lane) in mask.iter().enumerate() {
            let (section, inner) = (position & !(per - 1), position & (per - 1));
            let place = section + half * per / 2 + ((inner / 2) & !(group - 1)) + (inner & (group - 1));
            moves[usize::from(position & group != 0)][place] = lane;
        }
        let operands = [self.lower(&moves[0])?, self.lower(&moves[1])?];
        self.interleave(group * mask.width, half, problem.bytes, operands)
    }

    pub(super) fn permute_then_blend(&mut self, problem: &Problem) -> Option<Node> {
        let (mask, pair) = (&problem.mask, problem.pair().filter(|_| !problem.has_zeros)?);
        // Most processors that lack the blend lack it for all operands, and that is quicker to find out.
        let (cost, in_place) = (self.cost, mask.map(|position, lane| lane.node().lane(position)));
        self.direct(&in_place)?;
        self.cost = cost;
        let first = self.lower(&mask.keep(Lane::ANY, |_, lane| lane.node() == pair[0]))?;
        let second = self.lower(&mask.keep(Lane::ANY, |_, lane| lane.node() == pair[1]))?;
        self.direct(&mask.map(|position, lane| if lane.node() == pair[0] { first } else { second }.lane(position)))
    }

    /// Where no two lanes that are needed have the same place.
    pub(super) fn blend_then_permute(&mut self, problem: &Problem) -> Option<Node> {
        let mask = (problem.sources.len() == 2).then_some(&problem.mask)?;
        let mut blend = Mask::undefined(mask.width, mask.len());
        mask.taken().all(|(_, lane)| blend[lane.index()].unify(lane)).then_some(())?;
        problem.moves.then_some(())?;
        let blend = self.problem(&blend);
        let blended = self.direct_problem(&blend).or_else(|| self.clear_each_then_join(&blend))?;
        self.lower(&mask.map(|_, lane| blended.lane(lane.index())))
    }

    /// Where the lanes of each source lie in two doublewords of a section, one instruction has them all.
    fn collect_then_permute(&mut self, problem: &Problem) -> Option<Node> {
        let (mask, pair) = (&problem.mask.narrowed(4), problem.pair()?);
        let (per, mut used) = (mask.per(4), [0u32; 2]);
        mask.taken().for_each(|(_, lane)| used[usize::from(lane.node() == pair[1])] |= 1 << (lane.index() / per % 4));
        used.iter().all(|set| set.count_ones() <= 2).then_some(())?;
        let ends = used.map(|set| {
            let (low, high) = (set.trailing_zeros() as usize, set.ilog2() as usize);
            if low == high { [low & !1, low | 1] } else { [low, high] }
        });
        let collected = Mask::from_fn(4, 4, |at| pair[at / 2].lane(ends[at / 2][at % 2]));
        let collected = self.direct(&collected.tiled(problem.bytes))?;
        self.lower(&mask.map(|_, lane| {
            let (side, dword) = (usize::from(lane.node() == pair[1]), lane.index() / per);
            let place = dword & !3 | (2 * side) | usize::from(ends[side][0] != dword % 4);
            collected.lane(place * per + lane.index() % per)
        }))
    }

    /// Three doublewords from one source and one from the other.
    fn shuffle_floats_twice(&mut self, problem: &Problem) -> Option<Node> {
        let mut section = problem.section().filter(|section| section.width == 4)?.clone();
        let start = [0, 2].into_iter().find(|&at| !section[at].node().unify(section[at + 1].node()))?;
        let mixed = Mask::from_fn(4, 4, |at| if at % 2 == 0 { section[start + at / 2] } else { Lane::ANY });
        let mixed = self.direct(&mixed.tiled(problem.bytes))?;
        (section[start], section[start + 1]) = (mixed.lane(0), mixed.lane(2));
        self.direct(&section.tiled(problem.bytes))
    }

    /// Where all lanes of one source lie above those of the other.
    fn align_then_permute(&mut self, problem: &Problem) -> Option<Node> {
        let (mask, pair) = (&problem.mask, problem.pair().filter(|_| self.has(Features::SSSE3))?);
        let (per, mut used) = (mask.per(SECTION), [0u32; 2]);
        mask.taken().for_each(|(_, lane)| used[usize::from(lane.node() == pair[1])] |= 1 << (lane.index() % per));
        let upper = (0..2).find(|&side| used[side].trailing_zeros() > used[1 - side].ilog2())?;
        let start = used[upper].trailing_zeros() as usize;
        let aligned = self.step(PALIGNR_RMI, problem.bytes, [pair[1 - upper], pair[upper]], start * mask.width)?;
        self.lower(&mask.map(|_, lane| aligned.lane(lane.index() / per * per + (lane.index() + per - start) % per)))
    }

    pub(super) fn move_one_word(&mut self, problem: &Problem) -> Option<Node> {
        let mask = (problem.bytes == SECTION && problem.mask.width == 2).then_some(&problem.mask)?;
        let (base, position) = single::one_changed(mask, |_| true)?;
        let word = self.step(PEXTRW_RRI, SECTION, [mask[position].node()], mask[position].index())?;
        self.step(PINSRW_RMI, SECTION, [base, word], position)
    }

    pub(super) fn clear_each_then_join(&mut self, problem: &Problem) -> Option<Node> {
        let first = (problem.sources.len() == 2).then(|| problem.sources[0])?;
        self.join_cleared(problem, Self::lower, |_, lane| lane.node() == first)
    }

    /// Computes the lanes that are `chosen` and the others apart, each with zeros between them.
    pub(super) fn join_cleared(
        &mut self,
        problem: &Problem,
        lower: fn(&mut Self, &Mask) -> Option<Node>,
        chosen: impl Fn(usize, Lane) -> bool,
    ) -> Option<Node> {
        let mask = &problem.mask;
        mask.taken().any(|(position, lane)| !chosen(position, lane)).then_some(())?;
        let first = lower(self, &mask.keep(Lane::ZERO, &chosen))?;
        let second = lower(self, &mask.keep(Lane::ZERO, |position, lane| !chosen(position, lane)))?;
        self.either([POR_RM, ORPS_RM], problem.bytes, [first, second], 0)
    }

    /// Applies an `opcode` that combines each pair of lanes of two sources. `pairs` names the first of each pair.
    pub fn plan_horizontal(&mut self, opcode: crate::isa::Opcode, pairs: &Mask) -> Option<Node> {
        let (&[first, second], per) = (&pairs.sources()[..], pairs.per(SECTION)) else { return None };
        let reach = pairs.taken().fold(0, |all, (_, lane)| all | lane.index());
        (self.cost, self.limit) = (0, u32::MAX);
        let combined =
            self.step(opcode, ((reach + 1).next_power_of_two() * pairs.width).max(SECTION), [first, second], 0)?;
        let place = |lane: Lane| {
            lane.index() / per * per + usize::from(lane.node() == second) * per / 2 + lane.index() % per / 2
        };
        self.plan(&pairs.map(|_, lane| combined.lane(place(lane))), 2 * super::STEP).map(|(node, _)| node)
    }

    /// Where each source gives only its even or only its odd bytes or words.
    pub(super) fn pack_then_permute(&mut self, problem: &Problem) -> Option<Node> {
        let (mask, per) = (&problem.mask, problem.mask.per(SECTION));
        let sources = (mask.width <= 2).then(|| [problem.sources[0], problem.sources[problem.sources.len() - 1]])?;
        let (mut used, mut parities, mut indices) = ([0u64; 2], [0u8; 2], 0);
        for (_, lane) in mask.taken() {
            let side = usize::from(lane.node() != sources[0]);
            used[side] |= mask.bytes_of(lane.index());
            parities[side] |= 1 << (lane.index() & 1);
            indices |= lane.index() % per;
        }
        (!parities.contains(&3) && indices != 0).then_some(())?;

        // The upper half of each wide lane must extend the lower, so that nothing saturates.
        let width = mask.width;
        let is_extended = |side: usize, known: u64| parities[side] != 2 && used[side] << width & !known == 0;
        let known = sources.map(|source| self[source].known);
        let signs = known.map(|known| known.signs | known.zeros & known.zeros << 1);
        let is_signed = (0..2).all(|side| is_extended(side, signs[side])) || width == 2 && !self.has(Features::SSE4_1);
        let mut operands = sources;
        for side in 0..problem.sources.len() {
            let (source, bytes) = (sources[side], problem.bytes);
            operands[side] = match (is_signed, parities[side] == 2) {
                _ if is_extended(side, if is_signed { signs[side] } else { known[side].zeros }) => source,
                (false, false) => self.keep_bytes(source, bytes, used[side])?,
                (false, true) => self.step([PSRLW_RI, PSRLD_RI][width - 1], bytes, [source], 8 * width)?,
                (true, false) => {
                    let raised = self.step(PSLLD_RI, bytes, [source], 16)?;
                    self.step(PSRAD_RI, bytes, [raised], 16)?
                }
                (true, true) => self.step(PSRAD_RI, bytes, [source], 16)?,
            };
        }
        let has_zero_half = mask.iter().enumerate().any(|(at, &lane)| lane == Lane::ZERO && at % per >= per / 2);
        if problem.sources.len() == 1 {
            operands[1] = if has_zero_half { Node::ZERO } else { operands[0] };
        }
        let opcode = [[PACKUSWB_RM, PACKUSDW_RM], [PACKSSWB_RM, PACKSSDW_RM]][usize::from(is_signed)][width - 1];
        let packed = self.step(opcode, problem.bytes, operands, 0)?;
        let place = |side: usize, index: usize| index / per * per + side * per / 2 + index % per / 2;
        for (side, index) in (0..2).flat_map(|side| (0..mask.len()).step_by(2).map(move |index| (side, index))) {
            let wide = mask.bytes_of(index) | mask.bytes_of(index + 1);
            if wide & !self[operands[side]].known.zeros == 0 {
                self.entries[packed.index()].known.zeros |= mask.bytes_of(place(side, index));
            }
        }

        let rest = mask.map(|_, lane| packed.lane(place(usize::from(lane.node() != sources[0]), lane.index())));
        if problem.sources.len() == 2 {
            return self.lower(&rest);
        }
        let rest = self.problem(&rest);
        self.direct_problem(&rest).or_else(|| self.pack_then_permute(&rest))
    }
}
