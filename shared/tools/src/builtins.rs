//! The tools that oa itself provides, in the order in which a model is shown them.

use oa_domain::Problem;
use oa_domain::agent::Definition;
use oa_domain::text::{clip, remedy};
use oa_domain::tool::ToolOutput;
use oa_engine::{Builtin, read_arguments};
use oa_journal::Outcome;
use oa_store::StoreError;
use serde_json::Value;

use crate::builtin::{Tool, declare};
use crate::{Context, Done};

/// Two tables, so that a function which only checks calls links none of the code that makes them.
macro_rules! builtins {
    ($($file:ident :: $tool:ident,)+) => {
        $(mod $file;)+

        pub static BUILTINS: &[Builtin] = &[$(declare::<$file::$tool>()),+];

        pub async fn call(name: &str, arguments: &Value, context: &Context<'_>) -> Result<Done, StoreError> {
            let refusal = match name {
                $($file::$tool::NAME => match read_arguments::<$file::$tool>(arguments) {
                    Ok(tool) => return tool.call(context).await,
                    Err(misfit) => misfit,
                },)+
                _ => format!("There is no tool `{name}`."),
            };
            Ok(ToolOutput::error(refusal).into())
        }

        pub async fn would_give(name: &str, arguments: &Value, recorded: &Outcome, context: &Context<'_>) -> Result<bool, StoreError> {
            match name {
                $($file::$tool::NAME => match read_arguments::<$file::$tool>(arguments) {
                    Ok(tool) => tool.would_give(recorded, context).await,
                    Err(_) => Ok(false),
                },)+
                _ => Ok(false),
            }
        }
    };
}

builtins! {
    load_skill::LoadSkill,
    delegate::Delegate,
    find_agents::FindAgents,
    web_search::WebSearch,
    web_fetch::WebFetch,
    bash::Bash,
    speak::Speak,
    decide::Decide,
    ask_user::AskUser,
    sleep::Sleep,
    remember::Remember,
    recall::Recall,
    forget::Forget,
    find_tools::FindTools,
    call_tool::CallTool,
    read_result::ReadResult,
}

pub use find_tools::tools_basis;

/// Refuses a rule in an agent's own `ask` that could never hold, since its calls would go unasked.
pub fn check_rules(agent: &Definition) -> Result<(), Problem> {
    for rule in &agent.ask {
        let covered: Vec<_> = BUILTINS.iter().filter(|tool| rule.covers(tool.name)).collect();
        let obstacles: Option<Vec<_>> =
            covered.iter().map(|tool| rule.obstacle(&(tool.spec)().parameters)).collect();
        let tool = clip(&rule.tool, 80);
        match obstacles.as_deref() {
            None => {}
            Some([obstacle, ..]) => {
                return Err(Problem::invalid(format!(
                    "ask: the rule for `{tool}` can never be met: {obstacle}"
                )));
            }
            Some([]) => {
                let remedy = remedy(&tool, BUILTINS.iter().map(|tool| tool.name));
                return Err(Problem::invalid(format!(
                    "ask: `{tool}` is not a built-in tool (a server's go in the `ask` of its grant); {remedy}"
                )));
            }
        }
    }
    Ok(())
}

/// What each tool's file uses.
mod prelude {
    pub use oa_domain::agent::Definition;
    pub use oa_domain::tool::ToolOutput;
    pub use oa_engine::{Effect, Grants, Offer, Reach, Scene};
    pub use oa_journal::Outcome;
    pub use oa_store::StoreError;
    pub use schemars::JsonSchema;
    pub use serde::Deserialize;

    pub(crate) use crate::builtin::Tool;
    pub use crate::{Context, Done};
}

#[cfg(test)]
mod tests {
    use oa_schema::Schema;
    use serde_json::json;

    use super::*;

    #[test]
    fn every_tool_has_a_description_and_a_schema_that_vendors_take() {
        for spec in BUILTINS.iter().map(|tool| (tool.spec)()) {
            let text = spec.parameters.to_string();
            assert!(!spec.description.is_empty() && spec.parameters["type"] == "object", "{}", spec.name);
            assert!(
                ["null", "$ref", "format"].iter().all(|word| !text.contains(&format!("\"{word}\""))),
                "{text}"
            );
            assert!(Schema::compile(&spec.parameters).is_ok(), "{text}");
        }
    }

    #[test]
    fn a_schema_says_what_the_type_does() {
        let spec = (declare::<load_skill::LoadSkill>().spec)();
        let path = json!({"type": "string", "description": "A file in it. Leave out for its instructions."});
        assert_eq!(
            (&spec.parameters["required"], &spec.parameters["properties"]["path"]),
            (&json!(["name"]), &path)
        );
    }
}
