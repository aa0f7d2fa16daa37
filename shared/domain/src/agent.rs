//! What a team writes to define an agent.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{ModelChoice, ModelName};
use crate::{Bound, Name, Timestamp, display_as_serialized};

mod check;

/// An agent with its grants. Only `name` and `model` are required.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentRequest {
    pub name: Name,
    /// What the agent is for. Discovery indexes it.
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub instructions: String,
    pub model: ModelChoice,
    #[serde(default)]
    pub pattern: Pattern,
    /// Model turns in the whole run, not counting its children's.
    #[serde(default = "default_max_steps")]
    #[schemars(range(min = 1, max = 1000))]
    pub max_steps: u32,
    /// Input and output tokens of the run's own model calls.
    #[serde(default = "default_token_budget")]
    #[schemars(range(min = 1))]
    pub token_budget: u64,
    /// Tokens of the run and all its descendants. Five times `token_budget` when left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree_token_budget: Option<u64>,
    /// A JSON Schema that the answer must fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// Whether a second model call fits a prose answer to `output_schema`.
    #[serde(default)]
    pub parser: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parser_model: Option<ModelChoice>,
    /// Extra rounds for messages that arrive during the last turn.
    #[serde(default = "default_continuations")]
    pub steer_continuations: u32,
    #[serde(default)]
    pub delegation: Delegation,
    /// The agents that it may delegate to when `delegation` is `listed`.
    #[serde(default)]
    pub delegates: Vec<Name>,
    /// Grants `web_search` and `web_fetch`.
    #[serde(default)]
    pub web: bool,
    /// Grants `decide`.
    #[serde(default)]
    pub decide: bool,
    #[serde(default)]
    pub mcp_servers: Vec<ServerGrant>,
    #[serde(default)]
    pub skills: Vec<Name>,
    #[serde(default)]
    pub tool_selection: ToolSelection,
}

fn default_max_steps() -> u32 {
    25
}

fn default_token_budget() -> u64 {
    1_000_000
}

fn default_continuations() -> u32 {
    1
}

impl AgentRequest {
    /// An agent with every default and no grant.
    pub fn new(name: Name, model: ModelName) -> Self {
        Self {
            name,
            description: String::new(),
            instructions: String::new(),
            model: model.into(),
            pattern: Pattern::default(),
            max_steps: default_max_steps(),
            token_budget: default_token_budget(),
            tree_token_budget: None,
            output_schema: None,
            parser: false,
            parser_model: None,
            steer_continuations: default_continuations(),
            delegation: Delegation::default(),
            delegates: Vec::new(),
            web: false,
            decide: false,
            mcp_servers: Vec::new(),
            skills: Vec::new(),
            tool_selection: ToolSelection::default(),
        }
    }

    pub fn tree_token_budget(&self) -> u64 {
        self.tree_token_budget.unwrap_or(self.token_budget.saturating_mul(5))
    }

    pub fn server_grant(&self, server: &Name) -> Option<&ServerGrant> {
        self.mcp_servers.iter().find(|grant| grant.name.is(server))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    #[default]
    React,
    Plan,
    Rewoo,
    Reflection,
    Code,
}

impl Pattern {
    pub const ALL: [Self; 5] = [Self::React, Self::Plan, Self::Rewoo, Self::Reflection, Self::Code];

    pub fn description(self) -> &'static str {
        match self {
            Self::React => "Calls tools and reads their results until it can answer.",
            Self::Plan => "Writes a plan first, then carries it out as react does.",
            Self::Rewoo => "Plans every tool call at once, runs them without the model, then answers.",
            Self::Reflection => "Drafts an answer, critiques it, and revises until the critique approves.",
            Self::Code => "Writes JavaScript that calls the tools, so that many calls take one turn.",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delegation {
    #[default]
    None,
    Team,
    Listed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolSelection {
    All,
    Graph,
    /// `graph` above 40 granted tools.
    #[default]
    Auto,
}

display_as_serialized!(Pattern, Delegation, ToolSelection);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerGrant {
    pub name: Name,
    /// The granted tools. Every tool of the server when left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow: Option<Vec<String>>,
    /// The granted tools that need a person's approval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ask: Vec<Ask>,
}

impl ServerGrant {
    pub fn allows(&self, tool: &str) -> bool {
        self.allow.as_ref().is_none_or(|allowed| allowed.iter().any(|name| name == tool))
    }
}

/// A tool's name, `*`, or a tool with the arguments for which it asks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a tool's name, `*`, or {tool, when: {ARGUMENT: [values]}}")]
pub enum Ask {
    Always(String),
    When(AskWhen),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskWhen {
    pub tool: String,
    /// Asks when every argument named here has one of its values.
    #[serde(default)]
    pub when: BTreeMap<String, Vec<Value>>,
}

impl Ask {
    pub fn tool(&self) -> &str {
        match self {
            Self::Always(tool) | Self::When(AskWhen { tool, .. }) => tool,
        }
    }

    pub fn covers(&self, tool: &str) -> bool {
        self.tool() == "*" || self.tool() == tool
    }

    /// Whether a call of a covered tool with these arguments needs approval.
    pub fn matches(&self, arguments: &Value) -> bool {
        let Self::When(AskWhen { when, .. }) = self else { return true };
        when.iter().all(|(argument, values)| {
            arguments.get(argument).is_some_and(|given| values.iter().any(|value| reads_as(given, value)))
        })
    }
}

/// Servers coerce `"5"` and `5.0` to `5`, so a rule about one must catch the others.
fn reads_as(given: &Value, listed: &Value) -> bool {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let (given, listed) = (text(given), text(listed));
    given == listed || matches!((given.parse::<f64>(), listed.parse::<f64>()), (Ok(a), Ok(b)) if a == b)
}

/// One immutable version of an agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub definition: AgentRequest,
    pub bindings: Bindings,
    pub version: u32,
    pub changed_by: String,
    pub changed_at: Timestamp,
}

/// What the names in a definition stood for when it was saved.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bindings {
    pub servers: Vec<Bound>,
    pub skills: Vec<Bound>,
    pub delegates: Vec<Bound>,
}

impl Agent {
    /// The built-in agent that routes any task to the team's best agent for it.
    pub fn hub(model: ModelName) -> Self {
        let definition = AgentRequest {
            description: "Finds the team's best agent for a task and hands the task to it.".into(),
            instructions: "You route tasks to this team's agents. Search for one with find_agents, in other \
                words if the first search finds nothing that fits. Give the best one the whole task with \
                delegate: it sees nothing else. Split a task only when its parts need different agents. \
                Answer with what the agents reported. If no agent fits, say so."
                .into(),
            delegation: Delegation::Team,
            ..AgentRequest::new(Name::hub(), model)
        };
        let changed_at = Timestamp::default();
        Self { definition, bindings: Bindings::default(), version: 1, changed_by: "oa".into(), changed_at }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_conditional_ask_catches_a_value_however_it_is_spelt() {
        let ask: Ask = serde_json::from_value(json!({"tool": "pay", "when": {"account": [7]}})).unwrap();
        for account in [json!(7), json!(7.0), json!("7")] {
            assert!(ask.matches(&json!({"account": account})));
        }
        assert!(!ask.matches(&json!({"account": 8})));
        assert!(!ask.matches(&json!({})));
    }
}
