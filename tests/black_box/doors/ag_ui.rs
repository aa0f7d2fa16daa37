//! AG-UI.

use super::*;

pub fn input(run: &str, messages: &[Value], fields: Value) -> Value {
    with(
        json!({"threadId": "t", "runId": run, "messages": messages, "tools": [{"name": "lookup", "description": ""}], "state": {}}),
        fields,
    )
}

async fn run(caller: &Team, body: Value) -> Vec<Value> {
    Frames::of(caller.request("POST", "agents/a/ag-ui").json(&body)).await.rest().await
}

fn resume(interrupt: &Value, payload: Value) -> Value {
    json!({"resume": [{"interruptId": interrupt["id"], "status": "resolved", "payload": payload}]})
}

fn outcome(frames: &[Value]) -> Value {
    of_type(frames, "RUN_FINISHED")[0]["outcome"].clone()
}

fn said(frames: &[Value]) -> String {
    joined(&of_type(frames, "TEXT_MESSAGE_CONTENT"), "/delta")
}

#[tokio::test]
async fn an_end_user_answers_a_tool_and_a_question_and_only_waits_for_an_approval() {
    let oa = Oa::start().await;
    let desk = Desk::on(&oa).await;
    let own = desk.team.end_user("one", &["a"]).await;
    let calls =
        json!([["lookup", {"n": 1}], ["ask_user", {"question": "Which?"}], ["s__echo", {"text": "private"}]]);
    let mut messages = vec![user(calls.to_string())];
    let first = run(&own, input("1", &messages, json!({}))).await;
    let [question, approval] = ["input_required", "confirmation"].map(|reason| {
        outcome(&first)["interrupts"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["reason"] == reason)
            .unwrap()
            .clone()
    });
    let call =
        of_type(&first, "TOOL_CALL_START").into_iter().find(|it| it["toolCallName"] == "lookup").unwrap();
    assert!(!json!(first).to_string().contains("private"));
    assert_eq!(outcome(&run(&own, input("1", &messages, json!({}))).await), outcome(&first));

    messages.extend([
        json!({"role": "assistant"}),
        json!({"role": "tool", "toolCallId": call["toolCallId"], "content": "x"}),
    ]);
    let second = run(&own, input("2", &messages, resume(&question, json!({"answer": "blue"})))).await;
    assert_eq!(each(outcome(&second)["interrupts"].as_array().unwrap(), "id"), [approval["id"].clone()]);
    own.post("agents/a/ag-ui", input("3", &messages, resume(&approval, json!({"approved": true}))))
        .await
        .refused(403, "end user");
    assert!(desk.mcp.calls().is_empty());

    desk.team.resolve(&approval, json!({"approve": true})).await.expect(200);
    let last = run(&own, input("4", &messages, resume(&approval, Value::Null))).await;
    assert_eq!((said(&last), outcome(&last)), ("got x blue private".into(), json!({"type": "success"})));
    assert!(of_type(&last, "REASONING_START").is_empty());
    assert_eq!(each(&desk.runs().await, "thread"), ["t"]);
}

#[tokio::test]
async fn a_threads_messages_reach_the_model_once_and_a_call_that_is_left_holds_up_nothing() {
    let oa = Oa::start().await;
    let desk = Desk::on(&oa).await;
    let mut messages =
        vec![user("one"), json!({"role": "assistant", "content": "two"}), user(calling("lookup", json!({})))];
    let first = run(&desk.team, input("1", &messages, json!({}))).await;
    assert_eq!(
        outcome(&first)["pendingToolCallIds"],
        json!([of_type(&first, "TOOL_CALL_START")[0]["toolCallId"]])
    );
    messages.extend([json!({"role": "assistant"}), user("never mind")]);
    assert_eq!(said(&run(&desk.team, input("2", &messages, json!({}))).await), "heard never mind");
    assert_eq!(desk.model.last().said_by("assistant").iter().filter(|said| *said == "two").count(), 1);
    assert_eq!(each(&desk.runs().await, "status"), ["succeeded", "cancelled"]);
}
