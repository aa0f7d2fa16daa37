//! `oa waits`.

use clap::{Args, Subcommand};
use oa_domain::limits::INPUT_BYTES;
use oa_domain::{Name, WaitId};
use serde_json::json;

use super::Session;
use crate::client::Api;
use crate::error::Result;
use crate::follow::answer_to;
use crate::input;
use crate::output::{Column, Format, text};

#[derive(Subcommand)]
pub enum Waits {
    /// List what runs are waiting for
    #[command(alias = "ls")]
    List {
        team: Name,
        /// Only this kind
        #[arg(long, value_parser = ["approval", "question", "client_tool", "timer", "budget"])]
        kind: Option<String>,
    },
    /// Show one in full
    Get(Wait),
    /// Answer a question
    Answer {
        #[command(flatten)]
        wait: Wait,
        /// Text, or JSON for a question with a schema; - for standard input
        answer: String,
    },
    /// Tell the agent that its question gets no answer
    Decline(Wait),
    /// Give the result of a call to one of the run's own tools
    Result {
        #[command(flatten)]
        wait: Wait,
        /// The text, or - for standard input
        result: String,
        /// The call failed
        #[arg(long)]
        error: bool,
    },
    /// End a sleep early
    Wake(Wait),
}

#[derive(Args)]
pub struct Wait {
    team: Name,
    id: WaitId,
}

impl Wait {
    fn route(&self, session: &Session) -> Result<Api> {
        Ok(session.team(&self.team)?.at("waits").at(self.id))
    }
}

const COLUMNS: &[Column] =
    &[("ID", "/id"), ("KIND", "/kind"), ("AGENT", "/agent"), ("EXPIRES", "/expires_at"), ("ABOUT", "/about")];

impl Waits {
    pub async fn run(self, session: &Session) -> Result {
        let (wait, body) = match self {
            Self::List { team, kind } => {
                let mut waits = session.team(&team)?.at("waits").with_some("kind", kind).list().await?;
                for wait in waits.iter_mut().filter(|_| session.format == Format::Table) {
                    wait["about"] = format!("{}{}", text(&wait["question"]), text(&wait["tool"])).into();
                }
                return session.format.list(&waits, COLUMNS, "nothing is waiting");
            }
            Self::Get(wait) => return session.format.one(&wait.route(session)?.get().await?),
            Self::Answer { wait, answer } => {
                let (typed, question) =
                    (input::argument(answer, INPUT_BYTES)?, wait.route(session)?.get().await?);
                (wait, json!({"answer": answer_to(question.get("schema"), &typed)}))
            }
            Self::Decline(wait) => (wait, json!({"decline": true})),
            Self::Result { wait, result, error } => {
                (wait, json!({"result": input::argument(result, INPUT_BYTES)?, "is_error": error}))
            }
            Self::Wake(wait) => (wait, json!({})),
        };
        let reply = wait.route(session)?.post(&body).await?;
        session.format.changed(&reply, format!("{} {}", text(&reply["status"]), wait.id))
    }
}
