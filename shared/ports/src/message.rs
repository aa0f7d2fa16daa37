//! What the queues carry.

use bytes::Bytes;
use oa_domain::model::{Failure, Reply, Request, Unsent};
use oa_domain::usage::Bill;
use oa_domain::{Name, ResourceId, RunId, RunRef, TeamId, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{PortError, QueueName, Retry};

pub const FORMAT: u32 = 2;

pub trait Queued: Serialize + Sync {
    const QUEUE: QueueName;

    fn team(&self) -> TeamId;

    fn queue(&self) -> QueueName {
        Self::QUEUE
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub run: RunRef,
    pub cause: Cause,
    /// Tells whether the run has gone on since, should this become a dead letter.
    #[serde(default)]
    pub sent_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The journal has something new, or a time that the run was waiting for has come.
    Advance,
    /// As `Advance`, for a run that has tool calls to make.
    Call,
    /// The outcome of a [`ModelCall`].
    Model {
        request: u32,
        outcome: Result<Box<Reply>, Failure>,
        #[serde(default)]
        bill: Option<Bill>,
    },
    /// A [`ModelCall`] never reached its vendor.
    Unsent { request: u32, why: Unsent },
    /// An attempt has no outcome, since it was cancelled or lost.
    Billed(Bill),
    /// The run has had spend for some time that may not be in the team's books.
    Book,
    /// A child ended, or what it waits for changed.
    Child { child: RunId },
    /// The parent ended.
    Cancel,
    /// The run ended 15 minutes ago, and its thread may have been idle since.
    Idle,
    /// The thread that this run began has been deleted, and has sessions with tool servers.
    ThreadDeleted,
    /// The sweep found the run still live.
    Sweep,
    /// The local host started at this time: nothing begun before it is still under way or queued.
    Restart { at: Timestamp },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelCall {
    pub run: RunRef,
    /// Numbers the run's requests. Each attempt has a number of its own.
    pub request: u32,
    #[serde(default)]
    pub agent: Option<Name>,
    /// When the run wrote the request. It waits for the outcome only so long.
    #[serde(default)]
    pub at: Timestamp,
    /// Which try at one call this is, from 1.
    #[serde(default)]
    pub attempt: u32,
    /// It was sent before, by a process that has died.
    #[serde(default)]
    pub was_lost: bool,
    /// It has gone back to the queue for want of room in the budget.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_held: bool,
    /// The run has a limit in dollars.
    #[serde(default)]
    pub needs_price: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_for_a_trial: bool,
    /// Whether to write the text to the feed as it comes.
    pub stream: bool,
    pub body: Request,
}

/// Something that happened, for the bus and the team's notification URLs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// The same however often the notice is sent.
    pub id: String,
    pub kind: NoticeKind,
    pub at: Timestamp,
    pub team: TeamId,
    /// Ids and status; never input, output or arguments.
    pub data: Value,
    /// Set once the notice has been fanned out: the one notification that this copy is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leg: Option<Leg>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leg {
    pub notification: ResourceId,
    pub attempt: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeKind {
    RunFinished,
    ApprovalRequested,
    ProviderAlert,
    WaitStarted,
    BudgetReached,
}

impl NoticeKind {
    pub fn event_type(self) -> &'static str {
        match self {
            Self::RunFinished => "oa.run.finished",
            Self::ApprovalRequested => "oa.approval.requested",
            Self::ProviderAlert => "oa.provider.alert",
            Self::WaitStarted => "oa.wait.started",
            Self::BudgetReached => "oa.budget.reached",
        }
    }
}

impl Queued for Step {
    const QUEUE: QueueName = QueueName::Steps;

    fn team(&self) -> TeamId {
        self.run.team
    }

    fn queue(&self) -> QueueName {
        match &self.cause {
            Cause::Call => QueueName::Calls,
            Cause::Model { outcome: Ok(reply), .. } if !reply.assistant.tool_calls.is_empty() => {
                QueueName::Calls
            }
            _ => QueueName::Steps,
        }
    }
}

impl Queued for ModelCall {
    const QUEUE: QueueName = QueueName::Models;

    fn team(&self) -> TeamId {
        self.run.team
    }
}

impl Queued for Notice {
    const QUEUE: QueueName = QueueName::Notices;

    fn team(&self) -> TeamId {
        self.team
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    body: T,
}

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("the message has format {0}, and this release reads up to {FORMAT}")]
    TooNew(u32),
    /// Only the place: the parser's own words could quote a prompt or a secret.
    #[error("the message is malformed at column {0}")]
    Malformed(usize),
}

impl From<Unreadable> for Retry {
    fn from(error: Unreadable) -> Self {
        match error {
            Unreadable::TooNew(_) => Self::Deferred,
            Unreadable::Malformed(_) => Self::Failed(error.to_string()),
        }
    }
}

pub fn encode<T: Serialize>(body: &T) -> Result<Bytes, PortError> {
    serde_json::to_vec(&Versioned { format: FORMAT, body })
        .map(Into::into)
        .map_err(|error| PortError::new("encoding a message", &error))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    let column = match serde_json::from_slice::<Versioned<T>>(bytes) {
        Ok(Versioned { format: ..=FORMAT, body }) => return Ok(body),
        Ok(Versioned { format, .. }) => return Err(Unreadable::TooNew(format)),
        Err(error) => error.column(),
    };
    match serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(bytes) {
        Ok(Versioned { format, .. }) if format > FORMAT => Err(Unreadable::TooNew(format)),
        _ => Err(Unreadable::Malformed(column)),
    }
}

/// Whether no journal would bring this message back, so that a queue must not lose it. A run that
/// waits is not looked at again until its parent, its child or its time calls for that.
pub fn is_irreplaceable(queue: QueueName, body: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Glance {
        #[serde(rename = "cause")]
        _cause: BetweenRuns,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum BetweenRuns {
        Child {},
        Cancel,
        ThreadDeleted,
    }
    match queue {
        QueueName::Notices => true,
        QueueName::Models | QueueName::Calls => false,
        QueueName::Steps => serde_json::from_slice::<Versioned<Glance>>(body).is_ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_from_a_newer_release_is_deferred_whatever_its_shape() {
        let error = decode::<Step>(br#"{"format": 3, "body": ["new"]}"#).unwrap_err();
        assert!(matches!(Retry::from(error), Retry::Deferred));
        let error = decode::<Step>(br#"{"format": 1, "body": ["new"]}"#).unwrap_err();
        assert!(matches!(Retry::from(error), Retry::Failed(_)));
    }
}
