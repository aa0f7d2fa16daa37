//! A team's settings.

use super::*;

#[tokio::test]
async fn a_patch_changes_only_what_it_names_and_null_resets() {
    let (oa, model) = (Oa::start().await, Model::replying([]).await);
    let team = oa.team_with(&model).await;
    team.patch("settings", json!({"default_model": MODEL, "retention_days": 7})).await.expect(200);
    let settings = team.patch("settings", json!({"retention_days": null})).await.expect(200);
    assert_eq!(json!([settings["default_model"], settings["retention_days"]]), json!([MODEL, 90]));
    for (patch, words) in [
        (json!({"default_model": "other/m"}), "no provider `other`"),
        (json!({"decision_model": MODEL}), "type `decision`"),
        (json!({"default_model": null, "retention_days": 0}), "retention_days"),
        (json!({"monthly_budget_usd": -1}), "negative"),
        (json!({"search": {"kind": "searxng"}}), "search.url"),
    ] {
        team.patch("settings", patch).await.refused(422, words);
    }
    assert_eq!(team.get("settings").await.expect(200), settings);
    team.post("decide", json!({"state": "x", "questions": []})).await.refused(422, "decision_model");
}

#[tokio::test]
async fn an_admin_may_only_lower_the_operators_limits() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let admin = team.member("admin", "admin").await;
    for field in ["max_live_runs", "monthly_budget_usd"] {
        let set = async |who: &Team, value: Value| {
            who.patch("settings", json!({field: value})).await.expect(200)[field].as_f64()
        };
        assert_eq!(set(&team, json!(10)).await, Some(10.0));
        admin.patch("settings", json!({field: 11})).await.refused(403, "the operator's limit is 10");
        assert_eq!(set(&admin, json!(3)).await, Some(3.0));
        assert_eq!(set(&admin, Value::Null).await, Some(10.0));
        assert_eq!(set(&team, Value::Null).await, None);
    }
}

#[tokio::test]
async fn a_search_key_stays_with_its_engine() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let search = async |search: Value| team.patch("settings", json!({"search": search})).await;
    search(json!({"kind": "brave", "api_key": "k"})).await.expect(200);
    assert_eq!(search(json!({"kind": "brave"})).await.expect(200)["secrets_set"], json!(["search.api_key"]));
    search(json!({"kind": "tavily"})).await.refused(422, "give it again");
    assert_eq!(search(Value::Null).await.expect(200)["secrets_set"], json!([]));
}

#[tokio::test]
async fn a_team_that_has_spent_its_budget_starts_no_run_until_it_is_raised() {
    let (oa, model) = (Oa::start().await, Model::scripted(|_| Reply::text("done").tokens(2_000, 0)).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let prices = json!({"id": "scripted", "prices": {"input": 1000.0, "output": 0.0}});
    team.post("providers/test/models", prices).await.expect(201);
    for (budget, words) in [(0, "has spent $0.00"), (1, "has spent $2.00")] {
        team.patch("settings", json!({"monthly_budget_usd": budget})).await.expect(200);
        let problem = team.post("runs", json!({"agent": "a", "input": "go"})).await.refused(429, words);
        assert_eq!(problem["code"], "monthly_budget");
        team.patch("settings", json!({"monthly_budget_usd": 100})).await.expect(200);
        assert_eq!(team.run("a", "go").await["status"], "succeeded");
    }
}

#[tokio::test]
async fn a_team_at_its_max_live_runs_starts_another_once_one_has_ended() {
    let (oa, gate) = (Oa::start().await, Gate::new());
    let held = Reply::text("done").after(&gate);
    let model = Model::scripted(move |_| held.clone()).await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    team.patch("settings", json!({"max_live_runs": 1})).await.expect(200);
    let first = team.start("a", "go").await;
    let problem = team.post("runs", json!({"agent": "a", "input": "go"})).await.refused(429, "is 1");
    assert_eq!(problem["code"], "max_live_runs");
    gate.open();
    team.finished(&first).await;
    assert_eq!(team.run("a", "go").await["status"], "succeeded");
}
