//! Jobs of clang's front end. One that would generate code stops at bitcode, and lowr goes on from there.

use std::path::{Path, PathBuf};

use lowr::{FileType, Options};

use super::Result;
use super::clang::Clang;
use super::job::{self, Job};
use super::plain::Plain;
use crate::shared::{self, files, messages};

/// How the front end's options start that ask LLVM's back end for what lowr lacks, and how a user spells them.
/// Other demands are in the IR, where the reader refuses them.
const REFUSED: [(&str, &str); 11] = [
    ("-femulated-tls", "-femulated-tls"),
    ("-fno-use-init-array", "-fno-use-init-array"),
    ("-fno-zero-initialized-in-bss", "-fno-zero-initialized-in-bss"),
    ("-exception-model=sjlj", "-fsjlj-exceptions"),
    ("-fbasic-block-sections=", "-fbasic-block-sections"),
    ("-fbasic-block-address-map", "-fbasic-block-address-map"),
    ("-fstack-size-section", "-fstack-size-section"),
    ("-stack-usage-file", "-fstack-usage"),
    ("-split-dwarf-output", "-gsplit-dwarf"),
    ("-fseparate-named-sections", "-fseparate-named-sections"),
    ("-fexperimental-call-graph-section", "-fexperimental-call-graph-section"),
];

pub fn run(mut job: Job, folder: &Path) -> Result<()> {
    let is_action = |flag: &str| matches!(flag, "-E" | "-S" | "-fsyntax-only") || flag.starts_with("-emit-");
    let actions = job.flags().filter(|&(_, flag)| is_action(flag) && flag != "-emit-llvm-uselists");
    let (action, file_type) = match actions.last() {
        Some((index, "-emit-obj")) => (index, FileType::Object),
        Some((index, "-S")) if !job.has("-emit-llvm") => (index, FileType::Assembly),
        _ => return job.run(folder),
    };
    let Some(output) = job.positions_after("-o").last() else { return job.run(folder) };
    let options = Options { file_type, ..options(&job)? };
    let bitcode = folder.join("front.bc");
    job.arguments[action] = "-emit-llvm-bc".into();
    let output = PathBuf::from(std::mem::replace(&mut job.arguments[output], bitcode.clone().into()));
    job.run(folder)?;
    finish(&job, &options, &bitcode, &output)
}

pub fn run_plain(clang: &Clang, Plain { output, mut arguments }: Plain, folder: &Path) -> Result<()> {
    let bitcode = folder.join("front.bc");
    arguments.extend(["-Xclang".into(), "-emit-llvm-bc".into(), "-o".into(), bitcode.clone().into()]);
    let (result, job) = clang.run_logged(&arguments, folder);
    let Some(job) = job else { return result.and(Err(String::from("clang did not log its job").into())) };
    result
        .and_then(|()| finish(&job, &Options { file_type: FileType::Object, ..options(&job)? }, &bitcode, &output))
        .inspect_err(|_| job::remove_stale(&output))
}

/// Compiles the bitcode that `job` has written.
fn finish(job: &Job, options: &Options, bitcode: &Path, output: &Path) -> Result<()> {
    let name = job.arguments.last().map(|source| source.to_string_lossy()).unwrap_or_default();
    let input = files::read(bitcode).map_err(|error| format!("cannot read the bitcode of {name}: {error}"))?;
    shared::prepare_heap();
    let result = messages::conclude(lowr::compile(&input, options), &name, &input);
    _ = std::fs::remove_file(bitcode);
    job::write(output, &result?)
}

/// What the IR does not carry.
fn options(job: &Job) -> Result<Options> {
    if let Some((_, spelling)) = REFUSED.iter().find(|(start, _)| job.suffix(start).is_some_and(|rest| rest != "none"))
    {
        return Err(format!("not yet supported: {spelling}").into());
    }
    let text = |option| job.value(option).map(|value| value.to_string_lossy().into_owned());
    let features = job.positions_after("-target-feature").map(|index| job.arguments[index].to_string_lossy());
    let is_level = |rest: &&str| rest.len() <= 1 || *rest == "fast";
    let level = job.flags().filter_map(|(_, flag)| flag.strip_prefix("-O").filter(is_level)).last();
    let mut options = Options {
        optimize: level.is_some_and(|level| level != "0"),
        cpu: text("-target-cpu"),
        default_features: features.collect::<Vec<_>>().join(","),
        abi: text("-target-abi"),
        function_sections: job.has("-ffunction-sections"),
        data_sections: job.has("-fdata-sections"),
        ..Options::default()
    };
    let models =
        [("relocation_model", text("-mrelocation-model")), ("code_model", job.suffix("-mcmodel=").map(Into::into))];
    for (name, value) in models {
        value.map_or(Ok(()), |value| options.set(name, &value)).map_err(|error| error.to_string())?;
    }
    Ok(options)
}
