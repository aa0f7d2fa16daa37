//! Writing a run as a case.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use oa_domain::RunId;
use oa_domain::replay::{GivenResult, has_fields};
use oa_domain::run::{EarlierMessage, Run};
use oa_domain::thread::Speaker;
use serde_json::{Map, Value, json};

use super::case::{Case, FOLDER};
use super::events_of_tree;
use super::expect::{Expect, needed_approval};
use super::secrets::{blanked, blanked_result, blanked_strings, blanked_text, is_secret};
use crate::client::Api;
use crate::error::{Error, Result};
use crate::output::{elements, text, yaml};
use crate::terminal;

/// Gives the file.
pub async fn save(team: &Api, id: RunId, root: &Path, name: &str) -> Result<PathBuf> {
    let route = team.at("runs").at(id);
    let reply = route.get().await?;
    let run: Run = serde_json::from_value(reply.clone())?;
    if !run.status.is_finished() {
        return Err(Error::invalid(format!("the run is still {}", run.status)));
    }
    let folder = root.join(FOLDER);
    let path = folder.join(format!("{name}.yaml"));
    if path.exists() {
        return Err(Error::invalid("it is there already; choose another --name").about(path.display()));
    }
    let events = events_of_tree(team, &reply).await?;
    let start = route.at("start").get().await?;
    let original = match run.trial_of {
        Some(original) => team.at("runs").at(original).get().await?,
        None => reply,
    };
    let history = match original["thread"].is_string() {
        true => said_before(&route.at("requests").at(1).get().await?, &run.input),
        false => given_by_caller(&start)?,
    };
    warn_of_what_is_left_out(&events);
    let tools = Vec::from_iter(events.iter().flat_map(|events| results(events)));
    let expect = Expect {
        status: Some(run.status).filter(|_| run.error.is_some()),
        output_json: run.output_json.clone().map(blanked),
        calls: expected_calls(&events, &tools),
        ..Expect::default()
    };

    if expect.calls.is_empty() && expect.output_json.is_none() {
        terminal::warn(
            "the run made no call, so the case expects only how it ends; add `contains` or `judge` to its `expect`",
        );
    }

    let (mut attachments, mut files) = (Vec::new(), Vec::new());
    for (attached, number) in elements(&start["attachments"]).iter().zip(1..) {
        let file_name = oa_domain::files::name_in(&text(&attached["name"])).unwrap_or_else(|| "file".into());
        let file = Path::new(name).join(number.to_string()).join(file_name);
        files.push((
            folder.join(&file),
            team.at("files").at(text(&attached["sha256"])).with("run", id).download().await?,
        ));
        attachments.push(file);
    }
    let case = Case {
        name: name.into(),
        agent: run.agent.clone(),
        // Its memory is granted only to a user's run, and whose it was is nobody's business here.
        user: run.user.as_ref().and_then(|_| "user".parse().ok()),
        history: history.into_iter().map(without_secrets).collect(),
        input: blanked_text(&run.input),
        attachments,
        client_tools: serde_json::from_value(start["tools"].clone())?,
        options: serde_json::from_value(blanked_strings(start["options"].clone()))?,
        tools,
        repeat: None,
        expect,
    };
    files.push((path.clone(), yaml(&serde_json::to_value(case)?)?.into_bytes()));
    for (file, bytes) in files {
        let written = file
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::File::create_new(&file)?.write_all(&bytes));
        written.map_err(Error::io(&file))?;
    }
    Ok(path)
}

/// Each outside call as often as it was made, and each agent that was delegated to.
fn expected_calls(events: &[Vec<Value>], given: &[GivenResult]) -> Vec<Value> {
    let mut expected = Vec::new();
    for GivenResult { tool, arguments, .. } in given.iter().filter(|it| it.tool != "ask_user") {
        let fits = |call: &&Value| {
            call["type"] == "tool_call" && call["tool"] == **tool && has_fields(&call["arguments"], arguments)
        };
        let made = Vec::from_iter(
            events.iter().flat_map(|own| own.iter().filter(fits).map(|call| needed_approval(own, call))),
        );
        let mut call = json!({"tool": tool, "arguments": arguments, "times": made.len()});
        if made.iter().all(|was_approved| *was_approved) {
            call["approval"] = true.into();
        }
        expected.push(call);
    }
    let delegated = events.iter().flatten().filter(|event| event["type"] == "delegated");
    expected
        .extend(delegated.map(|event| json!({"tool": "delegate", "arguments": {"agent": event["agent"]}})));
    let mut seen = HashSet::new();
    expected.retain(|call| seen.insert(call.to_string()));
    expected
}

/// Of the calls that went outside oa.
fn results(events: &[Value]) -> Vec<GivenResult> {
    let of = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    let is_inside = |tool: &str| {
        let builtin = oa_tools::BUILTINS.iter().find(|it| it.name == tool);
        oa_engine::is_a_patterns_tool(tool)
            || ["delegate", "sleep"].contains(&tool)
            || builtin.is_some_and(|it| it.reach != oa_engine::Reach::Outside)
    };
    let given = of("tool_call").filter(|call| !is_inside(&text(&call["tool"]))).filter_map(|call| {
        let result = of("tool_result").find(|result| result["call"] == call["call"])?;
        let (tool, output) = (text(&call["tool"]), text(&result["output"]));
        let mut arguments: Map<_, _> = call["arguments"].as_object().cloned().unwrap_or_default();
        // A model never words a question the same way twice.
        arguments
            .retain(|name, value| tool != "ask_user" && !is_secret(name) && blanked(value.clone()) == *value);
        Some(GivenResult {
            tool,
            arguments,
            result: blanked_result(&output),
            is_error: result["is_error"] == true,
        })
    });
    given.collect()
}

/// What was said before the run's own input, without the calls that were made meanwhile.
fn said_before(request: &Value, input: &str) -> Vec<EarlierMessage> {
    let messages = elements(&request["messages"]);
    let own = messages.iter().rposition(|it| it["role"] == "user" && text(&it["text"]).starts_with(input));
    let said =
        messages.iter().take(own.unwrap_or_default()).filter(|it| it["role"] != "tool" && it["text"] != "");
    let role = |message: &Value| if message["role"] == "user" { Speaker::User } else { Speaker::Assistant };
    said.map(|it| message(role(it), &it["text"])).collect()
}

/// A model reads a client's system messages as a user's first words.
fn given_by_caller(start: &Value) -> Result<Vec<EarlierMessage>> {
    let history: Vec<EarlierMessage> = serde_json::from_value(start["history"].clone())?;
    Ok(elements(&start["system_messages"])
        .iter()
        .map(|it| message(Speaker::User, it))
        .chain(history)
        .collect())
}

fn message(role: Speaker, words: &Value) -> EarlierMessage {
    EarlierMessage { role, text: text(words), calls: Vec::new() }
}

fn without_secrets(mut message: EarlierMessage) -> EarlierMessage {
    message.text = blanked_text(&message.text);
    for call in &mut message.calls {
        call.arguments = blanked(call.arguments.clone().into()).as_object().cloned().unwrap_or_default();
        call.result = text(&blanked_result(&call.result));
    }
    message
}

fn warn_of_what_is_left_out(events: &[Vec<Value>]) {
    if events.iter().flatten().any(|event| event["type"] == "message") {
        terminal::warn("the run was sent messages as it worked, and a case has none");
    }
    if events.iter().flatten().any(|event| text(&event["output"]).contains("To read on, call read_result")) {
        terminal::warn("of a result over 32 KiB, the case has only the start");
    }
}
