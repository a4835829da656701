//! The table of operations.

bitflags::bitflags! {
    /// What a pass may assume about every instruction with a given operation.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u16 {
        /// Belongs to no block: it may lie anywhere in the array and be used anywhere.
        const FLOATING = 1;
        /// The first two operands may be swapped.
        const COMMUTES = 1 << 1;
        /// Each lane of the result depends on the same lane of the operands alone.
        const LANEWISE = 1 << 2;
        /// May fault, so it must not run where it did not before. It may be dropped when unused.
        const TRAPS = 1 << 3;
        /// Depends on memory or other state.
        const READS = 1 << 4;
        /// Changes memory or other state, so it stays even when unused.
        const WRITES = 1 << 5;
        /// Must stay where it is, and is never the same as another.
        const PINNED = 1 << 6;
        const TERMINATOR = 1 << 7;
        /// Its operands are a run of `Function::lists`.
        const LIST = 1 << 8;
    }
}

macro_rules! operations {
    ($($(#[$doc:meta])* $op:ident $name:literal $arity:literal $($traits:ident)*;)*) => {
        /// An operation. Its meaning is that of the LLVM instruction or intrinsic of the same name unless stated.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Op { $($(#[$doc])* $op),* }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$op),*];

            pub const fn name(self) -> &'static str {
                const NAMES: &[&str] = &[$($name),*];
                NAMES[self as usize]
            }

            /// How many of `Inst::args` are values.
            #[inline]
            pub const fn arity(self) -> usize {
                const ARITIES: &[u8] = &[$($arity),*];
                ARITIES[self as usize] as usize
            }

            #[inline]
            pub const fn traits(self) -> Traits {
                const TRAITS: &[Traits] = &[$(Traits::empty()$(.union(Traits::$traits))*),*];
                TRAITS[self as usize]
            }
        }
    };
}

operations! {
    /// `imm`, zero-extended, is the bits of the scalar or of every lane.
    Const "const" 0 FLOATING;
    /// A constant that `Const` cannot hold. `imm` is a span of `Function::words`: `Type::lane_words` a lane, low first.
    ConstWords "const_words" 0 FLOATING;
    /// Both `undef` and `poison`.
    Undef "undef" 0 FLOATING;
    /// The address of the global `Inst::raw`, plus `imm`. For a thread-local, that of this thread's copy.
    Global "global" 0 FLOATING;
    /// The address of the runtime routine `Function::externals[imm]`.
    External "external" 0 FLOATING;
    /// The address of the stack slot `Inst::raw`, plus `imm`.
    Slot "slot" 0 FLOATING;
    /// The address of the block whose label is `imm` in the function `Inst::raw`.
    BlockAddress "block_address" 0 FLOATING;

    /// A parameter of its block. Those of the entry block are the function's.
    Param "param" 0 PINNED;
    /// Result number `imm` of a call, inline assembly or target intrinsic. Results directly follow their source, in order.
    Result "result" 1 PINNED;
    Freeze "freeze" 1 LANEWISE;

    Add "add" 2 LANEWISE COMMUTES;
    Sub "sub" 2 LANEWISE;
    Mul "mul" 2 LANEWISE COMMUTES;
    /// The high half of the double-width unsigned product.
    UMulH "umulh" 2 LANEWISE COMMUTES;
    SMulH "smulh" 2 LANEWISE COMMUTES;
    UDiv "udiv" 2 LANEWISE TRAPS;
    SDiv "sdiv" 2 LANEWISE TRAPS;
    URem "urem" 2 LANEWISE TRAPS;
    SRem "srem" 2 LANEWISE TRAPS;
    And "and" 2 LANEWISE COMMUTES;
    Or "or" 2 LANEWISE COMMUTES;
    Xor "xor" 2 LANEWISE COMMUTES;
    Shl "shl" 2 LANEWISE;
    LShr "lshr" 2 LANEWISE;
    AShr "ashr" 2 LANEWISE;
    /// Rotates and funnel shifts take their amount modulo the width.
    RotL "rotl" 2 LANEWISE;
    RotR "rotr" 2 LANEWISE;
    FShl "fshl" 3 LANEWISE;
    FShr "fshr" 3 LANEWISE;
    SMin "smin" 2 LANEWISE COMMUTES;
    SMax "smax" 2 LANEWISE COMMUTES;
    UMin "umin" 2 LANEWISE COMMUTES;
    UMax "umax" 2 LANEWISE COMMUTES;
    /// `(a + b + 1) >> 1` without overflow.
    UAvg "uavg" 2 LANEWISE COMMUTES;
    UAddSat "uadd_sat" 2 LANEWISE COMMUTES;
    SAddSat "sadd_sat" 2 LANEWISE COMMUTES;
    USubSat "usub_sat" 2 LANEWISE;
    SSubSat "ssub_sat" 2 LANEWISE;
    UShlSat "ushl_sat" 2 LANEWISE;
    SShlSat "sshl_sat" 2 LANEWISE;
    /// Only the overflow bit of `uadd.with.overflow`: the sum is a separate `Add`. The next five are alike.
    UAddO "uaddo" 2 LANEWISE COMMUTES;
    SAddO "saddo" 2 LANEWISE COMMUTES;
    USubO "usubo" 2 LANEWISE;
    SSubO "ssubo" 2 LANEWISE;
    UMulO "umulo" 2 LANEWISE COMMUTES;
    SMulO "smulo" 2 LANEWISE COMMUTES;
    /// Whether `a + b + c` carries, where `c` is an `i1`. The sum is `(a + b) + zext c`.
    Carry "carry" 3 LANEWISE COMMUTES;
    /// Whether `a < b + c` without wrapping, where `c` is an `i1`: `a - b - c` borrows.
    UBorrow "uborrow" 3 LANEWISE;
    /// The same for signed `a` and `b`.
    SBorrow "sborrow" 3 LANEWISE;
    SCmp "scmp" 2 LANEWISE;
    UCmp "ucmp" 2 LANEWISE;
    /// The lowest value maps to itself.
    Abs "abs" 1 LANEWISE;
    /// Zero gives the width, unless `Flags::ZERO_POISON` is set.
    Ctlz "ctlz" 1 LANEWISE;
    Cttz "cttz" 1 LANEWISE;
    Ctpop "ctpop" 1 LANEWISE;
    BSwap "bswap" 1 LANEWISE;
    BitReverse "bitreverse" 1 LANEWISE;

    /// `aux` is an `IntCond`. In legal code, a comparison of vectors may give lanes as wide as those of its operands,
    /// each all ones or all zeros, and a select or a masked access may take such lanes.
    ICmp "icmp" 2 LANEWISE;
    /// `aux` is a `FloatCond`.
    FCmp "fcmp" 2 LANEWISE;
    /// The condition of a vector select may be a scalar.
    Select "select" 3 LANEWISE;

    Trunc "trunc" 1 LANEWISE;
    ZExt "zext" 1 LANEWISE;
    SExt "sext" 1 LANEWISE;
    FpTrunc "fptrunc" 1 LANEWISE;
    FpExt "fpext" 1 LANEWISE;
    FpToUi "fptoui" 1 LANEWISE;
    FpToSi "fptosi" 1 LANEWISE;
    FpToUiSat "fptoui_sat" 1 LANEWISE;
    FpToSiSat "fptosi_sat" 1 LANEWISE;
    UiToFp "uitofp" 1 LANEWISE;
    SiToFp "sitofp" 1 LANEWISE;
    /// Also `llround`.
    LRound "lround" 1 LANEWISE;
    /// Also `llrint`.
    LRint "lrint" 1 LANEWISE;
    Bitcast "bitcast" 1;
    /// The low half of `imm` is the source address space, and the high half the destination.
    AddrSpaceCast "addrspacecast" 1 LANEWISE;

    FAdd "fadd" 2 LANEWISE COMMUTES;
    FSub "fsub" 2 LANEWISE;
    FMul "fmul" 2 LANEWISE COMMUTES;
    FDiv "fdiv" 2 LANEWISE;
    FRem "frem" 2 LANEWISE;
    FNeg "fneg" 1 LANEWISE;
    FAbs "fabs" 1 LANEWISE;
    CopySign "copysign" 2 LANEWISE;
    Sqrt "sqrt" 1 LANEWISE;
    Fma "fma" 3 LANEWISE COMMUTES;
    FMulAdd "fmuladd" 3 LANEWISE COMMUTES;
    Floor "floor" 1 LANEWISE;
    Ceil "ceil" 1 LANEWISE;
    FTrunc "ftrunc" 1 LANEWISE;
    Rint "rint" 1 LANEWISE;
    NearbyInt "nearbyint" 1 LANEWISE;
    Round "round" 1 LANEWISE;
    RoundEven "roundeven" 1 LANEWISE;
    MinNum "minnum" 2 LANEWISE COMMUTES;
    MaxNum "maxnum" 2 LANEWISE COMMUTES;
    Minimum "minimum" 2 LANEWISE COMMUTES;
    Maximum "maximum" 2 LANEWISE COMMUTES;
    MinimumNum "minimumnum" 2 LANEWISE COMMUTES;
    MaximumNum "maximumnum" 2 LANEWISE COMMUTES;
    Canonicalize "canonicalize" 1 LANEWISE;
    /// `imm` is LLVM's mask of classes.
    IsFpClass "is_fpclass" 1 LANEWISE;
    /// The exponent has the shape of the base.
    Powi "powi" 2 LANEWISE;
    Ldexp "ldexp" 2 LANEWISE;
    FrexpFraction "frexp_fraction" 1 LANEWISE;
    FrexpExponent "frexp_exponent" 1 LANEWISE;
    Pow "pow" 2 LANEWISE;
    Atan2 "atan2" 2 LANEWISE;
    /// `aux` is a `MathFunction`.
    Math "math" 1 LANEWISE;

    /// Vector, index.
    Extract "extract" 2;
    /// Vector, element, index.
    Insert "insert" 3;
    /// `imm` is a span of `Function::masks`, in which -1 is an undefined lane. In scalable vectors each entry
    /// stands for a run of `vscale` lanes.
    Shuffle "shuffle" 2;
    /// Vector, indices: lane `i` is the one that index `i` names, and poison if there is none.
    Permute "permute" 2;
    /// Two vectors and a count, at most their length: as many lanes of the two together, from that one on.
    Splice "splice" 3;
    /// Two vectors and a count, at most their length: so many lanes of the first, and then the second.
    Append "append" 3;
    /// Takes a lane of each of its vectors in turn.
    Interleave "interleave" 0 LIST;
    /// Lane `imm` of each group of the operand, which has a group for each lane of the result.
    Deinterleave "deinterleave" 1;
    /// A fixed-length vector as a scalable one, or the reverse. Lanes are dropped at the end, or are undefined there.
    Reshape "reshape" 1;
    Splat "splat" 1;
    BuildVector "build_vector" 0 LIST;
    /// Combines the lanes, in any order, with the operation in `aux`. In legal code, either reduction may give a vector
    /// of one lane, and then starts from one.
    Reduce "reduce" 1;
    /// Start value, vector: combines the lanes from first to last with the operation in `aux`.
    ReduceOrdered "reduce_ordered" 2;
    VScale "vscale" 0;
    /// How many of so many elements to take now, in vectors of `imm` times `vscale` lanes. Where there are more
    /// elements than lanes, a target may choose as few as half of them, rounded up.
    VectorLength "vector_length" 1;
    /// The mask that enables as many lanes as its operand says. It is poison if there are not so many.
    FirstLanes "first_lanes" 1;
    StepVector "step_vector" 0;

    /// Address. In this and the other memory operations, `aux` is the alignment's logarithm and `imm` an `Access`.
    Load "load" 1 READS TRAPS;
    /// Value, address.
    Store "store" 2 WRITES;
    /// Address, mask, value of the disabled lanes.
    MaskedLoad "masked_load" 3 READS TRAPS;
    /// Value, address, mask.
    MaskedStore "masked_store" 3 WRITES;
    /// Addresses, mask, value of the disabled lanes.
    Gather "gather" 3 READS TRAPS;
    /// Value, addresses, mask.
    Scatter "scatter" 3 WRITES;
    /// Address, mask, value of the disabled lanes.
    ExpandLoad "expand_load" 3 READS TRAPS;
    /// Value, address, mask.
    CompressStore "compress_store" 3 WRITES;
    AtomicLoad "atomic_load" 1 READS WRITES;
    /// Value, address.
    AtomicStore "atomic_store" 2 READS WRITES;
    /// Value, address. Gives the old value.
    AtomicRmw "atomic_rmw" 2 READS WRITES;
    /// Expected value, new value, address. Gives the old value, and never fails spuriously.
    CmpXchg "cmpxchg" 3 READS WRITES;
    Fence "fence" 0 READS WRITES;
    /// Destination, source, length. `aux` is the lesser alignment.
    MemCopy "memcpy" 3 READS WRITES;
    MemMove "memmove" 3 READS WRITES;
    /// Destination, byte, length.
    MemSet "memset" 3 WRITES;
    /// `imm` holds the locality in bits 0 and 1, "for writing" in bit 2 and "data" in bit 3.
    Prefetch "prefetch" 1 WRITES;

    /// Takes a size in bytes. `aux` is the alignment's logarithm.
    DynAlloca "dyn_alloca" 1 READS WRITES;
    StackSave "stack_save" 0 READS WRITES;
    StackRestore "stack_restore" 1 READS WRITES;
    /// Marks the stack slot `Inst::raw`.
    LifetimeStart "lifetime_start" 0 WRITES;
    LifetimeEnd "lifetime_end" 0 WRITES;
    VaStart "va_start" 1 WRITES;
    /// Destination, source.
    VaCopy "va_copy" 2 READS WRITES;
    VaArg "va_arg" 1 READS WRITES;
    /// `imm` is the depth.
    FrameAddress "frame_address" 0 READS;
    /// `imm` is the depth.
    ReturnAddress "return_address" 0 READS;
    AddressOfReturnAddress "address_of_return_address" 0;
    ThreadPointer "thread_pointer" 0;
    ReadCycleCounter "read_cycle_counter" 0 READS WRITES;
    /// `aux` is a `TrapKind`.
    Trap "trap" 0 WRITES;

    /// The callee, then the arguments. `imm` indexes `Function::signatures`. Its values are `Result`s.
    Call "call" 0 LIST READS WRITES;
    /// `imm` indexes `Function::assembly`. Its values are `Result`s.
    InlineAsm "inline_asm" 0 LIST READS WRITES;
    /// The target's intrinsic number `imm`: a pure function of its operands that gives one value.
    Intrinsic "intrinsic" 0 LIST;
    /// The target's intrinsic number `imm`, which has effects or several values. Its values are `Result`s.
    EffectIntrinsic "effect_intrinsic" 0 LIST READS WRITES;
    /// The first effect in the second target of an `Invoke`. Its `Result`s, the exception and the selector, are as
    /// wide as a pointer.
    LandingPad "landing_pad" 0 READS WRITES;

    Jump "jump" 0 TERMINATOR;
    /// Takes the first edge if its operand is true, and else the second.
    Branch "branch" 1 TERMINATOR;
    /// Takes an integer of at most 64 bits. `imm` is a span of `Function::cases`, and the first edge is the default.
    Switch "switch" 1 TERMINATOR;
    /// Takes a pointer-sized index that is in range. `imm` is a span of `Function::cases`: entry `i` is for index `i`.
    JumpTable "jump_table" 1 TERMINATOR;
    /// Jumps to a block address. A function has at most one. Each target has a label, no parameter and no other edge.
    IndirectJump "indirect_jump" 1 TERMINATOR;
    /// The first effect along the first edge is a call with `CallFlags::INVOKED`. If that unwinds, control takes the
    /// second edge instead. Neither target has a parameter or another edge. `imm` is a span of `Handlers::clauses`.
    Invoke "invoke" 0 TERMINATOR;
    Return "return" 0 LIST TERMINATOR;
    Unreachable "unreachable" 0 TERMINATOR;
}

impl Op {
    /// Whether the operation has any of `traits`.
    #[inline]
    pub const fn has(self, traits: Traits) -> bool {
        self.traits().intersects(traits)
    }

    #[inline]
    pub const fn is_floating(self) -> bool {
        self as u8 <= Op::BlockAddress as u8
    }

    #[inline]
    pub const fn is_terminator(self) -> bool {
        self as u8 >= Op::Jump as u8
    }

    /// Whether `aux` is an alignment and `imm` an `Access`.
    #[inline]
    pub const fn has_access(self) -> bool {
        self as u8 >= Op::Load as u8 && self as u8 <= Op::MemSet as u8
    }

    /// Whether the result depends on the operands alone.
    #[inline]
    pub const fn is_pure(self) -> bool {
        !self.has(Traits::READS.union(Traits::WRITES).union(Traits::PINNED).union(Traits::TERMINATOR))
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| op.name() == name)
    }
}
