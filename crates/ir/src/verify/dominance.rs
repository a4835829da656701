//! The one rule that a reader cannot check as it goes: each definition dominates its uses.

use std::hint::select_unpredictable;

use crate::{Block, Cfg, Function, Inst, Span, Traits, Value};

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
        let unseen = |inst: &Inst| Span { start: 0, end: u32::from(inst.op.is_floating()).wrapping_neg() };
        self.scopes.extend(function.insts.iter().map(unseen));
        self.scopes.extend([Span { start: 0, end: u32::MAX }; 3]);
        // The order has each block after its dominators, so a value that is not yet seen is out of place.
        cfg.order().iter().find_map(|&block| self.fault_in(function, block, cfg.dominated(block)))
    }

    fn fault_in(&mut self, function: &Function, block: Block, scope: Span) -> Option<Value> {
        let scopes = &mut self.scopes[..];
        let is_astray = |scopes: &[Span], index: usize| {
            let Span { start, end } = scopes[index];
            scope.start.wrapping_sub(start) >= end - start
        };
        let first_astray =
            |scopes: &[Span], values: &[Value]| values.iter().copied().find(|each| is_astray(scopes, each.index()));
        let range = function[block].insts.range();
        for (index, inst) in range.clone().zip(&function.insts[range]) {
            let operands = inst.operands_or_spares(function.insts.len());
            if (operands.into_iter().any(|operand| is_astray(scopes, operand)) || inst.op.has(Traits::LIST))
                && let Some(operand) = first_astray(scopes, function.operands(inst))
            {
                return Some(operand);
            }
            scopes[index] = select_unpredictable(inst.op.is_floating(), scopes[index], scope);
        }
        function.edges_of(block).iter().find_map(|edge| first_astray(scopes, function.edge_args(edge)))
    }
}
