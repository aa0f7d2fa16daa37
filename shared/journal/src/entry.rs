//! What a journal holds. These types are its stored format, which `oa_store::format` numbers.

use std::sync::Arc;

use oa_domain::model::{Assistant, Message, Stop, ToolSpec};
use oa_domain::run::{Approval, ApprovalStatus, ErrorCode, RunError};
use oa_domain::usage::Usage;
use oa_domain::{Idempotency, Name, Nonce, RunId, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallId, Origin, Outcome};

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
    Started(Opening),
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
    },
    Retrying {
        code: ErrorCode,
        message: String,
        at: Timestamp,
    },
    /// Gives up the attempt under way, if any, for a model call outside the conversation.
    SetAside(Aside),
    /// Ends a summary: one message replaces those that it covered.
    Compacted {
        text: String,
    },

    /// The engine's own words to the model.
    Told {
        text: String,
    },
    /// As `Told`, about an answer that missed the schema.
    Corrected {
        text: String,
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
    Asked {
        call: CallId,
        tool: String,
        arguments: Value,
        expires_at: Timestamp,
    },
    Decided {
        call: CallId,
        status: ApprovalStatus,
        by: Option<String>,
        reason: Option<String>,
        /// Given to the tool in place of the model's.
        #[serde(skip_serializing_if = "Option::is_none")]
        arguments: Option<Value>,
    },
    Intended {
        call: CallId,
        holder: Nonce,
        repeatable: bool,
    },
    Delegated {
        call: CallId,
        agent: Name,
        child: RunId,
    },
    /// What has changed among the approvals in a child's tree.
    Relayed {
        call: CallId,
        approvals: Vec<Arc<Approval>>,
        waiting: bool,
    },
    Ended {
        call: CallId,
        outcome: Arc<Outcome>,
    },

    Finished(Arc<Ending>),
}

/// How the conversation begins.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub prefix: Prefix,
    /// What it took over from a predecessor, then its own input.
    pub messages: Vec<Arc<Message>>,
    /// The predecessor's blobs that those messages name, copied to this run.
    pub blobs: Vec<String>,
    pub stage: Stage,
    pub draft: Option<Arc<str>>,
    /// The drafts that a critique turned down in the run that this one retries.
    #[serde(default)]
    pub rejected: Vec<Arc<str>>,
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
    },
    Cancelled {
        by: String,
    },
}

impl Entry {
    pub fn finished(ending: Ending) -> Self {
        Self::Finished(Arc::new(ending))
    }

    pub fn ended(call: CallId, outcome: Outcome) -> Self {
        Self::Ended { call, outcome: Arc::new(outcome) }
    }
}
