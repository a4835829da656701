//! Gives loops blocks of their own in which to compute what they start with and what they leave behind.

use lowr_ir::{Edge, Function, Op, Value};
use smallvec::SmallVec;

use super::{edge_to, jump};
use crate::analysis::{Analysis, Loop};

/// Every block of the analysis keeps its edges' numbers and weights.
pub fn add_landings(function: &mut Function, analysis: &Analysis) {
    let cfg = &analysis.cfg;
    for around in analysis.loops.all() {
        if around.is_innermost {
            for &block in &cfg.order()[around.blocks.range()] {
                for index in function[block].edges.range() {
                    let edge = function.edges[index];
                    let is_inside = |value: &Value| is_counter(function, around, *value);
                    if !around.contains(cfg, edge.target) && function.edge_args(&edge).iter().any(is_inside) {
                        split(function, index);
                    }
                }
            }
        }
    }
    for around in analysis.loops.all() {
        add_preheader(function, analysis, around);
    }
}

/// Whether `value` is a parameter of the header, or a sum with one.
fn is_counter(function: &Function, around: &Loop, value: Value) -> bool {
    let inst = &function[value];
    let is_param = |value: Value| {
        function[around.header].insts.range().contains(&value.index()) && function[value].op == Op::Param
    };
    is_param(value) || inst.op == Op::Add && inst.args[..2].iter().any(|&operand| is_param(operand))
}

fn split(function: &mut Function, index: usize) {
    let (edge, block) = (function.edges[index], function.create_block());
    function.begin_block(block);
    function.terminate(jump(), [edge]);
    function.edges[index] = Edge { weight: edge.weight, ..edge_to(block) };
}

fn add_preheader(function: &mut Function, analysis: &Analysis, around: &Loop) {
    let (cfg, header) = (&analysis.cfg, around.header);
    let outside = cfg.predecessors(header).iter().filter(|from| !around.contains(cfg, from.block));
    let entries: SmallVec<[_; 4]> = outside.collect();
    let is_split = |edge: u32| function.edges[edge as usize].target != header;
    if function[header].label.is_some() || entries.iter().any(|from| is_split(from.edge)) {
        return;
    }
    if let [only] = entries[..] {
        if function[only.block].edges.len() > 1 {
            split(function, only.edge as usize);
        }
        return;
    }
    let block = function.create_block();
    function.begin_block(block);
    for param in function.params(header) {
        function.push_param(function.ty(param));
    }
    let first = function[block].insts.start;
    let args = function.push_list((first..first + function[block].param_count).map(Value));
    function.terminate(jump(), [Edge { args, ..edge_to(header) }]);
    entries.iter().for_each(|from| function.edges[from.edge as usize].target = block);
}
