//! Installs lowr outside the checkout, from git and from the packaged crates, and tries the commands.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::process::{self, cargo, expect};
use crate::{Result, root};

/// The members of the workspace that are not published.
const PRIVATE: [&str; 5] = ["lowr-fuzz", "lowr-prove", "lowr-python", "lowr-testing", "xtask"];

pub fn check() -> Result<()> {
    let work = tempfile::tempdir()?;
    from_git(work.path())?;
    from_packages(work.path())?;
    eprintln!("xtask: lowr installs from git and from its packages");
    Ok(())
}

/// Cargo in `work`. What it builds only has to run, so it is not optimized. It shares nothing with earlier checks,
/// whose builds cargo would take for fresh.
fn cheap_cargo(work: &Path) -> Command {
    let mut command = cargo();
    command.current_dir(work).env("CARGO_TARGET_DIR", work.join("target"));
    command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    command
}

/// This takes the last commit, and one target, which shows that a build can leave out the others.
fn from_git(work: &Path) -> Result<()> {
    let url = format!("file://{}", root().display());
    let choices = ["--debug", "--root=installed", "--no-default-features", "--features=riscv"];
    process::run(cheap_cargo(work).args(["install", "--quiet", "--locked", "--git", &url, "lowr"]).args(choices))?;
    let (commands, hello) = (work.join("installed/bin"), root().join("examples/hello.ll"));
    expect(Command::new(commands.join("lowr")).args(["-mtriple=riscv64", "-o", "-"]).arg(&hello), "printf")?;
    expect(
        Command::new(commands.join("lowr-cc")).args(["--target=riscv64", "-w", "-S", "-o", "-"]).arg(&hello),
        "printf",
    )?;
    let refusal = Command::new(commands.join("lowr")).args(["-mtriple=x86_64", "-o", "-"]).arg(&hello).output()?;
    let message = String::from_utf8_lossy(&refusal.stderr);
    if refusal.status.success() || !message.contains("the cargo feature 'x86'") {
        return Err(format!("a target that is left out gives: {message}").into());
    }
    Ok(())
}

/// Cargo's own verification would build most crates twice. Here they make one workspace, and stand in for the registry's.
fn from_packages(work: &Path) -> Result<()> {
    let packages = work.join("target/package");
    let mut package = cheap_cargo(work);
    package.current_dir(root());
    package.args(["package", "--quiet", "--workspace", "--locked", "--no-verify", "--allow-dirty"]);
    process::run(package.args(PRIVATE.map(|name| format!("--exclude={name}"))))?;

    let version = env!("CARGO_PKG_VERSION");
    let mut manifest = String::from("[workspace]\nmembers = ['lowr-*']\nresolver = '3'\n[patch.crates-io]\n");
    for entry in fs::read_dir(&packages)? {
        let file = entry?.file_name();
        let Some(name) = file.to_str().and_then(|file| file.strip_suffix(&format!("-{version}.crate"))) else {
            continue;
        };
        process::run(Command::new("tar").arg("-xf").arg(packages.join(&file)).current_dir(work))?;
        if let Some(absent) = ["LICENSE-APACHE", "LICENSE-MIT"]
            .iter()
            .find(|licence| !work.join(format!("{name}-{version}/{licence}")).is_file())
        {
            return Err(format!("the package {name} lacks {absent}").into());
        }
        manifest += &format!("{name}.path = '{name}-{version}'\n");
    }
    fs::write(work.join("Cargo.toml"), manifest)?;
    fs::copy(root().join("Cargo.lock"), work.join("Cargo.lock"))?;
    process::run(cheap_cargo(work).args(["build", "--quiet", "--workspace"]))?;

    let (commands, hello) = (work.join("target/debug"), root().join("examples/hello.ll"));
    expect(Command::new(commands.join("lowr")).arg("-run").arg(&hello), "3 squared is 9")?;
    process::run(Command::new(commands.join("lowr-cxx")).arg("-w").arg(&hello).current_dir(work))?;
    expect(&mut Command::new(work.join("a.out")), "3 squared is 9")
}
