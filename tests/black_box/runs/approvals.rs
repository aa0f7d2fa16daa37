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

async fn refunds() -> Mcp {
    let schema =
        json!({"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]});
    let refund = json!({"name": "refund", "inputSchema": schema});
    Mcp::builder().defined(refund, |given| McpReply::text(given.to_string())).start().await
}

#[tokio::test]
async fn an_approver_can_change_the_arguments_and_the_model_hears_of_it_and_why() {
    let (oa, mcp) = (Oa::start().await, refunds().await);
    let asked = json!({"amount": 5000, "note": "goodwill"});
    let model = Model::replying([Reply::call("tools__refund", asked.clone()), Reply::text("done")]).await;
    let team = team_of(&oa, &model, &mcp, asking("refund".into())).await;
    let run = team.run("a", "go").await;
    let approval = &run["pending_approvals"][0];
    for (body, words) in [
        (json!({"approve": false, "arguments": {"amount": 50}}), "only with `approve: true`"),
        (json!({"approve": true, "arguments": {"amount": "fifty"}}), "at /amount"),
        (json!({"approve": true, "arguments": {"note": "only this"}}), "\"amount\" is a required property"),
        (json!({"approve": true, "arguments": null}), "must be a JSON object"),
    ] {
        decide(&team, approval, body).await.refused(422, words);
    }
    assert_eq!((team.list("approvals").await, mcp.calls()), (vec![approval.clone()], vec![]));

    let given = json!({"amount": 50});
    let verdict = json!({"approve": true, "arguments": given, "reason": "Half is fair"});
    let decided = decide(&team, approval, verdict).await.expect(200);
    assert_eq!((&decided["arguments"], &decided["approved_arguments"]), (&asked, &given));
    team.finished(&run).await;
    assert_eq!(team.events_of(&run, "approval_decided").await[0]["approval"], decided);
    assert_eq!(mcp.calls(), [("refund".into(), given)]);
    assert_contains(
        &model.last().results()[0],
        "replaced its arguments with: {\"amount\":50}\nTheir reason: Half is fair",
    );
}

#[tokio::test]
async fn arguments_for_a_tool_that_is_no_longer_granted_are_refused() {
    let (oa, mcp) = (Oa::start().await, refunds().await);
    let model = Model::replying([Reply::call("tools__refund", json!({"amount": 5}))]).await;
    let team = team_of(&oa, &model, &mcp, asking("refund".into())).await;
    let run = team.run("a", "go").await;
    team.put("agents/a", json!({"name": "a", "model": MODEL})).await.expect(200);
    let verdict = json!({"approve": true, "arguments": {"amount": 1}});
    decide(&team, &run["pending_approvals"][0], verdict).await.refused(422, "not granted");
    assert_eq!(team.list("approvals").await.len(), 1);
}

#[tokio::test]
async fn what_an_approver_says_reaches_the_model_by_every_route_and_leaves_a_scripts_data_alone() {
    let script = "try { await tools.tools__refund({amount: 1}) } catch {}
                  return (await tools.tools__refund({amount: 2})).amount * 2";
    let call = json!({"name": "tools__refund", "arguments": {"amount": 2}});
    let plan = json!({"steps": [{"tool": "tools__refund", "args": {"amount": 2}}]});
    let oa = Oa::start().await;
    for (pattern, reply, result) in [
        ("code", Reply::call("run_code", json!({"code": script})), "Not that one\n"),
        ("react", Reply::call("call_tool", call), "\n\n{\"amount\":21}"),
        ("rewoo", Reply::call("submit_plan", plan), "#E1 (tools__refund): {\"amount\":21}"),
    ] {
        let (model, mcp) = (Model::replying([reply, Reply::text("done")]).await, refunds().await);
        let mut agent = asking("refund".into());
        (agent["pattern"], agent["tool_selection"]) = (pattern.into(), "graph".into());
        let team = team_of(&oa, &model, &mcp, agent).await;
        let mut run = team.run("a", "go").await;
        while let Some(approval) = run["pending_approvals"].get(0) {
            let verdict = match approval["arguments"]["amount"].as_u64() {
                Some(1) => json!({"approve": false, "reason": "Not that one"}),
                _ => json!({"approve": true, "arguments": {"amount": 21}, "reason": "Rounded up"}),
            };
            decide(&team, approval, verdict).await.expect(200);
            run = team.settled(&run).await;
        }
        assert_eq!(mcp.calls(), [("refund".into(), json!({"amount": 21}))], "{pattern}");
        let told = model.last().results().remove(0);
        assert_contains(&told, "{\"amount\":21}\nTheir reason: Rounded up");
        assert_contains(&told, result);
        assert!(pattern != "code" || told.ends_with("\n\n42"), "{told}");
    }
}

#[tokio::test]
async fn numbers_reach_the_approver_and_the_tool_digit_for_digit() {
    let digits = r#"{"id":123456789012345678901234567890,"amount":12.50,"rate":0.1234567890123456789012}"#;
    let (oa, mcp) = (Oa::start().await, refunds().await);
    let model =
        Model::replying([Reply::default().and_raw_call("c", "tools__refund", digits), Reply::text("done")])
            .await;
    let team = team_of(&oa, &model, &mcp, asking("refund".into())).await;
    let run = team.run("a", "go").await;
    assert_contains(team.get("approvals").await.text, digits);
    let shown =
        oa.command(["approvals", "get", &team.name, text(&run["pending_approvals"][0]["id"])]).run().await;
    let followed = oa
        .command(["runs", "follow", &team.name, text(&run["id"]), "--approvals", "ask"])
        .stdin("y\n")
        .run()
        .await;
    for screen in [shown.ok().stdout, followed.ok().stderr] {
        [": 123456789012345678901234567890", ": 12.50"]
            .iter()
            .for_each(|number| assert_contains(&screen, number));
    }
    assert_contains(String::from_utf8_lossy(&mcp.hits().pop().unwrap().body), digits);
}

#[tokio::test]
async fn a_threads_next_run_is_told_which_of_a_cancelled_scripts_calls_were_made() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let script =
        "for (const text of ['free', 'denied', 'pending']) await tools.tools__echo({text}).catch(() => {})";
    let model =
        Model::replying([Reply::call("run_code", json!({"code": script})), Reply::text("done")]).await;
    let mut agent = asking(json!({"tool": "echo", "when": {"text": {"not": ["free"]}}}));
    agent["pattern"] = "code".into();
    let team = team_of(&oa, &model, &mcp, agent).await;
    let start =
        async || team.post("runs", json!({"agent": "a", "input": "go", "thread": "t"})).await.expect(202);
    let run = team.settled(&start().await).await;
    decide(&team, &run["pending_approvals"][0], json!({"approve": false})).await.expect(200);
    assert_eq!(team.settled(&run).await["pending_approvals"][0]["arguments"]["text"], "pending");
    team.post(&path(&run, "/cancel"), json!({})).await.expect(200);

    team.finished(&start().await).await;
    assert_eq!(mcp.calls(), [("echo".into(), json!({"text": "free"}))]);
    let told = model.last().results().remove(0);
    assert_contains(
        told,
        "without checking: 1 (tools__echo). These were not made: 2 (tools__echo), 3 (tools__echo).",
    );
}
