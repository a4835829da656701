//! Joins block parameters with their arguments where they are never live together. The values of such a web share a
//! stack slot and prefer one register.

use lowr_ir::Span;

use super::liveness::{Interval, Liveness};
use crate::mir::{MFunction, NO_RECIPE, VReg};

/// Joining stops after this many steps for each instruction.
const STEPS_PER_INSTRUCTION: usize = 32;

#[derive(Default)]
pub struct Webs {
    leaders: Vec<VReg>,
    /// For a leader, a span of `intervals`.
    spans: Vec<Span>,
    intervals: Vec<Interval>,
    /// For a leader, what covers the extents of all members. It is empty if none are joined.
    extents: Vec<Interval>,
    /// Frequency, parameter, argument.
    copies: Vec<(f32, VReg, VReg)>,
}

impl Webs {
    /// The value that stands for the web of `vreg`.
    #[inline]
    pub fn of(&self, vreg: VReg) -> VReg {
        self.leaders[vreg.index()]
    }

    /// Covers every point at which the slot of `web` may be in use. A scratch slot is no web.
    pub fn extent(&self, liveness: &Liveness, web: VReg) -> Option<Interval> {
        self.extents.get(web.index()).or(liveness.lives.get(web.index()).map(|life| &life.extent)).copied()
    }

    #[inline(never)]
    pub fn compute(&mut self, function: &MFunction, liveness: &Liveness) {
        self.leaders.clear();
        self.extents.clear();
        self.leaders.extend((0..function.vregs.len()).map(VReg::new));
        if liveness.intervals.is_empty() || function.frame.returns_twice {
            return;
        }
        self.intervals.clone_from(&liveness.intervals);
        self.spans.clear();
        self.spans.extend(liveness.lives.iter().map(|life| life.intervals));
        self.collect_copies(function);

        let limit = self.intervals.len() + 100_000 + STEPS_PER_INSTRUCTION * function.insts.len();
        let mut steps = 0;
        for index in 0..self.copies.len() {
            let (_, param, arg) = self.copies[index];
            let (param, arg) = (self.find(param), self.find(arg));
            if param != arg && steps < limit {
                steps += self.try_join(param, arg);
            }
        }
        self.extents.extend(liveness.lives.iter().map(|life| life.extent));
        for index in 0..self.copies.len() {
            let (_, param, arg) = self.copies[index];
            for member in [param, arg] {
                let leader = self.find(member);
                self.leaders[member.index()] = leader;
                self.extents[leader.index()].cover(liveness.lives[member.index()].extent);
            }
        }
    }

    /// The most frequent come first.
    fn collect_copies(&mut self, function: &MFunction) {
        self.copies.clear();
        for edge in &function.edges {
            let params = (function.blocks[edge.target as usize].params.start..).map(VReg);
            for (param, &arg) in params.zip(&function.args[edge.args.range()]) {
                let info = function.vregs[arg.index()];
                let is_tracked = !self.spans[param.index()].is_empty() && !self.spans[arg.index()].is_empty();
                if is_tracked && info.recipe == NO_RECIPE && info.class == function.class(param) {
                    self.copies.push((function.edge_frequency(edge), param, arg));
                }
            }
        }
        self.copies.sort_unstable_by_key(|&(frequency, param, arg)| {
            u128::from(!frequency.to_bits()) << 64 | u128::from(param.0) << 32 | u128::from(arg.0)
        });
    }

    fn find(&mut self, mut vreg: VReg) -> VReg {
        while self.of(vreg) != vreg {
            self.leaders[vreg.index()] = self.of(self.of(vreg));
            vreg = self.of(vreg);
        }
        vreg
    }

    /// Returns the steps taken. The longer list moves to the end of `intervals`, where only its tail need change.
    fn try_join(&mut self, leader: VReg, other: VReg) -> usize {
        let (mut long, mut short) = (self.spans[leader.index()], self.spans[other.index()]);
        if long.len() < short.len() {
            std::mem::swap(&mut long, &mut short);
        }
        let start = self.intervals.len();
        let first = self.intervals[short.start as usize].first;
        let kept = self.intervals[long.range()].partition_point(|interval| interval.last + 1 < first);
        let mut tail = Span::new(long.start as usize + kept, long.end as usize);
        let mut steps = 0;
        while !tail.is_empty() || !short.is_empty() {
            let first_of =
                |span: Span| if span.is_empty() { u32::MAX } else { self.intervals[span.start as usize].first };
            let earlier = if first_of(tail) < first_of(short) { &mut tail } else { &mut short };
            let next = self.intervals[earlier.start as usize];
            (earlier.start, steps) = (earlier.start + 1, steps + 1);
            match self.intervals[start..].last_mut() {
                Some(open) if next.first <= open.last => {
                    self.intervals.truncate(start);
                    return steps;
                }
                Some(open) if next.first == open.last + 1 => open.last = next.last,
                _ => self.intervals.push(next),
            }
        }
        let mut joined = long.start as usize;
        if long.end as usize == start {
            self.intervals.drain(joined + kept..start);
        } else {
            self.intervals.extend_from_within(joined..joined + kept);
            self.intervals[start..].rotate_right(kept);
            (joined, steps) = (start, steps + kept);
        }
        self.spans[leader.index()] = Span::new(joined, self.intervals.len());
        self.leaders[other.index()] = leader;
        steps
    }
}
