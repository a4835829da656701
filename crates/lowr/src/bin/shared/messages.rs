//! What the command prints on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use lowr::{Error, Location, Output, Report};

const COMMAND: &str = env!("CARGO_BIN_NAME");

/// How many bytes of a long line are shown on each side of the fault.
const CONTEXT: usize = 100;

/// Unlike `eprint!`, this does not panic when standard error is closed.
pub fn print(text: impl Display) {
    _ = io::stderr().write_all(text.to_string().as_bytes());
}

pub fn error(message: &str) {
    print(format_args!("{COMMAND}: error: {message}\n"));
}

/// Prints the report of a compilation of `input`, which is called `name`. Gives the bytes, or the message of the error.
pub fn conclude(result: Result<Output, Error>, name: &str, input: &[u8]) -> Result<Vec<u8>, String> {
    let output = result.map_err(|error| explain(&error, name, input))?;
    report(&output.report);
    Ok(output.bytes)
}

/// Prints the report of a failure, and gives its message.
pub fn explain(error: &Error, name: &str, input: &[u8]) -> String {
    report(&error.report);
    describe(error, name, input)
}

pub fn report(report: &Report) {
    report.snapshots.iter().for_each(|each| print(format_args!("; after {}\n{}\n", each.stage.name(), each.text)));
    report.warnings.iter().for_each(|warning| print(format_args!("{COMMAND}: warning: {warning}\n")));
    if !report.times.is_empty() {
        let total: Duration = report.times.iter().map(|&(_, time)| time).sum();
        print("stage             ms      %\n");
        for (name, time) in report.times.iter().chain(&[("total", total)]) {
            let share = 100.0 * time.div_duration_f64(total);
            print(format_args!("{name:10}{:10.3}{share:7.1}\n", 1e3 * time.as_secs_f64()));
        }
    }
}

fn describe(error: &Error, name: &str, input: &[u8]) -> String {
    let Location::Text { column, source_line, .. } = &error.location else { return format!("{name}: {error}") };
    let line = input.get(source_line.clone()).unwrap_or_default();
    let (before, after) = line.split_at(column.saturating_sub(1).min(line.len()));
    let before = before.strip_prefix("\u{feff}".as_bytes()).unwrap_or(before);
    let before = printable(&before[before.len().saturating_sub(CONTEXT)..]);
    let after = printable(after[..after.len().min(CONTEXT)].trim_ascii_end());
    let indent: String = before.chars().map(|character| if character == '\t' { '\t' } else { ' ' }).collect();
    format!("{name}:{error}\n{before}{after}\n{indent}^")
}

/// Keeps bytes of the input from controlling the terminal.
fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(|character: char| character.is_control() && character != '\t', "\u{fffd}")
}
