//! The ordered rules of one subtarget.

use std::panic::Location;
use std::sync::atomic::{AtomicU32, Ordering};

use lowr_ir::{Inst, Op, Type, Value};

use super::{ANY, Condition, Size, Types, When, shared};
use crate::legalize::Rewriter;

type Expansion = dyn Fn(&mut Rewriter, &Inst) -> Option<Value> + Send + Sync;

pub(in crate::legalize) enum Action {
    Legal,
    WidenScalar(Size),
    NarrowScalar(u32),
    MoreLanes(Size),
    FewerLanes(Size),
    Scalarize,
    Bitcast(Option<Type>),
    PromoteFloat(Type),
    Lower,
    Libcall,
    Custom(Box<Expansion>),
    FitRegisters,
}

pub(in crate::legalize) struct Rule {
    pub when: When,
    pub action: Action,
    pub location: &'static Location<'static>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct OpSet([u64; Op::ALL.len().div_ceil(64)]);

impl OpSet {
    #[inline]
    pub fn contains(&self, op: Op) -> bool {
        self.0[op as usize / 64] >> (op as usize % 64) & 1 != 0
    }
}

/// How `MemCopy`, `MemMove` and `MemSet` of a constant length become loads and stores.
#[derive(Clone, Copy, Debug)]
pub struct MemoryMoves {
    /// Integers and vectors of `i8`, from the largest down to `i8`.
    pub types: &'static [Type],
    /// Whether a move may be misaligned.
    pub misaligned: bool,
    /// Whether a misaligned move that overlaps another is better than several small ones.
    pub overlapping: bool,
    /// The most moves of a copy. A `MemSet` may have twice as many, and code that should be small half.
    pub limit: usize,
}

/// Which of a target's `Op::Intrinsic`s become other operations, and how, given their operands.
#[derive(Clone, Copy)]
pub struct IntrinsicExpansion {
    pub applies: fn(u64) -> bool,
    pub expand: fn(&mut Rewriter, &Inst, &[Value]) -> Value,
}

/// For each operation the first rule applies whose condition holds and whose expansion does not decline.
pub struct Rules {
    pub(super) ops: Vec<OpSet>,
    pub(in crate::legalize) list: Vec<Rule>,
    /// Tells apart the rule sets whose answers share a table.
    pub(super) id: u32,
    pub pointer: Type,
    /// The address space of stack slots, and the type of their addresses.
    pub stack_space: u32,
    pub stack_pointer: Type,
    /// Without this, no `libcall` rule applies, and memory is moved in loops.
    pub has_library: bool,
    /// Integers of up to so many words are multiplied, shifted and divided without a stack slot.
    pub register_words: u32,
    /// The type for which the C library's functions end in `l`.
    pub long_double: Type,
    /// The types whose parts are marked `ParamFlags::SPLIT` in a signature.
    pub marked_split: Types,
    /// A sole result whose lanes share bytes, and would take more scalar registers than this, is returned in memory.
    pub most_result_lanes: u32,
    /// The constraint of inline assembly that stands for two registers, and those for the low and the high one.
    pub register_pair: Option<[&'static str; 3]>,
    pub memory_moves: MemoryMoves,
    pub intrinsics: Option<IntrinsicExpansion>,
    /// Without this, no rule applies to a scalable vector.
    pub has_scalable_vectors: bool,
}

impl Rules {
    /// The rules that `describe` states, between those that all targets share.
    pub fn new(pointer: Type, describe: impl FnOnce(&mut Self)) -> Self {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        let mut rules = Self {
            ops: Vec::with_capacity(192),
            list: Vec::with_capacity(192),
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            pointer,
            stack_space: 0,
            stack_pointer: pointer,
            has_library: true,
            register_words: 2,
            long_double: Type::F128,
            marked_split: ANY,
            most_result_lanes: u32::MAX,
            has_scalable_vectors: false,
            register_pair: None,
            intrinsics: None,
            memory_moves: MemoryMoves {
                types: &[Type::I32, Type::I16, Type::I8],
                misaligned: false,
                overlapping: false,
                limit: 8,
            },
        };
        shared::leading(&mut rules);
        describe(&mut rules);
        shared::trailing(&mut rules);
        rules
    }

    pub(in crate::legalize) fn expansion_of(&self, intrinsic: &Inst) -> Option<IntrinsicExpansion> {
        self.intrinsics.filter(|expansion| (expansion.applies)(intrinsic.imm))
    }

    pub fn on(&mut self, ops: &[Op]) -> Sentence<'_> {
        let mut set = OpSet::default();
        ops.iter().for_each(|&op| set.0[op as usize / 64] |= 1 << (op as usize % 64));
        Sentence { rules: self, ops: set, enabled: true }
    }

    /// How values are held. The legal types are the register types.
    pub fn values(&mut self) -> Sentence<'_> {
        self.on(&[Op::Param, Op::Call])
    }

    /// How arguments and results are passed, where that differs. These rules come before those of `values`.
    pub fn arguments(&mut self) -> Sentence<'_> {
        self.on(&[Op::Call])
    }
}

/// Appends rules for some operations.
pub struct Sentence<'a> {
    rules: &'a mut Rules,
    ops: OpSet,
    enabled: bool,
}

impl Sentence<'_> {
    #[track_caller]
    fn rule(&mut self, when: impl Condition, action: Action) -> &mut Self {
        if std::mem::replace(&mut self.enabled, true) {
            self.rules.ops.push(self.ops);
            self.rules.list.push(Rule { when: when.when(), action, location: Location::caller() });
        }
        self
    }

    /// Leaves out the next rule unless the subtarget has a feature.
    pub fn provided(&mut self, has_feature: bool) -> &mut Self {
        self.enabled = has_feature;
        self
    }

    /// The selector takes the instruction. This applies to register types only.
    #[track_caller]
    pub fn legal(&mut self, when: impl Condition) -> &mut Self {
        self.rule(when, Action::Legal)
    }

    /// Computes in a wider integer, or in wider integer lanes.
    #[track_caller]
    pub fn widen_scalar(&mut self, when: impl Condition, bits: Size) -> &mut Self {
        self.rule(when, Action::WidenScalar(bits))
    }

    /// Computes word by word. This applies to multiples of `bits` only.
    #[track_caller]
    pub fn narrow_scalar(&mut self, when: impl Condition, bits: u32) -> &mut Self {
        self.rule(when, Action::NarrowScalar(bits))
    }

    #[track_caller]
    pub fn more_lanes(&mut self, when: impl Condition, lanes: Size) -> &mut Self {
        self.rule(when, Action::MoreLanes(lanes))
    }

    /// Computes piece by piece. The last piece gets more lanes if it needs them.
    #[track_caller]
    pub fn fewer_lanes(&mut self, when: impl Condition, lanes: Size) -> &mut Self {
        self.rule(when, Action::FewerLanes(lanes))
    }

    #[track_caller]
    pub fn scalarize(&mut self, when: impl Condition) -> &mut Self {
        self.rule(when, Action::Scalarize)
    }

    /// Moves the bits as another type of the same size.
    #[track_caller]
    pub fn bitcast(&mut self, when: impl Condition, to: Type) -> &mut Self {
        self.rule(when, Action::Bitcast(Some(to)))
    }

    /// Moves the bits as an integer, or as integer lanes.
    #[track_caller]
    pub fn bitcast_to_int(&mut self, when: impl Condition) -> &mut Self {
        self.rule(when, Action::Bitcast(None))
    }

    /// Computes in a wider float, with the same result.
    #[track_caller]
    pub fn promote_float(&mut self, when: impl Condition, to: Type) -> &mut Self {
        self.rule(when, Action::PromoteFloat(to))
    }

    /// Expands into other operations.
    #[track_caller]
    pub fn lower(&mut self, when: impl Condition) -> &mut Self {
        self.rule(when, Action::Lower)
    }

    #[track_caller]
    pub fn libcall(&mut self, when: impl Condition) -> &mut Self {
        self.rule(when, Action::Libcall)
    }

    /// Calls `expand`, which gives the value, `Value::NONE` for an instruction that has none, or `None` to decline.
    #[track_caller]
    pub fn custom(
        &mut self,
        when: impl Condition,
        expand: impl Fn(&mut Rewriter, &Inst) -> Option<Value> + Send + Sync + 'static,
    ) -> &mut Self {
        self.rule(when, Action::Custom(Box::new(expand)))
    }

    /// Widens, narrows, splits or pads as `Rules::values` says for the instruction's types.
    #[track_caller]
    pub fn fit_registers(&mut self, when: impl Condition) -> &mut Self {
        self.rule(when, Action::FitRegisters)
    }
}
