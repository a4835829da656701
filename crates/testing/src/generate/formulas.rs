//! Expressions of one type, from tables in reverse Polish notation.
//!
//! | Word | Meaning |
//! |---|---|
//! | `a`, `b`, `c` | values, of which the last two may be constants; the same at each mention |
//! | `n`, `k` | a shift amount that is in range: any, or a constant above zero |
//! | `d`, `s` | a divisor that is safe for unsigned or signed division |
//! | `K`, `W`, `W-1`, `MIN`, `MAX`, `UMAX` | some constant, the width, and the limits of the type |
//! | `i` | a small whole float, new at each mention |
//! | `zext`, `sext`, `trunc` | to twice the width and back |
//! | `bit`, `mask` | a condition as 0 or 1, or as 0 or -1 |
//! | `cmp` | a comparison with any predicate |
//! | `tame`, `unsign` | replace a NaN with the fixed one, or a zero with the positive one |
//! | `op:flag` | an instruction with flags |
//! | `@name/2` | an intrinsic and its number of operands; `/1t` and `/1f` add a last `true` or `false` |

use std::collections::HashMap;

use lowr_ir::Type;
use num_bigint::BigInt;

use super::builder::{Builder, Val};
use super::constants::{int, power_of_two, simple_float};
use super::values::{FLOAT_PREDICATES, INT_PREDICATES};
use crate::Features;

const INT_BASICS: &str = "a b add; a b add; a b sub; b a sub; a b mul; a b and; a b or; a b xor; a n shl; a n lshr; \
    a n ashr; b n shl; a d udiv; a d urem; a freeze";

/// These need two bits.
const SIGNED_DIVISIONS: &str = "a s sdiv; a s srem";

const INT_INTRINSICS: &str = "a b @smin/2; a b @smax/2; a b @umin/2; a b @umax/2; a @abs/1f; a @ctpop/1; a @ctlz/1f; \
    a @cttz/1f; a 1 or @ctlz/1t; a MIN or @cttz/1t; a @bitreverse/1; a @bswap/1; a b c @fshl/3; a b c @fshr/3; \
    a a b @fshl/3; a a b @fshr/3; a b n @fshl/3; a a n @fshr/3; a b @uadd.sat/2; a b @sadd.sat/2; a b @usub.sat/2; \
    a b @ssub.sat/2; a n @ushl.sat/2; a n @sshl.sat/2";

/// These need four bits.
const INT_IDIOMS: &str = "0 a sub; a -1 xor; a -1 xor b and; a -1 xor b or; a b xor -1 xor; a b -1 xor add; \
    a -1 add a and; a -1 add a xor; 0 a sub a and; a 1 add a or; 1 n shl -1 add a and; -1 n shl -1 xor a and; \
    a n lshr 1 and; 1 n shl a or; 1 n shl a xor; 1 n shl -1 xor a and; 1 n shl a and 0 ne bit; a k lshr K and; \
    a k shl k lshr; a k shl k ashr; a k lshr k shl; a k shl n ashr; a k shl 1 shl; a k lshr 2 lshr; a k ashr 3 ashr; \
    a K and k shl; a K and b K -1 xor and or:disjoint; a b and a -1 xor c and or; a b xor c and b xor; \
    a k shl a W k sub lshr or; a k shl b W k sub lshr or:disjoint; a n shl a 1 lshr W-1 n sub lshr or; \
    a b 1 shl add; a b 2 shl add K add; a b 3 shl add; a 3 mul; a 5 mul b add; a 9 mul; a K mul; a b mul c add; \
    c a b mul sub; a K add K add; a K add b sub; a b add b sub; a K or K and; a K xor K and; a 2 shl 3 or:disjoint; \
    a b cmp a b select; a b cmp b a select; a K cmp a K select; a b cmp bit; a b cmp mask; a b cmp bit c add; \
    c a b ult bit sub; a b add a ult bit c add; a b cmp K 0 select; a b cmp 0 -1 select; a b cmp K 1 add K select; \
    a b cmp c 1 add c select; a b cmp c 0 select; a 0 slt 0 a sub a select; a W-1 ashr a xor a W-1 ashr sub; \
    a W-1 lshr; a W-1 ashr b and; a -1 sgt b c select; a K sub b ult bit; a b ugt a b sub 0 select; \
    a b add a ult -1 a b add select; a b ugt a b sub b a sub select; a b sgt bit a b slt bit sub; a b sub 0 eq a b sub c select; \
    a b and 0 eq b c select; a 0 eq b 0 eq and bit; a K eq a 1 eq or mask; a b xor a c xor or 0 ne bit; \
    a d udiv a d urem add; a s sdiv a s srem xor; a a d udiv d mul sub; a d urem 0 eq bit; a s srem 0 eq bit; \
    a 1 k shl udiv; a 1 n shl urem; a 4 sdiv; a 4 srem; a 7 sdiv; a 7 udiv; a 3 urem; a 2 lshr b 2 lshr add:nuw:nsw; \
    a 1 ashr b 1 ashr sub:nsw; a k lshr k shl:nuw; a k ashr k shl:nsw; a k shl k ashr:exact; a k shl k lshr:exact; \
    a 3 lshr 3 mul:nuw:nsw 3 udiv:exact; a 3 ashr 6 mul:nsw 6 sdiv:exact; a MAX and 1 sub:nsw; a b and a b xor 1 lshr add";

const WIDENING_IDIOMS: &str = "a zext b zext mul:nuw W lshr trunc; a sext b sext mul:nsw W lshr trunc; \
    a sext b sext mul W ashr trunc:nsw; a zext b sext mul W lshr trunc; a zext b zext mul k lshr trunc; \
    a zext b zext add:nuw 1 add 1 lshr trunc:nuw; a zext b zext add 1 lshr trunc; a sext b sext add 1 ashr trunc; \
    a zext b zext add W lshr trunc; a zext W shl b zext or:disjoint k lshr trunc; a sext b sext cmp bit; \
    a zext b zext cmp mask; a sext K zext cmp bit; a zext d zext udiv trunc; a sext s sext sdiv trunc; \
    a MAX and zext:nneg b sext mul k ashr trunc; a sext k ashr trunc; a zext b zext sub 0 slt mask";

const INTRINSIC_IDIOMS: &str = "a K @smax/2 b @smin/2; a 0 @smax/2; a b @umax/2 b sub; a b sub @abs/1f; \
    a 1 ashr @abs/1t; a 0 eq W a @cttz/1t select; a 0 eq W a @ctlz/1t select; a 1 or @ctlz/1t W-1 xor; \
    a @ctpop/1 1 and; a @ctpop/1 1 eq bit; a @ctpop/1 2 ult bit; a @bswap/1 k lshr; a -1 xor @cttz/1f; \
    a sext b sext add MIN @smax/2 MAX @smin/2 trunc; a zext b zext add UMAX @umin/2 trunc; \
    a sext b sext mul 0 @smax/2 UMAX @umin/2 trunc; a zext b zext sub @abs/1t trunc";

const FLOAT_BASICS: &str = "a b fadd; a b fadd; a b fsub; b a fsub; a b fmul; a b fmul; a b fdiv; b a fdiv; a fneg; \
    a b frem; a freeze";

const FLOAT_INTRINSICS: &str = "a @fabs/1; a @fabs/1 fneg; a b tame @copysign/2; b a tame @copysign/2; a @sqrt/1; \
    a @fabs/1 @sqrt/1; a @floor/1; a @ceil/1; a @trunc/1; a @rint/1; a @nearbyint/1; a @round/1; a @roundeven/1; \
    a b c @fma/3; a fneg b c @fma/3; a b c fneg @fma/3; a b c @fma/3 fneg; a b a b fmul fneg @fma/3; i i c @fmuladd/3; \
    a tame b tame @minnum/2 unsign; a tame b tame @maxnum/2 unsign; a b @minimum/2; a b @maximum/2; \
    a tame b tame @minimumnum/2; a tame b tame @maximumnum/2; a @canonicalize/1";

const FLOAT_IDIOMS: &str = "a b olt a b select; a b ogt a b select; a b cmp a b select; a b cmp b a select; \
    a b cmp c 0 select; a 0 olt a fneg a select; a 2 fmul; a 4 fdiv; a 3 fdiv; a -1 fmul; a 1 fmul; a 0 fadd; a -0 fadd; \
    a 0 fmul; 0 a fsub; -0 a fsub; a a fsub; a b fneg fadd; a fneg b fneg fmul; a b fsub fneg; a b fmul c fadd; \
    a K fadd K fadd; i i fmul:contract c fadd:contract; i i fadd:nnan:ninf:reassoc i fmul:nnan:ninf";

const LIBM: &str = "a @sin/1; a @cos/1; a @tan/1; a @asin/1; a @acos/1; a @atan/1; a @sinh/1; a @cosh/1; a @tanh/1; \
    a @exp/1; a @exp2/1; a @log/1; a @log2/1; a @log10/1; a tame b tame @pow/2; a b @atan2/2";

/// A number takes the type of the operand beside it.
#[derive(Clone)]
enum Item {
    Value(Val),
    Number(BigInt),
}

struct Evaluator<'a> {
    builder: &'a Builder<'a>,
    ty: Type,
    stack: Vec<Item>,
    bindings: HashMap<&'static str, Item>,
}

impl Builder<'_> {
    pub fn formula(&self, ty: Type) -> Val {
        self.formula_from(ty, None)
    }

    /// `first`, if there is one, stands for `a`.
    pub fn formula_from(&self, ty: Type, first: Option<Val>) -> Val {
        let when = |holds: bool, weight: usize| usize::from(holds) * weight;
        let (int, float, roomy) = (ty.is_int(), ty.is_float(), ty.is_int() && ty.bits() >= 4);
        let table = self.choose_allowed(&[
            (Features::empty(), when(int, 12), INT_BASICS),
            (Features::empty(), when(int && ty.bits() > 1, 1), SIGNED_DIVISIONS),
            (Features::INT_INTRINSICS, when(int, 7), INT_INTRINSICS),
            (Features::IDIOMS, when(roomy, 12), INT_IDIOMS),
            (Features::IDIOMS, when(roomy, 2), WIDENING_IDIOMS),
            (Features::IDIOMS | Features::INT_INTRINSICS, when(roomy, 2), INTRINSIC_IDIOMS),
            (Features::empty(), when(float, 8), FLOAT_BASICS),
            (Features::FLOAT_INTRINSICS, when(float, 8), FLOAT_INTRINSICS),
            (Features::IDIOMS, when(float, 4), FLOAT_IDIOMS),
            (Features::LIBM, when(matches!(ty.element(), Type::F32 | Type::F64), 1), LIBM),
        ]);
        let Some(formula) = self.try_choose(table.split(';').filter(|formula| self.suits(formula, ty))) else {
            return self.formula_from(ty, first);
        };
        let bindings = first.map(|first| ("a", Item::Value(first))).into_iter().collect();
        let mut evaluator = Evaluator { builder: self, ty, stack: Vec::new(), bindings };
        formula.split_whitespace().for_each(|word| evaluator.step(word));
        evaluator.pop(1).remove(0)
    }

    fn suits(&self, formula: &str, ty: Type) -> bool {
        let llc_rounds_twice = formula.contains("@fma/") && ty.bits() == 16;
        let llc_cannot_select = formula.contains("imum") && ty.bits() > 64
            || formula.contains("@fsh") && ty.bits() > 128
            || formula.contains("@canonicalize") && (ty.bits() == 16 || ty.is_vector());
        (!formula.contains("ext") || self.allows(ty.with_int_bits(2 * ty.bits())))
            && (!formula.contains("@bswap") || ty.bits().is_multiple_of(16))
            && !self.avoids(llc_rounds_twice || llc_cannot_select)
    }

    fn divisor(&self, ty: Type, is_signed: bool) -> Val {
        if self.chance(50) {
            return self.lanes_or_splat(ty, |ty| {
                let (number, mask) = (self.edge_number(ty.bits()), power_of_two(ty.bits()) - 1);
                let bits = &number & &mask;
                int(ty, if bits == BigInt::ZERO || is_signed && bits == mask { 1.into() } else { number })
            });
        }
        // Divisors of every size give quotients of every size.
        let value = self.with_number(if is_signed { "ashr" } else { "lshr" }, &self.pick(ty), self.number(..ty.bits()));
        let is_unsafe = match is_signed {
            true => self.compare("ult", &self.with_number("add", &value, 1), &int(ty, 2)),
            false => self.compare("eq", &value, &int(ty, 0)),
        };
        self.select(&is_unsafe, &int(ty, 1), &value)
    }
}

impl Evaluator<'_> {
    fn pop(&mut self, count: usize) -> Vec<Val> {
        let items = self.stack.split_off(self.stack.len() - count);
        let typed = items.iter().find_map(|item| if let Item::Value(value) = item { Some(value.ty) } else { None });
        let resolve = |item| match item {
            Item::Value(value) => value,
            Item::Number(number) => int(typed.unwrap_or(self.ty), number),
        };
        items.into_iter().map(resolve).collect()
    }

    fn step(&mut self, word: &'static str) {
        let item = match self.bindings.get(word).cloned().or_else(|| self.leaf(word)) {
            Some(item) if word == "i" => item,
            Some(item) => self.bindings.entry(word).or_insert(item).clone(),
            None => Item::Value(self.operation(word)),
        };
        self.stack.push(item);
    }

    fn leaf(&self, word: &str) -> Option<Item> {
        let (builder, ty, width) = (self.builder, self.ty, self.ty.bits());
        let value = match word {
            "a" => builder.pick(ty),
            "b" | "c" => builder.operand(ty),
            "K" => builder.constant(ty),
            "n" if builder.chance(40) => builder.lanes_or_splat(ty, |ty| int(ty, builder.number(..width))),
            "n" if ty.is_vector() && builder.chance(40) => builder.splat(&builder.at_most(ty.element(), width - 1), ty),
            "n" => builder.at_most(ty, width - 1),
            "d" | "s" => builder.divisor(ty, word == "s"),
            "i" => builder.small_float(ty),
            _ if ty.is_float() => simple_float(ty, word.parse().ok()?),
            _ => {
                return Some(Item::Number(match word {
                    "k" => builder.choose([builder.number(1..width), builder.number(1..width), width / 2]).into(),
                    "W" => width.into(),
                    "W-1" => (width - 1).into(),
                    "MIN" => -power_of_two(width - 1),
                    "MAX" => power_of_two(width - 1) - 1,
                    "UMAX" => power_of_two(width) - 1,
                    _ => word.parse().ok()?,
                }));
            }
        };
        Some(Item::Value(value))
    }

    fn operation(&mut self, word: &str) -> Val {
        let (builder, ty, op) = (self.builder, self.ty, word.replace(':', " "));
        if let Some((name, arity)) = word.strip_prefix('@').and_then(|call| call.split_once('/')) {
            let mut args = self.pop(usize::from(arity.as_bytes()[0] - b'0'));
            args.extend((arity.len() > 1).then(|| int(Type::I1, u8::from(arity.ends_with('t')))));
            return builder.intrinsic(&format!("{name}.{}", args[0].ty), args[0].ty, &args);
        }
        let predicates = if ty.is_int() { &INT_PREDICATES[..] } else { &FLOAT_PREDICATES };
        match word.split(':').next().unwrap_or(word) {
            "zext" | "sext" => builder.cast(&op, &self.pop(1)[0], ty.with_int_bits(2 * ty.bits())),
            "trunc" => builder.cast(&op, &self.pop(1)[0], ty),
            "bit" => builder.cast("zext", &self.pop(1)[0], ty),
            "mask" => builder.cast("sext", &self.pop(1)[0], ty),
            "tame" => builder.tame(&self.pop(1)[0]),
            "unsign" => builder.unsign_zero(&self.pop(1)[0]),
            "fneg" | "freeze" => builder.emit(ty, format!("{op} {}", self.pop(1)[0])),
            "select" => {
                let arms = self.pop(2);
                builder.select(&self.pop(1)[0], &arms[0], &arms[1])
            }
            name => {
                let args = self.pop(2);
                match name {
                    "cmp" => builder.compare(builder.choose(predicates), &args[0], &args[1]),
                    _ if predicates.contains(&name) => builder.compare(name, &args[0], &args[1]),
                    _ => builder.binary(&op, &args[0], &args[1]),
                }
            }
        }
    }
}
