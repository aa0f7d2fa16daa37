//! What a run waits for, as callers see it.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::user::Credentials;
use crate::{Name, RunId, Timestamp, WaitId, display_as_serialized};

/// The fields after `expires_at` are there only for the kinds that have them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Wait {
    pub id: WaitId,
    pub kind: WaitKind,
    pub run: RunId,
    pub root_run: RunId,
    pub agent: Name,
    pub status: WaitStatus,
    /// When the run goes on without an answer. For a timer, when it ends.
    pub expires_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// Suggested answers. Any other text is an answer too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choices: Option<Vec<String>>,
    /// A JSON Schema that the answer must fit, when a tool's server is asking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    /// Where the user signs in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The server or API that needs the sign-in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_arguments: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    Approval,
    Question,
    ClientTool,
    Timer,
    SignIn,
    /// The month's budget is spent. It ends when that is raised, or with the month.
    Budget,
}

impl WaitKind {
    /// Whether it ends well only if somebody acts.
    pub fn needs_an_answer(self) -> bool {
        !matches!(self, Self::Timer | Self::Budget)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaitStatus {
    Pending,
    Approved,
    Denied,
    /// A question has its answer, a client's tool its result, or the user has signed in.
    Answered,
    Declined,
    /// A timer ran its time, or the month that a budget was for is over.
    Elapsed,
    /// A timer was ended early, or a budget was raised.
    Woken,
    Expired,
    /// The run ended first.
    Cancelled,
}

display_as_serialized!(WaitKind, WaitStatus);

/// Give the fields of the wait's kind. A timer takes none.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitRequest {
    /// For an approval.
    pub approve: Option<bool>,
    /// For an approval. The model is told it.
    pub reason: Option<String>,
    /// With `approve: true`: the call's whole arguments, in place of the model's.
    #[serde(default, deserialize_with = "even_null")]
    #[schemars(with = "serde_json::Map<String, Value>", skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// For a question: text, or what its `schema` describes.
    pub answer: Option<Value>,
    /// For a sign-in: what the browser came back with.
    pub code: Option<String>,
    /// For a question or a sign-in.
    pub decline: Option<bool>,
    /// For a client's tool: text, or any JSON.
    #[serde(default, deserialize_with = "even_null")]
    pub result: Option<Value>,
    /// For a client's tool.
    pub is_error: Option<bool>,
    /// With any answer: new ones for the run.
    #[serde(default)]
    pub credentials: Credentials,
}

/// A script's edit that came out as null must not read as left out.
pub fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

/// A wait of the kind `approval`, with every field present.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub id: WaitId,
    pub run: RunId,
    pub root_run: RunId,
    pub agent: Name,
    pub tool: String,
    /// What the model asked for.
    pub arguments: Value,
    /// What the approver put in their place, which the tool is then given.
    pub approved_arguments: Option<Value>,
    pub status: WaitStatus,
    pub expires_at: Timestamp,
    pub decided_by: Option<String>,
    pub reason: Option<String>,
}

impl Wait {
    pub fn into_approval(self) -> Option<Approval> {
        if self.kind != WaitKind::Approval {
            return None;
        }
        Some(Approval {
            id: self.id,
            run: self.run,
            root_run: self.root_run,
            agent: self.agent,
            tool: self.tool?,
            arguments: self.arguments?,
            approved_arguments: self.approved_arguments,
            status: self.status,
            expires_at: self.expires_at,
            decided_by: self.decided_by,
            reason: self.reason,
        })
    }
}
