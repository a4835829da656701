//! The project's chores, run as `cargo xtask`.

mod bench;
mod packages;
mod process;
mod workloads;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the Debian packages that the tests need, then run all tests
    Test {
        /// Passed on to `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Measure lowr beside llc-22 on real programs
    Bench(bench::Arguments),
    /// Compare the code of random programs with the interpreter
    #[command(disable_help_flag = true)]
    Fuzz {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

fn target_folder() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// The fuzzer is a program of its own, so that the interpreter is optimized and xtask quick to build.
fn fuzz(arguments: &[String]) -> Result<()> {
    process::run(process::cargo().args(["build", "--profile=quick", "--package=lowr", "--package=lowr-testing"]))?;
    let target = target_folder();
    let mut command = Command::new(target.join("quick/fuzz"));
    command.arg("--compiler").arg(target.join("quick/lowr")).arg("--save").arg(target.join("fuzz"));
    process::run(command.args(arguments))
}

fn run(task: Task) -> Result<()> {
    packages::install_missing()?;
    match task {
        Task::Test { arguments } => {
            packages::unpack_recent_qemu(&target_folder().join("qemu"))?;
            process::run(process::cargo().args(["test", "--workspace", "--no-fail-fast"]).args(arguments))
        }
        Task::Bench(arguments) => bench::run(&arguments),
        Task::Fuzz { arguments } => fuzz(&arguments),
    }
}

fn main() -> ExitCode {
    run(Task::parse()).map_or_else(
        |error| {
            eprintln!("xtask: error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
