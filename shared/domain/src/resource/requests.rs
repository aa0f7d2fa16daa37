//! What a user writes to define each kind, in a request or a file. Secrets are never serialised.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Patch;
use crate::model::ModelName;
use crate::provider::Timeouts;
use crate::team::{Role, SearchKind};
use crate::trigger::{EventType, Overlap, Trigger, When};
use crate::user::EndUsers;
use crate::{Bound, Name, Sealed};

const UTC: &str = "UTC";

pub type Secrets = Patch<BTreeMap<String, Patch<SecretString>>>;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PluginRequest {
    /// One TypeScript or JavaScript file.
    pub source: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderRequest {
    pub name: Name,
    /// One of `provider-kinds`.
    pub kind: Name,
    /// What the kind declares, secrets included. A secret that is left out is kept, and null clears it.
    #[serde(default)]
    pub settings: BTreeMap<String, Value>,
    #[serde(default)]
    pub timeouts: Timeouts,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SettingsRequest {
    /// The model of `hub`.
    #[serde(skip_serializing_if = "Patch::is_keep")]
    pub default_model: Patch<ModelName>,
    #[serde(skip_serializing_if = "Patch::is_keep")]
    pub decision_model: Patch<ModelName>,
    #[serde(skip_serializing_if = "Patch::is_keep")]
    pub embedding_model: Patch<ModelName>,
    /// Transcribes the recordings that an agent's model cannot hear.
    #[serde(skip_serializing_if = "Patch::is_keep")]
    pub transcription_model: Patch<ModelName>,
    /// The voice of `speak`.
    #[serde(skip_serializing_if = "Patch::is_keep")]
    pub speech_model: Patch<ModelName>,
    #[serde(skip_serializing_if = "Patch::is_keep")]
    pub search: Patch<SearchRequest>,
    /// How long finished runs are kept. 90 by default.
    #[serde(skip_serializing_if = "Patch::is_keep")]
    pub retention_days: Patch<u32>,
    /// The operator sets the limit; an admin may only lower it.
    #[serde(skip_serializing_if = "Patch::is_keep")]
    pub max_live_runs: Patch<u32>,
    /// The operator sets the limit; an admin may only lower it.
    #[serde(skip_serializing_if = "Patch::is_keep")]
    pub monthly_budget_usd: Patch<f64>,
    /// For the operator: lets the team call Bedrock as the stack's own role.
    #[serde(skip_serializing_if = "Patch::is_keep")]
    pub bedrock_role: Patch<bool>,
    /// Replaced whole.
    #[serde(skip_serializing_if = "Patch::is_keep")]
    pub end_users: Patch<EndUsers>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchRequest {
    pub kind: SearchKind,
    /// Required for SearXNG.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// A secret. It is kept when left out, unless `kind` or `url` changes.
    #[serde(default, skip_serializing)]
    #[schemars(with = "Option<String>")]
    pub api_key: Patch<SecretString>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillRequest {
    /// The `name` in SKILL.md when left out.
    pub name: Option<Name>,
    /// The SHA-256 of each uploaded file, by its path in the folder. One is SKILL.md.
    pub files: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MemberRequest {
    pub name: Name,
    pub role: Role,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TriggerRequest {
    pub name: Name,
    pub agent: Name,
    /// The run's input, in which `{{event}}` and `{{event.a.b}}` are filled in.
    pub input: String,
    /// Five fields: minute, hour, day, month and weekday.
    pub cron: Option<String>,
    /// An IANA name. UTC when left out.
    pub time_zone: Option<String>,
    pub overlap: Option<Overlap>,
    /// Write-only. A replace that leaves it out keeps it, and null clears it.
    #[serde(default, skip_serializing)]
    #[schemars(with = "Option<String>")]
    pub webhook_secret: Patch<SecretString>,
    /// From a dotted path into the event, or `headers.NAME`, to the value or list of values that pass.
    pub when: Option<BTreeMap<String, Value>>,
    /// A template like `input`. Events that give the same name share a conversation.
    pub thread: Option<String>,
    /// A template like `input`: whom the run is for.
    pub user: Option<String>,
    /// True when left out.
    pub enabled: Option<bool>,
}

impl TriggerRequest {
    pub fn when(&self) -> When {
        let listed = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
        self.when.iter().flatten().map(|(path, value)| (path.clone(), listed(value))).collect()
    }

    pub fn time_zone(&self) -> &str {
        self.time_zone.as_deref().unwrap_or(UTC)
    }

    pub fn define(&self, agent: Bound, webhook_secret: Option<Sealed>) -> Trigger {
        Trigger {
            agent,
            input: self.input.clone(),
            thread: self.thread.clone(),
            user: self.user.clone(),
            cron: self.cron.clone(),
            time_zone: self.time_zone().into(),
            overlap: self.overlap.unwrap_or_default(),
            webhook_secret,
            when: self.when(),
            enabled: self.enabled.unwrap_or(true),
        }
    }

    /// One spelling of what it means, with no default written out.
    pub fn normalised(self) -> Self {
        let when = BTreeMap::from_iter(self.when().into_iter().map(|(path, values)| (path, values.into())));
        Self {
            when: Some(when).filter(|when| !when.is_empty()),
            time_zone: self.time_zone.filter(|zone| zone != UTC),
            overlap: self.overlap.filter(|overlap| *overlap != Overlap::default()),
            enabled: self.enabled.filter(|enabled| !enabled),
            ..self
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NotificationRequest {
    pub name: Name,
    pub url: String,
    /// Write-only. A replace that keeps the URL may leave it out.
    #[serde(default, skip_serializing)]
    #[schemars(with = "Option<String>")]
    pub secret: Patch<SecretString>,
    /// All of them when left out.
    pub events: Option<Vec<EventType>>,
}

impl NotificationRequest {
    pub fn events(&self) -> Vec<EventType> {
        let wanted = |kind: &EventType| self.events.as_ref().is_none_or(|events| events.contains(kind));
        EventType::ALL.into_iter().filter(wanted).collect()
    }

    /// One spelling of what it means, with no default written out.
    pub fn normalised(self) -> Self {
        Self { events: Some(self.events()).filter(|events| *events != EventType::ALL), ..self }
    }
}
