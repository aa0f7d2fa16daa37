//! The `code` pattern's scripts, which resume by replay.
//!
//! A script runs from the top, and gets its recorded results batch by batch. With the clock and the
//! random numbers fixed it takes the same path, and arrives at the first batch that has no results
//! yet. There it may be [`Kept`], which saves the next replay and changes nothing else.

mod kept;

use std::borrow::Cow;
use std::cell::Cell;

use oa_domain::limits::{CALLS_OF_A_SCRIPT, CALLS_OF_A_TURN};
use oa_domain::{Problem, number, text};
use oa_ports::sandbox::{PastCall, RunScript, ScriptCall, ScriptOutcome};
use serde_json::json;

pub use self::kept::Kept;
use crate::interpreter::{self, Guest, Halt, Options, Ran, check_nesting};
use crate::limits;

enum Reached {
    End(String),
    Calls(Vec<ScriptCall>),
}

/// Makes the calls that have no results yet, or gives none to stop there.
type Caller<'a> = dyn FnMut(&[ScriptCall]) -> Option<Vec<PastCall>> + 'a;

fn run(script: &RunScript, caller: &mut Caller<'_>) -> ScriptOutcome {
    let options = Options {
        memory: limits::MEMORY,
        time: limits::SCRIPT_TIME,
        printed_bytes: limits::SCRIPT_OUTPUT,
        random: seeded(script.seed),
    };
    let Ran { result, printed } = interpreter::run(options, |guest| replay(guest, script, caller));
    match result {
        Ok(Reached::Calls(calls)) => ScriptOutcome::Awaits { calls },
        Ok(Reached::End(value)) => {
            let output = match (printed.strip_suffix('\n'), value.is_empty()) {
                (None, true) => "The script ended without returning or printing anything.".into(),
                (Some(lines), true) => lines.into(),
                (_, false) => printed + &value,
            };
            ScriptOutcome::Returned { output }
        }
        Err(Halt::Threw { message, at }) => {
            // A missing bracket is noticed at the line that closes our wrapper.
            let last = script.code.lines().count().max(1);
            let line = at.map(|at| format!(" (line {})", last.min(at.line as usize))).unwrap_or_default();
            let message = text::clip(&message, limits::ERROR_MESSAGE);
            ScriptOutcome::Failed { error: format!("{printed}{message}{line}") }
        }
        Err(halt) => ScriptOutcome::Failed { error: format!("{printed}The script was stopped: {halt}.") },
    }
}

fn replay(guest: &Guest<'_>, script: &RunScript, caller: &mut Caller<'_>) -> Result<Reached, Halt> {
    let input = json!({"tools": script.tools, "now": script.now.0});
    let function = format!("(async function () {{ {}\n}})", script.code);
    let end = guest.start(include_str!("js/script.js"), &input, function, false)?;
    let mut history = script.history.iter();
    let mut unanswered: Vec<(u32, ScriptCall)> = Vec::new();
    let mut calls_made = 0;
    loop {
        let value = guest.advance(&end)?;
        let asked = guest.questions()?;
        calls_made += asked.len();
        if calls_made > CALLS_OF_A_SCRIPT {
            return Err(Halt::Unusable(format!(
                "it makes more than the limit of {CALLS_OF_A_SCRIPT} tool calls"
            )));
        }
        unanswered.extend(asked);

        // A call that the script started is made even if it has returned without awaiting it.
        let batch: Vec<_> = unanswered.drain(..unanswered.len().min(CALLS_OF_A_TURN)).collect();
        let results = match history.next() {
            Some(past) => Cow::Borrowed(past),
            None if batch.is_empty() => {
                let value = value.ok_or(Halt::Stuck)?;
                check_size("what it returned", value.len(), limits::SCRIPT_OUTPUT)?;
                return Ok(Reached::End(value));
            }
            None => {
                let calls: Vec<_> = batch.iter().map(|(_, call)| call.clone()).collect();
                check(&calls, &script.tools)?;
                let Some(results) = guest.untimed(|| caller(&calls)) else {
                    return Ok(Reached::Calls(calls));
                };
                Cow::Owned(results)
            }
        };
        if !is_same(&batch, &results) {
            return Err(Halt::Unusable("when it was resumed, it did not repeat its earlier calls".into()));
        }
        for ((question, _), PastCall { output, is_error, .. }) in batch.iter().zip(results.iter()) {
            guest.answer(*question, if *is_error { Err(output) } else { Ok(output) })?;
        }
    }
}

fn is_same(batch: &[(u32, ScriptCall)], past: &[PastCall]) -> bool {
    batch.len() == past.len()
        && batch
            .iter()
            .zip(past)
            .all(|((_, now), then)| now.tool == then.tool && number::equal(&now.arguments, &then.arguments))
}

fn check(calls: &[ScriptCall], tools: &[String]) -> Result<(), Halt> {
    for ScriptCall { tool, arguments } in calls {
        if !tools.contains(tool) || !arguments.is_object() {
            return Err(Halt::Unusable("a call needs a tool of `tools` and one object of arguments".into()));
        }
        check_nesting("a call's argument", arguments)?;
    }
    let bytes = calls.iter().map(|call| call.arguments.to_string().len()).sum();
    check_size("the text of the calls that it awaits together", bytes, limits::REPLY)
}

fn check_size(what: &str, bytes: usize, limit: usize) -> Result<(), Halt> {
    Problem::check_size(what, bytes, limit).map_err(|problem| Halt::Unusable(problem.detail))
}

/// SplitMix64, written out because a script that a new release resumes must draw the same numbers.
fn seeded(seed: u64) -> Box<dyn Fn() -> f64> {
    let state = Cell::new(seed);
    Box::new(move || {
        state.set(state.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mut bits = state.get();
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ bits >> 31) >> 11) as f64 / (1u64 << 53) as f64
    })
}

#[cfg(test)]
mod tests;
