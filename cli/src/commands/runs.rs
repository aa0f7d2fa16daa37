//! `oa runs`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use oa_domain::limits::{FILE_BYTES, INPUT_BYTES};
use oa_domain::run::{Attachment, RunRequest};
use oa_domain::{Name, RunId, Timestamp};
use reqwest::Method;
use serde_json::{Value, json};

use super::Session;
use super::dev::stop_signal;
use crate::client::Api;
use crate::error::{Error, Result};
use crate::follow::{self, Approvals, Followed};
use crate::input;
use crate::output::{Column, Format, count, elements, text};
use crate::terminal::{self, DIM, GOOD, Styled};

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
        /// The same key gives the same run
        #[arg(long, value_name = "KEY")]
        idempotency_key: Option<String>,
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
        /// First wait this long for it to end or need a person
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
    /// List the runs that a run delegated to
    Children(Run),
    /// Send a live run a message, which reaches its next turn
    #[command(alias = "message", alias = "messages")]
    Steer {
        #[command(flatten)]
        run: Run,
        /// The message, or - for standard input
        text: String,
    },
    /// Stop a run and its descendants
    Cancel(Run),
    /// Start a new run from where a failed one stopped
    Retry {
        #[command(flatten)]
        run: Run,
        #[command(flatten)]
        then: Then,
    },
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
pub struct Task {
    /// What to do, or - for standard input
    #[arg(value_name = "TASK")]
    input: String,
    /// An image or a recording for the model
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
}

impl Task {
    pub async fn request(self, team: &Api, agent: Name, stream: bool) -> Result<RunRequest> {
        let input = input::argument(self.input, INPUT_BYTES)?;
        let mut attachments = Vec::new();
        for path in &self.attach {
            let content_type = media_type(path)?.into();
            attachments.push(Attachment {
                sha256: team.upload(input::bytes(path, FILE_BYTES)?).await?,
                content_type,
            });
        }
        Ok(RunRequest { agent, input, thread: None, attachments, stream })
    }
}

fn media_type(path: &Path) -> Result<&'static str> {
    Ok(match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "wav" => "audio/wav",
        "mp3" => "audio/mpeg",
        _ => {
            let advice =
                "an attachment is a .png, .jpg, .gif, .webp, .wav or .mp3; put text in the task itself";
            return Err(Error::invalid(advice).about(path.display()));
        }
    })
}

#[derive(Args)]
pub struct Then {
    /// Show its progress, then print its answer; fail unless it succeeded
    #[arg(long)]
    follow: bool,
    #[command(flatten)]
    following: Following,
}

#[derive(Args)]
pub struct Following {
    /// How to answer calls that need approval [default: ask on a terminal]
    #[arg(long, value_enum, value_name = "HOW")]
    approvals: Option<Approvals>,
    /// Show no progress
    #[arg(short, long)]
    pub quiet: bool,
}

impl Following {
    /// `unattended` is what happens to approvals when there is no terminal to ask on.
    pub async fn to_the_end(&self, team: &Api, id: RunId, unattended: Approvals, format: Format) -> Result {
        let attended = io::stdin().is_terminal() && io::stderr().is_terminal();
        let approvals = self.approvals.unwrap_or(if attended { Approvals::Ask } else { unattended });
        let Followed { run, streamed } = follow::follow(team, id, approvals, self.quiet).await?;
        let output = text(&run["output"]);
        let was_seen = streamed == output && io::stdout().is_terminal() && io::stderr().is_terminal();
        let totals = totals(&run)?;
        if run["status"] == "succeeded" && !self.quiet {
            Styled::new(GOOD, "✓ succeeded").then(DIM, format!(" {totals}")).line().report();
        }
        match format {
            Format::Table if output.is_empty() || was_seen => {}
            Format::Table => terminal::print(output)?,
            Format::Json | Format::Yaml => format.one(&run)?,
        }
        for message in elements(&run["unread_messages"]) {
            terminal::warn(format!(
                "the run ended without reading: {}",
                terminal::one_line(&text(message), 80)
            ));
        }
        match (text(&run["status"]).as_str(), &run["error"]) {
            ("succeeded", _) => Ok(()),
            (status, Value::Null) => Err(Error::invalid(format!("the run was {status} {totals}"))),
            (status, error) => {
                let (message, code) = (text(&error["message"]), text(&error["code"]));
                Err(Error::invalid(format!("{message} ({code})\nthe run {status} {totals}")))
            }
        }
    }

    async fn on_server(&self, session: &Session, team: &Name, id: RunId) -> Result {
        let (route, stop) = (session.team(team)?, stop_signal()?);
        let ended = tokio::select! {
            ended = self.to_the_end(&route, id, Approvals::Wait, session.format) => ended,
            () = stop => Err(Error::Interrupted),
        };
        if matches!(ended, Err(Error::Interrupted | Error::Unreachable { .. })) {
            terminal::note(format!(
                "\nthe run goes on:\n  oa runs follow {team} {id}\n  oa runs cancel {team} {id}"
            ));
        }
        ended
    }
}

fn totals(run: &Value) -> Result<String> {
    let time = |field| run.get(field)?.as_str()?.parse::<Timestamp>().ok();
    let took =
        time("finished_at").zip(time("created_at")).map(|(end, start)| end.since(start)).unwrap_or_default();
    let spend = follow::spend(&serde_json::from_value(run["tree_usage"].clone())?);
    Ok(format!("after {} and {:.1} s: {spend}", count(&run["steps"], "step"), took.as_secs_f64()))
}

pub fn id_of(run: &Value) -> Result<RunId> {
    Ok(serde_json::from_value(run["id"].clone())?)
}

impl Then {
    async fn after_start(self, session: &Session, team: &Name, run: &Value) -> Result {
        let id = id_of(run)?;
        if !self.follow {
            return session.format.changed(run, id.to_string());
        }
        if !self.following.quiet {
            Styled::new(DIM, id.to_string()).line().report();
        }
        self.following.on_server(session, team, id).await
    }
}

#[derive(Args)]
pub struct Filter {
    team: Name,
    #[arg(long)]
    agent: Option<Name>,
    #[arg(long, value_parser = ["queued", "running", "waiting", "succeeded", "failed", "cancelled"])]
    status: Option<String>,
    #[arg(long)]
    trigger: Option<Name>,
    #[arg(long)]
    thread: Option<String>,
    /// Only the runs without a parent, or with a run's id only those of its tree
    #[arg(long, value_name = "RUN", num_args = 0..=1, default_missing_value = "true")]
    root: Option<String>,
    /// A day in UTC, such as 2026-12-01, or a time in RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    #[arg(short = 'n', long, default_value_t = 20)]
    limit: usize,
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
            Self::Start { team, agent, task, thread, idempotency_key, then } => {
                let route = session.team(&team)?;
                let request = RunRequest { thread, ..task.request(&route, agent, then.follow).await? };
                let key = idempotency_key.map(|key| ("idempotency-key", key));
                then.after_start(session, &team, &route.at("runs").send(Method::POST, &request, key).await?)
                    .await
            }
            Self::Retry { run, then } => {
                then.after_start(session, &run.team, &run.route(session)?.at("retry").post(&json!({})).await?)
                    .await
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
            Self::Steer { run, text } => {
                let message = json!({"text": input::argument(text, INPUT_BYTES)?});
                format.changed(&run.route(session)?.at("messages").post(&message).await?, "sent")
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
    let places =
        ["/error/message", "/text", "/arguments", "/output", "/message", "/approval/id", "/run", "/model"];
    event["detail"] =
        places.iter().filter_map(|at| event.pointer(at)).find(|it| !it.is_null()).cloned().into();
}
