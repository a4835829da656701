//! The steps that the pipeline asks of this target.

use std::sync::{Arc, OnceLock};

use lowr_codegen::legalize::Rules;
use lowr_codegen::{Bodies, Context, Error, Target, Tuning, Workspace};
use lowr_ir::{Function, Type, Value};
use lowr_output::{Code, Names};

use crate::abi::Interface;
use crate::back::{Back, Job};
use crate::object::{self, Summary};
use crate::prepare::{Prepare, Survey};
use crate::{Subtarget, legal};

/// A processor with one set of features and one floating-point mode.
pub struct AmdGpu {
    subtarget: Subtarget,
    rules: OnceLock<Rules>,
    /// Shared by the targets of a module.
    survey: Arc<OnceLock<Survey>>,
}

/// What each thread keeps.
#[derive(Default)]
struct Buffers {
    prepare: Prepare,
    interface: Interface,
    back: Back,
}

impl AmdGpu {
    /// The targets for the functions of one module.
    pub fn for_module(subtargets: Vec<Subtarget>) -> impl Iterator<Item = Self> {
        let survey = Arc::default();
        subtargets.into_iter().map(move |subtarget| Self {
            subtarget,
            rules: OnceLock::new(),
            survey: Arc::clone(&survey),
        })
    }
}

impl Target for AmdGpu {
    fn pointer_type(&self) -> Type {
        Type::I64
    }

    fn tuning(&self) -> Tuning {
        Tuning { branches_diverge: true, largest_displacement: 1 << 20, ..Tuning::plain(Type::I64) }
    }

    fn expand_intrinsic(
        &self,
        number: u32,
        function: &mut Function,
        arguments: &[Value],
        results: &[Type],
    ) -> Option<Result<Vec<Value>, String>> {
        crate::intrinsics::expand(&self.subtarget.chip, number, function, arguments, results)
    }

    fn legalizer_rules(&self) -> &Rules {
        self.rules.get_or_init(|| legal::rules(&self.subtarget))
    }

    fn survey(&self, context: &Context, bodies: &Bodies) -> Result<(), Error> {
        self.survey.get_or_init(|| Survey::new(&self.subtarget, context.module, bodies));
        Ok(())
    }

    fn prepare(&self, context: &Context, function: &mut Function, workspace: Workspace) -> Result<(), Error> {
        let (buffers, survey) = (workspace.own.get::<Buffers>(), self.survey.get().expect("the survey comes first"));
        buffers.interface =
            buffers.prepare.run((&self.subtarget, context, survey), function, &workspace.analysis.cfg)?;
        workspace.upkeep.done_with(&mut buffers.prepare);
        Ok(())
    }

    fn compile_legal(&self, context: &Context, function: &mut Function, workspace: Workspace) -> Result<Code, Error> {
        let Workspace { analysis, buffer, observer, own, upkeep, .. } = workspace;
        let Buffers { interface, back, .. } = own.get();
        let job = Job { subtarget: &self.subtarget, context, interface, analysis, buffer, observer, upkeep };
        let (mut code, resources) = back.compile(job, function)?;
        code.align_log2 = code.align_log2.max(if interface.convention.is_entry() { 8 } else { 2 });
        let (interface, header) = (std::mem::take(interface), function.header.take().unwrap_or_default());
        let summary = Summary { function: function.global, subtarget: self.subtarget, interface, resources, header };
        code.summary.0 = Some(Arc::new(summary));
        Ok(code)
    }

    fn conclude(&self, context: &Context, functions: &mut [Code]) -> Result<Option<Code>, Error> {
        object::conclude(&self.subtarget, context, functions).map(Some)
    }

    fn assemble(&self, text: &[u8], names: Option<&Names>) -> Result<Code, Error> {
        crate::assembler::module(&self.subtarget.chip, text, names)
    }
}
