//! The strategies for permuting the words and bytes of one section without `pshufb`.

use super::{Lane, Mask, Node, Planner, Problem, SECTION, Strategy};
use crate::isa::Opcode::*;

const WORDS: &[Strategy] = &[
    |planner, problem| planner.words_by_halves(&problem.mask, false),
    Planner::pair_words,
    Planner::unpack_then_permute,
    Planner::move_one_word,
    Planner::rotate_by_shifts,
    |planner, problem| planner.words_by_halves(&problem.mask, true),
    |planner, problem| planner.rebalance_words(problem, [0, 2, 1, 3]),
    |planner, problem| planner.rebalance_words(problem, [0, 3, 2, 1]),
    Planner::stay_or_cross,
];
const BYTES: &[Strategy] = &[
    Planner::unpack_then_permute,
    Planner::pack_then_permute,
    Planner::rotate_by_shifts,
    Planner::swap_bytes_then_permute,
    Planner::bytes_as_words,
];

pub(super) fn strategies(problem: &Problem) -> &'static [Strategy] {
    match problem.mask.width {
        1 => BYTES,
        2 => WORDS,
        _ => &[],
    }
}

/// A bit for each word that one half of the result needs.
fn needed_words(mask: &Mask, half: usize) -> u32 {
    mask[4 * half..][..4].iter().filter(|lane| lane.is_source()).fold(0, |set, lane| set | 1 << lane.index())
}

fn members(set: u32) -> impl Iterator<Item = usize> {
    (0..8).filter(move |member| set >> member & 1 != 0)
}

/// Two doublewords of `words` that hold all the `needed` ones; those of `half` itself if they will do.
fn covering_pair(words: &Mask, needed: u32, half: usize) -> Option<[usize; 2]> {
    let held = |dword: usize| {
        words[2 * dword..][..2].iter().filter(|lane| lane.is_source()).fold(0, |set, lane| set | 1 << lane.index())
    };
    let pairs = [[2 * half, 2 * half + 1], [0, 1], [2, 3], [0, 2], [0, 3], [1, 2], [1, 3]];
    pairs.into_iter().find(|pair| needed & !(held(pair[0]) | held(pair[1])) == 0)
}

impl Planner {
    /// Permutes words that stay in their halves.
    fn within_halves(&mut self, mask: &Mask) -> Option<Node> {
        self.direct(mask).or_else(|| {
            let source = mask.taken().next()?.1.node();
            let low = self.direct(&Mask::from_fn(2, 8, |at| if at < 4 { mask[at] } else { source.lane(at) }))?;
            self.direct(&mask.map(|at, lane| low.lane(if at < 4 { at } else { lane.index() })))
        })
    }

    /// Brings to each half the two doublewords that it needs, and then orders the words. If it `may_group`, it first
    /// puts words together that go to the same half.
    fn words_by_halves(&mut self, mask: &Mask, may_group: bool) -> Option<Node> {
        let (source, needed) = (mask.taken().next()?.1.node(), [0, 1].map(|half| needed_words(mask, half)));
        let choices: &[[bool; 2]] = if may_group { &[[true, false], [false, true], [true; 2]] } else { &[[false; 2]] };
        let (words, pairs) = choices.iter().find_map(|is_grouped| {
            let mut words = Mask::from_fn(2, 8, |at| source.lane(at));
            for half in (0..2).filter(|&half| is_grouped[half]) {
                let [mut few, mut more] = needed.map(|set| set & 15 << (4 * half));
                if few.count_ones() > more.count_ones() {
                    (few, more) = (more, few);
                }
                let (start, rest) =
                    if more.count_ones() <= 2 { (2, more) } else { (few.count_ones() as usize, more & !few) };
                let placed = (0..).zip(members(few)).chain((start..).zip(members(rest)));
                placed.for_each(|(at, word)| words[4 * half + at] = source.lane(word));
            }
            let pairs = [covering_pair(&words, needed[0], 0)?, covering_pair(&words, needed[1], 1)?];
            Some((words, pairs))
        })?;
        let grouped = self.within_halves(&words)?;
        let brought = self.direct(&Mask::from_fn(4, 4, |at| grouped.lane(pairs[at / 2][at % 2])))?;
        self.within_halves(&mask.map(|position, lane| {
            let holds = |at: &usize| words[2 * pairs[at / 4][at / 2 % 2] + at % 2] == lane;
            let mut places = std::iter::once(position).chain(position & 4..(position & 4) + 4);
            brought.lane(places.find(holds).expect("the pair covers the half"))
        }))
    }

    /// Makes each doubleword of the result in the half that has its words, and then moves it.
    fn pair_words(&mut self, problem: &Problem) -> Option<Node> {
        let (mut words, mut dwords) = (Mask::undefined(2, 8), Mask::undefined(4, 4));
        for (dword, pair) in dwords.iter_mut().zip(problem.mask.chunks_exact(2)) {
            let Some(first) = pair.iter().find(|lane| lane.is_source()) else { continue };
            pair.iter().all(|lane| !lane.is_source() || lane.index() / 4 == first.index() / 4).then_some(())?;
            let fits = |slot: &usize| (0..2).all(|at| { words[2 * slot + at] }.unify(pair[at]));
            let slot = [first.index() / 2, (first.index() / 2) ^ 1].into_iter().find(fits)?;
            (0..2).for_each(|at| _ = words[2 * slot + at].unify(pair[at]));
            *dword = first.node().lane(slot);
        }
        let paired = self.within_halves(&words)?;
        self.direct(&dwords.map(|_, lane| paired.lane(lane.index())))
    }

    /// Where a half needs three words of one half and one of the other, exchanging doublewords may even that out.
    /// Each `order` is its own inverse.
    fn rebalance_words(&mut self, problem: &Problem, order: [usize; 4]) -> Option<Node> {
        let exchanged = self.direct(&Mask::from_fn(4, 4, |at| problem.sources[0].lane(order[at])))?;
        let rest = problem.mask.map(|_, lane| exchanged.lane(2 * order[lane.index() / 2] + lane.index() % 2));
        self.words_by_halves(&rest, true)
    }

    /// The words that stay in their half and those that do not are each easy to place.
    fn stay_or_cross(&mut self, problem: &Problem) -> Option<Node> {
        let stays = |position: usize, lane: Lane| position ^ lane.index() < 4;
        let lower = |planner: &mut Self, mask: &Mask| {
            let words = mask.keep(Lane::ANY, |_, lane| lane.is_source());
            let placed = planner.words_by_halves(&words, false)?;
            planner.direct(&mask.map(|position, _| placed.lane(position)))
        };
        self.join_cleared(problem, lower, stays)
    }

    fn rotate_by_shifts(&mut self, problem: &Problem) -> Option<Node> {
        self.join_cleared(problem, Self::direct, |position, lane| lane.index() > position)
    }

    fn swap_bytes_then_permute(&mut self, problem: &Problem) -> Option<Node> {
        let words = problem.mask.map(|_, lane| lane.node().lane(lane.index() ^ 1)).at_width(2)?;
        let raised = self.step(PSLLW_RI, SECTION, [problem.sources[0]], 8)?;
        let lowered = self.step(PSRLW_RI, SECTION, [problem.sources[0]], 8)?;
        let swapped = self.step(POR_RM, SECTION, [raised, lowered], 0)?;
        self.lower(&words.map(|_, lane| swapped.lane(lane.index())))
    }

    /// Extends the bytes to words, shuffles those and packs them.
    fn bytes_as_words(&mut self, problem: &Problem) -> Option<Node> {
        let (mask, mut words) = (&problem.mask, [Node::ANY; 2]);
        for half in (0..2).filter(|&half| mask.taken().any(|(_, lane)| lane.index() / 8 == half)) {
            words[half] = self.interleave(1, half, SECTION, [problem.sources[0], Node::ZERO])?;
        }
        let mut halves = [Node::ANY; 2];
        for half in (0..2).filter(|&half| mask[8 * half..][..8].iter().any(|lane| lane.is_source())) {
            let mut wide = mask.slice(8 * half, 8).map(|_, lane| words[lane.index() / 8].lane(lane.index() % 8));
            wide.width = 2;
            halves[half] = self.lower(&wide)?;
        }
        self.step(PACKUSWB_RM, SECTION, [halves[0].or(halves[1]), halves[1].or(halves[0])], 0)
    }
}
