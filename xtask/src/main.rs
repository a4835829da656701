//! The project's chores, run as `cargo xtask`.

mod bench;
mod packages;
mod process;
mod workloads;

use std::path::Path;
use std::process::ExitCode;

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
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

fn run(task: Task) -> Result<()> {
    packages::install_missing()?;
    match task {
        Task::Test { arguments } => {
            process::run(process::cargo().args(["test", "--workspace", "--no-fail-fast"]).args(arguments))
        }
        Task::Bench(arguments) => bench::run(&arguments),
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
