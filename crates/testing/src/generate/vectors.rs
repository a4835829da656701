//! Operations that cross lanes, and masked memory.

use lowr_ir::Type;

use super::builder::{Builder, Val, argument, pointer_argument};
use super::constants::{int, lanewise, simple_float};
use super::memory::SCRATCH_BYTES;
use super::types::spell;

impl Builder<'_> {
    pub fn vector_statement(&self) {
        let Some(ty) = self.common_type_that(Type::is_vector) else { return };
        let vector = || if self.chance(10) { self.condition(ty) } else { self.pick(ty) };
        self.keep(match self.number(..12) {
            0 | 1 => {
                let vector = vector();
                self.emit(vector.ty.element(), format!("extractelement {vector}, {}", self.lane_index(ty)))
            }
            2 | 3 => self.insert(&self.operand(ty), &self.operand(ty.element()), &self.lane_index(ty)),
            4 => self.splat(&self.pick(ty.element()), ty),
            5 if ty.lanes() <= 16 => (0..ty.lanes()).fold(Val::new(ty, "poison"), |vector, lane| {
                self.insert(&vector, &self.operand(ty.element()), &int(Type::I64, lane))
            }),
            5..=7 => self.reduction(&vector()),
            _ => self.random_shuffle(&vector()),
        });
    }

    fn lane_index(&self, ty: Type) -> Val {
        if self.chance(70) {
            int(Type::I64, self.number(..ty.lanes()))
        } else {
            self.at_most(self.usual_int(), ty.lanes() - 1)
        }
    }

    pub fn insert(&self, vector: &Val, element: &Val, index: &Val) -> Val {
        self.emit(vector.ty, format!("insertelement {vector}, {element}, {index}"))
    }

    pub fn splat(&self, element: &Val, ty: Type) -> Val {
        let poison = Val::new(ty, "poison");
        self.shuffle(&self.insert(&poison, element, &int(Type::I64, 0)), &poison, ty.lanes(), |_| Some(0))
    }

    pub fn shuffle(&self, a: &Val, b: &Val, lanes: u32, source: impl Fn(u32) -> Option<u32>) -> Val {
        let index = |lane| source(lane).map_or_else(|| Val::new(Type::I32, "poison"), |index| int(Type::I32, index));
        self.emit(a.ty.vector(lanes), format!("shufflevector {a}, {b}, {}", lanewise(Type::I32.vector(lanes), index)))
    }

    fn random_shuffle(&self, a: &Val) -> Val {
        let (count, shift) = (a.ty.lanes(), self.number(..a.ty.lanes()));
        let (b, sources) = match self.number(..8) {
            0..=2 => (Val::new(a.ty, "poison"), count),
            3 => (Val::new(a.ty, "zeroinitializer"), 2 * count),
            _ => (self.operand(a.ty), 2 * count),
        };
        let lanes = self.choose([count, count, count, count, count / 2, 2 * count, self.number(1..=2 * count)]);
        let lanes = if (1..=64).contains(&lanes) && self.allows(a.ty.vector(lanes)) { lanes } else { count };
        let (kind, group, pattern) = (self.number(..13), self.choose([2, 4, 8]), self.number(..));
        let source = |lane: u32| match kind {
            0 => lane,
            1 => lane + shift,
            2 => lane + count / 2,
            3 => count - 1 - lane % count,
            4 => shift,
            5 => lane / 2 + lane % 2 * count + pattern % 2 * (count / 2),
            6 => 2 * lane + pattern % 2,
            7 => lane + count * self.number(..2),
            8 => lane ^ shift,
            9 => lane / group * group + (pattern >> (lane % group * 3)) % group,
            10 => (pattern >> (lane / group % 8 * 3)) % 8 * group + lane % group,
            _ => self.number(..sources),
        };
        // Lanes are left poison only where a second shuffle replaces them.
        let holes = if self.chance(20) { self.number(..) } else { 0 };
        let is_hole = |lane: u32| holes >> (lane % 32) & 1 != 0;
        let result = self.shuffle(a, &b, lanes, |lane| (!is_hole(lane)).then(|| source(lane) % sources));
        if holes == 0 {
            return result;
        }
        self.shuffle(&result, &self.operand(result.ty), lanes, |lane| Some(lane + lanes * u32::from(is_hole(lane))))
    }

    fn reduction(&self, vector: &Val) -> Val {
        let (ty, element) = (vector.ty, vector.ty.element());
        let name = |op: &str| format!("vector.reduce.{op}.{ty}");
        let reduce = |op: &str, args: &[Val]| self.intrinsic(&name(op), element, args);
        let only = std::slice::from_ref(vector);
        let zero = || simple_float(element, 0.0);
        match self.number(..4) {
            _ if ty.is_int() => {
                reduce(self.choose(["add", "add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"]), only)
            }
            0 => reduce(self.choose(["fadd", "fmul"]), &[self.operand(element), vector.clone()]),
            1 if !self.avoids(ty.bits() > 64) => reduce(self.choose(["fminimum", "fmaximum"]), only),
            2 => self.unsign_zero(&reduce(self.choose(["fmin", "fmax"]), &[self.tame(vector)])),
            _ => {
                let call = self.intrinsic_call(
                    &name("fadd"),
                    &spell(element),
                    &[argument(&zero()), argument(&self.small_float(ty))],
                );
                self.emit(element, call.replacen("call", "call reassoc", 1))
            }
        }
    }

    pub fn masked_access(&self) {
        let suits = |ty: Type| ty.is_vector() && ty.bits() >= 8 && ty.bits().is_power_of_two();
        let Some(ty) = self.common_type_that(suits) else { return };
        let mask = argument(&if self.chance(20) { self.constant(ty.as_bool()) } else { self.condition(ty) });
        let is_store = self.chance(50);
        let contiguous = || pointer_argument(self.address(ty.store_bytes() as u32, 1, is_store).as_argument());
        let (names, suffix, address) = match self.number(..4) {
            0 => (["expandload", "compressstore"], String::new(), contiguous()),
            1 => (["gather", "scatter"], format!(".v{}p0", ty.lanes()), self.lane_addresses(ty)),
            _ => (["load", "store"], ".p0".into(), contiguous()),
        };
        let name = format!("masked.{}.{ty}{suffix}", names[usize::from(is_store)]);
        if is_store {
            self.line(self.intrinsic_call(&name, "void", &[argument(&self.tame(&self.pick(ty))), address, mask]));
        } else {
            self.keep(
                self.emit(ty, self.intrinsic_call(&name, &spell(ty), &[address, mask, argument(&self.operand(ty))])),
            );
        }
    }

    fn lane_addresses(&self, ty: Type) -> (String, String) {
        let (size, index_ty) = (ty.bits() / 8, self.reshaped(ty, super::Generator::usual_int));
        let indices = self.at_most(index_ty, (SCRATCH_BYTES / size).min(self.choose([4, 128])) - 1);
        let pointers = self.named(format!("getelementptr inbounds {}, ptr %out, {indices}", spell(ty.element())));
        (format!("<{} x ptr>", ty.lanes()), format!("align {} {pointers}", size.min(64)))
    }
}
