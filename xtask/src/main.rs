//! The project's chores, run as `cargo xtask`.

mod bench;
mod bindings;
mod chart;
mod damage;
mod install;
mod interfaces;
mod packages;
mod process;
mod rust;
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
    /// Build the C library and the Python wheel, and test them
    Bindings {
        /// Cargo's profile
        #[arg(long, default_value = "test")]
        profile: String,
    },
    /// Install the pinned Python tools, and print the folder of their commands
    PythonTools,
    /// Install lowr outside the checkout, from the last commit and from the packaged crates, and try it
    Install,
    /// Run the tests with lowr-cc as the back end that builds them
    Selftest {
        /// Passed on to `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Measure lowr beside llc-22 on real programs, and each of its interfaces beside LLVM's
    Bench(bench::Arguments),
    /// Check the rules and the legalizer with an SMT solver
    #[command(disable_help_flag = true)]
    Prove {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Compare the code of random programs with the interpreter
    #[command(disable_help_flag = true)]
    Fuzz {
        /// Cargo's profile; `test` adds the debug assertions
        #[arg(long, default_value = "quick")]
        build: String,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Feed damaged input to a reader or the assembler, with cargo-fuzz
    Damage(damage::Arguments),
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

fn target_folder() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn profile_folder(profile: &str) -> PathBuf {
    target_folder().join(if matches!(profile, "dev" | "test") { "debug" } else { profile })
}

fn build_lowr_cc(profile: &str) -> Result<PathBuf> {
    process::run(process::cargo().args(["build", "--package=lowr", "--bin=lowr-cc", "--profile", profile]))?;
    Ok(profile_folder(profile).join("lowr-cc"))
}

/// Cargo, with lowr as the back end of all but the standard library: of build scripts and procedural macros too.
fn through_lowr(lowr_cc: &Path) -> Command {
    let mut command = process::cargo();
    command.env("CARGO_ENCODED_RUSTFLAGS", format!("-Clinker-plugin-lto\x1f-Clinker={}", lowr_cc.display()));
    command
}

fn selftest(arguments: &[String]) -> Result<()> {
    let mut command = through_lowr(&build_lowr_cc("quick")?);
    let target = target_folder().join("selftest");
    packages::unpack_recent_qemu(&target.join("qemu"))?;
    // Cargo does not notice that the linker has changed.
    _ = std::fs::remove_dir_all(target.join("debug"));
    process::run(
        command.env("CARGO_TARGET_DIR", target).args(["test", "--workspace", "--no-fail-fast"]).args(arguments),
    )
}

/// The fuzzer is a program of its own, so that the interpreter is optimized and xtask quick to build.
fn fuzz(profile: &str, arguments: &[String]) -> Result<()> {
    let mut build = process::cargo();
    build.args(["build", "--workspace", "--bin=lowr", "--bin=fuzz", "--profile", profile]);
    // With a test, the features are those of `cargo xtask test`, after which nothing is built again.
    process::run(build.args((profile == "test").then_some("--test=fuzz")))?;
    let built = profile_folder(profile);
    let mut command = Command::new(built.join("fuzz"));
    command.arg("--compiler").arg(built.join("lowr")).arg("--save").arg(target_folder().join("fuzz"));
    process::run(command.args(arguments))
}

/// Built as `cargo xtask test` builds it, with the same features, so that after the tests nothing is built again.
fn prove(arguments: &[String]) -> Result<()> {
    process::run(process::cargo().args([
        "build",
        "--profile=test",
        "--workspace",
        "--bin=lowr-prove",
        "--test=prover",
    ]))?;
    process::run(Command::new(profile_folder("test").join("lowr-prove")).args(arguments))
}

fn run(task: Task) -> Result<()> {
    packages::install_missing()?;
    match task {
        Task::Test { arguments } => {
            packages::unpack_recent_qemu(&target_folder().join("qemu"))?;
            process::run(process::cargo().args(["test", "--workspace", "--no-fail-fast"]).args(arguments))
        }
        Task::Bindings { profile } => bindings::test(&profile),
        Task::PythonTools => bindings::python_tools().map(|folder| println!("{}", folder.display())),
        Task::Install => install::check(),
        Task::Selftest { arguments } => selftest(&arguments),
        Task::Bench(arguments) => bench::run(&arguments),
        Task::Prove { arguments } => prove(&arguments),
        Task::Fuzz { build, arguments } => fuzz(&build, &arguments),
        Task::Damage(arguments) => damage::run(&arguments),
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
