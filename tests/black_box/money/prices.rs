//! Where a price comes from, and what happens without one.

use super::*;

#[tokio::test]
async fn under_a_limit_in_dollars_an_unpriced_model_is_refused_and_no_event_is_lost() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("ok")]).await);
    let team = priced_team(&oa, &model, json!({})).await;
    team.add_agent(json!({"name": "capped", "max_cost_usd": 1})).await;
    team.run("a", "priced").await;
    team.delete("providers/test/models/scripted").await.expect(204);
    team.post("runs", json!({"agent": "capped", "input": "go"})).await.refused(422, "--input-price");
    set(&team, json!({"monthly_budget_usd": 1})).await;
    team.post("runs", json!({"agent": "a", "input": "go"})).await.refused(422, "has no price");
    burst(&team, 2).await;
    reach(&team, "failed", 2).await;
    assert_eq!(model.requests().len(), 1);

    team.post("providers/test/models", json!({"id": "scripted", "prices": {"input": 0, "output": 0}}))
        .await
        .expect(201);
    for retried in [2, 0] {
        let retry = oa.command([
            "runs",
            "retry",
            &team.name,
            "--status",
            "failed",
            "--since",
            "2020-01-01",
            "-o",
            "json",
        ]);
        assert_eq!(retry.run().await.json().as_array().unwrap().len(), retried);
    }
    reach(&team, "succeeded", 3).await;
    for failed in team.list("runs?status=failed").await {
        let retry = team.get(&format!("runs/{}", text(&failed["retried_by"]))).await.expect(200);
        assert_eq!((&retry["retry_of"], &retry["input"]), (&failed["id"], &failed["input"]));
    }
}

#[tokio::test]
async fn a_cost_says_how_many_calls_it_leaves_out_and_a_new_price_counts_at_once() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("ok")]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    assert_eq!(team.run("a", "one").await["usage"]["unpriced_calls"], 1);
    price(&team).await;
    assert_eq!(team.run("a", "two").await["usage"]["cost_usd"].as_f64(), Some(CALL));
    let total = team.get("usage").await.expect(200)["total"].take();
    assert_eq!((total["cost_usd"].as_f64(), &total["unpriced_calls"]), (Some(CALL), &json!(1)));
}

#[tokio::test]
async fn a_models_entry_says_where_its_price_is_from() {
    let oa = Oa::start().await;
    let (team, models) = (oa.team().await, "providers/claude/models");
    team.post("providers", json!({"name": "claude", "kind": "anthropic"})).await.expect(201);
    let known = team.post(models, json!({"id": "claude-sonnet-4-5"})).await.expect(201);
    assert_eq!(
        (&known["price_source"], known["defaults"]["prices"]["output"].as_f64()),
        (&json!("default"), Some(15.0))
    );
    let path = format!("{models}/claude-sonnet-4-5");
    assert_eq!(team.put(&path, known.clone()).await.expect(200), known);
    let own = json!({"id": "claude-sonnet-4-5", "prices": {"input": 1, "output": 2}});
    assert_eq!(team.put(&path, own).await.expect(200)["price_source"], "team");
    assert!(team.post(models, json!({"id": "unheard-of"})).await.expect(201)["price_source"].is_null());
}

#[tokio::test]
async fn only_the_operator_prices_what_the_operator_pays_for() {
    let oa = Oa::dev_with(&[], &[("ANTHROPIC_API_KEY", "key"), ("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")])
        .await;
    let team = oa.team().await;
    let (admin, free) =
        (team.member("admin", "admin").await, json!({"id": "m", "prices": {"input": 0, "output": 0}}));
    admin.post("providers/anthropic/models", free.clone()).await.refused(403, "operator");
    let priced = team
        .post("providers/anthropic/models", json!({"id": "m", "prices": {"input": 3, "output": 15}}))
        .await;
    assert_eq!(priced.expect(201)["price_source"], "operator");
    admin.put("providers/anthropic/models/m", free.clone()).await.refused(403, "operator");
    admin.delete("providers/anthropic/models/m").await.refused(403, "operator");
    admin.post("providers/anthropic/models", json!({"id": "other", "context_window": 9})).await.expect(201);

    // Nor by pricing a model first, and then moving its provider to the stack's role.
    set(&team, json!({"bedrock_role": true})).await;
    admin.post("providers", json!({"name": "aws", "kind": "bedrock"})).await.expect(201);
    admin.post("providers/aws/models", free).await.expect(201);
    let by_role = json!({"name": "aws", "kind": "bedrock", "settings": {"useStackRole": true}});
    admin.put("providers/aws", by_role).await.refused(403, "operator");
}
