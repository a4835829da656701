//! `lowr-cc` stands in for `cc`. Clang's driver plans the jobs, and lowr does the part of LLVM's back end.

#[cfg(unix)]
mod driver;
#[cfg(unix)]
#[path = "../shared/mod.rs"]
mod shared;

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(unix)]
    return ExitCode::from(driver::run().unwrap_or_else(driver::Failure::report));
    #[cfg(not(unix))]
    {
        eprintln!("lowr-cc: error: not yet supported: a host other than Unix");
        ExitCode::FAILURE
    }
}
