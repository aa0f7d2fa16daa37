//! Who changed what.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::resource::Kind;
use crate::{Timestamp, display_as_serialized};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    pub at: Timestamp,
    /// A member's name, `operator`, or `user:` and the SHA-256 of an end user's id.
    pub by: String,
    pub action: Action,
    pub kind: AuditKind,
    /// For an end user, the SHA-256 of their id.
    pub name: String,
    /// The fields that an update changed, without their values.
    pub changed: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "AuditAction")]
pub enum Action {
    Create,
    Update,
    Delete,
    Erase,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditKind {
    Plugin,
    Provider,
    Settings,
    McpServer,
    Api,
    Skill,
    Agent,
    Trigger,
    Notification,
    Member,
    Run,
    Thread,
    User,
}

impl From<Kind> for AuditKind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Plugin => Self::Plugin,
            Kind::Provider => Self::Provider,
            Kind::Settings => Self::Settings,
            Kind::McpServer => Self::McpServer,
            Kind::Api => Self::Api,
            Kind::Skill => Self::Skill,
            Kind::Agent => Self::Agent,
            Kind::Trigger => Self::Trigger,
            Kind::Notification => Self::Notification,
            Kind::Member => Self::Member,
        }
    }
}

display_as_serialized!(Action, AuditKind);
