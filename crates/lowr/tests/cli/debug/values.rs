//! A variable's location is right or absent. At every instruction of optimized code, the values that gdb shows in each
//! frame must all be those of one moment on the same line, in clang's unoptimized build.

use std::collections::{BTreeMap, BTreeSet};

use super::{RV32, RV64, Target, X86, folder};
use crate::Folder;

/// The value of each scalar that a frame has.
type State = BTreeMap<String, String>;

const SOURCE: &str = include_str!("values.c");
const SCRIPT: &str = "while $pc != stop\nbacktrace -full\nstepi\nend\n";

/// For each instruction, the line and the state of each frame.
fn trace(folder: &Folder, target: Target) -> Vec<Vec<(usize, State)>> {
    let mut steps: Vec<Vec<(usize, State)>> = Vec::new();
    for line in target.debug(folder, "*run", SCRIPT).lines() {
        let mut variables = Vec::new();
        if line.starts_with('#') {
            steps.extend(line.starts_with("#0 ").then(Vec::new));
            let (head, number) = line.rsplit_once(") at in.c:").unwrap_or((line, "0"));
            steps.last_mut().unwrap().push((number.parse().unwrap(), State::new()));
            variables.extend(head.split_once(" (").unwrap().1.split(", ").filter_map(|pair| pair.split_once('=')));
        } else if line.starts_with("        ") {
            variables.extend(line.trim().split_once(" = "));
        }
        let Some(frames) = steps.last_mut() else { continue };
        let is_caller = frames.len() > 1;
        for (name, value) in variables.into_iter().filter(|(name, _)| is_caller || !name.ends_with('_')) {
            let parts = value
                .trim_matches(['{', '}'])
                .split(", ")
                .enumerate()
                .filter(|part| !part.1.contains("<optimized out>"));
            let parts = parts.filter(|_| name != "where").map(|(index, part)| (format!("{name}.{index}"), part.into()));
            frames.last_mut().unwrap().1.extend(parts);
        }
    }
    steps
}

/// The states that each line has, up to the moment at which the next starts.
fn reference(folder: &Folder) -> BTreeMap<usize, BTreeSet<State>> {
    folder.run("clang-22 -g -nostdlib -static in.c");
    let (mut states, mut latest) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::new());
    for frames in trace(folder, X86) {
        for (depth, (line, state)) in frames.into_iter().rev().enumerate() {
            let before = latest.insert(depth, line);
            before.into_iter().chain([line]).for_each(|line| _ = states.entry(line).or_default().insert(state.clone()));
        }
    }
    states
}

#[test]
fn every_value_that_gdb_shows_is_right() {
    let folder = folder("in.c", SOURCE);
    let states = reference(&folder);
    // A function's first and last lines hold its prologue and epilogue, and some braces have code only if optimized.
    let is_statement =
        |line: usize| line != 0 && SOURCE.lines().nth(line - 1).unwrap().starts_with(' ') && states.contains_key(&line);
    let (in_memory, in_values) = ("always-inline", "always-inline,sroa");
    for (target, passes) in
        [(X86, in_memory), (X86, in_values), (X86, "default<O1>"), (RV64, in_values), (RV32, in_memory)]
    {
        let clang = target.clang();
        folder.run(&format!(
            "{clang} -g -O2 -Xclang -disable-llvm-passes -c -emit-llvm in.c && opt-22 -passes='{passes}' in.bc -o opt.bc \
             && lowr -filetype=obj opt.bc && {clang} -fuse-ld=lld -nostdlib -static opt.o"
        ));
        let mut seen = BTreeSet::new();
        // LLVM moves instructions past the records of other lines, but no calls.
        let skipped = usize::from(passes.starts_with("default"));
        let frames = trace(&folder, target).into_iter().flat_map(|frames| frames.into_iter().skip(skipped));
        for (line, state) in frames.filter(|frame| is_statement(frame.0)) {
            let fits = |known: &State| state.iter().all(|(name, value)| known.get(name) == Some(value));
            let known = &states[&line];
            assert!(
                known.iter().any(fits),
                "{clang}, {passes}: line {line} has {state:?}, but should have one of {known:#?}"
            );
            seen.extend(state.into_keys());
        }
        let all: BTreeSet<_> = states.values().flatten().flat_map(State::keys).cloned().collect();
        let missing: Vec<_> = all.difference(&seen).collect();
        assert!(
            missing.len() <= if skipped == 0 { 0 } else { all.len() / 2 },
            "{clang}, {passes}: never shown: {missing:?}"
        );
    }
}
