//! `oa runs`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use oa_domain::limits::INPUT_BYTES;
use oa_domain::run::{OnBusy, RunRequest};
use oa_domain::{Name, RunId};
use serde_json::{Value, json};

use super::Session;
use super::verbs::show;
use crate::client::Api;
use crate::credentials::CredentialFlags;
use crate::error::{Error, Result};
use crate::kind::Kind;
use crate::output::{Column, Format, text, with_users};
use crate::{eval, input, terminal};

mod behalf;
mod download;
mod filter;
mod following;
mod fork;
mod request;
mod task;

pub use behalf::{Behalf, BehalfFlags};
pub use download::Download;
use filter::Filter;
use following::Then;
pub use following::{Following, id_of, is_an_end_users_view};
pub use task::{Task, Work};

#[derive(Subcommand)]
pub enum Runs {
    /// Start a run and print its id
    Start {
        team: Name,
        agent: Name,
        #[command(flatten)]
        task: Task,
        /// Run an earlier version of the agent
        #[arg(long, value_name = "VERSION")]
        agent_version: Option<u32>,
        /// Continue the agent's conversation of this name
        #[arg(long)]
        thread: Option<String>,
        /// What to do if the thread has a live run, or the team is at a limit: reject, queue or interrupt
        #[arg(long, value_name = "HOW", default_value = "reject", value_parser = on_busy)]
        on_busy: OnBusy,
        #[command(flatten)]
        once: Once,
        #[command(flatten)]
        then: Then,
    },
    /// Show a run's progress until it ends; fail unless it succeeded
    Follow {
        #[command(flatten)]
        run: Run,
        #[command(flatten)]
        following: Following,
    },
    /// List runs, newest first
    #[command(alias = "ls")]
    List {
        team: Name,
        #[command(flatten)]
        filter: Filter,
        /// List trials too
        #[arg(long)]
        trials: bool,
        /// The most to list
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: usize,
    },
    /// Show a run
    #[command(alias = "show")]
    Get {
        #[command(flatten)]
        run: Run,
        /// First wait this long for it to end or need an answer
        #[arg(long, value_name = "SECONDS", value_parser = 0..=25)]
        wait: Option<i64>,
    },
    /// List what a run has done
    Events {
        #[command(flatten)]
        run: Run,
        /// Only the events after this one
        #[arg(long, value_name = "SEQ", default_value_t = 0)]
        after: u64,
    },
    /// Show the agent as the run used it, even if it has since changed or been deleted
    Definition(Run),
    /// Show exactly what a run's model was sent
    Request(request::Request),
    /// Try a run again from one of its steps, with no tool called, and compare the two
    Fork(fork::Fork),
    /// Write a run as a case for `oa eval`
    SaveCase {
        #[command(flatten)]
        run: Run,
        /// The team's folder
        #[arg(short, long, value_name = "FOLDER", default_value = ".")]
        file: PathBuf,
        /// Of the case and its file [default: the run's id]
        #[arg(long)]
        name: Option<Name>,
    },
    /// Save the files that a run has made
    Download {
        #[command(flatten)]
        run: Run,
        /// As the run lists them [default: all]
        #[arg(value_name = "PATH")]
        paths: Vec<String>,
        /// The folder to save them in
        #[arg(long, default_value = ".")]
        dir: PathBuf,
        /// Replace files that are there and differ
        #[arg(long)]
        force: bool,
    },
    /// List the runs that a run delegated to
    Children(Run),
    /// Send a live run a message, which reaches its next turn
    #[command(alias = "message", alias = "messages")]
    Steer {
        #[command(flatten)]
        run: Run,
        /// The message, or - for standard input
        text: String,
        #[command(flatten)]
        credentials: CredentialFlags,
        #[command(flatten)]
        once: Once,
    },
    /// Stop a run and its descendants
    Cancel(Run),
    /// Erase a run that has no thread, with its children, its retries and the notes that they wrote
    #[command(alias = "rm")]
    Delete {
        #[command(flatten)]
        run: Run,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Start a new run from where a failed one stopped, or from each that matches
    Retry {
        team: Name,
        #[arg(value_name = "RUN", conflicts_with = "filter", required_unless_present = "filter")]
        id: Option<RunId>,
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        credentials: CredentialFlags,
        #[command(flatten)]
        once: Once,
        #[command(flatten)]
        then: Then,
    },
}

#[derive(Args)]
pub struct Once {
    /// Makes the command safe to repeat: with the same key it takes effect once
    #[arg(long, value_name = "KEY")]
    pub idempotency_key: Option<String>,
}

#[derive(Args)]
pub struct Run {
    team: Name,
    #[arg(value_name = "RUN")]
    id: RunId,
}

impl Run {
    fn route(&self, session: &Session) -> Result<Api> {
        Ok(session.team(&self.team)?.at("runs").at(self.id))
    }
}

fn on_busy(text: &str) -> Result<OnBusy, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "expected reject, queue or interrupt")
}

const RUNS: &[Column] = &[
    ("ID", "/id"),
    ("AGENT", "/agent"),
    ("STATUS", "/status"),
    ("STEPS", "/steps"),
    ("COST", "/tree_usage/cost_usd"),
    ("CREATED", "/created_at"),
    ("INPUT", "/input"),
];

const EVENTS: &[Column] =
    &[("SEQ", "/seq"), ("AT", "/at"), ("TYPE", "/type"), ("TOOL", "/tool"), ("DETAIL", "/detail")];

impl Runs {
    pub async fn run(self, session: &Session) -> Result {
        let format = session.format;
        match self {
            Self::Start { team, agent, task, agent_version, thread, on_busy, once, then } => {
                let route = session.team(&team)?;
                let request = RunRequest {
                    agent_version,
                    thread,
                    on_busy,
                    ..task.read()?.request(&route, agent, then.follow).await?
                };
                let run = route.at("runs").idempotency_key(once.idempotency_key).post(&request).await?;
                then.after_start(session, &team, &run).await
            }
            Self::Retry { team, id: Some(id), credentials, once, then, .. } => {
                let route =
                    session.team(&team)?.at("runs").at(id).at("retry").idempotency_key(once.idempotency_key);
                then.after_start(session, &team, &route.post(&credentials.added_to(json!({}))?).await?).await
            }
            Self::Retry { id: None, once, then, .. } if then.follow || once.idempotency_key.is_some() => {
                Err(Error::invalid("--follow and --idempotency-key are for retrying one run"))
            }
            Self::Retry { team, filter, credentials, .. } => {
                filter.retry_all(session, &team, &credentials).await
            }
            Self::Definition(run) => {
                show(Kind::Agent, format, &run.route(session)?.at("definition").get().await?)
            }
            Self::Follow { run, following } => {
                // A server that was never there is an error at once; one that goes away is waited for.
                run.route(session)?.get().await?;
                following.on_server(session, &run.team, run.id).await
            }
            Self::List { team, filter, trials, limit } => {
                let route = filter.of(session.team(&team)?.at("runs").with("limit", limit.clamp(1, 100)));
                let runs = route.with_some("trials", trials.then_some(true)).list_up_to(limit).await?;
                format.list(&runs, &with_users(RUNS, &runs), "there are no such runs")
            }
            Self::Get { run, wait } => format.one(&run.route(session)?.with_some("wait", wait).get().await?),
            Self::Events { run, after } => {
                let mut events = run.route(session)?.events(after).await?;
                events.iter_mut().filter(|_| format == Format::Table).for_each(add_detail);
                format.list(&events, EVENTS, "there are no such events")
            }
            Self::Download { run, paths, dir, force } => {
                let saved = Download { paths, dir, force }.save(&run.route(session)?).await?;
                if saved.is_empty() {
                    return Err(Error::invalid("the run has made no files in /work/outputs"));
                }
                format.changed(&json!({"files": saved}), saved.join("\n"))
            }
            Self::Request(request) => request.run(session).await,
            Self::Fork(fork) => fork.run(session).await,
            Self::SaveCase { run, file, name } => {
                let name = name.map_or_else(|| run.id.to_string(), |name| name.to_string());
                let saved = eval::save(&session.team(&run.team)?, run.id, &file, &name).await?;
                terminal::warn(
                    "the case holds the run's text: its input, arguments and results. Read it before you commit it",
                );
                format.changed(&json!({"file": saved}), format!("wrote {}", saved.display()))
            }
            Self::Children(run) => format.list(
                &run.route(session)?.at("children").list().await?,
                RUNS,
                "the run has not delegated",
            ),
            Self::Steer { run, text, credentials, once } => {
                let message = json!({"text": input::argument(text, INPUT_BYTES)?});
                let route = run.route(session)?.at("messages").idempotency_key(once.idempotency_key);
                format.changed(&route.post(&credentials.added_to(message)?).await?, "sent")
            }
            Self::Delete { run, yes } => {
                input::confirm(&format!("Erase {} with its children and retries?", run.id), yes)?;
                format.changed(&run.route(session)?.delete().await?, format!("erased {}", run.id))
            }
            Self::Cancel(run) => {
                let reply = run.route(session)?.at("cancel").post(&json!({})).await?;
                format.changed(&reply, format!("{} {}", text(&reply["status"]), run.id))
            }
        }
    }
}

fn add_detail(event: &mut Value) {
    let places = [
        "/error/message",
        "/text",
        "/arguments",
        "/output",
        "/message",
        "/approval/id",
        "/wait/id",
        "/run",
        "/model",
    ];
    event["detail"] =
        places.iter().filter_map(|at| event.pointer(at)).find(|it| !it.is_null()).cloned().into();
}
