//! `cargo xtask prove`.

use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, thread};

use lowr_prove::{Fired, Result, halves, legalizer, rules};

const USAGE: &str = "usage: cargo xtask prove [--only TEXT] [--effort N] [--update]";
const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/proofs.md");
/// The list runs from this heading of the manual to its end.
const HEADING: &str = "## Rules that are only tested\n";

/// Checks the items on all cores. What fails is reported and counted.
fn in_parallel<'a, T: Sync, R: Send>(
    items: &'a [T],
    failures: &AtomicUsize,
    check: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<(&'a T, R)>> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let cores = thread::available_parallelism()?.get();
    let work = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            match items.get(index).map(&check) {
                None => return,
                Some(Ok(result)) => results.lock().expect("no thread panics").push((index, result)),
                Some(Err(error)) => {
                    eprintln!("prove: error: {error}\n");
                    failures.fetch_add(1, Ordering::Relaxed);
                }
            }
        }
    };
    thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(work)));
    let mut results = results.into_inner().expect("no thread panics");
    results.sort_by_key(|result| result.0);
    Ok(results.into_iter().map(|(index, result)| (&items[index], result)).collect())
}

fn check_manual(list: &str, update: bool) -> Result<()> {
    let old = fs::read_to_string(MANUAL)?;
    let (start, _) = old.split_once(HEADING).ok_or("docs/proofs.md has no list")?;
    let new = format!("{start}{HEADING}\n```\n{list}```\n");
    match new == old {
        false if update => Ok(fs::write(MANUAL, new)?),
        false => Err(format!("docs/proofs.md must list these rules, as `--update` makes it:\n{list}").into()),
        true => Ok(()),
    }
}

fn run() -> Result<()> {
    let (mut only, mut effort, mut update) = (String::new(), 1, false);
    let mut arguments = env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match &argument[..] {
            "--only" => only = arguments.next().ok_or(USAGE)?,
            "--effort" => effort = arguments.next().and_then(|n| n.parse().ok()).filter(|&n| n > 0).ok_or(USAGE)?,
            "--update" => update = true,
            _ => return Err(USAGE.into()),
        }
    }
    let (failures, mut exhausted) = (AtomicUsize::new(0), Fired::new());

    let mut operations = legalizer::operations();
    operations.retain(|op| format!("operation {}", op.name()).contains(&only));
    let (mut proved, mut left, mut tiny) = (0, 0, 0);
    for (op, findings) in in_parallel(&operations, &failures, |&op| legalizer::check(op, effort))? {
        if !findings.left.is_empty() {
            println!("{}: not proved: {}", op.name(), findings.left.join(", "));
        }
        (proved, left, tiny) = (proved + findings.proved, left + findings.left.len(), tiny + findings.exhausted);
        exhausted.extend(findings.fired);
    }
    println!("legalizer: {proved} expansions proved, {left} not; {tiny} checked on every input with 4-bit words");

    let mut samples = halves::samples()?;
    samples.retain(|sample| format!("halves {sample}").contains(&only));
    let checked = in_parallel(&samples, &failures, halves::check)?;
    println!("f16 and bf16: {} operations checked", checked.len());
    exhausted.extend(checked.into_iter().flat_map(|(_, fired)| fired));

    let mut lines = rules::shared()?;
    lines.retain(|line| format!("{}:{} {}", line.file, line.number, line.text).contains(&only));
    let results = in_parallel(&lines, &failures, |line| {
        let findings = rules::prove(line, effort)?;
        match &findings.counterexample {
            Some(text) => Err(format!("{}:{} is wrong: {}\n{text}", line.file, line.number, line.text).into()),
            None => Ok(findings),
        }
    })?;
    let (mut counts, mut instances, mut unfinished, mut list) = ([0; 3], 0, 0, String::new());
    for (line, findings) in results {
        (instances, unfinished) = (instances + findings.instances, unfinished + findings.unfinished);
        let is_exhausted = line.alternatives.len() == 1 && exhausted.contains(&(line.file, line.number));
        counts[if findings.is_proved { 0 } else { 2 - usize::from(is_exhausted) }] += 1;
        if !findings.is_proved && !is_exhausted {
            let (name, text) = (line.file.rsplit('/').next().unwrap_or_default(), line.text);
            list += &format!("{name}: {}\n", text.split_once(" =>").map_or(text, |halves| halves.0));
        }
    }
    let [proved, exhausted, tested] = counts;
    let is_whole = only.is_empty() && effort == 1;
    print!("{}", if is_whole { "" } else { &list });
    println!("instances of rules: {instances} proved, {unfinished} given up");
    println!("rules: {proved} proved, {exhausted} checked exhaustively, {tested} only tested");
    match failures.into_inner() {
        0 if !is_whole => Ok(()),
        0 if 10 * tested > lines.len() => Err(format!("over a tenth of the rules are only tested:\n{list}").into()),
        0 => check_manual(&list, update),
        count => Err(format!("{count} checks failed").into()),
    }
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("prove: error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
