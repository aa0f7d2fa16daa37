//! What the engine knows of a built-in tool. The tools themselves are in `oa-tools`.

use oa_domain::agent::Definition;
use oa_domain::model::ToolSpec;
use oa_domain::text::clip;
use oa_domain::{Name, Timestamp};
use oa_journal::Subject;
use serde::Deserialize;
use serde_json::Value;

use crate::Grants;

pub struct Builtin {
    pub name: &'static str,
    pub offer: Offer,
    pub reach: Reach,
    /// It works on the run's files, so its calls go one at a time, in order.
    pub is_a_command: bool,
    pub spec: fn() -> ToolSpec,
    /// Asked of the run's own version of its agent, and of the current one.
    pub is_granted: fn(&Definition, &Grants) -> bool,
    /// The error is for the model to read.
    pub effect: fn(&Value, &Scene<'_>) -> Result<Effect, String>,
}

/// How far a call of a tool goes, which decides whether a trial may make it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// It reads the team's definitions, and changes only its own run.
    Inside,
    /// It asks a model, and changes nothing.
    Model,
    Outside,
}

/// When a granted tool is listed for the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Offer {
    Always,
    /// When the run has more tools than it is shown.
    WhenSearching,
    /// When the run can have a long result. A script is not needed to reach it.
    WithResults,
}

/// What a tool may consult to say what a call of it does.
pub struct Scene<'a> {
    pub agent: &'a Definition,
    pub grants: &'a Grants,
    pub now: Timestamp,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// A worker makes it, and makes it again after a crash.
    Reads,
    /// It writes, and making it again after a crash changes nothing more.
    Idempotent,
    /// A worker makes it at most once.
    Writes,
    Waits {
        subject: Subject,
        expires_at: Timestamp,
    },
    Delegates {
        agent: Name,
        task: String,
        /// The paths of those that it is given.
        files: Option<Vec<String>>,
    },
    /// It stands for a call of this tool of a server.
    Forwards {
        tool: String,
        arguments: Value,
    },
}

/// The error is for the model to read.
pub fn read_arguments<'a, T: Deserialize<'a>>(arguments: &'a Value) -> Result<T, String> {
    T::deserialize(arguments).map_err(|error| {
        format!("The arguments do not fit the tool's schema: {}", clip(&error.to_string(), 400))
    })
}
