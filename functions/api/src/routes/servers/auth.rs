//! The fields that say whom a server's calls act for.

use http::HeaderName;
use oa_domain::auth::{Auth, AuthKind};
use oa_domain::resource::AuthRequest;
use oa_domain::tool::{Endpoint, ToolServer};
use oa_domain::{Sealed, TeamId, limits, web_url};

use super::endpoint::RESERVED_HEADERS;
use crate::prelude::*;

#[derive(Serialize, JsonSchema)]
pub struct AuthView {
    auth: AuthKind,
    user_header: Option<String>,
    client_id: Option<String>,
    scopes: Vec<String>,
    issuer: Option<String>,
    authorization_url: Option<String>,
    token_url: Option<String>,
    client_metadata_url: Option<String>,
}

impl From<Auth> for AuthView {
    fn from(auth: Auth) -> Self {
        Self {
            auth: auth.kind,
            user_header: auth.user_header,
            client_id: auth.client_id,
            scopes: auth.scopes,
            issuer: auth.issuer,
            authorization_url: auth.authorization_url.map(Into::into),
            token_url: auth.token_url.map(Into::into),
            client_metadata_url: auth.client_metadata_url.map(Into::into),
        }
    }
}

pub async fn of(
    request: AuthRequest<'_>,
    api: &Api,
    team: TeamId,
    endpoint: &Endpoint<Sealed>,
    old: Option<&ToolServer>,
) -> Result<Auth> {
    let url = |field, text: &Option<String>| text.as_deref().map(|text| web_url(field, text)).transpose();
    url("issuer", request.issuer)?;
    let mut auth = Auth {
        kind: *request.auth,
        user_header: request.user_header.clone(),
        client_id: request.client_id.clone(),
        client_secret: None,
        scopes: request.scopes.clone(),
        issuer: request.issuer.clone(),
        authorization_url: url("authorization_url", request.authorization_url)?,
        token_url: url("token_url", request.token_url)?,
        client_metadata_url: url("client_metadata_url", request.client_metadata_url)?,
    };
    Problem::check_size("the OAuth client", json!(auth).to_string().len(), 16 * limits::KIB)?;
    let has_moved = |old: &ToolServer| {
        (old.endpoint.url(), &old.auth.issuer, &old.auth.token_url)
            != (endpoint.url(), &auth.issuer, &auth.token_url)
    };
    // A secret goes with the client that it was for.
    let kept = old
        .filter(|old| old.auth.client_id == auth.client_id)
        .and_then(|old| old.auth.client_secret.as_ref());
    auth.client_secret =
        api.reseal(team, "client_secret", request.client_secret, kept, old.is_some_and(has_moved)).await?;
    match fault(&auth, endpoint) {
        Some(fault) => Err(Problem::invalid(fault).into()),
        None => Ok(auth),
    }
}

fn fault(auth: &Auth, endpoint: &Endpoint<Sealed>) -> Option<&'static str> {
    let Endpoint::Http { token, headers, .. } = endpoint else {
        return (*auth != Auth::default())
            .then_some("`auth`, `user_header` and the OAuth fields are only for what is reached over HTTP");
    };
    let is_set = |name: &str| headers.keys().any(|set| set.eq_ignore_ascii_case(name));
    let is_free = |name: &String| {
        let is_oas = |name: HeaderName| {
            RESERVED_HEADERS.iter().chain(&["authorization", "idempotency-key"]).any(|it| name == *it)
        };
        name.parse().is_ok_and(|name| !is_oas(name)) && !is_set(name)
    };
    let is_a_scope = |scope: &String| !scope.is_empty() && scope.bytes().all(|byte| byte.is_ascii_graphic());
    let without_a_client = Auth { kind: auth.kind, user_header: auth.user_header.clone(), ..Auth::default() };
    Some(match auth.kind {
        _ if !auth.user_header.iter().all(is_free) => {
            "user_header: is not a header that can be set, or is in `headers` too"
        }
        _ if !auth.scopes.iter().all(is_a_scope) => "scopes: list each on its own, with no space in it",
        kind if !kind.is_default() && is_set("authorization") => {
            "headers: with this `auth` the Authorization header is oa's to set; set yours to null"
        }
        kind if !kind.is_oauth() && *auth != without_a_client => {
            "`client_id`, `scopes` and the other OAuth fields need an `auth` of oauth, oauth_user or client_credentials"
        }
        AuthKind::Oauth | AuthKind::ClientCredentials if token.is_some() => {
            "token: with this `auth` it would never be sent; set it to null"
        }
        AuthKind::ClientCredentials if auth.client_id.is_none() || auth.client_secret.is_none() => {
            "auth: client_credentials needs `client_id` and `client_secret`"
        }
        _ if auth.client_secret.is_some() && auth.client_id.is_none() => {
            "client_secret: needs its `client_id`"
        }
        kind if kind.needs_a_sign_in() && auth.authorization_url.is_some() != auth.token_url.is_some() => {
            "`authorization_url` and `token_url` go together"
        }
        _ => return None,
    })
}
