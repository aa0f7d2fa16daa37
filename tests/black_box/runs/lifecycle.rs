//! Starting, limits, cancelling, retrying and listing.

use super::*;

#[tokio::test]
async fn a_run_shows_its_steps_usage_cost_and_numbered_events() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let model =
        Model::replying([echo("hi").tokens(1_000, 100), Reply::text("done").tokens(2_000, 200)]).await;
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    let prices = json!({"id": "scripted", "prices": {"input": 1000.0, "output": 10000.0}});
    team.post("providers/test/models", prices).await.expect(201);

    let run = team.run("a", "go").await;
    assert_eq!(
        (&run["status"], &run["output"], &run["steps"]),
        (&json!("succeeded"), &json!("done"), &json!(2))
    );
    let usage = json!({"input_tokens": 3_000, "output_tokens": 300, "cached_tokens": 0, "cost_usd": 6.0});
    assert_eq!((&run["usage"], &run["tree_usage"]), (&usage, &usage));
    let events = team.events(&run).await;
    assert_eq!(
        each(&events, "type"),
        ["started", "model_reply", "tool_call", "tool_result", "model_reply", "finished"]
    );
    assert_eq!(each(&events, "seq"), [1, 2, 3, 4, 5, 6]);
}

#[tokio::test]
async fn one_idempotency_key_starts_one_run_however_many_ask_at_once() {
    let (oa, mcp, model) =
        (Oa::start().await, echo_server().await, Model::replying([Reply::text("done")]).await);
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    let body = json!({"agent": "a", "input": "go", "thread": "t"});
    let start = || Answer::of(team.request("POST", "runs").header("Idempotency-Key", "k").json(&body));
    let answers = futures::future::join_all((0..6).map(|_| start())).await;
    let runs = Vec::from_iter(answers.into_iter().map(|answer| answer.expect(202)));
    assert!(runs.iter().all(|run| run["id"] == runs[0]["id"]));
    team.finished(&runs[0]).await;
    assert_eq!(team.list("runs").await.len(), 1);
}

#[tokio::test]
async fn a_start_that_cannot_work_is_refused_and_leaves_no_run() {
    let (oa, mcp, model) =
        (Oa::start().await, echo_server().await, Model::replying([Reply::text("done")]).await);
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    team.add_agent(json!({"name": "unset", "model": "nobody/m"})).await;
    let absent = json!([{"sha256": "0".repeat(64), "content_type": "image/png"}]);
    for (body, status, words) in [
        (json!({"agent": "b", "input": "go"}), 404, "no agent `b`"),
        (json!({"agent": "unset", "input": "go"}), 422, "no provider `nobody`"),
        (json!({"agent": "hub", "input": "go"}), 422, "default_model"),
        (json!({"agent": "a", "input": " "}), 422, "`input` is empty"),
        (json!({"agent": "a", "input": "x".repeat((1 << 20) + 1)}), 413, "1 MiB"),
        (json!({"agent": "a", "input": "go", "attachments": absent}), 422, "has not been uploaded"),
    ] {
        team.post("runs", body).await.refused(status, words);
    }
    let blank_key = team.request("POST", "runs").header("Idempotency-Key", "");
    Answer::of(blank_key.json(&json!({"agent": "a", "input": "go"}))).await.refused(422, "Idempotency-Key");
    assert_eq!(team.list("runs").await.len(), 0);
}

#[tokio::test]
async fn a_retry_goes_on_from_max_steps_on_the_new_limit_and_repeats_no_call() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let model = Model::replying([echo("1"), echo("2"), echo("3"), Reply::text("done")]).await;
    let team = team_of(&oa, &model, &mcp, json!({"max_steps": 2})).await;
    let failed = team.run("a", "go").await;
    assert_failed(&failed, "max_steps", "max_steps is 2");

    let raised = json!({"name": "a", "model": MODEL, "max_steps": 5, "mcp_servers": [{"name": "tools"}]});
    team.put("agents/a", raised).await.expect(200);
    let retried = team.finished(&team.post(&path(&failed, "/retry"), json!({})).await.expect(202)).await;
    assert_eq!((&retried["output"], &retried["retry_of"]), (&json!("done"), &failed["id"]));
    assert_eq!((mcp.calls().len(), model.last().said_by("user")), (3, vec!["go".into()]));
    team.post(&path(&failed, "/retry"), json!({})).await.refused(409, text(&retried["id"]));
    team.post(&path(&retried, "/retry"), json!({})).await.refused(409, "only a failed run");
}

#[tokio::test]
async fn overspending_fails_the_run_with_both_figures_before_its_calls_run() {
    let (oa, mcp, model) =
        (Oa::start().await, echo_server().await, Model::replying([echo("x").tokens(50, 10)]).await);
    let team = team_of(&oa, &model, &mcp, json!({"token_budget": 100})).await;
    assert_failed(&team.run("a", "go").await, "token_budget", "used 120 tokens, and its token_budget is 100");
    assert_eq!(mcp.calls().len(), 1);
}

#[tokio::test]
async fn a_cancelled_run_makes_none_of_the_calls_that_its_model_goes_on_to_ask_for() {
    let (oa, mcp, gate) = (Oa::start().await, echo_server().await, Gate::new());
    let held = echo("late").after(&gate);
    let model =
        Model::scripted(move |turn| if turn.input() == "go" { held.clone() } else { Reply::text("ok") })
            .await;
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    let run = team.start("a", "go").await;
    gate.reached(1).await;
    assert_eq!(team.post(&path(&run, "/cancel"), json!({})).await.body["status"], "cancelled");
    gate.open();
    team.run("a", "a later run, which the late reply is ahead of").await;
    assert_eq!(each(&team.events(&run).await, "type"), ["started", "finished"]);
    assert_eq!(mcp.calls(), []);
    team.post(&path(&run, "/messages"), json!({"text": "hello"})).await.refused(409, "cancelled");
}

#[tokio::test]
async fn the_list_is_newest_first_filtered_and_paged() {
    let (oa, mcp, model) =
        (Oa::start().await, echo_server().await, Model::replying([Reply::text("done")]).await);
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    team.add_agent(json!({"name": "b", "token_budget": 1})).await;
    let mut runs = Vec::new();
    for agent in ["a", "b", "a", "b", "a"] {
        runs.insert(0, team.run(agent, &"long ".repeat(200)).await);
    }
    let ids = |picked: &[usize]| Vec::from_iter(picked.iter().map(|index| runs[*index]["id"].clone()));
    let since = format!("since={}", text(&runs[1]["created_at"]));
    for (query, picked) in [
        ("root=true", &[0, 1, 2, 3, 4][..]),
        ("agent=A", &[0, 2, 4]),
        ("status=failed", &[1, 3]),
        (&since, &[0, 1]),
    ] {
        let listed = team.list(&format!("runs?limit=2&{query}")).await;
        assert_eq!(each(&listed, "id"), ids(picked), "{query}");
        assert!(listed.iter().all(|run| run["abridged"] == true));
    }
    team.get("runs?cursor=nonsense").await.refused(422, "cursor");
}

#[tokio::test]
async fn an_attachment_reaches_the_model_in_its_run_and_in_the_threads_next() {
    let (oa, mcp, model) =
        (Oa::start().await, echo_server().await, Model::replying([Reply::text("seen")]).await);
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    let picture = json!([{"sha256": team.upload(png("pixels")).await, "content_type": "image/png"}]);
    for attachments in [picture, json!([])] {
        let start = json!({"agent": "a", "input": "look", "thread": "t", "attachments": attachments});
        team.finished(&team.post("runs", start).await.expect(202)).await;
        assert_contains(
            model.last().body.to_string(),
            "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABcGl4ZWxz",
        );
    }
}
