//! A killed lane leaves the function.

use lowr_ir::{Block, Cfg, Edge, Function, Inst, Op, Span, Type, Value};

use crate::intrinsics::id;

/// Turns each `kill` into a branch. Returns whether there were any.
pub fn branch_at_kills(function: &mut Function, cfg: &Cfg) -> bool {
    let mut end = Block::NONE;
    for mut block in cfg.order().iter().copied() {
        for index in function[block].insts.range() {
            let inst = function.insts[index];
            if (inst.op, inst.imm) != (Op::EffectIntrinsic, id::KILL.into()) {
                continue;
            }
            if end.is_none() {
                end = function.create_block();
                function.begin_block(end);
                function.terminate(Inst::new(Op::Unreachable, Type::VOID, []), []);
            }
            let (rest, whole) = (function.create_block(), function[block].insts);
            (function[rest].insts, function[rest].edges) =
                (Span::new(index + 1, whole.end as usize), function[block].edges);
            function[Value::new(index)] = Inst::new(Op::Branch, Type::VOID, [function.operands(&inst)[0]]);
            let edges = [rest, end].map(|target| Edge { target, args: Span::default(), weight: 0 });
            function[block].insts.end = index as u32 + 1;
            function[block].edges = Span::append(&mut function.edges, edges);
            block = rest;
        }
    }
    end.is_some()
}
