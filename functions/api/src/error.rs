//! Failures, and the RFC 9457 problems that callers see for them.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use oa_domain::{Problem, ProblemCode};
use oa_oauth::OAuthError;
use oa_ports::PortError;
use oa_runs::RunsError;
use oa_store::StoreError;
use schemars::JsonSchema;
use serde::Serialize;

pub const PROBLEM_JSON: &str = "application/problem+json";

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error(transparent)]
    Refused(#[from] Problem),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<PortError> for ApiError {
    fn from(error: PortError) -> Self {
        Self::Store(error.into())
    }
}

impl From<RunsError> for ApiError {
    fn from(error: RunsError) -> Self {
        match error {
            RunsError::Refused(problem) => problem.into(),
            RunsError::Store(error) => error.into(),
        }
    }
}

impl ApiError {
    /// The host's own failures are logged here, and the caller is told only what it can act on.
    pub(crate) fn into_problem(self) -> Problem {
        match self {
            Self::Refused(problem) => problem,
            Self::Store(StoreError::Refused) => ProblemCode::Conflict
                .because("another request changed the same thing, so nothing was written; try again"),
            Self::Store(StoreError::TooLarge { bytes, .. }) => ProblemCode::TooLarge
                .because(format!("it would take {bytes} bytes to store, compressed; the limit is 390 KiB")),
            Self::Store(StoreError::Unavailable(error)) => {
                tracing::error!(%error, "a request failed");
                let operation = error.operation;
                ProblemCode::Unavailable
                    .because(format!("{operation} failed; try again, and see the server's log for the cause"))
            }
            Self::Store(error @ StoreError::TooNew { .. }) => {
                tracing::error!(%error, "a request failed");
                ProblemCode::Unavailable.because("a newer release of oa wrote this; upgrade the server")
            }
            Self::Store(error @ StoreError::Corrupt { .. }) => {
                tracing::error!(%error, "a request failed");
                ProblemCode::Internal.because("a stored item cannot be read; the server's log names it")
            }
        }
    }
}

/// Why a request failed (RFC 9457).
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct ProblemBody {
    title: &'static str,
    status: u16,
    code: ProblemCode,
    /// The cause and, where there is one, the remedy.
    detail: String,
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let problem = self.into_problem();
        let Problem { code, detail } = problem.clone();
        let status = StatusCode::from_u16(code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let title = status.canonical_reason().unwrap_or_default();
        let body = axum::Json(ProblemBody { title, status: code.status(), code, detail });
        let mut response = (status, [(CONTENT_TYPE, PROBLEM_JSON)], body).into_response();
        if code == ProblemCode::Unauthenticated {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.headers_mut().extend(code.retry_after().map(|seconds| (RETRY_AFTER, seconds.into())));
        // For a front door, which says it in its own words.
        response.extensions_mut().insert(problem);
        response
    }
}

impl From<OAuthError> for ApiError {
    fn from(error: OAuthError) -> Self {
        match error {
            OAuthError::Store(error) => error.into(),
            other => ProblemCode::Upstream.because(format!("the sign-in failed: {other}")).into(),
        }
    }
}
