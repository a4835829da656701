//! Runs cargo-fuzz on the readers and the assembler.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::{self, cargo};
use crate::{Result, root, target_folder};

const CARGO_FUZZ: &str = "cargo-fuzz@0.13.2";

/// Each seed is tried with each of these first lines.
const OPTIONS: [&str; 6] = [
    "triple=x86_64 cpu=x86-64-v4 file_type=obj",
    "triple=x86_64 optimize=0 relocation_model=pic",
    "triple=riscv64 features=+m,+d,+c,+v,+relax file_type=obj",
    "triple=riscv32 optimize=0",
    "triple=amdgcn-amd-amdhsa cpu=gfx1100 file_type=hsaco",
    "triple=amdgcn cpu=gfx700",
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Reader {
    Text,
    Bitcode,
    Assembler,
}

#[derive(clap::Args)]
pub struct Arguments {
    reader: Reader,
    #[arg(long, default_value_t = 1800)]
    seconds: u32,
    /// Passed on to libFuzzer: more folders of seeds, or a saved finding to run again
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let name = clap::ValueEnum::to_possible_value(&arguments.reader).expect("none is hidden").get_name().to_owned();
    let (tools, corpus) = (target_folder().join("tools"), target_folder().join("corpus").join(&name));
    process::run(cargo().args(["install", "--quiet", "--locked", "--debug", CARGO_FUZZ, "--root"]).arg(&tools))?;
    write_seeds(arguments.reader, &corpus)?;

    let mut fuzz = Command::new(tools.join("bin/cargo-fuzz"));
    // lowr has next to no unsafe code, so a sanitizer would only cost time.
    fuzz.current_dir(root()).args(["run", "--fuzz-dir=crates/fuzz", "--sanitizer=none", "--codegen-units=64", &name]);
    fuzz.envs([("CARGO_PROFILE_RELEASE_LTO", "off"), ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1")]);
    let is_rerun = arguments.arguments.iter().any(|argument| Path::new(argument).is_file());
    fuzz.args((!is_rerun).then_some(&corpus)).args(["--", "-timeout=20", "-max_len=8192"]);
    process::run(fuzz.arg(format!("-max_total_time={}", arguments.seconds)).args(&arguments.arguments))
}

/// Makes seeds of the project's own examples.
fn write_seeds(reader: Reader, corpus: &Path) -> Result<()> {
    fs::create_dir_all(corpus)?;
    let pattern = if reader == Reader::Assembler { "*.s" } else { "*.ll" };
    let listed = process::measure(Command::new("git").current_dir(root()).args(["ls-files", pattern]))?.output;
    let files: Vec<PathBuf> = String::from_utf8(listed)?.lines().map(|file| root().join(file)).collect();
    for (number, file) in files.iter().enumerate() {
        let body = match reader {
            // An example of syntax that LLVM 22 has dropped gives an empty seed.
            Reader::Bitcode => Command::new("llvm-as-22").arg(file).args(["-o", "-"]).output()?.stdout,
            _ => fs::read(file)?,
        };
        for (choice, options) in OPTIONS.iter().enumerate() {
            let seed = [format!("; {options}\n").as_bytes(), &body].concat();
            fs::write(corpus.join(format!("seed-{number}-{choice}")), seed)?;
        }
    }
    Ok(())
}
