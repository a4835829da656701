//! Moves values down to the colder blocks that use them, and increments past the uses of the old value.

use std::ops::Range;

use lowr_ir::{Block, Flags, Function, Inst, Op, Traits, Value};

use crate::Tuning;
use crate::analysis::{Analysis, refill};
use crate::edit::{Editor, Site, erased, is_movable};

/// How far up the dominator tree a home is sought.
const MOST_STEPS: usize = 12;
/// A block is colder than another if it runs less than this part as often.
const COLDER: f32 = 0.98;
/// A sum is computed again for at most so many uses, which together run less than this part as often.
const MOST_COPIES: usize = 12;
const COLDER_COPIES: f32 = 0.7;
const NO_USE: u32 = u32::MAX;
/// Stands for any list of needs that has one in the block of the value itself.
const AT_HOME: u32 = u32::MAX - 1;

/// Where a value is used.
#[derive(Clone, Copy)]
struct Reach {
    /// The least and the greatest number, in the dominator tree, of the blocks.
    low: u32,
    high: u32,
    /// The first place of use in the block `low`.
    first: Value,
    /// For a sum, a list of the uses that need it in a register, in `Sinker::needs`.
    needs: u32,
}

const UNUSED: Reach = Reach { low: u32::MAX, high: 0, first: Value::NONE, needs: NO_USE };

/// Before `anchor`, in `block`, whose number in the dominator tree is `number`.
#[derive(Clone, Copy)]
struct Point {
    block: Block,
    number: u32,
    anchor: Value,
}

#[derive(Clone, Copy)]
struct Need {
    site: Site,
    at: Point,
    next: u32,
}

/// What lies between an instruction and the end of its block.
#[derive(Clone, Copy, Default)]
struct Obstacles {
    effect: bool,
    call: bool,
}

#[derive(Default)]
pub struct Sinker {
    reaches: Vec<Reach>,
    needs: Vec<Need>,
    /// By their numbers in the dominator tree, the blocks that are done and what they hold.
    blocks: Vec<(Block, Obstacles)>,
}

struct Walk<'a> {
    tuning: &'a Tuning,
    function: &'a mut Function,
    analysis: &'a Analysis,
    editor: &'a mut Editor,
    reaches: &'a mut [Reach],
    needs: &'a mut Vec<Need>,
    blocks: &'a mut [(Block, Obstacles)],
    /// The block in hand, its instructions, and the comparison that was moved to its end.
    block: Block,
    insts: Range<usize>,
    last_test: Value,
}

impl Sinker {
    /// Walks backward, and so meets all uses of a value before the value. Counts them, and erases what has none.
    pub fn sink(&mut self, tuning: &Tuning, function: &mut Function, analysis: &Analysis, editor: &mut Editor) {
        let Self { reaches, needs, blocks } = self;
        refill(reaches, function.insts.len(), UNUSED);
        refill(blocks, analysis.cfg.order().len(), Default::default());
        needs.clear();
        let mut walk = Walk {
            tuning,
            function,
            analysis,
            editor,
            reaches,
            needs,
            blocks,
            block: Block::NONE,
            insts: 0..0,
            last_test: Value::NONE,
        };
        for &block in analysis.cfg.order().iter().rev() {
            let end = walk.point(block, walk.function.terminator(block));
            (walk.block, walk.insts, walk.last_test) = (block, walk.function[block].insts.range(), Value::NONE);
            walk.note_arguments(end);
            walk.note_operands(end.anchor, end);
            walk.blocks[end.number as usize] = (block, walk.body(end));
        }
    }
}

impl Walk<'_> {
    #[inline]
    fn point(&self, block: Block, anchor: Value) -> Point {
        Point { block, number: self.analysis.cfg.dominated(block).start, anchor }
    }

    #[inline]
    fn note_arguments(&mut self, end: Point) {
        for index in self.function[end.block].edges.range() {
            let edge = self.function.edges[index];
            if edge.args.is_empty() {
                continue;
            }
            let is_back_edge = self.analysis.cfg.position(edge.target) <= self.analysis.cfg.position(end.block);
            for (param, at) in self.function.params(edge.target).zip(edge.args.range()) {
                if is_back_edge {
                    self.editor.usage.add_use(param);
                }
                if self.editor.usage.count(param) != 0 {
                    self.note_use(self.function.lists[at], Some(Site::List(at)), end);
                }
            }
        }
    }

    #[inline(always)]
    fn note_operands(&mut self, user: Value, at: Point) {
        let inst = &self.function[user];
        if inst.op.has(Traits::LIST) {
            for index in inst.list().range() {
                self.note_use(self.function.lists[index], Some(Site::List(index)), at);
            }
            return;
        }
        let Inst { op, args, .. } = *inst;
        // The operand that an addressing mode may cover.
        let address = match op {
            Op::Load => 0,
            Op::Store => 1,
            Op::Add if self.is_only_address(user) && self.function[args[1]].op == Op::Const => 0,
            _ => usize::MAX,
        };
        for (index, &operand) in args[..op.arity()].iter().enumerate() {
            if at.block == self.block && self.insts.contains(&operand.index()) {
                self.note_use_at_home(operand, index != address, at);
            } else {
                let is_covered = index == address && self.is_covered(operand, at.block);
                self.note_use(operand, (!is_covered).then_some(Site::Operand(user, index)), at);
            }
        }
    }

    /// The usual case, after which the value cannot leave its block.
    #[inline(always)]
    fn note_use_at_home(&mut self, value: Value, needs_register: bool, at: Point) {
        self.editor.usage.add_use(value);
        let reach = &mut self.reaches[value.index()];
        reach.first = if reach.low == at.number { reach.first.min(at.anchor) } else { at.anchor };
        reach.low = at.number;
        if needs_register {
            reach.needs = AT_HOME;
        }
    }

    #[inline]
    fn is_only_address(&self, sum: Value) -> bool {
        self.reaches.get(sum.index()).is_some_and(|reach| reach.needs == NO_USE)
    }

    /// Whether selection folds `sum` into an access in `block`.
    #[inline]
    fn is_covered(&self, sum: Value, block: Block) -> bool {
        let inst = &self.function[sum];
        inst.op == Op::Add
            && self.tuning.is_addressing_mode(self.function, inst)
            && (self.function[inst.args[1]].op == Op::Const
                || self.function[block].insts.range().contains(&sum.index()))
    }

    /// `site` is given where the use needs a register.
    #[inline(always)]
    fn note_use(&mut self, value: Value, site: Option<Site>, at: Point) {
        let op = self.function[value].op;
        if op.is_floating() {
            return;
        }
        self.editor.usage.add_use(value);
        let reach = &mut self.reaches[value.index()];
        if (at.number, at.anchor) < (reach.low, reach.first) {
            (reach.low, reach.first) = (at.number, at.anchor);
        }
        reach.high = reach.high.max(at.number);
        if let (Op::Add, Some(site)) = (op, site)
            && reach.needs != AT_HOME
        {
            let next = std::mem::replace(&mut reach.needs, self.needs.len() as u32);
            self.needs.push(Need { site, at, next });
        }
    }

    fn body(&mut self, end: Point) -> Obstacles {
        let invokes = self.function[end.anchor].op == Op::Invoke;
        let (block, mut obstacles) = (end.block, Obstacles { effect: invokes, call: invokes });
        let is_in_loop = self.analysis.loops.of(block).is_some();
        for value in (self.function.first_after_params(block).0..end.anchor.0).rev().map(Value) {
            let inst = &self.function[value];
            if inst.op.is_floating() {
                continue;
            }
            let (reach, mut at) = (self.reaches[value.index()], Point { anchor: value, ..end });
            if inst.has_effect() {
                obstacles = Obstacles { effect: true, call: obstacles.call || inst.op == Op::Call };
            } else if reach.low == UNUSED.low {
                self.erase(value);
                continue;
            } else if reach.low != end.number
                && let Some(home) = self.colder_home(block, value, obstacles)
            {
                at = self.point(home, self.function.first_after_params(home));
                self.editor.move_ahead(value, home, at.anchor);
            } else if reach.needs < AT_HOME && self.copies_pay(block, value, obstacles) {
                self.copy_to_needs(value);
                if self.editor.usage.count(value) == 0 {
                    continue;
                }
            } else if is_in_loop {
                at.anchor = self.delay(value, if reach.low == end.number { reach.first } else { end.anchor }, end);
            }
            self.note_operands(value, at);
        }
        obstacles
    }

    fn erase(&mut self, value: Value) {
        // A result must stay beside those that follow it.
        if self.function[value].op != Op::Result || self.function[Value(value.0 + 1)].op != Op::Result {
            self.function[value] = erased();
        }
    }

    /// An increment had best take the register of its operand, and set the flags for the branch that tests it.
    /// Returns where `value` then lies.
    #[inline]
    fn delay(&mut self, value: Value, first_use: Value, end: Point) -> Value {
        let function = &*self.function;
        let has_constant = |inst: &Inst, op: Op| inst.op == op && function[inst.args[1]].op == Op::Const;
        let is_increment = |inst: &Inst| has_constant(inst, Op::Add) && function[inst.args[0]].op == Op::Param;
        let (inst, branch) = (&function[value], &function[end.anchor]);
        if has_constant(inst, Op::ICmp) && branch.args[0] == value && is_increment(&function[inst.args[0]]) {
            if branch.op == Op::Branch && first_use == end.anchor {
                self.editor.move_before(value, end.block, end.anchor);
                self.last_test = value;
                return end.anchor;
            }
        } else if is_increment(inst) {
            if first_use == end.anchor && self.last_test.is_some() && function[self.last_test].args[0] == value {
                [value, self.last_test]
                    .into_iter()
                    .for_each(|each| self.editor.move_before(each, end.block, end.anchor));
                return end.anchor;
            }
            if function.insts[value.index() + 1..first_use.index()].iter().any(|each| !each.op.is_floating()) {
                self.editor.move_ahead(value, end.block, first_use);
                return first_use;
            }
        }
        value
    }

    fn needs_of(&self, sum: Value) -> impl Iterator<Item = &Need> {
        let need = |index: u32| self.needs.get(index as usize);
        std::iter::successors(need(self.reaches[sum.index()].needs), move |last| need(last.next))
    }

    /// Whether the uses that need `sum` in a register are so rare that each had better compute it.
    #[inline]
    fn copies_pay(&self, block: Block, sum: Value, obstacles: Obstacles) -> bool {
        let (mut allowance, mut previous) = (COLDER_COPIES * self.analysis.frequency(block), Block::NONE);
        let is_mode = self.tuning.is_addressing_mode(self.function, &self.function[sum]);
        for (count, need) in self.needs_of(sum).enumerate() {
            let frequency = self.analysis.frequency(need.at.block);
            // An access folds its own copy.
            let is_free = is_mode && self.is_address(need.site) && frequency <= self.analysis.frequency(block);
            if !is_free && std::mem::replace(&mut previous, need.at.block) != need.at.block {
                allowance -= frequency;
            }
            if allowance < 0.0 || count == if is_mode { MOST_COPIES } else { 1 } {
                return false;
            }
        }
        let is_near = |need: &Need| self.analysis.cfg.idom(need.at.block) == block;
        let inst = &self.function[sum];
        is_movable(inst) && (!self.adds_pressure(inst) || !obstacles.call && self.needs_of(sum).all(is_near))
    }

    fn is_address(&self, site: Site) -> bool {
        let Site::Operand(user, index) = site else { return false };
        matches!((self.function[user].op, index), (Op::Load, 0) | (Op::Store, 1))
    }

    fn copy_to_needs(&mut self, sum: Value) {
        let mut index = std::mem::replace(&mut self.reaches[sum.index()].needs, NO_USE);
        let (inst, mut last) = (self.function[sum], None::<(Point, Value)>);
        while let Some(&Need { site, at, next }) = self.needs.get(index as usize) {
            let copy = match last.filter(|(made, _)| made.block == at.block && made.anchor < at.anchor) {
                Some((_, copy)) => copy,
                None => {
                    let copy = self.editor.insert(self.function, inst, at.block, at.anchor);
                    self.editor.move_ahead(copy, at.block, at.anchor);
                    inst.args[..2].iter().for_each(|&operand| self.editor.usage.drop_use(operand));
                    self.note_operands(copy, at);
                    last = Some((at, copy));
                    copy
                }
            };
            site.set(self.function, copy);
            self.editor.usage.drop_use(sum);
            index = next;
        }
    }

    /// Whether the instruction ends the life of more values than the one that it gives.
    fn adds_pressure(&self, inst: &Inst) -> bool {
        let is_last_use = |operand: &&Value| {
            !self.function[**operand].op.is_floating() && self.reaches[operand.index()].low == UNUSED.low
        };
        self.function.operands(inst).iter().filter(is_last_use).count() > 1
    }

    /// Whether the instruction reads what a branch just before has loaded. A GPU would stop there until it arrives.
    #[inline]
    fn would_stall(&self, block: Block, inst: &Inst) -> bool {
        let (function, cfg) = (&*self.function, &self.analysis.cfg);
        let is_loaded = |index: usize| {
            let argument = |edge: u32| function.edge_args(&function.edges[edge as usize])[index];
            matches!(cfg.predecessors(block), entries @ [_, _] if entries.iter().any(|from| function[argument(from.edge)].op == Op::Load))
        };
        let first = function[block].insts.start as usize;
        let is_param = |operand: &&Value| function[**operand].op == Op::Param && self.insts.contains(&operand.index());
        self.tuning.branches_diverge
            && function.operands(inst).iter().filter(is_param).any(|param| is_loaded(param.index() - first))
    }

    fn colder_home(&self, block: Block, value: Value, obstacles: Obstacles) -> Option<Block> {
        let (function, analysis) = (&*self.function, self.analysis);
        let (cfg, inst, reach) = (&analysis.cfg, &function[value], self.reaches[value.index()]);
        let is_load = inst.op == Op::Load && !inst.flags.contains(Flags::CONVERGENT);
        if !(is_movable(inst) || is_load && !obstacles.effect) {
            return None;
        }
        let operands = function.operands(inst).iter().filter(|&&operand| !function[operand].op.is_floating());
        let adds_pressure = self.adds_pressure(inst);
        // An extension is free beside its load, so it only goes where the load can follow.
        let extends_load = matches!(inst.op, Op::ZExt | Op::SExt)
            && function[inst.args[0]].op == Op::Load
            && function[block].insts.range().contains(&inst.args[0].index());
        if adds_pressure && obstacles.call || extends_load && obstacles.effect {
            return None;
        }
        let is_cheap = matches!(inst.op, Op::Add | Op::Trunc | Op::ZExt | Op::SExt) && operands.count() == 1;

        let (mut candidate, mut best) = (self.blocks[reach.low as usize].0, None);
        let mut least = if self.would_stall(block, inst) { 1.0 / COLDER } else { COLDER } * analysis.frequency(block);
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
