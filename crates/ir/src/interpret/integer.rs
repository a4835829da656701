//! Lanewise operations on integers of any width, stated in exact arithmetic.

use num_bigint::{BigInt, BigUint};

use super::datum::{Lane, is_zero, ones, signed, wrap};
use super::{Fault, undefined};
use crate::{Flags, Inst, Op};

const PROMISES: Flags =
    Flags::NUW.union(Flags::NSW).union(Flags::EXACT).union(Flags::DISJOINT).union(Flags::NON_NEGATIVE);

/// One lane of `inst`, whose first operand has `width` bits.
pub(super) fn run(inst: &Inst, width: u32, args: [&Lane; 3]) -> Result<Lane, Fault> {
    if matches!(inst.op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem) {
        check_division(inst.op, width, args[0], args[1])?;
    }
    if args.iter().any(|arg| arg.poison) {
        return Ok(Lane::poison(inst.ty.bits()));
    }
    if args.iter().all(|arg| arg.is_defined()) {
        return Ok(Lane::or_poison(exact(inst, width, args.map(|arg| &arg.bits)), inst.ty.bits()));
    }
    let Some(undefined) = undefined_bits(inst, width, args) else { return Ok(Lane::undefined(inst.ty.bits())) };
    Ok(match exact(inst, width, args.map(|arg| &arg.bits)) {
        Some(bits) => Lane::partly(bits, undefined),
        None => Lane::poison(inst.ty.bits()),
    })
}

fn check_division(op: Op, width: u32, dividend: &Lane, divisor: &Lane) -> Result<(), Fault> {
    if is_zero(&divisor.bits) {
        return undefined("a divisor may be zero");
    }
    let may_be = |lane: &Lane, bits: BigUint| Lane::partly(bits, lane.undefined.clone()).bits == lane.bits;
    let is_signed = matches!(op, Op::SDiv | Op::SRem);
    if is_signed && may_be(divisor, ones(width)) && may_be(dividend, ones(width - 1) + 1u8) {
        return undefined("a signed division may overflow");
    }
    Ok(())
}

/// The bits of the result that undefined bits of the operands reach, if they are not simply all.
fn undefined_bits(inst: &Inst, width: u32, [a, b, c]: [&Lane; 3]) -> Option<BigUint> {
    use Op::*;
    let either = &a.undefined | &b.undefined;
    match inst.op {
        Trunc if a.undefined.bits() + u64::from(inst.flags.contains(Flags::NSW)) <= inst.ty.bits().into() => {
            Some(either)
        }
        _ if inst.flags.intersects(PROMISES) => None,
        Xor => Some(either),
        And => Some(either & (&a.bits | &a.undefined) & (&b.bits | &b.undefined)),
        Or => Some(Lane::partly(either, &a.bits | &b.bits).bits),
        Add | Sub => Some(ones(width) ^ ones(either.trailing_zeros()? as u32)),
        Mul => {
            // The low zeros of one factor move the undefined bits of the other up.
            let lowest = |bits: &BigUint| bits.trailing_zeros().map_or(width, |zeros| zeros as u32);
            let reach = |one: &Lane, other: &Lane| lowest(&one.undefined) + lowest(&(&other.bits | &other.undefined));
            Some(ones(width) ^ ones(reach(a, b).min(reach(b, a)).min(width)))
        }
        Trunc | ZExt | SExt | BSwap | BitReverse | AddrSpaceCast | Shl | LShr | AShr | RotL | RotR
            if b.is_defined() =>
        {
            exact(inst, width, [&a.undefined, &b.bits, &c.bits])
        }
        FShl | FShr if c.is_defined() => exact(inst, width, [&a.undefined, &b.undefined, &c.bits]),
        _ => None,
    }
}

/// The numbers that an integer type holds.
pub(super) struct Bounds {
    least: BigInt,
    most: BigInt,
}

impl Bounds {
    pub fn new(width: u32, is_signed: bool) -> Self {
        let most = BigInt::from(ones(width - u32::from(is_signed)));
        Self { least: if is_signed { !&most } else { BigInt::ZERO }, most }
    }

    pub fn holds(&self, number: &BigInt) -> bool {
        (&self.least..=&self.most).contains(&number)
    }

    pub fn clamp(self, number: BigInt) -> BigInt {
        number.clamp(self.least, self.most)
    }
}

fn is_signed(inst: &Inst) -> bool {
    use Op::*;
    match inst.op {
        ICmp => inst.int_cond().is_signed(),
        SMulH | SDiv | SRem | AShr | SMin | SMax | SAddSat | SSubSat | SShlSat | SAddO | SSubO | SMulO | SCmp | Abs
        | SExt | SBorrow => true,
        _ => false,
    }
}

/// `None` stands for poison.
fn exact(inst: &Inst, width: u32, args: [&BigUint; 3]) -> Option<BigUint> {
    let read =
        |is_signed| [args[0], args[1]].map(|arg| if is_signed { signed(arg, width) } else { arg.clone().into() });
    if matches!(inst.op, Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc) {
        for (flag, is_signed) in [(Flags::NUW, false), (Flags::NSW, true)] {
            if inst.flags.contains(flag)
                && !Bounds::new(inst.ty.bits(), is_signed).holds(&unbounded(inst, width, read(is_signed), args)?)
            {
                return None;
            }
        }
    }
    Some(wrap(&unbounded(inst, width, read(is_signed(inst)), args)?, inst.ty.bits()))
}

/// The result before it wraps, given the operands as numbers and as bits.
fn unbounded(inst: &Inst, width: u32, [a, b]: [BigInt; 2], bits: [&BigUint; 3]) -> Option<BigInt> {
    use Op::*;
    let bounds = || Bounds::new(width, is_signed(inst));
    let overflows = |number: BigInt| BigInt::from(u8::from(!bounds().holds(&number)));
    let amount = || u32::try_from(bits[1]).ok().filter(|&amount| amount < width);
    let modulo_width = |amount: &BigUint| u32::try_from(amount % width).ok();
    let broken = |flag| inst.flags.contains(flag);
    let reversed = |unit: u64| {
        let (mut result, width) = (BigUint::ZERO, u64::from(width));
        for bit in (0..width).filter(|&bit| bits[0].bit(bit)) {
            result.set_bit(width - unit - (bit - bit % unit) + bit % unit, true);
        }
        BigInt::from(result)
    };
    Some(match inst.op {
        UDiv | SDiv if broken(Flags::EXACT) && &a % &b != BigInt::ZERO => return None,
        LShr | AShr if broken(Flags::EXACT) && &a >> amount()? << amount()? != a => return None,
        Or if broken(Flags::DISJOINT) && &a & &b != BigInt::ZERO => return None,
        ZExt if broken(Flags::NON_NEGATIVE) && a.bits() == u64::from(width) => return None,
        Ctlz | Cttz if broken(Flags::ZERO_POISON) && a == BigInt::ZERO => return None,
        Add => a + b,
        Sub => a - b,
        Mul => a * b,
        UMulH | SMulH => (a * b) >> width,
        UDiv | SDiv => a / b,
        URem | SRem => a % b,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << amount()?,
        LShr | AShr => a >> amount()?,
        RotL => ((&a << width | a) << modulo_width(bits[1])?) >> width,
        RotR => (&a << width | a) >> modulo_width(bits[1])?,
        FShl => ((a << width | b) << modulo_width(bits[2])?) >> width,
        FShr => (a << width | b) >> modulo_width(bits[2])?,
        SMin | UMin => a.min(b),
        SMax | UMax => a.max(b),
        UAvg => (a + b + 1) >> 1,
        UAddSat | SAddSat => bounds().clamp(a + b),
        USubSat | SSubSat => bounds().clamp(a - b),
        UShlSat | SShlSat => bounds().clamp(a << amount()?),
        UAddO | SAddO => overflows(a + b),
        USubO | SSubO => overflows(a - b),
        Carry => overflows(a + b + BigInt::from(bits[2].clone())),
        UBorrow | SBorrow => u8::from(a < b + BigInt::from(bits[2].clone())).into(),
        UMulO | SMulO => overflows(a * b),
        SCmp | UCmp => (a.cmp(&b) as i8).into(),
        Abs => a.into_parts().1.into(),
        Ctlz => (u64::from(width) - a.bits()).into(),
        Cttz => a.trailing_zeros().unwrap_or(width.into()).into(),
        Ctpop => bits[0].count_ones().into(),
        BSwap => reversed(8),
        BitReverse => reversed(1),
        ICmp => u8::from(inst.int_cond().accepts(a.cmp(&b))).into(),
        Trunc | ZExt | SExt | AddrSpaceCast => a,
        op => unreachable!("{op:?} does not take and give integers"),
    })
}
