//! The one check of grants and approval rules: from a tool's name and arguments to what may be done.

use std::sync::Arc;

use oa_domain::model::ToolSpec;
use oa_domain::text::{clip, nearest};
use oa_domain::{Bound, Name, Timestamp};
use oa_journal::{Resumption, State, Subject};
use oa_schema::{Misfit, Schema};
use serde_json::Value;

use crate::{Effect, Grants, Scene, tidy};

/// What a worker does for a call.
#[derive(Debug, Clone, PartialEq)]
pub enum Job {
    Source {
        server: Bound,
        tool: String,
        arguments: Arc<Value>,
        resumption: Option<Resumption>,
    },
    Builtin {
        name: &'static str,
        arguments: Arc<Value>,
    },
    /// Runs against the results of the call's parts so far.
    Script {
        code: String,
    },
    /// Stores an answer that is too long to give the model whole.
    Keep {
        text: String,
        is_error: bool,
    },
}

pub enum Action {
    Run { job: Job, repeatable: bool },
    Wait { subject: Subject, expires_at: Timestamp },
    Delegate { agent: Name, task: String, files: Option<Vec<String>> },
}

pub struct Permit {
    pub action: Action,
    /// What a person must approve first.
    pub approval: Option<Subject>,
    /// It must find the files as the commands before it leave them.
    pub uses_files: bool,
}

/// Every name that a script may call.
pub fn callable_names<'a>(state: &'a State, grants: &'a Grants) -> impl Iterator<Item = &'a str> {
    let builtins = grants.builtins.iter().map(|granted| granted.tool.name);
    let of_the_client = client_tools(state, grants).map(|tool| tool.name.as_str());
    grants.tools.keys().map(String::as_str).chain(builtins).chain(of_the_client)
}

pub fn client_tools<'a>(state: &'a State, grants: &'a Grants) -> impl Iterator<Item = &'a ToolSpec> {
    state.origin.tools.iter().filter(|tool| grants.client_tools && !grants.tools.contains_key(&tool.name))
}

/// Whether these grants let the run make this call, once it is approved.
pub fn check_call(
    state: &State,
    grants: &Grants,
    now: Timestamp,
    tool: &str,
    arguments: &Value,
) -> Result<(), String> {
    tidy::check_arguments(arguments)?;
    resolve(state, grants, now, tool, &Arc::new(arguments.clone())).map(drop)
}

/// The error is for the model to read.
pub fn resolve(
    state: &State,
    grants: &Grants,
    now: Timestamp,
    tool: &str,
    arguments: &Arc<Value>,
) -> Result<Permit, String> {
    if !arguments.is_object() {
        return Err("The arguments must be a JSON object.".into());
    }
    let agent = &state.origin.definition;
    let Some(builtin) = grants.builtins.iter().find(|granted| granted.tool.name == tool) else {
        let Some(spec) = client_tools(state, grants).find(|spec| spec.name == tool) else {
            return of_a_server(state, grants, tool, arguments);
        };
        Schema::compile(&spec.parameters).map_or(Ok(()), |schema| schema.check(arguments)).map_err(misfit)?;
        let subject = Subject::ClientTool { tool: tool.into(), arguments: Value::clone(arguments) };
        return Ok(Permit {
            action: Action::Wait { subject, expires_at: now + agent.patience() },
            approval: None,
            uses_files: false,
        });
    };
    let approval = builtin.asks(arguments).then(|| approval_of(tool, arguments));
    let job = Job::Builtin { name: builtin.tool.name, arguments: arguments.clone() };
    let action = match (builtin.tool.effect)(arguments, &Scene { agent, grants, now })? {
        Effect::Reads | Effect::Idempotent => Action::Run { job, repeatable: true },
        Effect::Writes => Action::Run { job, repeatable: false },
        Effect::Waits { subject, expires_at } => Action::Wait { subject, expires_at },
        Effect::Delegates { agent, task, files } => Action::Delegate { agent, task, files },
        Effect::Forwards { tool, arguments } => {
            let inner = of_a_server(state, grants, &tool, &Arc::new(arguments))?;
            return Ok(Permit { approval: inner.approval.or(approval), ..inner });
        }
    };
    let uses_files = builtin.tool.is_a_command || matches!(action, Action::Delegate { files: Some(_), .. });
    Ok(Permit { action, approval, uses_files })
}

fn of_a_server(state: &State, grants: &Grants, name: &str, arguments: &Arc<Value>) -> Result<Permit, String> {
    let Some(granted) = grants.tools.get(name) else {
        let hint =
            nearest(name, callable_names(state, grants)).map(|near| format!(" The nearest is `{near}`."));
        return Err(format!(
            "Unknown tool: `{}` is not granted to you.{}",
            clip(name, 80),
            hint.unwrap_or_default()
        ));
    };
    let arguments = &granted.fit(arguments).map_err(misfit)?;
    let job = Job::Source {
        server: granted.server.clone(),
        tool: granted.tool.name.clone(),
        arguments: arguments.clone(),
        resumption: None,
    };
    Ok(Permit {
        action: Action::Run { job, repeatable: granted.tool.repeatable },
        approval: granted.asks(arguments).then(|| approval_of(name, arguments)),
        uses_files: false,
    })
}

fn approval_of(tool: &str, arguments: &Value) -> Subject {
    Subject::Approval { tool: tool.into(), arguments: arguments.clone() }
}

fn misfit(misfit: Misfit) -> String {
    format!("The arguments do not fit the tool's schema:\n{misfit}")
}
