//! Compiles the table of intrinsics, whose format its first lines describe.

use std::fmt::Write;

pub fn generate(path: &str) -> String {
    let lines = lowr_rules::table::read(path);
    let mut rows: Vec<Vec<&str>> = lines.iter().map(|line| line.split('|').map(str::trim).collect()).collect();
    rows.sort_by_key(|row| row[0]);
    let (mut text, mut entries) = (String::new(), String::new());
    for row in &rows {
        let [name, opcode, size, result, parameters, ..] = row[..] else { panic!("a column is missing: {row:?}") };
        let shortcut = row.get(5).filter(|shortcut| !shortcut.is_empty()).unwrap_or(&"None");
        let parameters = parameters.split_whitespace().collect::<Vec<_>>().join(" ");
        let has_effects = result.starts_with(['!', '-']) || parameters.contains('m');
        let (start, lengths) = (text.len(), [name.len(), parameters.len()]);
        text.extend([name, &parameters]);
        writeln!(
            entries,
            "Entry {{ start: {start}, lengths: {lengths:?}, opcode: Opcode::{opcode}, size: Size::S{size}, \
             gives: Gives::{}, has_effects: {has_effects}, shortcut: Shortcut::{shortcut} }},",
            gives(result.trim_start_matches('!'))
        )
        .expect("a string grows");
    }
    format!("const TEXT: &str = {text:?};\nstatic ENTRIES: [Entry; {}] = [{entries}];", rows.len())
}

fn gives(result: &str) -> String {
    let ty = |name: &str| format!("Type::{}", name.to_uppercase());
    match (result, result.split_at(1)) {
        ("-", _) => "Nothing".into(),
        ("k", _) => "Mask(0)".into(),
        ("pair" | "pair+", _) => format!("Pair({})", result.ends_with('+')),
        ("carry", _) => "Carry".into(),
        ("?Equal", _) => "Test(Test { cond: Cond::E, with_parity: true })".into(),
        ("?Unequal", _) => "Test(Test { cond: Cond::Ne, with_parity: true })".into(),
        (_, ("?", cond)) => format!("Test(Test {{ cond: Cond::{cond}, with_parity: false }})"),
        (_, ("k", bits)) => format!("Mask({bits})"),
        (_, ("v", element)) => format!("Vector({})", ty(element)),
        _ if result.ends_with('?') => format!("Attempt({})", ty(result.trim_end_matches('?'))),
        _ => format!("Scalar({})", ty(result)),
    }
}
