//! Float formats, modes and rounding. Every value is computed as an `f64`; for a narrower result it is rounded to
//! odd, so that the final rounding is the only one that shows.

use std::sync::LazyLock;

use num_bigint::BigInt;
use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use crate::{field, ones};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub exponent: u32,
    pub fraction: u32,
}

pub const HALF: Format = Format { exponent: 5, fraction: 10 };
pub const BRAIN: Format = Format { exponent: 8, fraction: 7 };
pub const SINGLE: Format = Format { exponent: 8, fraction: 23 };
pub const DOUBLE: Format = Format { exponent: 11, fraction: 52 };

const QUIET: u64 = 1 << 51;

/// The MODE hardware register.
#[derive(Clone, Copy)]
pub struct Mode(pub u32);

impl Mode {
    /// f32 has a field of its own, and f16 shares the next with f64.
    fn field(self, first: u32, format: Format) -> u32 {
        self.0 >> (first + if format.exponent == 8 { 0 } else { 2 }) & 3
    }

    pub fn round(self, format: Format) -> Round {
        [Round::NearestTiesToEven, Round::TowardPositive, Round::TowardNegative, Round::TowardZero]
            [self.field(0, format) as usize]
    }

    pub fn flushes_inputs(self, format: Format) -> bool {
        self.field(4, format) & 1 == 0
    }

    pub fn flushes_results(self, format: Format) -> bool {
        self.field(4, format) & 2 == 0
    }

    pub fn clamps_nan_to_zero(self) -> bool {
        self.0 >> 8 & 1 == 1
    }

    pub fn is_ieee(self) -> bool {
        self.0 >> 9 & 1 == 1
    }
}

/// 2 to the power of `exponent`, which must give a normal `f64`.
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

pub fn is_signalling(value: f64) -> bool {
    value.is_nan() && value.to_bits() & QUIET == 0
}

impl Format {
    pub fn bits(self) -> u32 {
        1 + self.exponent + self.fraction
    }

    pub fn bias(self) -> i32 {
        (1 << (self.exponent - 1)) - 1
    }

    pub fn smallest_normal(self) -> f64 {
        power_of_two(1 - self.bias())
    }

    pub fn biased_exponent(self, bits: u64) -> i32 {
        field(bits, self.fraction, self.exponent) as i32
    }

    #[inline]
    pub fn flush(self, bits: u64) -> u64 {
        if self.biased_exponent(bits) == 0 { bits & 1 << (self.bits() - 1) } else { bits }
    }

    /// Widens exactly; a signalling NaN stays one.
    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        if self == DOUBLE {
            return f64::from_bits(bits);
        }
        let (fraction, shift) = (field(bits, 0, self.fraction), 52 - self.fraction);
        let magnitude = match self.biased_exponent(bits) {
            0 => (fraction as f64 * power_of_two(1 - self.bias() - self.fraction as i32)).to_bits(),
            exponent if exponent > 2 * self.bias() => 0x7ff << 52 | fraction << shift,
            exponent => ((exponent - self.bias() + 1023) as u64) << 52 | fraction << shift,
        };
        f64::from_bits(field(bits, self.bits() - 1, 1) << 63 | magnitude)
    }

    pub fn nearest(self, value: f64) -> u64 {
        self.encode(value, Round::NearestTiesToEven)
    }

    /// Rounds to this format; a NaN becomes quiet.
    #[inline]
    pub fn encode(self, value: f64, round: Round) -> u64 {
        let (sign, infinity) = (value.to_bits() >> 63 << (self.bits() - 1), ones(self.exponent) << self.fraction);
        if !value.is_finite() {
            let payload = if value.is_nan() { field(value.to_bits() | QUIET, 0, 52) } else { 0 };
            return sign | infinity | payload >> (52 - self.fraction);
        } else if self == DOUBLE {
            return value.to_bits();
        } else if self == SINGLE && round == Round::NearestTiesToEven {
            return (value as f32).to_bits().into();
        }
        let exponent = (DOUBLE.biased_exponent(value.to_bits()) - 1023).clamp(1 - self.bias(), self.bias() + 1);
        let units = value.abs() * power_of_two(self.fraction as i32 - exponent);
        let (units, largest) = match (round, sign != 0) {
            (Round::NearestTiesToEven, _) => (units.round_ties_even(), infinity),
            (Round::TowardPositive, false) | (Round::TowardNegative, true) => (units.ceil(), infinity),
            _ => (units.floor(), infinity - 1),
        };
        sign | (((exponent + self.bias() - 1) as u64) << self.fraction).saturating_add(units as u64).min(largest)
    }

    /// `(x * y + z) * 2^scale`, ready for a single rounding to this format.
    #[inline]
    pub fn fused(self, [x, y, z]: [f64; 3], scale: i32, round: Round) -> f64 {
        if self == DOUBLE {
            let usual = round == Round::NearestTiesToEven && scale == 0;
            return if usual { x.mul_add(y, z) } else { fused_double([x, y, z], scale, round) };
        }
        let product = x * y;
        let sum = product + z;
        if sum == 0.0 && round == Round::TowardNegative {
            return -(-product - z);
        }
        let from_z = sum - product;
        let error = (product - (sum - from_z)) + (z - from_z);
        let odd = match error {
            _ if !sum.is_finite() || error == 0.0 || sum.to_bits() & 1 == 1 => sum,
            0.0.. => sum.next_up(),
            _ => sum.next_down(),
        };
        odd * power_of_two(scale.clamp(-500, 500))
    }
}

fn fused_double(operands: [f64; 3], scale: i32, round: Round) -> f64 {
    let [x, y, z] =
        operands.map(|value| -> Quad { Double::from_bits(value.to_bits().into()).convert(&mut false).value });
    let sum = x.mul_add_r(y, z, Round::TowardZero);
    let odd = match sum.value.is_zero() {
        true => x.mul_add_r(y, z, round).value,
        false => Quad::from_bits(sum.value.to_bits() | u128::from(sum.status.contains(Status::INEXACT))),
    };
    let rounded: Double = odd.scalbn(scale.clamp(-5000, 5000)).convert_r(round, &mut false).value;
    f64::from_bits(rounded.to_bits() as u64)
}

/// The fraction in [0.5, 1) and the exponent; zero, infinity and NaN are their own fraction.
pub fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let lift = if value.is_subnormal() { 64 } else { 0 };
    let bits = (value * power_of_two(lift)).to_bits();
    (f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52), DOUBLE.biased_exponent(bits) - 1022 - lift)
}

/// The 53 bits of 2/π that follow its first `skipped` fraction bits, of the 1201 that the hardware holds.
pub fn two_over_pi(skipped: u32) -> u64 {
    const HELD: u32 = 1201;
    static BITS: LazyLock<BigInt> = LazyLock::new(|| {
        let precision = HELD + 64;
        let arc_cotangent = |n: i32| {
            let powers = std::iter::successors(Some((BigInt::from(1) << precision) / n), |term| Some(term / -(n * n)));
            powers.zip((1..precision).step_by(2)).map(|(power, odd): (BigInt, u32)| power / odd).sum::<BigInt>()
        };
        let pi = arc_cotangent(5) * 16 - arc_cotangent(239) * 4;
        (BigInt::from(2) << (precision + HELD)) / pi
    });
    (&*BITS << (skipped + 53) >> HELD).iter_u64_digits().next().unwrap_or(0) & ones(53)
}
