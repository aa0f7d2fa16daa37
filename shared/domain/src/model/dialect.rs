//! The ways in which one model's API differs from its kind's, as a model's entry can state them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What is left out is as oa knows it for the model's host and family, or has learned it from a refusal.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dialect {
    /// The vendor's own name for the model, when its id is an alias or an ARN.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    /// The most tokens in one reply, for an agent that sets no `max_tokens`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<NonZeroU32>,
    /// What `thinking: off` sends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking_off: Option<ThinkingOff>,
    /// The form that another model's call ids are given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_ids: Option<CallIds>,
    /// The longest side of an image that it takes, in pixels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_side: Option<NonZeroU32>,
    /// What it has or lacks.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub features: BTreeMap<Feature, bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "DialectFeature")]
pub enum Feature {
    /// It can be held to `output_schema`. oa checks the answer either way.
    NativeSchema,
    /// It takes `pattern` and `format` in a tool's schema.
    Patterns,
    /// It takes marks that say what to cache.
    CacheMarks,
    /// It takes `stream_options`.
    StreamUsage,
    /// It wants `max_completion_tokens` for `max_tokens`.
    MaxCompletionTokens,
    /// It takes its earlier reasoning back.
    ReasoningReplay,
    /// It wants `reasoning_content` on each of its turns, even an empty one.
    ReasoningRequired,
    Images,
    /// It reads a PDF. Otherwise it is given the text.
    Pdfs,
    /// It hears a recording. Otherwise it is given a transcript.
    Audio,
    /// It takes an image inside a tool's result. Otherwise the image follows as a user's.
    ImagesInResults,
    /// It takes a user's message straight after a tool's result.
    UserAfterTool,
    /// Its stream says why it ended.
    FinishReason,
    /// Its text begins inside its reasoning, and has only `</think>`.
    UnopenedThinking,
    /// An `openai-compatible` server that is Ollama, and is called on its own API.
    OllamaApi,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ThinkingOff {
    None,
    Minimal,
    Low,
    Medium,
    /// `thinking: {type: disabled}`, in place of an effort.
    Disabled,
    Omit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallIds {
    Unchanged,
    /// Up to 40 letters, digits, `-` and `_`.
    Portable,
    /// Nine letters and digits.
    Nine,
}

crate::display_as_serialized!(CallIds, Feature, ThinkingOff);
