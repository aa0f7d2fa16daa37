//! `oa runs fork`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::{Run, Session};
use crate::error::Result;
use crate::output::{Format, dollars};
use crate::terminal::{BOLD, DIM, Styled};
use crate::{eval, input};

#[derive(Args)]
pub struct Fork {
    #[command(flatten)]
    run: Run,
    /// The first step to take again
    #[arg(long, default_value_t = 1)]
    step: u32,
    /// Try this version of the agent [default: the run's own]
    #[arg(long, value_name = "VERSION", conflicts_with = "file")]
    agent_version: Option<u32>,
    /// Try the agent as this file has it
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// For the model to read at that step
    #[arg(long, value_name = "TEXT")]
    message: Option<String>,
    /// For a call that the run did not make: stop the trial, or give the model an error
    #[arg(long, value_name = "HOW", value_parser = ["stop", "error"], default_value = "stop")]
    on_miss: String,
}

impl Fork {
    pub async fn run(self, session: &Session) -> Result {
        let definition = self.file.as_deref().map(input::mapping).transpose()?;
        let request = json!({
            "step": self.step, "agent_version": self.agent_version, "definition": definition,
            "message": self.message, "on_miss": self.on_miss,
        });
        let started = self.run.route(session)?.at("fork").post(&request).await?;
        let reply = eval::ended(&session.team(&self.run.team)?, started).await?;
        if session.format != Format::Table {
            return session.format.one(&reply);
        }
        let trial: oa_domain::run::Run = serde_json::from_value(reply)?;
        let charged = dollars(trial.tree_usage.cost_usd.unwrap_or_default());
        let verdict =
            trial.comparison.as_ref().map_or_else(|| trial.status.to_string(), |it| it.verdict.to_string());
        let shown =
            Styled::new(BOLD, verdict).then(DIM, format!(": trial {}, charged {charged}", trial.id)).line();
        shown.append(trial.comparison.as_deref().map(eval::describe).unwrap_or_default()).print()
    }
}
