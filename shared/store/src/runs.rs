//! Runs' journals and the indexes over them. Only `oa-runs` writes these.

use std::collections::BTreeMap;

use oa_domain::replay::Comparison;
use oa_domain::run::{LateResult, Run, RunError, RunFile, Status};
use oa_domain::tool::sha256_hex;
use oa_domain::usage::Usage;
use oa_domain::user::UserId;
use oa_domain::wait::{Approval, Wait, WaitKind};
use oa_domain::{
    AccountId, Bound, Idempotency, Name, Principal, ResourceId, RunId, RunRef, SealedParts, TeamId, ThreadId,
    ThreadRef, Timestamp,
};
use oa_journal::Record;
use oa_ports::message::Notice;
use serde::{Deserialize, Serialize};

use crate::Key;
use crate::Partition;
use crate::Query;
use crate::SHARDS;
use crate::Store;
use crate::StoreError;
use crate::erasures::Erased;
use crate::outbox::Handled;

const PAGE: usize = 500;
/// Sorts after every other kind of claim.
const UNLOGGED: &str = "thread#";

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
    /// Keeps the number of a deleted record taken, for as long as a worker may remember the run as live.
    Erased,
}

/// A run's row in its team's list, as of its last change of status.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Row {
    #[serde(with = "StoredRun")]
    pub run: Run,
    /// Its descendants may spend after its own end, so its `tree_usage` is then not the last word.
    pub has_children: bool,
    /// Its number in its thread's log.
    pub turn: Option<u64>,
    /// The sort keys of its claims, which are deleted with it.
    pub claims: Vec<String>,
    pub handled: Option<Handled>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountId>,
}

/// How a row holds its run. A field that the API gains does not compile until it is stored here too.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Run")]
struct StoredRun {
    id: RunId,
    agent: Name,
    agent_version: u32,
    thread: Option<String>,
    thread_id: Option<ThreadId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    user: Option<UserId>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, String>,
    parent: Option<RunId>,
    root: RunId,
    depth: u32,
    status: Status,
    input: String,
    output: Option<String>,
    output_json: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<RunFile>,
    error: Option<RunError>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cancelled_by: Option<String>,
    steps: u32,
    usage: Usage,
    tree_usage: Usage,
    unread_messages: Vec<String>,
    // Only a live run has these, and a live run is shown from its journal.
    #[serde(skip)]
    pending_waits: Vec<Wait>,
    #[serde(skip)]
    pending_approvals: Vec<Approval>,
    trigger: Option<Name>,
    retry_of: Option<RunId>,
    // From the claim on its successor.
    #[serde(skip)]
    retried_by: Option<RunId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_trial: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trial_of: Option<RunId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    comparison: Option<Box<Comparison>>,
    #[serde(default)]
    late_results: Vec<LateResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    started_by: Principal,
    created_at: Timestamp,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
    #[serde(default)]
    abridged: bool,
}

/// Stands while a run is at work, and until the messages of its last write are out.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Live {
    pub run: RunRef,
    /// The sweep leaves it alone until then.
    pub due: Timestamp,
    /// Tells the provider function, which reads no journal, to drop the run's model call.
    #[serde(default)]
    pub has_ended: bool,
}

/// A run that has waits of its own pending.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub run: RunId,
    pub kinds: Vec<WaitKind>,
}

/// Something to do at a time. They are kept in that order, so the sweep reads only those that are due.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Due {
    /// A run that has no live item, since it waits.
    Wake { run: RunRef, at: Timestamp },
    /// Notices that were written with a record. Its writer deletes this once it has sent them.
    Notices { notices: Vec<Notice>, at: Timestamp },
    /// Whatever was stored for a run after its deletion.
    Leftovers { run: RunRef, at: Timestamp },
    /// The team's limits have changed, or a new month has begun, so runs that they held may go on.
    Limits { team: TeamId, at: Timestamp },
    /// The agent's runs are to be cancelled, and its notes deleted.
    AgentDeleted { team: TeamId, agent: Bound, at: Timestamp },
    /// An erasure is to be finished, and to take whatever was on its way in when it began.
    Erasure { team: TeamId, erased: Erased, is_by_a_user: bool, at: Timestamp },
    /// What is left of a thread that has no head is to be deleted.
    ThreadEnded { thread: ThreadRef, at: Timestamp },
    /// What the calls of an erased run have stored since. It had made this many streamed requests.
    Stragglers { run: RunRef, streamed: u32, at: Timestamp },
}

impl Due {
    pub fn at(&self) -> Timestamp {
        let (Self::Wake { at, .. }
        | Self::Notices { at, .. }
        | Self::Leftovers { at, .. }
        | Self::Limits { at, .. }
        | Self::AgentDeleted { at, .. }
        | Self::Erasure { at, .. }
        | Self::ThreadEnded { at, .. }
        | Self::Stragglers { at, .. }) = self;
        *at
    }
}

/// Something that only one run can hold. Its item holds that run's id.
#[derive(Debug, Clone, Copy)]
pub enum Claim<'a> {
    IdempotencyKey(&'a Idempotency),
    /// Held by a thread's first run, whose id is also the thread's.
    ThreadName(ResourceId, Option<AccountId>, &'a str),
    /// Held by the last run of a thread in format 1, until the thread is given a log.
    UnloggedThread(ResourceId, &'a str),
    Successor(RunId),
    /// Held by a trial, so that it is deleted with the run whose files it refers to.
    Fork {
        original: RunId,
        trial: RunId,
    },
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
            Self::ThreadName(agent, None, name) => format!("name#{agent}#{}", sha256_hex(name)),
            Self::ThreadName(agent, Some(account), name) => {
                format!("name#{agent}#{}#{account}", sha256_hex(name))
            }
            Self::UnloggedThread(agent, name) => format!("{UNLOGGED}{agent}#{}", sha256_hex(name)),
            Self::Successor(run) => format!("successor#{run}"),
            Self::Fork { original, trial } => format!("{}{trial}", forks_of(original)),
            Self::Admission => "admission".into(),
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hint {
    pub id: String,
    pub until: Timestamp,
}

pub fn claims(team: TeamId) -> Partition {
    Partition::of_team("CLAIM", team)
}

/// How the sort keys of the claims of a run's trials begin.
pub fn forks_of(original: RunId) -> String {
    format!("fork#{original}#")
}

pub fn unlogged_threads(team: TeamId) -> Query {
    claims(team).query().after(Some(UNLOGGED))
}

pub fn journal(run: RunRef) -> Partition {
    Partition::of_team("JOURNAL", run.team).within(run.id)
}

pub fn record_key(run: RunRef, number: u64) -> Key {
    journal(run).key(format_args!("{number:010}"))
}

/// Holds a [`Row`] under each run's id. [`Partition::of_user`] has a copy of each of a user's.
pub fn list(team: TeamId) -> Partition {
    Partition::of_team("RUN", team)
}

/// Trials have a list of their own, so that a backtest does not bury the team's runs.
pub fn rows(team: TeamId, of_trials: bool) -> Partition {
    if of_trials { list(team).within("trials") } else { list(team) }
}

/// The bearer tokens that a live tree's callers have given it, by origin.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Credentials(pub BTreeMap<String, SealedParts>);

/// Holds [`Credentials`] under the id of each root that has any.
pub fn credentials(team: TeamId) -> Partition {
    Partition::of_team("CREDENTIAL", team)
}

/// Holds a [`Waiting`] under each such run's id.
pub fn waiting(team: TeamId) -> Partition {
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
    (0..SHARDS).map(|shard| Partition::global("LIVE").within(shard))
}

pub fn live_key(run: RunRef) -> Key {
    live_shard(run.team).key(format_args!("{}#{}", run.team, run.id))
}

fn live_shard(team: TeamId) -> Partition {
    Partition::global("LIVE").within(team.0 % SHARDS)
}

/// In each shard, what is due before `end`.
pub fn due_before(end: Timestamp) -> impl Iterator<Item = Query> {
    (0..SHARDS).map(move |shard| due_shard(shard).query().descending().after(Some(format!("{:015}", end.0))))
}

pub fn wake_key(run: RunRef, at: Timestamp) -> Key {
    due_shard(run.id.0 % SHARDS).key(format_args!("{:015}#{}#{}", at.0, run.team, run.id))
}

pub fn notices_key(run: RunRef, records: u64, at: Timestamp) -> Key {
    let Key { partition, sort } = wake_key(run, at);
    partition.key(format_args!("{sort}#{records}"))
}

/// `what` tells apart the things that one team has due at one time.
pub fn team_due_key(team: TeamId, what: impl std::fmt::Display, at: Timestamp) -> Key {
    due_shard(team.0 % SHARDS).key(format_args!("{:015}#{team}#{what}", at.0))
}

fn due_shard(shard: u128) -> Partition {
    Partition::global("DUE").within(shard)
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
