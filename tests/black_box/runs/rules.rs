//! Which calls the rules in `ask` let through, judged by what the tool's server saw.

use std::sync::Arc;

use parking_lot::Mutex;

use super::*;

/// Makes the calls that its input lists as `[[tool, arguments], ...]`, all in one turn.
async fn calling() -> Model {
    Model::scripted(|turn| match turn.step() {
        0 => {
            let calls: Vec<(String, Value)> = serde_json::from_str(&turn.input()).unwrap();
            calls.into_iter().fold(Reply::default(), |reply, (tool, given)| {
                reply.and_call(&format!("tools__{tool}"), given)
            })
        }
        _ => Reply::text("done"),
    })
    .await
}

/// Its list of tools is whatever `tools` holds.
async fn listing(tools: &Arc<Mutex<Value>>) -> Mcp {
    let tools = tools.clone();
    Mcp::builder().pages(move |_| json!({"tools": *tools.lock()})).start().await
}

fn tool(name: &str, properties: Value) -> Arc<Mutex<Value>> {
    Arc::new(Mutex::new(json!([{"name": name, "inputSchema": {"type": "object", "properties": properties}}])))
}

fn asking(rule: Value) -> Value {
    json!({"mcp_servers": [{"name": "tools", "ask": [rule]}]})
}

/// The arguments of the calls that wait.
async fn asked(team: &Team, tool: &str, calls: &[Value]) -> Vec<Value> {
    let run =
        team.run("a", &Value::from_iter(calls.iter().map(|call| json!([tool, call]))).to_string()).await;
    each(run["pending_approvals"].as_array().unwrap(), "arguments")
}

#[tokio::test]
async fn a_call_asks_unless_its_rule_surely_does_not_hold() {
    let (oa, model, mcp) = (Oa::start().await, calling().await, listing(&tool("merge", json!({}))).await);
    let team =
        team_of(&oa, &model, &mcp, asking(json!({"tool": "merge", "when": {"branch": ["main"]}}))).await;
    let doubtful =
        [json!({}), json!({"branch": null}), json!({"branch": "MAIN"}), json!({"branch": ["main"]})];
    let safe = json!({"branch": "dev"});
    assert_eq!(asked(&team, "merge", &[&doubtful[..], std::slice::from_ref(&safe)].concat()).await, doubtful);
    assert_eq!(mcp.calls(), [("merge".into(), safe)]);
}

#[tokio::test]
async fn a_comparison_written_as_text_is_refused_and_gt_works() {
    let mcp = listing(&tool("refund", json!({"amount": {"type": "number"}}))).await;
    let (oa, model) = (Oa::start().await, calling().await);
    let rule = |amount| asking(json!({"tool": "refund", "when": {"amount": amount}}));
    let team = team_of(&oa, &model, &mcp, rule(json!({"gt": 100}))).await;
    let mut written = rule(json!([">100"]));
    (written["name"], written["model"]) = ("a".into(), MODEL.into());
    team.put("agents/a", written).await.refused(422, "{gt: 100}");

    let (large, small) = (json!({"amount": 5000}), json!({"amount": 100}));
    assert_eq!(asked(&team, "refund", &[large.clone(), small.clone()]).await, [large]);
    assert_eq!(mcp.calls(), [("refund".into(), small)]);
}

#[tokio::test]
async fn a_tool_in_ask_that_is_renamed_still_asks_and_discover_names_its_agents() {
    let tools = tool("merge", json!({}));
    let (oa, model, mcp) = (Oa::start().await, calling().await, listing(&tools).await);
    let team = team_of(&oa, &model, &mcp, asking("merge".into())).await;
    team.add_agent(json!({"name": "unaffected", "mcp_servers": [{"name": "tools"}]})).await;
    tools.lock()[0]["name"] = "merge_branch".into();

    let found = team.post("mcp-servers/tools/discover", json!({})).await.expect(200);
    assert_eq!(found["affected_agents"], json!(["a"]));
    assert_contains(text(&found["warnings"][0]), "every call to the server asks; change the grants of `a`");
    assert_eq!(asked(&team, "merge_branch", &[json!({})]).await, [json!({})]);
    assert_eq!(mcp.calls(), []);
}

#[tokio::test]
async fn a_rule_that_a_new_schema_cannot_meet_asks_every_time() {
    let tools = tool("merge", json!({"branch": {"enum": ["main", "dev"]}}));
    let (oa, model, mcp) = (Oa::start().await, calling().await, listing(&tools).await);
    let team =
        team_of(&oa, &model, &mcp, asking(json!({"tool": "merge", "when": {"branch": ["main"]}}))).await;
    tools.lock()[0]["inputSchema"]["properties"]["branch"]["enum"][0] = "trunk".into();

    let found = team.post("mcp-servers/tools/discover", json!({})).await.expect(200);
    assert_contains(text(&found["warnings"][0]), "so it asks every time");
    assert_eq!(asked(&team, "merge", &[json!({"branch": "trunk"})]).await.len(), 1);
    assert_eq!(mcp.calls(), []);
}

#[tokio::test]
async fn allow_with_its_last_entry_commented_out_is_refused() {
    let (oa, model, mcp) = (Oa::start().await, calling().await, echo_server().await);
    let team =
        team_of(&oa, &model, &mcp, json!({"mcp_servers": [{"name": "tools", "allow": ["echo"]}]})).await;
    let file =
        format!("name: a\nmodel: {MODEL}\nmcp_servers:\n  - name: tools\n    allow:\n      # - echo\n");
    let put = team.request("PUT", "agents/a").header("content-type", "application/yaml").body(file);
    Answer::of(put)
        .await
        .refused(422, "`allow: []` to grant no tool, or leave `allow` out to grant every tool");
    assert_eq!(team.get("agents/a").await.expect(200)["mcp_servers"][0]["allow"], json!(["echo"]));
}
