//! Which values matter, how often they are used and where they lie.

use lowr_ir::{Block, Cfg, Function, Op, Traits, Value};

use crate::analysis::refill;

#[derive(Default)]
pub struct Usage {
    pub(super) counts: Vec<u32>,
    pub(super) homes: Vec<Block>,
    work: Vec<Value>,
}

impl Usage {
    /// One backward walk settles all but what only a loop's next trip needs.
    pub fn compute(&mut self, function: &Function, cfg: &Cfg) {
        self.reset(function);
        let spare = function.insts.len();
        self.counts.extend([0; 3]);
        let counts = &mut self.counts[..];
        for &block in cfg.order().iter().rev() {
            let data = &function[block];
            let (insts, homes) = (&function.insts[data.insts.range()], &mut self.homes[data.insts.range()]);
            for ((index, inst), home) in data.insts.range().zip(insts).zip(homes).rev() {
                *home = block;
                if counts[index] | u32::from(inst.has_effect()) == 0 {
                    continue;
                }
                inst.operands_or_spares(spare).into_iter().for_each(|operand| counts[operand] += 1);
                if inst.op.has(Traits::LIST) {
                    function.lists[inst.list().range()].iter().for_each(|operand| counts[operand.index()] += 1);
                }
            }
            if data.param_count == 0 {
                continue;
            }
            self.work.extend(function.params(block).filter(|param| counts[param.index()] != 0));
            while let Some(value) = self.work.pop() {
                let mut count = |operand: Value| {
                    counts[operand.index()] += 1;
                    let is_passed = counts[operand.index()] == 1 && self.homes[operand.index()].is_some();
                    if is_passed && !function[operand].op.is_floating() {
                        self.work.push(operand);
                    }
                };
                let (inst, home) = (&function[value], self.homes[value.index()]);
                if inst.op == Op::Param {
                    let index = value.0 - function[home].insts.start;
                    for from in cfg.predecessors(home) {
                        count(function.lists[(function.edges[from.edge as usize].args.start + index) as usize]);
                    }
                } else if !inst.has_effect() {
                    function.operands(inst).iter().copied().for_each(count);
                }
            }
        }
        self.counts.truncate(spare);
    }

    /// Leaves every value unused, and in no block.
    pub fn reset(&mut self, function: &Function) {
        refill(&mut self.counts, function.insts.len(), 0);
        refill(&mut self.homes, function.insts.len(), Block::NONE);
    }

    #[inline]
    pub fn add_use(&mut self, value: Value) {
        self.counts[value.index()] += 1;
    }

    #[inline]
    pub fn drop_use(&mut self, value: Value) {
        self.counts[value.index()] -= 1;
    }

    /// The uses on which an effect depends. Passing a value to a parameter that has none is no use.
    #[inline]
    pub fn count(&self, value: Value) -> u32 {
        self.counts[value.index()]
    }

    /// Whether an instruction of a reachable block has to stay.
    #[inline]
    pub fn is_live(&self, function: &Function, value: Value) -> bool {
        (self.count(value) != 0) | function[value].has_effect()
    }

    /// The reachable block of an instruction that is not floating, or `NONE`.
    #[inline]
    pub fn home(&self, value: Value) -> Block {
        self.homes[value.index()]
    }
}
