//! `oa users`.

use clap::{Args, Subcommand};
use oa_domain::Name;
use oa_domain::user::UserId;
use serde_json::json;

use super::Session;
use super::verbs::set;
use crate::client::Api;
use crate::error::Result;
use crate::output::text;
use crate::{input, terminal};

#[derive(Subcommand)]
pub enum Users {
    /// Make a token with which a user can talk to some agents, and print it
    Token {
        #[command(flatten)]
        user: User,
        /// An agent that the token can start
        #[arg(long, value_name = "AGENT", value_delimiter = ',', required = true, alias = "agents")]
        agent: Vec<Name>,
        /// How long it lasts, up to a day [default: 3600]
        #[arg(long, value_name = "SECONDS")]
        ttl: Option<u32>,
    },
    /// Show a user, with their number of notes and their sign-ins
    #[command(alias = "show")]
    Get(User),
    /// Erase a user's runs, threads, notes, uploads, tokens and sign-ins
    #[command(alias = "rm")]
    Delete {
        #[command(flatten)]
        user: User,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Forget a user's sign-in to an MCP server or an API
    SignOut {
        #[command(flatten)]
        user: User,
        /// The MCP server or API
        #[arg(value_name = "SERVER")]
        source: Name,
    },
}

#[derive(Args)]
pub struct User {
    team: Name,
    /// The team's own id for the person
    #[arg(value_name = "USER")]
    id: UserId,
}

impl User {
    fn route(&self, session: &Session) -> Result<Api> {
        Ok(session.team(&self.team)?.at("users").at(&self.id))
    }
}

impl Users {
    pub async fn run(self, session: &Session) -> Result {
        let format = session.format;
        match self {
            Self::Token { user, agent, ttl } => {
                let mut body = json!({"agents": agent});
                set(&mut body, "ttl_seconds", ttl);
                let reply = user.route(session)?.at("tokens").post(&body).await?;
                terminal::note(format!("the token of {}, until {}:", user.id, text(&reply["expires_at"])));
                format.changed(&reply, text(&reply["token"]))
            }
            Self::Get(user) => format.one(&user.route(session)?.get().await?),
            Self::Delete { user, yes } => {
                input::confirm(&format!("Erase {} with all their runs, threads and notes?", user.id), yes)?;
                format.changed(&user.route(session)?.delete().await?, format!("erased {}", user.id))
            }
            Self::SignOut { user, source } => {
                let reply = user.route(session)?.at("sign-ins").at(&source).delete().await?;
                format.changed(&reply, format!("signed {} out of {source}", user.id))
            }
        }
    }
}
