//! `oa threads`.

use clap::{Args, Subcommand};
use oa_domain::user::UserId;
use oa_domain::{Name, ThreadId};

use super::Session;
use crate::client::Api;
use crate::error::Result;
use crate::input;
use crate::output::{Column, Format, elements, text, with_users};
use crate::terminal::{self, BOLD, DIM, PLAIN, Styled};

#[derive(Subcommand)]
pub enum Threads {
    /// List threads, the last used first
    #[command(alias = "ls")]
    List {
        team: Name,
        /// Only this agent's
        #[arg(long)]
        agent: Option<Name>,
        /// Only those of this name
        #[arg(long)]
        name: Option<String>,
        /// Only this end user's
        #[arg(long, value_name = "ID")]
        user: Option<UserId>,
        /// The most to list
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: usize,
    },
    /// Show a thread
    Get(Thread),
    /// Show what people and the agent have said
    Messages(Thread),
    /// Delete a thread and its runs, cancelling any that are live
    #[command(alias = "rm")]
    Delete {
        #[command(flatten)]
        thread: Thread,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct Thread {
    team: Name,
    #[arg(value_name = "THREAD")]
    id: ThreadId,
}

impl Thread {
    fn route(&self, session: &Session) -> Result<Api> {
        Ok(session.team(&self.team)?.at("threads").at(self.id))
    }
}

const COLUMNS: &[Column] =
    &[("ID", "/id"), ("AGENT", "/agent"), ("NAME", "/name"), ("LAST USED", "/last_used_at")];

impl Threads {
    pub async fn run(self, session: &Session) -> Result {
        let format = session.format;
        match self {
            Self::List { team, agent, name, user, limit } => {
                let route = session.team(&team)?.at("threads").with("limit", limit.clamp(1, 100));
                let route = route.with_some("agent", agent).with_some("name", name).with_some("user", user);
                let threads = route.list_up_to(limit).await?;
                format.list(&threads, &with_users(COLUMNS, &threads), "there are no such threads")
            }
            Self::Get(thread) => format.one(&thread.route(session)?.get().await?),
            Self::Messages(thread) => {
                let messages = thread.route(session)?.at("messages").list().await?;
                if format != Format::Table {
                    return format.list(&messages, &[], "");
                }
                messages.iter().try_for_each(|message| {
                    let files = elements(&message["files"])
                        .iter()
                        .map(|it| format!(" [{}]", text(&it["content_type"])));
                    // Indented, so that no line of a message can pass for another's.
                    Styled::new(BOLD, format!("{}: ", text(&message["role"])))
                        .then(PLAIN, text(&message["text"]).trim_end().replace('\n', "\n  "))
                        .then(DIM, files.collect::<String>())
                        .line()
                        .print()
                })
            }
            Self::Delete { thread, yes } => {
                input::confirm(&format!("Delete {} and all its runs?", thread.id), yes)?;
                thread.route(session)?.delete().await?;
                terminal::note(format!("deleted {}", thread.id));
                Ok(())
            }
        }
    }
}
