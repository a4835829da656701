//! The operand types, result type and immediates that each operation allows.

use super::{Check, abi_types, require, within};
use crate::{
    AsmRole, FloatCond, Function, Inst, IntCond, Kind, MathFunction, Op, Ordering, RmwOp, TrapKind, Type, Value,
};

/// Checks an instruction whose operands exist.
pub(super) fn check(function: &Function, inst: &Inst) -> Check {
    require(is_well_formed(inst.ty), "a type is malformed")?;
    require(has_valid_immediates(function, inst), "an immediate is out of range, its own or an operand's")?;
    require(has_valid_types(function, inst), "the types do not suit the operation")
}

fn is_well_formed(ty: Type) -> bool {
    match ty.kind() {
        Kind::Void => ty.is_void(),
        Kind::Int => ty.bits() != 0,
        Kind::Float => matches!(ty.bits(), 16 | 32 | 64 | 80 | 128),
        Kind::BFloat => ty.bits() == 16,
    }
}

fn has_valid_immediates(function: &Function, inst: &Inst) -> bool {
    let (pools, aux, imm) = (&function.pools, usize::from(inst.aux), inst.imm as usize);
    match inst.op {
        Op::Const => inst.imm <= inst.ty.mask(),
        Op::ConstWords => pools.words.get(inst.span().range()).is_some_and(|words| {
            let (count, top) = (inst.ty.lane_words(), inst.ty.bits() % 64);
            count != 0
                && words.len() == count * inst.ty.lanes() as usize
                && (top == 0 || words.chunks(count).all(|lane| lane[count - 1] >> top == 0))
        }),
        Op::External => imm < pools.externals.len(),
        Op::Slot | Op::LifetimeStart | Op::LifetimeEnd => (inst.raw() as usize) < pools.slots.len(),
        Op::ICmp => aux < IntCond::ALL.len(),
        Op::FCmp => aux < FloatCond::ALL.len(),
        Op::Math => aux < MathFunction::ALL.len(),
        Op::Trap => aux < TrapKind::ALL.len(),
        Op::Reduce | Op::ReduceOrdered => aux < Op::ALL.len(),
        Op::IsFpClass => imm < 1 << 10,
        Op::Shuffle => pools.masks.get(inst.span().range()).is_some_and(|mask| {
            let limit = 2 * i64::from(function.ty(inst.args[0]).lanes());
            mask.len() == inst.ty.lanes() as usize && mask.iter().all(|&lane| (-1..limit).contains(&i64::from(lane)))
        }),
        Op::Call => pools.signatures.get(imm).is_some_and(|signature| {
            within(signature.params, &pools.abi_params) && within(signature.results, &pools.abi_params)
        }),
        Op::InlineAsm => imm < pools.assembly.len(),
        Op::Invoke => within(inst.span(), &pools.handlers.clauses),
        Op::JumpTable => within(inst.span(), &pools.cases),
        Op::Switch => pools.cases.get(inst.span().range()).is_some_and(|cases| {
            let mut values: Vec<u64> = cases.iter().map(|case| case.value).collect();
            values.sort_unstable();
            values.is_sorted_by(|a, b| a < b) && values.last() <= Some(&function.ty(inst.args[0]).mask())
        }),
        Op::DynAlloca => aux < 64,
        op if op.has_access() => {
            let [.., ordering, _, rmw, _] = inst.imm.to_le_bytes().map(usize::from);
            aux < 64 && ordering < Ordering::ALL.len() && rmw < RmwOp::ALL.len()
        }
        _ => true,
    }
}

fn has_valid_types(function: &Function, inst: &Inst) -> bool {
    use Op::*;
    let (ty, operands) = (inst.ty, function.operands(inst));
    let types = |values| types_of(function, values);
    let [a, b, c] = [0, 1, 2].map(|index| operands.get(index).map_or(Type::VOID, |&value| function.ty(value)));
    let uniform = || types(operands).all(|each| each == ty);
    let shaped = |other: Type| other.as_bool() == ty.as_bool();
    let (ints, floats) = (a.is_int() && ty.is_int() && shaped(a), a.is_float() && ty.is_float() && shaped(a));
    let resized = ty.is_vector() && ty == a.with_lanes(ty.lanes());
    let is_lane_of = |vector: Type| vector.is_vector() && (ty == vector.element() || ty == vector.vector(1));
    let words = || types(operands).all(Type::is_scalar_int);
    match inst.op {
        Const | Undef | Param => !ty.is_void(),
        ConstWords => !ty.is_void() && !ty.is_scalable(),
        Global
        | External
        | Slot
        | BlockAddress
        | VScale
        | StackSave
        | FrameAddress
        | ReturnAddress
        | AddressOfReturnAddress
        | ThreadPointer
        | ReadCycleCounter
        | DynAlloca => ty.is_scalar_int() && words(),
        Result => result_type_fits(function, inst),
        Freeze => uniform(),
        Add | Sub | Mul | UMulH | SMulH | UDiv | SDiv | URem | SRem | And | Or | Xor | Shl | LShr | AShr | RotL
        | RotR | FShl | FShr | SMin | SMax | UMin | UMax | UAvg | UAddSat | SAddSat | USubSat | SSubSat | UShlSat
        | SShlSat | Abs | Ctlz | Cttz | Ctpop | BitReverse => ty.is_int() && uniform(),
        BSwap => ty.is_int() && uniform() && ty.bits().is_multiple_of(16),
        UAddO | SAddO | USubO | SSubO | UMulO | SMulO => a.is_int() && a == b && ty == a.as_bool(),
        Carry | UBorrow | SBorrow => a.is_int() && a == b && ty == a.as_bool() && c == ty,
        ICmp => a.is_int() && a == b && masks(ty, a),
        SCmp | UCmp => ints && a == b && ty.bits() >= 2,
        FCmp => a.is_float() && a == b && masks(ty, a),
        Select => (a == Type::I1 || masks(a, ty)) && b == ty && c == ty,
        Trunc => ints && ty.bits() < a.bits(),
        ZExt | SExt => ints && ty.bits() > a.bits(),
        AddrSpaceCast => ints,
        FpTrunc => floats && ty.bits() < a.bits(),
        FpExt => floats && ty.bits() > a.bits(),
        FpToUi | FpToSi | FpToUiSat | FpToSiSat | LRound | LRint | FrexpExponent => {
            a.is_float() && ty.is_int() && shaped(a)
        }
        UiToFp | SiToFp => a.is_int() && ty.is_float() && shaped(a),
        Bitcast => a.total_bits() == ty.total_bits() && a.is_scalable() == ty.is_scalable(),
        FAdd | FSub | FMul | FDiv | FRem | FNeg | FAbs | CopySign | Sqrt | Fma | FMulAdd | Floor | Ceil | FTrunc
        | Rint | NearbyInt | Round | RoundEven | MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum
        | Canonicalize | FrexpFraction | Pow | Atan2 | Math => ty.is_float() && uniform(),
        IsFpClass => a.is_float() && ty == a.as_bool(),
        Powi | Ldexp => ty.is_float() && a == ty && b.is_int() && shaped(b),
        Extract => a.is_vector() && ty == a.element() && b.is_scalar_int(),
        Insert => ty.is_vector() && a == ty && b == ty.element() && c.is_scalar_int(),
        Shuffle => a.is_vector() && a == b && resized,
        Permute => a.is_vector() && resized && b.is_int() && shaped(b),
        Splice | Append => ty.is_vector() && a == ty && b == ty && c.is_scalar_int(),
        Interleave => {
            let lanes = u64::from(a.lanes()) * operands.len() as u64;
            a.is_vector() && resized && lanes == ty.lanes().into() && types(operands).all(|each| each == a)
        }
        Deinterleave => resized && a.lanes().is_multiple_of(ty.lanes()) && inst.imm < (a.lanes() / ty.lanes()).into(),
        Reshape => {
            a.is_vector() && ty.is_vector() && a.element() == ty.element() && a.is_scalable() != ty.is_scalable()
        }
        VectorLength => uniform() && words() && (1..=u32::MAX.into()).contains(&inst.imm),
        FirstLanes => ty.is_vector() && ty == ty.as_bool() && words(),
        Splat => ty.is_vector() && a == ty.element(),
        BuildVector => {
            ty == a.vector(operands.len() as u32) && ty.is_vector() && types(operands).all(|each| each == ty.element())
        }
        Reduce => is_lane_of(a) && reduces(inst.reduction(), ty),
        ReduceOrdered => is_lane_of(b) && a == ty && reduces(inst.reduction(), ty),
        StepVector => ty.is_vector() && ty.is_int(),
        Load | AtomicLoad | VaArg => !ty.is_void() && words(),
        Store | AtomicStore => ty.is_void() && b.is_scalar_int(),
        MaskedLoad | ExpandLoad => ty.is_vector() && a.is_scalar_int() && masks(b, ty) && c == ty,
        Gather => ty.is_vector() && a.is_int() && shaped(a) && masks(b, ty) && c == ty,
        MaskedStore | CompressStore => ty.is_void() && a.is_vector() && b.is_scalar_int() && masks(c, a),
        Scatter => ty.is_void() && a.is_vector() && b.is_int() && masks(c, a) && a.as_bool() == b.as_bool(),
        AtomicRmw => a == ty && b.is_scalar_int() && updates(inst.access().rmw, ty),
        CmpXchg => ty.is_scalar_int() && a == ty && b == ty && c.is_scalar_int(),
        MemSet => ty.is_void() && words() && b == Type::I8,
        Fence | MemCopy | MemMove | Prefetch | StackRestore | LifetimeStart | LifetimeEnd | VaStart | VaCopy | Trap
        | Jump | JumpTable | IndirectJump | LandingPad | Invoke | Unreachable => ty.is_void() && words(),
        Call => {
            let params = abi_types(function.abi_params(function.call_signature(inst).params));
            ty.is_void() && a.is_scalar_int() && types(&operands[1..]).eq(params)
        }
        InlineAsm => {
            let constraints = function.pools.assembly[inst.imm as usize].constraints.iter();
            ty.is_void()
                && constraints.filter(|each| each.indirect || each.role == AsmRole::Input).count() == operands.len()
        }
        Intrinsic => !ty.is_void(),
        EffectIntrinsic => ty.is_void(),
        Branch => ty.is_void() && a == Type::I1,
        Switch => ty.is_void() && words() && a.bits() <= 64,
        Return => ty.is_void() && types(operands).eq(abi_types(function.abi_params(function.signature.results))),
    }
}

fn masks(mask: Type, data: Type) -> bool {
    mask == data.as_bool() || data.is_vector() && mask == data.as_int()
}

fn types_of(function: &Function, values: &[Value]) -> impl Iterator<Item = Type> {
    values.iter().map(|&value| function.ty(value))
}

/// The source precedes its results, so it has been checked.
fn result_type_fits(function: &Function, result: &Inst) -> bool {
    let (source, number) = (&function[result.args[0]], result.imm as usize);
    match source.op {
        Op::Call => {
            abi_types(function.abi_params(function.call_signature(source).results)).nth(number) == Some(result.ty)
        }
        Op::InlineAsm => {
            let constraints = function.pools.assembly[source.imm as usize].constraints.iter();
            number < constraints.filter(|each| each.role == AsmRole::Output && !each.indirect).count()
        }
        Op::LandingPad => number < 2 && result.ty.is_scalar_int(),
        op => op == Op::EffectIntrinsic && !result.ty.is_void(),
    }
}

fn reduces(op: Op, ty: Type) -> bool {
    use Op::*;
    match op {
        Add | Mul | And | Or | Xor | SMin | SMax | UMin | UMax => ty.is_int(),
        FAdd | FMul | MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum => ty.is_float(),
        _ => false,
    }
}

fn updates(op: RmwOp, ty: Type) -> bool {
    use RmwOp::*;
    op == Xchg || ty.is_float() == matches!(op, FAdd | FSub | FMax | FMin | FMaximum | FMinimum)
}
