//! Responses.

use super::*;

async fn create(caller: &Team, input: impl Into<Value>, fields: Value) -> Answer {
    caller.post(RESPONSES, with(json!({"model": "a", "input": input.into()}), fields)).await
}

async fn fetch(caller: &Team, response: &Value) -> Value {
    caller.get(&format!("{RESPONSES}/{}", text(&response["id"]))).await.expect(200)
}

fn said(response: &Value) -> String {
    joined(response["output"].as_array().unwrap(), "/content/0/text")
}

fn after(response: &Value) -> Value {
    json!({"previous_response_id": response["id"]})
}

#[tokio::test]
async fn a_response_goes_on_through_a_call_and_a_question_and_each_can_be_fetched_as_it_was() {
    let oa = Oa::start().await;
    let desk = Desk::on(&oa).await;
    let (team, tools) = (&desk.team, json!({"tools": [{"type": "function", "name": "lookup"}]}));
    let first = create(team, calling("lookup", json!({})), tools).await.expect(200);
    let call = of_type(first["output"].as_array().unwrap(), "function_call").remove(0);
    let result = json!([{"type": "function_call_output", "call_id": call["call_id"], "output": "x"}]);
    let stray = json!([{"type": "function_call_output", "call_id": "typo", "output": "x"}]);
    assert_error(create(team, stray, after(&first)).await, 400, "no call `typo`");
    let second = create(team, result, after(&first)).await.expect(200);
    let third =
        create(team, calling("ask_user", json!({"question": "Which?"})), after(&second)).await.expect(200);
    let fourth = create(team, "blue", after(&third)).await.expect(200);
    assert_eq!([&second, &third, &fourth].map(said), ["got x", "Which?", "got blue"]);
    assert_eq!(desk.model.last().results(), ["x", "blue"]);
    for response in [&first, &second, &third, &fourth] {
        let fetched = fetch(team, response).await;
        assert_eq!((&fetched["status"], &fetched["output"]), (&json!("completed"), &response["output"]));
    }
    assert_error(create(team, "again", after(&second)).await, 400, "cannot branch");
    assert_eq!((desk.runs().await.len(), team.list("threads").await.len()), (2, 1));
}

#[tokio::test]
async fn a_conversation_is_a_thread_and_a_retry_does_not_answer_its_own_question() {
    let oa = Oa::start().await;
    let desk = Desk::on(&oa).await;
    let body = json!({"model": "a", "conversation": "c", "input": calling("ask_user", json!({"question": "Which?"}))});
    for _ in 0..2 {
        let reply =
            Answer::of(desk.team.request("POST", RESPONSES).header("idempotency-key", "k").json(&body)).await;
        assert_eq!(said(&reply.expect(200)), "Which?");
    }
    assert_eq!(
        said(&create(&desk.team, "blue", json!({"conversation": {"id": "c"}})).await.expect(200)),
        "got blue"
    );
    assert_eq!(each(&desk.runs().await, "thread"), ["c"]);

    create(&desk.team, body["input"].clone(), json!({"conversation": "c"})).await.expect(200);
    Answer::of(desk.team.request("POST", RESPONSES).header("idempotency-key", "k").json(&body))
        .await
        .expect(200);
    assert_eq!(each(&desk.runs().await, "status"), ["waiting", "succeeded"]);
}

#[tokio::test]
async fn instructions_hold_for_one_response_and_a_client_may_send_its_output_back() {
    let oa = Oa::start().await;
    let desk = Desk::on(&oa).await;
    let fields = json!({"instructions": "Be brief.", "tools": [{"type": "function", "name": "lookup"}]});
    let mut input = vec![user(calling("lookup", json!({})))];
    let first = create(&desk.team, input.clone(), fields.clone()).await.expect(200);
    input.extend([
        first["output"][0].clone(),
        json!({"type": "function_call_output", "call_id": first["output"][0]["call_id"], "output": "x"}),
    ]);
    let second = create(&desk.team, input, fields).await.expect(200);
    assert_eq!(
        (said(&second), desk.model.last().body.to_string().matches("Be brief.").count()),
        ("got x".into(), 1)
    );
    create(&desk.team, "more", after(&second)).await.expect(200);
    assert!(
        desk.model.last().results() == ["x"] && !desk.model.last().body.to_string().contains("Be brief.")
    );
}

#[tokio::test]
async fn a_background_response_is_in_progress_until_its_approval_and_outlives_a_crash() {
    let mut oa = Oa::start().await;
    let desk = Desk::on(&oa).await;
    let response = create(&desk.team, calling("s__echo", json!({"text": "x"})), json!({"background": true}))
        .await
        .expect(200);
    let approval = desk.team.waiting_for(&desk.runs().await[0], "approval").await;
    oa.restart_if_local().await;
    assert_eq!(fetch(&desk.team, &response).await["status"], "in_progress");
    desk.team.resolve(&approval, json!({"approve": true})).await.expect(200);
    let done = eventually("it is completed", async || {
        Some(fetch(&desk.team, &response).await).filter(|it| it["status"] == "completed")
    })
    .await;
    assert_eq!((said(&done), desk.mcp.calls().len()), ("got x".into(), 1));
}

#[tokio::test]
async fn a_streams_events_add_up_to_its_response_and_a_failure_is_an_error() {
    let oa = Oa::start().await;
    let desk = Desk::scripted(&oa, |turn| {
        if turn.input() == "fail" { Reply::error(400, "bad", "vendor's words") } else { obey(turn) }
    })
    .await;
    let stream = async |input: &str| {
        Frames::of(
            desk.team.request("POST", RESPONSES).json(&json!({"model": "a", "input": input, "stream": true})),
        )
        .await
        .rest()
        .await
    };
    let frames = stream("hi").await;
    assert_eq!(each(&frames, "sequence_number"), Vec::from_iter(0..frames.len()));
    assert_eq!(joined(&of_type(&frames, "response.output_text.delta"), "/delta"), "heard hi");
    assert_eq!(said(&of_type(&frames, "response.completed")[0]["response"]), "heard hi");
    assert_eq!(stream("fail").await.last().unwrap()["code"], "request_rejected");
    let hidden = create(&desk.team.end_user("one", &["a"]).await, "fail", json!({})).await;
    assert!(
        hidden.status == 502
            && hidden.headers["x-should-retry"] == "false"
            && !hidden.text.contains("vendor's words"),
        "{hidden:?}"
    );
}
