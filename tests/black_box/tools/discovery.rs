use axum::http::StatusCode;
use axum::response::IntoResponse;

use super::*;

fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

#[tokio::test]
async fn every_page_is_read_until_a_cursor_repeats() {
    let oa = Oa::start().await;
    for (dialect, protocol) in
        dialects().into_iter().zip(["2026-07-28", "2026-07-28", "2025-11-25", "2025-11-25"])
    {
        let mcp = dialect.pages(|cursor| match cursor.as_str() {
            None => json!({"tools": [tool("a")], "nextCursor": ""}),
            Some("") => json!({"tools": [], "nextCursor": "last"}),
            Some(_) => json!({"tools": [tool("b"), tool("a")], "nextCursor": "last"}),
        });
        let (mcp, team) = (mcp.start().await, oa.team().await);
        assert_eq!(team.add_server("s", &mcp).await["protocol"], protocol);
        assert_eq!(each(&team.list("mcp-servers/s/tools").await, "name"), ["a", "b"]);
        assert_eq!(asked(&mcp, "tools/list"), 3);
    }
}

#[tokio::test]
async fn one_bad_tool_is_set_aside_visibly_and_the_others_work() {
    for dialect in dialects() {
        let never = |_: &Value| McpReply::error("a tool that is set aside was called");
        let mcp = dialect
            .defined(json!({"name": "broken", "inputSchema": "text"}), never)
            .defined(json!({"name": "remote", "inputSchema": {"$ref": "other.json"}}), never)
            .defined(json!({"name": "no.schema/née"}), |_| McpReply::text("aliased"));
        let mcp = mcp.echo().start().await;
        let bench = Bench::with_server(&mcp).await;
        let tools = bench.team.list("mcp-servers/s/tools").await;
        assert_eq!(
            Vec::from_iter(tools.iter().map(|tool| tool["set_aside"].is_string())),
            [true, true, false, false]
        );

        assert_eq!(bench.calls(json!([["s__echo", {"text": "hi"}], ["s__broken", {}]])).await[0], "hi");
        let turn = bench.model.last();
        let offered = Vec::from_iter(turn.tools().into_iter().filter(|name| name.starts_with("s__")));
        let alias = offered.iter().find(|name| name.starts_with("s__no_schema")).unwrap();
        assert_eq!(offered.len(), 2);
        assert_eq!(bench.call(alias, json!({})).await, "aliased");
        assert_eq!(Vec::from_iter(mcp.calls().into_iter().map(|(tool, _)| tool)), ["echo", "no.schema/née"]);
    }
}

#[tokio::test]
async fn a_server_with_too_many_tools_is_refused_and_not_saved() {
    let endless = |cursor: &Value| {
        let page = cursor.as_str().map_or(0, str::len);
        let tools = Vec::from_iter((0..700).map(|n| tool(&format!("t{page}_{n}"))));
        json!({"tools": tools, "nextCursor": "x".repeat(page + 1)})
    };
    let (oa, mcp) = (Oa::start().await, Mcp::builder().pages(endless).start().await);
    let team = oa.team().await;
    team.post("mcp-servers", json!({"name": "s", "url": mcp.url})).await.refused(422, "2000 tools");
    assert!(team.list("mcp-servers").await.is_empty());
}

#[tokio::test]
async fn a_url_that_is_no_mcp_endpoint_says_so() {
    let site = Site::start(|hit| match hit.uri.path() {
        "/page" => (StatusCode::OK, "<html>Welcome</html>"),
        "/private" => (StatusCode::UNAUTHORIZED, ""),
        _ => (StatusCode::NOT_FOUND, ""),
    });
    let (oa, site) = (Oa::start().await, site.await);
    let team = oa.team().await;
    for (path, words) in
        [("page", "not an MCP message"), ("private", "check its token"), ("sse", "ends in /mcp")]
    {
        team.post("mcp-servers", json!({"name": "s", "url": format!("{}/{path}", site.url)}))
            .await
            .refused(502, words);
    }
}

#[tokio::test]
async fn an_older_server_that_fails_on_the_probe_is_still_reached() {
    let mcp = Mcp::builder().handshake().echo().intercept(|hit| {
        (hit.json()["method"] == "server/discover").then(|| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    });
    let (oa, mcp) = (Oa::start().await, mcp.start().await);
    assert_eq!(oa.team().await.add_server("s", &mcp).await["tool_count"], 1);
}

#[tokio::test]
async fn the_revision_is_remembered_and_a_runs_calls_share_one_handshake() {
    let mcp = Mcp::builder().handshake().echo().start().await;
    let mut bench = Bench::on(Oa::dev().await).await;
    bench.grant(json!({"name": "s", "url": mcp.url})).await;
    bench.oa.restart().await;
    for _ in 0..3 {
        assert_eq!(
            bench.calls(json!([["s__echo", {"text": "a"}], ["s__echo", {"text": "b"}]])).await,
            ["a", "b"]
        );
    }
    assert_eq!(["server/discover", "initialize", "tools/list"].map(|method| asked(&mcp, method)), [1, 4, 1]);
}

#[tokio::test]
async fn a_schema_may_hold_an_integer_of_more_than_64_bits() {
    let oa = Oa::start().await;
    let schema = r#"{"type":"object","properties":{"id":{"maximum":18446744073709552000}}}"#;
    let schema: Value = serde_json::from_str(schema).unwrap();
    for dialect in dialects() {
        let tool = json!({"name": "a", "inputSchema": schema});
        let (mcp, team) = (dialect.defined(tool, |_| McpReply::text("")).start().await, oa.team().await);
        team.add_server("s", &mcp).await;
        assert_eq!(team.list("mcp-servers/s/tools").await[0]["input_schema"], schema);
    }
}
