//! `oa dev`, killed and started again.

use axum::http::StatusCode;

use crate::support::*;

/// A team whose agent `a` calls `tools__work` with 0, 1 and so on, once a turn, and then answers.
async fn working(oa: &Oa, mcp: &Mcp, calls: usize) -> (Team, Model) {
    let model = Model::scripted(move |turn| match turn.results().len() {
        n if n < calls => Reply::call("tools__work", json!({"run": turn.input(), "n": n})),
        _ => Reply::text("done"),
    })
    .await;
    let team = oa.team_with(&model).await;
    team.add_server("tools", mcp).await;
    team.add_agent(json!({"name": "a", "mcp_servers": [{"name": "tools"}]})).await;
    (team, model)
}

/// Its tool `work` waits at `gate` when `n` is 1.
async fn server_holding_the_second_call(gate: &Gate) -> Mcp {
    let gate = gate.clone();
    let work = move |arguments: &Value| match arguments["n"].as_u64() {
        Some(1) => McpReply::text("worked").after(&gate),
        _ => McpReply::text("worked"),
    };
    Mcp::builder().tool("work", work).start().await
}

fn numbers(mcp: &Mcp) -> Vec<Value> {
    mcp.calls().into_iter().map(|(_, arguments)| arguments["n"].clone()).collect()
}

#[tokio::test]
async fn a_call_cut_off_by_a_kill_is_not_repeated_and_the_model_is_told() {
    let (mut oa, gate) = (Oa::dev().await, Gate::new());
    let mcp = server_holding_the_second_call(&gate).await;
    let (team, model) = working(&oa, &mcp, 3).await;
    let run = team.start("a", "go").await;
    gate.reached(1).await;
    oa.restart().await;

    assert_eq!(team.finished(&run).await["output"], "done");
    assert_eq!(numbers(&mcp), [0, 1, 2]);
    assert_contains(&model.last().results()[1], "unknown");
}

#[tokio::test]
async fn a_model_call_cut_off_by_a_kill_is_made_again_with_its_key() {
    let (mut oa, gate) = (Oa::dev().await, Gate::new());
    let model = Model::replying([Reply::text("done").after(&gate)]).await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let run = team.start("a", "go").await;
    gate.reached(1).await;
    oa.restart().await;
    gate.reached(2).await;
    gate.open();

    assert_eq!(team.finished(&run).await["output"], "done");
    assert_eq!(model.last().hit.header("authorization"), "Bearer scripted-key");
}

#[tokio::test]
async fn every_run_finishes_through_many_kills_and_no_call_is_repeated() {
    const TURNS: usize = 10;
    let setting = |name, usual| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    let (runs, kills): (usize, usize) = (setting("OA_TEST_RUNS", 20), setting("OA_TEST_KILLS", 5));
    let mut oa = Oa::dev().await;
    let mcp = Mcp::builder().tool("work", |_| McpReply::text("worked")).start().await;
    let (team, model) = working(&oa, &mcp, TURNS).await;
    let mut started = Vec::new();
    for kill in 1..=kills {
        while started.len() < runs * kill / kills {
            started.push(team.start("a", &started.len().to_string()).await);
        }
        // Half of the turns that have been asked for, so that the kill finds runs at every stage.
        until("the runs are under way", || model.requests().len() >= started.len() * TURNS / 2).await;
        oa.restart().await;
    }

    for run in &started {
        assert_eq!(team.finished(run).await["output"], "done");
    }
    let calls: Vec<_> = mcp.calls().into_iter().map(|(_, arguments)| arguments.to_string()).collect();
    assert_eq!(calls.iter().collect::<std::collections::BTreeSet<_>>().len(), calls.len());
    assert!(calls.len() > runs * TURNS / 2, "only {} calls were made", calls.len());
}

#[tokio::test]
async fn a_notification_under_way_at_a_kill_is_sent_again() {
    let (mut oa, gate) = (Oa::dev_with(&["--allow-net", "127.0.0.0/8"], &[]).await, Gate::new());
    let held = gate.clone();
    let site = Site::start_async(move |_| {
        let held = held.clone();
        async move {
            held.pass().await;
            axum::response::IntoResponse::into_response(StatusCode::OK)
        }
    })
    .await;
    let model = Model::replying([Reply::text("done")]).await;
    let team = oa.team_with(&model).await;
    let secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
    let notification = json!({"name": "n", "url": site.url, "secret": secret, "events": ["oa.run.finished"]});
    team.post("notifications", notification).await.expect(201);
    team.add_agent(json!({"name": "a"})).await;
    team.run("a", "go").await;
    gate.reached(1).await;
    oa.restart().await;

    gate.reached(2).await;
    let hits = site.hits();
    assert_eq!(hits[0].header("webhook-id"), hits[1].header("webhook-id"));
}

#[cfg(unix)]
#[tokio::test]
async fn a_stop_lets_a_call_under_way_finish() {
    let (mut oa, gate) = (Oa::dev().await, Gate::new());
    let mcp = server_holding_the_second_call(&gate).await;
    let (team, model) = working(&oa, &mcp, 2).await;
    let run = team.start("a", "go").await;
    gate.reached(1).await;
    let terminate = format!("kill -TERM {}", oa.pid().unwrap());
    assert!(std::process::Command::new("sh").args(["-c", &terminate]).status().unwrap().success());
    eventually("it stops listening", async || oa.request("GET", "/healthz").send().await.err()).await;
    gate.open();
    let lock = std::fs::File::open(oa.data().join("lock")).unwrap();
    until("it lets go of its folder", || lock.try_lock().is_ok()).await;
    drop(lock);
    oa.restart().await;

    assert_eq!(team.finished(&run).await["output"], "done");
    assert_eq!(model.last().results(), ["worked", "worked"]);
}
