//! A model call, the same for every vendor.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Timestamp, display_as_serialized};

mod choice;
mod dialect;
mod media;

pub use choice::{BadModelName, ModelChoice, ModelConfig, ModelName, Params, ThinkingLevel};
pub use dialect::{CallIds, Dialect, Feature, ThinkingOff};
pub use media::{BlobRef, Content, Media, MediaKind, Pdf};

/// For estimates, where no vendor has counted.
pub const BYTES_OF_A_TOKEN: usize = 4;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub model: ModelName,
    pub params: Params,
    /// Empty for none.
    pub system: Arc<str>,
    pub tools: Arc<[ToolSpec]>,
    /// Starts with a user message. Each tool call is followed by its result, in call order.
    pub messages: Vec<Arc<Message>>,
    /// For the vendor's native mode, where it has one. The engine validates the answer regardless.
    pub output_schema: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema as its author wrote it; each vendor reduces it to what it takes.
    pub parameters: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User {
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        media: Vec<Media>,
    },
    Assistant(Assistant),
    Tool {
        call_id: String,
        name: String,
        text: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        media: Vec<Media>,
    },
}

impl Message {
    /// As another run must hold it, if it is one of `run`'s.
    pub fn owned_by(mut self: Arc<Self>, run: crate::RunId) -> Arc<Self> {
        if !self.media().is_empty()
            && let Some((_, media)) = Arc::make_mut(&mut self).content_mut()
        {
            *media = media.drain(..).map(|medium| medium.owned_by(run)).collect();
        }
        self
    }

    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), media: Vec::new() }
    }

    pub fn media(&self) -> &[Media] {
        match self {
            Self::User { media, .. } | Self::Tool { media, .. } => media,
            Self::Assistant(_) => &[],
        }
    }

    /// The text and media of a message that is not the model's own.
    pub fn content_mut(&mut self) -> Option<(&mut String, &mut Vec<Media>)> {
        match self {
            Self::User { text, media } | Self::Tool { text, media, .. } => Some((text, media)),
            Self::Assistant(_) => None,
        }
    }

    /// How much context it takes, as so many bytes of text would.
    pub fn weight(&self) -> usize {
        self.size() + self.media().iter().map(Media::weight).sum::<usize>()
    }

    /// The bytes of text in it.
    pub fn size(&self) -> usize {
        match self {
            Self::User { text, .. } | Self::Tool { text, .. } => text.len(),
            Self::Assistant(Assistant { text, tool_calls, .. }) => {
                text.len()
                    + tool_calls.iter().map(|call| call.name.len() + call.arguments.len()).sum::<usize>()
            }
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Assistant {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thinking: Option<Thinking>,
}

/// In a reply, each field is whatever the model wrote. In a request, `id` is unique in the
/// conversation, `name` is one that every vendor takes, and `arguments` is a JSON object.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Thinking {
    pub text: String,
    /// Opaque to all but the provider kind that wrote it.
    pub replay: String,
    /// The provider and model that wrote it. No other is sent it.
    pub origin: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub assistant: Assistant,
    pub stop: Stop,
    pub tokens: Tokens,
    /// Set by the platform from the team's prices; none for an unpriced model.
    pub cost_usd: Option<f64>,
    /// Set by the platform from the model's entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u32>,
    /// The limit that its request had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    /// What the model was not sent, for people to read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn new(assistant: Assistant, stop: Stop, tokens: Tokens) -> Self {
        Self {
            assistant,
            stop,
            tokens,
            cost_usd: None,
            context_window: None,
            max_tokens: None,
            warnings: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Stop,
    ToolCalls,
    Length,
    ContentFilter,
    /// The model tried to call a tool, and what it wrote is no call.
    MalformedCall,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// Includes `cached` and `cache_write`.
    pub input: u64,
    /// Includes reasoning.
    pub output: u64,
    pub cached: u64,
    pub cache_write: u64,
    /// The vendor reported nothing, and these are worked out from the sizes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    /// Never holds a secret.
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    /// The request was rejected for being longer than the model's context.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub context_overflow: bool,
    /// The provider's settings or the request's options are at fault, and nothing in the conversation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_setup: bool,
    /// The vendor took the request, and so may bill for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_accepted: bool,
    /// It looks like an outage, and could as well be a mistake that no waiting mends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_be_lasting: bool,
    /// It stands for a reply that stopped so, which the vendor gave as an error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
}

impl Failure {
    pub fn of_setup(message: impl Into<String>) -> Self {
        Self { is_of_setup: true, ..FailureKind::RequestRejected.because(message) }
    }

    pub fn accepted(self) -> Self {
        Self { was_accepted: true, ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum FailureKind {
    KeyRejected,
    NoCredit,
    RateLimited,
    Unavailable,
    RequestRejected,
}

impl FailureKind {
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure {
            kind: self,
            message: message.into(),
            retry_after_ms: None,
            context_overflow: false,
            is_of_setup: false,
            was_accepted: false,
            may_be_lasting: false,
            stop: None,
        }
    }

    pub fn is_retried(self) -> bool {
        matches!(self, Self::RateLimited | Self::Unavailable)
    }

    /// Whether it is the provider's fault and not the request's, and so raises an alert.
    pub fn is_hard(self) -> bool {
        self != Self::RequestRejected
    }
}

/// Why a request was given back without an attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unsent {
    /// It waited so long that the run might give it up before its reply came.
    Stale,
    /// The team has spent its budget for the month that ends then.
    Budget { until: Timestamp },
}

display_as_serialized!(Stop, FailureKind);
