//! React over `run_code`: a script makes the calls, and only its result reaches the model.

use oa_domain::model::ToolSpec;
use oa_journal::{Call, CallId};
use serde::Deserialize;
use serde_json::json;

use super::{spec, text};
use crate::{Draft, Job, Step, calls, read_arguments};

const TOOL: &str = "run_code";
const ABOUT: &str = "Runs JavaScript, the body of an async function. You get back only what it returns and what it \
    prints with console.log. `await tools.NAME(arguments)` calls a tool with one object, and gives the parsed \
    value when the result is a JSON object or array, and otherwise its text. A failed call throws. Calls started \
    together, as with Promise.all, run together. There is no network, import or timer, and Date stands still.";

pub struct Code;

#[derive(Deserialize)]
struct Arguments {
    code: String,
}

impl super::Pattern for Code {
    fn guidance(&self) -> &'static str {
        "Use your tools by writing JavaScript for run_code. Do as much as you can in one script, and return only \
         what you need to see."
    }

    /// The tools are described inside `run_code`, since the system prompt is the agent's own.
    fn offer(&self, granted: Vec<ToolSpec>) -> Vec<ToolSpec> {
        let tools: String = granted
            .iter()
            .map(|tool| {
                format!("\n\ntools[{:?}]: {}\nArguments: {}", tool.name, tool.description, tool.parameters)
            })
            .collect();
        vec![spec(TOOL, &format!("{ABOUT}{tools}"), json!({"code": text("The function's body.")}), &["code"])]
    }

    fn makes_results(&self) -> bool {
        true
    }

    fn own_tool(&self) -> Option<&'static str> {
        Some(TOOL)
    }

    fn drive(&self, draft: &mut Draft<'_>, id: CallId, call: &Call) -> Step {
        if !draft.state.parts_have_ended(id) {
            return Ok(());
        }
        match read_arguments(&call.arguments) {
            // Running a script does nothing but ask for calls, so it can always be repeated.
            Ok(Arguments { code }) => calls::intend(draft, id, Job::Script { code }, true),
            Err(reason) => draft.refuse(id, reason),
        }
    }
}
