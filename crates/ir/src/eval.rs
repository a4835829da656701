//! Constant folding of integer operations whose elements fit a word.

use crate::{Flags, Inst, IntCond, Op, Type};

/// Whether `cond` holds between two zero-extended elements of `ty`.
#[inline]
pub fn compare_int(cond: IntCond, ty: Type, a: u64, b: u64) -> bool {
    cond.accepts(if cond.is_signed() { ty.sign_extend(a).cmp(&ty.sign_extend(b)) } else { a.cmp(&b) })
}

impl IntCond {
    /// Whether the condition holds for operands that compare as `order`, in its own signedness.
    #[inline]
    pub const fn accepts(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Ugt | Self::Sgt => order.is_gt(),
            Self::Uge | Self::Sge => order.is_ge(),
            Self::Ult | Self::Slt => order.is_lt(),
            Self::Ule | Self::Sle => order.is_le(),
        }
    }
}

/// The number whose product with `odd` wraps to one.
pub fn odd_inverse(odd: u64) -> u64 {
    // Each of Newton's steps doubles the bits that are right.
    (0..5).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))))
}

/// One lane of `inst`, given the zero-extended lanes of its operands, the first of which has the type `operand_ty`.
///
/// `None` stands for poison, undefined behaviour, an element of more than 64 bits, or an operation that is not a
/// lanewise one on integers.
pub fn fold_int(inst: &Inst, operand_ty: Type, args: [u64; 3]) -> Option<u64> {
    let is_word = |ty: Type| ty.is_int() && ty.bits() <= 64;
    if !is_word(inst.ty) || !is_word(operand_ty) {
        return None;
    }
    let (ty, [a, b, c]) = (operand_ty, args);
    let (bits, unused) = (u64::from(ty.bits()), 64 - ty.bits());
    let (sa, sb) = (i128::from(ty.sign_extend(a)), i128::from(ty.sign_extend(b)));
    let (ua, ub) = (u128::from(a), u128::from(b));
    let most = i128::from(ty.mask() >> 1);
    let fits_signed = |value: i128| (!most..=most).contains(&value);
    let fits_unsigned = |value: u128| value <= u128::from(ty.mask());
    let clamp_signed = |value: i128| value.clamp(!most, most) as u64;
    let clamp_unsigned = |value: u128| value.min(u128::from(ty.mask())) as u64;
    let keeps = |flag: Flags, promise: bool| (promise || !inst.flags.contains(flag)).then_some(());
    let wrapping = |unsigned: u128, signed: i128| {
        keeps(Flags::NUW, fits_unsigned(unsigned))?;
        keeps(Flags::NSW, fits_signed(signed))?;
        Some(unsigned as u64)
    };
    let funnel = |high: u128, low: u128, right: u64| ((high << bits | low) >> right) as u64;
    let result = match inst.op {
        Op::Shl | Op::LShr | Op::AShr | Op::UShlSat | Op::SShlSat if b >= bits => return None,
        Op::UDiv | Op::URem | Op::SDiv | Op::SRem if b == 0 => return None,
        Op::SDiv | Op::SRem if sa == !most && sb == -1 => return None,
        Op::Ctlz | Op::Cttz if a == 0 => keeps(Flags::ZERO_POISON, false).map(|()| bits)?,
        Op::Freeze => a,
        Op::Add => wrapping(ua + ub, sa + sb)?,
        Op::Sub => wrapping(ua.wrapping_sub(ub), sa - sb)?,
        Op::Mul => wrapping(ua * ub, sa * sb)?,
        Op::Shl => wrapping(ua << b, sa << b)?,
        Op::UMulH => ((ua * ub) >> bits) as u64,
        Op::SMulH => ((sa * sb) >> bits) as u64,
        Op::UDiv => keeps(Flags::EXACT, a % b == 0).map(|()| a / b)?,
        Op::SDiv => keeps(Flags::EXACT, sa % sb == 0).map(|()| (sa / sb) as u64)?,
        Op::URem => a % b,
        Op::SRem => (sa % sb) as u64,
        Op::And => a & b,
        Op::Or => keeps(Flags::DISJOINT, a & b == 0).map(|()| a | b)?,
        Op::Xor => a ^ b,
        Op::LShr => keeps(Flags::EXACT, a >> b << b == a).map(|()| a >> b)?,
        Op::AShr => keeps(Flags::EXACT, a >> b << b == a).map(|()| (sa >> b) as u64)?,
        Op::RotL => funnel(ua, ua, bits - b % bits),
        Op::RotR => funnel(ua, ua, b % bits),
        Op::FShl => funnel(ua, ub, bits - c % bits),
        Op::FShr => funnel(ua, ub, c % bits),
        Op::SMin => sa.min(sb) as u64,
        Op::SMax => sa.max(sb) as u64,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::UAvg => ((ua + ub + 1) >> 1) as u64,
        Op::UAddSat => clamp_unsigned(ua + ub),
        Op::SAddSat => clamp_signed(sa + sb),
        Op::USubSat => a.saturating_sub(b),
        Op::SSubSat => clamp_signed(sa - sb),
        Op::UShlSat => clamp_unsigned(ua << b),
        Op::SShlSat => clamp_signed(sa << b),
        Op::UAddO => u64::from(!fits_unsigned(ua + ub)),
        Op::SAddO => u64::from(!fits_signed(sa + sb)),
        Op::USubO => u64::from(a < b),
        Op::SSubO => u64::from(!fits_signed(sa - sb)),
        Op::UMulO => u64::from(!fits_unsigned(ua * ub)),
        Op::SMulO => u64::from(!fits_signed(sa * sb)),
        Op::Carry => u64::from(!fits_unsigned(ua + ub + u128::from(c))),
        Op::UBorrow => u64::from(ua < ub + u128::from(c)),
        Op::SBorrow => u64::from(sa < sb + i128::from(c)),
        Op::SCmp => sa.cmp(&sb) as u64,
        Op::UCmp => a.cmp(&b) as u64,
        Op::Abs => sa.unsigned_abs() as u64,
        Op::Ctlz => u64::from(a.leading_zeros() - unused),
        Op::Cttz => u64::from(a.trailing_zeros()),
        Op::Ctpop => u64::from(a.count_ones()),
        Op::BSwap => a.swap_bytes() >> unused,
        Op::BitReverse => a.reverse_bits() >> unused,
        Op::ICmp => u64::from(compare_int(inst.int_cond(), ty, a, b)).wrapping_neg(),
        Op::Select if a == 0 => c,
        Op::Select => b,
        Op::Trunc => {
            keeps(Flags::NUW, a <= inst.ty.mask())?;
            keeps(Flags::NSW, i128::from(inst.ty.sign_extend(a)) == sa).map(|()| a)?
        }
        Op::ZExt => keeps(Flags::NON_NEGATIVE, sa >= 0).map(|()| a)?,
        Op::SExt => sa as u64,
        _ => return None,
    };
    Some(result & inst.ty.mask())
}
