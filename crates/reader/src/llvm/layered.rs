//! An array whose start all threads share, and to which each appends its own entries.

use std::ops::Index;
use std::sync::Arc;

use lowr_ir::Span;

#[derive(Clone)]
pub struct Layered<T> {
    shared: Arc<[T]>,
    own: Vec<T>,
}

impl<T> Default for Layered<T> {
    fn default() -> Self {
        Self { shared: Arc::default(), own: Vec::new() }
    }
}

impl<T> Index<usize> for Layered<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        self.shared.get(index).unwrap_or_else(|| {
            std::hint::cold_path();
            &self.own[index - self.shared.len()]
        })
    }
}

impl<T> Layered<T> {
    #[inline]
    pub fn push(&mut self, entry: T) -> usize {
        self.own.push(entry);
        self.shared.len() + self.own.len() - 1
    }

    pub fn append(&mut self, entries: impl IntoIterator<Item = T>) -> Span {
        let own = Span::append(&mut self.own, entries).range();
        Span::new(self.shared.len() + own.start, self.shared.len() + own.end)
    }

    /// What one call of `append` added.
    #[inline]
    pub fn slice(&self, span: Span) -> &[T] {
        let (range, shared) = (span.range(), self.shared.len());
        self.shared.get(range.clone()).unwrap_or_else(|| &self.own[range.start - shared..range.end - shared])
    }

    /// Shares all entries with later clones. It is called once.
    pub fn share(&mut self) {
        debug_assert!(self.shared.is_empty());
        self.shared = std::mem::take(&mut self.own).into();
    }

    /// Drops the entries that are not shared.
    pub fn clear_own(&mut self) {
        self.own.clear();
    }
}
