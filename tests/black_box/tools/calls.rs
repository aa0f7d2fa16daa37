use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::*;

fn is_call(hit: &Hit) -> bool {
    hit.json()["method"] == "tools/call"
}

fn events(body: String) -> Response {
    ([("content-type", "text/event-stream")], body).into_response()
}

fn rejection(hit: &Hit, code: i32, message: &str) -> Response {
    let error =
        json!({"jsonrpc": "2.0", "id": hit.json()["id"], "error": {"code": code, "message": message}});
    (StatusCode::BAD_REQUEST, Json(error)).into_response()
}

#[tokio::test]
async fn the_model_gets_the_meaning_of_every_shape_of_result() {
    const PNG: &str =
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
    let shapes = [
        (
            json!({"content": [{"type": "text", "text": "no such repo"}], "isError": true}),
            "Error: no such repo",
        ),
        (json!({"structuredContent": {"count": 3}}), r#"{"count":3}"#),
        (json!({"content": [{"type": "image", "mimeType": "image/png", "data": PNG}]}), "[image: image/png"),
        (json!({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "notes"}}]}), "notes"),
        (
            json!({"content": [{"type": "resource", "resource": {"uri": "a:b", "blob": PNG}}]}),
            "a:b: image/png",
        ),
        (json!({"content": [{"type": "hologram"}, {"type": "text", "text": "the rest"}]}), "the rest"),
        (json!({"content": []}), "returned nothing"),
        (json!({}), "returned nothing"),
    ];
    for dialect in dialects() {
        let mcp =
            dialect.tool("give", |arguments| McpReply::result(arguments["result"].clone())).start().await;
        let bench = Bench::with_server(&mcp).await;
        let results = bench
            .calls(shapes.iter().map(|(result, _)| json!(["s__give", {"result": result}])).collect())
            .await;
        assert_eq!(results.len(), shapes.len());
        for (result, (_, meaning)) in results.iter().zip(&shapes) {
            assert_contains(result, meaning);
            assert!(!result.contains(&PNG[..20]), "{result}");
        }
        assert_contains(bench.model.last().body.to_string(), &format!("data:image/png;base64,{PNG}"));
    }
}

#[tokio::test]
async fn a_protocol_error_goes_to_the_model_and_the_run_goes_on() {
    let mcp = Mcp::builder()
        .tool("strict", |_| McpReply::protocol_error(-32602, "`repo` is required"))
        .start()
        .await;
    assert_contains(Bench::with_server(&mcp).await.call("s__strict", json!({})).await, "`repo` is required");
}

#[tokio::test]
async fn a_server_that_forgets_its_client_is_greeted_again_and_runs_each_call_once() {
    let mcp = Mcp::builder().handshake().echo().start().await;
    let bench = Bench::with_server(&mcp).await;
    bench.call("s__echo", json!({"text": "warm"})).await;
    mcp.forget_sessions();
    assert_eq!(
        bench.calls(json!([["s__echo", {"text": "a"}], ["s__echo", {"text": "b"}]])).await,
        ["a", "b"]
    );
    assert_eq!(mcp.calls().len(), 3);
}

#[tokio::test]
async fn a_server_that_answers_a_stale_session_with_400_is_greeted_again_too() {
    let first_session = std::sync::OnceLock::new();
    let mcp = Mcp::builder().handshake().echo().intercept(move |hit| {
        let session = hit.header("mcp-session-id");
        let stale = is_call(hit) && first_session.get_or_init(|| session.to_owned()) == session;
        stale.then(|| rejection(hit, -32000, "Bad Request: No valid session ID provided"))
    });
    let mcp = mcp.start().await;
    assert_eq!(Bench::with_server(&mcp).await.call("s__echo", json!({"text": "hi"})).await, "hi");
    assert_eq!(mcp.calls().len(), 1);
}

#[tokio::test]
async fn a_call_that_may_have_arrived_is_not_sent_again_and_the_model_is_told() {
    let faults: [fn() -> Response; 4] = [
        || StatusCode::BAD_GATEWAY.into_response(),
        || events(": working\n\n".into()),
        || events("id: 1\ndata:\nretry: 1\n\n".into()),
        || "{\"jsonrpc\": \"2.".into_response(),
    ];
    let mcp = Mcp::builder()
        .handshake()
        .echo()
        .intercept(move |hit| Some(faults[hit.json()["params"]["arguments"]["fault"].as_u64()? as usize]()));
    let mcp = mcp.start().await;
    let bench = Bench::with_server(&mcp).await;
    for fault in 0..faults.len() {
        assert_contains(
            bench.call("s__echo", json!({"fault": fault})).await,
            "may or may not have taken effect",
        );
        assert_eq!(asked(&mcp, "tools/call"), fault + 1);
    }
    assert_eq!(bench.call("s__echo", json!({"text": "still here"})).await, "still here");
}

#[tokio::test]
async fn an_answer_whose_stream_is_cut_is_resumed_without_calling_again() {
    let mcp = Mcp::builder().handshake().echo().intercept(|hit| match hit.header("last-event-id") {
        "" => is_call(hit).then(|| events(format!("id: {}\nretry: 1\ndata:\n\n", hit.json()["id"]))),
        id => {
            let result = json!({"content": [{"type": "text", "text": "resumed"}]});
            Some(events(format!("data: {{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{result}}}\n\n")))
        }
    });
    let mcp = mcp.start().await;
    assert_eq!(Bench::with_server(&mcp).await.call("s__echo", json!({})).await, "resumed");
    assert_eq!(asked(&mcp, "tools/call"), 1);
}

#[tokio::test]
async fn a_tool_that_wants_an_argument_in_a_header_gets_it_from_a_cold_start() {
    let schema =
        json!({"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
    let mcp =
        Mcp::builder().defined(json!({"name": "query", "inputSchema": schema}), |_| McpReply::text("routed"));
    let mcp = mcp.intercept(|hit| {
        (is_call(hit) && hit.header("mcp-param-region") != "eu")
            .then(|| rejection(hit, -32020, "header mismatch"))
    });
    let (mcp, mut bench) = (mcp.start().await, Bench::on(Oa::dev().await).await);
    bench.grant(json!({"name": "s", "url": mcp.url})).await;
    bench.oa.restart().await;
    assert_eq!(bench.call("s__query", json!({"region": "eu"})).await, "routed");
    assert_eq!(mcp.calls().len(), 1);
}

#[tokio::test]
async fn a_slow_call_holds_up_no_other_to_the_same_server() {
    let gate = Gate::new();
    let held = gate.clone();
    let mcp = Mcp::builder().tool("slow", move |_| McpReply::text("late").after(&held)).start().await;
    let bench = Bench::with_server(&mcp).await;
    let calls = bench.calls((0..24).map(|n| json!(["s__slow", {"n": n}])).collect());
    let (results, ()) = tokio::join!(calls, async {
        gate.reached(24).await;
        gate.open();
    });
    assert_eq!(results, ["late"; 24]);
}

#[tokio::test]
async fn a_result_past_the_limit_is_a_tool_error_that_names_it() {
    for dialect in [Mcp::builder(), Mcp::builder().event_stream()] {
        let mcp = dialect.tool("big", |arguments| {
            McpReply::text("x".repeat((arguments["mib"].as_u64().unwrap() as usize) << 20))
        });
        let mcp = mcp.start().await;
        let bench = Bench::with_server(&mcp).await;
        for mib in [9, 17] {
            assert_contains(bench.call("s__big", json!({"mib": mib})).await, "limit of 8 MiB");
        }
        bench.oa.assert_memory_stayed_bounded();
    }
}

/// The client runs in this process, whose clock can skip.
#[tokio::test]
async fn a_server_that_never_answers_is_given_five_minutes_and_one_call() {
    use oa_domain::tool::{Scope, Session};
    use oa_source::{Server, Sessions, ToolCall, ToolError, ToolSource};

    struct Unkept;

    #[async_trait::async_trait]
    impl Sessions for Unkept {
        fn scope(&self) -> Scope {
            Scope::Team
        }

        async fn load(&self) -> Result<Option<Session>, ToolError> {
            Ok(None)
        }

        async fn save(&self, _: Session) -> Result<(), ToolError> {
            Ok(())
        }
    }

    let gate = Gate::new();
    let held = gate.clone();
    let mcp = Mcp::builder().tool("slow", move |_| McpReply::text("late").after(&held)).start().await;
    let endpoint =
        oa_domain::tool::Endpoint::Http { url: mcp.url.parse().unwrap(), token: None, headers: [].into() };
    let server = Server {
        id: format!("res_{:032x}", 1).parse().unwrap(),
        endpoint,
        protocol: None,
        auth: Default::default(),
        operations_sha256: None,
    };
    let client =
        oa_mcp::Client::new(oa_net::Client::new(oa_net::Guard::new(["127.0.0.1/32".parse().unwrap()])));
    let began = tokio::time::Instant::now();
    let time = std::time::Duration::from_secs(330);
    let call = ToolCall {
        server: &server,
        sessions: &Unkept,
        run: oa_domain::RunRef { team: oa_domain::TeamId(1), id: oa_domain::RunId(1) },
        id: [1, 1, 0].into(),
        user: None,
        tool: "slow",
        arguments: json!({}),
        resumption: None,
        time,
    };
    let (outcome, ()) = tokio::join!(client.call(call), async {
        gate.reached(1).await;
        tokio::time::pause();
    });
    assert!(matches!(outcome.progress, Err(ToolError::OutcomeUnknown(_))), "{outcome:?}");
    assert_eq!((began.elapsed().as_secs() / 60, mcp.calls().len()), (5, 1));
}

#[tokio::test]
async fn text_cut_inside_a_character_is_still_a_result() {
    for (kind, frame) in [("application/json", ""), ("text/event-stream", "data: ")] {
        let mcp = Mcp::builder().echo().intercept(move |hit| {
            let (id, content) = (hit.json()["id"].take(), r#"[{"type": "text", "text": "shipped \ud83d"}]"#);
            let body = format!(
                "{frame}{{\"jsonrpc\": \"2.0\", \"id\": {id}, \"result\": {{\"content\": {content}}}}}\n\n"
            );
            let reply = axum::response::IntoResponse::into_response(([("content-type", kind)], body));
            (hit.json()["method"] == "tools/call").then_some(reply)
        });
        let mcp = mcp.start().await;
        assert_eq!(Bench::with_server(&mcp).await.call("s__echo", json!({})).await, "shipped \u{fffd}");
    }
}

#[tokio::test]
async fn a_loose_schema_is_offered_and_a_null_that_it_lacks_is_left_out() {
    let properties = json!({"n": {"minimum": 0, "exclusiveMinimum": true}, "a": {"type": "bool"}, "b": {"type": "str", "nullable": true}});
    let tool = json!({"name": "t", "inputSchema": {"properties": properties}});
    let mcp = Mcp::builder().defined(tool, |_| McpReply::text("ok")).start().await;
    let bench = Bench::with_server(&mcp).await;
    assert_contains(bench.call("s__t", json!({"n": 0})).await, "do not fit");
    assert_eq!(bench.call("s__t", json!({"n": 1, "a": null, "b": null})).await, "ok");
    assert_eq!(mcp.calls(), [("t".into(), json!({"n": 1, "b": null}))]);
}
