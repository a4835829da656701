//! Times each way to call lowr, on a small and a large input, and prints a Markdown table.

use std::path::Path;
use std::process::Command;

use crate::bindings::{self, Wheel};
use crate::process::{cpu_time, median_round};
use crate::workloads::Workload;
use crate::{Result, process, profile_folder, root};

/// A small input is cheap to repeat, and its time is noisy.
const MORE_ROUNDS_IF_SMALL: u32 = 30;

/// Milliseconds for the small and the large input.
type Times = [f64; 2];

pub fn run(workload: &Workload, profile: &str, rounds: u32, work: &Path) -> Result<()> {
    let (built, drivers) = (profile_folder(profile), root().join("xtask/workloads"));
    process::run(process::cargo().args([
        "build",
        "--package=lowr",
        "--bins",
        "--example=timer",
        "--profile",
        profile,
    ]))?;
    let (wheel, c_timer) = (Wheel::build(profile)?, work.join("timer"));
    process::run(
        bindings::c_program("cc", &drivers.join("timer.c"), &bindings::c_library(profile)?, &c_timer).arg("-llowr"),
    )?;

    let (small_source, small) = (drivers.join("small.c"), work.join("small.ll"));
    process::run(Command::new("clang-22").args(["-O1", "-S", "-emit-llvm"]).arg(&small_source).arg("-o").arg(&small))?;
    let (large_source, large_flags) = workload.largest_source(work)?;
    let modules = [small, workload.module("-O2", work)?];
    let rounds = [rounds * MORE_ROUNDS_IF_SMALL, rounds];

    let whole_processes = |programs: [&Path; 2], flags: &[&str], inputs: [&Path; 2]| -> Result<[Times; 2]> {
        let time = |size: usize| {
            let commands = programs.map(|program| {
                let mut command = Command::new(program);
                command.args(flags).arg(inputs[size]).arg("-o").arg(work.join("interface.o"));
                command
            });
            median_round(commands, rounds[size], cpu_time)
        };
        let (small, large) = (time(0)?, time(1)?);
        Ok([0, 1].map(|side| [1e3 * small[side].seconds, 1e3 * large[side].seconds]))
    };
    // A timer prints the seconds that an object takes, and those that loading takes.
    let in_process = |timer: &dyn Fn() -> Command| -> Result<[Times; 2]> {
        let time = |size: usize| -> Result<Vec<f64>> {
            let printed = process::measure(timer().arg(&modules[size]).arg(rounds[size].to_string()))?.output;
            String::from_utf8(printed)?.split_whitespace().map(|seconds| Ok(1e3 * seconds.parse::<f64>()?)).collect()
        };
        let (small, large) = (time(0)?, time(1)?);
        Ok([0, 1].map(|column| [small[column], large[column]]))
    };
    let python = |package: &str| {
        let mut command = wheel.python();
        command.arg(drivers.join("timer.py")).arg(package);
        command
    };

    println!("Each cell is lowr / the peer, in CPU milliseconds; × is the peer's time over lowr's.\n");
    println!("| Interface | Peer | 100 instructions | {} |\n|---|---|--:|--:|", workload.name);
    let flags = ["-O2", "-relocation-model=pic", "-filetype=obj"];
    let [ours, theirs] = whole_processes([&built.join("lowr"), "llc-22".as_ref()], &flags, [&modules[0], &modules[1]])?;
    print_row("`lowr`", "llc", ours, theirs);
    for level in ["-O2", "-O0"] {
        let flags = [&[level, "-w", "-c"], large_flags].concat();
        let drivers = [&built.join("lowr-cc"), Path::new("clang-22")];
        let [ours, theirs] = whole_processes(drivers, &flags, [&small_source, &large_source])?;
        print_row(&format!("`lowr-cc {level}`"), "clang", ours, theirs);
    }
    let peer = in_process(&|| python("llvmlite"))?;
    let libraries = [
        ("Rust", in_process(&|| Command::new(built.join("examples/timer")))?),
        ("C", in_process(&|| Command::new(&c_timer))?),
        ("Python", in_process(&|| python("lowr"))?),
    ];
    for (column, product) in ["object", "JIT"].into_iter().enumerate() {
        for (language, times) in libraries {
            print_row(&format!("{language}, {product}"), "llvmlite", times[column], peer[column]);
        }
    }
    Ok(())
}

fn print_row(interface: &str, peer: &str, ours: Times, theirs: Times) {
    let cell = |size: usize, digits: usize| {
        format!("{:.digits$} / {:.digits$} ({:.1}×)", ours[size], theirs[size], theirs[size] / ours[size])
    };
    println!("| {interface} | {peer} | {} | {} |", cell(0, 2), cell(1, 0));
}
