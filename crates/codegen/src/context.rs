//! What every stage may know beyond the function in hand, and how a stage fails.

use lowr_ir::{Attributes, Function, FunctionFlags, Module};
use lowr_output::Names;

use crate::Options;

/// Shared by all threads.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub module: &'a Module,
    pub names: &'a Names<'a>,
    pub options: &'a Options,
}

impl<'a> Context<'a> {
    pub fn attributes(&self, function: &Function) -> &'a Attributes {
        self.module.attributes_of(function.global).expect("a body belongs to a function")
    }

    pub fn optimizes(&self, function: &Function) -> bool {
        self.options.optimize && !self.attributes(function).flags.contains(FunctionFlags::OPTIMIZE_NONE)
    }

    /// Whether small code is wanted even where it makes loops slower.
    pub fn minimizes_size(&self, function: &Function) -> bool {
        self.attributes(function).flags.contains(FunctionFlags::MINIMIZE_SIZE)
    }

    pub fn prefers_size(&self, function: &Function) -> bool {
        self.attributes(function).flags.intersects(FunctionFlags::OPTIMIZE_SIZE | FunctionFlags::MINIMIZE_SIZE)
    }
}

/// Why a function was not compiled. The caller adds the function's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not yet supported: {0}")]
    Unsupported(String),
    /// The input is at fault.
    #[error("{0}")]
    Invalid(String),
    /// lowr is at fault.
    #[error("internal error: {0}")]
    Internal(String),
}
