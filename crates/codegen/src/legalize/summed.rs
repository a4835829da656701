//! Finds the vector sums of which only the total of the lanes is ever used, such as the accumulators of a loop.
//! Their terms may move between lanes.

use lowr_ir::{Block, Function, Op, Value};

use crate::analysis::refill;
use crate::group::by_key;

/// Few functions ask, so it is computed on demand.
#[derive(Default)]
pub struct Summed {
    is_summed: Vec<bool>,
    /// Values whose lanes have turned out to matter, and whose operands have not been told.
    pending: Vec<Value>,
    /// For each parameter, its arguments.
    starts: Vec<u32>,
    arguments: Vec<u32>,
}

impl Summed {
    pub fn forget(&mut self) {
        self.is_summed.clear();
    }

    pub fn contains(&mut self, function: &Function, order: &[Block], value: Value) -> bool {
        if self.is_summed.is_empty() {
            self.compute(function, order);
        }
        self.is_summed[value.index()]
    }

    #[cold]
    fn compute(&mut self, function: &Function, order: &[Block]) {
        let is_total = |inst: &lowr_ir::Inst| inst.op == Op::Reduce && inst.reduction() == Op::Add;
        let has_total = function.insts.iter().any(is_total);
        refill(&mut self.is_summed, function.insts.len(), has_total);
        if !has_total {
            return;
        }
        let edges = order.iter().flat_map(|&block| function.edges_of(block));
        let passed = edges.flat_map(|edge| function.params(edge.target).zip(function.edge_args(edge)));
        let passed: Vec<(u32, u32)> = passed.map(|(param, argument)| (param.0, argument.0)).collect();
        by_key(passed.iter().copied(), function.insts.len(), &mut self.starts, &mut self.arguments);

        for inst in order.iter().flat_map(|&block| function.values(block)).map(|value| &function[value]) {
            if inst.op != Op::Add && !is_total(inst) {
                self.pending.extend(function.operands(inst).iter().filter(|&&each| function.ty(each).is_vector()));
            }
        }
        while let Some(value) = self.pending.pop() {
            if std::mem::take(&mut self.is_summed[value.index()]) {
                let inst = &function[value];
                let passed =
                    &self.arguments[self.starts[value.index()] as usize..self.starts[value.index() + 1] as usize];
                self.pending.extend(passed.iter().copied().map(Value));
                self.pending.extend(if inst.op == Op::Add { &inst.args[..2] } else { &[] });
            }
        }
    }
}
