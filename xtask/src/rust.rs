//! Builds a Rust program with LLVM's back end and with lowr-cc, under several profiles, and prints a Markdown table.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::bench::MORE_ROUNDS_IF_SHORT;
use crate::process::{cpu_time, median_round};
use crate::{Result, build_lowr_cc, process, root, through_lowr};

const MANIFEST: &str = "[workspace]\n[package]\nname = 'program'\nedition = '2024'\n\
    [dependencies]\nnum-bigint = '0.4'\nserde_json = '1'\n";

/// Each with its name in the table.
const PROFILES: [(&str, &str); 4] = [
    ("`dev`", "inherits = 'dev'"),
    ("`release`", "inherits = 'release'"),
    ("`release`, `codegen-units = 1`", "inherits = 'release'\ncodegen-units = 1"),
    ("`release`, `lto = \"fat\"`", "inherits = 'release'\nlto = 'fat'"),
];

pub fn run(profile: &str, rounds: u32, work: &Path) -> Result<()> {
    let (lowr_cc, project) = (build_lowr_cc(profile)?, work.join("rust"));
    fs::create_dir_all(project.join("src"))?;
    fs::copy(root().join("xtask/workloads/rust.rs"), project.join("src/main.rs"))?;
    fs::copy(root().join("Cargo.lock"), project.join("Cargo.lock"))?;
    println!("Each cell is lowr-cc / rustc alone, in CPU time; % is lowr's of rustc's.\n");
    println!("| Profile | Clean build, s | Run, ms |\n|---|--:|--:|");
    for (name, settings) in PROFILES {
        fs::write(project.join("Cargo.toml"), format!("{MANIFEST}[profile.measured]\n{settings}\n"))?;
        let build = |mut cargo: Command, target: &Path| -> Result<_> {
            cargo.args(["build", "--quiet", "--profile=measured", "--target-dir"]).arg(target);
            Ok((process::measure(cargo.current_dir(&project))?.seconds, Command::new(target.join("measured/program"))))
        };
        let targets = [tempfile::tempdir()?, tempfile::tempdir()?];
        let (our_build, our_program) = build(through_lowr(&lowr_cc), targets[0].path())?;
        let (their_build, their_program) = build(process::cargo(), targets[1].path())?;
        let [ours, theirs] = median_round([our_program, their_program], rounds * MORE_ROUNDS_IF_SHORT, cpu_time)?;
        if ours.output != theirs.output {
            return Err(format!("the builds with {name} print different results").into());
        }
        let cell = |ours: f64, theirs: f64| format!("{ours:.1} / {theirs:.1} ({:.0}%)", 100.0 * ours / theirs);
        println!("| {name} | {} | {} |", cell(our_build, their_build), cell(1e3 * ours.seconds, 1e3 * theirs.seconds));
    }
    Ok(())
}
