//! The registers and classes that the allocator sees. They are numbered as in `isa`.

use lowr_codegen::mir::{Class, ClassInfo, Reg, RegSet};
use lowr_ir::Type;

use crate::isa;

macro_rules! registers {
    ($($name:ident)*) => { $(pub const $name: Reg = Reg(isa::Reg::$name.0);)* };
}

registers!(RAX RCX RDX RBX RSP RBP RSI RDI R8 R9 R10 R11 R12 R13 R14 R15 XMM0);

pub const fn xmm(number: u8) -> Reg {
    Reg(XMM0.0 + number)
}

#[inline]
pub const fn physical(reg: Reg) -> isa::Reg {
    isa::Reg(reg.0)
}

pub const GENERAL: RegSet = RegSet(RegSet::run(RAX, 16).0 & !RegSet::of(&[RSP]).0);
pub const VECTOR: RegSet = RegSet::run(XMM0, 16);
/// Only EVEX can name these.
pub const HIGH_VECTOR: RegSet = RegSet::run(xmm(16), 16);
/// Without k0, which cannot mask an instruction.
pub const MASKS: RegSet = RegSet::run(Reg(isa::Reg::K0.0 + 1), 7);
pub const ALL: RegSet = RegSet(GENERAL.0 | VECTOR.0 | HIGH_VECTOR.0 | MASKS.0);
/// Addresses the slots of a frame that is both realigned and of dynamic size.
pub const BASE_POINTER: Reg = RBX;

/// Copying or reloading it clears the upper half.
pub const GENERAL_32: Class = Class(0);
pub const GENERAL_64: Class = Class(1);
pub const VECTOR_32: Class = Class(2);
pub const VECTOR_64: Class = Class(3);
pub const VECTOR_128: Class = Class(4);
pub const VECTOR_256: Class = Class(5);
pub const VECTOR_512: Class = Class(6);
pub const MASK_16: Class = Class(7);
pub const MASK_64: Class = Class(8);

pub const GENERAL_BANK: u8 = 0;
pub const VECTOR_BANK: u8 = 1;
pub const MASK_BANK: u8 = 2;

pub const CLASSES: &[ClassInfo] = &[
    ClassInfo::single(GENERAL_BANK, 2),
    ClassInfo::single(GENERAL_BANK, 3),
    ClassInfo::single(VECTOR_BANK, 2),
    ClassInfo::single(VECTOR_BANK, 3),
    ClassInfo::single(VECTOR_BANK, 4),
    ClassInfo::single(VECTOR_BANK, 5),
    ClassInfo::single(VECTOR_BANK, 6),
    ClassInfo::single(MASK_BANK, 1),
    ClassInfo::single(MASK_BANK, 3),
];

/// Whether values of the class reach into the upper part of a vector register.
#[inline]
pub fn is_long(class: Class) -> bool {
    class == VECTOR_256 || class == VECTOR_512
}

#[inline]
pub fn general_class(bytes: u8) -> Class {
    if bytes > 4 { GENERAL_64 } else { GENERAL_32 }
}

#[inline]
pub fn vector_class(bytes: u8) -> Class {
    match bytes {
        ..=4 => VECTOR_32,
        5..=8 => VECTOR_64,
        9..=16 => VECTOR_128,
        17..=32 => VECTOR_256,
        _ => VECTOR_512,
    }
}

/// Between operations, even an x87 number is held in a vector register.
#[inline]
pub fn class_of(ty: Type) -> Class {
    if ty.is_scalar_int() {
        general_class(ty.store_bytes() as u8)
    } else if ty.bits() == 1 {
        MASK_64
    } else {
        vector_class(ty.store_bytes() as u8)
    }
}

pub fn dwarf_number(reg: Reg) -> u16 {
    physical(reg).dwarf_number().expect("the allocator's registers have numbers")
}
