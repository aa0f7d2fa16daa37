//! A server's authorization server, found afresh for each step: the steps of one sign-in are made by different
//! functions, days apart.

use std::collections::BTreeSet;
use std::sync::Arc;

use oa_domain::auth::Auth;
use oa_domain::text::clip;
use oa_domain::{is_protected, web_url};
use oa_net::Request;
use oa_source::Challenge;
use rmcp::transport::auth::{
    AuthorizationManager, AuthorizationMetadata, InMemoryCredentialStore, InMemoryStateStore,
};
use serde_json::json;
use url::Url;

use crate::http::{Http, PATIENCE};
use crate::{OAuth, OAuthError, Target};

const OFFLINE: &str = "offline_access";

pub struct Flow {
    pub manager: AuthorizationManager,
    pub metadata: AuthorizationMetadata,
    pub credentials: InMemoryCredentialStore,
    pub states: InMemoryStateStore,
    pub http: Arc<Http>,
    pub resource: Url,
    /// What led to it, and so leads to it again.
    pub challenge: Option<String>,
}

impl OAuth {
    pub(crate) async fn discover(
        &self,
        target: Target<'_>,
        challenge: Option<String>,
    ) -> Result<Flow, OAuthError> {
        let late = |_| OAuthError::Failed("the authorization server was not found in time".into());
        tokio::time::timeout(PATIENCE, Box::pin(self.find(target, challenge))).await.map_err(late)?
    }

    async fn find(&self, target: Target<'_>, mut challenge: Option<String>) -> Result<Flow, OAuthError> {
        let (auth, http) = (&target.server.auth, Http::new(&self.net));
        let resource =
            target.server.endpoint.url().ok_or_else(|| OAuthError::Failed("it has no URL".into()))?;
        let manager_of = async |url: &str| {
            AuthorizationManager::new_with_oauth_http_client(url, http.clone()).await.map_err(failed)
        };
        let mut manager = manager_of(resource.as_str()).await?;
        let metadata = match (&auth.token_url, &auth.issuer) {
            (Some(token_url), issuer) => {
                let mut given = AuthorizationMetadata::default();
                given.authorization_endpoint =
                    auth.authorization_url.as_ref().unwrap_or(token_url).to_string();
                given.token_endpoint = token_url.to_string();
                given.issuer = issuer.clone();
                given
            }
            (None, Some(issuer)) => {
                let mut finder = manager_of(issuer).await?;
                finder.set_expected_issuer(issuer).map_err(failed)?;
                published(&finder, auth, None).await?
            }
            (None, None) => {
                if challenge.is_none() && target.server.api.is_none() {
                    challenge = self.ask_without_a_token(resource).await;
                }
                published(&manager, auth, challenge.as_deref()).await?
            }
        };
        for endpoint in [&metadata.authorization_endpoint, &metadata.token_endpoint]
            .into_iter()
            .chain(&metadata.registration_endpoint)
        {
            self.check_endpoint(endpoint, resource)?;
        }
        let (credentials, states) = (InMemoryCredentialStore::new(), InMemoryStateStore::new());
        manager.set_metadata(metadata.clone());
        manager.set_credential_store(credentials.clone());
        manager.set_state_store(states.clone());
        Ok(Flow { manager, metadata, credentials, states, http, resource: resource.clone(), challenge })
    }

    /// `rmcp` would ask with a GET, which many MCP servers do not route.
    async fn ask_without_a_token(&self, url: &Url) -> Option<String> {
        let request = Request::post(url.clone()).header("accept", "application/json, text/event-stream");
        let request = request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}));
        match Challenge::of(&self.net.send(request.timeout(PATIENCE / 3)).await.ok()?)? {
            Challenge::BadToken(header) | Challenge::TooFewScopes(header) => Some(header),
        }
    }

    /// Plain HTTP is for a server that is itself reached that way, inside a private network.
    fn check_endpoint(&self, endpoint: &str, resource: &Url) -> Result<(), OAuthError> {
        let url = web_url("an OAuth endpoint", endpoint).map_err(failed)?;
        self.net.check(&url).map_err(failed)?;
        if is_protected(&url) || resource.scheme() == "http" {
            return Ok(());
        }
        Err(OAuthError::Failed(format!("the authorization server at {} does not use https", url.authority())))
    }
}

async fn published(
    manager: &AuthorizationManager,
    auth: &Auth,
    challenge: Option<&str>,
) -> Result<AuthorizationMetadata, OAuthError> {
    let found = manager.resolve_metadata_from_challenge(challenge).await.map_err(failed)?;
    let has_pkce =
        found.metadata.code_challenge_methods_supported.iter().flatten().any(|method| method == "S256");
    let fault = match found.source.is_discovered() {
        false => "no OAuth metadata was found; give `issuer`, or `token_url` and `authorization_url`",
        true if auth.kind.needs_a_sign_in() && !has_pkce => {
            "the authorization server does not offer PKCE with S256"
        }
        true => return Ok(found.metadata),
    };
    Err(OAuthError::Failed(fault.into()))
}

impl Flow {
    pub fn issuer(&self) -> &str {
        self.metadata.issuer.as_ref().unwrap_or(&self.metadata.token_endpoint)
    }

    /// For endpoints that were given with no issuer: whether this one is where they are, and so needs no other check.
    pub fn is_at(&self, issuer: &str) -> bool {
        let origin = |url: &str| url.parse::<Url>().ok().map(|url| url.origin());
        self.metadata.issuer.is_none() && origin(issuer) == origin(&self.metadata.authorization_endpoint)
    }

    /// Those that the server names, unless the team has chosen, and whatever was needed before.
    pub async fn scopes(&self, auth: &Auth, earlier: impl IntoIterator<Item = String>) -> Vec<String> {
        let mut scopes = if auth.scopes.is_empty() {
            self.manager.select_initial_scopes(&[]).await
        } else {
            auth.scopes.clone()
        };
        scopes.extend(earlier);
        let offers_refresh = self.metadata.scopes_supported.iter().flatten().any(|scope| scope == OFFLINE);
        if offers_refresh && !scopes.is_empty() {
            scopes.push(OFFLINE.into());
        }
        let mut seen = BTreeSet::new();
        scopes
            .retain(|scope| seen.insert(scope.clone()) && (scope != OFFLINE || auth.kind.needs_a_sign_in()));
        scopes
    }

    /// An OpenID provider gives a refresh token only when it is told to ask for consent.
    pub fn needs_consent(scopes: &[String]) -> bool {
        scopes.iter().any(|scope| scope == OFFLINE)
    }
}

pub fn failed(error: impl std::error::Error) -> OAuthError {
    failed_with(&error, [])
}

/// An authorization server may quote what it refuses.
pub fn failed_with<'a>(
    error: &dyn std::error::Error,
    secrets: impl IntoIterator<Item = &'a str>,
) -> OAuthError {
    let causes =
        Vec::from_iter(std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string));
    OAuthError::Failed(clip(&oa_net::scrub(&causes.join(": "), secrets), 500).into())
}
