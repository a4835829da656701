//! What a caller and a callee agree on.

use crate::{Span, Type};

/// LLVM's number for a calling convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Convention(pub u16);

impl Convention {
    pub const C: Self = Self(0);
    pub const FAST: Self = Self(8);
    pub const COLD: Self = Self(9);
    pub const GHC: Self = Self(10);
    pub const PRESERVE_MOST: Self = Self(14);
    pub const PRESERVE_ALL: Self = Self(15);
    pub const SWIFT: Self = Self(16);
    pub const TAIL: Self = Self(18);
    pub const PRESERVE_NONE: Self = Self(21);
    pub const SPIR_KERNEL: Self = Self(76);
    pub const X86_64_SYSV: Self = Self(78);
    pub const WIN64: Self = Self(79);
    pub const AMDGPU_VS: Self = Self(87);
    pub const AMDGPU_GS: Self = Self(88);
    pub const AMDGPU_PS: Self = Self(89);
    pub const AMDGPU_CS: Self = Self(90);
    pub const AMDGPU_KERNEL: Self = Self(91);
    pub const AMDGPU_HS: Self = Self(93);
    pub const AMDGPU_LS: Self = Self(95);
    pub const AMDGPU_ES: Self = Self(96);
    pub const AMDGPU_GFX: Self = Self(100);
    pub const RISCV_VECTOR: Self = Self(110);

    pub fn is_kernel(self) -> bool {
        matches!(self, Self::AMDGPU_KERNEL | Self::SPIR_KERNEL)
    }

    pub fn is_shader(self) -> bool {
        matches!(self.0, 87..=90 | 93 | 95 | 96)
    }

    /// Whether a GPU starts such a function itself, so that nothing can call it.
    pub fn is_entry(self) -> bool {
        self.is_kernel() || self.is_shader()
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ParamFlags: u16 {
        const ZERO_EXTEND = 1;
        const SIGN_EXTEND = 1 << 1;
        const IN_REGISTER = 1 << 2;
        /// The value is the address of `AbiParam::size` bytes that are passed as a copy.
        const BY_VALUE = 1 << 3;
        const STRUCT_RETURN = 1 << 4;
        const NEST = 1 << 5;
        /// Passed in the place of a `...`.
        const VARIADIC = 1 << 6;
        /// The first part of a value that the legalizer split. `AbiParam::size` is the number of parts.
        const SPLIT = 1 << 7;
        const SWIFT_SELF = 1 << 8;
        const SWIFT_ASYNC = 1 << 9;
        const SWIFT_ERROR = 1 << 10;
        /// The target has added the parameter, and `AbiParam::size` is its number for the first register.
        const FIXED = 1 << 11;
        /// A result that goes to the caller's memory, though registers could hold it.
        const IN_MEMORY = 1 << 12;
    }
}

/// One parameter or result. An aggregate has one for each leaf.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AbiParam {
    pub ty: Type,
    pub size: u32,
    /// The logarithm of the alignment of a `BY_VALUE` copy, or of the whole of a `SPLIT` value.
    pub align_log2: u8,
    pub flags: ParamFlags,
    /// How many of the highest bits are known to be zero.
    pub leading_zeros: u8,
}

impl AbiParam {
    #[inline]
    pub fn new(ty: Type) -> Self {
        Self { ty, ..Self::default() }
    }

    pub fn fixed(ty: Type, register: u16) -> Self {
        Self { size: register.into(), flags: ParamFlags::FIXED, ..Self::new(ty) }
    }

    pub fn fixed_register(&self) -> Option<u16> {
        self.flags.contains(ParamFlags::FIXED).then_some(self.size as u16)
    }
}

bitflags::bitflags! {
    /// The attributes of a call site together with those of its callee.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct CallFlags: u16 {
        const VARIADIC = 1;
        /// LLVM's `tail`: the callee does not touch the caller's stack slots. The call may be anywhere.
        const TAIL = 1 << 1;
        /// A variadic one also passes on the unnamed arguments of its caller.
        const MUST_TAIL = 1 << 2;
        const NO_RETURN = 1 << 3;
        const COLD = 1 << 4;
        const RETURNS_TWICE = 1 << 5;
        const NO_UNWIND = 1 << 6;
        /// Writes no memory.
        const READ_ONLY = 1 << 7;
        /// Not to be treated as the library function of the same name.
        const NO_BUILTIN = 1 << 8;
        /// The call that an `Op::Invoke` leads to.
        const INVOKED = 1 << 9;
        /// The callee need not start with a mark for indirect branches.
        const NO_BRANCH_CHECK = 1 << 10;
    }
}

/// `params` and `results` are spans of `Function::abi_params`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    pub convention: Convention,
    pub flags: CallFlags,
    pub params: Span,
    pub results: Span,
}

/// How one operand of inline assembly is given to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsmRole {
    /// Gives the next `Result`, unless it is indirect.
    Output,
    /// Takes the next operand of the instruction.
    Input,
    /// A place that the assembly may jump to. Its last output then counts which it took, from 1, or is 0 for none.
    Label,
    Clobber,
}

/// One of the comma-separated constraints of inline assembly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AsmConstraint {
    pub role: AsmRole,
    pub early_clobber: bool,
    /// Takes the next operand of the instruction, which is the address of the value.
    pub indirect: bool,
    /// The type of the value, also where it is indirect; void for an aggregate in memory and for a clobber.
    pub ty: Type,
    /// The alternatives, such as `r`, `m`, `{ax}` or the number of a tied output.
    pub codes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InlineAsm {
    pub template: Vec<u8>,
    pub constraints: Vec<AsmConstraint>,
    pub side_effects: bool,
    pub align_stack: bool,
    pub intel_syntax: bool,
}
