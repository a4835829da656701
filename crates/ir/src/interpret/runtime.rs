//! The routines of the C library and of libgcc that stand for operations.

use super::datum::{Lane, ones};
use super::pure::{lanewise, operation};
use super::{Datum, Fault, Memory, access, undefined};
use crate::{AbiParam, FloatCond, MathFunction, Op, ParamFlags, Type};

/// A call in whatever form a calling convention gave it: values may be split, widened or passed as integers.
pub(super) struct Call<'a> {
    pub args: &'a [Datum],
    pub params: &'a [AbiParam],
    pub results: &'a [AbiParam],
    pub long_double: Type,
}

#[derive(Clone, Copy)]
enum Meaning {
    Apply {
        op: Op,
        aux: u8,
    },
    /// Takes the amount as an `int`.
    Shift(Op),
    /// Gives -1, 0 or 1, or this number for unordered operands.
    Compare(i8),
    Frexp,
    Memory(Op),
    CompareMemory,
}

struct Routine {
    meaning: Meaning,
    params: Vec<Type>,
    result: Type,
}

impl Routine {
    fn new(meaning: Meaning, params: &[Type], result: Type) -> Self {
        Self { meaning, params: params.to_vec(), result }
    }

    fn apply(op: Op, operand: Type, result: Type) -> Self {
        let params = if matches!(op, Op::Ldexp | Op::Powi) { [operand, Type::I32, Type::VOID] } else { [operand; 3] };
        Self::new(Meaning::Apply { op, aux: 0 }, &params[..op.arity()], result)
    }
}

impl Call<'_> {
    /// `None` for a routine that is not known.
    pub fn run(&self, memory: &mut Memory, name: &str) -> Option<Result<Vec<Datum>, Fault>> {
        let word = self.params.first()?.ty;
        let routine = match name {
            "memcpy" => Routine::new(Meaning::Memory(Op::MemCopy), &[word; 3], word),
            "memmove" => Routine::new(Meaning::Memory(Op::MemMove), &[word; 3], word),
            "memset" => Routine::new(Meaning::Memory(Op::MemSet), &[word, Type::I8, word], word),
            "memcmp" | "bcmp" => Routine::new(Meaning::CompareMemory, &[word; 3], Type::I32),
            _ => match name.strip_prefix("__") {
                Some(name) => libgcc(name)?,
                None => [("", Type::F64), ("f", Type::F32), ("l", self.long_double), ("f128", Type::F128)]
                    .into_iter()
                    .find_map(|(suffix, ty)| self.libm(name.strip_suffix(suffix)?, ty))?,
            },
        };
        Some(self.perform(memory, &routine))
    }

    fn libm(&self, name: &str, ty: Type) -> Option<Routine> {
        if let Some(function) = MathFunction::from_name(name.as_bytes()) {
            return Some(Routine::new(Meaning::Apply { op: Op::Math, aux: function as u8 }, &[ty], ty));
        }
        let op = match name {
            "frexp" => return Some(Routine::new(Meaning::Frexp, &[ty, self.params.last()?.ty], ty)),
            "lround" | "llround" => return Some(Routine::apply(Op::LRound, ty, Type::I64)),
            "lrint" | "llrint" => return Some(Routine::apply(Op::LRint, ty, Type::I64)),
            "fmod" => Op::FRem,
            "trunc" => Op::FTrunc,
            "fmin" => Op::MinNum,
            "fmax" => Op::MaxNum,
            "fminimum" => Op::Minimum,
            "fmaximum" => Op::Maximum,
            "fminimum_num" => Op::MinimumNum,
            "fmaximum_num" => Op::MaximumNum,
            "scalbn" => Op::Ldexp,
            "sqrt" | "fma" | "fabs" | "copysign" | "floor" | "ceil" | "rint" | "nearbyint" | "round" | "roundeven"
            | "ldexp" | "pow" | "atan2" => Op::from_name(name)?,
            _ => return None,
        };
        Some(Routine::apply(op, ty, ty))
    }

    fn perform(&self, memory: &mut Memory, routine: &Routine) -> Result<Vec<Datum>, Fault> {
        let returns_in_memory = self.params[0].flags.contains(ParamFlags::STRUCT_RETURN);
        let args = self.join_args(usize::from(returns_in_memory), &routine.params)?;
        let result = evaluate(memory, routine, &args)?;
        if returns_in_memory {
            memory.store(self.args[0].word("an address")?, &result)?;
        }
        Ok(self.split_result(&result))
    }

    /// Each value takes as many arguments as it needs to fill it.
    fn join_args(&self, first: usize, types: &[Type]) -> Result<Vec<Datum>, Fault> {
        let mut parts = self.args[first..].iter();
        let join = |&ty: &Type| {
            let (mut joined, mut filled) = (Lane::default(), 0);
            while filled < ty.total_bits() {
                let part = parts.next()?;
                joined.deposit(filled, &part.pack());
                filled += part.ty().total_bits();
            }
            Some(Datum::unpack(ty, &joined))
        };
        match types.iter().map(join).collect() {
            Some(args) if parts.next().is_none() => Ok(args),
            _ => undefined("the arguments do not suit the runtime routine"),
        }
    }

    fn split_result(&self, result: &Datum) -> Vec<Datum> {
        let (mut packed, width) = (result.pack(), result.ty().total_bits());
        let flags = self.results.last().map_or(ParamFlags::empty(), |param| param.flags);
        if !flags.intersects(ParamFlags::SIGN_EXTEND | ParamFlags::ZERO_EXTEND) {
            packed.deposit(width, &Lane::undefined(128));
        } else if flags.contains(ParamFlags::SIGN_EXTEND) && packed.bits.bit(width - 1) {
            packed.deposit(width, &Lane::new(ones(128)));
        }
        let take = |offset: &mut u64, param: &AbiParam| {
            let part = packed.field(*offset, param.ty.total_bits() as u32);
            *offset += param.ty.total_bits();
            Some(Datum::unpack(param.ty, &part))
        };
        self.results.iter().scan(0, take).collect()
    }
}

fn evaluate(memory: &mut Memory, routine: &Routine, args: &[Datum]) -> Result<Datum, Fault> {
    let ty = routine.result;
    let number = |number: i8| Datum::new(ty, number as u128);
    match routine.meaning {
        Meaning::Apply { op, aux } => lanewise(&operation(op, ty, aux), args),
        Meaning::Shift(op) => lanewise(&operation(op, ty, 0), &[args[0].clone(), Datum::unpack(ty, &args[1].pack())]),
        Meaning::Compare(unordered) => {
            let holds = |cond| lanewise(&operation(Op::FCmp, Type::I1, cond as u8), args).map(|flag| flag.to_u128());
            for (cond, answer) in
                [(FloatCond::Olt, -1), (FloatCond::Oeq, 0), (FloatCond::Ogt, 1), (FloatCond::Uno, unordered)]
            {
                if holds(cond)? == Some(1) {
                    return Ok(number(answer));
                }
            }
            Ok(Datum::undefined(ty))
        }
        Meaning::Frexp => {
            let exponent = lanewise(&operation(Op::FrexpExponent, Type::I32, 0), &args[..1])?;
            memory.store(args[1].word("an address")?, &exponent)?;
            lanewise(&operation(Op::FrexpFraction, ty, 0), &args[..1])
        }
        Meaning::Memory(op) => access::run(memory, &operation(op, Type::VOID, 0), args).map(|_| args[0].clone()),
        Meaning::CompareMemory => {
            let read = |index: usize| memory.read(args[index].word("an address")?, args[2].word("a length")?);
            Ok(number(read(0)?.cmp(&read(1)?) as i8))
        }
    }
}

/// Splits off the last two letters, by which GCC names a type.
fn strip_mode(name: &str) -> Option<(&str, Type)> {
    let (rest, mode) = name.split_at_checked(name.len().checked_sub(2)?)?;
    let ty = match mode {
        "si" => Type::I32,
        "di" => Type::I64,
        "ti" => Type::I128,
        "hf" => Type::F16,
        "bf" => Type::BF16,
        "sf" => Type::F32,
        "df" => Type::F64,
        "xf" => Type::F80,
        "tf" => Type::F128,
        _ => return None,
    };
    Some((rest, ty))
}

fn libgcc(name: &str) -> Option<Routine> {
    let (name, ty) = strip_mode(name.trim_end_matches(['2', '3']))?;
    let shift = |op| Some(Routine::new(Meaning::Shift(op), &[ty, Type::I32], ty));
    let compare = |meaning| Some(Routine::new(meaning, &[ty, ty], Type::I64));
    let op = match (name, ty.is_float()) {
        ("ashl", false) => return shift(Op::Shl),
        ("lshr", false) => return shift(Op::LShr),
        ("ashr", false) => return shift(Op::AShr),
        ("clz", false) => return Some(Routine::apply(Op::Ctlz, ty, Type::I32)),
        ("ctz", false) => return Some(Routine::apply(Op::Cttz, ty, Type::I32)),
        ("popcount", false) => return Some(Routine::apply(Op::Ctpop, ty, Type::I32)),
        ("eq" | "ne" | "lt" | "le" | "cmp", true) => return compare(Meaning::Compare(1)),
        ("gt" | "ge", true) => return compare(Meaning::Compare(-1)),
        ("unord", true) => return compare(Meaning::Apply { op: Op::FCmp, aux: FloatCond::Uno as u8 }),
        ("mul", false) => Op::Mul,
        ("div", false) => Op::SDiv,
        ("udiv", false) => Op::UDiv,
        ("mod", false) => Op::SRem,
        ("umod", false) => Op::URem,
        ("bswap", false) => Op::BSwap,
        ("add", true) => Op::FAdd,
        ("sub", true) => Op::FSub,
        ("mul", true) => Op::FMul,
        ("div", true) => Op::FDiv,
        ("neg", true) => Op::FNeg,
        ("powi", true) => Op::Powi,
        _ => return conversion(name, ty),
    };
    Some(Routine::apply(op, ty, ty))
}

fn conversion(name: &str, to: Type) -> Option<Routine> {
    let (name, from) = strip_mode(name)?;
    let op = match (name, from.is_float(), to.is_float()) {
        ("extend", true, true) => Op::FpExt,
        ("trunc", true, true) => Op::FpTrunc,
        ("fix", true, false) => Op::FpToSi,
        ("fixuns", true, false) => Op::FpToUi,
        ("float", false, true) => Op::SiToFp,
        ("floatun", false, true) => Op::UiToFp,
        _ => return None,
    };
    Some(Routine::apply(op, from, to))
}
