//! The pool of values, the statements that add to it, and conversions.

use lowr_ir::Type;

use super::builder::{Builder, Val};
use super::constants::{exponent_limit, float, int, power_of_two, simple_float};
use crate::Features;

pub const INT_PREDICATES: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];
pub const FLOAT_PREDICATES: [&str; 14] =
    ["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une"];

impl Builder<'_> {
    pub fn statements(&self, mut count: usize) {
        while count != 0 {
            let nested = self.number(..count.min(16) as u32) as usize;
            if nested >= 2 && self.chance(22) && self.compound_statement(nested) {
                count -= nested;
            } else {
                self.simple_statement();
            }
            count -= 1;
        }
    }

    /// False if the profile allows none.
    fn compound_statement(&self, size: usize) -> bool {
        let loops = usize::from(self.repeats.get() <= 8);
        let statement = self.choose_allowed::<Option<fn(&Self, usize)>>(&[
            (Features::empty(), 1, None),
            (Features::BRANCHES, 6, Some(Self::conditional)),
            (Features::BRANCHES, 2, Some(Self::switch)),
            (Features::LOOPS, 5 * loops, Some(Self::counted_loop)),
            (Features::IRREDUCIBLE, 2 * loops, Some(Self::tangle)),
            (Features::ALLOCAS, 2, Some(Self::escaping_alloca)),
            (Features::PRESSURE, 1, Some(Self::under_pressure)),
        ]);
        statement.map(|statement| statement(self, size)).is_some()
    }

    fn simple_statement(&self) {
        let statement = self.choose_allowed::<fn(&Self)>(&[
            (Features::empty(), 24, |this| this.keep(this.formula(this.common_type()))),
            (Features::empty(), 5, Self::conversion),
            (Features::empty(), 2, Self::reinterpretation),
            (Features::empty(), 2, |this| this.keep(this.condition(this.common_type()))),
            (Features::empty(), 3, Self::selection),
            (Features::empty(), 4, |this| this.keep(this.load(this.common_type()))),
            (Features::empty(), 3, |this| this.store(&this.pick(this.common_type()))),
            (Features::INT_INTRINSICS, 2, Self::int_intrinsic),
            (Features::FLOAT_INTRINSICS, 2, Self::float_intrinsic),
            (Features::IDIOMS, 3, Self::read_modify_write),
            (Features::IDIOMS, 3, Self::idiom),
            (Features::IDIOMS | Features::VECTORS, 4, Self::idiom),
            (Features::VECTORS, 10, Self::vector_statement),
            (Features::VECTORS | Features::MASKED_MEMORY, 2, Self::masked_access),
            (Features::BRANCHES, 2, Self::side_exit),
            (Features::CALLS, 3, Self::call_statement),
            (Features::ALLOCAS, 4, Self::variable_access),
            (Features::ATOMICS, 1, Self::atomic),
            (Features::BULK_MEMORY, 1, Self::bulk_memory),
        ]);
        statement(self);
    }

    /// What `body` defines is out of reach after it.
    pub fn scope<T>(&self, body: impl FnOnce() -> T) -> T {
        let mut outer = self.scope.borrow().clone();
        let result = body();
        let mut pool = self.scope.borrow().pool.clone();
        for (value, _) in pool.split_off(outer.pool.len()).iter().filter(|(_, is_used)| !is_used || self.chance(20)) {
            self.show(value);
        }
        // A use on one path shows nothing on the others.
        outer.pool.iter_mut().zip(pool).for_each(|(outer, inner)| outer.1 |= inner.1 && self.chance(50));
        self.scope.replace(outer);
        result
    }

    pub fn keep(&self, value: Val) {
        self.scope.borrow_mut().pool.push((value, false));
    }

    pub fn common_type(&self) -> Type {
        let latest = self.scope.borrow().pool.last().map(|(value, _)| value.ty).filter(|ty| ty.bits() > 1);
        match self.number(..20) {
            0 => self.any_type(),
            1..=6 => latest.unwrap_or(self.palette[0]),
            _ => *self.choose(&self.palette),
        }
    }

    pub fn common_type_that(&self, suits: impl Fn(Type) -> bool) -> Option<Type> {
        (0..6).map(|_| self.common_type()).find(|&ty| suits(ty))
    }

    /// Takes a value from the pool, most often a recent one that is still unused.
    fn take(&self, suits: impl Fn(Type) -> bool) -> Option<Val> {
        let pool = &mut self.scope.borrow_mut().pool;
        let suitable = || (0..pool.len()).filter(|&index| suits(pool[index].0.ty));
        let unused = suitable().rfind(|&index| !pool[index].1).filter(|_| self.chance(60));
        let index = unused.or_else(|| self.try_choose(suitable()))?;
        pool[index].1 = true;
        Some(pool[index].0.clone())
    }

    /// A value that is no constant.
    pub fn pick(&self, ty: Type) -> Val {
        if let Some(value) = self.take(|each| each == ty).filter(|_| self.chance(80)) {
            return value;
        }
        let relative = self.chance(35).then(|| self.take(|each| each.as_bool() == ty.as_bool() && each.bits() > 1));
        let value = match relative.flatten() {
            Some(relative) => self.convert(&relative, ty),
            None if ty.is_float() && self.chance(50) => {
                self.convert(&self.load(self.reshaped(ty, super::Generator::usual_int)), ty)
            }
            None => self.load(ty),
        };
        self.scope.borrow_mut().pool.push((value.clone(), true));
        value
    }

    pub fn operand(&self, ty: Type) -> Val {
        if self.chance(25) { self.constant(ty) } else { self.pick(ty) }
    }

    /// An integer, or lanes of them, from zero to `most`.
    pub fn at_most(&self, ty: Type, most: u32) -> Val {
        let value = self.pick(ty);
        if u64::from(most) >= ty.mask() {
            value
        } else if (most + 1).is_power_of_two() || self.chance(50) {
            self.with_number("and", &value, (1u32 << (most + 1).ilog2()) - 1)
        } else {
            self.with_number("urem", &value, most + 1)
        }
    }

    /// Compares values of `ty`.
    pub fn condition(&self, ty: Type) -> Val {
        let simple = || match self.number(..10) {
            _ if ty.is_float() => self.compare(self.choose(FLOAT_PREDICATES), &self.pick(ty), &self.operand(ty)),
            0 => self.pick(ty.as_bool()),
            1 | 2 => {
                let bit = self.with_number("and", &self.pick(ty), power_of_two(self.number(..ty.bits())));
                self.compare(self.choose(["eq", "ne"]), &bit, &int(ty, 0))
            }
            3 | 4 => self.compare(
                self.choose(["eq", "ne", "slt", "sgt"]),
                &self.formula(ty),
                &int(ty, self.choose([0, 0, -1])),
            ),
            _ => self.compare(self.choose(INT_PREDICATES), &self.pick(ty), &self.operand(ty)),
        };
        match self.number(..12) {
            0 | 1 => self.binary(self.choose(["and", "or", "xor"]), &simple(), &simple()),
            2 => self.select(&simple(), &simple(), &int(ty.as_bool(), 0)),
            3 => self.select(&simple(), &int(ty.as_bool(), 1), &simple()),
            _ => simple(),
        }
    }

    pub fn scalar_condition(&self) -> Val {
        self.condition(self.common_type().element())
    }

    fn selection(&self) {
        let ty = self.common_type();
        let condition = match self.number(..3) {
            0 => self.scalar_condition(),
            1 => self.condition(self.reshaped(ty, super::Generator::scalar_type)),
            _ => self.condition(ty),
        };
        self.keep(self.select(&condition, &self.operand(ty), &self.operand(ty)));
    }

    fn conversion(&self) {
        let from = self.common_type();
        let value = if self.chance(15) { self.condition(from) } else { self.pick(from) };
        self.keep(self.convert(&value, self.reshaped(from, super::Generator::scalar_type)));
    }

    /// Converts to another element.
    pub fn convert(&self, value: &Val, ty: Type) -> Val {
        let from = value.ty;
        match (from.is_float(), ty.is_float()) {
            (false, false) => self.resize(value, ty),
            // llc rounds twice, by way of `float`.
            (false, true) if self.avoids(from.bits() > 24 && ty.element() == Type::BF16) => {
                self.convert(&self.resize(value, from.with_int_bits(16)), ty)
            }
            // In llc, the exponent wraps where it should reach infinity, and an unsigned number may get a sign.
            (false, true) if self.avoids(from.bits() > 128 && ty.element() != Type::F64) => {
                self.convert(&self.resize(value, from.with_int_bits(128)), ty)
            }
            (false, true) => self.cast(self.choose(["sitofp", "uitofp"]), value, ty),
            (true, false) => self.float_to_int(value, ty),
            _ if from.bits() == ty.bits() && from != ty => {
                self.cast("fptrunc", &self.cast("fpext", value, ty.with_element(Type::F32)), ty)
            }
            _ => self.cast(if from.bits() < ty.bits() { "fpext" } else { "fptrunc" }, value, ty),
        }
    }

    fn float_to_int(&self, value: &Val, ty: Type) -> Val {
        let is_signed = self.chance(50);
        let op = if is_signed { "fptosi" } else { "fptoui" };
        if self.has(Features::FLOAT_INTRINSICS) && self.chance(30) && !self.avoids(ty.bits() > 128) {
            return self.intrinsic(&format!("{op}.sat.{ty}.{}", value.ty), ty, std::slice::from_ref(value));
        }
        self.cast(op, &self.confine(value, ty.bits() - u32::from(is_signed), is_signed), ty)
    }

    /// Replaces a float whose magnitude needs more than `bits` before the point, or which is wrongly negative.
    fn confine(&self, value: &Val, bits: u32, is_signed: bool) -> Val {
        let bound = |is_negative, exponent| float(value.ty, is_negative, exponent, 0);
        let above = self.compare("ogt", value, &bound(true, if is_signed { bits as i32 } else { 0 }));
        let below = self.compare("olt", value, &bound(false, bits as i32));
        self.select(&self.binary("and", &above, &below), value, &simple_float(value.ty, 0.75))
    }

    /// Not every 80 bits are a number of the x87, so none are made one.
    fn reinterpretation(&self) {
        let from = self.common_type();
        let bits = from.total_bits() as u32;
        let of_size = |element: Type| match bits / element.bits() {
            _ if !bits.is_multiple_of(element.bits()) || element == Type::F80 => None,
            1 => Some(element),
            lanes => self.has(Features::VECTORS).then(|| element.vector(lanes)).filter(|_| lanes <= 64),
        };
        let candidates = (0..4).map(|_| self.scalar_type()).chain([Type::int(bits), from.as_int().element()]);
        // llc leaves rubbish in the last lanes of a vector of bits that fills no register.
        let llc_fails = |ty: Type| ty.is_vector() && ty.bits() < 8 && !bits.is_power_of_two();
        let suits = |&ty: &Type| ty != from && self.allows(ty) && ty.bits() <= 512 && !self.avoids(llc_fails(ty));
        if let Some(ty) = self.try_choose(candidates.filter_map(of_size).filter(suits)) {
            self.keep(self.cast("bitcast", &self.tame(&self.pick(from)), ty));
        }
    }

    /// The intrinsics whose results differ in type from their operands.
    fn int_intrinsic(&self) {
        let Some(ty) = self.common_type_that(Type::is_int) else { return };
        let args = [self.pick(ty), self.operand(ty)];
        if self.chance(25) {
            let result = self.reshaped(ty, super::Generator::usual_int);
            return self.keep(self.intrinsic(
                &format!("{}.{result}.{ty}", self.choose(["scmp", "ucmp"])),
                result,
                &args,
            ));
        }
        let name = format!("{}{}.with.overflow.{ty}", self.choose(["s", "u"]), self.choose(["add", "sub", "mul"]));
        self.paired_intrinsic(&name, [ty, ty.as_bool()], &args).into_iter().for_each(|result| self.keep(result));
    }

    /// The intrinsics that mix floats and integers.
    fn float_intrinsic(&self) {
        let Some(ty) = self.common_type_that(Type::is_float) else { return };
        let (value, ints) = (self.pick(ty), ty.with_int_bits(32));
        self.keep(match self.number(..5) {
            0 => {
                let args =
                    [self.tame(&value), int(Type::I32, self.number(..1024) & self.choose([1023, self.number(..)]))];
                self.intrinsic(&format!("is.fpclass.{ty}"), ty.as_bool(), &args)
            }
            1 => {
                let (name, result) = (self.choose(["lround", "llround", "lrint", "llrint"]), ty.with_int_bits(64));
                if ty.is_vector() && name == "llround" || !self.allows(result) {
                    return self.keep(value);
                }
                self.intrinsic(&format!("{name}.{result}.{ty}"), result, &[self.confine(&value, 62, true)])
            }
            2 => {
                let reach = self.choose([16, 4 * exponent_limit(ty) as u32]);
                let scale = self.with_number("sub", &self.at_most(ints, 2 * reach - 1), reach);
                self.intrinsic(&format!("ldexp.{ty}.{ints}"), ty, &[value, scale])
            }
            3 if !self.avoids(ty.is_vector()) => {
                let finite = self.confine(&value, exponent_limit(ty) as u32, true);
                let [fraction, exponent] = self.paired_intrinsic(&format!("frexp.{ty}.{ints}"), [ty, ints], &[finite]);
                self.keep(exponent);
                fraction
            }
            _ => {
                let power = if self.chance(50) { int(Type::I32, self.number(..5)) } else { self.at_most(Type::I32, 3) };
                self.intrinsic(&format!("powi.{ty}.i32"), ty, &[self.small_float(ty), power])
            }
        });
    }

    /// A whole number from -4 to 3, of which a few multiply, and many add, exactly in any order.
    pub fn small_float(&self, ty: Type) -> Val {
        let ints = self.reshaped(ty, super::Generator::usual_int);
        let source = self.pick(ints);
        self.pinned(|| self.cast("sitofp", &self.with_number("ashr", &source, ints.bits() - 3), ty))
    }

    /// Keeps more values live across `size` statements than there are registers.
    fn under_pressure(&self, size: usize) {
        let types = [self.common_type(), self.common_type()];
        let count = if types.iter().any(|ty| ty.total_bits() > 256) { 6 } else { self.number(14..40) };
        let mut live: Vec<Val> = (0..count).map(|_| self.formula(self.choose(types))).collect();
        // Volatile stores stop a compiler from moving the definitions down to the uses.
        live.iter().for_each(|value| self.store_volatile(value));
        live.iter().for_each(|value| self.scope.borrow_mut().pool.push((value.clone(), true)));
        self.statements(size);
        self.rng.borrow_mut().shuffle(&mut live);
        for ty in types {
            let op = || if ty.is_int() { self.choose(["add", "sub", "xor"]) } else { self.choose(["fadd", "fsub"]) };
            let of_type = live.iter().filter(|value| value.ty == ty);
            self.keep(of_type.fold(self.pick(ty), |total, value| self.binary(op(), &total, value)));
        }
    }
}
