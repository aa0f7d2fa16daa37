use super::*;

#[tokio::test]
async fn an_event_starts_one_run_however_often_it_arrives() {
    let world = World::with(trigger("read {{event.detail.object.key}}", None)).await;
    let upload = |id| json!({"id": id, "detail": {"object": {"key": format!("{id}.csv")}}});
    futures::try_join!(world.send(upload("a")), world.send(upload("a"))).unwrap();
    world.send(upload("b")).await.unwrap();
    world.send(upload("a")).await.unwrap();
    assert_eq!(world.inputs().await, ["read a.csv", "read b.csv"]);
    assert_eq!(world.outcomes().await, [Outcome::Started; 2]);
}

#[tokio::test]
async fn a_rule_that_is_wrong_is_an_error_that_says_how() {
    let world = World::with(trigger("{{event}}", None)).await;
    for (payload, words) in [
        (json!({"team": "opps", "trigger": "t", "event": {"id": "1"}}), "no team `opps`"),
        (json!({"team": "ops", "trigger": "u", "event": {"id": "1"}}), "no trigger `u`"),
        (json!({"team": "ops", "trigger": "t", "event": {}}), "has no `id`"),
        (json!({"team": "ops", "triger": "t", "event": {"id": "1"}}), "`trigger`"),
    ] {
        let error = world.triggers.event(payload).await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn an_event_that_finds_the_team_full_is_queued() {
    let mut world = World::with(trigger("{{event.id}}", None)).await;
    world.limit_live_runs(1).await;
    world.send(json!({"id": "a"})).await.unwrap();
    world.send(json!({"id": "b"})).await.unwrap();
    assert_eq!(world.inputs().await, ["a", "b"]);
}
