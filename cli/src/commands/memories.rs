//! `oa memories`.

use clap::{ArgGroup, Args, Subcommand};
use oa_domain::Name;
use oa_domain::limits::INPUT_BYTES;
use oa_domain::user::UserId;
use serde_json::json;

use super::Session;
use super::verbs::set;
use crate::client::Api;
use crate::error::Result;
use crate::input;
use crate::output::{Column, text};

#[derive(Subcommand)]
pub enum Memories {
    /// List notes, newest first, or search them
    #[command(alias = "ls", group = ArgGroup::new("owner").args(["user", "agent"]).multiple(true))]
    List {
        team: Name,
        /// Only this user's
        #[arg(long, value_name = "ID")]
        user: Option<UserId>,
        /// Only this agent's own; with --user, only those that it wrote
        #[arg(long)]
        agent: Option<Name>,
        /// Those that best fit these words, best first
        #[arg(short = 'q', long, value_name = "WORDS", requires = "owner", alias = "query")]
        search: Option<String>,
        /// The most to list
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: usize,
    },
    /// Show a note in full
    #[command(alias = "show")]
    Get(Note),
    /// Write a note for a user or for an agent, and print its id
    #[command(alias = "create", group = ArgGroup::new("owner").args(["user", "agent"]).required(true))]
    Add {
        team: Name,
        /// The note, or - for standard input
        #[arg(value_name = "TEXT")]
        words: String,
        /// Whom it is about
        #[arg(long, value_name = "ID")]
        user: Option<UserId>,
        /// The agent that is to know it, whoever it talks to
        #[arg(long)]
        agent: Option<Name>,
        /// A note that this one takes the place of
        #[arg(long, value_name = "NOTE")]
        replaces: Option<String>,
    },
    /// Delete a note
    #[command(alias = "rm")]
    Delete {
        #[command(flatten)]
        note: Note,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct Note {
    team: Name,
    #[arg(value_name = "NOTE")]
    id: String,
}

impl Note {
    fn route(&self, session: &Session) -> Result<Api> {
        Ok(session.team(&self.team)?.at("memories").at(&self.id))
    }
}

const COLUMNS: &[Column] =
    &[("ID", "/id"), ("AT", "/at"), ("USER", "/user"), ("AGENT", "/agent"), ("TEXT", "/text")];

impl Memories {
    pub async fn run(self, session: &Session) -> Result {
        let format = session.format;
        match self {
            Self::List { team, user, agent, search, limit } => {
                let route = session.team(&team)?.at("memories").with("limit", limit.clamp(1, 100));
                let route = route.with_some("user", user).with_some("agent", agent).with_some("q", search);
                format.list(&route.list_up_to(limit).await?, COLUMNS, "there are no such notes")
            }
            Self::Get(note) => format.one(&note.route(session)?.get().await?),
            Self::Add { team, words, user, agent, replaces } => {
                let words = input::argument(words, INPUT_BYTES)?;
                let mut body = json!({"text": words.trim_end()});
                set(&mut body, "user", user);
                set(&mut body, "agent", agent);
                set(&mut body, "replaces", replaces);
                let note = session.team(&team)?.at("memories").post(&body).await?;
                format.changed(&note, text(&note["id"]))
            }
            Self::Delete { note, yes } => {
                input::confirm(&format!("Delete {}?", note.id), yes)?;
                format.changed(&note.route(session)?.delete().await?, format!("deleted {}", note.id))
            }
        }
    }
}
