//! The sequences that make constants.

use lowr_riscv::isa::Opcode;
use lowr_riscv::isa::immediate::sequence;

use crate::{by_llvm, features};

fn step(value: i64, (opcode, imm): (Opcode, i32)) -> i64 {
    assert!(opcode.row().operands.last().unwrap().holds(imm.into(), 64), "{opcode:?} {imm}");
    match opcode {
        Opcode::LUI => (imm << 12).into(),
        Opcode::ADDI => value.wrapping_add(imm.into()),
        Opcode::ADDIW => (value as i32).wrapping_add(imm).into(),
        Opcode::XORI => value ^ i64::from(imm),
        Opcode::SLLI => value << imm,
        Opcode::SRLI => (value as u64 >> imm) as i64,
        Opcode::SLLI_UW => i64::from(value as u32) << imm,
        Opcode::BSETI => value | 1 << imm,
        Opcode::BINVI => value ^ 1 << imm,
        _ => panic!("{opcode:?} is not expected"),
    }
}

#[test]
fn sequences_are_right_and_about_as_short_as_those_of_llvm_mc() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut shaped = || {
        (rng.i64(..) >> rng.u32(..64))
            .rotate_left(rng.u32(..64) * rng.u32(..2))
            .wrapping_add(rng.i64(-2..3) << rng.u32(..13))
    };
    let values: Vec<i64> = (0..20_000)
        .map(|_| shaped())
        .chain([i64::MIN, i64::MAX, 0x7fff_ffff, 0x7fff_f800, 1 << 31, 0xffff_ffff])
        .collect();
    for features in [features(64, ""), features(64, "zba,zbs")] {
        values.iter().for_each(|&value| assert_eq!(sequence(value, features).into_iter().fold(0, step), value));
        let text: String = values.iter().map(|value| format!("li a0, {value}\n")).collect();
        let ours: usize = values.iter().map(|&value| sequence(value, features).len()).sum();
        let theirs = by_llvm(features, text.as_bytes()).len() / 4;
        assert!(100 * ours <= 105 * theirs, "{ours} instructions beside {theirs}");
    }
    for value in values.iter().map(|&value| value as i32) {
        let sequence = sequence(value.into(), features(32, "zbs"));
        assert!(sequence.iter().all(|(opcode, _)| opcode.row().xlen == 0));
        assert_eq!(sequence.into_iter().fold(0, step) as i32, value);
    }
}
