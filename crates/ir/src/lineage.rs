//! Follows values through the stages that renumber them.

use crate::Value;

/// Pairs of a value as it was read and one that now stands for it, or for a part of it. Empty unless asked for.
#[derive(Clone, Debug, Default)]
pub struct Lineage(pub Vec<(Value, Value)>);

impl Lineage {
    /// Starts to follow the first `count` values.
    pub fn of(count: usize) -> Self {
        Self((0..count).map(|index| (Value::new(index), Value::new(index))).collect())
    }

    /// Takes the step in which each value became its `successors`.
    pub fn advance<I: IntoIterator<Item = Value>>(&mut self, mut successors: impl FnMut(Value) -> I) {
        let step = |&(origin, now): &(Value, Value)| {
            successors(now).into_iter().filter(|new| new.is_some()).map(move |new| (origin, new))
        };
        self.0 = self.0.iter().flat_map(step).collect();
    }

    /// As `advance`, with a table of each value's one successor.
    pub fn advance_by(&mut self, map: &[Value]) {
        self.advance(|old| map.get(old.index()).copied());
    }
}
