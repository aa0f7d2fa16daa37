//! The `Idempotency-Key` header.

use axum::extract::FromRequestParts;
use http::request::Parts;
use oa_domain::{Idempotency, Problem};
use serde_json::Value;

use crate::Api;
use crate::access::Caller;
use crate::error::{ApiError, Result};

pub struct IdempotencyKey(pub Option<String>);

impl IdempotencyKey {
    /// Binds the key to its caller and to `request`, which is only worked out if there is a key.
    pub fn of(&self, caller: &Caller, request: impl FnOnce() -> Value) -> Option<Idempotency> {
        self.0.as_ref().map(|key| Idempotency::of_request(&caller.principal, key, request()))
    }
}

impl FromRequestParts<Api> for IdempotencyKey {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &Api) -> Result<Self> {
        let Some(key) = request.headers.get("idempotency-key") else { return Ok(Self(None)) };
        match str::from_utf8(key.as_bytes()) {
            // An unset variable in a caller's script would otherwise make every request a repeat of the first.
            Ok("") => {
                Err(Problem::invalid("the Idempotency-Key is empty; give one, or leave the header out")
                    .into())
            }
            Ok(key) => Ok(Self(Some(key.into()))),
            Err(_) => Err(Problem::invalid("the Idempotency-Key is not UTF-8").into()),
        }
    }
}
