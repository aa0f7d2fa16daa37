//! Budgets, prices, the team's queue, outages and cancellation. Spend is judged by what the vendor served.

mod budget;
mod cancel;
mod outages;
mod prices;
mod queue;

use futures::{StreamExt, stream};

use crate::support::*;

/// Of a [`Reply`] with its usual five tokens of output.
const CALL: f64 = 0.1;

async fn price(team: &Team) {
    let model = json!({"id": "scripted", "prices": {"input": 0, "output": CALL / 5.0 * 1e6}});
    team.post("providers/test/models", model).await.expect(201);
}

/// Its agent `a` has these fields, and a priced model whose replies cost at most [`CALL`].
async fn priced_team(oa: &Oa, model: &Model, mut agent: Value) -> Team {
    let team = oa.team_with(model).await;
    price(&team).await;
    agent["name"] = "a".into();
    agent["model"] = json!({"name": MODEL, "max_tokens": 5});
    team.add_agent(agent).await;
    team
}

async fn set(team: &Team, settings: Value) -> Value {
    team.patch("settings", settings).await.expect(200)
}

async fn spent(team: &Team) -> f64 {
    team.get("usage").await.expect(200)["month_cost_usd"].as_f64().unwrap()
}

async fn comes_to(team: &Team, calls: usize) {
    let cost = calls as f64 * CALL;
    eventually(&format!("usage shows ${cost}"), async || {
        ((spent(team).await - cost).abs() < 1e-9).then_some(())
    })
    .await;
}

/// Sends so many events to a trigger of `a`, each of which must be accepted.
async fn burst(team: &Team, events: usize) {
    team.post("triggers", json!({"name": "in", "agent": "a", "input": "{{event.n}}"})).await.expect(201);
    let fire = async |n| drop(team.post("triggers/in/fire", json!({"event": {"n": n}})).await.expect(202));
    stream::iter(0..events).for_each_concurrent(8, fire).await;
}

async fn count(team: &Team, status: &str) -> usize {
    team.list(&format!("runs?status={status}")).await.len()
}

async fn reach(team: &Team, status: &str, runs: usize) {
    eventually(&format!("{runs} runs are {status}"), async || {
        (count(team, status).await == runs).then_some(())
    })
    .await;
}

async fn queue(team: &Team, input: &str, thread: Option<&str>) -> Value {
    team.post("runs", json!({"agent": "a", "input": input, "thread": thread, "on_busy": "queue"}))
        .await
        .expect(202)
}

fn inputs(model: &Model) -> Vec<String> {
    model.requests().iter().map(|turn| turn.said_by("user").pop().unwrap()).collect()
}

fn nap() -> Reply {
    Reply::call("sleep", json!({"seconds": 0}))
}
