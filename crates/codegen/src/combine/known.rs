//! The bits that are known in every lane of an integer of up to 64 bits, unless it is poison.
//!
//! Nothing here follows from an instruction's flags, because value numbering may drop them later.

use lowr_ir::{Inst, IntCond, Op, Type};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Known {
    pub zeros: u64,
    pub ones: u64,
}

fn low_bits(count: u32) -> u64 {
    1u64.checked_shl(count).map_or(u64::MAX, |bit| bit - 1)
}

impl Known {
    pub const NOTHING: Self = Self { zeros: 0, ones: 0 };

    #[inline]
    pub fn exactly(ty: Type, value: u64) -> Self {
        Self { zeros: !value & ty.mask(), ones: value }
    }

    fn at_most(most: u64) -> Self {
        Self { zeros: !low_bits(64 - most.leading_zeros()), ones: 0 }
    }

    /// What holds for a value that may be either.
    #[inline]
    pub fn meet(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }

    #[inline]
    pub fn value(self, ty: Type) -> Option<u64> {
        (self.zeros | self.ones == ty.mask()).then_some(self.ones)
    }

    fn most(self, ty: Type) -> u64 {
        !self.zeros & ty.mask()
    }

    fn map(self, each: impl Fn(u64) -> u64) -> Self {
        Self { zeros: each(self.zeros), ones: each(self.ones) }
    }

    fn inverted(self) -> Self {
        Self { zeros: self.ones, ones: self.zeros }
    }

    fn with_zeros(self, zeros: u64) -> Self {
        Self { zeros: self.zeros | zeros, ..self }
    }

    fn xor(self, other: Self) -> Self {
        let (same, different) = (self.meet(other), self.meet(other.inverted()));
        Self { zeros: same.zeros | same.ones, ones: different.zeros | different.ones }
    }

    /// A bit of a sum is known where its operands are, and the least and the greatest sum carry alike.
    fn sum(self, other: Self, carry: u64) -> Self {
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let most = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & !(least ^ most);
        Self { zeros: !least & known, ones: least & known }
    }

    /// The result of `inst`, whose type is `is_tracked`. Its first operand has the type `from`.
    #[inline]
    pub fn of(inst: &Inst, from: Type, operand: impl Fn(usize) -> Self) -> Self {
        let (ty, a) = (inst.ty, operand(0));
        let b = if inst.op.arity() > 1 { operand(1) } else { Self::NOTHING };
        let amount = || b.value(ty).filter(|&amount| amount < u64::from(ty.bits())).map(|amount| amount as u32);
        let known = match inst.op {
            Op::Add => a.sum(b, 0),
            Op::Sub => a.sum(b.inverted(), 1),
            Op::Mul => Self::at_most(a.most(ty).saturating_mul(b.most(ty)))
                .with_zeros(low_bits(a.zeros.trailing_ones() + b.zeros.trailing_ones())),
            Op::And => Self { zeros: a.zeros | b.zeros, ones: a.ones & b.ones },
            Op::Or => Self { zeros: a.zeros & b.zeros, ones: a.ones | b.ones },
            Op::Xor => a.xor(b),
            Op::Shl => match amount() {
                Some(amount) => a.map(|bits| bits << amount).with_zeros(low_bits(amount)),
                None => Self::NOTHING.with_zeros(low_bits(a.zeros.trailing_ones())),
            },
            Op::LShr => match amount() {
                Some(amount) => a.map(|bits| bits >> amount).with_zeros(!(ty.mask() >> amount)),
                None => Self::at_most(a.most(ty)),
            },
            Op::AShr => amount().map_or(Self::NOTHING, |amount| a.map(|bits| (ty.sign_extend(bits) >> amount) as u64)),
            Op::UDiv => Self::at_most(a.most(ty) / b.ones.max(1)),
            Op::URem => Self::at_most(a.most(ty).min(b.most(ty).saturating_sub(1))),
            Op::UMin => Self::at_most(a.most(ty).min(b.most(ty))),
            Op::UMax | Op::SMin => a.meet(b),
            Op::SMax => a.meet(b).with_zeros((a.zeros | b.zeros) & sign_bit(ty)),
            Op::Ctlz | Op::Cttz | Op::Ctpop => Self::at_most(ty.bits().into()),
            Op::Select => b.meet(operand(2)),
            Op::Trunc | Op::Splat | Op::Extract => a,
            Op::ZExt => a.with_zeros(!from.mask()),
            Op::SExt => a.map(|bits| from.sign_extend(bits) as u64),
            Op::ICmp if is_tracked(from) => {
                decide(inst.int_cond(), from, a, b).map_or(Self::NOTHING, |holds| Self::exactly(ty, holds.into()))
            }
            _ => Self::NOTHING,
        };
        known.map(|bits| bits & ty.mask())
    }
}

#[inline]
pub fn is_tracked(ty: Type) -> bool {
    ty.is_int() && ty.bits() <= 64
}

#[inline]
pub fn sign_bit(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}

fn decide(cond: IntCond, ty: Type, mut a: Known, mut b: Known) -> Option<bool> {
    if cond.is_equality() {
        return (a.xor(b).ones != 0).then_some(cond == IntCond::Ne);
    }
    if cond.is_signed() {
        [a, b] = [a, b].map(|known| known.xor(Known::exactly(ty, sign_bit(ty))));
    }
    let (low, high) = (cond.accepts(a.ones.cmp(&b.most(ty))), cond.accepts(a.most(ty).cmp(&b.ones)));
    (low == high).then_some(low)
}

#[cfg(test)]
mod tests {
    use lowr_ir::Value;
    use lowr_ir::eval::fold_int;

    use super::*;

    #[test]
    fn known_bits_hold_for_every_folded_result() {
        let mut random = fastrand::Rng::with_seed(3);
        let binary =
            Op::ALL.iter().filter(|op| op.arity() == 2 && (Op::Add as u8..=Op::ICmp as u8).contains(&(**op as u8)));
        for &op in binary {
            for _ in 0..2000 {
                let from = Type::int([1, 2, 3, 8, 64][random.usize(..5)]);
                let ty = if op == Op::ICmp { Type::I1 } else { from };
                let inst = Inst::new(op, ty, [Value(0), Value(1)]).with_aux(random.u8(..10));
                let values = [(); 3].map(|()| random.u64(..) >> random.u32(..64) & from.mask());
                let hidden = [(); 3].map(|()| random.u64(..) >> random.u32(..64) & random.u64(..));
                let known =
                    Known::of(&inst, from, |at| Known::exactly(from, values[at]).map(|bits| bits & !hidden[at]));
                if let Some(result) = fold_int(&inst, from, values) {
                    assert_eq!(known.meet(Known::exactly(ty, result)), known, "{inst:?} on {values:?}");
                }
            }
        }
    }
}
