//! Questions for a decision model, and its answers.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Problem;
use crate::number::buffered;
use crate::text::clip;
use crate::usage::Usage;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DecideRequest {
    /// What the questions are about: a string, an object or an array.
    pub state: Value,
    pub questions: Vec<Question>,
}

impl DecideRequest {
    /// Refuses what no model could answer: a plugin would throw on it, and that raises an alert.
    pub fn check(&self) -> Result<(), Problem> {
        if !matches!(self.state, Value::String(_) | Value::Object(_) | Value::Array(_)) {
            return Err(Problem::invalid("state: must be a string, an object or an array"));
        }
        for (index, question) in self.questions.iter().enumerate() {
            if let Some(fault) = question.fault() {
                return Err(Problem::invalid(format!("questions[{index}].{fault}")));
            }
        }
        Ok(())
    }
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

impl Question {
    /// The field that is wrong, and what to do about it.
    fn fault(&self) -> Option<String> {
        match self {
            Self::Choose { options, .. } if options.is_empty() => {
                Some("options: give at least one option".into())
            }
            Self::Choose { options, .. } => {
                let mut keys = BTreeSet::new();
                let repeated = options.iter().find(|option| !keys.insert(option.key.clone()))?;
                Some(format!("options: `{}` is there twice; give each its own key", clip(&repeated.key, 80)))
            }
            Self::Score { levels, .. } if levels.is_empty() => Some("levels: give at least one level".into()),
            Self::Noul { .. } | Self::Score { .. } => None,
        }
    }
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
    Noul {
        #[serde(deserialize_with = "buffered")]
        probability: f64,
    },
    Choose {
        choice: String,
        #[serde(deserialize_with = "buffered")]
        probabilities: BTreeMap<String, f64>,
    },
    Score {
        #[serde(deserialize_with = "buffered")]
        score: f64,
        #[serde(deserialize_with = "buffered")]
        probabilities: Vec<f64>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// One for each question, in order.
    pub answers: Vec<Answer>,
    pub usage: Usage,
}
