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
mod survey;

use lowr_ir::{Block, Cfg, Function};

use crate::Tuning;
use crate::analysis::{Analysis, Loop};
use crate::edit::Editor;

#[derive(Default)]
pub struct Loops {
    editor: Editor,
    survey: survey::Survey,
    plan: plan::Plan,
    rewriter: rewrite::Rewriter,
    sinker: sink::Sinker,
}

impl Loops {
    /// Keeps `analysis` valid.
    pub fn run(&mut self, tuning: &Tuning, function: &mut Function, analysis: &Analysis) {
        let cfg = &analysis.cfg;
        if !analysis.loops.all().is_empty() {
            self.editor.begin(function, cfg);
            hoist::hoist(function, analysis, &mut self.editor);
            self.reduce(tuning, function, analysis);
            self.apply(function, cfg);
        }
        self.editor.begin_uncounted(function);
        self.sinker.sink(function, analysis, &mut self.editor);
        self.apply(function, cfg);
    }

    fn apply(&mut self, function: &mut Function, cfg: &Cfg) {
        if self.editor.has_edits() || self.editor.has_dead_params(function, cfg) {
            self.editor.finish(function, cfg);
        }
    }

    fn reduce(&mut self, tuning: &Tuning, function: &mut Function, analysis: &Analysis) {
        self.survey.reset(function, tuning);
        for around in analysis.loops.all().iter().rev() {
            if self.survey.take(function, analysis, &mut self.editor, around) && self.plan.make(function, &self.survey)
            {
                self.rewriter.rewrite(function, &analysis.cfg, &mut self.editor, &self.survey, &self.plan);
            }
        }
    }
}

/// The last block before the loop that dominates it, unless that lies in another loop beside it.
fn preheader(analysis: &Analysis, around: &Loop) -> Option<Block> {
    let block = analysis.cfg.idom(around.header);
    (analysis.loops.of(block) == around.parent).then_some(block)
}
