//! What a user writes to define an MCP server or an API.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Patch, Secrets};
use crate::Name;
use crate::auth::AuthKind;
use crate::tool::DeclaredTool;

/// The fields that the two kinds share.
pub struct AuthRequest<'a> {
    pub auth: &'a AuthKind,
    pub user_header: &'a Option<String>,
    pub client_id: &'a Option<String>,
    pub client_secret: &'a Patch<SecretString>,
    pub scopes: &'a Vec<String>,
    pub issuer: &'a Option<String>,
    pub authorization_url: &'a Option<String>,
    pub token_url: &'a Option<String>,
    pub client_metadata_url: &'a Option<String>,
}

/// Adds those fields to a struct, since serde cannot both flatten and refuse unknown fields.
macro_rules! with_auth {
    ($(#[$attribute:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$attribute])*
        pub struct $name {
            $($fields)*
            #[serde(default, skip_serializing_if = "AuthKind::is_default")]
            pub auth: AuthKind,
            /// The header that carries the user's id, which is otherwise not sent.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub user_header: Option<String>,
            /// Of an OAuth client that is registered already.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub client_id: Option<String>,
            /// A secret.
            #[serde(default, skip_serializing)]
            #[schemars(with = "Option<String>")]
            pub client_secret: Patch<SecretString>,
            /// What to ask for, in place of what the server names.
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            pub scopes: Vec<String>,
            /// The authorization server, where the server does not name one.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub issuer: Option<String>,
            /// With `token_url`, for an authorization server that publishes no metadata.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub authorization_url: Option<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            pub token_url: Option<String>,
            /// A client metadata document to use in place of oa's own.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub client_metadata_url: Option<String>,
        }

        impl $name {
            pub fn auth(&self) -> AuthRequest<'_> {
                AuthRequest {
                    auth: &self.auth,
                    user_header: &self.user_header,
                    client_id: &self.client_id,
                    client_secret: &self.client_secret,
                    scopes: &self.scopes,
                    issuer: &self.issuer,
                    authorization_url: &self.authorization_url,
                    token_url: &self.token_url,
                    client_metadata_url: &self.client_metadata_url,
                }
            }
        }
    };
}

with_auth! {
    /// Give `url` or `command`. On a replace a secret that is left out is kept, and null clears it.
    #[derive(Clone, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    #[schemars(rename = "McpServerRequest")]
    pub struct ServerRequest {
        pub name: Name,
        /// The server's streamable HTTP endpoint.
        pub url: Option<String>,
        /// A secret, sent as a bearer token.
        #[serde(default, skip_serializing)]
        #[schemars(with = "Option<String>")]
        pub token: Patch<SecretString>,
        /// Secrets, sent as headers.
        #[serde(default, skip_serializing)]
        #[schemars(with = "Option<BTreeMap<String, Option<String>>>")]
        pub headers: Secrets,
        /// A program and its arguments. Only for the operator, under `oa dev` and `oa run`.
        pub command: Option<Vec<String>>,
        /// Secrets, given to the program as environment variables.
        #[serde(default, skip_serializing)]
        #[schemars(with = "Option<BTreeMap<String, Option<String>>>")]
        pub env: Secrets,
        /// Headers and variables that are no secret, which members can read, as `headers.NAME` or `env.NAME`.
        #[serde(default)]
        pub plain: BTreeMap<String, String>,
        /// Gives the whole team one session, where each thread or run would have its own.
        #[serde(default)]
        pub shared: bool,
    }
}

with_auth! {
    /// Give `openapi`, or `lambda` and `tools`. On a replace a secret that is left out is kept, and null clears it.
    #[derive(Clone, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct ApiRequest {
        pub name: Name,
        /// An OpenAPI 3.0 or 3.1 document: its URL, `{sha256}` of an upload that may be gzipped, or the document.
        pub openapi: Option<Value>,
        /// Where requests go. The document's first server when left out.
        pub base_url: Option<String>,
        /// A secret, sent as a bearer token.
        #[serde(default, skip_serializing)]
        #[schemars(with = "Option<String>")]
        pub token: Patch<SecretString>,
        /// Secrets, sent as headers.
        #[serde(default, skip_serializing)]
        #[schemars(with = "Option<BTreeMap<String, Option<String>>>")]
        pub headers: Secrets,
        /// Headers that are no secret, which members can read, as `headers.NAME`.
        #[serde(default)]
        pub plain: BTreeMap<String, String>,
        /// A function's ARN. Only for the operator, within the stack's `ToolFunctionArns`.
        pub lambda: Option<String>,
        /// The function's tools.
        #[serde(default)]
        pub tools: Vec<DeclaredTool>,
    }
}
