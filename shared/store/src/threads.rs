//! Threads: each one's head, log and queue, and its sessions with tool servers.

use oa_domain::tool::Scope;
use oa_domain::{Bound, RunId, RunRef, TeamId, ThreadId, ThreadRef, Timestamp};
use oa_journal::Turn;
use serde::{Deserialize, Serialize};

use crate::{Key, Partition, Store, StoreError, Write, item};

/// Runs that are queued together would conflict on a single count.
const COUNT_SHARDS: u128 = 8;

/// Changes only when a run is given its turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub id: ThreadId,
    pub agent: Bound,
    pub name: String,
    /// The thread is busy until this run ends.
    pub last_run: RunId,
    /// The number of the next turn.
    pub turns: u64,
    pub created_at: Timestamp,
    pub used_at: Timestamp,
}

/// One item of a thread's log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Logged {
    Inline(Box<Turn>),
    /// A turn too large for an item, in one of its run's blobs.
    Spilled {
        run: RunId,
        blob: String,
        format: u32,
    },
}

/// Marks a thread that nobody can reach any more, until all its runs are deleted.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Deleted(pub ThreadRef);

pub fn heads(team: TeamId) -> Partition {
    Partition::of_team("THREAD", team)
}

pub fn head_key(thread: ThreadRef) -> Key {
    heads(thread.team).key(thread.id)
}

/// Holds a copy of each [`Head`], in the order of last use.
pub fn recent(team: TeamId) -> Partition {
    heads(team).within("recent")
}

pub fn recent_key(team: TeamId, head: &Head) -> Key {
    recent(team).key(format_args!("{:015}#{}", head.used_at.0, head.id))
}

pub fn log(thread: ThreadRef) -> Partition {
    heads(thread.team).within(thread.id).within("log")
}

pub fn turn_key(thread: ThreadRef, number: u64) -> Key {
    log(thread).key(format_args!("{number:010}"))
}

/// Holds, under its id, the id of each run that waits for its turn.
pub fn queue(thread: ThreadRef) -> Partition {
    heads(thread.team).within(thread.id).within("queue")
}

/// The same for every root run of the thread.
pub fn members(thread: ThreadRef) -> Partition {
    heads(thread.team).within(thread.id).within("runs")
}

/// Holds a [`Deleted`] for each.
pub fn deleted() -> Partition {
    Partition::global("THREAD").within("deleted")
}

/// Holds a session under the id of each server that the scope has used.
pub fn sessions(team: TeamId, scope: Scope) -> Partition {
    let all = Partition::of_team("SESSION", team);
    match scope {
        Scope::Team => all,
        Scope::Thread(thread) => all.within(thread),
        Scope::Run(run) => all.within(run),
    }
}

pub fn queued_counts(team: TeamId) -> Partition {
    Partition::of_team("QUEUED", team)
}

impl Write {
    /// Call it at most once for a write.
    pub fn count_queued(&mut self, run: RunRef, change: i8) {
        self.add(queued_counts(run.team).key(run.id.0 % COUNT_SHARDS), vec![("runs", change.into())]);
    }
}

impl Store {
    pub async fn queued_runs(&self, team: TeamId) -> Result<u64, StoreError> {
        let shards = self.query_attributes(queued_counts(team).query()).await?;
        Ok(shards.iter().filter_map(|shard| item::number::<f64>(shard, "runs")).sum::<f64>() as u64)
    }
}
