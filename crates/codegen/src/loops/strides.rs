//! Finds the gathers and scatters whose addresses lie evenly spaced, and gives them the form
//! `splat start + step_vector * splat stride`. A vector of loop counters that feeds one becomes a scalar counter.

use lowr_ir::eval::fold_int;
use lowr_ir::{Block, Flags, Function, Inst, Op, Type, Value};

use crate::analysis::Analysis;
use crate::edit::Editor;

/// How many operations deep an address is followed.
const DEPTH: u32 = 8;

/// Lane `i` is `start + i * stride`.
#[derive(Clone, Copy)]
struct Line {
    start: Value,
    stride: Value,
}

/// Before an instruction of a block.
type Point = (Block, Value);

struct Finder<'a> {
    function: &'a mut Function,
    analysis: &'a Analysis,
    editor: &'a mut Editor,
    counters: Vec<(Value, Line)>,
}

pub fn find_strides(function: &mut Function, analysis: &Analysis, editor: &mut Editor) {
    let is_scattered = |inst: &Inst| matches!(inst.op, Op::Gather | Op::Scatter);
    if !function.insts.iter().any(is_scattered) {
        return;
    }
    editor.begin(function, &analysis.cfg);
    let mut finder = Finder { function, analysis, editor, counters: Vec::new() };
    for &block in analysis.cfg.order() {
        for value in finder.function[block].insts.range().map(Value::new) {
            if is_scattered(&finder.function[value]) && finder.editor.usage.is_live(finder.function, value) {
                finder.rewrite((block, value));
            }
        }
    }
    if editor.has_edits() {
        editor.finish(function, &analysis.cfg);
        // The vectors of addresses have lost their users by now.
        editor.begin(function, &analysis.cfg);
        editor.finish(function, &analysis.cfg);
    }
}

impl Finder<'_> {
    fn rewrite(&mut self, at @ (_, access): Point) {
        let position = usize::from(self.function[access].op == Op::Scatter);
        let addresses = self.function[access].args[position];
        if self.is_uniform(addresses) || !self.is_line(addresses, DEPTH) {
            return;
        }
        let (ty, Line { start, stride }) = (self.function.ty(addresses), self.line(addresses, at));
        let [start, stride] = [start, stride].map(|scalar| match self.function.constant(scalar) {
            Some(number) => self.constant(ty, number),
            None => self.insert(Inst::new(Op::Splat, ty, [scalar]), at),
        });
        let steps = self.insert(Inst::new(Op::StepVector, ty, []), at);
        let offsets = self.insert(Inst::new(Op::Mul, ty, [steps, stride]), at);
        let sum = self.insert(Inst::new(Op::Add, ty, [start, offsets]).with_flags(Flags::POINTER), at);
        self.function[access].args[position] = sum;
    }

    fn is_uniform(&self, vector: Value) -> bool {
        matches!(self.function[vector].op, Op::Splat | Op::Const)
    }

    fn is_line(&self, vector: Value, depth: u32) -> bool {
        let inst @ &Inst { args: [left, right, _], .. } = &self.function[vector];
        let is_line = |operand: Value| depth > 0 && self.is_line(operand, depth - 1);
        match inst.op {
            Op::Splat | Op::Const | Op::StepVector => true,
            Op::ConstWords => self.function.progression(inst).is_some(),
            Op::Add | Op::Sub => is_line(left) && is_line(right),
            Op::Or => inst.flags.contains(Flags::DISJOINT) && is_line(left) && is_line(right),
            Op::Mul => self.is_uniform(left) && is_line(right) || self.is_uniform(right) && is_line(left),
            Op::Shl => self.is_uniform(right) && is_line(left),
            Op::Param => self.counter(vector).is_some_and(|[first, _]| is_line(first)),
            _ => false,
        }
    }

    /// The first value and the step of a parameter that each trip of its loop adds the same number to in every lane.
    fn counter(&self, param: Value) -> Option<[Value; 2]> {
        let (cfg, header) = (&self.analysis.cfg, self.editor.usage.home(param));
        let [entry, latch] = self.edges(header)?;
        let index = (param.0 - self.function[header].insts.start) as usize;
        let [first, next] = [entry, latch].map(|edge| self.function.edge_args(&self.function.edges[edge.1])[index]);
        let step = match self.function[next] {
            Inst { op: Op::Add, args: [left, right, _], .. } if left == param => right,
            Inst { op: Op::Add, args: [left, right, _], .. } if right == param => left,
            _ => return None,
        };
        (self.is_uniform(step) && cfg.idom(header) == entry.0).then_some([first, step])
    }

    /// The source and number of the edge that enters a loop and of the one that repeats it, if it has no others.
    fn edges(&self, header: Block) -> Option<[(Block, usize); 2]> {
        let cfg = &self.analysis.cfg;
        let mut edges = <&[_; 2]>::try_from(cfg.predecessors(header)).ok()?.each_ref();
        edges.sort_by_key(|edge| cfg.position(edge.block));
        cfg.dominates(header, edges[1].block).then(|| edges.map(|edge| (edge.block, edge.edge as usize)))
    }

    /// Of a vector that `is_line`.
    fn line(&mut self, vector: Value, at: Point) -> Line {
        let inst = self.function[vector];
        let ty = inst.ty.element();
        let (start, stride) = match inst.op {
            Op::Param => return self.scalar_counter(vector),
            Op::Splat => return Line { start: inst.args[0], stride: self.constant(ty, 0) },
            Op::Const => (inst.imm as i64, 0),
            Op::StepVector => (0, 1),
            Op::ConstWords => self.function.progression(&inst).expect("it is a line"),
            op => {
                let swaps = op == Op::Mul && !self.is_uniform(inst.args[1]);
                let [left, right] = [swaps, !swaps].map(|index| self.line(inst.args[usize::from(index)], at));
                let op = if op == Op::Or { Op::Add } else { op };
                let other = if matches!(op, Op::Mul | Op::Shl) { right.start } else { right.stride };
                let start = self.compute(op, left.start, right.start, at);
                return Line { start, stride: self.compute(op, left.stride, other, at) };
            }
        };
        Line { start: self.constant(ty, start as u64), stride: self.constant(ty, stride as u64) }
    }

    fn scalar_counter(&mut self, param: Value) -> Line {
        if let Some(&(_, line)) = self.counters.iter().rfind(|known| known.0 == param) {
            return line;
        }
        let (header, [first, step]) = (self.editor.usage.home(param), self.counter(param).expect("it is a line"));
        let [entry, latch] = self.edges(header).expect("it is a counter");
        let [before, after] = [entry, latch].map(|(block, _)| (block, self.function.terminator(block)));
        let (first, step) = (self.line(first, before), self.line(step, after).start);
        let start = self.editor.add_param(self.function, header, self.function.ty(param).element());
        let next = self.compute(Op::Add, start, step, after);
        Editor::pass(self.function, entry.1, [first.start]);
        Editor::pass(self.function, latch.1, [next]);
        self.counters.push((param, Line { start, ..first }));
        Line { start, ..first }
    }

    fn compute(&mut self, op: Op, left: Value, right: Value, at: Point) -> Value {
        let inst = Inst::new(op, self.function.ty(left), [left, right]);
        match (op, self.function.constant(left), self.function.constant(right)) {
            (_, Some(left), Some(right)) if let Some(number) = fold_int(&inst, inst.ty, [left, right, 0]) => {
                self.constant(inst.ty, number)
            }
            (Op::Add, Some(0), _) => right,
            (Op::Mul | Op::Shl, Some(0), _) | (Op::Add | Op::Sub | Op::Shl, _, Some(0)) => left,
            _ => self.insert(inst, at),
        }
    }

    fn constant(&mut self, ty: Type, number: u64) -> Value {
        self.editor.floating(self.function, Inst::constant(ty, number & ty.mask()))
    }

    fn insert(&mut self, inst: Inst, (block, anchor): Point) -> Value {
        self.editor.insert(self.function, inst, block, anchor)
    }
}
