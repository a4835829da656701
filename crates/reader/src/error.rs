//! What goes wrong in reading, and where.

use std::fmt;
use std::ops::Range;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Where in the input an error lies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Location {
    #[default]
    Unknown,
    /// `line` and `column` count from 1, the column in bytes. `source_line` is the range of the line's bytes.
    Text { line: usize, column: usize, source_line: Range<usize> },
    /// The name of a function in bitcode.
    Function(String),
}

#[derive(Clone, Debug)]
struct Details {
    message: String,
    offset: Option<usize>,
    location: Location,
}

/// Boxed, so that a `Result` is no larger than its value.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

impl Error {
    #[cold]
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Details { message: message.to_string(), offset: None, location: Location::Unknown }))
    }

    #[cold]
    pub(crate) fn unsupported(what: impl fmt::Display) -> Self {
        Self::new(format_args!("not yet supported: {what}"))
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// Names what the error is about, before its message.
    #[cold]
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    /// Places the error at a byte of the text, unless it has a place.
    #[cold]
    pub(crate) fn at(mut self, offset: usize) -> Self {
        self.0.offset.get_or_insert(offset);
        self
    }

    #[cold]
    pub(crate) fn in_text(mut self, text: &[u8]) -> Self {
        let Some(offset) = self.0.offset.map(|offset| offset.min(text.len())) else { return self };
        let first = crate::text::start_of(text).min(offset);
        let start = memchr::memrchr(b'\n', &text[..offset]).map_or(first, |newline| newline + 1);
        let end = memchr::memchr2(b'\n', b'\r', &text[offset..]).map_or(text.len(), |length| offset + length);
        let line = memchr::memchr_iter(b'\n', &text[..start]).count() + 1;
        self.0.location = Location::Text { line, column: offset - start + 1, source_line: start..end };
        self
    }

    #[cold]
    pub(crate) fn in_function(mut self, name: &[u8]) -> Self {
        self.0.location = Location::Function(String::from_utf8_lossy(name).into_owned());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.location() {
            Location::Unknown => {}
            Location::Text { line, column, .. } => write!(f, "{line}:{column}: ")?,
            Location::Function(name) => write!(f, "in function '{name}': ")?,
        }
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// Returns an error with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::Error::new(format_args!($($message)*))) };
}

/// Returns an error with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::Error::new(format_args!($($message)*)));
        }
    };
}

pub(crate) use {bail, ensure};
