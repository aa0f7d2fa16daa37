//! What a provider kind declares about itself, whether it is built in or comes from a plugin.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use oa_domain::Name;
use oa_domain::model::MediaKind;
use oa_domain::provider::ModelType;

mod settings;

pub use settings::CheckedSettings;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    pub kind_id: Name,
    pub display_name: String,
    pub media: Vec<MediaKind>,
    /// The types of model that the kind serves.
    pub model_types: Vec<ModelType>,
    /// The only hosts that the kind's secrets can reach.
    pub egress: Vec<Egress>,
    pub settings: Vec<Setting>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Egress {
    /// A host name, with or without a port.
    Host(String),
    /// The host of the URL in this setting.
    Setting { setting: String },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setting {
    pub key: String,
    pub title: String,
    #[serde(rename = "type")]
    pub kind: SettingType,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    #[serde(default)]
    pub required: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SettingType {
    String,
    Secret,
    Enum,
    Number,
    Boolean,
}

/// One published version of a plugin. Its JavaScript is the blob that `code_sha256` names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plugin {
    pub manifest: Manifest,
    pub version: u32,
    pub source_sha256: String,
    pub code_sha256: String,
}
