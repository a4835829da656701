//! Compares what a compiler makes of a module with what the interpreter does.

use std::fmt;
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use crate::native::{file_of, output_of};
use crate::{Outputs, Program, gpu, run_emulated, run_native, run_riscv};

/// More than any generated loop takes, yet soon spent by one that shrinking has made endless.
const STEPS_PER_LINE: u64 = 100;

const COMPILE_SECONDS: &str = "120";

/// A command with llc's command line.
#[derive(Clone, Debug)]
pub struct Compiler {
    pub program: PathBuf,
    /// With `-filetype=asm` among them, `llvm-mc-22` makes the object. With `-target-abi=`, the code is for RISC-V.
    pub options: Vec<String>,
    /// Whether its code runs in the emulator.
    pub is_emulated: bool,
    /// The bits of a vector register of the RISC-V processor on which its code runs, or 0.
    pub vlen: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    /// The module cannot be read, or its behaviour is not defined.
    NotInterpreted,
    NotCompiled,
    NotAssembled,
    /// It does not link, or the program crashes, hangs or breaks the calling convention.
    NotRun,
    WrongResult,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub symptom: Symptom,
    pub message: String,
}

impl Symptom {
    fn with(self, message: impl ToString) -> Failure {
        Failure { symptom: self, message: message.to_string() }
    }
}

impl Failure {
    /// Whether the two seem to have one cause. Numbers are no guide, since they change as a module shrinks.
    pub fn resembles(&self, other: &Self) -> bool {
        self.symptom == other.symptom && (self.symptom == Symptom::WrongResult || self.gist() == other.gist())
    }

    fn gist(&self) -> Vec<&str> {
        let words = self.message.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        words.take(12).collect()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.symptom {
            Symptom::NotInterpreted => "not interpreted",
            Symptom::NotCompiled => "not compiled",
            Symptom::NotAssembled => "not assembled",
            Symptom::NotRun => "not run",
            Symptom::WrongResult => "wrong result",
        };
        write!(f, "{what}: {}", self.message)
    }
}

impl Outputs {
    /// What a module of LLVM text must write.
    pub fn expected(text: &str, seed: u64) -> Result<Self, Failure> {
        Self::expected_with_vscale(text, seed, 1)
    }

    pub fn expected_with_vscale(text: &str, seed: u64, vscale: u32) -> Result<Self, Failure> {
        let mut program = Program::read(text).map_err(|error| Symptom::NotInterpreted.with(error))?;
        program.functions.iter_mut().for_each(|function| lowr_ir::interpret::fix_vscale(function, vscale));
        program
            .interpret_within(seed, STEPS_PER_LINE * text.lines().count() as u64)
            .map_err(|fault| Symptom::NotInterpreted.with(fault))
    }
}

impl Compiler {
    /// `options` are separated by spaces.
    pub fn new(program: impl Into<PathBuf>, options: &str) -> Self {
        Self {
            program: program.into(),
            options: options.split_whitespace().map(String::from).collect(),
            is_emulated: false,
            vlen: 0,
        }
    }

    fn gpu(&self) -> Option<&str> {
        self.options.iter().find_map(|option| option.strip_prefix("-mcpu=")).filter(|name| name.starts_with("gfx"))
    }

    fn riscv_abi(&self) -> Option<&str> {
        self.options.iter().find_map(|option| option.strip_prefix("-target-abi="))
    }

    /// The object file for a module of LLVM text.
    pub fn compile(&self, text: &str) -> Result<Vec<u8>, Failure> {
        let is_listing = self.options.iter().any(|option| option == "-filetype=asm");
        let output = self.output(text, if is_listing { "-filetype=asm" } else { "-filetype=obj" })?;
        if is_listing { self.assemble(&output) } else { Ok(output) }
    }

    fn output(&self, text: &str, file_type: &str) -> Result<Vec<u8>, Failure> {
        let mut command = Command::new("timeout");
        command
            .args(["--verbose", COMPILE_SECONDS])
            .arg(&self.program)
            .args(self.options.iter().filter(|option| !option.starts_with("-filetype")));
        // Looking up the names in a backtrace takes llc longer than compiling.
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        let kernels = self.gpu().map(|_| gpu::as_kernels(text));
        filter(command.arg(file_type), kernels.as_deref().unwrap_or(text).as_bytes())
            .map_err(|message| Symptom::NotCompiled.with(message))
    }

    fn assemble(&self, listing: &[u8]) -> Result<Vec<u8>, Failure> {
        let target = self
            .options
            .iter()
            .filter_map(|option| option.strip_prefix("-m").filter(|rest| rest.starts_with("triple=")));
        let abi = self.riscv_abi().map(|abi| format!("-target-abi={abi}"));
        let mut assembler = Command::new("llvm-mc-22");
        assembler
            .args(target.map(|triple| format!("-{triple}")))
            .args(abi)
            .args(self.gpu().map(|chip| format!("-mcpu={chip}")))
            .args(self.options.iter().filter(|option| option.starts_with("-mattr=")));
        filter(assembler.arg("-filetype=obj"), listing).map_err(|message| Symptom::NotAssembled.with(message))
    }

    /// Compiles and runs a module, which must write what [`Outputs::expected`] gave for it.
    pub fn check(&self, text: &str, seed: u64, expected: &Outputs) -> Result<(), Failure> {
        let object = self.compile(text)?;
        let outputs = match self.riscv_abi() {
            Some(abi) => run_riscv(&object, abi, self.vlen, seed),
            None if let Some(chip) = self.gpu() => {
                let listing = chip.starts_with("gfx6") || chip.starts_with("gfx7");
                let listing = listing.then(|| self.output(text, "-filetype=asm")).transpose()?;
                gpu::run_gpu(text, &object, listing.as_deref(), seed)
            }
            None if self.is_emulated => run_emulated(&object, seed),
            None => run_native(&object, seed),
        };
        let outputs = outputs.map_err(|message| Symptom::NotRun.with(message))?;
        outputs.compare(expected).map_err(|message| Symptom::WrongResult.with(message))
    }

    /// Whether a module is defined, and fails as another did.
    pub fn reproduces(&self, failure: &Failure, text: &str, seed: u64) -> bool {
        let found = match (Outputs::expected(text, seed), failure.symptom) {
            (Err(found), _) => Some(found),
            (Ok(_), Symptom::NotInterpreted) => None,
            (Ok(_), Symptom::NotCompiled | Symptom::NotAssembled) => self.compile(text).err(),
            (Ok(expected), _) => self.check(text, seed, &expected).err(),
        };
        found.is_some_and(|found| found.resembles(failure))
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.program.display(), self.options.join(" "))
    }
}

fn filter(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, String> {
    let file = file_of(input);
    output_of(command.stdin(File::open(&file).expect("the file of input")))
}
