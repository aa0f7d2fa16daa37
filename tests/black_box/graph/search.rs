//! Search through the API.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

const NOTHING: [&str; 0] = [];

#[tokio::test]
async fn with_the_drain_stopped_each_search_sees_the_change_before_it() {
    let oa = draining_every("0").await;
    let team = oa.team().await;
    assert_eq!(names(&team, "invoice").await, NOTHING);

    add_agents(&team, &[("billing", "Sends invoices")]).await;
    let hit = json!({
        "kind": "agent", "name": "billing", "description": "Sends invoices", "score": 1.0, "why": "matches invoice",
    });
    assert_eq!(search(&team, "invoice").await, json!({"items": [hit], "warning": null, "next_cursor": null}));

    team.put("agents/billing", json!({"name": "billing", "model": MODEL, "description": "Refunds"}))
        .await
        .expect(200);
    assert_eq!(names(&team, "invoice").await, NOTHING);
    assert_eq!(names(&team, "refund").await, ["billing"]);

    team.delete("agents/billing").await.expect(204);
    assert_eq!(names(&team, "refund").await, NOTHING);
    assert_eq!(team.get("graph").await.expect(200)["undrained"], 3);
}

#[tokio::test]
async fn a_drained_agent_outlasts_a_restart_and_is_not_found_once_deleted() {
    let mut oa = draining_every("1").await;
    let (team, other) = (oa.team().await, oa.team().await);
    add_agents(&team, &[("billing", "Sends invoices")]).await;
    drained(&team).await;
    oa.restart().await;
    assert_eq!(names(&team, "invoice").await, ["billing"]);
    assert_eq!(names(&other, "invoice").await, NOTHING);

    team.delete("agents/billing").await.expect(204);
    assert_eq!(names(&team, "invoice").await, NOTHING);
}

#[tokio::test]
async fn tools_and_skills_are_found_and_so_are_the_agents_that_hold_them() {
    let (oa, mcp) =
        (Oa::start().await, serving([("refund", "Returns a payment"), ("charge", "Bills")]).await);
    let team = oa.team().await;
    team.add_server("desk", &mcp).await;
    team.add_skill(&[("SKILL.md", "---\nname: letters\ndescription: Explains a payment\n---\nBe kind.")])
        .await;
    team.add_agent(json!({"name": "ada", "mcp_servers": [{"name": "desk", "allow": ["refund"]}]})).await;
    team.add_agent(json!({"name": "bo", "mcp_servers": [{"name": "desk", "allow": ["charge"]}]})).await;
    team.add_agent(json!({"name": "cy", "skills": ["letters"]})).await;

    assert_eq!(names(&team, "payment&kind=tool").await, ["desk__refund"]);
    assert_eq!(names(&team, "payment&kind=skill").await, ["letters"]);
    let agents = search(&team, "payment&kind=agent").await;
    assert_eq!(
        each(agents["items"].as_array().unwrap(), "why"),
        ["has the skill letters", "has the tool desk__refund"]
    );
    assert_eq!(names(&team, "payment&limit=3").await.len(), 3);
}

#[tokio::test]
async fn only_a_run_that_succeeds_teaches_the_graph_and_a_rebuild_keeps_the_lesson() {
    let (oa, mcp) = (draining_every("1").await, serving([("lookup", "Reads a row")]).await);
    let model = Model::scripted(|turn| match turn.step() {
        0 => Reply::call("db__lookup", json!({})),
        _ if turn.input().contains("Timbuktu") => Reply::error(400, "invalid_request", "no"),
        _ => Reply::text("done"),
    });
    let model = model.await;
    let team = oa.team_with(&model).await;
    team.add_server("db", &mcp).await;
    team.add_agent(json!({"name": "clerk", "mcp_servers": [{"name": "db"}]})).await;
    assert_eq!(team.run("clerk", "Ship it to Timbuktu").await["status"], "failed");
    assert_eq!(team.run("clerk", "Ship it to Zanzibar").await["status"], "succeeded");

    assert_eq!(names(&team, "Timbuktu").await, NOTHING);
    let found = search(&team, "Zanzibar").await;
    let hits = found["items"].as_array().unwrap();
    assert_eq!(each(hits, "name"), ["clerk", "db__lookup"]);
    assert_eq!(hits[1]["why"], "handled a task with Zanzibar");

    drained(&team).await;
    team.post("graph/rebuild", json!({})).await.expect(202);
    drained(&team).await;
    assert_eq!(search(&team, "Zanzibar").await, found);
}

#[tokio::test]
async fn embeddings_find_by_meaning_and_their_failure_is_only_a_warning() {
    let down = Arc::new(AtomicBool::new(false));
    let is_down = down.clone();
    let vendor = Model::scripted(move |turn| {
        if is_down.load(Ordering::Relaxed) {
            return Reply::error(503, "overloaded", "back soon");
        }
        let animal = |input: &Value| ["puppy", "Animals"].iter().any(|word| text(input).contains(word));
        let vector = |(index, input)| json!({"index": index, "embedding": if animal(input) { [1, 0] } else { [0, 1] }});
        let data = Vec::from_iter(turn.body["input"].as_array().unwrap().iter().enumerate().map(vector));
        Reply::raw(200, json!({"data": data, "usage": {"prompt_tokens": 7}}))
    });
    let (oa, vendor) = (draining_every("1").await, vendor.await);
    let team = oa.team_with(&vendor).await;
    add_agents(&team, &[("vet", "Animals"), ("bank", "Money")]).await;
    team.post("providers/test/models", json!({"id": "small", "type": "embedding"})).await.expect(201);
    team.patch("settings", json!({"embedding_model": "test/small"})).await.expect(200);
    drained(&team).await;

    let found = search(&team, "puppy").await;
    assert_eq!(each(found["items"].as_array().unwrap(), "name"), ["vet"]);
    assert_eq!((&found["items"][0]["why"], &found["warning"]), (&json!("close in meaning"), &Value::Null));
    let usage = team.get("usage").await.expect(200);
    assert_eq!(usage["items"][0]["model"], "test/small");

    down.store(true, Ordering::Relaxed);
    let found = search(&team, "money").await;
    assert_eq!(found["items"][0]["name"], "bank");
    assert_contains(text(&found["warning"]), "words alone");
}

#[tokio::test]
async fn a_bad_search_is_refused_with_what_is_wrong() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    for (path, words) in [("search", "q"), ("search?q=%20", "q"), ("search?q=a&kind=server", "kind")] {
        team.get(&format!("graph/{path}")).await.refused(422, words);
    }
    team.get("graph?agent=nobody").await.refused(404, "nobody");
}

#[tokio::test]
async fn the_tasks_of_a_deleted_thread_leave_the_graph() {
    for period in ["0", "1"] {
        let (oa, model) = (draining_every(period).await, Model::replying([Reply::text("ok")]).await);
        let team = oa.team_with(&model).await;
        add_agents(&team, &[("desk", "Helps")]).await;
        let start = json!({"agent": "desk", "input": "zeppelin", "thread": "t"});
        let run = team.finished(&team.post("runs", start).await.expect(202)).await;
        team.run("desk", "walrus").await;
        let settle = async || {
            if period == "1" {
                drained(&team).await
            }
        };
        settle().await;
        assert_eq!(names(&team, "zeppelin").await, ["desk"]);
        team.delete(&format!("threads/{}", text(&run["thread_id"]))).await.expect(204);
        settle().await;
        assert_eq!(names(&team, "zeppelin").await, NOTHING);
        assert_eq!(names(&team, "walrus").await, ["desk"]);
    }
}
