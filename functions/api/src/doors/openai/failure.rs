//! Errors, as OpenAI's clients read them.

use axum::extract::Request;
use axum::middleware::Next;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use oa_domain::RunId;
use oa_domain::run::{ErrorCode, RunError};

use crate::prelude::*;

pub struct Failure {
    status: StatusCode,
    pub code: String,
    pub message: String,
    /// Whether the same request could come to anything else. A retry finds the same run.
    is_passing: bool,
}

impl Failure {
    fn new(status: StatusCode, code: impl ToString, message: String) -> Self {
        Self { status, code: code.to_string(), message, is_passing: false }
    }

    pub fn of_run(run: RunId, RunError { code, message }: RunError) -> Self {
        let message = format!("{message} ({run})");
        match code {
            ErrorCode::ContextOverflow => {
                Self::new(StatusCode::BAD_REQUEST, "context_length_exceeded", message)
            }
            _ => Self::new(StatusCode::BAD_GATEWAY, code, message),
        }
    }

    pub fn cancelled(run: RunId) -> Self {
        Self::new(StatusCode::CONFLICT, "cancelled", format!("{run} was cancelled"))
    }

    pub fn against_choice(run: RunId, what: &str) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, "tool_choice_unmet", format!("the agent {what} ({run})"))
    }

    pub fn unfinished(run: RunId) -> Self {
        let message = format!(
            "{run} takes longer than a reply may, and goes on; a retry of this request waits for the same run"
        );
        Self { is_passing: true, ..Self::new(StatusCode::GATEWAY_TIMEOUT, "still_running", message) }
    }

    pub fn body(&self) -> Value {
        let kind = match self.status.as_u16() {
            401 => "authentication_error",
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        let is_a_field =
            |name: &&str| name.bytes().all(|byte| byte.is_ascii_lowercase() || b"_.".contains(&byte));
        let param = self.message.split_once(": ").map(|(name, _)| name).filter(is_a_field);
        json!({"message": self.message, "type": kind, "param": param, "code": self.code})
    }
}

impl From<Problem> for Failure {
    fn from(Problem { code, detail }: Problem) -> Self {
        let status = if code == ProblemCode::Invalid { 400 } else { code.status() };
        let is_passing =
            matches!(status, 408 | 500..) || code == ProblemCode::Conflict || code.retry_after().is_some();
        Self { is_passing, ..Self::new(StatusCode::from_u16(status).unwrap_or_default(), code, detail) }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, [("x-should-retry", self.is_passing.to_string())], Json(json!({"error": self.body()})))
            .into_response()
    }
}

/// A layer, so that it covers what is refused before any handler.
pub async fn errors_in_their_shape(request: Request, next: Next) -> Response {
    let is_theirs = request.uri().path().split('/').nth(3) == Some("openai");
    let mut response = next.run(request).await;
    let Some(problem) = response.extensions_mut().remove::<Problem>().filter(|_| is_theirs) else {
        return response;
    };
    let mut headers = std::mem::take(response.headers_mut());
    for name in [CONTENT_TYPE, CONTENT_LENGTH] {
        headers.remove(name);
    }
    (headers, Failure::from(problem)).into_response()
}
