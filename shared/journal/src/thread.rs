//! A thread's log: one turn for each run, which later runs refer to and do not copy.

mod past;
mod turn;

use std::sync::Arc;

use oa_domain::model::Message;
use oa_domain::run::Attachment;
use oa_domain::thread::Speaker;
use oa_domain::{RunId, ThreadId, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::past::Past;
use crate::{Fill, StoredResult};

/// Where a run stands in its thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub thread: ThreadId,
    /// None while it is queued.
    pub turn: Option<u64>,
}

impl Place {
    /// In a thread from format 1, the turn of the last run that had ended.
    /// How many came before it is not known, so they count down from here.
    pub const LAST_OLD_TURN: u64 = 1_000_000_000;
}

/// What a run leaves to its thread. It is written with the run's end, and deleted with the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub number: u64,
    pub run: RunId,
    pub ended_at: Timestamp,
    pub said: Vec<Said>,
    /// The turn at which its conversation starts: its own, when `messages` are the whole of it. None
    /// for a run that never began.
    pub from: Option<u64>,
    /// The oldest time that its conversation goes back to, through any summary.
    pub since: Timestamp,
    /// Its blobs name their owners.
    pub messages: Vec<Arc<Message>>,
    pub starts_with_summary: bool,
    /// It went on with the turn before, whose messages it has.
    pub replaces_previous: bool,
    pub results: Vec<StoredResult>,
    pub fill: Fill,
    /// As in [`History`].
    pub basis: String,
    pub refusal: Option<Refusal>,
}

/// What a person or the agent said to the other.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Said {
    pub by: Speaker,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Attachment>,
    pub at: Timestamp,
}

/// Why the vendor would not take a turn's last request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// What was new in it was filtered, or too long.
    Content,
    /// The vendor did not say which part was at fault.
    Unexplained,
}

/// The turns from `from` up to, and not including, `to`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub thread: ThreadId,
    pub from: u64,
    pub to: u64,
    /// A summary that goes back beyond this had passed the team's retention.
    pub cutoff: Timestamp,
}

/// The part of its thread's log that a run's conversation starts with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    pub span: Span,
    /// A digest of the run's prefix and model. Reasoning is passed on only between runs that share it.
    pub basis: String,
}

impl Turn {
    pub fn stands_alone(&self) -> bool {
        self.from == Some(self.number)
    }
}
