//! The stages, in order.

use lowr_ir::{Dominance, Function};
use lowr_output::Code;

use crate::allocate::{self, Allocator};
use crate::analysis::Analysis;
use crate::branches::Branches;
use crate::combine::Combine;
use crate::emit::buffer::Buffer;
use crate::finish::Layout;
use crate::legalize::{Legalizer, Outcome, Preferences};
use crate::loops::Loops;
use crate::mir::MFunction;
use crate::select::{self, Selection};
use crate::{Context, Error, Observer, Stage, Target, protect};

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
    dominance: Dominance,
    pub observer: Observer,
}

impl Compiler {
    pub fn compile(&mut self, target: &dyn Target, context: &Context, function: &mut Function) -> Result<Code, Error> {
        self.observer.begin(context, function);
        let tuning = &target.tuning();
        self.analysis.compute(function);
        if let Some(value) = self.dominance.find_fault(function, &self.analysis.cfg) {
            let inst = &function[value];
            let kind = if inst.op == lowr_ir::Op::Param { "phi" } else { inst.op.name() };
            return Err(Error::Invalid(format!("an instruction ({kind} {}) does not dominate all its uses", inst.ty)));
        }
        self.observer.after_ir(Stage::Analyse, context, function)?;
        if context.optimizes(function) {
            self.combine.run(tuning, context, function, &mut self.analysis);
            self.observer.after_ir(Stage::Combine, context, function)?;
        }
        if protect::run(target, context, function, &self.analysis.cfg)? {
            self.analysis.compute(function);
        }
        if self.branches.run(tuning, context, function, &self.analysis) {
            self.analysis.compute(function);
        }
        self.observer.after_ir(Stage::Branches, context, function)?;
        let (rules, preferences) = (target.legalizer_rules(), Preferences::of(context, function));
        if self.legalizer.run(rules, function, self.analysis.cfg.order(), preferences)? == Outcome::NewBlocks {
            self.analysis.compute(function);
        }
        self.observer.after_ir(Stage::Legalize, context, function)?;
        if context.optimizes(function) {
            self.loops.run(tuning, function, &self.analysis);
            self.observer.after_ir(Stage::Loops, context, function)?;
        }
        self.compile_legal(target, context, function)
    }

    fn compile_legal(&mut self, target: &dyn Target, context: &Context, function: &Function) -> Result<Code, Error> {
        let optimize = context.optimizes(function);
        target.select(Selection::new(context, function, &self.analysis, &mut self.machine, &mut self.selection))?;
        self.observer.after_machine(Stage::Select, target, context, &self.machine, &[]);

        let unallocated = context.options.verify.then(|| self.machine.operands.clone());
        self.allocator.run(&mut self.machine, optimize);
        self.observer.after_machine(Stage::Allocate, target, context, &self.machine, &[]);
        if let Some(operands) = unallocated {
            allocate::check(&self.machine, &operands)
                .map_err(|fault| Error::Internal(format!("allocation: {fault}")))?;
        }

        target.place_modes(&mut self.machine);
        if optimize {
            target.polish(&mut self.machine);
            self.layout.optimize(&mut self.machine, context.prefers_size(function));
        } else {
            self.layout.keep_order(&self.machine);
        }
        self.observer.after_machine(Stage::Finish, target, context, &self.machine, &self.layout.order);

        target.emit(context, &mut self.machine, &self.layout, &mut self.buffer)?;
        self.observer.after_emit(context, &self.machine.code);
        Ok(std::mem::take(&mut self.machine.code))
    }
}
