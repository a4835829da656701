//! The rules for floats.

use lowr_codegen::legalize::{
    ANY, Condition, FLOAT, Format, High, INT, Rules, SCALAR, Types, one_of, saturate_in_word,
};
use lowr_ir::Op::*;
use lowr_ir::{Flags, FloatCond, Inst, IntCond, Kind, MathFunction, Op, Type, Value};

use super::{Expander, Processor};
use crate::features::{Features, Generation};
use crate::isa::op as Opcode;

include!(concat!(env!("OUT_DIR"), "/legal_float.rs"));
include!(concat!(env!("OUT_DIR"), "/legal_convert.rs"));
include!(concat!(env!("OUT_DIR"), "/legal_math.rs"));

const HALF: Types = one_of(&[Type::F16]);
const SINGLE: Types = one_of(&[Type::F32]);
const DOUBLE: Types = one_of(&[Type::F64]);
const WORD: Types = one_of(&[Type::I32]);
const IEEE: Types = SCALAR.of_kind(Kind::Float).bits(16, 64);
const WIDE: Types = IEEE.bits(32, 64);

/// The bits of a quotient that one round of `FRem` takes.
const REMAINDER_STEP: u64 = 16;

pub(super) fn describe(rules: &mut Rules, processor: Processor) {
    let (chip, has_halves) = (processor.chip, processor.has(Features::INSTS_16_BIT));
    let native = if has_halves { IEEE } else { WIDE };
    let rounds = if chip.generation == Generation::Gfx6 { SINGLE } else { native };
    rules.on(&[FNeg, FAbs, CopySign]).legal(FLOAT);
    rules.on(&[FAdd, FSub, FMul, Fma, FMulAdd, FCmp, IsFpClass, Canonicalize]).legal(native);
    rules.on(&[MinNum, MaxNum, MinimumNum, MaximumNum]).legal(native);
    rules
        .on(&[Minimum, Maximum])
        .provided(chip.generation == Generation::Gfx12)
        .legal(native)
        .provided(processor.has(Features::MINIMUM3_F32))
        .legal(SINGLE);
    rules.on(&[Floor, Ceil, FTrunc, Rint, NearbyInt, RoundEven]).legal(rounds);
    rules.on(&[Round]).lower(native);
    rules.on(&[Ldexp]).legal(WIDE.with(WORD));
    rules.on(&[FDiv, Sqrt]).custom(IEEE, processor.expands(divide_or_root));
    rules.on(&[FDiv]).legal(WIDE);
    rules
        .on(&[Minimum, Maximum, Floor, Ceil, FTrunc, Rint, NearbyInt, RoundEven, Ldexp, FrexpFraction, FRem, Powi])
        .custom(native, processor.expands(expand_float));
    rules.on(&[FrexpExponent]).custom(INT.with(native), processor.expands(expand_float));
    rules.on(&[Math, Pow]).custom(FLOAT.bits(16, 32), processor.expands(expand_math));

    rules
        .on(&[FpExt])
        .provided(!has_halves)
        .custom(SINGLE.with(HALF), processor.expands(convert))
        .legal(SINGLE.with(HALF))
        .legal(DOUBLE.with(SINGLE));
    rules.on(&[FpTrunc]).legal(HALF.with(SINGLE)).legal(SINGLE.with(DOUBLE));
    rules.on(&[SiToFp, UiToFp]).legal(WIDE.with(WORD)).provided(has_halves).legal(HALF.with(INT.bits(16, 16)));
    rules
        .on(&[FpToSi, FpToUi, FpToSiSat, FpToUiSat])
        .legal(WORD.with(WIDE))
        .provided(has_halves)
        .legal(INT.bits(16, 16).with(HALF));
    rules.on(&[FpToSiSat, FpToUiSat]).custom(INT.bits(2, 31).with(FLOAT.bits(16, 64)), saturate_in_word);
    rules
        .on(&[FpTrunc, SiToFp, UiToFp, FpToSi, FpToUi, FpToSiSat, FpToUiSat, LRound, LRint])
        .custom(SCALAR.with(ANY), processor.expands(convert));
}

pub(super) fn single(value: f32) -> u64 {
    value.to_bits().into()
}

/// The bits of the nearest float of the type, which must be zero or normal.
fn real(ty: Type, value: f64) -> u64 {
    let (format, double) = (Format::of(ty), Format::of(Type::F64));
    let (size, dropped) = (value.abs().to_bits(), double.stored - format.stored);
    let rounded = (size + (1 << dropped >> 1)) >> dropped;
    let sign = u64::from(value.is_sign_negative()) << (ty.bits() - 1);
    rounded.saturating_sub(u64::from(double.bias - format.bias) << format.stored) | sign
}

fn is_function(inst: &Inst, function: MathFunction) -> bool {
    inst.aux == function as u8
}

/// The base 2 logarithm of the base of an exponential or a logarithm.
fn log2_of_base(inst: &Inst) -> f64 {
    match MathFunction::from_byte(inst.aux) {
        MathFunction::Exp | MathFunction::Log => std::f64::consts::LOG2_E,
        MathFunction::Exp10 | MathFunction::Log10 => std::f64::consts::LOG2_10,
        _ => 1.0,
    }
}

/// A constant as an `f32` that is no greater, and the rest of it.
fn split(value: f64) -> [u64; 2] {
    let head = f64::from_bits(value.to_bits() >> 29 << 29);
    [single(head as f32), single((value - head) as f32)]
}

fn is_exponential(inst: &Inst) -> bool {
    (MathFunction::Exp as u8..=MathFunction::Exp10 as u8).contains(&inst.aux)
}

fn is_logarithm(inst: &Inst) -> bool {
    inst.aux >= MathFunction::Log as u8
}

/// Whether one product with the logarithm of the base is accurate enough.
fn is_plain(inst: &Inst) -> bool {
    inst.flags.contains(Flags::APPROXIMATE) || log2_of_base(inst) == 1.0
}

/// Whether `!fpmath` allows an error of one ulp.
fn allows_ulp(inst: &Inst) -> bool {
    inst.flags.contains(Flags::ONE_ULP)
}

/// Whether `!fpmath` allows an error of 2.5 ulps.
fn allows_ulps(inst: &Inst) -> bool {
    inst.flags.contains(Flags::FEW_ULPS)
}

/// The opcodes for `f16`, `f32` and `f64`.
type Family = [u16; 3];

const RCP: Family = [Opcode::V_RCP_F16, Opcode::V_RCP_F32, Opcode::V_RCP_F64];
const RSQ: Family = [Opcode::V_RSQ_F16, Opcode::V_RSQ_F32, Opcode::V_RSQ_F64];
const SQRT: Family = [Opcode::V_SQRT_F16, Opcode::V_SQRT_F32, Opcode::V_SQRT_F64];
const MANTISSA: Family = [Opcode::V_FREXP_MANT_F16, Opcode::V_FREXP_MANT_F32, Opcode::V_FREXP_MANT_F64];
const MIN: Family = [Opcode::V_MIN_F16, Opcode::V_MIN_F32, Opcode::V_MIN_F64];
const MAX: Family = [Opcode::V_MAX_F16, Opcode::V_MAX_F32, Opcode::V_MAX_F64];

impl Expander<'_, '_> {
    fn has_halves(&self) -> bool {
        self.chip.has(Features::INSTS_16_BIT)
    }

    fn is_native(&self, ty: Type) -> bool {
        ty.kind() == Kind::Float && (ty.bits() > 16 || self.has_halves())
    }

    /// Whether an `f32` may be denormal, which the transcendental instructions take for zero.
    fn may_be_denormal(&self, value: Value) -> bool {
        let inst = self.look(value);
        let is_normal = match inst.op {
            FpExt => self.ty(inst.args[0]) == Type::F16,
            SiToFp | UiToFp => true,
            _ => false,
        };
        !self.mode.f32_denormals.are_flushed() && !is_normal
    }

    fn unary(&mut self, family: Family, x: Value) -> Value {
        let ty = self.ty(x);
        self.machine(family[ty.bits().ilog2() as usize - 4], ty, &[x.into()])
    }

    fn binary(&mut self, family: Family, x: Value, y: Value) -> Value {
        let ty = self.ty(x);
        self.machine(family[ty.bits().ilog2() as usize - 4], ty, &[x.into(), y.into()])
    }

    /// The operand of a square root that may be merged into the division `root`.
    fn root_of(&self, root: &Inst, value: Value) -> Option<Value> {
        let inst = self.origin(value);
        (inst.op == Sqrt && (inst.flags & root.flags).intersects(Flags::CONTRACT | Flags::APPROXIMATE))
            .then_some(inst.args[0])
    }

    /// The operand of a square root that allows no such thing.
    fn exact_root_of(&self, value: Value) -> Option<Value> {
        let inst = self.origin(value);
        (inst.op == Sqrt && !inst.flags.intersects(Flags::CONTRACT | Flags::APPROXIMATE)).then_some(inst.args[0])
    }

    /// A denormal operand is made 2^24 times as large.
    fn inverse_root(&mut self, x: Value) -> Value {
        if !self.may_be_denormal(x) {
            return self.unary(RSQ, x);
        }
        let least = self.number(Type::F32, f32::MIN_POSITIVE.into());
        let is_small = self.compare_floats(FloatCond::Olt, x, least);
        let [before, after] = [24, 12].map(|exponent| {
            let exponent = self.constant(Type::I32, exponent);
            self.zero_unless(is_small, exponent)
        });
        let raised = self.op(Ldexp, [x, before]);
        let inverse = self.unary(RSQ, raised);
        self.op(Ldexp, [inverse, after])
    }

    /// Whether an `f32` is sure to have the value of a half.
    fn is_half(&self, value: Value, depth: u32) -> bool {
        let inst = self.look(value);
        match inst.op {
            FpExt => self.ty(inst.args[0]) == Type::F16,
            Const => inst.imm == 0 || inst.imm.trailing_zeros() >= 13 && (113..143).contains(&(inst.imm >> 23 & 0xff)),
            MinNum | MaxNum | MinimumNum | MaximumNum | Floor | Ceil | FTrunc | Rint | NearbyInt | RoundEven => {
                depth > 0 && inst.args[..inst.op.arity()].iter().all(|&operand| self.is_half(operand, depth - 1))
            }
            _ => false,
        }
    }

    fn number(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, real(ty, value))
    }

    fn is_unit(&self, value: Value) -> bool {
        let ty = self.ty(value);
        self.small(value).is_some_and(|bits| bits & ty.mask() >> 1 == real(ty, 1.0))
    }

    /// The product of the numerator of `root` and an inverse.
    fn scaled(&mut self, root: &Inst, numerator: Value, inverse: Value) -> Value {
        match self.small(numerator) {
            Some(bits) if bits == real(root.ty, 1.0) => inverse,
            Some(bits) if bits == real(root.ty, -1.0) => self.op(FNeg, [inverse]),
            _ => self.build(Inst::new(FMul, root.ty, [numerator, inverse]).with_flags(root.flags & Flags::CONTRACT)),
        }
    }

    fn times(&mut self, value: Value, factor: f64) -> Value {
        let constant = self.number(self.ty(value), factor);
        if factor == 1.0 { value } else { self.op(FMul, [value, constant]) }
    }

    /// Rounds the `f32` quotient of two halves, and gives it the special cases of a division.
    fn fixed_half(&mut self, quotient: Value, x: Value, y: Value) -> Value {
        if self.has_halves() {
            let rounded = self.cast(FpTrunc, quotient, Type::F16);
            return self.machine(Opcode::V_DIV_FIXUP_F16, Type::F16, &[rounded.into(), y.into(), x.into()]);
        }
        let [x, y] = [x, y].map(|half| self.cast(FpExt, half, Type::F32));
        let fixed = self.machine(Opcode::V_DIV_FIXUP_F32, Type::F32, &[quotient.into(), y.into(), x.into()]);
        self.cast(FpTrunc, fixed, Type::F16)
    }

    /// Whether it is a zero or the positive infinity.
    fn is_its_own_root(&mut self, value: Value) -> Value {
        self.build(Inst::new(IsFpClass, Type::I1, [value]).with_imm(0x260))
    }

    /// The sine or cosine of so many turns. Before gfx9 there may not be more than 256.
    fn circular(&mut self, root: &Inst, mut turns: Value) -> Value {
        use Opcode::*;
        let [fract, sin, cos] = if root.ty == Type::F16 {
            [V_FRACT_F16, V_SIN_F16, V_COS_F16]
        } else {
            [V_FRACT_F32, V_SIN_F32, V_COS_F32]
        };
        if self.chip.has(Features::TRIG_REDUCED_RANGE) {
            turns = self.machine(fract, root.ty, &[turns.into()]);
        }
        self.machine(if is_function(root, MathFunction::Sin) { sin } else { cos }, root.ty, &[turns.into()])
    }

    /// `number` where the condition holds, and else zero.
    fn zero_unless(&mut self, condition: Value, number: Value) -> Value {
        let ty = self.ty(number);
        let zero = self.constant(ty, 0);
        self.select(condition, number, zero)
    }

    /// A result that would be denormal is computed 2^64 times as large.
    fn exp2(&mut self, x: Value) -> Value {
        if self.mode.f32_denormals.are_flushed() {
            return self.machine(Opcode::V_EXP_F32, Type::F32, &[x.into()]);
        }
        let [least, more] = [-126.0, 64.0].map(|number| self.number(Type::F32, number));
        let (is_small, less) = (self.compare_floats(FloatCond::Olt, x, least), self.signed_constant(Type::I32, -64));
        let [more, less] = [more, less].map(|number| self.zero_unless(is_small, number));
        let raised = self.op(FAdd, [x, more]);
        let power = self.machine(Opcode::V_EXP_F32, Type::F32, &[raised.into()]);
        self.op(Ldexp, [power, less])
    }

    /// A denormal operand is made 2^32 times as large.
    fn log2(&mut self, x: Value) -> Value {
        if !self.may_be_denormal(x) {
            return self.machine(Opcode::V_LOG_F32, Type::F32, &[x.into()]);
        }
        let [least, less] = [f32::MIN_POSITIVE.into(), 32.0].map(|number| self.number(Type::F32, number));
        let (is_small, more) = (self.compare_floats(FloatCond::Olt, x, least), self.constant(Type::I32, 32));
        let [more, less] = [more, less].map(|number| self.zero_unless(is_small, number));
        let raised = self.op(Ldexp, [x, more]);
        let logarithm = self.machine(Opcode::V_LOG_F32, Type::F32, &[raised.into()]);
        self.op(FSub, [logarithm, less])
    }

    fn infinity(&mut self, ty: Type) -> Value {
        self.power_of_two(ty, Format::of(ty).top())
    }

    fn nan(&mut self, ty: Type) -> Value {
        let format = Format::of(ty);
        self.constant(ty, (2 * u64::from(format.top()) + 1) << (format.stored - 1))
    }

    /// A signed integer of any width as an `i32` that is within `bits`, and the same unless it is beyond them.
    fn clamped(&mut self, value: Value, bits: u32) -> Value {
        let ty = self.ty(value);
        if ty.bits() <= bits {
            return self.resize(value, Type::I32, High::SIGN);
        }
        let (lowest, below) =
            (self.signed_constant(ty, -1 << (bits - 1)), self.op_with(SMin, value, (1u64 << (bits - 1)) - 1));
        let within = self.op(SMax, [below, lowest]);
        self.resize(within, Type::I32, High::SIGN)
    }

    /// The exact remainder. Each round takes the nearest multiple of a scaled `y`, which leaves no more bits than that has.
    fn remainder(&mut self, x: Value, y: Value) -> Value {
        let (ty, [size, divisor]) = (self.ty(x), [x, y].map(|value| self.op(FAbs, [value])));
        let is_reducible = self.compare_floats(FloatCond::Uge, size, divisor);
        let [rest] = self.rewriter.only_if(is_reducible, [size], |rewriter| {
            let mut cx = Expander { rewriter, chip: self.chip, mode: self.mode };
            let (fraction, least) = (cx.op(FrexpFraction, [divisor]), cx.cast(FrexpExponent, divisor, Type::I32));
            let inverse = cx.unary(RCP, fraction);
            let [rest] = cx.do_while([size], |cx, [rest]| {
                let (fraction, exponent) = (cx.op(FrexpFraction, [rest]), cx.cast(FrexpExponent, rest, Type::I32));
                let (gap, ratio) = (cx.op(Sub, [exponent, least]), cx.op(FMul, [fraction, inverse]));
                let taken = cx.op_with(SMin, gap, REMAINDER_STEP);
                let (left, quotient) = (cx.op(Sub, [gap, taken]), cx.op(Ldexp, [ratio, taken]));
                let (scaled, whole) = (cx.op(Ldexp, [divisor, left]), cx.op(Rint, [quotient]));
                let negated = cx.op(FNeg, [whole]);
                let next = cx.op(Fma, [negated, scaled, rest]);
                let next_size = cx.op(FAbs, [next]);
                ([next], cx.compare_floats(FloatCond::Oge, next_size, divisor))
            });
            let (zero, raised) = (cx.constant(ty, 0), cx.op(FAdd, [rest, divisor]));
            let is_negative = cx.compare_floats(FloatCond::Olt, rest, zero);
            [cx.select(is_negative, raised, rest)]
        });
        self.op(CopySign, [rest, x])
    }

    /// By squaring, in a loop unless the exponent is a constant.
    fn power(&mut self, root: &Inst, base: Value, exponent: Value) -> Value {
        let (exponent, one) = (self.clamped(exponent, 32), self.number(root.ty, 1.0));
        let like = |op, operands| Inst::new(op, root.ty, operands).with_flags(root.flags - Flags::VOLATILE);
        let count = self.op(Abs, [exponent]);
        let product = match self.small(count) {
            Some(0) => one,
            Some(count) => (0..count.ilog2()).rev().fold(base, |product, bit| {
                let square = self.build(like(FMul, [product, product]));
                if count >> bit & 1 != 0 { self.build(like(FMul, [square, base])) } else { square }
            }),
            None => self.do_while([one, base, count], |cx, [product, square, count]| {
                let (is_odd, more) = (cx.cast(Trunc, count, Type::I1), cx.build(like(FMul, [product, square])));
                let next = [
                    cx.select(is_odd, more, product),
                    cx.build(like(FMul, [square, square])),
                    cx.op_with(LShr, count, 1u64),
                ];
                (next, cx.compare_with(IntCond::Ne, next[2], 0))
            })[0],
        };
        let (is_negative, inverse) =
            (self.compare_with(IntCond::Slt, exponent, 0), self.build(like(FDiv, [one, product])));
        self.select(is_negative, inverse, product)
    }
}
