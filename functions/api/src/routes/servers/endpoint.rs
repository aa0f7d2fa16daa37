//! Where a server is, and the secrets that go there and nowhere else.

use std::collections::{BTreeMap, BTreeSet};

use http::{HeaderName, HeaderValue};
use oa_domain::Sealed;
use oa_domain::TeamId;
use oa_domain::resource::Secrets;
use oa_domain::text::clip;
use oa_domain::tool::{Endpoint, ToolServer};
use oa_domain::web_url;
use secrecy::{ExposeSecret, SecretString};

use crate::prelude::*;

const SECRETS: usize = 32;
const NAME_BYTES: usize = 128;
/// The transport sets these itself.
pub const RESERVED_HEADERS: [&str; 8] = [
    "accept",
    "connection",
    "content-length",
    "content-type",
    "host",
    "mcp-protocol-version",
    "mcp-session-id",
    "transfer-encoding",
];

/// The fields of a request that say how to reach a server.
#[derive(Clone)]
pub struct Wanted {
    pub url: Option<String>,
    pub command: Option<Vec<String>>,
    pub token: Patch<SecretString>,
    pub headers: Secrets,
    pub env: Secrets,
    pub plain: BTreeMap<String, String>,
}

pub async fn of(
    request: &Wanted,
    api: &Api,
    caller: &Caller,
    old: Option<&ToolServer>,
) -> Result<Endpoint<Sealed>> {
    let (request, old) = (&with_plain(request, old)?, old.map(|old| &old.endpoint));
    match (&request.url, &request.command) {
        (Some(url), None) => http(request, api, caller.team.id, web_url("url", url)?, old).await,
        (None, Some(command)) => program(request, api, caller, command, old).await,
        _ => refuse("give either `url` or `command`"),
    }
}

/// A plain value travels as the secrets do. Unlike them, it goes when it is left out.
fn with_plain(request: &Wanted, old: Option<&ToolServer>) -> Result<Wanted> {
    let mut merged = request.clone();
    let dropped = old.into_iter().flat_map(|old| old.plain.keys()).map(|key| (key, None));
    for (key, value) in request.plain.iter().map(|(key, value)| (key, Some(value))).chain(dropped) {
        let (secrets, name) = match key.split_once('.') {
            Some(("env", name)) => (&mut merged.env, name),
            Some(("headers", name)) => (&mut merged.headers, name),
            _ => return refuse(format!("plain: `{}` is not `headers.NAME` or `env.NAME`", clip(key, 80))),
        };
        let is_given = given(secrets).any(|(it, secret)| it.eq_ignore_ascii_case(name) && is_set(secret));
        let patch = match value {
            Some(_) if is_given => return refuse(format!("{key}: is both plain and a secret; keep one")),
            Some(_) if matches!(secrets, Patch::Clear) => {
                return refuse(format!(
                    "{key}: is plain, and null would clear it; clear each secret by its name"
                ));
            }
            Some(value) => Patch::Set(value.as_str().into()),
            None if is_given || matches!(secrets, Patch::Clear) => continue,
            None => Patch::Clear,
        };
        let mut all = std::mem::take(secrets).apply(None).unwrap_or_default();
        all.insert(name.into(), patch);
        *secrets = Patch::Set(all);
    }
    Ok(merged)
}

async fn http(
    request: &Wanted,
    api: &Api,
    team: TeamId,
    url: url::Url,
    old: Option<&Endpoint<Sealed>>,
) -> Result<Endpoint<Sealed>> {
    if given(&request.env).any(|(_, value)| is_set(value)) {
        return refuse("env: is only for a server with a `command`; use `token` or `headers`");
    }
    check_header_value("token", &request.token)?;
    for (name, value) in given(&request.headers) {
        let field = format!("headers.{}", clip(name, NAME_BYTES));
        if !name.parse::<HeaderName>().is_ok_and(|name| !RESERVED_HEADERS.contains(&name.as_str())) {
            return refuse(format!("{field}: is not a header that can be set"));
        }
        check_header_value(&field, value)?;
    }
    let (old_token, old_headers, moved) = match old {
        Some(Endpoint::Http { url: was, token, headers }) => (token.as_ref(), Some(headers), *was != url),
        _ => (None, None, false),
    };
    let token = api.reseal(team, "token", &request.token, old_token, moved).await?;
    let headers = reseal_all(api, team, "headers", &request.headers, old_headers, moved).await?;
    if token.is_some() && headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
        return refuse("`token` and an Authorization header cannot both be sent; set one of them to null");
    }
    Ok(Endpoint::Http { url, token, headers })
}

async fn program(
    request: &Wanted,
    api: &Api,
    caller: &Caller,
    command: &[String],
    old: Option<&Endpoint<Sealed>>,
) -> Result<Endpoint<Sealed>> {
    if api.host == Host::Aws {
        return refuse(
            "command: a stack on AWS starts no programs; serve this one over streamable HTTP and give its `url`",
        );
    }
    if !caller.is_operator() {
        let detail = "a server with a `command` runs on the host, so it needs the operator's token";
        return Err(ProblemCode::Forbidden.because(detail).into());
    }
    if command.first().is_none_or(String::is_empty) {
        return refuse("command: give the program and then its arguments, as a list");
    }
    if is_set(&request.token) || given(&request.headers).any(|(_, value)| is_set(value)) {
        return refuse("`token` and `headers` are only for a server with a `url`; use `env`");
    }
    if given(&request.env).any(|(name, _)| name.is_empty() || name.contains(['=', '\0'])) {
        return refuse("env: a variable's name cannot be empty or hold `=`");
    }
    let (old_env, moved) = match old {
        Some(Endpoint::Command { command: was, env }) => (Some(env), was != command),
        _ => (None, false),
    };
    let env = reseal_all(api, caller.team.id, "env", &request.env, old_env, moved).await?;
    Ok(Endpoint::Command { command: command.into(), env })
}

fn refuse<T>(detail: impl Into<String>) -> Result<T> {
    Err(Problem::invalid(detail).into())
}

fn is_set(secret: &Patch<SecretString>) -> bool {
    matches!(secret, Patch::Set(_))
}

fn given(secrets: &Secrets) -> impl Iterator<Item = (&String, &Patch<SecretString>)> {
    if let Patch::Set(secrets) = secrets { Some(secrets) } else { None }.into_iter().flatten()
}

fn check_header_value(field: &str, secret: &Patch<SecretString>) -> Result<()> {
    match secret {
        Patch::Set(secret) if HeaderValue::from_str(secret.expose_secret().trim()).is_err() => {
            refuse(format!("{field}: holds a line break or another character that a header cannot"))
        }
        _ => Ok(()),
    }
}

/// Names match ignoring case, so that `x-key` replaces `X-Key` and both are not sent.
async fn reseal_all(
    api: &Api,
    team: TeamId,
    field: &str,
    secrets: &Secrets,
    old: Option<&BTreeMap<String, Sealed>>,
    moved: bool,
) -> Result<BTreeMap<String, Sealed>> {
    let names: BTreeSet<_> = given(secrets).map(|(name, _)| name.to_ascii_lowercase()).collect();
    if names.len() < given(secrets).count() {
        return refuse(format!("{field}: two names differ only in case; keep one"));
    }
    let kept = old.filter(|_| !matches!(secrets, Patch::Clear)).into_iter().flatten();
    let kept = kept.filter(|(name, _)| !names.contains(&name.to_ascii_lowercase()));
    let mut all: Vec<_> = kept.map(|(name, sealed)| (name, &Patch::Keep, Some(sealed))).collect();
    all.extend(
        given(secrets).filter(|(_, secret)| is_set(secret)).map(|(name, secret)| (name, secret, None)),
    );
    if all.len() > SECRETS || all.iter().any(|(name, ..)| name.len() > NAME_BYTES) {
        return refuse(format!("{field}: the limit is {SECRETS} entries, with names of {NAME_BYTES} bytes"));
    }
    let mut sealed = BTreeMap::new();
    for (name, secret, old) in all {
        let secret = api.reseal(team, &format!("{field}.{name}"), secret, old, moved).await?;
        sealed.extend(secret.map(|secret| (name.clone(), secret)));
    }
    Ok(sealed)
}

pub fn same_place(old: &Endpoint<Sealed>, new: &Endpoint<Sealed>) -> bool {
    match (old, new) {
        (Endpoint::Http { url: old, .. }, Endpoint::Http { url: new, .. }) => old == new,
        (Endpoint::Command { command: old, .. }, Endpoint::Command { command: new, .. }) => old == new,
        _ => false,
    }
}

/// Each by its key in `secrets_set`.
pub fn secrets(endpoint: &Endpoint<Sealed>) -> impl Iterator<Item = (String, &Sealed)> {
    let (token, field, others) = match endpoint {
        Endpoint::Http { token, headers, .. } => (token.as_ref(), "headers", Some(headers)),
        Endpoint::Command { env, .. } => (None, "env", Some(env)),
        Endpoint::Lambda { .. } => (None, "", None),
    };
    let others = others.into_iter().flatten().map(move |(name, sealed)| (format!("{field}.{name}"), sealed));
    token.map(|token| ("token".into(), token)).into_iter().chain(others)
}
