//! Which model an agent uses, and with what options.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Name, as_text, display_as_serialized, text};

/// `PROVIDER/MODEL`, split at the first slash.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModelName {
    pub provider: Name,
    pub id: String,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a model name: write PROVIDER/MODEL, such as anthropic/claude-sonnet-5-5")]
pub struct BadModelName(String);

impl FromStr for ModelName {
    type Err = BadModelName;

    fn from_str(name: &str) -> Result<Self, BadModelName> {
        let bad = || BadModelName(text::clip(name, 80).into());
        let (provider, id) = name.split_once('/').ok_or_else(bad)?;
        if id.is_empty() || id.len() > 512 || id.trim() != id || id.contains(char::is_control) {
            return Err(bad());
        }
        Ok(Self { provider: provider.parse().map_err(|_| bad())?, id: id.into() })
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.id)
    }
}

as_text!(ModelName, {"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9_-]{0,63}/.+$"});

/// Only the options that the user set: recent models refuse some of them outright.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Params {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<ThinkingLevel>,
}

impl Params {
    pub fn max_tokens(&self) -> u32 {
        self.max_tokens.unwrap_or(8192)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ThinkingLevel {
    #[default]
    Default,
    Off,
    Low,
    Medium,
    High,
}

display_as_serialized!(ThinkingLevel);

/// A model with its options, as it is stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelConfig {
    pub name: ModelName,
    pub params: Params,
}

impl From<ModelChoice> for ModelConfig {
    fn from(ModelChoice { name, params }: ModelChoice) -> Self {
        Self { name, params }
    }
}

impl From<ModelConfig> for ModelChoice {
    fn from(ModelConfig { name, params }: ModelConfig) -> Self {
        Self { name, params }
    }
}

/// Written as a name alone, or as a name with options.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(with = "Written")]
pub struct ModelChoice {
    pub name: ModelName,
    pub params: Params,
}

impl From<ModelName> for ModelChoice {
    fn from(name: ModelName) -> Self {
        Self { name, params: Params::default() }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged, rename = "ModelChoice")]
enum Written {
    Name(ModelName),
    Options(ModelOptions),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ModelOptions {
    name: ModelName,
    /// The most tokens in one reply. When left out, 8192, or more for a model that thinks.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    top_p: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stop: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<ThinkingLevel>,
}

impl Serialize for ModelChoice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { name, params } = self.clone();
        if params == Params::default() {
            return Written::Name(name).serialize(serializer);
        }
        let Params { max_tokens, temperature, top_p, stop, thinking } = params;
        Written::Options(ModelOptions { name, max_tokens, temperature, top_p, stop, thinking })
            .serialize(serializer)
    }
}

// Not `untagged`, which would hide the name of a misspelt option.
impl<'de> Deserialize<'de> for ModelChoice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ChoiceVisitor)
    }
}

struct ChoiceVisitor;

impl<'de> de::Visitor<'de> for ChoiceVisitor {
    type Value = ModelChoice;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PROVIDER/MODEL, or a mapping with `name` and options")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<ModelChoice, E> {
        name.parse::<ModelName>().map(Into::into).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<ModelChoice, A::Error> {
        let ModelOptions { name, max_tokens, temperature, top_p, stop, thinking } =
            ModelOptions::deserialize(MapAccessDeserializer::new(map))?;
        Ok(ModelChoice { name, params: Params { max_tokens, temperature, top_p, stop, thinking } })
    }
}
