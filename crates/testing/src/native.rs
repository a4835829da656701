//! Runs generated functions on the host. A missing tool is a panic.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::emulate::emulate;
use crate::run::{Outputs, ROUNDS, buffers};
use crate::{BUFFER_BYTES, MOST_FUNCTIONS};

pub(crate) fn driver_defines() -> [String; 3] {
    let names: String = (0..MOST_FUNCTIONS).map(|index| format!("X({index})")).collect();
    [format!("-DFUNCTIONS={names}"), format!("-DROUNDS={ROUNDS}"), format!("-DSIZE={BUFFER_BYTES}")]
}

static DRIVER: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let source = file_of(include_bytes!("driver.c"));
    output_of(Command::new("clang-22").args(driver_defines()).args(["-c", "-o", "-", "-xc"]).arg(source.path()))
        .expect("the driver compiles")
});

/// The standard output of a command that succeeds, or else what it says.
pub(crate) fn output_of(command: &mut Command) -> Result<Vec<u8>, String> {
    let output =
        command.output().unwrap_or_else(|error| panic!("cannot start {}: {error}", command.get_program().display()));
    if !output.status.success() {
        return Err(format!("{}\n{}", String::from_utf8_lossy(&output.stderr).trim(), output.status).trim().into());
    }
    Ok(output.stdout)
}

pub(crate) fn file_of(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    fs::write(&file, bytes).expect("room for a temporary file");
    file
}

fn link(object: &[u8], option: &str, directory: &Path) -> Result<PathBuf, String> {
    let executable = directory.join("driver");
    let objects = [file_of(&DRIVER), file_of(object)];
    // The system's linker starts in a fraction of the time that LLVM's tools take.
    let mut link = Command::new("cc");
    link.args([option, "-s"]).args(objects.iter().map(|object| object.path()));
    output_of(link.args(["-lm", "-o"]).arg(&executable)).map(|_| executable)
}

pub(crate) fn inputs(seed: u64) -> Vec<u8> {
    (0..MOST_FUNCTIONS * ROUNDS).flat_map(|call| buffers(seed, call)).collect::<Vec<_>>().concat()
}

/// Links an object, and runs its generated functions as [`crate::Program::interpret`] does.
pub fn run_native(object: &[u8], seed: u64) -> Result<Outputs, String> {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let (executable, inputs) = (link(object, "-no-pie", directory.path())?, file_of(&inputs(seed)));
    output_of(Command::new(executable).stdin(File::open(&inputs).expect("the file of inputs"))).map(Outputs)
}

/// As [`run_native`], on an emulated processor that has AVX-512.
pub fn run_emulated(object: &[u8], seed: u64) -> Result<Outputs, String> {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let program = fs::read(link(object, "-static", directory.path())?).expect("the linker has written it");
    emulate(&program, &inputs(seed), directory.path()).map(Outputs)
}
