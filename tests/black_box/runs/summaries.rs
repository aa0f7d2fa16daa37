//! Summaries that are made before a vendor refuses anything, and what is carried over.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

/// Reports a token for every four bytes of the request.
fn counted(turn: &Turn, reply: Reply) -> Reply {
    reply.tokens(turn.body.to_string().len() as u64 / 4, 5)
}

#[tokio::test]
async fn a_run_is_summarised_before_its_window_fills_and_keeps_steers_and_results_by_code() {
    let (oa, gate, steps) = (Oa::start().await, Gate::new(), AtomicUsize::new(0));
    let held = gate.clone();
    let pages = AtomicUsize::new(0);
    let page = move |_: &Value| {
        McpReply::text(pages.fetch_add(1, Ordering::Relaxed).to_string().repeat(40_000)).after(&held)
    };
    let mcp = Mcp::builder().tool("read", page).start().await;
    let model = Model::scripted(move |turn| match () {
        _ if turn.body.to_string().len() > 160_000 => {
            Reply::error(400, "invalid_request_error", "past the window")
        }
        _ if is_a_summary(turn) => Reply::text("Pages were read."),
        _ if steps.fetch_add(1, Ordering::Relaxed) < 9 => {
            counted(turn, Reply::call("tools__read", json!({})))
        }
        _ => Reply::text("done"),
    });
    let model = model.await;
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    team.post("providers/test/models", json!({"id": "scripted", "context_window": 40_000})).await.expect(201);
    let run = team.start("a", "Read it all.").await;
    gate.reached(1).await;
    team.post(&path(&run, "/messages"), json!({"text": "NEVER email the customer"})).await.expect(200);
    gate.open();
    assert_eq!(team.finished(&run).await["output"], "done");
    assert!(team.events_of(&run, "compacted").await.len() > 1);
    let last = model.last().body.to_string();
    assert_eq!(
        (last.matches("NEVER email the customer").count(), last.matches("Read it all.").count()),
        (1, 1)
    );
    for result in team.events_of(&run, "tool_result").await {
        assert_contains(&last, &text(&result["output"]).split_once("\"id\": \"").unwrap().1[..24]);
    }
}

#[tokio::test]
async fn a_thread_goes_on_for_ever_under_the_default_limits() {
    let (oa, mcp) = (Oa::dev().await, echo_server().await);
    let model = Model::scripted(|turn| {
        let steps = turn.messages().iter().rev().take_while(|it| it["role"] != "user").count() / 2;
        let reply = match steps {
            _ if is_a_summary(turn) => Reply::text("Much was said."),
            ..7 => Reply::default().and_raw_call(
                "",
                "tools__echo",
                &json!({"text": "x".repeat(2_000)}).to_string(),
            ),
            _ => Reply::text("done"),
        };
        counted(turn, reply)
    });
    let model = model.await;
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    for number in 0..20 {
        assert_eq!(say(&team, &format!("message {number}")).await["output"], "done");
    }
    assert_eq!(model.last().said_by("user").pop().unwrap(), "message 19");
    assert!(model.last().input().ends_with("Much was said."));
}

#[tokio::test]
async fn a_screenshot_agent_goes_on_past_the_images_that_its_model_holds() {
    let (oa, steps) = (Oa::start().await, AtomicUsize::new(0));
    let image = json!({"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="});
    let mcp =
        Mcp::builder().tool("shot", move |_| McpReply::result(json!({"content": [image]}))).start().await;
    let images = |turn: &Turn| turn.body.to_string().matches("base64,").count();
    let model = Model::scripted(move |turn| match () {
        _ if images(turn) > 5 => Reply::error(400, "context_length_exceeded", "too long"),
        _ if is_a_summary(turn) => Reply::text("Screens were seen."),
        _ if steps.fetch_add(1, Ordering::Relaxed) < 14 => Reply::call("tools__shot", json!({})),
        _ => Reply::text("done"),
    });
    let model = model.await;
    assert_eq!(team_of(&oa, &model, &mcp, json!({})).await.run("a", "go").await["output"], "done");
    assert!(model.requests()[1..].iter().all(|turn| is_a_summary(turn) || images(turn) > 0));
}

#[tokio::test]
async fn a_run_goes_on_without_a_summary_that_it_did_not_need() {
    let model = Model::scripted(|turn| Reply::text(if is_a_summary(turn) { "" } else { "ok" }));
    let (oa, model) = (Oa::start().await, model.await);
    let team = plain_team(&oa, &model, json!({})).await;
    say(&team, &"word ".repeat(40_000)).await;
    assert_eq!(say(&team, "next").await["output"], "ok");
    assert!(model.requests().iter().any(is_a_summary) && model.last().input().len() == 200_000);
}

#[tokio::test]
async fn a_summary_that_is_refused_does_not_spoil_the_thread() {
    let model = Model::scripted(|turn| match is_a_summary(turn) {
        true => Reply::error(400, "invalid_request_error", "not that"),
        false => Reply::text("ok"),
    });
    let (oa, model) = (Oa::start().await, model.await);
    let team = plain_team(&oa, &model, json!({"token_budget": 1_000_000, "max_steps": 100})).await;
    for input in ["x".repeat(90_000), "y".repeat(90_000), "hello".into()] {
        assert_eq!(say(&team, &input).await["output"], "ok");
    }
    assert!(model.requests().iter().any(is_a_summary));
}

#[tokio::test]
async fn a_summary_that_ends_a_runs_budget_is_kept_for_the_next() {
    let model =
        Model::scripted(|turn| counted(turn, Reply::text(if is_a_summary(turn) { "Much." } else { "ok" })));
    let (oa, model) = (Oa::start().await, model.await);
    let team = plain_team(&oa, &model, json!({"token_budget": 20_000})).await;
    say(&team, &"x".repeat(100_000)).await;
    assert_eq!(say(&team, "hello").await["error"]["code"], "token_budget");
    assert_eq!(say(&team, "again").await["output"], "ok");
    assert_eq!(model.requests().into_iter().filter(is_a_summary).count(), 1);
}

#[tokio::test]
async fn an_answer_to_a_question_outlasts_a_summary() {
    let steps = AtomicUsize::new(0);
    let model = Model::scripted(move |turn| match () {
        _ if is_a_summary(turn) => Reply::text("Nothing of note."),
        _ => match steps.fetch_add(1, Ordering::Relaxed) {
            0 => Reply::call("ask_user", json!({"question": "May I email?"})),
            step @ 1..5 => Reply::call("tools__echo", json!({"text": step.to_string().repeat(4_000)}))
                .tokens(step as u64 * 9_000, 5),
            _ => Reply::text("done"),
        },
    });
    let (oa, mcp, model) = (Oa::start().await, echo_server().await, model.await);
    let team = team_of(&oa, &model, &mcp, json!({"ask_user": true})).await;
    team.post("providers/test/models", json!({"id": "scripted", "context_window": 40_000})).await.expect(201);
    let run = team.run("a", "go").await;
    team.post(&path(&run, "/messages"), json!({"text": "NEVER email the customer"})).await.expect(200);
    assert_eq!(team.finished(&run).await["output"], "done");
    assert_contains(model.last().input(), "(asked: May I email?) NEVER email the customer");
}
