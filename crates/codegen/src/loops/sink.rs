//! Moves values down to the colder block that alone uses them, and increments past the uses of the old value.

use lowr_ir::{Block, Flags, Function, Inst, Op, Value};

use crate::analysis::{Analysis, refill};
use crate::edit::{Editor, erased, is_movable};

/// How far up the dominator tree a home is sought.
const MOST_STEPS: usize = 12;
/// A block is colder than another if it runs less than this part as often.
const COLDER: f32 = 0.9;

/// The least and the greatest number, in the dominator tree, of the blocks that use a value.
#[derive(Clone, Copy)]
struct Reach {
    low: u32,
    high: u32,
    /// The first place of use in the block `low`.
    first: Value,
}

const UNUSED: Reach = Reach { low: u32::MAX, high: 0, first: Value::NONE };

/// What lies between an instruction and the end of its block.
#[derive(Clone, Copy, Default)]
struct Obstacles {
    effect: bool,
    call: bool,
}

#[derive(Default)]
pub struct Sinker {
    reaches: Vec<Reach>,
    /// By their numbers in the dominator tree, the blocks that are done and what they hold.
    blocks: Vec<(Block, Obstacles)>,
}

impl Sinker {
    /// Walks backward, and so meets all uses of a value before the value. Counts them, and erases what has none.
    pub fn sink(&mut self, function: &mut Function, analysis: &Analysis, editor: &mut Editor) {
        let cfg = &analysis.cfg;
        refill(&mut self.reaches, function.insts.len(), UNUSED);
        refill(&mut self.blocks, cfg.order().len(), Default::default());
        for &block in cfg.order().iter().rev() {
            let (number, terminator) = (cfg.dominated(block).start, function.terminator(block));
            for edge in function.edges_of(block).iter().filter(|edge| !edge.args.is_empty()) {
                let is_back_edge = cfg.position(edge.target) <= cfg.position(block);
                for (param, &argument) in function.params(edge.target).zip(function.edge_args(edge)) {
                    if is_back_edge {
                        editor.usage.add_use(param);
                    }
                    if editor.usage.count(param) != 0 {
                        self.note_use(editor, argument, number, terminator);
                    }
                }
            }
            let operands = function.operands(&function[terminator]);
            operands.iter().for_each(|&operand| self.note_use(editor, operand, number, terminator));
            let obstacles = self.sink_body(function, analysis, editor, block);
            self.blocks[number as usize] = (block, obstacles);
        }
    }

    fn sink_body(
        &mut self,
        function: &mut Function,
        analysis: &Analysis,
        editor: &mut Editor,
        block: Block,
    ) -> Obstacles {
        let (number, terminator) = (analysis.cfg.dominated(block).start, function.terminator(block));
        let (is_in_loop, mut obstacles) = (analysis.loops.of(block).is_some(), Obstacles::default());
        for value in (function.first_after_params(block).0..terminator.0).rev().map(Value) {
            let inst = &function[value];
            if inst.op.is_floating() {
                continue;
            }
            let (reach, mut at, mut anchor) = (self.reaches[value.index()], number, value);
            if inst.has_effect() {
                obstacles = Obstacles { effect: true, call: obstacles.call || inst.op == Op::Call };
            } else if reach.low == UNUSED.low {
                // A result must stay beside those that follow it.
                if inst.op != Op::Result || function[Value(value.0 + 1)].op != Op::Result {
                    function[value] = erased();
                }
                continue;
            } else if reach.low != number
                && let Some(home) = self.colder_home(function, analysis, block, value, obstacles)
            {
                (at, anchor) = (analysis.cfg.dominated(home).start, function.first_after_params(home));
                editor.move_ahead(value, home, anchor);
            } else if is_in_loop && is_increment(function, inst) {
                let (old, first_use) =
                    (self.reaches[inst.args[0].index()], if reach.low == number { reach.first } else { terminator });
                if old.low == number && old.first < first_use {
                    anchor = first_use;
                    editor.move_ahead(value, block, anchor);
                }
            }
            function.operands(inst).iter().for_each(|&operand| self.note_use(editor, operand, at, anchor));
        }
        obstacles
    }

    #[inline(always)]
    fn note_use(&mut self, editor: &mut Editor, value: Value, number: u32, anchor: Value) {
        editor.usage.add_use(value);
        let reach = &mut self.reaches[value.index()];
        let place = |number: u32, anchor: Value| u64::from(number) << 32 | u64::from(anchor.0);
        let first = place(number, anchor).min(place(reach.low, reach.first));
        *reach = Reach { low: (first >> 32) as u32, first: Value(first as u32), high: reach.high.max(number) };
    }

    fn colder_home(
        &self,
        function: &Function,
        analysis: &Analysis,
        block: Block,
        value: Value,
        obstacles: Obstacles,
    ) -> Option<Block> {
        let (cfg, inst, reach) = (&analysis.cfg, &function[value], self.reaches[value.index()]);
        let is_load = inst.op == Op::Load && !inst.flags.contains(Flags::CONVERGENT);
        if !(is_movable(inst) || is_load && !obstacles.effect) {
            return None;
        }
        let operands = function.operands(inst).iter().filter(|&&operand| !function[operand].op.is_floating());
        let is_last_use = |operand: &&Value| self.reaches[operand.index()].low == UNUSED.low;
        let adds_pressure = operands.clone().filter(is_last_use).count() > 1;
        // An extension is free beside its load, so it only goes where the load can follow.
        let extends_load = matches!(inst.op, Op::ZExt | Op::SExt)
            && function[inst.args[0]].op == Op::Load
            && function[block].insts.range().contains(&inst.args[0].index());
        if adds_pressure && obstacles.call || extends_load && obstacles.effect {
            return None;
        }
        let is_cheap = matches!(inst.op, Op::Add | Op::Trunc | Op::ZExt | Op::SExt) && operands.count() == 1;

        let (mut candidate, mut best) = (self.blocks[reach.low as usize].0, None);
        let mut least = COLDER * analysis.frequency(block);
        for _ in 0..MOST_STEPS {
            if candidate == block {
                return best;
            }
            let (numbers, above) = (cfg.dominated(candidate), cfg.idom(candidate));
            let is_direct = cfg.predecessors(candidate).len() == 1;
            let passed = self.blocks[numbers.start as usize].1;
            let needs_clear_way = is_load || extends_load;
            if needs_clear_way && (passed.effect || !is_direct) || adds_pressure && passed.call {
                (best, least) = (None, COLDER * analysis.frequency(block));
            }
            let enters_loop = analysis.loops.innermost(candidate).is_some_and(|around| !around.contains(cfg, block));
            if reach.high < numbers.end
                && analysis.frequency(candidate) < least
                && (is_direct || !needs_clear_way)
                && (!enters_loop || is_cheap && analysis.frequency(candidate) < analysis.frequency(block) / 2.0)
            {
                (best, least) = (Some(candidate), COLDER * analysis.frequency(candidate));
            }
            candidate = above;
        }
        best.filter(|_| is_cheap && !extends_load)
    }
}

/// Whether the result would best take the register of the operand.
#[inline]
fn is_increment(function: &Function, inst: &Inst) -> bool {
    inst.op == Op::Add && function[inst.args[1]].op == Op::Const && function[inst.args[0]].op == Op::Param
}
