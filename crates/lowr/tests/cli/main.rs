//! Tests of the `lowr` command and the files that it writes, beside LLVM's tools.

mod arguments;
mod assembly;
mod cc;
mod data;
mod debug;
mod errors;
mod files;
mod frames;
mod growth;
mod idioms;
mod jit;
mod languages;
mod limits;
mod names;
mod page;
mod programs;
mod riscv;
mod run;
mod summary;
mod writers;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

const LOWR: &str = env!("CARGO_BIN_EXE_lowr");

/// A module without functions.
const DATA: &str = "@answer = global i32 42\n";

/// The options for one processor of each architecture.
const TARGETS: [&str; 3] =
    ["-mcpu=x86-64-v3", "-mtriple=riscv64 -mattr=+m,+a,+d,+c,+v,+relax", "-mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100"];

/// A temporary directory in which commands run.
struct Folder(tempfile::TempDir);

impl Folder {
    /// A folder that holds `module` as `in.ll`.
    fn with(module: impl AsRef<[u8]>) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("in.ll", module);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// A shell command, in which `lowr`, `lowr-cc` and `lowr-cxx` are those under test.
    fn shell(&self, line: &str) -> Command {
        let ours = PathBuf::from(LOWR).with_file_name("");
        let inherited = std::env::var_os("PATH").unwrap();
        let search_path = std::env::join_paths([ours].into_iter().chain(std::env::split_paths(&inherited))).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", line, LOWR]).env("PATH", search_path).current_dir(self.0.path());
        command
    }

    fn attempt(&self, line: &str) -> Output {
        self.shell(line).output().unwrap()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    fn run(&self, line: &str) -> String {
        let output = self.attempt(line);
        assert!(output.status.success(), "{line}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// The standard error of a command that must end with status 1 and print nothing else.
    #[track_caller]
    fn fail(&self, line: &str) -> String {
        let output = self.attempt(line);
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!((output.status.code(), &*output.stdout), (Some(1), &[][..]), "{line}: {message}");
        message
    }
}

/// A line for each index below `count`.
fn each(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
