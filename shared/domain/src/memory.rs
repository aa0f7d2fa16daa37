//! What agents remember.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::user::UserId;
use crate::{Name, NoteId, RunId, Timestamp};

/// Whose notes an agent keeps.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Memory {
    #[default]
    None,
    /// Those of the run's user, which the team's agents share.
    User,
    /// Its own. A run that has a user only reads them.
    Agent,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub id: NoteId,
    pub text: String,
    /// Whose it is. Null for an agent's own.
    pub user: Option<UserId>,
    /// The agent that wrote it, or whose it is.
    pub agent: Option<Name>,
    /// Null when a member added it.
    pub run: Option<RunId>,
    pub at: Timestamp,
}

impl Note {
    pub fn for_a_model(&self) -> serde_json::Value {
        serde_json::json!({"id": self.id, "text": self.text, "date": self.at.day()})
    }
}
