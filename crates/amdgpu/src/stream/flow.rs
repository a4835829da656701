//! Carries a state along every path of the program, until no label learns anything new.

use lowr_codegen::Error;

use super::prefix::Prefix;
use super::usage::{Traits, Usage};
use crate::features::Chip;
use crate::isa::{Arg, Inst, op};

#[derive(Clone, Copy, Default)]
pub struct Place {
    /// The index of the label's instruction.
    pub at: u32,
    /// The index of the last branch to it, if any comes.
    pub last_jump: Option<u32>,
}

#[derive(Default)]
pub struct Graph {
    /// By label.
    pub places: Vec<Place>,
    /// The labels that branches go to, in the order of the code.
    joins: Vec<u32>,
}

impl Graph {
    pub fn build(&mut self, insts: &[Inst], usages: &[Usage], labels: u32) -> Result<(), Error> {
        self.places.clear();
        self.places.resize(labels as usize, Place { at: u32::MAX, last_jump: None });
        self.joins.clear();
        let unknown = || Error::Invalid("a branch goes to a label that is not in the function".into());
        for (index, usage) in (0..).zip(usages).filter(|(_, usage)| usage.has(Traits::JUMP | Traits::EMPTY)) {
            if usage.has(Traits::JUMP) {
                self.places.get_mut(usage.target as usize).ok_or_else(unknown)?.last_jump = Some(index);
            } else if let Some(label) = label_of(&insts[index as usize]) {
                self.places.get_mut(label).ok_or_else(unknown)?.at = index;
                self.joins.push(label as u32);
            }
        }
        self.joins.retain(|&label| self.places[label as usize].last_jump.is_some());
        if self.places.iter().any(|place| place.last_jump.is_some() && place.at == u32::MAX) {
            Err(unknown())
        } else {
            Ok(())
        }
    }
}

#[inline]
pub fn label_of(inst: &Inst) -> Option<usize> {
    if let (op::LABEL, Arg::Block(label)) = (inst.op, inst.args[0]) { Some(label as usize) } else { None }
}

pub struct Code<'a> {
    pub chip: &'a Chip,
    pub insts: &'a [Inst],
    pub usages: &'a [Usage],
    pub prefixes: &'a mut [Prefix],
    pub graph: &'a Graph,
    /// The traits of all instructions together.
    pub all: Traits,
    pub is_entry: bool,
}

/// What may be true at a point of the code.
pub trait State: Default {
    /// Becomes the state in which nothing is pending, and keeps its buffers.
    fn clear(&mut self);
    /// From the clear state, becomes that at the function's start.
    fn enter(&mut self, code: &mut Code);
    /// Adds what may be true in `other`, and tells whether that was anything new.
    fn merge(&mut self, other: &Self) -> bool;
    /// Strengthens the prefix of an instruction as needed, and passes both. That of a label goes before it.
    fn step(&mut self, index: usize, code: &mut Code);
}

#[derive(Default)]
pub struct States<S> {
    current: S,
    at_labels: Vec<S>,
    progress: Vec<Progress>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unreached,
    Changed,
    Done,
}

impl<S: State> States<S> {
    pub fn solve(&mut self, code: &mut Code) {
        let graph = code.graph;
        self.at_labels.resize_with(self.at_labels.len().max(graph.places.len()), S::default);
        self.progress.clear();
        self.progress.resize(graph.places.len(), Progress::Unreached);
        self.current.clear();
        self.current.enter(code);
        self.walk(0, code);
        let mut goes_on = true;
        while std::mem::take(&mut goes_on) {
            for label in graph.joins.iter().map(|&label| label as usize) {
                if self.progress[label] == Progress::Changed {
                    (self.progress[label], goes_on) = (Progress::Done, true);
                    self.current.clear();
                    self.current.merge(&self.at_labels[label]);
                    self.walk(graph.places[label].at as usize + 1, code);
                }
            }
        }
    }

    /// Goes on to the next label that a branch names.
    fn walk(&mut self, start: usize, code: &mut Code) {
        for (index, usage) in code.usages.iter().enumerate().skip(start) {
            self.current.step(index, code);
            if !usage.has(Traits::JUMP | Traits::FINAL | Traits::EMPTY) {
                continue;
            }
            let join = label_of(&code.insts[index]).filter(|&label| code.graph.places[label].last_jump.is_some());
            if let Some(label) = join.or(usage.has(Traits::JUMP).then_some(usage.target as usize)) {
                let is_first = self.progress[label] == Progress::Unreached;
                if is_first {
                    self.at_labels[label].clear();
                }
                if self.at_labels[label].merge(&self.current) || is_first {
                    self.progress[label] = Progress::Changed;
                }
            }
            if join.is_some() || usage.has(Traits::FINAL) {
                return;
            }
        }
    }
}

/// The instructions that may have come shortly before, each with what has happened since.
pub struct Recent<T> {
    pub entries: Vec<T>,
    /// So many paths met that entries were lost, and the worst must be assumed.
    pub is_saturated: bool,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), is_saturated: false }
    }
}

impl<T: Copy + PartialEq> Recent<T> {
    const LIMIT: usize = 96;

    pub fn clear(&mut self) {
        self.entries.clear();
        self.is_saturated = false;
    }

    pub fn merge(&mut self, other: &Self) -> bool {
        let before = (self.entries.len(), self.is_saturated);
        for entry in &other.entries {
            if !self.is_saturated && !self.entries.contains(entry) {
                self.entries.push(*entry);
                self.is_saturated = self.entries.len() > Self::LIMIT;
            }
        }
        self.is_saturated |= other.is_saturated;
        before != (self.entries.len(), self.is_saturated)
    }
}
