//! One command of clang's plan.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{fmt, fs, io};

use super::{Failure, Result};
use crate::shared::files;

/// Longer arguments go in a response file. Linux may allow no more than twice as much, with the environment.
const MAX_COMMAND_LINE: usize = 64 << 10;

/// Options whose value may itself look like an option.
const WITH_ANY_VALUE: [&str; 7] = ["-mllvm", "-D", "-U", "-MT", "-main-file-name", "-target-feature", "-o"];

pub struct Job {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

impl Job {
    /// The arguments that may be options, each with its index.
    pub fn flags(&self) -> impl Iterator<Item = (usize, &str)> {
        let mut is_value = false;
        self.arguments.iter().enumerate().filter_map(move |(index, word)| {
            let flag = word.to_str().filter(|_| !is_value);
            is_value = flag.is_some_and(|flag| WITH_ANY_VALUE.contains(&flag));
            Some((index, flag?))
        })
    }

    pub fn has(&self, wanted: &str) -> bool {
        self.flags().any(|(_, flag)| flag == wanted)
    }

    /// The indices of the arguments that follow `option`.
    pub fn positions_after(&self, option: &str) -> impl Iterator<Item = usize> {
        let after = self.flags().filter(move |&(_, flag)| flag == option).map(|(index, _)| index + 1);
        after.filter(|&index| index < self.arguments.len())
    }

    /// What follows the last `option`.
    pub fn value(&self, option: &str) -> Option<&OsStr> {
        self.positions_after(option).last().map(|index| &*self.arguments[index])
    }

    /// The rest of the last argument that starts with `prefix`.
    pub fn suffix(&self, prefix: &str) -> Option<&str> {
        self.flags().filter_map(|(_, flag)| flag.strip_prefix(prefix)).last()
    }

    pub fn run(&self, folder: &Path) -> Result<()> {
        let mut command = Command::new(&self.program);
        if self.arguments.iter().map(|word| word.len() + size_of::<usize>()).sum::<usize>() <= MAX_COMMAND_LINE {
            return wait_for(command.args(&self.arguments));
        }
        let path = folder.join("arguments");
        write(&path, &quoted(self.arguments.iter().map(|word| &**word)))?;
        wait_for(command.arg([OsStr::new("@"), path.as_ref()].into_iter().collect::<OsString>()))
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, " \"{}\"", self.program.display())?;
        self.arguments.iter().try_for_each(|word| match word.to_str() {
            Some(plain) if !plain.is_empty() && !plain.contains([' ', '"', '\\', '$']) => write!(f, " {plain}"),
            _ => f.write_str(&String::from_utf8_lossy(&quoted([&**word]))),
        })
    }
}

/// Each word after a space, as GNU's and LLVM's tools read a response file. They differ from a shell in single quotes.
fn quoted<'a>(words: impl IntoIterator<Item = &'a OsStr>) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        text.extend(b" \"");
        for &byte in word.as_encoded_bytes() {
            text.extend(matches!(byte, b'"' | b'\\' | b'$').then_some(b'\\').into_iter().chain([byte]));
        }
        text.push(b'"');
    }
    text
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    Ok(files::write(path, bytes).map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}

/// After a failure, an old file would pass for the result.
pub fn remove_stale(output: &Path) {
    if output != "-" && fs::symlink_metadata(output).is_ok_and(|metadata| metadata.is_file()) {
        _ = fs::remove_file(output);
    }
}

pub fn wait_for(command: &mut Command) -> Result<()> {
    let program = PathBuf::from(command.get_program());
    check(&program, command.status().map_err(|error| cannot_run(&program, &error))?)
}

pub fn check(program: &Path, status: ExitStatus) -> Result<()> {
    match (status.code(), status.signal()) {
        (Some(0), _) => Ok(()),
        (Some(code), _) => Err(Failure { status: code as u8, message: None }),
        (None, signal) => {
            let message = format!("{} ended with {status}", program.display());
            Err(Failure { status: 128 + signal.unwrap_or(0) as u8, message: Some(message) })
        }
    }
}

pub fn cannot_run(program: &Path, error: &io::Error) -> Failure {
    format!("cannot run {}: {error}", program.display()).into()
}
