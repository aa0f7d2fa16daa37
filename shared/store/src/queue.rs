//! How many of a team's runs are queued and running, and which wait only for room under its limits.

use oa_domain::{RunRef, TeamId};

use crate::{Key, Partition, SHARDS, Store, StoreError, Write, item};

/// Of root runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub queued: i64,
    pub running: i64,
}

pub fn counts(team: TeamId) -> Partition {
    Partition::of_team("QUEUED", team)
}

/// Holds, under its id, the id of each queued run that no thread holds back. Ids sort by arrival.
pub fn line(team: TeamId) -> Partition {
    counts(team).within("line")
}

pub fn line_key(run: RunRef) -> Key {
    line(run.team).key(run.id)
}

impl Write {
    pub fn count_runs(&mut self, run: RunRef, change: Counts) {
        let amounts = vec![("runs", change.queued as f64), ("running", change.running as f64)];
        self.add(counts(run.team).key(run.id.0 % SHARDS), amounts);
    }
}

impl Store {
    pub async fn run_counts(&self, team: TeamId) -> Result<Counts, StoreError> {
        let shards = self.query_attributes(counts(team).query()).await?;
        let sum =
            |name| shards.iter().filter_map(|shard| item::number::<f64>(shard, name)).sum::<f64>() as i64;
        Ok(Counts { queued: sum("runs"), running: sum("running") })
    }
}
