//! Which server a command talks to, and with what token.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::client::Api;
use crate::error::{About, Error, Result};
use crate::output;

pub const DEV_ADDRESS: &str = "127.0.0.1:8787";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Contexts {
    pub current: Option<String>,
    pub contexts: BTreeMap<String, Context>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Context {
    pub server: Url,
    pub token: String,
}

impl Contexts {
    pub fn path() -> Result<PathBuf> {
        match variable("OA_CONFIG") {
            Some(path) => Ok(path.into()),
            None => Ok(user_folder("XDG_CONFIG_HOME", ".config")?.join("contexts.yaml")),
        }
    }

    pub fn load() -> Result<Self> {
        let Ok(path) = Self::path() else { return Ok(Self::default()) };
        match fs::read(&path) {
            Ok(bytes) => oa_document::read(&bytes).map(Option::unwrap_or_default).about(path.display()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(Error::io(&path)(error)),
        }
    }

    /// Replaces the file in one step, with one that only its owner can read.
    pub fn save(&self) -> Result {
        let path = Self::path()?;
        let text = output::yaml(&serde_json::to_value(self)?)?;
        let folder = path.parent().unwrap_or(Path::new("."));
        let write = || {
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(text.as_bytes())?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(Error::io(&path))
    }

    pub fn named(&self, name: &str) -> Result<&Context> {
        self.contexts.get(name).ok_or_else(|| {
            Error::invalid(format!("there is no context `{name}`; `oa contexts list` shows the saved ones"))
        })
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Choice {
    /// The server's URL [default: OA_SERVER, then the current context, then that of `oa dev`]
    #[arg(long, global = true, value_name = "URL", value_parser = server_url)]
    pub server: Option<Url>,
    /// A saved context to use, whatever OA_SERVER and OA_TOKEN say
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
}

pub struct Connection {
    pub server: Url,
    pub token: Option<SecretString>,
    /// Where the server's address came from.
    pub source: String,
}

impl Choice {
    pub fn connection(&self) -> Result<Connection> {
        let from_environment = variable("OA_SERVER").map(|url| server_url(&url)).transpose();
        let server = from_environment.map_err(Error::Invalid).about("OA_SERVER")?;
        self.resolve(server, variable("OA_TOKEN"), Contexts::load)
    }

    pub fn connect(&self) -> Result<Api> {
        let Connection { server, token, .. } = self.connection()?;
        Api::new(server, token)
    }

    /// A saved token goes only to the server that it was saved for.
    fn resolve(
        &self,
        server: Option<Url>,
        token: Option<String>,
        load: impl FnOnce() -> Result<Contexts>,
    ) -> Result<Connection> {
        let connection = |server, token: Option<String>, source| {
            Ok(Connection { server, token: token.map(|token| token.trim().into()), source })
        };
        if let Some(name) = &self.context {
            let Context { server, token } = load()?.named(name)?.clone();
            if self.server.as_ref().is_some_and(|other| *other != server) {
                return Err(Error::invalid(format!("context `{name}` is for {server}; leave out --server")));
            }
            return connection(server, Some(token), format!("context `{name}`"));
        }
        let given = self.server.clone().map(|url| (url, "--server")).or(server.map(|url| (url, "OA_SERVER")));
        if let (Some((server, source)), Some(_)) = (&given, &token) {
            return connection(server.clone(), token, source.to_string());
        }
        let saved = load()?;
        let current = saved.current.as_ref().and_then(|name| saved.contexts.get_key_value(name));
        let (server, source) = match (given, current) {
            (Some((server, source)), _) => (server, source.into()),
            (None, Some((name, context))) => (context.server.clone(), format!("context `{name}`")),
            (None, None) => (server_url(DEV_ADDRESS).map_err(Error::Invalid)?, "the default".into()),
        };
        let fitting =
            current.into_iter().chain(&saved.contexts).find(|(_, context)| context.server == server);
        connection(server, token.or(fitting.map(|(_, context)| context.token.clone())), source)
    }
}

/// An address without a scheme is HTTP on this machine, and HTTPS anywhere else.
pub fn server_url(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let with = |scheme| Url::parse(&format!("{scheme}://{text}")).ok();
    let url = match text.contains("://") {
        true => Url::parse(text).ok(),
        false => with("http").filter(crate::client::is_local).or_else(|| with("https")),
    };
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| format!("expected a URL such as http://{DEV_ADDRESS}"))
}

/// An environment variable, where empty means unset.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// oa's folder under one of the XDG base directories.
pub fn user_folder(xdg: &str, under_home: &str) -> Result<PathBuf> {
    let base = variable(xdg).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(under_home)));
    base.map(|base| base.join("oa")).ok_or(Error::invalid(format!("there is no home folder; set {xdg}")))
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    fn resolved(
        context: Option<&str>,
        server: Option<&str>,
        token: Option<&str>,
    ) -> (String, Option<String>) {
        let saved = |name: &str| {
            (
                name.into(),
                Context { server: server_url(&format!("{name}.test")).unwrap(), token: name.into() },
            )
        };
        let load = || Ok(Contexts { current: Some("a".into()), contexts: [saved("a"), saved("b")].into() });
        let choice = Choice { server: None, context: context.map(|name| name.parse().unwrap()) };
        let found =
            choice.resolve(server.map(|url| server_url(url).unwrap()), token.map(Into::into), load).unwrap();
        (found.server.into(), found.token.map(|token| token.expose_secret().into()))
    }

    #[test]
    fn a_saved_token_goes_only_to_its_own_server() {
        assert_eq!(resolved(None, None, None), ("https://a.test/".into(), Some("a".into())));
        assert_eq!(resolved(None, Some("b.test"), None), ("https://b.test/".into(), Some("b".into())));
        assert_eq!(resolved(None, Some("localhost:1"), None), ("http://localhost:1/".into(), None));
    }

    #[test]
    fn a_named_context_wins_over_the_environment() {
        assert_eq!(
            resolved(Some("b"), Some("c.test"), Some("c")),
            ("https://b.test/".into(), Some("b".into()))
        );
    }
}
