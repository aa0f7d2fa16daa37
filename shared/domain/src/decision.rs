//! Questions for a decision model, and its answers.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::usage::Usage;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DecideRequest {
    /// What the questions are about: a string, an object or an array.
    pub state: Value,
    pub questions: Vec<Question>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Question {
    /// How likely a statement is to be true.
    Noul {
        instructions: String,
        #[serde(rename = "trueMeans", alias = "true_means", skip_serializing_if = "Option::is_none")]
        true_means: Option<String>,
        #[serde(rename = "falseMeans", alias = "false_means", skip_serializing_if = "Option::is_none")]
        false_means: Option<String>,
    },
    /// Which of the options holds.
    Choose { instructions: String, options: Vec<Choice> },
    /// Where the state stands on a scale, whose lowest level comes first.
    Score { instructions: String, levels: Vec<String> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Answer {
    Noul { probability: f64 },
    Choose { choice: String, probabilities: BTreeMap<String, f64> },
    Score { score: f64, probabilities: Vec<f64> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// One for each question, in order.
    pub answers: Vec<Answer>,
    pub usage: Usage,
}
