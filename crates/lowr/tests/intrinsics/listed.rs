//! Compares the instruction of each intrinsic that does not run here with llc's, operand by operand.

use std::collections::HashMap;
use std::fmt::Write;
use std::process::Command;

use lowr_x86::isa::{Access, Traits};

use crate::{INTRINSICS, Intrinsic, output_of};

const OPTIONS: [&str; 2] = ["-mcpu=sapphirerapids", "-mattr=+rdpid,+sha"];

/// Each vector is loaded from a global of its own, so that the ABI plays no part, and stored, so that it is not folded.
fn write_function(text: &mut String, number: usize, intrinsic: &Intrinsic) {
    writeln!(text, "define void @f{number}() {{").unwrap();
    let mut arguments = Vec::new();
    for (index, (role, ty)) in intrinsic.parameters.iter().enumerate() {
        let constant = intrinsic.constant(role, (37 * number) as u8).map(|number| (number as i8).to_string());
        arguments.push(constant.unwrap_or_else(|| {
            writeln!(
                text,
                "  %v{index} = load volatile {ty}, ptr @a{index}\n  store volatile {ty} %v{index}, ptr @result"
            )
            .unwrap();
            format!("%v{index}")
        }));
    }
    text.push_str(&intrinsic.call("r", &arguments));
    if intrinsic.result != "void" {
        writeln!(text, "  store volatile {} %r, ptr @result", intrinsic.result).unwrap();
    }
    text.push_str("  ret void\n}\n");
}

/// The register without its width, and the width of a vector register.
fn register(name: &str) -> (String, &str) {
    match name.split_once("mm") {
        Some((width, number)) => (format!("v{number}"), width),
        None => (name.trim_start_matches(['r', 'e']).trim_end_matches(['x', 'l', 'd']).to_owned(), ""),
    }
}

/// The intrinsic's instruction, with the argument that each register holds in place of its name.
fn essence(intrinsic: &Intrinsic, lines: &[&str]) -> String {
    let (mut held, row) = (HashMap::<String, String>::new(), intrinsic.opcode.row());
    for line in lines {
        let (mnemonic, operands) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
        let mut operands: Vec<_> = operands.split('#').next().unwrap().trim().split(", ").collect();
        let stem = mnemonic.trim_start_matches(['v', 'k']);
        let is_move = ["mov", "and", "shift", "xor"].iter().any(|start| stem.starts_with(start))
            && !stem.starts_with("movnt")
            && stem != "movdiri";
        if is_move && !line.contains('{') {
            let named = |operand: &str| match operand.strip_prefix('%') {
                Some(name) => held.get(&register(name).0).cloned(),
                None => operand.starts_with('a').then(|| operand[..2].to_owned()),
            };
            let source = if stem.starts_with("xor") {
                Some("0".into())
            } else {
                operands.iter().find_map(|operand| named(operand))
            };
            held.insert(register(operands[operands.len() - 1].trim_start_matches('%')).0, source.unwrap_or_default());
            continue;
        }
        let last = operands.len() - 1;
        let merges = operands[last].contains("mm") && operands[last].contains("{%k") && !operands[last].contains("{z}");
        let is_written =
            !row.operands().is_empty() && row.access(0, true) == Access::Write && !operands[last].contains('(');
        let symbolic = |(index, operand): (usize, &mut &str)| {
            let mut pieces = operand.split('%');
            let first = pieces.next().unwrap().trim_start_matches('$');
            let first = first.parse::<i32>().map_or(first.to_owned(), |number| (number as u8).to_string());
            pieces.enumerate().fold(first, |text, (position, piece)| {
                let (name, rest) =
                    piece.split_at(piece.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(piece.len()));
                let (name, width) = register(name);
                let is_read = index != last || position > 0 || merges || !is_written;
                format!(
                    "{text}{width}[{}]{}",
                    if is_read { held.get(&name).map_or("", |held| held) } else { "" },
                    rest.replace(",1)", ")")
                )
            })
        };
        let mut operands: Vec<String> = operands.iter_mut().enumerate().map(symbolic).collect();
        // llc may move integers as floats, and broadcast a mask from the general register that it is in.
        let alike = [
            ("vpermpd", "vpermq"),
            ("vpermps", "vpermd"),
            ("vpbroadcastmb2q", "vpbroadcastq"),
            ("vpbroadcastmw2d", "vpbroadcastd"),
        ];
        let mut mnemonic = alike.iter().find(|pair| pair.0 == mnemonic).map_or(mnemonic, |pair| pair.1).to_owned();
        // Forms that differ only in which operand they overwrite become one.
        let decoration = operands[last].find(' ').map(|start| operands[last].split_off(start)).unwrap_or_default();
        let kept = if merges || mnemonic.ends_with("ss") || mnemonic.ends_with("sd") && mnemonic.starts_with("vf") {
            operands[last].clone()
        } else {
            String::new()
        };
        for (form, usual, swapped) in [
            ("132", "213", [last.saturating_sub(2), last.saturating_sub(1)]),
            ("231", "213", [last.saturating_sub(2), last]),
            ("vpermi2", "vpermt2", [last.saturating_sub(1), last]),
        ] {
            if mnemonic.contains(form) && mnemonic.starts_with(&usual[..1].replace('2', "vf")) {
                operands.swap(swapped[0], swapped[1]);
                mnemonic = mnemonic.replace(form, usual);
            }
        }
        if row.has(Traits::COMMUTES)
            && (intrinsic.opcode.sizes().next().is_some() || mnemonic.starts_with("vf") || mnemonic.starts_with('k'))
        {
            let start = last - if row.access(0, true) == Access::Write { 2 } else { 1 };
            operands[start..start + 2].sort();
        }
        let implicit =
            intrinsic.parameters.iter().filter(|each| ["a", "c", "d"].contains(&each.0)).map(|each| held.get(each.0));
        let kept = if intrinsic.result.starts_with('<') { kept } else { String::new() };
        return format!("{mnemonic} {} {decoration} {kept} {:?}", operands.join(", "), implicit.collect::<Vec<_>>());
    }
    String::new()
}

#[test]
fn instructions_are_those_of_llc() {
    let listed: Vec<_> = INTRINSICS
        .iter()
        .filter(|each| each.name.starts_with("avx512") || !crate::run::runs_on(each, "native"))
        .collect();
    let mut text: String = listed.iter().map(|each| each.declaration()).collect();
    text.extend(
        ["a0", "a1", "a2", "a3", "a4", "result"]
            .map(|name| format!("@{name} = external dso_local global [64 x i8], align 64\n")),
    );
    listed.iter().enumerate().for_each(|(number, intrinsic)| write_function(&mut text, number, intrinsic));
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, text).expect("room for the module");

    // Both go through one assembler, which spells them alike.
    let [expected, given] = ["llc-22", env!("CARGO_BIN_EXE_lowr")].map(|compiler| {
        let object = tempfile::NamedTempFile::new().expect("a temporary file");
        output_of(Command::new(compiler).args(OPTIONS).arg("-o").args([object.path(), file.path()]));
        output_of(Command::new("llvm-mc-22").arg(object.path()))
    });
    let functions = |listing| -> Vec<Vec<&str>> {
        let bodies = str::split(listing, "\nf").skip(1);
        bodies
            .map(|body| body.lines().filter(|line| line.starts_with('\t') && !line.starts_with("\t.")).collect())
            .collect()
    };
    let (expected, given) = (functions(&expected), functions(&given));
    assert_eq!([expected.len(), given.len()], [listed.len(); 2]);
    let differences: String = (listed.iter().zip(expected.iter().zip(&given)))
        .map(|(intrinsic, (expected, given))| {
            (&intrinsic.name, essence(intrinsic, expected), essence(intrinsic, given))
        })
        .filter(|(_, expected, given)| expected != given)
        .map(|(name, expected, given)| format!("{name}: {given}, not {expected}\n"))
        .collect();
    assert!(differences.is_empty(), "{differences}");
}
