//! The Debian packages whose tools the tests and benchmarks use.

use std::process::Command;

use crate::{Result, process};

/// Each package with a program or an absolute path that shows it to be there, however it was installed.
const PACKAGES: &[(&str, &str)] = &[
    ("chromium", "chromium"),
    ("g++", "g++"),
    ("libstdc++-12-dev-riscv64-cross", "/usr/riscv64-linux-gnu/include/c++/12"),
    ("llvm-22", "llc-22"),
    ("clang-22", "clang-22"),
    ("lld-22", "ld.lld-22"),
    ("llvm-15", "llvm-as-15"),
    ("csmith", "csmith"),
    ("libcsmith-dev", "/usr/include/csmith/csmith.h"),
    ("bochs", "bochs"),
    ("bochs-term", "/usr/lib/x86_64-linux-gnu/bochs/plugins/libbx_term_gui.so"),
    ("qemu-user", "qemu-x86_64"),
    ("gcc-riscv64-unknown-elf", "riscv64-unknown-elf-gcc"),
    ("picolibc-riscv64-unknown-elf", "/usr/lib/picolibc/riscv64-unknown-elf"),
    ("gcc-riscv64-linux-gnu", "riscv64-linux-gnu-gcc"),
    ("libc6-dev-riscv64-cross", "/usr/riscv64-linux-gnu/lib/libc.a"),
];

pub fn install_missing() -> Result<()> {
    let missing: Vec<_> = PACKAGES.iter().filter(|(_, file)| !is_present(file)).map(|(package, _)| *package).collect();
    if missing.is_empty() {
        return Ok(());
    }
    if !is_present("apt-get") {
        return Err(format!("install the equivalents of these Debian packages: {}", missing.join(" ")).into());
    }
    eprintln!("xtask: installing {}", missing.join(" "));
    process::run(apt_get()?.arg("update"))?;
    process::run(apt_get()?.args(["install", "--yes", "--no-install-recommends"]).args(missing))
}

fn is_present(file: &str) -> bool {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&search_path).any(|folder| folder.join(file).exists())
}

fn apt_get() -> Result<Command> {
    let is_root = process::measure(Command::new("id").arg("-u"))?.output.trim_ascii() == b"0";
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args((!is_root).then_some("env")).args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
    Ok(command)
}
