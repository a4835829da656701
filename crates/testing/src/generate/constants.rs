//! Constants, with a liking for the edges of their types.

use lowr_ir::Type;
use num_bigint::BigInt;

use super::builder::Val;
use super::{Generator, list};

pub fn power_of_two(exponent: u32) -> BigInt {
    BigInt::from(1) << exponent
}

fn splat(ty: Type, element: String) -> Val {
    let lane = Val::new(ty.element(), element);
    if ty.is_vector() { Val::new(ty, format!("splat ({lane})")) } else { lane }
}

/// Wraps `number` into `ty`, and repeats it in every lane.
pub fn int(ty: Type, number: impl Into<BigInt>) -> Val {
    let half = power_of_two(ty.bits() - 1);
    let number: BigInt = ((number.into() + &half) & (power_of_two(ty.bits()) - 1)) - half;
    splat(ty, if ty.bits() == 1 { (number != BigInt::ZERO).to_string() } else { number.to_string() })
}

/// Builds each lane with `lane`, which takes its index.
pub fn lanewise(ty: Type, lane: impl Fn(u32) -> Val) -> Val {
    if ty.is_vector() { Val::new(ty, format!("<{}>", list((0..ty.lanes()).map(lane)))) } else { lane(0) }
}

/// The exponent of infinity, which is also one more than the bias.
pub fn exponent_limit(ty: Type) -> i32 {
    match ty.element() {
        Type::F16 => 16,
        Type::BF16 | Type::F32 => 128,
        Type::F64 => 1024,
        _ => 16384,
    }
}

/// `fraction` starts at its top bit, and loses what does not fit. `exponent` is clamped to that of zero or infinity.
pub fn float(ty: Type, is_negative: bool, exponent: i32, fraction: u128) -> Val {
    let limit = exponent_limit(ty);
    let biased = (exponent.clamp(1 - limit, limit) + limit - 1) as u128;
    let fraction_bits = ty.bits() - 2 - limit.ilog2();
    let is_x87 = ty.element() == Type::F80;
    let fraction = if is_x87 { u128::from(biased != 0) << 127 | fraction >> 1 } else { fraction };
    let bits = u128::from(is_negative) << (ty.bits() - 1) | biased << fraction_bits | fraction >> (128 - fraction_bits);
    let text = match ty.element() {
        Type::F16 => format!("0xH{bits:04X}"),
        Type::BF16 => format!("0xR{bits:04X}"),
        Type::F32 if f32::from_bits(bits as u32).is_nan() => format!("0x{:016X}", 0x7ff8u64 << 48),
        Type::F32 => format!("0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
        Type::F64 => format!("0x{bits:016X}"),
        Type::F80 => format!("0xK{bits:020X}"),
        _ => format!("0xL{:032X}", bits.rotate_left(64)),
    };
    splat(ty, text)
}

/// A number that every format holds exactly, or the one NaN that may be seen.
pub fn simple_float(ty: Type, number: f64) -> Val {
    let exponent = match number {
        0.0 => i32::MIN,
        _ if !number.is_finite() => i32::MAX,
        _ => (number.to_bits() >> 52 & 0x7ff) as i32 - 1023,
    };
    float(ty, number.is_sign_negative(), exponent, u128::from(number.to_bits()) << 76)
}

impl Generator {
    pub fn constant(&self, ty: Type) -> Val {
        self.lanes_or_splat(
            ty,
            |ty| if ty.is_int() { int(ty, self.edge_number(ty.bits())) } else { self.edge_float(ty) },
        )
    }

    pub fn lanes_or_splat(&self, ty: Type, make: impl Fn(Type) -> Val) -> Val {
        if self.chance(60) { make(ty) } else { lanewise(ty, |_| make(ty.element())) }
    }

    pub fn edge_number(&self, width: u32) -> BigInt {
        let power = || power_of_two(self.number(..width));
        let number = match self.number(..10) {
            0..=2 => self.number(..11).into(),
            3 => power(),
            4 => power() + self.choose([-1, -1, 1]),
            5 => power_of_two(self.choose([width - 1, width - 1, 7, 8, 15, 16, 31, 32, 63, 64])) - self.number(..2),
            6 => power() - power(),
            7 => self.number(..300).into(),
            _ => (0..width.div_ceil(32)).fold(BigInt::ZERO, |number, _| (number << 32) + self.number(..)),
        };
        if self.chance(25) { -number } else { number }
    }

    fn edge_float(&self, ty: Type) -> Val {
        let (limit, random) = (exponent_limit(ty), self.rng.borrow_mut().u128(..));
        let (exponent, fraction) = match self.number(..16) {
            0 | 1 => (-limit, 0),
            2 => (limit, self.choose([0, 1 << 127])),
            3 => (self.choose([-limit, 2 - limit, limit - 1]), self.choose([0, u128::MAX, random])),
            4 => (
                self.choose([-1, 6, 7, 10, 14, 15, 23, 30, 31, 52, 62, 63]).min(limit - 1),
                self.choose([0, u128::MAX]),
            ),
            5..=8 => (self.number(..16) as i32 - 8, random),
            _ => (self.number(..5) as i32 - 1, random & random << 8 & 7 << 125),
        };
        float(ty, self.chance(30), exponent, fraction)
    }
}
