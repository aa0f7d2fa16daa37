//! Runs' journals and the indexes over them. Only `oa-runs` writes these.

use oa_domain::run::{Approval, Run, RunError, Status};
use oa_domain::tool::sha256_hex;
use oa_domain::usage::Usage;
use oa_domain::{Idempotency, Name, ResourceId, RunId, RunRef, TeamId, Timestamp};
use oa_journal::Record;
use serde::{Deserialize, Serialize};

use crate::outbox::Handled;
use crate::{Key, Partition, Store, StoreError};

const LIVE_SHARDS: u128 = 16;
const PAGE: usize = 500;

/// One item of a journal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stored {
    Inline(Record),
    /// A record too large for an item, in one of the run's blobs.
    Spilled {
        blob: String,
        format: u32,
    },
}

/// A run's row in its team's list, as of its last change of status.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Row {
    #[serde(with = "StoredRun")]
    pub run: Run,
    /// Its descendants may spend after its own end, so its `tree_usage` is then not the last word.
    pub has_children: bool,
    /// The sort keys of the run's thread and idempotency key, which retention removes with it.
    pub claims: Vec<String>,
    pub handled: Option<Handled>,
}

/// How a row holds its run. A field that the API gains does not compile until it is stored here too.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Run")]
struct StoredRun {
    id: RunId,
    agent: Name,
    agent_version: u32,
    thread: Option<String>,
    parent: Option<RunId>,
    root: RunId,
    depth: u32,
    status: Status,
    input: String,
    output: Option<String>,
    output_json: Option<serde_json::Value>,
    error: Option<RunError>,
    steps: u32,
    usage: Usage,
    tree_usage: Usage,
    unread_messages: Vec<String>,
    pending_approvals: Vec<Approval>,
    trigger: Option<Name>,
    retry_of: Option<RunId>,
    started_by: String,
    created_at: Timestamp,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
    #[serde(default)]
    abridged: bool,
}

/// Stands from a run's creation until its last messages are out.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Live {
    pub run: RunRef,
    /// The sweep leaves it alone until then.
    pub due: Timestamp,
    /// Whether it counts against `max_live_runs`: a root run that has not finished.
    pub counts: bool,
}

/// Something that only one run can hold. Its item holds that run's id.
#[derive(Debug, Clone, Copy)]
pub enum Claim<'a> {
    IdempotencyKey(&'a Idempotency),
    Thread(ResourceId, &'a str),
    Successor(RunId),
    /// Taken in turn by the starts of a team that has a `max_live_runs`, so that each counts the others.
    Admission,
}

impl Claim<'_> {
    pub fn key(self, team: TeamId) -> Key {
        claims(team).key(match self {
            Self::IdempotencyKey(Idempotency { key_sha256, caller, .. }) => match caller {
                Some(caller) => format!("key#{key_sha256}#{caller}"),
                None => format!("key#{key_sha256}"),
            },
            Self::Thread(agent, thread) => format!("thread#{agent}#{}", sha256_hex(thread)),
            Self::Successor(run) => format!("successor#{run}"),
            Self::Admission => "admission".into(),
        })
    }
}

pub fn claims(team: TeamId) -> Partition {
    Partition::of_team("CLAIM", team)
}

pub fn journal(run: RunRef) -> Partition {
    Partition::of_team("JOURNAL", run.team).within(run.id)
}

pub fn record_key(run: RunRef, number: u64) -> Key {
    journal(run).key(format_args!("{number:010}"))
}

/// Holds a [`Row`] under each run's id.
pub fn list(team: TeamId) -> Partition {
    Partition::of_team("RUN", team)
}

/// Holds, under its id, the id of each run that has an approval of its own pending.
pub fn asking(team: TeamId) -> Partition {
    Partition::of_team("ASKING", team)
}

/// Holds a seat for each run of a tree.
pub fn tree(root: RunRef) -> Partition {
    Partition::of_team("TREE", root.team).within(root.id)
}

pub fn seat_key(root: RunRef, seat: u32) -> Key {
    tree(root).key(format_args!("{seat:03}"))
}

pub fn live_shards() -> impl Iterator<Item = Partition> {
    (0..LIVE_SHARDS).map(|shard| Partition::global("LIVE").within(shard))
}

pub fn live_key(run: RunRef) -> Key {
    live_shard(run.team).key(format_args!("{}#{}", run.team, run.id))
}

fn live_shard(team: TeamId) -> Partition {
    Partition::global("LIVE").within(team.0 % LIVE_SHARDS)
}

impl Store {
    pub async fn live_runs(&self, team: TeamId) -> Result<Vec<Live>, StoreError> {
        let (mut live, mut after) = (Vec::new(), Some(team.to_string()));
        while after.is_some() {
            let page = self.page::<Live>(live_shard(team).query().after(after).limit(PAGE)).await?;
            after = page.next.filter(|last| last.starts_with(&team.to_string()));
            live.extend(page.items.iter().map(|item| item.value).filter(|live| live.run.team == team));
        }
        Ok(live)
    }
}
