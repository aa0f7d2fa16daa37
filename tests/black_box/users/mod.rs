//! End users: who they are, what they see, the tools that act for them, their notes, and their erasure.

mod apis;
mod audit;
mod authority;
mod credentials;
mod disk;
mod erasure;
mod identity;
mod issuer;
mod limits;
mod memory;
mod oauth;
mod refresh;
mod routes;
mod view;

use crate::support::*;

/// Makes the calls that the last user message lists as `[[tool, arguments], ...]`, and then answers with
/// their results, one to a line. It repeats any other message.
fn obey(turn: &Turn) -> Reply {
    let results = turn.messages().iter().rev().take_while(|message| message["role"] == "tool").count();
    if results > 0 {
        let all = turn.results();
        return Reply::text(all[all.len() - results..].join("\n"));
    }
    let said = turn.said_by("user").pop().unwrap();
    match serde_json::from_str::<Vec<(String, Value)>>(said.split("\n\nFiles:").next().unwrap()) {
        Ok(calls) => {
            calls.into_iter().fold(Reply::default(), |reply, (tool, given)| reply.and_call(&tool, given))
        }
        Err(_) => Reply::text(format!("heard {said}")),
    }
}

/// The input that has [`obey`] make one call.
fn calling(tool: &str, arguments: Value) -> String {
    json!([[tool, arguments]]).to_string()
}

fn echoing(words: &str) -> String {
    calling("s__echo", json!({"text": words}))
}

fn asking(question: &str) -> String {
    calling("ask_user", json!({"question": question}))
}

fn delegating(agent: &str, task: &str) -> String {
    calling("delegate", json!({"agent": agent, "task": task}))
}

/// `base` with `fields` on top.
fn with(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

/// Starts a run of the agent `a`, unless `fields` names another.
async fn begin(caller: &Team, input: &str, fields: Value) -> Value {
    caller.post("runs", with(json!({"agent": "a", "input": input}), fields)).await.expect(202)
}

/// The answer of a run that must succeed without waiting.
async fn output(caller: &Team, input: &str, fields: Value) -> String {
    let run = caller.settled(&begin(caller, input, fields).await).await;
    assert_eq!(run["status"], "succeeded", "{run}");
    text(&run["output"]).into()
}

fn run_path(run: &Value, rest: &str) -> String {
    format!("runs/{}{rest}", text(&run["id"]))
}

fn thread_path(run: &Value, rest: &str) -> String {
    format!("threads/{}{rest}", text(&run["thread_id"]))
}

/// The requests that called a tool, whether or not the server took them.
fn tool_calls(mcp: &Mcp) -> Vec<Hit> {
    mcp.hits().into_iter().filter(|hit| hit.json()["method"] == "tools/call").collect()
}

/// The value of one header on each of `hits`.
fn headers(hits: &[Hit], name: &str) -> Vec<String> {
    hits.iter().map(|hit| hit.header(name).to_owned()).collect()
}

/// Adds the server `s`, and an agent `a` that has all of it, can ask, and can delegate to itself.
async fn grant_server(team: &Team, mcp: &Mcp, fields: Value) {
    team.post("mcp-servers", with(json!({"name": "s", "url": mcp.url}), fields)).await.expect(201);
    let agent = json!({"name": "a", "mcp_servers": [{"name": "s"}], "ask_user": true, "delegation": "team"});
    team.add_agent(agent).await;
}

#[track_caller]
fn assert_lacks(haystack: impl ToString, needle: &str) {
    let haystack = haystack.to_string();
    assert!(!haystack.contains(needle), "found {needle:?} in:\n{}", oa_domain::text::clip(&haystack, 4_000));
}
