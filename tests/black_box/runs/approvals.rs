//! Calls that wait for a person.

use super::*;

fn asking(rule: Value) -> Value {
    json!({"delegation": "team", "mcp_servers": [{"name": "tools", "ask": [rule]}]})
}

async fn decide(team: &Team, approval: &Value, body: Value) -> Answer {
    team.post(&format!("approvals/{}", text(&approval["id"])), body).await
}

#[tokio::test]
async fn a_waiting_run_survives_a_restart_and_then_makes_exactly_the_approved_call() {
    let (mut oa, mcp) = (Oa::dev().await, echo_server().await);
    let model = Model::replying([echo("pay 5"), Reply::text("paid")]).await;
    let team = team_of(&oa, &model, &mcp, asking("echo".into())).await;
    let run = team.run("a", "go").await;
    assert_eq!(run["status"], "waiting");
    oa.restart().await;

    let approval = team.list("approvals").await.remove(0);
    assert_eq!(
        (&approval["tool"], &approval["arguments"]),
        (&json!("tools__echo"), &json!({"text": "pay 5"}))
    );
    assert_eq!(mcp.calls(), []);
    let approver = team.member("reviewer", "approver").await;
    assert_eq!(
        decide(&approver, &approval, json!({"approve": true})).await.expect(200)["decided_by"],
        "reviewer"
    );
    assert_eq!(team.finished(&run).await["output"], "paid");
    assert_eq!((mcp.calls(), model.requests().len()), (vec![("echo".into(), json!({"text": "pay 5"}))], 2));
    decide(&team, &approval, json!({"approve": false})).await.refused(409, "already approved");
}

#[tokio::test]
async fn only_the_listed_arguments_ask_and_a_denial_gives_the_model_its_reason() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let calls = echo("test").and_call("tools__echo", json!({"text": "prod"}));
    let model = Model::replying([calls, Reply::text("done")]).await;
    let team = team_of(&oa, &model, &mcp, asking(json!({"tool": "echo", "when": {"text": ["prod"]}}))).await;
    let run = team.run("a", "go").await;
    decide(&team, &run["pending_approvals"][0], json!({"approve": false, "reason": "Not on Fridays"}))
        .await
        .expect(200);
    team.finished(&run).await;
    assert_eq!(mcp.calls(), [("echo".into(), json!({"text": "test"}))]);
    assert_contains(&model.last().results()[1], "Not on Fridays");
}

#[tokio::test]
async fn a_grandchilds_request_shows_on_the_root_until_it_is_decided() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let model = Model::scripted(|turn| match (turn.input().as_str(), turn.step()) {
        ("go", 0) => delegate("a", "child"),
        ("child", 0) => delegate("a", "grandchild"),
        (_, 0) => echo("deep"),
        _ => Reply::text(turn.results().concat()),
    });
    let model = model.await;
    let team = team_of(&oa, &model, &mcp, asking("*".into())).await;
    let root = team.run("a", "go").await;
    let approval = &root["pending_approvals"][0];
    assert_eq!((&root["status"], &approval["root_run"]), (&json!("waiting"), &root["id"]));
    assert_eq!(team.events_of(&root, "approval_requested").await[0]["approval"], *approval);

    decide(&team, approval, json!({"approve": true})).await.expect(200);
    assert_eq!(team.settled(&root).await["output"], "deep");
    assert_eq!(team.events_of(&root, "approval_decided").await.len(), 1);
}

#[tokio::test]
async fn pending_approvals_are_paged_and_leave_with_a_cancelled_run() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let three =
        echo("1").and_call("tools__echo", json!({"text": "2"})).and_call("tools__echo", json!({"text": "3"}));
    let model = Model::replying([three]).await;
    let team = team_of(&oa, &model, &mcp, asking("*".into())).await;
    let (first, second) = (team.run("a", "go").await, team.run("a", "go").await);
    let pending = |run: &Value| run["pending_approvals"].as_array().unwrap().clone();
    assert_eq!(team.list("approvals?limit=2").await, [pending(&first), pending(&second)].concat());

    team.post(&path(&first, "/cancel"), json!({})).await.expect(200);
    assert_eq!(team.list("approvals").await, pending(&second));
    decide(&team, &pending(&first)[0], json!({"approve": true})).await.refused(409, "cancelled");
}

#[tokio::test]
async fn a_root_waits_again_after_each_decision_while_its_child_has_more_to_ask() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let model = Model::scripted(|turn| match (turn.input().as_str(), turn.step()) {
        ("go", 0) => delegate("a", "child"),
        (_, 0) => {
            (1..5).fold(echo("0"), |reply, n| reply.and_call("tools__echo", json!({"text": n.to_string()})))
        }
        _ => Reply::text("done"),
    });
    let model = model.await;
    let team = team_of(&oa, &model, &mcp, asking("*".into())).await;
    let mut root = team.run("a", "go").await;
    for left in (1..=5).rev() {
        let pending = root["pending_approvals"].as_array().unwrap();
        assert_eq!((&root["status"], pending.len()), (&json!("waiting"), left));
        decide(&team, &pending[0], json!({"approve": false})).await.expect(200);
        root = team.settled(&root).await;
    }
    assert_eq!((&root["output"], mcp.calls().len()), (&json!("done"), 0));
}
