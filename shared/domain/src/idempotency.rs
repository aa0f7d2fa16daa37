//! Telling a request that was sent again from a new one.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::tool::sha256_hex;
use crate::{AccountId, Principal, Problem};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Idempotency {
    pub key_sha256: String,
    /// Whose key it is. None for one that is the whole team's.
    pub caller: Option<String>,
    /// None when the key alone decides.
    pub request_sha256: Option<String>,
}

impl Idempotency {
    /// For a member's `Idempotency-Key`. `request` is all that the request means, its route included.
    pub fn of_request(caller: &Principal, key: &str, mut request: Value) -> Self {
        request.sort_all_objects();
        let request_sha256 = Some(sha256_hex(request.to_string()));
        Self { caller: Some(caller.to_string()), request_sha256, ..Self::of_team(key) }
    }

    /// For a key that names one event, such as a trigger's delivery, whose body may differ when it is sent again.
    pub fn of_team(key: &str) -> Self {
        Self { key_sha256: sha256_hex(key), caller: None, request_sha256: None }
    }

    /// A caller's key for one user is not their key for another.
    pub fn for_user(self, user: Option<AccountId>) -> Self {
        let Some(account) = user else { return self };
        Self { caller: self.caller.map(|caller| format!("{account}/{}", sha256_hex(caller))), ..self }
    }

    pub fn has_key_of(&self, other: &Self) -> bool {
        self.key_sha256 == other.key_sha256 && self.caller == other.caller
    }

    /// Refuses a request that has the key of `first` and is not the same request.
    pub fn check_repeats(&self, first: &Self) -> Result<(), Problem> {
        if first.request_sha256.is_none() || first.request_sha256 == self.request_sha256 {
            return Ok(());
        }
        Err(Problem::invalid(
            "you have used this Idempotency-Key for a different request; send that one again, or use a new key",
        ))
    }
}
