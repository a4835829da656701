//! Replaces a loop's induction variables, and all that follows from them, by those of a plan.

use lowr_ir::{Block, Cfg, Function, Inst, Op, Value};

use super::affine::Affine;
use super::plan::Plan;
use super::survey::{Purpose, Survey, Use};
use crate::analysis::refill;
use crate::edit::{Editor, Site};

/// How many earlier results are searched for one that can be used again.
const RECENT: usize = 24;

#[derive(Clone, Copy)]
struct Variable {
    affine: Affine,
    param: Value,
    step: Value,
    /// The increment, once a use has asked for it.
    next: Value,
}

#[derive(Default)]
pub struct Rewriter {
    variables: Vec<Variable>,
    /// What stands for each term of the variables. One that is poison must not spread to the uses that they serve.
    frozen: Vec<(Value, Value)>,
    invariants: Vec<(Affine, Value)>,
    /// For each node, the last register that was made for it.
    registers: Vec<Value>,
}

struct Writer<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    editor: &'a mut Editor,
    survey: &'a Survey,
    state: &'a mut Rewriter,
}

/// Before the instruction, in the block.
type Point = (Block, Value);

impl Rewriter {
    pub fn rewrite(&mut self, function: &mut Function, cfg: &Cfg, editor: &mut Editor, survey: &Survey, plan: &Plan) {
        self.variables.clear();
        self.frozen.clear();
        self.invariants.clear();
        refill(&mut self.registers, survey.nodes.len(), Value::NONE);
        survey.nodes.iter().for_each(|node| editor.remove(node.value));

        let mut writer = Writer { function, cfg, editor, survey, state: self };
        plan.variables.iter().for_each(|variable| writer.freeze_terms(variable));
        plan.variables.iter().for_each(|variable| writer.add_variable(variable));
        if !writer.function.lineage.links.is_empty() {
            writer.equate_nodes();
        }
        let end = writer.end_of(survey.latch);
        for (index, each) in survey.uses.iter().enumerate() {
            if each.purpose == Purpose::Test && each.anchor == end.1 {
                // Nothing comes between the tested increment and its branch.
                for other in (0..plan.variables.len()).filter(|&other| other != plan.server(index)) {
                    writer.increment(other, end);
                }
            }
            writer.serve(each, plan.server(index));
        }
        for index in 0..plan.variables.len() {
            let next = writer.increment(index, end);
            Editor::pass(writer.function, survey.back_edge, [next]);
        }
    }
}

impl Writer<'_> {
    /// Lets a debugger find a counter that is gone from a variable that keeps in step with it.
    fn equate_nodes(&mut self) {
        for node in &self.survey.nodes {
            if let Some(like) = self.state.variables.iter().find(|each| each.affine.differs_by_constant(&node.affine)) {
                self.editor.equate(node.value, like.param, node.affine.offset.wrapping_sub(like.affine.offset));
            }
        }
    }

    fn end_of(&self, block: Block) -> Point {
        (block, self.function.terminator(block))
    }

    fn constant(&mut self, like: &Affine, value: i64) -> Value {
        self.editor.floating(self.function, Inst::constant(like.ty, value as u64))
    }

    fn binary(&mut self, op: Op, left: Value, right: Value, (block, anchor): Point) -> Value {
        let inst = Inst::new(op, self.function.ty(left), [left, right]);
        self.editor.insert(self.function, inst, block, anchor)
    }

    fn with_constant(&mut self, op: Op, left: Value, right: i64, at: Point) -> Value {
        if right == 0 {
            return left;
        }
        let right = self.editor.floating(self.function, Inst::constant(self.function.ty(left), right as u64));
        self.binary(op, left, right, at)
    }

    /// `sum + value * times`, where a missing sum is zero.
    fn add_multiple(&mut self, sum: Option<Value>, value: Value, times: i64, at: Point) -> Value {
        let ty = self.function.ty(value);
        let magnitude = times.unsigned_abs() & ty.mask();
        let (product, op) = match magnitude.is_power_of_two() {
            true => {
                let shifted = self.with_constant(Op::Shl, value, magnitude.trailing_zeros().into(), at);
                (shifted, if times < 0 { Op::Sub } else { Op::Add })
            }
            false => (self.with_constant(Op::Mul, value, times, at), Op::Add),
        };
        let sum = match sum {
            None if op == Op::Add => return product,
            None => self.editor.floating(self.function, Inst::constant(ty, 0)),
            Some(sum) => sum,
        };
        self.binary(op, sum, product, at)
    }

    fn freeze_terms(&mut self, variable: &Affine) {
        let (block, anchor) = self.end_of(self.survey.preheader);
        for value in variable.terms().iter().map(|term| term.value).chain([variable.factor]) {
            let is_new = value.is_some() && self.state.frozen.iter().all(|pair| pair.0 != value);
            if is_new && !self.function[value].op.is_floating() {
                let inst = Inst::new(Op::Freeze, variable.ty, [value]);
                self.state.frozen.push((value, self.editor.insert(self.function, inst, block, anchor)));
            }
        }
    }

    /// Computes it before the loop.
    fn invariant(&mut self, affine: &Affine) -> Value {
        if let Some(&(_, value)) = self.state.invariants.iter().rev().take(RECENT).find(|known| known.0 == *affine) {
            return value;
        }
        let (at, mut sum) = (self.end_of(self.survey.preheader), None);
        for is_negative in [false, true] {
            for term in affine.terms().iter().filter(|term| (term.times < 0) == is_negative) {
                let value =
                    self.state.frozen.iter().find(|pair| pair.0 == term.value).map_or(term.value, |pair| pair.1);
                sum = Some(self.add_multiple(sum, value, term.times, at));
            }
        }
        let value = match sum {
            Some(sum) => self.with_constant(Op::Add, sum, affine.offset, at),
            None => self.constant(affine, affine.offset),
        };
        self.state.invariants.push((*affine, value));
        value
    }

    fn add_variable(&mut self, affine: &Affine) {
        let (start, step) = (self.invariant(&affine.start()), self.invariant(&affine.step()));
        let param = self.editor.add_param(self.function, self.survey.header, affine.ty);
        Editor::pass(self.function, self.survey.entry, [start]);
        self.state.variables.push(Variable { affine: *affine, param, step, next: Value::NONE });
    }

    /// `at` dominates the latch.
    fn increment(&mut self, index: usize, at: Point) -> Value {
        let Variable { param, step, next, .. } = self.state.variables[index];
        if next.is_none() {
            self.state.variables[index].next = self.binary(Op::Add, param, step, at);
        }
        self.state.variables[index].next
    }

    fn is_available(&self, value: Value, block: Block) -> bool {
        value.is_some() && self.cfg.dominates(self.editor.usage.home(value), block)
    }

    /// The variable before or after its increment, whichever is live at the use, and what that holds.
    fn current(&mut self, each: &Use, index: usize) -> (Value, Affine) {
        let Variable { affine, param, next, .. } = self.state.variables[index];
        let is_itself = each.purpose == Purpose::Value && each.affine == affine;
        let Some(later) = affine.plus(&affine.step(), 1).filter(|_| !is_itself) else { return (param, affine) };
        let wants_increment = match each.purpose {
            Purpose::Address => false,
            Purpose::Test => {
                let is_round = |(_, limit): (i64, Affine)| limit.offset == 0 && affine.factor.is_none();
                later.in_terms_of(&each.affine).is_some_and(is_round)
            }
            Purpose::Value => each.affine == later,
        };
        let is_possible = match each.purpose {
            Purpose::Test => later.in_terms_of(&each.affine).is_some(),
            _ => each.affine.in_terms_of(&later).is_some(),
        };
        let is_last = (each.block, each.anchor) == self.end_of(self.survey.latch);
        let makes_increment =
            next.is_none() && (is_last || wants_increment && self.cfg.dominates(each.block, self.survey.latch));
        match is_possible && (makes_increment || self.is_available(next, each.block)) {
            true => (self.increment(index, (each.block, each.anchor)), later),
            false => (param, affine),
        }
    }

    fn serve(&mut self, each: &Use, variable: usize) {
        let value = match (each.purpose, each.site) {
            (Purpose::Test, Some(Site::Operand(test, index))) => {
                let (value, held) = self.current(each, variable);
                let (_, limit) = held.in_terms_of(&each.affine).expect("the plan serves the test");
                let limit = self.invariant(&limit);
                // The variable goes first.
                self.function[test].args[..2].copy_from_slice(&[value, limit]);
                self.function[test].args[index]
            }
            _ if self.is_available(self.state.registers[each.node], each.block) && each.purpose == Purpose::Value => {
                self.state.registers[each.node]
            }
            _ => self.compute(each, variable),
        };
        let Some(site) = each.site else { return self.editor.replace(self.survey.nodes[each.node].value, value) };
        site.set(self.function, value);
        if let Site::Operand(user, _) = site
            && user != each.anchor
        {
            self.editor.move_before(user, each.block, each.anchor);
        }
    }

    /// In the shape of an addressing mode.
    fn compute(&mut self, each: &Use, variable: usize) -> Value {
        let (at, (value, held)) = ((each.block, each.anchor), self.current(each, variable));
        let (times, rest) = each.affine.in_terms_of(&held).expect("the plan serves the use");
        let base = (!rest.terms().is_empty()).then(|| self.invariant(&rest.with_offset(0)));
        let sum = self.add_multiple(base, value, times, at);
        let value = self.with_constant(Op::Add, sum, rest.offset, at);
        if each.purpose == Purpose::Value {
            self.state.registers[each.node] = value;
        }
        value
    }
}
