//! `lowr-cxx` is `lowr-cc` as the driver for C++. Cargo allows no `+` in the name of a command.

use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let driver = std::env::current_exe().unwrap_or_default().with_file_name("lowr-cc");
    let mut command = Command::new(&driver);
    command.arg("--driver-mode=g++").args(std::env::args_os().skip(1));
    #[cfg(unix)]
    let error = std::os::unix::process::CommandExt::exec(&mut command);
    #[cfg(not(unix))]
    let error = "it needs a Unix host";
    eprintln!("lowr-cxx: error: cannot run {}: {error}", driver.display());
    ExitCode::FAILURE
}
