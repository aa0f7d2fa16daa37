//! Runs as callers see them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::FailureKind;
use crate::replay::Comparison;
use crate::thread::Speaker;
use crate::usage::Usage;
use crate::user::{Credentials, UserId};
use crate::wait::{Approval, Wait};
use crate::{Name, Principal, RunId, ThreadId, Timestamp, display_as_serialized};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunRequest {
    pub agent: Name,
    /// An earlier version to run. It keeps only those of its grants that the agent still has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_version: Option<u32>,
    pub input: String,
    /// What was said before `input`, for a caller that keeps the conversation itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<EarlierMessage>,
    /// Continues the agent's conversation of this name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// Shows the text to followers as the model writes it.
    #[serde(default)]
    pub stream: bool,
    #[serde(default, skip_serializing_if = "OnBusy::is_default")]
    pub on_busy: OnBusy,
    /// Tools that the caller answers itself. The agent must have `client_tools: true`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ClientTool>,
    /// The team's own id for the person whom the run is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<UserId>,
    /// Up to 16 labels of the caller's own. No model sees them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Credentials::is_empty")]
    pub credentials: Credentials,
}

impl RunRequest {
    pub fn new(agent: Name, input: String) -> Self {
        Self {
            agent,
            agent_version: None,
            input,
            history: Vec::new(),
            thread: None,
            attachments: Vec::new(),
            stream: false,
            on_busy: OnBusy::default(),
            tools: Vec::new(),
            user: None,
            metadata: BTreeMap::new(),
            credentials: Credentials::default(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EarlierMessage {
    pub role: Speaker,
    #[serde(default)]
    pub text: String,
    /// An assistant's calls of the caller's own tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<EarlierCall>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EarlierCall {
    pub tool: String,
    pub arguments: serde_json::Map<String, Value>,
    pub result: String,
}

/// What a start does when its thread has a live run, or the team is at one of its limits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnBusy {
    #[default]
    Reject,
    /// It begins after the runs that came before it.
    Queue,
    /// It cancels the live run, and then queues.
    Interrupt,
}

impl OnBusy {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClientTool {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// A JSON Schema of an object. When left out, the tool takes no arguments.
    #[serde(default = "no_parameters")]
    pub parameters: Value,
}

pub(crate) fn no_parameters() -> Value {
    serde_json::json!({"type": "object", "properties": {}})
}

/// A file that was uploaded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    pub sha256: String,
    /// What the model and the workspace call it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its bytes decide whether it is text, an image, a recording or a PDF. This can add a text's `charset`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
}

/// A file that a run made or changed in `/work/outputs`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunFile {
    /// Inside that folder.
    pub path: String,
    pub size: u64,
    pub content_type: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub id: RunId,
    pub agent: Name,
    pub agent_version: u32,
    pub thread: Option<String>,
    pub thread_id: Option<ThreadId>,
    pub user: Option<UserId>,
    pub metadata: BTreeMap<String, String>,
    pub parent: Option<RunId>,
    /// The top of its tree: its own id when it has no parent.
    pub root: RunId,
    pub depth: u32,
    pub status: Status,
    pub input: String,
    /// The answer. A run that failed with one in hand has it here too, so go by `status`.
    pub output: Option<String>,
    pub output_json: Option<Value>,
    pub files: Vec<RunFile>,
    pub error: Option<RunError>,
    /// Present for a cancelled run: who or what cancelled it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancelled_by: Option<String>,
    pub steps: u32,
    pub usage: Usage,
    pub tree_usage: Usage,
    pub unread_messages: Vec<String>,
    /// What this run and its descendants are waiting for.
    pub pending_waits: Vec<Wait>,
    /// The approvals among `pending_waits`.
    pub pending_approvals: Vec<Approval>,
    pub trigger: Option<Name>,
    pub retry_of: Option<RunId>,
    pub retried_by: Option<RunId>,
    /// Present for a run that changes nothing outside itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_trial: bool,
    /// The run that a trial replays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial_of: Option<RunId>,
    /// With `trial_of`, once the trial has come to its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Box<Comparison>>,
    /// The calls that were under way when it ended, and have finished since. No model has seen them.
    pub late_results: Vec<LateResult>,
    /// What its model was not sent, such as an image or an option that the vendor refuses.
    pub warnings: Vec<String>,
    pub started_by: Principal,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    /// Present in a list when long values were cut short. The run's own route has them whole.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub abridged: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LateResult {
    /// As in its `tool_call` event.
    pub call: String,
    pub tool: String,
    /// Its first 8 KiB.
    pub output: String,
    pub is_error: bool,
    pub at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Running,
    /// Nothing can happen until one of `pending_waits` ends.
    Waiting,
    Succeeded,
    Failed,
    Cancelled,
}

impl Status {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunError {
    pub code: ErrorCode,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    MaxSteps,
    TokenBudget,
    TreeTokenBudget,
    MaxCost,
    OutputSchema,
    MaxTokens,
    EmptyReply,
    MalformedCall,
    ContentFilter,
    ContextOverflow,
    ToolUnavailable,
    KeyRejected,
    NoCredit,
    RateLimited,
    Unavailable,
    RequestRejected,
    /// One of the run's steps failed every time it was tried.
    DeadLetter,
    /// A trial made a call that has no recorded result.
    Diverged,
}

impl ErrorCode {
    pub fn because(self, message: impl Into<String>) -> RunError {
        RunError { code: self, message: message.into() }
    }
}

impl From<FailureKind> for ErrorCode {
    fn from(kind: FailureKind) -> Self {
        match kind {
            FailureKind::KeyRejected => Self::KeyRejected,
            FailureKind::NoCredit => Self::NoCredit,
            FailureKind::RateLimited => Self::RateLimited,
            FailureKind::Unavailable => Self::Unavailable,
            FailureKind::RequestRejected => Self::RequestRejected,
        }
    }
}

display_as_serialized!(Status, ErrorCode);
