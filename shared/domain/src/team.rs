//! Teams, their members and what each may do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::ModelName;
use crate::user::EndUsers;
use crate::{Name, Problem, Sealed, TeamId, Timestamp, display_as_serialized};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Team {
    pub id: TeamId,
    pub name: Name,
    pub created_at: Timestamp,
    pub settings: Settings,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub default_model: Option<ModelName>,
    pub decision_model: Option<ModelName>,
    pub embedding_model: Option<ModelName>,
    pub transcription_model: Option<ModelName>,
    pub speech_model: Option<ModelName>,
    pub search: Option<WebSearch>,
    pub retention_days: Option<u32>,
    pub operator_limits: Quota,
    /// Can only lower the operator's.
    pub admin_limits: Quota,
    /// Whether the operator lets this team call Bedrock as the stack's own role.
    pub bedrock_role: bool,
    pub end_users: Option<EndUsers>,
}

impl Settings {
    pub fn check_retention(days: u32) -> Result<(), Problem> {
        const LONGEST: u32 = 3650;
        match days {
            1..=LONGEST => Ok(()),
            _ => Err(Problem::invalid(format!("retention_days: must be from 1 to {LONGEST}"))),
        }
    }

    pub fn retention_days(&self) -> u32 {
        self.retention_days.unwrap_or(90)
    }

    pub fn retention(&self) -> std::time::Duration {
        std::time::Duration::from_secs(u64::from(self.retention_days()) * 24 * 60 * 60)
    }

    /// The limits in force.
    pub fn quota(&self) -> Quota {
        let (operator, admin) = (self.operator_limits, self.admin_limits);
        Quota {
            max_live_runs: operator.max_live_runs.into_iter().chain(admin.max_live_runs).min(),
            monthly_budget_usd: operator
                .monthly_budget_usd
                .into_iter()
                .chain(admin.monthly_budget_usd)
                .reduce(f64::min),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    pub max_live_runs: Option<u32>,
    pub monthly_budget_usd: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WebSearch {
    pub kind: SearchKind,
    pub url: Option<url::Url>,
    pub api_key: Option<Sealed>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SearchKind {
    Brave,
    Tavily,
    Searxng,
}

/// Each role has the permissions of those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Runner,
    Approver,
    Editor,
    Admin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Permission {
    #[serde(rename = "run:write")]
    RunWrite,
    #[serde(rename = "approval:decide")]
    ApprovalDecide,
    #[serde(rename = "agent:write")]
    AgentWrite,
    #[serde(rename = "tool:write")]
    ToolWrite,
    #[serde(rename = "skill:write")]
    SkillWrite,
    #[serde(rename = "trigger:write")]
    TriggerWrite,
    #[serde(rename = "provider:write")]
    ProviderWrite,
    #[serde(rename = "team:write")]
    TeamWrite,
}

impl Permission {
    pub fn least_role(self) -> Role {
        match self {
            Self::RunWrite => Role::Runner,
            Self::ApprovalDecide => Role::Approver,
            Self::AgentWrite | Self::ToolWrite | Self::SkillWrite | Self::TriggerWrite => Role::Editor,
            Self::ProviderWrite | Self::TeamWrite => Role::Admin,
        }
    }
}

display_as_serialized!(Role, Permission, SearchKind);
