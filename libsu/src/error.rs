//! What can go wrong with traces and parameters.

use std::io::{self, ErrorKind};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error, worded for the user. The caller adds the name of the file or program.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A pipeline, parameter, header value or file that cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// One trace cannot be processed.
    #[error("trace {}: {cause}", place + 1)]
    Trace {
        /// Its place in the stream, from 0.
        place: u64,
        /// What is wrong with it.
        cause: String,
    },
    /// A parameter that SU's program has, and the built-in operator lacks.
    #[error("{0}= is not built in")]
    NotBuiltIn(String),
    /// A file of an operator's own could not be written, for want of room. Another try may succeed.
    #[error("{0}")]
    NoRoom(String),
    /// The error of whatever took a kernel's output, on its way back to the caller.
    #[error(transparent)]
    Downstream(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// The error for a file that could not be written because of `cause`.
    pub(crate) fn of_writing(cause: &io::Error, message: String) -> Self {
        match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::NoRoom(message),
            _ => Self::Invalid(message),
        }
    }

    /// Whether the same traces and parameters would fail again.
    pub fn would_recur(&self) -> bool {
        !matches!(self, Self::NoRoom(_))
    }

    /// Blames the trace at `place`, unless the error already names its source.
    #[must_use]
    pub fn at(self, place: u64) -> Self {
        match self {
            Self::Invalid(cause) => Self::Trace { place, cause },
            other => other,
        }
    }
}

/// Formats an [`Error::Invalid`].
#[macro_export]
macro_rules! invalid {
    ($($message:tt)*) => { $crate::Error::Invalid(format!($($message)*)) };
}

/// Returns an [`Error::Invalid`] unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            Err($crate::invalid!($($message)*))?;
        }
    }};
}
