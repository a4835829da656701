//! The stages, in order.

use std::any::Any;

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
use crate::{Context, Error, Observer, Processor, Stage, Target, debug, protect};

/// Compiles one function after another. Each thread has one, which keeps the buffers of every stage.
#[derive(Default)]
pub struct Compiler {
    analysis: Analysis,
    combine: Combine,
    branches: Branches,
    legalizer: Option<Legalizer>,
    loops: Loops,
    own: Option<Box<dyn Any>>,
    buffer: Buffer,
    dominance: Dominance,
    debug: debug::Describer,
    pub observer: Observer,
    pub upkeep: Upkeep,
}

/// What becomes of a stage's buffers once it is done with a function.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Upkeep {
    #[default]
    Keep,
    /// No later function is likely to fill them, and the next stage is spared the faults of fresh pages.
    Free,
}

impl Upkeep {
    #[inline]
    pub fn done_with<T: Default>(self, buffers: &mut T) {
        if self == Self::Free {
            *buffers = T::default();
        }
    }
}

/// The buffers of the shared stages from selection on.
#[derive(Default)]
struct BackHalf {
    selection: select::Buffers,
    machine: MFunction,
    allocator: Allocator,
    layout: Layout,
}

/// What a thread lends to the steps of a target.
pub struct Workspace<'a> {
    pub analysis: &'a mut Analysis,
    pub buffer: &'a mut Buffer,
    pub observer: &'a mut Observer,
    pub own: OwnBuffers<'a>,
    pub upkeep: Upkeep,
    debug: &'a mut debug::Describer,
}

/// The buffers that a target keeps from one function to the next.
pub struct OwnBuffers<'a>(&'a mut Option<Box<dyn Any>>);

impl<'a> OwnBuffers<'a> {
    /// A target always asks for the same type.
    pub fn get<T: Default + 'static>(self) -> &'a mut T {
        self.0.take_if(|held| !held.is::<T>());
        self.0.get_or_insert_with(|| Box::new(T::default())).downcast_mut().expect("any other type was dropped")
    }
}

impl Compiler {
    pub fn compile(&mut self, target: &dyn Target, context: &Context, function: &mut Function) -> Result<Code, Error> {
        self.observer.begin(context, function);
        let (tuning, upkeep) = (&target.tuning(), self.upkeep);
        self.analysis.is_level = !context.optimizes(function);
        self.analysis.compute(function);
        if let Some(value) = self.dominance.find_fault(function, &self.analysis.cfg) {
            let inst = &function[value];
            let kind = if inst.op == lowr_ir::Op::Param { "phi" } else { inst.op.name() };
            return Err(Error::Invalid(format!("an instruction ({kind} {}) does not dominate all its uses", inst.ty)));
        }
        upkeep.done_with(&mut self.dominance);
        self.debug.begin(context, function);
        target.prepare(context, function, self.workspace())?;
        self.observer.after_ir(Stage::Analyse, context, function)?;
        if context.optimizes(function) {
            self.combine.run(tuning, context, function, &mut self.analysis);
            upkeep.done_with(&mut self.combine);
            if tuning.strided_access {
                self.loops.find_strides(function, &self.analysis);
            }
            self.observer.after_ir(Stage::Combine, context, function)?;
        }
        if protect::run(target, context, function, &self.analysis.cfg)? {
            self.analysis.compute(function);
        }
        let has_new_blocks = self.branches.run(tuning, context, function, &self.analysis);
        upkeep.done_with(&mut self.branches);
        if has_new_blocks {
            self.analysis.compute(function);
        }
        self.observer.after_ir(Stage::Branches, context, function)?;
        let (rules, preferences) = (target.legalizer_rules(), Preferences::of(context, function));
        let legalizer = self.legalizer.get_or_insert_default();
        let outcome = legalizer.run(rules, function, self.analysis.cfg.order(), preferences)?;
        upkeep.done_with(&mut self.legalizer);
        if outcome == Outcome::NewBlocks {
            self.analysis.compute(function);
        }
        self.observer.after_ir(Stage::Legalize, context, function)?;
        if context.optimizes(function) {
            self.loops.run(tuning, function, &self.analysis);
            upkeep.done_with(&mut self.loops);
            self.observer.after_ir(Stage::Loops, context, function)?;
        }
        let code = target.compile_legal(context, function, self.workspace())?;
        self.observer.after_emit(context, &code);
        Ok(code)
    }

    fn workspace(&mut self) -> Workspace<'_> {
        let Self { analysis, buffer, observer, own, debug, upkeep, .. } = self;
        Workspace { analysis, buffer, observer, own: OwnBuffers(own), upkeep: *upkeep, debug }
    }
}

impl Workspace<'_> {
    /// Runs the shared stages from selection on.
    pub fn compile_for(
        self,
        target: &dyn Processor,
        context: &Context,
        function: &mut Function,
    ) -> Result<Code, Error> {
        let BackHalf { selection, machine, allocator, layout } = self.own.get();
        let optimize = context.optimizes(function);
        target.select(Selection::new(context, function, self.analysis, machine, selection))?;
        self.upkeep.done_with(selection);
        self.upkeep.done_with(self.analysis);
        self.upkeep.done_with(&mut function.insts);
        self.observer.after_machine(Stage::Select, target, context, machine, &[]);

        let unallocated = context.options.verify.then(|| machine.operands.clone());
        if context.prefers_size(function) {
            machine.level_frequencies(context.minimizes_size(function));
        }
        allocator.run(machine, optimize, self.upkeep);
        self.upkeep.done_with(allocator);
        self.observer.after_machine(Stage::Allocate, target, context, machine, &[]);
        if let Some(operands) = unallocated {
            allocate::check(machine, &operands).map_err(|fault| Error::Internal(format!("allocation: {fault}")))?;
        }

        self.debug.after_allocation(context, function, machine);
        target.place_modes(machine);
        if optimize {
            target.polish(machine);
            layout.optimize(machine, context.prefers_size(function));
        } else {
            layout.keep_order(machine);
        }
        self.observer.after_machine(Stage::Finish, target, context, machine, &layout.order);

        target.emit(context, machine, layout, self.buffer)?;
        if let Some(trace) = function.debug.take() {
            self.debug.finish(target, context, *trace, machine, layout, self.buffer);
        }
        Ok(std::mem::take(&mut machine.code))
    }
}
