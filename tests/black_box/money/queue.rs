//! Queueing against `max_live_runs`.

use std::time::Duration;

use super::*;

#[tokio::test]
async fn a_burst_past_max_live_runs_is_queued_and_all_of_it_runs() {
    let gate = Gate::new();
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("ok").after(&gate)]).await);
    let team = priced_team(&oa, &model, json!({})).await;
    set(&team, json!({"max_live_runs": 3})).await;
    burst(&team, 30).await;
    gate.reached(3).await;
    assert_eq!((count(&team, "queued").await, model.requests().len()), (27, 3));
    team.post("runs", json!({"agent": "a", "input": "more"})).await.refused(429, "on_busy");
    set(&team, json!({"max_live_runs": 5})).await;
    gate.reached(5).await;
    gate.open();
    reach(&team, "succeeded", 30).await;
    assert_eq!(model.requests().len(), 30);
}

#[tokio::test]
async fn queued_runs_begin_in_order_and_a_busy_thread_holds_up_only_its_own() {
    let model = Model::scripted(|turn| match turn.messages().last().unwrap()["content"].as_str().unwrap() {
        "ask" => Reply::call("ask_user", json!({"question": "?"})),
        _ => Reply::text("ok"),
    });
    let (mut oa, model) = (Oa::start().await, model.await);
    let team = priced_team(&oa, &model, json!({"ask_user": true})).await;
    set(&team, json!({"max_live_runs": 0})).await;
    let mut runs = Vec::new();
    for (input, thread) in [
        ("ask", Some("t")),
        ("behind", Some("t")),
        ("withdrawn", Some("u")),
        ("plain", None),
        ("other", Some("u")),
    ] {
        runs.push(queue(&team, input, thread).await);
    }
    team.post(&path(&runs[2], "/cancel"), json!({})).await.expect(200);
    oa.restart_if_local().await;
    set(&team, json!({"max_live_runs": 1})).await;
    team.finished(&runs[4]).await;
    assert_eq!(inputs(&model), ["ask", "plain", "other"]);
    assert_eq!(model.last().said_by("user"), ["other"]);

    // A run that resumes is not held back, and one that has not begun is.
    set(&team, json!({"max_live_runs": 0})).await;
    team.resolve(&team.waiting_for(&runs[0], "question").await, json!({"answer": "yes"})).await.expect(200);
    team.finished(&runs[0]).await;
    assert_eq!(count(&team, "queued").await, 1);
    set(&team, json!({"max_live_runs": null})).await;
    assert_eq!(team.finished(&runs[1]).await["status"], "succeeded");
}

#[tokio::test]
async fn every_cron_runs_under_a_limit_that_has_room_for_few() {
    let (oa, model) = (Clocked::start().await, Model::replying([Reply::text("ok")]).await);
    let team = priced_team(&oa, &model, json!({})).await;
    set(&team, json!({"max_live_runs": 2})).await;
    for n in 0..20 {
        let cron =
            json!({"name": format!("c{n}"), "agent": "a", "input": n.to_string(), "cron": "0 13 * * *"});
        team.post("triggers", cron).await.expect(201);
    }
    let _oa = oa.restart_after(Duration::from_secs(3_601)).await;
    reach(&team, "succeeded", 20).await;
    assert_eq!(std::collections::BTreeSet::from_iter(inputs(&model)).len(), 20);
}
