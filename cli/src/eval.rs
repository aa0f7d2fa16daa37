//! Testing agents with no tool called: on a folder's cases, or on a team's past runs.

mod allowance;
mod backtest;
mod case;
mod expect;
mod report;
mod save;
mod secrets;
mod suite;

use std::time::Duration;

use serde_json::Value;

use crate::client::Api;
use crate::error::Result;
use crate::output::text;

pub use backtest::{Backtest, describe};
pub use save::save;
pub use suite::Suite;

const AT_ONCE: usize = 8;
/// For a server that is restarting.
const TRIES: u32 = 30;

/// The run once it has ended.
pub async fn ended(team: &Api, mut run: Value) -> Result<Value> {
    let route = team.at("runs").at(text(&run["id"])).with("wait", 25);
    while run["finished_at"].is_null() {
        run = patiently(async || route.get().await).await?;
    }
    Ok(run)
}

/// For a request that is safe to repeat.
async fn patiently(request: impl AsyncFn() -> Result<Value>) -> Result<Value> {
    for _ in 1..TRIES {
        match request().await {
            Err(error) if error.is_transient() => tokio::time::sleep(Duration::from_secs(1)).await,
            reply => return reply,
        }
    }
    request().await
}

/// The events of a run and of its descendants, a list for each run.
async fn events_of_tree(team: &Api, root: &Value) -> Result<Vec<Vec<Value>>> {
    let (mut runs, mut all) = (vec![text(&root["id"])], Vec::new());
    while let Some(run) = runs.get(all.len()) {
        let events = team.at("runs").at(run).events(0).await?;
        runs.extend(
            events.iter().filter(|event| event["type"] == "delegated").map(|event| text(&event["run"])),
        );
        all.push(events);
    }
    Ok(all)
}
