//! `Idempotency-Key`, on every request that starts work or adds a message.

use super::*;

async fn keyed(team: &Team, path: &str, key: &str, body: Value) -> Answer {
    Answer::of(team.request("POST", path).header("idempotency-key", key).json(&body)).await
}

async fn team_on(oa: &Oa, model: &Model) -> Team {
    let team = oa.team_with(model).await;
    team.add_agent(json!({"name": "a"})).await;
    team.add_agent(json!({"name": "b"})).await;
    team.post("triggers", json!({"name": "t", "agent": "a", "input": "{{event}}"})).await.expect(201);
    team
}

fn over_mcp(agent: &str) -> Value {
    json!({"id": 1, "method": "tools/call", "params": {"name": agent, "arguments": {"input": "go"}}})
}

#[tokio::test]
async fn a_key_is_its_callers_own_and_stands_for_one_request() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("done")]).await);
    let start = |agent| json!({"agent": agent, "input": "go"});
    let fire = |event| json!({"event": event});
    for (path, one, other) in
        [("runs", start("a"), start("b")), ("triggers/t/fire", fire("one"), fire("other"))]
    {
        let team = team_on(&oa, &model).await;
        let (first, second) = (team.member("first", "runner").await, team.member("second", "runner").await);
        let run = keyed(&first, path, "42", one.clone()).await.expect(202);
        let theirs = keyed(&second, path, "42", other.clone()).await.expect(202);
        assert_eq!((&theirs["started_by"], theirs["id"] == run["id"]), (&json!("second"), false));

        assert_eq!(keyed(&first, path, "42", one).await.expect(202)["id"], run["id"]);
        keyed(&first, path, "42", other).await.refused(422, "for a different request");
        assert_eq!(team.list("runs").await.len(), 2);
    }
}

#[tokio::test]
async fn a_call_over_mcp_that_is_sent_again_asks_the_model_once() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("done")]).await);
    let team = team_on(&oa, &model).await;
    let first = keyed(&team, "mcp", "42", over_mcp("a")).await.expect(200);
    assert_eq!(keyed(&team, "mcp", "42", over_mcp("a")).await.expect(200), first);
    assert_eq!(keyed(&team, "mcp", "42", over_mcp("b")).await.expect(200)["result"]["isError"], true);
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_message_that_is_sent_again_is_read_once_even_after_the_end() {
    let (oa, gate) = (Oa::start().await, Gate::new());
    let model = Model::replying([Reply::text("one").after(&gate), Reply::text("two")]).await;
    let team = team_on(&oa, &model).await;
    let run = team.start("a", "go").await;
    gate.reached(1).await;
    let (messages, hurry) = (path(&run, "/messages"), json!({"text": "hurry"}));
    keyed(&team, &messages, "42", hurry.clone()).await.expect(200);
    keyed(&team, &messages, "42", hurry.clone()).await.expect(200);
    keyed(&team, &messages, "42", json!({"text": "stop"})).await.refused(422, "for a different request");
    keyed(&team.member("other", "runner").await, &messages, "42", json!({"text": "mine"})).await.expect(200);
    gate.open();
    team.finished(&run).await;
    keyed(&team, &messages, "42", hurry).await.expect(200);
    assert_eq!(model.last().said_by("user"), ["go", "hurry", "mine"]);
}

#[tokio::test]
async fn a_retry_that_is_sent_again_gives_the_same_run() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::error(400, "bad", "no")]).await);
    let team = team_on(&oa, &model).await;
    let retry = path(&team.run("a", "go").await, "/retry");
    let second = team.finished(&keyed(&team, &retry, "42", json!({})).await.expect(202)).await;
    assert_eq!(keyed(&team, &retry, "42", json!({})).await.expect(202), second);
    keyed(&team, &path(&second, "/retry"), "42", json!({})).await.refused(422, "for a different request");
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
async fn a_rerun_is_found_again_after_its_earlier_run_is_deleted() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("ok")]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let earlier = team.run("a", "go").await;
    let (route, request) = (path(&earlier, "/rerun"), json!({"agent": "a", "input": "go"}));
    let first = team.finished(&keyed(&team, &route, "42", request.clone()).await.expect(202)).await;
    team.delete(&path(&earlier, "")).await.expect(204);
    assert_eq!(keyed(&team, &route, "42", request.clone()).await.expect(202)["id"], first["id"]);
    keyed(&team, &route, "43", request).await.expect(404);
    assert_eq!(model.requests().len(), 2);
}
