//! What a function tells its personality routine.

use crate::{GlobalId, Span};

/// One thing that a landing pad is for. Types have the numbers that `llvm.eh.typeid.for` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clause {
    Catch(u32),
    /// Takes an exception of any type but those in this span of `Handlers::allowed`.
    Filter(Span),
    /// Only ever the last of several: a pad without clauses is a cleanup.
    Cleanup,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Handlers {
    /// `NONE` unless the unwinder has to call it for this function.
    pub personality: GlobalId,
    /// The description of each type, from number 1 on. `NONE` matches any exception.
    pub types: Vec<GlobalId>,
    pub clauses: Vec<Clause>,
    pub allowed: Vec<u32>,
}
