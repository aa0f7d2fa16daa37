//! Who has come to a door, for whom, and whether they have sent this request before.

use std::time::Duration;

use axum::extract::FromRequestParts;
use http::request::Parts;
use oa_domain::tool::sha256_hex;
use oa_domain::user::UserId;
use oa_domain::{Idempotency, WaitId};
use oa_runs::Hints;

use crate::openapi::Describe;
use crate::prelude::*;

/// For which a retry by one of OpenAI's clients is known by its body.
const RETRY_WINDOW: Duration = Duration::from_secs(15 * 60);

pub struct Door {
    pub api: Api,
    pub caller: Caller,
    pub headers: HeaderMap,
    /// As `OA-User` has it.
    pub named: Option<UserId>,
    /// That one, or the token's own.
    pub user: Option<UserId>,
    pub key: IdempotencyKey,
}

impl Describe for Door {}

impl FromRequestParts<Api> for Door {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, api: &Api) -> Result<Self> {
        let (caller, key) = (
            Caller::from_request_parts(request, api).await?,
            IdempotencyKey::from_request_parts(request, api).await?,
        );
        let named = match request.headers.get("oa-user").map(|id| str::from_utf8(id.as_bytes())) {
            Some(Ok(id)) => {
                Some(id.parse::<UserId>().map_err(|bad| Problem::invalid(format!("OA-User: {bad}")))?)
            }
            Some(Err(_)) => return Err(Problem::invalid("OA-User: it is not UTF-8").into()),
            None => None,
        };
        let user = caller.acting_for(named.clone())?;
        Ok(Self { api: api.clone(), caller, headers: request.headers.clone(), named, user, key })
    }
}

impl Door {
    pub fn hints(&self) -> Hints<'_> {
        self.api.runs.hints(self.caller.team.id)
    }

    /// What a hint is about, which is never another caller's or user's.
    pub fn about(&self, what: Value) -> Value {
        json!([self.caller.principal.to_string(), self.user, what])
    }

    /// `body` is without its credentials, which may be renewed between two tries.
    pub async fn idempotency(&self, body: &Value) -> Result<Option<Idempotency>> {
        let request = json!({"door": sha256_hex(body.to_string())});
        if self.key.0.is_some() {
            return Ok(self.key.of(&self.caller, || request));
        }
        let Some(retries) = self.headers.get("x-stainless-retry-count") else { return Ok(None) };
        // A first try is given a key of its own, which its retries look up.
        let about = self.about(request.clone());
        let known = if retries == "0" { None } else { self.hints().get(&about).await? };
        let key = known.unwrap_or_else(|| self.api.ports.ids.fresh().to_string());
        // Again at each retry, since a client's three tries can span 20 minutes.
        self.hints().put(&about, key.clone(), RETRY_WINDOW).await?;
        Ok(Some(Idempotency::of_request(&self.caller.principal, &key, request)))
    }

    /// None for one that is not there, or not the caller's to see.
    pub async fn wait(&self, id: WaitId) -> Result<Option<oa_journal::Wait>> {
        match self.api.runs.waits().find(&self.api.scope(&self.caller).await?, id).await {
            Err(oa_runs::RunsError::Refused(problem)) if problem.code == ProblemCode::NotFound => Ok(None),
            found => Ok(Some(found?.0)),
        }
    }
}
