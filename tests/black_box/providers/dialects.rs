//! What a vendor is sent, by its dialect, and what happens when it refuses.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::support::*;

async fn team(oa: &Oa, model: &Model, mcp: &Mcp, mut agent: Value) -> Team {
    let team = oa.team_with(model).await;
    team.add_server("s", mcp).await;
    (agent["name"], agent["mcp_servers"]) = ("a".into(), json!([{"name": "s"}]));
    team.add_agent(agent).await;
    team
}

fn refusal(message: &str) -> Reply {
    Reply::error(400, "invalid_request_error", message)
}

/// Its tool `look` gives a PNG's header.
async fn camera(width: u32, height: u32) -> Mcp {
    let png =
        [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".as_slice(), &width.to_be_bytes(), &height.to_be_bytes(), &[8; 9]]
            .concat();
    let image = json!({"type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(png)});
    Mcp::builder().tool("look", move |_| McpReply::result(json!({"content": [image]}))).start().await
}

fn look_then_answer(turn: &Turn) -> Reply {
    if turn.results().is_empty() { Reply::call("s__look", json!({})) } else { Reply::text("done") }
}

#[tokio::test]
async fn what_a_vendor_refuses_of_oas_own_choices_is_given_up_once_and_for_all() {
    let model = Model::scripted(|turn| match &turn.body {
        body if !body["stream_options"].is_null() => {
            refusal("Unrecognized request argument supplied: stream_options")
        }
        body if !body["response_format"].is_null() => refusal("This response_format type is unavailable now"),
        body if body["reasoning_effort"] == "none" => {
            refusal("Unsupported value: 'none' is not supported. Supported values are: 'low' and 'high'.")
        }
        body if body["max_tokens"] != 4096 => {
            refusal("max_tokens is too large: 8192. This model supports at most 4096")
        }
        _ => Reply::text("{}"),
    })
    .await;
    let mut oa = Oa::dev().await;
    let team = oa.team_with(&model).await;
    let agent = json!({"name": "a", "model": {"name": MODEL, "thinking": "off"}, "output_schema": {"type": "object"}});
    team.add_agent(agent).await;
    let first = team.run("a", "go").await;
    assert_eq!((&first["status"], model.requests().len()), (&json!("succeeded"), 5), "{first}");
    assert_eq!(
        (&model.last().body["model"], &model.last().body["reasoning_effort"]),
        (&json!("scripted"), &json!("low"))
    );
    assert_contains(first["warnings"].to_string(), "features.native_schema: false");
    assert_eq!(team.events_of(&first, "warning").await.len(), 4);

    oa.restart().await;
    assert_eq!(team.run("a", "again").await["warnings"], first["warnings"]);
    assert_eq!(model.requests().len(), 6);
}

#[tokio::test]
async fn what_an_agent_or_an_entry_asks_for_is_never_given_up() {
    let model =
        Model::replying([refusal("max_tokens is too large: 9000; at most 4096. stream_options is unknown")])
            .await;
    let oa = Oa::start().await;
    let team = oa.team_with(&model).await;
    let entry = json!({"id": "scripted", "dialect": {"features": {"stream_usage": true}}});
    team.post("providers/test/models", entry).await.expect(201);
    team.add_agent(json!({"name": "a", "model": {"name": MODEL, "max_tokens": 9000}})).await;
    assert_eq!(team.run("a", "go").await["error"]["code"], "request_rejected");
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn the_default_limit_follows_the_model() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("ok")]).await);
    let team = oa.team_with(&model).await;
    team.post("providers/test/models", json!({"id": "small", "context_window": 8192})).await.expect(201);
    team.post("providers/test/models", json!({"id": "alias", "dialect": {"family": "o3"}})).await.expect(201);
    for (id, limit) in [("plain", 8192), ("gpt-5-mini", 32_000), ("small", 2048), ("alias", 32_000)] {
        team.add_agent(json!({"name": id, "model": format!("test/{id}")})).await;
        team.run(id, "go").await;
        assert_eq!(model.last().body["max_tokens"], limit, "{id}");
    }
}

#[tokio::test]
async fn an_image_that_a_model_cannot_take_is_left_out_and_named() {
    let oa = Oa::start().await;
    for (id, height, refused, why) in [
        ("anthropic/claude-sonnet-5", 8570, "never sent", "cannot be scaled down: it is damaged"),
        ("blind", 720, "unknown variant `image_url`, expected `text`", "cannot take it"),
        ("picky", 720, "Invalid image input: it could not be decoded", "the vendor refused"),
    ] {
        let model = Model::scripted(move |turn| {
            if turn.body.to_string().contains("image_url") {
                refusal(refused)
            } else {
                look_then_answer(turn)
            }
        });
        let (model, mcp) = (model.await, camera(1280, height).await);
        let run = team(&oa, &model, &mcp, json!({"model": format!("test/{id}")})).await.run("a", "go").await;
        assert_eq!(run["status"], "succeeded", "{run}");
        assert_contains(&model.last().results()[0], why);
        assert_contains(run["warnings"].to_string(), why);
    }
}

#[tokio::test]
async fn mistral_gets_no_user_after_a_tool_and_claude_gets_its_cache_marks() {
    let (oa, model, mcp) = (Oa::start().await, Model::scripted(look_then_answer).await, camera(8, 8).await);
    team(&oa, &model, &mcp, json!({"model": "test/mistral-large-latest"})).await.run("a", "go").await;
    assert_eq!(
        each(model.last().messages(), "role"),
        ["system", "user", "assistant", "tool", "assistant", "user"]
    );
    assert!(!model.last().body.to_string().contains("cache_control"));

    team(&oa, &model, &mcp, json!({"model": "test/anthropic/claude-opus-4.6"})).await.run("a", "go").await;
    let is_marked = |message: &Value| message["content"][0]["cache_control"]["type"] == "ephemeral";
    assert_eq!(
        Vec::from_iter(model.last().messages().iter().map(is_marked)),
        [true, false, false, false, true]
    );
}

#[tokio::test]
async fn a_call_id_goes_back_unchanged_only_to_the_model_that_wrote_it() {
    const ID: &str = "functions.s__echo:0/a+signature=that-is-longer-than-forty-bytes";
    let model =
        Model::replying([Reply::default().and_raw_call(ID, "s__echo", "{}"), Reply::text("done")]).await;
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let team = team(&oa, &model, &mcp, json!({})).await;
    let ids_in_the_next_run = async || {
        team.finished(
            &team.post("runs", json!({"agent": "a", "input": "go", "thread": "t"})).await.expect(202),
        )
        .await;
        let messages = model.last().body["messages"].take();
        [&messages[2]["tool_calls"][0]["id"], &messages[3]["tool_call_id"]].map(|id| text(id).to_owned())
    };
    assert_eq!(ids_in_the_next_run().await, [ID; 2]);
    team.put("agents/a", json!({"name": "a", "model": "test/other", "mcp_servers": [{"name": "s"}]}))
        .await
        .expect(200);
    let [call, result] = ids_in_the_next_run().await;
    assert!(call == result && call.len() == 9 && call.chars().all(char::is_alphanumeric), "{call}");
}

#[tokio::test]
async fn a_schema_that_vendors_refuse_is_sent_in_other_words_and_still_enforced() {
    let properties = json!({"$filter": {"type": "string", "pattern": "^(?!x)"}, "ids[]": {"type": "array"}});
    let tool = json!({"name": "find", "inputSchema": {"properties": properties, "required": ["$filter"]}});
    let mcp = Mcp::builder().defined(tool, |_| McpReply::text("found")).start().await;
    let call = |filter| Reply::call("s__find", json!({"_filter": filter, "ids__": [{"_filter": 1}]}));
    let (oa, model) = (Oa::start().await, Model::replying([call("x"), call("y"), Reply::text("done")]).await);
    team(&oa, &model, &mcp, json!({})).await.run("a", "go").await;
    let last = model.last();
    let sent = &last.body["tools"][0]["function"]["parameters"];
    assert_eq!(
        (&sent["required"], &sent["properties"]["_filter"]["pattern"]),
        (&json!(["_filter"]), &Value::Null)
    );
    assert_contains(text(&last.messages()[2]["tool_calls"][0]["function"]["arguments"]), "\"_filter\"");
    assert_eq!(mcp.calls(), [("find".into(), json!({"$filter": "y", "ids[]": [{"_filter": 1}]}))]);
}

#[tokio::test]
async fn reasoning_in_the_text_is_not_the_answer() {
    let (oa, model) =
        (Oa::start().await, Model::replying([Reply::text("<think>Two and two.</think>\n4")]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a", "output_schema": {"type": "integer"}})).await;
    let run = team.run("a", "go").await;
    assert_eq!(
        (&run["output_json"], &team.events_of(&run, "model_reply").await[0]["thinking"]),
        (&json!(4), &json!("Two and two."))
    );
}

#[tokio::test]
async fn a_call_that_is_no_call_is_corrected_and_never_run() {
    let (oa, written) = (Oa::start().await, r#"{"name": "s__echo", "arguments": {"text": "as text"}}"#);
    for miscall in [
        Reply::text(written),
        Reply::text(format!("<tool_call>{written}</tool_call>")),
        Reply::error(400, "tool_use_failed", "Failed to call a function."),
        Reply::default().finish("MALFORMED_FUNCTION_CALL"),
    ] {
        let (mcp, again) = (Mcp::builder().echo().start().await, miscall.clone());
        let model = Model::scripted(move |turn| match (turn.said_by("user").len(), turn.results().len()) {
            (1, _) => again.clone(),
            (_, 0) => Reply::call("s__echo", json!({"text": "as a call"})),
            _ => Reply::text("done"),
        });
        let model = model.await;
        assert_eq!(team(&oa, &model, &mcp, json!({})).await.run("a", "go").await["output"], "done");
        assert_contains(&model.last().said_by("user")[1], "nothing was run");

        let stubborn = Model::replying([miscall]).await;
        let run = team(&oa, &stubborn, &mcp, json!({})).await.run("a", "go").await;
        assert_eq!(
            (&run["error"]["code"], &run["output"], stubborn.requests().len()),
            (&json!("malformed_call"), &Value::Null, 4)
        );
        assert_eq!(mcp.calls(), [("echo".into(), json!({"text": "as a call"}))]);
    }
}

#[tokio::test]
async fn a_model_is_told_of_its_third_same_write() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let call = || Reply::call("s__echo", json!({"text": "sent"}));
    let model = Model::replying([call(), call(), call(), Reply::text("done")]).await;
    team(&oa, &model, &mcp, json!({})).await.run("a", "go").await;
    assert_eq!(
        Vec::from_iter(model.last().results().iter().map(|it| it.contains("same call"))),
        [false, false, true]
    );
}

#[tokio::test]
async fn a_filter_that_answers_with_an_error_is_a_filter() {
    let (oa, model) =
        (Oa::start().await, Model::replying([Reply::error(400, "content_filter", "No.")]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    assert_eq!(team.run("a", "go").await["error"]["code"], "content_filter");
}

#[tokio::test]
async fn openais_reasoning_and_its_follower_keep_their_ids_together() {
    let vendor = Site::start(|hit| {
        let reasoning = json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "e", "summary": []});
        let call =
            json!({"type": "function_call", "id": "fc_1", "call_id": "c", "name": "none", "arguments": "{}"});
        let answer = json!({"type": "message", "content": [{"type": "output_text", "text": "done"}]});
        axum::Json(
            json!({"status": "completed", "output": if hit.index == 0 { json!([reasoning, call]) } else { json!([answer]) }}),
        )
    });
    let (oa, vendor) = (Oa::start().await, vendor.await);
    let team = oa.team().await;
    team.post("providers", json!({"name": "p", "kind": "openai", "settings": {"baseUrl": vendor.url}}))
        .await
        .expect(201);
    team.add_agent(json!({"name": "a", "model": "p/gpt-5"})).await;
    team.run("a", "go").await;
    let input = vendor.hits()[1].json()["input"].take();
    assert_eq!([&input[1]["id"], &input[2]["id"]], ["rs_1", "fc_1"]);
}

#[tokio::test]
async fn bedrock_is_asked_for_a_schema_and_a_cache_by_what_is_behind_the_id() {
    let (oa, vendor) =
        (Oa::start().await, Site::start(|_| (axum::http::StatusCode::BAD_REQUEST, "no")).await);
    let team = oa.team().await;
    let settings = json!({"baseUrl": vendor.url, "apiKey": "k"});
    team.post("providers", json!({"name": "p", "kind": "bedrock", "settings": settings})).await.expect(201);
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    for (name, id, expected) in [
        ("a", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", [true, true]),
        ("b", "us.anthropic.claude-sonnet-5-5", [false, true]),
        ("c", "arn:aws:bedrock:us-east-1:1:application-inference-profile/x1", [false, true]),
        ("d", "meta.llama3-70b-instruct-v1:0", [false, false]),
    ] {
        team.add_agent(json!({"name": name, "model": format!("p/{id}"), "output_schema": schema})).await;
        team.run(name, "go").await;
        let sent = vendor.hits().pop().unwrap().json().to_string();
        assert_eq!(["textFormat", "cachePoint"].map(|field| sent.contains(field)), expected, "{id}");
    }
}
