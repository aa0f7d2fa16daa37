//! Runs, through the API.

mod approvals;
mod delegation;
mod fixture;
mod idempotency;
mod lifecycle;
mod long;
mod media;
mod patterns;
mod replies;
mod rules;
mod schemas;
mod summaries;
mod thread_log;
mod thread_queue;
mod threads;
mod waits;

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

async fn start_in(team: &Team, thread: &str, input: &str) -> Answer {
    team.post("runs", json!({"agent": "a", "input": input, "thread": thread})).await
}

/// Answers with everything that people have said. Each turn waits for `gate`.
async fn parrot(gate: &Gate) -> Model {
    let gate = gate.clone();
    Model::scripted(move |turn| Reply::text(turn.said_by("user").join(" ").replace("\n\n", " ")).after(&gate))
        .await
}

/// Starts a run of `a` in the thread `t`, and gives it when it has ended.
async fn say(team: &Team, input: &str) -> Value {
    team.finished(&start_in(team, "t", input).await.expect(202)).await
}

async fn with_image(team: &Team, input: &str, bytes: impl AsRef<[u8]>) -> Value {
    let attachments = json!([{"sha256": team.upload(png(bytes)).await, "content_type": "image/png"}]);
    let start = json!({"agent": "a", "input": input, "thread": "t", "attachments": attachments});
    team.finished(&team.post("runs", start).await.expect(202)).await
}

/// A team whose agent `a` has no server.
async fn plain_team(oa: &Oa, model: &Model, mut agent: Value) -> Team {
    let team = oa.team_with(model).await;
    agent["name"] = "a".into();
    team.add_agent(agent).await;
    team
}

fn is_a_summary(turn: &Turn) -> bool {
    turn.system().starts_with("Summarise")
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

#[track_caller]
fn assert_failed(run: &Value, code: &str, words: &str) {
    assert_eq!((text(&run["status"]), text(&run["error"]["code"])), ("failed", code), "{run}");
    assert_contains(text(&run["error"]["message"]), words);
}
