//! A team's account with a model vendor.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Dialect, FailureKind, MediaKind};
use crate::usage::Prices;
use crate::{Name, Nonce, ResourceId, Sealed, Timestamp, display_as_serialized};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Provider {
    pub kind: Name,
    /// The plugin that supplied the kind; none for a built-in kind.
    pub plugin: Option<ResourceId>,
    /// The settings that are not secret, without defaults.
    pub settings: BTreeMap<String, Value>,
    pub secrets: BTreeMap<String, Sealed>,
    /// Where the secrets could go when they were given. They are not used once that has grown.
    pub secrets_reach: BTreeSet<String>,
    pub timeouts: Timeouts,
    pub models: Vec<Model>,
    /// The operator supplied it, so the team cannot change its kind or endpoint.
    pub supplied: bool,
}

impl Provider {
    pub fn model(&self, id: &str) -> Option<&Model> {
        self.models.iter().find(|model| model.id == id)
    }

    /// The type under which the model is listed, if that is not `chat`. A chat model need not be listed.
    pub fn other_than_chat(&self, id: &str) -> Option<ModelType> {
        self.model(id).map(|model| model.kind).filter(|kind| *kind != ModelType::Chat)
    }
}

/// Wall-clock limits for a plugin's handlers, in seconds, at most 300.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Timeouts {
    /// For `complete`, `embed`, `transcribe` and `speak`. 30 when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complete: Option<u32>,
    /// For each decision handler. 10 when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<u32>,
    /// For each fetch. 10 when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetch: Option<u32>,
}

/// A model that a provider lists, as it is stored. Users write a [`ModelEntry`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub id: String,
    pub kind: ModelType,
    pub prices: Option<Prices>,
    pub media: Option<Vec<MediaKind>>,
    pub context_window: Option<NonZeroU32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialect: Option<Dialect>,
    /// Names the write that last changed this model, among those of its provider.
    pub revision: Nonce,
}

impl Model {
    pub fn new(
        ModelEntry { id, kind, prices, media, context_window, dialect, .. }: ModelEntry,
        revision: Nonce,
    ) -> Self {
        Self { id, kind, prices, media, context_window, dialect, revision }
    }
}

impl From<Model> for ModelEntry {
    fn from(Model { id, kind, prices, media, context_window, dialect, .. }: Model) -> Self {
        Self { id, kind, prices, media, context_window, dialect, price_source: None, defaults: None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Model")]
pub struct ModelEntry {
    pub id: String,
    #[serde(default, rename = "type")]
    pub kind: ModelType,
    #[serde(default)]
    pub prices: Option<Prices>,
    /// The media that the model takes, when oa does not know or is wrong. Its provider's kind must have them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media: Option<Vec<MediaKind>>,
    /// The tokens that the model holds. A conversation is summarised when it has filled 80% of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<NonZeroU32>,
    /// How its API differs from its kind's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialect: Option<Dialect>,
    /// Whose prices are in force. Absent for a model that has none. A write ignores it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("readOnly" = true))]
    pub price_source: Option<PriceSource>,
    /// What stands where `prices` or `context_window` is left out. A write ignores it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("readOnly" = true))]
    pub defaults: Option<ModelDefaults>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PriceSource {
    Team,
    Operator,
    Default,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelDefaults {
    /// For a short request, now. Some vendors charge by a request's length or its hour, and oa follows that.
    pub prices: Option<Prices>,
    pub context_window: Option<NonZeroU32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ModelType {
    #[default]
    Chat,
    Decision,
    Embedding,
    Transcription,
    Speech,
}

display_as_serialized!(ModelType);

/// A hard failure, which stands until a call succeeds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alert {
    pub kind: FailureKind,
    pub message: String,
    pub since: Timestamp,
}
