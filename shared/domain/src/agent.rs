//! Agents, as they are stored and run.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::memory::Memory;
use crate::model::{ModelConfig, ModelName};
use crate::{Bound, Name, Timestamp, display_as_serialized};

mod condition;
mod request;
mod rule;
mod shape;
mod warnings;

pub use condition::Condition;
pub use request::{AgentRequest, ApiGrant, Ask, AskWhen, ServerGrant};
pub use rule::Rule;

/// An agent with its grants, as it is stored and run. Users write an [`AgentRequest`].
///
/// It is part of the stored formats of agents and of journals.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub name: Name,
    pub description: String,
    pub instructions: String,
    pub model: ModelConfig,
    pub pattern: Pattern,
    pub max_steps: u32,
    pub token_budget: u64,
    pub tree_token_budget: Option<u64>,
    pub max_cost_usd: Option<f64>,
    pub retry_seconds: u32,
    pub output_schema: Option<Value>,
    pub parser: bool,
    pub parser_model: Option<ModelConfig>,
    pub steer_continuations: u32,
    pub delegation: Delegation,
    pub delegates: Vec<Name>,
    pub web: bool,
    pub decide: bool,
    pub ask_user: bool,
    pub sleep: bool,
    pub client_tools: bool,
    pub workspace: bool,
    pub speak: bool,
    /// For built-in tools.
    pub ask: Vec<Rule>,
    pub wait_seconds: u32,
    pub mcp_servers: Vec<Grant>,
    pub apis: Vec<Grant>,
    pub memory: Memory,
    pub skills: Vec<Name>,
    pub tool_selection: ToolSelection,
}

impl Definition {
    /// The models that a run of it can call.
    pub fn models(&self) -> impl Iterator<Item = &ModelName> {
        let parser = self.parser_model.iter().filter(|_| self.parser);
        [&self.model].into_iter().chain(parser).map(|model| &model.name)
    }

    pub fn tree_token_budget(&self) -> u64 {
        self.tree_token_budget.unwrap_or(self.token_budget.saturating_mul(5))
    }

    /// How long a run waits for an answer.
    pub fn patience(&self) -> Duration {
        Duration::from_secs(self.wait_seconds.into())
    }

    /// Of its MCP servers and its APIs.
    pub fn server_grants(&self) -> impl Iterator<Item = &Grant> {
        self.mcp_servers.iter().chain(&self.apis)
    }

    pub fn server_grant(&self, server: &Name) -> Option<&Grant> {
        self.server_grants().find(|grant| grant.name.is(server))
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

/// What an agent may call on one MCP server or API.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub name: Name,
    /// None for every tool of the server.
    pub allow: Option<Vec<String>>,
    pub ask: Vec<Rule>,
}

impl Grant {
    pub fn allows(&self, tool: &str) -> bool {
        self.allow.as_ref().is_none_or(|allowed| allowed.iter().any(|name| name == tool))
    }

    /// The tools that `ask` names and the server does not list. They may be there under other names.
    pub fn lost_asks(&self, is_listed: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
        self.ask.iter().filter_map(Rule::named_tool).filter(move |tool| !is_listed(tool))
    }
}

/// One immutable version of an agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub definition: Definition,
    pub bindings: Bindings,
    pub version: u32,
    /// How many agents of the team had this name before it.
    pub generation: u32,
    pub changed_by: String,
    pub changed_at: Timestamp,
}

/// What the names in a definition stood for when it was saved.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bindings {
    /// MCP servers and APIs.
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
        Self {
            definition: definition.into(),
            bindings: Bindings::default(),
            version: 1,
            generation: 0,
            changed_by: "oa".into(),
            changed_at: Timestamp::default(),
        }
    }
}
