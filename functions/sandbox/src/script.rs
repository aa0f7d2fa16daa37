//! The `code` pattern's scripts, which resume by replay.
//!
//! Nothing is kept between calls. A script runs from the top each time, and gets its recorded
//! results batch by batch. With the clock and the random numbers fixed it takes the same path, and
//! arrives at the first batch that has no results yet.

use std::cell::Cell;

use oa_domain::limits::{CALLS_OF_A_SCRIPT, CALLS_OF_A_TURN};
use oa_domain::{Problem, number, text};
use oa_ports::sandbox::{PastCall, RunScript, ScriptCall, ScriptOutcome};
use serde_json::json;

use crate::interpreter::{self, Guest, Halt, Options, Ran, check_nesting};
use crate::limits;

enum Reached {
    End(String),
    Calls(Vec<ScriptCall>),
}

/// Blocks for as long as the script computes.
pub fn run(script: &RunScript) -> ScriptOutcome {
    let options = Options {
        time: limits::SCRIPT_TIME,
        printed_bytes: limits::SCRIPT_OUTPUT,
        random: seeded(script.seed),
    };
    let Ran { result, printed } = interpreter::run(options, |guest| replay(guest, script));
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

fn replay(guest: &Guest<'_>, script: &RunScript) -> Result<Reached, Halt> {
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
        match history.next() {
            Some(past) if is_same(&batch, past) => {
                for ((question, _), PastCall { output, is_error, .. }) in batch.iter().zip(past) {
                    guest.answer(*question, if *is_error { Err(output) } else { Ok(output) })?;
                }
            }
            Some(_) => {
                return Err(Halt::Unusable(
                    "when it was resumed, it did not repeat its earlier calls".into(),
                ));
            }
            None if batch.is_empty() => {
                let value = value.ok_or(Halt::Stuck)?;
                check_size("what it returned", value.len(), limits::SCRIPT_OUTPUT)?;
                return Ok(Reached::End(value));
            }
            None => return checked(batch.into_iter().map(|(_, call)| call).collect(), &script.tools),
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

fn checked(calls: Vec<ScriptCall>, tools: &[String]) -> Result<Reached, Halt> {
    for ScriptCall { tool, arguments } in &calls {
        if !tools.contains(tool) || !arguments.is_object() {
            return Err(Halt::Unusable("a call needs a tool of `tools` and one object of arguments".into()));
        }
        check_nesting("a call's argument", arguments)?;
    }
    let bytes = calls.iter().map(|call| call.arguments.to_string().len()).sum();
    check_size("the text of the calls that it awaits together", bytes, limits::REPLY)?;
    Ok(Reached::Calls(calls))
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
