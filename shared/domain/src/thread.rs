//! Threads as callers see them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::run::Attachment;
use crate::user::UserId;
use crate::{Name, RunId, ThreadId, Timestamp};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Thread {
    pub id: ThreadId,
    pub agent: Name,
    /// What runs give as their `thread`.
    pub name: String,
    pub user: Option<UserId>,
    /// The run that began last. It may still be live.
    pub last_run: RunId,
    pub created_at: Timestamp,
    pub last_used_at: Timestamp,
}

/// Something that a person or the agent said to the other.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThreadMessage {
    pub role: Speaker,
    pub text: String,
    pub files: Vec<Attachment>,
    pub run: RunId,
    pub at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    Assistant,
}
