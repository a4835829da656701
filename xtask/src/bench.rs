//! Measures lowr beside llc, and prints Markdown tables.

use std::path::{Path, PathBuf};
use std::process::Command;

use clap::ValueEnum;
use clap::builder::PossibleValuesParser;

use crate::process::{self, Measured, cpu_time, median_round};
use crate::workloads::{WORKLOADS, Workload};
use crate::{Result, chart, interfaces, profile_folder, rust, target_folder};

/// A run of under a second is cheap to repeat, and its time is noisy.
pub const MORE_ROUNDS_IF_SHORT: u32 = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// The programs to measure [default: all]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(WORKLOADS.map(|workload| workload.name)))]
    only: Vec<String>,
    /// Runs of each command; short ones run more often
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Print only this table
    #[arg(long)]
    table: Option<Table>,
    /// Cargo's profile
    #[arg(long, default_value = "release")]
    profile: String,
    /// For the programs, measure this command instead of a fresh build
    #[arg(long, value_name = "FILE")]
    lowr: Option<PathBuf>,
    /// Draw the programs' figures into this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    Programs,
    /// Its large input is the first of the programs
    Interfaces,
    Rust,
}

/// What one compiler makes of one module.
struct Figures {
    from_bitcode: Measured,
    from_text: Measured,
    program: Measured,
    code_bytes: f64,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let work = target_folder().join("bench");
    std::fs::create_dir_all(&work)?;
    let is_chosen = |name: &str| arguments.only.is_empty() || arguments.only.iter().any(|only| only == name);
    let chosen: Vec<_> = WORKLOADS.iter().filter(|workload| is_chosen(workload.name)).collect();
    for table in arguments.table.as_ref().map_or(Table::value_variants(), std::slice::from_ref) {
        match table {
            Table::Programs => programs(arguments, &chosen, &work)?,
            Table::Interfaces => interfaces::run(chosen[0], &arguments.profile, arguments.rounds, &work)?,
            Table::Rust => rust::run(&arguments.profile, arguments.rounds, &work)?,
        }
        println!();
    }
    Ok(())
}

fn programs(arguments: &Arguments, chosen: &[&Workload], work: &Path) -> Result<()> {
    if arguments.lowr.is_none() {
        process::run(process::cargo().args([
            "build",
            "--package=lowr",
            "--bin=lowr",
            "--profile",
            &arguments.profile,
        ]))?;
    }
    let lowr = arguments.lowr.clone().unwrap_or(profile_folder(&arguments.profile).join("lowr"));

    println!(
        "Each cell is lowr / llc-22. Times are CPU time but in the last column; × is llc's over lowr's, and % is lowr's of llc's.\n"
    );
    println!(
        "| Program | Level | From bitcode, ms | From text, ms | Run, ms | Code, KiB | Peak memory, MiB | `-j2` / `-j1` |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    let mut rows = Vec::new();
    for level in ["-O2", "-O0"] {
        for workload in chosen {
            let module = workload.module(level, work)?;
            let [ours, theirs] = figures([&lowr, "llc-22".as_ref()], level, &module, arguments.rounds)?;
            if ours.program.output != theirs.program.output {
                return Err(format!("the builds of {} at {level} print different results", workload.name).into());
            }
            let threaded = share_with_two_threads(&lowr, level, &module, arguments.rounds)?;
            println!("| {} | {level} | {} | {threaded:.2} |", workload.name, cells(&ours, &theirs).join(" | "));
            let ratios = [
                theirs.from_bitcode.seconds / ours.from_bitcode.seconds,
                ours.program.seconds / theirs.program.seconds,
                ours.code_bytes / theirs.code_bytes,
            ];
            rows.push(chart::Row { name: format!("{} {level}", workload.name), ratios });
        }
    }
    if let Some(path) = &arguments.chart {
        let titles = ["Compile speed, beside llc", "Run time, beside llc's code", "Size, beside llc's code"];
        std::fs::write(path, chart::draw(titles, &rows))?;
    }
    Ok(())
}

/// The wall time of two threads over that of one.
fn share_with_two_threads(lowr: &Path, level: &str, module: &Path, rounds: u32) -> Result<f64> {
    let object = module.with_extension("o");
    let commands = ["-j1", "-j2"].map(|threads| {
        let mut command = compilation(lowr, level, module, &object);
        command.arg(threads);
        command
    });
    let [one, two] = median_round(commands, rounds * MORE_ROUNDS_IF_SHORT, |run| run.wall_seconds)?;
    Ok(two.wall_seconds / one.wall_seconds)
}

fn compilation(compiler: &Path, level: &str, input: &Path, object: &Path) -> Command {
    let mut command = Command::new(compiler);
    command.args([level, "-relocation-model=pic", "-filetype=obj"]).arg(input).arg("-o").arg(object);
    command
}

fn cells(ours: &Figures, theirs: &Figures) -> [String; 5] {
    let both = |figure: fn(&Figures) -> f64| (figure(ours), figure(theirs));
    let speedup = |(ours, theirs): (f64, f64)| format!("{ours:.1} / {theirs:.1} ({:.1}×)", theirs / ours);
    let share = |(ours, theirs): (f64, f64)| format!("{ours:.1} / {theirs:.1} ({:.0}%)", 100.0 * ours / theirs);
    [
        speedup(both(|figures| 1e3 * figures.from_bitcode.seconds)),
        speedup(both(|figures| 1e3 * figures.from_text.seconds)),
        share(both(|figures| 1e3 * figures.program.seconds)),
        share(both(|figures| figures.code_bytes / 1024.0)),
        share(both(|figures| figures.from_bitcode.peak_megabytes)),
    ]
}

fn figures(compilers: [&Path; 2], level: &str, module: &Path, rounds: u32) -> Result<[Figures; 2]> {
    let objects = ["ours.o", "theirs.o"].map(|extension| module.with_extension(extension));
    let compile = |input: &Path| {
        median_round([0, 1].map(|side| compilation(compilers[side], level, input, &objects[side])), rounds, cpu_time)
    };
    let (from_text, from_bitcode) = (compile(&module.with_extension("ll"))?, compile(module)?);
    let run = |object: &Path| -> Result<Command> {
        let program = object.with_extension("exe");
        process::run(Command::new("clang-22").arg("-fuse-ld=lld").arg(object).args(["-lm", "-o"]).arg(&program))?;
        let mut command = Command::new(program);
        command.arg(if level == "-O0" { "1" } else { "4" });
        Ok(command)
    };
    let programs = median_round([run(&objects[0])?, run(&objects[1])?], rounds * MORE_ROUNDS_IF_SHORT, cpu_time)?;
    let code_bytes = [code_bytes(&objects[0])?, code_bytes(&objects[1])?];
    Ok([0, 1].map(|side| Figures {
        from_bitcode: from_bitcode[side].clone(),
        from_text: from_text[side].clone(),
        program: programs[side].clone(),
        code_bytes: code_bytes[side],
    }))
}

fn code_bytes(object: &Path) -> Result<f64> {
    let table = String::from_utf8(process::measure(Command::new("llvm-size-22").arg("-A").arg(object))?.output)?;
    let sizes =
        table.lines().filter(|line| line.starts_with(".text")).filter_map(|line| line.split_whitespace().nth(1));
    Ok(sizes.map(str::parse::<f64>).sum::<std::result::Result<_, _>>()?)
}
