//! The atomic instructions, and where each may be trusted.

use lowr_ir::{Flags, Inst, Op, RmwOp, Type};

use super::{Reach, Scope};
use crate::Subtarget;
use crate::abi::space;
use crate::features::{Chip, Features, Generation};
use crate::isa::op;

/// The kind of instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Flat,
    Global,
    Buffer,
    Lds,
}

/// By `Form`, and then the one for LDS that gives the old value.
type Opcodes = [u16; 5];

macro_rules! opcodes {
    ($flat:ident $global:ident $buffer:ident $lds:ident $returning:ident) => {
        [op::$flat, op::$global, op::$buffer, op::$lds, op::$returning]
    };
}

macro_rules! updates {
    ($($rmw:ident $ty:ident: $($opcode:ident)*;)*) => {
        fn updates(rmw: RmwOp, ty: Type) -> Option<Opcodes> {
            const V2F16: Type = Type::F16.vector(2);
            const V2BF16: Type = Type::BF16.vector(2);
            const I32: Type = Type::I32;
            const I64: Type = Type::I64;
            const F32: Type = Type::F32;
            const F64: Type = Type::F64;
            match (rmw, ty) {
                $((RmwOp::$rmw, $ty) => Some(opcodes!($($opcode)*)),)*
                _ => None,
            }
        }
    };
}

updates! {
    Xchg I32: FLAT_ATOMIC_SWAP_B32 GLOBAL_ATOMIC_SWAP_B32 BUFFER_ATOMIC_SWAP_B32 DS_STOREXCHG_RTN_B32 DS_STOREXCHG_RTN_B32;
    Add I32: FLAT_ATOMIC_ADD_U32 GLOBAL_ATOMIC_ADD_U32 BUFFER_ATOMIC_ADD_U32 DS_ADD_U32 DS_ADD_RTN_U32;
    Sub I32: FLAT_ATOMIC_SUB_U32 GLOBAL_ATOMIC_SUB_U32 BUFFER_ATOMIC_SUB_U32 DS_SUB_U32 DS_SUB_RTN_U32;
    And I32: FLAT_ATOMIC_AND_B32 GLOBAL_ATOMIC_AND_B32 BUFFER_ATOMIC_AND_B32 DS_AND_B32 DS_AND_RTN_B32;
    Or I32: FLAT_ATOMIC_OR_B32 GLOBAL_ATOMIC_OR_B32 BUFFER_ATOMIC_OR_B32 DS_OR_B32 DS_OR_RTN_B32;
    Xor I32: FLAT_ATOMIC_XOR_B32 GLOBAL_ATOMIC_XOR_B32 BUFFER_ATOMIC_XOR_B32 DS_XOR_B32 DS_XOR_RTN_B32;
    Min I32: FLAT_ATOMIC_MIN_I32 GLOBAL_ATOMIC_MIN_I32 BUFFER_ATOMIC_MIN_I32 DS_MIN_I32 DS_MIN_RTN_I32;
    Max I32: FLAT_ATOMIC_MAX_I32 GLOBAL_ATOMIC_MAX_I32 BUFFER_ATOMIC_MAX_I32 DS_MAX_I32 DS_MAX_RTN_I32;
    UMin I32: FLAT_ATOMIC_MIN_U32 GLOBAL_ATOMIC_MIN_U32 BUFFER_ATOMIC_MIN_U32 DS_MIN_U32 DS_MIN_RTN_U32;
    UMax I32: FLAT_ATOMIC_MAX_U32 GLOBAL_ATOMIC_MAX_U32 BUFFER_ATOMIC_MAX_U32 DS_MAX_U32 DS_MAX_RTN_U32;
    UIncWrap I32: FLAT_ATOMIC_INC_U32 GLOBAL_ATOMIC_INC_U32 BUFFER_ATOMIC_INC_U32 DS_INC_U32 DS_INC_RTN_U32;
    UDecWrap I32: FLAT_ATOMIC_DEC_U32 GLOBAL_ATOMIC_DEC_U32 BUFFER_ATOMIC_DEC_U32 DS_DEC_U32 DS_DEC_RTN_U32;
    FAdd F32: FLAT_ATOMIC_ADD_F32 GLOBAL_ATOMIC_ADD_F32 BUFFER_ATOMIC_ADD_F32 DS_ADD_F32 DS_ADD_RTN_F32;
    FMin F32: FLAT_ATOMIC_MIN_F32 GLOBAL_ATOMIC_MIN_F32 BUFFER_ATOMIC_MIN_F32 DS_MIN_F32 DS_MIN_RTN_F32;
    FMax F32: FLAT_ATOMIC_MAX_F32 GLOBAL_ATOMIC_MAX_F32 BUFFER_ATOMIC_MAX_F32 DS_MAX_F32 DS_MAX_RTN_F32;
    Xchg I64: FLAT_ATOMIC_SWAP_B64 GLOBAL_ATOMIC_SWAP_B64 BUFFER_ATOMIC_SWAP_B64 DS_STOREXCHG_RTN_B64 DS_STOREXCHG_RTN_B64;
    Add I64: FLAT_ATOMIC_ADD_U64 GLOBAL_ATOMIC_ADD_U64 BUFFER_ATOMIC_ADD_U64 DS_ADD_U64 DS_ADD_RTN_U64;
    Sub I64: FLAT_ATOMIC_SUB_U64 GLOBAL_ATOMIC_SUB_U64 BUFFER_ATOMIC_SUB_U64 DS_SUB_U64 DS_SUB_RTN_U64;
    And I64: FLAT_ATOMIC_AND_B64 GLOBAL_ATOMIC_AND_B64 BUFFER_ATOMIC_AND_B64 DS_AND_B64 DS_AND_RTN_B64;
    Or I64: FLAT_ATOMIC_OR_B64 GLOBAL_ATOMIC_OR_B64 BUFFER_ATOMIC_OR_B64 DS_OR_B64 DS_OR_RTN_B64;
    Xor I64: FLAT_ATOMIC_XOR_B64 GLOBAL_ATOMIC_XOR_B64 BUFFER_ATOMIC_XOR_B64 DS_XOR_B64 DS_XOR_RTN_B64;
    Min I64: FLAT_ATOMIC_MIN_I64 GLOBAL_ATOMIC_MIN_I64 BUFFER_ATOMIC_MIN_I64 DS_MIN_I64 DS_MIN_RTN_I64;
    Max I64: FLAT_ATOMIC_MAX_I64 GLOBAL_ATOMIC_MAX_I64 BUFFER_ATOMIC_MAX_I64 DS_MAX_I64 DS_MAX_RTN_I64;
    UMin I64: FLAT_ATOMIC_MIN_U64 GLOBAL_ATOMIC_MIN_U64 BUFFER_ATOMIC_MIN_U64 DS_MIN_U64 DS_MIN_RTN_U64;
    UMax I64: FLAT_ATOMIC_MAX_U64 GLOBAL_ATOMIC_MAX_U64 BUFFER_ATOMIC_MAX_U64 DS_MAX_U64 DS_MAX_RTN_U64;
    UIncWrap I64: FLAT_ATOMIC_INC_U64 GLOBAL_ATOMIC_INC_U64 BUFFER_ATOMIC_INC_U64 DS_INC_U64 DS_INC_RTN_U64;
    UDecWrap I64: FLAT_ATOMIC_DEC_U64 GLOBAL_ATOMIC_DEC_U64 BUFFER_ATOMIC_DEC_U64 DS_DEC_U64 DS_DEC_RTN_U64;
    FAdd F64: FLAT_ATOMIC_ADD_F64 GLOBAL_ATOMIC_ADD_F64 BUFFER_ATOMIC_ADD_F64 DS_ADD_F64 DS_ADD_RTN_F64;
    FMin F64: FLAT_ATOMIC_MIN_F64 GLOBAL_ATOMIC_MIN_F64 BUFFER_ATOMIC_MIN_F64 DS_MIN_F64 DS_MIN_RTN_F64;
    FMax F64: FLAT_ATOMIC_MAX_F64 GLOBAL_ATOMIC_MAX_F64 BUFFER_ATOMIC_MAX_F64 DS_MAX_F64 DS_MAX_RTN_F64;
    FAdd V2F16: FLAT_ATOMIC_PK_ADD_F16 GLOBAL_ATOMIC_PK_ADD_F16 BUFFER_ATOMIC_PK_ADD_F16
        DS_PK_ADD_F16 DS_PK_ADD_RTN_F16;
    FAdd V2BF16: FLAT_ATOMIC_PK_ADD_BF16 GLOBAL_ATOMIC_PK_ADD_BF16 BUFFER_ATOMIC_PK_ADD_BF16
        DS_PK_ADD_BF16 DS_PK_ADD_RTN_BF16;
    USubCond I32: FLAT_ATOMIC_COND_SUB_U32 GLOBAL_ATOMIC_COND_SUB_U32 BUFFER_ATOMIC_COND_SUB_U32
        DS_COND_SUB_U32 DS_COND_SUB_RTN_U32;
    USubSat I32: FLAT_ATOMIC_CSUB_U32 GLOBAL_ATOMIC_CSUB_U32 BUFFER_ATOMIC_CSUB_U32
        DS_SUB_CLAMP_U32 DS_SUB_CLAMP_RTN_U32;
}

const COMPARE_SWAPS: [Opcodes; 2] = [
    opcodes!(FLAT_ATOMIC_CMPSWAP_B32 GLOBAL_ATOMIC_CMPSWAP_B32 BUFFER_ATOMIC_CMPSWAP_B32
        DS_CMPSTORE_B32 DS_CMPSTORE_RTN_B32),
    opcodes!(FLAT_ATOMIC_CMPSWAP_B64 GLOBAL_ATOMIC_CMPSWAP_B64 BUFFER_ATOMIC_CMPSWAP_B64
        DS_CMPSTORE_B64 DS_CMPSTORE_RTN_B64),
];

/// The instruction for an update, or without one for a compare-and-swap, if the processor has it.
pub fn opcode(chip: &Chip, rmw: Option<RmwOp>, ty: Type, form: Form, is_used: bool) -> Option<u16> {
    let opcodes = match rmw {
        Some(rmw) => updates(rmw, ty)?,
        None => COMPARE_SWAPS[usize::from(ty.total_bits() == 64)],
    };
    let opcode = opcodes[form as usize + usize::from(form == Form::Lds && is_used)];
    (chip.exists(opcode) && (!is_used || chip.has_atomic_form(opcode, true))).then_some(opcode)
}

/// Whether one instruction does an `AtomicRmw` right, wherever its memory may lie.
pub fn is_native(subtarget: &Subtarget, inst: &Inst, is_used: bool) -> bool {
    let (chip, access) = (&subtarget.chip, inst.access());
    let form = match access.address_space {
        space::LOCAL => Form::Lds,
        space::FLAT => Form::Flat,
        _ if chip.generation >= Generation::Gfx9 => Form::Global,
        _ => Form::Buffer,
    };
    // Of all updates, only these two cross PCIe.
    let is_coherent = matches!(access.rmw, RmwOp::Xchg | RmwOp::Add)
        || inst.flags.contains(Flags::NO_FINE_GRAINED_MEMORY)
        || inst.flags.contains(Flags::NO_REMOTE_MEMORY) && inst.ty.is_int()
        || chip.has(Features::FINE_GRAINED_REMOTE_ATOMICS)
            && (Scope::of(access).reach < Reach::System || inst.flags.contains(Flags::NO_REMOTE_MEMORY));
    let flushes_wrongly = (access.rmw, inst.ty) == (RmwOp::FAdd, Type::F32)
        && !chip.has(Features::ATOMIC_FADD_DENORMALS)
        && !inst.flags.contains(Flags::IGNORE_DENORMAL_MODE)
        && !subtarget.mode.f32_denormals.are_flushed();
    (form == Form::Lds || is_coherent && !flushes_wrongly)
        && opcode(chip, Some(access.rmw), inst.ty, form, is_used).is_some()
}

/// Whether it is a flat update of 64 bits that may reach the stack, where the hardware does not do those.
#[inline]
pub fn may_miss_stack(inst: &Inst) -> bool {
    matches!(inst.op, Op::AtomicRmw | Op::CmpXchg)
        && inst.access().address_space == space::FLAT
        && inst.ty.total_bits() == 64
        && !inst.flags.contains(Flags::NOT_PRIVATE)
}
