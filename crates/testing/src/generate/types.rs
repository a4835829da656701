//! Chooses types and spells them.

use lowr_ir::Type;

use super::Generator;
use crate::Features;

/// The most bits of any value.
pub const MOST_BITS: u32 = 2048;

const FLOATS: [(Features, usize, Type); 6] = [
    (Features::FLOATS, 3, Type::F32),
    (Features::FLOATS, 3, Type::F64),
    (Features::HALF, 1, Type::F16),
    (Features::BFLOAT, 1, Type::BF16),
    (Features::X87, 1, Type::F80),
    (Features::QUAD, 1, Type::F128),
];

pub fn spell(ty: Type) -> String {
    match ty {
        _ if ty.is_vector() => format!("<{} x {}>", ty.lanes(), spell(ty.element())),
        Type::F16 => "half".into(),
        Type::BF16 => "bfloat".into(),
        Type::F32 => "float".into(),
        Type::F64 => "double".into(),
        Type::F80 => "x86_fp80".into(),
        Type::F128 => "fp128".into(),
        _ => ty.to_string(),
    }
}

fn is_usual_width(bits: u32) -> bool {
    matches!(bits, 1 | 8 | 16 | 32 | 64)
}

impl Generator {
    pub fn allows_width(&self, bits: u32) -> bool {
        is_usual_width(bits) || self.has(if bits < 64 { Features::ODD_INTS } else { Features::WIDE_INTS })
    }

    pub fn allows(&self, ty: Type) -> bool {
        let is_usual_vector = is_usual_width(ty.bits()) && ty.lanes().is_power_of_two() && ty.lanes() > 1;
        let is_vector_allowed = ty.element() != Type::F80 && (is_usual_vector || self.has(Features::ODD_VECTORS));
        (ty.is_float() || self.allows_width(ty.bits()))
            && (!ty.is_vector() || is_vector_allowed)
            && ty.total_bits() <= MOST_BITS.into()
    }

    pub fn usual_int(&self) -> Type {
        Type::int(self.choose([8, 16, 32, 32, 32, 64, 64, 64]))
    }

    pub fn int_type(&self) -> Type {
        let odd = self.choose([1, 2, 3, 7, 9, 24, 31, 33, 48, 63, self.number(1..64), self.number(1..64)]);
        let wide = self.choose([65, 96, 127, 129, 192, 256, self.number(65..400)]);
        self.choose_allowed(&[
            (Features::empty(), 8, self.usual_int()),
            (Features::ODD_INTS, 4, Type::int(odd)),
            (Features::WIDE_INTS, 2, Type::I128),
            (Features::WIDE_INTS, 2, Type::int(wide)),
        ])
    }

    pub fn scalar_type(&self) -> Type {
        let has_floats = FLOATS.iter().any(|&(needs, ..)| self.has(needs));
        if has_floats && self.chance(35) { self.choose_allowed(&FLOATS) } else { self.int_type() }
    }

    pub fn any_type(&self) -> Type {
        let scalar = self.scalar_type();
        if !self.has(Features::VECTORS) || self.chance(50) {
            return scalar;
        }
        let usual = (self.choose([64, 128, 128, 128, 256, 256]) / scalar.bits()).max(2);
        let odd = self.choose([1, 2, 3, 3, 4, 5, 6, 7, 8, 12, 16, 17, 32, 64]);
        let lanes = self.choose_allowed(&[(Features::empty(), 1, usual.min(64)), (Features::ODD_VECTORS, 1, odd)]);
        let element = self.choose_allowed(&[(Features::empty(), 9, scalar), (Features::ODD_VECTORS, 1, Type::I1)]);
        Some(element.vector(lanes)).filter(|&ty| self.allows(ty)).unwrap_or(scalar)
    }

    /// The shape of `ty` with an element that `choose` gives, or with bytes if few of those fit.
    pub fn reshaped(&self, ty: Type, choose: fn(&Self) -> Type) -> Type {
        (0..4).map(|_| ty.with_element(choose(self))).find(|&ty| self.allows(ty)).unwrap_or(ty.with_int_bits(8))
    }
}
