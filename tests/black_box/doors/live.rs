//! Text, reasoning and progress, as they are written.

use super::*;

const CONTENT: &str = "/choices/0/delta/content";

/// Its first reply is cut once the gate opens.
async fn cut_once(oa: &Oa, gate: &Gate, then: &'static str) -> Desk {
    let gate = gate.clone();
    Desk::scripted(oa, move |turn| {
        if turn.hit.index == 0 { Reply::text("It is ").pausing(&gate).cut() } else { Reply::text(then) }
    })
    .await
}

async fn chat_across_a_cut(then: &'static str) -> Vec<Value> {
    let (oa, gate) = (Oa::dev().await, Gate::new());
    let desk = cut_once(&oa, &gate, then).await;
    let body = json!({"model": "a", "messages": [user("hi")], "stream": true});
    let mut frames = Frames::of(desk.team.request("POST", CHAT).json(&body)).await;
    let first = frames.until(|_, data| data.pointer(CONTENT).is_some_and(|text| text != "")).await;
    gate.open();
    let all = [first, frames.rest().await].concat();
    assert_eq!(desk.team.finished(&desk.runs().await[0]).await["output"], then);
    all
}

#[tokio::test]
async fn text_that_a_retry_writes_again_reaches_a_client_once() {
    let frames = chat_across_a_cut("It is four.").await;
    assert_eq!((joined(&frames, CONTENT), frames.last()), ("It is four.".into(), Some(&json!("[DONE]"))));
}

#[tokio::test]
async fn text_that_a_retry_replaces_is_an_error_where_it_cannot_be_taken_back() {
    let frames = chat_across_a_cut("Four.").await;
    assert_contains(text(&frames.last().unwrap()["error"]["message"]), "void");
    assert!(!joined(&frames, CONTENT).contains("Four"));

    let (oa, gate) = (Oa::dev().await, Gate::new());
    let desk = cut_once(&oa, &gate, "Four.").await;
    let body = super::ag_ui::input("1", &[user("hi")], json!({}));
    let mut frames = Frames::of(desk.team.request("POST", "agents/a/ag-ui").json(&body)).await;
    frames.until(|_, data| data["type"] == "TEXT_MESSAGE_CONTENT").await;
    gate.open();
    let snapshot = frames.until(|_, data| data["type"] == "MESSAGES_SNAPSHOT").await.pop().unwrap();
    assert_eq!(
        (&snapshot["messages"], joined(&frames.rest().await, "/delta")),
        (&json!([user("hi")]), "Four.".into())
    );
}

#[tokio::test]
async fn a_member_sees_reasoning_live_and_resumes_with_no_repeat_and_an_end_user_sees_none() {
    let (oa, gate) = (Oa::dev().await, Gate::new());
    let held = gate.clone();
    let desk =
        Desk::scripted(&oa, move |_| Reply::text("Four.").thinking("Two and two.").pausing(&held)).await;
    let own = desk.team.end_user("one", &["a"]).await;
    let run = own.post("runs", json!({"agent": "a", "input": "hi", "stream": true})).await.expect(202);
    let events = format!("runs/{}/events", text(&run["id"]));
    let ends_the_text = |name: &str, data: &Value| name == "delta" && text(&data["text"]).ends_with('.');
    let mut member = Frames::of(desk.team.request("GET", &events)).await;
    assert_eq!(joined(&member.until(ends_the_text).await, "/text"), "Two and two.Four.");
    assert_eq!(
        joined(&Frames::of(own.request("GET", &events)).await.until(ends_the_text).await, "/text"),
        "Four."
    );
    let resumed = Frames::of(desk.team.request("GET", &events).header("last-event-id", &member.id)).await;
    gate.open();
    assert_eq!(each(&resumed.rest().await, "type"), ["model_reply", "finished"]);
}

#[tokio::test]
async fn a_childs_progress_reaches_a_member_while_the_child_works() {
    let (oa, gate) = (Oa::dev().await, Gate::new());
    let held = gate.clone();
    let desk = Desk::scripted(&oa, move |turn| {
        if turn.input() == "work" { Reply::text("done").after(&held) } else { obey(turn) }
    })
    .await;
    desk.team.add_agent(json!({"name": "child"})).await;
    let body = json!({"model": "a", "messages": [user(calling("delegate", json!({"agent": "child", "task": "work"})))], "stream": true});
    let mut frames = Frames::of(desk.team.request("POST", CHAT).json(&body)).await;
    let thought = "/choices/0/delta/reasoning_content";
    assert_eq!(
        joined(&frames.until(|_, data| data.pointer(thought).is_some()).await, thought),
        "child has started\n"
    );
    gate.open();
    assert_eq!(joined(&frames.rest().await, CONTENT), "got done");
}

#[tokio::test]
async fn a_turn_that_is_cut_at_max_tokens_is_not_sent_beside_the_one_that_replaces_it() {
    let oa = Oa::start().await;
    let script = |turn: &Turn| {
        if turn.hit.index == 0 { Reply::text("Once").finish("length") } else { Reply::text("Once only.") }
    };
    let desk = Desk::scripted(&oa, script).await;
    let body = json!({"model": "a", "messages": [user("hi")], "stream": true});
    assert_eq!(
        joined(&Frames::of(desk.team.request("POST", CHAT).json(&body)).await.rest().await, CONTENT),
        "Once only."
    );
}
