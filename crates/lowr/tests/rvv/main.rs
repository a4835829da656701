//! RISC-V's vector extension: encodings beside llvm-mc's, and results under QEMU beside those of llc's code.

mod errors;
mod generate;
mod placement;
mod rows;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const LOWR: &str = env!("CARGO_BIN_EXE_lowr");
const FEATURES: &str = "+m,+f,+d,+c,+v,+zfh,+zvfh,+zfbfmin,+zvfbfmin,+zvfbfwma,+zvbb,+zvbc";
const VLENS: [u32; 2] = [128, 512];

fn attempt(command: &mut Command) -> Result<Vec<u8>, String> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let errors = String::from_utf8_lossy(&output.stderr);
    if output.status.success() { Ok(output.stdout) } else { Err(format!("{command:?}: {}\n{errors}", output.status)) }
}

fn output_of(command: &mut Command) -> Vec<u8> {
    attempt(command).unwrap_or_else(|error| panic!("{error}"))
}

/// One target, and a directory for its files. That is kept if a test fails.
struct Bench {
    xlen: u32,
    features: &'static str,
    directory: TempDir,
}

impl Drop for Bench {
    fn drop(&mut self) {
        self.directory.disable_cleanup(std::thread::panicking());
    }
}

impl Bench {
    fn new(xlen: u32) -> Self {
        Self { xlen, features: FEATURES, directory: tempfile::tempdir().expect("a temporary directory") }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn file(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text.replace("iXLEN", &format!("i{}", self.xlen))).expect("room for a file");
        self.path(name)
    }

    fn abi(&self) -> &'static str {
        if self.xlen == 32 { "ilp32d" } else { "lp64d" }
    }

    fn tool(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let triple = if program == "llvm-mc-22" { "-triple" } else { "-mtriple" };
        command.arg(format!("{triple}=riscv{}", self.xlen)).arg(format!("-mattr={}", self.features));
        command.arg(format!("-target-abi={}", self.abi())).args((program == LOWR).then_some("-verify-machineinstrs"));
        command
    }

    fn object(&self, program: &str, options: &[&str], source: &Path, name: &str) -> PathBuf {
        output_of(self.tool(program).args(options).arg("-filetype=obj").arg(source).arg("-o").arg(self.path(name)));
        self.path(name)
    }

    fn listing(&self, text: &str) -> Result<String, String> {
        let listing = attempt(self.tool(LOWR).args(["-O2", "-o", "-"]).arg(self.file("listed.ll", text)))?;
        Ok(String::from_utf8(listing).expect("text"))
    }

    fn code(&self, object: &Path) -> Vec<u8> {
        output_of(Command::new("llvm-objcopy-22").args(["-O", "binary", "-j", ".text"]).arg(object).arg("-"))
    }

    /// The IR of one of the C files beside this one.
    fn ir(&self, file: &str, options: &[&str], name: &str) -> PathBuf {
        let mut clang = Command::new("clang-22");
        clang.arg(format!("--target=riscv{}", self.xlen)).arg(format!("-march=rv{}gcv", self.xlen));
        clang.arg(format!("-mabi={}", self.abi())).args(["-ffreestanding", "-fno-vectorize", "-fno-slp-vectorize"]);
        clang.args(options).args(["-c", "-emit-llvm", "-o"]).arg(self.path(name));
        output_of(clang.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rvv").join(file)));
        self.path(name)
    }

    /// For each VLEN, a checksum for each of the `cases` that the objects define.
    fn run(&self, objects: &[&Path]) -> [Vec<u32>; 2] {
        if !self.path("driver.o").exists() {
            self.object("llc-22", &[], &self.ir("driver.c", &["-O1"], "driver.bc"), "driver.o");
        }
        let program = objects[0].with_extension("exe");
        output_of(Command::new("ld.lld-22").arg(self.path("driver.o")).args(objects).arg("-o").arg(&program));
        // `cargo xtask test` unpacks a recent QEMU here, if the installed one is too old.
        let name = format!("qemu-riscv{}", self.xlen);
        let unpacked = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../qemu/usr/bin").join(&name);
        let qemu = if unpacked.exists() { unpacked } else { name.into() };
        VLENS.map(|vlen| {
            let extensions = self.features.replace('+', "").replace(',', "=true,");
            let cpu = format!("rv{},{extensions}=true,vlen={vlen},rvv_ta_all_1s=true,rvv_ma_all_1s=true", self.xlen);
            let sums = output_of(Command::new(&qemu).args(["-cpu", &cpu]).arg(&program));
            sums.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect()
        })
    }

    fn expect_results(&self, objects: &[&Path], expected: &[Vec<u32>; 2]) {
        for ((ours, theirs), vlen) in self.run(objects).iter().zip(expected).zip(VLENS) {
            assert!(!theirs.is_empty() && ours.len() == theirs.len());
            let wrong: Vec<usize> = (0..ours.len()).filter(|&case| ours[case] != theirs[case]).collect();
            assert!(wrong.is_empty(), "{objects:?} at VLEN {vlen}: the cases {wrong:?} differ");
        }
    }
}

/// `LOWR_SEED` picks other programs.
fn every_intrinsic(xlen: u32) {
    let seed = std::env::var("LOWR_SEED").map_or(1, |seed| seed.parse().expect("a number"));
    let bench = Bench::new(xlen);
    let source = bench.file("cases.ll", &generate::module(xlen, seed));
    let expected = bench.run(&[&bench.object("llc-22", &["-O0"], &source, "llc.o")]);
    for level in ["-O0", "-O2"] {
        bench.expect_results(&[&bench.object(LOWR, &[level], &source, &format!("lowr{level}.o"))], &expected);
    }
    output_of(bench.tool(LOWR).arg("-O2").arg(&source).arg("-o").arg(bench.path("lowr.s")));
    bench.expect_results(&[&bench.object("llvm-mc-22", &[], &bench.path("lowr.s"), "listed.o")], &expected);
}

#[test]
fn every_intrinsic_on_rv32() {
    every_intrinsic(32);
}

#[test]
fn every_intrinsic_on_rv64() {
    every_intrinsic(64);
}

#[test]
fn calls_and_frames_agree_with_llc() {
    for (xlen, level) in [(32, "-O2"), (64, "-O2"), (32, "-O0"), (64, "-O0")] {
        let bench = Bench::new(xlen);
        let [theirs, ours] = [("llc-22", "llc"), (LOWR, "lowr")].map(|(program, name)| {
            ["CALLER", "CALLEE"].map(|side| {
                let source = bench.ir("calls.c", &[level, &format!("-D{side}"), &format!("-DFOR_{name}")], side);
                bench.object(program, &[level], &source, &format!("{name}-{side}.o"))
            })
        });
        let expected = bench.run(&[&theirs[0], &theirs[1]]);
        bench.expect_results(&[&ours[0], &theirs[1]], &expected);
        bench.expect_results(&[&theirs[0], &ours[1]], &expected);
        let symbols = output_of(Command::new("llvm-readelf-22").arg("-s").arg(&ours[1]));
        let symbols = String::from_utf8_lossy(&symbols);
        assert!(symbols.lines().any(|line| line.ends_with(" keeps") && line.contains("VARIANT_CC")), "{symbols}");
    }
}
