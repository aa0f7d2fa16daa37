//! `oa eval`.

use std::path::PathBuf;

use clap::Args;
use oa_domain::{Name, Timestamp};

use super::Session;
use super::scratch::Scratch;
use crate::error::Result;
use crate::eval::{Backtest, Suite};
use crate::{folder, input};

#[derive(Args)]
#[command(
    after_help = "No tool is called. It exits with 1 if a case fails or a run changes, and with 3 if it could \
    not finish. Run it again to go on from there."
)]
pub struct Eval {
    /// Replay this team's past runs. Without it, run the folder's evals/*.yaml with no server
    #[arg(requires = "since", conflicts_with_all = ["model", "allow_net"])]
    team: Option<Name>,
    /// The team's folder. It is not applied
    #[arg(short, long, value_name = "FOLDER")]
    file: PathBuf,
    /// The runs of so long, such as 7d or 12h, or since a day or a time
    #[arg(long, value_name = "TIME", value_parser = input::time, requires = "team")]
    since: Option<Timestamp>,
    /// Only this agent's runs or cases
    #[arg(long)]
    agent: Option<Name>,
    /// Only the newest runs, or the first cases
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Make no more model calls once they have cost this
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Replay on the team's providers, plugins, servers and APIs, though the folder's differ
    #[arg(long, requires = "team")]
    ignore_unapplied: bool,
    #[command(flatten)]
    scratch: Scratch,
}

impl Eval {
    pub async fn run(self, session: &Session) -> Result {
        let Self { team, file, since, agent, limit, max_cost, junit, ignore_unapplied, scratch } = self;
        let resources = folder::load(&file)?;
        let report = match team.zip(since) {
            Some((team, since)) => {
                let backtest = Backtest { since, agent, limit, max_cost, ignore_unapplied };
                backtest.run(&session.team(&team)?, resources).await?
            }
            None => {
                let suite = Suite::load(&file, &resources, scratch.model(), agent.as_ref(), limit)?;
                scratch
                    .with_team(resources, |error| error, async |team| suite.run(team, max_cost).await)
                    .await?
            }
        };
        report.finish(session.format, junit.as_deref())
    }
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse().ok();
    amount.filter(|amount: &f64| amount.is_finite() && *amount >= 0.0).ok_or("expected dollars, such as 2.50")
}
