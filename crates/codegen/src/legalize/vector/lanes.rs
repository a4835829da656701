//! Makes a vector of any type from lanes of others. Splitting, padding, joining and shuffling all come to this.

use lowr_ir::{Inst, Op, Span, Type, Value};
use smallvec::SmallVec;

use crate::legalize::policy::Step;
use crate::legalize::rewriter::{Form, Values};
use crate::legalize::{High, Rewriter, is_mask};

/// A vector and one of its lanes, or a scalar and zero. `Value::NONE` stands for any bits. A lane of a scalable vector
/// is here a run of `vscale` elements.
pub type Lane = (Value, u32);
type Lanes = SmallVec<[Lane; 16]>;

const UNDEFINED: Lane = (Value::NONE, 0);

impl Rewriter<'_> {
    /// Finds the part in which a lane lies.
    pub fn locate(&self, (mut value, mut lane): Lane) -> Lane {
        if value.is_none() || lane >= self.ty(value).lanes() {
            return UNDEFINED;
        }
        while let Form::Lanes { parts, skip } = self.form(value) {
            let parts = &self.state.parts[parts.range()];
            let length = self.ty(parts[0]).lanes();
            (value, lane) = (parts[((lane + skip) / length) as usize], (lane + skip) % length);
        }
        if self.look(value).op == Op::Undef { UNDEFINED } else { (value, lane) }
    }

    pub fn element(&mut self, vector: Value, lane: u32) -> Value {
        if self.ty(vector).is_scalable() {
            return self.unsupported(self.ty(vector).element(), format!("taking apart {}", self.ty(vector)));
        }
        let (ty, (part, lane)) = (self.ty(vector).element(), self.locate((vector, lane)));
        if part.is_none() {
            return self.undef(ty);
        }
        let inst = self.look(part);
        match (self.form(part), inst.op) {
            _ if !inst.ty.is_vector() => part,
            (Form::Wide(wide, high), _) => {
                let element = self.element(wide, lane);
                self.truncate(element, ty, high)
            }
            (_, Op::Const | Op::ConstWords) => {
                self.constant_by(ty, |cx, _, index| cx.constant_word(part, lane as usize, index))
            }
            (_, Op::Splat) => inst.args[0],
            (_, Op::BuildVector) => self.function.operands(&inst)[lane as usize],
            _ => {
                let index = self.constant(Type::I32, lane.into());
                self.build(Inst::new(Op::Extract, ty, [part, index]))
            }
        }
    }

    pub fn elements(&mut self, vector: Value) -> Values {
        (0..self.ty(vector).lanes()).map(|lane| self.element(vector, lane)).collect()
    }

    /// `count` lanes from `start` on. Those beyond the end hold any bits.
    pub fn slice(&mut self, vector: Value, start: u32, count: u32) -> Value {
        let (from, ty) = (self.ty(vector), self.ty(vector).with_lanes(count));
        match self.form(vector) {
            _ if ty == from && start == 0 => vector,
            _ if ty.is_scalable()
                && let Some(slice) = self.slice_of_formula(vector, start, ty) =>
            {
                slice
            }
            Form::Whole if self.look(vector).op == Op::Splat && !ty.is_scalable() && self.is_register(ty) => {
                self.cast(Op::Splat, self.look(vector).args[0], ty)
            }
            Form::Wide(wide, high) => {
                let slice = self.slice(wide, start, count);
                self.truncate(slice, ty, high)
            }
            Form::Lanes { parts, skip: 0 }
                if self.ty(self.state.parts[parts.start as usize]) == ty && start.is_multiple_of(count) =>
            {
                self.state.parts[(parts.start + start / count) as usize]
            }
            _ if start + count <= from.lanes()
                && self.carrier(ty).lanes() > count
                && !self.is_constant(vector)
                && !self.is_widened(ty) =>
            {
                let parts = Span::append(&mut self.state.parts, [vector]);
                self.composite(ty, Form::Lanes { parts, skip: start })
            }
            _ => self.assemble(ty, (start..start + count).map(|lane| (vector, lane))),
        }
    }

    /// The vector in slices of `count` lanes.
    pub fn pieces(&mut self, vector: Value, count: u32) -> Values {
        (0..self.ty(vector).lanes()).step_by(count as usize).map(|start| self.slice(vector, start, count)).collect()
    }

    /// The register in whose first lanes a short vector lies.
    pub fn padded(&mut self, vector: Value) -> Value {
        let lanes = self.carrier(self.ty(vector)).lanes();
        self.slice(vector, 0, lanes)
    }

    /// The first lanes of the vectors or scalars, which have one type. Those beyond their end hold any bits.
    pub fn join_pieces(&mut self, ty: Type, pieces: &[Value]) -> Value {
        let piece = self.ty(pieces[0]);
        let is_laid_out =
            self.layout(ty) == if piece.is_vector() { Step::Lanes(piece.lanes()) } else { Step::Scalarize };
        if is_laid_out && pieces.len() as u32 == ty.lanes().div_ceil(piece.lanes()) && !self.is_widened(ty) {
            return self.concatenation(ty, pieces);
        }
        // Joining neighbours keeps each step a plain concatenation.
        if piece.is_vector()
            && pieces.len() > 2
            && pieces.len() as u32 * piece.lanes() == ty.lanes()
            && self.is_register(piece)
            && self.is_register(ty)
        {
            let pairs: Values =
                pieces.chunks(2).map(|pair| self.join_pieces(ty.with_lanes(2 * piece.lanes()), pair)).collect();
            return self.join_pieces(ty, &pairs);
        }
        let lane = |lane: u32| {
            pieces.get((lane / piece.lanes()) as usize).map_or(UNDEFINED, |&part| (part, lane % piece.lanes()))
        };
        self.assemble(ty, (0..ty.lanes()).map(lane))
    }

    fn concatenation(&mut self, ty: Type, pieces: &[Value]) -> Value {
        let parts = Span::append(&mut self.state.parts, pieces.iter().copied());
        self.composite(ty, Form::Lanes { parts, skip: 0 })
    }

    /// Replaces one lane of a vector that no register holds, and leaves the other parts as they are.
    pub(super) fn with_lane(&mut self, vector: Value, lane: u32, element: Value) -> Value {
        let ty = self.ty(vector);
        if let Form::Lanes { parts, skip: 0 } = self.form(vector) {
            let mut parts = Values::from_slice(&self.state.parts[parts.range()]);
            let piece = self.ty(parts[0]);
            let (part, index) =
                (&mut parts[(lane / piece.lanes()) as usize], self.constant(Type::I32, (lane % piece.lanes()).into()));
            *part = if piece.is_vector() { self.op(Op::Insert, [*part, element, index]) } else { element };
            return self.concatenation(ty, &parts);
        }
        self.assemble(ty, (0..ty.lanes()).map(|each| if each == lane { (element, 0) } else { (vector, each) }))
    }

    pub fn splat(&mut self, element: Value, ty: Type) -> Value {
        if ty.is_scalable() {
            return match self.small(element) {
                Some(bits) => self.constant(ty, bits),
                None => self.cast(Op::Splat, element, ty),
            };
        }
        self.assemble(ty, (0..ty.lanes()).map(|_| (element, 0)))
    }

    pub fn build_vector(&mut self, ty: Type, elements: &[Value]) -> Value {
        self.assemble(ty, elements.iter().map(|&element| (element, 0)))
    }

    /// The vector that has these lanes, and any bits in those that are missing at the end.
    pub fn assemble(&mut self, ty: Type, lanes: impl IntoIterator<Item = Lane>) -> Value {
        let mut lanes: Lanes = lanes.into_iter().map(|lane| self.locate(lane)).collect();
        lanes.resize(ty.lanes() as usize, UNDEFINED);
        let defined = || lanes.iter().enumerate().filter(|(_, lane)| lane.0.is_some());
        let Some((_, &(first, _))) = defined().next() else { return self.undef(ty) };
        if self.ty(first) == ty && defined().all(|(index, &lane)| lane == (first, index as u32)) {
            return first;
        }
        let is_uniform = || defined().all(|(_, lane)| self.small(lane.0) == self.small(first));
        if defined().all(|(_, lane)| self.is_constant(lane.0)) && (!ty.is_scalable() || is_uniform()) {
            return self.constant_lanes(ty, &lanes);
        }
        if self.is_widened(ty) {
            return self.assemble_widened(ty, lanes);
        }
        let pieces: Values = match self.layout(ty) {
            Step::Legal => return self.assemble_register(ty, lanes),
            Step::Lanes(count) => lanes
                .chunks(count as usize)
                .map(|chunk| self.assemble(ty.with_lanes(count), chunk.iter().copied()))
                .collect(),
            Step::Scalarize => self.scalars(ty, &lanes),
            _ => return self.unsupported(ty, format!("values of type {ty}")),
        };
        self.concatenation(ty, &pieces)
    }

    fn scalars(&mut self, ty: Type, lanes: &[Lane]) -> Values {
        lanes
            .iter()
            .map(|&(part, lane)| if part.is_none() { self.undef(ty.element()) } else { self.element(part, lane) })
            .collect()
    }

    /// The lanes that are constants. The others repeat one of them, so that a splat stays one.
    fn constant_lanes(&mut self, ty: Type, lanes: &[Lane]) -> Value {
        let is_constant = |cx: &Self, lane: &Lane| lane.0.is_some() && cx.is_constant(lane.0);
        let filler = *lanes.iter().find(|lane| is_constant(self, lane)).expect("a lane is constant");
        self.constant_by(ty, |cx, lane, index| {
            let (part, lane) = if is_constant(cx, &lanes[lane]) { lanes[lane] } else { filler };
            cx.constant_word(part, lane as usize, index)
        })
    }

    /// Keeps the width in which the first widened source is held.
    fn assemble_widened(&mut self, ty: Type, mut lanes: Lanes) -> Value {
        let held = |&(part, _): &Lane| match part.is_some().then(|| self.form(part)) {
            Some(Form::Wide(wide, _)) if self.ty(wide).is_vector() => Some(self.ty(wide).bits()),
            _ => None,
        };
        let bits = lanes.iter().find_map(held).unwrap_or_else(|| self.carrier(ty).bits());
        let high = if is_mask(ty) { High::SIGN } else { High::ANY };
        let mut widened = rustc_hash::FxHashMap::default();
        for (part, _) in lanes.iter_mut().filter(|lane| lane.0.is_some()) {
            *part =
                *widened.entry(*part).or_insert_with(|| self.resize(*part, self.ty(*part).with_int_bits(bits), high));
        }
        let wide = self.assemble(ty.with_int_bits(bits), lanes);
        self.truncate(wide, ty, high)
    }

    /// Shuffles the vectors together, two at a time, and then inserts the scalars.
    fn assemble_register(&mut self, ty: Type, mut lanes: Lanes) -> Value {
        let is_variable_vector = |cx: &Self, part: Value| {
            part.is_some() && (ty.is_scalable() || cx.ty(part).is_vector() && !cx.is_constant(part))
        };
        let mut sources = distinct(lanes.iter().map(|lane| lane.0).filter(|&part| is_variable_vector(self, part)));
        if !ty.is_scalable() && (sources.is_empty() || sources.len() > (lanes.len() / 2).max(2)) {
            return self.build_register(ty, &lanes);
        }
        if !ty.is_scalable() && lanes.iter().any(|lane| lane.0.is_some() && self.is_constant(lane.0)) {
            let constants = self.constant_lanes(ty, &lanes);
            let is_splat = self.small(constants).is_some();
            for (index, lane) in
                lanes.iter_mut().enumerate().filter(|(_, lane)| lane.0.is_some() && self.is_constant(lane.0))
            {
                *lane = (
                    constants,
                    if is_splat && self.ty(lane.0).is_vector() { lane.1 % ty.lanes() } else { index as u32 },
                );
            }
            sources.push(constants);
        }
        let mut result = sources[0];
        if sources.len() == 1 {
            result = self.shuffle_into_place(ty, [result, Value::NONE], &mut lanes);
        }
        for &next in &sources[1..] {
            let mut pair = [result, next];
            if self.ty(result) != self.ty(next) {
                pair = pair.map(|source| self.shuffle_into_place(ty, [source, Value::NONE], &mut lanes));
            }
            result = self.shuffle_into_place(ty, pair, &mut lanes);
        }
        let shuffled = result;
        for (index, &(scalar, _)) in lanes.iter().enumerate().filter(|(_, lane)| lane.0.is_some() && lane.0 != shuffled)
        {
            let index = self.constant(Type::I32, index as u64);
            result = self.op(Op::Insert, [result, scalar, index]);
        }
        result
    }

    fn build_register(&mut self, ty: Type, lanes: &[Lane]) -> Value {
        let elements = self.scalars(ty, lanes);
        let mut defined = elements.iter().zip(lanes).filter(|(_, lane)| lane.0.is_some()).map(|(&element, _)| element);
        let first = defined.next().expect("a lane is defined");
        if lanes[1..].iter().all(|lane| lane.0.is_none()) {
            let (empty, zero) = (self.undef(ty), self.constant(Type::I32, 0));
            return self.op(Op::Insert, [empty, first, zero]);
        }
        if defined.all(|element| element == first) {
            return self.cast(Op::Splat, first, ty);
        }
        let list = self.function.push_list(elements);
        self.build(Inst::new(Op::BuildVector, ty, []).with_list(list))
    }

    /// Moves the lanes that come from the pair to where they belong, and notes that they now come from the result.
    fn shuffle_into_place(&mut self, ty: Type, pair: [Value; 2], lanes: &mut [Lane]) -> Value {
        let from = self.ty(pair[0]);
        let side = |lane: &Lane| pair.iter().position(|&source| source.is_some() && source == lane.0);
        let mask: SmallVec<[i32; 64]> = lanes
            .iter()
            .map(|lane| side(lane).map_or(-1, |side| (side as u32 * from.lanes() + lane.1) as i32))
            .collect();
        if from == ty && mask.iter().enumerate().all(|(index, &lane)| lane < 0 || lane == index as i32) {
            return pair[0];
        }
        let second = if pair[1].is_none() { self.undef(from) } else { pair[1] };
        let mask = self.intern_mask(&mask);
        let result = self.build(Inst::new(Op::Shuffle, ty, [pair[0], second]).with_imm(mask.pack()));
        lanes
            .iter_mut()
            .enumerate()
            .filter(|(_, lane)| side(lane).is_some())
            .for_each(|(index, lane)| *lane = (result, index as u32));
        result
    }
}

/// In the order in which they first occur. There are no more than one register has lanes.
fn distinct(values: impl Iterator<Item = Value>) -> Values {
    values.fold(Values::new(), |mut seen, value| {
        if !seen.contains(&value) {
            seen.push(value);
        }
        seen
    })
}
