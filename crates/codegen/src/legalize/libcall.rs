//! The "libcall" action: the routines of libgcc, libatomic and the C library.

use lowr_ir::{CallFlags, FloatCond, Inst, IntCond, MathFunction, Op, Ordering, Type, Value};

use super::{High, Query, Rewriter};

/// libgcc's names for `f32`, `f64`, `f80` and `f128`.
macro_rules! by_float {
    ($before:expr, $after:expr) => {
        [
            concat!($before, "sf", $after),
            concat!($before, "df", $after),
            concat!($before, "xf", $after),
            concat!($before, "tf", $after),
        ]
    };
}

/// libgcc's names for `i32`, `i64` and `i128`.
macro_rules! by_int {
    (to $before:literal) => {
        [by_float!($before, "si"), by_float!($before, "di"), by_float!($before, "ti")]
    };
    (from $before:literal) => {
        [
            by_float!(concat!($before, "si"), ""),
            by_float!(concat!($before, "di"), ""),
            by_float!(concat!($before, "ti"), ""),
        ]
    };
    ($before:literal) => {
        [concat!($before, "si3"), concat!($before, "di3"), concat!($before, "ti3")]
    };
}

/// The C library's names for `float`, `double`, `long double` and `_Float128`, for each variant.
macro_rules! c_names {
    ($key:expr, $($variant:pat => $name:literal),* $(,)?) => {
        match $key {
            $($variant => Some([concat!($name, "f"), $name, concat!($name, "l"), concat!($name, "f128")]),)*
            #[allow(unreachable_patterns)]
            _ => None,
        }
    };
}

fn float_index(ty: Type) -> Option<usize> {
    [Type::F32, Type::F64, Type::F80, Type::F128].iter().position(|&each| each == ty)
}

fn int_index(ty: Type) -> Option<usize> {
    [Type::I32, Type::I64, Type::I128].iter().position(|&each| each == ty)
}

fn runtime_routine(Query { op, first, second, .. }: Query) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        Mul => by_int!("__mul")[int_index(first)?],
        UDiv => by_int!("__udiv")[int_index(first)?],
        SDiv => by_int!("__div")[int_index(first)?],
        URem => by_int!("__umod")[int_index(first)?],
        SRem => by_int!("__mod")[int_index(first)?],
        FAdd => by_float!("__add", "3")[float_index(first)?],
        FSub => by_float!("__sub", "3")[float_index(first)?],
        FMul => by_float!("__mul", "3")[float_index(first)?],
        FDiv => by_float!("__div", "3")[float_index(first)?],
        Powi => by_float!("__powi", "2")[float_index(first)?],
        FpToSi => by_int!(to "__fix")[int_index(first)?][float_index(second)?],
        FpToUi => by_int!(to "__fixuns")[int_index(first)?][float_index(second)?],
        SiToFp => by_int!(from "__float")[int_index(second)?][float_index(first)?],
        UiToFp => by_int!(from "__floatun")[int_index(second)?][float_index(first)?],
        FpExt if second == Type::F16 => by_float!("__extendhf", "2")[float_index(first)?],
        FpExt => [by_float!("__extendsf", "2"), by_float!("__extenddf", "2"), by_float!("__extendxf", "2")]
            [float_index(second)?][float_index(first)?],
        FpTrunc if first == Type::F16 => by_float!("__trunc", "hf2")[float_index(second)?],
        FpTrunc => [by_float!("__trunc", "sf2"), by_float!("__trunc", "df2"), by_float!("__trunc", "xf2")]
            [float_index(first)?][float_index(second)?],
        _ => return None,
    })
}

fn c_function(query: &Query, long_double: Type) -> Option<&'static str> {
    use {MathFunction::*, Op::*};
    let names = match query.op {
        Math => c_names!(MathFunction::from_byte(query.variant),
            Sin => "sin", Cos => "cos", Tan => "tan", Asin => "asin", Acos => "acos", Atan => "atan", Sinh => "sinh",
            Cosh => "cosh", Tanh => "tanh", Exp => "exp", Exp2 => "exp2", Exp10 => "exp10", Log => "log",
            Log2 => "log2", Log10 => "log10",
        ),
        op => c_names!(op,
            FRem => "fmod", Sqrt => "sqrt", Fma => "fma", Floor => "floor", Ceil => "ceil", FTrunc => "trunc",
            Rint => "rint", NearbyInt => "nearbyint", Round => "round", RoundEven => "roundeven", MinNum => "fmin",
            MaxNum => "fmax", Ldexp => "ldexp", FrexpFraction | FrexpExponent => "frexp", Pow => "pow",
            Atan2 => "atan2", LRound => "llround", LRint => "llrint",
        ),
    }?;
    let float = if query.first.is_float() { query.first } else { query.second };
    Some(names[if float == long_double { 2 } else { float_index(float).filter(|_| float != Type::F80)? }])
}

pub fn call_library(cx: &mut Rewriter, inst: &Inst, query: &Query) -> Option<Value> {
    let ([x, y, _], ty) = (inst.args, inst.ty);
    match inst.op {
        Op::FCmp => return compare(cx, inst.float_cond(), x, y),
        Op::MemCopy | Op::MemMove | Op::MemSet => return Some(move_memory(cx, inst)),
        Op::AtomicLoad | Op::AtomicStore | Op::CmpXchg => return Some(atomic(cx, inst, query.first)),
        _ => {}
    }
    let name = runtime_routine(*query).or_else(|| c_function(query, cx.rules.long_double))?;
    Some(match inst.op {
        Op::Powi | Op::Ldexp => {
            let exponent = saturate_to_int(cx, y);
            cx.call_routine(name, ty, &[x, exponent])
        }
        Op::FrexpFraction | Op::FrexpExponent => {
            let slot = cx.stack_slot(4, Type::I32);
            let fraction = cx.call_routine(name, cx.ty(x), &[x, slot]);
            if inst.op == Op::FrexpFraction {
                return Some(fraction);
            }
            let exponent = cx.load_aligned(Type::I32, slot);
            cx.resize(exponent, ty, High::SIGN)
        }
        Op::LRound | Op::LRint => {
            let rounded = cx.call_routine(name, Type::I64, &[x]);
            cx.resize(rounded, ty, High::SIGN)
        }
        op => cx.call_routine_with(CallFlags::TAIL, name, ty, &inst.args[..op.arity()]),
    })
}

fn saturate_to_int(cx: &mut Rewriter, mut value: Value) -> Value {
    if cx.ty(value).bits() > 32 {
        for (op, limit) in [(Op::SMin, i32::MAX), (Op::SMax, i32::MIN)] {
            let limit = cx.signed_constant(cx.ty(value), limit.into());
            value = cx.op(op, [value, limit]);
        }
    }
    cx.resize(value, Type::I32, High::SIGN)
}

/// Each routine gives a number that compares with zero as its operands do, or fails the test if they are unordered.
fn compare(cx: &mut Rewriter, cond: FloatCond, x: Value, y: Value) -> Option<Value> {
    use FloatCond::*;
    let is_negated = cond as u8 > Ord as u8;
    let (names, test) = match if is_negated { cond.negated() } else { cond } {
        Oeq => (by_float!("__eq", "2"), IntCond::Eq),
        Ogt => (by_float!("__gt", "2"), IntCond::Sgt),
        Oge => (by_float!("__ge", "2"), IntCond::Sge),
        Olt => (by_float!("__lt", "2"), IntCond::Slt),
        Ole => (by_float!("__le", "2"), IntCond::Sle),
        Ord => (by_float!("__unord", "2"), IntCond::Eq),
        _ => return None,
    };
    let order = cx.call_routine(names[float_index(cx.ty(x))?], Type::I32, &[x, y]);
    Some(cx.compare_with(if is_negated { test.negated() } else { test }, order, 0))
}

fn move_memory(cx: &mut Rewriter, inst: &Inst) -> Value {
    let [destination, source, length] = inst.args;
    let (name, source) = match inst.op {
        Op::MemCopy => ("memcpy", source),
        Op::MemMove => ("memmove", source),
        _ => ("memset", cx.cast(Op::ZExt, source, Type::I32)),
    };
    let length = cx.resize(length, cx.rules.pointer, High::ZERO);
    cx.call_routine(name, Type::VOID, &[destination, source, length])
}

/// The routines that take any size and alignment, with their values in memory.
fn atomic(cx: &mut Rewriter, inst: &Inst, ty: Type) -> Value {
    let (success, failure) = match inst.access().ordering {
        Ordering::Acquire => (2, 2),
        Ordering::Release => (3, 0),
        Ordering::AcqRel => (4, 2),
        Ordering::SeqCst => (5, 5),
        _ => (0, 0),
    };
    let [success, failure] = [success, failure].map(|order| cx.constant(Type::I32, order));
    let (size, address) = (cx.constant(cx.rules.pointer, ty.store_bytes()), inst.args[inst.op.arity() - 1]);
    let slot = if inst.op == Op::AtomicLoad { cx.stack_slot(ty.store_bytes(), ty) } else { cx.spill(inst.args[0]) };
    match inst.op {
        Op::AtomicStore => return cx.call_routine("__atomic_store", Type::VOID, &[size, address, slot, success]),
        Op::AtomicLoad => cx.call_routine("__atomic_load", Type::VOID, &[size, address, slot, success]),
        _ => {
            let new = cx.spill(inst.args[1]);
            cx.call_routine("__atomic_compare_exchange", Type::VOID, &[size, address, slot, new, success, failure])
        }
    };
    cx.load_aligned(ty, slot)
}
