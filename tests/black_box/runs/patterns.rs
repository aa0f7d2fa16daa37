//! The loops other than `code`, with models that follow them and models that do not.

use super::*;

fn critique(approved: bool) -> Reply {
    Reply::call("submit_critique", json!({"approved": approved, "critique": "Say more."}))
}

fn plan(steps: &[(&str, &str)]) -> Reply {
    let steps =
        steps.iter().map(|(tool, text)| json!({"tool": format!("tools__{tool}"), "args": {"text": text}}));
    Reply::call("submit_plan", json!({"steps": steps.collect::<Value>()}))
}

async fn run_on(oa: &Oa, agent: Value, replies: impl IntoIterator<Item = Reply>) -> (Value, Model, Mcp) {
    let (model, mcp) = (Model::replying(replies).await, echo_server().await);
    (team_of(oa, &model, &mcp, agent).await.run("a", "go").await, model, mcp)
}

#[tokio::test]
async fn in_every_pattern_each_request_extends_the_one_before() {
    let (oa, text) = (Oa::start().await, Reply::text);
    let script = Reply::call("run_code", json!({"code": "return await tools.tools__echo({text: 'x'})"}));
    for (pattern, replies) in [
        ("react", vec![echo("x"), echo("y"), text("prose")]),
        ("plan", vec![text("1. Echo"), echo("x"), text("prose")]),
        ("rewoo", vec![plan(&[("echo", "x"), ("echo", "#E1")]), text("prose")]),
        ("reflection", vec![echo("x"), text("one"), critique(false), text("prose"), critique(true)]),
        ("code", vec![script.clone(), script, text("prose")]),
    ] {
        let (steps, agent) =
            (replies.len() + 1, json!({"pattern": pattern, "output_schema": {"type": "array"}}));
        let (run, model, mcp) = run_on(&oa, agent, replies.into_iter().chain([text("[]")])).await;
        assert_eq!((&run["output_json"], &run["steps"]), (&json!([]), &json!(steps)), "{pattern}: {run}");
        assert!(!mcp.calls().is_empty());
        for pair in model.requests().windows(2) {
            assert!(pair[1].messages().starts_with(pair[0].messages()), "{pattern}");
            assert_eq!(pair[0].body["tools"], pair[1].body["tools"]);
            assert_eq!(pair[1].body.get("tool_choice"), None);
        }
    }
}

#[tokio::test]
async fn nothing_runs_in_a_planning_turn() {
    let replies = [echo("eager"), echo("planned"), Reply::text("done")];
    let (run, _, mcp) = run_on(&Oa::start().await, json!({"pattern": "plan"}), replies).await;
    assert_eq!(
        (&run["output"], mcp.calls()),
        (&json!("done"), vec![("echo".into(), json!({"text": "planned"}))])
    );
}

#[tokio::test]
async fn a_plans_independent_steps_run_together_and_later_ones_get_whole_results() {
    let (oa, gate) = (Oa::start().await, Gate::new());
    let held = McpReply::text("y".repeat(40_000)).after(&gate);
    let mcp = Mcp::builder().echo().tool("slow", move |_| held.clone()).start().await;
    let steps = plan(&[("slow", ""), ("slow", ""), ("echo", "<#E2>"), ("absent", ""), ("echo", "#E4")]);
    let model = Model::replying([steps, Reply::text("done")]).await;
    let team = team_of(&oa, &model, &mcp, json!({"pattern": "rewoo"})).await;
    let run = team.start("a", "go").await;
    gate.reached(2).await;
    gate.open();

    assert_eq!(team.finished(&run).await["steps"], 2);
    assert_eq!(mcp.calls()[2..], [("echo".into(), json!({"text": format!("<{}>", "y".repeat(40_000))}))]);
    assert_contains(
        &model.last().results()[0],
        "#E5 (tools__echo) failed: Not run: it needs the result of step 4",
    );
}

#[tokio::test]
async fn a_plan_can_delegate_and_wait_for_approval() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let steps = json!([{"tool": "delegate", "args": {"agent": "b", "task": "task"}}, {"tool": "tools__echo", "args": {"text": "#E1"}}]);
    let model = Model::scripted(move |turn| match (turn.input().as_str(), turn.step()) {
        ("go", 0) => Reply::call("submit_plan", json!({"steps": steps})),
        _ => Reply::text("reported"),
    });
    let model = model.await;
    let agent =
        json!({"pattern": "rewoo", "delegation": "team", "mcp_servers": [{"name": "tools", "ask": ["*"]}]});
    let team = team_of(&oa, &model, &mcp, agent).await;
    team.add_agent(json!({"name": "b"})).await;
    let run = team.run("a", "go").await;
    let approval = &run["pending_approvals"][0];
    assert_eq!(approval["arguments"], json!({"text": "reported"}));
    team.post(&format!("approvals/{}", text(&approval["id"])), json!({"approve": true})).await.expect(200);
    assert_eq!((&team.finished(&run).await["steps"], mcp.calls().len()), (&json!(2), 1));
}

#[tokio::test]
async fn rewoo_copes_with_a_model_that_does_not_plan() {
    let (oa, done) = (Oa::start().await, Reply::text("done"));
    let malformed = Reply::call("submit_plan", json!({"steps": "echo"}));
    for (replies, steps, calls) in [
        (vec![], 1, 0),
        (vec![echo("direct")], 2, 1),
        (vec![Reply::text("Plan: #E1 = echo"), plan(&[("echo", "x")])], 3, 1),
        (vec![malformed, plan(&[("echo", "#E2"), ("echo", "x")]), plan(&[])], 4, 0),
    ] {
        let (run, _, mcp) =
            run_on(&oa, json!({"pattern": "rewoo"}), replies.into_iter().chain([done.clone()])).await;
        assert_eq!(
            (&run["output"], &run["steps"], mcp.calls().len()),
            (&json!("done"), &json!(steps), calls)
        );
    }
}

#[tokio::test]
async fn reflection_ends_with_the_approved_draft_or_with_a_last_one_that_no_critique_saw() {
    let (oa, text) = (Oa::start().await, Reply::text);
    for (max_steps, replies, output) in [
        (25, vec![text("one"), critique(false), text("two"), critique(true)], "two"),
        (1, vec![text("one")], "one"),
        (3, vec![text("one"), critique(false), text("two")], "two"),
        (25, vec![text("one"), text("It could be longer."), text("two")], "two"),
        (25, vec![text("one"), text("{\"approved\": true}")], "one"),
        (25, vec![critique(true), text("one"), critique(true)], "one"),
    ] {
        let steps = replies.len();
        let (run, ..) = run_on(&oa, json!({"pattern": "reflection", "max_steps": max_steps}), replies).await;
        assert_eq!((&run["output"], &run["steps"]), (&json!(output), &json!(steps)), "{run}");
        assert_eq!(run["status"], "succeeded");
    }
}

#[tokio::test]
async fn a_draft_that_its_critique_rejected_is_never_a_success() {
    let (oa, wrong) = (Oa::start().await, || Reply::text("2+2=5"));
    for replies in [
        vec![wrong(), critique(false)],
        vec![wrong(), critique(false), echo("checking")],
        vec![wrong(), critique(false), wrong()],
        vec![wrong(), critique(false), Reply::text("2+2=3"), critique(false), wrong()],
        vec![wrong(), Reply::text("That is wrong.")],
        vec![wrong(), Reply::text("REJECTED. 2+2 is 4."), wrong()],
        vec![wrong(), Reply::text(r#"My verdict: {"approved": false}"#), wrong()],
    ] {
        let (run, ..) =
            run_on(&oa, json!({"pattern": "reflection", "max_steps": replies.len()}), replies).await;
        assert_failed(&run, "max_steps", "");
        assert_eq!(run["output"], "2+2=5");
    }
}

#[tokio::test]
async fn a_retry_knows_every_draft_that_was_rejected() {
    let (oa, mcp, draft) = (Oa::start().await, echo_server().await, Reply::text);
    let replies = [draft("2+2=5"), critique(false), draft("2+2=6"), critique(false), draft("2+2=5")];
    let model = Model::replying(replies).await;
    let team = team_of(&oa, &model, &mcp, json!({"pattern": "reflection", "max_steps": 4})).await;
    let failed = team.run("a", "go").await;
    let agent = json!({"name": "a", "model": MODEL, "pattern": "reflection", "max_steps": 1});
    team.put("agents/a", agent).await.expect(200);
    let retry = team.post(&path(&failed, "/retry"), json!({})).await.expect(202);
    assert_failed(&team.finished(&retry).await, "max_steps", "");
}
