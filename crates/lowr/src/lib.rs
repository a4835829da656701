//! A fast code generator for LLVM IR that replaces `llc`.
//!
//! [`compile`] turns a module, as text or bitcode, into an object file or a listing. [`Jit`] loads it into this process.
//! Errors are values, and there is no global state: any number of threads may compile at once.
//!
//! ```
//! let options = lowr::Options { file_type: lowr::FileType::Object, ..Default::default() };
//! let output = lowr::compile(b"@answer = constant i32 42", &options)?;
//! assert!(output.bytes.starts_with(b"\x7fELF"));
//!
//! let error = lowr::compile(b"@answer = constant i32 forty", &options).unwrap_err();
//! assert!(matches!(error.location, lowr::Location::Text { line: 1, .. }));
//! # Ok::<(), lowr::Error>(())
//! ```
//!
//! Each target is a cargo feature, and all are on by default.

#![warn(missing_docs)]

mod error;
mod functions;
mod jit;
mod options;
mod page;
mod parallel;
mod target;

use std::num::NonZeroUsize;
use std::time::Instant;

use lowr_codegen::Context;
pub use lowr_codegen::{CodeModel, RelocationModel, Snapshot, Stage};
pub use lowr_ir::FramePointer;
use lowr_output::{Code, Layout, Machine, Names};
use lowr_reader::Reader;
pub use lowr_reader::is_bitcode;

pub use error::{Error, Location, Report};
pub use jit::{Function, Jit};
pub use options::{FileType, Named, Options};
pub use target::Processors;
use target::Subtargets;

/// A compiled module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// The object file or the listing.
    pub bytes: Vec<u8>,
    /// What the compilation has to say besides.
    pub report: Report,
}

/// Compiles a module in LLVM's text or bitcode format. Any number of threads may call this at once.
pub fn compile(input: &[u8], options: &Options) -> Result<Output, Error> {
    compile_with(input, options, |_| {})
}

/// Compiles each of several modules on its own, sharing [`Options::threads`] among them.
pub fn compile_all(inputs: &[&[u8]], options: &Options) -> Vec<Result<Output, Error>> {
    let sizes: Vec<_> = inputs.iter().map(|input| input.len()).collect();
    let total = sizes.iter().sum::<usize>().max(1);
    let threads = options.threads.map_or_else(|| parallel::useful_threads(total), NonZeroUsize::get);
    let job = |(): &mut (), index: usize| {
        // A module that is most of the work needs most of the threads.
        let share = NonZeroUsize::new(sizes[index].saturating_mul(threads).div_ceil(total));
        compile(inputs[index], &Options { threads: share, ..options.clone() })
    };
    parallel::run(&sizes, threads, job, |_| false)
}

fn compile_with(input: &[u8], options: &Options, adjust: fn(&mut lowr_ir::Module)) -> Result<Output, Error> {
    let mut report = Report::default();
    match error::guarded(|| compile_module(input, options, adjust, &mut report)) {
        Ok(bytes) => Ok(Output { bytes, report }),
        Err(error) => Err(Error { report: Box::new(report), ..error }),
    }
}

/// The processors and features of the target that `options` name.
pub fn processors(options: &Options) -> Result<Processors, Error> {
    Ok(target::choose(options, None)?.processors())
}

/// The text that tells which rules make an instruction such as `mul i65` legal, and what results.
pub fn explain(instruction: &str, options: &Options) -> Result<Output, Error> {
    let mut report = Report::default();
    let subtargets =
        Subtargets::new(target::choose(options, None)?, options, &Default::default(), &mut report.warnings)?;
    let text = error::guarded(|| {
        lowr_codegen::legalize::explain(subtargets.plain().legalizer_rules(), instruction).map_err(Error::new)
    })?;
    Ok(Output { bytes: text.into_bytes(), report })
}

/// A self-contained web page that shows each function after each stage, as far as the compilation gets.
pub fn page(input: &[u8], options: &Options) -> String {
    let options = Options { file_type: FileType::Assembly, print_after: Stage::ALL.into(), ..options.clone() };
    page::render(&compile(input, &options).map_or_else(|error| *error.report, |output| output.report).snapshots)
}

fn compile_module(
    input: &[u8],
    options: &Options,
    adjust: fn(&mut lowr_ir::Module),
    report: &mut Report,
) -> Result<Vec<u8>, Error> {
    let start = Instant::now();
    let triple = if options.triple.is_none() { lowr_reader::triple(input)? } else { None };
    let architecture = target::choose(options, triple.as_deref())?;
    let mut reader = Reader::new(input, architecture)?;
    adjust(reader.module_mut());
    let subtargets = Subtargets::new(architecture, options, reader.module(), &mut report.warnings)?;
    if reader.module().has_debug_info {
        report.warnings.extend(read_debug_info(&mut reader, subtargets.plain()));
    }
    let module = reader.module();
    let names = match options.relocation_model {
        RelocationModel::Static => Names::new(module),
        RelocationModel::Pic => Names::position_independent(module),
    };
    let for_stages = stage_options(options, target::code_model(architecture, options, module)?);
    report.times.extend(options.time_stages.then(|| ("module", start.elapsed())));

    let context = Context { module, names: &names, options: &for_stages };
    let mut codes = functions::compile(&reader, &context, &subtargets, options, report)?;

    let start = Instant::now();
    let text = [&module.assembly, subtargets.plain().notes(module).as_bytes()].concat();
    let mut assembly = subtargets.plain().assemble(&text, for_stages.listing.then_some(&names)).map_err(Error::new)?;
    assembly.appendix = subtargets.plain().conclude(&context, &mut codes).map_err(Error::new)?.map(Box::new);
    let for_sections = section_options(options, for_stages.code_model, module);
    let bytes =
        write(&subtargets.machine, &names, &codes, &assembly, for_sections, options, report).map_err(Error::new)?;
    report.times.extend(options.time_stages.then(|| ("write", start.elapsed())));
    release(options, (codes, names));
    release(options, reader);
    Ok(bytes)
}

/// Gives a warning if it is left out.
fn read_debug_info(reader: &mut Reader, target: &dyn lowr_codegen::Target) -> Option<String> {
    if !target.keeps_debug_info() {
        return Some("debug info is not yet supported on this target, and is left out".into());
    }
    reader.read_debug_info().err().map(|error| format!("debug info is left out: {error}"))
}

fn stage_options(options: &Options, code_model: CodeModel) -> lowr_codegen::Options {
    lowr_codegen::Options {
        optimize: options.optimize,
        relocation_model: options.relocation_model,
        code_model,
        frame_pointer: options.frame_pointer,
        listing: options.file_type == FileType::Assembly,
        verify: options.verify,
        print_after: options.print_after.clone(),
        print_only: options.print_only.clone(),
        time_stages: options.time_stages,
    }
}

fn section_options(options: &Options, code_model: CodeModel, module: &lowr_ir::Module) -> lowr_output::Options {
    lowr_output::Options {
        position_independent: options.relocation_model == RelocationModel::Pic,
        function_sections: options.function_sections,
        data_sections: options.data_sections,
        separate_cold: options.optimize,
        far_threshold: code_model.far_threshold(module),
        is_code_far: code_model == CodeModel::Large,
    }
}

fn write(
    machine: &Machine,
    names: &Names,
    codes: &[Code],
    assembly: &Code,
    for_sections: lowr_output::Options,
    options: &Options,
    report: &mut Report,
) -> Result<Vec<u8>, lowr_output::Error> {
    let layout = Layout::new(machine, names, codes, assembly, for_sections)?;
    report.warnings.extend(layout.has_damaged_debug_info.then(|| "damaged debug info is left out".into()));
    let bytes = match options.file_type {
        FileType::Assembly => layout.listing(),
        FileType::Object => layout.object(),
        FileType::Hsaco => layout.shared_object(),
        FileType::Null => Ok(Vec::new()),
    };
    release(options, layout);
    bytes
}

fn release<T>(options: &Options, value: T) {
    if options.leak_memory {
        std::mem::forget(value);
    }
}
