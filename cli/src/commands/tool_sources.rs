//! The verbs and flags that MCP servers and APIs share.

use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::Session;
use super::verbs::{Named, set, set_or_remove, unset};
use crate::client::Api;
use crate::error::{Error, Result};
use crate::kind::Kind;
use crate::output::{Column, Format, count, text};
use crate::sign_in::{self, Listener};
use crate::{terminal, typing};

/// How long the server honours a link.
const LINK_LIFE: Duration = Duration::from_secs(15 * 60);

const TOOLS: &[Column] = &[
    ("NAME", "/name"),
    ("REPEATABLE", "/repeatable"),
    ("SET ASIDE", "/set_aside"),
    ("DESCRIPTION", "/description"),
];

const OAUTH_FIELDS: [&str; 6] =
    ["client_id", "scopes", "issuer", "authorization_url", "token_url", "client_metadata_url"];

#[derive(Subcommand)]
pub enum ToolVerbs {
    /// Read its tools again
    Discover(Named),
    /// List its tools
    Tools(Named),
    /// Sign the team in with OAuth, in a browser
    Login(Named),
    /// Forget the team's sign-in
    Logout(Named),
}

impl ToolVerbs {
    pub async fn run(self, kind: Kind, session: &Session) -> Result {
        let format = session.format;
        let (Self::Discover(named) | Self::Tools(named) | Self::Login(named) | Self::Logout(named)) = &self;
        let (route, name) = (named.route(kind, session)?, named.name.to_string());
        let none = format!("the {} has no tools", kind.noun());
        match self {
            Self::Discover(_) => {
                let reply = route.at("discover").post(&json!({})).await?;
                format.changed(&reply, format!("{name} has {}", count(&reply["tool_count"], "tool")))
            }
            Self::Tools(_) => format.list(&route.at("tools").list().await?, TOOLS, &none),
            Self::Login(_) => {
                let login = tokio::time::timeout(LINK_LIFE, log_in(&route.at("login"), &name)).await;
                let reply = login.map_err(|_| Error::invalid("the link has expired; log in again"))??;
                let tools = count(&reply["tool_count"], "tool");
                format.changed(&reply, format!("signed in to {name}, which has {tools}"))?;
                // An API's tools are in its document, whoever signs in.
                if format == Format::Table && kind == Kind::McpServer {
                    format.list(&route.at("tools").list().await?, TOOLS, &none)?;
                }
                Ok(())
            }
            Self::Logout(_) => {
                format.changed(&route.at("login").delete().await?, format!("signed out of {name}"))
            }
        }
    }
}

/// The code comes from the browser or, when that is on another machine, is pasted.
async fn log_in(login: &Api, name: &str) -> Result<Value> {
    let mut listener = Listener::start().await?;
    let started = login.post(&json!({"return_url": listener.url()})).await?;
    sign_in::invitation(name, &text(&started["url"])).report();
    terminal::note("If the browser is on another machine, paste the address at which it ends.");
    let (complete, mut has_input) = (login.at("complete"), true);
    loop {
        let pasted = tokio::select! {
            address = listener.arrival() => {
                let body = json!({"code": sign_in::code_in(&address?)?});
                return complete.post(&body).await;
            }
            line = typing::next_line(), if has_input => line.ok().flatten(),
        };
        has_input = pasted.is_some();
        let Some(pasted) = pasted.filter(|line| !line.trim().is_empty()) else { continue };
        match sign_in::code_in(&pasted) {
            Ok(code) => match complete.post(&json!({"code": code})).await {
                Err(error @ Error::Refused { status: 422, .. }) => terminal::warn(error.to_string()),
                completed => return completed,
            },
            Err(error) => terminal::warn(error.to_string()),
        }
    }
}

#[derive(Args, Default, PartialEq)]
pub struct AuthFlags {
    /// Where the bearer token comes from [default: token]
    #[arg(long, value_parser = ["token", "caller", "oauth", "oauth_user", "client_credentials"])]
    auth: Option<String>,
    /// A header that carries the id of the run's user
    #[arg(long, value_name = "NAME")]
    user_header: Option<String>,
    /// The OAuth client, if it was registered beforehand
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// The OAuth scopes to ask for
    #[arg(long, value_name = "SCOPE,...", value_delimiter = ',', alias = "scope")]
    scopes: Option<Vec<String>>,
    /// The authorization server, if it cannot be discovered
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
    /// Where people sign in, if there is no OAuth metadata
    #[arg(long, value_name = "URL")]
    authorization_url: Option<String>,
    /// Where tokens come from, if there is no OAuth metadata
    #[arg(long, value_name = "URL")]
    token_url: Option<String>,
    /// A client metadata document of your own
    #[arg(long, value_name = "URL")]
    client_metadata_url: Option<String>,
}

impl AuthFlags {
    pub fn edit(self, body: &mut Value) {
        if matches!(self.auth.as_deref(), Some("token" | "caller")) {
            unset(body, &OAUTH_FIELDS);
        }
        let named = |scopes: Vec<String>| Vec::from_iter(scopes.into_iter().filter(|it| !it.is_empty()));
        set(body, "auth", self.auth);
        set(body, "scopes", self.scopes.map(named));
        set_or_remove(body, "user_header", self.user_header);
        set_or_remove(body, "client_id", self.client_id);
        set_or_remove(body, "issuer", self.issuer);
        set_or_remove(body, "authorization_url", self.authorization_url);
        set_or_remove(body, "token_url", self.token_url);
        set_or_remove(body, "client_metadata_url", self.client_metadata_url);
    }
}
