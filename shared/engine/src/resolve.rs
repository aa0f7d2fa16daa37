//! The one grant check: from a tool's name and arguments to what may be done.

use std::sync::Arc;

use oa_domain::decision::DecideRequest;
use oa_domain::text::{clip, nearest};
use oa_domain::{Bound, Name};
use oa_journal::State;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::builtins::Builtin;
use crate::{Delegates, Grants, tidy};

/// A call that a worker makes.
#[derive(Debug, Clone, PartialEq)]
pub enum Job {
    Mcp {
        server: Bound,
        tool: String,
        arguments: Arc<Value>,
    },
    LoadSkill {
        skill: Bound,
        path: Option<String>,
    },
    ReadResult {
        id: String,
        offset: usize,
    },
    WebFetch {
        url: String,
    },
    WebSearch {
        query: String,
        limit: Option<usize>,
    },
    Decide(DecideRequest),
    FindAgents {
        query: String,
        among: Delegates,
    },
    FindTools {
        query: String,
    },
    /// Runs from the top against the results of the call's parts so far.
    Script {
        code: String,
    },
}

pub enum Action {
    Run {
        job: Job,
        repeatable: bool,
    },
    /// Runs only once a person has approved this tool with these arguments.
    Ask {
        job: Job,
        repeatable: bool,
        tool: String,
        arguments: Arc<Value>,
    },
    Delegate {
        agent: Name,
        task: String,
    },
}

/// Every name that a script may call.
pub fn callable_names(grants: &Grants) -> impl Iterator<Item = &str> {
    grants
        .tools
        .keys()
        .map(String::as_str)
        .chain(Builtin::granted(grants).map(|builtin| -> &str { builtin.name() }))
}

/// Whether these grants let the run make this call, once it is approved.
pub fn check_call(state: &State, grants: &Grants, tool: &str, arguments: &Value) -> Result<(), String> {
    tidy::check_arguments(arguments)?;
    resolve(state, grants, tool, &Arc::new(arguments.clone())).map(drop)
}

/// The error is for the model to read.
pub fn resolve(state: &State, grants: &Grants, tool: &str, arguments: &Arc<Value>) -> Result<Action, String> {
    if !arguments.is_object() {
        return Err("The arguments must be a JSON object.".into());
    }
    let Some(builtin) = Builtin::granted(grants).find(|builtin| builtin.name() == tool) else {
        return mcp(grants, tool, arguments);
    };
    let job = match builtin {
        Builtin::Delegate => {
            let Delegate { agent, task } = read(arguments)?;
            return Ok(Action::Delegate { agent, task });
        }
        Builtin::CallTool => {
            let CallTool { name, arguments } = read(arguments)?;
            return mcp(grants, &name, &Arc::new(arguments.unwrap_or_default().into()));
        }
        Builtin::LoadSkill => {
            let LoadSkill { name, path } = read(arguments)?;
            let skill = grants.skills.iter().find(|skill| skill.name.is(&name)).ok_or_else(|| {
                let names: Vec<_> = grants.skills.iter().map(|skill| skill.name.as_str()).collect();
                format!("You have no skill `{}`. You have: {}.", clip(&name, 80), names.join(", "))
            })?;
            Job::LoadSkill { skill: skill.clone(), path: path.filter(|path| !path.is_empty()) }
        }
        Builtin::ReadResult => {
            let ReadResult { id, offset } = read(arguments)?;
            if !state.blobs.contains(&id) {
                return Err(format!("This run has no stored result `{}`.", clip(&id, 80)));
            }
            Job::ReadResult { id, offset: offset.unwrap_or(0) }
        }
        Builtin::WebFetch => Job::WebFetch { url: read::<WebFetch>(arguments)?.url },
        Builtin::WebSearch => {
            read(arguments).map(|Search { query, limit }| Job::WebSearch { query, limit })?
        }
        Builtin::Decide => Job::Decide(read(arguments)?),
        Builtin::FindAgents => {
            Job::FindAgents { query: read::<Search>(arguments)?.query, among: grants.delegates.clone() }
        }
        Builtin::FindTools => Job::FindTools { query: read::<Search>(arguments)?.query },
    };
    // All of these only read.
    Ok(Action::Run { job, repeatable: true })
}

fn mcp(grants: &Grants, name: &str, arguments: &Arc<Value>) -> Result<Action, String> {
    let Some(granted) = grants.tools.get(name) else {
        let hint = nearest(name, callable_names(grants)).map(|near| format!(" The nearest is `{near}`."));
        return Err(format!(
            "Unknown tool: `{}` is not granted to you.{}",
            clip(name, 80),
            hint.unwrap_or_default()
        ));
    };
    granted
        .check(arguments)
        .map_err(|misfit| format!("The arguments do not fit the tool's schema:\n{misfit}"))?;
    let (server, repeatable) = (granted.server.clone(), granted.tool.repeatable);
    let job = Job::Mcp { server, tool: granted.tool.name.clone(), arguments: arguments.clone() };
    Ok(if granted.asks(arguments) {
        Action::Ask { job, repeatable, tool: name.into(), arguments: arguments.clone() }
    } else {
        Action::Run { job, repeatable }
    })
}

pub fn read<'a, T: Deserialize<'a>>(arguments: &'a Value) -> Result<T, String> {
    T::deserialize(arguments).map_err(|error| {
        format!("The arguments do not fit the tool's schema: {}", clip(&error.to_string(), 400))
    })
}

#[derive(Deserialize)]
struct Delegate {
    agent: Name,
    task: String,
}

#[derive(Deserialize)]
struct CallTool {
    name: String,
    arguments: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct LoadSkill {
    name: String,
    path: Option<String>,
}

#[derive(Deserialize)]
struct ReadResult {
    id: String,
    offset: Option<usize>,
}

#[derive(Deserialize)]
struct WebFetch {
    url: String,
}

#[derive(Deserialize)]
struct Search {
    query: String,
    limit: Option<usize>,
}
