//! OAuth sign-ins to servers and APIs: a user's, or the team's.

use oa_domain::{
    AccountId, Bound, Nonce, Principal, ResourceId, RunId, Sealed, SealedParts, TeamId, Timestamp,
};
use serde::{Deserialize, Serialize};

use crate::{Key, Partition};

/// The tokens of one sign-in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SignIn {
    /// New with each consent, and the same through its refreshes.
    pub consent: Option<Nonce>,
    /// A digest of the server's address and client. The tokens are not used once that has changed.
    pub settings: String,
    pub issuer: String,
    /// None once the sign-in has ended.
    pub access_token: Option<SealedParts>,
    /// When to refresh it. None for a token that is used until its server refuses it.
    pub stale_at: Option<Timestamp>,
    /// All that a refresh needs.
    pub renewal: Option<SealedParts>,
    /// What was asked for.
    pub scopes: Vec<String>,
    /// What the server has since said that it needs.
    pub wanted: Vec<String>,
    /// One worker has until then to refresh it.
    pub refreshing_until: Option<Timestamp>,
    /// The refresh token has been sent, and no answer stored.
    pub may_be_spent: bool,
    /// The last refresh left the refresh token as it was, so sending it twice does no harm.
    pub is_reusable: bool,
}

/// A sign-in link that has been given out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub server: Bound,
    pub settings: String,
    pub purpose: Awaited,
    /// Its PKCE verifier, its client and what was discovered.
    pub request: SealedParts,
    pub expires_at: Timestamp,
    pub arrival: Option<Arrival>,
}

/// Who may complete a sign-in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    /// The user of this run.
    Run(RunId),
    /// This member, for the team.
    Login { by: Principal, return_url: Option<String> },
}

/// What a browser brought back. It is redeemed only for whoever shows the code of this hash.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    pub code_sha256: String,
    pub response: SealedParts,
    pub expires_at: Timestamp,
}

/// The OAuth client that oa is to one server's authorization server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Client {
    pub settings: String,
    pub issuer: String,
    pub id: String,
    pub secret: Option<Sealed>,
}

/// Holds a [`SignIn`] under each server's id: the user's, or without a user the team's.
pub fn partition(team: TeamId, user: Option<AccountId>) -> Partition {
    Partition::of_team("SIGNIN", team).of_user(user)
}

pub fn pending(team: TeamId, user: Option<AccountId>) -> Partition {
    partition(team, user).within("pending")
}

pub fn clients(team: TeamId) -> Partition {
    partition(team, None).within("clients")
}

pub fn key(team: TeamId, user: Option<AccountId>, server: ResourceId) -> Key {
    partition(team, user).key(server)
}
