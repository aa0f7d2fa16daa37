//! Where the bearer token of a server or an API comes from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Sealed, display_as_serialized};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuthKind {
    /// The stored secret, if any.
    #[default]
    Token,
    /// The run's `credentials` for the server's origin.
    Caller,
    /// One sign-in for the team.
    Oauth,
    /// Each user's own sign-in.
    OauthUser,
    /// Fetched with `client_id` and `client_secret`.
    ClientCredentials,
}

display_as_serialized!(AuthKind);

impl AuthKind {
    pub fn is_default(&self) -> bool {
        *self == Self::Token
    }

    pub fn needs_a_sign_in(self) -> bool {
        matches!(self, Self::Oauth | Self::OauthUser)
    }

    pub fn is_oauth(self) -> bool {
        self.needs_a_sign_in() || self == Self::ClientCredentials
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Auth {
    pub kind: AuthKind,
    pub user_header: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<Sealed>,
    pub scopes: Vec<String>,
    pub issuer: Option<String>,
    pub authorization_url: Option<Url>,
    pub token_url: Option<Url>,
    pub client_metadata_url: Option<Url>,
}

impl Auth {
    /// Whether a request says whom it is for, so that no two users may share a connection.
    pub fn is_personal(&self) -> bool {
        matches!(self.kind, AuthKind::Caller | AuthKind::OauthUser) || self.user_header.is_some()
    }
}
