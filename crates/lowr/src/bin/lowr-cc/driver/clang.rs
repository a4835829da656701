//! Finds clang, and asks its driver what it would run.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use super::job::{self, Job};
use super::{Failure, Result};
use crate::shared::messages;

/// The versions whose bitcode lowr reads.
const VERSIONS: std::ops::RangeInclusive<u32> = 15..=22;

/// How the lines start that `-###` prints before the jobs, besides the one with the version.
const BANNER: [&str; 7] = [
    "Target: ",
    "Thread model: ",
    "InstalledDir: ",
    "Build config: ",
    "Configuration file: ",
    "System configuration file directory: ",
    "User configuration file directory: ",
];

pub struct Clang(PathBuf);

impl Clang {
    pub fn find() -> Result<Self> {
        let chosen = env::var_os("LOWR_CLANG").filter(|name| !name.is_empty());
        let usual = VERSIONS.rev().map(|version| format!("clang-{version}").into()).chain(["clang".into()]);
        let names: Vec<OsString> = chosen.clone().map_or_else(|| usual.collect(), |name| vec![name]);
        let search_path = env::var_os("PATH").unwrap_or_default();
        let places = |name: &OsString| match name.as_encoded_bytes().contains(&b'/') {
            true => vec![name.into()],
            false => env::split_paths(&search_path).map(|folder| folder.join(name)).collect(),
        };
        // A link to one of these may be called clang, and would lead back here.
        let is_wrapper =
            |real: PathBuf| ["lowr-cc", "lowr-cxx", "ccache", "distcc"].iter().any(|name| real.ends_with(name));
        let is_clang = |path: &PathBuf| path.is_file() && !fs::canonicalize(path).is_ok_and(is_wrapper);
        names.iter().flat_map(places).find(is_clang).map(Self).ok_or_else(|| match chosen {
            Some(name) => format!("cannot find {}, which LOWR_CLANG names", name.display()).into(),
            None => {
                let (first, last) = VERSIONS.into_inner();
                format!("cannot find clang: install one of versions {first} to {last}, or set LOWR_CLANG").into()
            }
        })
    }

    /// Replaces this process, for a command line that generates no code.
    pub fn take_over(&self, arguments: &[OsString]) -> Failure {
        job::cannot_run(&self.0, &Command::new(&self.0).args(arguments).exec())
    }

    pub fn run(&self, arguments: &[OsString]) -> Result<()> {
        job::wait_for(Command::new(&self.0).args(arguments))
    }

    /// Runs clang, and also gives the job that its driver started, if any.
    pub fn run_logged(&self, arguments: &[OsString], folder: &Path) -> (Result<()>, Option<Job>) {
        let log = folder.join("jobs");
        let mut command = Command::new(&self.0);
        let result =
            job::wait_for(command.args(arguments).env("CC_PRINT_OPTIONS", "1").env("CC_PRINT_OPTIONS_FILE", &log));
        let log = fs::read(log).unwrap_or_default();
        (result, parse(log.strip_prefix(b"[Logging clang options]").unwrap_or(&log)).0.into_iter().next())
    }

    /// The jobs, with their temporary files in `folder`. Nothing is printed if there are none.
    pub fn plan(&self, arguments: &[OsString], folder: &Path, is_verbose: bool) -> Result<Option<Vec<Job>>> {
        let has_colors = io::stderr().is_terminal()
            && env::var_os("TERM").is_some_and(|name| name != "dumb")
            && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut command = Command::new(&self.0);
        command.arg("-###").args(has_colors.then_some("-fcolor-diagnostics")).args(arguments);
        command.env("TMPDIR", folder).stdin(Stdio::null()).stdout(Stdio::null());
        let output = command.output().map_err(|error| job::cannot_run(&self.0, &error))?;
        let (jobs, mut remarks) = parse(&output.stderr);
        if jobs.is_empty() {
            return Ok(None);
        }
        remarks.retain(|line| line != " (in-process)\n" && (is_verbose || !is_banner(line)));
        messages::print(remarks.concat());
        job::check(&self.0, output.status)?;
        // Before version 17, `-###` succeeds in spite of errors.
        if remarks.iter().any(|line| line.contains(": error: ")) {
            return Err(Failure { status: 1, message: None });
        }
        Ok(Some(jobs))
    }
}

fn is_banner(line: &str) -> bool {
    line.contains("clang version ") && !line.contains(": ") || BANNER.iter().any(|start| line.starts_with(start))
}

/// Splits what `-###` prints into jobs and other lines.
fn parse(text: &[u8]) -> (Vec<Job>, Vec<String>) {
    let (mut jobs, mut remarks, mut pending) = (Vec::new(), Vec::new(), Vec::new());
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        if pending.is_empty() && !line.starts_with(b" \"") {
            remarks.push(String::from_utf8_lossy(line).into_owned());
            continue;
        }
        // An argument may hold a line break.
        pending.extend_from_slice(line);
        if let Some(words) = shlex::bytes::split(&pending) {
            let mut words = words.into_iter().map(OsString::from_vec);
            jobs.extend(words.next().map(|program| Job { program: program.into(), arguments: words.collect() }));
            pending.clear();
        }
    }
    (jobs, remarks)
}
