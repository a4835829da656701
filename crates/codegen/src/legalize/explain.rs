//! Tells which rules turn one instruction into legal ones.

use std::fmt::Write;

use lowr_ir::{Block, Function, GlobalId};

use super::policy::Step;
use super::rewriter::Firing;
use super::{Legalizer, Preferences, Rules, Sample};
use crate::Error;

/// The rules that fire for an instruction such as `mul i65`, with their files and lines, and the resulting code.
pub fn explain(rules: &Rules, instruction: &str) -> Result<String, Error> {
    let mut function =
        instruction.parse::<Sample>().and_then(|sample| sample.function(rules.pointer)).map_err(Error::Invalid)?;
    function.global = GlobalId(0);
    let mut firings = trace(rules, &mut function)?;
    // The tidying would bury the expansions.
    firings.retain(|firing| !firing.file.ends_with("legalize_fold.rules"));
    let mut lines: Vec<(String, &Firing, usize)> = Vec::new();
    for firing in &firings {
        let line = format!("{:indent$}{}", "", describe(firing), indent = 2 * firing.depth as usize);
        match lines.last_mut() {
            Some((last, _, count)) if *last == line => *count += 1,
            _ => lines.push((line, firing, 1)),
        }
    }
    let mut text = String::from("rules:\n");
    let width = lines.iter().map(|line| line.0.len()).max().unwrap_or(0);
    for (line, firing, count) in lines {
        let times = if count > 1 { format!(", {count} times") } else { String::new() };
        _ = writeln!(text, "{line:width$}  {}:{}{times}", firing.file, firing.line);
    }
    Ok(text + "\nresult:\n" + &lowr_ir::print(&function, None))
}

/// Rebuilds each instruction of a function of one block, and gives the file and line of each rule that fired.
pub fn fired_rules(rules: &Rules, function: &mut Function) -> Result<Vec<(&'static str, u32)>, Error> {
    Ok(trace(rules, function)?.iter().map(|firing| (firing.file, firing.line)).collect())
}

fn trace(rules: &Rules, function: &mut Function) -> Result<Vec<Firing>, Error> {
    let mut legalizer = Legalizer::default();
    legalizer.state.trace = Some(Vec::new());
    legalizer.rebuild(rules, function, &[Block::ENTRY], Preferences::default())?;
    Ok(legalizer.state.trace.unwrap_or_default())
}

fn describe(firing: &Firing) -> String {
    let Some((query, step)) = firing.step else { return "  by the pattern".into() };
    let action = match step {
        Step::Legal => "legal".into(),
        Step::WidenMask => "legal, with a mask as wide as the data".into(),
        Step::Widen(bits) => format!("widen scalar to {bits} bits"),
        Step::Narrow(bits) => format!("narrow scalar to {bits} bits"),
        Step::Lanes(lanes) if lanes > query.first.lanes() => format!("more lanes, {lanes}"),
        Step::Lanes(lanes) => format!("fewer lanes, {lanes}"),
        Step::Scalarize => "scalarize".into(),
        Step::Bitcast(to) => format!("bitcast to {to}"),
        Step::Promote(to) => format!("promote float to {to}"),
        Step::Lower => "lower".into(),
        Step::Libcall => "libcall".into(),
        Step::Custom | Step::NoRule => "custom".into(),
    };
    format!("{query}: {action}")
}
