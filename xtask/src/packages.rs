//! The Debian packages whose tools the tests and benchmarks use.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Result, process};

/// Each package with a program or an absolute path that shows it to be there, however it was installed.
const PACKAGES: &[(&str, &str)] = &[
    ("ccache", "ccache"),
    ("cmake", "cmake"),
    ("distcc", "distccd"),
    ("make", "make"),
    ("python3-venv", "python3"),
    ("chromium", "chromium"),
    ("g++", "g++"),
    ("gdb", "gdb"),
    ("gdb-multiarch", "gdb-multiarch"),
    ("libstdc++-12-dev-riscv64-cross", "/usr/riscv64-linux-gnu/include/c++/12"),
    ("llvm-22", "llc-22"),
    ("clang-22", "clang-22"),
    ("lld-22", "ld.lld-22"),
    ("llvm-15", "llvm-as-15"),
    ("z3", "z3"),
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

/// Unpacks the QEMU of Debian's backports in `folder`, unless the installed one runs all of RISC-V's vector extension.
pub fn unpack_recent_qemu(folder: &Path) -> Result<()> {
    const LEAST_VERSION: u32 = 9;
    let banner = String::from_utf8(process::measure(Command::new("qemu-riscv64").arg("--version"))?.output)?;
    let version = banner.split([' ', '.']).find_map(|word| word.parse::<u32>().ok());
    if version >= Some(LEAST_VERSION) || folder.join("usr/bin/qemu-riscv64").exists() {
        return Ok(());
    }
    let sources = fs::read_to_string("/etc/apt/sources.list.d/debian.sources")
        .map_err(|_| format!("install qemu-user {LEAST_VERSION} or later"))?;
    let field = |name: &str| sources.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    let (mirror, suite) = field("URIs:").zip(field("Suites:")).ok_or("cannot tell Debian's mirror and release")?;
    eprintln!("xtask: unpacking qemu-user from {suite}-backports");
    let work = folder.join("apt");
    fs::create_dir_all(work.join("lists/partial"))?;
    fs::write(work.join("sources.list"), format!("deb {mirror} {suite}-backports main\n"))?;
    // The system's own lists and packages stay as they are.
    let apt_get = || {
        let mut command = Command::new("apt-get");
        command.args(["-qq", "-oAPT::Sandbox::User=root"]).current_dir(&work);
        let places = [
            ("Etc::sourcelist", "sources.list"),
            ("Etc::sourceparts", "none"),
            ("State::lists", "lists"),
            ("Cache", ""),
        ];
        command.args(places.map(|(option, name)| format!("-oDir::{option}={}", work.join(name).display())));
        command
    };
    process::run(apt_get().arg("update"))?;
    process::run(apt_get().args(["download", "qemu-user"]))?;
    let mut files = fs::read_dir(&work)?.flatten().map(|entry| entry.path());
    let package = files.find(|path| path.extension() == Some("deb".as_ref())).ok_or("apt-get left no package")?;
    process::run(Command::new("dpkg-deb").arg("-x").arg(package).arg(folder))?;
    Ok(fs::remove_dir_all(work)?)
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
