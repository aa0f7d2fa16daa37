//! The team as an MCP server.

use super::*;

async fn rpc(team: &Team, method: &str, params: Value) -> Value {
    team.post("mcp", json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})).await.expect(200)
}

async fn call(team: &Team, name: &str, arguments: Value) -> Value {
    rpc(team, "tools/call", json!({"name": name, "arguments": arguments})).await["result"].take()
}

#[tokio::test]
async fn one_teams_agent_can_be_another_teams_tool() {
    let inner = Model::scripted(|turn| Reply::text(format!("label for {}", turn.input()))).await;
    let outer =
        Model::replying([Reply::call("them__triage", json!({"input": "issue 1"})), Reply::text("done")])
            .await;
    let oa = Oa::dev().await;
    let (serving, calling) = (oa.team_with(&inner).await, oa.team_with(&outer).await);
    serving.add_agent(json!({"name": "triage", "description": "Labels issues"})).await;
    let (url, token) = (
        format!("{}/teams/{}/mcp", oa.server(), serving.name),
        serving.member("guest", "runner").await.token.clone(),
    );
    let server =
        calling.post("mcp-servers", json!({"name": "them", "url": url, "token": token})).await.expect(201);
    assert_eq!(server["protocol"], "2026-07-28");
    assert_eq!(each(&calling.list("mcp-servers/them/tools").await, "name"), ["oa__wait", "triage"]);

    calling.add_agent(json!({"name": "a", "mcp_servers": [{"name": "them"}]})).await;
    assert_eq!(calling.run("a", "go").await["status"], "succeeded");
    assert_contains(&outer.last().results()[0], "label for issue 1");
    assert_eq!(each(&serving.list("runs").await, "started_by"), ["guest"]);
}

#[tokio::test]
async fn a_run_that_outlasts_its_call_is_picked_up_by_the_next() {
    let gate = Gate::new();
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("at last").after(&gate)]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let early = call(&team, "a", json!({"input": "go", "wait": 0})).await;
    assert_eq!(early["isError"], false);
    assert_contains(text(&early["content"][0]["text"]), "oa__wait");

    gate.open();
    let run = json!({"id": early["structuredContent"]["run"]});
    team.finished(&run).await;
    assert_eq!(call(&team, "oa__wait", json!({"run": run["id"]})).await["content"][0]["text"], "at last");
    assert_eq!(call(&oa.team().await, "oa__wait", json!({"run": run["id"]})).await["isError"], true);
}

#[tokio::test]
async fn a_failed_run_or_a_bad_argument_is_a_result_and_an_unknown_tool_an_error() {
    let (oa, model) =
        (Oa::start().await, Model::replying([Reply::error(401, "invalid_api_key", "no")]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    for (arguments, words) in [(json!({"input": "go"}), "key_rejected"), (json!({"inptu": "go"}), "`input`")]
    {
        let result = call(&team, "a", arguments).await;
        assert_eq!(result["isError"], true);
        assert_contains(text(&result["content"][0]["text"]), words);
    }
    assert_eq!(rpc(&team, "tools/call", json!({"name": "b"})).await["error"]["code"], -32602);
    assert_eq!(rpc(&team, "prompts/list", json!({})).await["error"]["code"], -32601);
}

#[tokio::test]
async fn a_handshake_agrees_on_a_revision_and_an_unknown_one_is_told_those_served() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    for (asked, agreed) in [("2025-06-18", "2025-06-18"), ("1999-01-01", "2025-11-25")] {
        assert_eq!(
            rpc(&team, "initialize", json!({"protocolVersion": asked, "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}})).await["result"]["protocolVersion"],
            agreed
        );
    }
    team.post("mcp", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await.expect(202);
    let list = team.request("POST", "mcp").json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}));
    let refused = Answer::of(list.header("mcp-protocol-version", "2099-01-01")).await.expect(400);
    assert_eq!(refused["error"]["data"]["supported"][0], "2026-07-28");
}
