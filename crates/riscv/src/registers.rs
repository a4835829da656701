//! The registers: x0 to x31 are 0 to 31, f0 to f31 follow, and then v0 to v31.

use lowr_codegen::mir::{Class, ClassInfo, Reg, RegSet};

pub const ZERO: Reg = Reg(0);
pub const RA: Reg = Reg(1);
pub const SP: Reg = Reg(2);
pub const TP: Reg = Reg(4);
pub const T0: Reg = Reg(5);
/// t1. The allocator never gets it: it serves large offsets, long jumps and the insides of pseudo-instructions.
pub const SCRATCH: Reg = Reg(6);
pub const T2: Reg = Reg(7);
pub const FP: Reg = Reg(8);
/// s1 addresses the slots of a frame that is both realigned and of dynamic size.
pub const BASE_POINTER: Reg = Reg(9);
pub const A0: Reg = Reg(10);
pub const T3: Reg = Reg(28);
pub const F0: Reg = Reg(32);
pub const FA0: Reg = Reg(42);
pub const V0: Reg = Reg(64);

/// Those that the allocator may get.
pub const GENERAL: RegSet = RegSet(RegSet::run(Reg(5), 27).0 & !RegSet::of(&[SCRATCH]).0);
pub const FLOAT: RegSet = RegSet::run(F0, 32);
pub const VECTOR: RegSet = RegSet::run(V0, 32);
pub const ALL: RegSet = RegSet(GENERAL.0 | FLOAT.0 | VECTOR.0);

/// Those that the base E lacks.
pub const UPPER_GENERAL: RegSet = RegSet::run(Reg(16), 16);
pub const SAVED_GENERAL: RegSet = RegSet(RegSet::run(FP, 2).0 | RegSet::run(Reg(18), 10).0);
pub const SAVED_FLOAT: RegSet = RegSet(SAVED_GENERAL.0 << 32);
/// Those that the vector calling convention keeps: v1 to v7, and v24 to v31.
pub const SAVED_VECTOR: RegSet = RegSet(0xff00_00fe << V0.0);
/// Those that every compressed instruction can name.
pub const COMPACT: RegSet = RegSet(RegSet::run(FP, 8).0 | RegSet::run(Reg(40), 8).0);

pub const GENERAL_BANK: u8 = 0;
pub const FLOAT_BANK: u8 = 1;
pub const VECTOR_BANK: u8 = 2;

/// A subtarget uses one class of each bank: copies and spills move whole registers.
pub const GENERAL_32: Class = Class(0);
pub const GENERAL_64: Class = Class(1);
pub const FLOAT_32: Class = Class(2);
pub const FLOAT_64: Class = Class(3);
/// Only a mask may lie in v0.
pub const MASK: Class = Class(4);
/// The groups of 2, 4 and 8 registers follow.
pub const VECTOR_1: Class = Class(5);

const fn group(width: u8, starts: u32) -> ClassInfo {
    ClassInfo { bank: VECTOR_BANK, size_log2: 3, is_scalable: true, width, starts: RegSet((starts as u128) << V0.0) }
}

pub const CLASSES: &[ClassInfo] = &[
    ClassInfo::single(GENERAL_BANK, 2),
    ClassInfo::single(GENERAL_BANK, 3),
    ClassInfo::single(FLOAT_BANK, 2),
    ClassInfo::single(FLOAT_BANK, 3),
    group(1, 0xffff_ffff),
    group(1, 0xffff_fffe),
    group(2, 0x5555_5554),
    group(4, 0x1111_1110),
    group(8, 0x0101_0100),
];

#[rustfmt::skip]
const NAMES: [&str; 96] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5",
    "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
    "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1", "fa2", "fa3", "fa4", "fa5",
    "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
    "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15",
    "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31",
];

pub fn name(reg: Reg) -> &'static str {
    NAMES[reg.index()]
}

/// The register with this ABI name or number, such as `a0` or `x10`.
pub fn parse(name: &str) -> Option<Reg> {
    let numbered = |(letter, first): (char, Reg)| {
        let number: u8 = name.strip_prefix(letter).filter(|digits| !digits.starts_with('+'))?.parse().ok()?;
        (number < 32).then(|| Reg(first.0 + number))
    };
    let listed = NAMES.iter().position(|&known| known == name).map(|index| Reg(index as u8));
    listed.or((name == "fp").then_some(FP)).or_else(|| [('x', ZERO), ('f', F0)].into_iter().find_map(numbered))
}

pub fn dwarf_number(reg: Reg) -> u16 {
    u16::from(reg.0) + if VECTOR.contains(reg) { 32 } else { 0 }
}
