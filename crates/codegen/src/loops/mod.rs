//! Puts computations where they run least: hoists invariants, reduces induction variables and sinks values.
//! Leaves no dead code.
//!
//! Blocks and edges stay as they are. The only operations that it makes are `add`, `sub`, `shl`, `mul` and `freeze`,
//! on the types of the induction variables that it finds.

mod affine;
mod hoist;
mod plan;
mod rewrite;
mod sink;
mod strides;
mod survey;

use lowr_ir::{Block, Cfg, Function, Op};

use crate::Tuning;
use crate::analysis::{Analysis, Loop, refill};
use crate::edit::Editor;

/// A block that runs in more than this part of the trips lies on the usual path of its loop.
const USUAL: f32 = 0.7;

#[derive(Default)]
pub struct Loops {
    editor: Editor,
    /// For each loop, whether its usual path has no call. Beside a call, an instruction is not worth a register.
    is_tight: Vec<bool>,
    /// For each loop, how often it and those within it make a call.
    calls: Vec<f32>,
    survey: survey::Survey,
    plan: plan::Plan,
    rewriter: rewrite::Rewriter,
    sinker: sink::Sinker,
}

impl Loops {
    /// Keeps `analysis` valid.
    pub fn run(&mut self, tuning: &Tuning, function: &mut Function, analysis: &Analysis) {
        let cfg = &analysis.cfg;
        self.find_tight_loops(function, analysis);
        if self.is_tight.contains(&true) {
            self.editor.begin(function, cfg);
            hoist::hoist(function, analysis, &self.is_tight, &self.calls, &mut self.editor);
            self.reduce(tuning, function, analysis);
            self.apply(function, cfg);
        }
        self.editor.begin_uncounted(function);
        self.sinker.sink(tuning, function, analysis, &mut self.editor);
        self.apply(function, cfg);
    }

    /// For a target with strided accesses. It runs before the legalizer, which may split the vectors of addresses.
    pub fn find_strides(&mut self, function: &mut Function, analysis: &Analysis) {
        strides::find_strides(function, analysis, &mut self.editor);
    }

    fn find_tight_loops(&mut self, function: &Function, analysis: &Analysis) {
        refill(&mut self.is_tight, analysis.loops.all().len(), true);
        refill(&mut self.calls, analysis.loops.all().len(), 0.0);
        for &block in analysis.cfg.order() {
            let id = analysis.loops.of(block);
            if id.is_some() && has_call(function, block) {
                let is_usual = analysis.frequency(block) > USUAL * analysis.frequency(analysis.loops[id].header);
                self.is_tight[id.index()] &= !is_usual;
                self.calls[id.index()] += analysis.frequency(block);
            }
        }
        for (index, around) in analysis.loops.all().iter().enumerate().filter(|(_, around)| around.parent.is_some()) {
            self.calls[around.parent.index()] += self.calls[index];
        }
    }

    fn apply(&mut self, function: &mut Function, cfg: &Cfg) {
        if self.editor.has_edits() || self.editor.has_dead_params(function, cfg) {
            self.editor.finish(function, cfg);
        }
    }

    fn reduce(&mut self, tuning: &Tuning, function: &mut Function, analysis: &Analysis) {
        self.survey.reset(function, tuning);
        for (around, _) in analysis.loops.all().iter().zip(&self.is_tight).rev().filter(|(_, is_tight)| **is_tight) {
            if self.survey.take(function, analysis, &mut self.editor, around) && self.plan.make(function, &self.survey)
            {
                self.rewriter.rewrite(function, &analysis.cfg, &mut self.editor, &self.survey, &self.plan);
            }
        }
    }
}

fn has_call(function: &Function, block: Block) -> bool {
    function.insts[function[block].insts.range()].iter().any(|inst| matches!(inst.op, Op::Call | Op::Invoke))
}

/// The last block before the loop that dominates it, unless that lies in another loop beside it.
fn preheader(analysis: &Analysis, around: &Loop) -> Option<Block> {
    let block = analysis.cfg.idom(around.header);
    (analysis.loops.of(block) == around.parent).then_some(block)
}
