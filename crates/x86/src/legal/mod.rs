//! What the x86 selector takes, and how everything else gets there.

mod atomic;
mod scalar;
mod variadic;
mod vector;

use lowr_codegen::legalize::{MemoryMoves, Rules, one_of};
use lowr_ir::Type;

use crate::features::Features;

const MOVES: &[Type] = &[Type::I8.vector(32), Type::I8.vector(16), Type::I64, Type::I32, Type::I16, Type::I8];

pub fn rules(features: Features) -> Rules {
    Rules::new(Type::I64, |rules| {
        rules.long_double = Type::F80;
        // The parts of any other type are passed one by one, as if they were unrelated.
        rules.register_pair = Some(["A", "{ax}", "{dx}"]);
        rules.marked_split = one_of(&[Type::I128]);
        rules.memory_moves = MemoryMoves {
            types: &MOVES[[Features::AVX2, Features::SSE2].iter().filter(|&&each| !features.contains(each)).count()..],
            misaligned: true,
            overlapping: true,
            limit: 8,
        };
        scalar::describe(rules, features);
        vector::describe(rules, features);
    })
}
