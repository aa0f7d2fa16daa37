//! Keeps a server's secrets out of what it says back.

use oa_domain::auth::AuthKind;
use oa_domain::text::clip;
use oa_domain::tool::{Endpoint, ToolOutput, sha256_hex};
use secrecy::{ExposeSecret, SecretString};

use crate::Server;

const MESSAGE_BYTES: usize = 1_000;

fn named(endpoint: &Endpoint<SecretString>) -> impl Iterator<Item = (&str, &str)> {
    endpoint.secrets().map(|(name, value)| (name, value.expose_secret()))
}

/// An error's text, without any secret and of a length fit to show.
pub fn scrub_message(endpoint: &Endpoint<SecretString>, text: &str) -> String {
    clip(&scrub_failure(endpoint, text), MESSAGE_BYTES).into_owned()
}

pub fn scrub_output(endpoint: &Endpoint<SecretString>, output: ToolOutput) -> ToolOutput {
    let scrub = if output.is_error { scrub_failure } else { scrub_result };
    let notice = output.notice.map(|notice| scrub(endpoint, &notice));
    ToolOutput { text: scrub(endpoint, &output.text), notice, ..output }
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

/// Changes when anything about how the server is reached does, but for a token that is renewed as a session goes on.
pub fn fingerprint(server: &Server) -> String {
    let mut endpoint = server.endpoint.clone();
    if !server.auth.kind.is_default() {
        endpoint.set_token(None);
    }
    // `Debug` gives everything but the secrets' values.
    let reach = format!("{endpoint:?}{:?}", Vec::from_iter(named(&endpoint)));
    match (server.auth.kind, &server.auth.user_header) {
        (AuthKind::Token, None) => sha256_hex(reach),
        acting => sha256_hex(format!("{reach}{acting:?}")),
    }
}
