//! Reads and compiles the bodies of a module, in parallel.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use lowr_codegen::{Compiler, Context, Upkeep};
use lowr_ir::{Function, GlobalKind};
use lowr_output::Code;
use lowr_reader::{Reader, Scratch};

use crate::error::guarded;
use crate::target::Subtargets;
use crate::{Error, Options, Report, Snapshot, Stage, parallel};

/// For all functions together, as machine code or as a listing.
const MAX_CODE_BYTES: usize = 1 << 31;

/// Buffers are not kept after a function of more instructions.
const LARGEST_KEPT: usize = 1 << 15;

/// The buffers of one thread.
#[derive(Default)]
struct Worker {
    scratch: Scratch,
    function: Function,
    compiler: Compiler,
}

/// A body that the object must hold.
struct Job {
    body: usize,
    attributes: u32,
}

struct Outcome {
    code: Result<Code, Error>,
    snapshots: Vec<Snapshot>,
    times: Option<Box<[Duration; Stage::ALL.len()]>>,
}

/// The code of each function that the module defines, or the error of the first that fails.
pub fn compile(
    reader: &Reader,
    context: &Context,
    subtargets: &Subtargets,
    options: &Options,
    report: &mut Report,
) -> Result<Vec<Code>, Error> {
    let jobs = jobs(reader);
    let bodies = |visit: &mut dyn FnMut(&Function)| {
        let (mut scratch, mut function) = Default::default();
        for job in &jobs {
            // A fault is reported when the body is compiled.
            if reader.read_body(job.body, &mut scratch, &mut function).is_ok() {
                visit(&function);
            }
        }
    };
    subtargets.plain().survey(context, &bodies).map_err(Error::new)?;
    let sizes: Vec<_> = jobs.iter().map(|job| reader.bodies()[job.body].size).collect();
    let written = AtomicUsize::new(0);
    let run = |worker: &mut Worker, index: usize| {
        let job = &jobs[index];
        let code = guarded(|| worker.compile(reader, context, subtargets, job));
        Outcome {
            code: code
                .map_err(|error| error.in_function(context.names.get(reader.bodies()[job.body].global)))
                .and_then(|code| within_limit(code, &written)),
            snapshots: std::mem::take(&mut worker.compiler.observer.snapshots),
            times: options.time_stages.then(|| Box::new(std::mem::take(&mut worker.compiler.observer.times))),
        }
    };
    let mut outcomes = parallel::run(&sizes, thread_count(options, &sizes), run, |outcome| outcome.code.is_err());
    if options.time_stages {
        let times = || outcomes.iter().filter_map(|outcome| outcome.times.as_deref());
        report.times.extend(Stage::ALL.map(|stage| (stage.name(), times().map(|times| times[stage as usize]).sum())));
    }
    report.snapshots.extend(outcomes.iter_mut().flat_map(|outcome| outcome.snapshots.drain(..)));
    outcomes.into_iter().map(|outcome| outcome.code).collect()
}

fn within_limit(code: Code, written: &AtomicUsize) -> Result<Code, Error> {
    let size = code.fragments.iter().map(|fragment| fragment.code.bytes.len()).sum::<usize>() + code.bytes.len();
    if written.fetch_add(size, Relaxed) + size > MAX_CODE_BYTES {
        return Err(Error::new(format_args!("the code exceeds the limit of {} GiB", MAX_CODE_BYTES >> 30)));
    }
    Ok(code)
}

fn jobs(reader: &Reader) -> Vec<Job> {
    let globals = reader.bodies().iter().map(|body| &reader.module()[body.global]);
    let jobs = globals.enumerate().filter_map(|(body, global)| match global.kind {
        GlobalKind::Function { attributes, .. } if global.is_definition() => Some(Job { body, attributes }),
        _ => None,
    });
    jobs.collect()
}

fn thread_count(options: &Options, sizes: &[usize]) -> usize {
    options.threads.map_or_else(|| parallel::useful_threads(sizes.iter().sum()), NonZeroUsize::get)
}

impl Worker {
    fn compile(
        &mut self,
        reader: &Reader,
        context: &Context,
        subtargets: &Subtargets,
        job: &Job,
    ) -> Result<Code, Error> {
        let start = context.options.time_stages.then(Instant::now);
        let target = subtargets.get(job.attributes);
        reader.read_body_with(
            job.body,
            &mut self.scratch,
            &mut self.function,
            &|id, function, arguments, results| target.expand_intrinsic(id, function, arguments, results),
        )?;
        let is_rare = reader.bodies().len() == 1 || self.function.insts.len() > LARGEST_KEPT;
        self.compiler.upkeep = if is_rare { Upkeep::Free } else { Upkeep::Keep };
        self.compiler.upkeep.done_with(&mut self.scratch);
        self.compiler.observer.times[Stage::Read as usize] += start.map_or(Duration::ZERO, |start| start.elapsed());
        self.compiler.compile(target, context, &mut self.function).map_err(Error::new)
    }
}
