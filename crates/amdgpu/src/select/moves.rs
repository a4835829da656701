//! Operations that only rearrange parts, and halves of parts.

use lowr_ir::{Inst, Op, Value};

use super::Selector;
use super::words::Half;
use crate::mir::{Part, Parts, piece};

/// How many moves a lane is followed through.
const DEEPEST_TRACE: u32 = 8;

impl Half {
    const UNDEF: Self = Self { of: Part::Undef, is_high: false };

    pub fn both(of: Part) -> [Self; 2] {
        [false, true].map(|is_high| Self { of, is_high })
    }
}

impl Selector<'_> {
    pub fn select_move(&mut self, inst: &Inst) -> Parts {
        let (x, width, step) = (inst.args[0], self.width(inst.ty), inst.ty.bits() as usize / 32);
        match inst.op {
            Op::Bitcast => self.parts(x),
            Op::Freeze => {
                let parts = self.parts(x);
                self.map(parts, |_, part| if part == Part::Undef { Part::ZERO } else { part })
            }
            Op::Extract => match self.lane_index(x, inst.args[1]) {
                None => self.build(width, |_, _| Part::Undef),
                Some(lane) if step == 0 => {
                    let half = self.half_at(x, lane);
                    let part = self.unpack(half);
                    self.code.list([part])
                }
                Some(lane) => piece(self.parts(x), lane * step, step),
            },
            _ if step == 0 => self.build(width, |cx, index| {
                if let [Some((source, lane)), Some(next)] = [0, 1].map(|side| cx.source_of(inst, 2 * index + side))
                    && lane % 2 == 0
                    && next == (source, lane + 1)
                {
                    let parts = cx.parts(source);
                    return cx.code.part(parts, lane / 2);
                }
                let [low, high] = [0, 1].map(|side| cx.half_from(inst, 2 * index + side, 0));
                cx.pack(low, high)
            }),
            _ => self.build(width, |cx, index| match cx.source_of(inst, index / step) {
                Some((source, lane)) => {
                    let parts = cx.parts(source);
                    cx.code.part(parts, lane * step + index % step)
                }
                None => Part::Undef,
            }),
        }
    }

    fn lane_index(&self, vector: Value, index: Value) -> Option<usize> {
        self.function
            .constant(index)
            .filter(|&lane| lane < self.function.ty(vector).lanes().into())
            .map(|lane| lane as usize)
    }

    /// The value and the lane that a lane of a move comes from.
    pub fn source_of(&self, inst: &Inst, lane: usize) -> Option<(Value, usize)> {
        let [x, y, z] = inst.args;
        Some(match inst.op {
            Op::Splat => (x, 0),
            Op::BuildVector => (*self.function.operands(inst).get(lane)?, 0),
            Op::Insert if self.lane_index(x, z) == Some(lane) => (y, 0),
            Op::Insert => (x, lane),
            Op::Extract => (x, self.lane_index(x, y)?),
            _ => {
                let (index, count) = (
                    usize::try_from(*self.function.shuffle_mask(inst).get(lane)?).ok()?,
                    self.function.ty(x).lanes() as usize,
                );
                (inst.args[index / count], index % count)
            }
        })
    }

    fn half_from(&mut self, inst: &Inst, lane: usize, depth: u32) -> Half {
        self.source_of(inst, lane).map_or(Half::UNDEF, |(source, lane)| self.trace_half(source, lane, depth + 1))
    }

    fn trace_half(&mut self, value: Value, lane: usize, depth: u32) -> Half {
        let inst = self.look(value);
        match inst.op {
            Op::Splat | Op::BuildVector | Op::Insert | Op::Shuffle | Op::Extract
                if depth < DEEPEST_TRACE && inst.ty.bits() == 16 =>
            {
                self.half_from(&inst, lane, depth)
            }
            Op::Bitcast if depth < DEEPEST_TRACE => self.trace_half(inst.args[0], lane, depth + 1),
            _ => {
                let parts = self.parts(value);
                match self.code.part(parts, lane / 2) {
                    Part::Const(bits) => {
                        Half { of: Part::Const((bits >> (16 * (lane % 2))) as i16 as u32), is_high: false }
                    }
                    Part::Undef => Half::UNDEF,
                    of if inst.ty.total_bits() == 16 => self.as_half(of),
                    of => Half { of, is_high: lane % 2 == 1 },
                }
            }
        }
    }

    /// Where the 16 bits of this number within a value first came from.
    pub fn half_at(&mut self, value: Value, lane: usize) -> Half {
        self.trace_half(value, lane, 0)
    }

    /// The two lanes of a value, in one part unless they come from one.
    pub fn lanes_of(&mut self, value: Value) -> [Half; 2] {
        match [0, 1].map(|lane| self.half_at(value, lane)) {
            [low, high] if low.of == high.of || low.of == Part::Undef || high.of == Part::Undef => [low, high],
            _ => Half::both(self.low(value)),
        }
    }
}
