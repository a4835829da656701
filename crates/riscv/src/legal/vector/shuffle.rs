//! Shuffles as slides, merges, narrowing and widening, and last as gathers. The selector takes only the shuffle that
//! changes the length of a vector and leaves its lanes where they are.

use lowr_codegen::legalize::{Lane, Rewriter, is_mask, move_as_data};
use lowr_ir::Op::*;
use lowr_ir::{Inst, Span, Type, Value};
use smallvec::SmallVec;

use crate::features::Features;

/// What it costs to make a mask, and to keep a tail: each takes a `vsetvli` as well.
const MASK_COST: usize = 2;
const TAIL_COST: usize = 2;
/// Slides must be no dearer than a gather with its indices.
const MOST_SLIDES: usize = 5;
/// So many are no dearer than any other way.
const FEW_SLIDES: usize = 2;

/// A lane of the result, and where it comes from.
#[derive(Clone, Copy)]
struct Pick {
    place: u32,
    source: Value,
    lane: u32,
}

impl Pick {
    fn motion(&self) -> (Value, i64) {
        (self.source, i64::from(self.lane) - i64::from(self.place))
    }
}

struct Shuffler<'a, 'b> {
    cx: &'a mut Rewriter<'b>,
    /// Those of the defined lanes, in order.
    picks: &'a [Pick],
    from: Type,
    ty: Type,
    /// The longer of the two types, in which the work is done.
    work: Type,
    elen: u32,
}

pub fn lower(cx: &mut Rewriter, inst: &Inst, features: Features) -> Option<Value> {
    let (from, ty) = (cx.ty(inst.args[0]), inst.ty);
    if !cx.is_register(from) || !cx.is_register(ty) {
        return None;
    }
    let pick = |(place, &index): (u32, &i32)| {
        let index = u32::try_from(index).ok()?;
        let source = inst.args[(index / from.lanes()) as usize];
        match cx.look(source).op {
            Undef => None,
            Const | Splat if place < from.lanes() => Some(Pick { place, source, lane: place }),
            _ => Some(Pick { place, source, lane: index % from.lanes() }),
        }
    };
    let picks: SmallVec<[Pick; 32]> = (0..).zip(cx.function.shuffle_mask(inst)).filter_map(pick).collect();
    let Some(first) = picks.first() else { return Some(cx.undef(ty)) };
    if picks.iter().all(|pick| pick.motion() == (first.source, 0)) {
        return Some(resized(cx, first.source, ty));
    }
    let work = ty.with_lanes(ty.lanes().max(from.lanes()));
    let mut shuffler = Shuffler { cx, picks: &picks, from, ty, work, elen: features.elen() };
    if is_mask(ty) {
        return shuffler.mask_bytes().or_else(|| move_as_data(cx, inst));
    }
    let value = if ty.is_scalable() { shuffler.by_runs(usize::MAX)? } else { shuffler.fixed() };
    Some(resized(cx, value, ty))
}

fn resized(cx: &mut Rewriter, mut source: Value, ty: Type) -> Value {
    let inst = cx.look(source);
    if inst.op == Shuffle && inst.ty.lanes() >= ty.lanes().min(cx.ty(inst.args[0]).lanes()) {
        source = inst.args[0];
    }
    let from = cx.ty(source);
    match inst.op {
        _ if from == ty => return source,
        Const | Undef => return cx.build(Inst { ty, ..inst }),
        Splat => return cx.cast(Splat, inst.args[0], ty),
        _ => {}
    }
    let lanes = (0..ty.lanes()).map(|lane| if lane < from.lanes() { lane as i32 } else { -1 });
    let (mask, empty) = (Span::append(&mut cx.function.pools.masks, lanes), cx.undef(from));
    cx.emit(Inst::new(Shuffle, ty, [source, empty]).with_imm(mask.pack()))
}

impl Shuffler<'_, '_> {
    fn fixed(&mut self) -> Value {
        let by_masks = self.cost_of_masks();
        let by_runs = |this: &mut Self| this.by_runs(by_masks.unwrap_or(MOST_SLIDES));
        let regrouped = self.broadcast().or_else(|| self.deinterleave()).or_else(|| self.by_runs(FEW_SLIDES));
        let simple = regrouped.or_else(|| self.interleave()).or_else(|| by_runs(self));
        simple.unwrap_or_else(|| if by_masks.is_some() { self.by_masks() } else { self.gather() })
    }

    /// Masks that move in whole bytes.
    fn mask_bytes(&mut self) -> Option<Value> {
        let [from, ty] = [self.from, self.ty].map(|mask| mask.with_int_bits(8).with_lanes(mask.lanes().div_ceil(8)));
        let mut bytes: Vec<Lane> = vec![(Value::NONE, 0); ty.lanes() as usize];
        for pick in self.picks {
            let (byte, wanted) = (&mut bytes[pick.place as usize / 8], (pick.source, pick.lane / 8));
            if pick.place % 8 != pick.lane % 8 || byte.0.is_some() && *byte != wanted {
                return None;
            }
            *byte = wanted;
        }
        let mut viewed = (Value::NONE, Value::NONE);
        for (source, _) in bytes.iter_mut().filter(|byte| byte.0.is_some()) {
            if viewed.0 != *source {
                let padded = resized(self.cx, *source, self.from.with_lanes(8 * from.lanes()));
                viewed = (*source, self.cx.bitcast(padded, from));
            }
            *source = viewed.1;
        }
        let moved = self.cx.assemble(ty, bytes);
        let mask = self.cx.bitcast(moved, self.ty.with_lanes(8 * ty.lanes()));
        Some(resized(self.cx, mask, self.ty))
    }

    fn broadcast(&mut self) -> Option<Value> {
        let Pick { source, lane, .. } = self.picks[0];
        if self.picks.len() == 1 || self.picks.iter().any(|pick| (pick.source, pick.lane) != (source, lane)) {
            return None;
        }
        let asked = self.cx.origin(source);
        let scalar = match asked.op {
            Insert if self.cx.small(asked.args[2]) == Some(lane.into()) => asked.args[1],
            BuildVector | Const | ConstWords | Splat => self.cx.element(source, lane),
            _ => return None,
        };
        Some(self.cx.splat(scalar, self.ty))
    }

    /// The source, with each lane `distance` places lower.
    fn slid(&mut self, (source, distance): (Value, i64)) -> Value {
        let (source, empty) = (resized(self.cx, source, self.work), self.cx.undef(self.work));
        let count = self.cx.lanes_before(self.work, distance.unsigned_abs() as u32);
        if distance < 0 {
            self.cx.op(Append, [empty, source, count])
        } else {
            self.cx.op(Splice, [source, empty, count])
        }
    }

    /// Slides each run of lanes over a source that keeps its place, if that costs no more than `budget`.
    fn by_runs(&mut self, budget: usize) -> Option<Value> {
        let base = self.picks.iter().rev().find(|pick| pick.lane == pick.place);
        let (base_motion, base_end) = base.map_or((None, 0), |pick| (Some(pick.motion()), pick.place));
        let runs =
            || self.picks.chunk_by(|a, b| a.motion() == b.motion()).filter(|run| Some(run[0].motion()) != base_motion);
        let cost = |run: &[Pick]| {
            1 + usize::from(run[0].lane != 0 && run[0].place != 0) + if run[0].place < base_end { TAIL_COST } else { 0 }
        };
        if runs().map(cost).sum::<usize>() > budget {
            return None;
        }
        let mut result = match base_motion {
            Some(motion) => self.slid(motion),
            None => self.cx.undef(self.work),
        };
        for run in runs() {
            let is_first = run[0].place == self.picks[0].place;
            let moved = if is_first {
                self.slid(run[0].motion())
            } else {
                let start = self.cx.lanes_before(self.work, run[0].place);
                let operands = [result, self.slid((run[0].source, run[0].lane.into())), start];
                self.cx.op(Append, operands)
            };
            result = if run[0].place < base_end {
                let end = self.cx.lanes_before(self.work, run[run.len() - 1].place + 1);
                let is_new = self.cx.cast(FirstLanes, end, self.work.as_bool());
                self.cx.select(is_new, moved, result)
            } else {
                moved
            };
        }
        Some(result)
    }

    /// The two motions, the shorter first, if there are no others.
    fn motions(&self) -> Option<[(Value, i64); 2]> {
        let first = self.picks[0].motion();
        let mut others = self.picks.iter().map(Pick::motion).filter(|&motion| motion != first);
        let second = others.next().filter(|&second| others.all(|motion| motion == second))?;
        Some(if second.1 == 0 { [second, first] } else { [first, second] })
    }

    fn cost_of_masks(&self) -> Option<usize> {
        self.motions().map(|[first, _]| MASK_COST + 1 + usize::from(first.1 != 0))
    }

    /// Enables the lanes for which `wanted` holds.
    fn mask(&mut self, wanted: impl Fn(&Pick) -> bool) -> Value {
        let mut bits = vec![0; self.work.lanes() as usize];
        self.picks.iter().for_each(|pick| bits[pick.place as usize] = wanted(pick).into());
        self.cx.constant_by(self.work.as_bool(), |_, lane, _| bits[lane])
    }

    fn by_masks(&mut self) -> Value {
        let [first, second] = self.motions().expect("the cost is known");
        let (kept, moved, mask) = (self.slid(first), self.slid(second), self.mask(|pick| pick.motion() == second));
        self.cx.select(mask, moved, kept)
    }

    /// Every second to eighth lane of one source, and then maybe of the other.
    fn deinterleave(&mut self) -> Option<Value> {
        let (&[first, second, ..], &last) = (self.picks, self.picks.last()?) else { return None };
        let length = self.from.lanes();
        let index = |pick: &Pick| pick.lane + if pick.source == first.source { 0 } else { length };
        let factor = index(&second).checked_sub(index(&first))? / (second.place - first.place);
        let start = first.lane.checked_sub(factor * first.place).filter(|&start| start < factor)?;
        let count = (length / factor).min(self.ty.lanes());
        let is_loaded =
            last.source == first.source && self.cx.look(first.source).op == Load && count * factor == length;
        let narrows = factor.is_power_of_two() && factor * self.ty.bits() <= self.elen;
        let is_covered = if last.source == first.source { last.place < count } else { count * factor == length };
        if !(2..=8).contains(&factor)
            || !(narrows || is_loaded)
            || !is_covered
            || self.picks.iter().any(|pick| index(pick) != start + factor * pick.place)
        {
            return None;
        }
        let (cx, part) = (&mut *self.cx, self.ty.vector(count));
        let mut lanes_of = |source: Value| {
            let groups = resized(cx, source, part.vector(count * factor));
            if is_loaded || factor == 2 {
                return cx.build(Inst::new(Deinterleave, part, [groups]).with_imm(start.into()));
            }
            let wide = cx.bitcast(groups, part.with_int_bits(factor * part.bits()));
            let lowered = cx.op_with(LShr, wide, start * part.bits());
            let bits = cx.cast(Trunc, lowered, part.as_int());
            cx.bitcast(bits, part)
        };
        let low = lanes_of(first.source);
        if last.source == first.source {
            return Some(low);
        }
        let [low, high] = [low, lanes_of(last.source)].map(|half| resized(cx, half, self.ty));
        let count = cx.lanes_before(self.ty, count);
        Some(cx.op(Append, [low, high, count]))
    }

    /// Two runs of lanes, taken in turn.
    fn interleave(&mut self) -> Option<Value> {
        let (half, mut starts) = (self.ty.lanes().div_ceil(2), [None; 2]);
        for pick in self.picks {
            let start = (pick.source, pick.lane.checked_sub(pick.place / 2)?);
            if *starts[pick.place as usize % 2].get_or_insert(start) != start || 2 * self.ty.bits() > self.elen {
                return None;
            }
        }
        let parts = starts.map(|start| match start {
            Some((source, lane)) => self.cx.slice(source, lane, half),
            None => self.cx.undef(self.ty.vector(half)),
        });
        let list = self.cx.function.push_list(parts);
        Some(self.cx.build(Inst::new(Interleave, self.ty.vector(2 * half), []).with_list(list)))
    }

    /// One vector of indices serves both sources.
    fn gather(&mut self) -> Value {
        let (picks, work) = (self.picks, self.work);
        let sources = [
            picks[0].source,
            picks.iter().map(|pick| pick.source).find(|&each| each != picks[0].source).unwrap_or(Value::NONE),
        ];
        let stays = sources.map(|source| picks.iter().all(|pick| pick.source != source || pick.lane == pick.place));
        let is_still = |source: Value| stays[usize::from(source != sources[0])];
        let moving: SmallVec<[Pick; 32]> = picks.iter().copied().filter(|pick| !is_still(pick.source)).collect();
        let (first, last) = (moving[0], moving[moving.len() - 1]);
        let slope = (i64::from(last.lane) - i64::from(first.lane)) / i64::from(last.place - first.place).max(1);
        let on_line = |place: u32| i64::from(first.lane) + slope * (i64::from(place) - i64::from(first.place));
        let is_line = moving.iter().all(|pick| on_line(pick.place) == pick.lane.into());
        let mut indices: Vec<u64> =
            (0..work.lanes()).map(|place| if is_line { on_line(place) as u64 } else { 0 }).collect();
        moving.iter().for_each(|pick| indices[pick.place as usize] = pick.lane.into());
        let is_own_width = if work.bits() == 8 { work.lanes() <= 256 } else { is_line };
        let numbers = work.with_int_bits(if is_own_width { work.bits() } else { 16 });
        if !self.cx.is_register(numbers) {
            let mut lanes = vec![(Value::NONE, 0); self.ty.lanes() as usize];
            picks.iter().for_each(|pick| lanes[pick.place as usize] = (self.cx.element(pick.source, pick.lane), 0));
            return self.cx.assemble(self.ty, lanes);
        }
        let indices = self.cx.constant_by(numbers, |_, lane, _| indices[lane]);
        let mut gathered = |source: Value| {
            let padded = resized(self.cx, source, work);
            if is_still(source) { padded } else { self.cx.permute(padded, indices) }
        };
        let Some(other) = picks.iter().find(|pick| pick.source != first.source) else { return gathered(first.source) };
        let (kept, moved, mask) =
            (gathered(other.source), gathered(first.source), self.mask(|pick| pick.source == first.source));
        self.cx.select(mask, moved, kept)
    }
}
