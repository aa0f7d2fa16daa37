//! What a start does when its thread is busy.

use futures::future::join_all;

use super::*;

async fn on_busy(team: &Team, input: &str, on_busy: &str) -> Value {
    team.post("runs", json!({"agent": "a", "input": input, "thread": "t", "on_busy": on_busy}))
        .await
        .expect(202)
}

#[tokio::test]
async fn queued_runs_begin_in_order_across_a_crash_and_hold_up_no_other_thread() {
    let (mut oa, gate) = (Oa::start().await, Gate::new());
    let held = gate.clone();
    let model = Model::scripted(move |turn| match turn.said_by("user").join(" ") {
        heard if heard == "one" => Reply::text(heard).after(&held),
        heard => Reply::text(heard),
    });
    let model = model.await;
    let team = plain_team(&oa, &model, json!({})).await;
    let first = on_busy(&team, "one", "queue").await;
    let refused = start_in(&team, "t", "rejected").await;
    assert_eq!((refused.status, refused.headers.contains_key("retry-after")), (409, true));
    let mut queued = Vec::new();
    for input in ["two", "withdrawn", "three"] {
        queued.push(on_busy(&team, input, "queue").await);
    }
    team.post(&path(&queued[1], "/cancel"), json!({})).await.expect(200);
    assert_eq!(team.finished(&start_in(&team, "other", "apart").await.expect(202)).await["output"], "apart");
    oa.restart_if_local().await;
    assert_eq!(each(&team.list("runs?status=queued").await, "input"), ["three", "two"]);
    gate.open();
    let last = team.finished(&queued[2]).await;
    assert_eq!((&last["output"], &last["thread_id"]), (&json!("one two three"), &first["thread_id"]));
}

#[tokio::test]
async fn a_burst_on_one_thread_is_heard_whole_and_one_run_at_a_time() {
    let (oa, gate) = (Oa::start().await, Gate::new());
    let model = parrot(&gate).await;
    let team = plain_team(&oa, &model, json!({})).await;
    let inputs = Vec::from_iter((0..12).map(|number| format!("m{number}")));
    let runs = join_all(inputs.iter().map(|input| on_busy(&team, input, "queue"))).await;
    gate.open();
    join_all(runs.iter().map(|run| team.finished(run))).await;
    let lengths = model.requests().into_iter().map(|turn| turn.said_by("user").len());
    assert_eq!(Vec::from_iter(std::collections::BTreeSet::from_iter(lengths)), Vec::from_iter(1..=12));
}

#[tokio::test]
async fn an_interrupt_cancels_the_live_run_and_keeps_what_it_was_asked() {
    let (oa, gate) = (Oa::start().await, Gate::new());
    let model = parrot(&gate).await;
    let team = plain_team(&oa, &model, json!({})).await;
    let first = on_busy(&team, "one", "interrupt").await;
    let second = on_busy(&team, "two", "interrupt").await;
    assert_eq!(team.finished(&first).await["status"], "cancelled");
    gate.open();
    assert_eq!(team.finished(&second).await["output"], "one two");
}

#[tokio::test]
async fn a_trigger_queues_an_event_for_a_busy_thread() {
    let (oa, gate) = (Oa::start().await, Gate::new());
    let model = parrot(&gate).await;
    let team = plain_team(&oa, &model, json!({})).await;
    team.post("triggers", json!({"name": "t", "agent": "a", "input": "{{event}}", "thread": "t"}))
        .await
        .expect(201);
    team.post("triggers/t/fire", json!({"event": "opened"})).await.expect(202);
    let second = team.post("triggers/t/fire", json!({"event": "edited"})).await.expect(202);
    gate.open();
    assert_eq!(team.finished(&second).await["output"], "opened edited");
}
