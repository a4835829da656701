//! Constants of any width and length.

use lowr_ir::eval::fold_int;
use lowr_ir::{Inst, Op, Traits, Type, Value};
use num_bigint::BigUint;
use smallvec::SmallVec;

use super::Rewriter;

/// The part of the number with ones in its `count` low bits that lies in word `index`.
fn ones_in_word(count: u32, index: usize) -> u64 {
    match (count as usize).saturating_sub(64 * index) {
        64.. => u64::MAX,
        count => (1 << count) - 1,
    }
}

impl Rewriter<'_> {
    pub fn undef(&mut self, ty: Type) -> Value {
        if ty.is_void() { Value::NONE } else { self.floating(Inst::new(Op::Undef, ty, [])) }
    }

    pub fn constant(&mut self, ty: Type, value: u64) -> Value {
        self.floating(Inst::constant(ty, value))
    }

    pub fn signed_constant(&mut self, ty: Type, value: i64) -> Value {
        if ty.bits() <= 64 || value >= 0 {
            return self.constant(ty, value as u64);
        }
        self.constant_by(ty, |_, _, word| if word == 0 { value as u64 } else { u64::MAX })
    }

    pub fn wide_constant(&mut self, ty: Type, value: u128) -> Value {
        self.splat_by(ty, |word| if word < 2 { (value >> (64 * word)) as u64 } else { 0 })
    }

    /// The low bits of a number.
    pub(super) fn number(&mut self, ty: Type, number: &BigUint) -> Value {
        let words: SmallVec<[u64; 4]> = number.iter_u64_digits().collect();
        self.splat_by(ty, |index| words.get(index).copied().unwrap_or(0))
    }

    /// The unsigned number that every lane of a constant holds.
    pub(super) fn uniform_number(&self, constant: Value) -> Option<BigUint> {
        let inst = self.look(constant);
        if inst.op != Op::ConstWords {
            return self.small(constant).map(BigUint::from);
        }
        let mut lanes = self.function.pools.words[inst.span().range()].chunks(inst.ty.lane_words());
        let first = lanes.next().filter(|&first| lanes.all(|lane| lane == first))?;
        Some(BigUint::new(first.iter().flat_map(|&word| [word as u32, (word >> 32) as u32]).collect()))
    }

    /// The number whose `count` low bits are set.
    pub fn ones(&mut self, ty: Type, count: u32) -> Value {
        self.splat_by(ty, |word| ones_in_word(count, word))
    }

    /// The number with one bit set.
    pub fn bit(&mut self, ty: Type, position: u32) -> Value {
        self.splat_by(ty, |word| ones_in_word(position + 1, word) ^ ones_in_word(position, word))
    }

    /// The least signed number.
    pub fn lowest(&mut self, ty: Type) -> Value {
        self.bit(ty, ty.bits() - 1)
    }

    /// The greatest signed number.
    pub fn highest(&mut self, ty: Type) -> Value {
        self.ones(ty, ty.bits() - 1)
    }

    fn splat_by(&mut self, ty: Type, word: impl Fn(usize) -> u64) -> Value {
        if ty.bits() <= 64 { self.constant(ty, word(0)) } else { self.constant_by(ty, |_, _, index| word(index)) }
    }

    /// The constant that has the low bits of `word(self, lane, index)` in each 64-bit word of each lane.
    pub fn constant_by(&mut self, ty: Type, word: impl Fn(&Self, usize, usize) -> u64) -> Value {
        if !ty.is_vector() && ty.bits() <= 64 {
            return self.constant(ty, word(self, 0, 0));
        }
        let places = (0..ty.lanes() as usize).flat_map(|lane| (0..ty.lane_words()).map(move |index| (lane, index)));
        let words: SmallVec<[u64; 16]> =
            places.map(|(lane, index)| word(self, lane, index) & ones_in_word(ty.bits(), index)).collect();
        let inst = self.function.constant_from_words(ty, &words);
        if ty.is_scalable() && inst.op != Op::Const {
            return self.unsupported(ty, format!("this constant of type {ty}"));
        }
        self.floating(inst)
    }

    /// `Undef` counts as zero.
    #[inline]
    pub fn is_constant(&self, value: Value) -> bool {
        matches!(self.look(value).op, Op::Const | Op::ConstWords | Op::Undef)
    }

    /// Matches a constant or splat of any width whose value fits 64 bits.
    pub fn small(&self, value: Value) -> Option<u64> {
        let inst = self.look(value);
        (inst.op == Op::Const).then_some(inst.imm)
    }

    /// One 64-bit word of one lane of a constant. Beyond the lane's width it is zero.
    pub fn constant_word(&self, value: Value, lane: usize, index: usize) -> u64 {
        let inst = self.look(value);
        if index < inst.ty.lane_words() { self.function.constant_word(&inst, lane, index) } else { 0 }
    }

    /// `count` bits of a constant from `start` on, as memory would hold them.
    pub(super) fn constant_bits(&self, value: Value, start: u64, count: u32) -> u64 {
        let ty = self.ty(value);
        let (width, mut bits, mut filled) = (u64::from(ty.bits()), 0, 0);
        while filled < count.into() && start + filled < ty.total_bits() {
            let (lane, offset) = ((start + filled) / width, (start + filled) % width);
            bits |= self.constant_word(value, lane as usize, offset as usize / 64) >> (offset % 64) << filled;
            filled += (64 - offset % 64).min(width - offset);
        }
        bits
    }

    pub(super) fn defined(&mut self, constant: Value) -> Value {
        if self.look(constant).op == Op::Undef { self.constant(self.ty(constant), 0) } else { constant }
    }

    pub(super) fn fold_constants(&mut self, inst: &Inst) -> Option<Value> {
        let (ty, operands) = (inst.ty, &inst.args[..inst.op.arity()]);
        let folds = inst.op.has(Traits::LANEWISE) || inst.op == Op::Bitcast;
        if !folds || !operands.iter().all(|&operand| self.is_constant(operand)) {
            return None;
        }
        let (source, from) = (operands[0], self.ty(operands[0]));
        match inst.op {
            Op::Trunc | Op::Bitcast if self.look(source).op == Op::Undef => Some(self.undef(ty)),
            Op::Bitcast if ty.is_scalable() && ty.bits() != from.bits() => None,
            Op::Trunc | Op::ZExt => Some(self.constant_by(ty, |cx, lane, index| cx.constant_word(source, lane, index))),
            Op::SExt => Some(self.constant_by(ty, |cx, lane, index| {
                let top = from.bits() as usize - 1;
                let sign = (cx.constant_word(source, lane, top / 64) >> (top % 64)).wrapping_neg();
                cx.constant_word(source, lane, index) | sign & !ones_in_word(from.bits(), index)
            })),
            Op::Bitcast => Some(self.constant_by(ty, |cx, lane, index| {
                cx.constant_bits(source, lane as u64 * u64::from(ty.bits()) + 64 * index as u64, ty.bits().min(64))
            })),
            _ => {
                let fold_lane = |lane: u32| {
                    let word = |index: usize| {
                        operands.get(index).map_or(0, |&each| self.constant_word(each, lane as usize, 0))
                    };
                    fold_int(inst, from, [word(0), word(1), word(2)])
                };
                let lanes: SmallVec<[u64; 16]> = (0..ty.lanes()).map(fold_lane).collect::<Option<_>>()?;
                Some(self.constant_by(ty, |_, lane, _| lanes[lane]))
            }
        }
    }
}
