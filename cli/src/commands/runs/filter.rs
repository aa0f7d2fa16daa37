//! Choosing runs, to list them or to retry them.

use clap::Args;
use oa_domain::user::UserId;
use oa_domain::{Name, Timestamp};
use serde_json::{Value, json};

use super::{RUNS, Session, id_of};
use crate::client::Api;
use crate::credentials::CredentialFlags;
use crate::error::{Error, Result};
use crate::output::text;
use crate::{input, terminal};

#[derive(Args)]
#[group(id = "filter")]
pub struct Filter {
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
    /// Only this end user's
    #[arg(long, value_name = "ID")]
    user: Option<UserId>,
    /// Only the runs without a parent, or with a run's id only those of its tree
    #[arg(long, value_name = "RUN", num_args = 0..=1, default_missing_value = "true")]
    root: Option<String>,
    /// So long ago, such as 7d or 12h; a day in UTC; or a time in RFC 3339
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    since: Option<Timestamp>,
}

impl Filter {
    pub fn of(self, runs: Api) -> Api {
        let Self { agent, status, trigger, thread, user, root, since } = self;
        let runs = runs.with_some("agent", agent).with_some("status", status).with_some("trigger", trigger);
        let runs = runs.with_some("thread", thread).with_some("user", user);
        runs.with_some("root", root).with_some("since", since)
    }

    /// Oldest first, so that threads keep their order. Running it again retries none of them twice.
    pub async fn retry_all(self, session: &Session, team: &Name, credentials: &CredentialFlags) -> Result {
        if self.status.as_deref() != Some("failed") {
            return Err(Error::invalid("name a run, or give `--status failed` to retry all that match"));
        }
        if !credentials.is_empty() && self.user.is_none() {
            return Err(Error::invalid("a credential is one person's; name a run, or give --user"));
        }
        let body = credentials.added_to(json!({}))?;
        let runs = session.team(team)?.at("runs");
        let mut failed = self.of(runs.clone()).list().await?;
        failed.retain(|run| run["parent"].is_null() && run["retried_by"].is_null());
        let mut started = Vec::<Value>::new();
        for run in failed.iter().rev() {
            match runs.clone().at(id_of(run)?).at("retry").post(&body).await {
                Ok(retry) => started.push(retry),
                Err(error) => terminal::note(format!("{} was not retried: {error}", text(&run["id"]))),
            }
        }
        session.format.list(&started, RUNS, "no run was retried")?;
        match failed.len() - started.len() {
            0 => Ok(()),
            left => Err(Error::invalid(format!("{left} of {} runs could not be retried", failed.len()))),
        }
    }
}
