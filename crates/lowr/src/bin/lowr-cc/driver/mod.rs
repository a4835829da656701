//! Runs the jobs of one command line.

mod clang;
mod compile;
mod job;
mod link;
mod plain;

use std::ffi::{OsStr, OsString};
use std::path::Path;

use self::clang::Clang;
use self::job::Job;
use crate::shared::messages;

pub struct Failure {
    status: u8,
    /// Absent if a job has explained itself.
    message: Option<String>,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { status: 1, message: Some(message) }
    }
}

impl Failure {
    /// Gives the exit status.
    pub fn report(self) -> u8 {
        self.message.inspect(|message| messages::error(message));
        self.status
    }
}

type Result<T> = std::result::Result<T, Failure>;

/// Gives the exit status.
pub fn run() -> Result<u8> {
    let mut words = std::env::args_os();
    let is_for_cpp = words.next().is_some_and(|name| name.as_encoded_bytes().ends_with(b"++"));
    let arguments: Vec<OsString> = is_for_cpp.then(|| "--driver-mode=g++".into()).into_iter().chain(words).collect();
    let has = |flags: &[&str]| has_flag(&arguments, flags);
    let clang = Clang::find()?;
    if has(&["-E", "-M", "-MM", "-###"]) {
        return Err(clang.take_over(&arguments));
    }
    if arguments.iter().any(|word| word.as_encoded_bytes().starts_with(b"-MJ")) {
        return Err(String::from("not yet supported: -MJ").into());
    }
    if has(&["--version"]) {
        // Build systems read clang's first line, and ccache all of them.
        let status = clang.run(&arguments);
        let line = concat!("Code generator: lowr ", env!("CARGO_PKG_VERSION"), "\n");
        _ = crate::shared::files::write("-".as_ref(), line.as_bytes());
        return status.map(|()| 0);
    }
    let folder = tempfile::Builder::new().prefix("lowr-cc").tempdir();
    let folder = folder.map_err(|error| format!("cannot make a temporary directory: {error}"))?;
    if let Some(plain) = plain::recognize(&arguments) {
        return compile::run_plain(&clang, plain, folder.path()).map(|()| 0);
    }
    let is_verbose = has(&["-v", "--verbose"]);
    match clang.plan(&arguments, folder.path(), is_verbose)? {
        Some(jobs) => Ok(run_jobs(jobs, folder.path(), is_verbose)),
        None => {
            drop(folder);
            Err(clang.take_over(&arguments))
        }
    }
}

/// Whether one of `flags` is given, other than as the value of an option such as `-Xlinker`.
fn has_flag(arguments: &[OsString], flags: &[&str]) -> bool {
    let takes_value = |word: &OsStr| word.as_encoded_bytes().starts_with(b"-X") || word == "-o" || word == "-mllvm";
    let is_value = |index: usize| index > 0 && takes_value(&arguments[index - 1]);
    (0..).zip(arguments).any(|(index, word)| flags.iter().any(|flag| word == flag) && !is_value(index))
}

/// As in clang, a failure stops only the jobs that need its output, and the first one decides the status.
fn run_jobs(jobs: Vec<Job>, folder: &Path, is_verbose: bool) -> u8 {
    let (mut status, mut missing) = (0, Vec::<OsString>::new());
    for job in jobs {
        let output = job.value("-o").map(OsString::from);
        if job.arguments.iter().any(|word| missing.contains(word)) {
            missing.extend(output);
            continue;
        }
        if is_verbose {
            messages::print(format_args!("{job}\n"));
        }
        let result = match job.arguments.first().and_then(|word| word.to_str()) {
            Some("-cc1") => compile::run(job, folder),
            Some("-cc1as") => job.run(folder),
            _ => link::run(job, folder),
        };
        let Err(failure) = result else { continue };
        let own_status = failure.report();
        status = if status == 0 { own_status } else { status };
        output.iter().for_each(|path| job::remove_stale(path.as_ref()));
        missing.extend(output.filter(|path| path != "-"));
    }
    status
}
