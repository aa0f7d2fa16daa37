//! What a journal holds. These types are its stored format, which `oa_store::format` numbers.

use std::sync::Arc;

use oa_domain::files::Changes;
use oa_domain::model::{Assistant, Media, Message, Stop, ToolSpec};
use oa_domain::replay::Comparison;
use oa_domain::run::{ErrorCode, RunError};
use oa_domain::usage::{Bill, Usage};
use oa_domain::{Idempotency, Name, Nonce, RunId, ThreadId, Timestamp, WaitId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    CallId, Fill, History, Origin, Outcome, Progress, Receipt, Resolution, StoredResult, Subject, Suspension,
    Wait,
};

/// The entries of one write.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    pub entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Created(Arc<Origin>),
    /// It waits behind other runs of its thread, or for room under the team's limits.
    Queued {
        thread: Option<ThreadId>,
    },
    /// As `Admitted`, for a run that has no thread.
    Dequeued,
    /// Its thread's turn of this number is its own.
    Admitted {
        thread: ThreadId,
        turn: u64,
    },
    Started(Box<Opening>),
    /// A root run was given credentials. They are kept outside the journal, until its end.
    Credentialed,
    /// A person's message, which waits in the inbox for the next step.
    Steered {
        text: String,
        by: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        idempotency: Option<Idempotency>,
    },

    /// One attempt at the aside if there is one, and otherwise at a step, which reads the inbox.
    Requested {
        native_schema: bool,
    },
    /// A step's reply opens its tool calls.
    Replied {
        assistant: Assistant,
        stop: Stop,
        usage: Usage,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        context_window: Option<u32>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        receipt: Option<Receipt>,
        /// Why some of its calls cannot run as the model wrote them, by their positions from 0.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        faults: Vec<(usize, String)>,
        /// A trial has it from its original, and is not charged.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_recorded: bool,
    },
    Retrying {
        code: ErrorCode,
        message: String,
        at: Timestamp,
    },
    Warned {
        text: String,
    },
    /// The request was given back unsent.
    Withdrawn,
    /// The same, and the next must wait for the team's budget.
    Held {
        expires_at: Timestamp,
    },
    Released {
        wait: WaitId,
        resolution: Resolution,
    },
    /// Gives up the attempt under way, if any, for a model call outside the conversation.
    SetAside(Aside),
    Compacted(Summary),
    /// Gives up a summary that the run can do without.
    SummaryDropped,

    /// The engine's own words to the model.
    Told {
        text: String,
    },
    /// As `Told`, about an answer that missed the schema.
    Corrected {
        text: String,
    },
    /// Tells the model that the day is no longer the one that it was last told.
    Dated {
        day: String,
    },
    Staged(Stage),
    /// The last reply is the answer unless a better one follows.
    Drafted,
    /// The run had its answer, and goes on to read its inbox.
    Continued,

    /// A plan or a script is about to open parts.
    Expanded {
        call: CallId,
    },
    Opened {
        call: CallId,
        tool: String,
        arguments: Arc<Value>,
    },
    Waiting {
        call: CallId,
        subject: Subject,
        expires_at: Timestamp,
    },
    Resolved {
        call: CallId,
        resolution: Resolution,
        by: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        idempotency: Option<Idempotency>,
    },
    /// It must wait until another call has ended, so that it finds the files as that left them.
    Deferred {
        call: CallId,
        behind: CallId,
    },
    Intended {
        call: CallId,
        holder: Nonce,
        repeatable: bool,
    },
    Suspended {
        call: CallId,
        suspension: Arc<Suspension>,
    },
    Delegated {
        call: CallId,
        agent: Name,
        child: RunId,
    },
    /// What has changed among the waits in a child's tree.
    Relayed {
        call: CallId,
        waits: Vec<Arc<Wait>>,
        waiting: bool,
    },
    Ended {
        call: CallId,
        outcome: Arc<Outcome>,
    },

    /// A trial's call stands for this one of its original's.
    Matched {
        call: CallId,
        with: CallId,
    },

    Finished(Arc<Ending>),

    // Only these can follow the end.
    /// An attempt whose reply the run did not use, or that gave none.
    Billed(Bill),
    /// All its spend so far is in the team's books.
    Booked,
    Compared(Arc<Comparison>),
    /// The result of a call that was under way when the run ended.
    Late {
        call: CallId,
        output: String,
        is_error: bool,
    },
}

/// How the conversation begins.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Opening {
    pub prefix: Prefix,
    /// The UTC day that the prefix names.
    pub day: Option<String>,
    pub history: Option<History>,
    /// The oldest time that `history` or `messages` go back to, if it is another run's.
    pub since: Option<Timestamp>,
    pub fill: Fill,
    /// What it took over from the run that it retries.
    pub messages: Vec<Arc<Message>>,
    /// What the model is given of its attachments, which follows its input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attached: Option<Reading>,
    /// Its attachments, or what the run that it retries had changed.
    #[serde(skip_serializing_if = "Changes::is_empty")]
    pub files: Changes,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files_since: Option<Timestamp>,
    /// Whether its input follows `messages`.
    pub adds_task: bool,
    /// It goes on with the thread's turn before its own, which so drops out of the conversation.
    pub replaces_turn: bool,
    pub results: Vec<StoredResult>,
    /// What people said to the run that it retries.
    pub heard: Vec<Arc<str>>,
    pub stage: Stage,
    pub draft: Option<Arc<str>>,
    /// The drafts that a critique turned down in the run that it retries.
    pub rejected: Vec<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selection: Option<Selection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
}

/// The tools that a search chose for a run. It may choose others later, so a trial takes these.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// A digest of the tools that it chose among.
    pub basis: String,
    pub tools: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub text: String,
    pub media: Vec<Media>,
}

/// One message that replaces those that it covers. The run no longer needs its history after it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub text: String,
    /// How many messages the history had.
    pub inherited: usize,
    /// Those of them that it does not cover.
    pub kept: Vec<Arc<Message>>,
    /// The history's stored results.
    pub results: Vec<StoredResult>,
}

/// What every step sends before the messages. Vendors cache it and sign reasoning over it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Prefix {
    pub system: Arc<str>,
    pub tools: Arc<[ToolSpec]>,
}

/// What a pattern expects of the next turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Plan,
    #[default]
    Work,
    Critique,
    /// An answer that nothing reviews again.
    Final,
}

/// A conversation of its own, which spends tokens but no step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Aside {
    pub kind: AsideKind,
    pub system: Arc<str>,
    pub messages: Vec<Arc<Message>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AsideKind {
    Parser,
    /// Of this many messages from the start.
    Summary {
        covers: usize,
        /// The vendor has refused nothing yet.
        #[serde(default)]
        is_optional: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Succeeded {
        output: String,
        fits_schema: bool,
    },
    /// `output` is the answer that the run had in hand, if any.
    Failed {
        error: RunError,
        output: Option<String>,
        /// A request was refused for something other than its conversation.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_of_setup: bool,
    },
    Cancelled {
        by: String,
    },
}

impl Ending {
    /// Stands for the person in a cancellation.
    pub const AGENT_DELETED: &str = "its agent's deletion";
    pub const ERASED: &str = "its deletion";
}

impl Entry {
    pub fn finished(ending: Ending) -> Self {
        Self::Finished(Arc::new(ending))
    }

    pub fn ended(call: CallId, outcome: Outcome) -> Self {
        Self::Ended { call, outcome: Arc::new(outcome) }
    }
}
