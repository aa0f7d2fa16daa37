//! Why a request was refused, in words for the person who sent it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::display_as_serialized;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    pub code: ProblemCode,
    /// Names the cause and, where there is one, the remedy.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProblemCode {
    Malformed,
    Unauthenticated,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    RequestTimeout,
    AlreadyExists,
    Conflict,
    InUse,
    ThreadBusy,
    RunFinished,
    AlreadyDecided,
    Erased,
    VersionMismatch,
    TooLarge,
    Invalid,
    MaxLiveRuns,
    MonthlyBudget,
    QueueFull,
    RateLimited,
    Internal,
    /// A vendor or an MCP server failed.
    Upstream,
    Unavailable,
}

display_as_serialized!(ProblemCode);

impl ProblemCode {
    pub fn status(self) -> u16 {
        match self {
            Self::Malformed => 400,
            Self::Unauthenticated => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::RequestTimeout => 408,
            Self::AlreadyExists
            | Self::Conflict
            | Self::InUse
            | Self::ThreadBusy
            | Self::RunFinished
            | Self::AlreadyDecided => 409,
            Self::Erased => 410,
            Self::VersionMismatch => 412,
            Self::TooLarge => 413,
            Self::Invalid => 422,
            Self::MaxLiveRuns | Self::MonthlyBudget | Self::QueueFull | Self::RateLimited => 429,
            Self::Internal => 500,
            Self::Upstream => 502,
            Self::Unavailable => 503,
        }
    }

    /// The seconds after which the same request may succeed, for `Retry-After`.
    pub fn retry_after(self) -> Option<u32> {
        match self {
            Self::ThreadBusy | Self::MaxLiveRuns => Some(5),
            Self::QueueFull | Self::RateLimited => Some(60),
            Self::MonthlyBudget => Some(3600),
            _ => None,
        }
    }

    pub fn because(self, detail: impl Into<String>) -> Problem {
        Problem { code: self, detail: detail.into() }
    }
}

impl Problem {
    pub fn invalid(detail: impl Into<String>) -> Self {
        ProblemCode::Invalid.because(detail)
    }

    pub fn not_found(kind: &str, name: impl std::fmt::Display) -> Self {
        ProblemCode::NotFound.because(format!("there is no {kind} `{name}`"))
    }

    /// Refuses `what` when it is larger than `limit` bytes.
    pub fn check_size(what: &str, bytes: usize, limit: usize) -> Result<(), Self> {
        if bytes <= limit {
            return Ok(());
        }
        let limit = match limit % crate::limits::MIB {
            0 => format!("{} MiB", limit / crate::limits::MIB),
            _ => format!("{} KiB", limit / crate::limits::KIB),
        };
        Err(ProblemCode::TooLarge.because(format!("{what} is {bytes} bytes; the limit is {limit}")))
    }
}
