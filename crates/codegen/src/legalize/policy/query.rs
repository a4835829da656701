//! All that a rule may know about an instruction.

use lowr_ir::{Inst, Op, Type, Value};

bitflags::bitflags! {
    /// What is known beyond the types.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Facts: u8 {
        /// The divisor, shift amount or lane index is a constant.
        const CONSTANT = 1;
        /// The divisor or shift amount is the same in every lane.
        const UNIFORM = 1 << 1;
        /// Nothing uses the value of an `AtomicRmw`.
        const UNUSED = 1 << 2;
        /// An atomic access is aligned to its size.
        const ALIGNED = 1 << 3;
    }
}

/// `docs/legalizer.md` lists the two types of each operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub op: Op,
    /// The condition, reduction, math function or `RmwOp`.
    pub variant: u8,
    pub facts: Facts,
    pub first: Type,
    pub second: Type,
}

impl Query {
    /// Asks how values of the type are held (`Op::Param`) or passed (`Op::Call`).
    #[inline]
    pub const fn of_type(op: Op, first: Type) -> Self {
        Self { op, variant: 0, facts: Facts::empty(), first, second: Type::VOID }
    }

    #[inline(always)]
    pub fn new<'a>(inst: &Inst, look: impl Fn(Value) -> &'a Inst) -> Self {
        use Op::*;
        let ty = |index: usize| look(inst.args[index]).ty;
        let facts = |index: usize| match look(inst.args[index]).op {
            Const => Facts::CONSTANT | Facts::UNIFORM,
            ConstWords => Facts::CONSTANT,
            Splat => Facts::UNIFORM,
            _ => Facts::empty(),
        };
        let atomic = |first: Type| Self {
            variant: inst.access().rmw as u8,
            facts: if inst.align() >= first.store_bytes() { Facts::ALIGNED } else { Facts::empty() },
            ..Self::of_type(inst.op, first)
        };
        let plain = Self::of_type(inst.op, inst.ty);
        match inst.op {
            Result => Self::of_type(Param, inst.ty),
            UDiv | SDiv | URem | SRem | Shl | LShr | AShr | RotL | RotR => Self { facts: facts(1), ..plain },
            FShl | FShr => Self { facts: facts(2), ..plain },
            ICmp | FCmp | IsFpClass | UAddO | SAddO | USubO | SSubO | Carry | UBorrow | SBorrow | UMulO | SMulO
            | SCmp | UCmp => Self { variant: inst.aux, first: ty(0), second: inst.ty, ..plain },
            Select | Trunc | ZExt | SExt | FpTrunc | FpExt | FpToUi | FpToSi | FpToUiSat | FpToSiSat | UiToFp
            | SiToFp | LRound | LRint | Bitcast | AddrSpaceCast | FrexpExponent | Shuffle | Gather | Deinterleave
            | Reshape | FirstLanes | Permute => Self { second: ty(0), ..plain },
            Powi | Ldexp | MaskedLoad | ExpandLoad => Self { second: ty(1), ..plain },
            Math => Self { variant: inst.aux, ..plain },
            Extract => Self { facts: facts(1), first: ty(0), second: ty(1), ..plain },
            Insert => Self { facts: facts(2), second: ty(2), ..plain },
            Splice | Append => Self { facts: facts(2), second: ty(2), ..plain },
            Reduce | ReduceOrdered => {
                let second = if inst.ty.is_vector() { inst.ty } else { Type::VOID };
                Self { variant: inst.aux, first: ty(inst.op.arity() - 1), second, ..plain }
            }
            Store | Switch => Self { first: ty(0), ..plain },
            MaskedStore | CompressStore => Self { first: ty(0), second: ty(2), ..plain },
            Scatter => Self { first: ty(0), second: ty(1), ..plain },
            AtomicLoad | AtomicRmw | CmpXchg => atomic(inst.ty),
            AtomicStore => atomic(ty(0)),
            _ => plain,
        }
    }
}

/// Whether the type is a vector of `i1`.
#[inline]
pub fn is_mask(ty: Type) -> bool {
    ty.is_vector() && ty.bits() == 1
}

impl std::fmt::Display for Query {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.op.name())?;
        [self.first, self.second].iter().filter(|ty| !ty.is_void()).try_for_each(|ty| write!(f, " {ty}"))
    }
}
