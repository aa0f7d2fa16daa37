//! `oa waits`.

use clap::{Args, Subcommand};
use oa_domain::limits::INPUT_BYTES;
use oa_domain::{Name, WaitId};
use serde_json::json;

use super::Session;
use crate::client::Api;
use crate::credentials::CredentialFlags;
use crate::error::{Error, Result};
use crate::follow::answer_to;
use crate::output::{Column, Format, text};
use crate::{input, sign_in, terminal, typing};

#[derive(Subcommand)]
pub enum Waits {
    /// List what runs are waiting for
    #[command(alias = "ls")]
    List {
        team: Name,
        /// Only this kind
        #[arg(long, value_parser = ["approval", "question", "client_tool", "sign_in", "timer", "budget"])]
        kind: Option<String>,
    },
    /// Show one in full
    Get(Wait),
    /// Answer a question
    Answer {
        #[command(flatten)]
        wait: Ending,
        /// Text, or JSON for a question with a schema; - for standard input
        answer: String,
    },
    /// Show a sign-in's link, and complete it with the address or code on standard input
    SignIn(Ending),
    /// Tell the agent that its question gets no answer, or that nobody will sign in
    Decline(Ending),
    /// Give the result of a call to one of the run's own tools
    Result {
        #[command(flatten)]
        wait: Ending,
        /// The text, or - for standard input
        result: String,
        /// The call failed
        #[arg(long)]
        error: bool,
    },
    /// End a sleep early
    Wake(Ending),
}

#[derive(Args)]
pub struct Wait {
    team: Name,
    id: WaitId,
}

#[derive(Args)]
pub struct Ending {
    #[command(flatten)]
    wait: Wait,
    #[command(flatten)]
    credentials: CredentialFlags,
}

impl Wait {
    /// Says whose sign-in it is: whoever follows the link gives that user their account.
    async fn ask_for_code(&self, session: &Session) -> Result<String> {
        let wait = self.route(session)?.get().await?;
        if wait["kind"] != "sign_in" || wait["status"] != "pending" {
            return Err(Error::invalid(format!("{} is not waiting for a sign-in", self.id)));
        }
        let run = session.team(&self.team)?.at("runs").at(text(&wait["root_run"])).get().await?;
        let server = format!("{} for the user {}", text(&wait["server"]), text(&run["user"]));
        sign_in::invitation(&server, &text(&wait["url"])).report();
        terminal::note("Then paste the address at which the browser ends, or its code.");
        let pasted = typing::next_line().await?.filter(|line| !line.trim().is_empty());
        sign_in::code_in(&pasted.ok_or(Error::invalid("no code was given, and the run still waits"))?)
    }

    fn route(&self, session: &Session) -> Result<Api> {
        Ok(session.team(&self.team)?.at("waits").at(self.id))
    }
}

const COLUMNS: &[Column] =
    &[("ID", "/id"), ("KIND", "/kind"), ("AGENT", "/agent"), ("EXPIRES", "/expires_at"), ("ABOUT", "/about")];

impl Waits {
    pub async fn run(self, session: &Session) -> Result {
        let (Ending { wait, credentials }, body) = match self {
            Self::List { team, kind } => {
                let mut waits = session.team(&team)?.at("waits").with_some("kind", kind).list().await?;
                for wait in waits.iter_mut().filter(|_| session.format == Format::Table) {
                    wait["about"] = ["question", "server", "tool"]
                        .map(|field| text(&wait[field]))
                        .into_iter()
                        .find(|about| !about.is_empty())
                        .into();
                }
                return session.format.list(&waits, COLUMNS, "nothing is waiting");
            }
            Self::Get(wait) => return session.format.one(&wait.route(session)?.get().await?),
            Self::Answer { wait, answer } => {
                let (typed, question) =
                    (input::argument(answer, INPUT_BYTES)?, wait.wait.route(session)?.get().await?);
                (wait, json!({"answer": answer_to(question.get("schema"), &typed)}))
            }
            Self::SignIn(ending) => {
                let code = ending.wait.ask_for_code(session).await?;
                (ending, json!({"code": code}))
            }
            Self::Decline(wait) => (wait, json!({"decline": true})),
            Self::Result { wait, result, error } => {
                (wait, json!({"result": input::argument(result, INPUT_BYTES)?, "is_error": error}))
            }
            Self::Wake(wait) => (wait, json!({})),
        };
        let reply = wait.route(session)?.post(&credentials.added_to(body)?).await?;
        session.format.changed(&reply, format!("{} {}", text(&reply["status"]), wait.id))
    }
}
