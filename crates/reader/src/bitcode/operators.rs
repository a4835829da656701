//! The numbers of operators, predicates and flags, which instructions and constant expressions share.

use lowr_ir::{Flags, FloatCond, IntCond, Op};

use super::{look_up, undefined};
use crate::Result;
use crate::llvm::{Cast, Operation, TypeId};

/// What the field of flags means for an operator.
#[derive(Clone, Copy)]
pub enum FlagKind {
    None,
    Wrap,
    One(Flags),
    FastMath,
}

impl FlagKind {
    #[inline(always)]
    pub fn decode(self, field: u64) -> Flags {
        const ALL_FAST: u64 = 0x7f;
        match self {
            _ if field == 0 => Flags::empty(),
            Self::None => Flags::empty(),
            Self::Wrap => Flags::from_bits_retain(field as u16) & (Flags::NUW | Flags::NSW),
            Self::One(flag) => Flags::from_bits_retain(flag.bits() * (field as u16 & 1)),
            // The lowest bit is the old "unsafe algebra", and `reassoc` is the highest. The rest are as in `Flags`.
            Self::FastMath if field & 1 != 0 => Flags::from_bits_retain(ALL_FAST as u16),
            Self::FastMath => Flags::from_bits_retain((field & ALL_FAST | field >> 7 & 1) as u16),
        }
    }
}

#[inline(always)]
pub fn binary(number: u64, is_float: bool) -> Result<(Operation, FlagKind)> {
    const EXACT: FlagKind = FlagKind::One(Flags::EXACT);
    const INTEGER: &[(Op, FlagKind)] = &[
        (Op::Add, FlagKind::Wrap),
        (Op::Sub, FlagKind::Wrap),
        (Op::Mul, FlagKind::Wrap),
        (Op::UDiv, EXACT),
        (Op::SDiv, EXACT),
        (Op::URem, FlagKind::None),
        (Op::SRem, FlagKind::None),
        (Op::Shl, FlagKind::Wrap),
        (Op::LShr, EXACT),
        (Op::AShr, EXACT),
        (Op::And, FlagKind::None),
        (Op::Or, FlagKind::One(Flags::DISJOINT)),
        (Op::Xor, FlagKind::None),
    ];
    let (op, flags) = match *look_up(INTEGER, number, "binary operator")? {
        (Op::Add, _) if is_float => (Op::FAdd, FlagKind::FastMath),
        (Op::Sub, _) if is_float => (Op::FSub, FlagKind::FastMath),
        (Op::Mul, _) if is_float => (Op::FMul, FlagKind::FastMath),
        (Op::SDiv, _) if is_float => (Op::FDiv, FlagKind::FastMath),
        (Op::SRem, _) if is_float => (Op::FRem, FlagKind::FastMath),
        integer => integer,
    };
    Ok((Operation::Binary(op), flags))
}

pub fn unary(number: u64) -> Result<Operation> {
    look_up(&[Operation::FNeg], number, "unary operator").copied()
}

#[inline(always)]
pub fn cast(number: u64, to: TypeId) -> Result<(Operation, FlagKind)> {
    const NON_NEGATIVE: FlagKind = FlagKind::One(Flags::NON_NEGATIVE);
    const CASTS: &[(Cast, FlagKind)] = &[
        (Cast::Trunc, FlagKind::Wrap),
        (Cast::ZExt, NON_NEGATIVE),
        (Cast::SExt, FlagKind::None),
        (Cast::FpToUi, FlagKind::None),
        (Cast::FpToSi, FlagKind::None),
        (Cast::UiToFp, NON_NEGATIVE),
        (Cast::SiToFp, FlagKind::None),
        (Cast::FpTrunc, FlagKind::FastMath),
        (Cast::FpExt, FlagKind::FastMath),
        (Cast::PtrToInt, FlagKind::None),
        (Cast::IntToPtr, FlagKind::None),
        (Cast::Bitcast, FlagKind::None),
        (Cast::AddressSpace, FlagKind::None),
        (Cast::PtrToInt, FlagKind::None),
    ];
    look_up(CASTS, number, "cast").map(|&(cast, flags)| (Operation::Cast(cast, to), flags))
}

#[inline(always)]
pub fn comparison(predicate: u64) -> Result<Operation> {
    match predicate {
        0..16 => Ok(Operation::FCmp(FloatCond::from_byte(predicate as u8))),
        32..42 => Ok(Operation::ICmp(IntCond::from_byte(predicate as u8 - 32))),
        _ => Err(undefined("predicate", predicate)),
    }
}

/// The bits of the field are `inbounds`, `nusw` and `nuw`.
#[inline(always)]
pub fn address_flags(field: u64) -> Flags {
    let mut flags = Flags::empty();
    flags.set(Flags::NSW, field & 3 != 0);
    flags.set(Flags::NUW, field & 4 != 0);
    flags
}

/// The logarithm of an alignment, which the field holds plus one if it is stated.
#[inline(always)]
pub fn align(field: u64) -> Result<Option<u8>> {
    if field <= 33 { Ok((field as u8).checked_sub(1)) } else { Err(undefined("alignment", field)) }
}
