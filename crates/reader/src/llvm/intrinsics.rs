//! The table of target-independent intrinsics.

use lowr_ir::{Flags, MathFunction, Op, TrapKind};

use super::{Cast, Operation};
use crate::{Platform, TargetIntrinsic};

#[derive(Clone, Copy, Debug)]
pub enum Intrinsic {
    Unknown,
    /// Has no effect on the code, whatever its arguments and operand bundles.
    Ignored,
    Generic(&'static Row),
    /// The constrained form of a floating-point operation, which takes metadata strings after its operands.
    Constrained(&'static Row),
    /// A `vp` intrinsic. The row leaves out the mask and the length, which are its last arguments.
    Predicated(&'static Row),
    Target(TargetIntrinsic),
}

/// The name, the signature and the meaning. A signature has a letter for each argument, then `>`, then one for each
/// field of the result:
///
/// | Letter | Type |
/// |---|---|
/// | `I`, `F`, `V`, `A` | integers, floats, a vector, or any scalar or vector: this defines `T` |
/// | `T`, `e` | `T`, and its element |
/// | `b`, `i`, `f`, `q` | `i1`, integers, floats or pointers in the shape of `T` |
/// | `v` | a vector of any length with the element of `T` |
/// | `p`, `n`, `k`, `8`, `1` | a pointer, an integer, a constant integer, `i8`, `i1` |
/// | `*` | anything, up to the `>` or the end |
#[derive(Debug)]
pub struct Row(pub &'static str, pub &'static str, pub Meaning);

#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    /// The operation on as many arguments as it takes.
    Plain(Op),
    /// The same, with the last argument as the immediate.
    Immediate(Op),
    /// Each operation gives one field of the result.
    Pair(Op, Op),
    Instruction(Operation),
    Convert(Cast),
    /// A constrained comparison.
    Compare(Flags),
    Math(MathFunction),
    CountZeros(Op),
    /// The funnel shift, and the rotation that it is for equal operands.
    Funnel(Op, Op),
    FixedPoint {
        op: Op,
        signed: bool,
        saturates: bool,
    },
    CarrylessProduct,
    SinCos,
    Modf,
    FromHalfBits,
    ToHalfBits,
    FirstArgument,
    Constant(u64),
    IsConstant,
    ObjectSize,
    Trap(TrapKind),
    Bulk(Op, Flags),
    Masked(Op),
    Lifetime(Op),
    Prefetch,
    PointerMask,
    LoadRelative,
    TypeNumber,
    Vector(VectorMeaning),
    Enabled(EnabledMeaning),
    /// Keeps the name from being taken for a shorter one with a type suffix.
    ReadRegister,
    Unsupported,
}

#[derive(Clone, Copy, Debug)]
pub enum VectorMeaning {
    Reduce(Op),
    PartialReduce(Op),
    Step,
    ActiveLanes,
    Extract,
    Insert,
    Reverse,
    Splice,
    SpliceRight,
    Interleave(u32),
    Deinterleave(u32),
    Compress,
    FirstSetLane,
    LastActiveLane,
    Length,
}

/// The `vp` intrinsics for which it matters which lanes are enabled.
#[derive(Clone, Copy, Debug)]
pub enum EnabledMeaning {
    Divide(Op),
    /// Has no mask beside its condition, and neither has `Merge`.
    Choose,
    Merge,
    Fold(Op),
    Access(Op),
    Strided(Op),
    LoadUntilFault,
    Broadcast,
    Backwards,
    Join,
    CountClearLanes,
}

const IGNORED: &[&str] = &[
    "assume",
    "codeview.annotation",
    "dbg",
    "donothing",
    "experimental.noalias.scope.decl",
    "fake.use",
    "invariant.end",
    "pseudoprobe",
    "sideeffect",
    "va_end",
    "var.annotation",
];

const fn fixed_point(op: Op, signed: bool, saturates: bool) -> Meaning {
    Meaning::FixedPoint { op, signed, saturates }
}

use EnabledMeaning::*;
use Meaning::*;
use VectorMeaning::*;

const GENERIC: &[Row] = &[
    Row("abs", "Ik>T", Plain(Op::Abs)),
    Row("smin", "IT>T", Plain(Op::SMin)),
    Row("smax", "IT>T", Plain(Op::SMax)),
    Row("umin", "IT>T", Plain(Op::UMin)),
    Row("umax", "IT>T", Plain(Op::UMax)),
    Row("scmp", "IT>i", Plain(Op::SCmp)),
    Row("ucmp", "IT>i", Plain(Op::UCmp)),
    Row("ctlz", "Ik>T", CountZeros(Op::Ctlz)),
    Row("cttz", "Ik>T", CountZeros(Op::Cttz)),
    Row("ctpop", "I>T", Plain(Op::Ctpop)),
    Row("bswap", "I>T", Plain(Op::BSwap)),
    Row("bitreverse", "I>T", Plain(Op::BitReverse)),
    Row("fshl", "ITT>T", Funnel(Op::FShl, Op::RotL)),
    Row("fshr", "ITT>T", Funnel(Op::FShr, Op::RotR)),
    Row("clmul", "IT>T", CarrylessProduct),
    Row("uadd.sat", "IT>T", Plain(Op::UAddSat)),
    Row("sadd.sat", "IT>T", Plain(Op::SAddSat)),
    Row("usub.sat", "IT>T", Plain(Op::USubSat)),
    Row("ssub.sat", "IT>T", Plain(Op::SSubSat)),
    Row("ushl.sat", "IT>T", Plain(Op::UShlSat)),
    Row("sshl.sat", "IT>T", Plain(Op::SShlSat)),
    Row("uadd.with.overflow", "IT>Tb", Pair(Op::Add, Op::UAddO)),
    Row("sadd.with.overflow", "IT>Tb", Pair(Op::Add, Op::SAddO)),
    Row("usub.with.overflow", "IT>Tb", Pair(Op::Sub, Op::USubO)),
    Row("ssub.with.overflow", "IT>Tb", Pair(Op::Sub, Op::SSubO)),
    Row("umul.with.overflow", "IT>Tb", Pair(Op::Mul, Op::UMulO)),
    Row("smul.with.overflow", "IT>Tb", Pair(Op::Mul, Op::SMulO)),
    Row("smul.fix", "ITk>T", fixed_point(Op::Mul, true, false)),
    Row("umul.fix", "ITk>T", fixed_point(Op::Mul, false, false)),
    Row("smul.fix.sat", "ITk>T", fixed_point(Op::Mul, true, true)),
    Row("umul.fix.sat", "ITk>T", fixed_point(Op::Mul, false, true)),
    Row("sdiv.fix", "ITk>T", fixed_point(Op::SDiv, true, false)),
    Row("udiv.fix", "ITk>T", fixed_point(Op::UDiv, false, false)),
    Row("sdiv.fix.sat", "ITk>T", fixed_point(Op::SDiv, true, true)),
    Row("udiv.fix.sat", "ITk>T", fixed_point(Op::UDiv, false, true)),
    // Floating point.
    Row("fabs", "F>T", Plain(Op::FAbs)),
    Row("copysign", "FT>T", Plain(Op::CopySign)),
    Row("sqrt", "F>T", Plain(Op::Sqrt)),
    Row("fma", "FTT>T", Plain(Op::Fma)),
    Row("fmuladd", "FTT>T", Plain(Op::FMulAdd)),
    Row("floor", "F>T", Plain(Op::Floor)),
    Row("ceil", "F>T", Plain(Op::Ceil)),
    Row("trunc", "F>T", Plain(Op::FTrunc)),
    Row("rint", "F>T", Plain(Op::Rint)),
    Row("nearbyint", "F>T", Plain(Op::NearbyInt)),
    Row("round", "F>T", Plain(Op::Round)),
    Row("roundeven", "F>T", Plain(Op::RoundEven)),
    Row("lround", "F>i", Plain(Op::LRound)),
    Row("llround", "F>i", Plain(Op::LRound)),
    Row("lrint", "F>i", Plain(Op::LRint)),
    Row("llrint", "F>i", Plain(Op::LRint)),
    Row("fptoui.sat", "F>i", Plain(Op::FpToUiSat)),
    Row("fptosi.sat", "F>i", Plain(Op::FpToSiSat)),
    Row("minnum", "FT>T", Plain(Op::MinNum)),
    Row("maxnum", "FT>T", Plain(Op::MaxNum)),
    Row("minimum", "FT>T", Plain(Op::Minimum)),
    Row("maximum", "FT>T", Plain(Op::Maximum)),
    Row("minimumnum", "FT>T", Plain(Op::MinimumNum)),
    Row("maximumnum", "FT>T", Plain(Op::MaximumNum)),
    Row("canonicalize", "F>T", Plain(Op::Canonicalize)),
    Row("arithmetic.fence", "F>T", Plain(Op::Freeze)),
    Row("is.fpclass", "Fk>b", Immediate(Op::IsFpClass)),
    Row("powi", "Fn>T", Plain(Op::Powi)),
    Row("ldexp", "Fi>T", Plain(Op::Ldexp)),
    Row("frexp", "F>Ti", Pair(Op::FrexpFraction, Op::FrexpExponent)),
    Row("modf", "F>TT", Modf),
    Row("sincos", "F>TT", SinCos),
    Row("pow", "FT>T", Plain(Op::Pow)),
    Row("atan2", "FT>T", Plain(Op::Atan2)),
    Row("sin", "F>T", Math(MathFunction::Sin)),
    Row("cos", "F>T", Math(MathFunction::Cos)),
    Row("tan", "F>T", Math(MathFunction::Tan)),
    Row("asin", "F>T", Math(MathFunction::Asin)),
    Row("acos", "F>T", Math(MathFunction::Acos)),
    Row("atan", "F>T", Math(MathFunction::Atan)),
    Row("sinh", "F>T", Math(MathFunction::Sinh)),
    Row("cosh", "F>T", Math(MathFunction::Cosh)),
    Row("tanh", "F>T", Math(MathFunction::Tanh)),
    Row("exp", "F>T", Math(MathFunction::Exp)),
    Row("exp2", "F>T", Math(MathFunction::Exp2)),
    Row("exp10", "F>T", Math(MathFunction::Exp10)),
    Row("log", "F>T", Math(MathFunction::Log)),
    Row("log2", "F>T", Math(MathFunction::Log2)),
    Row("log10", "F>T", Math(MathFunction::Log10)),
    Row("convert.from.fp16", "I>f", FromHalfBits),
    Row("convert.to.fp16", "F>i", ToHalfBits),
    // Vectors.
    Row("vector.reduce.add", "I>e", Vector(Reduce(Op::Add))),
    Row("vector.reduce.mul", "I>e", Vector(Reduce(Op::Mul))),
    Row("vector.reduce.and", "I>e", Vector(Reduce(Op::And))),
    Row("vector.reduce.or", "I>e", Vector(Reduce(Op::Or))),
    Row("vector.reduce.xor", "I>e", Vector(Reduce(Op::Xor))),
    Row("vector.reduce.smin", "I>e", Vector(Reduce(Op::SMin))),
    Row("vector.reduce.smax", "I>e", Vector(Reduce(Op::SMax))),
    Row("vector.reduce.umin", "I>e", Vector(Reduce(Op::UMin))),
    Row("vector.reduce.umax", "I>e", Vector(Reduce(Op::UMax))),
    Row("vector.reduce.fadd", "eF>e", Vector(Reduce(Op::FAdd))),
    Row("vector.reduce.fmul", "eF>e", Vector(Reduce(Op::FMul))),
    Row("vector.reduce.v2.fadd", "eF>e", Vector(Reduce(Op::FAdd))),
    Row("vector.reduce.v2.fmul", "eF>e", Vector(Reduce(Op::FMul))),
    Row("vector.reduce.fmin", "F>e", Vector(Reduce(Op::MinNum))),
    Row("vector.reduce.fmax", "F>e", Vector(Reduce(Op::MaxNum))),
    Row("vector.reduce.fminimum", "F>e", Vector(Reduce(Op::Minimum))),
    Row("vector.reduce.fmaximum", "F>e", Vector(Reduce(Op::Maximum))),
    Row("vector.partial.reduce.add", "Iv>T", Vector(PartialReduce(Op::Add))),
    Row("vector.partial.reduce.fadd", "Fv>T", Vector(PartialReduce(Op::FAdd))),
    Row("vscale", ">n", Plain(Op::VScale)),
    Row("stepvector", ">I", Vector(Step)),
    Row("get.active.lane.mask", "nn>I", Vector(ActiveLanes)),
    Row("get.vector.length", "nkk>n", Vector(Length)),
    Row("vector.extract", "Vk>v", Vector(Extract)),
    Row("vector.insert", "Vvk>T", Vector(Insert)),
    Row("vector.reverse", "V>T", Vector(Reverse)),
    Row("vector.splice", "VTk>T", Vector(Splice)),
    Row("vector.splice.left", "VTk>T", Vector(Splice)),
    Row("vector.splice.right", "VTk>T", Vector(SpliceRight)),
    Row("vector.interleave2", "VT>v", Vector(Interleave(2))),
    Row("vector.interleave3", "VTT>v", Vector(Interleave(3))),
    Row("vector.interleave4", "VTTT>v", Vector(Interleave(4))),
    Row("vector.interleave5", "VTTTT>v", Vector(Interleave(5))),
    Row("vector.interleave6", "VTTTTT>v", Vector(Interleave(6))),
    Row("vector.interleave7", "VTTTTTT>v", Vector(Interleave(7))),
    Row("vector.interleave8", "VTTTTTTT>v", Vector(Interleave(8))),
    Row("vector.deinterleave2", "v>VT", Vector(Deinterleave(2))),
    Row("vector.deinterleave3", "v>VTT", Vector(Deinterleave(3))),
    Row("vector.deinterleave4", "v>VTTT", Vector(Deinterleave(4))),
    Row("vector.deinterleave5", "v>VTTTT", Vector(Deinterleave(5))),
    Row("vector.deinterleave6", "v>VTTTTT", Vector(Deinterleave(6))),
    Row("vector.deinterleave7", "v>VTTTTTT", Vector(Deinterleave(7))),
    Row("vector.deinterleave8", "v>VTTTTTTT", Vector(Deinterleave(8))),
    Row("vector.compress", "VbT>T", Vector(Compress)),
    Row("vector.extract.last.active", "Vbe>e", Vector(LastActiveLane)),
    Row("cttz.elts", "Ik>n", Vector(FirstSetLane)),
    // Memory.
    Row("memcpy", "ppnk>", Bulk(Op::MemCopy, Flags::empty())),
    Row("memcpy.inline", "ppnk>", Bulk(Op::MemCopy, Flags::INLINE)),
    Row("memmove", "ppnk>", Bulk(Op::MemMove, Flags::empty())),
    Row("memset", "p8nk>", Bulk(Op::MemSet, Flags::empty())),
    Row("memset.inline", "p8nk>", Bulk(Op::MemSet, Flags::INLINE)),
    Row("read_register", "*>n", ReadRegister),
    Row("memcpy.element", "*>*", Unsupported),
    Row("memmove.element", "*>*", Unsupported),
    Row("memset.element", "*>*", Unsupported),
    Row("memset.pattern", "*>*", Unsupported),
    Row("masked.load", "pbT>V", Masked(Op::MaskedLoad)),
    Row("masked.store", "Vpb>", Masked(Op::MaskedStore)),
    Row("masked.gather", "qbT>V", Masked(Op::Gather)),
    Row("masked.scatter", "Vqb>", Masked(Op::Scatter)),
    Row("masked.expandload", "pbT>V", Masked(Op::ExpandLoad)),
    Row("masked.compressstore", "Vpb>", Masked(Op::CompressStore)),
    Row("prefetch", "pkkk>", Prefetch),
    Row("load.relative", "pn>p", LoadRelative),
    Row("ptrmask", "Ai>q", PointerMask),
    Row("lifetime.start", "p>", Lifetime(Op::LifetimeStart)),
    Row("lifetime.end", "p>", Lifetime(Op::LifetimeEnd)),
    Row("threadlocal.address", "A>T", FirstArgument),
    Row("objectsize", "pk*>n", ObjectSize),
    // The frame and the machine.
    Row("va_start", "p>", Plain(Op::VaStart)),
    Row("va_copy", "pp>", Plain(Op::VaCopy)),
    Row("stacksave", ">p", Plain(Op::StackSave)),
    Row("stackaddress", ">p", Plain(Op::StackSave)),
    Row("stackrestore", "p>", Plain(Op::StackRestore)),
    Row("get.dynamic.area.offset", ">n", Constant(0)),
    Row("frameaddress", "k>p", Immediate(Op::FrameAddress)),
    Row("returnaddress", "k>p", Immediate(Op::ReturnAddress)),
    Row("addressofreturnaddress", ">p", Plain(Op::AddressOfReturnAddress)),
    Row("thread.pointer", ">p", Plain(Op::ThreadPointer)),
    Row("readcyclecounter", ">n", Plain(Op::ReadCycleCounter)),
    Row("eh.typeid.for", "p>n", TypeNumber),
    Row("trap", ">", Trap(TrapKind::Trap)),
    Row("debugtrap", ">", Trap(TrapKind::Debug)),
    Row("ubsantrap", "k>", Trap(TrapKind::Sanitizer)),
    // Hints.
    Row("expect", "IT>T", FirstArgument),
    Row("expect.with.probability", "IT*>T", FirstArgument),
    Row("annotation", "I*>T", FirstArgument),
    Row("ptr.annotation", "A*>T", FirstArgument),
    Row("launder.invariant.group", "A>T", FirstArgument),
    Row("strip.invariant.group", "A>T", FirstArgument),
    Row("ssa.copy", "A>T", FirstArgument),
    Row("invariant.start", "kp>p", Constant(0)),
    Row("is.constant", "*>1", IsConstant),
    Row("allow.runtime.check", "*>1", Constant(1)),
    Row("allow.ubsan.check", "k>1", Constant(1)),
    Row("widenable.condition", ">1", Constant(1)),
];

/// What has a constrained or a predicated form, but otherwise is an instruction.
const CONSTRAINED: &[Row] = &[
    Row("fadd", "FT>T", Instruction(Operation::Binary(Op::FAdd))),
    Row("fsub", "FT>T", Instruction(Operation::Binary(Op::FSub))),
    Row("fmul", "FT>T", Instruction(Operation::Binary(Op::FMul))),
    Row("fdiv", "FT>T", Instruction(Operation::Binary(Op::FDiv))),
    Row("frem", "FT>T", Instruction(Operation::Binary(Op::FRem))),
    Row("fptoui", "F>i", Convert(Cast::FpToUi)),
    Row("fptosi", "F>i", Convert(Cast::FpToSi)),
    Row("uitofp", "I>f", Convert(Cast::UiToFp)),
    Row("sitofp", "I>f", Convert(Cast::SiToFp)),
    Row("fptrunc", "F>f", Convert(Cast::FpTrunc)),
    Row("fpext", "F>f", Convert(Cast::FpExt)),
    Row("fcmp", "FT>b", Compare(Flags::empty())),
    Row("fcmps", "FT>b", Compare(Flags::SIGNALING)),
];

/// The `vp` intrinsics that the other tables lack.
const PREDICATED: &[Row] = &[
    Row("add", "IT>T", Instruction(Operation::Binary(Op::Add))),
    Row("sub", "IT>T", Instruction(Operation::Binary(Op::Sub))),
    Row("mul", "IT>T", Instruction(Operation::Binary(Op::Mul))),
    Row("shl", "IT>T", Instruction(Operation::Binary(Op::Shl))),
    Row("lshr", "IT>T", Instruction(Operation::Binary(Op::LShr))),
    Row("ashr", "IT>T", Instruction(Operation::Binary(Op::AShr))),
    Row("xor", "IT>T", Instruction(Operation::Binary(Op::Xor))),
    Row("and", "IT>T", Instruction(Operation::Binary(Op::And))),
    Row("or", "IT>T", Instruction(Operation::Binary(Op::Or))),
    Row("udiv", "IT>T", Enabled(Divide(Op::UDiv))),
    Row("sdiv", "IT>T", Enabled(Divide(Op::SDiv))),
    Row("urem", "IT>T", Enabled(Divide(Op::URem))),
    Row("srem", "IT>T", Enabled(Divide(Op::SRem))),
    Row("fneg", "F>T", Plain(Op::FNeg)),
    Row("roundtozero", "F>T", Plain(Op::FTrunc)),
    Row("icmp", "AT>b", Compare(Flags::empty())),
    Row("trunc", "I>i", Convert(Cast::Trunc)),
    Row("zext", "I>i", Convert(Cast::ZExt)),
    Row("sext", "I>i", Convert(Cast::SExt)),
    Row("ptrtoint", "q>I", Convert(Cast::PtrToInt)),
    Row("inttoptr", "I>q", Convert(Cast::IntToPtr)),
    Row("select", "bVT>T", Enabled(Choose)),
    Row("merge", "bVT>T", Enabled(Merge)),
    Row("reduce.add", "eI>e", Enabled(Fold(Op::Add))),
    Row("reduce.mul", "eI>e", Enabled(Fold(Op::Mul))),
    Row("reduce.xor", "eI>e", Enabled(Fold(Op::Xor))),
    Row("reduce.smin", "eI>e", Enabled(Fold(Op::SMin))),
    Row("reduce.smax", "eI>e", Enabled(Fold(Op::SMax))),
    Row("reduce.umin", "eI>e", Enabled(Fold(Op::UMin))),
    Row("reduce.umax", "eI>e", Enabled(Fold(Op::UMax))),
    Row("reduce.and", "eI>e", Enabled(Fold(Op::And))),
    Row("reduce.or", "eI>e", Enabled(Fold(Op::Or))),
    Row("reduce.fadd", "eF>e", Enabled(Fold(Op::FAdd))),
    Row("reduce.fmul", "eF>e", Enabled(Fold(Op::FMul))),
    Row("reduce.fmin", "eF>e", Enabled(Fold(Op::MinNum))),
    Row("reduce.fmax", "eF>e", Enabled(Fold(Op::MaxNum))),
    Row("reduce.fminimum", "eF>e", Enabled(Fold(Op::Minimum))),
    Row("reduce.fmaximum", "eF>e", Enabled(Fold(Op::Maximum))),
    Row("load", "p>V", Enabled(Access(Op::MaskedLoad))),
    Row("store", "Vp>", Enabled(Access(Op::MaskedStore))),
    Row("gather", "q>V", Enabled(Access(Op::Gather))),
    Row("scatter", "Vq>", Enabled(Access(Op::Scatter))),
    Row("strided.load", "pn>V", Enabled(Strided(Op::Gather))),
    Row("strided.store", "Vpn>", Enabled(Strided(Op::Scatter))),
    Row("load.ff", "p>Vn", Enabled(LoadUntilFault)),
    Row("splat", "e>V", Enabled(Broadcast)),
    Row("reverse", "V>T", Enabled(Backwards)),
    Row("splice", "VTkb>T", Enabled(Join)),
    Row("cttz.elts", "Ik>n", Enabled(CountClearLanes)),
];

/// Whether `name` is `stem`, with or without suffixes.
fn has_stem(name: &[u8], stem: &str) -> bool {
    name.get(stem.len()).is_none_or(|&next| next == b'.') && name.starts_with(stem.as_bytes())
}

fn find(table: &'static [Row], name: &[u8]) -> Option<&'static Row> {
    table.iter().filter(|row| has_stem(name, row.0)).max_by_key(|row| row.0.len())
}

/// Whether a part of a name spells a type, as `v4i32`, `p0` and `sl_f32i32s` do.
fn is_type_suffix(part: &[u8]) -> bool {
    let numbered =
        |start: &&str| part.starts_with(start.as_bytes()) && part.get(start.len()).is_some_and(u8::is_ascii_digit);
    ["i", "f", "bf", "p", "v", "nxv", "a", "tuple_nxv"].iter().any(numbered)
        || part == b"vector"
        || part == b"triscv"
        || part.starts_with(b"sl_")
        || part.starts_with(b"s_")
}

impl Intrinsic {
    /// The intrinsic that a function of this name is. Type suffixes count for nothing: each call states its types.
    pub fn named(full_name: &[u8], platform: &dyn Platform) -> Option<Self> {
        let name = full_name.strip_prefix(b"llvm.")?;
        if IGNORED.iter().any(|stem| has_stem(name, stem)) {
            return Some(Self::Ignored);
        }
        let name = name.strip_prefix(b"experimental.").unwrap_or(name);
        let generic = if let Some(name) = name.strip_prefix(b"constrained.") {
            find(CONSTRAINED, name).or_else(|| find(GENERIC, name)).map(Self::Constrained)
        } else if let Some(name) = name.strip_prefix(b"vp.") {
            [PREDICATED, CONSTRAINED, GENERIC].into_iter().find_map(|table| find(table, name)).map(Self::Predicated)
        } else {
            find(GENERIC, name).map(Self::Generic)
        };
        let shorter = |name: &&[u8]| memchr::memrchr(b'.', name).filter(|&dot| is_type_suffix(&name[dot + 1..]));
        let mut names = std::iter::successors(Some(full_name), |name| shorter(name).map(|dot| &name[..dot]));
        generic.or_else(|| names.find_map(|name| platform.intrinsic(name)).map(Self::Target)).or(Some(Self::Unknown))
    }
}
