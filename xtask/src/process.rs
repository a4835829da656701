//! Runs other programs and measures them.

use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;

use crate::Result;

#[derive(Clone)]
pub struct Measured {
    pub output: Vec<u8>,
    /// User and system time of all threads.
    pub seconds: f64,
    pub wall_seconds: f64,
    pub peak_megabytes: f64,
}

pub fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(crate::root());
    command
}

pub fn run(command: &mut Command) -> Result<()> {
    let status = spawn(command)?.wait()?;
    check(command, status)
}

/// Runs a command that must print `part`.
pub fn expect(command: &mut Command, part: &str) -> Result<()> {
    let printed = String::from_utf8(measure(command)?.output)?;
    if printed.contains(part) { Ok(()) } else { Err(format!("{command:?} printed no {part:?}:\n{printed}").into()) }
}

pub fn measure(command: &mut Command) -> Result<Measured> {
    let start = Instant::now();
    let mut child = spawn(command.stdout(Stdio::piped()))?;
    let mut output = Vec::new();
    child.stdout.take().expect("the output is piped").read_to_end(&mut output)?;
    let (status, usage) = wait_with_usage(child)?;
    let wall_seconds = start.elapsed().as_secs_f64();
    check(command, status)?;
    let seconds =
        [usage.ru_utime, usage.ru_stime].into_iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
    Ok(Measured { output, seconds: seconds.sum(), wall_seconds, peak_megabytes: usage.ru_maxrss as f64 / 1024.0 })
}

fn spawn(command: &mut Command) -> Result<Child> {
    Ok(command.spawn().map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))?)
}

fn check(command: &Command, status: ExitStatus) -> Result<()> {
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed: {status}").into()) }
}

#[expect(unsafe_code, reason = "the standard library does not report what a child used")]
fn wait_with_usage(child: Child) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, both pointers outlive the call, and nothing else waits for the child.
    let (waited, usage) = unsafe {
        let mut usage = std::mem::zeroed();
        (libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage), usage)
    };
    if waited < 0 { Err(io::Error::last_os_error()) } else { Ok((ExitStatus::from_raw(status), usage)) }
}

/// Runs the commands in turns, and returns the round with the median ratio of their times.
/// A shared machine's speed drifts, so that only neighbouring runs compare.
pub fn median_round(mut commands: [Command; 2], rounds: u32, time: fn(&Measured) -> f64) -> Result<[Measured; 2]> {
    let round = |_| Ok([measure(&mut commands[0])?, measure(&mut commands[1])?]);
    let mut rounds = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
    let ratio = |[first, second]: &[Measured; 2]| time(first) / time(second);
    rounds.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
    Ok(rounds.swap_remove(rounds.len() / 2))
}

pub fn cpu_time(run: &Measured) -> f64 {
    run.seconds
}
