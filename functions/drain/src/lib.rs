//! Takes the outbox into each team's graph.
//!
//! Drains may overlap, repeat and die at any point. A pass writes new blobs, publishes them by a
//! conditional write of the head, and only then deletes the rows that it took in; a row that is
//! taken in twice changes nothing.

mod embed;
mod pass;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::Duration;

use futures::{StreamExt, stream};
use oa_domain::TeamId;
use oa_ports::Ports;
use oa_search::Sources;
use oa_store::{Store, StoreError};
use serde::Serialize;

const TEAMS_AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Drain {
    store: Store,
    ports: Ports,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    /// Outbox rows taken in.
    pub rows: usize,
    pub shards_written: usize,
    pub texts_embedded: usize,
    /// Their rows stay for the next drain.
    pub teams_failed: usize,
    /// The time ran out with work left.
    pub unfinished: bool,
}

impl Drain {
    pub fn new(store: Store, ports: Ports) -> Self {
        Self { store, ports }
    }

    /// Teams take turns, a pass each, and no pass starts after `budget`. One team's failure stops no other.
    pub async fn run(&self, budget: Duration) -> Result<Report, StoreError> {
        let deadline = self.ports.clock.now() + budget;
        let mut teams: VecDeque<TeamId> = self.store.teams().await?.iter().map(|team| team.id).collect();
        // So that a drain that runs out of time does not leave out the same teams as the last.
        teams.rotate_left((self.ports.ids.fresh() % teams.len().max(1) as u128) as usize);

        let mut report = Report::default();
        while !teams.is_empty() {
            let turn = |team| async move {
                let sources = Sources { store: &self.store, ports: &self.ports, team };
                let in_time = self.ports.clock.now() < deadline;
                (team, if in_time { Some(pass::run(sources, deadline).await) } else { None })
            };
            let turns: Vec<_> = teams.drain(..).map(turn).collect();
            for (team, outcome) in
                stream::iter(turns).buffer_unordered(TEAMS_AT_ONCE).collect::<Vec<_>>().await
            {
                match outcome {
                    None => report.unfinished = true,
                    Some(Ok(pass)) => {
                        report.rows += pass.rows;
                        report.shards_written += pass.shards_written;
                        report.texts_embedded += pass.texts_embedded;
                        teams.extend(pass.unfinished.then_some(team));
                    }
                    Some(Err(error)) => {
                        tracing::error!(%team, %error, "a team's outbox was not drained");
                        report.teams_failed += 1;
                    }
                }
            }
        }
        Ok(report)
    }
}
