//! What a call waits for without holding a function, and how that ends.

mod request;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;

use oa_domain::wait::{WaitKind, WaitStatus};
use oa_domain::{Bound, Idempotency, Name, RunId, Timestamp, WaitId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub id: WaitId,
    pub root: RunId,
    pub agent: Name,
    pub subject: Subject,
    pub started_at: Timestamp,
    pub expires_at: Timestamp,
    pub end: Option<End>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Approval {
        tool: String,
        arguments: Value,
    },
    Question(Question),
    ClientTool {
        tool: String,
        arguments: Value,
    },
    SignIn {
        server: Bound,
        url: String,
    },
    Sleep,
    /// The time until a tool's server is asked about its task again.
    Task,
    /// The only wait that is the run's own, and no call's.
    Budget,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub choices: Vec<String>,
    /// Without one, the answer is text.
    pub schema: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub resolution: Resolution,
    pub at: Timestamp,
    pub by: Option<String>,
    /// Of the message that answered it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency: Option<Idempotency>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    /// `arguments` are given to the tool in place of the model's.
    Approved {
        arguments: Option<Value>,
        reason: Option<String>,
    },
    Denied {
        reason: Option<String>,
    },
    Answered(Value),
    Declined,
    SignedIn,
    Returned {
        result: Value,
        is_error: bool,
    },
    Woken,
    /// Its time came, which for a timer is the usual end.
    Expired,
    Cancelled,
}

impl Subject {
    pub fn kind(&self) -> WaitKind {
        match self {
            Self::Approval { .. } => WaitKind::Approval,
            Self::Question(_) => WaitKind::Question,
            Self::ClientTool { .. } => WaitKind::ClientTool,
            Self::Sleep | Self::Task => WaitKind::Timer,
            Self::SignIn { .. } => WaitKind::SignIn,
            Self::Budget => WaitKind::Budget,
        }
    }
}

impl End {
    /// One that no person brought about.
    pub fn unattended(resolution: Resolution, at: Timestamp) -> Self {
        Self { resolution, at, by: None, idempotency: None }
    }
}

impl Wait {
    pub fn is_pending(&self) -> bool {
        self.end.is_none()
    }

    pub fn resolution(&self) -> Option<&Resolution> {
        self.end.as_ref().map(|end| &end.resolution)
    }

    pub fn status(&self) -> WaitStatus {
        match self.resolution() {
            None => WaitStatus::Pending,
            Some(Resolution::Approved { .. }) => WaitStatus::Approved,
            Some(Resolution::Denied { .. }) => WaitStatus::Denied,
            Some(Resolution::Answered(_) | Resolution::Returned { .. } | Resolution::SignedIn) => {
                WaitStatus::Answered
            }
            Some(Resolution::Declined) => WaitStatus::Declined,
            Some(Resolution::Woken) => WaitStatus::Woken,
            Some(Resolution::Expired) if !self.subject.kind().needs_an_answer() => WaitStatus::Elapsed,
            Some(Resolution::Expired) => WaitStatus::Expired,
            Some(Resolution::Cancelled) => WaitStatus::Cancelled,
        }
    }
}

/// A run's own waits and its descendants', ended or not.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Waits(Arc<BTreeMap<WaitId, Arc<Wait>>>);

impl Waits {
    pub fn get(&self, id: WaitId) -> Option<&Wait> {
        self.0.get(&id).map(|wait| &**wait)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Wait>> {
        self.0.values()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn pending(&self) -> impl Iterator<Item = &Wait> {
        self.all().map(|wait| &**wait).filter(|wait| wait.is_pending())
    }

    pub fn pending_in(&self, run: RunId) -> impl Iterator<Item = &Wait> {
        self.pending().filter(move |wait| wait.id.run == run)
    }

    pub fn need_an_answer(&self) -> impl Iterator<Item = &Wait> {
        self.pending().filter(|wait| wait.subject.kind().needs_an_answer())
    }

    /// The question that a message would answer: one that takes text, with nothing else to be answered.
    pub fn sole_question(&self) -> Option<&Wait> {
        let mut open = self.need_an_answer();
        let is_plain =
            |wait: &&Wait| matches!(wait.subject, Subject::Question(Question { schema: None, .. }));
        open.next().filter(is_plain).filter(|_| open.next().is_none())
    }

    pub(crate) fn put(&mut self, wait: Arc<Wait>) {
        Arc::make_mut(&mut self.0).insert(wait.id, wait);
    }

    pub(crate) fn end(&mut self, id: WaitId, end: End) {
        if let Some(wait) = self.get(id) {
            self.put(Arc::new(Wait { end: Some(end), ..wait.clone() }));
        }
    }
}
