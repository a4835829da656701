//! Builds the C library and the Python wheel, and tests them as their users get them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::{self, cargo};
use crate::{Result, profile_folder, root, target_folder};

/// Makes the virtual environment with the pinned Python tools, and gives the folder of its commands.
pub fn python_tools() -> Result<PathBuf> {
    let (environment, requirements) =
        (target_folder().join("python"), root().join("crates/python/requirements-dev.txt"));
    let (commands, installed) = (environment.join("bin"), environment.join("requirements.txt"));
    if fs::read(&installed).ok() != Some(fs::read(&requirements)?) {
        process::run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&environment))?;
        process::run(pip_install(&commands).arg("--requirement").arg(&requirements))?;
        fs::copy(requirements, installed)?;
    }
    Ok(commands)
}

fn pip_install(tools: &Path) -> Command {
    let mut command = Command::new(tools.join("python"));
    command.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"]);
    command
}

/// The wheel, installed in a folder outside the checkout.
pub struct Wheel {
    tools: PathBuf,
    folder: tempfile::TempDir,
}

impl Wheel {
    pub fn build(profile: &str) -> Result<Self> {
        let (tools, folder) = (python_tools()?, tempfile::tempdir()?);
        let mut maturin = Command::new(tools.join("maturin"));
        maturin.current_dir(root().join("crates/python")).env("CARGO_TARGET_DIR", target_folder());
        maturin.args(["build", "--quiet", "--locked", "--interpreter"]).arg(tools.join("python"));
        match profile {
            // To `cargo rustc` that name means a test harness. These settings are the same, so nothing is built again.
            "test" => maturin.args(["--profile", "dev"]).env("CARGO_PROFILE_DEV_OPT_LEVEL", "1"),
            _ => maturin.args(["--profile", profile]),
        };
        process::run(maturin.arg("--out").arg(folder.path()))?;
        let mut install = pip_install(&tools);
        install.args(["--no-index", "--find-links", ".", "--target", "site", "lowr"]);
        process::run(install.current_dir(folder.path()))?;
        Ok(Self { tools, folder })
    }

    pub fn python(&self) -> Command {
        let mut command = Command::new(self.tools.join("python"));
        command.arg("-B").env("PYTHONPATH", self.folder.path().join("site")).current_dir(self.folder.path());
        command
    }
}

/// Builds the C library, and gives its folder.
pub fn c_library(profile: &str) -> Result<PathBuf> {
    process::run(cargo().args(["build", "--package=lowr-capi", "--profile", profile]))?;
    Ok(profile_folder(profile))
}

/// A command that compiles `source` to `program`, with the shared library in `library`.
pub fn c_program(compiler: &str, source: &Path, library: &Path, program: &Path) -> Command {
    let mut command = Command::new(compiler);
    command.args(["-O1", "-Wall", "-Wextra", "-Werror", "-I"]).arg(root().join("crates/capi/include"));
    command
        .arg(source)
        .arg("-o")
        .arg(program)
        .arg("-L")
        .arg(library)
        .args(["-Xlinker", "-rpath", "-Xlinker"])
        .arg(library);
    command
}

pub fn test(profile: &str) -> Result<()> {
    test_c(profile)?;
    test_python(profile)
}

fn test_c(profile: &str) -> Result<()> {
    let (library, sources, work) = (c_library(profile)?, root().join("crates/capi"), tempfile::tempdir()?);
    let program = work.path().join("program");
    for link in [&["-llowr"][..], &["-l:liblowr.a", "-lm", "-Wl,--gc-sections,--strip-debug"]] {
        process::run(c_program("cc", &sources.join("examples/jit.c"), &library, &program).arg("-std=c99").args(link))?;
        process::expect(&mut Command::new(&program), "twice(21) = 42")?;
    }
    process::run(c_program("c++", &sources.join("tests/interface.cpp"), &library, &program).arg("-llowr"))?;
    process::run(Command::new(&program).arg(env!("CARGO_PKG_VERSION")))?;
    eprintln!("xtask: the C interface works");
    Ok(())
}

fn test_python(profile: &str) -> Result<()> {
    let (wheel, sources) = (Wheel::build(profile)?, root().join("crates/python"));
    process::run(wheel.python().args(["-m", "unittest", "discover", "--start-directory"]).arg(sources.join("tests")))?;
    process::run(wheel.python().args(["-m", "mypy.stubtest", "lowr._native"]))?;
    process::expect(wheel.python().arg(sources.join("examples/jit.py")), "= 6.5")?;
    process::run(cargo().args(["build", "--package=lowr-gpusim", "--profile", profile]))?;
    let (example, simulator) =
        (sources.join("examples/tinygrad_kernel.py"), profile_folder(profile).join("lowr-gpusim"));
    process::expect(wheel.python().arg(example).arg(simulator), "all 1024 results are right")
}
