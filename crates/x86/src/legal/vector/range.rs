//! What is known of the high bits of every lane.

use lowr_ir::{Op, Type, Value};

use super::Lowering;

const DEEPEST: u32 = 5;

/// How many of the top bits are zero, and how many are the same, which is at least one.
#[derive(Clone, Copy)]
pub struct Spare {
    pub zeros: u32,
    pub signs: u32,
}

impl Spare {
    const NONE: Self = Self { zeros: 0, signs: 1 };

    fn unsigned(zeros: u32) -> Self {
        Self { zeros, signs: zeros.max(1) }
    }

    fn of(ty: Type, number: u64) -> Self {
        let top = number << (64 - ty.bits());
        Self {
            zeros: top.leading_zeros().min(ty.bits()),
            signs: top.leading_zeros().max(top.leading_ones()).min(ty.bits()),
        }
    }

    fn or(self, other: Self) -> Self {
        Self { zeros: self.zeros.min(other.zeros), signs: self.signs.min(other.signs) }
    }

    fn less(self, bits: u32) -> Self {
        Self { zeros: self.zeros.saturating_sub(bits), signs: self.signs.saturating_sub(bits).max(1) }
    }

    fn with_more_signs(self, bits: u32) -> Self {
        Self { zeros: if self.zeros > 0 { self.zeros + bits } else { 0 }, signs: self.signs + bits }
    }
}

impl Lowering<'_, '_> {
    pub fn zeros(&self, value: Value) -> u32 {
        self.spare(value).zeros
    }

    pub fn signs(&self, value: Value) -> u32 {
        self.spare(value).signs
    }

    pub fn spare(&self, value: Value) -> Spare {
        self.spare_within(value, DEEPEST)
    }

    fn spare_within(&self, value: Value, depth: u32) -> Spare {
        use Op::*;
        let inst = self.look(value);
        let (ty, bits) = (inst.ty, inst.ty.bits());
        let of = |index: usize| self.spare_within(inst.args[index], depth - 1);
        let source_bits = || self.ty(inst.args[0]).bits();
        let amount = || self.small(inst.args[1]).filter(|&amount| amount < bits.into()).map(|amount| amount as u32);
        let spare = match inst.op {
            Const if bits > 64 && ty.is_int() => Spare::unsigned(bits - 64 + inst.imm.leading_zeros()),
            _ if bits > 64 && !matches!(inst.op, ZExt | SExt) || !ty.is_int() => Spare::NONE,
            Const => Spare::of(ty, inst.imm),
            ConstWords => {
                let lanes = (0..ty.lanes() as usize).map(|lane| Spare::of(ty, self.constant_word(value, lane, 0)));
                lanes.fold(Spare::unsigned(bits), Spare::or)
            }
            ICmp | FCmp => Spare { zeros: 0, signs: bits },
            Ctlz | Cttz | Ctpop => Spare::unsigned(bits - bits.ilog2() - 1),
            _ if depth == 0 => Spare::NONE,
            Param if ty.is_vector() && !self.is_in_register(value) => self.spare_of_parts(value, depth - 1),
            ZExt => Spare::unsigned(bits - source_bits() + of(0).zeros),
            SExt => of(0).with_more_signs(bits - source_bits()),
            Trunc => of(0).less(source_bits() - bits),
            Splat => of(0),
            Bitcast if bits >= 16 && ty.is_vector() && ty.store_bytes() <= 64 => {
                let (zeros, width) = (self.zero_bytes(value, depth), bits / 8);
                let top = |lane: u32| (zeros << (64 - (lane + 1) * width)).leading_ones().min(width);
                Spare::unsigned(8 * (0..ty.lanes()).map(top).min().unwrap_or(0))
            }
            And | UMin => {
                let (x, y) = (of(0), of(1));
                let zeros = x.zeros.max(y.zeros);
                Spare { zeros, signs: x.signs.min(y.signs).max(zeros) }
            }
            Or | Xor | SMin | SMax | UMax => of(0).or(of(1)),
            Shuffle if self.look(inst.args[1]).op == Undef => of(0),
            Shuffle => of(0).or(of(1)),
            Select => of(1).or(of(2)),
            Add => of(0).or(of(1)).less(1),
            Sub if self.small(inst.args[0]) == Some(0) && of(1).zeros + 1 >= bits => Spare { zeros: 0, signs: bits },
            Sub => Spare { zeros: 0, ..of(0).or(of(1)).less(1) },
            Mul => {
                let (x, y) = (of(0), of(1));
                let zeros = (x.zeros + y.zeros).saturating_sub(bits);
                Spare { zeros, signs: (x.signs + y.signs).saturating_sub(bits + 1).max(zeros).max(1) }
            }
            Shl => amount().map_or(Spare::NONE, |amount| of(0).less(amount)),
            LShr => Spare::unsigned(of(0).zeros + amount().unwrap_or(0)),
            AShr => of(0).with_more_signs(amount().unwrap_or(0)),
            UDiv => Spare::unsigned(of(0).zeros + self.small(inst.args[1]).and_then(u64::checked_ilog2).unwrap_or(0)),
            URem => Spare::unsigned(of(1).zeros),
            USubSat => Spare::unsigned(of(0).zeros),
            UMulH => Spare::unsigned(of(0).zeros + of(1).zeros),
            Abs => Spare::unsigned(of(0).signs - 1),
            _ => Spare::NONE,
        };
        Spare { zeros: spare.zeros.min(bits), signs: spare.signs.min(bits) }
    }

    /// For a slice, or another vector that is no more than the registers that it lies in.
    fn spare_of_parts(&self, value: Value, depth: u32) -> Spare {
        let (ty, mut lane) = (self.ty(value), 0);
        let mut spare = Spare::unsigned(ty.bits());
        while lane < ty.lanes() && spare.signs + spare.zeros > 1 {
            let (part, within) = self.locate((value, lane));
            if part.is_none() || part == value {
                return Spare::NONE;
            }
            (spare, lane) = (spare.or(self.spare_within(part, depth)), lane + self.ty(part).lanes() - within);
        }
        spare
    }

    /// A bit for each byte that is zero, whatever lanes it was cleared and moved in.
    fn zero_bytes(&self, value: Value, depth: u32) -> u64 {
        let inst = self.look(value);
        let (ty, width) = (inst.ty, inst.ty.bits() / 8);
        let of = |index: usize| self.zero_bytes(inst.args[index], depth - 1);
        let bytes = |is_zero: &dyn Fn(u32, u32) -> bool| {
            (0..ty.store_bytes() as u32).fold(0, |set, at| set | u64::from(is_zero(at / width, at % width)) << at)
        };
        match inst.op {
            _ if !ty.is_vector() || !matches!(ty.bits(), 8 | 16 | 32 | 64) || ty.store_bytes() > 64 => 0,
            Op::Const | Op::ConstWords => {
                bytes(&|lane, byte| (self.constant_word(value, lane as usize, 0) >> (8 * byte)) as u8 == 0)
            }
            _ if depth == 0 => 0,
            Op::Bitcast => of(0),
            Op::And => of(0) | of(1),
            Op::Shuffle => {
                let (sources, count, mask) =
                    ([of(0), of(1)], self.ty(inst.args[0]).lanes(), self.function.shuffle_mask(&inst));
                bytes(&|lane, byte| {
                    let from = u32::try_from(mask[lane as usize]);
                    from.is_ok_and(|from| {
                        sources[(from / count) as usize].unbounded_shr(from % count * width + byte) & 1 != 0
                    })
                })
            }
            _ => 0,
        }
    }

    /// Whether the lanes are extensions of `bits` or fewer, or constants that could be, so that narrowing them is free.
    pub fn is_extended(&self, value: Value, bits: u32, is_signed: bool) -> bool {
        let (inst, spare) = (self.look(value), self.spare_within(value, 1));
        let is_free = matches!(inst.op, Op::Const | Op::ConstWords)
            || matches!(inst.op, Op::ZExt | Op::SExt) && (8..=bits).contains(&self.ty(inst.args[0]).bits());
        is_free && if is_signed { spare.signs + bits > inst.ty.bits() } else { spare.zeros + bits >= inst.ty.bits() }
    }

    pub fn are_extended(&self, values: [Value; 2], bits: u32, is_signed: bool) -> bool {
        values.iter().all(|&value| self.is_extended(value, bits, is_signed))
    }

    /// Whether both are extended from `ty` with their signs, or with zeros.
    pub fn common_extension(&self, x: Value, y: Value, ty: Type) -> Option<bool> {
        [false, true].into_iter().find(|&is_signed| self.are_extended([x, y], ty.bits(), is_signed))
    }

    /// The low `bits` of each lane of a value that `is_extended`.
    pub fn narrowed(&mut self, value: Value, bits: u32) -> Value {
        let inst = self.look(value);
        let ty = inst.ty.with_int_bits(bits);
        if inst.op.is_floating() { self.cast(Op::Trunc, value, ty) } else { self.cast(inst.op, inst.args[0], ty) }
    }
}
