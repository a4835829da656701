//! The masks that one instruction gives.

use super::{Kind, Lane, Mask, Node, Planner, Problem, SECTION, Strategy};
use crate::features::Features;
use crate::isa::Opcode::{self, *};

/// Both lists start with the cheapest, and end with those that need a constant.
const WITHIN_SECTIONS: &[Strategy] = &[
    Planner::insert,
    Planner::broadcast,
    Planner::extend,
    Planner::permute,
    Planner::clear_top,
    Planner::blend,
    |planner, problem| {
        problem.has_zeros.then(|| planner.shift(problem).or_else(|| planner.blend_by_constant(problem)))?
    },
    Planner::unpack,
    Planner::shift,
    Planner::permute_words,
    Planner::align,
    Planner::insert_single,
    Planner::shuffle_floats,
    Planner::move_sections,
    Planner::blend_by_constant,
    Planner::permute_by_constant,
    Planner::permute_anywhere,
];
const ACROSS_SECTIONS: &[Strategy] = &[
    Planner::broadcast,
    Planner::extend,
    Planner::move_sections,
    Planner::permute_quadwords,
    Planner::truncate,
    Planner::align,
    Planner::permute_anywhere,
];

/// The width of the narrow lanes, how many make a wide one, and the instructions that extend and truncate.
const RESIZES: [(usize, usize, Opcode, Opcode); 6] = [
    (1, 2, PMOVZXBW_RM, VPMOVWB_MR),
    (1, 4, PMOVZXBD_RM, VPMOVDB_MR),
    (1, 8, PMOVZXBQ_RM, VPMOVQB_MR),
    (2, 2, PMOVZXWD_RM, VPMOVDW_MR),
    (2, 4, PMOVZXWQ_RM, VPMOVQW_MR),
    (4, 2, PMOVZXDQ_RM, VPMOVQD_MR),
];

/// For each width, the low and the high form.
const UNPACKS: [[[Opcode; 2]; 2]; 4] = [
    [[PUNPCKLBW_RM; 2], [PUNPCKHBW_RM; 2]],
    [[PUNPCKLWD_RM; 2], [PUNPCKHWD_RM; 2]],
    [[PUNPCKLDQ_RM, UNPCKLPS_RM], [PUNPCKHDQ_RM, UNPCKHPS_RM]],
    [[PUNPCKLQDQ_RM, UNPCKLPD_RM], [PUNPCKHQDQ_RM, UNPCKHPD_RM]],
];

#[inline]
fn by_width<T: Copy>(choices: [T; 4], width: usize) -> T {
    choices[width.trailing_zeros() as usize]
}

/// If all lanes but one are in their place in one node: that node, and the position of the other lane.
pub(super) fn one_changed(mask: &Mask, may_change: impl Fn(Lane) -> bool) -> Option<(Node, usize)> {
    let mut defined = mask.iter().enumerate().filter(|(_, lane)| lane.is_defined());
    let is_kept = |base: Node, (position, lane): (usize, &Lane)| lane.accepts(base.lane(position));
    // The base has one of the first two lanes.
    [defined.next()?, defined.next()?].into_iter().find_map(|(_, lane)| {
        let mut changed = mask.iter().enumerate().filter(|&each| !is_kept(lane.node(), each));
        let (position, &new) = changed.next()?;
        (new.is_source() && may_change(new) && changed.next().is_none()).then_some((lane.node(), position))
    })
}

impl Planner {
    pub(super) fn single(&mut self, problem: &Problem) -> Option<Node> {
        let patterns = if problem.crosses { ACROSS_SECTIONS } else { WITHIN_SECTIONS };
        patterns.iter().find_map(|pattern| pattern(self, problem))
    }

    /// One lane from a general register or from memory.
    fn insert(&mut self, problem: &Problem) -> Option<Node> {
        let mask = &problem.mask;
        let is_scalar = |node: Node| matches!(self[node].kind, Kind::General(_) | Kind::Memory { .. });
        (problem.bytes == SECTION && problem.sources.iter().any(|&source| is_scalar(source))).then_some(())?;
        let (base, position) = one_changed(mask, |lane| is_scalar(lane.node()))?;
        let (mut scalar, start) = (mask[position].node(), mask[position].index() * mask.width);
        let width = mask.width;
        (base != scalar && width <= self[scalar].bytes.into()).then_some(())?;
        if self.is_memory(scalar) {
            scalar = self.part(scalar, start, width)?;
            match width {
                8 => return self.step([MOVLPS_RM, MOVHPS_RM][position], SECTION, [base, scalar], 0),
                4 if self.is_float => return self.step(INSERTPS_RMI, SECTION, [base, scalar], position << 4),
                _ => {}
            }
        } else if start != 0 {
            return None;
        }
        self.step(
            by_width([PINSRB_RMI, PINSRW_RMI, PINSRD_RMI, PINSRD_RMI], width),
            width.max(4),
            [base, scalar],
            position,
        )
    }

    fn broadcast(&mut self, problem: &Problem) -> Option<Node> {
        let (source, mask, bytes) = (problem.permuted()?, &problem.mask, problem.bytes);
        let (_, lane) = mask.taken().next()?;
        (self.has(Features::SSE3) && mask.iter().all(|each| each.accepts(lane))).then_some(())?;
        let (width, is_duplicate) = (mask.width, mask.len() == 2);
        let from_vector = by_width([VPBROADCASTB_RM, VPBROADCASTW_RM, VPBROADCASTD_RM, VPBROADCASTQ_RM], width);
        if let Some(part) = self.part(source, lane.index() * width, width) {
            let float = if is_duplicate { MOVDDUP_RM } else { VBROADCASTSD_RM };
            let float = by_width([from_vector, from_vector, VBROADCASTSS_RM, float], width);
            return self.either([from_vector, float], bytes, [part], 0);
        }
        (lane.index() == 0).then_some(())?;
        let from_general = by_width([VPBROADCASTB_RR, VPBROADCASTW_RR, VPBROADCASTD_RR, VPBROADCASTQ_RR], width);
        let float = if is_duplicate { MOVDDUP_RM } else { VBROADCASTSD_RR };
        let float = by_width([from_vector, from_vector, VBROADCASTSS_RR, float], width);
        (matches!(self[source].kind, Kind::General(_)) && width <= self[source].bytes.into())
            .then(|| self.step(from_general, bytes, [source], 0))
            .flatten()
            .or_else(|| self.step(if self.is_float { float } else { from_vector }, bytes, [source], 0))
    }

    /// How many narrow lanes make a wide one, if only the first of each is taken, and the instruction for that.
    pub(super) fn extension(mask: &Mask) -> Option<(usize, Opcode)> {
        let positions = mask.taken().fold(0, |all, (position, _)| all | position);
        let fits = |&&(width, factor, ..): &&(usize, usize, _, _)| width == mask.width && positions & (factor - 1) == 0;
        RESIZES.iter().rfind(fits).map(|&(_, factor, opcode, _)| (factor, opcode))
    }

    fn extend(&mut self, problem: &Problem) -> Option<Node> {
        let (mut source, mask) = (problem.only_source().filter(|_| self.has(Features::SSE4_1))?, &problem.mask);
        let (factor, opcode) = Self::extension(mask)?;
        let (first, lane) = mask.taken().next()?;
        let start = lane.index().checked_sub(first / factor)?;
        let mut wide_lanes = mask.iter().step_by(factor).enumerate();
        wide_lanes.all(|(position, lane)| lane.accepts(source.lane(start + position))).then_some(())?;
        if start != 0 {
            source = self.part(source, start * mask.width, problem.bytes / factor)?;
        }
        self.step(opcode, problem.bytes, [source], 0)
    }

    fn truncate(&mut self, problem: &Problem) -> Option<Node> {
        let (source, mask) = (problem.only_source().filter(|_| self.has(Features::AVX512F))?, &problem.mask);
        let &(.., opcode) = RESIZES.iter().find(|&&(width, factor, ..)| {
            let given = |at: usize| if at * factor < mask.len() { source.lane(at * factor) } else { Lane::ZERO };
            width == mask.width && mask.iter().enumerate().all(|(position, lane)| lane.accepts(given(position)))
        })?;
        self.step(opcode, problem.bytes, [source], 0)
    }

    fn permute(&mut self, problem: &Problem) -> Option<Node> {
        let (source, mask) = (problem.permuted().filter(|_| problem.mask.width >= 4)?, &problem.mask);
        match problem.section() {
            Some(section) => {
                let selector = Mask::selector(&section.narrowed(4), 2);
                self.either([PSHUFD_RMI, VPERMILPS_RMI], problem.bytes, [source], selector)
            }
            None if mask.width == 8 => self.step(VPERMILPD_RMI, problem.bytes, [source], Mask::selector(mask, 1)),
            None => None,
        }
    }

    fn permute_words(&mut self, problem: &Problem) -> Option<Node> {
        let (source, section) = (problem.permuted()?, problem.section()?);
        (section.width == 2 && !section.crosses(8)).then_some(())?;
        let is_kept = |half: usize| (4 * half..4 * half + 4).all(|at| section[at].accepts(source.lane(at)));
        let half = (0..2).find(|half| is_kept(1 - half))?;
        let selector = Mask::selector(&section[4 * half..][..4], 2);
        self.step([PSHUFLW_RMI, PSHUFHW_RMI][half], problem.bytes, [source], selector)
    }

    fn permute_quadwords(&mut self, problem: &Problem) -> Option<Node> {
        let source = problem.permuted().filter(|_| problem.mask.width == 8)?;
        self.either([VPERMQ_RMI, VPERMPD_RMI], problem.bytes, [source], Mask::selector(&problem.mask.repeated(32)?, 2))
    }

    /// A move of the low 8, 16 or 32 bytes, which clears the rest.
    fn clear_top(&mut self, problem: &Problem) -> Option<Node> {
        let (source, mask) = (problem.only_source().filter(|_| problem.has_zeros)?, &problem.mask);
        let kept = ((mask.taken().next_back()?.0 + 1).next_power_of_two() * mask.width).max(8);
        let given = |position: usize| if position < mask.per(kept) { source.lane(position) } else { Lane::ZERO };
        mask.iter().enumerate().all(|(position, lane)| lane.accepts(given(position))).then_some(())?;
        self.step(if kept == 8 { MOVQ_RM } else { MOVAPS_RM }, kept.max(SECTION), [source], 0)
    }

    /// The two nodes of a mask whose lanes stay in place. The second is the better one to read from memory.
    fn blended(&self, problem: &Problem) -> Option<[Node; 2]> {
        let [first, second] = problem.pair()?;
        let is_swapped = second != Node::ZERO && (self.is_memory(first) || self.is_constant(first));
        (!problem.moves).then_some(if is_swapped { [second, first] } else { [first, second] })
    }

    fn blend(&mut self, problem: &Problem) -> Option<Node> {
        let (pair, mask, bytes) = (self.blended(problem).filter(|_| !problem.has_zeros)?, &problem.mask, problem.bytes);
        let bits = |mask: &Mask, width: usize| {
            mask.narrowed(width).iter().rev().fold(0, |bits, lane| bits << 1 | usize::from(lane.node() == pair[1]))
        };
        match mask.width {
            1 => None,
            _ if !self.has(Features::SSE4_1) => {
                let operands = mask.bind_sides(|position| usize::from(position == 0)).filter(|_| mask.width >= 4)?;
                self.step(if mask.width == 4 { MOVSS_RR } else { MOVSD_RR }, bytes, operands, 0)
            }
            2 => self.step(PBLENDW_RMI, bytes, pair, bits(problem.section()?, 2)),
            _ if bytes == SECTION && !self.is_float && !self.has(Features::AVX2) => {
                self.step(PBLENDW_RMI, bytes, pair, bits(mask, 2))
            }
            _ => self.either([VPBLENDD_RRMI, BLENDPS_RMI], bytes, pair, bits(mask, 4)),
        }
    }

    fn blend_by_constant(&mut self, problem: &Problem) -> Option<Node> {
        let ([first, second], mask, bytes) = (self.blended(problem)?, &problem.mask, problem.bytes);
        if second == Node::ZERO {
            return self.keep_bytes(first, bytes, mask.bytes_where(|lane| lane.node() == first));
        }
        self.has(Features::AVX).then_some(())?;
        let choice = self.byte_mask(mask.bytes_where(|lane| lane.node() == second));
        self.step(VPTERNLOGQ_RRMI, bytes, [first, second, choice], 0xd8)
            .or_else(|| self.step(VPBLENDVB_RRMR, bytes, [first, second, choice], 0))
    }

    pub(super) fn keep_bytes(&mut self, source: Node, bytes: usize, kept: u64) -> Option<Node> {
        let mask = self.byte_mask(kept);
        let result = self.either([PAND_RM, ANDPS_RM], bytes, [source, mask], 0)?;
        self.entries[result.index()].known.zeros = !kept;
        Some(result)
    }

    /// Interleaves the lanes of the low or high `half` of each section.
    pub(super) fn interleave(&mut self, width: usize, half: usize, bytes: usize, operands: [Node; 2]) -> Option<Node> {
        self.either(by_width(UNPACKS, width)[half], bytes, operands, 0)
    }

    fn unpack(&mut self, problem: &Problem) -> Option<Node> {
        let section = problem.section()?;
        let half = usize::from(2 * section.taken().next()?.1.index() >= section.len());
        let operands = section.bind(|position| (position & 1, (half * section.len() + position) / 2))?;
        self.interleave(section.width, half, problem.bytes, operands)
    }

    fn shift(&mut self, problem: &Problem) -> Option<Node> {
        const SHIFTS: [(usize, [Opcode; 2]); 4] = [
            (2, [PSLLW_RI, PSRLW_RI]),
            (4, [PSLLD_RI, PSRLD_RI]),
            (8, [PSLLQ_RI, PSRLQ_RI]),
            (16, [PSLLDQ_RI, PSRLDQ_RI]),
        ];
        let (source, section) = (problem.only_source()?, problem.section()?);
        let (first, lane) = section.taken().next()?;
        let distance = lane.index().wrapping_sub(first);
        section.taken().all(|(position, lane)| lane.index() == position.wrapping_add(distance)).then_some(())?;
        let &(group, opcodes) = SHIFTS.iter().find(|&&(group, _)| {
            section.iter().enumerate().all(|(position, lane)| {
                let from = position.wrapping_add(distance);
                lane.accepts(if position ^ from < section.per(group) { source.lane(from) } else { Lane::ZERO })
            })
        })?;
        let amount = lane.index().abs_diff(first) * section.width * if group == SECTION { 1 } else { 8 };
        self.step(opcodes[usize::from(lane.index() > first)], problem.bytes, [source], amount)
    }

    /// The end of one operand, followed by the start of another.
    fn align(&mut self, problem: &Problem) -> Option<Node> {
        let mask = if problem.crosses { &problem.mask } else { problem.section()? };
        let ((first, lane), count) = (mask.taken().next().filter(|_| self.has(Features::SSSE3))?, mask.len());
        let start = lane.index().wrapping_sub(first) & (count - 1);
        let operands = mask.bind(|at| (usize::from(start + at < count), (start + at) & (count - 1)))?;
        match mask.width {
            4.. if problem.crosses => self.step(VALIGND_RRMI, problem.bytes, operands, start * mask.width / 4),
            _ if problem.crosses || self.is_float && mask.width == 8 => None,
            _ => self.step(PALIGNR_RMI, problem.bytes, operands, start * mask.width),
        }
    }

    /// Any one lane of 32 bits, and zeros.
    fn insert_single(&mut self, problem: &Problem) -> Option<Node> {
        let is_wanted = problem.mask.width == 4 && (self.is_float || problem.has_zeros);
        let mask = (is_wanted && problem.bytes == SECTION && self.has(Features::SSE4_1)).then_some(&problem.mask)?;
        let (base, (position, lane)) = problem.sources.iter().find_map(|&base| {
            let mut changed = mask.taken().filter(|&(position, lane)| lane != base.lane(position));
            Some((base, changed.next()?)).filter(|_| changed.next().is_none())
        })?;
        let zeros: usize = (0..4).map(|at| usize::from(mask[at] == Lane::ZERO) << at).sum();
        let lane = self.part(lane.node(), 4 * lane.index(), 4).map_or(lane, |part| part.lane(0));
        self.step(INSERTPS_RMI, SECTION, [base, lane.node()], lane.index() << 6 | position << 4 | zeros)
    }

    fn shuffle_floats(&mut self, problem: &Problem) -> Option<Node> {
        let mask = &problem.mask;
        match mask.width {
            8 => self.step(SHUFPD_RMI, problem.bytes, mask.bind_sides(|at| at & 1)?, Mask::selector(mask, 1)),
            4 => {
                let section = problem.section()?;
                self.step(SHUFPS_RMI, problem.bytes, section.bind_sides(|at| at / 2)?, Mask::selector(section, 2))
            }
            _ => None,
        }
    }

    /// Piece number `index` of `source`, whose pieces have `bytes`.
    pub(super) fn piece(&mut self, source: Node, index: usize, bytes: usize) -> Option<Node> {
        let whole = ((index + 1) * bytes).next_power_of_two();
        let opcodes = match bytes {
            SECTION => [VEXTRACTI128_MRI, VEXTRACTF128_MRI],
            _ => [VEXTRACTI64X4_MRI, VEXTRACTF64X4_MRI],
        };
        match self.part(source, index * bytes, bytes) {
            None if index == 0 => Some(source),
            None => self.either(opcodes, whole, [source], index),
            part => part,
        }
    }

    fn move_sections(&mut self, problem: &Problem) -> Option<Node> {
        (problem.bytes > SECTION && problem.mask.width == 8).then_some(())?;
        let (sections, bytes) = (problem.mask.at_width(SECTION)?, problem.bytes);
        let halves = if bytes == 64 { sections.at_width(32) } else { None };
        if let Some(result) = halves.iter().chain([&sections]).find_map(|pieces| self.move_piece(pieces)) {
            return Some(result);
        }
        if bytes == 64 {
            let (operands, selector) = (sections.bind_sides(|at| at / 2)?, Mask::selector(&sections, 2));
            return self.either([VSHUFI64X2_RRMI, VSHUFF64X2_RRMI], bytes, operands, selector);
        }
        if let Some(result) = self.permute_quadwords(problem) {
            return Some(result);
        }
        let operands = [problem.sources[0], *problem.sources.last()?];
        let field =
            |lane: Lane| if lane.is_source() { 2 * usize::from(lane.node() != operands[0]) + lane.index() } else { 8 };
        self.either([VPERM2I128_RRMI, VPERM2F128_RRMI], bytes, operands, field(sections[1]) << 4 | field(sections[0]))
    }

    /// Extracts, broadcasts or inserts a piece of 16 or 32 bytes.
    fn move_piece(&mut self, pieces: &Mask) -> Option<Node> {
        let (width, bytes, (_, first)) = (pieces.width, pieces.bytes(), pieces.taken().next()?);
        if first.index() != 0 && pieces[0] == first && pieces.taken().count() == 1 {
            return self.piece(first.node(), first.index(), width);
        }
        let (broadcasts, inserts) = match width {
            SECTION => ([VBROADCASTI128_RM, VBROADCASTF128_RM], [VINSERTI128_RRMI, VINSERTF128_RRMI]),
            _ => ([VBROADCASTI64X4_RM, VBROADCASTF64X4_RM], [VINSERTI64X4_RRMI, VINSERTF64X4_RRMI]),
        };
        if pieces.iter().all(|piece| piece.accepts(first))
            && let Some(part) = self.part(first.node(), first.index() * width, width)
        {
            return self.either(broadcasts, bytes, [part], 0);
        }
        let is_low = |piece: Lane| piece.index() == 0 || self.is_memory(piece.node());
        let (base, position) = one_changed(pieces, is_low).or_else(|| {
            let (position, piece) = pieces.taken().next_back()?;
            (is_low(piece) && pieces.iter().filter(|each| each.is_defined()).count() == 1)
                .then_some((piece.node(), position))
        })?;
        let piece = pieces[position];
        let inserted =
            self.part(piece.node(), piece.index() * width, width).or((piece.index() == 0).then_some(piece.node()))?;
        self.either(inserts, bytes, [base, inserted], position)
    }

    /// A constant that has `control` in the first byte of each lane.
    fn controls(&mut self, mask: &Mask, control: impl Fn(Lane) -> usize) -> Node {
        let mut bytes = [0; 64];
        mask.iter().enumerate().for_each(|(position, &lane)| bytes[position * mask.width] = control(lane) as u8);
        self.constant(bytes)
    }

    fn permute_by_constant(&mut self, problem: &Problem) -> Option<Node> {
        let (source, mask) = (problem.only_source().filter(|_| self.has(Features::SSSE3))?, &problem.mask);
        if mask.width == 4 && !problem.has_zeros {
            let controls = self.controls(mask, |lane| lane.index() & 3);
            return self.step(VPERMILPS_RRM, problem.bytes, [source, controls], 0);
        }
        let is_splat = !problem.has_zeros && mask.width == 1 && mask.iter().all(|lane| lane.index() == 0);
        let control = |lane: Lane| if lane.is_source() || is_splat { lane.index() & 15 } else { 0x80 };
        let controls = self.controls(&mask.narrowed(1), control);
        self.step(PSHUFB_RM, problem.bytes, [source, controls], 0)
    }

    fn permute_anywhere(&mut self, problem: &Problem) -> Option<Node> {
        let is_simple = problem.permuted().is_some() && problem.mask.width >= 4;
        self.has(if is_simple { Features::AVX2 } else { Features::AVX512F }).then_some(())?;
        let (mask, bytes) = (&problem.mask.narrowed(4), problem.bytes);
        if let Some(source) = problem.permuted() {
            let opcodes = [[VPERMB_RRM; 2], [VPERMW_RRM; 2], [VPERMD_RRM, VPERMPS_RRM]][mask.width / 2];
            let controls = self.controls(mask, Lane::index);
            return self.either(opcodes, bytes, [controls, source], 0);
        }
        let [mut first, mut second] = problem.pair()?;
        if self.is_memory(first) {
            (first, second) = (second, first);
        }
        let opcodes = [[VPERMT2B_RRM; 2], [VPERMT2W_RRM; 2], [VPERMT2D_RRM, VPERMT2PS_RRM]][mask.width / 2];
        let controls = self.controls(mask, |lane| lane.index() + if lane.node() == second { mask.len() } else { 0 });
        self.either(opcodes, bytes, [first, controls, second], 0)
    }
}
