//! Keeps a server's secrets out of what it says back.

use oa_domain::text::clip;
use oa_domain::tool::{Endpoint, sha256_hex};
use secrecy::{ExposeSecret, SecretString};

const MESSAGE_BYTES: usize = 1_000;

fn named(endpoint: &Endpoint<SecretString>) -> impl Iterator<Item = (&str, &str)> {
    let (token, others) = match endpoint {
        Endpoint::Http { token, headers, .. } => (token.as_ref(), headers),
        Endpoint::Command { env, .. } => (None, env),
    };
    let others = others.iter().map(|(name, value)| (name.as_str(), value));
    token.map(|token| ("token", token)).into_iter().chain(others).map(|(n, v)| (n, v.expose_secret()))
}

/// An error's text, without any secret and of a length fit to show.
pub fn scrub_message(endpoint: &Endpoint<SecretString>, text: &str) -> String {
    clip(&scrub_failure(endpoint, text), MESSAGE_BYTES).into_owned()
}

pub fn scrub_failure(endpoint: &Endpoint<SecretString>, text: &str) -> String {
    oa_net::scrub(text, named(endpoint).map(|(_, value)| value))
}

/// Headers and variables also hold folders and project names, which a good result has every reason
/// to mention. So only those that are named like credentials are removed from one.
pub fn scrub_result(endpoint: &Endpoint<SecretString>, text: &str) -> String {
    let credentials = named(endpoint).filter(|(name, _)| oa_net::names_a_credential(name));
    oa_net::scrub(text, credentials.map(|(_, value)| value))
}

/// Changes when anything about how the server is reached does.
pub fn fingerprint(endpoint: &Endpoint<SecretString>) -> String {
    // `Debug` gives everything but the secrets' values.
    sha256_hex(format!("{endpoint:?}{:?}", Vec::from_iter(named(endpoint))))
}
