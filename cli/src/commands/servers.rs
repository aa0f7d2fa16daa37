//! `oa mcp-servers`.

use clap::{Args, Subcommand};
use serde_json::{Value, json};
use url::Url;

use super::Session;
use super::verbs::{Fields, Named, Verbs, set};
use crate::client::Api;
use crate::error::Result;
use crate::kind::Kind;
use crate::output::{Column, count};
use crate::secret::SecretFlags;

#[derive(Subcommand)]
pub enum Servers {
    #[command(flatten)]
    Verbs(Box<Verbs<ServerFields>>),
    /// Ask a server for its tools again
    Discover(Named),
    /// List a server's tools
    Tools(Named),
}

const TOOLS: &[Column] = &[
    ("NAME", "/name"),
    ("REPEATABLE", "/repeatable"),
    ("SET ASIDE", "/set_aside"),
    ("DESCRIPTION", "/description"),
];

impl Servers {
    pub async fn run(self, session: &Session) -> Result {
        match self {
            Self::Verbs(verb) => verb.run(session).await,
            Self::Discover(server) => {
                let reply = server.route(Kind::McpServer, session)?.at("discover").post(&json!({})).await?;
                session
                    .format
                    .changed(&reply, format!("{} has {}", server.name, count(&reply["tool_count"], "tool")))
            }
            Self::Tools(server) => {
                let tools = server.route(Kind::McpServer, session)?.at("tools").list().await?;
                session.format.list(&tools, TOOLS, "the server has no tools")
            }
        }
    }
}

#[derive(Args)]
#[command(after_help = "Its secrets are `token`, `headers.NAME` and, for a command, `env.NAME`.")]
pub struct ServerFields {
    /// The server's streamable HTTP endpoint
    #[arg(long, conflicts_with = "command")]
    url: Option<Url>,
    /// A program that speaks MCP on its standard streams; only the operator of `oa dev` can add one
    #[arg(last = true)]
    command: Option<Vec<String>>,
    /// Give the whole team one session, where each thread or run would have its own
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    shared: Option<bool>,
    #[command(flatten)]
    secrets: SecretFlags,
}

impl Fields for ServerFields {
    const KIND: Kind = Kind::McpServer;

    async fn edit(self, body: &mut Value, _: &Api) -> Result {
        if self.url.is_some() || self.command.is_some() {
            body.as_object_mut()
                .into_iter()
                .for_each(|fields| fields.retain(|key, _| key != "url" && key != "command"));
        }
        set(body, "url", self.url);
        set(body, "command", self.command);
        set(body, "shared", self.shared);
        self.secrets.edit(Self::KIND, body)
    }

    fn is_empty(&self) -> bool {
        self.url.is_none()
            && self.command.is_none()
            && self.shared.is_none()
            && self.secrets == SecretFlags::default()
    }

    fn detail(reply: &Value) -> String {
        format!(", with {}", count(&reply["tool_count"], "tool"))
    }
}
