//! The month's cap, and an agent's.

use std::time::Duration;

use tempfile::TempDir;

use super::*;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[tokio::test]
async fn a_burst_stops_at_the_cap_and_finishes_when_it_is_raised() {
    let (mut oa, model) = (Oa::start().await, Model::replying([Reply::text("ok")]).await);
    let (team, site) = (priced_team(&oa, &model, json!({})).await, Site::start(|_| "").await);
    let notification = json!({"name": "n", "url": site.url, "secret": "a-secret-of-some-length", "events": ["oa.budget.reached"]});
    team.post("notifications", notification).await.expect(201);
    set(&team, json!({"monthly_budget_usd": 0.95})).await;
    burst(&team, 30).await;
    eventually("the rest are held", async || {
        (count(&team, "waiting").await + count(&team, "queued").await == 20).then_some(())
    })
    .await;
    until("the team is told", || !site.hits().is_empty()).await;
    comes_to(&team, 10).await;
    reach(&team, "succeeded", 10).await;
    assert_eq!(model.requests().len(), 10);
    team.post("runs", json!({"agent": "a", "input": "more"})).await.refused(429, "monthly_budget_usd");

    oa.restart_if_local().await;
    set(&team, json!({"monthly_budget_usd": 100})).await;
    reach(&team, "succeeded", 30).await;
    assert_eq!(model.requests().len(), 30);
    assert_eq!(site.hits()[0].json()["type"], "oa.budget.reached");
}

#[tokio::test]
async fn one_long_run_waits_at_the_cap_and_goes_on_in_the_next_month() {
    let model = Model::replying([nap(), nap(), nap(), Reply::text("done")]).await;
    let oa = Clocked::start().await;
    let team = priced_team(&oa, &model, json!({"sleep": true})).await;
    set(&team, json!({"monthly_budget_usd": 0.25})).await;
    let run = team.start("a", "go").await;
    let wait = eventually("it waits", async || team.list("waits?kind=budget").await.pop()).await;
    assert_eq!((model.requests().len(), text(&wait["expires_at"])), (3, "2027-04-01T00:00:00.000Z"));
    team.resolve(&wait, json!({})).await.refused(422, "raise the team's `monthly_budget_usd`");
    let queued = queue(&team, "next", None).await;

    let _oa = oa.restart_after(DAY * 31).await;
    assert_eq!(team.finished(&run).await["output"], "done");
    eventually("the queued run begins", async || team.events_of(&queued, "started").await.pop()).await;
}

#[tokio::test]
async fn a_call_that_only_others_hold_back_stays_running_and_goes_on_as_they_settle() {
    let gate = Gate::new();
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("ok").after(&gate)]).await);
    let team = priced_team(&oa, &model, json!({})).await;
    // Each could cost $2, and costs a tenth of one.
    team.put("agents/a", json!({"name": "a", "model": {"name": MODEL, "max_tokens": 100}})).await.expect(200);
    set(&team, json!({"monthly_budget_usd": 1})).await;
    burst(&team, 4).await;
    gate.reached(1).await;
    reach(&team, "running", 4).await;
    assert_eq!(model.requests().len(), 1);
    gate.open();
    reach(&team, "succeeded", 4).await;
    comes_to(&team, 4).await;
}

#[tokio::test]
async fn usage_includes_runs_that_wait_and_runs_that_are_still_at_work() {
    let (ask, hang) =
        (Reply::call("ask_user", json!({"question": "?"})), Reply::text("ok").after(&Gate::new()));
    let model = Model::scripted(move |turn| match (turn.input().as_str(), turn.step()) {
        ("ask", _) => ask.clone(),
        (_, 0) => Reply::call("no_such_tool", json!({})),
        _ => hang.clone(),
    });
    let (oa, model) = (Oa::start().await, model.await);
    let team = priced_team(&oa, &model, json!({"ask_user": true})).await;
    team.run("a", "ask").await;
    assert_eq!(spent(&team).await, CALL);
    let working = team.start("a", "work").await;
    comes_to(&team, 2).await;
    team.post(&path(&working, "/cancel"), json!({})).await.expect(200);
}

#[tokio::test]
async fn a_call_is_booked_to_the_day_on_which_it_was_made() {
    let model = Model::replying([Reply::call("ask_user", json!({"question": "?"})), Reply::text("ok")]).await;
    let oa = Clocked::serve(TempDir::new().unwrap(), "2027-01-30T12:00:00Z".parse().unwrap()).await;
    let team = priced_team(&oa, &model, json!({"ask_user": true})).await;
    let run = team.run("a", "go").await;
    let _oa = oa.restart_after(DAY * 3).await;
    team.resolve(&run["pending_waits"][0], json!({"answer": "yes"})).await.expect(200);
    team.finished(&run).await;
    assert_eq!(each(&team.list("usage?since=2027-01-01").await, "day"), ["2027-01-30", "2027-02-02"]);
    assert_eq!(spent(&team).await, CALL);
}

#[tokio::test]
async fn max_cost_bounds_a_run_with_its_descendants() {
    let model = Model::scripted(|turn| match turn.input().as_str() {
        "go" => Reply::call("delegate", json!({"agent": "b", "task": "help"})),
        _ => nap(),
    });
    let (oa, model) = (Oa::start().await, model.await);
    let team = priced_team(&oa, &model, json!({"max_cost_usd": 0.35, "delegation": "team"})).await;
    team.add_agent(json!({"name": "b", "sleep": true})).await;
    let run = team.finished(&team.start("a", "go").await).await;
    assert_eq!((text(&run["error"]["code"]), model.requests().len()), ("max_cost", 4));
}

#[tokio::test]
async fn raising_the_ceiling_keeps_an_admins_lower_budget() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    set(&team, json!({"monthly_budget_usd": 100})).await;
    set(&team.member("admin", "admin").await, json!({"monthly_budget_usd": 20})).await;
    for (ceiling, in_force) in [(json!(500), 20.0), (json!(5), 5.0), (Value::Null, 20.0)] {
        assert_eq!(
            set(&team, json!({"monthly_budget_usd": ceiling})).await["monthly_budget_usd"].as_f64(),
            Some(in_force)
        );
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_stop_charges_a_call_under_way_what_it_used_and_not_what_it_reserved() {
    let gate = Gate::new();
    let (mut oa, model) = (Oa::dev().await, Model::replying([Reply::text("ok").after(&gate)]).await);
    let team = priced_team(&oa, &model, json!({})).await;
    set(&team, json!({"monthly_budget_usd": CALL})).await;
    let run = team.start("a", "go").await;
    gate.reached(1).await;
    oa.terminate().await;
    gate.open();
    oa.restart().await;
    assert_eq!(team.settled(&run).await["status"], "succeeded");
    comes_to(&team, 1).await;
}

#[tokio::test]
async fn a_new_budget_counts_what_a_live_run_has_spent() {
    let gate = Gate::new();
    let slow = nap().after(&gate);
    let model = Model::scripted(move |turn| if turn.step() == 5 { slow.clone() } else { nap() }).await;
    let oa = Oa::dev().await;
    let team = priced_team(&oa, &model, json!({"sleep": true})).await;
    let run = team.start("a", "go").await;
    gate.reached(1).await;
    set(&team, json!({"monthly_budget_usd": 6.0 * CALL})).await;
    // A newer run has the provider read again.
    team.add_agent(json!({"name": "b", "max_steps": 1, "model": {"name": MODEL, "max_tokens": 5}})).await;
    team.run("b", "go").await;
    gate.open();
    team.waiting_for(&run, "budget").await;
    assert!(model.requests().len() <= 8, "{}", model.requests().len());
}

#[tokio::test]
async fn calls_that_a_budget_held_do_not_begin_once_their_tree_is_past_its_limit() {
    let (task, gate) = (|| json!({"agent": "a", "task": "child"}), Gate::new());
    let slow = Reply::text("ok").after(&gate);
    let fan_out = (0..5).fold(Reply::default(), |reply, _| reply.and_call("delegate", task())).tokens(10, 0);
    let model =
        Model::scripted(move |turn| if turn.input() == "child" { slow.clone() } else { fan_out.clone() });
    let (oa, model) = (Oa::start().await, model.await);
    let team = oa.team_with(&model).await;
    price(&team).await;
    // Its replies could cost the whole budget, so they take turns.
    team.add_agent(json!({"name": "a", "delegation": "team", "max_cost_usd": CALL / 2.0})).await;
    set(&team, json!({"monthly_budget_usd": 5})).await;
    let root = team.start("a", "go").await;
    gate.reached(1).await;
    for child in team.events_of(&root, "delegated").await {
        let child = json!({"id": child["run"]});
        eventually("its request is out", async || team.events_of(&child, "started").await.pop()).await;
    }
    gate.open();
    assert_eq!(team.finished(&root).await["error"]["code"], "max_cost");
    let children = inputs(&model).iter().filter(|input| *input == "child").count();
    assert!(children < 5, "{children}");
}

#[tokio::test]
async fn a_count_that_a_vendor_leaves_out_is_estimated() {
    let reply = Reply::text("word ".repeat(200)).usage(json!({"prompt_tokens": 10}));
    let (oa, model) = (Oa::start().await, Model::replying([reply]).await);
    let usage = priced_team(&oa, &model, json!({})).await.run("a", "go").await["usage"].take();
    assert_eq!(
        [&usage["input_tokens"], &usage["output_tokens"], &usage["estimated"]],
        [&json!(10), &json!(250), &json!(true)]
    );
}
