//! Threads: each one's head, log and queue, and its sessions with tool servers.

use oa_domain::tool::Scope;
use oa_domain::user::User;
use oa_domain::{AccountId, Bound, RunId, TeamId, ThreadId, ThreadRef, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Key;
use crate::Partition;

/// Changes only when a run is given its turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub id: ThreadId,
    pub agent: Bound,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<User>,
    /// The thread is busy until this run ends. Before the first turn it is the queued run that made the thread.
    pub last_run: RunId,
    /// The number of the next turn.
    pub turns: u64,
    pub created_at: Timestamp,
    pub used_at: Timestamp,
}

/// What a run has left to its thread: its turn, or its layer of the files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Logged<T> {
    Inline(Box<T>),
    /// Too large for an item, in one of its run's blobs.
    Spilled {
        run: RunId,
        blob: String,
        format: u32,
    },
}

impl Head {
    pub fn account(&self) -> Option<AccountId> {
        self.user.as_ref().map(|user| user.account)
    }
}

pub fn heads(team: TeamId) -> Partition {
    Partition::of_team("THREAD", team)
}

pub fn head_key(thread: ThreadRef) -> Key {
    heads(thread.team).key(thread.id)
}

/// Holds a copy of each [`Head`], in the order of last use: the whole team's, or one user's.
pub fn recent(team: TeamId, user: Option<AccountId>) -> Partition {
    heads(team).of_user(user).within("recent")
}

pub fn recent_keys(team: TeamId, head: &Head) -> impl Iterator<Item = Key> {
    let lists = [None].into_iter().chain(head.account().map(Some));
    lists.map(move |user| recent(team, user).key(format_args!("{:015}#{}", head.used_at.0, head.id)))
}

pub fn log(thread: ThreadRef) -> Partition {
    heads(thread.team).within(thread.id).within("log")
}

pub fn turn_key(thread: ThreadRef, number: u64) -> Key {
    log(thread).key(format_args!("{number:010}"))
}

/// Holds a layer under the number of each turn that changed the thread's files.
pub fn layers(thread: ThreadRef) -> Partition {
    heads(thread.team).within(thread.id).within("files")
}

pub fn layer_key(thread: ThreadRef, number: u64) -> Key {
    layers(thread).key(format_args!("{number:010}"))
}

/// Holds, under its id, the id of each run that waits for its turn.
pub fn queue(thread: ThreadRef) -> Partition {
    heads(thread.team).within(thread.id).within("queue")
}

/// The same for every root run of the thread.
pub fn members(thread: ThreadRef) -> Partition {
    heads(thread.team).within(thread.id).within("runs")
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
