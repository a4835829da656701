//! Values that grow by a fixed amount in each trip of a loop.

use lowr_ir::{Type, Value};

const MOST_TERMS: usize = 4;

/// A multiple of a value that does not change in the loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Term {
    pub value: Value,
    pub times: i64,
}

/// `terms + offset + trip * stride * factor`, modulo the width of `ty`, where the first trip is number 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Affine {
    pub ty: Type,
    pub stride: i64,
    /// `NONE` stands for 1.
    pub factor: Value,
    pub offset: i64,
    /// Sorted, with the unused ones last.
    terms: [Term; MOST_TERMS],
}

impl Affine {
    pub fn constant(ty: Type, offset: i64) -> Self {
        Self { ty, offset, ..Self::default() }
    }

    pub fn multiple(ty: Type, value: Value, times: i64) -> Self {
        let mut multiple = Self::constant(ty, 0);
        if times != 0 {
            multiple.terms[0] = Term { value, times };
        }
        multiple
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms[..self.terms.iter().take_while(|term| term.value.is_some()).count()]
    }

    pub fn with_offset(&self, offset: i64) -> Self {
        Self { offset, ..*self }
    }

    pub fn with_step(&self, stride: i64, factor: Value) -> Self {
        Self { stride, factor, ..*self }
    }

    /// The value in the first trip.
    pub fn start(&self) -> Self {
        self.with_step(0, Value::NONE)
    }

    /// What each trip adds.
    pub fn step(&self) -> Self {
        match self.factor {
            Value::NONE => Self::constant(self.ty, self.stride),
            factor => Self::multiple(self.ty, factor, self.stride),
        }
    }

    /// What grows alike, from zero.
    pub fn growth(&self) -> Self {
        Self::constant(self.ty, 0).with_step(self.stride, self.factor)
    }

    pub fn differs_by_constant(&self, other: &Self) -> bool {
        self.with_offset(other.offset) == *other
    }

    pub fn scaled(&self, times: i64) -> Option<Self> {
        Self::constant(self.ty, 0).plus(self, times)
    }

    /// `self + other * times`, if it has this form.
    pub fn plus(&self, other: &Self, times: i64) -> Option<Self> {
        if self.stride != 0 && other.stride != 0 && self.factor != other.factor {
            return None;
        }
        let add = |own: i64, others: i64| self.ty.sign_extend(own.wrapping_add(others.wrapping_mul(times)) as u64);
        let mut sum = Self::constant(self.ty, add(self.offset, other.offset));
        sum.stride = add(self.stride, other.stride);
        if sum.stride != 0 {
            sum.factor = self.factor.min(other.factor);
        }
        let (mut left, mut right, mut count) = (self.terms().iter().peekable(), other.terms().iter().peekable(), 0);
        while let Some(value) = left.peek().into_iter().chain(right.peek()).map(|term| term.value).min() {
            let [own, others] = [&mut left, &mut right]
                .map(|terms| terms.next_if(|term| term.value == value).map_or(0, |term| term.times));
            if add(own, others) != 0 {
                *sum.terms.get_mut(count)? = Term { value, times: add(own, others) };
                count += 1;
            }
        }
        Some(sum)
    }

    /// The `times` and the invariant `rest` for which `self` is `unit * times + rest`.
    pub fn in_terms_of(&self, unit: &Self) -> Option<(i64, Self)> {
        if self.ty != unit.ty || self.factor != unit.factor || self.stride.checked_rem(unit.stride)? != 0 {
            return None;
        }
        let times = self.stride / unit.stride;
        Some((times, self.plus(unit, times.wrapping_neg())?))
    }
}
