//! Why a command failed, in words that name the cause and the remedy.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server answered with a problem. `code` stays text: a newer server may have more of them.
    #[error("{detail} ({code})")]
    Refused { status: u16, code: String, detail: String },
    #[error(
        "cannot reach {server}: {cause}. Start one with `oa dev`, or name another with `oa login` or OA_SERVER"
    )]
    Unreachable { server: String, cause: String },
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{0}")]
    Invalid(String),
    /// An evaluation has found no fault, and has not looked everywhere.
    #[error("{0}")]
    Incomplete(String),
    #[error("{subject}: {cause}")]
    About { subject: String, cause: Box<Error> },
    /// Whoever reads standard output has gone, as `head` does.
    #[error("standard output was closed")]
    OutputClosed,
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub fn invalid(message: impl ToString) -> Self {
        Self::Invalid(message.to_string())
    }

    pub fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    pub fn about(self, subject: impl ToString) -> Self {
        Self::About { subject: subject.to_string(), cause: Box::new(self) }
    }

    /// Whether the same request may succeed in a moment.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Refused { status: 429 | 500.., .. })
    }
}

impl From<oa_domain::Problem> for Error {
    fn from(problem: oa_domain::Problem) -> Self {
        Self::Invalid(problem.detail)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::invalid(format_args!("the server's reply is not what this version of oa expects: {error}"))
    }
}

/// Puts the file or resource that an error concerns in front of it.
pub trait About<T> {
    fn about(self, subject: impl ToString) -> Result<T>;
}

impl<T, E: Into<Error>> About<T> for Result<T, E> {
    fn about(self, subject: impl ToString) -> Result<T> {
        self.map_err(|error| error.into().about(subject))
    }
}
