//! Runs that are long or large enough to meet the limits of SQS and Lambda on a deployed stack.

use oa_domain::tool::sha256_hex;

use crate::support::*;

/// Text that barely compresses.
fn noise(bytes: usize) -> String {
    (0..bytes / 64).map(|n| sha256_hex(n.to_string())).collect()
}

#[tokio::test]
async fn a_run_of_thirty_turns_is_not_taken_for_a_loop() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let model = Model::scripted(|turn| match turn.results().len() {
        29 => Reply::text("done"),
        n => Reply::call("tools__echo", json!({"text": n.to_string()})),
    })
    .await;
    let team = oa.team_with(&model).await;
    team.add_server("tools", &mcp).await;
    team.add_agent(json!({"name": "a", "max_steps": 30, "mcp_servers": [{"name": "tools"}]})).await;
    let run = team.run("a", "go").await;
    assert_eq!((&run["output"], &run["steps"], mcp.calls().len()), (&json!("done"), &json!(30), 29));
}

#[tokio::test]
async fn a_request_and_a_reply_too_large_for_a_message_arrive_whole() {
    let (oa, model) = (Oa::start().await, Model::scripted(|turn| Reply::text(turn.input())).await);
    let (team, input) = (oa.team_with(&model).await, noise(900_000));
    team.add_agent(json!({"name": "a"})).await;
    assert!(team.run("a", &input).await["output"] == input);
}

#[tokio::test]
async fn a_script_reads_results_and_returns_a_value_too_large_for_an_invoke() {
    let oa = Oa::start().await;
    // As JSON, a quotation mark takes two bytes and a control character six.
    let mcp = Mcp::builder().tool("large", |_| McpReply::text("\"".repeat(3_400_000))).start().await;
    let code = r"return (await tools.tools__large({})).length + ':' + '\x01'.repeat(1e6)";
    let model = Model::replying([Reply::call("run_code", json!({"code": code})), Reply::text("done")]).await;
    let team = oa.team_with(&model).await;
    team.add_server("tools", &mcp).await;
    team.add_agent(json!({"name": "a", "pattern": "code", "mcp_servers": [{"name": "tools"}]})).await;
    assert_eq!(team.run("a", "go").await["output"], "done");
    assert_contains(&model.last().results()[0], "3400000:");
}
