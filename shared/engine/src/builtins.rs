//! The tools that oa itself provides, as the model sees them.

use oa_domain::model::ToolSpec;
use serde_json::{Value, json};

use crate::{Delegates, Grants};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Builtin {
    LoadSkill,
    Delegate,
    FindAgents,
    WebSearch,
    WebFetch,
    Decide,
    FindTools,
    CallTool,
    ReadResult,
}

impl Builtin {
    const ALL: [Self; 9] = [
        Self::LoadSkill,
        Self::Delegate,
        Self::FindAgents,
        Self::WebSearch,
        Self::WebFetch,
        Self::Decide,
        Self::FindTools,
        Self::CallTool,
        Self::ReadResult,
    ];

    pub fn granted(grants: &Grants) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|builtin| match builtin {
            Self::LoadSkill => !grants.skills.is_empty(),
            Self::Delegate | Self::FindAgents => grants.delegates != Delegates::None,
            Self::WebSearch | Self::WebFetch => grants.web,
            Self::Decide => grants.decide,
            Self::FindTools | Self::CallTool => !grants.tools.is_empty(),
            Self::ReadResult => true,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::LoadSkill => "load_skill",
            Self::Delegate => "delegate",
            Self::FindAgents => "find_agents",
            Self::WebSearch => "web_search",
            Self::WebFetch => "web_fetch",
            Self::Decide => "decide",
            Self::FindTools => "find_tools",
            Self::CallTool => "call_tool",
            Self::ReadResult => "read_result",
        }
    }

    pub fn spec(self) -> ToolSpec {
        let (description, properties, required): (_, _, &[_]) = match self {
            Self::LoadSkill => (
                "Reads a skill's instructions, or one of its files.",
                json!({"name": text("The skill."), "path": text("A file in it. Leave out for its instructions.")}),
                &["name"],
            ),
            Self::Delegate => (
                "Hands a task to another agent and returns its answer. Several in one turn work at the same time.",
                json!({"agent": text("The agent's name."), "task": text("All it needs: it sees nothing else.")}),
                &["agent", "task"],
            ),
            Self::FindAgents => (
                "Finds the agents you can delegate to that best fit a task.",
                json!({"query": text("The task, in a sentence.")}),
                &["query"],
            ),
            Self::WebSearch => (
                "Searches the web.",
                json!({"query": text("What to search for."), "limit": {"type": "integer", "minimum": 1}}),
                &["query"],
            ),
            Self::WebFetch => (
                "Reads a web page's main text as Markdown.",
                json!({"url": text("An http or https URL.")}),
                &["url"],
            ),
            Self::Decide => (
                "Asks a decision model questions about a state, and returns its answers with probabilities.",
                json!({
                    "state": {
                        "description": "What the questions are about.",
                        "anyOf": [{"type": "string"}, {"type": "object"}, {"type": "array", "items": {}}],
                    },
                    "questions": {"type": "array", "items": question()},
                }),
                &["state", "questions"],
            ),
            Self::FindTools => (
                "You have more tools than are listed. Finds those that fit a need, to be used with call_tool.",
                json!({"query": text("What you need to do, or a tool's name.")}),
                &["query"],
            ),
            Self::CallTool => (
                "Calls a tool that find_tools found.",
                json!({"name": text("The tool's name."), "arguments": {"type": "object"}}),
                &["name", "arguments"],
            ),
            Self::ReadResult => (
                "Reads on in a result that was too long to give whole.",
                json!({"id": text("The id at the end of that result."), "offset": {"type": "integer", "minimum": 0}}),
                &["id"],
            ),
        };
        spec(self.name(), description, properties, required)
    }
}

pub fn spec(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    ToolSpec { name: name.into(), description: description.into(), parameters }
}

pub fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

/// One flat object for all three types, because vendors refuse or weaken unions.
fn question() -> Value {
    let option = json!({
        "type": "object",
        "properties": {"key": {"type": "string"}, "description": {"type": "string"}},
        "required": ["key"],
    });
    json!({
        "type": "object",
        "properties": {
            "type": {"type": "string", "enum": ["noul", "choose", "score"],
                "description": "noul: how likely a statement is true. choose: which option. score: which level."},
            "instructions": text("The question."),
            "trueMeans": text("Only for noul."),
            "falseMeans": text("Only for noul."),
            "options": {"type": "array", "items": option, "description": "Only for choose."},
            "levels": {"type": "array", "items": {"type": "string"}, "description": "Only for score, lowest first."},
        },
        "required": ["type", "instructions"],
    })
}
