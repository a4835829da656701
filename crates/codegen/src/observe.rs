//! Times, prints and checks the result of each stage.

use std::time::{Duration, Instant};

use lowr_ir::{Function, GlobalId, Lineage, Link};

use crate::mir::{self, MFunction};
use crate::{Context, Error, Processor, Stage};

/// A function after a stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub function: String,
    pub stage: Stage,
    pub text: String,
    /// The name of a value in the text, and the number of a value as it was read that it stands for.
    pub origins: Vec<(String, u32)>,
}

#[derive(Default)]
pub struct Observer {
    /// The time spent in each stage so far, if `Options::time_stages` is set. The caller accounts for reading.
    pub times: [Duration; Stage::ALL.len()],
    /// What `Options::print_after` asks for. The caller takes them after each function.
    pub snapshots: Vec<Snapshot>,
    stage_start: Option<Instant>,
    prints: bool,
    /// The keys under which the values as they were read are followed.
    followed: std::ops::Range<u32>,
}

impl Observer {
    pub(crate) fn begin(&mut self, context: &Context, function: &mut Function) {
        let (options, name) = (context.options, context.names.get(function.global));
        let is_chosen =
            || options.print_only.is_empty() || options.print_only.iter().any(|each| each.as_bytes() == name);
        self.prints = !options.print_after.is_empty() && is_chosen();
        self.followed = if self.prints { function.follow_all() } else { 0..0 };
        self.stage_start = options.time_stages.then(Instant::now);
        self.print_ir(Stage::Read, context, function);
    }

    fn print_ir(&mut self, stage: Stage, context: &Context, function: &Function) {
        let print = || lowr_ir::print(function, Some(context.module)).to_string();
        self.after(stage, context, (function.global, &function.lineage, '%'), print);
    }

    pub(crate) fn after_ir(&mut self, stage: Stage, context: &Context, function: &Function) -> Result<(), Error> {
        self.print_ir(stage, context, function);
        if context.options.verify {
            lowr_ir::verify(function).map_err(|fault| Error::Internal(format!("after {}: {fault}", stage.name())))?;
        }
        Ok(())
    }

    /// `order` lists the blocks, unless they are to come by number.
    pub(crate) fn after_machine(
        &mut self,
        stage: Stage,
        target: &dyn Processor,
        context: &Context,
        function: &MFunction,
        order: &[u32],
    ) {
        let print = || {
            let order = if order.is_empty() { function.block_numbers().collect() } else { order.to_vec() };
            let name = context.names.get(function.code.function).escape_ascii();
            format!("function {name}\n{}", mir::print(function, target, order))
        };
        self.after(stage, context, (function.code.function, &function.lineage, 'v'), print);
    }

    /// For a target with stages of its own. A stage may be reported more than once.
    pub fn after_own(&mut self, stage: Stage, context: &Context, function: GlobalId, print: impl FnOnce() -> String) {
        self.after(stage, context, (function, &Lineage::default(), ' '), print);
    }

    pub(crate) fn after_emit(&mut self, context: &Context, code: &lowr_output::Code) {
        let print = || match context.options.listing {
            true => String::from_utf8_lossy(&code.bytes).into(),
            false => format!("{:02x?}\n", code.bytes),
        };
        self.after(Stage::Emit, context, (code.function, &Lineage::default(), ' '), print);
    }

    #[inline]
    fn after(
        &mut self,
        stage: Stage,
        context: &Context,
        (id, lineage, sigil): (GlobalId, &Lineage, char),
        print: impl FnOnce() -> String,
    ) {
        if let Some(start) = &mut self.stage_start {
            let now = Instant::now();
            self.times[stage as usize] += now - std::mem::replace(start, now);
        }
        if self.prints && context.options.print_after.contains(&stage) {
            let links = lineage.links.iter().filter(|link| self.followed.contains(&link.key));
            let origin = |link: &Link| Some((format!("{sigil}{}", link.value()?.0), link.key - self.followed.start));
            let origins = links.filter_map(origin).collect();
            let function = String::from_utf8_lossy(context.names.get(id)).into();
            self.snapshots.push(Snapshot { function, stage, text: print(), origins });
        }
    }
}
