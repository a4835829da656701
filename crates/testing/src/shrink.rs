//! Cuts down a generated module while it keeps failing.
//!
//! The edits are on the text and know no types. What they break, the reader or the interpreter refuses. The one thing
//! that neither can tell is that a NaN's payload or a zero's sign has come to show, so the generator pins the values that
//! hide those, and they go only when nothing uses them.

use std::collections::{BTreeSet, HashMap};

use crate::generate::PINNED;

const ZERO: &str = "zeroinitializer";

/// A smaller module of which `still_fails` holds. It is asked at most `attempts` times.
pub fn shrink(text: &str, attempts: usize, still_fails: impl FnMut(&str) -> bool) -> String {
    let mut shrinker = Shrinker { lines: split(text), attempts, still_fails };
    loop {
        let before = shrinker.lines.clone();
        for edit in [remove_function, remove_effect, take_edge::<0>, take_edge::<1>] {
            shrinker.sweep(edit);
        }
        shrinker.attempt(merge_blocks(&shrinker.lines));
        for edit in [replace_with_zero, forward_operand::<0>, forward_operand::<1>, forward_operand::<2>] {
            shrinker.sweep(edit);
        }
        if shrinker.lines == before {
            return before.concat();
        }
    }
}

/// The ways to change a line.
enum Change {
    /// With `define`, the whole function.
    Remove,
    Rewrite(String),
    /// Removes the line, and uses this in place of its value.
    Replace(String),
}

struct Shrinker<F> {
    lines: Vec<String>,
    attempts: usize,
    still_fails: F,
}

impl<F: FnMut(&str) -> bool> Shrinker<F> {
    /// Edits runs of lines from the last to the first, and then again in runs half as long.
    fn sweep(&mut self, edit: fn(&str) -> Option<Change>) {
        let sites = |lines: &[String]| (0..lines.len()).filter(|&at| edit(&lines[at]).is_some()).collect::<Vec<_>>();
        let mut run = sites(&self.lines).len().div_ceil(2);
        while run != 0 {
            let (mut present, mut end) = (sites(&self.lines), usize::MAX);
            while end.min(present.len()) != 0 && self.attempts != 0 {
                let chosen = &present[end.min(present.len()).saturating_sub(run)..end.min(present.len())];
                end = end.min(present.len()) - chosen.len();
                let mut lines = self.lines.clone();
                chosen.iter().rev().for_each(|&at| apply(&mut lines, at, edit));
                tidy(&mut lines);
                if self.attempt(lines) {
                    present = sites(&self.lines);
                }
            }
            run /= 2;
        }
    }

    /// Whether `lines` still fail, in which case they are kept.
    fn attempt(&mut self, lines: Vec<String>) -> bool {
        if self.attempts == 0 || lines == self.lines {
            return false;
        }
        self.attempts -= 1;
        let fails = (self.still_fails)(&lines.concat());
        if fails {
            self.lines = lines;
        }
        fails
    }
}

/// Lines with their ends. A switch counts as one.
fn split(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for line in text.split_inclusive('\n') {
        match lines.last_mut() {
            Some(last) if line.starts_with("    ") || line.starts_with("  ]") => *last += line,
            _ => lines.push(line.into()),
        }
    }
    lines
}

/// Each `%name` and `@name`, with where it starts.
fn names(line: &str) -> impl Iterator<Item = (usize, &str)> {
    line.match_indices(['%', '@']).map(|(at, _)| {
        let length = line[at + 1..].bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte));
        (at, &line[at..=at + length.count()])
    })
}

/// The name of a value and the instruction that gives it.
fn definition(line: &str) -> Option<(&str, &str)> {
    line.trim_start().split_once(" = ").filter(|(name, _)| name.starts_with('%'))
}

fn labels(line: &str) -> impl Iterator<Item = &str> {
    names(line).filter(|&(at, _)| line[..at].ends_with("label ")).map(|(_, name)| &name[1..])
}

fn remove_function(line: &str) -> Option<Change> {
    line.starts_with("define ").then_some(Change::Remove)
}

fn remove_effect(line: &str) -> Option<Change> {
    let has_effect = ["  store ", "  call ", "  tail call ", "  fence "].iter().any(|start| line.starts_with(start));
    // Atomic arithmetic may leave any NaN in memory, which a store of a pinned value then replaces.
    (has_effect && !(line.contains(" atomic ") && line.contains(PINNED))).then_some(Change::Remove)
}

fn take_edge<const INDEX: usize>(line: &str) -> Option<Change> {
    let label = labels(line).nth(INDEX).filter(|_| !line.starts_with("  br label"))?;
    Some(Change::Rewrite(format!("  br label %{label}\n")))
}

fn replace_with_zero(line: &str) -> Option<Change> {
    definition(line).filter(|(name, _)| !name.starts_with(PINNED)).map(|_| Change::Replace(ZERO.into()))
}

fn forward_operand<const INDEX: usize>(line: &str) -> Option<Change> {
    let (name, instruction) = definition(line).filter(|(name, _)| !name.starts_with(PINNED))?;
    let is_value = |operand: &&str| operand.starts_with('%') && *operand != name && !operand.starts_with("%block");
    let mut operands = names(instruction).map(|(_, operand)| operand).filter(is_value);
    operands.nth(INDEX).filter(|&operand| operand != "%entry").map(|operand| Change::Replace(operand.into()))
}

/// Leaves the earlier lines at their indices.
fn apply(lines: &mut Vec<String>, at: usize, edit: fn(&str) -> Option<Change>) {
    match edit(&lines[at]) {
        None => {}
        Some(Change::Remove) => remove(lines, at),
        Some(Change::Rewrite(line)) => lines[at] = line,
        Some(Change::Replace(value)) => {
            let old = lines.remove(at);
            definition(&old).into_iter().for_each(|(name, _)| rename(lines, name, &value));
        }
    }
}

fn rename(lines: &mut [String], old: &str, new: &str) {
    for line in lines.iter_mut().filter(|line| line.contains(old)) {
        let uses: Vec<usize> = names(line).filter(|&(_, used)| used == old).map(|(at, _)| at).collect();
        uses.into_iter().rev().for_each(|at| line.replace_range(at..at + old.len(), new));
    }
}

/// Joins each block without phis to the one above, if only a jump from there leads to it.
fn merge_blocks(lines: &[String]) -> Vec<String> {
    let (mut lines, mut at, mut block) = (lines.to_vec(), 0, String::new());
    while at + 1 < lines.len() {
        let Some(label) = lines[at].strip_suffix(":\n").map(|label| format!("%{label}")) else {
            at += 1;
            continue;
        };
        let entries = lines.iter().filter(|line| !line.contains(" = phi ") && names(line).any(|name| name.1 == label));
        if entries.eq([&lines[at - 1]]) && lines[at - 1].starts_with("  br label") && !lines[at + 1].contains(" = phi ")
        {
            lines.drain(at - 1..=at);
            rename(&mut lines, &label, &block);
            at -= 1;
        } else {
            (block, at) = (label, at + 1);
        }
    }
    lines
}

fn remove(lines: &mut Vec<String>, at: usize) {
    let is_function = lines[at].starts_with("define ");
    let length = if is_function { lines[at..].iter().position(|line| line == "}\n").unwrap_or(0) } else { 0 };
    lines.drain(at..=at + length);
}

/// Removes what edits have left unreachable or unused.
fn tidy(lines: &mut Vec<String>) {
    let functions = lines.split_inclusive(|line| line == "}\n");
    *lines = functions.flat_map(reachable_part).collect();
    while remove_unused(lines) {}
    lines.dedup_by(|a, b| a == "\n" && b == "\n");
}

/// The lines up to the end of a function, without its unreachable blocks and their entries in phis.
fn reachable_part(lines: &[String]) -> Vec<String> {
    let mut block = "entry";
    let mut blocks = Vec::new();
    let mut edges: Vec<(&str, &str)> = Vec::new();
    for line in lines {
        block = line.strip_suffix(":\n").unwrap_or(if line == "}\n" { "entry" } else { block });
        blocks.push(block);
        edges.extend(labels(line).map(|target| (block, target)));
    }
    let (mut reached, mut pending) = (BTreeSet::from(["entry"]), vec!["entry"]);
    while let Some(source) = pending.pop() {
        pending.extend(edges.iter().filter(|&&(from, to)| from == source && reached.insert(to)).map(|&(_, to)| to));
    }
    edges.retain(|(from, _)| reached.contains(from));
    let kept = lines.iter().zip(blocks).filter(|(_, block)| reached.contains(block));
    kept.map(|(line, block)| {
        let sources = edges.iter().filter(|&&(_, to)| to == block).map(|&(from, _)| from);
        phi_for(line, sources).unwrap_or_else(|| line.clone())
    })
    .collect()
}

/// If `line` is a phi, the same with one entry for each of `sources`.
fn phi_for<'a>(line: &str, sources: impl Iterator<Item = &'a str>) -> Option<String> {
    let (head, entries) = line.split_once("[ ").filter(|(head, _)| head.contains(" = phi "))?;
    let entries: Vec<&str> = entries.strip_suffix(" ]\n")?.split(" ], [ ").collect();
    let entry = |source| entries.iter().copied().find(|entry| entry.rsplit('%').next() == Some(source));
    Some(format!("{head}[ {} ]\n", sources.filter_map(entry).collect::<Vec<_>>().join(" ], [ ")))
}

/// Whether anything was unused. Calls and atomic operations may have effects, so they stay.
fn remove_unused(lines: &mut Vec<String>) -> bool {
    let mut mentions: HashMap<&str, usize> = HashMap::new();
    lines.iter().flat_map(|line| names(line)).for_each(|(_, name)| *mentions.entry(name).or_default() += 1);
    let is_unused = |line: &str| {
        let defines = match definition(line) {
            Some((_, instruction)) => {
                let is_call = instruction.contains("call ") && !instruction.contains("@llvm.");
                !is_call && !["atomicrmw", "cmpxchg", "va_arg"].iter().any(|effect| instruction.starts_with(effect))
            }
            None => line.starts_with('@') || line.starts_with("declare "),
        };
        defines && names(line).next().is_some_and(|(_, name)| mentions[name] == 1)
    };
    let unused: Vec<usize> = (0..lines.len()).filter(|&at| is_unused(&lines[at])).collect();
    unused.iter().rev().for_each(|&at| remove(lines, at));
    !unused.is_empty()
}
