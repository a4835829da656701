//! The one rule that a reader cannot check as it goes: each definition dominates its uses.

use crate::{Block, Cfg, Function, Span, Value};

/// Keeps its buffer from function to function.
#[derive(Default)]
pub struct Dominance {
    /// For each value, the numbers in the dominator tree of the blocks that may use it.
    scopes: Vec<Span>,
}

impl Dominance {
    /// The first value that is used where its definition does not dominate.
    pub fn find_fault(&mut self, function: &Function, cfg: &Cfg) -> Option<Value> {
        self.scopes.clear();
        self.scopes.resize(function.insts.len(), Span::default());
        // The order has each block after its dominators, so a value that is not yet seen is out of place.
        cfg.order().iter().find_map(|&block| self.fault_in(function, block, cfg.dominated(block)))
    }

    fn fault_in(&mut self, function: &Function, block: Block, scope: Span) -> Option<Value> {
        let is_astray = |scopes: &[Span], value: Value| {
            let Span { start, end } = scopes[value.index()];
            scope.start.wrapping_sub(start) >= end - start && !function[value].op.is_floating()
        };
        for value in function.values(block) {
            if let Some(&operand) =
                function.operands(&function[value]).iter().find(|&&each| is_astray(&self.scopes, each))
            {
                return Some(operand);
            }
            self.scopes[value.index()] = scope;
        }
        let mut arguments = function.edges_of(block).iter().flat_map(|edge| function.edge_args(edge));
        arguments.find(|&&each| is_astray(&self.scopes, each)).copied()
    }
}
