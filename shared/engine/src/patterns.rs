//! The loops that an agent can follow.
//!
//! A pattern only chooses the next move. Budgets, steering, approvals and schemas apply to all of
//! them alike. None forces a tool call, so each must get on with a model that ignores its format.

mod code;
mod plan;
mod react;
mod reflection;
mod rewoo;

use oa_domain::agent;
use oa_domain::model::ToolSpec;
use oa_journal::{Call, CallId, Stage, State};
use serde_json::{Value, json};

use crate::{Draft, Step, answer};

/// The defaults are `react`.
pub trait Pattern {
    /// Added to the system prompt.
    fn guidance(&self) -> &'static str {
        ""
    }

    fn first_stage(&self) -> Stage {
        Stage::Work
    }

    /// The tools that the model is shown, given those that the run is granted.
    fn offer(&self, granted: Vec<ToolSpec>) -> Vec<ToolSpec> {
        granted
    }

    /// Whether its own tool can give a long result when the run is granted no other.
    fn makes_results(&self) -> bool {
        false
    }

    /// A turn called no tool.
    fn on_text(&self, draft: &mut Draft<'_>, text: &str) -> Step {
        answer::conclude(draft, text)
    }

    /// A turn called tools. Those that this leaves open then run.
    fn on_calls(&self, _draft: &mut Draft<'_>) -> Step {
        Ok(())
    }

    /// The tool whose calls go to [`Pattern::drive`].
    fn own_tool(&self) -> Option<&'static str> {
        None
    }

    /// Moves a call of its own tool on, as far as the call's parts allow.
    fn drive(&self, _draft: &mut Draft<'_>, _id: CallId, _call: &Call) -> Step {
        Ok(())
    }
}

pub fn of(state: &State) -> &'static dyn Pattern {
    named(state.origin.definition.pattern)
}

pub fn is_a_patterns_tool(name: &str) -> bool {
    agent::Pattern::ALL.into_iter().any(|pattern| named(pattern).own_tool() == Some(name))
}

fn named(pattern: agent::Pattern) -> &'static dyn Pattern {
    match pattern {
        agent::Pattern::React => &react::React,
        agent::Pattern::Plan => &plan::Plan,
        agent::Pattern::Rewoo => &rewoo::Rewoo,
        agent::Pattern::Reflection => &reflection::Reflection,
        agent::Pattern::Code => &code::Code,
    }
}

fn spec(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    ToolSpec { name: name.into(), description: description.into(), parameters }
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}
