//! Lanewise operations that take or give floats, rounding to nearest.

use std::cmp::Ordering;

use num_bigint::{BigInt, BigUint, Sign};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Category, Float, Round};

use super::datum::{Lane, is_zero, low_u128, signed, wrap};
use super::integer::Bounds;
use crate::{Flags, Inst, MathFunction, Op, Type};

/// Calls a function that is generic over the format of `$ty`.
macro_rules! in_format {
    ($ty:expr, $function:ident($($arg:expr),*)) => {
        match $ty.element() {
            Type::F16 => $function::<Half>($($arg),*),
            Type::BF16 => $function::<BFloat>($($arg),*),
            Type::F32 => $function::<Single>($($arg),*),
            Type::F64 => $function::<Double>($($arg),*),
            Type::F80 => $function::<X87DoubleExtended>($($arg),*),
            _ => $function::<Quad>($($arg),*),
        }
    };
}

/// Beyond this, scaling takes any number to zero or infinity.
const HUGE_EXPONENT: i64 = 1 << 16;

/// A float of no particular format. A `Normal` one, which may be denormal, is `significand` times 2 to the `exponent`.
#[derive(Clone)]
struct Real {
    category: Category,
    is_negative: bool,
    significand: BigUint,
    exponent: i64,
}

impl Real {
    fn new(number: BigInt, exponent: i64) -> Self {
        let (sign, significand) = number.into_parts();
        let category = if sign == Sign::NoSign { Category::Zero } else { Category::Normal };
        Self { category, is_negative: sign == Sign::Minus, significand, exponent }
    }

    fn decode(ty: Type, bits: &BigUint) -> Self {
        in_format!(ty, decode(low_u128(bits)))
    }

    fn encode(&self, ty: Type) -> BigUint {
        in_format!(ty, encode(self)).into()
    }

    fn with_sign(&self, magnitude: BigUint) -> BigInt {
        BigInt::from_biguint(if self.is_negative { Sign::Minus } else { Sign::Plus }, magnitude)
    }

    /// The magnitude in units of 2 to the `unit`, rounded to a whole number.
    fn units(&self, unit: i64, round: Round) -> BigUint {
        let Ok(shift @ 1..) = u64::try_from(unit - self.exponent) else {
            return &self.significand << (self.exponent - unit);
        };
        let (whole, half) = (&self.significand >> shift, self.significand.bit(shift - 1));
        let is_tie = self.significand.trailing_zeros() == Some(shift - 1);
        let up = match round {
            Round::NearestTiesToEven => half && (!is_tie || whole.bit(0)),
            Round::NearestTiesToAway => half,
            _ => false,
        };
        whole + u8::from(up)
    }
}

fn decode<F: Float>(bits: u128) -> Real {
    let x = F::from_bits(bits);
    let mut real = Real { category: x.category(), is_negative: x.is_negative(), ..Real::new(BigInt::ZERO, 0) };
    if x.is_finite_non_zero() {
        let exponent = x.ilogb() + 1 - F::PRECISION as i32;
        (real.significand, real.exponent) = (x.abs().scalbn(-exponent).to_u128(128).value.into(), exponent.into());
    }
    real
}

fn encode<F: Float>(real: &Real) -> u128 {
    let magnitude = match real.category {
        Category::NaN => return F::NAN.to_bits(),
        Category::Infinity => F::INFINITY,
        Category::Zero => F::ZERO,
        Category::Normal => {
            let top = real.exponent + real.significand.bits() as i64 - 1;
            let unit = top.max(F::MIN_EXP.into()) + 1 - F::PRECISION as i64;
            let units = low_u128(&real.units(unit, Round::NearestTiesToEven));
            F::from_u128(units).value.scalbn(unit.min(HUGE_EXPONENT) as i32)
        }
    };
    (if real.is_negative { -magnitude } else { magnitude }).to_bits()
}

fn category<F: Float>(bits: &BigUint) -> Category {
    F::from_bits(low_u128(bits)).category()
}

pub(super) fn is_nan(ty: Type, bits: &BigUint) -> bool {
    in_format!(ty, category(bits)) == Category::NaN
}

/// Whether a lane of `ty` is a float that `nnan` or `ninf` rule out.
pub(super) fn breaks_promise(flags: Flags, ty: Type, lane: &Lane) -> bool {
    ty.is_float()
        && flags.intersects(Flags::NO_NANS | Flags::NO_INFS)
        && match in_format!(ty, category(&lane.bits)) {
            Category::NaN => flags.contains(Flags::NO_NANS),
            Category::Infinity => flags.contains(Flags::NO_INFS),
            _ => false,
        }
}

/// One lane of `inst`, given the types of its operands.
pub(super) fn run(inst: &Inst, types: [Type; 3], args: [&Lane; 3]) -> Lane {
    let width = inst.ty.bits();
    if args.iter().any(|arg| arg.poison) {
        return Lane::poison(width);
    }
    if !args.iter().all(|arg| arg.is_defined()) {
        return Lane::undefined(width);
    }
    let result = match inst.op {
        Op::FrexpExponent => return frexp_exponent(&Real::decode(types[0], &args[0].bits), width),
        _ => Lane::or_poison(exact(inst, types, args.map(|arg| &arg.bits)), width),
    };
    let breaks = |(ty, lane)| breaks_promise(inst.flags, ty, lane);
    let is_broken = types[0].is_float() && types.into_iter().zip(args).chain([(inst.ty, &result)]).any(breaks);
    if is_broken { Lane::poison(width) } else { result }
}

/// `None` stands for poison.
fn exact(inst: &Inst, types: [Type; 3], args: [&BigUint; 3]) -> Option<BigUint> {
    let (ty, from, [a, b, _]) = (inst.ty, types[0], args);
    let real = |bits| Real::decode(from, bits);
    let with_sign = |is_negative| {
        let mut bits = a.clone();
        bits.set_bit(u64::from(ty.bits()) - 1, is_negative);
        bits
    };
    let top_bit = |bits: &BigUint| bits.bit(u64::from(from.bits()) - 1);
    Some(match inst.op {
        Op::FNeg => with_sign(!top_bit(a)),
        Op::FAbs => with_sign(false),
        Op::CopySign => with_sign(top_bit(b)),
        Op::UiToFp if inst.flags.contains(Flags::NON_NEGATIVE) && top_bit(a) => return None,
        Op::UiToFp => Real::new(a.clone().into(), 0).encode(ty),
        Op::SiToFp => Real::new(signed(a, from.bits()), 0).encode(ty),
        Op::FpTrunc | Op::FpExt | Op::Canonicalize => real(a).encode(ty),
        Op::FpToUi | Op::FpToSi | Op::FpToUiSat | Op::FpToSiSat | Op::LRound | Op::LRint => to_int(inst, &real(a))?,
        Op::Sqrt => sqrt(real(a)).encode(ty),
        Op::Fma | Op::FMulAdd => match fma(args.map(real)) {
            Some(sum) => sum.encode(ty),
            None => in_format!(ty, arithmetic(inst, args.map(low_u128))).into(),
        },
        Op::Ldexp => {
            let (x, scale) = (real(a), signed(b, types[1].bits()).clamp((-HUGE_EXPONENT).into(), HUGE_EXPONENT.into()));
            Real { exponent: x.exponent + i64::try_from(scale).ok()?, ..x }.encode(ty)
        }
        Op::FrexpFraction => {
            let x = real(a);
            Real { exponent: -(x.significand.bits() as i64), ..x }.encode(ty)
        }
        Op::Powi if ty.bits() == 16 => {
            let wide = exact(
                &Inst { ty: Type::F32, ..*inst },
                [Type::F32, types[1], types[2]],
                [&real(a).encode(Type::F32), b, b],
            )?;
            Real::decode(Type::F32, &wide).encode(ty)
        }
        Op::Powi => in_format!(ty, powi(low_u128(a), &signed(b, types[1].bits()))).into(),
        Op::Math | Op::Pow | Op::Atan2 => transcendental(inst, &real(a), &real(b)).encode(ty),
        _ => in_format!(from, arithmetic(inst, args.map(low_u128))).into(),
    })
}

fn to_int(inst: &Inst, x: &Real) -> Option<BigUint> {
    let bounds = Bounds::new(inst.ty.bits(), !matches!(inst.op, Op::FpToUi | Op::FpToUiSat));
    let number = x.with_sign(match (x.category, inst.op) {
        (Category::Infinity, _) => BigUint::from(2u8) << inst.ty.bits(),
        (_, Op::LRound) => x.units(0, Round::NearestTiesToAway),
        (_, Op::LRint) => x.units(0, Round::NearestTiesToEven),
        _ => x.units(0, Round::TowardZero),
    });
    let number = match inst.op {
        Op::FpToUiSat | Op::FpToSiSat => bounds.clamp(number),
        _ if x.category == Category::NaN || !bounds.holds(&number) => return None,
        _ => number,
    };
    Some(wrap(&number, inst.ty.bits()))
}

fn frexp_exponent(x: &Real, width: u32) -> Lane {
    match x.category {
        Category::NaN | Category::Infinity => Lane::undefined(width),
        _ => Lane::new(wrap(&(x.exponent + x.significand.bits() as i64).into(), width)),
    }
}

/// The root to more places than any format keeps, with a last bit that tells whether more follow.
fn sqrt(x: Real) -> Real {
    if x.is_negative && x.category != Category::Zero {
        return Real { category: Category::NaN, ..x };
    }
    let shift = 256 + (x.exponent & 1);
    let square = &x.significand << shift;
    let root = square.sqrt();
    let is_inexact = &root * &root != square;
    Real { significand: (root << 1) + u8::from(is_inexact), exponent: (x.exponent - shift) / 2 - 1, ..x }
}

/// The exact result, where both factors are finite and not zero and the addend is finite.
fn fma([a, b, c]: [Real; 3]) -> Option<Real> {
    if is_zero(&a.significand) || is_zero(&b.significand) || matches!(c.category, Category::NaN | Category::Infinity) {
        return None;
    }
    let unit = c.exponent.min(a.exponent + b.exponent);
    let product = a.with_sign(a.significand.clone()) * b.with_sign(b.units(unit - a.exponent, Round::TowardZero));
    Some(Real::new(product + c.with_sign(c.units(unit, Round::TowardZero)), unit))
}

fn canonical_bits<F: Float>(x: F) -> u128 {
    (if x.is_nan() { F::NAN } else { x }).to_bits()
}

/// Squares and multiplies in the order of the runtime routine.
fn powi<F: Float>(base: u128, exponent: &BigInt) -> u128 {
    let one = F::from_u128(1).value;
    let (mut power, mut result) = (F::from_bits(base), one);
    for bit in 0..exponent.bits() {
        if exponent.magnitude().bit(bit) {
            result = (result * power).value;
        }
        power = (power * power).value;
    }
    canonical_bits(if exponent.sign() == Sign::Minus { (one / result).value } else { result })
}

fn arithmetic<F: Float>(inst: &Inst, args: [u128; 3]) -> u128 {
    let [a, b, c] = args.map(F::from_bits);
    let integral = |round| a.round_to_integral(round).value;
    let is_less = a < b || a == b && a.is_negative();
    canonical_bits(match inst.op {
        Op::FCmp => {
            let outcomes = [Some(Ordering::Equal), Some(Ordering::Greater), Some(Ordering::Less), None];
            return u128::from((0..4).any(|bit| inst.aux >> bit & 1 != 0 && outcomes[bit] == a.partial_cmp(&b)));
        }
        Op::IsFpClass => return u128::from(inst.imm >> class(a) & 1),
        Op::FAdd => (a + b).value,
        Op::FSub => (a - b).value,
        Op::FMul => (a * b).value,
        Op::FDiv => (a / b).value,
        Op::FRem => a.c_fmod(b).value,
        Op::Fma | Op::FMulAdd if a.is_finite() && b.is_finite() && c.is_infinite() => c,
        Op::Fma | Op::FMulAdd => ((a * b).value + c).value,
        Op::Floor => integral(Round::TowardNegative),
        Op::Ceil => integral(Round::TowardPositive),
        Op::FTrunc => integral(Round::TowardZero),
        Op::Round => integral(Round::NearestTiesToAway),
        Op::Rint | Op::NearbyInt | Op::RoundEven => integral(Round::NearestTiesToEven),
        Op::Minimum | Op::Maximum if a.is_nan() || b.is_nan() => F::NAN,
        _ if a.is_nan() => b,
        _ if b.is_nan() => a,
        Op::MinNum | Op::Minimum | Op::MinimumNum => [b, a][usize::from(is_less)],
        Op::MaxNum | Op::Maximum | Op::MaximumNum => [a, b][usize::from(is_less)],
        op => unreachable!("{op:?} is no operation on floats"),
    })
}

/// The number of the bit in the mask of `is.fpclass`.
fn class<F: Float>(x: F) -> u32 {
    let distance_from_zero = match x.category() {
        Category::NaN => return u32::from(!x.is_signaling()),
        Category::Zero => 0,
        Category::Normal => 2 - u32::from(x.is_denormal()),
        Category::Infinity => 3,
    };
    if x.is_negative() { 5 - distance_from_zero } else { 6 + distance_from_zero }
}

fn transcendental(inst: &Inst, a: &Real, b: &Real) -> Real {
    macro_rules! on_host {
        ($host:ty, $ty:expr) => {{
            let [a, b] = [a, b].map(|x| <$host>::from_bits(low_u128(&x.encode($ty)) as _));
            let result = match inst.op {
                Op::Pow => a.powf(b),
                Op::Atan2 => a.atan2(b),
                _ => match MathFunction::from_byte(inst.aux) {
                    MathFunction::Sin => a.sin(),
                    MathFunction::Cos => a.cos(),
                    MathFunction::Tan => a.tan(),
                    MathFunction::Asin => a.asin(),
                    MathFunction::Acos => a.acos(),
                    MathFunction::Atan => a.atan(),
                    MathFunction::Sinh => a.sinh(),
                    MathFunction::Cosh => a.cosh(),
                    MathFunction::Tanh => a.tanh(),
                    MathFunction::Exp => a.exp(),
                    MathFunction::Exp2 => a.exp2(),
                    MathFunction::Exp10 => <$host>::powf(10.0, a),
                    MathFunction::Log => a.ln(),
                    MathFunction::Log2 => a.log2(),
                    MathFunction::Log10 => a.log10(),
                },
            };
            Real::decode($ty, &result.to_bits().into())
        }};
    }
    if inst.ty.bits() <= 32 { on_host!(f32, Type::F32) } else { on_host!(f64, Type::F64) }
}
