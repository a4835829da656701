//! The strategies for lanes that leave their section.

use super::{Lane, Mask, Node, Planner, Problem, SECTION, Strategy};

pub(super) const STRATEGIES: &[Strategy] = &[
    Planner::lower_then_clear_top,
    Planner::compact_then_extend,
    Planner::lower_then_repeat,
    |planner, problem| has_idle_top(problem).then(|| planner.split(problem))?,
    |planner, problem| {
        planner.sections_then_shuffle(problem, |mask, at| (at ^ mask[at].index() < mask.per(SECTION)).then_some(0))
    },
    |planner, problem| planner.shuffle_then_chunks(problem, 16),
    |planner, problem| planner.shuffle_then_chunks(problem, 8),
    |planner, problem| planner.chunks_then_shuffle(problem, 8),
    |planner, problem| planner.sections_then_shuffle(problem, |mask, at| (mask.width == 8).then_some(at & 1)),
    Planner::shuffle_whole_then_sections,
    Planner::permute_then_blend,
    Planner::blend_then_permute,
    Planner::pack_then_permute,
    |planner, problem| planner.shuffle_then_chunks(problem, 4),
    |planner, problem| planner.chunks_then_shuffle(problem, 4),
    Planner::lower_then_clear,
    |planner, problem| (!has_idle_top(problem)).then(|| planner.split(problem))?,
];

/// Whether the upper half is undefined, so that narrower instructions are likely to do.
fn has_idle_top(problem: &Problem) -> bool {
    !problem.mask[problem.mask.len() / 2..].iter().any(|lane| lane.is_defined())
}

impl Planner {
    fn compact_then_extend(&mut self, problem: &Problem) -> Option<Node> {
        let (mask, (factor, opcode)) = (&problem.mask, Self::extension(&problem.mask)?);
        let compact = self.direct(&Mask::from_fn(mask.width, mask.len() / factor, |at| mask[at * factor]))?;
        self.step(opcode, problem.bytes, [compact], 0)
    }

    /// Where the result is copies of its first lanes.
    fn lower_then_repeat(&mut self, problem: &Problem) -> Option<Node> {
        let (mask, mut period) = (&problem.mask, problem.mask.clone());
        while period.len() > 1 {
            let (mut half, count) = (period.slice(0, period.len() / 2), period.len() / 2);
            if !half.iter_mut().zip(&period[count..]).all(|(lane, &upper)| lane.unify(upper)) {
                break;
            }
            period = half;
        }
        (period.taken().count() < mask.taken().count()).then_some(())?;
        let first = self.lower(&period)?;
        let copies =
            |first: Node, count: usize, period: usize| Mask::from_fn(mask.width, count, |at| first.lane(at % period));
        self.direct(&copies(first, mask.len(), period.len())).or_else(|| {
            let per = (period.bytes() < SECTION).then(|| mask.per(SECTION))?;
            let section = self.lower(&copies(first, per, period.len()))?;
            self.direct(&copies(section, mask.len(), per))
        })
    }

    /// Where each section of the result needs at most two of the sources'. `side` may say in which of two
    /// vectors a lane is brought.
    fn sections_then_shuffle(&mut self, problem: &Problem, side: fn(&Mask, usize) -> Option<usize>) -> Option<Node> {
        let (mask, per) = (&problem.mask, problem.mask.per(SECTION));
        let section_of = |lane: Lane| lane.node().lane(lane.index() / per);
        let mut brought = [(); 2].map(|()| Mask::undefined(SECTION, problem.bytes / SECTION));
        let mut sides = [0; 64];
        for is_stated in [true, false] {
            for (position, lane) in mask.taken().filter(|&(position, _)| side(mask, position).is_some() == is_stated) {
                let first = side(mask, position).unwrap_or(0);
                let fits = |&side: &usize| brought[side][position / per].unify(section_of(lane));
                sides[position] = [first, 1 - first].into_iter().find(fits)? as u8;
            }
        }
        let nodes = [self.direct(&brought[0])?, self.direct(&brought[1])?];
        self.lower(
            &mask.map(|position, lane| {
                nodes[usize::from(sides[position])].lane(position / per * per + lane.index() % per)
            }),
        )
    }

    /// Brings chunks of `bytes` of each source to the sections that need them.
    fn chunks_then_shuffle(&mut self, problem: &Problem, bytes: usize) -> Option<Node> {
        let (mask, slots) = (&problem.mask, SECTION / bytes);
        let (per, mut rest) = ((mask.width < bytes || bytes == 8).then(|| mask.per(bytes))?, mask.clone());
        for &source in &problem.sources {
            let own = mask.keep(Lane::ANY, |_, lane| lane.node() == source);
            if !own.crosses(SECTION) {
                continue;
            }
            let (mut chunks, mut places) = (Mask::undefined(bytes, problem.bytes / bytes), own.clone());
            for (position, lane) in own.taken() {
                let start = position / (per * slots) * slots;
                let slot = (start..start + slots).find(|&slot| chunks[slot].unify(source.lane(lane.index() / per)))?;
                places[position] = source.lane(slot * per + lane.index() % per);
            }
            let brought = self.direct(&chunks)?;
            places.taken().for_each(|(position, lane)| rest[position] = brought.lane(lane.index()));
        }
        self.lower(&rest)
    }

    /// Makes each chunk of `bytes` in the section that has its lanes, and then moves it.
    fn shuffle_then_chunks(&mut self, problem: &Problem, bytes: usize) -> Option<Node> {
        let (mask, slots) = (&problem.mask, SECTION / bytes);
        let per = (mask.width <= bytes).then(|| mask.per(bytes))?;
        let (mut made, mut chunks) =
            (Mask::undefined(mask.width, mask.len()), Mask::undefined(bytes, mask.len() / per));
        for (chunk, lanes) in chunks.iter_mut().zip(mask.chunks_exact(per)) {
            let Some(first) = lanes.iter().find(|lane| lane.is_source()) else {
                *chunk = if lanes.contains(&Lane::ZERO) { Lane::ZERO } else { Lane::ANY };
                continue;
            };
            let section = first.index() / (per * slots);
            lanes.iter().all(|lane| !lane.is_source() || lane.index() / (per * slots) == section).then_some(())?;
            let fits = |slot: &usize| lanes.iter().zip(&made[slot * per..]).all(|(&lane, &held)| { held }.unify(lane));
            let slot = (section * slots..(section + 1) * slots).find(fits)?;
            lanes.iter().zip(&mut made[slot * per..]).for_each(|(&lane, held)| _ = held.unify(lane));
            *chunk = first.node().lane(slot);
        }
        let shuffled = self.lower(&made)?;
        self.direct(&chunks.map(|_, chunk| shuffled.lane(chunk.index())))
    }

    /// Where each of two sections of the result needs the same one of all sources. Each is made as if all sections were
    /// wanted, since other shuffles of the same sources mostly do want those.
    pub(super) fn shuffle_whole_then_sections(&mut self, problem: &Problem) -> Option<Node> {
        let (mask, per) = ((problem.bytes == 2 * SECTION).then_some(&problem.mask)?, problem.mask.per(SECTION));
        let mut sections = Mask::undefined(SECTION, 2);
        let parts = [0, per].map(|start| mask.slice(start, per));
        let origins =
            [0, 1].map(|side| parts[side].taken().fold(0u8, |set, (_, lane)| set | 1 << (lane.index() / per)));
        origins.iter().all(|set| set.is_power_of_two()).then_some(())?;
        for side in 0..2 {
            let whole = parts[side].map(|_, lane| lane.node().lane(lane.index() % per)).tiled(problem.bytes);
            sections[side] = self.lower(&whole)?.lane(origins[side].ilog2() as usize);
        }
        self.direct(&sections)
    }

    /// Computes each half from halves of the sources.
    pub(super) fn split(&mut self, problem: &Problem) -> Option<Node> {
        let (mask, count) = ((problem.bytes > SECTION).then_some(&problem.mask)?, problem.mask.len() / 2);
        let (mut joined, mut pieces) = (mask.clone(), smallvec::SmallVec::<[(Lane, Node); 16]>::new());
        for start in [0, count] {
            let mut half = mask.slice(start, count);
            let node = half.iter().fold(Node::ANY, |node, lane| node.or(lane.node()));
            if half.iter().zip(start..).all(|(lane, position)| lane.accepts(node.lane(position))) {
                continue;
            }
            for lane in half.iter_mut().filter(|lane| lane.is_source()) {
                let wanted = lane.node().lane(lane.index() / count);
                let mut piece = pieces.iter().find(|(known, _)| *known == wanted).map_or(Node::ANY, |known| known.1);
                if piece == Node::ANY {
                    piece = match self.is_constant(lane.node()) {
                        true => self.fold_constants(&Mask::from_fn(problem.bytes / 2, 1, |_| wanted)),
                        false => self.piece(lane.node(), wanted.index(), problem.bytes / 2)?,
                    };
                    pieces.push((wanted, piece));
                }
                *lane = piece.lane(lane.index() % count);
            }
            let computed = self.lower(&half)?;
            joined[start..][..count].iter_mut().enumerate().for_each(|(at, lane)| *lane = computed.lane(at));
        }
        self.direct(&joined)
    }
}
