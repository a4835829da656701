//! Moves pure values out of the loops in which they do not change.

use lowr_ir::{Block, Function, Inst, Op, Traits, Type};

use super::preheader;
use crate::analysis::Analysis;
use crate::edit::{Editor, is_movable};

const MOST_LEVELS: usize = 4;
/// How many times less often a value must run to be worth a register all through the loop.
const LEAST_GAIN: f32 = 2.0;

pub fn hoist(function: &mut Function, analysis: &Analysis, is_tight: &[bool], calls: &[f32], editor: &mut Editor) {
    for &block in
        analysis.cfg.order().iter().filter(|&&block| is_tight.get(analysis.loops.of(block).index()) == Some(&true))
    {
        for value in function.values(block) {
            let inst = &function[value];
            if is_movable(inst)
                && let Some(home) = best_home(function, analysis, calls, editor, block, inst)
                && editor.usage.count(value) != 0
            {
                editor.move_before(value, home, function.terminator(home));
                function.forget_origin(value);
            }
        }
    }
}

#[inline]
fn best_home(
    function: &Function,
    analysis: &Analysis,
    calls: &[f32],
    editor: &Editor,
    block: Block,
    inst: &Inst,
) -> Option<Block> {
    let (mut around, mut best) = (analysis.loops.of(block), None);
    for _ in 0..MOST_LEVELS {
        let Some(found) = analysis.loops.all().get(around.index()) else { break };
        if !function.operands(inst).iter().all(|&operand| editor.is_outside(function, &analysis.cfg, found, operand)) {
            break;
        }
        // Each call would cost a vector a reload.
        if inst.ty.is_vector() && calls[around.index()] > analysis.frequency(best.unwrap_or(block)) {
            break;
        }
        let gains = |&home: &Block| LEAST_GAIN * analysis.frequency(home) < analysis.frequency(best.unwrap_or(block));
        (best, around) = (preheader(analysis, found).filter(gains).or(best), found.parent);
    }
    // A condition is cheaper to test again than to keep.
    let is_condition = inst.ty == Type::I1 || matches!(inst.op, Op::ICmp | Op::FCmp) && !inst.ty.is_vector();
    best.filter(|_| !is_condition && !inst.op.has(Traits::TRAPS))
}
