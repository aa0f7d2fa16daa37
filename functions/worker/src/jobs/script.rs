//! Running a script from the top, against the results that the journal already has.

use std::collections::{BTreeMap, BTreeSet};

use oa_domain::limits::MIB;
use oa_domain::tool::ToolOutput;
use oa_engine::{Grants, callable_names};
use oa_journal::{CallId, State};
use oa_ports::sandbox::{PastCall, RunScript, ScriptOutcome};
use serde_json::Value;

use crate::Worker;

/// A replay carries them all, and a function takes 6 MB.
const HISTORY_BYTES: usize = 5 * MIB;
const TRIES: u32 = 3;

pub enum Progress {
    Done(ToolOutput),
    Awaits(Vec<(String, Value)>),
}

impl Worker {
    pub(super) async fn run_script(
        &self,
        state: &State,
        grants: &Grants,
        call: CallId,
        code: String,
    ) -> Progress {
        let (mut rounds, mut bytes) = (BTreeMap::<u32, Vec<_>>::new(), 0);
        let made = state.parts(call).count();
        let stopped = |why: &str| {
            Progress::Done(ToolOutput::error(format!("The script stopped after {made} calls: {why}")))
        };
        for (part, outcome) in state.parts(call).filter_map(|(_, part)| Some((part, part.outcome()?))) {
            let output = match &outcome.stored {
                Some(id) => match self.whole_result(state.run, id).await {
                    Ok(whole) => whole,
                    Err(_) => return stopped("oa could not read one of their results."),
                },
                None => outcome.text.clone(),
            };
            bytes += output.len() + part.arguments.to_string().len();
            if bytes > HISTORY_BYTES {
                return stopped(
                    "their arguments and results come to more than 5 MiB. Do less in one script.",
                );
            }
            let (tool, arguments) = (part.tool.to_string(), Value::clone(&part.arguments));
            rounds.entry(part.round).or_default().push(PastCall {
                tool,
                arguments,
                output,
                is_error: outcome.is_error,
            });
        }
        // A tool that was called and then revoked must still be there for the replay.
        let called = state.parts(call).map(|(_, part)| &*part.tool);
        let tools: BTreeSet<_> = callable_names(grants).chain(called).collect();
        let script = RunScript {
            code,
            tools: tools.into_iter().map(Into::into).collect(),
            seed: state.run.id.0 as u64 ^ (u64::from(call.turn) << 32 | u64::from(call.position)),
            now: state.last_step_at,
            history: rounds.into_values().collect(),
        };
        for _ in 0..TRIES {
            match self.ports.invoker.call(script.clone()).await {
                Ok(ScriptOutcome::Returned { output }) => return Progress::Done(ToolOutput::text(output)),
                Ok(ScriptOutcome::Failed { error }) => return Progress::Done(ToolOutput::error(error)),
                Ok(ScriptOutcome::Awaits { calls }) => {
                    return Progress::Awaits(
                        calls.into_iter().map(|call| (call.tool, call.arguments)).collect(),
                    );
                }
                Err(error) => {
                    tracing::warn!(step = state.steps, %call, %error, "the sandbox could not be run")
                }
            }
        }
        stopped("the sandbox could not run it.")
    }
}
