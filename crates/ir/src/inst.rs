//! One instruction, and the small enumerations that its fields hold.

use std::hint::select_unpredictable;

use crate::{Op, Span, Traits, Type};

crate::id!(
    /// An instruction, and the value that it gives.
    Value,
    "%"
);

/// Declares an enumeration that fits a byte of an instruction and has a name for each variant.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $text:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name { $($variant),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }

            pub fn from_name(name: &[u8]) -> Option<Self> {
                Self::ALL.iter().copied().find(|each| each.name().as_bytes() == name)
            }

            #[inline]
            pub const fn from_byte(byte: u8) -> Self {
                Self::ALL[byte as usize]
            }
        }
    };
}

named!(
    /// In the order of LLVM's predicates 32 to 41.
    IntCond { Eq "eq", Ne "ne", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Sgt "sgt", Sge "sge", Slt "slt", Sle "sle" }
);

impl IntCond {
    #[inline]
    pub const fn negated(self) -> Self {
        use IntCond::*;
        [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][self as usize]
    }

    /// The condition that gives the same result for swapped operands.
    #[inline]
    pub const fn swapped(self) -> Self {
        use IntCond::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }

    #[inline]
    pub const fn is_signed(self) -> bool {
        self as u8 >= Self::Sgt as u8
    }

    #[inline]
    pub const fn is_equality(self) -> bool {
        self as u8 <= Self::Ne as u8
    }
}

named!(
    /// The bits, from the lowest, accept "equal", "greater", "less" and "unordered".
    FloatCond {
        False "false", Oeq "oeq", Ogt "ogt", Oge "oge", Olt "olt", Ole "ole", One "one", Ord "ord",
        Uno "uno", Ueq "ueq", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Une "une", True "true",
    }
);

impl FloatCond {
    #[inline]
    pub const fn negated(self) -> Self {
        Self::from_byte(self as u8 ^ 15)
    }

    /// The condition that gives the same result for swapped operands.
    #[inline]
    pub const fn swapped(self) -> Self {
        let bits = self as u8;
        Self::from_byte(bits & 9 | (bits & 2) << 1 | (bits & 4) >> 1)
    }
}

named!(
    /// A one-operand function of the C library, named as there.
    MathFunction {
        Sin "sin", Cos "cos", Tan "tan", Asin "asin", Acos "acos", Atan "atan", Sinh "sinh", Cosh "cosh", Tanh "tanh",
        Exp "exp", Exp2 "exp2", Exp10 "exp10", Log "log", Log2 "log2", Log10 "log10",
    }
);

named!(TrapKind { Trap "trap", Debug "debugtrap", Sanitizer "ubsantrap" });

named!(Ordering {
    NotAtomic "not_atomic", Unordered "unordered", Monotonic "monotonic", Acquire "acquire", Release "release",
    AcqRel "acq_rel", SeqCst "seq_cst",
});

named!(
    /// In the order of their numbers in bitcode.
    RmwOp {
        Xchg "xchg", Add "add", Sub "sub", And "and", Nand "nand", Or "or", Xor "xor", Max "max", Min "min",
        UMax "umax", UMin "umin", FAdd "fadd", FSub "fsub", FMax "fmax", FMin "fmin", UIncWrap "uinc_wrap",
        UDecWrap "udec_wrap", USubCond "usub_cond", USubSat "usub_sat", FMaximum "fmaximum", FMinimum "fminimum",
    }
);

impl RmwOp {
    /// The operation on the old value and the operand that gives the new value, if one does.
    pub fn operation(self) -> Option<Op> {
        Some(match self {
            Self::Add => Op::Add,
            Self::Sub => Op::Sub,
            Self::And => Op::And,
            Self::Or => Op::Or,
            Self::Xor => Op::Xor,
            Self::UMax => Op::UMax,
            Self::UMin => Op::UMin,
            Self::USubSat => Op::USubSat,
            Self::FAdd => Op::FAdd,
            Self::FSub => Op::FSub,
            Self::Max => Op::SMax,
            Self::Min => Op::SMin,
            Self::FMax => Op::MaxNum,
            Self::FMin => Op::MinNum,
            Self::FMaximum => Op::Maximum,
            Self::FMinimum => Op::Minimum,
            Self::Xchg | Self::Nand | Self::UIncWrap | Self::UDecWrap | Self::USubCond => return None,
        })
    }
}

/// How a memory operation reaches memory. A plain access to address space 0 packs to zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub address_space: u32,
    pub ordering: Ordering,
    /// `SYSTEM`, `SINGLE_THREAD`, or two more than an index into `Module::sync_scopes`.
    pub scope: u8,
    pub rmw: RmwOp,
    /// Accesses with different numbers never overlap, unless one of the numbers is zero.
    pub object: u8,
    /// The address space that a `MemCopy` reads, if it is not the one that it writes.
    pub source_space: Option<u8>,
}

impl Access {
    pub const SYSTEM: u8 = 0;
    pub const SINGLE_THREAD: u8 = 1;
    const LAST_SPACE: u32 = (1 << 24) - 1;
    pub const PLAIN: Self = Self::unpack(0);

    #[inline]
    pub const fn pack(self) -> u64 {
        let source = if let Some(space) = self.source_space { space as u64 + 1 } else { 0 };
        let atomic = self.ordering as u64 | (self.scope as u64) << 8 | (self.rmw as u64) << 16;
        (self.address_space & Self::LAST_SPACE) as u64 | source << 24 | atomic << 32 | (self.object as u64) << 56
    }

    #[inline]
    pub const fn unpack(bits: u64) -> Self {
        Self {
            address_space: bits as u32 & Self::LAST_SPACE,
            source_space: ((bits >> 24) as u8).checked_sub(1),
            object: (bits >> 56) as u8,
            ordering: Ordering::from_byte((bits >> 32) as u8),
            scope: (bits >> 40) as u8,
            rmw: RmwOp::from_byte((bits >> 48) as u8),
        }
    }
}

bitflags::bitflags! {
    /// Promises and demands on one instruction. Integer, float and memory operations reuse the same bits.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        const NUW = 1;
        const NSW = 1 << 1;
        /// On divisions and right shifts.
        const EXACT = 1 << 2;
        /// On `Or`.
        const DISJOINT = 1 << 3;
        /// On `ZExt` and `UiToFp`.
        const NON_NEGATIVE = 1 << 4;
        /// On `Ctlz` and `Cttz`.
        const ZERO_POISON = 1 << 5;
        /// On `Add` and `ICmp`: the first operand was a pointer.
        const POINTER = 1 << 6;
        /// On `ZExt`: nothing reads the bits that it adds.
        const PADDING = 1 << 7;

        const REASSOC = 1;
        const NO_NANS = 1 << 1;
        const NO_INFS = 1 << 2;
        const NO_SIGNED_ZEROS = 1 << 3;
        const RECIPROCAL = 1 << 4;
        const CONTRACT = 1 << 5;
        const APPROXIMATE = 1 << 6;
        /// On a volatile `FCmp`: a quiet NaN raises the invalid exception too.
        const SIGNALING = 1 << 7;
        /// On `FDiv` and `Sqrt`: an error of 1 ulp will do.
        const ONE_ULP = 1 << 8;
        /// With `ONE_ULP`: an error of 2.5 ulp will do.
        const FEW_ULPS = 1 << 9;

        const NON_TEMPORAL = 1;
        /// On loads: the memory never changes.
        const INVARIANT = 1 << 1;
        /// On `MemCopy` and `MemSet`: no call may be made.
        const INLINE = 1 << 2;
        /// On loads in a GPU's kernel: nothing has written the memory since the kernel started.
        const UNCLOBBERED = 1 << 3;
        /// On `AtomicRmw` and `CmpXchg`, as are the next three: `!amdgpu.no.fine.grained.memory`.
        const NO_FINE_GRAINED_MEMORY = 1 << 4;
        /// `!amdgpu.no.remote.memory`.
        const NO_REMOTE_MEMORY = 1 << 5;
        /// `!amdgpu.ignore.denormal.mode`.
        const IGNORE_DENORMAL_MODE = 1 << 6;
        /// The address is not in the address space of the stack.
        const NOT_PRIVATE = 1 << 7;

        /// On `Select` and `Branch`.
        const UNPREDICTABLE = 1 << 12;
        /// On `Select`: a profile says that it nearly always goes one way.
        const BIASED = 1 << 13;
        /// Never numbered together, hoisted, sunk or duplicated.
        const CONVERGENT = 1 << 14;
        /// Never removed, merged, or moved past another effect: volatile accesses and constrained floating point.
        const VOLATILE = 1 << 15;
    }
}

/// Operands that an operation does not take are `Value::NONE`, so that equal instructions compare equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Inst {
    pub op: Op,
    pub aux: u8,
    pub flags: Flags,
    pub args: [Value; 3],
    /// The type of the result.
    pub ty: Type,
    pub imm: u64,
}

impl Inst {
    #[inline]
    pub fn new<const N: usize>(op: Op, ty: Type, operands: [Value; N]) -> Self {
        debug_assert_eq!(N, op.arity(), "{op:?}");
        let mut args = [Value::NONE; 3];
        args[..N].copy_from_slice(&operands);
        Self { op, aux: 0, flags: Flags::empty(), args, ty, imm: 0 }
    }

    /// A `Const` of the low bits of `value`.
    #[inline]
    pub fn constant(ty: Type, value: u64) -> Self {
        Self::new(Op::Const, ty, []).with_imm(value & ty.mask())
    }

    #[inline]
    pub const fn with_aux(self, aux: u8) -> Self {
        Self { aux, ..self }
    }

    #[inline]
    pub const fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    #[inline]
    pub const fn with_imm(self, imm: u64) -> Self {
        Self { imm, ..self }
    }

    /// Sets the index of the global or slot that an operation without operands names.
    #[inline]
    pub const fn with_raw(mut self, raw: u32) -> Self {
        self.args[0] = Value(raw);
        self
    }

    /// Sets the operands of an operation with `Traits::LIST`.
    #[inline]
    pub const fn with_list(self, list: Span) -> Self {
        Self { args: [Value(list.start), Value(list.end), Value::NONE], ..self }
    }

    /// Replaces the operands that are in no list, in order. Fixed indices let the result stay in registers.
    #[inline(always)]
    pub fn map_operands(self, mut new: impl FnMut(Value) -> Value) -> Self {
        let [a, b, c] = self.args;
        let arity = self.op.arity();
        let a = if arity > 0 { new(a) } else { a };
        let b = if arity > 1 { new(b) } else { b };
        let c = if arity > 2 { new(c) } else { c };
        Self { args: [a, b, c], ..self }
    }

    /// The indices of the operands that are in no list, and for the rest those of three spare entries from `spare`
    /// on. A loop over them has no branch to mispredict.
    #[inline(always)]
    pub fn operands_or_spares(&self, spare: usize) -> [usize; 3] {
        let count = self.op.arity();
        std::array::from_fn(|index| select_unpredictable(index < count, self.args[index].index(), spare + index))
    }

    #[inline]
    pub const fn raw(&self) -> u32 {
        self.args[0].0
    }

    #[inline]
    pub const fn list(&self) -> Span {
        Span { start: self.args[0].0, end: self.args[1].0 }
    }

    /// The span that `imm` holds.
    #[inline]
    pub const fn span(&self) -> Span {
        Span::unpack(self.imm)
    }

    #[inline]
    pub const fn int_cond(&self) -> IntCond {
        IntCond::from_byte(self.aux)
    }

    #[inline]
    pub const fn float_cond(&self) -> FloatCond {
        FloatCond::from_byte(self.aux)
    }

    /// The operation that a reduction applies.
    #[inline]
    pub const fn reduction(&self) -> Op {
        Op::ALL[self.aux as usize]
    }

    #[inline]
    pub const fn access(&self) -> Access {
        Access::unpack(self.imm)
    }

    #[inline]
    pub const fn align(&self) -> u64 {
        1 << self.aux
    }

    /// Whether the instruction must run even when nothing uses its value.
    #[inline]
    pub const fn has_effect(&self) -> bool {
        self.op.has(Traits::WRITES.union(Traits::TERMINATOR)) | self.flags.contains(Flags::VOLATILE)
    }
}
