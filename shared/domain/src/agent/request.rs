//! What a team writes to define an agent. None of it is stored as it is.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Condition, Definition, Delegation, Grant, Pattern, Rule, ToolSelection};
use crate::memory::Memory;
use crate::model::{ModelChoice, ModelName};
use crate::{Name, limits};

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
    /// US dollars for the run and all its descendants. Their models must have prices.
    #[serde(default, deserialize_with = "crate::number::buffered", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<f64>", extend("exclusiveMinimum" = 0))]
    pub max_cost_usd: Option<f64>,
    /// How long a model call is tried again while its vendor is down or limits its rate.
    #[serde(default = "default_retry_seconds")]
    #[schemars(range(max = 86_400))]
    pub retry_seconds: u32,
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
    /// Grants `ask_user`, with which a run waits for a person's answer.
    #[serde(default)]
    pub ask_user: bool,
    /// Grants `sleep`, with which a run waits for up to 30 days.
    #[serde(default)]
    pub sleep: bool,
    /// Lets whoever starts a run give it `tools` that they answer themselves.
    #[serde(default)]
    pub client_tools: bool,
    /// Grants `bash`: a shell with Python, on files that last for the thread or the run.
    #[serde(default)]
    pub workspace: bool,
    /// Grants `speak`, which makes a recording with the team's `speech_model`.
    #[serde(default)]
    pub speak: bool,
    /// The built-in tools that need a person's approval.
    #[serde(default)]
    pub ask: Vec<Ask>,
    /// How long a run waits for an approval, an answer, a client's tool or a server's task.
    #[serde(default = "default_wait_seconds")]
    #[schemars(range(min = 1, max = 2_592_000))]
    pub wait_seconds: u32,
    #[serde(default)]
    pub mcp_servers: Vec<ServerGrant>,
    #[serde(default)]
    pub apis: Vec<ApiGrant>,
    /// Grants `remember`, `recall` and `forget`.
    #[serde(default)]
    pub memory: Memory,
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

fn default_wait_seconds() -> u32 {
    limits::DEFAULT_WAIT.as_secs() as u32
}

fn default_retry_seconds() -> u32 {
    limits::DEFAULT_RETRY.as_secs() as u32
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
            max_cost_usd: None,
            retry_seconds: default_retry_seconds(),
            output_schema: None,
            parser: false,
            parser_model: None,
            steer_continuations: default_continuations(),
            delegation: Delegation::default(),
            delegates: Vec::new(),
            web: false,
            decide: false,
            ask_user: false,
            sleep: false,
            client_tools: false,
            workspace: false,
            speak: false,
            ask: Vec::new(),
            wait_seconds: default_wait_seconds(),
            mcp_servers: Vec::new(),
            apis: Vec::new(),
            memory: Memory::default(),
            skills: Vec::new(),
            tool_selection: ToolSelection::default(),
        }
    }
}

impl From<AgentRequest> for Definition {
    fn from(request: AgentRequest) -> Self {
        Self {
            name: request.name,
            description: request.description,
            instructions: request.instructions,
            model: request.model.into(),
            pattern: request.pattern,
            max_steps: request.max_steps,
            token_budget: request.token_budget,
            tree_token_budget: request.tree_token_budget,
            max_cost_usd: request.max_cost_usd,
            retry_seconds: request.retry_seconds,
            output_schema: request.output_schema,
            parser: request.parser,
            parser_model: request.parser_model.map(Into::into),
            steer_continuations: request.steer_continuations,
            delegation: request.delegation,
            delegates: request.delegates,
            web: request.web,
            decide: request.decide,
            ask_user: request.ask_user,
            sleep: request.sleep,
            client_tools: request.client_tools,
            workspace: request.workspace,
            speak: request.speak,
            ask: request.ask.into_iter().map(Into::into).collect(),
            wait_seconds: request.wait_seconds,
            mcp_servers: request.mcp_servers.into_iter().map(Into::into).collect(),
            apis: request.apis.into_iter().map(Into::into).collect(),
            memory: request.memory,
            skills: request.skills,
            tool_selection: request.tool_selection,
        }
    }
}

impl From<Definition> for AgentRequest {
    fn from(definition: Definition) -> Self {
        Self {
            name: definition.name,
            description: definition.description,
            instructions: definition.instructions,
            model: definition.model.into(),
            pattern: definition.pattern,
            max_steps: definition.max_steps,
            token_budget: definition.token_budget,
            tree_token_budget: definition.tree_token_budget,
            max_cost_usd: definition.max_cost_usd,
            retry_seconds: definition.retry_seconds,
            output_schema: definition.output_schema,
            parser: definition.parser,
            parser_model: definition.parser_model.map(Into::into),
            steer_continuations: definition.steer_continuations,
            delegation: definition.delegation,
            delegates: definition.delegates,
            web: definition.web,
            decide: definition.decide,
            ask_user: definition.ask_user,
            sleep: definition.sleep,
            client_tools: definition.client_tools,
            workspace: definition.workspace,
            speak: definition.speak,
            ask: definition.ask.into_iter().map(Into::into).collect(),
            wait_seconds: definition.wait_seconds,
            mcp_servers: definition.mcp_servers.into_iter().map(Into::into).collect(),
            apis: definition.apis.into_iter().map(Into::into).collect(),
            memory: definition.memory,
            skills: definition.skills,
            tool_selection: definition.tool_selection,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerGrant {
    pub name: Name,
    /// The granted tools. Every tool of the server when left out.
    #[serde(default, deserialize_with = "allowed_tools", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Vec<String>")]
    pub allow: Option<Vec<String>>,
    /// The granted tools that need a person's approval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ask: Vec<Ask>,
}

/// A list whose last entry was commented out is null in YAML, and must not read as left out.
fn allowed_tools<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    let ambiguous =
        "has nothing after it; write `allow: []` to grant no tool, or leave `allow` out to grant every tool";
    Option::deserialize(deserializer)?.map(Some).ok_or_else(|| de::Error::custom(ambiguous))
}

impl From<ServerGrant> for Grant {
    fn from(ServerGrant { name, allow, ask }: ServerGrant) -> Self {
        Self { name, allow, ask: ask.into_iter().map(Into::into).collect() }
    }
}

impl From<Grant> for ServerGrant {
    fn from(Grant { name, allow, ask }: Grant) -> Self {
        Self { name, allow, ask: ask.into_iter().map(Into::into).collect() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApiGrant {
    pub name: Name,
    /// The granted operations, or `["*"]` for all. It is required, since an API has hundreds that change things.
    pub allow: Vec<String>,
    /// The granted operations that need a person's approval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ask: Vec<Ask>,
}

impl From<ApiGrant> for Grant {
    fn from(ApiGrant { name, allow, ask }: ApiGrant) -> Self {
        ServerGrant { name, allow: Some(allow).filter(|allow| *allow != ["*"]), ask }.into()
    }
}

impl From<Grant> for ApiGrant {
    fn from(grant: Grant) -> Self {
        let ServerGrant { name, allow, ask } = grant.into();
        Self { name, allow: allow.unwrap_or_else(|| vec!["*".into()]), ask }
    }
}

/// A tool's name, `*`, or a tool with the arguments for which it asks.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Ask {
    Always(String),
    When(AskWhen),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskWhen {
    pub tool: String,
    /// By argument, or by dotted path into one. A call asks unless one of these is sure not to hold.
    #[serde(default)]
    pub when: BTreeMap<String, Condition>,
}

impl From<Ask> for Rule {
    fn from(ask: Ask) -> Self {
        match ask {
            Ask::Always(tool) => Self { tool, when: BTreeMap::new() },
            Ask::When(AskWhen { tool, when }) => Self { tool, when },
        }
    }
}

impl From<Rule> for Ask {
    fn from(Rule { tool, when }: Rule) -> Self {
        if when.is_empty() { Self::Always(tool) } else { Self::When(AskWhen { tool, when }) }
    }
}

// Not `untagged`, which would hide what is wrong inside a rule.
impl<'de> Deserialize<'de> for Ask {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AskVisitor)
    }
}

struct AskVisitor;

impl<'de> de::Visitor<'de> for AskVisitor {
    type Value = Ask;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a tool's name, `*`, or {tool, when: {ARGUMENT: [values]}}")
    }

    fn visit_str<E: de::Error>(self, tool: &str) -> Result<Ask, E> {
        Ok(Ask::Always(tool.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Ask, A::Error> {
        AskWhen::deserialize(MapAccessDeserializer::new(map)).map(Ask::When)
    }
}
