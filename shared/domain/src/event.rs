//! What a run did, as its followers see it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{ModelName, Stop};
use crate::run::{ErrorCode, RunError, Status};
use crate::usage::Usage;
use crate::wait::{Approval, Wait};
use crate::{Name, RunId, Timestamp};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// From 1, without gaps.
    pub seq: u64,
    pub at: Timestamp,
    #[serde(flatten)]
    pub kind: EventKind,
}

/// A `call` is `TURN.POSITION`, with a third number for a call made by a plan or a script.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EventKind {
    Started {
        agent: Name,
        agent_version: u32,
        model: ModelName,
    },
    ModelReply {
        /// The steps taken so far. Parser and summary calls do not add one.
        step: u32,
        purpose: CallPurpose,
        text: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        thinking: Option<String>,
        stop_reason: Stop,
        usage: Usage,
    },
    ToolCall {
        call: String,
        tool: String,
        arguments: Value,
    },
    ToolResult {
        call: String,
        tool: String,
        /// What the model was given: the start of a result that was stored.
        output: String,
        is_error: bool,
        /// What the call spent on models: a child's tree, or a decision.
        #[serde(skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
    },
    /// A new one of the run's `warnings`.
    Warning {
        text: String,
    },
    Delegated {
        call: String,
        agent: Name,
        run: RunId,
    },
    Message {
        text: String,
        by: String,
    },
    ApprovalRequested {
        approval: Approval,
    },
    ApprovalDecided {
        approval: Approval,
    },
    /// An approval also has its two events above.
    WaitStarted {
        wait: Wait,
    },
    WaitEnded {
        wait: Wait,
    },
    Retrying {
        /// The attempt that failed.
        attempt: u32,
        code: ErrorCode,
        message: String,
        retry_at: Timestamp,
    },
    Compacted {
        /// How many messages the summary replaced.
        messages: usize,
    },
    Finished {
        status: Status,
        output: Option<String>,
        error: Option<RunError>,
        steps: u32,
        usage: Usage,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallPurpose {
    Step,
    Parser,
    Summary,
}

/// Text that the model is writing now. It is not numbered or kept: `model_reply` has it whole.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Delta {
    /// The model request that it belongs to. A new number starts a new text.
    pub request: u32,
    /// Where `text` goes in the reply, in bytes of UTF-8.
    pub offset: usize,
    pub text: String,
}

/// What a descendant of a run has just done. Like live text, it is not numbered or kept.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub run: RunId,
    pub agent: Name,
    pub at: Timestamp,
    /// One line.
    pub text: String,
}
