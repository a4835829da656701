//! Every row is encoded, printed and read back with random operands.

use fastrand::Rng;
use lowr_codegen::emit::Stream;
use lowr_codegen::emit::buffer::Buffer;
use lowr_output::{Code, Names};
use lowr_riscv::features::Features;
use lowr_riscv::isa::{Emitter, Inst, Kind, Opcode, Operand};

use crate::{EXTENSIONS, assert_same, by_llvm, by_lowr, features};

/// Favours what the compressed forms take. Vector groups are aligned and apart, as some instructions demand.
fn argument(opcode: Opcode, operand: Operand, inst: &Inst, position: usize, xlen: u32, rng: &mut Rng) -> i32 {
    let mut register = || match rng.u8(..8) {
        0 => rng.i32(0..3),
        1..4 if position != 0 => inst.args[0] % 32,
        1..7 => rng.i32(8..16),
        _ => rng.i32(0..32),
    };
    match operand.kind {
        Kind::General | Kind::Base => register(),
        Kind::Float => 32 + register(),
        Kind::Vector => 64 + 8 + 8 * (position as i32 % 3),
        Kind::Rounding => [0, 1, 2, 3, 4, 7][rng.usize(..6)],
        Kind::VectorType => rng.i32(0..4) << 6 | rng.i32(0..4) << 3 | rng.i32(0..4),
        Kind::Accesses => rng.i32(1..16),
        Kind::Carry => 0,
        // These take fewer values than their fields hold.
        _ if opcode.row().name.starts_with("prefetch") => 32 * rng.i32(-64..64),
        _ if opcode.row().name == "aes64ks1i" => rng.i32(0..11),
        _ => loop {
            let number = match rng.u8(..4) {
                0 => [0, 1, -1, 255, 0xfffe3][rng.usize(..5)],
                _ => (rng.i32(..) >> rng.u32(10..32)) << rng.u32(..5),
            };
            if operand.holds(number.into(), xlen) {
                break number;
            }
        },
    }
}

fn write(features: Features, insts: &[Inst], names: Option<&Names>) -> Vec<u8> {
    let (mut buffer, mut code) = (Buffer::default(), Code::default());
    let mut out = Emitter::new(Stream::new(&mut buffer, &mut code, names, 0), features);
    insts.iter().for_each(|inst| out.inst(inst));
    out.finish();
    code.bytes
}

fn check(features: Features, wanted: impl Fn(Opcode) -> bool, trials: usize) {
    let (mut rng, mut insts) = (Rng::with_seed(1), Vec::new());
    for opcode in Opcode::all().filter(|&opcode| wanted(opcode) && [0, features.xlen()].contains(&opcode.row().xlen)) {
        assert!(opcode.row().is_available(features), "{opcode:?} is left out");
        for _ in 0..trials {
            let mut inst = Inst::new(opcode, [], 0);
            for (position, &operand) in opcode.row().operands.iter().enumerate() {
                inst.args[position] = argument(opcode, operand, &inst, position, features.xlen(), &mut rng);
            }
            insts.push(inst);
        }
    }
    let module = lowr_ir::Module::default();
    let (code, text) = (write(features, &insts, None), write(features, &insts, Some(&Names::new(&module))));
    assert_same(&text, &code, &by_llvm(features, &text));
    assert_same(&text, &by_lowr(features, &text), &code);
}

#[test]
fn every_row_agrees_with_llvm_mc() {
    check(features(64, EXTENSIONS), |_| true, 8);
    // RV32 has no indices of 64 bits.
    check(features(32, EXTENSIONS), |opcode| !opcode.row().name.ends_with("ei64.v"), 8);
}

/// Branches are compressed when their labels are placed. llvm-mc does not see a `zext.h` in a `pack`.
#[test]
fn compression_agrees_with_llvm_mc() {
    let is_fixed = |opcode: Opcode| {
        let is_far = |operand: &Operand| {
            matches!(
                operand.kind,
                Kind::BranchOffset | Kind::JumpOffset | Kind::Vector | Kind::Rounding | Kind::Ordering
            )
        };
        !opcode.row().operands.iter().any(is_far) && !matches!(opcode, Opcode::PACK | Opcode::PACKW)
    };
    for (xlen, more) in [(32, "c"), (64, "c"), (32, "zcb"), (64, "zcb")] {
        check(features(xlen, &format!("{EXTENSIONS},{more}")), is_fixed, 100);
    }
}
