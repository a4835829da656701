//! Failures, and what a compilation has to say besides its result.

use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

/// What a compilation has to say besides its result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Such as that a processor is unknown.
    pub warnings: Vec<String>,
    /// What `Options::print_after` asks for, in the order of the module.
    pub snapshots: Vec<crate::Snapshot>,
    /// The time of each stage, summed over the threads, if `Options::time_stages` is set.
    pub times: Vec<(&'static str, Duration)>,
}

/// Where an error lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// In no place that can be named.
    Module,
    /// In a module that is text.
    Text {
        /// Counts from 1.
        line: usize,
        /// Counts bytes from 1.
        column: usize,
        /// The range of the line in the input.
        source_line: Range<usize>,
    },
    /// In the function of this name.
    Function(String),
}

/// Why a module was not compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// Without the location, which `Display` adds.
    pub message: String,
    /// Where the fault lies.
    pub location: Location,
    /// What was gathered before the failure.
    pub report: Box<Report>,
}

impl Error {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), location: Location::Module, report: Box::default() }
    }

    pub(crate) fn unsupported(what: impl fmt::Display) -> Self {
        Self::new(lowr_codegen::Error::Unsupported(what.to_string()))
    }

    /// Places the error in the function `name`, unless it has a place.
    pub(crate) fn in_function(mut self, name: &[u8]) -> Self {
        if self.location == Location::Module {
            self.location = Location::Function(String::from_utf8_lossy(name).into_owned());
        }
        self
    }
}

impl From<lowr_reader::Error> for Error {
    fn from(error: lowr_reader::Error) -> Self {
        let location = match error.location().clone() {
            lowr_reader::Location::Unknown => Location::Module,
            lowr_reader::Location::Text { line, column, source_line } => Location::Text { line, column, source_line },
            lowr_reader::Location::Function(name) => Location::Function(name),
        };
        Self { location, ..Self::new(error.message()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Location::Module => write!(f, "{}", self.message),
            Location::Text { line, column, .. } => write!(f, "{line}:{column}: {}", self.message),
            Location::Function(name) => write!(f, "in function '{}': {}", name.escape_debug(), self.message),
        }
    }
}

impl std::error::Error for Error {}

/// Turns a panic into an error. The caller must discard whatever `work` was changing.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::new(lowr_codegen::Error::Internal(cause.unwrap_or("panic").into())))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_internal_error() {
        let error = guarded::<()>(|| panic!("index {}", 7)).unwrap_err().in_function(b"f");
        assert_eq!(error.to_string(), "in function 'f': internal error: index 7");
    }
}
