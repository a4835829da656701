//! Short sequences that make a constant in one register, and the constants of `fli`.

use lowr_codegen::mir::Reg;
use smallvec::{SmallVec, smallvec};

use super::{Inst, Opcode};
use crate::features::Features;
use crate::registers::ZERO;

/// Each instruction reads the result of the one before it, and the first reads zero.
pub type Sequence = SmallVec<[(Opcode, i32); 8]>;

#[inline]
pub fn is_i12(value: i64) -> bool {
    (-2048..2048).contains(&value)
}

/// The low twelve bits, as an instruction extends them.
#[inline]
pub fn low_part(value: i64) -> i32 {
    (value << 52 >> 52) as i32
}

/// The operand of the `lui` or `auipc` to which the low part is added.
#[inline]
pub fn high_part(value: i64) -> i32 {
    (value.wrapping_add(0x800) >> 12) as i32 & 0xfffff
}

/// On RV32, `value` is sign-extended from 32 bits.
#[inline]
pub fn sequence(value: i64, features: Features) -> Sequence {
    if is_i12(value) {
        return smallvec![(Opcode::ADDI, value as i32)];
    }
    let mut best = by_parts(value, features);
    if best.len() > 2 {
        shorten(&mut best, value, features);
    }
    best
}

pub fn load_sequence(reg: Reg, value: i64, features: Features) -> impl Iterator<Item = Inst> {
    sequence(value, features).into_iter().enumerate().map(move |(index, (opcode, imm))| match opcode {
        Opcode::LUI => Inst::new(opcode, [reg], imm),
        _ => Inst::new(opcode, [reg, if index == 0 { ZERO } else { reg }], imm),
    })
}

/// Makes the upper bits, shifts them into place, and adds the low twelve.
fn by_parts(value: i64, features: Features) -> Sequence {
    let (low, is_word) = (low_part(value), i32::try_from(value).is_ok());
    let upper = value.wrapping_sub(low.into());
    let mut sequence = match () {
        _ if upper == 0 => return smallvec![(Opcode::ADDI, low)],
        _ if features.contains(Features::ZBS) && value.count_ones() == 1 && (!is_word || low != 0) => {
            return smallvec![(Opcode::BSETI, value.trailing_zeros() as i32)];
        }
        _ if is_word || i32::try_from(upper).is_ok() => smallvec![(Opcode::LUI, high_part(value))],
        _ => shifted(upper, features),
    };
    let wraps = is_word && i32::try_from(upper).is_err() && features.xlen() == 64;
    sequence.extend((low != 0).then_some((if wraps { Opcode::ADDIW } else { Opcode::ADDI }, low)));
    sequence
}

/// `value` has at least twelve trailing zeros, of which `lui` may supply twelve.
fn shifted(value: i64, features: Features) -> Sequence {
    let zeros = value.trailing_zeros();
    let keeps_zeros = !is_i12(value >> zeros) && u32::try_from((value >> (zeros - 12)).unsigned_abs()).is_ok();
    let shift = match i32::try_from(value >> (zeros - 12)) {
        Ok(_) if keeps_zeros => zeros - 12,
        Err(_) if keeps_zeros && value > 0 && features.contains(Features::ZBA) => {
            return smallvec![(Opcode::LUI, (value >> zeros) as i32), (Opcode::SLLI_UW, zeros as i32 - 12)];
        }
        _ => zeros,
    };
    let mut sequence = by_parts(value >> shift, features);
    sequence.push((Opcode::SLLI, shift as i32));
    sequence
}

/// Tries to reach `value` by one more instruction from a simpler constant.
fn shorten(best: &mut Sequence, value: i64, features: Features) {
    let mut consider = |start: i64, opcode: Opcode, imm: u32| {
        let mut sequence = by_parts(start, features);
        sequence.push((opcode, imm as i32));
        if sequence.len() < best.len() {
            *best = sequence;
        }
    };
    let (leading, trailing) = (value.leading_zeros(), value.trailing_zeros());
    consider(value >> trailing, Opcode::SLLI, trailing);
    consider(value << leading, Opcode::SRLI, leading);
    consider(!(!value << leading), Opcode::SRLI, leading);
    consider(!value, Opcode::XORI, u32::MAX);
    if features.contains(Features::ZBA) && leading == 32 {
        consider(i64::from(value as i32), Opcode::SLLI_UW, 0);
    }
    let strays = value ^ i64::from(value as i32);
    if features.contains(Features::ZBS) && strays.count_ones() == 1 {
        consider(value ^ strays, Opcode::BINVI, strays.trailing_zeros());
    }
}

/// The constants of `fli` by index. Index 1 is the least normal number of the format, and 31 is the canonical NaN.
#[rustfmt::skip]
pub const FLOATS: [f64; 32] = [
    -1.0, f64::NAN, 1.0 / 65536.0, 1.0 / 32768.0, 1.0 / 256.0, 1.0 / 128.0, 0.0625, 0.125, 0.25, 0.3125, 0.375, 0.4375,
    0.5, 0.625, 0.75, 0.875, 1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 8.0, 16.0, 128.0, 256.0, 32768.0, 65536.0,
    f64::INFINITY, f64::NAN,
];

pub fn float_name(index: usize) -> String {
    match index {
        1 => "min".into(),
        30 => "inf".into(),
        31 => "nan".into(),
        _ => format!("{:?}", FLOATS[index]),
    }
}
