//! The stages, in order.

use std::time::{Duration, Instant};

use lowr_ir::Function;
use lowr_output::Code;

use crate::allocate::{self, Allocator};
use crate::analysis::Analysis;
use crate::branches::Branches;
use crate::combine::Combine;
use crate::emit::buffer::Buffer;
use crate::finish::Layout;
use crate::legalize::{Legalizer, Outcome, Preferences};
use crate::loops::Loops;
use crate::mir::{self, MFunction};
use crate::select::{self, Selection};
use crate::{Context, Error, Stage, Target};

/// Compiles one function after another. Each thread has one, which keeps the buffers of every stage.
#[derive(Default)]
pub struct Compiler {
    analysis: Analysis,
    combine: Combine,
    branches: Branches,
    legalizer: Legalizer,
    loops: Loops,
    selection: select::Buffers,
    machine: MFunction,
    allocator: Allocator,
    layout: Layout,
    buffer: Buffer,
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
        self.compile_legal(target, context, function)
    }

    fn compile_legal(&mut self, target: &dyn Target, context: &Context, function: &Function) -> Result<Code, Error> {
        let optimize = context.optimizes(function);
        target.select(Selection::new(context, function, &self.analysis, &mut self.machine, &mut self.selection))?;
        self.after_machine(Stage::Select, target, context);

        let unallocated = context.options.verify.then(|| self.machine.operands.clone());
        self.allocator.run(&mut self.machine, optimize);
        self.after_machine(Stage::Allocate, target, context);
        if let Some(operands) = unallocated {
            allocate::check(&self.machine, &operands)
                .map_err(|fault| Error::Internal(format!("allocation: {fault}")))?;
        }

        if optimize {
            target.polish(&mut self.machine);
            self.layout.optimize(&mut self.machine, context.prefers_size(function));
        } else {
            self.layout.keep_order(&self.machine);
        }
        self.after_machine(Stage::Finish, target, context);

        target.emit(context, &mut self.machine, &self.layout, &mut self.buffer)?;
        self.account(Stage::Emit);
        if context.options.print_after.contains(&Stage::Emit) {
            let bytes = &self.machine.code.bytes;
            let text =
                if context.options.listing { String::from_utf8_lossy(bytes) } else { format!("{bytes:02x?}").into() };
            self.printed += &format!("; after emit\n{text}\n");
        }
        Ok(std::mem::take(&mut self.machine.code))
    }

    fn after_machine(&mut self, stage: Stage, target: &dyn Target, context: &Context) {
        self.account(stage);
        if context.options.print_after.contains(&stage) {
            let order =
                if stage == Stage::Finish { self.layout.order.clone() } else { self.machine.block_numbers().collect() };
            let name = String::from_utf8_lossy(context.names.get(self.machine.code.function));
            self.printed +=
                &format!("; after {}\nfunction {name}\n{}\n", stage.name(), mir::print(&self.machine, target, order));
        }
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
