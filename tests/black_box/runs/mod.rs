//! Runs, through the API.

mod approvals;
mod delegation;
mod fixture;
mod idempotency;
mod lifecycle;
mod long;
mod patterns;
mod replies;
mod rules;
mod schemas;
mod threads;

use crate::support::*;

/// A team with the server `tools`, and an agent `a` that has all of it and these fields.
async fn team_of(oa: &Oa, model: &Model, mcp: &Mcp, mut agent: Value) -> Team {
    let team = oa.team_with(model).await;
    team.add_server("tools", mcp).await;
    agent["name"] = "a".into();
    agent.as_object_mut().unwrap().entry("mcp_servers").or_insert(json!([{"name": "tools"}]));
    team.add_agent(agent).await;
    team
}

async fn echo_server() -> Mcp {
    Mcp::builder().echo().start().await
}

fn echo(text: &str) -> Reply {
    Reply::call("tools__echo", json!({"text": text}))
}

fn delegate(agent: &str, task: &str) -> Reply {
    Reply::call("delegate", json!({"agent": agent, "task": task}))
}

fn path(run: &Value, rest: &str) -> String {
    format!("runs/{}{rest}", text(&run["id"]))
}

#[track_caller]
fn assert_failed(run: &Value, code: &str, words: &str) {
    assert_eq!((text(&run["status"]), text(&run["error"]["code"])), ("failed", code), "{run}");
    assert_contains(text(&run["error"]["message"]), words);
}
