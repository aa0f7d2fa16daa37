//! Runs that outgrow an item, a message and a model's context.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

fn too_long() -> Reply {
    Reply::error(400, "context_length_exceeded", "too long")
}

#[tokio::test]
async fn a_large_result_is_read_back_whole_in_parts() {
    let whole: String = (0..20_000).map(|n| format!("{n}é ")).collect();
    let (oa, result) = (Oa::start().await, McpReply::text(&whole));
    let mcp = Mcp::builder().tool("big", move |_| result.clone()).start().await;
    let model = Model::scripted(|turn| {
        match turn.results().last().map(|last| last.split_once("read_result with ")) {
            None => Reply::call("tools__big", json!({})),
            Some(Some((_, next))) => {
                Reply::default().and_raw_call("", "read_result", next.trim_end_matches(".]"))
            }
            Some(None) => Reply::text("done"),
        }
    });
    let model = model.await;
    assert_eq!(team_of(&oa, &model, &mcp, json!({})).await.run("a", "go").await["output"], "done");
    let parts = model.last().results();
    assert!(parts.iter().all(|part| part.len() <= 32 * 1024));
    assert_eq!(parts.iter().map(|part| part.split_once("\n\n[Bytes").unwrap().0).collect::<String>(), whole);
}

#[tokio::test]
async fn a_conversation_goes_on_past_six_megabytes() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let noise = |seed: usize| {
        (0..16_000).map(|n| oa_domain::tool::sha256_hex(format!("{seed} {n}"))).collect::<String>()
    };
    let block = noise(1);
    let model = Model::scripted(move |turn| match turn.step() {
        ..6 => Reply::text(&block).and_call("tools__echo", json!({"text": "x"})),
        _ => Reply::text("done"),
    });
    let (model, input) = (model.await, noise(0));
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    let run = team.run("a", &input).await;
    assert!(run["output"] == "done" && run["input"] == input, "{}", run["error"]);
    assert!(model.last().body.to_string().len() > 6 << 20);
    assert_eq!(team.events_of(&run, "model_reply").await.len(), 7);
}

#[tokio::test]
async fn five_hundred_turns_of_large_results_finish_on_a_model_with_a_small_context() {
    let (oa, turns) = (Oa::dev().await, AtomicUsize::new(0));
    let mcp = Mcp::builder().tool("read", |_| McpReply::text("x".repeat(20 * 1024))).start().await;
    let model = Model::scripted(move |turn| match () {
        _ if turn.body.to_string().len() > 128 * 1024 => too_long(),
        _ if turn.tools().is_empty() => Reply::text("Much was read."),
        _ if turns.fetch_add(1, Ordering::Relaxed) < 499 => Reply::call("tools__read", json!({})),
        _ => Reply::text(turn.input()),
    });
    let model = model.await;
    let team = team_of(&oa, &model, &mcp, json!({"max_steps": 500})).await;
    let run = team.start("a", "Read it all.").await;
    for calls in (100..500).step_by(100) {
        until("the run gets on", || mcp.calls().len() >= calls).await;
    }
    let run = team.finished(&run).await;
    assert_eq!((&run["status"], &run["steps"], mcp.calls().len()), (&json!("succeeded"), &json!(500), 499));
    assert!(
        text(&run["output"]).starts_with("Read it all.") && text(&run["output"]).ends_with("Much was read.")
    );
    assert!(team.events_of(&run, "compacted").await.len() > 50);
}

#[tokio::test]
async fn summarising_is_bounded_and_each_request_is_smaller_than_the_last_of_its_kind() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let model = Model::scripted(|turn| match () {
        _ if turn.tools().is_empty() => Reply::text("A summary longer than its subject. ".repeat(2_000)),
        _ if turn.input() == "go" && turn.step() == 0 => echo(&"x".repeat(20_000)),
        _ => too_long(),
    });
    let model = model.await;
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    assert_failed(&team.run("a", "go").await, "context_overflow", "too long");
    let refused = model.requests().into_iter().skip(1).filter(|turn| !turn.tools().is_empty());
    let sizes = Vec::from_iter(refused.map(|turn| turn.body.to_string().len()));
    assert!(sizes.len() == 7 && sizes.is_sorted_by(|earlier, later| later < earlier), "{sizes:?}");

    let calls = model.requests().len();
    assert_failed(&team.run("a", "a task that is too long alone").await, "context_overflow", "too long");
    assert_eq!(model.requests().len(), calls + 1);
}

#[tokio::test]
async fn a_scripts_long_result_can_be_read_on_by_an_agent_with_no_tools() {
    let script = Reply::call("run_code", json!({"code": "return 'x'.repeat(40000)"}));
    let (oa, model) = (Oa::start().await, Model::replying([script, Reply::text("done")]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a", "pattern": "code"})).await;
    assert_eq!(team.run("a", "go").await["output"], "done");
    assert_contains(&model.last().results()[0], "call read_result");
    assert_contains(model.last().body["tools"].to_string(), "\"read_result\"");
}

#[tokio::test]
async fn after_a_summary_each_attachment_is_sent_once() {
    let oa = Oa::start().await;
    let model = Model::scripted(|turn| match turn.body.to_string() {
        body if body.contains("Summarise this transcript") => Reply::text("Much was said."),
        body if body.len() > 10_000 => too_long(),
        body if body.contains("Much was said.") => Reply::text("seen"),
        _ => Reply::text("x".repeat(20_000)),
    });
    let model = model.await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let picture = json!([{"sha256": team.upload(png("pixels")).await, "content_type": "image/png"}]);
    for attachments in [json!([]), picture] {
        let start = json!({"agent": "a", "input": "look", "thread": "t", "attachments": attachments});
        assert_eq!(team.finished(&team.post("runs", start).await.expect(202)).await["status"], "succeeded");
    }
    let body = model.last().body.to_string();
    assert_contains(&body, "Much was said.");
    assert_eq!(body.matches("cGl4ZWxz").count(), 1);
}

#[tokio::test]
async fn a_summary_that_is_empty_or_cut_off_is_made_again() {
    let (oa, summaries) = (Oa::start().await, AtomicUsize::new(0));
    let mcp = Mcp::builder().tool("read", |_| McpReply::text("x".repeat(20 * 1024))).start().await;
    let model = Model::scripted(move |turn| match (turn.tools().is_empty(), turn.step()) {
        (true, _) => match summaries.fetch_add(1, Ordering::Relaxed) {
            0 => Reply::text(""),
            1 => Reply::text("The refund was").finish("length"),
            _ => Reply::text("The refund was paid."),
        },
        _ if turn.input() != "go" => Reply::text(turn.input()),
        (_, 0) => Reply::call("tools__read", json!({})),
        _ => too_long(),
    });
    let model = model.await;
    let run = team_of(&oa, &model, &mcp, json!({})).await.run("a", "go").await;
    assert!(text(&run["output"]).ends_with("so far:\nThe refund was paid."), "{run}");
}
