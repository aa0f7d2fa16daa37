//! Trials as callers see them: what one is asked to be, and how it compares with its original.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::Agent;
use crate::run::Status;
use crate::skill::Skill;
use crate::{Bound, Name, ResourceId, RunId, number};

/// What a trial does about a call that has no recorded result.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnMiss {
    /// It fails with `diverged`.
    #[default]
    Stop,
    /// The model is told, and goes on.
    Error,
}

/// What a tool gives in a trial that has no original.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GivenResult {
    /// As the model calls it.
    pub tool: String,
    /// Those that a call must have. It may have others.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    pub arguments: serde_json::Map<String, Value>,
    /// Anything but a string is given as JSON.
    pub result: Value,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}

/// Whether `value` has each of these fields.
pub fn has_fields(value: &Value, fields: &serde_json::Map<String, Value>) -> bool {
    fields.iter().all(|(name, wanted)| value.get(name).is_some_and(|found| number::equal(found, wanted)))
}

/// Agents and skills that stand in for the team's in a trial, without being saved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Overlay {
    pub agents: Vec<(ResourceId, Agent)>,
    pub skills: Vec<(Bound, Skill)>,
}

impl Overlay {
    pub fn agent(&self, name: &Name) -> Option<&(ResourceId, Agent)> {
        self.agents.iter().find(|(_, agent)| agent.definition.name.is(name))
    }

    pub fn skill(&self, id: ResourceId) -> Option<&Skill> {
        self.skills.iter().find(|(bound, _)| bound.id == id).map(|(_, skill)| skill)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub verdict: Verdict,
    /// The first of the kind that decided the verdict. Null for `same`.
    pub difference: Option<Difference>,
    pub original: Side,
    pub trial: Side,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    /// Only words differ: the answer's, a delegated task's, a script's or those in a file.
    Wording,
    /// Its calls, its status, its structured output or the names of its files differ.
    Changed,
    /// An outage, a cancellation or a limit cut one of them short before they differed.
    Inconclusive,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    /// The trial or the descendant of it that differs.
    pub run: RunId,
    pub agent: Name,
    pub step: u32,
    pub how: How,
    /// What each did there, cut to 2 KiB.
    pub original: String,
    pub trial: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum How {
    Calls,
    Status,
    OutputJson,
    Files,
    Text,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Side {
    pub status: Status,
    /// Cut to 2 KiB.
    pub output: Option<String>,
    pub steps: u32,
    /// With its descendants. A trial's counts each recorded reply at what it first cost; its `usage` is what it was charged.
    pub cost_usd: Option<f64>,
}

crate::display_as_serialized!(Verdict, How);
