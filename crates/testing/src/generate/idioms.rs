//! Runs of instructions that an optimizer may replace as a whole.

use lowr_ir::Type;
use num_bigint::BigInt;

use super::builder::{Builder, Val};
use super::constants::{int, lanewise};

impl Builder<'_> {
    pub fn idiom(&self) {
        let ty = self.common_type();
        let is_short = ty.is_vector() && ty.lanes() <= 32;
        self.keep(match self.number(..9) {
            0 if is_short => self.lane_by_lane(ty),
            1 if is_short && ty.is_int() => self.look_up(ty),
            2 if is_short && ty.is_int() && ty.lanes().is_power_of_two() => self.pyramid(ty),
            3 if is_short => self.any_or_all(ty),
            4 if is_short && ty.is_float() => self.alternating(ty),
            4 if is_short => self.shift_by_one_lane(ty),
            5 => self.wide_equality(),
            6 | 7 if ty.is_int() && ty.bits() > 1 => self.by_constants(ty),
            _ if is_short => self.select(&self.constant(ty.as_bool()), &self.pick(ty), &self.operand(ty)),
            _ => return,
        });
    }

    fn lane(&self, vector: &Val, index: &Val) -> Val {
        self.emit(vector.ty.element(), format!("extractelement {vector}, {index}"))
    }

    fn inserted(&self, ty: Type, scalar: impl Fn(u32) -> Val) -> Val {
        let (turn, start) = (self.number(..ty.lanes()), Val::new(ty, "poison"));
        let order = (0..ty.lanes()).map(|lane| (lane + turn) % ty.lanes());
        order.fold(start, |vector, lane| self.insert(&vector, &scalar(lane), &int(Type::I32, lane)))
    }

    fn lane_by_lane(&self, ty: Type) -> Val {
        let (sources, count, kind) = ([self.pick(ty), self.pick(ty)], ty.lanes(), self.number(..4));
        let ops = if ty.is_int() { ["add", "sub", "xor"] } else { ["fadd", "fsub", "fmul"] };
        let (op, shift) = (self.choose(ops), self.number(..2));
        let from = |lane: u32| self.lane(&sources[(lane / count % 2) as usize], &int(Type::I64, lane % count));
        self.inserted(ty, |lane| match kind {
            0 => self.binary(op, &from(2 * lane), &from(2 * lane + 1)),
            1 => self.binary(ops[((lane + shift) % 2) as usize], &from(lane), &from(count + lane)),
            2 => self.binary(op, &from(self.number(..2 * count)), &from(self.number(..2 * count))),
            _ => self.binary(op, &from(lane), &self.constant(ty.element())),
        })
    }

    fn look_up(&self, ty: Type) -> Val {
        let table = self.pick(self.common_type_that(|table| table.is_vector() && table.lanes() <= 64).unwrap_or(ty));
        let (indices, result) = (self.at_most(ty, table.ty.lanes() - 1), table.ty.vector(ty.lanes()));
        if !self.allows(result) {
            return indices;
        }
        self.inserted(result, |lane| self.lane(&table, &self.lane(&indices, &int(Type::I32, lane))))
    }

    fn pyramid(&self, ty: Type) -> Val {
        let (op, poison) = (self.choose(["add", "mul", "and", "or", "xor"]), Val::new(ty, "poison"));
        let halves = (0..self.number(ty.lanes().ilog2().min(2)..=ty.lanes().ilog2())).rev().map(|log| 1 << log);
        let top = halves.fold(self.pick(ty), |vector, half: u32| {
            let upper = self.shuffle(&vector, &poison, ty.lanes(), |lane| Some((lane + half) % ty.lanes()));
            self.binary(op, &vector, &upper)
        });
        self.lane(&top, &int(Type::I32, 0))
    }

    /// The lanes are mostly alike, so that both answers occur.
    fn any_or_all(&self, ty: Type) -> Val {
        let ints = if ty.is_int() { ty } else { self.reshaped(ty, super::Generator::usual_int) };
        let (same, spots) = (self.splat(&self.operand(ints.element()), ints), self.constant(ints));
        let changes = self.binary("and", &self.binary("and", &self.pick(ints), &spots), &self.constant(ints));
        let lanes = self.binary("xor", &same, &changes);
        let mask = match self.number(..5) {
            0 if ints.bits() > 1 => self.cast("trunc", &lanes, ty.as_bool()),
            1 => self.compare("slt", &lanes, &int(ints, 0)),
            2 => self.compare(self.choose(["eq", "ne"]), &changes, &int(ints, 0)),
            3 => self.compare(self.choose(["eq", "ne", "ugt"]), &lanes, &same),
            _ => self.condition(ty),
        };
        let whole = match self.chance(25) {
            true => self.intrinsic(&format!("vector.reduce.or.{ints}"), ints.element(), &[changes]),
            false if self.allows(Type::int(ty.lanes())) => self.cast("bitcast", &mask, Type::int(ty.lanes())),
            false => return mask,
        };
        self.compare(self.choose(["eq", "ne"]), &whole, &int(whole.ty, self.choose([0, -1])))
    }

    fn alternating(&self, ty: Type) -> Val {
        let (x, y, first) = (self.pick(ty), self.pick(ty), self.number(..2));
        let [difference, sum] = if self.chance(50) || self.avoids(ty.bits() == 16) {
            ["fsub", "fadd"].map(|op| self.binary(op, &x, &y))
        } else {
            let (z, name) = (self.pick(ty), format!("fma.{ty}"));
            [self.emit(ty, format!("fneg {z}")), z].map(|z| self.intrinsic(&name, ty, &[x.clone(), y.clone(), z]))
        };
        self.shuffle(&difference, &sum, ty.lanes(), |lane| Some(lane + (lane + first) % 2 * ty.lanes()))
    }

    fn shift_by_one_lane(&self, ty: Type) -> Val {
        let (value, amounts, lane) = (self.pick(ty), self.at_most(ty, ty.bits() - 1), self.number(..ty.lanes()));
        let amount = self.shuffle(&amounts, &amounts, ty.lanes(), |_| Some(lane));
        if self.chance(50) || self.avoids(ty.bits() > 128) {
            return self.binary(self.choose(["shl", "lshr", "ashr"]), &value, &amount);
        }
        let other = if self.chance(50) { value.clone() } else { self.pick(ty) };
        self.intrinsic(&format!("{}.{ty}", self.choose(["fshl", "fshr"])), ty, &[value, other, amount])
    }

    fn wide_equality(&self) -> Val {
        let ty = Some(Type::int(128 << self.number(..3))).filter(|&ty| self.allows(ty)).unwrap_or(Type::I64);
        let (left, lanes) = (self.load(ty), Type::I32.vector(ty.bits() / 32));
        if !self.allows(lanes) || self.chance(50) {
            return self.compare(self.choose(["eq", "ne"]), &left, &self.load(ty));
        }
        let (vector, lane) = (self.pick(lanes), int(Type::I32, self.number(..lanes.lanes())));
        let flipped = self.binary("xor", &self.lane(&vector, &lane), &self.at_most(Type::I32, 1));
        let [left, right] = [self.insert(&vector, &flipped, &lane), vector].map(|each| self.cast("bitcast", &each, ty));
        self.compare(self.choose(["eq", "ne"]), &left, &right)
    }

    /// A quotient or a remainder, each lane by a constant of its own.
    fn by_constants(&self, ty: Type) -> Val {
        let (op, are_powers) = (self.choose(["udiv", "sdiv", "urem", "srem"]), self.chance(20));
        let all = (BigInt::from(1) << ty.bits()) - 1;
        let divisor = |_| {
            let number = match self.number(..3) {
                _ if are_powers => BigInt::from(1) << self.number(..ty.bits()),
                0 => self.edge_number(ty.bits()),
                _ => BigInt::from(self.number(1..20)) * self.choose([1, 1, -1]),
            } & &all;
            let is_unsafe = number == BigInt::ZERO || number == all && op.starts_with('s');
            int(ty.element(), if is_unsafe { BigInt::from(1) } else { number })
        };
        let divisors = if ty.is_vector() { lanewise(ty, divisor) } else { divisor(0) };
        let result = self.binary(op, &self.pick(ty), &divisors);
        match self.number(..3) {
            0 if op.ends_with("div") => {
                self.binary(&format!("{op} exact"), &self.binary("mul", &result, &divisors), &divisors)
            }
            0 | 1 => self.compare(self.choose(["eq", "ne"]), &result, &int(ty, 0)),
            _ => result,
        }
    }
}
