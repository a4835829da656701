//! What the RISC-V selector takes, and how everything else gets there.

mod float;
mod integer;
mod memory;
mod vector;

use lowr_codegen::legalize::Size::{NextMultipleOf, NextPowerOfTwo};
use lowr_codegen::legalize::{FLOAT, INT, MemoryMoves, Rules, VECTOR, one_of};
use lowr_ir::Type;

use crate::features::Features;

const MOVES: &[Type] = &[Type::I64, Type::I32, Type::I16, Type::I8];

pub fn rules(features: Features) -> Rules {
    let xlen = features.xlen();
    Rules::new(Type::int(xlen), |rules| {
        let misaligned = features.contains(Features::UNALIGNED_SCALAR);
        rules.memory_moves =
            MemoryMoves { types: &MOVES[usize::from(xlen == 32)..], misaligned, overlapping: misaligned, limit: 8 };
        vector::describe(rules, features);
        rules
            .values()
            .legal(INT.bits(xlen, xlen))
            .legal(one_of(&[Type::I32, Type::I8, Type::I1, Type::I16]))
            .legal(FLOAT.bits(16, features.flen()))
            .bitcast_to_int(FLOAT)
            .widen_scalar(INT.narrower_than(xlen), NextPowerOfTwo)
            .widen_scalar(INT.not_a_multiple_of(xlen), NextMultipleOf(xlen))
            .narrow_scalar(INT, xlen)
            .scalarize(VECTOR);
        integer::describe(rules, features);
        float::describe(rules, features);
        memory::describe(rules, features);
    })
}
