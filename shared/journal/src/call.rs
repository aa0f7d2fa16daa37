//! A tool call's life, the same whether a model, a plan or a script asked for it.

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use oa_domain::files::Changes;
use oa_domain::model::{BlobRef, Media, ModelName};
use oa_domain::usage::Usage;
use oa_domain::{Bound, Nonce, RunId, Timestamp, WaitId, limits};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Question, StoredResult};

/// Where a call stands in its run. Vendors' ids can be missing or repeated, so they identify nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "[u32; 3]", into = "[u32; 3]")]
pub struct CallId {
    pub turn: u32,
    /// From 1.
    pub position: u32,
    /// From 1 for the calls that a plan or a script makes, and 0 for the model's own.
    pub part: u32,
}

impl CallId {
    pub fn is_part(self) -> bool {
        self.part > 0
    }

    pub fn with_part(self, part: u32) -> Self {
        Self { part, ..self }
    }
}

impl From<[u32; 3]> for CallId {
    fn from([turn, position, part]: [u32; 3]) -> Self {
        Self { turn, position, part }
    }
}

impl From<CallId> for [u32; 3] {
    fn from(id: CallId) -> Self {
        [id.turn, id.position, id.part]
    }
}

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.turn, self.position)?;
        if self.is_part() { write!(f, ".{}", self.part) } else { Ok(()) }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub tool: Arc<str>,
    pub arguments: Arc<Value>,
    /// The id under which the model expects the result. Empty for a part.
    pub reply_id: Arc<str>,
    pub phase: Phase,
    pub approval: Option<WaitId>,
    /// Its other waits, since it was opened or last suspended.
    pub waits: Vec<WaitId>,
    /// Its source is partway through it, and has needed no person since this time.
    pub suspended: Option<(Timestamp, Arc<Suspension>)>,
    /// How often a plan or script has opened parts; for a part, which of those times opened it.
    pub round: u32,
    pub suspensions: u32,
    /// Intents written since it last got on.
    pub tries: u32,
    /// False for a call that has yet to go out, and for one that was denied or refused.
    pub was_started: bool,
    /// How many answers and stored results it has added to the conversation. Those of a turn are kept in call
    /// order, so that what a model is sent never depends on which call ended first.
    pub(crate) answers: usize,
    pub(crate) stored: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Phase {
    /// The engine has yet to act on it, or on how its wait ended.
    Open,
    Waiting(WaitId),
    /// It is open again once this call has ended.
    Deferred(CallId),
    Intended(Intent),
    Delegated {
        child: RunId,
        /// The child can do nothing until one of its waits ends.
        waiting: bool,
    },
    /// It waits for its parts.
    Expanded,
    Ended(Arc<Outcome>),
}

/// A source's answer that it needs something before it can finish a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Suspension {
    /// Asked in turn. With none, the source is asked again after `pause_ms`.
    pub questions: Vec<Question>,
    pub pause_ms: u64,
    /// The source works on by itself, so going on only looks at how far it is.
    pub is_task: bool,
    /// Opaque to all but the source, which gets it back.
    pub state: String,
    /// The source was not reached, for want of the user's consent. The other fields are then empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<SignIn>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignIn {
    pub server: Bound,
    pub url: String,
    /// The user's consent that was not enough, if they had given one.
    pub lacking: Option<Nonce>,
    /// What the call was going on with, if it had been suspended before.
    pub then: Option<Resumption>,
}

impl From<SignIn> for Suspension {
    fn from(sign_in: SignIn) -> Self {
        Self {
            questions: Vec::new(),
            pause_ms: 0,
            is_task: false,
            state: String::new(),
            sign_in: Some(sign_in),
        }
    }
}

/// What a source gets back when a call that it suspended goes on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resumption {
    pub state: String,
    /// One for each of its questions: none where a person declined.
    pub answers: Vec<Option<Value>>,
}

/// The right of one invocation to make a call, once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Intent {
    pub holder: Nonce,
    pub at: Timestamp,
    pub repeatable: bool,
}

impl Intent {
    const SLACK: Duration = Duration::from_secs(30);

    /// A holder that was stalled past this must not make the call: it could outlast the deadline.
    pub fn start_by(&self) -> Timestamp {
        self.at + Self::SLACK
    }

    /// Its holder gives the call up at this time, whenever it started.
    pub fn finish_by(&self) -> Timestamp {
        self.start_by() + limits::TOOL_CALL
    }

    /// After this the call is certainly over, so a missing result is lost and not late.
    pub fn deadline(&self) -> Timestamp {
        self.finish_by() + Self::SLACK
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// What the model is given.
    pub text: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
    /// The run's blob with the whole text, when `text` is only its start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stored: Option<String>,
    /// The whole text of each of its files that the model is given only the start of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub documents: Vec<StoredResult>,
    /// To the run's files. They are in the same entry as the result, so that neither is kept alone.
    #[serde(default, skip_serializing_if = "Changes::is_empty")]
    pub changes: Changes,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spent: Option<Spent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used: Option<Used>,
    /// For the model, and kept apart from `text`, which a script or a plan takes as data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    /// The run that has `stored`, for a trial's outcome from its original.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<RunId>,
    /// A digest of all that a command or a search worked on. With the same, a trial takes this outcome.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<String>,
    /// It comes of a crash or a fault of oa's, and not of the call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_an_accident: bool,
}

impl Outcome {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }

    pub fn accident(text: impl Into<String>) -> Self {
        Self { is_an_accident: true, ..Self::error(text) }
    }

    /// The blob with the whole text, when `text` is only its start.
    pub fn whole(&self) -> Option<BlobRef> {
        self.stored.clone().map(|name| BlobRef { name, owner: self.owner })
    }

    /// As a trial of `run` has it: by reference, and free.
    pub fn recorded_in(&self, run: RunId) -> Self {
        let document = |it: &StoredResult| StoredResult { blob: it.blob.clone().owned_by(run), ..it.clone() };
        Self {
            media: self.media.iter().map(|medium| medium.clone().owned_by(run)).collect(),
            documents: self.documents.iter().map(document).collect(),
            changes: crate::trial::changes_owned_by(&self.changes, run),
            spent: self.spent.as_ref().map(|spent| Spent::Spared(spent.usage())),
            owner: self.stored.is_some().then_some(run),
            ..self.clone()
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spent {
    /// By the run itself. The provider function has booked it.
    Decision(Usage),
    Speech(Usage),
    /// Only in format 1, where the run booked its decisions.
    Model(ModelName, Usage),
    /// By a child and its descendants.
    Tree(Usage),
    /// By the original of a trial, which has the result free.
    Spared(Usage),
    /// By a trial's child and its descendants.
    TrialTree {
        charged: Usage,
        spared: Usage,
    },
}

impl Spent {
    /// What was charged.
    pub fn usage(&self) -> Usage {
        match self {
            Self::Decision(usage) | Self::Speech(usage) | Self::Model(_, usage) | Self::Tree(usage) => *usage,
            Self::TrialTree { charged, .. } => *charged,
            Self::Spared(_) => Usage::default(),
        }
    }
}

/// What served a call. Those that served well are what a finished run teaches the graph.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Used {
    Tool(Bound, String),
    Skill(Bound),
    Agent(Bound),
}

impl Call {
    pub(crate) fn open(tool: &str, arguments: Arc<Value>, reply_id: &str, round: u32) -> Self {
        let (tool, reply_id) = (tool.into(), reply_id.into());
        Self {
            tool,
            arguments,
            reply_id,
            phase: Phase::Open,
            approval: None,
            waits: Vec::new(),
            suspended: None,
            round,
            suspensions: 0,
            tries: 0,
            was_started: false,
            answers: 0,
            stored: 0,
        }
    }

    pub fn outcome(&self) -> Option<&Arc<Outcome>> {
        match &self.phase {
            Phase::Ended(outcome) => Some(outcome),
            _ => None,
        }
    }
}
