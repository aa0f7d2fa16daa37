//! Loads a plugin, and calls one of its handlers.

use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use oa_domain::model::{Failure, FailureKind};
use oa_domain::{Problem, text};
use oa_ports::sandbox::{HandlerOutcome, PluginHandler, RunHandler};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use crate::fetch::{Fetch, Fetched, Fetcher};
use crate::interpreter::{self, Guest, Halt, Options, Ran, check_nesting};
use crate::limits;
use crate::program::Program;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    Fetch(Fetch),
    /// Milliseconds.
    Sleep(u64),
}

/// What a plugin's top-level code has set.
#[derive(Deserialize)]
pub struct Declared {
    pub manifest: Value,
    /// The names in `modelProvider`, each with whether it is a function.
    pub members: Vec<(String, bool)>,
}

/// Runs the top-level code, with no settings and no network.
pub fn declarations(program: &Program) -> Result<Declared, Halt> {
    let input =
        json!({"settings": {}, "secrets": {}, "models": [], "handlers": PluginHandler::ALL, "call": null});
    let json = execute(program, &input, None, limits::PUBLISH_TIME, limits::MEMORY).result?;
    serde_json::from_str(&json).map_err(|error| Halt::Unusable(format!("its manifest is unusable: {error}")))
}

/// Blocks its thread, which must be inside a Tokio runtime that another thread drives.
pub fn run(net: &oa_net::Client, call: &RunHandler) -> HandlerOutcome {
    let RunHandler { handler, request, settings, secrets, models, .. } = call;
    let Ok(program) = serde_json::from_str::<Program>(&call.code) else {
        let failure = FailureKind::RequestRejected.because("the plugin's code is damaged: publish it again");
        return HandlerOutcome { reply: Err(failure), printed: String::new() };
    };
    let input = json!({
        "settings": settings,
        "secrets": secrets,
        "models": models,
        "call": {"handler": handler, "request": request},
    });
    let (memory, reply_bytes) = match handler {
        PluginHandler::Transcribe | PluginHandler::Speak => (limits::SPEECH_MEMORY, limits::SPEECH_REPLY),
        _ => (limits::MEMORY, limits::REPLY),
    };
    let fetcher = Fetcher::new(net, &call.egress, call.fetch_timeout);
    let Ran { result, printed } = execute(&program, &input, Some(&fetcher), call.timeout, memory);

    let scrub = |text: &str| oa_net::scrub(text, secrets.values().map(String::as_str));
    let reply = match result {
        Ok(json) => read_reply(&json, reply_bytes),
        Err(halt) => {
            let cause = program.explain(&halt);
            let failure =
                FailureKind::Unavailable.because(format!("the plugin's `{handler}` failed: {cause}"));
            // Running out of time is mostly waiting for its vendor.
            Err(Failure { may_be_lasting: !matches!(halt, Halt::Time(_)), ..failure })
        }
    };
    let reply = reply.map_err(|failure| Failure {
        message: text::clip(&scrub(&failure.message), limits::ERROR_MESSAGE).into(),
        was_accepted: fetcher.was_accepted(),
        ..failure
    });
    HandlerOutcome { reply, printed: scrub(&printed) }
}

fn execute(
    program: &Program,
    input: &Value,
    fetcher: Option<&Fetcher>,
    time: Duration,
    memory: usize,
) -> Ran<String> {
    let options =
        Options { time, memory, printed_bytes: limits::PLUGIN_PRINTED, random: Box::new(rand::random) };
    interpreter::run(options, |guest| {
        let driver = include_str!("js/plugin.js");
        let end = guest.start(driver, input, program.javascript.clone(), program.is_module)?;
        let mut waits = FuturesUnordered::new();
        loop {
            if let Some(json) = guest.advance(&end)? {
                return Ok(json);
            }
            let questions = guest.questions()?.into_iter();
            waits.extend(
                questions.map(|(number, question)| wait(question, fetcher).map(move |a| (number, a))),
            );
            let (number, answer) = next(guest, &mut waits)?;
            guest.answer(number, answer.as_ref().map_err(String::as_str))?;
        }
    })
}

async fn wait(question: Question, fetcher: Option<&Fetcher<'_>>) -> Result<Option<Fetched>, String> {
    match (question, fetcher) {
        (Question::Fetch(fetch), Some(fetcher)) => fetcher.fetch(fetch).await.map(Some),
        (Question::Fetch(_), None) => Err("host.fetch works only inside a handler".into()),
        (Question::Sleep(milliseconds), _) => {
            tokio::time::sleep(Duration::from_millis(milliseconds)).await;
            Ok(None)
        }
    }
}

fn next<F: Future>(guest: &Guest<'_>, waits: &mut FuturesUnordered<F>) -> Result<F::Output, Halt> {
    let in_time = async { tokio::time::timeout_at(guest.deadline().into(), waits.next()).await };
    Handle::current().block_on(in_time).map_err(|_| guest.out_of_time())?.ok_or(Halt::Stuck)
}

/// What `tools.fail` makes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fail {
    kind: FailureKind,
    message: String,
    retry_after_ms: Option<f64>,
    context_overflow: Option<bool>,
}

fn read_reply(json: &str, most_bytes: usize) -> Result<Value, Failure> {
    let rejected = |cause: String| FailureKind::RequestRejected.because(cause);
    let what = "the plugin's reply";
    Problem::check_size(what, json.len(), most_bytes).map_err(|problem| rejected(problem.detail))?;
    let reply: Value = serde_json::from_str(json).map_err(|error| rejected(format!("{what}: {error}")))?;
    check_nesting(what, &reply).map_err(|halt| rejected(halt.to_string()))?;
    if reply["failure"] != true {
        return Ok(reply);
    }
    let fail = Fail::deserialize(&reply).map_err(|error| rejected(format!("tools.fail: {error}")))?;
    Err(Failure {
        retry_after_ms: fail.retry_after_ms.map(|milliseconds| milliseconds as u64),
        context_overflow: fail.kind == FailureKind::RequestRejected && fail.context_overflow == Some(true),
        ..fail.kind.because(fail.message)
    })
}

#[cfg(test)]
mod tests;
