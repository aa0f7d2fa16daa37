//! The flags for following a run, and what is printed when it ends.

use std::io::{self, IsTerminal};

use clap::Args;
use oa_domain::{Name, RunId, Timestamp};
use serde_json::Value;

use crate::client::Api;
use crate::commands::Session;
use crate::commands::dev::stop_signal;
use crate::error::{Error, Result};
use crate::follow::{self, Approvals, Attendance, Followed, Questions};
use crate::output::{Format, count, elements, text};
use crate::terminal::{self, DIM, GOOD, Styled};

#[derive(Args)]
pub struct Then {
    /// Show its progress, then print its answer; fail unless it succeeded
    #[arg(long)]
    pub follow: bool,
    #[command(flatten)]
    following: Following,
}

#[derive(Args)]
pub struct Following {
    /// How to answer calls that need approval [default: ask on a terminal]
    #[arg(long, value_enum, value_name = "HOW")]
    approvals: Option<Approvals>,
    /// How to answer questions, sign-ins and calls to the run's own tools [default: ask on a terminal]
    #[arg(long, value_enum, value_name = "HOW")]
    questions: Option<Questions>,
    /// Show no progress
    #[arg(short, long)]
    pub quiet: bool,
}

impl Following {
    /// Asks on standard input even when that is no terminal.
    pub fn asking(self) -> Self {
        Self {
            approvals: self.approvals.or(Some(Approvals::Ask)),
            questions: self.questions.or(Some(Questions::Ask)),
            ..self
        }
    }

    /// `unattended` is what happens when there is no terminal to ask on.
    pub async fn to_the_end(&self, team: &Api, id: RunId, unattended: Attendance, format: Format) -> Result {
        let attended = io::stdin().is_terminal() && io::stderr().is_terminal();
        let attendance = Attendance {
            approvals: self.approvals.unwrap_or(if attended { Approvals::Ask } else { unattended.approvals }),
            questions: self.questions.unwrap_or(if attended { Questions::Ask } else { unattended.questions }),
        };
        let Followed { run, streamed } = follow::follow(team, id, attendance, self.quiet).await?;
        let output = text(&run["output"]);
        let was_seen = streamed == output && io::stdout().is_terminal() && io::stderr().is_terminal();
        let totals = totals(&run)?;
        if run["status"] == "succeeded" && !self.quiet {
            Styled::new(GOOD, "✓ succeeded").then(DIM, format!(" {totals}")).line().report();
        }
        match format {
            // In a pipe, the draft of a run that failed would pass for its answer.
            Format::Table if output.is_empty() || was_seen || run["status"] != "succeeded" => {}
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

    pub async fn on_server(&self, session: &Session, team: &Name, id: RunId) -> Result {
        let (route, stop) = (session.team(team)?, stop_signal()?);
        let unattended = Attendance { approvals: Approvals::Wait, questions: Questions::Wait };
        let ended = tokio::select! {
            ended = self.to_the_end(&route, id, unattended, session.format) => ended,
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
    if is_an_end_users_view(run) {
        return Ok(format!("after {:.1} s", took.as_secs_f64()));
    }
    let spend = follow::spend(&serde_json::from_value(run["tree_usage"].clone())?);
    Ok(format!("after {} and {:.1} s: {spend}", count(&run["steps"], "step"), took.as_secs_f64()))
}

/// An end user's token is shown no steps and no spend.
pub fn is_an_end_users_view(run: &Value) -> bool {
    run.get("tree_usage").is_none()
}

pub fn id_of(run: &Value) -> Result<RunId> {
    Ok(serde_json::from_value(run["id"].clone())?)
}

impl Then {
    pub async fn after_start(self, session: &Session, team: &Name, run: &Value) -> Result {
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
