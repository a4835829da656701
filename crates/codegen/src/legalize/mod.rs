//! Rewrites a function into the operations and types that a target can select. `docs/legalizer.md` is the guide.

mod abi;
mod bitcast;
mod constant;
mod control;
mod explain;
mod libcall;
mod memory;
mod policy;
mod rebuild;
mod resize;
mod rewriter;
mod sample;
mod scalar;
mod summed;
mod vector;

use std::ops::Range;

use lowr_ir::{Block, Function, FunctionFlags, Inst, Op, Signature, Traits, Value};

pub use explain::{explain, fired_rules};
pub use memory::{Place, update_in_loop, updated};
pub use policy::*;
pub use resize::High;
pub use rewriter::{Operand, Rewriter, Values};
pub use sample::Sample;
pub use scalar::{Format, saturate_in_word};
pub use vector::{Lane, access_each_lane, most_lanes, move_as_data, move_by_index, reinterpret_parts, resize_in_steps};

use crate::analysis::refill;
use crate::{Context, Error};

/// What the function asks of the expansions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Preferences {
    pub small_code: bool,
    /// Small code, even if it is much slower.
    pub smallest_code: bool,
    /// No vector register may be used that the source does not ask for.
    pub no_implicit_vectors: bool,
    /// The function may test the floating-point exceptions, so integers must not be computed as floats.
    pub strict_floats: bool,
}

impl Preferences {
    pub fn of(context: &Context, function: &Function) -> Self {
        let flags = context.attributes(function).flags;
        Self {
            small_code: context.prefers_size(function),
            smallest_code: context.minimizes_size(function),
            no_implicit_vectors: flags.contains(FunctionFlags::NO_IMPLICIT_FLOAT),
            strict_floats: flags.contains(FunctionFlags::STRICT_FLOAT),
        }
    }
}

/// How much a run changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Unchanged,
    /// The blocks and edges have their old numbers, so an analysis of them still holds.
    SameBlocks,
    NewBlocks,
}

/// The buffers of the stage.
#[derive(Default)]
pub struct Legalizer {
    source: Function,
    /// The new value for each of `source`.
    map: Vec<Value>,
    uses: Uses,
    summed: summed::Summed,
    state: rewriter::State,
}

impl Legalizer {
    /// `order` lists the reachable blocks, each after its dominators.
    pub fn run(
        &mut self,
        rules: &Rules,
        function: &mut Function,
        order: &[Block],
        preferences: Preferences,
    ) -> Result<Outcome, Error> {
        self.uses.0.clear();
        self.state.table.shortcuts.keep_to(rules);
        let mut check = Check { rules, table: &mut self.state.table, uses: &mut self.uses, order };
        let is_legal =
            check.signature(function, &function.signature) && order.iter().all(|&block| check.block(function, block));
        if is_legal {
            return Ok(Outcome::Unchanged);
        }
        self.rebuild(rules, function, order, preferences)?;
        Ok(if function.blocks.len() == self.source.blocks.len() { Outcome::SameBlocks } else { Outcome::NewBlocks })
    }
}

/// Which values are used, other than by unused insertions. Few functions ask, so it is computed on demand.
#[derive(Default)]
struct Uses(Vec<bool>);

impl Uses {
    #[cold]
    fn is_used(&mut self, function: &Function, order: &[Block], value: Value) -> bool {
        if self.0.is_empty() {
            refill(&mut self.0, function.insts.len(), false);
            for &block in order.iter().rev() {
                let arguments = function.edges_of(block).iter().flat_map(|edge| function.edge_args(edge));
                arguments.for_each(|used| self.0[used.index()] = true);
                for user in function.values(block).rev() {
                    if self.0[user.index()] || function[user].op != Op::Insert {
                        function.operands(&function[user]).iter().for_each(|used| self.0[used.index()] = true);
                    }
                }
            }
        }
        self.0[value.index()]
    }
}

/// Tells whether something can stay as it is.
struct Check<'a> {
    rules: &'a Rules,
    table: &'a mut Table,
    uses: &'a mut Uses,
    order: &'a [Block],
}

impl Check<'_> {
    #[inline]
    fn signature(&mut self, pools: &Function, signature: &Signature) -> bool {
        let mut all = pools.abi_params(signature.params).iter().chain(pools.abi_params(signature.results));
        all.all(|param| self.table.is_passed_whole(self.rules, param.ty))
    }

    #[inline]
    fn block(&mut self, function: &Function, block: Block) -> bool {
        let (insts, Range { mut start, end }) = (&function.insts[..], function[block].insts.range());
        loop {
            let is_common = |inst| self.table.shortcuts.contains(Shortcuts::key(inst, insts));
            let Some(skipped) = insts[start..end].iter().position(|inst| !is_common(inst)) else { return true };
            start += skipped + 1;
            if !self.by_rules(function, function, Value::new(start - 1), Shortcuts::key(&insts[start - 1], insts)) {
                return false;
            }
        }
    }

    #[inline(always)]
    fn inst(&mut self, code: &Function, pools: &Function, value: Value) -> bool {
        let inst = &code[value];
        let key = Shortcuts::key(inst, &code.insts);
        self.table.shortcuts.contains(key) || self.by_rules(code, pools, value, key)
    }

    #[inline(never)]
    fn by_rules(&mut self, code: &Function, pools: &Function, value: Value, key: u64) -> bool {
        let inst = &code[value];
        if inst.op.has(Traits::LIST) {
            return self.list(code, pools, inst);
        }
        let mut query = Query::new(inst, |operand| &code[operand]);
        if inst.op == Op::AtomicRmw && !self.uses.is_used(code, self.order, value) {
            query.facts |= Facts::UNUSED;
        }
        if inst.op.is_floating() {
            self.table.shortcuts.insert(key);
            return true;
        }
        self.table.is_legal(self.rules, &query, key)
    }

    fn list(&mut self, code: &Function, pools: &Function, inst: &Inst) -> bool {
        match inst.op {
            Op::Call => self.signature(pools, pools.call_signature(inst)),
            Op::Intrinsic if self.rules.expansion_of(inst).is_some() => false,
            Op::Return => {
                code.operands(inst).iter().all(|&operand| self.table.is_passed_whole(self.rules, code.ty(operand)))
            }
            op => {
                let mut is_legal = |op, ty| self.table.layout(self.rules, op, ty) == Step::Legal;
                let results =
                    if op == Op::InlineAsm { &pools.pools.assembly[inst.imm as usize].constraints[..] } else { &[] };
                let results = results.iter().filter(|each| abi::is_direct_output(each)).map(|each| each.ty);
                is_legal(op, inst.ty)
                    && (op != Op::Intrinsic || is_legal(Op::Param, inst.ty))
                    && code
                        .operands(inst)
                        .iter()
                        .map(|&operand| code.ty(operand))
                        .chain(results)
                        .all(|ty| is_legal(Op::Param, ty))
            }
        }
    }
}
