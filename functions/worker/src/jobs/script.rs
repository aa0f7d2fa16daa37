//! Running a script against the results that the journal already has.

use std::collections::{BTreeMap, BTreeSet};

use oa_domain::tool::ToolOutput;
use oa_domain::{RunId, Timestamp};
use oa_engine::{Grants, callable_names};
use oa_journal::{CallId, State};
use oa_ports::sandbox::{PastCall, RunScript, ScriptOutcome};
use serde_json::Value;

use crate::Worker;

const TRIES: u32 = 3;
/// With fewer batches, a replay costs no more than asking whether the script was kept.
const BATCHES_WORTH_SKIPPING: u32 = 3;

pub enum Progress {
    Done(ToolOutput),
    Awaits(Vec<(String, Value)>),
    /// By something other than its own code.
    Stopped(String),
}

impl Worker {
    pub(super) async fn run_script(
        &self,
        state: &State,
        grants: &Grants,
        call: CallId,
        code: String,
        (seeded_by, now): (RunId, Timestamp),
    ) -> Progress {
        let stopped = |why: &str| {
            let made = state.parts(call).count();
            Progress::Stopped(format!("The script stopped after {made} calls: {why}"))
        };
        let batches = state.calls.get(&call).map_or(0, |call| call.round);
        let mut skipped = if batches > BATCHES_WORTH_SKIPPING { batches - 1 } else { 0 };
        for _ in 0..=TRIES {
            let history = match self.history(state, call, skipped).await {
                Ok(history) => history,
                Err(why) => return stopped(why),
            };
            let script = RunScript {
                team: Some(state.run.team),
                id: format!("{}/{call}", state.run.id),
                code: if skipped == 0 { code.clone() } else { String::new() },
                tools: if skipped == 0 { tools(state, grants, call) } else { Vec::new() },
                seed: seeded_by.0 as u64 ^ (u64::from(call.turn) << 32 | u64::from(call.position)),
                now,
                history,
                skipped: skipped as usize,
            };
            match self.ports.invoker.call(script).await {
                Ok(ScriptOutcome::Returned { output }) => return Progress::Done(ToolOutput::text(output)),
                Ok(ScriptOutcome::Failed { error }) => return Progress::Done(ToolOutput::error(error)),
                Ok(ScriptOutcome::Awaits { calls }) => {
                    return Progress::Awaits(
                        calls.into_iter().map(|call| (call.tool, call.arguments)).collect(),
                    );
                }
                Ok(ScriptOutcome::Forgotten) => {}
                Err(error) => {
                    tracing::warn!(step = state.steps, %call, %error, "the sandbox could not be run")
                }
            }
            skipped = 0;
        }
        stopped("the sandbox could not run it.")
    }

    /// The batches after the first `skipped`. The error is for the model to read.
    async fn history(
        &self,
        state: &State,
        call: CallId,
        skipped: u32,
    ) -> Result<Vec<Vec<PastCall>>, &'static str> {
        let parts: Vec<_> =
            state.parts(call).rev().map(|(_, part)| part).take_while(|part| part.round > skipped).collect();
        let (mut batches, mut bytes) = (BTreeMap::<u32, Vec<_>>::new(), 0);
        for (part, outcome) in parts.into_iter().rev().filter_map(|part| Some((part, part.outcome()?))) {
            let output = match outcome.whole() {
                Some(blob) => {
                    let whole = self.toolbox.results.whole(state.run, &blob).await;
                    whole.map_err(|_| "oa could not read one of their results.")?
                }
                None => outcome.text.clone(),
            };
            let (tool, arguments) = (part.tool.to_string(), Value::clone(&part.arguments));
            let past = PastCall { tool, arguments, output, is_error: outcome.is_error };
            bytes += past.size();
            if bytes > PastCall::HISTORY_BYTES {
                return Err("their arguments and results come to more than 5 MiB. Do less in one script.");
            }
            batches.entry(part.round).or_default().push(past);
        }
        Ok(batches.into_values().collect())
    }
}

/// A tool that was called and then revoked must still be there for a replay.
fn tools(state: &State, grants: &Grants, call: CallId) -> Vec<String> {
    let called = state.parts(call).map(|(_, part)| &*part.tool);
    callable_names(state, grants).chain(called).collect::<BTreeSet<_>>().into_iter().map(Into::into).collect()
}
