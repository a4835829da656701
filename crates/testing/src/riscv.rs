//! Runs generated functions for RISC-V under qemu-user.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use crate::native::{driver_defines, file_of, inputs, output_of};
use crate::{Features, Outputs};

const PICOLIBC: &str = "/usr/lib/picolibc/riscv64-unknown-elf";
const VECTOR_EXTENSIONS: &str =
    "v=true,zicond=true,zcb=true,zfh=true,zfbfmin=true,zvfh=true,zvfbfmin=true,zvfbfwma=true,zvbb=true";
const RUN_SECONDS: &str = "60";

/// Each ABI, and the architecture of the libraries that are built for it.
pub const RISCV_ABIS: [(&str, &str); 6] = [
    ("lp64d", "rv64imafdc"),
    ("lp64f", "rv64imafc"),
    ("lp64", "rv64imac"),
    ("ilp32d", "rv32imafdc"),
    ("ilp32f", "rv32imafc"),
    ("ilp32", "rv32imac"),
];

/// What programs for RISC-V cannot hold: x86's type, and calls whose results are not the host library's.
pub const BEYOND_RISCV: Features = Features::X87.union(Features::LIBM).union(Features::QUAD);

/// The driver's object, and the paths of the libraries.
type Runtime = (Vec<u8>, [String; 2]);

static RUNTIMES: LazyLock<Mutex<HashMap<&str, Runtime>>> = LazyLock::new(Mutex::default);

/// As [`crate::run_native`], for an object of one of [`RISCV_ABIS`]. GNU ld links it for two seeds in four, else lld.
/// `QEMU_CPU` overrides the processor, which has the extensions that QEMU 7.2 knows. Unless `vlen` is 0 it has vectors
/// too, and sets agnostic elements to ones.
pub fn run_riscv(object: &[u8], abi: &str, vlen: u32, seed: u64) -> Result<Outputs, String> {
    let &(abi, architecture) = RISCV_ABIS.iter().find(|(known, _)| *known == abi).ok_or("the ABI is not known")?;
    let (options, xlen) = ([format!("-march={architecture}"), format!("-mabi={abi}")], &architecture[2..4]);
    let compile = || {
        let (source, mut clang) = (file_of(include_bytes!("riscv.c")), Command::new("clang-22"));
        clang
            .arg(format!("--target=riscv{xlen}"))
            .args([&format!("-march=rv{xlen}gc"), &options[1]])
            .args(driver_defines());
        clang.args([
            "-O1",
            "-ffreestanding",
            "-fno-math-errno",
            "-isystem",
            &format!("{PICOLIBC}/include"),
            "-c",
            "-o",
            "-",
            "-xc",
        ]);
        let ask_gcc = |question: &str| {
            let answer = output_of(Command::new("riscv64-unknown-elf-gcc").args(&options).arg(question));
            String::from_utf8_lossy(answer.expect("gcc knows its libraries").trim_ascii()).into_owned()
        };
        let libc = format!("{PICOLIBC}/lib/{}/libc.a", ask_gcc("-print-multi-directory"));
        (output_of(clang.arg(source.path())).expect("the driver compiles"), [libc, ask_gcc("-print-libgcc-file-name")])
    };
    let (driver, libraries) =
        RUNTIMES.lock().expect("no test has failed here").entry(abi).or_insert_with(compile).clone();
    let driver = file_of(&driver);
    let (directory, object) = (tempfile::tempdir().expect("a temporary directory"), file_of(object));
    let executable = directory.path().join("driver");
    let mut link = Command::new(if seed & 2 == 0 { "riscv64-unknown-elf-ld" } else { "ld.lld-22" });
    link.arg(format!("-melf{xlen}lriscv")).args([driver.path(), object.path()]).args(libraries);
    output_of(link.arg("-o").arg(&executable))?;

    let (mut run, inputs) = (Command::new("timeout"), file_of(&inputs(seed)));
    run.arg(RUN_SECONDS).arg(qemu(xlen, vlen != 0)).arg(executable);
    let vectors = format!("rv{xlen},{VECTOR_EXTENSIONS},vlen={vlen},rvv_ta_all_1s=true,rvv_ma_all_1s=true");
    run.env(
        "QEMU_CPU",
        std::env::var("QEMU_CPU").unwrap_or(if vlen == 0 { format!("rv{xlen},Zfh=true,zbkb=true") } else { vectors }),
    );
    output_of(run.stdin(File::open(&inputs).expect("the file of inputs"))).map(Outputs)
}

/// `cargo xtask test` unpacks a recent QEMU in the target folder, if the installed one is too old for vectors.
fn qemu(xlen: &str, needs_recent: bool) -> PathBuf {
    let (name, program) = (format!("qemu-riscv{xlen}"), std::env::current_exe().unwrap_or_default());
    let mut unpacked = program.ancestors().map(|folder| folder.join("qemu/usr/bin").join(&name));
    unpacked.find(|path| needs_recent && path.exists()).unwrap_or(PathBuf::from(&name))
}
