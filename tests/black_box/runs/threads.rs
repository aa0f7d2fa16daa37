//! Threads and steering.

use super::*;

async fn steer(team: &Team, run: &Value, words: &str) {
    team.post(&path(run, "/messages"), json!({"text": words})).await.expect(200);
}

#[tokio::test]
async fn a_thread_has_one_live_run_and_its_next_run_reads_what_was_left_unread() {
    let (oa, mcp, gate) = (Oa::start().await, echo_server().await, Gate::new());
    let model = parrot(&gate).await;
    let team = team_of(&oa, &model, &mcp, json!({"steer_continuations": 0})).await;
    let first = start_in(&team, "t", "one").await.expect(202);
    gate.reached(1).await;
    start_in(&team, "t", "too soon").await.refused(409, text(&first["id"]));
    steer(&team, &first, "late").await;
    gate.open();
    assert_eq!(team.finished(&first).await["unread_messages"], json!(["late"]));

    for (thread, input, heard) in
        [("t", "two", "one late two"), ("t", "three", "one late two three"), ("u", "new", "new")]
    {
        assert_eq!(team.finished(&start_in(&team, thread, input).await.expect(202)).await["output"], heard);
    }
}

#[tokio::test]
async fn a_message_during_the_last_turn_makes_the_run_go_on() {
    let (oa, mcp, gate) = (Oa::start().await, echo_server().await, Gate::new());
    let model = parrot(&gate).await;
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    let run = team.start("a", "one").await;
    gate.reached(1).await;
    steer(&team, &run, "and two").await;
    gate.open();
    let run = team.finished(&run).await;
    assert_eq!(
        (&run["output"], &run["steps"], &run["unread_messages"]),
        (&json!("one and two"), &json!(2), &json!([]))
    );
}

#[tokio::test]
async fn a_call_that_a_cancel_interrupted_has_a_result_in_the_threads_next_run() {
    let (oa, gate) = (Oa::start().await, Gate::new());
    let slow = McpReply::text("slow").after(&gate);
    let mcp = Mcp::builder().tool("slow", move |_| slow.clone()).start().await;
    let model = Model::replying([Reply::call("tools__slow", json!({})), Reply::text("done")]).await;
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    let first = start_in(&team, "t", "one").await.expect(202);
    gate.reached(1).await;
    steer(&team, &first, "hurry").await;
    team.post(&path(&first, "/cancel"), json!({})).await.expect(200);

    team.finished(&start_in(&team, "t", "two").await.expect(202)).await;
    assert_eq!(each(model.last().messages(), "role")[1..5], ["user", "assistant", "tool", "user"]);
    assert_contains(&model.last().results()[0], "outcome is unknown");
}
