//! Children, and the limits on their trees.

use super::*;

#[tokio::test]
async fn eight_children_all_work_at_once_and_report_in_order() {
    let (oa, mcp, gate) = (Oa::start().await, echo_server().await, Gate::new());
    let held = gate.clone();
    let model = Model::scripted(move |turn| match (turn.input().as_str(), turn.step()) {
        ("go", 0) => (0..8).fold(Reply::default(), |reply, n| {
            reply.and_call("delegate", json!({"agent": "child", "task": n.to_string()}))
        }),
        ("go", _) => Reply::text(turn.results().concat()),
        (task, _) => Reply::text(task).after(&held),
    });
    let model = model.await;
    let team = team_of(&oa, &model, &mcp, json!({"delegation": "team"})).await;
    team.add_agent(json!({"name": "child"})).await;
    let run = team.start("a", "go").await;
    // No child is answered until all eight are waiting on their model.
    gate.reached(8).await;
    gate.open();

    let run = team.finished(&run).await;
    assert_eq!(run["output"], "01234567");
    assert_eq!(
        (&run["usage"]["input_tokens"], &run["tree_usage"]["input_tokens"]),
        (&json!(20), &json!(100))
    );
    let children = team.list(&path(&run, "/children")).await;
    assert_eq!(each(&children, "id"), each(&team.events_of(&run, "delegated").await, "run"));
    assert!(
        children.len() == 8
            && children.iter().all(|child| child["parent"] == run["id"] && child["depth"] == 1)
    );
}

#[tokio::test]
async fn parent_and_child_neither_see_nor_reach_each_others_tools() {
    let oa = Oa::start().await;
    let mcp = Mcp::builder().echo().tool("own", |_| McpReply::text("own")).start().await;
    let model = Model::scripted(|turn| match (turn.input().as_str(), turn.step()) {
        ("go", 0) => delegate("child", "task").and_call("tools__own", json!({})),
        ("task", 0) => {
            echo("the parent's").and_call("call_tool", json!({"name": "tools__echo", "arguments": {}}))
        }
        _ => Reply::text(turn.results().join("|")),
    });
    let model = model.await;
    let grant = |tool| json!([{"name": "tools", "allow": [tool]}]);
    let parent = json!({"instructions": "Parent.", "delegation": "team", "mcp_servers": grant("echo")});
    let team = team_of(&oa, &model, &mcp, parent).await;
    team.add_agent(json!({"name": "child", "instructions": "Child.", "mcp_servers": grant("own")})).await;

    assert_eq!(text(&team.run("a", "go").await["output"]).matches("not granted").count(), 3);
    assert_eq!(mcp.calls(), []);
    for turn in model.requests() {
        match turn.instructions().as_str() {
            "Child." => assert_eq!(turn.tools(), ["tools__own", "read_result"]),
            _ => assert_eq!(turn.tools(), ["tools__echo", "delegate", "find_agents", "read_result"]),
        }
    }
}

#[tokio::test]
async fn a_refused_target_and_a_failed_child_are_tool_errors() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let model = Model::scripted(|turn| match (turn.input().as_str(), turn.step()) {
        ("go", 0) => ["unlisted", "absent", "poor"].iter().fold(Reply::default(), |reply, agent| {
            reply.and_call("delegate", json!({"agent": agent, "task": "task"}))
        }),
        _ => Reply::text("done"),
    });
    let model = model.await;
    let team = team_of(&oa, &model, &mcp, json!({"delegation": "listed"})).await;
    team.run("a", "nobody is listed").await;
    assert!(!model.last().tools().contains(&"delegate"));

    team.add_agent(json!({"name": "unlisted"})).await;
    team.add_agent(json!({"name": "poor", "description": "Has no tokens", "token_budget": 1})).await;
    team.add_agent(json!({"name": "boss", "delegation": "listed", "delegates": ["poor"]})).await;
    assert_eq!(team.run("boss", "go").await["output"], "done");
    assert_contains(model.last().system(), "- poor: Has no tokens");
    let expected =
        ["not an agent that you may", "not an agent that you may", "`poor` failed with token_budget"];
    model.last().results().iter().zip(expected).for_each(|(result, words)| assert_contains(result, words));
}

/// Two agents, each of which hands work to the other in every turn that it can.
async fn endless(oa: &Oa, fields: Value) -> (Team, Model) {
    let model = Model::scripted(|turn| {
        let other = if turn.system().starts_with("ping") { "pong" } else { "ping" };
        let again = json!({"agent": other, "task": "again"});
        match turn.tools().contains(&"delegate") {
            true => delegate(other, "again").and_call("delegate", again.clone()).and_call("delegate", again),
            false => Reply::text("as deep as it goes"),
        }
    });
    let model = model.await;
    let team = oa.team_with(&model).await;
    for name in ["ping", "pong"] {
        let mut agent = fields.clone();
        (agent["name"], agent["instructions"], agent["delegation"]) =
            (name.into(), name.into(), "team".into());
        team.add_agent(agent).await;
    }
    (team, model)
}

#[tokio::test]
async fn endless_delegation_stops_at_depth_three_and_fifty_runs() {
    let oa = Oa::start().await;
    let (team, model) = endless(&oa, json!({"max_steps": 3})).await;
    let root = team.run("ping", "go").await;
    assert_failed(&root, "max_steps", "3");
    let tree = team.list(&format!("runs?root={}", text(&root["id"]))).await;
    assert_eq!(tree.len(), 50);
    assert_eq!(tree.iter().map(|run| run["depth"].as_u64()).max(), Some(Some(3)));
    assert!(tree.iter().all(|run| (run["depth"] == 3) == (run["output"] == "as deep as it goes")));
    assert_contains(&model.last().results()[3], "already has 50 runs");
}

#[tokio::test]
async fn endless_delegation_stops_at_the_trees_token_budget() {
    let oa = Oa::start().await;
    let (team, _model) = endless(&oa, json!({"tree_token_budget": 100})).await;
    let root = team.run("ping", "go").await;
    assert_failed(&root, "tree_token_budget", "tree_token_budget is 100");
    // Seven calls pass the budget, and each run that they started may have one in flight.
    assert!(root["tree_usage"]["input_tokens"].as_u64().unwrap() <= 10 * (7 + 18), "{root}");
}

#[tokio::test]
async fn cancelling_a_run_cancels_every_descendant() {
    let (oa, mcp, gate) = (Oa::start().await, echo_server().await, Gate::new());
    let held = echo("late").after(&gate);
    let model = Model::scripted(move |turn| match turn.input().as_str() {
        "go" => delegate("a", "child"),
        "child" => delegate("a", "grandchild"),
        _ => held.clone(),
    });
    let model = model.await;
    let team = team_of(&oa, &model, &mcp, json!({"delegation": "team"})).await;
    let root = team.start("a", "go").await;
    gate.reached(1).await;
    team.post(&path(&root, "/cancel"), json!({})).await.expect(200);
    for run in team.list("runs").await {
        assert_eq!(team.finished(&run).await["status"], "cancelled");
    }
    let root = team.get(&path(&root, "")).await.expect(200);
    // The call that was cut adds its input a moment later, and has no output.
    assert_eq!((team.list("runs").await.len(), &root["tree_usage"]["output_tokens"]), (3, &json!(10)));
}

#[tokio::test]
async fn a_cancelled_tree_costs_the_same_in_the_list_as_on_its_own_route() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let model = Model::scripted(|turn| match turn.input().as_str() {
        "go" => delegate("a", "child").tokens(125_000, 0),
        _ => echo("wait").tokens(6_000_000, 0),
    });
    let agent = json!({"delegation": "team", "token_budget": 9_000_000, "mcp_servers": [{"name": "tools", "ask": ["*"]}]});
    let model = model.await;
    let team = team_of(&oa, &model, &mcp, agent).await;
    team.post("providers/test/models", json!({"id": "scripted", "prices": {"input": 1}})).await.expect(201);
    let root = team.run("a", "go").await;
    team.post(&path(&root, "/cancel"), json!({})).await.expect(200);
    let (listed, own) = (team.list("runs?root=true").await.remove(0), team.finished(&root).await);
    assert_eq!([&listed["tree_usage"]["cost_usd"], &own["tree_usage"]["cost_usd"]], [6.125; 2]);
}
