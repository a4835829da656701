//! What the AMDGPU selector takes, and how everything else gets there. `docs/amdgpu-numbers.md` has the accuracies.

mod atomic;
mod divide;
mod float;
mod integer;
mod memory;
mod reduce;
mod vector;

use std::ops::{Deref, DerefMut};

use lowr_codegen::legalize::Size::{Filling, NextMultipleOf};
use lowr_codegen::legalize::{FLOAT, INT, Rewriter, Rules, VECTOR, one_of};
use lowr_ir::{Inst, Type, Value};

use crate::abi::space;
use crate::features::{Chip, Features};
use crate::subtarget::{FloatMode, Subtarget};

/// The bits of the largest tuple of registers.
const TUPLE_BITS: u32 = 1024;

pub fn rules(subtarget: &Subtarget) -> Rules {
    let processor = Processor { chip: subtarget.chip, mode: subtarget.mode };
    Rules::new(Type::I64, |rules| {
        rules.has_library = false;
        (rules.stack_space, rules.stack_pointer) = (space::PRIVATE, Type::I32);
        rules.register_words = TUPLE_BITS / 32;
        rules.marked_split = one_of(&[]);
        values(rules);
        vector::describe(rules, processor);
        integer::describe(rules, processor);
        float::describe(rules, processor);
        memory::describe(rules);
        atomic::describe(rules, *subtarget);
        reduce::describe(rules, &subtarget.chip);
    })
}

fn values(rules: &mut Rules) {
    rules
        .values()
        .legal(one_of(&[Type::I32, Type::I64, Type::I1, Type::I16, Type::I8]))
        .legal(FLOAT.bits(16, 64))
        .bitcast_to_int(FLOAT)
        .widen_scalar(INT.not_a_multiple_of(32), NextMultipleOf(32))
        .narrow_scalar(INT, 32)
        .scalarize(VECTOR.lanes(1, 1))
        .scalarize(VECTOR.of_irregular_width())
        .scalarize(VECTOR.narrower_than(16))
        .scalarize(VECTOR.wider_than(64))
        .fewer_lanes(VECTOR.larger_than(TUPLE_BITS), Filling(TUPLE_BITS))
        .more_lanes(VECTOR.bits(16, 16), NextMultipleOf(2))
        .legal(VECTOR);
}

/// All that the rules depend on.
#[derive(Clone, Copy)]
struct Processor {
    chip: Chip,
    mode: FloatMode,
}

impl Processor {
    fn has(self, features: Features) -> bool {
        self.chip.has(features)
    }

    /// A custom rule whose expansion knows the processor.
    fn expands(
        self,
        expand: fn(&mut Expander, &Inst) -> Option<Value>,
    ) -> impl Fn(&mut Rewriter, &Inst) -> Option<Value> + Send + Sync + 'static {
        move |rewriter, inst| expand(&mut Expander { rewriter, chip: self.chip, mode: self.mode }, inst)
    }
}

struct Expander<'a, 'b> {
    rewriter: &'a mut Rewriter<'b>,
    chip: Chip,
    mode: FloatMode,
}

impl<'b> Deref for Expander<'_, 'b> {
    type Target = Rewriter<'b>;

    fn deref(&self) -> &Self::Target {
        self.rewriter
    }
}

impl DerefMut for Expander<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.rewriter
    }
}

impl Expander<'_, '_> {
    fn low(&mut self, pair: Value) -> Value {
        self.words(pair, Type::I32)[0]
    }

    fn high(&mut self, pair: Value) -> Value {
        self.words(pair, Type::I32)[1]
    }

    fn pair(&mut self, low: Value, high: Value) -> Value {
        self.join_words(&[low, high])
    }
}
