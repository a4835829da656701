//! Which values matter, how often they are used and where they lie.

use lowr_ir::{Block, Cfg, Function, Op, Value};

use crate::analysis::refill;

#[derive(Default)]
pub struct Usage {
    pub(super) counts: Vec<u32>,
    pub(super) homes: Vec<Block>,
    work: Vec<Value>,
}

impl Usage {
    pub fn compute(&mut self, function: &Function, cfg: &Cfg) {
        refill(&mut self.counts, function.insts.len(), 0);
        refill(&mut self.homes, function.insts.len(), Block::NONE);
        let (counts, work) = (&mut self.counts[..], &mut self.work);
        let mut count = |work: &mut Vec<Value>, value: Value| {
            counts[value.index()] += 1;
            if counts[value.index()] == 1 && !function[value].op.is_floating() {
                work.push(value);
            }
        };
        for &block in cfg.order() {
            let range = function[block].insts.range();
            self.homes[range.clone()].fill(block);
            for inst in function.insts[range].iter().filter(|inst| inst.has_effect()) {
                function.operands(inst).iter().for_each(|&operand| count(work, operand));
            }
        }
        while let Some(value) = work.pop() {
            let inst = &function[value];
            if inst.op == Op::Param {
                let block = self.homes[value.index()];
                let index = value.0 - function[block].insts.start;
                for from in cfg.predecessors(block) {
                    count(work, function.lists[(function.edges[from.edge as usize].args.start + index) as usize]);
                }
            } else if !inst.has_effect() {
                function.operands(inst).iter().for_each(|&operand| count(work, operand));
            }
        }
    }

    /// The uses on which an effect depends. Passing a value to a parameter that has none is no use.
    #[inline]
    pub fn count(&self, value: Value) -> u32 {
        self.counts[value.index()]
    }

    /// Whether an instruction of a reachable block has to stay.
    #[inline]
    pub fn is_live(&self, function: &Function, value: Value) -> bool {
        self.count(value) != 0 || function[value].has_effect()
    }

    /// The reachable block of an instruction that is not floating, or `NONE`.
    #[inline]
    pub fn home(&self, value: Value) -> Block {
        self.homes[value.index()]
    }
}
