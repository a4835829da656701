//! The tree of a function's lexical blocks and inlined calls, and the code that each covers.

use lowr_ir::Span;
use lowr_ir::debug::{Field, Graph, Kind, Location, Node, NodeId};
use lowr_output::DebugInfo;
use rustc_hash::FxHashMap;

use super::steps::{Step, Steps};
use crate::analysis::refill;

pub const ROOT: u32 = 0;
/// Bounds each walk up the tree. A scope that lies deeper counts as the one above it, and has no variables.
const DEEPEST: u32 = 1024;

/// A node, and the location of the call that it was inlined at.
type Key = (NodeId, NodeId);

#[derive(Clone, Copy)]
struct Scope {
    key: Key,
    parent: u32,
    depth: u32,
}

#[derive(Default)]
pub struct Scopes {
    /// Each comes after its parent.
    all: Vec<Scope>,
    numbers: FxHashMap<Key, u32>,
    path: Vec<(Key, Kind)>,
    /// The scope's runs of steps are `ranges[starts[scope]..starts[scope + 1]]`.
    starts: Vec<u32>,
    ranges: Vec<Span>,
    found: Vec<(u32, Span)>,
    opened: Vec<u32>,
    pub is_damaged: bool,
}

/// The scope without the wrappers that only change its file.
fn plain(scope: Node) -> Option<Node> {
    let inner = |scope: &Node<'_>| scope.kind != Kind::BlockFile;
    std::iter::successors(Some(scope), |scope| scope.get(Field::Scope)).take(DEEPEST as usize).find(inner)
}

impl Scopes {
    pub fn reset(&mut self, graph: Graph, subprogram: NodeId) {
        let key = (subprogram, NodeId::NONE);
        refill(&mut self.all, 1, Scope { key, parent: ROOT, depth: 0 });
        self.numbers.clear();
        self.numbers.insert(key, ROOT);
        self.is_damaged = graph.get(subprogram).is_none_or(|node| node.kind != Kind::Subprogram);
    }

    pub fn intern(&mut self, graph: Graph, location: Location) -> u32 {
        let mut key = (location.scope, location.inlined_at);
        let mut scope = loop {
            // Until it is settled, an entry names the root, which ends a cycle.
            match self.numbers.entry(key) {
                std::collections::hash_map::Entry::Occupied(known) => break *known.get(),
                std::collections::hash_map::Entry::Vacant(entry) => entry.insert(ROOT),
            };
            let (node, call) = (graph.get(key.0), graph.get(key.1).map(Location::of));
            let (kind, above) = match (node.map(|node| (node.kind, node)), call) {
                (Some((kind @ (Kind::Block | Kind::BlockFile), node)), _) => {
                    (kind, (NodeId::from_word(node.word(Field::Scope)), key.1))
                }
                (Some((Kind::Subprogram, _)), Some(call)) => (Kind::Subprogram, (call.scope, call.inlined_at)),
                _ => {
                    self.is_damaged = true;
                    break ROOT;
                }
            };
            self.path.push((std::mem::replace(&mut key, above), kind));
        };
        self.is_damaged |= scope == ROOT && self.path.iter().any(|step| step.0 == key);
        while let Some((key, kind)) = self.path.pop() {
            let depth = self.all[scope as usize].depth + 1;
            if kind != Kind::BlockFile && depth < DEEPEST {
                self.all.push(Scope { key, parent: scope, depth });
                scope = self.all.len() as u32 - 1;
            }
            self.numbers.insert(key, scope);
        }
        scope
    }

    /// The scope of a variable or a label, if it has code.
    pub fn of(&self, local: Node, inlined_at: NodeId) -> Option<u32> {
        let key = (plain(local.get(Field::Scope)?)?.id, inlined_at);
        let scope = *self.numbers.get(&key)?;
        (self.all[scope as usize].key == key && !self.ranges_of(scope).is_empty()).then_some(scope)
    }

    /// The innermost scope that holds both.
    pub fn common(&self, mut one: u32, mut other: u32) -> u32 {
        while one != other {
            let later = if one > other { &mut one } else { &mut other };
            *later = self.all[*later as usize].parent;
        }
        one
    }

    pub fn ranges_of(&self, scope: u32) -> &[Span] {
        &self.ranges[self.starts[scope as usize] as usize..self.starts[scope as usize + 1] as usize]
    }

    pub fn find_ranges(&mut self, steps: &[Step]) {
        refill(&mut self.opened, self.all.len(), 0);
        self.found.clear();
        let mut present = ROOT;
        for (index, next) in (0..).zip(steps.iter().map(|step| step.spot.scope).chain([ROOT])) {
            let (mut left, mut entered) = (std::mem::replace(&mut present, next), next);
            while left != entered {
                if left > entered {
                    self.found.push((left, Span { start: self.opened[left as usize], end: index }));
                    left = self.all[left as usize].parent;
                } else {
                    self.opened[entered as usize] = index;
                    entered = self.all[entered as usize].parent;
                }
            }
        }
        self.found.extend((!steps.is_empty()).then_some((ROOT, Span::new(0, steps.len()))));
        crate::group::by_key(self.found.iter().copied(), self.all.len(), &mut self.starts, &mut self.ranges);
    }

    pub fn describe(&self, steps: &Steps, info: &mut DebugInfo) {
        let ends = |range: &Span| [range.start, range.end].map(|step| steps.boundary(step).position);
        info.ranges.extend(self.ranges.iter().map(ends));
        info.scopes.extend(self.all.iter().zip(self.starts.windows(2)).map(|(scope, ends)| lowr_output::Scope {
            node: scope.key.0,
            inlined_at: scope.key.1,
            parent: scope.parent,
            ranges: Span { start: ends[0], end: ends[1] },
        }));
    }
}
