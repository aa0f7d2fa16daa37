use super::*;

#[tokio::test]
async fn a_trigger_that_could_not_work_is_refused_by_field_and_not_saved() {
    let (_oa, _model, team) = setup(Oa::start().await).await;
    for (fields, words) in [
        (json!({"agent": "nobody"}), "no agent `nobody`"),
        (json!({"input": " "}), "input: it is empty"),
        (json!({"input": "{{evnt.title}}"}), "input: `{{evnt.title}}`"),
        (json!({"thread": "{{issue}}"}), "thread: `{{issue}}`"),
        (json!({"cron": "0 0 9 * * *"}), "five fields"),
        (json!({"cron": "0 0 30 2 *", "enabled": false}), "no date"),
        (json!({"cron": "0 9 * * *", "time_zone": "Europe/Pari"}), "`Europe/Paris`"),
        (json!({"timezone": "UTC"}), "`time_zone`"),
        (json!({"overlap": "queue"}), "overlap"),
        (json!({"when": {"action": []}}), "when: `action`"),
        (json!({"webhook_secret": "whsec_???"}), "webhook_secret"),
    ] {
        team.post("triggers", trigger(fields)).await.refused(422, words);
    }
    assert!(team.list("triggers").await.is_empty());
}

#[tokio::test]
async fn a_replace_resets_what_it_omits_except_the_secret() {
    let (_oa, _model, team) = setup(Oa::start().await).await;
    let fields = json!({"cron": "0 0 29 2 *", "when": {"action": "opened"}, "webhook_secret": KEY});
    let made = team.post("triggers", trigger(fields)).await.expect(201);
    assert!(
        text(&made["next_at"]).ends_with("-02-29T00:00:00.000Z") && !made.to_string().contains(KEY),
        "{made}"
    );
    assert_eq!(made["when"], json!({"action": ["opened"]}));

    let kept = team.put("triggers/t", trigger(json!({}))).await.expect(200);
    assert_eq!(
        json!([kept["next_at"], kept["when"], kept["secrets_set"]]),
        json!([null, {}, ["webhook_secret"]])
    );
    let cleared = team.put("triggers/t", trigger(json!({"webhook_secret": null}))).await.expect(200);
    assert_eq!(cleared["secrets_set"], json!([]));
}

#[tokio::test]
async fn firing_by_hand_tries_a_disabled_trigger_and_honours_when_and_the_idempotency_key() {
    let (_oa, _model, team) = setup(Oa::start().await).await;
    let fields =
        json!({"input": "{{event.a}}{{event.b}}", "when": {"headers.x-kind": "good"}, "enabled": false});
    team.post("triggers", trigger(fields)).await.expect(201);
    let runner = team.member("ci", "runner").await;
    runner.post("triggers/t/fire", json!({"event": {"a": "x"}})).await.expect(204);

    let body = json!({"event": {"a": "x"}, "headers": {"X-Kind": "good"}});
    let fire =
        || Answer::of(runner.request("POST", "triggers/t/fire").header("idempotency-key", "k").json(&body));
    let (first, second) = (fire().await.expect(202), fire().await.expect(202));
    assert_eq!([&second["id"], &first["input"], &first["started_by"]], [text(&first["id"]), "x", "ci"]);
    let deliveries = team.list("triggers/t/deliveries").await;
    assert_eq!(each(&deliveries, "outcome"), ["started", "filtered"]);
    assert_eq!(deliveries[0]["detail"], "the event has no event.b");
}

#[tokio::test]
async fn a_name_that_is_used_again_inherits_no_deliveries() {
    let (_oa, _model, team) = setup(Oa::start().await).await;
    team.post("triggers", trigger(json!({}))).await.expect(201);
    team.post("triggers/t/fire", json!({})).await.expect(202);

    team.delete("triggers/t").await.expect(204);
    team.post("triggers", trigger(json!({}))).await.expect(201);
    assert!(team.list("triggers/t/deliveries").await.is_empty());
}

#[tokio::test]
async fn events_that_name_one_thread_share_its_conversation() {
    let (_oa, model, team) = setup(Oa::start().await).await;
    team.post("triggers", trigger(json!({"input": "{{event.text}}", "thread": "issue-{{event.n}}"})))
        .await
        .expect(201);
    for (n, words) in [(1, "first"), (2, "other"), (1, "second")] {
        team.finished(
            &team.post("triggers/t/fire", json!({"event": {"n": n, "text": words}})).await.expect(202),
        )
        .await;
    }
    assert_eq!(model.last().said_by("user"), ["first", "second"]);
    team.post("triggers/t/fire", json!({"event": {"text": "x"}})).await.refused(422, "has no event.n");
}
