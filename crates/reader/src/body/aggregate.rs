//! Members of aggregates. A large one is changed in place, so that a chain of `insertvalue` takes linear time.

use lowr_ir::Span;

use super::Builder;
use super::operand::Values;
use crate::Result;
use crate::error::ensure;
use crate::llvm::{Class, Form, Operand, TypeId};

/// An aggregate with more leaves is large.
const FEW_LEAVES: usize = 32;

/// How many leaves of large aggregates one function may make or copy.
const MAX_HANDLED_LEAVES: usize = 1 << 22;

#[derive(Clone, Copy)]
pub(super) enum Version {
    /// Its leaves start here in `Buffers::leaves`.
    Latest(usize),
    /// It is as the version `next`, but for the leaves from `first` on, which `saved` holds.
    Replaced { next: usize, first: usize, saved: Span },
}

impl Builder<'_> {
    /// A few words of input can stand for a million leaves, so each use of a large aggregate is counted.
    #[inline]
    pub(super) fn handle_leaves(&mut self, count: usize) -> Result<()> {
        if count > FEW_LEAVES {
            self.buffers.handled_leaves += count;
            ensure!(
                self.buffers.handled_leaves <= MAX_HANDLED_LEAVES,
                "the large aggregates of the function exceed the limit of {MAX_HANDLED_LEAVES} scalars"
            );
        }
        Ok(())
    }

    pub(super) fn flatten_version(&mut self, mut version: usize, count: usize, out: &mut Values) -> Result<()> {
        let (start, mut changes) = (out.len(), Vec::new());
        loop {
            match self.buffers.versions[version] {
                Version::Latest(latest) => break out.extend_from_slice(&self.buffers.leaves[latest..][..count]),
                Version::Replaced { next, first, saved } => {
                    changes.push((first, saved));
                    version = next;
                }
            }
        }
        for &(first, saved) in changes.iter().rev() {
            out[start + first..][..saved.len()].copy_from_slice(&self.buffers.leaves[saved.range()]);
        }
        self.handle_leaves(changes.len())
    }

    /// Where its leaves start, if it is the latest version of a large aggregate.
    fn latest(&self, aggregate: Operand) -> Option<usize> {
        match (aggregate.form == Form::Version).then(|| self.buffers.versions[aggregate.data as usize])? {
            Version::Latest(start) => Some(start),
            Version::Replaced { .. } => None,
        }
    }

    /// The type of the member that `path` leads to, and which leaves of the aggregate are its own.
    fn member_at(&self, aggregate: TypeId, path: &[u64]) -> Result<(TypeId, std::ops::Range<usize>)> {
        let types = &self.buffers.context.types;
        ensure!(!path.is_empty(), "expected an index");
        let (mut ty, mut first) = (aggregate, 0);
        for &index in path {
            types.of_class(ty, Class::Aggregate)?;
            let member = types.member(ty, index)?;
            (ty, first) = (member.ty, first + member.first_leaf as usize);
        }
        Ok((ty, first..first + types[ty].leaves as usize))
    }

    pub fn extract_value(&mut self, aggregate: Operand, path: &[u64]) -> Result<Operand> {
        let (ty, range) = self.member_at(aggregate.ty, path)?;
        let values =
            match self.latest(aggregate).or((aggregate.form == Form::Leaves).then_some(aggregate.data as usize)) {
                Some(start) => Values::from_slice(&self.buffers.leaves[start..][range]),
                None => Values::from_slice(&self.flattened(&[aggregate])?[range]),
            };
        self.gather(ty, &values)
    }

    pub fn insert_value(&mut self, aggregate: Operand, member: Operand, path: &[u64]) -> Result<Operand> {
        let (ty, range) = self.member_at(aggregate.ty, path)?;
        self.buffers.context.types.expect(member.ty, ty)?;
        let inserted = self.flattened(&[member])?;
        let start = match self.latest(aggregate) {
            Some(start) => {
                let (leaves, next) = (&mut self.buffers.leaves, self.buffers.versions.len());
                let saved = Span::new(leaves.len(), leaves.len() + range.len());
                leaves.extend_from_within(start + range.start..start + range.end);
                self.buffers.versions[aggregate.data as usize] = Version::Replaced { next, first: range.start, saved };
                start
            }
            None => {
                let values = self.flattened(&[aggregate])?;
                Span::append(&mut self.buffers.leaves, values).start as usize
            }
        };
        self.buffers.leaves[start..][range].copy_from_slice(&inserted);
        if self.buffers.context.types[aggregate.ty].leaves as usize <= FEW_LEAVES {
            return Ok(Operand { ty: aggregate.ty, form: Form::Leaves, data: start as u64 });
        }
        self.buffers.versions.push(Version::Latest(start));
        Ok(Operand { ty: aggregate.ty, form: Form::Version, data: self.buffers.versions.len() as u64 - 1 })
    }
}
