//! Finds the induction variables of one loop, the values that follow from them, and what those are used for.

use lowr_ir::{Block, Flags, Function, Inst, Op, Traits, Value};

use super::affine::Affine;
use super::{has_call, preheader};
use crate::Tuning;
use crate::analysis::{Analysis, Loop, refill};
use crate::edit::{Editor, Site};

/// Marks a comparison that is surveyed at its branch, which is where it will run.
const AT_BRANCH: u32 = u32::MAX;
/// How often a value that only the code after a loop needs is computed, beside the loop's header.
const AFTER_LOOP: f32 = 0.25;
const MOST_VARIABLES: usize = 16;

/// A value of the loop that is affine.
#[derive(Clone, Copy)]
pub struct Node {
    pub value: Value,
    pub affine: Affine,
    /// How often it runs, beside the header.
    pub weight: f32,
    /// Its uses in the loop's own blocks.
    seen: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Address,
    /// The user tests whether `Use::affine` is zero.
    Test,
    Value,
}

#[derive(Clone, Copy)]
pub struct Use {
    /// Indexes `Survey::nodes`.
    pub node: usize,
    pub affine: Affine,
    pub purpose: Purpose,
    /// `None` stands for all uses outside the loop's own blocks.
    pub site: Option<Site>,
    /// The value is needed before `anchor`, in `block`.
    pub block: Block,
    pub anchor: Value,
    pub weight: f32,
}

#[derive(Default)]
pub struct Survey {
    pub tuning: Tuning,
    pub header: Block,
    pub preheader: Block,
    pub latch: Block,
    /// The edges from those two, as indices of `Function::edges`.
    pub entry: usize,
    pub back_edge: usize,
    /// Whether the loop holds calls or other loops, which compete for its registers.
    pub is_crowded: bool,
    /// The branch that is the only way out, if there is one.
    pub only_exit: Value,
    /// In the order of the code, and so the parameters first.
    pub nodes: Vec<Node>,
    /// The new value of each parameter among the nodes.
    pub increments: Vec<Value>,
    /// How many of those come before a use of another node.
    pub early_increments: u32,
    /// In the order of the code.
    pub uses: Vec<Use>,
    /// For each value, one more than its index in `nodes`.
    numbers: Vec<u32>,
    /// Addresses of slots and globals, without offsets.
    symbols: Vec<Value>,
    blocks: Vec<Block>,
}

/// What the survey of one loop looks at.
struct Scene<'a> {
    function: &'a mut Function,
    analysis: &'a Analysis,
    editor: &'a mut Editor,
    around: &'a Loop,
}

impl Scene<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        let value = self.editor.resolve(value);
        self.editor.is_outside(self.function, &self.analysis.cfg, self.around, value)
    }

    fn weight(&self, block: Block) -> f32 {
        (self.analysis.frequency(block) / self.analysis.frequency(self.around.header)).min(1.0)
    }
}

impl Survey {
    pub fn reset(&mut self, function: &Function, tuning: &Tuning) {
        refill(&mut self.numbers, function.insts.len(), 0);
        self.tuning = *tuning;
        self.nodes.clear();
    }

    #[inline]
    pub fn node_of(&self, value: Value) -> Option<usize> {
        let index = self.numbers.get(value.index())?.wrapping_sub(1) as usize;
        (index < self.nodes.len()).then_some(index)
    }

    /// Returns whether the loop has one entry, one latch and an induction variable.
    pub fn take(&mut self, function: &mut Function, analysis: &Analysis, editor: &mut Editor, around: &Loop) -> bool {
        let &[entry, back] = analysis.cfg.predecessors(around.header) else { return false };
        let (entry, back) = if around.contains(&analysis.cfg, entry.block) { (back, entry) } else { (entry, back) };
        if preheader(analysis, around).is_none() || analysis.loops.of(back.block) != analysis.loops.of(around.header) {
            return false;
        }
        (self.header, self.preheader, self.latch) = (around.header, entry.block, back.block);
        (self.entry, self.back_edge, self.is_crowded) = (entry.edge as usize, back.edge as usize, !around.is_innermost);
        self.nodes.drain(..).for_each(|node| self.numbers[node.value.index()] = 0);
        self.increments.clear();
        self.uses.clear();
        self.symbols.clear();

        let scene = &mut Scene { function, analysis, editor, around };
        self.find_variables(scene);
        if !(1..=MOST_VARIABLES).contains(&self.nodes.len()) {
            return false;
        }
        self.find_own_blocks(scene);
        for index in 0..self.blocks.len() {
            self.scan(scene, self.blocks[index]);
        }
        self.count_early_increments(scene);
        self.add_uses_elsewhere(scene);
        true
    }

    fn find_variables(&mut self, scene: &mut Scene) {
        for (index, param) in scene.function.params(self.header).enumerate() {
            let function = &*scene.function;
            let [first, next] =
                [self.entry, self.back_edge].map(|edge| function.edge_args(&function.edges[edge])[index]);
            let ty = function.ty(param);
            if ty.is_scalar_int()
                && (32..=self.tuning.word.bits()).contains(&ty.bits())
                && scene.editor.usage.count(param) != 0
                && let Some((stride, factor)) = step(scene, param, next)
                && let Some(start) = self.invariant(scene, first)
            {
                self.add_node(param, start.with_step(stride, factor), 1.0);
                self.increments.push(next);
            }
        }
    }

    /// Lists the blocks that lie in no inner loop, and looks at their terminators.
    fn find_own_blocks(&mut self, scene: &Scene) {
        let (function, cfg, loops) = (&*scene.function, &scene.analysis.cfg, &scene.analysis.loops);
        let (mut position, mut exits) = (scene.around.blocks.start, 0);
        self.blocks.clear();
        while position < scene.around.blocks.end {
            let block = cfg.order()[position as usize];
            if let Some(inner) = loops.headed_by(block).filter(|_| block != self.header) {
                position = inner.blocks.end;
                continue;
            }
            position += 1;
            self.blocks.push(block);
            self.is_crowded |= has_call(function, block);
            let terminator = function.terminator(block);
            if function.edges_of(block).iter().any(|edge| !scene.around.contains(cfg, edge.target)) {
                (self.only_exit, exits) = (terminator, exits + 1);
            }
            let Inst { op: Op::Branch, args: [test, ..], .. } = function[terminator] else { continue };
            if function[test].op == Op::ICmp
                && scene.editor.usage.count(test) == 1
                && loops.of(scene.editor.usage.home(test)) == loops.of(block)
            {
                self.numbers[test.index()] = AT_BRANCH;
            }
        }
        if exits != 1 || !scene.around.is_innermost {
            self.only_exit = Value::NONE;
        }
    }

    fn scan(&mut self, scene: &mut Scene, block: Block) {
        let (weight, terminator) = (scene.weight(block), scene.function.terminator(block));
        for value in (scene.function.first_after_params(block).0..=terminator.0).map(Value) {
            let inst = &scene.function[value];
            if inst.op == Op::Branch && self.numbers.get(inst.args[0].index()) == Some(&AT_BRANCH) {
                self.instruction(scene, inst.args[0], block, value, weight);
            } else if scene.function.operands(inst).iter().any(|&operand| self.node_of(operand).is_some())
                && self.numbers[value.index()] != AT_BRANCH
                && scene.editor.usage.is_live(scene.function, value)
            {
                self.instruction(scene, value, block, value, weight);
            }
        }
        let function = &*scene.function;
        for index in function[block].edges.range() {
            let edge = &function.edges[index];
            for (param, at) in function.params(edge.target).zip(edge.args.range()) {
                let Some(node) = self.node_of(function.lists[at]) else { continue };
                if scene.editor.usage.count(param) != 0 {
                    self.nodes[node].seen += 1;
                    if self.node_of(param).is_none() {
                        self.add_use(node, Some(Site::List(at)), block, terminator, weight);
                    }
                }
            }
        }
    }

    fn instruction(&mut self, scene: &mut Scene, value: Value, block: Block, anchor: Value, weight: f32) {
        let inst = scene.function[value];
        let derived = self.derive(scene, &inst).filter(|affine| affine.stride != 0);
        for index in 0..scene.function.operands(&inst).len() {
            let Some(node) = self.node_of(scene.function.operands(&inst)[index]) else { continue };
            self.nodes[node].seen += 1;
            if derived.is_some() {
                continue;
            }
            let is_list = inst.op.has(Traits::LIST);
            let site =
                if is_list { Site::List(inst.list().start as usize + index) } else { Site::Operand(value, index) };
            let difference = self.tested_difference(scene, &inst, node, index);
            let added = self.add_use(node, Some(site), block, anchor, weight);
            match (inst.op, index, difference) {
                (Op::Load | Op::Prefetch, 0, _) | (Op::Store, 1, _) => added.purpose = Purpose::Address,
                (_, _, Some(difference)) => (added.purpose, added.affine) = (Purpose::Test, difference),
                _ => {}
            }
        }
        if let Some(affine) = derived {
            self.add_node(value, affine, weight);
        }
    }

    fn tested_difference(&mut self, scene: &mut Scene, inst: &Inst, node: usize, index: usize) -> Option<Affine> {
        if inst.op != Op::ICmp || !inst.int_cond().is_equality() {
            return None;
        }
        let limit = self.invariant(scene, inst.args[1 - index])?;
        self.nodes[node].affine.plus(&limit, -1)
    }

    fn derive(&mut self, scene: &mut Scene, inst: &Inst) -> Option<Affine> {
        let [left, right, _] = inst.args;
        match inst.op {
            Op::Or if !inst.flags.contains(Flags::DISJOINT) => None,
            Op::Add | Op::Or | Op::Sub => {
                let (left, right) = (self.addend(scene, left)?, self.addend(scene, right)?);
                left.plus(&right, if inst.op == Op::Sub { -1 } else { 1 })
            }
            Op::Shl => {
                let amount = scene.function.constant(right).filter(|&amount| amount < inst.ty.bits().into())?;
                self.nodes[self.node_of(left)?].affine.scaled(1 << amount)
            }
            Op::Mul => {
                let (node, other) =
                    self.node_of(left).map(|node| (node, right)).or(self.node_of(right).zip(Some(left)))?;
                let affine = self.nodes[node].affine;
                if let Some(times) = scene.function.constant(other) {
                    return affine.scaled(times as i64);
                }
                let factor = term(scene, other).filter(|_| affine.terms().is_empty() && affine.factor.is_none())?;
                Some(Affine::multiple(inst.ty, factor, affine.offset).with_step(affine.stride, factor))
            }
            _ => None,
        }
    }

    /// Takes constants out of invariants, so that addresses which differ by one can share a register.
    fn addend(&mut self, scene: &mut Scene, value: Value) -> Option<Affine> {
        if let Some(node) = self.node_of(value) {
            return Some(self.nodes[node].affine);
        }
        let inst = scene.function[term(scene, value)?];
        if inst.op == Op::Add
            && let Some(offset) = self.displacement(&scene.function[inst.args[1]])
        {
            return self.invariant(scene, inst.args[0])?.plus(&Affine::constant(inst.ty, offset), 1);
        }
        self.invariant(scene, value)
    }

    fn invariant(&mut self, scene: &mut Scene, value: Value) -> Option<Affine> {
        let value = term(scene, value)?;
        let inst = scene.function[value];
        if let Some(offset) = self.displacement(&inst) {
            return Some(Affine::constant(inst.ty, offset));
        }
        if !matches!(inst.op, Op::Slot | Op::Global) || inst.imm > self.tuning.largest_displacement.into() {
            return Some(Affine::multiple(inst.ty, value, 1));
        }
        let bare = inst.with_imm(0);
        let known = self.symbols.iter().rev().take(16).copied().find(|&symbol| scene.function[symbol] == bare);
        let symbol = known.unwrap_or_else(|| *self.symbols.push_mut(scene.editor.floating(scene.function, bare)));
        Some(Affine::multiple(inst.ty, symbol, 1).with_offset(inst.imm as i64))
    }

    fn displacement(&self, inst: &Inst) -> Option<i64> {
        let offset = (inst.op == Op::Const).then(|| inst.ty.sign_extend(inst.imm));
        offset.filter(|offset| offset.unsigned_abs() <= self.tuning.largest_displacement.into())
    }

    fn add_node(&mut self, value: Value, affine: Affine, weight: f32) {
        self.nodes.push(Node { value, affine, weight, seen: 0 });
        self.numbers[value.index()] = self.nodes.len() as u32;
    }

    fn add_use(&mut self, node: usize, site: Option<Site>, block: Block, anchor: Value, weight: f32) -> &mut Use {
        let affine = self.nodes[node].affine;
        self.uses.push_mut(Use { node, affine, purpose: Purpose::Value, site, block, anchor, weight })
    }

    fn count_early_increments(&mut self, scene: &Scene) {
        let position = |block: Block| scene.analysis.cfg.position(block);
        let last = self.uses.iter().rev().find(|each| !self.increments.contains(&self.nodes[each.node].value));
        let is_early = |&&next: &&Value| {
            last.is_some_and(|last| {
                (position(scene.editor.usage.home(next)), next) < (position(last.block), last.anchor)
            })
        };
        self.early_increments = self.increments.iter().filter(is_early).count() as u32;
    }

    /// Gives those values as late as possible, so that the variables need not outlive their increments.
    fn add_uses_elsewhere(&mut self, scene: &Scene) {
        let (function, count) = (&*scene.function, self.uses.len());
        let end = function.terminator(self.latch);
        for index in 0..self.nodes.len() {
            let Node { value, seen, weight, .. } = self.nodes[index];
            if scene.editor.usage.count(value) > seen {
                let home = scene.editor.usage.home(value);
                let (block, anchor) = match home == self.latch || self.only_exit == end {
                    true => (self.latch, end),
                    false => (home, value.max(function.first_after_params(home))),
                };
                let weight = if scene.around.is_innermost { weight.min(AFTER_LOOP) } else { weight };
                self.add_use(index, None, block, anchor, weight);
            }
        }
        if self.uses.len() != count {
            self.uses.sort_by_key(|each| (scene.analysis.cfg.position(each.block), each.anchor));
        }
    }
}

/// The value itself if it does not change in the loop. Each use of `Undef` may differ.
fn term(scene: &Scene, value: Value) -> Option<Value> {
    let value = scene.editor.resolve(value);
    (scene.is_invariant(value) && scene.function[value].op != Op::Undef).then_some(value)
}

/// The stride and factor that `next` adds to `param`.
fn step(scene: &Scene, param: Value, next: Value) -> Option<(i64, Value)> {
    let Inst { op, args: [left, right, _], ty, .. } = scene.function[next];
    let (amount, sign) = match op {
        Op::Add if left == param => (right, 1),
        Op::Add if right == param => (left, 1),
        Op::Sub if left == param => (right, -1),
        _ => return None,
    };
    let loops = &scene.analysis.loops;
    if loops.of(scene.editor.usage.home(next)) != loops.of(scene.around.header) {
        return None;
    }
    match scene.function.constant(amount) {
        Some(0) => None,
        Some(amount) => Some((ty.sign_extend(amount.wrapping_mul(sign as u64)), Value::NONE)),
        None => Some((sign, term(scene, amount)?)),
    }
}
