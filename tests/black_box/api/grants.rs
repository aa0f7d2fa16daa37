//! A grant never names something that the team does not have.

use super::*;

#[tokio::test]
async fn a_grant_of_what_the_team_lacks_is_refused_by_name_and_changes_nothing() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let team = oa.team().await;
    team.add_server("tools", &mcp).await;
    team.add_agent(json!({"name": "old"})).await;
    for (grants, words) in [
        (json!({"mcp_servers": [{"name": "tools"}, {"name": "github"}]}), "no MCP server `github`"),
        (
            json!({"mcp_servers": [{"name": "tools", "allow": ["ecko"]}]}),
            "no tool `ecko`; did you mean `echo`?",
        ),
        (json!({"mcp_servers": [{"name": "tools", "ask": ["ecko"]}]}), "no tool `ecko`"),
        (json!({"mcp_servers": [{"name": "tools"}], "skills": ["pdf"]}), "no skill `pdf`"),
        (json!({"delegation": "listed", "delegates": ["billing"]}), "no agent `billing`"),
    ] {
        team.post("agents", agent("new", grants.clone())).await.refused(422, words);
        team.put("agents/old", agent("old", grants)).await.refused(422, words);
    }
    assert_eq!(each(&team.list("agents").await, "version"), [1]);
    team.delete("mcp-servers/tools").await.expect(204);
}

#[tokio::test]
async fn what_is_granted_cannot_be_deleted_until_its_agents_are() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let team = oa.team().await;
    team.add_server("tools", &mcp).await;
    team.add_skill(&skill_file("pdf")).await;
    for name in ["a", "b"] {
        team.add_agent(json!({"name": name, "mcp_servers": [{"name": "TOOLS"}], "skills": ["pdf"]})).await;
    }
    for path in ["mcp-servers/tools", "skills/pdf"] {
        assert_eq!(team.delete(path).await.refused(409, "`a`, `b`")["code"], "in_use");
    }
    team.delete("agents/a").await.expect(204);
    team.delete("agents/b").await.expect(204);
    for path in ["mcp-servers/tools", "skills/pdf"] {
        team.delete(path).await.expect(204);
        team.get(path).await.expect(404);
    }
}

#[tokio::test]
async fn a_deleted_agent_leaves_every_list_of_delegates_and_its_heir_joins_none() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    team.add_agent(json!({"name": "stays"})).await;
    team.add_agent(json!({"name": "goes", "delegation": "listed", "delegates": ["goes"]})).await;
    // More than one transaction takes.
    for n in 0..14 {
        team.add_agent(
            json!({"name": format!("a{n}"), "delegation": "listed", "delegates": ["GOES", "stays"]}),
        )
        .await;
    }
    team.delete("agents/goes").await.expect(204);
    team.add_agent(json!({"name": "goes"})).await;
    for holder in &team.list("agents").await[..14] {
        assert_eq!((&holder["delegates"], &holder["version"]), (&json!(["stays"]), &json!(2)));
    }
    team.post("agents/a0/rollback", json!({"version": 1})).await.refused(422, "an earlier `goes`");
}

#[tokio::test]
async fn delegates_need_not_exist_while_they_have_no_effect() {
    let oa = Oa::start().await;
    let saved = oa.team().await.add_agent(json!({"name": "a", "delegates": ["billing"]})).await;
    assert_contains(saved["warnings"].to_string(), "no effect");
}

#[tokio::test]
async fn a_rule_on_an_argument_that_its_tool_lacks_is_a_warning() {
    let merge = json!({"name": "merge", "inputSchema": {"type": "object", "properties": {"branch": {}}}});
    let mcp = Mcp::builder().defined(merge, |_| McpReply::text("merged")).start().await;
    let oa = Oa::start().await;
    let team = oa.team().await;
    team.add_server("git", &mcp).await;
    for (argument, warns) in [("branch", false), ("brnch", true)] {
        let ask = json!([{"tool": "merge", "when": {argument: ["main"]}}]);
        let saved =
            team.add_agent(json!({"name": argument, "mcp_servers": [{"name": "git", "ask": ask}]})).await;
        assert_eq!(saved["warnings"].to_string().contains("did you mean `branch`?"), warns, "{saved}");
    }
}
