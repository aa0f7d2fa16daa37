//! `oa mcp-servers`.

use clap::{Args, Subcommand};
use serde_json::Value;
use url::Url;

use super::Session;
use super::tool_sources::{AuthFlags, ToolVerbs};
use super::verbs::{Fields, Verbs, set, unset};
use crate::client::Api;
use crate::error::Result;
use crate::kind::Kind;
use crate::output::count;
use crate::secret::SecretFlags;

#[derive(Subcommand)]
pub enum Servers {
    #[command(flatten)]
    Verbs(Box<Verbs<ServerFields>>),
    #[command(flatten)]
    Tools(ToolVerbs),
}

impl Servers {
    pub async fn run(self, session: &Session) -> Result {
        match self {
            Self::Verbs(verb) => verb.run(session).await,
            Self::Tools(verb) => verb.run(Kind::McpServer, session).await,
        }
    }
}

#[derive(Args)]
#[command(
    after_help = "Its secrets are `token`, `client_secret`, `headers.NAME` and, for a command, `env.NAME`. \
    An empty value removes what an OAuth flag or --user-header has set."
)]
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
    auth: AuthFlags,
    #[command(flatten)]
    secrets: SecretFlags,
}

impl Fields for ServerFields {
    const KIND: Kind = Kind::McpServer;

    async fn edit(self, body: &mut Value, _: &Api) -> Result {
        if self.url.is_some() || self.command.is_some() {
            unset(body, &["url", "command"]);
        }
        set(body, "url", self.url);
        set(body, "command", self.command);
        set(body, "shared", self.shared);
        self.auth.edit(body);
        self.secrets.edit(Self::KIND, body)
    }

    fn is_empty(&self) -> bool {
        self.url.is_none()
            && self.command.is_none()
            && self.shared.is_none()
            && self.auth == AuthFlags::default()
            && self.secrets == SecretFlags::default()
    }

    fn detail(reply: &Value) -> String {
        format!(", with {}", count(&reply["tool_count"], "tool"))
    }
}
