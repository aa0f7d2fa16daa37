//! Replies that models have been known to give.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

async fn run_on(replies: impl IntoIterator<Item = Reply>, agent: Value) -> (Value, Model, Mcp) {
    let (oa, model) = (Oa::start().await, Model::replying(replies).await);
    let ping = json!({"name": "ping", "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}}});
    let mcp = Mcp::builder().echo().defined(ping, |_| McpReply::text("pong")).start().await;
    (team_of(&oa, &model, &mcp, agent).await.run("a", "go").await, model, mcp)
}

fn calls_sent_back(turn: &Turn) -> Vec<Value> {
    turn.messages().iter().filter_map(|message| message["tool_calls"].as_array()).flatten().cloned().collect()
}

#[tokio::test]
async fn empty_arguments_are_an_empty_object_and_other_bad_ones_a_tool_error() {
    let deep = format!("{}1{}", "{\"a\":".repeat(100), "}".repeat(100));
    let bad = ["", "{\"text\": ", "[1]", &deep];
    let reply = bad
        .iter()
        .fold(Reply::default(), |reply, arguments| reply.and_raw_call("c", "tools__ping", arguments));
    let reply = reply.and_call("tools__nope", json!({})).and_call("not a name!", json!({}));
    let (run, model, mcp) =
        run_on([reply.and_call("tools__ping", json!({"text": 1})), Reply::text("done")], json!({})).await;

    assert_eq!((&run["output"], mcp.calls()), (&json!("done"), vec![("ping".into(), json!({}))]));
    let expected = [
        "pong",
        "not valid JSON",
        "must be a JSON object",
        "nest",
        "Unknown tool",
        "Unknown tool",
        "at /text",
    ];
    assert_eq!(model.last().results().len(), expected.len());
    model.last().results().iter().zip(expected).for_each(|(result, words)| assert_contains(result, words));
    for call in calls_sent_back(&model.last()) {
        assert!(serde_json::from_str::<Value>(text(&call["function"]["arguments"])).unwrap().is_object());
        assert!(oa_domain::tool::is_portable(text(&call["function"]["name"])));
    }
}

#[tokio::test]
async fn calls_with_missing_or_repeated_ids_each_run_once_and_get_their_own_result() {
    let call =
        |reply: Reply, id, n: u32| reply.and_raw_call(id, "tools__echo", &format!("{{\"text\": \"{n}\"}}"));
    let first = call(call(call(Reply::default(), "", 1), "same", 2), "same", 3);
    let (_, model, mcp) =
        run_on([first, call(Reply::default(), "same", 4), Reply::text("done")], json!({})).await;

    let last = model.last();
    assert_eq!((mcp.calls().len(), last.results()), (4, ["1", "2", "3", "4"].map(String::from).into()));
    let asked = each(&calls_sent_back(&last), "id");
    let answered =
        Vec::from_iter(last.messages().iter().filter_map(|message| message.get("tool_call_id").cloned()));
    assert_eq!(asked, answered);
    assert_eq!(BTreeSet::from_iter(asked.iter().map(text)).len(), 4);
}

#[tokio::test]
async fn a_turn_that_was_cut_off_runs_no_call_and_two_in_a_row_fail_the_run() {
    let cut = echo("whole").and_raw_call("c", "tools__echo", "{\"te").finish("length");
    let (run, model, mcp) =
        run_on([cut.clone(), echo("second try"), cut.clone(), Reply::text("done")], json!({})).await;
    assert_eq!((&run["output"], mcp.calls().len()), (&json!("done"), 1));
    assert_contains(&model.last().results()[0], "cut off");

    let (run, _, mcp) = run_on([cut], json!({})).await;
    assert_failed(&run, "max_tokens", "8192");
    assert_eq!((&run["steps"], mcp.calls().len()), (&json!(2), 0));
}

#[tokio::test]
async fn a_reply_with_nothing_in_it_is_no_success() {
    let (run, model, _) = run_on([Reply::text(" ")], json!({})).await;
    assert_failed(&run, "empty_reply", "no text and no call");
    assert_eq!(model.last().said_by("assistant").len(), 0);
}

#[tokio::test]
async fn without_usage_the_budget_binds_on_an_estimate_that_says_so() {
    let (run, ..) =
        run_on([echo(&"word ".repeat(200)).usage(Value::Null)], json!({"token_budget": 2_000})).await;
    assert_failed(&run, "token_budget", "an estimate");
    assert_eq!(run["usage"]["estimated"], true);
}

#[tokio::test]
async fn a_finished_call_is_recorded_while_a_slow_one_works_and_results_keep_call_order() {
    let (oa, gate) = (Oa::start().await, Gate::new());
    let slow = McpReply::text("slow").after(&gate);
    let mcp = Mcp::builder().echo().tool("slow", move |_| slow.clone()).start().await;
    let both = Reply::call("tools__slow", json!({})).and_call("tools__echo", json!({"text": "fast"}));
    let model = Model::replying([both, Reply::text("done")]).await;
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    let run = team.start("a", "go").await;
    let first = eventually("a result", async || team.events_of(&run, "tool_result").await.pop()).await;
    assert_eq!((&first["call"], &first["output"]), (&json!("1.2"), &json!("fast")));
    gate.open();
    team.finished(&run).await;
    assert_eq!(model.last().results(), ["slow", "fast"]);
}

#[tokio::test]
async fn a_tools_image_is_sent_as_what_it_is() {
    let (jpeg, html) = ("/9j/4AAQSkZJRgAB", "PGh0bWw+PC9odG1sPg==");
    let images = [jpeg, html].map(|data| json!({"type": "image", "mimeType": "image/png", "data": data}));
    let result = McpReply::result(json!({"content": images}));
    let (oa, mcp) = (Oa::start().await, Mcp::builder().tool("look", move |_| result.clone()).start().await);
    let model = Model::replying([Reply::call("tools__look", json!({})), Reply::text("seen")]).await;
    assert_eq!(team_of(&oa, &model, &mcp, json!({})).await.run("a", "go").await["output"], "seen");
    let body = model.last().body.to_string();
    assert_contains(&body, &format!("data:image/jpeg;base64,{jpeg}"));
    assert_contains(&body, "<html></html>");
    assert!(!body.contains(html));
}

#[tokio::test]
async fn a_reply_that_ends_for_an_unknown_reason_is_asked_for_again() {
    let cut = Reply::text("The refund is approved provided th").finish("insufficient_system_resource");
    let (oa, asked) = (Oa::start().await, AtomicUsize::new(0));
    let model = Model::scripted(move |_| match asked.fetch_add(1, Ordering::Relaxed) {
        0 => cut.clone(),
        _ => Reply::text("The whole answer"),
    });
    let (model, mcp) = (model.await, echo_server().await);
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    let run = team.run("a", "go").await;
    assert_eq!((&run["output"], model.last().step()), (&json!("The whole answer"), 0));
    assert_contains(
        text(&team.events_of(&run, "retrying").await[0]["message"]),
        "insufficient_system_resource",
    );
}

#[tokio::test]
async fn a_call_that_one_reply_carries_twice_is_made_once() {
    let calls = [
        ("same", r#"{"text": "pay", "n": 1}"#),
        ("same", r#"{"n":1,"text":"pay"}"#),
        ("same", r#"{"text": "other"}"#),
        ("again", r#"{"text": "other"}"#),
    ];
    let reply = calls
        .iter()
        .fold(Reply::default(), |reply, (id, given)| reply.and_raw_call(id, "tools__echo", given));
    let (_, model, mcp) = run_on([reply, Reply::text("done")], json!({})).await;
    assert_eq!((mcp.calls().len(), calls_sent_back(&model.last()).len()), (3, 3));
    assert_eq!(model.last().results(), ["pay", "other", "other"]);
}

#[tokio::test]
async fn a_run_that_fails_with_an_answer_in_hand_keeps_it() {
    let schema = json!({"type": "number"});
    let cut = Reply::text("12").finish("length");
    for (agent, replies, code, output) in [
        (json!({"token_budget": 10}), vec![Reply::text("Paid for")], "token_budget", json!("Paid for")),
        (json!({"output_schema": schema}), vec![Reply::text("Prose")], "output_schema", json!("Prose")),
        (
            json!({"output_schema": schema, "parser": true}),
            vec![Reply::text("Prose")],
            "output_schema",
            json!("Prose"),
        ),
        (json!({"max_steps": 1, "pattern": "plan"}), vec![Reply::text("1. Think")], "max_steps", Value::Null),
        (json!({"token_budget": 10}), vec![cut], "token_budget", Value::Null),
    ] {
        let (run, ..) = run_on(replies, agent).await;
        assert_failed(&run, code, "");
        assert_eq!((&run["output"], &run["output_json"]), (&output, &Value::Null));
    }
}

#[tokio::test]
async fn a_parsers_reply_that_is_cut_off_is_no_answer_even_if_it_fits() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let model = Model::scripted(|turn| match turn.input().as_str() {
        "go" => Reply::text("It is 1234"),
        _ => Reply::text("12").finish("length"),
    });
    let (model, agent) = (model.await, json!({"output_schema": {"type": "number"}, "parser": true}));
    let run = team_of(&oa, &model, &mcp, agent).await.run("a", "go").await;
    assert_failed(&run, "max_tokens", "the parser was cut off");
    assert_eq!(run["output"], "It is 1234");
}
