//! What a cancel stops, and what it cannot.

use super::*;

async fn cancel(team: &Team, run: &Value) {
    team.post(&path(run, "/cancel"), json!({})).await.expect(200);
}

#[tokio::test]
async fn a_reply_that_comes_after_a_cancel_is_charged() {
    for budget in [Value::Null, json!(100)] {
        let gate = Gate::new();
        let (oa, model) = (Oa::start().await, Model::replying([Reply::text("ok").after(&gate)]).await);
        let team = priced_team(&oa, &model, json!({})).await;
        set(&team, json!({"monthly_budget_usd": budget})).await;
        let run = team.start("a", "go").await;
        gate.reached(1).await;
        cancel(&team, &run).await;
        gate.open();
        comes_to(&team, 1).await;
        let shows_it =
            async || (team.list("runs").await[0]["usage"]["cost_usd"].as_f64() == Some(CALL)).then_some(());
        eventually("the run shows its cost", shows_it).await;
        assert_eq!(spent(&team).await, CALL);
    }
}

#[tokio::test]
async fn a_cancel_hangs_up_on_the_vendor_and_a_request_that_had_not_begun_never_does() {
    let gate = Gate::new();
    let hung = Reply::text("ok").after(&gate);
    let model =
        Model::scripted(move |turn| if turn.input() == "next" { Reply::text("ok") } else { hung.clone() });
    let (oa, model) = (Oa::start().await, model.await);
    let team = priced_team(&oa, &model, json!({})).await;
    // There is room for one call at a time.
    set(&team, json!({"monthly_budget_usd": CALL})).await;
    let hanging = team.start("a", "hanging").await;
    gate.reached(1).await;
    let held = team.start("a", "held").await;
    eventually("its request is out", async || team.events_of(&held, "started").await.pop()).await;
    cancel(&team, &held).await;
    cancel(&team, &hanging).await;
    assert_eq!(team.run("a", "next").await["status"], "succeeded");
    assert_eq!(inputs(&model), ["hanging", "next"]);
    let usage = team.get("usage").await.expect(200)["total"].take();
    assert!(usage["input_tokens"].as_u64() > Some(10) && usage["estimated"] == true, "{usage}");
}

#[tokio::test]
async fn a_payment_that_finishes_after_a_cancel_is_a_late_result() {
    let gate = Gate::new();
    let paid = McpReply::text("paid 40").after(&gate);
    let mcp = Mcp::builder().tool("pay", move |_| paid.clone()).start().await;
    let (oa, model) = (Oa::start().await, Model::replying([Reply::call("bank__pay", json!({}))]).await);
    let team = oa.team_with(&model).await;
    team.add_server("bank", &mcp).await;
    team.add_agent(json!({"name": "a", "mcp_servers": [{"name": "bank"}]})).await;
    let run = team.start("a", "pay").await;
    gate.reached(1).await;
    cancel(&team, &run).await;
    gate.open();
    let late = eventually("it is shown", async || {
        team.get(&path(&run, "")).await.expect(200)["late_results"].get(0).cloned()
    })
    .await;
    assert_eq!([&late["call"], &late["tool"], &late["output"]], ["1.1", "bank__pay", "paid 40"]);
    assert_eq!(team.list("runs").await[0]["late_results"], json!([late]));
    assert_eq!(
        (&team.events(&run).await.pop().unwrap()["type"], model.requests().len()),
        (&json!("finished"), 1)
    );
}

#[tokio::test]
async fn deleting_an_agent_cancels_its_runs_and_no_others() {
    let hung = Reply::text("ok").after(&Gate::new());
    let model = Model::scripted(move |turn| match turn.input().as_str() {
        "delegate" => Reply::call("delegate", json!({"agent": "b", "task": "ask"})),
        "ask" => Reply::call("ask_user", json!({"question": "?"})),
        _ => hung.clone(),
    });
    let (oa, model) = (Oa::start().await, model.await);
    let team = priced_team(&oa, &model, json!({"ask_user": true, "delegation": "team"})).await;
    team.add_agent(json!({"name": "b", "ask_user": true})).await;
    let other = team.run("b", "ask").await;
    let mut runs =
        vec![team.run("a", "delegate").await, team.settled(&queue(&team, "ask", Some("t")).await).await];
    runs.extend([queue(&team, "behind", Some("t")).await, queue(&team, "working", None).await]);
    set(&team, json!({"max_live_runs": 1})).await;
    runs.push(queue(&team, "in line", None).await);
    team.delete("agents/a").await.expect(204);
    for run in &runs {
        assert_eq!(team.get(&path(run, "")).await.expect(200)["status"], "cancelled", "{}", run["input"]);
    }
    reach(&team, "cancelled", runs.len() + 1).await;
    assert_eq!(team.get(&path(&other, "")).await.expect(200)["status"], "waiting");
}
