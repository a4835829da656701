//! The stages, in order.

use std::time::{Duration, Instant};

use lowr_ir::Function;
use lowr_output::Code;

use crate::analysis::Analysis;
use crate::branches::Branches;
use crate::combine::Combine;
use crate::legalize::{Legalizer, Outcome, Preferences};
use crate::loops::Loops;
use crate::{Context, Error, Stage, Target};

/// Compiles one function after another. Each thread has one, which keeps the buffers of every stage.
#[derive(Default)]
pub struct Compiler {
    analysis: Analysis,
    combine: Combine,
    branches: Branches,
    legalizer: Legalizer,
    loops: Loops,
    /// The time spent in each stage so far, if `Options::time_stages` is set. The caller accounts for reading.
    pub times: [Duration; Stage::ALL.len()],
    /// What `Options::print_after` asks for. The caller takes it after each function.
    pub printed: String,
    stage_start: Option<Instant>,
}

impl Compiler {
    pub fn compile(&mut self, target: &dyn Target, context: &Context, function: &mut Function) -> Result<Code, Error> {
        self.stage_start = context.options.time_stages.then(Instant::now);
        self.after_ir(Stage::Read, context, function)?;
        let tuning = &target.tuning();
        self.analysis.compute(function);
        self.after_ir(Stage::Analyse, context, function)?;
        if context.optimizes(function) {
            self.combine.run(tuning, context, function, &mut self.analysis);
            self.after_ir(Stage::Combine, context, function)?;
        }
        if self.branches.run(tuning, context, function, &self.analysis) {
            self.analysis.compute(function);
        }
        self.after_ir(Stage::Branches, context, function)?;
        let (rules, preferences) = (target.legalizer_rules(), Preferences::of(context, function));
        if self.legalizer.run(rules, function, self.analysis.cfg.order(), preferences)? == Outcome::NewBlocks {
            self.analysis.compute(function);
        }
        self.after_ir(Stage::Legalize, context, function)?;
        if context.optimizes(function) {
            self.loops.run(tuning, function, &self.analysis);
            self.after_ir(Stage::Loops, context, function)?;
        }
        Err(Error::Unsupported(format!("selection for {} pointers", target.pointer_type())))
    }

    fn after_ir(&mut self, stage: Stage, context: &Context, function: &Function) -> Result<(), Error> {
        self.account(stage);
        if context.options.print_after.contains(&stage) {
            self.printed += &format!("; after {}\n{}\n", stage.name(), lowr_ir::print(function, Some(context.module)));
        }
        if context.options.verify {
            lowr_ir::verify(function).map_err(|fault| Error::Internal(format!("after {}: {fault}", stage.name())))?;
        }
        Ok(())
    }

    fn account(&mut self, stage: Stage) {
        if let Some(start) = &mut self.stage_start {
            let now = Instant::now();
            self.times[stage as usize] += now - std::mem::replace(start, now);
        }
    }
}
