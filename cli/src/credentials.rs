//! The tokens with which a run calls tools as its caller. Like any secret, none is ever an argument.

use std::collections::BTreeMap;

use oa_domain::user::Credentials;
use serde_json::{Value, json};
use url::Url;

use crate::error::{Error, Result};
use crate::secret;

#[derive(clap::Args)]
pub struct CredentialFlags {
    /// Ask for the token that `auth: caller` sends to this origin, or read it from standard input
    #[arg(long, value_name = "ORIGIN")]
    credential: Vec<String>,
    /// Take such a token from an environment variable
    #[arg(long, value_name = "ORIGIN=VARIABLE")]
    credential_env: Vec<String>,
}

impl CredentialFlags {
    pub fn asks(&self) -> bool {
        !self.credential.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.asks() && self.credential_env.is_empty()
    }

    pub fn read(&self) -> Result<Credentials> {
        let mut tokens = BTreeMap::new();
        for pair in &self.credential_env {
            let (written, name) =
                pair.split_once('=').ok_or(Error::invalid("--credential-env takes ORIGIN=VARIABLE"))?;
            let origin = origin(written)?;
            let token = secret::from_variable(&origin, name)?;
            tokens.insert(origin, token);
        }
        for written in &self.credential {
            if written.contains('=') {
                return Err(Error::invalid(
                    "--credential takes only the origin, since other users can read a command's arguments; \
                     type the token when asked, pipe it in, or use --credential-env ORIGIN=VARIABLE",
                ));
            }
            let origin = origin(written)?;
            let token = secret::ask(&format!("the token for {origin}"))?;
            tokens.insert(origin, token);
        }
        Ok(Credentials(tokens))
    }

    /// The mapping `body`, with the credentials if there are any.
    pub fn added_to(&self, mut body: Value) -> Result<Value> {
        if !self.is_empty() {
            body["credentials"] = json!(self.read()?);
        }
        Ok(body)
    }
}

/// The error does not repeat the argument, which may be the token.
fn origin(written: &str) -> Result<String> {
    let url = Url::parse(written).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let origin = url.and_then(|url| {
        let origin = url.origin().ascii_serialization();
        (url.as_str() == format!("{origin}/")).then_some(origin)
    });
    origin
        .ok_or(Error::invalid("a credential is for an origin with no path, such as https://api.example.com"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_has_one_spelling_and_nothing_after_it() {
        assert_eq!(origin("HTTPS://Shop.example:443/").unwrap(), "https://shop.example");
        for other in ["shop.example", "https://shop.example/v1", "https://me@shop.example", "tok_123"] {
            assert!(!origin(other).unwrap_err().to_string().contains(other), "{other}");
        }
    }
}
