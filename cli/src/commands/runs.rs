//! `oa runs`.

use clap::{Args, Subcommand};
use oa_domain::limits::INPUT_BYTES;
use oa_domain::run::{OnBusy, RunRequest};
use oa_domain::{Name, RunId, Timestamp};
use serde_json::{Value, json};

use super::Session;
use super::verbs::show;
use crate::client::Api;
use crate::error::Result;
use crate::input;
use crate::kind::Kind;
use crate::output::{Column, Format, elements, text};

mod following;
mod task;

use following::Then;
pub use following::{Following, id_of};
pub use task::{Task, Work};

#[derive(Subcommand)]
pub enum Runs {
    /// Start a run and print its id
    Start {
        team: Name,
        agent: Name,
        #[command(flatten)]
        task: Task,
        /// Continue the agent's conversation of this name
        #[arg(long)]
        thread: Option<String>,
        /// What to do if the thread has a live run: reject, queue or interrupt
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
    List(Filter),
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
        once: Once,
    },
    /// Stop a run and its descendants
    Cancel(Run),
    /// Start a new run from where a failed one stopped
    Retry {
        #[command(flatten)]
        run: Run,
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

#[derive(Args)]
pub struct Filter {
    team: Name,
    /// Only this agent's
    #[arg(long)]
    agent: Option<Name>,
    /// Only those in this state
    #[arg(long, value_parser = ["queued", "running", "waiting", "succeeded", "failed", "cancelled"])]
    status: Option<String>,
    /// Only those that this trigger started
    #[arg(long)]
    trigger: Option<Name>,
    /// Only those of this conversation
    #[arg(long)]
    thread: Option<String>,
    /// Only the runs without a parent, or with a run's id only those of its tree
    #[arg(long, value_name = "RUN", num_args = 0..=1, default_missing_value = "true")]
    root: Option<String>,
    /// A day in UTC, such as 2026-12-01, or a time in RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// The most to list
    #[arg(short = 'n', long, default_value_t = 20)]
    limit: usize,
}

fn on_busy(text: &str) -> Result<OnBusy, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "expected reject, queue or interrupt")
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let parsed = text.parse().or_else(|_| format!("{text}T00:00:00Z").parse());
    parsed.map_err(|_| "expected 2026-12-01 or 2026-12-01T09:30:00Z")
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
            Self::Start { team, agent, task, thread, on_busy, once, then } => {
                let route = session.team(&team)?;
                let request =
                    RunRequest { thread, on_busy, ..task.read()?.request(&route, agent, then.follow).await? };
                let run = route.at("runs").idempotency_key(once.idempotency_key).post(&request).await?;
                then.after_start(session, &team, &run).await
            }
            Self::Retry { run, once, then } => {
                let route = run.route(session)?.at("retry").idempotency_key(once.idempotency_key);
                then.after_start(session, &run.team, &route.post(&json!({})).await?).await
            }
            Self::Definition(run) => {
                show(Kind::Agent, format, &run.route(session)?.at("definition").get().await?)
            }
            Self::Follow { run, following } => {
                // A server that was never there is an error at once; one that goes away is waited for.
                run.route(session)?.get().await?;
                following.on_server(session, &run.team, run.id).await
            }
            Self::List(Filter { team, agent, status, trigger, thread, root, since, limit }) => {
                let route = session.team(&team)?.at("runs").with("limit", limit.clamp(1, 100));
                let route =
                    route.with_some("agent", agent).with_some("status", status).with_some("trigger", trigger);
                let route =
                    route.with_some("thread", thread).with_some("root", root).with_some("since", since);
                format.list(&route.list_up_to(limit).await?, RUNS, "there are no such runs")
            }
            Self::Get { run, wait } => format.one(&run.route(session)?.with_some("wait", wait).get().await?),
            Self::Events { run, after } => {
                let mut events = events(run.route(session)?.at("events"), after).await?;
                events.iter_mut().filter(|_| format == Format::Table).for_each(add_detail);
                format.list(&events, EVENTS, "there are no such events")
            }
            Self::Children(run) => format.list(
                &run.route(session)?.at("children").list().await?,
                RUNS,
                "the run has not delegated",
            ),
            Self::Steer { run, text, once } => {
                let message = json!({"text": input::argument(text, INPUT_BYTES)?});
                let route = run.route(session)?.at("messages").idempotency_key(once.idempotency_key);
                format.changed(&route.post(&message).await?, "sent")
            }
            Self::Cancel(run) => {
                let reply = run.route(session)?.at("cancel").post(&json!({})).await?;
                format.changed(&reply, format!("{} {}", text(&reply["status"]), run.id))
            }
        }
    }
}

async fn events(route: Api, mut after: u64) -> Result<Vec<Value>> {
    let mut events = Vec::new();
    loop {
        let page = route.clone().with("after", after).get().await?;
        let Some(last) = elements(&page["items"]).last().and_then(|event| event["seq"].as_u64()) else {
            return Ok(events);
        };
        events.extend_from_slice(elements(&page["items"]));
        after = last;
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
